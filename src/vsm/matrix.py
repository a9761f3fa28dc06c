"""A sparse matrix with labelled rows and columns, its totals, and a record of how it was made.

The stages take a user's array as a checked `Table`, and give their results as a `Matrix`. Both
carry a `Provenance`, by which a stage refuses input that makes no sense, such as weights where
counts are needed.

A *slice* is the result of `Matrix.select`. It keeps the row and column totals, or *margins*, of the
*whole* matrix that it was cut from, so that its cells get the same weights as they would there.
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import reduce
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, cast

import numpy as np
import scipy.sparse

from vsm._support import checks, display, sparse, stored
from vsm._support import labels as _labels
from vsm._support.archive import Reader, Writer
from vsm._support.arrays import LARGEST_EXACT, check_fits, frozen
from vsm._support.labels import Labels, Vocabulary, labels_for
from vsm._support.parallel import Context
from vsm._support.stored import Stored
from vsm._support.types import Array, Floats, Json, Label, Sparse, Splitter
from vsm.text import libraries

if TYPE_CHECKING:
    import pandas

_OPPOSITE = {"rows": "columns", "columns": "rows", "left": "right", "right": "left", "both": "both"}
_SHOWN = 10, 8  # the rows and columns that are printed
_WHOLE = "whole_rows.totals", "whole_columns.totals"  # the names of a slice's totals in a file


@dataclass(frozen=True)
class Windows:
    """The options of `word_word` that decide which pairs were counted."""

    window: int
    decay: str | list[float]
    direction: str
    close_gaps: bool
    subsample: float | None
    seed: int


@dataclass(frozen=True)
class Provenance:
    """What a Matrix, SVD or Vectors was made from. The defaults describe one built by hand.

    Each stage passes on a copy with its own step added. Users see it as ``.settings``, a plain
    dict, and files and pickles store that dict.
    """

    counts: str | None = None  # "term-document" or "word-word"
    words: str | None = None  # "rows" or "columns", if the other axis holds documents
    windows: Windows | None = None
    from_corpus: bool = False
    tokenizer: Json | None = None  # as `text.tokenizer.record_of` describes it
    pruned: bool = False  # whether rare words were left out
    blocks: tuple[tuple[str, "Provenance"], ...] = ()  # the named parts of an `hstack`
    weighting: Json | None = None  # the "scheme", such as "ppmi", and its arguments
    own_idf: list[int] | None = None  # N, Σ df and Σ df², if the idf came from these documents
    power: float | None = None  # with `drop`, the arguments of `SVD.vectors`
    drop: int | None = None
    embed: Json | None = None  # the arguments of `embed`

    @property
    def has_documents(self) -> bool:
        """Whether one axis holds documents, in the whole matrix or in any of its blocks."""
        return self.words is not None or any(block.has_documents for _, block in self.blocks)

    @property
    def derived(self) -> str | None:
        """What the values are, such as "ppmi weights", if they are known not to be counts."""
        if self.power is not None or self.embed is not None:
            return "vectors from an SVD"
        return f"{self.weighting['scheme']} weights" if self.weighting else None

    @property
    def measure(self) -> str | None:
        """The name of the association measure that the values are scores of, if any."""
        return self.weighting.get("measure") if self.weighting else None

    def transposed(self) -> "Provenance":
        """Return the record of the transposed matrix."""
        if windows := self.windows:
            windows = replace(windows, direction=_OPPOSITE[windows.direction])
        return replace(self, words=self.words and _OPPOSITE[self.words], windows=windows)

    def settings(self) -> Json:
        """Return the record as a new dict that has only the entries which apply."""
        blocks = {name: block.settings() for name, block in self.blocks}
        settings = _present(counts=self.counts, words=self.words)
        settings |= asdict(self.windows) if self.windows else {}
        if self.from_corpus:
            settings |= {"tokenizer": self.tokenizer, "pruned": self.pruned}
        steps = {name: getattr(self, name) for name in ("weighting", "power", "drop", "embed")}
        settings |= _present(pruned=self.pruned or None, blocks=blocks or None, **steps)
        return copy.deepcopy(settings)

    @classmethod
    def from_settings(cls, settings: Json) -> "Provenance":
        """Rebuild a record from a file or a pickle, and check the entries that code acts on."""
        windows = None
        if "window" in settings:
            windows = Windows(*(settings[field.name] for field in fields(Windows)))
            checks.choice("direction", windows.direction, ("both", "left", "right"))
        if "weighting" in settings:
            checks.instance("scheme", settings["weighting"]["scheme"], str)
        checks.choice("words", settings.get("words", "rows"), ("rows", "columns"))
        checks.integer("the documents of own_idf", settings.get("own_idf", [0])[0])
        checks.instance("tokenizer", settings.get("tokenizer") or {}, dict)
        blocks = settings.get("blocks", {}).items()
        entries = {f.name: settings[f.name] for f in fields(cls) if f.name in settings}
        entries["blocks"] = tuple((name, cls.from_settings(block)) for name, block in blocks)
        entries.update(windows=windows, from_corpus="tokenizer" in settings)
        return cls(**entries)


BY_HAND = Provenance()


def _present(**entries: Any) -> Json:
    return {name: value for name, value in entries.items() if value is not None}


class Traced(Stored):
    """An object that can be saved, and that has a Provenance."""

    _provenance = BY_HAND

    def _settings(self) -> Json:
        return self._provenance.settings()

    def _record(self) -> Json:
        """Return the settings, and the part of the provenance that users do not see."""
        return self._settings() | _present(own_idf=self._provenance.own_idf)


class Table(NamedTuple):
    """A two-dimensional array of finite numbers. A vector is one row."""

    values: Any  # a NumPy array, perhaps the user's own, or a canonical sparse one
    rows: Labels
    columns: Labels
    is_vector: bool = False
    provenance: Provenance = BY_HAND

    @property
    def is_sparse(self) -> bool:
        """Whether the values are a SciPy array."""
        return not isinstance(self.values, np.ndarray)

    def transposed(self) -> "Table":
        """Swap rows and columns."""
        values = sparse.transposed(self.values) if self.is_sparse else self.values.T
        return Table(values, self.columns, self.rows, provenance=self.provenance.transposed())

    def aligned(self, columns: Labels, what: str) -> Any:
        """Return the values rearranged to other columns, matched by label if both have labels."""
        n_rows, width = self.values.shape
        if not _labels.align_by_label(self.columns, columns):
            if width != len(columns):
                raise ValueError(f"{what} has {width:,} dimensions, not {len(columns):,}")
            return self.values
        if self.columns == columns:
            return self.values
        places = _labels.find(columns, self.columns)
        if self.is_sparse:
            return sparse.placed(self.values, np.arange(n_rows), places, (n_rows, len(columns)))
        values = np.zeros((n_rows, len(columns)), self.values.dtype)
        values[:, places[places >= 0]] = self.values[:, places >= 0]
        return values


def as_table(source: Any, what: str, *, vector: bool = False) -> Table:
    """Check a Matrix, Vectors, array or DataFrame. With `vector`, it may have one dimension."""
    if isinstance(source, Table):
        return source
    if hasattr(source, "_as_table"):
        return cast(Table, source._as_table())
    is_sparse = scipy.sparse.issparse(source)
    try:
        values = source if is_sparse else np.asarray(source)
    except ValueError:
        raise ValueError(f"the rows of {what} must all have the same length") from None
    dtype = _value_type(values, source, what)
    is_vector = values.ndim == 1
    if values.ndim != 2 and not (vector and is_vector):
        raise ValueError(f"{what} must have 2 dimensions, not {values.ndim}")
    if is_vector:
        values = values.reshape(1, values.shape[0])
    values = sparse.canonical(values, dtype) if is_sparse else np.require(values, dtype, "A")
    axes = [_labels.unlabelled(size) for size in values.shape]
    if hasattr(source, "iloc"):
        for axis, index in zip((1,) if is_vector else (0, 1), source.axes, strict=True):
            if not np.array_equal(index, np.arange(len(index))):
                axes[axis] = Labels(index, f"the labels of {what}")
    table = Table(values, axes[0], axes[1], is_vector)
    check_finite(table, what)
    return table


def _value_type(values: Any, source: object, what: str) -> type[np.number[Any]]:
    if values.dtype.kind not in "biuf":
        found = values.dtype if values.ndim else type(source).__name__
        raise TypeError(f"{what} must be a Matrix, or an array of real numbers, not {found}")
    if values.dtype.kind == "f":
        return np.float32 if values.dtype.itemsize <= 4 else np.float64
    stored = values.tocoo() if values.dtype == np.uint64 and hasattr(values, "tocoo") else values
    is_too_large = values.dtype == np.uint64 and cells(stored).max(initial=0) >= 2**63
    return np.float64 if is_too_large else np.int64


def float_type(values: Any) -> type[np.floating[Any]]:
    """Return the type of results: float32 for float32 values, and float64 for all others."""
    return np.float32 if values.dtype == np.float32 else np.float64


def cells(values: Any) -> Array:
    """Return the stored values of a dense or sparse array."""
    return values if isinstance(values, np.ndarray) else np.asarray(values.data)


def check_finite(table: Table, what: str) -> None:
    """Refuse NaN and infinity, and name the row and column of the first."""
    values = cells(table.values)
    extremes = (values.min(initial=0), values.max(initial=0)) if values.dtype.kind == "f" else 0
    if not np.isfinite(extremes).all():
        raise ValueError(f"{what} must be finite, but {cell(table, np.isfinite(values).argmin())}")


def cell(table: Table, place: int | np.integer[Any]) -> str:
    """Return the row, column and value of a stored cell, for an error message."""
    if table.is_sparse:
        row, column = (axis[place] for axis in table.values.tocoo().coords)
    else:
        row, column = divmod(int(place), table.values.shape[1])
    value = cells(table.values).flat[int(place)]
    return f"row {table.rows[row]!r}, column {table.columns[column]!r} holds {value}"


class Margin(NamedTuple):
    """The totals along one axis: one for each label, and then any that have no label.

    A slice that was read from a file has no labels for what it left out. It keeps those totals
    after its own, because PMI needs their sum, and with `alpha` each of them.
    """

    labels: Labels
    sums: Array
    lumped: bool = False  # True if the totals without labels are only known as their sum

    @property
    def rest(self) -> Array:
        """The totals that have no labels."""
        return self.sums[len(self.labels) :]

    def plus(self, other: "Margin") -> "Margin":
        """Add two margins by label."""
        labels = _labels.union(self.labels, other.labels)
        sums, lumped = self.at(labels) + other.at(labels), bool(self.rest.any() or other.rest.any())
        if lumped:
            sums = np.append(sums, self.rest.sum() + other.rest.sum())
        return Margin(labels, frozen(sums), lumped)

    @property
    def total(self) -> float:
        """The sum of all the totals. Its rounding does not depend on their order."""
        ordered = np.sort(self.sums) if self.sums.dtype.kind == "f" else self.sums
        return cast(float, ordered.sum().item())

    def at(self, labels: Labels) -> Array:
        """Return the totals of some labels, with 0 for those that are not here."""
        if labels == self.labels:
            return self.sums[: len(labels)]
        return frozen(np.append(self.sums, 0)[_labels.find(self.labels, labels)])

    def starting_with(self, labels: Labels) -> Array:
        """Return the totals of a slice's labels, and then all the others in ascending order."""
        rest = np.sort(np.delete(self.sums, _labels.find(self.labels, labels)))
        return np.append(self.at(labels), rest)


