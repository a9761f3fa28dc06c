"""Exact top-k search in postings of raw counts, by BM25 or by the cosine of tf-idf weights.

A score is the sum over the query's words of weight × impact. The weight holds the idf, and the
impact depends on the count and on the document. Both are applied here, so postings stay valid when
other documents come and go. Words are added from the rarest to the commonest, in float64, so a
score has the same bits however the documents are divided into segments.

As in MaxScore (Turtle and Flood, 1995), a document is dropped as soon as a bound shows that it
cannot reach the k-th best score so far. The likeliest hits are scored first, to make that high:

1. The documents that have several of the query's rare words, which two bitmaps reveal.
2. The documents that have one rare word, for those words that are weighty enough.
3. The documents that have common words only, in those blocks whose bounds allow a hit.

A common word's entries are never read in full. It has a bound on its impact in each block of 32
documents, and a bitmap that leads straight to a document's entry.

Such pruning rules out little if the query has many words or k is large. Then the search *sweeps*
the segment instead: it adds up a tight float32 bound on every document's score, and scores only
the documents with the highest bounds. Both ways end in the same code, and give the same bits.
"""

cimport cython
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from cpython.object cimport Py_TPFLAGS_HAVE_GC, Py_TYPE
from libc.float cimport FLT_MIN
from libc.math cimport INFINITY, log10, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from vsm._native.heap cimport Heap, cutoff, drain, offer
from vsm._native.machine cimport add_scaled, load64, prefetch, trailing_zeros
from vsm._native.postings cimport (
    BLOCK_BITS, CHUNK, COUNT_BITS, FULL, Block, Postings, count_bits, count_of, first_from, marked,
)

import numpy as np


cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void *)


cdef extern from "maxscore.h" nogil:
    ctypedef struct Term "vsm_term":
        const uint32_t *entry
        const uint32_t *end
        double weight, limit
        const uint32_t *blocks
        const uint8_t *levels
        const uint8_t *column
        float step

    ctypedef struct Outlook "vsm_outlook":
        float weight, base, slope
        const uint32_t *lengths
        const Term *common
        size_t n_common
        float highest, floor

    Py_ssize_t promising "vsm_promising"(
        int level, const uint32_t *entries, size_t n, const Outlook *outlook, uint32_t *out
    )
    void sum_columns "vsm_sum_columns"(
        int level, const Term *terms, size_t n_terms, size_t start, size_t stop, float *sums
    )
    void block_maxima "vsm_block_maxima"(
        int level, const float *values, size_t start, size_t stop, const uint32_t *excluded,
        float *maxima,
    )
    uint32_t at_least "vsm_at_least"(int level, const float *block, float least)


cdef enum:
    AHEAD = 16        # how many entries or candidates ahead a loop prefetches
    BATCH = 32        # the candidates that are collected before their common words are added
    FEW_HITS = 200    # up to so many, a heap sort is quicker than a radix sort
    TOP_LEVEL = 255   # the highest bound, in steps
    WINDOW = 1 << 14  # the documents that a sweep takes at a time, so that their sums stay in cache
    COLUMN_WORD = 16  # a common word gets a column if more than one document in this many has it
    SAMPLE = 64       # the most bounds that are ranked to estimate a quantile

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


cdef inline void prefetch_document(const Formula *formula, size_t document) noexcept nogil:
    if formula.scales:
        prefetch(formula.scales + document)
    else:
        prefetch(formula.lengths + document)


