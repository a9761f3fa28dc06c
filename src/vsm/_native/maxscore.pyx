"""Exact top-k search in postings of raw counts, by BM25 or by the cosine of tf-idf weights.

A score is the sum over the query's words of weight × impact. The weight holds the idf, and the
impact depends on the count and on the document. Both are applied here, so postings stay valid when
other documents come and go. Words are added from the rarest to the commonest, in float64, so a
score has the same bits however the documents are divided into segments.

As in MaxScore (Turtle and Flood, 1995), most entries of the common words are never read:

1. The rare words are read in full, one window of documents at a time.
2. Each common word has a bound on its impact in each block of 32 documents. A document that the
   rare words found is looked up in the common words only while it can still reach the best k.
3. The documents that have only common words are tried only in blocks whose bounds allow a hit.
"""

cimport cython
from libc.math cimport log10
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from vsm._native.machine cimport add_scaled, prefetch, trailing_zeros
from vsm._native.postings cimport (
    BLOCK_BITS, COUNT_BITS, FULL, Block, Postings, count_bits, count_of, has_bit,
)

import numpy as np


cdef enum:
    WINDOW = 4096  # the sums of this many documents fit in the first-level cache
    BATCH = 128    # the candidates that are collected before they are scored

cdef double ALMOST_ONE = 1 - 1e-13
cdef double LOGS[FULL + 1]  # log10(1 + count)
cdef int small
for small in range(FULL + 1):
    LOGS[small] = log10(1 + small)


# ---- Impacts


cdef struct Formula:
    const double *scales      # for tf-idf, 1 / the length of each document's vector; else NULL
    const uint32_t *lengths
    double base, slope        # for BM25, k1 (1 − b) and k1 b / the mean length


cdef inline double damped(int64_t count) noexcept nogil:
    return LOGS[count] if count <= FULL else log10(1 + count)


cdef inline double impact(const Formula *formula, int64_t count, size_t document) noexcept nogil:
    if formula.scales:
        return damped(count) * formula.scales[document]
    return count / (count + (formula.base + formula.slope * formula.lengths[document]))


def add_squares(
    Postings postings not None, Py_ssize_t first, const double[::1] idf, double[::1] squares
):
    """Add each document's squared tf-idf weights, for the words from `first` on that `idf` has."""
    cdef Py_ssize_t word, i
    cdef double weight
    with nogil:
        for word in range(idf.shape[0]):
            for i in range(postings.starts[first + word], postings.starts[first + word + 1]):
                weight = damped(count_of(postings, &postings.entries[i])) * idf[word]
                squares[postings.entries[i] >> COUNT_BITS] += weight * weight


@cython.final
cdef class Bounds:
    """A word's highest impact in each block, rounded up to a whole number of 255 steps."""

    cdef uint8_t[::1] levels
    cdef const Block *blocks
    cdef double step


@cython.final
cdef class Impacts:
    """One segment's postings, with the formula that turns their counts into impacts."""

    cdef Postings postings
    cdef Formula formula
    cdef const double[::1] scales
    cdef dict kept
    cdef readonly double slope

    def __cinit__(self, Postings postings not None, double base, double slope, scales=None):
        self.postings, self.slope, self.scales, self.kept = postings, slope, scales, {}
        self.formula = Formula(NULL, &postings.lengths[0], base, slope)
        if scales is not None:
            self.formula.scales = &self.scales[0]

    cpdef Bounds bounds(self, Py_ssize_t word):
        """Return a word's bounds. They are computed on first use, and then kept."""
        if word in self.kept:
            return self.kept[word]
        cdef Postings postings = self.postings
        cdef Py_ssize_t i, n_blocks = (postings.n_documents >> BLOCK_BITS) + 1
        cdef double[::1] highest = np.zeros(n_blocks)
        cdef const uint32_t *entries = &postings.entries[0]
        cdef Formula formula = self.formula
        cdef double value, top = 0
        cdef size_t document
        cdef Bounds made = Bounds()
        made.levels, made.blocks = np.zeros(n_blocks, np.uint8), postings.bitmap(word)
        with nogil:
            for i in range(postings.starts[word], postings.starts[word + 1]):
                document = entries[i] >> COUNT_BITS
                value = impact(&formula, count_of(postings, entries + i), document)
                highest[document >> BLOCK_BITS] = max(highest[document >> BLOCK_BITS], value)
            for i in range(n_blocks):
                top = max(top, highest[i])
            made.step = top / 254.5
            for i in range(n_blocks if top > 0 else 0):
                made.levels[i] = <int> (highest[i] / made.step) + (highest[i] > 0)
        return self.kept.setdefault(word, made)


# ---- A segment, as one search sees it


