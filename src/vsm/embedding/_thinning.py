"""The window counts that subsampling gives on average, computed without drawing any sample.

On a small corpus, the luck of the draw changes more than a third of each word's neighbours.
"""

import numpy as np

from vsm._base.types import Array, Floats
from vsm.counting.jobs import WordWord

MAX_WINDOW = 1000  # the time to compute the weights grows with the square of the window
_MAX_STRETCH = 4  # the expected weights reach at most this many times as far as the window
# The window ends at the last distance whose weight is at least this fraction of the largest.
# Farther distances would add many cells and little information.
_LEAST_WEIGHT = 0.05


def expectation(weights: Floats, counts: Array, threshold: float) -> tuple[WordWord, Array]:
    """Return what to count, and each word's probability of being kept.

    A pair is counted only if both of its tokens are kept. So once each cell is multiplied by both
    words' probabilities, it is the expected count with closed gaps, up to a constant factor.
    """
    chances = np.minimum(np.sqrt(threshold * counts.sum() / np.maximum(counts, 1)), 1)
    decay = _expected_weights(weights, float(chances @ counts / max(counts.sum(), 1)))
    job = WordWord(len(decay), decay.tolist(), "both", True, None, 0, "f4")
    return job, chances.astype(np.float32)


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
