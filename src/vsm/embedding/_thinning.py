"""The window counts that subsampling gives on average, computed without drawing any sample.

On a small corpus, the luck of the draw changes more than a third of each word's neighbours.
"""

from collections.abc import Callable

import numpy as np

from vsm._base.types import Array, Floats
from vsm._runtime.context import Context
from vsm.embedding._joining import Scaled, side_by_side
from vsm.matrix.labelled import Matrix, provenance_of, wrap

MAX_WINDOW = 1000  # the time to compute the weights grows with the square of the window
_MAX_STRETCH = 4  # the expected weights reach at most this many times as far as the window
# The window ends at the last distance whose weight is at least this fraction of the largest.
# Farther distances would add many cells and little information.
_LEAST_WEIGHT = 0.05


def expected_counts(
    count: Callable[..., Matrix], weights: Floats, counts: Array, threshold: float, context: Context
) -> Matrix:
    """Return the expected counts under subsampling with closed gaps, up to a constant factor.

    A pair is counted only if both of its tokens are kept, so its cell is multiplied by both words'
    probabilities of being kept.
    """
    chances = np.minimum(np.sqrt(threshold * counts.sum() / np.maximum(counts, 1)), 1)
    decay = _expected_weights(weights, float(chances @ counts / max(counts.sum(), 1)))
    whole = count(len(decay), decay=decay.tolist(), close_gaps=True, dtype="f4")
    chances = chances.astype(np.float32)
    values = side_by_side([Scaled(whole.values, chances, chances)], context)
    return wrap(values, whole.rows, whole.columns, provenance_of(whole))


def _expected_weights(weights: Floats, chance: float) -> Floats:
    """Return each distance's expected weight, if each token is kept with probability `chance`.

    Two tokens at distance d end up at distance 1 + B, where B is binomial in d − 1 trials.
    """
    between, means = np.eye(1, len(weights))[0], np.empty(_MAX_STRETCH * len(weights))
    for distance in range(len(means)):
        means[distance] = (between * weights).sum()
        between = (1 - chance) * between + chance * np.r_[0, between[:-1]]
    means /= means.max() or 1
    last = np.flatnonzero(means >= _LEAST_WEIGHT).max(initial=0)
    # Sums of whole numbers are exact, so the counts do not depend on how the text is split up.
    return np.round(256 * means[: last + 1])
