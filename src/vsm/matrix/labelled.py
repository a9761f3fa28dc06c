"""A sparse matrix with labelled rows and columns, and a record of how it was made."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse

from vsm import _labels
from vsm._base import checks, display
from vsm._base.arrays import check_fits
from vsm._base.types import Array, Json, Label, Sparse, Splitter
from vsm._io.archive import Reader, Writer
from vsm._labels import Labels, Vocabulary, labels_for
from vsm._runtime.context import Context
from vsm._saving import members, stored
from vsm._sparse import arrays as _sparse
from vsm.matrix import sums as _sums
from vsm.matrix import table as _table
from vsm.matrix.provenance import BY_HAND, Provenance, Traced
from vsm.matrix.sums import Margin, Margins, Unseen
from vsm.matrix.table import Table

if TYPE_CHECKING:
    import pandas

_SHOWN = 10, 8  # rows and columns
_WHOLE = "whole_rows", "whole_columns"  # the names of a slice's totals in a file


class Matrix(Traced):
    """An immutable sparse matrix of counts or weights, with labelled rows and columns.

    Parameters
    ----------
    values : SciPy sparse array, NumPy array, nested lists or DataFrame
        Finite numbers, which are copied. Integers become int64.
    rows, columns : sequence of str or of int, optional
        Distinct labels; by default, positions.

    Examples
    --------
    >>> m = Matrix([[1, 0, 7], [36, 58, 1]], ["battle", "fool"], ["AYLI", "TN", "JC"])
    >>> m
            AYLI  TN  JC
    battle     1   0   7
    fool      36  58   1
    [2 × 3, 5 stored]
    >>> m["fool", "TN"], m.total
    (58, 103)
    """

    _kind = "matrix"
    _values: Sparse
    _rows: Labels
    _columns: Labels
    _whole: Margins | None  # in a slice, the totals of the matrix that it was cut from
    _totals: Margins | None = None  # the sums of its cells, once they have been computed
    _unseen: Unseen | None  # for scores that are not 0 where the count is
    _counted_here = False  # True if vsm counted it, so its values need no check before weighting

    __array_ufunc__ = None  # Otherwise NumPy's operators would treat a Matrix as a scalar.

    def __init__(
        self,
        values: Any,
        rows: Iterable[Label] | None = None,
        columns: Iterable[Label] | None = None,
    ) -> None:
        table = _table.as_table(values, "values")
        self._values = table.values
        if not table.is_sparse:
            self._values = _sparse.adopt(scipy.sparse.csr_array(table.values))
        n_rows, n_columns = self._values.shape
        rows = table.rows if rows is None else _labels.chosen(rows)
        columns = table.columns if columns is None else _labels.chosen(columns)
        self._rows = labels_for(rows, n_rows, "rows", "rows")
        self._columns = labels_for(columns, n_columns, "columns", "columns")
        self._provenance, self._whole, self._unseen = BY_HAND, None, None

    @classmethod
    def hstack(cls, blocks: Mapping[str, "Matrix"]) -> "Matrix":
        """Put matrices side by side. Rows are aligned by label, and columns become "name:label".

        Examples
        --------
        >>> left, right = Matrix([[1]], ["cat"], ["the"]), Matrix([[2]], ["cat"], ["sat"])
        >>> Matrix.hstack({"left": left, "right": right}).top("cat")
        [('right:sat', 2), ('left:the', 1)]
        """
        if not isinstance(blocks, Mapping):
            raise TypeError("blocks must be a dict from each block's name to its Matrix")
        if not blocks:
            raise ValueError("blocks is empty")
        parts = {
            checks.instance("a block's name", name, str): as_matrix(block, f"block {name!r}")
            for name, block in blocks.items()
        }
        rows = _sums.common([part._rows for part in parts.values()], "rows")
        stack = [_sums.spread(part._as_table(), rows, part._columns) for part in parts.values()]
        values = scipy.sparse.hstack([_sparse.in_layout(part, "csr") for part in stack], "csr")
        columns = _sums.prefixed({name: part._columns for name, part in parts.items()})
        provenance = Provenance(blocks=tuple((name, m._provenance) for name, m in parts.items()))
        if any(part._provenance.derived for part in parts.values()):
            provenance = replace(provenance, weighting={"scheme": "blocks"})
        values = _sparse.adopt(scipy.sparse.csr_array(values))
        whole = None
        if any(part._whole for part in parts.values()):
            margins = {name: margins_of(part, Context.of()) for name, part in parts.items()}
            whole = _sums.stack_margins(margins)
        return wrap(values, rows, columns, provenance, whole)

    @property
    def values(self) -> Sparse:
        """The stored cells, as a canonical, read-only SciPy ``csr_array`` or ``csc_array``."""
        return _sparse.lent(self._values)

    @property
    def rows(self) -> Labels:
        """The rows' labels."""
        return self._rows

    @property
    def columns(self) -> Labels:
        """The columns' labels."""
        return self._columns

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self._rows), len(self._columns)

    @property
    def _axes(self) -> tuple[Labels, Labels]:
        return self._rows, self._columns

    @property
    def settings(self) -> Json:
        """How this Matrix was made. It is empty for one built by hand."""
        return self._settings()

    @property
    def T(self) -> "Matrix":
        """The transpose, which shares this one's memory."""
        whole = self._whole and (self._whole[1], self._whole[0])
        values, provenance = _sparse.transposed(self._values), self._provenance.transposed()
        if unseen := self._unseen:
            unseen = Unseen(unseen.columns, unseen.rows, unseen.total, not unseen.groups_in_columns)
        rows, columns = self._axes
        return wrap(values, columns, rows, provenance, whole, self._counted_here, unseen)

    @property
    def row_totals(self) -> Array:
        """Each row's sum. A slice keeps the sums of the whole matrix."""
        return margins_of(self, Context.of())[0].at(self._rows)

    @property
    def column_totals(self) -> Array:
        """Each column's sum. A slice keeps the sums of the whole matrix."""
        return margins_of(self, Context.of())[1].at(self._columns)

    @property
    def total(self) -> float:
        """The sum of all cells. A slice keeps the sum of the whole matrix."""
        return margins_of(self, Context.of())[0].total

    def __getitem__(self, cell: tuple[Label, Label]) -> float:
        if not isinstance(cell, tuple) or len(cell) != 2 or slice in map(type, cell):
            raise TypeError("index with two labels, m[row, column]; for more, use m.select()")
        row, column = self._rows.index(cell[0]), self._columns.index(cell[1])
        value: float = self._values[row, column].item()
        return value or self._dense(slice(row, row + 1), slice(column, column + 1)).item()

    def _dense(self, rows: slice, columns: slice) -> Array:
        """Return a block of cells, with the right value also in those that are not stored."""
        block, weighting = self._values[rows, columns], self._provenance.weighting
        if self._unseen is None or weighting is None:
            return np.asarray(block.toarray())
        cells = self._unseen.at(rows, columns).scores(weighting).astype(block.dtype)
        seen = block.tocoo()
        cells[seen.row, seen.col] = seen.data
        return cells

    def select(
        self, rows: Iterable[Label] | None = None, columns: Iterable[Label] | None = None
    ) -> "Matrix":
        """Return the rows and columns with these labels, in this order.

        The slice keeps the totals of the full matrix, so its PPMI values are the same as there.
        Its file or pickle has no label that was left out. If it selects documents, a placeholder
        stands there for each word that only other documents use.

        Examples
        --------
        >>> part = Matrix([[1, 2], [3, 4]], ["a", "b"], ["x", "y"]).select(rows=["b"])
        >>> part.values.toarray().tolist(), part.total
        ([[3, 4]], 10)
        """
        row_places = None if rows is None else _labels.locate(self._rows, rows, "rows")
        places = None if columns is None else _labels.locate(self._columns, columns, "columns")
        context = Context.of()
        part = _taken(self, row_places, places, context)
        part._whole = margins_of(self, context)
        # Association scores keep every word, because even an absent one has a keyness.
        words = None if self._provenance.measure else self._provenance.words
        if words == "rows" and rows is None and part.shape[1] < self.shape[1]:
            part._rows = _labels.withholding(part._rows, abs(part._values).sum(axis=1) == 0)
        if words == "columns" and columns is None and part.shape[0] < self.shape[0]:
            part._columns = _labels.withholding(part._columns, abs(part._values).sum(axis=0) == 0)
        return part

    def top(self, row: Label, k: int = 10) -> list[tuple[Label, float]]:
        """Return a row's `k` largest stored cells as (column, value). Ties are in column order.

        For the scores of `association`, the list also prints as a table and has ``to_pandas()``.
        Keywords include the words that a group lacks, if their score is negative and finite. A row
        that had no counts is then a ValueError.

        Examples
        --------
        >>> Matrix([[2, 442, 0]], ["cherry"], ["computer", "pie", "data"]).top("cherry")
        [('pie', 442), ('computer', 2)]
        """
        k = checks.integer("k", k, 0)
        place, weighting = self._rows.index(row), self._provenance.weighting
        line, measure = self._values[[place], :].tocsr(), self._provenance.measure
        columns, values = line.indices, line.data
        if measure and self._unseen and not self._provenance.windows:
            values = self._dense(slice(place, place + 1), slice(None))[0]
            listed = np.isfinite(values) & (values < 0)
            listed[columns] = True
            columns, values = np.flatnonzero(listed), values[listed]
        order = np.argsort(-values.astype(np.float64), kind="stable")[:k]
        labels = self._columns._take(columns[order])
        cells = list(zip(labels, values[order].tolist(), strict=True))
        if weighting is None or measure is None:
            return cells
        if not len(values) and weighting["min_count"] <= 1 and self._whole is None:
            raise ValueError(f"{row!r} has no scores, because nothing was counted for it")
        heading = "word" if isinstance(self._columns, Vocabulary) else "column"
        return display.Rows(cells, [heading, measure])

    def prune(self, min_count: int) -> "Matrix":
        """Drop the words that occur fewer than `min_count` times in the counted text.

        The result equals counting a Corpus read with that `min_count`, unless gaps were closed
        or tokens subsampled. A Matrix built by hand loses the rows whose total is below it.

        Examples
        --------
        >>> counts = vsm.term_document(vsm.Corpus.from_texts(["a b a", "a c"]))
        >>> counts.prune(2).rows
        Vocabulary(['a'])
        """
        return pruned(self, checks.integer("min_count", min_count, 0), Context.of())

    def __add__(self, other: Any) -> "Matrix":
        """Add counts, aligned by label. Documents are appended, never merged."""
        if not isinstance(other, Matrix | np.ndarray) and not scipy.sparse.issparse(other):
            return NotImplemented
        other = as_matrix(other, "the other term")
        axes = [self.rows, self.columns, other.rows, other.columns]
        provenance = _sums.joint_provenance(self._provenance, other._provenance, axes)
        if provenance.words == "columns":
            return self.T._add(other.T, provenance.transposed(), Context.of()).T
        return self._add(other, provenance, Context.of())

    def __radd__(self, other: int) -> "Matrix":
        """Let the built-in `sum` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def _add(self, other: "Matrix", provenance: Provenance, context: Context) -> "Matrix":
        append = provenance.words is not None
        for one, another in (self, other), (other, self):
            if one._provenance.pruned:
                for axis in range(2 - append):
                    kept = margins_of(one, context)[axis].labels
                    _sums.check_pruned(kept, margins_of(another, context)[axis])
        table = _sums.add(self._as_table(), other._as_table(), append, context)
        if not self._whole and not other._whole:
            return wrap(table.values, table.rows, table.columns, provenance)
        parts = [(m._as_table(), margins_of(m, context)) for m in (self, other)]
        if append and any(
            part.columns != whole[1].labels or len(whole[1].rest) for part, whole in parts
        ):
            # Documents cut from one matrix share its totals, which must not be counted twice.
            sums = _sums.margins(table, context)[0].sums
            words = _labels.with_counts(table.rows, np.rint(sums).astype(np.int64))
            return wrap(table.values, words, table.columns, provenance)
        for part, whole in parts:
            _sums.check_cut(part, whole[: 2 - append], table)
        whole = _sums.add_margins(parts[0][1], parts[1][1], append)
        return wrap(table.values, table.rows, table.columns, provenance, whole)

    def to_pandas(self) -> "pandas.DataFrame":
        """Return a dense DataFrame. Use `select` first on a large Matrix.

        Examples
        --------
        >>> Matrix([[1, 2]], ["a"], ["x", "y"]).to_pandas()
           x  y
        a  1  2
        """
        import pandas

        check_fits("a DataFrame", self.shape, self._values.dtype, "select a part first")
        rows, columns = list(self._rows), list(self._columns)
        return pandas.DataFrame(self._dense(slice(None), slice(None)), rows, columns, copy=False)

    def _as_table(self) -> Table:
        return Table(self._values, self._rows, self._columns, provenance=self._provenance)

    def _corner(self) -> tuple[list[list[str]], str]:
        """Return the first cells with their labels, and a caption."""
        n_rows, n_columns = map(min, self.shape, _SHOWN)
        more = ["…"] * (self.shape[1] > n_columns)
        table = [["", *map(display.shortened, self._columns[:n_columns]), *more]]
        corner = self._dense(slice(n_rows), slice(n_columns)).tolist()
        for label, cells in zip(self._rows[:n_rows], corner, strict=True):
            table.append([display.shortened(label), *map(display.number, cells), *more])
        if self.shape[0] > n_rows:
            table.append(["…"] * len(table[0]))
        return table, f"{self.shape[0]:,} × {self.shape[1]:,}, {self._values.nnz:,} stored"

    def __repr__(self) -> str:
        table, caption = self._corner()
        return f"{display.text_table(table, '<'.ljust(len(table[0]), '>'))}\n[{caption}]"

    def _repr_html_(self) -> str:
        return display.html_table(*self._corner())

    def _stored_whole(self) -> Margins | None:
        whole = self._whole
        return whole and (whole[0].stored_with(self._rows), whole[1].stored_with(self._columns))

    def _write(self, file: Writer) -> Json:
        whole = {}
        for name, margin in zip(_WHOLE, self._stored_whole() or (), strict=False):
            whole[name] = {"lumped": margin.lumped}
            file.array(f"{name}.totals", margin.sums)
        if unseen := self._unseen:
            file.array("unseen.rows", unseen.rows)
            file.array("unseen.columns", unseen.columns)
        return {
            "values": members.write_sparse(file, "values", self._values),
            **members.write_axes(file, self._rows, self._columns),
            "settings": self._record(),
            "whole": whole or None,
            "unseen": unseen
            and {"total": unseen.total, "groups_in_columns": unseen.groups_in_columns},
        }

    def _read(self, file: Reader, fields: Json, tokenizer: Splitter | None) -> stored.Parts:
        def margin(name: str, size: int) -> Callable[[Labels], Margin]:
            totals = file.array(f"{name}.totals", ["int64", "float64"], [None])
            lumped = bool(fields["whole"][name]["lumped"])

            def take(labels: Labels) -> Margin:
                if len(sums := totals()) < size or not np.isfinite(sums).all():
                    raise ValueError(f"the totals of {name} do not match the slice")
                return Margin(labels, sums, lumped)

            return take

        def unseen(record: Json) -> Callable[[], Unseen]:
            rows = members.read_floats(file, "unseen.rows", shape[:1])
            columns = members.read_floats(file, "unseen.columns", shape[1:])
            total = checks.real("the total", record["total"], 0)
            checks.real("min_count", fields["settings"]["weighting"]["min_count"], 0)
            return lambda: Unseen(rows(), columns(), total, bool(record["groups_in_columns"]))

        provenance, shape = Provenance.from_settings(fields["settings"]), fields["values"]["shape"]
        whole = list(map(margin, _WHOLE, shape)) if fields["whole"] else None
        return {
            "_values": members.read_sparse(file, "values", fields["values"], "csr", "csc"),
            **members.read_axes(file, fields, shape, self),
            "_provenance": lambda: provenance,
            "_whole": lambda: whole and (whole[0](self._rows), whole[1](self._columns)),
            "_unseen": unseen(fields["unseen"]) if fields["unseen"] else lambda: None,
        }


def wrap(
    values: Sparse,
    rows: Labels,
    columns: Labels,
    provenance: Provenance,
    whole: Margins | None = None,
    counted_here: bool = False,
    unseen: Unseen | None = None,
) -> Matrix:
    """Make a Matrix of a canonical array, without checking or copying it."""
    matrix = Matrix.__new__(Matrix)
    matrix._values, matrix._rows, matrix._columns = values, rows, columns
    matrix._provenance, matrix._whole, matrix._counted_here = provenance, whole, counted_here
    matrix._unseen = unseen
    return matrix


def as_matrix(source: Any, what: str) -> Matrix:
    """Return a Matrix unchanged, and convert anything else. Vectors keep their provenance."""
    if isinstance(source, Matrix):
        return source
    table = _table.as_table(source, what)
    matrix = Matrix(table)
    matrix._provenance = table.provenance
    return matrix


def margins_of(matrix: Matrix, context: Context) -> Margins:
    """Return the row and column totals. For a slice, these are the totals of the whole matrix."""
    if matrix._whole is not None:
        return matrix._whole
    if matrix._totals is None:
        windows = matrix._provenance.windows
        symmetric = matrix._counted_here and windows is not None and windows.direction == "both"
        matrix._totals = _sums.margins(matrix._as_table(), context, symmetric)
    return matrix._totals


def _taken(matrix: Matrix, rows: Array | None, columns: Array | None, context: Context) -> Matrix:
    """Return the rows and columns at these positions. None selects the whole axis."""
    values = _sparse.taken(matrix._values, rows, columns, context)
    row_labels = matrix._rows if rows is None else matrix._rows._take(rows)
    column_labels = matrix._columns if columns is None else matrix._columns._take(columns)
    if matrix._rows is matrix._columns and row_labels == column_labels:
        column_labels = row_labels
    unseen = matrix._unseen and matrix._unseen.at(rows, columns)
    return wrap(values, row_labels, column_labels, matrix._provenance, matrix._whole, unseen=unseen)


def pruned(matrix: Matrix, min_count: int, context: Context) -> Matrix:
    """Do the work of `Matrix.prune`."""
    if matrix._provenance.derived:
        raise ValueError("prune takes counts, not weights; prune first, and then weight")
    rows, columns = map(_labels.counts_of, (matrix._rows, matrix._columns))
    if rows is None and columns is None:
        rows = margins_of(matrix, context)[0].at(matrix._rows)
    if all(counts is None or (counts >= min_count).all() for counts in (rows, columns)):
        return matrix
    kept = [None if c is None else _labels.frequent(c, min_count) for c in (rows, columns)]
    part = _taken(matrix, kept[0], kept[1], context)
    part._provenance = replace(matrix._provenance, pruned=True)
    return part
