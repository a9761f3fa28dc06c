"""The four ways in which an Index scores documents for a query.

A query is a sparse row of word counts. A ranking is built from the raw counts, and never changes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from vsm._base.arrays import offsets_of
from vsm._base.types import Array, Floats, Sparse
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.decomposition.solvers import decompose
from vsm.decomposition.stored import as_operator
from vsm.matrix.labelled import Matrix
from vsm.similarity.items import Found, Items, Request
from vsm.similarity.unit import unit
from vsm.weighting.documents import bm25, query_weights, tfidf
from vsm.weighting.statistics import Statistics

NAMES = ("bm25", "tfidf", "lsa", "hybrid")
ABOVE_ZERO = math.ulp(0)

_LSA_SCHEME = "ltc"
_LSA_SHARE = 0.7  # the weight of the LSA cosine in a hybrid score
_NOISE = 1e-6  # lower LSA scores are float32 rounding errors, and do not count as hits


class Space(NamedTuple):
    """The SVD behind "lsa" and "hybrid", which is saved because it is slow to compute."""

    words: Array  # U
    documents: Array  # the weighted documents, times U


class Ranking:
    """Scores documents by a product of sparse weights."""

    def __init__(self, weights: Matrix, cosine: bool, context: Context) -> None:
        self._weights, self._cosine = _sparse.transposed(weights.values), cosine
        self._items = Items(self._weights, cosine, context)

    def _weigh(self, queries: Sparse) -> Any:
        return queries

    def search(self, queries: Sparse, request: Request, context: Context, title: str = "") -> Found:
        """Return the best documents for each query."""
        return self._items.search(self._weigh(queries), request, context, title)

    def scores(self, query: Sparse) -> Floats:
        """Return every document's score."""
        return self._items.scores(self._weigh(query).toarray()[0].astype(np.float64))

    def shares(self, query: Sparse, document: int) -> Floats:
        """Return what each word of the query adds to a document's score."""
        row = self._weights[[document], :]
        row = unit(_sparse.adopt(row)) if self._cosine else row
        return np.asarray((self._weigh(query).toarray() * row.toarray())[0, query.indices])


class Bm25(Ranking):
    """The sum of the query words' BM25 weights. A repeated query word counts each time."""

    def __init__(self, counts: Matrix, k1: float, b: float, context: Context) -> None:
        super().__init__(bm25(counts, k1=k1, b=b, n_jobs=context.threads), False, context)


class TfIdf(Ranking):
    """The cosine of the query's and the document's textbook weights."""

    def __init__(self, counts: Matrix, context: Context) -> None:
        self._idf = Statistics.of(counts, n_jobs=context.threads).idf
        super().__init__(tfidf(counts, n_jobs=context.threads), True, context)

    def _weigh(self, queries: Sparse) -> Sparse:
        weights = query_weights(queries, "textbook", self._idf)
        return unit(_sparse.with_values(queries, weights))


class Lsa(Ranking):
    """The cosine of query and document, both projected on the largest singular vectors."""

    def __init__(self, counts: Matrix, dim: int, space: Space | None, context: Context) -> None:
        self._idf = Statistics.of(counts, n_jobs=context.threads).idf
        self.space = space or _decompose(counts, dim, context)
        self._items = Items(self.space.documents, True, context)

    def _terms(self, queries: Sparse) -> Sparse:
        weights = query_weights(queries, _LSA_SCHEME, self._idf)
        return _sparse.with_values(queries, weights.astype(np.float32))

    def _weigh(self, queries: Sparse) -> Floats:
        return np.asarray(unit(self._terms(queries) @ self.space.words))

    def search(self, queries: Sparse, request: Request, context: Context, title: str = "") -> Found:
        """Return the best documents for each query."""
        return super().search(queries, request._replace(threshold=_NOISE), context, title)

    def scores(self, query: Sparse) -> Floats:
        """Return every document's score."""
        return self._items.scores(self._weigh(query)[0])

    def shares(self, query: Sparse, document: int) -> Floats:
        """Return what each word of the query adds to a document's score."""
        words = self.space.words[query.indices].astype(np.float64)
        parts = self._terms(query).data[:, None] * words
        direction = unit(self.space.documents[[document]])[0]
        return np.asarray(parts @ direction / (np.linalg.norm(parts.sum(axis=0)) or 1))


def _decompose(counts: Matrix, dim: int, context: Context) -> Space:
    weights = tfidf(counts, _LSA_SCHEME, n_jobs=context.threads).values
    weights = _sparse.with_values(weights, weights.data.astype(np.float32))
    u, s, _ = decompose(as_operator(weights, context), dim, context, need_v=False)
    words = np.ascontiguousarray(u[:, : max(1, np.count_nonzero(s))])
    return Space(words, _sparse.transposed(weights) @ words)


class Hybrid(Ranking):
    """0.7 × the LSA cosine + 0.3 × the BM25 score divided by the query's best BM25 score."""

    def __init__(self, lsa: Lsa, bm25: Bm25) -> None:
        self._lsa, self._bm25, self.space = lsa, bm25, lsa.space

    def scores(self, query: Sparse) -> Floats:
        """Return every document's score."""
        words = self._bm25.scores(query)
        return _LSA_SHARE * self._lsa.scores(query) + (1 - _LSA_SHARE) / (words.max() or 1) * words

    def search(self, queries: Sparse, request: Request, context: Context, title: str = "") -> Found:
        """Return the best documents for each query."""

        def search_one(query: int) -> tuple[Array, Floats]:
            scores = self.scores(_sparse.adopt(queries[[query], :]))
            if request.mask is not None:
                scores *= request.mask
            if request.own is not None:
                scores[request.own[query]] = 0
            k = len(scores) if request.k is None else min(request.k, len(scores))
            least = np.partition(scores, -k)[-k] if k else np.inf
            best = np.flatnonzero(scores >= max(least, _NOISE))
            best = best[np.argsort(-scores[best], kind="stable")[:k]]
            return best, scores[best]

        found = list(context.map(search_one, list(range(queries.shape[0])), title))
        indices, scores = map(np.concatenate, zip(*found, strict=True))
        return Found(indices, scores, offsets_of(np.array([len(best) for best, _ in found])))

    def shares(self, query: Sparse, document: int) -> Floats:
        """Return what each word of the query adds to a document's score."""
        scale = (1 - _LSA_SHARE) / (self._bm25.scores(query).max() or 1)
        lsa, words = self._lsa.shares(query, document), self._bm25.shares(query, document)
        return _LSA_SHARE * lsa + scale * words