Margins: TypeAlias = tuple[Margin, Margin]


class Unseen(NamedTuple):
    """The totals from which to score the cells whose count was 0.

    A matrix of PMI or association scores does not store those cells, but their scores are not 0.
    """

    rows: Floats
    columns: Floats
    total: float
    groups_in_columns: bool  # only the log-ratio tells rows from columns

    def at(self, rows: Any, columns: Any) -> "Unseen":
        """Return the totals at some positions. None selects the whole axis."""
        rows, columns = (slice(None) if places is None else places for places in (rows, columns))
        return self._replace(rows=self.rows[rows], columns=self.columns[columns])

    def scores(self, weighting: Json) -> Floats:
        """Return the score that each cell would have if its count were 0."""
        # As in `association`, R and C are the totals of the row and the column, and N of all cells.
        r, c, n = self.rows[:, None], self.columns[None, :], self.total
        r, c = (c, r) if self.groups_in_columns else (r, c)
        measure, scores = weighting.get("measure"), np.array(-np.inf)
        # A division by zero can only come from a cell that is stored, or from a total of 0.
        with np.errstate(all="ignore"):
            odds = r / (n - r) * (c / (n - c))
            if weighting["min_count"] > 1:  # The count is low, but not known.
                scores = np.array(np.nan)
            elif measure == "log-likelihood":  # The table is 0, R, C and N − R − C.
                neither = np.where(odds < 1, (n - r - c) * np.log1p(-odds), 0)
                scores = 2 * (r * np.log1p(-c / n) + c * np.log1p(-r / n) - neither)
            elif measure == "chi-squared":
                scores = -n * odds
            elif measure == "npmi":
                scores = np.array(-1.0)
            elif measure == "log-ratio":
                scores = np.log2((0.5 / r) / (c / (n - r)))
        return np.where((r > 0) & (c > 0), scores, 0)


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
    _whole: Margins | None = None  # in a slice, the totals of the matrix that it was cut from
    _totals: Margins | None = None  # the sums of its cells, once they have been computed
    _unseen: Unseen | None = None  # for scores that are not 0 where the count is
    _counted_here = False  # True if vsm counted it, so its values need no check before weighting

    __array_ufunc__ = None  # Otherwise NumPy's operators would treat a Matrix as a scalar.

    def __init__(
        self,
        values: Any,
        rows: Iterable[Label] | None = None,
        columns: Iterable[Label] | None = None,
    ) -> None:
        table = as_table(values, "values")
        self._values = table.values
        if not table.is_sparse:
            self._values = sparse.canonical_in_place(scipy.sparse.csr_array(table.values))
        rows = table.rows if rows is None else _labels.chosen(rows)
        columns = table.columns if columns is None else _labels.chosen(columns)
        self._rows = labels_for(rows, len(table.rows), "rows", "rows")
        self._columns = labels_for(columns, len(table.columns), "columns", "columns")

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
        rows = _all_labels([part._rows for part in parts.values()], "rows")
        stack = [_spread(part, rows, part._columns) for part in parts.values()]
        values = scipy.sparse.hstack([sparse.in_layout(part, "csr") for part in stack], "csr")
        columns = _prefixed({name: part._columns for name, part in parts.items()})
        provenance = Provenance(blocks=tuple((name, m._provenance) for name, m in parts.items()))
        if any(part._provenance.derived for part in parts.values()):
            provenance = replace(provenance, weighting={"scheme": "blocks"})
        whole = _stacked_margins(parts) if any(part._whole for part in parts.values()) else None
        return unchecked_matrix(sparse.canonical_in_place(values), rows, columns, provenance, whole)

    @property
    def values(self) -> Sparse:
        """The stored cells, as a canonical, read-only SciPy ``csr_array`` or ``csc_array``."""
        return sparse.user_view(self._values)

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
        values, provenance = sparse.transposed(self._values), self._provenance.transposed()
        if unseen := self._unseen:
            unseen = Unseen(unseen.columns, unseen.rows, unseen.total, not unseen.groups_in_columns)
        axes, counted_here = self._axes[::-1], self._counted_here
        return unchecked_matrix(values, *axes, provenance, whole, counted_here, unseen)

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
        check_addable(self._provenance, other._provenance)
        return _sum(self.T, other.T).T if self._provenance.words == "columns" else _sum(self, other)

    def __radd__(self, other: int) -> "Matrix":
        """Let the built-in `sum` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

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

    def _write(self, file: Writer) -> Json:
        for name, margin, labels in zip(_WHOLE, self._whole or (), self._axes, strict=False):
            file.array(name, margin.starting_with(labels))
        if unseen := self._unseen:
            file.array("unseen.rows", unseen.rows)
            file.array("unseen.columns", unseen.columns)
        return {
            "values": stored.write_sparse(file, "values", self._values),
            **stored.write_axes(file, self._rows, self._columns),
            "settings": self._record(),
            "whole": self._whole and {"lumped": [margin.lumped for margin in self._whole]},
            "unseen": unseen
            and {"total": unseen.total, "groups_in_columns": unseen.groups_in_columns},
        }

    def _read(self, file: Reader, fields: Json, tokenizer: Splitter | None) -> None:
        self._provenance = Provenance.from_settings(fields["settings"])
        self._values = stored.read_sparse(file, "values", fields["values"], "csr", "csc")
        self._rows, self._columns = stored.read_axes(file, fields, *self._values.shape)
        if fields["whole"]:
            row_sums, column_sums = (stored.read_totals(file, name) for name in _WHOLE)
            if len(row_sums) < len(self._rows) or len(column_sums) < len(self._columns):
                raise ValueError("the totals of the whole matrix do not match the slice")
            rows_lumped, columns_lumped = map(bool, fields["whole"]["lumped"])
            of_rows = Margin(self._rows, row_sums, rows_lumped)
            self._whole = of_rows, Margin(self._columns, column_sums, columns_lumped)
        if record := fields["unseen"]:
            checks.real("min_count", fields["settings"]["weighting"]["min_count"], 0)
            rows = stored.read_floats(file, "unseen.rows", self.shape[:1])
            columns = stored.read_floats(file, "unseen.columns", self.shape[1:])
            total = checks.real("the total", record["total"], 0)
            self._unseen = Unseen(rows, columns, total, bool(record["groups_in_columns"]))


def unchecked_matrix(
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
    table = as_table(source, what)
    matrix = Matrix(table)
    matrix._provenance = table.provenance
    return matrix


def margins_of(matrix: Matrix, context: Context) -> Margins:
    """Return the row and column totals. For a slice, these are the totals of the whole matrix.

    They are int64 if they can be, and otherwise float64.
    """
    if known := matrix._whole or matrix._totals:
        return known
    values, windows = matrix._values, matrix._provenance.windows
    are_integers = values.dtype.kind != "f"
    is_symmetric = matrix._counted_here and windows is not None and windows.direction == "both"
    sums: tuple[Array, Array] = sparse.sums(values, context, is_symmetric and are_integers)
    if are_integers and sums[0].sum() < LARGEST_EXACT:
        sums = sums[0].astype(np.int64), sums[1].astype(np.int64)
    elif are_integers and sums[0].sum() < 2**63 - LARGEST_EXACT:
        sums = values.sum(axis=1, dtype=np.int64), values.sum(axis=0, dtype=np.int64)
    matrix._totals = Margin(matrix._rows, frozen(sums[0])), Margin(matrix._columns, frozen(sums[1]))
    return matrix._totals


def _taken(matrix: Matrix, rows: Array | None, columns: Array | None, context: Context) -> Matrix:
    """Return the rows and columns at these positions. None selects the whole axis."""
    values = sparse.taken(matrix._values, rows, columns, context)
    row_labels = matrix._rows if rows is None else matrix._rows._take(rows)
    column_labels = matrix._columns if columns is None else matrix._columns._take(columns)
    if matrix._rows is matrix._columns and row_labels == column_labels:
        column_labels = row_labels
    unseen = matrix._unseen and matrix._unseen.at(rows, columns)
    return unchecked_matrix(
        values, row_labels, column_labels, matrix._provenance, matrix._whole, unseen=unseen
    )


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


# ---- Adding and stacking


def check_addable(first: Provenance, second: Provenance) -> None:
    """Refuse two matrices whose sum would not be a count of anything."""
    if first.derived or second.derived:
        raise ValueError("weights do not add up; add the counts, and then weight the sum")
    one, other = (libraries.without_versions(each.settings()) for each in (first, second))
    for name in sorted((one.keys() | other.keys()) - {"pruned", "seed"}):
        if one.get(name) != other.get(name):
            raise ValueError(
                f"these counts were made with different settings: {name} is "
                f"{one.get(name)!r:.200} in one and {other.get(name)!r:.200} in the other"
            )


def _check_nothing_lost(first: Matrix, second: Matrix, context: Context) -> None:
    """Refuse counts whose sum would differ from a count of both texts together."""
    provenance = first._provenance
    axes = [axis for axis in first._axes + second._axes if isinstance(axis, Vocabulary)]
    words = (str(word) for axis in axes for word in axis)
    if versions := libraries.version_difference(first.settings, second.settings, words):
        raise ValueError(
            f"these counts were made with {versions}, so one word may be counted under two "
            "spellings; count the older text again"
        )
    if provenance.windows and provenance.windows.subsample:
        raise ValueError(
            "subsampled counts do not add up, because each was thinned by its own frequencies; "
            "count all the text at once, or without subsample"
        )
    for one, other in (first, second), (second, first):
        for axis in range(1 if provenance.words else 2) if one._provenance.pruned else ():
            kept, margin = margins_of(one, context)[axis].labels, margins_of(other, context)[axis]
            labels = margin.labels
            if (lost := (_labels.find(kept, labels) < 0) & (margin.at(labels) != 0)).any():
                raise ValueError(
                    f"these counts were pruned apart, so the sum for {labels[lost.argmax()]!r} may "
                    "be too low; count each part without min_count or max_words and prune the sum, "
                    "or count both with one vocabulary"
                )


def _sum(first: Matrix, second: Matrix) -> Matrix:
    """Add two matrices. If they have documents, those must be the columns."""
    _check_nothing_lost(first, second, context := Context.of())
    provenance, first_column = first._provenance, 0
    rows = _merged(first.rows, second.rows)
    if provenance.words:
        columns, first_column = _appended(first.columns, second.columns), len(first.columns)
    elif first.columns is first.rows and second.columns is second.rows:
        columns = rows
    else:
        columns = _merged(first.columns, second.columns)
    a, b = _spread(first, rows, columns), _spread(second, rows, columns, first_column)
    if a.dtype.kind != "f" and b.dtype.kind != "f":
        peaks = (max(int(x.data.max(initial=0)), -int(x.data.min(initial=0))) for x in (a, b))
        if sum(peaks) >= 2**63:
            raise ValueError("the sum of these counts does not fit in int64")
        a, b = (sparse.with_values(x, x.data.astype(np.int64, copy=False)) for x in (a, b))
    values = sparse.canonical_in_place(a + sparse.in_layout(b, a.format, context))
    check_finite(Table(values, rows, columns), "the sum")
    provenance = replace(provenance, pruned=provenance.pruned or second._provenance.pruned)
    total = unchecked_matrix(values, rows, columns, provenance)
    if first._whole or second._whole:
        _give_totals(total, [first, second], context)
    return total


def _give_totals(total: Matrix, parts: list[Matrix], context: Context) -> None:
    """Give the sum of two slices the totals of the sum of their whole matrices."""
    rows, columns = zip(*(margins_of(part, context) for part in parts), strict=True)
    has_documents = total._provenance.words is not None
    if has_documents and sum(len(margin.sums) for margin in columns) > len(total._columns):
        # Documents cut from one matrix share its totals, which must not be counted twice.
        counts = np.rint(total.row_totals).astype(np.int64)
        total._rows = _labels.with_counts(total._rows, counts)
        return
    for part, axis in product(parts, range(1 if has_documents else 2)):
        margin, labels = margins_of(part, context)[axis], total._axes[axis]
        may_have = (margin.at(labels) != 0) | margin.rest.any()
        if (lost := (_labels.find(part._axes[axis], labels) < 0) & may_have).any():
            raise ValueError(
                f"one slice has {labels[lost.argmax()]!r}, and the other has left it out; "
                "add the whole matrices, and then select"
            )
    if has_documents:
        sums = np.concatenate([m.at(part._columns) for m, part in zip(columns, parts, strict=True)])
        total._whole = Margin.plus(*rows), Margin(total._columns, frozen(sums))
    else:
        total._whole = Margin.plus(*rows), Margin.plus(*columns)


def _stacked_margins(blocks: dict[str, Matrix]) -> Margins:
    """Return the totals that the `hstack` of some slices' whole matrices would have."""
    rows, columns = zip(*(margins_of(part, Context.of()) for part in blocks.values()), strict=True)
    is_stored_slice = any(len(margin.rest) for margin in rows + columns)
    if is_stored_slice and any(margin.labels != rows[0].labels for margin in rows):
        raise ValueError("these saved slices have different rows; stack first, and then select")
    labels = _prefixed({name: m.labels for name, m in zip(blocks, columns, strict=True)})
    sums = [margin.at(margin.labels) for margin in columns] + [margin.rest for margin in columns]
    lumped = any(margin.lumped for margin in columns)
    return reduce(Margin.plus, rows), Margin(labels, frozen(np.concatenate(sums)), lumped)


