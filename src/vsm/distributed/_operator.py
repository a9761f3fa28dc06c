"""The operator of a sparse matrix that is spread over a cluster. Only dense blocks travel.

Each thread holds some rows of Aᵀ, which are columns of A. Call them Aᵢ. The Krylov solver needs

    A Aᵀ X = Σ Aᵢ (Aᵢᵀ X),

so one step sends the panel X to each worker, and gets back a sum of panels of the same size. The
longer panel Aᵀ X is never put together, and its parts stay where they are made.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vsm._base.arrays import aligned_zeros
from vsm._base.types import Array
from vsm._runtime.context import SERIAL
from vsm._sparse import arrays as _sparse
from vsm._sparse.arrays import Block
from vsm.decomposition.operator import ScaledOperator
from vsm.decomposition.stored import SparseMatrix
from vsm.distributed._blocks import add_arrays, as_array
from vsm.distributed._cluster import Cluster, Task, task, tree


class Share(NamedTuple):
    """A persisted `Block` whose lines are these columns of the matrix."""

    block: Task
    columns: Array


class SpreadMatrix(ScaledOperator):
    """A float32 matrix of which each column is in one share."""

    def __init__(
        self, cluster: Cluster, shares: list[Share], shape: tuple[int, int], peak: float
    ) -> None:
        super().__init__(shape, np.float32, peak)
        self._cluster, self._shares = cluster, shares

    def gram_product(self, block: Array, out: Array) -> None:
        """Set `out` to A Aᵀ @ block, where A is the scaled matrix."""
        sent = self._cluster.send(block)
        self._add([self._task(_gram_product, share, *sent) for share in self._shares], out)

    def product(self, block: Array, out: Array) -> None:
        """Set `out` to the scaled matrix @ block."""
        send = self._cluster.send
        self._add([self._task(_product, s, *send(block[s.columns])) for s in self._shares], out)

    def transposed_product(self, block: Array, out: Array) -> None:
        """Set `out` to the transpose of the scaled matrix @ block."""
        sent = self._cluster.send(block)
        parts = [self._task(_transposed_product, share, *sent) for share in self._shares]
        for share, part in zip(self._shares, self._cluster.compute(parts), strict=True):
            out[share.columns] = part

    def empty_lines(self, axis: int) -> Array:
        """Return a mask of the rows (axis 0) or of the columns (axis 1) that are all zero."""
        empty = np.ones(self.shape[axis], bool)
        masks = self._cluster.compute([self._task(_empty_lines, s, axis) for s in self._shares])
        for share, mask in zip(self._shares, masks, strict=True):
            empty[share.columns if axis else slice(None)] &= mask
        return empty

    def _task(self, function: Callable[..., object], share: Share, *arguments: Task) -> Task:
        return task(function, share.block, self.shape[0], self.peak, *arguments)

    def _add(self, parts: list[Task], out: Array) -> None:
        (out[:],) = self._cluster.compute([tree(add_arrays, parts)])


def _operator(lines: Block, n_rows: int, peak: float) -> SparseMatrix:
    return SparseMatrix(_sparse.transposed(as_array(lines, n_rows)), SERIAL, False, peak)


def _joined(ranges: tuple[Array, ...]) -> Array:
    """Put a block together on cache lines, where the kernels can read it without another copy."""
    shape = sum(map(len, ranges)), ranges[0].shape[1]
    return np.concatenate(ranges, out=aligned_zeros(shape, ranges[0].dtype))


def _product(lines: Block, n_rows: int, peak: float, *ranges: Array) -> Array:
    block = _joined(ranges)
    out = aligned_zeros((n_rows, block.shape[1]), block.dtype)
    _operator(lines, n_rows, peak).product(block, out)
    return out


def _transposed_product(lines: Block, n_rows: int, peak: float, *ranges: Array) -> Array:
    block = _joined(ranges)
    out = aligned_zeros((len(lines.ends), block.shape[1]), block.dtype)
    _operator(lines, n_rows, peak).transposed_product(block, out)
    return out


def _gram_product(lines: Block, n_rows: int, peak: float, *ranges: Array) -> Array:
    return _product(lines, n_rows, peak, _transposed_product(lines, n_rows, peak, *ranges))


def _empty_lines(lines: Block, n_rows: int, peak: float, axis: int) -> Array:
    return _operator(lines, n_rows, peak).empty_lines(axis)
