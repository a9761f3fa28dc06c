"""Pairs of documents that are the same, or nearly."""

import numpy as np

from vsm import weighting
from vsm._native import pairs
from vsm._support import arrays, parallel, sparse
from vsm._support.parallel import Context, PerThread
from vsm._support.types import Array, Floats, Integers
from vsm.search.documents import Documents
from vsm.vectors.items import unit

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
    # The words are in descending order of their counts, which is what makes the prefixes rare.
    prefixes = pairs.Prefixes(unit(weights, context), threshold)
    searches = PerThread(lambda: pairs.PairSearch(prefixes))

    def pairs_from(rows: Integers, title: str = "") -> list[Array]:
        """Return the pairs whose earlier document is one of these."""
        ranges = parallel.ranges(arrays.offsets_of(np.asarray(prefixes.costs)[rows]))
        parts, n_pairs = [], 0
        for part in context.map(lambda span: searches.get().search(rows[span]), ranges, title):
            parts.append(part)
            n_pairs += len(part[0])
            _check_fits(n_pairs, threshold)
        return list(map(np.concatenate, zip(*parts, strict=True)))

    # A sampled document stands for those that were passed over, but for no more than its matches.
    step = size // _SAMPLE + 1
    sample = np.random.default_rng(0).choice(size, size // step, replace=False)
    matches = np.bincount(pairs_from(sample)[0])
    _check_fits(int(matches @ np.minimum(matches, step)), threshold)

    earlier, later, cosines = pairs_from(np.arange(size), "comparing")
    order = np.lexsort((later, earlier, -cosines))
    return earlier[order], later[order], cosines[order]


def _check_fits(n_pairs: int, threshold: float) -> None:
    if n_pairs * _BYTES_PER_PAIR > arrays.available_memory():
        raise ValueError(
            f"about {n_pairs:,} pairs or more reach threshold={threshold}, and would not fit in "
            "memory; raise the threshold, or keep only one of each set of equal documents"
        )
