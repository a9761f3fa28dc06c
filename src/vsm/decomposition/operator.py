"""What the solvers need from a matrix: its shape, and its products with dense blocks."""

import math

import numpy as np
from numpy.typing import DTypeLike

from vsm._base.types import Array, Floats
from vsm._native import products
from vsm._runtime import parallel, tuning


class ScaledOperator:
    """A matrix times `scale`, known through its products with blocks.

    A block is a float32 or float64 array with vectors as its columns. A product has the type of
    its block, and is written to `out`. An operator that can form A Aᵀ @ block more cheaply than by
    two products may also have a method `gram_product(block, out)`.

    The Krylov solver forms fourth powers of singular values, which must fit in float32. So a
    matrix with very large or very small entries is scaled by a power of two, which is exact.
    """

    def __init__(self, shape: tuple[int, int], dtype: DTypeLike, peak: float = 1) -> None:
        """Describe a matrix. `peak` is the largest magnitude of an entry."""
        self.shape, self.dtype, self.peak = shape, np.dtype(dtype), peak
        is_moderate = 2**-8 < peak < 2**12
        self.scale = 1.0 if is_moderate else 2.0 ** -max(math.frexp(peak)[1], -1000)

    def product(self, block: Array, out: Array) -> None:
        """Set `out` to the scaled matrix @ block."""
        self._multiply(False, block, out)

    def transposed_product(self, block: Array, out: Array) -> None:
        """Set `out` to the transpose of the scaled matrix @ block."""
        self._multiply(True, block, out)

    def _multiply(self, transposed: bool, block: Array, out: Array) -> None:
        raise NotImplementedError

    def empty_lines(self, axis: int) -> Array:
        """Return a mask of the rows (axis 0) or columns (axis 1) that are known to be all zero."""
        return np.zeros(self.shape[axis], bool)

    def gram(self) -> Floats:
        """Return the Gram matrix of the shorter side, in float64."""
        size, length = sorted(self.shape)
        operator, gram = wide(self), np.empty((size, size))
        width = panel_width(np.float64) * max(tuning.GRAIN // 16 // length, 1)
        for strip in parallel.spans(size, width):
            identity = np.eye(size, strip.stop - strip.start, -strip.start)
            operator.product(times(Transposed(operator), identity), gram[:, strip])
        return gram


class Transposed(ScaledOperator):
    """The transpose of an operator."""

    def __init__(self, operator: ScaledOperator) -> None:
        super().__init__(operator.shape[::-1], operator.dtype)
        self._operator = operator

    def _multiply(self, transposed: bool, block: Array, out: Array) -> None:
        (self._operator.product if transposed else self._operator.transposed_product)(block, out)

    def gram(self) -> Floats:
        """Return the Gram matrix of the shorter side, which transposing does not change."""
        return self._operator.gram()


class Deflated(ScaledOperator):
    """(I − U Uᵀ) A (I − V Vᵀ): an operator without the components that are already known."""

    def __init__(self, operator: ScaledOperator, u: Array, v: Array) -> None:
        super().__init__(operator.shape, np.float64)
        self._sides = (operator, u, v), (Transposed(operator), v, u)

    def _multiply(self, transposed: bool, block: Array, out: Array) -> None:
        operator, left, right = self._sides[transposed]
        operator.product(block - right @ (right.T @ block), out)
        out -= left @ (left.T @ out)


def wide(operator: ScaledOperator) -> ScaledOperator:
    """Return the operator, or its transpose if it has more rows than columns."""
    return operator if operator.shape[0] <= operator.shape[1] else Transposed(operator)


def times(operator: ScaledOperator, block: Array) -> Array:
    """Return A @ block as a new array."""
    out = np.empty((operator.shape[0], block.shape[1]), block.dtype)
    operator.product(block, out)
    return out


def panel_width(dtype: DTypeLike) -> int:
    """Return how many columns the kernels multiply at once."""
    return products.PANEL_BYTES // np.dtype(dtype).itemsize
