"""Compressed sparse arrays that the kernels can trust.

A *line* is a row of a CSR array or a column of a CSC one. In a *canonical* array, each line's
indices are in range and strictly increasing, `indices` and `indptr` have the same type, and all
three arrays are read-only. A *cell* is a stored entry, and `side` is the larger of an array's two
dimensions, which decides whether its indices fit in 32 bits.
"""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import DTypeLike

from vsm import _core
from vsm._native import products
from vsm._support import parallel, tuning
from vsm._support.arrays import Growing, frozen, offsets_of
from vsm._support.budget import UNLIMITED, Budget, Spill
from vsm._support.parallel import SERIAL, Context
from vsm._support.types import Array, Floats, Integers, Sparse

VALUE_TYPES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
VALUE_TYPES += ["float32", "float64"]

CLASSES = {"csr": scipy.sparse.csr_array, "csc": scipy.sparse.csc_array}


class Block(NamedTuple):
    """Consecutive lines. Line i ends at ends[i], and there may be unused cells after the last."""

    indices: Array
    values: Array
    ends: Integers

    @classmethod
    def empty(
        cls, room: int, dtype: DTypeLike, n_lines: int, index_type: DTypeLike = np.int32
    ) -> "Block":
        """Return a block with room for this many cells, for a kernel to fill."""
        return cls(np.empty(room, index_type), np.empty(room, dtype), np.empty(n_lines, np.int64))

    @classmethod
    def of(cls, array: Sparse) -> "Block":
        """Return all the lines of an array."""
        return cls(array.indices, array.data, array.indptr[1:].astype(np.int64))

    @property
    def size(self) -> int:
        """The number of cells."""
        return int(self.ends[-1]) if len(self.ends) else 0


@dataclass(frozen=True)
class Blocks:
    """Blocks that have yet to be computed, one for each range of lines. Iterating computes them."""

    compute: Callable[[slice], Block]
    ranges: list[slice]
    context: Context
    title: str = ""  # of the progress bar

    def __iter__(self) -> Iterator[Block]:
        return self.context.map(self.compute, self.ranges, self.title)

    def map(self, function: Callable[[Block], Block]) -> "Blocks":
        """Return blocks with a function applied to each, on the thread that computes it."""
        return replace(self, compute=lambda lines: function(self.compute(lines)))


def narrowed(
    values: Array, indices: Array, indptr: Array, side: int, budget: Budget = UNLIMITED
) -> tuple[Array, Array, Array]:
    """Convert indices and indptr to int32, or to int64 if needed.

    SciPy would convert them too, but in RAM, regardless of the memory budget.
    """
    largest = max(side, len(indptr) - 1, len(values))
    index_type = np.int32 if largest <= tuning.MAX_INT32 else np.int64
    return values, budget.converted(indices, index_type), budget.converted(indptr, index_type)


def assemble(
    values: Array, indices: Array, indptr: Array, shape: tuple[int, int], layout: str
) -> Sparse:
    """Make a canonical array from parts that are known to be valid, without copying them."""
    array = CLASSES[layout](narrowed(values, indices, indptr, max(shape)), shape=shape)
    array.has_canonical_format = True
    for part in (array.data, array.indices, array.indptr):
        frozen(part)
    return array


def canonical_in_place(array: Sparse) -> Sparse:
    """Make an array canonical in place. SciPy must have just made it, so nothing else uses it."""
    if not array.has_canonical_format:
        array.sum_duplicates()
    return assemble(array.data, array.indices, array.indptr, array.shape, array.format)


def in_layout(array: Sparse, layout: str, context: Context | None = None) -> Sparse:
    """Return a canonical array as CSR or CSC."""
    if array.format == layout:
        return array
    if array.dtype.itemsize < 4:
        return canonical_in_place(array.asformat(layout))
    context, n_indices = context or SERIAL, oriented(array, *array.shape)[1]
    # A counting sort: each range of lines counts its indices, and then writes from its own cursors.
    parts = parallel.ranges(array.indptr, max(4 * tuning.GRAIN, 8 * n_indices))
    bounds = [array.indptr[parallel.with_end(part)] for part in parts]
    counts = np.zeros((len(parts), n_indices), np.int64)
    context.run(
        lambda i: _core.count_ids(array.indices[bounds[i][0] : bounds[i][-1]], counts[i], 0),
        range(len(parts)),
    )
    indptr = offsets_of(counts.sum(axis=0))
    cursors = indptr[:-1] + counts.cumsum(axis=0) - counts
    lines, values = (context.budget.empty(array.nnz, a.dtype) for a in (array.indices, array.data))
    old, new = (part.view(f"u{part.itemsize}") for part in (array.data, values))
    context.run(
        lambda i: products.transpose(
            bounds[i], array.indices, old, parts[i].start, cursors[i], lines, new
        ),
        range(len(parts)),
    )
    return assemble(values, lines, indptr, array.shape, layout)


