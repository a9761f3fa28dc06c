"""Gets the rows of the most frequent words from the symmetry of window counts.

Most of the time of counting goes to reading windows at scattered positions, and a few hundred words
make up over half of all tokens. Their windows need not be read. With the frequent words first, the
matrix is

    corner  stripeᵀ
    stripe  rest

The rows of the other words are counted as usual, and contain the stripe. The corner is small enough
for a dense table in cache, which one pass through the tokens fills.
"""

import numpy as np

from vsm import _core
from vsm._base.arrays import offsets_of
from vsm._base.types import Array, Ids, Integers, Sparse
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm._sparse import arrays as sparse
from vsm._sparse.arrays import Block, Blocks


def count_corner(
    ids: Ids, offsets: Integers, n_frequent: int, weights: Array, context: Context
) -> Block:
    """Return the window counts among the first `n_frequent` words. They must fit in uint32."""

    def count(span: slice) -> Array:
        table = np.zeros((n_frequent + 1, n_frequent + 1), np.uint32)
        for piece in parallel.pieces(span, tuning.LONGEST_CALL // len(weights)):
            ends = offsets[np.searchsorted(offsets, piece.start, "right") :]
            _core.count_frequent(ids, piece.start, piece.stop, ends, weights, table)
        return table[:-1, :-1]

    right = np.asarray(sum(context.map(count, parallel.spans(len(ids)))))
    return Block.of(sparse.CLASSES["csr"](right + right.T))


def join(corner: Block, rows: Blocks, dtype: np.dtype[np.generic], max_cells: Integers) -> Sparse:
    """Return the full matrix from its corner and the other words' rows.

    `max_cells` is the most cells that each row of the full matrix can have.
    """
    n_frequent, context = len(corner.ends), rows.context
    # The frequent rows come first, but their size is known only after the others are counted. So
    # the others are written after a gap that is sure to be long enough. The unused start of the gap
    # is never written, and so takes no memory.
    gap, rest = int(max_cells[:n_frequent].sum()), int(max_cells[n_frequent:].sum())
    values, indices, indptr = sparse.concatenate_on_threads(rows, np.int32, dtype, rest, gap)
    bits, parts = values.view(f"u{values.itemsize}"), parallel.ranges(indptr)

    def mirror(cursors: Integers, write: bool) -> None:
        def mirror_part(i: int) -> None:
            bounds, first_row = indptr[parallel.with_end(parts[i])], n_frequent + parts[i].start
            _core.mirror(bounds, first_row, indices, bits, cursors[i], write)

        context.run(mirror_part, range(len(parts)))

    # This is a counting sort. A frequent row gets its corner cells first, then those of each part.
    sizes = np.zeros((1 + len(parts), n_frequent), np.int64)
    sizes[0] = np.diff(corner.ends, prepend=0)
    mirror(sizes[1:], write=False)
    starts = offsets_of(sizes.sum(axis=0))
    starts += gap - starts[-1]
    mirror(starts[:-1] + sizes.cumsum(axis=0)[:-1], write=True)
    places = np.repeat(starts[:-1] + sizes[0] - corner.ends, sizes[0]) + np.arange(corner.size)
    values[places], indices[places] = corner.values, corner.indices

    # SciPy would copy a view of a much longer array. Going through a memoryview hides that array.
    values, indices = (np.asarray(array[starts[0] :].data) for array in (values, indices))
    indptr = np.concatenate([starts[:-1], indptr]) - starts[0]
    return sparse.assemble(values, indices, indptr, (len(max_cells), len(max_cells)), "csr")
