"""The latent space of the rankings with an SVD, and the rankings lsa and hybrid."""

from collections.abc import Callable, Sequence
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
import scipy.sparse

from vsm._native import intern
from vsm._support import checks, sparse, stored
from vsm._support.archive import Reader, Writer
from vsm._support.arrays import offsets_of, restored
from vsm._support.labels import Labels
from vsm._support.parallel import SERIAL, Cache, Context
from vsm._support.types import Array, Floats, Integers, Json, Sparse
from vsm.decomposition.operators import as_operator
from vsm.decomposition.solvers import decompose
from vsm.matrix import Matrix
from vsm.search.documents import Documents
from vsm.search.lexical import Bm25, Query
from vsm.vectors.items import Found, Items, Request, unit
from vsm.weighting import Statistics, query_weights, tfidf

# ---- The latent space of "lsa", "hybrid" and "best": an SVD, and the documents' vectors in it.
#
# Folding in (Deerwester et al., 1990) projects new documents with the SVD as it is.

NOISE = 1e-6  # lower scores are float32 rounding errors, and do not count as hits


class Model(NamedTuple):
    """What a fit has learnt. Folding in does not change it."""

    words: Labels
    weights: Floats  # each word's idf, or for "best" its idf × burstiness
    axes: Array  # U, with a row for each word, or for "best" for the commonest words only
    mean_length: float = 0.0  # "best" only: the mean length of the documents
    energy: float = 0.0  # "best" only: the share of Σ weight² that the SVD keeps

    def rows(self, queries: Sequence[Query]) -> tuple[list[str], Sparse]:
        """Return the queries' counts of the model's words, and the word of each stored count."""
        words = list(chain.from_iterable(queries))
        counts = np.fromiter(chain.from_iterable(query.values() for query in queries), np.float64)
        owners = np.arange(len(queries)).repeat(list(map(len, queries)))
        ids = self.words._table.look_up(*intern.pack(words))
        order = np.lexsort((ids, owners))
        order = order[ids[order] >= 0]
        indptr = offsets_of(np.bincount(owners[order], minlength=len(queries)))
        shape = len(queries), len(self.words)
        rows = sparse.assemble(counts[order], ids[order], indptr, shape, "csr")
        return [words[i] for i in order.tolist()], rows


def singular_vectors(weights: Sparse, k: int, context: Context) -> tuple[Array, Array]:
    """Return U and s for words × documents, without the components whose singular value is 0."""
    u, s, _ = decompose(as_operator(weights, context), k, context, need_v=False)
    k = max(1, int(np.count_nonzero(s)))
    return np.ascontiguousarray(u[:, :k]), s[:k]


def highest(scores: Floats, k: int) -> Integers:
    """Return the positions of the k best hits, best first. In a tie, the earlier comes first."""
    best = np.flatnonzero(scores >= NOISE)
    if 0 < k < len(best):
        best = best[scores[best] >= np.partition(scores[best], -k)[-k]]
    return best[np.argsort(-scores[best], kind="stable")[:k]]


class Points:
    """The vector of the document at each position. A change makes a new object.

    A change copies few vectors: new ones go into a block of their own, and removed ones stay in
    their block until they outnumber the rest.
    """

    def __init__(self, blocks: Sequence[Items], rows: Integers) -> None:
        self._blocks = blocks
        self._rows = rows  # for each position, its row in all the blocks laid end to end
        self._firsts = offsets_of(np.array([len(block.values) for block in blocks]))
        self._is_whole = len(blocks) == 1 and len(rows) == self._firsts[-1]

    @classmethod
    def of(cls, values: Array) -> "Points":
        """Return the rows of an array as points."""
        return cls([Items(restored(values), True, SERIAL)], np.arange(len(values)))

    def changed(self, removed: Integers, added: Array) -> "Points":
        """Remove the vectors at some positions, and add others at the end."""
        new_rows = self._firsts[-1] + np.arange(len(added))
        rows = np.concatenate([np.delete(self._rows, removed), new_rows])
        blocks = list(self._blocks)
        if len(added):
            # Each block stays over twice the size of the next, so there are few of them.
            while blocks and len(blocks[-1].values) <= 2 * len(added):
                added = np.concatenate([blocks.pop().values, added])
            blocks.append(Items(added, True, SERIAL))
        points = Points(blocks, rows)
        return points if 2 * len(rows) >= points._firsts[-1] else Points.of(points.to_array())

    def take(self, positions: Integers) -> Array:
        """Return the vectors at some positions."""
        rows, sample = self._rows[positions], self._blocks[0].values
        taken = np.empty((len(rows), sample.shape[1]), sample.dtype)
        for block, first in zip(self._blocks, self._firsts, strict=False):
            inside = (rows >= first) & (rows < first + len(block.values))
            taken[inside] = block.values[rows[inside] - first]
        return taken

    def to_array(self) -> Array:
        """Return all the vectors."""
        return self._blocks[0].values if self._is_whole else self.take(np.arange(len(self._rows)))

    def scores(self, query: Floats) -> Floats:
        """Return the query's dot product with each vector, scaled to length 1."""
        scores = [block.scores(query) for block in self._blocks]
        return scores[0] if self._is_whole else np.concatenate(scores)[self._rows]

    def search(self, queries: Floats, k: int, mask: Array | None, context: Context) -> Found:
        """Return the positions with the highest cosines. The queries must have length 1 or 0."""
        if self._is_whole:
            return self._blocks[0].search(queries, Request(k, NOISE, mask), context, "searching")
        allowed = np.zeros(self._firsts[-1], np.uint8)
        allowed[self._rows] = 1 if mask is None else mask
        by_block = []
        for block, first in zip(self._blocks, self._firsts, strict=False):
            request = Request(k, NOISE, allowed[first:])
            found = block.search(queries, request, context, "" if first else "searching")
            by_block.append(found._replace(indices=self._rows.searchsorted(found.indices + first)))

        def best_of(*hits: tuple[Integers, Floats]) -> tuple[Integers, Floats]:
            positions, scores = map(np.concatenate, zip(*hits, strict=True))
            best = highest(scores, k)
            return positions[best], scores[best]

        return Found.of(map(best_of, *(found.by_query() for found in by_block)))


