"""The rankings with an SVD: when it is computed, and how changes are folded into it."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from vsm._base.arrays import offsets_of, restored
from vsm._base.cache import Cache
from vsm._base.types import Array, Integers, Json
from vsm._runtime.context import Context
from vsm.search import _lsa, _terms
from vsm.search._best import Best
from vsm.search._documents import Documents
from vsm.search._lexical import Query
from vsm.search._scoring import Scorer
from vsm.search._space import Fit, Points, read_space, write_space
from vsm.similarity.items import Found, Request

__all__ = ["NAMES", "Latent", "Space", "read_space", "write_space"]

_SCORERS: dict[str, type[Scorer]] = {"lsa": _lsa.Lsa, "hybrid": _lsa.Hybrid, "best": Best}
NAMES = tuple(_SCORERS)


class Space(NamedTuple):
    """An SVD as format 1 and its pickles hold it, with the words of `Documents.counts`."""

    words: Array  # U
    documents: Array  # the weighted documents, times U


class Latent:
    """Ranks some documents. Unless it is given a space, it computes one when that is needed."""

    def __init__(
        self, documents: Documents, options: Json, space: Fit | Space | None = None
    ) -> None:
        self._documents, self._options, self._given = documents, options, restored(space)
        self._kind, self._built = _SCORERS[options["ranking"]], Cache()

    def space(self, context: Context) -> Fit | None:
        """Return the fit, or None if there has been no word to compute it from."""
        return self._built.get("fit", lambda: self._fit(context))

    def _fit(self, context: Context) -> Fit | None:
        if isinstance(self._given, Fit):
            return self._given
        if not self._documents.mean_length:
            return None
        counts = self._documents.counts()
        if self._given is None:
            return self._kind.fit(counts, self._options, context)
        if (len(self._given.words), len(self._given.documents)) != counts.shape:
            raise ValueError("the SVD of this Index does not match its counts; call refit()")
        model = _lsa.model_of(counts, self._given.words, context)
        return Fit(model, Points.of(self._given.documents))

    def _scorer(self, context: Context) -> Scorer:
        fit = self.space(context)
        assert fit is not None
        return self._built.get("scorer", lambda: self._kind(self._documents, fit, self._options))

    def prepare(self, context: Context) -> None:
        """Compute now what the first search would otherwise wait for."""
        if self._documents.mean_length:
            self._scorer(context).prepare(context)

    def folded(self, documents: Documents, removed: Integers, added: Documents) -> "Latent":
        """Return the ranking of `documents`, which are these after a change, with the same SVD."""
        fit = self.space(Context.of())
        if fit is None or not len(documents):
            return Latent(documents, self._options)
        counts, lengths = _terms.rows(added, np.arange(len(added)), fit.model.words)
        vectors = self._kind.project(fit.model, counts, lengths, self._options)
        return Latent(
            documents, self._options, Fit(fit.model, fit.points.changed(removed, vectors))
        )

    def stored_space(self) -> Fit | None:
        """Return the fit to save or pickle, without the words that only removed documents had."""
        fit = self.space(Context.of())
        if fit is None or self._given is None:  # a fit of these very documents has no such word
            return fit
        model = fit.model
        kept = np.flatnonzero(self._documents.frequencies(list(map(str, model.words))))
        if not len(kept):
            return None
        words, axes = model.words._take(kept), model.axes[kept[kept < len(model.axes)]]
        return Fit(model._replace(words=words, weights=model.weights[kept], axes=axes), fit.points)

    def _known(self, queries: Sequence[Query]) -> list[Query]:
        """Drop the words that no document has, which the SVD may know from removed ones."""
        words = list(set(chain.from_iterable(queries)))
        known = {words[i] for i in self._documents.frequencies(words).nonzero()[0].tolist()}
        return [{word: query[word] for word in query if word in known} for query in queries]

    def search(
        self, queries: Sequence[Query], request: Request, context: Context, title: str = "searching"
    ) -> Found:
        """Return the best documents for each query, among those that score above 0."""
        queries, sizes = self._known(queries), np.zeros(len(queries), np.int64)
        asked = [i for i, query in enumerate(queries) if query]
        if not asked:
            return Found(np.zeros(0, np.int64), np.zeros(0), offsets_of(sizes))
        request = request._replace(own=None if request.own is None else request.own[asked])
        found = self._scorer(context).search([queries[i] for i in asked], request, context, title)
        sizes[asked] = np.diff(found.offsets)
        return found._replace(offsets=offsets_of(sizes))

    def shares(self, query: Query, position: int) -> dict[str, float]:
        """Return what each word of the query adds to a document's score."""
        (query,) = self._known([query])
        return self._scorer(Context.of()).shares(query, position) if query else {}