cdef struct Term:
    const uint32_t *entry
    const uint32_t *end
    double weight
    const Block *blocks    # this and the rest are set only for a common word
    const uint8_t *levels
    float step             # what one level adds to the bound on a score


@cython.final
cdef class Reader:
    """The entries that one segment has for the words of some queries."""

    cdef Postings postings
    cdef Formula formula
    cdef const uint32_t[::1] excluded
    cdef int64_t first
    cdef Term *terms
    cdef object held

    def __cinit__(
        self, Impacts impacts not None, double slope, const int32_t[::1] words,
        const uint8_t[::1] is_common, excluded, int64_t first,
    ):
        """Take the segment's id of each word, a bit for each document that may not be a hit (or
        None), and the number that a search reports for the segment's first document.

        `slope` may differ from the one that the bounds were computed with. If it has fallen by some
        factor, no BM25 impact has grown by more than that factor.
        """
        cdef Postings postings = impacts.postings
        cdef double growth = impacts.slope / slope if slope < impacts.slope else 1
        cdef uint8_t[::1] room = np.zeros(words.shape[0] * sizeof(Term) + 1, np.uint8)
        cdef Bounds bounds
        cdef Term *term
        cdef Py_ssize_t i
        self.postings, self.excluded, self.first = postings, excluded, first
        self.formula, self.terms, self.held = impacts.formula, <Term *> &room[0], (impacts, room)
        self.formula.slope = slope
        for i in range(words.shape[0]):
            if words[i] >= 0:
                term = self.terms + i
                term.entry = &postings.entries[postings.starts[words[i]]]
                term.end = &postings.entries[0] + postings.starts[words[i] + 1]
                if is_common is not None and is_common[i]:
                    bounds = impacts.bounds(words[i])
                    term.blocks, term.levels = bounds.blocks, &bounds.levels[0]
                    term.step = bounds.step * growth

    def add_scores(self, const int32_t[::1] words, const double[::1] weights, double[::1] scores):
        """Add what these words of a query contribute to the score of every document."""
        cdef const uint32_t *entry
        cdef Py_ssize_t i
        cdef size_t document
        with nogil:
            for i in range(words.shape[0]):
                entry = self.terms[words[i]].entry
                while entry != self.terms[words[i]].end:
                    document = entry[0] >> COUNT_BITS
                    scores[document] += weights[i] * impact(
                        &self.formula, count_of(self.postings, entry), document
                    )
                    entry += 1

    def impacts_of(self, const int64_t[::1] counts, Py_ssize_t document):
        """Return the impacts of these counts in one document."""
        return [impact(&self.formula, count, document) if count else 0.0 for count in counts]


# ---- The search


cdef struct Hit:
    double score
    int64_t document


cdef inline bint is_worse(Hit a, Hit b) noexcept nogil:
    return a.score < b.score or (a.score == b.score and a.document > b.document)


cdef void replace_worst(Hit *heap, Py_ssize_t size, Hit hit) noexcept nogil:
    """Replace the top of a heap, which holds its worst hit."""
    cdef Py_ssize_t child, i = 0
    while 2 * i + 1 < size:
        child = 2 * i + 1
        child += child + 1 < size and is_worse(heap[child + 1], heap[child])
        if not is_worse(heap[child], hit):
            break
        heap[i], i = heap[child], child
    heap[i] = hit


