"""The rankings that match a query's own words: BM25, and the cosine of tf-idf weights.

Both read the raw counts of the segments, and apply the idf and the lengths as they search.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from vsm import weighting
from vsm._native import intern, maxscore
from vsm._native.maxscore import Impacts, SegmentReader
from vsm._support import parallel, tuning
from vsm._support.arrays import offsets_of
from vsm._support.parallel import Cache, Context
from vsm._support.types import Array, Floats, Ids, Integers
from vsm.search.documents import Documents, Hits
from vsm.vectors.items import Found

# Each word of a query, with its count or with any other weight above 0.
Query: TypeAlias = Mapping[str, float]

_Weights: TypeAlias = tuple[Floats, Floats]

_BATCH = 64  # the most queries in one task

# BM25's block bounds are computed again once the mean length has changed by this factor.
_DRIFT = 1.05


class _Plan(NamedTuple):
    """Some queries, ready for the kernels."""

    words: list[str]  # the distinct words of them all
    ids: list[Ids]  # the words' ids in each part
    frequencies: Integers
    offsets: Integers  # query q has the terms from offsets[q] up to offsets[q + 1]
    terms: Ids  # positions in `words`, from the rarest word of a query to its commonest
    weights: Floats
    limits: Floats  # an upper bound on what each term adds to a score


class _Lexical:
    """Scores a document by a sum over the query's words of the word's weight × its impact there."""

    _slope = 0.0

    def __init__(self, documents: Documents) -> None:
        self._documents, self._built = documents, Cache()

    def _weigh(self, counts: Floats, frequencies: Integers, queries: Integers) -> _Weights:
        """Return the weight and the limit of each term, given its count, its df and its query."""
        raise NotImplementedError

    def _impacts(self) -> list[Impacts]:
        """Return the impacts of each part."""
        raise NotImplementedError

    def prepare(self, context: Context) -> None:
        """Compute the block bounds of all common words, which searches otherwise do on demand."""
        tasks = []
        for part, impacts in zip(self._documents.parts, self._impacts(), strict=True):
            if part.segment.size >= tuning.FEW_DOCUMENTS:
                frequencies = np.diff(part.segment.checked().arrays[2])
                common = frequencies > part.segment.size // tuning.COMMON_WORD
                tasks += [(impacts, word) for word in np.flatnonzero(common).tolist()]
        context.run(lambda task: task[0].bounds(task[1]), tasks)

    def _plan(self, queries: Sequence[Query]) -> _Plan:
        words = sorted(set(chain.from_iterable(queries)))
        ids, frequencies = self._documents.look_up(intern.pack(words))
        sizes = np.fromiter(map(len, queries), np.int64, len(queries))
        place = dict(zip(words, range(len(words)), strict=True))
        terms = np.fromiter(map(place.__getitem__, chain.from_iterable(queries)), np.int32)
        counts = np.fromiter(chain.from_iterable(query.values() for query in queries), np.float64)
        # The order of the words decides how a sum is rounded, so it depends on nothing but the
        # documents that remain.
        owners = np.arange(len(queries)).repeat(sizes)
        order = np.lexsort((terms, frequencies[terms], owners))
        terms = terms[order]
        weights = self._weigh(counts[order], frequencies[terms], owners)
        return _Plan(words, ids, frequencies, offsets_of(sizes), terms, *weights)

    def _readers(
        self, plan: _Plan, excluded: list[Array | None] | None = None
    ) -> list[SegmentReader]:
        """Return a reader for each part. Only those with `excluded` bitmaps get block bounds."""
        documents, readers = self._documents, []
        common = (plan.frequencies > len(documents) // tuning.COMMON_WORD).view(np.uint8)
        for i, impacts in enumerate(self._impacts()):
            bounded = excluded and documents.parts[i].segment.size >= tuning.FEW_DOCUMENTS
            skipped, first = excluded[i] if excluded else None, documents.first_slots[i]
            ids, flags = plan.ids[i], common if bounded else None
            readers.append(SegmentReader(impacts, self._slope, ids, flags, skipped, first))
        return readers

    def _excluded(self, mask: Array | None) -> list[Array | None]:
        """Return a bitmap for each part, of the documents that cannot be hits."""
        documents = self._documents
        return [
            part.bits if mask is None else part.excluded(mask[first:][: part.size])
            for part, first in zip(documents.parts, documents.first_positions, strict=False)
        ]

    def _found(self, queries: Sequence[Query], k: int, excluded: list[Array | None]) -> Found:
        plan = self._plan(queries)
        search = maxscore.Search(tuning.VECTOR_LEVEL, tuning.SWEEP_COST)
        slots, scores, sizes = search.run(
            self._readers(plan, excluded), plan.offsets, plan.terms, plan.weights, plan.limits, k
        )
        return Found(self._documents.positions(slots), scores, offsets_of(sizes))

    def top(self, query: Query, k: int, mask: Array | None) -> Found:
        """Return the positions and the scores of one query's k best documents."""
        return self._found([query], k, self._excluded(mask))

    def search(
        self, queries: Sequence[Query], k: int, mask: Array | None, context: Context
    ) -> list[Hits]:
        """Return the k best documents for each query, among those that score above 0."""
        excluded = self._excluded(mask)

        def search_batch(batch: slice) -> list[Hits]:
            # Listing hits needs the GIL, so it is best done while other threads are searching.
            return self._documents.hits(self._found(queries[batch], k, excluded))

        if len(queries) == 1:
            return search_batch(slice(0, 1))
        size = min(_BATCH, 1 + tuning.GRAIN // (8 * k), math.ceil(len(queries) / context.threads))
        found = context.map(search_batch, parallel.spans(len(queries), size), "searching")
        return list(chain.from_iterable(found))

    def scores(self, query: Query) -> Floats:
        """Return the score of the document at each position."""
        plan, scores = self._plan([query]), [np.zeros(0)]
        for part, reader in zip(self._documents.parts, self._readers(plan), strict=True):
            reader.add_scores(plan.terms, plan.weights, sums := np.zeros(part.segment.size))
            scores.append(part.kept(sums))
        return np.concatenate(scores)

    def shares(self, query: Query, position: int) -> dict[str, float]:
        """Return what each word of the query adds to a document's score, the commonest first."""
        plan, (i, document) = self._plan([query]), self._documents.locate(position)
        postings = self._documents.parts[i].segment.postings
        counts = postings.counts_in(document, plan.ids[i][plan.terms])
        shares = plan.weights * self._readers(plan)[i].impacts_of(counts, document)
        order = np.lexsort((plan.terms, -plan.frequencies[plan.terms]))
        return {plan.words[plan.terms[term]]: float(shares[term]) for term in order}


class Bm25(_Lexical):
    """The sum of the query words' BM25 weights. A repeated query word counts each time.

    A word's weight is its idf, and its impact is count / (count + base + slope × length).
    """

    def __init__(self, documents: Documents, k1: float, b: float) -> None:
        super().__init__(documents)
        self._key, self._base = (k1, b), k1 * (1 - b)
        self._slope = k1 * b / (documents.mean_length or 1)

    def _weigh(self, counts: Floats, frequencies: Integers, queries: Integers) -> _Weights:
        weights = counts * weighting.bm25_idf(frequencies, len(self._documents))
        return weights, weights  # no impact is above 1

    def _impacts(self) -> list[Impacts]:
        found = []
        for segment, *_ in self._documents.parts:
            impacts = segment.bm25.get(self._key)
            if not (impacts and impacts.slope / _DRIFT <= self._slope <= impacts.slope * _DRIFT):
                impacts = Impacts(segment.postings, self._base, self._slope)
                segment.bm25[self._key] = impacts
            found.append(impacts)
        return found


class TfIdf(_Lexical):
    """The cosine of the query's and the document's textbook weights.

    The length of a document's vector depends on every idf. So the first search after a change
    takes one pass over all the postings to compute those lengths.
    """

    def _weigh(self, counts: Floats, frequencies: Integers, queries: Integers) -> _Weights:
        idf = weighting.idf(frequencies, len(self._documents))
        weights = np.log10(1 + counts) * idf
        lengths = np.sqrt(np.bincount(queries, weights**2))[queries]
        unit = weights / np.where(lengths > 0, lengths, 1)
        return unit * idf, unit  # idf × impact is an entry of a unit vector too

    def _impacts(self) -> list[Impacts]:
        return self._built.get("impacts", self._measure)

    def _measure(self) -> list[Impacts]:
        documents, found = self._documents, []
        # Once every part is checked, none has to check the words that are looked up in it.
        checked = [part.segment.checked() for part in documents.parts]
        for part, postings in zip(documents.parts, checked, strict=True):
            text, bounds, starts, *_ = part.segment.arrays
            idf = weighting.idf(documents.look_up((text, bounds))[1], len(documents))
            squares = np.zeros(part.segment.size)
            for words in parallel.ranges(starts, 16 * tuning.GRAIN):
                maxscore.add_squares(postings, words.start, idf[words], squares)
            squares[part.removed] = 0
            scales = np.divide(1, np.sqrt(squares), out=squares, where=squares > 0)
            found.append(Impacts(postings, 0, 0, scales))
        return found
