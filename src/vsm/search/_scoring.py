"""What the rankings with an SVD have in common."""

from collections.abc import Sequence

import numpy as np

from vsm._base.arrays import offsets_of
from vsm._base.types import Array, Floats, Integers, Json, Sparse
from vsm._runtime.context import Context
from vsm.matrix.labelled import Matrix
from vsm.search._documents import Documents
from vsm.search._lexical import Query
from vsm.search._space import Fit, Model
from vsm.similarity.items import Found, Request

NOISE = 1e-6  # lower scores are float32 rounding errors, and do not count as hits


class Scorer:
    """Scores every document for a query, given a fit. A query has a word that some document has."""

    def __init__(self, documents: Documents, fit: Fit, options: Json) -> None:
        self._documents, self._options = documents, options
        self._model, self._points = fit

    @staticmethod
    def fit(counts: Matrix, options: Json, context: Context) -> Fit:
        """Compute the SVD for the counts of words × documents, which are not all 0."""
        raise NotImplementedError

    @staticmethod
    def project(model: Model, counts: Sparse, lengths: Integers, options: Json) -> Array:
        """Return the vectors of documents, given their rows of counts of the model's words."""
        raise NotImplementedError

    def scores(self, query: Query) -> Floats:
        """Return the score of the document at each position."""
        raise NotImplementedError

    def shares(self, query: Query, position: int) -> dict[str, float]:
        """Return what each word of the query adds to a document's score."""
        raise NotImplementedError

    def prepare(self, context: Context) -> None:
        """Do the work that the first search would otherwise do."""
        self._points.prepare(context)

    def search(
        self, queries: Sequence[Query], request: Request, context: Context, title: str
    ) -> Found:
        """Return the best documents for each query. Filters act last, so they change no score."""

        def search_one(i: int) -> tuple[Integers, Floats]:
            scores = self.scores(queries[i])
            if request.mask is not None:
                scores *= request.mask
            if request.own is not None:
                scores[request.own[i]] = 0
            best = highest(scores, len(scores) if request.k is None else request.k)
            return best, scores[best]

        found = list(context.map(search_one, list(range(len(queries))), title))
        positions, scores = map(np.concatenate, zip(*found, strict=True))
        return Found(positions, scores, offsets_of(np.array([len(best) for best, _ in found])))


def highest(scores: Floats, k: int) -> Integers:
    """Return the positions of the k best hits, best first. In a tie, the earlier comes first."""
    best = np.flatnonzero(scores >= NOISE)
    if 0 < k < len(best):
        best = best[scores[best] >= np.partition(scores[best], -k)[-k]]
    return best[np.argsort(-scores[best], kind="stable")[:k]]