@cython.final
cdef class Search:
    """The buffers with which one thread searches, and the state of its current query."""

    cdef int level
    cdef object held
    cdef Hit *heap
    cdef Py_ssize_t k, n_hits
    cdef Term *rare
    cdef Term *common
    cdef Py_ssize_t n_rare, n_common
    cdef uint32_t *seen    # a bit for each document that is excluded or has been a candidate
    cdef float *ceilings   # for each block, the most that the common words can add
    cdef double highest    # the most that they can add in any block
    cdef double floor      # a document whose bound is below this cannot be a hit
    cdef double sums[WINDOW]
    # The candidates: each one's number, its score so far, and the most that it can still gain.
    cdef uint32_t documents[WINDOW + BATCH + 1]
    cdef double scores[WINDOW + BATCH + 1]
    cdef float gains[WINDOW + BATCH + 1]

    def __cinit__(self, int level):
        self.level = level

    cdef void *reserve(self, Py_ssize_t size) except NULL:
        cdef uint8_t[::1] room = np.empty(size + 1, np.uint8)
        self.held.append(room)
        return &room[0]

    def run(
        self, list readers not None, const int64_t[::1] offsets, const int32_t[::1] words,
        const double[::1] weights, const int64_t[::1] own, Py_ssize_t k,
    ):
        """Return the documents and scores of each query's best k hits, and how many it has.

        Query q has the words and weights from offsets[q] up to offsets[q + 1], the rarest first.
        Unless `own` is None, it never finds document own[q].
        """
        cdef Py_ssize_t query, i, n_blocks = 0, n_found = 0, n_queries = offsets.shape[0] - 1
        cdef Py_ssize_t n_readers = len(readers)
        cdef Reader reader
        cdef void **segments
        result = np.empty(n_queries * k, np.int64), np.empty(n_queries * k)
        sizes = np.empty(n_queries, np.int64)
        cdef int64_t[::1] found = result[0], n_hits = sizes
        cdef double[::1] scores = result[1]
        self.held, self.k = [], k
        segments = <void **> self.reserve(n_readers * sizeof(void *))
        for i, reader in enumerate(readers):
            segments[i] = <void *> reader
            n_blocks = max(n_blocks, (reader.postings.n_documents >> BLOCK_BITS) + 1)
        self.heap = <Hit *> self.reserve(k * sizeof(Hit))
        self.rare = <Term *> self.reserve(words.shape[0] * sizeof(Term))
        self.common = <Term *> self.reserve(words.shape[0] * sizeof(Term))
        self.seen = <uint32_t *> self.reserve(n_blocks * sizeof(uint32_t))
        self.ceilings = <float *> self.reserve(n_blocks * sizeof(float))
        with nogil:
            for query in range(n_queries):
                self.n_hits = 0
                for i in range(n_readers if offsets[query] < offsets[query + 1] else 0):
                    self.search_segment(
                        <Reader> segments[i], &words[offsets[query]], &weights[offsets[query]],
                        offsets[query + 1] - offsets[query], -1 if own is None else own[query],
                    )
                for i in reversed(range(self.n_hits)):
                    found[n_found + i], scores[n_found + i] = self.heap.document, self.heap.score
                    replace_worst(self.heap, i, self.heap[i])
                n_found += self.n_hits
                n_hits[query] = self.n_hits
        return result[0][:n_found], result[1][:n_found], sizes

    cdef void search_segment(
        self, Reader reader, const int32_t *words, const double *weights, Py_ssize_t n_words,
        int64_t own,
    ) noexcept nogil:
        cdef Py_ssize_t i, n_blocks = (reader.postings.n_documents >> BLOCK_BITS) + 1
        cdef Term term
        self.n_rare = self.n_common = 0
        self.highest = 0
        for i in range(n_words):
            term = reader.terms[words[i]]
            term.weight = weights[i]
            if term.entry == term.end or not term.weight > 0:
                continue
            if term.blocks:
                term.step *= term.weight
                self.highest += 255 * term.step
                self.common[self.n_common] = term
                self.n_common += 1
            else:
                prefetch(term.entry)
                self.rare[self.n_rare] = term
                self.n_rare += 1
        self.update_floor()
        if not self.n_rare and (not self.n_common or self.highest < self.floor):
            return

        if reader.excluded is None:
            memset(self.seen, 0, n_blocks * sizeof(uint32_t))
        else:
            memcpy(self.seen, &reader.excluded[0], n_blocks * sizeof(uint32_t))
        own -= reader.first
        if 0 <= own < reader.postings.n_documents:
            self.seen[own >> BLOCK_BITS] |= 1u << (own & 31)
        memset(self.ceilings, 0, n_blocks * sizeof(float))
        for i in range(self.n_common):
            term = self.common[i]
            add_scaled(self.level, term.levels, term.step, n_blocks, self.ceilings)

        self.read_rare_words(reader, reader.postings)
        if self.n_common and self.highest >= self.floor:
            self.read_common_words(reader, n_blocks)

    cdef inline void update_floor(self) noexcept nogil:
        """Set the floor below the k-th best score, by more than the bounds' rounding errors."""
        cdef double least = self.heap.score if self.n_hits == self.k else 0
        self.floor = least * (1 - 1e-9) - self.highest * (self.n_common + 4) * 3e-7

    cdef void read_rare_words(self, Reader reader, Postings postings) noexcept nogil:
        """Score the documents that have any rare word."""
        cdef Formula formula = reader.formula
        cdef uint32_t *seen = self.seen
        cdef const uint32_t *entry
        cdef const uint32_t *end
        cdef Py_ssize_t i, n_touched, n = 0
        cdef size_t document, start = 0, stop, following
        cdef double weight, score
        cdef bint is_new
        while self.n_rare and start < <size_t> postings.n_documents:
            n_touched, stop, following = n, start + WINDOW, postings.n_documents
            for i in range(self.n_rare):
                entry, end, weight = self.rare[i].entry, self.rare[i].end, self.rare[i].weight
                while entry != end:
                    document = entry[0] >> COUNT_BITS
                    if document >= stop:
                        following = min(following, document)
                        break
                    is_new = not has_bit(seen, document)
                    seen[document >> BLOCK_BITS] |= 1u << (document & 31)
                    self.documents[n_touched] = document
                    n_touched += is_new
                    score = weight * impact(&formula, count_of(postings, entry), document)
                    self.sums[document - start] = self.sums[document - start] * (1 - is_new) + score
                    entry += 1
                self.rare[i].entry = entry
            for i in range(n, n_touched):
                document = self.documents[i]
                score = self.sums[document - start]
                self.documents[n], self.scores[n] = document, score
                self.gains[n] = self.ceilings[document >> BLOCK_BITS]
                n += score + self.gains[n] >= self.floor
            if n >= BATCH:
                self.finish(reader, postings, n)
                n = 0
            start = following
        self.finish(reader, postings, n)

    cdef void read_common_words(self, Reader reader, Py_ssize_t n_blocks) noexcept nogil:
        """Score the documents that have common words only."""
        cdef Py_ssize_t i, block, n = 0
        cdef uint32_t bits, needed, enough
        cdef double ceiling, rest, bound
        cdef const Term *term
        for block in range(n_blocks):
            ceiling = rest = self.ceilings[block]
            if ceiling < self.floor:
                continue
            # A hit has every word without which it stays below the floor. It also has one of the
            # rarest words, up to the word from which on the others do not suffice.
            needed, enough = ~self.seen[block], 0
            for i in range(self.n_common):
                term = self.common + i
                bits, bound = term.blocks[block].documents, term.step * term.levels[block]
                needed &= bits | -<uint32_t> (ceiling - bound >= self.floor)
                enough |= bits & -<uint32_t> (rest >= self.floor)
                rest -= bound
            bits = needed & enough
            while bits:
                self.documents[n] = (block << BLOCK_BITS) + trailing_zeros(bits)
                self.scores[n], self.gains[n] = 0, ceiling
                bits &= bits - 1
                n += 1
            if n >= BATCH:
                self.finish(reader, reader.postings, n)
                n = 0
        self.finish(reader, reader.postings, n)

    cdef void finish(self, Reader reader, Postings postings, Py_ssize_t n) noexcept nogil:
        """Add the common words to the scores of n candidates, and keep those that are hits.

        Each pass takes one word, and drops the candidates that can no longer reach the floor. The
        loops do not branch on the candidates, so that their cache misses overlap.
        """
        cdef Formula formula = reader.formula
        cdef Py_ssize_t i, word, n_kept
        cdef const uint32_t *entry
        cdef uint32_t document, has
        cdef double score, floor = self.floor
        cdef float gain
        cdef Block block
        cdef Term term
        # The first passes only ask which words a document lacks, which reads far less memory.
        for word in range(self.n_common):
            term, n_kept = self.common[word], 0
            for i in range(n):
                document, score = self.documents[i], self.scores[i]
                has = term.blocks[document >> BLOCK_BITS].documents >> (document & 31) & 1
                gain = self.gains[i] - term.step * (term.levels[document >> BLOCK_BITS] & has - 1)
                self.documents[n_kept], self.scores[n_kept] = document, score
                self.gains[n_kept] = gain
                n_kept += score + gain >= floor
            n = n_kept
        for word in range(self.n_common):
            term, n_kept = self.common[word], 0
            for i in range(n):
                document = self.documents[i]
                block = term.blocks[document >> BLOCK_BITS]
                has = block.documents >> (document & 31) & 1
                entry = term.entry + has * (
                    block.before + count_bits(block.documents & (1u << (document & 31)) - 1)
                )
                score = term.weight * impact(&formula, count_of(postings, entry), document)
                score = self.scores[i] + has * score
                gain = self.gains[i] - term.step * (term.levels[document >> BLOCK_BITS] * has)
                self.documents[n_kept], self.scores[n_kept] = document, score
                self.gains[n_kept] = gain
                n_kept += score + gain >= floor
            n = n_kept
        for i in range(n):
            score = self.scores[i]
            if formula.scales and score > ALMOST_ONE:
                score = 1  # rounding would just miss the cosine of parallel vectors
            if score > 0:
                self.offer(Hit(score, reader.first + self.documents[i]))
        self.update_floor()

    cdef inline void offer(self, Hit hit) noexcept nogil:
        cdef Py_ssize_t i = self.n_hits
        if i < self.k:
            while i and is_worse(hit, self.heap[(i - 1) // 2]):
                self.heap[i], i = self.heap[(i - 1) // 2], (i - 1) // 2
            self.heap[i] = hit
            self.n_hits += 1
        elif is_worse(self.heap[0], hit):
            replace_worst(self.heap, i, hit)
