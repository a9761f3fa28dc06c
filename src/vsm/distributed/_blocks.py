"""Blocks of sparse rows, as they travel between workers.

A `Block` is a tuple of arrays. Unlike a SciPy array, Dask knows its size, and so avoids moving it.
"""

import numpy as np
from numpy.typing import DTypeLike

from vsm._base.types import Sparse
from vsm._sparse import arrays as _sparse
from vsm._sparse.arrays import Block
from vsm.distributed._cluster import Task, Worker, tree


def as_array(block: Block, width: int) -> Sparse:
    """Return a block as a CSR array with this many columns."""
    shape, indptr = (len(block.ends), width), np.append(0, block.ends)
    return _sparse.assemble(block.values, block.indices, indptr, shape, "csr")


def add_arrays(*arrays: Sparse) -> Sparse:
    """Return the sum of dense or sparse arrays."""
    return sum(arrays[1:], arrays[0])


def sum_of(blocks: list[Task], width: int, dtype: DTypeLike, on: Worker = None) -> Task:
    """Return the task that adds up blocks of the same rows, in the type `dtype`."""

    def add_rows(*parts: Block) -> Block:
        return Block.of(add_arrays(*(as_array(p, width).astype(dtype, copy=False) for p in parts)))

    return tree(add_rows, blocks, on)
