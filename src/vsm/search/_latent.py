"""The rankings that compare a query with the documents after an SVD: "lsa" and "hybrid"."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vsm import _labels
from vsm._base.arrays import offsets_of, restored
from vsm._base.cache import Cache
from vsm._base.types import Array, Floats, Integers, Json
from vsm._io.archive import Reader, Writer
from vsm._labels import Labels
from vsm._native import intern
from vsm._runtime.context import Context
from vsm._saving import members
from vsm._sparse import arrays as _sparse
from vsm.decomposition.solvers import decompose
from vsm.decomposition.stored import as_operator
from vsm.search._documents import Documents
from vsm.search._lexical import Bm25, Query
from vsm.similarity.items import Found, Items, Request
from vsm.similarity.unit import unit
from vsm.weighting.documents import tfidf
from vsm.weighting.statistics import Statistics

NAMES = ("lsa", "hybrid")

_LSA_SHARE = 0.7  # the weight of the LSA cosine in a hybrid score
_NOISE = 1e-6  # lower LSA scores are float32 rounding errors, and do not count as hits


class Space(NamedTuple):
    """The SVD behind "lsa" and "hybrid", which is saved because it is slow to compute."""

    words: Array  # U
    documents: Array  # the weighted documents, times U


class _Model(NamedTuple):
    words: Labels
    idf: Floats
    space: Space
    items: Items


class Latent:
    """The cosine of query and document on the largest singular vectors, alone or with BM25."""

    def __init__(self, documents: Documents, options: Json, space: Space | None = None) -> None:
        self._documents, self._options, self._space = documents, options, restored(space)
        self._bm25, self._built = Bm25(documents, options["k1"], options["b"]), Cache()

    def _model(self, context: Context) -> _Model | None:
        return self._built.get("model", lambda: self._fit(context))

    def _fit(self, context: Context) -> _Model | None:
        counts, space = self._documents.counts(), self._space
        if not counts.values.nnz:
            return None
        if space is None:
            weights = tfidf(counts, "ltc", n_jobs=context.threads).values
            weights = _sparse.with_values(weights, weights.data.astype(np.float32))
            operator = as_operator(weights, context)
            u, s, _ = decompose(operator, self._options["dim"], context, need_v=False)
            words = np.ascontiguousarray(u[:, : max(1, np.count_nonzero(s))])
            space = Space(words, _sparse.transposed(weights) @ words)
        elif len(space.words) != len(counts.rows):
            raise ValueError("the saved SVD does not match the words of the Index")
        idf = Statistics.of(counts, n_jobs=context.threads).idf
        return _Model(counts.rows, idf, space, Items(space.documents, True, context))

    def prepare(self, context: Context) -> None:
        """Compute the SVD now."""
        self._model(context)

    def space(self, context: Context) -> Space | None:
        """Return the SVD, or None if the documents have no words."""
        model = self._model(context)
        return model.space if model else None

    def folded(self, documents: Documents, removed: Integers, added: Documents) -> "Latent":
        """Return the ranking of changed documents, without a new SVD."""
        raise NotImplementedError("refit=False is not available for this ranking")

    @staticmethod
    def _parts(model: _Model, query: Query) -> tuple[list[str], Array]:
        """Return the query's known words, and what each adds to the query's vector."""
        ids = _labels.look_up(model.words, intern.pack(list(query)))
        known = [i for i in np.argsort(ids).tolist() if ids[i] >= 0]
        words = [list(query)[i] for i in known]
        weights = (1 + np.log10([query[word] for word in words])) * model.idf[ids[known]]
        return words, weights.astype(np.float32)[:, None] * model.space.words[ids[known]]

    def _scores(self, model: _Model, query: Query) -> Floats:
        scores = model.items.scores(unit(self._parts(model, query)[1].sum(axis=0)[None])[0])
        if self._options["ranking"] == "lsa":
            return scores
        words = self._bm25.scores(query)
        return _LSA_SHARE * scores + (1 - _LSA_SHARE) / (words.max() or 1) * words

    def search(self, queries: list[Query], request: Request, context: Context) -> Found:
        """Return the best documents for each query."""
        model = self._model(context)
        if not model or not queries:
            return Found(np.zeros(0, np.int64), np.zeros(0), np.zeros(len(queries) + 1, np.int64))

        def search_one(query: int) -> tuple[Array, Floats]:
            scores = self._scores(model, queries[query])
            if request.mask is not None:
                scores *= request.mask
            if request.own is not None:
                scores[request.own[query]] = 0
            k = len(scores) if request.k is None else min(request.k, len(scores))
            least = np.partition(scores, -k)[-k] if k else np.inf
            best = np.flatnonzero(scores >= max(least, _NOISE))
            best = best[np.argsort(-scores[best], kind="stable")[:k]]
            return best, scores[best]

        found = list(context.map(search_one, list(range(len(queries))), "searching"))
        indices, scores = map(np.concatenate, zip(*found, strict=True))
        return Found(indices, scores, offsets_of(np.array([len(best) for best, _ in found])))

    def shares(self, query: Query, position: int) -> dict[str, float]:
        """Return what each word of the query adds to a document's score."""
        if not (model := self._model(Context.of())):
            return {}
        words, parts = self._parts(model, query)
        direction = unit(model.space.documents[[position]])[0]
        shares = parts @ direction / (np.linalg.norm(parts.sum(axis=0, dtype=np.float64)) or 1)
        if self._options["ranking"] == "hybrid":
            own = self._bm25.shares(query, position)
            scale = (1 - _LSA_SHARE) / (self._bm25.scores(query).max() or 1)
            shares = _LSA_SHARE * shares + scale * np.array([own[word] for word in words])
        return dict(zip(words, shares.tolist(), strict=True))


def write_space(file: Writer, space: Space) -> Json:
    """Write an SVD, and return its entry in the manifest."""
    file.array("space.words", space.words)
    file.array("space.documents", space.documents)
    return {"dim": space.words.shape[1]}


def read_space(file: Reader, fields: Json, n_documents: int) -> Callable[[], Space]:
    """Check the types and sizes of a saved SVD, and return a function that reads it."""
    words = members.read_floats(file, "space.words", [None, fields["space"]["dim"]])
    documents = members.read_floats(file, "space.documents", [n_documents, fields["space"]["dim"]])
    return lambda: Space(words(), documents())
