"""The totals of a matrix, and the sum of two matrices whose labels may differ."""

import warnings
from dataclasses import replace
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from vsm import _labels
from vsm._base import checks
from vsm._base.arrays import frozen
from vsm._base.types import Array, Sparse
from vsm._labels import Labels, Vocabulary
from vsm._runtime.context import Context
from vsm._saving import libraries
from vsm._sparse import arrays as _sparse
from vsm.matrix.provenance import Provenance
from vsm.matrix.table import Table, check_finite

_EXACT = 2**53  # float64 holds every whole number below this


class Margin(NamedTuple):
    """The totals along one axis."""

    labels: Labels
    sums: Array

    def at(self, labels: Labels) -> Array:
        """Return the totals of some labels, with 0 for those that are not here."""
        if labels == self.labels:
            return self.sums.view()
        return frozen(np.append(self.sums, 0)[_labels.find(self.labels, labels)])


Margins: TypeAlias = tuple[Margin, Margin]


def margins(table: Table, context: Context, symmetric: bool = False) -> Margins:
    """Return the totals of a sparse table. They are int64 if they can be, and otherwise float64."""
    values = table.values
    sums: tuple[Array, Array] = _sparse.sums(
        values, context, symmetric and values.dtype.kind != "f"
    )
    if values.dtype.kind != "f":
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
    """Return the provenance of a sum. Warn if the sum differs from a count of all the text."""
    check_addable(first, second)
    only_ascii = all(text.max() < 0x80 for text, _ in filter(None, map(_labels.packed, axes)))
    if versions := libraries.difference(first.settings(), second.settings(), only_ascii):
        checks.warn(
            f"these counts were made with {versions}, so one word may be counted under two "
            "spellings; count the older text again"
        )
    pruned = first.pruned or second.pruned
    if pruned or (first.windows and first.windows.subsample):
        warnings.warn(
            f"{'pruned' if pruned else 'subsampled'} counts do not add up exactly: "
            "the sum differs from a count of all the text",
            stacklevel=3,
        )
    return replace(first, pruned=pruned)


def common(axes: list[Labels], what: str) -> Labels:
    """Return every label of the axes, in the order in which they first appear."""
    if all(_labels.is_positional(axis) for axis in axes) and len({len(axis) for axis in axes}) > 1:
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
    if _labels.is_positional(first) and _labels.is_positional(second):
        words = Labels(range(len(words)))
    counts = counted[0].at(words) + counted[1].at(words)
    merged = Vocabulary(words, counts)
    if first == second or not (strings := _labels.packed(words)):
        return merged
    return _labels.take(merged, _labels.ranked(strings, counts, 0))


def _appended(first: Labels, second: Labels) -> Labels:
    """Return the names of the first matrix's documents, followed by those of the second."""
    if _labels.is_positional(first) and _labels.is_positional(second):
        return Labels(range(len(first) + len(second)))
    if _labels.is_positional(first) or _labels.is_positional(second):
        raise ValueError("the documents of one matrix have names, and those of the other have none")
    repeated = np.flatnonzero(_labels.find(first, second) >= 0)
    if len(repeated):
        raise ValueError(f"both matrices have a document named {second[repeated[0]]!r}")
    return _labels.union(first, second)


def spread(table: Table, rows: Labels, columns: Labels) -> Sparse:
    """Return a sparse table's values under a superset of its labels, with zeros elsewhere."""
    if table.rows == rows and table.columns == columns:
        return table.values
    shape = len(rows), len(columns)
    return _sparse.placed(
        table.values, _labels.find(rows, table.rows), _labels.find(columns, table.columns), shape
    )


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
    for own, margin, labels in zip((part.rows, part.columns), whole, total[1:3], strict=False):
        lost = np.flatnonzero((_labels.find(own, labels) < 0) & (margin.at(labels) != 0))
        if len(lost):
            raise ValueError(
                f"one slice has {labels[lost[0]]!r}, and the other has left it out; "
                "add the whole matrices, and then select"
            )


def _added(a: Margin, b: Margin) -> Margin:
    labels = _labels.union(a.labels, b.labels)
    return Margin(labels, frozen(a.at(labels) + b.at(labels)))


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
    labels = [f"{name}:{label}" for name, whole in blocks.items() for label in whole[1].labels]
    sums = frozen(np.concatenate([margin.sums for margin in columns]))
    return reduce(_added, rows), Margin(Labels(labels, "the joined columns"), sums)
