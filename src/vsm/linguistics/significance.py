"""How surely a difference between groups of documents is more than chance."""

import numpy as np

from vsm._support.types import Floats


def q_values(p_values: Floats) -> Floats:
    """Return the lowest false discovery rate at which each test passes. No p-value may be NaN.

    With m p-values in rising order, q(i) is the least m p(j) / j for j ≥ i (Benjamini and Hochberg,
    1995). SciPy has this in `scipy.stats`, which takes longer to import than most tests take.
    """
    falling, ranks = np.argsort(-p_values), np.arange(len(p_values), 0, -1)
    result = np.empty(len(p_values))
    result[falling] = np.minimum.accumulate(p_values[falling] * len(p_values) / ranks)
    return result
