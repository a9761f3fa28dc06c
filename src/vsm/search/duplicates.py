"""Pairs of documents that are the same, or nearly."""

import numpy as np

from vsm import weighting
from vsm._support import arrays, sparse
from vsm._support.parallel import Context
from vsm._support.types import Floats, Integers
from vsm.search.documents import Documents
from vsm.vectors.items import Items, Request, unit

# A few documents cannot tell which words are common: in two near-copies alone, every shared word
# would have an idf of 0. So the idf is that of an index of at least this many documents.
_MIN_DOCUMENTS = 100
# Too small to alter a cosine, unless the documents have only words that are in every document.
_MIN_IDF = 1e-12

_SAMPLE = 128  # the documents from which the number of pairs is estimated
_BYTES_PER_PAIR = 215  # at the peak, with the tuples that Index.duplicates returns


def duplicates(
    documents: Documents, threshold: float, context: Context
) -> tuple[Integers, Integers, Floats]:
    """Return the earlier position, the later one and the tf-idf cosine of each pair, best first."""
    if not documents.mean_length:
        return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
    counts, size = sparse.transposed(documents.counts().values), len(documents)
    idf = weighting.idf(np.bincount(counts.indices), max(size, _MIN_DOCUMENTS)).clip(_MIN_IDF)
    weights = sparse.with_values(counts, np.log10(1.0 + counts.data) * idf[counts.indices])
    items, rows, request = Items(weights, True, context), unit(weights), Request(None, threshold)

    # A sampled document stands for those that were passed over, but for no more than its matches.
    step = size // _SAMPLE + 1
    sample = np.random.default_rng(0).choice(size, size // step, replace=False)
    matches = np.diff(items.search(rows[sample], request, context).offsets)
    _check_fits(int(matches @ np.minimum(matches, step)) // 2, threshold)

    found = items.search(rows, request, context, "comparing")
    _check_fits(len(found.indices) // 2, threshold)
    earlier = np.arange(size).repeat(np.diff(found.offsets))
    pairs = np.flatnonzero(earlier < found.indices)
    pairs = pairs[np.argsort(-found.scores[pairs], kind="stable")]
    return earlier[pairs], found.indices[pairs], found.scores[pairs]


def _check_fits(n_pairs: int, threshold: float) -> None:
    if n_pairs * _BYTES_PER_PAIR > arrays.available_memory():
        raise ValueError(
            f"about {n_pairs:,} pairs reach threshold={threshold}, and they would not fit in "
            "memory; raise the threshold, or keep only one of each set of equal documents"
        )
