"""The totals of a matrix, and the sum of two matrices whose labels may differ."""

from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from vsm import _labels
from vsm._base.arrays import frozen
from vsm._base.types import Array, Floats, Json, Sparse
from vsm._labels import Labels, Vocabulary
from vsm._runtime.context import Context
from vsm._saving import libraries
from vsm._sparse import arrays as _sparse
from vsm.matrix.provenance import Provenance
from vsm.matrix.table import Table, check_finite

_EXACT = 2**53  # float64 holds every whole number below this


class Margin(NamedTuple):
    """The totals along one axis. The first of them belong to the labels.

    A stored slice has no labels for what it left out. It keeps those totals after its own, because
    PMI needs their sum, and with `alpha` each of them.
    """

    labels: Labels
    sums: Array
    lumped: bool = False  # True if the totals without labels are only known as their sum

    @property
    def rest(self) -> Array:
        """The totals that have no labels."""
        return self.sums[len(self.labels) :]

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

    def stored_with(self, labels: Labels) -> "Margin":
        """Return the same totals, with no labels but those of a slice."""
        rest = np.sort(np.delete(self.sums, _labels.find(self.labels, labels)))
        return Margin(_labels.storable(labels), np.append(self.at(labels), rest), self.lumped)


Margins: TypeAlias = tuple[Margin, Margin]


def margins(table: Table, context: Context, symmetric: bool = False) -> Margins:
    """Return the totals of a sparse table. They are int64 if they can be, and otherwise float64."""
    values, are_integers = table.values, table.values.dtype.kind != "f"
    sums: tuple[Array, Array] = _sparse.sums(values, context, symmetric and are_integers)
    if are_integers:
        if sums[0].sum() < _EXACT:
            sums = sums[0].astype(np.int64), sums[1].astype(np.int64)
        elif sums[0].sum() < 2**63 - _EXACT:
            sums = values.sum(axis=1, dtype=np.int64), values.sum(axis=0, dtype=np.int64)
    return Margin(table.rows, frozen(sums[0])), Margin(table.columns, frozen(sums[1]))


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


def joint_provenance(first: Provenance, second: Provenance, axes: list[Labels]) -> Provenance:
    """Return the provenance of a sum."""
    check_addable(first, second)
    words = (word for axis in axes if isinstance(axis, Vocabulary) for word in map(str, axis))
    if versions := libraries.difference(first.settings(), second.settings(), words):
        raise ValueError(
            f"these counts were made with {versions}, so one word may be counted under two "
            "spellings; count the older text again"
        )
    if first.windows and first.windows.subsample:
        raise ValueError(
            "subsampled counts do not add up, because each was thinned by its own frequencies; "
            "count all the text at once, or without subsample"
        )
    return replace(first, pruned=first.pruned or second.pruned)


def check_pruned(words: Labels, other: Margin) -> None:
    """Refuse to add pruned counts to those of a word that they may have lost."""
    lost = (_labels.find(words, other.labels) < 0) & (other.at(other.labels) != 0)
    if lost.any():
        raise ValueError(
            f"these counts were pruned apart, so the sum for {other.labels[lost.argmax()]!r} may "
            "be too low; count each part without min_count or max_words and prune the sum, "
            "or count both with one vocabulary"
        )


def common(axes: list[Labels], what: str) -> Labels:
    """Return every label of the axes, in the order in which they first appear."""
    if all(axis._is_positional for axis in axes) and len({len(axis) for axis in axes}) > 1:
        sizes = " and ".join(f"{len(axis):,}" for axis in axes)
        raise ValueError(f"{what} with no labels must be equally many, not {sizes}")
    return reduce(_labels.union, axes)


def _merged(first: Labels, second: Labels) -> Labels:
    """Return the words of both axes. If they have counts, order them as a new count would."""
    counted = [
        Margin(axis, axis.counts)
        for axis in (first, second)
        if isinstance(axis, Vocabulary) and axis.counts is not None
    ]
    if len(counted) < 2:
        return common([first, second], "rows or columns")
    words = _labels.union(first, second)
    if first._is_positional and second._is_positional:
        words = Labels(range(len(words)))
    counts = counted[0].at(words) + counted[1].at(words)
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
    repeated = np.flatnonzero(_labels.find(first, second) >= 0)
    if len(repeated):
        raise ValueError(f"both matrices have a document named {second[repeated[0]]!r}")
    return _labels.union(first, second)


