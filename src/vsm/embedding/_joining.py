"""Builds the matrix that `embed` decomposes from its weighted blocks."""

from typing import NamedTuple

import numpy as np

from vsm._base.types import Array, Sparse
from vsm._native import products
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm._sparse import arrays as sparse_arrays


class Scaled(NamedTuple):
    """A CSR array, with a factor for each row and optionally for each column."""

    array: Sparse
    rows: Array
    columns: Array | None = None


def side_by_side(blocks: list[Scaled], context: Context) -> Sparse:
    """Return the scaled blocks next to each other, as one float32 CSR array."""
    indptr = np.array([block.array.indptr for block in blocks], np.int64).sum(axis=0)
    shape = len(indptr) - 1, sum(block.array.shape[1] for block in blocks)
    index_type = np.int32 if max(*shape, indptr[-1]) <= tuning.MAX_INT32 else np.int64
    indices, values = (context.budget.empty(int(indptr[-1]), t) for t in (index_type, np.float32))

    def join(rows: slice) -> None:
        cursors, offset = indptr[rows].copy(), 0
        for array, row_factors, column_factors in blocks:
            bounds = array.indptr[parallel.with_end(rows)]
            cells = array.data[bounds[0] : bounds[-1]].astype(np.float32, copy=False)
            columns = array.indices[bounds[0] : bounds[-1]].astype(index_type, copy=False)
            if column_factors is not None:
                cells = cells * column_factors[columns]
            sizes, factors = np.diff(bounds).astype(np.int64), row_factors[rows]
            products.place_lines(sizes, columns, cells, factors, offset, cursors, indices, values)
            offset += array.shape[1]

    context.run(join, parallel.ranges(indptr))
    return sparse_arrays.assemble(values, indices, indptr, shape, "csr")
