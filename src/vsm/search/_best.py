"""The ranking "best". docs/ranking.md has its formulas, and bench/ranking.py chooses its recipe.

1. Every document gets BM25 for the query's words and for their fragments, and an LSA score.
2. Each of the best documents borrows counts from its nearest neighbours among them, and is scored
   again (document expansion: Tao, Wang, Mei and Zhai, 2006).
3. Each of them gains by its similarity to the very best (feedback: Rocchio, 1971).

The last two steps only add to a score, so the documents that they skip stay behind the others.
Nothing here calls BLAS, whose rounding could depend on the threads or tell equal documents apart.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from vsm._base.cache import lazy
from vsm._base.types import Array, Floats, Integers, Json, Sparse
from vsm._runtime import parallel
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.matrix.labelled import Matrix
from vsm.search import _terms
from vsm.search._documents import Documents
from vsm.search._latent import Latent
from vsm.search._lexical import Query
from vsm.search._space import Fit, Model, Points, highest, singular_vectors
from vsm.similarity.unit import unit
from vsm.weighting import formulas


class Mixture(NamedTuple):
    """The weight of each kind of evidence. A weight of 0 turns it off."""

    fragments: float = 0.5  # their share of the BM25 score; whole words have the rest
    latent: float = 8.0
    neighbours: float = 1.0
    feedback: float = 1.0


_POOL = 100  # the documents that are scored again
_NEIGHBOURS = 10
_SHARPNESS = 8  # a document whose score is lower by 1/8 has 1/e of the weight in the feedback
_DOCUMENTS_PER_COMPONENT = 5  # with more components, the SVD would only repeat the words
_MAX_ENERGY = 0.5  # keeps the LSA score from drowning the words of a repetitive collection
_SHORTEST = 0.01  # a shorter projection of a unit vector has no direction to speak of

# These limits bound the cost of a large collection and of a long query.
_FITTED_DOCUMENTS = 50_000
_FITTED_WORDS = 50_000
_SPELLED_WORDS = 64  # the query's words whose fragments count


def _term_weights(df: Array, totals: Array, n_documents: int) -> Floats:
    """Return idf × √burstiness. A term that repeats within documents tends to be their topic."""
    return np.asarray(formulas.bm25_idf(df, n_documents) * np.sqrt((totals + 1) / (df + 0.5)))


def _unit_weights(model: Model, counts: Sparse, lengths: Integers, options: Json) -> Sparse:
    """Return the BM25 weights of documents × words, with each row scaled to length 1."""
    half = formulas.bm25_half_saturation(lengths, model.mean_length, options["k1"], options["b"])
    saturated = counts.data / (counts.data + half.repeat(np.diff(counts.indptr)))
    return unit(_sparse.with_values(counts, saturated * model.weights[counts.indices]))


class _Terms(NamedTuple):
    """The words of a query, or their fragments, and the BM25 scores that they give."""

    spelling: Sparse  # how often each of the query's words has each term
    matches: _terms.Matches
    weights: Floats  # of each term
    scores: Floats  # of each document


class _Working(NamedTuple):
    """The scores for a query, with what `shares` needs to divide them among its words."""

    scores: Floats
    words: list[str]
    terms: list[_Terms]
    latent: Floats  # the LSA score of each document
    pool: Integers  # sorted
    borrowing: Sparse  # how much of each pool document's counts each of them borrows
    feedback: Floats  # what each pool document has gained


class Best(Latent):
    """BM25 of words and fragments, and LSA, and then the best documents inform each other."""

    def __init__(
        self, documents: Documents, fit: Fit | None, options: Json, recipe: Mixture | None = None
    ) -> None:
        super().__init__(documents, fit, options)
        self._recipe = recipe or Mixture()

    @lazy
    def _half_saturation(self) -> Floats:
        """The count at which a term has half of its weight, in each document."""
        documents, k1, b = self._documents, self._options["k1"], self._options["b"]
        return formulas.bm25_half_saturation(documents.lengths(), documents.mean_length, k1, b)

    @staticmethod
    def fit(counts: Matrix, options: Json, context: Context) -> Fit:
        rows, size = _sparse.transposed(counts.values), counts.shape[1]
        sums, totals = _sparse.sums(rows, context)
        lengths = sums.astype(np.int64)
        weights = _term_weights(np.bincount(rows.indices, minlength=len(totals)), totals, size)
        model = Model(counts.rows, weights, np.zeros(0), float(lengths.mean()))

        # The words come commonest first, so the first columns are those worth keeping.
        sample = np.flatnonzero(lengths)
        if len(sample) > _FITTED_DOCUMENTS:
            sample = np.sort(np.random.default_rng(0).choice(sample, _FITTED_DOCUMENTS, False))
        fitted = _unit_weights(model, rows[sample], lengths[sample], options)[:, :_FITTED_WORDS]
        fitted = _sparse.transposed(_sparse.adopt(fitted.astype(np.float32)))
        k = max(1, min(2 * options["dim"], len(sample) // _DOCUMENTS_PER_COMPONENT))
        axes, s = singular_vectors(fitted, k, context)
        # Component i has the weight 1 − i / k in a dot product. That is the mean over all the
        # numbers of components up to k, so no single number has to suit every collection.
        taper = np.sqrt(1 - np.arange(len(s), dtype=np.float32) / np.float32(k))
        energy = min(float(np.square(s, dtype=np.float64).sum()) / len(sample), 1)
        model = model._replace(axes=axes * taper, energy=energy)

        vectors = np.empty((size, len(s)), np.float32)

        def project(span: slice) -> None:
            vectors[span] = Best.project(model, rows[span], lengths[span], options)

        context.run(project, parallel.ranges(rows.indptr))
        return Fit(model, Points.of(vectors))

    @staticmethod
    def project(model: Model, counts: Sparse, lengths: Integers, options: Json) -> Array:
        weights = _unit_weights(model, counts, lengths, options)[:, : len(model.axes)]
        vectors = np.asarray(weights.astype(np.float32) @ model.axes)
        vectors[np.linalg.norm(vectors, axis=1) < _SHORTEST] = 0
        return vectors

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        _terms.prepare(self._documents)

    def scores(self, query: Query) -> Floats:
        return self.work(query).scores

    def work(self, query: Query) -> _Working:
        """Take the three steps for a query."""
        words, terms = self._match(query)
        projected = self._project_query(query)[1].sum(axis=0)
        latent = np.maximum(self._fitted().points.scores(projected), 0)
        scores = latent + terms[0].scores + terms[1].scores

        pool = np.sort(highest(scores, _POOL))
        similarity = self._similarity(pool)
        borrowing = self._recipe.neighbours * _neighbours(similarity)
        scores[pool] = latent[pool]
        for each in terms:
            scores[pool] += self._expanded(each, pool, borrowing).sum(axis=1)

        trust = np.exp(_SHARPNESS * (scores[pool] - scores[pool].max()))
        feedback = self._recipe.feedback * (similarity * (trust / trust.sum())).sum(axis=1)
        scores[pool] += feedback
        return _Working(scores, words, terms, latent, pool, borrowing, feedback)

    def _match(self, query: Query) -> tuple[list[str], list[_Terms]]:
        """Return the query's known words, and BM25 for them and for their fragments."""
        documents, words = self._documents, sorted(query)
        words = [words[i] for i in documents.frequencies(words).nonzero()[0].tolist()]
        counts, share = np.array([query[word] for word in words], float), self._recipe.fragments
        identity = scipy.sparse.eye_array(len(words), format="csr")
        whole = self._bm25(counts, identity, _terms.word_matches(documents, words), 1 - share)
        chosen = np.sort(np.argsort(-whole.weights, kind="stable")[:_SPELLED_WORDS])
        spelling, matches = _terms.fragment_matches(documents, [words[i] for i in chosen])
        if len(chosen) < len(words):
            spelling = identity[:, chosen] @ spelling
        return words, [whole, self._bm25(counts, spelling, matches, share)]

    def _bm25(
        self, counts: Floats, spelling: Sparse, matches: _terms.Matches, share: float
    ) -> _Terms:
        """Score the documents by some terms, on a scale where the second best has `share`.

        The very best would be a poor measure, since it may be a copy of the query.
        """
        (terms, positions, found), size = matches, len(self._documents)
        df = np.bincount(terms, minlength=spelling.shape[1])
        totals = np.bincount(terms, found, spelling.shape[1])
        weights = np.sqrt(counts @ spelling) * _term_weights(df, totals, size)
        cells = weights[terms] * found / (found + self._half_saturation[positions])
        scores = np.bincount(positions, cells, size)
        first = scores.argmax()
        scale = share / (np.delete(scores, first).max(initial=0) or scores[first])
        return _Terms(spelling, matches, weights * scale, scores * scale)

    def _project_query(self, query: Query) -> tuple[list[str], Floats]:
        """Return the query's words in the latent space, with the part of its vector from each.

        The vector is not scaled to length 1 after the projection. So LSA counts for less in a query
        that the space holds little of, and `energy` does the same for a whole collection.
        """
        model = self._fitted().model
        words, counts = model.rows([query])
        weights = np.sqrt(counts.data) * model.weights[counts.indices]
        weights *= self._recipe.latent * min(model.energy, _MAX_ENERGY) / (_length(weights) or 1)
        kept = int(counts.indices.searchsorted(len(model.axes)))
        return words[:kept], weights[:kept, None] * model.axes[counts.indices[:kept]]

    def _similarity(self, pool: Integers) -> Floats:
        """Return the geometric mean of two cosines for each pair: of the words, and of LSA."""
        counts, lengths = _terms.rows(self._documents, pool, self._fitted().model.words)
        rows = _unit_weights(self._fitted().model, counts, lengths, self._options)
        # Dropping the empty columns keeps the product's cost independent of the vocabulary.
        used, columns = np.unique(rows.indices, return_inverse=True)
        rows = _sparse.assemble(rows.data, columns, rows.indptr, (len(pool), len(used)), "csr")
        vectors = unit(self._fitted().points.take(pool))
        latent = np.maximum(np.einsum("ik,jk->ij", vectors, vectors), 0)
        similarity: Floats = np.sqrt((rows @ rows.T).toarray() * latent)
        outside = np.flatnonzero(similarity.diagonal() == 0)  # documents with no latent vector
        similarity[outside, outside] = 1
        return similarity

    def _expanded(self, terms: _Terms, pool: Integers, borrowing: Sparse) -> Floats:
        """Return what each term adds to each pool document's score, with the borrowed counts."""
        places = np.full(len(self._documents), -1, np.int32)
        places[pool] = np.arange(len(pool))
        ids, positions, found = terms.matches
        cells = np.flatnonzero(places[positions] >= 0)
        counts = np.zeros((len(pool), len(terms.weights)))
        counts[places[positions[cells]], ids[cells]] = found[cells]
        # Counts are borrowed relative to the lender's length. With a k1 of 0, the divisor is 0.
        counts /= np.maximum(self._half_saturation[pool, None], 1e-12)
        counts += borrowing @ counts
        return np.asarray(counts / (counts + 1) * terms.weights)

    def _shares(self, query: Query, position: int) -> dict[str, float]:
        """Divide a fragment's score among the words that have it, and feedback in proportion."""
        work = self.work(query)
        pool, borrowing, gain = work.pool, work.borrowing, 1.0
        if position in pool:
            row = int(pool.searchsorted(position))
            gain = work.scores[position] / (work.scores[position] - work.feedback[row])
        else:
            pool, borrowing, row = np.array([position]), scipy.sparse.csr_array((1, 1)), 0
        counts, lexical = np.array([query[word] for word in work.words]), np.zeros(len(work.words))
        for terms in work.terms:
            scores = self._expanded(terms, pool, borrowing)[row]
            lexical += counts * (terms.spelling @ (scores / (counts @ terms.spelling)))
        shares = dict(zip(work.words, lexical, strict=True))
        if work.latent[position]:
            words, parts = self._project_query(query)
            direction = unit(self._fitted().points.take(np.array([position])))[0]
            for word, share in zip(words, (parts * direction).sum(axis=1), strict=True):
                shares[word] = shares.get(word, 0) + share
        return {word: float(gain * share) for word, share in shares.items()}


def _length(vector: Floats) -> float:
    return float(np.sqrt(np.square(vector).sum()))


def _neighbours(similarity: Floats) -> Sparse:
    """Return weights that average each document with its nearest others, by their similarity."""
    k = min(_NEIGHBOURS + 1, len(similarity))
    weights = similarity * (similarity >= np.partition(similarity, -k)[:, [-k]])
    return scipy.sparse.csr_array(weights / weights.sum(axis=1, keepdims=True))
