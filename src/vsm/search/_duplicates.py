"""Finds the pairs of documents that are nearly the same."""

import numpy as np

from vsm._base.types import Floats, Integers
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.search._documents import Documents
from vsm.similarity.items import Items, Request
from vsm.similarity.unit import unit
from vsm.weighting.documents import tfidf


def duplicates(
    documents: Documents, threshold: float, context: Context
) -> tuple[Integers, Integers, Floats]:
    """Return the earlier positions, the later ones and the tf-idf cosines, the closest first."""
    counts = documents.counts()
    if not counts.values.nnz:
        return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
    rows = _sparse.transposed(tfidf(counts, n_jobs=context.threads).values)
    request = Request(None, threshold)
    found = Items(rows, True, context).search(unit(rows), request, context, "comparing")
    earlier = np.repeat(np.arange(len(documents)), np.diff(found.offsets))
    pairs = np.flatnonzero(earlier < found.indices)
    pairs = pairs[np.argsort(-found.scores[pairs], kind="stable")]
    return earlier[pairs], found.indices[pairs], found.scores[pairs]
