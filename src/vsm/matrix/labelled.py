"""A sparse matrix with labels, that knows how it was made."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse

from vsm._base import checks as _checks
from vsm._base import display as _display
from vsm._base.arrays import check_fits
from vsm._base.types import Array, Json, Label, Sparse
from vsm._io.archive import Reader, Writer
from vsm._labels.labels import Labels, labels_for
from vsm._labels.vocabulary import Vocabulary, _frequent
from vsm._runtime.parallel import Workers
from vsm._saving import members as _parts
from vsm._saving import stored as _stored
from vsm._sparse import arrays as _sparse
from vsm.matrix import sums as _sums
from vsm.matrix import table as _table
from vsm.matrix.sums import Margin, Margins
from vsm.matrix.table import Table
from vsm.text.tokenizer import _Splitter

if TYPE_CHECKING:
    import pandas

__all__ = ["Matrix"]

_SHOWN = 10, 8  # rows and columns
_MIRRORED = {
    "words": {"rows": "columns", "columns": "rows"},
    "direction": {"left": "right", "right": "left", "both": "both"},
}


class Matrix(_stored.Stored):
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
    _settings: Json
    _whole: Margins | None  # in a slice, the totals of the matrix that it was cut from
    _counted_here = False  # if so, its values need no check before they are weighted

    __array_ufunc__ = None  # or NumPy would take a Matrix for a single object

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
        self._rows = labels_for(table.rows if rows is None else rows, n_rows, "rows", "rows")
        columns = table.columns if columns is None else columns
        self._columns = labels_for(columns, n_columns, "columns", "columns")
        self._settings, self._whole = {}, None

    @classmethod
    def _of(
        cls,
        values: Sparse,
        rows: Labels,
        columns: Labels,
        settings: Json,
        whole: Margins | None = None,
    ) -> "Matrix":
        """Wrap a canonical array, with no check and no copy."""
        matrix = cls.__new__(cls)
        matrix._values, matrix._rows, matrix._columns = values, rows, columns
        matrix._settings, matrix._whole = settings, whole
        return matrix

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
            _checks.instance("a block's name", name, str): _as_matrix(block, f"block {name!r}")
            for name, block in blocks.items()
        }
        rows = _sums.common([part._rows for part in parts.values()], "rows")
        stack = [_sums.spread(part._as_table(), rows, part._columns) for part in parts.values()]
        values = scipy.sparse.hstack([_sparse.in_layout(part, "csr") for part in stack], "csr")
        columns = [f"{name}:{label}" for name, part in parts.items() for label in part._columns]
        settings: Json = {"blocks": {name: part._settings for name, part in parts.items()}}
        if any("weighting" in part._settings for part in parts.values()):
            settings["weighting"] = {"scheme": "blocks"}
        values = _sparse.adopt(scipy.sparse.csr_array(values))
        whole = None
        if any(part._whole for part in parts.values()):
            margins = {name: part._margins(Workers(None)) for name, part in parts.items()}
            whole = _sums.stack_margins(margins)
        return cls._of(values, rows, Labels(columns, "the joined columns"), settings, whole)

    @property
    def values(self) -> Sparse:
        """The numbers, as a canonical, read-only SciPy ``csr_array`` or ``csc_array``."""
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
    def settings(self) -> Json:
        """How this Matrix was made. It is empty for one built by hand."""
        return copy.deepcopy(self._settings)

    @property
    def T(self) -> "Matrix":
        """The transpose, which shares this one's memory."""
        settings = dict(self._settings)
        for name in _MIRRORED.keys() & settings.keys():
            settings[name] = _MIRRORED[name][settings[name]]
        whole = self._whole and (self._whole[1], self._whole[0])
        values = _sparse.transposed(self._values)
        transpose = self._of(values, self._columns, self._rows, settings, whole)
        transpose._counted_here = self._counted_here
        return transpose

    @property
    def row_totals(self) -> Array:
        """Each row's sum. A slice keeps the sums of the whole matrix."""
        return self._margins(Workers(None))[0].at(self._rows)

    @property
    def column_totals(self) -> Array:
        """Each column's sum. A slice keeps the sums of the whole matrix."""
        return self._margins(Workers(None))[1].at(self._columns)

    @property
    def total(self) -> float:
        """The sum of all cells. A slice keeps the sum of the whole matrix."""
        total: float = self._margins(Workers(None))[0].sums.sum().item()
        return total

    def _margins(self, workers: Workers) -> Margins:
        if self._whole is not None:
            return self._whole
        if "_own" not in vars(self):
            symmetric = self._counted_here and self._settings.get("direction") == "both"
            self._own = _sums.margins(self._as_table(), workers, symmetric)
        return self._own

    def __getitem__(self, cell: tuple[Label, Label]) -> float:
        if not isinstance(cell, tuple) or len(cell) != 2 or slice in map(type, cell):
            raise TypeError("index with two labels, m[row, column]; for more, use m.select()")
        value: float = self._values[self._rows.index(cell[0]), self._columns.index(cell[1])].item()
        return value

    def select(
        self, rows: Iterable[Label] | None = None, columns: Iterable[Label] | None = None
    ) -> "Matrix":
        """Return the rows and columns with these labels, in this order.

        The slice keeps the totals of the whole, so its PPMI equals those cells of the whole's.

        Examples
        --------
        >>> part = Matrix([[1, 2], [3, 4]], ["a", "b"], ["x", "y"]).select(rows=["b"])
        >>> part.values.toarray().tolist(), part.total
        ([[3, 4]], 10)
        """
        row_places = None if rows is None else self._rows._locate(rows, "rows")
        column_places = None if columns is None else self._columns._locate(columns, "columns")
        return self._take(row_places, column_places, self._settings, self._margins(Workers(None)))

    def _take(
        self,
        rows: Array | None,
        columns: Array | None,
        settings: Json,
        whole: Margins | None,
        workers: Workers | None = None,
    ) -> "Matrix":
        values = _sparse.taken(self._values, rows, columns, workers or Workers(1))
        row_labels = self._rows if rows is None else self._rows._take(rows)
        column_labels = self._columns if columns is None else self._columns._take(columns)
        is_square = self._rows is self._columns and row_labels == column_labels
        return self._of(
            values, row_labels, row_labels if is_square else column_labels, settings, whole
        )

    def top(self, row: Label, k: int = 10) -> list[tuple[Label, float]]:
        """Return a row's `k` largest stored cells as (column, value), ties by position.

        Examples
        --------
        >>> Matrix([[2, 442, 0]], ["cherry"], ["computer", "pie", "data"]).top("cherry")
        [('pie', 442), ('computer', 2)]
        """
        k = _checks.integer("k", k, 0)
        line = self._values[[self._rows.index(row)], :].tocsr()
        order = np.argsort(-line.data.astype(np.float64), kind="stable")[:k]
        return list(
            zip(self._columns._take(line.indices[order]), line.data[order].tolist(), strict=True)
        )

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
        return self._prune(_checks.integer("min_count", min_count, 0), Workers(None))

    def _prune(self, min_count: int, workers: Workers) -> "Matrix":
        if "weighting" in self._settings:
            raise ValueError("prune takes counts, not weights; prune first, and then weight")
        rows, columns = map(_word_counts, (self._rows, self._columns))
        if rows is None and columns is None:
            rows = self.row_totals
        if all(counts is None or (counts >= min_count).all() for counts in (rows, columns)):
            return self
        return self._take(
            None if rows is None else _frequent(rows, min_count),
            None if columns is None else _frequent(columns, min_count),
            {**self._settings, "pruned": True},
            self._whole,
            workers,
        )

    def __add__(self, other: Any) -> "Matrix":
        """Add counts, aligned by label. Documents are appended, never merged."""
        if not isinstance(other, Matrix | np.ndarray) and not scipy.sparse.issparse(other):
            return NotImplemented
        other = _as_matrix(other, "the other term")
        settings = _sums.joint_settings(self._settings, other._settings)
        if settings.get("words") == "columns":
            return self.T._add(other.T, {**settings, "words": "rows"}).T
        return self._add(other, settings)

    def __radd__(self, other: int) -> "Matrix":
        """Let the built-in `sum` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def _add(self, other: "Matrix", settings: Json) -> "Matrix":
        append = "words" in settings
        table = _sums.add(self._as_table(), other._as_table(), append)
        if not self._whole and not other._whole:
            return self._of(table.values, table.rows, table.columns, settings)
        parts = [(m._as_table(), m._margins(Workers(None))) for m in (self, other)]
        if append and any(part.columns != whole[1].labels for part, whole in parts):
            # Documents cut from one matrix share its totals, which must not be counted twice.
            sums = _sums.margins(table, Workers(None))[0].sums
            words = Vocabulary(table.rows, np.rint(sums).astype(np.int64))
            return self._of(table.values, words, table.columns, settings)
        if not settings.get("pruned"):
            for part, whole in parts:
                _sums.check_cut(part, whole[: 2 - append], table)
        whole = _sums.add_margins(parts[0][1], parts[1][1], append)
        return self._of(table.values, table.rows, table.columns, settings, whole)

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
        return pandas.DataFrame(self._values.toarray(), rows, columns, copy=False)

    def _as_table(self) -> Table:
        return Table(self._values, self._rows, self._columns)

    def _corner(self) -> tuple[list[list[str]], str]:
        """Return the first cells with their labels, and a caption."""
        n_rows, n_columns = map(min, self.shape, _SHOWN)
        more = ["…"] * (self.shape[1] > n_columns)
        table = [["", *map(_display.shortened, self._columns[:n_columns]), *more]]
        corner = self._values[:n_rows, :n_columns].toarray().tolist()
        for label, cells in zip(self._rows[:n_rows], corner, strict=True):
            table.append([_display.shortened(label), *map(_display.number, cells), *more])
        if self.shape[0] > n_rows:
            table.append(["…"] * len(table[0]))
        return table, f"{self.shape[0]:,} × {self.shape[1]:,}, {self._values.nnz:,} stored"

    def __repr__(self) -> str:
        table, caption = self._corner()
        return f"{_display.text_table(table, '<'.ljust(len(table[0]), '>'))}\n[{caption}]"

    def _repr_html_(self) -> str:
        return _display.html_table(*self._corner())

    def _write(self, file: Writer) -> Json:
        whole = None
        if self._whole is not None:
            whole = {}
            for name, margin in zip(("whole_rows", "whole_columns"), self._whole, strict=True):
                whole[name] = _parts.write_labels(file, name, margin.labels)
                file.array(f"{name}.totals", margin.sums)
        return {
            "values": _parts.write_sparse(file, "values", self._values),
            **_parts.write_axes(file, self._rows, self._columns),
            "settings": self._settings,
            "whole": whole,
        }

    def _read(self, file: Reader, fields: Json, tokenizer: _Splitter | None) -> _stored.Parts:
        def margin(name: str) -> Callable[[Labels], Margin]:
            (size,) = file.shape(f"{name}.totals")
            labels = _parts.read_labels(file, name, fields["whole"][name], size)
            totals = file.array(f"{name}.totals", ["int64", "float64"], [size])

            def take(own: Labels) -> Margin:
                whole = Margin(labels(), totals())
                if not np.isfinite(whole.sums).all() or (whole.labels._find(own) < 0).any():
                    raise ValueError(f"the totals of {name} do not match the slice")
                return whole

            return take

        whole = (margin("whole_rows"), margin("whole_columns")) if fields["whole"] else None
        return {
            "_values": _parts.read_sparse(file, "values", fields["values"], "csr", "csc"),
            **_parts.read_axes(file, fields, fields["values"]["shape"], self),
            "_settings": _parts.read_settings(fields),
            "_whole": lambda: whole and (whole[0](self._rows), whole[1](self._columns)),
        }


def _word_counts(labels: Labels) -> Array | None:
    return labels.counts if isinstance(labels, Vocabulary) else None


def _as_matrix(source: Any, what: str) -> Matrix:
    """Return a Matrix as it is, and any array as a checked copy."""
    return source if isinstance(source, Matrix) else Matrix(_table.as_table(source, what))