def spread(table: Table, rows: Labels, columns: Labels) -> Sparse:
    """Return a sparse table's values under a superset of its labels, with zeros elsewhere."""
    if table.rows == rows and table.columns == columns:
        return table.values
    places = _labels.find(rows, table.rows), _labels.find(columns, table.columns)
    return _sparse.placed(table.values, *places, (len(rows), len(columns)))


def add(first: Table, second: Table, append: bool, context: Context) -> Table:
    """Add two sparse tables. With `append`, the columns are documents and are concatenated."""
    rows = _merged(first.rows, second.rows)
    if append:
        columns = _appended(first.columns, second.columns)
    elif first.columns is first.rows and second.columns is second.rows:
        columns = rows
    else:
        columns = _merged(first.columns, second.columns)
    a = spread(first, rows, columns)
    if append:
        places = np.arange(len(first.columns), len(columns))
        b = _sparse.placed(second.values, _labels.find(rows, second.rows), places, a.shape)
    else:
        b = spread(second, rows, columns)
    if a.dtype.kind != "f" and b.dtype.kind != "f":
        peaks = (max(int(x.data.max(initial=0)), -int(x.data.min(initial=0))) for x in (a, b))
        if sum(peaks) >= 2**63:
            raise ValueError("the sum of these counts does not fit in int64")
        a, b = (_sparse.with_values(x, x.data.astype(np.int64, copy=False)) for x in (a, b))
    table = Table(_sparse.added(a, b, context), rows, columns)
    check_finite(table, "the sum")
    return table


def check_cut(part: Table, whole: tuple[Margin, ...], total: Table) -> None:
    """Refuse to add a slice that left out a nonzero row or column which the other slice kept."""
    for kept, margin, labels in zip((part.rows, part.columns), whole, total[1:3], strict=False):
        may_have = (margin.at(labels) != 0) | margin.rest.any()
        lost = np.flatnonzero((_labels.find(kept, labels) < 0) & may_have)
        if len(lost):
            raise ValueError(
                f"one slice has {labels[lost[0]]!r}, and the other has left it out; "
                "add the whole matrices, and then select"
            )


def _added(a: Margin, b: Margin) -> Margin:
    labels = _labels.union(a.labels, b.labels)
    sums, lumped = a.at(labels) + b.at(labels), bool(a.rest.any() or b.rest.any())
    if lumped:
        sums = np.append(sums, a.rest.sum() + b.rest.sum())
    return Margin(labels, frozen(sums), lumped)


def add_margins(first: Margins, second: Margins, append: bool) -> Margins:
    """Add the totals of two matrices, in the same way as `add` adds their cells."""
    if not append:
        return _added(first[0], second[0]), _added(first[1], second[1])
    documents = _appended(first[1].labels, second[1].labels)
    sums = frozen(np.concatenate([first[1].sums, second[1].sums]))
    return _added(first[0], second[0]), Margin(documents, sums)


def stack_margins(blocks: dict[str, Margins]) -> Margins:
    """Return the totals of the `hstack` of matrices with these totals."""
    rows, columns = zip(*blocks.values(), strict=True)
    is_stored_slice = any(len(margin.rest) for margin in rows + columns)
    if is_stored_slice and any(margin.labels != rows[0].labels for margin in rows):
        raise ValueError("these saved slices have different rows; stack first, and then select")
    labels = prefixed({name: whole[1].labels for name, whole in blocks.items()})
    sums = [margin.at(margin.labels) for margin in columns] + [margin.rest for margin in columns]
    lumped = any(margin.lumped for margin in columns)
    return reduce(_added, rows), Margin(labels, frozen(np.concatenate(sums)), lumped)


def prefixed(blocks: dict[str, Labels]) -> Labels:
    """Return the columns of an `hstack`, each as "name:label"."""
    labels = [f"{name}:{label}" for name, columns in blocks.items() for label in columns]
    withheld = np.concatenate([_labels.withheld(columns) for columns in blocks.values()])
    return _labels.withholding(Labels(labels, "the joined columns"), withheld)


class Unseen(NamedTuple):
    """The totals that score a count of 0, which a matrix of PMI or association does not store."""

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
