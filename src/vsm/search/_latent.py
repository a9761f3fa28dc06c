"""What the rankings with an SVD share: when it is computed, and how changes are folded into it."""

from collections.abc import Sequence
from itertools import chain, compress

import numpy as np

from vsm._base.cache import Cache
from vsm._base.types import Array, Floats, Integers, Json, Sparse
from vsm._runtime.context import Context
from vsm.matrix.labelled import Matrix
from vsm.search import _terms
from vsm.search._documents import Documents
from vsm.search._lexical import Query
from vsm.search._space import Fit, Model, highest
from vsm.similarity.items import Found


class Latent:
    """Ranks some documents. Unless it is given a fit, it computes one when that is needed."""

    def __init__(self, documents: Documents, fit: Fit | None, options: Json) -> None:
        self._documents, self._given, self._options = documents, fit, options
        self._built = Cache()

    @staticmethod
    def fit(counts: Matrix, options: Json, context: Context) -> Fit:
        """Compute the SVD for the counts of words × documents, which are not all 0."""
        raise NotImplementedError

    @staticmethod
    def project(model: Model, counts: Sparse, lengths: Integers, options: Json) -> Array:
        """Return the vectors of documents, given their rows of counts of the model's words."""
        raise NotImplementedError

    def scores(self, query: Query) -> Floats:
        """Return the score of the document at each position, for a query of known words."""
        raise NotImplementedError

    def _shares(self, query: Query, position: int) -> dict[str, float]:
        raise NotImplementedError

    def _fitted(self, context: Context | None = None) -> Fit:
        def compute() -> Fit:
            return self.fit(self._documents.counts(), self._options, context or Context.of())

        return self._given or self._built.get("fit", compute)

    def prepare(self, context: Context) -> None:
        """Compute now what the first search would otherwise wait for."""
        self._fitted(context)

    def folded(self, removed: Integers, added: Documents) -> Fit:
        """Return the fit after a change, with the same SVD."""
        model, points = self._fitted()
        counts, lengths = _terms.rows(added, np.arange(len(added)), model.words)
        vectors = self.project(model, counts, lengths, self._options)
        return Fit(model, points.changed(removed, vectors))

    def stored_space(self) -> Fit | None:
        """Return the fit to save or pickle, without the words that only removed documents had."""
        if self._given is None:  # a fit of these very documents has no such word
            return self._fitted()
        model, points = self._given
        kept = np.flatnonzero(self._documents.frequencies(list(map(str, model.words))))
        if not len(kept):
            return None
        words, axes = model.words._take(kept), model.axes[kept[kept < len(model.axes)]]
        return Fit(model._replace(words=words, weights=model.weights[kept], axes=axes), points)

    def _known(self, queries: Sequence[Query]) -> list[Query]:
        """Drop the words that no document has, which the SVD may know from removed ones."""
        words = list(set(chain.from_iterable(queries)))
        known = set(compress(words, self._documents.frequencies(words)))
        return [{word: query[word] for word in query if word in known} for query in queries]

    def search(
        self, queries: Sequence[Query], k: int, mask: Array | None, context: Context
    ) -> Found:
        """Return the k best documents for each query. The mask acts last, so it alters no score."""
        self._fitted(context)

        def search_one(query: Query) -> tuple[Integers, Floats]:
            scores = self.scores(query) if query else np.zeros(len(self._documents))
            best = highest(scores if mask is None else scores * mask, k)
            return best, scores[best]

        return Found.of(context.map(search_one, self._known(queries), "searching"))

    def shares(self, query: Query, position: int) -> dict[str, float]:
        """Return what each word of the query adds to a document's score."""
        (query,) = self._known([query])
        return self._shares(query, position) if query else {}
