"""The ranking "best". bench/ranking.py compares the weights of its parts.

A term t is a word or a fragment. Its weight is w = idf × √((total count + 1) / (df + 0.5)), and
in a query q = w × √count. In a document, x = count / (k1 (1 − b + b × length / mean length)).
BM25 is Σ q x / (x + 1), divided by the second-highest such sum.

1. Every document scores ½ BM25 of words + ½ BM25 of fragments + 8 E max(0, LSA). The SVD is that
   of the documents' w x / (x + 1) at length 1, and E is the share of the energy that it keeps, at
   most ½. LSA is the dot product of the document's projection, at length 1, with that of q / |q|.
2. Each of the best 100 adds to its x the mean x of itself and its 10 most similar among them,
   and is scored again (document expansion: Tao, Wang, Mei and Zhai, 2006). Since counts saturate,
   this mostly supplies the terms that a document lacks.
3. Each of them gains its mean similarity to the 100, which are weighted by exp(8 × score)
   (feedback: Rocchio, 1971).

The last two steps only add to a score, so the documents that they skip stay behind the others.
Nothing here calls BLAS, whose rounding could depend on the threads or tell equal documents apart.

The fragments have four characters, and no postings. Each segment lists which of its words have each
fragment, and a search adds up the postings of those words.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse

from vsm import weighting
from vsm._native import intern
from vsm._support import parallel, sparse
from vsm._support.parallel import Context, lazy
from vsm._support.types import Array, Floats, Integers, Packed, Sparse
from vsm.matrix import Matrix
from vsm.search.documents import Documents
from vsm.search.latent import Fit, Latent, Model, as_points, highest, singular_vectors
from vsm.search.lexical import Query
from vsm.search.segments import Segment
from vsm.text.fragments import count_fragments
from vsm.vectors.items import unit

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


# Three arrays: the term, the document's position and the count of each cell that is not 0. The
# cells of one document are in the order of the terms.
_Matches: TypeAlias = tuple[Array, ...]


class Mixture(NamedTuple):
    """The weight of each kind of evidence. A weight of 0 turns it off."""

    fragments: float = 0.5  # their share of the BM25 score; whole words have the rest
    latent: float = 8.0
    neighbours: float = 1.0
    feedback: float = 1.0


def _tables(segment: Segment) -> tuple[Sparse, intern.WordTable, Sparse]:
    """Return a segment's CSR words × documents, its fragments, and its CSR fragments × words."""

    def derive() -> tuple[Sparse, intern.WordTable, Sparse]:
        counts, table = segment.counts(), intern.WordTable()
        spellings = count_fragments(intern.unpack(*segment.arrays[:2]), table)
        postings = sparse.with_values(counts, counts.data.astype(np.float32))
        return postings, table, sparse.in_layout(sparse.transposed(spellings), "csr")

    return segment.derived.get("terms", derive)


def _matches(documents: Documents, terms: Packed, are_fragments: bool) -> _Matches:
    """Return the counts of some words, or of some fragments, in the documents that have them."""
    pieces = []
    for part, first in zip(documents.parts, documents.first_positions, strict=False):
        postings, fragments, spellings = _tables(part.segment)
        ids = fragments.look_up(*terms) if are_fragments else part.segment.find(terms)
        (known,) = (ids >= 0).nonzero()
        counts = spellings[ids[known]] @ postings if are_fragments else postings[ids[known]]
        if len(part.removed):
            counts = counts[:, part.numbers()]
        positions = counts.indices.astype(np.int64) + first
        pieces.append((known.repeat(np.diff(counts.indptr)), positions, counts.data))
    return tuple(map(np.concatenate, zip(*pieces, strict=True)))


def _term_weights(df: Array, totals: Array, n_documents: int) -> Floats:
    """Return idf × √burstiness. A term that repeats within documents tends to be their topic."""
    return np.asarray(weighting.bm25_idf(df, n_documents) * np.sqrt((totals + 1) / (df + 0.5)))


class _Terms(NamedTuple):
    """The words of a query, or their fragments, and the BM25 scores that they give."""

    spelling: Sparse  # how often each of the query's words has each term
    matches: _Matches
    weights: Floats  # of each term
    scores: Floats  # of each document


