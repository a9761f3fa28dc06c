"""The factors of a weight that depend on a whole word, document or context.

Each function works on one number per word, document or context, and so is cheap in NumPy. What
depends on a single count is computed for every stored cell by a kernel in `vsm._core`: see
`frequency`, `bm25` and `pmi` there. Throughout, `df` is the number of documents that contain a
word, out of N in all.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vsm._base.types import Array, Floats
from vsm._core import Frequency


def idf(df: Array, n_documents: int) -> Floats:
    """Return log10(N / df), and 0 where df is 0 (Spärck Jones, 1972)."""
    return np.log10(np.where(df > 0, n_documents / np.maximum(df, 1), 1))


def probabilistic_idf(df: Array, n_documents: int) -> Floats:
    """Return max(0, log10((N − df) / df)), and 0 where df is 0 (Croft and Harper, 1979)."""
    return np.log10(np.where(df > 0, np.maximum((n_documents - df) / np.maximum(df, 1), 1), 1))


def no_idf(df: Array, n_documents: int) -> Floats:
    """Return 1 for every word."""
    return np.ones(len(df))


def sklearn_idf(
    df: Array, n_documents: int, smoothing: int = 1, dtype: type[np.generic] = np.float64
) -> Array:
    """Return ln((N + smoothing) / (df + smoothing)) + 1, as scikit-learn's TfidfTransformer does.

    Every step is rounded to `dtype`, because scikit-learn's are.
    """
    ratios = np.array(n_documents + smoothing, dtype) / (df + smoothing).astype(dtype)
    return np.asarray(np.log(ratios) + 1)


def bm25_idf(df: Array, n_documents: int) -> Floats:
    """Return ln(1 + (N − df + 0.5) / (df + 0.5)), as Lucene does (Kamphuis et al., 2020)."""
    return np.asarray(np.log1p((n_documents - df + 0.5) / (df + 0.5)))


def bm25_half_saturation(lengths: Array, mean_length: float, k1: float, b: float) -> Floats:
    """Return k1 (1 − b + b × length / mean length) (Robertson et al., 1995).

    A word that occurs this often in a document gets half of the largest weight that it can get.
    """
    return k1 * (1 - b + b * lengths / (mean_length or 1))


def smoothed_totals(totals: Array, alpha: float) -> Floats:
    """Return count(c)^α for each context c, and 0 for one that was never seen.

    An α below 1 makes rare contexts more probable, which lowers their PMI (Levy, Goldberg and
    Dagan, 2015).
    """
    return np.where(totals > 0, totals ** float(alpha), 0)


class Scheme(NamedTuple):
    """A variant of tf-idf: frequency × idf, and then each document may be scaled to length 1."""

    frequency: Frequency
    idf: Callable[[Array, int], Floats]
    unit_length: bool


# The SMART notation has one letter for each of the three choices (Salton and Buckley, 1988; the
# letters are those of Manning, Raghavan and Schütze, 2008, section 6.4.3).
_SMART_FREQUENCIES = {
    "n": Frequency.NATURAL,
    "l": Frequency.ONE_PLUS,
    "a": Frequency.AUGMENTED,
    "b": Frequency.BOOLEAN,
    "L": Frequency.LOG_AVERAGE,
}
_SMART_IDFS = {"n": no_idf, "t": idf, "p": probabilistic_idf}

# Every `scheme` that `vsm.tfidf` accepts. A new variant of tf-idf is one more entry here.
SCHEMES = {
    "textbook": Scheme(Frequency.LOG1P, idf, unit_length=False),  # Jurafsky and Martin, chapter 6
    "sklearn": Scheme(Frequency.NATURAL, sklearn_idf, unit_length=True),
} | {
    first + second + third: Scheme(frequency, rarity, unit_length=third == "c")
    for first, frequency in _SMART_FREQUENCIES.items()
    for second, rarity in _SMART_IDFS.items()
    for third in "nc"
}