def transposed(array: Sparse) -> Sparse:
    """Return the transpose of a canonical array, without copying it."""
    layout = "csc" if array.format == "csr" else "csr"
    return assemble(array.data, array.indices, array.indptr, array.shape[::-1], layout)


def with_values(array: Sparse, values: Array) -> Sparse:
    """Return an array with new values in the same cells."""
    return assemble(values, array.indices, array.indptr, array.shape, array.format)


def filtered(array: Sparse, keep: Callable[[Array], Array], context: Context) -> Sparse:
    """Return the cells for whose values `keep` gives a true value."""

    def drop(lines: slice) -> Block:
        bounds = array.indptr[parallel.with_end(lines)]
        kept = bounds[0] + np.flatnonzero(keep(array.data[bounds[0] : bounds[-1]]))
        return Block(array.indices[kept], array.data[kept], np.searchsorted(kept, bounds[1:]))

    blocks = Blocks(drop, parallel.ranges(array.indptr), context)
    return join(blocks, array.shape, array.format, array.dtype, array.nnz, context.budget)


def user_view(array: Sparse) -> Sparse:
    """Return a view to hand to a user. Setting its attributes does not affect the original."""
    view = copy.copy(array)
    for name in "data", "indices", "indptr":
        setattr(view, name, getattr(array, name).view())
    return view


def append(
    blocks: Iterable[Block],
    values: Growing | Spill,
    indices: Growing | Spill,
    ends: Growing | Spill,
) -> None:
    """Append the blocks' lines to the three arrays of a sparse result."""
    for block in blocks:
        ends.append(block.ends + values.size)
        indices.append(block.indices[: block.size])
        values.append(block.values[: block.size])


def concatenate(
    blocks: Iterable[Block], side: int, dtype: DTypeLike, max_cells: int, budget: Budget = UNLIMITED
) -> tuple[Array, Array, Array]:
    """Return the values, indices and indptr of blocks with at most `max_cells` cells in all."""
    index_type = np.int32 if side <= tuning.MAX_INT32 else np.int64
    if isinstance(blocks, Blocks) and len(blocks.ranges) > 1 and not budget.limited:
        return narrowed(*concatenate_on_threads(blocks, index_type, dtype, max_cells), side)
    values, indices = budget.growing(dtype, max_cells), budget.growing(index_type, max_cells)
    indptr = budget.growing(np.int64, side + 1)
    indptr.append(np.zeros(1))
    append(blocks, values, indices, indptr)
    return narrowed(values.finish(), indices.finish(), indptr.finish(), side, budget)


def concatenate_on_threads(
    blocks: Blocks, index_type: DTypeLike, dtype: DTypeLike, max_cells: int, gap: int = 0
) -> tuple[Array, Array, Array]:
    """Like `concatenate`, but each thread copies blocks too. `gap` cells are left free in front."""
    values, indices = (parallel.OrderedArray(kind, max_cells, gap) for kind in (dtype, index_type))
    indptr = np.full(blocks.ranges[-1].stop + 1, gap, np.int64)

    def write(number: int) -> None:
        lines = blocks.ranges[number]
        block = blocks.compute(lines)
        indptr[1:][lines] = np.diff(block.ends, prepend=0)
        values.put(number, block.values[: block.size])
        indices.put(number, block.indices[: block.size])

    blocks.context.run(write, list(range(len(blocks.ranges))), blocks.title)
    return values.finish(), indices.finish(), indptr.cumsum(out=indptr)


def join(
    blocks: Iterable[Block],
    shape: tuple[int, int],
    layout: str,
    dtype: DTypeLike,
    max_cells: int,
    budget: Budget = UNLIMITED,
) -> Sparse:
    """Join blocks, which hold at most `max_cells` cells in all, into one array."""
    return assemble(*concatenate(blocks, max(shape), dtype, max_cells, budget), shape, layout)


def oriented(array: Sparse, rows: Any, columns: Any) -> tuple[Any, Any]:
    """Reorder a pair of values from (rows, columns) to (lines, indices), or back."""
    return (rows, columns) if array.format == "csr" else (columns, rows)


def kernel_values(array: Sparse, budget: Budget = UNLIMITED) -> Array:
    """Return the values in a type that the kernels take."""
    values: Array = array.data
    is_taken = values.dtype.name in ("int64", "float32")
    return values if is_taken else budget.converted(values, np.float64)


