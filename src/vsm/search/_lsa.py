"""Latent semantic analysis, alone and in a hybrid with BM25."""

from collections.abc import Sequence

import numpy as np

from vsm._base.types import Array, Floats, Integers, Json, Sparse
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.matrix.labelled import Matrix
from vsm.search._documents import Documents
from vsm.search._latent import Latent
from vsm.search._lexical import Bm25, Query
from vsm.search._space import Fit, Model, Points, singular_vectors
from vsm.similarity.items import Found
from vsm.similarity.unit import unit
from vsm.weighting.documents import query_weights, tfidf
from vsm.weighting.statistics import Statistics

_SCHEME = "ltc"
_LSA_SHARE = 0.7  # the weight of the LSA cosine in a hybrid score


def model_of(counts: Matrix, axes: Array, context: Context) -> Model:
    """Return the model whose U was computed from these counts."""
    return Model(counts.rows, Statistics.of(counts, n_jobs=context.threads).idf, axes)


def _weighted(model: Model, counts: Sparse) -> Sparse:
    weights = query_weights(counts, _SCHEME, model.weights)
    return _sparse.with_values(counts, weights.astype(np.float32))


class Lsa(Latent):
    """The cosine of query and document, both projected on the largest singular vectors."""

    @staticmethod
    def fit(counts: Matrix, options: Json, context: Context) -> Fit:
        weights = tfidf(counts, _SCHEME, n_jobs=context.threads).values
        weights = _sparse.with_values(weights, weights.data.astype(np.float32))
        axes, _ = singular_vectors(weights, options["dim"], context)
        return Fit(model_of(counts, axes, context), Points.of(_sparse.transposed(weights) @ axes))

    @staticmethod
    def project(model: Model, counts: Sparse, lengths: Integers, options: Json) -> Array:
        weights = unit(_sparse.with_values(counts, query_weights(counts, _SCHEME, model.weights)))
        return np.asarray(weights.astype(np.float32) @ model.axes)

    def _directions(self, queries: Sequence[Query]) -> Floats:
        model = self._fitted().model
        return np.asarray(unit(_weighted(model, model.rows(queries)[1]) @ model.axes))

    def search(
        self, queries: Sequence[Query], k: int, mask: Array | None, context: Context
    ) -> Found:
        points = self._fitted(context).points
        return points.search(self._directions(self._known(queries)), k, mask, context)

    def scores(self, query: Query) -> Floats:
        return self._fitted().points.scores(self._directions([query])[0])

    def _shares(self, query: Query, position: int) -> dict[str, float]:
        model, points = self._fitted()
        words, counts = model.rows([query])
        axes = model.axes[counts.indices].astype(np.float64)
        parts = _weighted(model, counts).data[:, None] * axes
        direction = unit(points.take(np.array([position])))[0]
        shares = parts @ direction / (np.linalg.norm(parts.sum(axis=0)) or 1)
        return dict(zip(words, shares.tolist(), strict=True))


class Hybrid(Lsa):
    """0.7 × the LSA cosine + 0.3 × the BM25 score divided by the query's best BM25 score."""

    def __init__(self, documents: Documents, fit: Fit | None, options: Json) -> None:
        super().__init__(documents, fit, options)
        self._bm25 = Bm25(documents, options["k1"], options["b"])

    search = Latent.search  # the best cosines need not be the best sums, so all are computed

    def scores(self, query: Query) -> Floats:
        words = self._bm25.scores(query)
        return _LSA_SHARE * super().scores(query) + (1 - _LSA_SHARE) / (words.max() or 1) * words

    def _shares(self, query: Query, position: int) -> dict[str, float]:
        scale = (1 - _LSA_SHARE) / (self._bm25.scores(query).max() or 1)
        latent = super()._shares(query, position)
        return {
            word: _LSA_SHARE * latent.get(word, 0) + float(scale * share)
            for word, share in self._bm25.shares(query, position).items()
        }
