"""Pairs of documents that are the same, or nearly."""

import numpy as np
import scipy.sparse

from vsm._base.types import Floats, Integers, Sparse
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.search._documents import Documents
from vsm.similarity.items import Items, Request
from vsm.similarity.unit import unit
from vsm.weighting.documents import tfidf


def duplicates(
    documents: Documents, threshold: float, context: Context
) -> tuple[Integers, Integers, Floats]:
    """Return the earlier position, the later one and the tf-idf cosine of each pair, closest first.

    Documents with the same counts have a cosine of 1, unless they are empty.
    """
    if not documents.mean_length:
        return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
    counts = documents.counts()
    weights = _sparse.transposed(tfidf(counts, n_jobs=context.threads).values)
    weights = _with_own_columns(weights, _sparse.transposed(counts.values))
    request = Request(None, threshold)
    found = Items(weights, True, context).search(unit(weights), request, context, "comparing")
    earlier = np.arange(len(documents)).repeat(np.diff(found.offsets))
    pairs = np.flatnonzero(earlier < found.indices)
    pairs = pairs[np.argsort(-found.scores[pairs], kind="stable")]
    return earlier[pairs], found.indices[pairs], found.scores[pairs]


def _with_own_columns(weights: Sparse, counts: Sparse) -> Sparse:
    """Give each row without weight a 1 in a new column, which it shares with identical rows.

    Such a document has only words that are in every document, and so have an idf of 0.
    """
    blank = np.flatnonzero((weights.sum(axis=1) == 0) & (np.diff(counts.indptr) > 0))
    if not len(blank):
        return weights
    # They all have the same words, so their counts form a full table.
    _, groups = np.unique(counts[blank].data.reshape(len(blank), -1), axis=0, return_inverse=True)
    marks = scipy.sparse.csr_array(
        (np.ones(len(blank)), (blank, groups.ravel())), shape=(counts.shape[0], groups.max() + 1)
    )
    return _sparse.adopt(scipy.sparse.hstack([weights, marks], format="csr"))