cdef inline Py_ssize_t count_blocks(Postings postings) noexcept nogil:
    return (postings.n_documents >> BLOCK_BITS) + 1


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
    """Bounds on a word's impacts, each rounded up to a whole number of steps."""

    cdef uint8_t[::1] levels  # for each block
    cdef uint8_t[::1] column  # for each document; None until a sweep needs it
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
        cdef Py_ssize_t i, n_blocks = count_blocks(postings)
        cdef double[::1] highest = np.zeros(n_blocks)
        cdef const uint32_t *entries = &postings.entries[0]
        cdef Formula formula = self.formula
        cdef double value, top = 0
        cdef size_t document
        cdef Bounds made = Bounds()
        made.column = None
        made.levels, made.blocks = np.zeros(n_blocks + 3, np.uint8), postings.bitmap(word)
        with nogil:
            for i in range(postings.starts[word], postings.starts[word + 1]):
                document = entries[i] >> COUNT_BITS
                value = impact(&formula, count_of(postings, entries + i), document)
                highest[document >> BLOCK_BITS] = max(highest[document >> BLOCK_BITS], value)
            for i in range(n_blocks):
                top = max(top, highest[i])
            made.step = top / (TOP_LEVEL - 0.5)
            for i in range(n_blocks if top > 0 else 0):
                made.levels[i] = <int> (highest[i] / made.step) + (highest[i] > 0)
        return self.kept.setdefault(word, made)

    cdef const uint8_t *column(self, Py_ssize_t word) except NULL:
        """Return a word's bound in each document. If two threads make it, the first is kept."""
        cdef Postings postings = self.postings
        cdef Bounds bounds = self.bounds(word)
        cdef const uint32_t *entries = &postings.entries[0]
        cdef Formula formula = self.formula
        cdef uint8_t[::1] made
        cdef double value
        cdef Py_ssize_t i
        if bounds.column is None:
            made = np.zeros(count_blocks(postings) << BLOCK_BITS, np.uint8)
            with nogil:
                for i in range(postings.starts[word], postings.starts[word + 1]):
                    value = impact(
                        &formula, count_of(postings, entries + i), entries[i] >> COUNT_BITS
                    )
                    if value > 0:
                        made[entries[i] >> COUNT_BITS] = <int> (value / bounds.step) + 1
            with cython.critical_section(bounds):
                if bounds.column is None:
                    bounds.column = made
        return &bounds.column[0]


# ---- A segment, as one search sees it


@cython.final
cdef class SegmentReader:
    """The entries that one segment has for the words of some queries."""

    cdef Impacts impacts
    cdef Postings postings
    cdef Formula formula
    cdef const int32_t[::1] words
    cdef const uint32_t[::1] excluded
    cdef bint has_excluded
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
        self.formula, self.terms, self.held = impacts.formula, <Term *> &room[0], room
        self.impacts, self.words = impacts, words
        self.formula.slope, self.has_excluded = slope, excluded is not None
        for i in range(words.shape[0]):
            if words[i] >= 0:
                term = self.terms + i
                term.entry = &postings.entries[postings.starts[words[i]]]
                term.end = &postings.entries[0] + postings.starts[words[i] + 1]
                if is_common is not None and is_common[i]:
                    bounds = impacts.bounds(words[i])
                    term.blocks, term.levels = <const uint32_t *> bounds.blocks, &bounds.levels[0]
                    term.step = bounds.step * growth

    cdef int add_column(self, Py_ssize_t i) except -1:
        """Give the i-th word its column, if reading that is quicker than reading its entries."""
        cdef Term *term = self.terms + i
        if term.blocks and not term.column:
            if (term.end - term.entry) * COLUMN_WORD > self.postings.n_documents:
                term.column = self.impacts.column(self.words[i])
        return 0

    cdef inline uint32_t excluded_in(self, size_t block) noexcept nogil:
        """Return a bit for each document of a block that may not be a hit."""
        return self.excluded[block] if self.has_excluded else 0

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


# ---- Hits


cdef void sort_hits(Heap *hits, int64_t *documents, double *scores) noexcept nogil:
    """Empty the heap into two arrays, best first.

    A radix sort takes each byte of the documents, and then of the scores, from the lowest. The bits
    of positive numbers are ordered as the numbers are, so their complement puts the best first.
    """
    if hits.size <= FEW_HITS:
        drain(hits, documents, scores)
        return
    cdef Heap source = hits[0], target = Heap(scores, documents, 0, 0, 0)
    cdef Py_ssize_t i, byte, place, n = hits.size
    cdef Py_ssize_t starts[256]
    cdef const uint8_t *keys
    cdef uint8_t flip, digit
    cdef int shift
    for byte in range(16):
        keys = <const uint8_t *> source.items if byte < 8 else <const uint8_t *> source.scores
        shift, flip = 8 * (byte % 8), 0 if byte < 8 else 255
        if are_all_alike(keys, n, shift):
            continue
        memset(starts, 0, sizeof(starts))
        for i in range(n):
            starts[<uint8_t> (load64(keys + 8 * i) >> shift) ^ flip] += 1
        place = 0
        for i in range(256):
            starts[i], place = place, place + starts[i]
        for i in range(n):
            digit = <uint8_t> (load64(keys + 8 * i) >> shift) ^ flip
            place = starts[digit]
            starts[digit] += 1
            target.items[place], target.scores[place] = source.items[i], source.scores[i]
        source, target = target, source
    if source.scores != scores:
        memcpy(documents, source.items, n * sizeof(int64_t))
        memcpy(scores, source.scores, n * sizeof(double))
    hits.size = 0