def sums(array: Sparse, context: Context, symmetric: bool = False) -> tuple[Floats, Floats]:
    """Return the row sums and the column sums in float64. If `symmetric`, they are the same."""
    n_lines, n_indices = oriented(array, *array.shape)
    line_sums, index_sums = np.zeros(n_lines), np.zeros(n_indices)
    values = kernel_values(array, context.budget)

    def sum_range(lines: slice) -> Floats | None:
        indptr = array.indptr[parallel.with_end(lines)]
        part = None if symmetric else np.zeros(n_indices)
        _core.sum_lines(indptr, array.indices, values, line_sums[lines], part)
        return part

    grain = max(4 * tuning.GRAIN, 16 * n_indices)
    for part in context.map(sum_range, parallel.ranges(array.indptr, grain)):
        if part is not None:
            index_sums += part
    return oriented(array, line_sums, line_sums if symmetric else index_sums)


def placed(array: Sparse, rows: Array, columns: Array, shape: tuple[int, int]) -> Sparse:
    """Move row i to rows[i] and column j to columns[j] of a new array. Drop those moved to -1."""
    line_places, index_places = oriented(array, rows, columns)
    n_lines, n_indices = oriented(array, *shape)
    lines = array if array.format == "csr" else transposed(array)
    sources = np.full(n_lines, -1)
    sources[line_places[line_places >= 0]] = np.flatnonzero(line_places >= 0)
    if not np.array_equal(sources, np.arange(lines.shape[0])):
        lines = lines[sources[sources >= 0]]
    values, indices = lines.data, lines.indices
    indptr = lines.indptr[np.concatenate([[0], np.cumsum(sources >= 0)])]
    if np.array_equal(index_places, np.arange(len(index_places))):
        return assemble(values, indices, indptr, shape, array.format)
    indices = index_places.astype(np.int32 if n_indices <= tuning.MAX_INT32 else np.int64)[indices]
    kept = np.flatnonzero(indices >= 0)
    parts = values[kept], indices[kept], np.searchsorted(kept, indptr)
    return canonical_in_place(CLASSES[array.format](parts, shape=shape))


def taken(array: Sparse, rows: Array | None, columns: Array | None, context: Context) -> Sparse:
    """Return the rows and the columns at these positions. None selects the whole axis."""
    lines, indices = oriented(array, rows, columns)
    by_row = array if array.format == "csr" else transposed(array)
    lines = np.arange(by_row.shape[0]) if lines is None else lines

    def take(span: slice) -> Block:
        part = by_row[lines[span]]
        return Block.of(canonical_in_place(part if indices is None else part[:, indices]))

    cells = offsets_of(by_row.indptr[lines + 1] - by_row.indptr[lines])
    blocks = Blocks(take, parallel.ranges(cells, max(tuning.GRAIN, by_row.shape[1])), context)
    shape = oriented(array, len(lines), by_row.shape[1] if indices is None else len(indices))
    return join(blocks, shape, array.format, array.dtype, cells[-1], context.budget)


def canonical(array: Sparse, dtype: DTypeLike) -> Sparse:
    """Return a checked, canonical copy of a user's sparse array, with no stored zeros.

    SciPy's own loops can also crash on an invalid array, so it is checked before they run.
    """
    if array.format == "coo":
        array = scipy.sparse.coo_array((array.data.astype(dtype), array.coords), shape=array.shape)
    elif array.format == "bsr":
        n_lines, n_indices = np.array(array.shape) // array.blocksize
        check_structure(array.indptr, array.indices, len(array.data), n_lines, n_indices)
    if array.format not in CLASSES:
        array = array.tocsr()
    check_structure(array.indptr, array.indices, len(array.data), *oriented(array, *array.shape))
    size = array.indptr[-1]
    parts = array.data[:size].astype(dtype), array.indices[:size].copy(), array.indptr.copy()
    result = CLASSES[array.format](parts, shape=array.shape)
    result.sum_duplicates()
    result.eliminate_zeros()
    return canonical_in_place(result)


def check_structure(indptr: Array, indices: Array, size: int, n_lines: int, n_indices: int) -> None:
    """Refuse a sparse array whose indptr or indices are out of range."""
    if indptr.dtype.kind not in "iu" or indices.dtype.kind not in "iu" or indices.ndim != 1:
        raise ValueError("the sparse array's indptr and indices must be flat arrays of integers")
    if indptr.shape != (n_lines + 1,) or indptr[0] != 0 or indptr[-1] > min(size, len(indices)):
        raise ValueError("the sparse array's indptr does not match its shape and its data")
    if (indptr[1:] < indptr[:-1]).any():
        raise ValueError("the sparse array's indptr must not fall")
    used = indices[: indptr[-1]]
    if len(used) and (used.min() < 0 or used.max() >= n_indices):
        wrong = used.min() if used.min() < 0 else used.max()
        raise ValueError(f"the sparse array has the index {wrong}, out of range for {n_indices}")
