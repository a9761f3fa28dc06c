"""The buffers in which a counting kernel sums one row. `vsm._core` describes their use."""

from typing import NamedTuple

import numpy as np

from vsm import _core
from vsm._base.types import Array, Ids
from vsm._runtime import tuning
from vsm._runtime.parallel import PerThread


class Accumulator(NamedTuple):
    """A cell for the id -1 and for each column, and room to list the columns that a row touches."""

    cells: Array
    touched: Ids


def accumulators(n_columns: int, dtype: type[np.generic]) -> PerThread[Accumulator]:
    """Return an accumulator for each thread."""
    return PerThread(
        lambda: Accumulator(
            np.zeros(n_columns + 1, dtype), np.zeros(n_columns + _core.SLACK, np.int32)
        )
    )


def sum_type(largest: float, whole: bool = True) -> type[np.generic]:
    """Return the type in which to take sums up to `largest`. float64 is exact up to 2⁵³."""
    return np.uint32 if whole and largest <= tuning.MAX_NARROW else np.float64