cdef inline bint are_all_alike(const uint8_t *keys, Py_ssize_t n, int shift) noexcept nogil:
    """Say whether n keys of 64 bits agree in the byte from this bit up."""
    cdef Py_ssize_t i
    for i in range(1, n):
        if <uint8_t> ((load64(keys + 8 * i) ^ load64(keys)) >> shift):
            return False
    return True


def list_hits(list names not None, const double[::1] scores, const int64_t[::1] offsets):
    """Return a list of (name, score) for each query, whose hits lie between two offsets."""
    cdef Py_ssize_t query, i
    cdef list hits, lists = []
    cdef object score = None
    for query in range(offsets.shape[0] - 1):
        hits = []
        for i in range(offsets[query], offsets[query + 1]):
            if score is None or scores[i] != scores[i - 1]:  # ties share one float
                score = scores[i]
            name = names[i]
            hit = name, score
            if not Py_TYPE(name).tp_flags & Py_TPFLAGS_HAVE_GC:
                PyObject_GC_UnTrack(<void *> hit)  # it is in no cycle, so spare the collector
            hits.append(hit)
        lists.append(hits)
    return lists


# ---- The search


cdef inline uint32_t bits_below(uint32_t bits, uint32_t document) noexcept nogil:
    """Count the documents in a block's bitmap that come before this one."""
    return count_bits(bits & (1u << (document & 31)) - 1)


cdef struct Candidate:
    double score  # from the words that have been added so far
    float gain    # the most that the other words can add
    uint32_t document


