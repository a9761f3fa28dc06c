"""The rankings with an SVD: what they share, and latent semantic analysis alone and with BM25.

The SVD is computed when it is first needed. Folding in (Deerwester et al., 1990) projects new
documents with the SVD as it is.
"""

from collections.abc import Sequence
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
import scipy.sparse

from vsm._native import intern
from vsm._support import checks, sparse, stored
from vsm._support.archive import Reader, Writer
from vsm._support.arrays import highest, offsets_of, restored
from vsm._support.labels import Labels
from vsm._support.parallel import SERIAL, Cache, Context
from vsm._support.types import Array, Floats, Integers, Json, Packed, Sparse
from vsm.decomposition.operators import as_operator
from vsm.decomposition.solvers import decompose
from vsm.matrix import Matrix
from vsm.search.documents import Documents, Hits
from vsm.search.lexical import Bm25, Query
from vsm.vectors.items import Found, Items, Request, unit
from vsm.weighting import Statistics, query_weights, tfidf

NOISE = 1e-6  # lower scores are float32 rounding errors, and do not count as hits
_SCHEME = "ltc"
_LSA_SHARE = 0.7  # the weight of the LSA cosine in a hybrid score


class Model(NamedTuple):
    """What a fit has learnt. Folding in does not change it."""

    words: Labels
    weights: Floats  # each word's idf, or for "best" its idf × burstiness
    axes: Array  # U, with a row for each word, or for "best" for the commonest words only
    mean_length: float = 0.0  # "best" only: the mean length of the documents
    energy: float = 0.0  # "best" only: the share of Σ weight² that the SVD keeps

    def query_counts(self, queries: Sequence[Query]) -> Sparse:
        """Return the counts of queries × the model's words."""
        words = intern.pack(list(chain.from_iterable(queries)))
        counts = np.fromiter(chain.from_iterable(query.values() for query in queries), np.float64)
        return self._rows(words, counts, offsets_of(np.array(list(map(len, queries)))))

    def document_counts(self, documents: Documents) -> Sparse:
        """Return the counts of documents × the model's words. None may have been removed."""
        blocks = []
        for segment, *_ in documents.parts:
            counts = segment.by_document()
            words = intern.take(*segment.arrays[:2], counts.indices.astype(np.int32))
            blocks.append(sparse.Block.of(self._rows(words, counts.data, counts.indptr)))
        shape, cells = (len(documents), len(self.words)), sum(block.size for block in blocks)
        return sparse.join(blocks, shape, "csr", np.float64, cells)

    def _rows(self, words: Packed, counts: Array, offsets: Array) -> Sparse:
        """Return CSR rows, given the word and the count of each cell. Unknown words are dropped."""
        ids = self.words._table.look_up(*words)
        known = np.flatnonzero(ids >= 0)
        parts = counts[known].astype(np.float64), ids[known], known.searchsorted(offsets)
        rows = scipy.sparse.csr_array(parts, shape=(len(offsets) - 1, len(self.words)))
        return sparse.canonical_in_place(rows)


class Fit(NamedTuple):
    """A model and the documents' vectors. It is saved, because it is slow to compute."""

    model: Model
    points: Items


def as_points(vectors: Array) -> Items:
    """Return the documents' vectors, ready to be searched by cosine."""
    return Items(restored(vectors), True, SERIAL)


def singular_vectors(weights: Sparse, k: int, context: Context) -> tuple[Array, Array]:
    """Return U and s for words × documents, without the components whose singular value is 0."""
    u, s, _ = decompose(as_operator(weights, context), k, context, need_v=False)
    k = max(1, int(np.count_nonzero(s)))
    return np.ascontiguousarray(u[:, :k]), s[:k]


class Latent:
    """Ranks some documents. Unless it is given a fit, it computes one when that is needed."""

    def __init__(self, documents: Documents, fit: Fit | None, options: Json) -> None:
        self._documents, self._given, self._options = documents, fit, options
        self._built = Cache()

    def _fit(self, counts: Matrix, context: Context) -> Fit:
        """Compute the SVD for the counts of words × documents, which are not all 0."""
        raise NotImplementedError

    def _project(self, model: Model, counts: Sparse, lengths: Integers) -> Array:
        """Return the vectors of documents, given their rows of counts of the model's words."""
        raise NotImplementedError

    def search(
        self, queries: Sequence[Query], k: int, mask: Array | None, context: Context
    ) -> list[Hits]:
        """Return the k best documents for each query. The mask alters no score."""
        raise NotImplementedError

    def shares(self, query: Query, position: int) -> dict[str, float]:
        """Return what each word of the query adds to a document's score."""
        raise NotImplementedError

    def fitted(self, context: Context | None = None) -> Fit:
        """Return the fit. The first call may have to compute it."""
        return self._given or self._built.get(
            "fit", lambda: self._fit(self._documents.counts(), context or Context.of())
        )

    def prepare(self, context: Context) -> None:
        """Compute now what the first search would otherwise wait for."""
        self.fitted(context)

    def folded(self, removed: Integers, added: Documents) -> Fit:
        """Return the fit after a change, with the same SVD."""
        model, points = self.fitted()
        counts = model.document_counts(added)
        kept = np.delete(points.values, removed, axis=0) if len(removed) else points.values
        vectors = np.concatenate([kept, self._project(model, counts, added.lengths())])
        return Fit(model, as_points(vectors))

    def stored_space(self) -> Fit | None:
        """Return the fit to save or pickle, without the words that only removed documents had."""
        if self._given is None:  # a fit of these very documents has no such word
            return self.fitted()
        model, points = self._given
        kept = np.flatnonzero(self._documents.frequencies(list(map(str, model.words))))
        if not len(kept):
            return None
        words, axes = model.words._take(kept), model.axes[kept[kept < len(model.axes)]]
        return Fit(model._replace(words=words, weights=model.weights[kept], axes=axes), points)


