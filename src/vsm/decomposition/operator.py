"""What the solvers need from a matrix: its shape, and its products with dense blocks."""

import math
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from vsm._base.types import Array
from vsm._native import products


class Operator(Protocol):
    """A matrix A that is known through its products.

    A block is a float32 or float64 array with vectors as its columns. A product has the type of
    its block, and is written to `out`. An operator that can form A Aᵀ @ block more cheaply than by
    two products may also have a method `gram_product(block, out)`.
    """

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""

    def product(self, block: Array, out: Array) -> None:
        """Set `out` to A @ block."""

    def transposed_product(self, block: Array, out: Array) -> None:
        """Set `out` to Aᵀ @ block."""


class ScaledOperator:
    """The operator of a matrix times `scale`, for a matrix whose entries can be inspected.

    The Krylov solver forms fourth powers of singular values, which must fit in float32. So a
    matrix with very large or very small entries is scaled by a power of two, which is exact.
    """

    def __init__(self, shape: tuple[int, int], dtype: DTypeLike, peak: float) -> None:
        """Describe a matrix. `peak` is the largest magnitude of an entry."""
        self.shape, self.dtype, self.peak = shape, np.dtype(dtype), peak
        is_moderate = 2**-8 < peak < 2**12
        self.scale = 1.0 if is_moderate else 2.0 ** -max(math.frexp(peak)[1], -1000)

    def product(self, block: Array, out: Array) -> None:
        """Set `out` to the scaled matrix @ block."""
        raise NotImplementedError

    def transposed_product(self, block: Array, out: Array) -> None:
        """Set `out` to the transpose of the scaled matrix @ block."""
        raise NotImplementedError

    def empty_lines(self, axis: int) -> Array:
        """Return a mask of the rows (axis 0) or of the columns (axis 1) that are all zero."""
        raise NotImplementedError


class Transposed:
    """The transpose of an operator."""

    def __init__(self, operator: Operator) -> None:
        self.shape = operator.shape[1], operator.shape[0]
        self.product, self.transposed_product = operator.transposed_product, operator.product


class Deflated:
    """(I − U Uᵀ) A (I − V Vᵀ): an operator without the components that are already known."""

    def __init__(self, operator: Operator, u: Array, v: Array) -> None:
        self.shape, self._operator, self._u, self._v = operator.shape, operator, u, v

    def product(self, block: Array, out: Array) -> None:
        """Set `out` to the deflated matrix @ block."""
        self._operator.product(block - self._v @ (self._v.T @ block), out)
        out -= self._u @ (self._u.T @ out)

    def transposed_product(self, block: Array, out: Array) -> None:
        """Set `out` to the transpose of the deflated matrix @ block."""
        self._operator.transposed_product(block - self._u @ (self._u.T @ block), out)
        out -= self._v @ (self._v.T @ out)


def times(operator: Operator, block: Array) -> Array:
    """Return A @ block as a new array."""
    out = np.empty((operator.shape[0], block.shape[1]), block.dtype)
    operator.product(block, out)
    return out


def gram_product(operator: Operator, block: Array, between: Array, out: Array) -> None:
    """Set `out` to A Aᵀ @ block. `between` is room for Aᵀ @ block."""
    if hasattr(operator, "gram_product"):
        operator.gram_product(block, out)
    else:
        operator.transposed_product(block, between)
        operator.product(between, out)


def panel_width(dtype: DTypeLike) -> int:
    """Return how many columns the kernels multiply at once."""
    return products.PANEL_BYTES // np.dtype(dtype).itemsize
