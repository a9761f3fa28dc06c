"""What the solvers need from a matrix: its shape, and its products with dense blocks."""

from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from vsm._base.types import Array
from vsm._native import products


class Operator(Protocol):
    """A matrix A that is known through its products.

    A block is a float32 or float64 array with vectors as its columns. A product has the type of
    its block, and is written to `out`.
    """

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""

    def product(self, block: Array, out: Array) -> None:
        """Set `out` to A @ block."""

    def transposed_product(self, block: Array, out: Array) -> None:
        """Set `out` to Aᵀ @ block."""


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


def panel_width(dtype: DTypeLike) -> int:
    """Return how many columns the kernels multiply at once."""
    return products.PANEL_BYTES // np.dtype(dtype).itemsize