class Lsa(Latent):
    """The cosine of query and document, both projected on the largest singular vectors."""

    def _fit(self, counts: Matrix, context: Context) -> Fit:
        weights = tfidf(counts, _SCHEME, n_jobs=context.threads).values
        weights = sparse.with_values(weights, weights.data.astype(np.float32))
        axes, _ = singular_vectors(weights, self._options["dim"], context)
        model = Model(counts.rows, Statistics.of(counts, n_jobs=context.threads).idf, axes)
        return Fit(model, as_points(sparse.transposed(weights) @ axes))

    def _project(self, model: Model, counts: Sparse, lengths: Integers) -> Array:
        weights = unit(sparse.with_values(counts, query_weights(counts, _SCHEME, model.weights)))
        return np.asarray(weights.astype(np.float32) @ model.axes)

    def _weights(self, queries: Sequence[Query]) -> Sparse:
        model = self.fitted().model
        counts = model.query_counts(queries)
        weights = query_weights(counts, _SCHEME, model.weights)
        return sparse.with_values(counts, weights.astype(np.float32))

    def known(self, queries: Sequence[Query]) -> list[Query]:
        """Drop the words that no document has, which the SVD may know from removed ones."""
        words = list(set(chain.from_iterable(queries)))
        known = set(compress(words, self._documents.frequencies(words)))
        return [{word: query[word] for word in query if word in known} for query in queries]

    def search(
        self, queries: Sequence[Query], k: int, mask: Array | None, context: Context
    ) -> list[Hits]:
        model, points = self.fitted(context)
        directions = unit(self._weights(self.known(queries)) @ model.axes)
        found = points.search(directions, Request(k, NOISE, mask), context, "searching")
        return self._documents.hits(found)

    def scores(self, query: Query) -> Floats:
        """Return the score of the document at each position, for a query of known words."""
        model, points = self.fitted()
        return points.scores(unit(self._weights([query]) @ model.axes))

    def shares(self, query: Query, position: int) -> dict[str, float]:
        (query,) = self.known([query])
        return self._shares(query, position) if query else {}

    def _shares(self, query: Query, position: int) -> dict[str, float]:
        (model, points), weights = self.fitted(), self._weights([query])
        parts = weights.data[:, None] * model.axes[weights.indices].astype(np.float64)
        direction = unit(points.values[[position]])[0]
        shares = parts @ direction / (np.linalg.norm(parts.sum(axis=0)) or 1)
        return dict(zip(model.words._take(weights.indices), shares.tolist(), strict=True))


class Hybrid(Lsa):
    """0.7 × the LSA cosine + 0.3 × the BM25 score divided by the query's best BM25 score."""

    def __init__(self, documents: Documents, fit: Fit | None, options: Json) -> None:
        super().__init__(documents, fit, options)
        self._bm25 = Bm25(documents, options["k1"], options["b"])

    def search(
        self, queries: Sequence[Query], k: int, mask: Array | None, context: Context
    ) -> list[Hits]:
        """Score every document, since the best cosines need not be the best sums."""
        self.fitted(context)

        def search_one(query: Query) -> tuple[Integers, Floats]:
            scores = self.scores(query) if query else np.zeros(len(self._documents))
            best = highest(scores if mask is None else scores * mask, k, NOISE)
            return best, scores[best]

        found = context.map(search_one, self.known(queries), "searching")
        return self._documents.hits(Found.of(found))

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


def write_space(file: Writer, fit: Fit) -> Json:
    """Write a fit, and return its entry in the manifest."""
    model = fit.model
    file.array("space.weights", model.weights)
    file.array("space.words", model.axes)
    file.array("space.documents", fit.points.values)
    return {
        "vocabulary": stored.write_labels(file, "space.vocabulary", model.words),
        "mean_length": model.mean_length,
        "energy": model.energy,
    }


def read_space(file: Reader, fields: Json, n_documents: int) -> Fit:
    """Read the fit of an index of this many documents. `fields` are those of the whole index."""
    record = fields["space"]
    (n_words,), (n_rows, width) = file.shape("space.weights"), file.shape("space.words")
    if not width or n_rows > n_words or (n_rows < n_words and fields["ranking"] != "best"):
        raise ValueError("space.words has the wrong shape")
    checks.choice("the type of space.vocabulary", record["vocabulary"]["type"], ["strings"])
    words = stored.read_labels(file, "space.vocabulary", record["vocabulary"], n_words)
    weights = stored.read_floats(file, "space.weights", [n_words])
    axes = stored.read_floats(file, "space.words", [n_rows, width])
    vectors = stored.read_floats(file, "space.documents", [n_documents, width])
    mean_length = checks.real("the mean length", record["mean_length"], 0, 2**63)
    energy = checks.real("the energy", record["energy"], 0, 1)
    model = Model(words, np.asarray(weights, np.float64), axes, mean_length, energy)
    return Fit(model, as_points(vectors))