class Fit(NamedTuple):
    """A model and the documents' vectors. It is saved, because it is slow to compute."""

    model: Model
    points: Points


def write_space(file: Writer, fit: Fit) -> Json:
    """Write a fit, and return its entry in the manifest."""
    model = fit.model
    file.array("space.weights", model.weights)
    file.array("space.words", model.axes)
    file.array("space.documents", fit.points.to_array())
    return {
        "vocabulary": stored.write_labels(file, "space.vocabulary", model.words),
        "mean_length": model.mean_length,
        "energy": model.energy,
    }


def read_space(file: Reader, fields: Json, n_documents: int) -> Callable[[], Fit]:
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
    return lambda: Fit(
        Model(words(), np.asarray(weights(), np.float64), axes(), mean_length, energy),
        Points.of(vectors()),
    )


# ---- What the rankings with an SVD share: when it is computed, and how changes are folded into it.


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
        counts, lengths = counts_by_document(added, np.arange(len(added)), model.words)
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


def counts_by_document(
    documents: Documents, positions: Integers, words: Labels
) -> tuple[Sparse, Integers]:
    """Return the counts of some words in the documents at sorted positions, and their lengths."""
    blocks, lengths = [], [np.zeros(0, np.int64)]
    for i, _, numbers in documents.split(positions):
        segment = documents.parts[i].segment
        counts = segment.by_document()[numbers]
        spelled = intern.take(*segment.arrays[:2], counts.indices.astype(np.int32))
        ids = words._table.look_up(*spelled)
        known = np.flatnonzero(ids >= 0)
        parts = counts.data[known].astype(np.float64), ids[known], known.searchsorted(counts.indptr)
        block = scipy.sparse.csr_array(parts, shape=(len(numbers), len(words)))
        blocks.append(sparse.Block.of(sparse.canonical_in_place(block)))
        lengths.append(segment.lengths(numbers))
    shape, cells = (len(positions), len(words)), sum(block.size for block in blocks)
    return sparse.join(blocks, shape, "csr", np.float64, cells), np.concatenate(lengths)


# ---- Latent semantic analysis, alone and in a hybrid with BM25.

_SCHEME = "ltc"
_LSA_SHARE = 0.7  # the weight of the LSA cosine in a hybrid score


def model_of(counts: Matrix, axes: Array, context: Context) -> Model:
    """Return the model whose U was computed from these counts."""
    return Model(counts.rows, Statistics.of(counts, n_jobs=context.threads).idf, axes)


def _weighted(model: Model, counts: Sparse) -> Sparse:
    weights = query_weights(counts, _SCHEME, model.weights)
    return sparse.with_values(counts, weights.astype(np.float32))


class Lsa(Latent):
    """The cosine of query and document, both projected on the largest singular vectors."""

    @staticmethod
    def fit(counts: Matrix, options: Json, context: Context) -> Fit:
        weights = tfidf(counts, _SCHEME, n_jobs=context.threads).values
        weights = sparse.with_values(weights, weights.data.astype(np.float32))
        axes, _ = singular_vectors(weights, options["dim"], context)
        return Fit(model_of(counts, axes, context), Points.of(sparse.transposed(weights) @ axes))

    @staticmethod
    def project(model: Model, counts: Sparse, lengths: Integers, options: Json) -> Array:
        weights = unit(sparse.with_values(counts, query_weights(counts, _SCHEME, model.weights)))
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