class _Working(NamedTuple):
    """The scores for a query, with what `shares` needs to divide them among its words."""

    scores: Floats
    terms: list[_Terms]
    latent: Floats  # the LSA score of each document
    pool: Integers  # sorted
    borrowing: Sparse  # how much of each pool document's counts each of them borrows
    feedback: Floats  # what each pool document has gained


class Best(Latent):
    """BM25 of words and fragments, and LSA, and then the best documents inform each other."""

    recipe = Mixture()

    @lazy
    def _lengths(self) -> Integers:
        return self._documents.lengths()

    @lazy
    def _half_saturation(self) -> Floats:
        """The count at which a term has half of its weight, in each document."""
        k1, b = self._options["k1"], self._options["b"]
        return weighting.bm25_half_saturation(self._lengths, self._documents.mean_length, k1, b)

    def _unit_weights(self, model: Model, counts: Sparse, lengths: Integers) -> Sparse:
        """Return the BM25 weights of documents × words, with each row scaled to length 1."""
        k1, b = self._options["k1"], self._options["b"]
        half = weighting.bm25_half_saturation(lengths, model.mean_length, k1, b)
        saturated = counts.data / (counts.data + half.repeat(np.diff(counts.indptr)))
        return unit(sparse.with_values(counts, saturated * model.weights[counts.indices]))

    def _fit(self, counts: Matrix, context: Context) -> Fit:
        rows, size = sparse.transposed(counts.values), counts.shape[1]
        lengths, totals = self._lengths, sparse.sums(rows, context)[1]
        weights = _term_weights(np.bincount(rows.indices, minlength=len(totals)), totals, size)
        model = Model(counts.rows, weights, np.zeros(0), float(lengths.mean()))

        # The words come commonest first, so the first columns are those worth keeping.
        sample = np.flatnonzero(lengths)
        if len(sample) > _FITTED_DOCUMENTS:
            sample = np.sort(np.random.default_rng(0).choice(sample, _FITTED_DOCUMENTS, False))
        fitted = self._unit_weights(model, rows[sample], lengths[sample])[:, :_FITTED_WORDS]
        fitted = sparse.transposed(sparse.canonical_in_place(fitted.astype(np.float32)))
        k = max(1, min(2 * self._options["dim"], len(sample) // _DOCUMENTS_PER_COMPONENT))
        axes, s = singular_vectors(fitted, k, context)
        # Component i has the weight 1 − i / k in a dot product. That is the mean over all the
        # numbers of components up to k, so no single number has to suit every collection.
        taper = np.sqrt(1 - np.arange(len(s), dtype=np.float32) / np.float32(k))
        energy = min(float(np.square(s, dtype=np.float64).sum()) / len(sample), 1)
        model = model._replace(axes=axes * taper, energy=energy)

        vectors = np.empty((size, len(s)), np.float32)

        def project(span: slice) -> None:
            vectors[span] = self._project(model, rows[span], lengths[span])

        context.run(project, parallel.ranges(rows.indptr))
        return Fit(model, as_points(vectors))

    def _project(self, model: Model, counts: Sparse, lengths: Integers) -> Array:
        weights = self._unit_weights(model, counts, lengths)[:, : len(model.axes)]
        vectors = np.asarray(weights.astype(np.float32) @ model.axes)
        vectors[np.linalg.norm(vectors, axis=1) < _SHORTEST] = 0
        return vectors

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        for segment, *_ in self._documents.parts:
            _tables(segment)
            segment.by_document()

    def scores(self, query: Query) -> Floats:
        return self.work(query).scores

    def work(self, query: Query) -> _Working:
        """Take the three steps for a query of known words."""
        terms = self._match(query)
        projected = self._project_query(query)[1].sum(axis=0)
        latent = np.maximum(self.fitted().points.scores(projected), 0)
        scores = latent + terms[0].scores + terms[1].scores

        pool = np.sort(highest(scores, _POOL))
        similarity = self._similarity(pool)
        borrowing = self.recipe.neighbours * _neighbours(similarity)
        scores[pool] = latent[pool]
        for each in terms:
            scores[pool] += self._expanded(each, pool, borrowing).sum(axis=1)

        trust = np.exp(_SHARPNESS * (scores[pool] - scores[pool].max()))
        feedback = self.recipe.feedback * (similarity * (trust / trust.sum())).sum(axis=1)
        scores[pool] += feedback
        return _Working(scores, terms, latent, pool, borrowing, feedback)

    def _match(self, query: Query) -> list[_Terms]:
        """Return BM25 for the query's sorted words, and for their fragments."""
        documents, words, table = self._documents, sorted(query), intern.WordTable()
        counts, share = np.array([query[word] for word in words], float), self.recipe.fragments
        identity = scipy.sparse.eye_array(len(words), format="csr")
        matches = _matches(documents, intern.pack(words), are_fragments=False)
        whole = self._bm25(counts, identity, matches, 1 - share)
        chosen = np.sort(np.argsort(-whole.weights, kind="stable")[:_SPELLED_WORDS])
        spelling = count_fragments([words[i] for i in chosen], table)
        if len(chosen) < len(words):
            spelling = identity[:, chosen] @ spelling
        matches = _matches(documents, table.packed(), are_fragments=True)
        return [whole, self._bm25(counts, spelling, matches, share)]

    def _bm25(self, counts: Floats, spelling: Sparse, matches: _Matches, share: float) -> _Terms:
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

    def _project_query(self, query: Query) -> tuple[Array, Floats]:
        """Return the model's ids of the query's words, and the part of its vector from each.

        The vector is not scaled to length 1 after the projection. So LSA counts for less in a query
        that the space holds little of, and `energy` does the same for a whole collection.
        """
        model = self.fitted().model
        counts = model.query_counts([query])
        weights = np.sqrt(counts.data) * model.weights[counts.indices]
        length = float(np.sqrt(np.square(weights).sum())) or 1
        weights *= self.recipe.latent * min(model.energy, _MAX_ENERGY) / length
        ids = counts.indices[counts.indices < len(model.axes)]
        return ids, weights[: len(ids), None] * model.axes[ids]

    def _similarity(self, pool: Integers) -> Floats:
        """Return the geometric mean of two cosines for each pair: of the words, and of LSA."""
        model, points = self.fitted()
        counts = model.document_counts(self._documents, pool)
        rows = self._unit_weights(model, counts, self._lengths[pool])
        # Dropping the empty columns keeps the product's cost independent of the vocabulary.
        used, columns = np.unique(rows.indices, return_inverse=True)
        rows = sparse.assemble(rows.data, columns, rows.indptr, (len(pool), len(used)), "csr")
        vectors = unit(points.values[pool])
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
        # Counts are borrowed relative to their document's length. With a k1 of 0, the divisor is 0.
        counts /= np.maximum(self._half_saturation[pool, None], 1e-12)
        counts += borrowing @ counts
        return np.asarray(counts / (counts + 1) * terms.weights)

    def _shares(self, query: Query, position: int) -> dict[str, float]:
        """Divide a fragment's score among the words that have it, and feedback in proportion."""
        (model, points), work, words = self.fitted(), self.work(query), sorted(query)
        pool, borrowing, gain = work.pool, work.borrowing, 1.0
        if position in pool:
            row = int(pool.searchsorted(position))
            gain = work.scores[position] / (work.scores[position] - work.feedback[row])
        else:
            pool, borrowing, row = np.array([position]), scipy.sparse.csr_array((1, 1)), 0
        counts, lexical = np.array([query[word] for word in words]), np.zeros(len(words))
        for terms in work.terms:
            scores = self._expanded(terms, pool, borrowing)[row]
            lexical += counts * (terms.spelling @ (scores / (counts @ terms.spelling)))
        shares = dict(zip(words, lexical, strict=True))
        if work.latent[position]:
            ids, parts = self._project_query(query)
            for i, part in zip(ids, parts * unit(points.values[[position]]), strict=True):
                shares[model.words[i]] += part.sum()
        return {word: float(gain * share) for word, share in shares.items()}


def _neighbours(similarity: Floats) -> Sparse:
    """Return weights that average each document with its nearest others, by their similarity."""
    k = min(_NEIGHBOURS + 1, len(similarity))
    weights = similarity * (similarity >= np.partition(similarity, -k)[:, [-k]])
    return scipy.sparse.csr_array(weights / weights.sum(axis=1, keepdims=True))
