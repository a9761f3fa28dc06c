"""The ranking "best". docs/formulas.md defines it, and bench/ranking.py compares its weights.

1. Each word of the query also stands for the words that are spelled like it.
2. BM25 of all those words picks a pool of 100 documents. No later step reads any other document.
3. The pool is scored again, by where the words stand and by an SVD. The rest stay behind it.

Nothing here calls BLAS, whose rounding could depend on the threads or tell equal documents apart.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import scipy.sparse

from vsm import weighting
from vsm._native import intern, placement
from vsm._support import parallel, sparse
from vsm._support.arrays import highest, offsets_of
from vsm._support.parallel import Context, lazy
from vsm._support.types import Array, Floats, Integers, Sparse
from vsm.matrix import Matrix
from vsm.search import fields
from vsm.search.documents import Hits
from vsm.search.latent import Fit, Latent, Model, as_points, singular_vectors
from vsm.search.lexical import Bm25, Query
from vsm.text.fragments import Speller
from vsm.text.tokenizer import Tokenizer
from vsm.vectors.items import Found, unit

PART_OF_NAME = 0.5  # the count in a query of each part of a name such as getUserName

_POOL = 100  # the documents that are scored again
_NEIGHBOURS = 10
_SHARPNESS = 8  # a document whose score is lower by 1/8 has 1/e of the weight in the feedback
_VARIANT = 0.5  # the most that another spelling counts for, if the query's own is in the documents
_LEAST_VARIANT = 0.5  # the lowest similarity of such a spelling
_LEAST_CORRECTION = 0.7  # the same for an unknown word, as a share of the highest similarity
_CORRECTION = 0.75  # what a word that is one slip away counts for, since the typed one may be right
_DOCUMENTS_PER_COMPONENT = 5  # with more components, the SVD would only repeat the words
_MAX_ENERGY = 0.5  # keeps the LSA score from drowning the words of a repetitive collection
_SHORTEST = 0.01  # a shorter projection of a unit vector has no direction to speak of

# These limits bound the cost of a large collection and of a long query.
_FITTED_DOCUMENTS = 50_000
_FITTED_WORDS = 50_000
_SPELLED_WORDS = 32  # only the longest words of a query stand for others


class Mixture(NamedTuple):
    """The weight of each kind of evidence beside BM25. A weight of 0 turns it off."""

    latent: float = 4.0
    placement: float = 0.5
    feedback: float = 2.0


class Typed(dict[str, float]):
    """A query that has its words from before stemming, since a slip can change where that cuts."""

    def __init__(self, counts: Query, text: str, tokenizer: Tokenizer) -> None:
        super().__init__(counts)
        stems = tokenizer._stems(tokenizer._split(text, tokenizer._scanner))
        self.words, self.stem = {stem: word for word, stem in stems.items()}, tokenizer._stem


class _Terms(NamedTuple):
    """A query's words, and the terms of the documents that they stand for."""

    words: list[str]
    weights: Floats  # of each word
    terms: list[str]
    spelling: Sparse  # CSR words × terms: how much one of the term counts as one of the word
    exact: Floats  # each term's BM25 weight in the query as typed, or zeros if that is misspelt
    expanded: Query  # the terms, as a query for BM25
    vector: Array  # the query's projection