@cython.final
cdef class Search:
    """The buffers with which one thread searches, and the state of its current query."""

    cdef int level
    cdef double sweep_cost
    cdef list held
    cdef Heap hits
    cdef Heap leaders      # the best of the scores that are not yet complete
    cdef double least      # k documents are known to score at least this
    cdef double floor      # a little less, to allow for the rounding errors of bounds
    cdef Candidate *candidates
    cdef uint32_t chosen[CHUNK + 1]

    # These describe the query in the current segment.
    cdef Term *rare
    cdef Term *common
    cdef Py_ssize_t n_rare, n_common
    cdef double highest    # the most that the common words can add to a score

    # These have an entry for each block.
    cdef uint32_t *once    # a bit for each document that has a rare word
    cdef uint32_t *twice   # and for each that has several, or is in a band; else all zeros
    cdef uint32_t *places  # where those documents start among the candidates
    cdef uint32_t *shared  # the blocks that have such documents
    cdef float *ceilings   # the most that the common words can add; in a sweep, all the words

    # Only a sweep uses these.
    cdef float *bounds     # on each document's score
    cdef Term *unread      # the words that have a column, then what is left of the others' entries

    def __cinit__(self, int level, double sweep_cost):
        """Take the vector level, and a factor on the estimated cost of a sweep."""
        self.level, self.sweep_cost = level, sweep_cost

    cdef void *reserve(self, Py_ssize_t size) except NULL:
        self.held.append(PyByteArray_FromStringAndSize(NULL, size + 8))
        return <void *> (<size_t> <char *> self.held[len(self.held) - 1] + 7 & ~<size_t> 7)

    def run(
        self, list readers not None, const int64_t[::1] offsets, const int32_t[::1] words,
        const double[::1] weights, const double[::1] limits, Py_ssize_t k,
    ):
        """Return the documents and scores of each query's best k hits, and how many it has.

        Query q has the words from offsets[q] up to offsets[q + 1], the rarest first. Each has a
        weight, and a limit on what it adds to any score.
        """
        cdef Py_ssize_t query, i, start, n_found = 0, n_queries = offsets.shape[0] - 1
        cdef Py_ssize_t n_readers = len(readers)
        cdef void **segments = self.allocate(readers, offsets, words, k)
        result = np.empty(n_queries * k, np.int64), np.empty(n_queries * k)
        sizes = np.empty(n_queries, np.int64)
        cdef int64_t[::1] found = result[0], n_hits = sizes
        cdef double[::1] scores = result[1]
        with nogil:
            for query in range(n_queries):
                self.least, start = 0, offsets[query]
                for i in range(n_readers if start < offsets[query + 1] else 0):
                    self.search_segment(
                        <SegmentReader> segments[i], &words[start], &weights[start],
                        &limits[start], offsets[query + 1] - start,
                    )
                n_hits[query] = self.hits.size
                sort_hits(&self.hits, &found[n_found], &scores[n_found])
                n_found += n_hits[query]
        return result[0][:n_found], result[1][:n_found], sizes

    cdef void **allocate(
        self, list readers, const int64_t[::1] offsets, const int32_t[::1] words, Py_ssize_t k
    ) except NULL:
        """Make the buffers and columns that these queries need. Return the readers as pointers."""
        cdef Py_ssize_t query, i, start, stop, n_entries, n_shared = 0, n_blocks = 0, n_swept = 0
        cdef SegmentReader reader
        cdef const Term *term
        self.held = []
        cdef void **segments = <void **> self.reserve(len(readers) * sizeof(void *))
        for i, reader in enumerate(readers):
            segments[i] = <void *> reader
        for reader in readers:
            n_blocks = max(n_blocks, count_blocks(reader.postings))
            for query in range(offsets.shape[0] - 1):
                start, stop, n_entries = offsets[query], offsets[query + 1], 0
                if start < stop and self.should_sweep(reader, &words[start], stop - start, k):
                    n_swept = max(n_swept, count_blocks(reader.postings) << BLOCK_BITS)
                    for i in range(start, stop):
                        reader.add_column(words[i])
                for i in range(start, stop):
                    term = reader.terms + words[i]
                    n_entries += 0 if term.blocks else term.end - term.entry
                n_shared = max(n_shared, min(n_entries // 2, reader.postings.n_documents))
        cdef Py_ssize_t n_candidates = max(n_shared, n_swept) + 2 * CHUNK
        self.candidates = <Candidate *> self.reserve(n_candidates * sizeof(Candidate))
        self.bounds = <float *> self.reserve(n_swept * sizeof(float))
        cdef double *scores = <double *> self.reserve(2 * k * sizeof(double))
        cdef int64_t *documents = <int64_t *> self.reserve(2 * k * sizeof(int64_t))
        self.hits = Heap(scores, documents, 0, k, 0)
        self.leaders = Heap(scores + k, documents + k, 0, k, 0)
        self.rare = <Term *> self.reserve(3 * words.shape[0] * sizeof(Term))
        self.common, self.unread = self.rare + words.shape[0], self.rare + 2 * words.shape[0]
        self.once = <uint32_t *> self.reserve((4 * n_blocks + 1) * sizeof(uint32_t))
        self.twice, self.places = self.once + n_blocks, self.once + 2 * n_blocks
        self.shared = self.once + 3 * n_blocks
        self.ceilings = <float *> self.reserve(n_blocks * sizeof(float))
        memset(self.twice, 0, n_blocks * sizeof(uint32_t))
        return segments

    cdef bint should_sweep(
        self, SegmentReader reader, const int32_t *words, Py_ssize_t n_words, Py_ssize_t k
    ) noexcept nogil:
        """Say whether a sweep is likely to be quicker than pruning.

        A sweep takes time for every document. Pruning does for each hit that it keeps or later
        replaces, and for each pair of a rare word's entry and a common word, of which it can skip
        fewer as k grows. The factors, in units of a swept document, are fitted to measured times.
        """
        cdef Py_ssize_t i, n_common = 0, n_rare_entries = 0, n_entries = 0
        cdef const Term *term
        for i in range(n_words):
            term = reader.terms + words[i]
            n_entries += term.end - term.entry
            n_rare_entries += 0 if term.blocks else term.end - term.entry
            n_common += term.blocks != NULL
        cdef double pruning = 1600.0 * min(k, n_entries) + 2 * sqrt(k) * n_rare_entries * n_common
        return pruning > self.sweep_cost * reader.postings.n_documents

    cdef void search_segment(
        self, SegmentReader reader, const int32_t *words, const double *weights,
        const double *limits, Py_ssize_t n_words,
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef double total = 0
        cdef Term term
        self.n_rare = self.n_common = 0
        self.highest = 0
        for i in range(n_words):
            term = reader.terms[words[i]]
            term.weight, term.limit = weights[i], limits[i]
            if term.entry == term.end or not term.weight > 0:
                continue
            if term.blocks:
                term.step *= term.weight
                self.highest += TOP_LEVEL * term.step
                self.common[self.n_common] = term
                self.n_common += 1
            else:
                prefetch(term.entry)
                total += term.limit
                self.rare[self.n_rare] = term
                self.n_rare += 1
        self.raise_floor(0)
        if total + self.highest < self.floor:
            return
        if self.should_sweep(reader, words, n_words, self.hits.k):
            self.sweep(reader)
        else:
            self.prune(reader)

    cdef void prune(self, SegmentReader reader) noexcept nogil:
        """Take the three steps of the search that skips documents."""
        cdef Py_ssize_t i, n_shared, n, n_blocks = count_blocks(reader.postings)
        memset(self.once, 0, n_blocks * sizeof(uint32_t))
        n_shared = self.find_shared()
        n = self.score_shared(reader, reader.postings, n_shared)
        self.finish(reader, reader.postings, n)
        for i in range(self.n_rare):
            self.score_alone(reader, reader.postings, self.rare[i])
        for i in range(n_shared):
            self.twice[self.shared[i]] = 0
        if self.n_common and self.highest >= self.floor:
            if self.n_rare:
                self.mark(self.rare + self.n_rare - 1)
            self.score_common(reader, n_blocks)

    cdef inline void raise_floor(self, double least) noexcept nogil:
        """Note that k documents score at least this, and set the floor that bounds must reach.

        Bounds are computed in float32, where each operation is off by a factor of at most 1 ± u,
        with u = 2⁻²⁴ ≈ 6e-8. The floor lies below `least` by more than a bound can fall short:

        - A rare word's part, weight × count / (count + base + slope × length), takes four
          conversions and five operations. Adding the other part and converting the floor make
          that 11 roundings, and no term is negative, so the relative error is about 11u < 1e-6.
        - The part of the n common words starts at `highest`, and `finish` subtracts from it twice
          for each word. Its error is therefore absolute: up to u × highest for each of those 2n
          subtractions, and 6u × highest for rounding the steps (twice), their products (in three
          sums) and `highest` itself. That is (2n + 6) u × highest < (n + 4) × 3e-7 × highest.
          The plain sums in `promising` and `score_common` round less often.
        """
        self.least = max(self.least, least)
        self.floor = self.least * (1 - 1e-6) - self.highest * (self.n_common + 4) * 3e-7

    cdef void mark(self, const Term *term) noexcept nogil:
        """Add a word's documents to `once`."""
        cdef uint32_t *once = self.once
        cdef const uint32_t *entries = term.entry
        cdef Py_ssize_t i
        for i in range(term.end - entries):
            once[entries[i] >> COUNT_BITS + BLOCK_BITS] |= 1u << (entries[i] >> COUNT_BITS & 31)

    cdef Py_ssize_t find_shared(self) noexcept nogil:
        """Fill `twice` and `shared`, and return the number of shared blocks.

        The last rare word, which has the most entries, is not yet added to `once`.
        """
        cdef const uint32_t *entries
        cdef Py_ssize_t word, i, size, n_shared = 0
        cdef uint32_t document
        for word in range(1, self.n_rare):
            self.mark(self.rare + word - 1)
            entries = self.rare[word].entry
            while entries < self.rare[word].end:
                size = min(self.rare[word].end - entries, CHUNK)
                for i in range(marked(self.level, entries, size, self.once, self.chosen)):
                    document = entries[self.chosen[i]] >> COUNT_BITS
                    self.shared[n_shared] = document >> BLOCK_BITS
                    n_shared += not self.twice[document >> BLOCK_BITS]
                    self.twice[document >> BLOCK_BITS] |= 1u << (document & 31)
                entries += size
        return n_shared

    cdef Py_ssize_t score_shared(
        self, SegmentReader reader, Postings postings, Py_ssize_t n_shared
    ) noexcept nogil:
        """Make candidates of the documents in `twice`, add their rare words, and count them."""
        cdef Formula formula = reader.formula
        cdef const uint32_t *twice = self.twice
        cdef const uint32_t *entries
        cdef const uint32_t *entry
        cdef const uint32_t *end
        cdef Py_ssize_t word, i, size, place, n = 0
        cdef uint32_t block, bits, document
        for i in range(n_shared):
            block = self.shared[i]
            self.twice[block] &= ~reader.excluded_in(block)
            self.places[block], bits = n, twice[block]
            while bits:
                document = (block << BLOCK_BITS) + trailing_zeros(bits)
                self.candidates[n] = Candidate(0, self.highest, document)
                prefetch_document(&formula, document)
                bits &= bits - 1
                n += 1
        for word in range(self.n_rare if n else 0):
            entries, end = self.rare[word].entry, self.rare[word].end
            if 64 * n < end - entries:  # a binary search takes as long as reading 64 entries
                for i in range(n):
                    document = self.candidates[i].document
                    entry = first_from(entries, end, document)
                    if entry < end and entry[0] >> COUNT_BITS == document:
                        self.candidates[i].score += self.rare[word].weight * impact(
                            &formula, count_of(postings, entry), document
                        )
                continue
            while entries < end:
                size = min(end - entries, CHUNK)
                for i in range(marked(self.level, entries, size, twice, self.chosen)):
                    document = entries[self.chosen[i]] >> COUNT_BITS
                    place = self.places[document >> BLOCK_BITS]
                    place += bits_below(twice[document >> BLOCK_BITS], document)
                    self.candidates[place].score += self.rare[word].weight * impact(
                        &formula, count_of(postings, entries + self.chosen[i]), document
                    )
                entries += size
        return n

    cdef void score_alone(self, SegmentReader reader, Postings postings, Term term) noexcept nogil:
        """Score the documents whose only rare word is this one."""
        cdef Formula formula = reader.formula
        cdef Outlook outlook = Outlook(
            term.weight, formula.base, formula.slope, formula.lengths, self.common, self.n_common,
            self.highest, 0,
        )
        cdef const uint32_t *entry
        cdef Py_ssize_t i, size, n_chosen, n = 0
        cdef uint32_t document, block, skipped
        cdef double score
        while term.entry < term.end and term.limit + self.highest >= self.floor:
            n_chosen = size = min(term.end - term.entry, CHUNK if self.least else BATCH)
            if not formula.scales:
                outlook.floor = self.floor
                n_chosen = promising(self.level, term.entry, size, &outlook, self.chosen)
            for i in range(n_chosen):
                entry = term.entry + (i if formula.scales else self.chosen[i])
                document, block = entry[0] >> COUNT_BITS, entry[0] >> COUNT_BITS + BLOCK_BITS
                score = term.weight * impact(&formula, count_of(postings, entry), document)
                skipped = self.twice[block] | reader.excluded_in(block)
                self.candidates[n] = Candidate(score, self.highest, document)
                n += (score + self.highest >= self.floor) & ~skipped >> (document & 31)
            term.entry += size
            if n >= BATCH:
                self.finish(reader, postings, n)
                n = 0
        self.finish(reader, postings, n)

    cdef void score_common(self, SegmentReader reader, Py_ssize_t n_blocks) noexcept nogil:
        """Score the documents that have common words only."""
        cdef Py_ssize_t i, block, n = 0
        cdef uint32_t bits, needed, enough, document
        cdef double ceiling, rest, bound
        cdef const Term *term
        memset(self.ceilings, 0, n_blocks * sizeof(float))
        for i in range(self.n_common):
            term = self.common + i
            add_scaled(self.level, term.levels, term.step, n_blocks, self.ceilings)
        for block in range(n_blocks):
            ceiling = rest = self.ceilings[block]
            if ceiling < self.floor:
                continue
            # A hit has every word without which it stays below the floor. It also has one of the
            # rarest words, up to the word from which on the others do not suffice.
            needed, enough = ~(self.once[block] | reader.excluded_in(block)), 0
            for i in range(self.n_common):
                term = self.common + i
                bits, bound = term.blocks[2 * block], term.step * term.levels[block]
                needed &= bits | -<uint32_t> (ceiling - bound >= self.floor)
                enough |= bits & -<uint32_t> (rest >= self.floor)
                rest -= bound
            bits = needed & enough
            while bits:
                document = (block << BLOCK_BITS) + trailing_zeros(bits)
                self.candidates[n] = Candidate(0, self.highest, document)
                bits &= bits - 1
                n += 1
            if n >= BATCH:
                self.finish(reader, reader.postings, n)
                n = 0
        self.finish(reader, reader.postings, n)

    cdef void finish(self, SegmentReader reader, Postings postings, Py_ssize_t n) noexcept nogil:
        """Complete the scores of those of n candidates whose common words may make them hits.

        Each pass takes one word, and drops the candidates that can no longer reach the floor. The
        loops do not branch on the candidates, so that their cache misses overlap.
        """
        cdef Candidate *candidates = self.candidates
        cdef Py_ssize_t i, word, n_kept
        cdef uint32_t has, level
        cdef double floor
        cdef Candidate one
        cdef Term term
        if self.n_common:
            n = self.shortlist(n)
        floor = self.floor
        # These passes only ask which words a document has, which reads far less memory.
        for word in range(self.n_common):
            term, n_kept = self.common[word], 0
            for i in range(n):
                one = candidates[i]
                has = term.blocks[2 * (one.document >> BLOCK_BITS)] >> (one.document & 31) & 1
                level = term.levels[one.document >> BLOCK_BITS] * has
                one.gain -= term.step * <int> (TOP_LEVEL - level)
                candidates[n_kept] = one
                n_kept += one.score + one.gain >= floor
            n = n_kept
        self.add_common(reader, postings, n)

    cdef void add_common(
        self, SegmentReader reader, Postings postings, Py_ssize_t n
    ) noexcept nogil:
        """Add the common words to the scores of n candidates, and keep those that are hits."""
        cdef Formula formula = reader.formula
        cdef Candidate *candidates = self.candidates
        cdef Py_ssize_t i, word, n_kept
        cdef const uint32_t *entry
        cdef const Block *blocks
        cdef uint32_t has, later
        cdef double floor = self.floor
        cdef Candidate one
        cdef Block block
        cdef Term term
        for word in range(self.n_common):
            term, n_kept = self.common[word], 0
            blocks = <const Block *> term.blocks
            for i in range(n):
                if i + 2 * AHEAD < n:  # first the block, and later the entries that it leads to
                    later = candidates[i + 2 * AHEAD].document >> BLOCK_BITS
                    prefetch(blocks + later)
                    prefetch(term.levels + later)
                    later = candidates[i + AHEAD].document >> BLOCK_BITS
                    prefetch(term.entry + blocks[later].before)
                one = candidates[i]
                block = blocks[one.document >> BLOCK_BITS]
                has = block.documents >> (one.document & 31) & 1
                entry = term.entry
                entry += has * (block.before + bits_below(block.documents, one.document))
                one.score += has * (
                    term.weight * impact(&formula, count_of(postings, entry), one.document)
                )
                one.gain -= term.step * <int> (term.levels[one.document >> BLOCK_BITS] * has)
                candidates[n_kept] = one
                n_kept += one.score + one.gain >= floor
            n = n_kept
        for i in range(n):
            one = candidates[i]
            if formula.scales and one.score > ALMOST_ONE:
                one.score = 1  # rounding would just miss the cosine of parallel vectors
            if one.score > 0:
                offer(&self.hits, one.score, reader.first + one.document)
        self.raise_floor(cutoff(&self.hits))

    cdef Py_ssize_t shortlist(self, Py_ssize_t n) noexcept nogil:
        """Raise the floor to the k-th best score so far, and drop the candidates that it rules out.

        Scores only grow, so that is safe before they are complete.
        """
        cdef Candidate *candidates = self.candidates
        cdef Py_ssize_t i, n_kept = 0
        if self.hits.size < self.hits.k < n:
            self.leaders.size = 0
            for i in range(n):
                if candidates[i].score > self.least:
                    offer(&self.leaders, candidates[i].score, 0)
            self.raise_floor(cutoff(&self.leaders))
        for i in range(n):
            candidates[n_kept] = candidates[i]
            n_kept += candidates[i].score + candidates[i].gain >= self.floor
        return n_kept

    # ---- The sweep

    cdef void sweep(self, SegmentReader reader) noexcept nogil:
        """Bound every document's score, then score them in bands, from the highest bounds down.

        The first band is meant to hold the k hits. The next then only reaches down to the k-th best
        score, and is the last. How well a band is chosen changes the time, but not the hits.

        A bound is a float32 sum of n parts, none negative. A part is rounded at most three times
        (a step twice, and its product with a level), the sum n − 1 times and `needed` once, each
        by a factor of at most 1 ± u, with u = 2⁻²⁴ < 6e-8. One more u covers the errors of float64.
        So no document that scores `least` has a bound below least × (1 − (n + 4) u).

        Nothing underflows, so FLT_MIN tells the documents that have a word from the others: with
        k1 ≤ 1e6 and N ≤ 1e9 documents, a BM25 idf is about 0.5 / N or more and an impact about
        1 / (k1 N) or more, which leaves a step above 1e-28. The same holds for tf-idf, whose idf
        is 0 or above 0.4 / N.
        """
        cdef Py_ssize_t i, n, n_shared
        cdef Py_ssize_t rank = self.hits.k + self.hits.k // 4  # allows for the error of its sample
        cdef double shortfall = (self.n_rare + self.n_common + 4) * 6e-8
        cdef float low, high = INFINITY, needed = max(self.least * (1 - shortfall), FLT_MIN)
        self.bound_all(reader, reader.postings)
        while high > needed:
            low = max(needed, min(high, self.bound_at_rank(reader, rank)))
            n_shared = self.find_band(count_blocks(reader.postings), low, high)
            n = self.score_shared(reader, reader.postings, n_shared)
            self.add_common(reader, reader.postings, n)
            for i in range(n_shared):
                self.twice[self.shared[i]] = 0
            needed = max(self.least * (1 - shortfall), FLT_MIN)
            high, rank = low, 3 * rank

    cdef void bound_all(self, SegmentReader reader, Postings postings) noexcept nogil:
        """Fill `bounds` and `ceilings`, a window at a time."""
        cdef Py_ssize_t i, start = 0, stop, n_columns = 0, n_terms = self.n_rare + self.n_common
        cdef Py_ssize_t n_listed = 0, n_documents = count_blocks(postings) << BLOCK_BITS
        cdef const uint32_t *excluded = &reader.excluded[0] if reader.has_excluded else NULL
        cdef Term term
        for i in range(n_terms):
            term = self.rare[i] if i < self.n_rare else self.common[i - self.n_rare]
            if term.column:
                self.unread[n_columns] = term
                n_columns += 1
            else:
                n_listed += 1
                self.unread[n_terms - n_listed] = term
        while start < n_documents:
            stop = min(start + WINDOW, n_documents)
            sum_columns(self.level, self.unread, n_columns, start, stop, self.bounds)
            for i in range(n_columns, n_terms):
                add_entries(self.unread + i, postings, reader.formula, stop, self.bounds)
            block_maxima(self.level, self.bounds, start, stop, excluded, self.ceilings)
            start = stop

    cdef float bound_at_rank(self, SegmentReader reader, Py_ssize_t rank) noexcept nogil:
        """Estimate the bound that so many documents reach, from evenly spaced blocks.

        It is 0 if fewer documents have a word of the query.
        """
        cdef double scores[SAMPLE]
        cdef int64_t unused[SAMPLE]
        cdef Py_ssize_t block = 0, stride = rank // SAMPLE + 1
        cdef Heap best = Heap(&scores[0], &unused[0], 0, rank // stride, 0)
        cdef const float *bounds
        cdef uint32_t bits
        while block < count_blocks(reader.postings):
            if self.ceilings[block] > cutoff(&best):
                bounds = self.bounds + (block << BLOCK_BITS)
                bits = at_least(self.level, bounds, cutoff(&best)) & ~reader.excluded_in(block)
                while bits:
                    offer(&best, bounds[trailing_zeros(bits)], 0)
                    bits &= bits - 1
            block += stride
        return cutoff(&best)

    cdef Py_ssize_t find_band(self, Py_ssize_t n_blocks, float low, float high) noexcept nogil:
        """Fill `twice` and `shared` with the documents whose bounds lie from `low` up to `high`.

        Return the number of their blocks.
        """
        cdef Py_ssize_t i, block, n_shared = 0
        cdef const float *bounds
        for block in range(n_blocks):
            self.shared[n_shared] = block
            n_shared += self.ceilings[block] >= low
        for i in range(n_shared):
            bounds = self.bounds + (self.shared[i] << BLOCK_BITS)
            self.twice[self.shared[i]] = (
                at_least(self.level, bounds, low) & ~at_least(self.level, bounds, high)
            )
        return n_shared


cdef inline void add_entries(
    Term *term, Postings postings, Formula formula, size_t stop, float *sums
) noexcept nogil:
    """Add a word's part to the sums of the documents before `stop`, and move past their entries."""
    cdef const uint32_t *entry = term.entry
    cdef const uint32_t *end = term.end
    cdef double weight = term.weight
    cdef size_t document
    while entry < end and entry[0] >> COUNT_BITS < stop:
        prefetch(entry + 8 * AHEAD)
        prefetch_document(&formula, entry[AHEAD if end - entry > AHEAD else 0] >> COUNT_BITS)
        document = entry[0] >> COUNT_BITS
        sums[document] += <float> (weight * impact(&formula, count_of(postings, entry), document))
        entry += 1
    term.entry = entry
