"""What every solver is given, and what it returns."""

import math
from typing import Any, NamedTuple

import numpy as np

from vsm._base.types import Array, Floats
from vsm._runtime.context import Context
from vsm.decomposition.operator import ScaledOperator


class Problem(NamedTuple):
    """A request for the k largest components of an operator."""

    operator: ScaledOperator
    k: int
    context: Context
    tol: float = 1e-3
    seed: int = 0
    dtype: Any = np.float64  # of the vectors
    need_v: bool = True  # if false, V may be returned with no rows
    norm: float = 0  # the largest singular value before deflation, if the operator is deflated


class Factors(NamedTuple):
    """U, the singular values in descending order, and V. The vectors are columns."""

    u: Array
    s: Floats
    v: Array

    def first(self, k: int) -> "Factors":
        """Return the first k components."""
        return Factors(self.u[:, :k], self.s[:k], self.v[:, :k])

    def transposed(self) -> "Factors":
        """Return the factors of the transposed matrix."""
        return Factors(self.v, self.s, self.u)


def zero_level(shape: tuple[int, int]) -> float:
    """Return the share of the largest value below which float64 cannot tell a value from zero."""
    return 4 * math.sqrt(max(shape)) * float(np.finfo(np.float64).eps)