def _prefixed(blocks: dict[str, Labels]) -> Labels:
    """Return the columns of an `hstack`, each as "name:label"."""
    labels = [f"{name}:{label}" for name, columns in blocks.items() for label in columns]
    withheld = np.concatenate([_labels.withheld(columns) for columns in blocks.values()])
    return _labels.withholding(Labels(labels, "the joined columns"), withheld)


def _all_labels(axes: Sequence[Labels], what: str) -> Labels:
    """Return every label of the axes, in the order in which they first appear."""
    if all(axis._is_positional for axis in axes) and len({len(axis) for axis in axes}) > 1:
        sizes = " and ".join(f"{len(axis):,}" for axis in axes)
        raise ValueError(f"{what} with no labels must be equally many, not {sizes}")
    return reduce(_labels.union, axes)


def _merged(first: Labels, second: Labels) -> Labels:
    """Return the words of both axes. If they have counts, order them as a new count would."""
    first_counts, second_counts = _labels.counts_of(first), _labels.counts_of(second)
    if first_counts is None or second_counts is None:
        return _all_labels([first, second], "rows or columns")
    words = _labels.union(first, second)
    if first._is_positional and second._is_positional:
        words = Labels(range(len(words)))
    counts = Margin(first, first_counts).at(words) + Margin(second, second_counts).at(words)
    merged = _labels.with_counts(words, counts)
    if first == second or not (strings := words._packed):
        return merged
    return merged._take(_labels.ranked(strings, counts, 0))


def _appended(first: Labels, second: Labels) -> Labels:
    """Return the names of the first matrix's documents, followed by those of the second."""
    if first._is_positional and second._is_positional:
        return Labels(range(len(first) + len(second)))
    if first._is_positional or second._is_positional:
        raise ValueError("the documents of one matrix have names, and those of the other have none")
    if (is_repeated := _labels.find(first, second) >= 0).any():
        raise ValueError(f"both matrices have a document named {second[is_repeated.argmax()]!r}")
    return _labels.union(first, second)


def _spread(matrix: Matrix, rows: Labels, columns: Labels, start: int = 0) -> Sparse:
    """Return the values under a superset of the matrix's labels, with zeros elsewhere.

    Given a `start`, its columns take the positions from there on, whatever their labels are.
    """
    places = np.arange(start, len(columns)) if start else _labels.find(columns, matrix._columns)
    shape = len(rows), len(columns)
    return sparse.placed(matrix._values, _labels.find(rows, matrix._rows), places, shape)
