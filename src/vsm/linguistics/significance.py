"""How surely a difference between groups of documents is more than chance."""

from typing import NamedTuple

import numpy as np

from vsm._support.types import Floats

_TINY = 1e-9  # keeps the variance above 0 in a corpus that has only one word


class Spread(NamedTuple):
    """How each word's counts vary over documents, which says what chance could give a group.

    A residual r is a word's count in a document, less its count under an even spread. A group's
    excess of the word is the sum of the residuals of its documents.
    """

    variance: Floats  # of the sum of all documents' counts
    burst: Floats  # Σ r³ over r > 0, divided by Σ r²: about the size of a burst of the word
    dearth: Floats  # the same for the negative residuals' sizes

    @classmethod
    def of(cls, sums: Floats, lengths: Floats) -> "Spread":
        """Take the words' rows from `residuals.add_powers`, and the documents' lengths."""
        rates, squares, positive, negative = sums.T
        # Residuals are too small by this factor, because the even spread is fitted to the counts.
        shrinkage = 1 - np.sum((lengths / lengths.sum()) ** 2)
        # No word is taken to vary less than it would if its tokens were independent.
        squares = np.maximum(squares, shrinkage * lengths.sum() * rates * (1 - rates))
        squares = np.maximum(squares, _TINY)
        return cls(squares / shrinkage, positive / squares, negative / squares)

    def p_values(self, excess: Floats, share: float, share_of_squares: float) -> Floats:
        """Return the two-sided p-value of each word's excess in a group.

        `share` is the group's part of the sum of the documents' lengths, and `share_of_squares` of
        their squares. The excess is taken to be a binomial number of equal steps, less its mean.
        For a common word that is nearly normal. For a word that is bunched in a few documents, it
        keeps the long tail which a normal curve would miss.
        """
        from scipy.special import betainc

        rest, chance = 1 - share, min(share, 1 - share)
        # A document's variance grows with its length or up to its square. Assume the worse case.
        weight = max(s * rest**2 + (1 - s) * share**2 for s in (share, share_of_squares))
        # An excess comes of bursts inside the group and dearths outside, and a lack of the reverse.
        inside = np.where(excess > 0, self.burst, self.dearth)
        outside = np.where(excess > 0, self.dearth, self.burst)
        step = np.maximum(rest * inside + share * outside, chance) / (1 - chance)
        trials = weight * self.variance / (chance * (1 - chance) * step**2)
        hits = trials * chance + np.abs(excess) / step
        misses = np.maximum(trials - hits, 0)
        # This is the binomial chance of at least so many hits, also for fractional numbers.
        return np.asarray(np.minimum(2 * betainc(hits, misses + 1, chance), 1))


def q_values(p_values: Floats) -> Floats:
    """Return the lowest false discovery rate at which each test passes. No p-value may be NaN.

    With m p-values in rising order, q(i) is the least m p(j) / j for j ≥ i (Benjamini and Hochberg,
    1995). SciPy has this in `scipy.stats`, which takes longer to import than most tests take.
    """
    falling, ranks = np.argsort(-p_values), np.arange(len(p_values), 0, -1)
    result = np.empty(len(p_values))
    result[falling] = np.minimum.accumulate(p_values[falling] * len(p_values) / ranks)
    return result