class Best(Latent):
    """BM25 of words and of their other spellings, and then the best documents inform each other."""

    recipe = Mixture()

    @lazy
    def _lengths(self) -> Integers:
        return self._documents.lengths()

    @lazy
    def _scale(self) -> int:
        """What one token adds to a count or a length, in a field of weight 1."""
        return fields.scale(self._options.get("weights", {}))

    @lazy
    def _bm25(self) -> Bm25:
        return Bm25(self._documents, self._options["k1"], self._options["b"])

    @lazy
    def _speller(self) -> Speller:
        """It knows the words that the documents have now, the commonest first."""
        parts = (intern.unpack(*part.segment.arrays[:2]) for part in self._documents.parts)
        words = sorted(dict.fromkeys(chain.from_iterable(parts)))
        order = highest(self._documents.frequencies(words), len(words), 1)
        return Speller([words[i] for i in order.tolist()])

    def _unit_weights(self, model: Model, counts: Sparse, lengths: Integers) -> Sparse:
        """Return the BM25 weights of documents × words, with each row scaled to length 1."""
        k1, b = self._options["k1"], self._options["b"]
        half = weighting.bm25_half_saturation(lengths, model.mean_length, k1, b)
        saturated = counts.data / (counts.data + half.repeat(np.diff(counts.indptr)))
        return unit(sparse.with_values(counts, saturated * model.weights[counts.indices]))

    def _fit(self, counts: Matrix, context: Context) -> Fit:
        rows, size = sparse.transposed(counts.values), counts.shape[1]
        lengths, totals = self._lengths, sparse.sums(rows, context)[1]
        df = np.bincount(rows.indices, minlength=len(totals))
        # A word that repeats within documents tends to be their topic.
        weights = weighting.bm25_idf(df, size) * np.sqrt((totals + 1) / (df + 0.5))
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
        self._bm25.prepare(context)
        self.spellings({})

    def _corrections(self, query: Query, word: str) -> list[str]:
        """Return the documents' terms that are one slip away from what was typed for a word."""
        if isinstance(query, Typed):
            return self._speller.known(query.stem(self._speller.slips(query.words.get(word, word))))
        return self._speller.known(self._speller.slips(word))

    def _stand_ins(self, query: Query) -> dict[str, dict[str, float]]:
        """Return the terms that each word stands for, and how much each counts. Some have none."""
        words = sorted(query, key=lambda word: (-len(word), word))
        frequencies = self._documents.frequencies(words)
        found = {word: {word: 1.0} for word, df in zip(words, frequencies, strict=True) if df}
        spelled = [word for word in words[:_SPELLED_WORDS] if not word.isdigit()]
        unknown = (word for word in spelled if word not in found)
        corrected = {word: terms for word in unknown if (terms := self._corrections(query, word))}
        alike = self._speller.alike(spelled, found, corrected)
        for word, similar in zip(spelled, alike, strict=True):
            if word in found:
                scale, least = _VARIANT, _LEAST_VARIANT
            elif word in corrected:
                # One slip is far likelier than several, so no other spelling can compete.
                similar |= dict.fromkeys(corrected[word], 1)
                scale, least = _CORRECTION, 1
            else:
                closest = max(similar.values(), default=0) or 1
                scale, least = 1 / closest, _LEAST_CORRECTION * closest
            near = {
                term: scale * similarity**2
                for term, similarity in similar.items()
                if similarity >= least or (len(word) > 3 and word in term)
            }
            found[word] = near | found.get(word, {})
        return {word: found[word] for word in words if found.get(word)}

    def spellings(self, query: Query) -> dict[str, float]:
        """Return the query, with the documents' words that it stands for in place of its own."""
        spelled: dict[str, float] = {}
        for word, terms in self._stand_ins(query).items():
            for term, share in terms.items():
                spelled[term] = spelled.get(term, 0) + query[word] * share
        return spelled

    def _terms(self, query: Query) -> _Terms | None:
        """Weigh the words of a query, or return None if they stand for nothing."""
        model, stand_ins = self.fitted().model, self._stand_ins(query)
        terms = sorted(set(chain.from_iterable(stand_ins.values())))
        if not terms:
            return None
        columns = {term: i for i, term in enumerate(terms)}
        cells = [(row[term], columns[term]) for row in stand_ins.values() for term in sorted(row)]
        starts = offsets_of(np.array(list(map(len, stand_ins.values()))))
        spelling = scipy.sparse.csr_array((*zip(*cells, strict=True), starts), dtype=float)
        idf = weighting.bm25_idf(self._documents.frequencies(terms), len(self._documents))
        ids, closest = model.words._table.look_up(*intern.pack(terms)), _largest(spelling)[0]
        # A word has the weight of its closest term. The model lacks terms that were folded in.
        weights = np.where(ids >= 0, model.weights[ids], idf)[closest]
        weights *= [query[word] for word in stand_ins]
        exact = idf * np.floor([query.get(term, 0) for term in terms])
        exact *= all(word in columns for word in stand_ins if query[word] >= 1)
        expanded = dict(zip(terms, weights @ spelling / idf, strict=True))
        # The vector is not scaled to length 1 after the projection. So LSA counts for less in a
        # query that the space holds little of, and `energy` does the same for a whole collection.
        (inside,) = ((ids[closest] >= 0) & (ids[closest] < len(model.axes))).nonzero()
        vector = _product(weights[inside], model.axes[ids[closest[inside]]])
        vector *= min(model.energy, _MAX_ENERGY) / np.sqrt(np.square(weights).sum())
        return _Terms(list(stand_ins), weights, terms, spelling, exact, expanded, vector)

    def _half_saturation(self, positions: Integers) -> Floats:
        """Return a column with the count that has half of BM25's weight in each document."""
        lengths, k1, b = self._lengths[positions], self._options["k1"], self._options["b"]
        half = weighting.bm25_half_saturation(lengths, self._documents.mean_length, k1, b)
        return np.maximum(half[:, None], 1e-12)  # With a k1 of 0, it is 0.

    def _counts(self, terms: list[str], positions: Integers) -> Floats:
        """Return documents × terms, in units of the count that has half of BM25's weight."""
        documents, counts = self._documents, np.zeros((len(positions), len(terms)))
        for i, chosen, numbers in documents.split(positions):
            segment = documents.parts[i].segment
            ids = segment.find(intern.pack(terms))
            counts[chosen] = [segment.postings.counts_in(n, ids) for n in numbers.tolist()]
        return counts / self._half_saturation(positions)

    def _placement(self, query: _Terms, pool: Integers) -> Floats:
        """Return documents × terms: up to 1 for being near other words, and 1 for coming early.

        It is 0 for an index from a file that does not have the order of its words.
        """
        documents, found = self._documents, np.zeros((2, len(pool), len(query.terms)))
        if all(part.segment.has_sequences for part in documents.parts):
            words, shares = _largest(query.spelling.tocsc())
            for i, chosen, numbers in documents.split(pool):
                segment = documents.parts[i].segment
                ids = segment.find(intern.pack(query.terms))
                sequences = list(map(segment.sequence, numbers.tolist()))
                found[:, chosen] = placement.measure(sequences, ids, words, shares)
        near, early = found
        return np.asarray(near / (near + self._half_saturation(pool) / self._scale) + early)

    def _rescored(self, query: _Terms, pool: Integers) -> Floats:
        """Return the scores of the documents that BM25 has picked."""
        by_term, placed = self._counts(query.terms, pool), self._placement(query, pool)
        counts, lengths = by_term @ query.spelling.T, self._lengths[pool]
        ranked = np.sort(_bm25(counts, query.weights))
        vectors = unit(self.fitted().points.values[pool])
        similarity = np.square(np.maximum(np.einsum("ik,jk->ij", vectors, vectors), 0), dtype=float)
        outside = np.flatnonzero(similarity.diagonal() == 0)  # documents with no latent vector
        similarity[outside, outside] = 1

        # Document expansion (Tao, Wang, Mei and Zhai, 2006). Since counts saturate, this mostly
        # supplies the words that a document lacks.
        scores = _bm25(counts + _product(_neighbours(similarity), counts), query.weights)

        # Words count for more near each other, and at the start, where titles are. That says little
        # of a document which is hardly longer than the window, since all its words stand so.
        room = lengths / (lengths + 2 * placement.WINDOW * self._scale)
        scores += self.recipe.placement * room * _product(placed, query.weights @ query.spelling)
        scores /= ranked[-2:][0]  # the second best, because the very best may be the query's copy

        # The SVD tells subjects apart, but not the documents on one subject. So it counts for less
        # where BM25 has a clear winner.
        doubt = ranked[-_NEIGHBOURS:][0] / ranked[-1]

        # A cosine favours short documents, in which one word of the query is much of the whole.
        substance = np.sqrt(2 * lengths / (lengths + self._documents.mean_length))
        cosines = np.maximum(_product(vectors, query.vector), 0)
        scores += self.recipe.latent * doubt * substance * cosines

        # Feedback (Rocchio, 1971): a document gains by being like those that score well.
        trust = np.exp(_SHARPNESS * (scores - scores.max()))
        scores += self.recipe.feedback * doubt * _product(similarity, trust / trust.sum())

        # A look-up by name or title: the best match for the typed words is first if it has all.
        literal = _product(by_term / (by_term + 1) + self.recipe.placement * placed, query.exact)
        has_all = by_term[:, query.exact > 0].all(axis=1)
        is_first = has_all & (literal == literal.max()) & (literal > 0)
        return np.asarray(scores + is_first * scores.max())

    def _pool(self, query: _Terms) -> tuple[Integers, Floats, float]:
        """Return the pool's positions and scores, and what multiplies the BM25 of the others."""
        pool, first_scores, _ = self._bm25.top(query.expanded, _POOL, None)
        pool = np.sort(pool)
        scores = self._rescored(query, pool)
        # A power of 2 rounds nothing, so it makes no new ties.
        return pool, scores, 2 ** np.floor(np.log2(scores.min() / first_scores[-1] / 2))

    def search(
        self, queries: Sequence[Query], k: int, mask: Array | None, context: Context
    ) -> list[Hits]:
        self.fitted(context)

        def search_one(query: Query) -> tuple[Integers, Floats]:
            if not (terms := self._terms(query)):
                return np.zeros(0, np.int64), np.zeros(0)
            pool, scores, scale = self._pool(terms)
            best = highest(scores if mask is None else scores * mask[pool], k, scores.min())
            if len(best) == k or len(pool) < _POOL:
                return pool[best], scores[best]
            positions, first_scores, _ = self._bm25.top(terms.expanded, k, mask)
            rest = ~np.isin(positions, pool)
            behind = scale * first_scores[rest]
            return np.append(pool[best], positions[rest]), np.append(scores[best], behind)

        return self._documents.hits(Found.of(context.map(search_one, queries, "searching")))

    def shares(self, query: Query, position: int) -> dict[str, float]:
        """Divide a document's score among the query's words, in proportion to their BM25."""
        terms = self._terms(query)
        first_score = sum(self._bm25.shares(terms.expanded, position).values()) if terms else 0
        if not (terms and first_score):
            return {}
        pool, scores, scale = self._pool(terms)
        score = scores[pool == position] if position in pool else scale * first_score
        counts = terms.spelling @ self._counts(terms.terms, np.array([position]))[0]
        shares = terms.weights * counts / (counts + 1)
        return dict(zip(terms.words, (score * shares / shares.sum()).tolist(), strict=True))


def _largest(values: Sparse) -> tuple[Integers, Floats]:
    """Return the index and the value of the first largest cell in each line. None is empty."""
    lines = np.arange(len(values.indptr) - 1).repeat(np.diff(values.indptr))
    cells = np.lexsort((-values.data, lines))[values.indptr[:-1]]
    return values.indices[cells].astype(np.int64), values.data[cells]


def _product(left: Array, right: Array) -> Floats:
    """Return left @ right for vectors or matrices, without BLAS."""
    subscripts = "...i,ij->...j" if right.ndim == 2 else "...i,i->..."
    return np.asarray(np.einsum(subscripts, left, right, dtype=float))


def _bm25(counts: Floats, weights: Floats) -> Floats:
    """Return each document's score, given its row of counts in the units of `Best._counts`."""
    return _product(counts / (counts + 1), weights)


def _neighbours(similarity: Floats) -> Floats:
    """Return weights that average each document with its nearest others, by their similarity."""
    k = min(_NEIGHBOURS + 1, len(similarity))
    weights = similarity * (similarity >= np.partition(similarity, -k)[:, [-k]])
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
