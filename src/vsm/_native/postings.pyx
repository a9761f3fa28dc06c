"""An inverted index of raw counts: how it is made from tokens, read, checked and merged.

The words are sorted by their UTF-8, so a word is found by binary search, and indexes are merged in
one pass. Word w has the entries from starts[w] up to starts[w + 1], in the order of the documents.
An entry is 32 bits: a document's number, and the word's count in it up to 255. The few counts
above that are in `large`, as sorted rows of (the entry's position, its count).
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcmp, memcpy

from vsm._native.machine cimport prefetch

import numpy as np

# Documents are numbered in 24 bits, and the highest number stands for no document.
MAX_DOCUMENTS = (1 << 32 - COUNT_BITS) - 1
ENTRY_SHIFT, ENTRY_COUNT = COUNT_BITS, FULL


cdef enum:
    # With no more words than these, a call ends sooner than it would get the GIL back.
    FEW_WORDS = 64
    SMALL_VOCABULARY = 1 << 14
    AHEAD = 16  # how many tokens ahead the counting sort prefetches


cdef inline int compare(
    const uint8_t *a, int64_t a_size, const uint8_t *b, int64_t b_size
) noexcept nogil:
    cdef int64_t i, size = min(a_size, b_size)
    for i in range(min(size, 4)):  # most comparisons end here, without the cost of a call
        if a[i] != b[i]:
            return a[i] - b[i]
    cdef int order = memcmp(a, b, size) if size > 4 else 0
    return order if order else (a_size > b_size) - (a_size < b_size)


cdef inline const uint8_t *start_of(const uint8_t[::1] text) noexcept nogil:
    return &text[0] if text.shape[0] else <const uint8_t *> b""


@cython.final
cdef class Postings:
    """The words of some documents, and for each word the documents that have it."""

    def __cinit__(self, *arrays):
        """Take the arrays text, bounds, starts, entries, large and lengths."""
        # The arrays of a pickle may be neither aligned nor read-only.
        self.arrays = arrays = tuple([np.require(array, requirements="A") for array in arrays])
        for array in arrays:
            array.flags.writeable = False
        self.text, self.bounds, self.starts, self.entries, self.large, self.lengths = arrays
        self.n_words, self.n_documents = self.starts.shape[0] - 1, self.lengths.shape[0]
        self.bitmaps = {}

    cdef int64_t large_count(self, const uint32_t *entry) noexcept nogil:
        cdef Py_ssize_t middle, low = 0, high = self.large.shape[0]
        cdef int64_t place = entry - &self.entries[0]
        while low < high:
            middle = (low + high) // 2
            if self.large[middle, 0] == place:
                return self.large[middle, 1]
            low, high = (middle + 1, high) if self.large[middle, 0] < place else (low, middle)
        return FULL

    cdef const Block *bitmap(self, Py_ssize_t word) except NULL:
        """Return a common word's blocks, which find a document's entry without a search.

        They are made on first use. If two threads both make them, the first copy is kept.
        """
        cdef uint32_t[:, ::1] made
        cdef Block *blocks
        cdef Py_ssize_t i, n_blocks = (self.n_documents >> BLOCK_BITS) + 1
        cdef uint32_t document, bits = 0, previous = 0, before = 0
        if word not in self.bitmaps:
            made = np.zeros((n_blocks, 2), np.uint32)
            blocks = <Block *> &made[0, 0]
            with nogil:
                for i in range(self.starts[word], self.starts[word + 1]):
                    document = self.entries[i] >> COUNT_BITS
                    bits &= -<uint32_t> (document >> BLOCK_BITS == previous)
                    bits |= 1u << (document & 31)
                    previous = document >> BLOCK_BITS
                    blocks[previous].documents = bits
                for i in range(n_blocks):
                    blocks[i].before = before
                    before += count_bits(blocks[i].documents)
            self.bitmaps.setdefault(word, (<size_t> blocks, made))
        return <const Block *> <size_t> self.bitmaps[word][0]

    def find(self, const uint8_t[::1] text, const int64_t[::1] bounds):
        """Return the id of each packed word. A missing word gets ~i, if it would go before word i.

        This is safe on arrays that have not been checked. The answer i or ~i is right if words
        i − 1 and i are intact, because the search ends by having compared the word with both.
        """
        cdef Py_ssize_t n = bounds.shape[0] - 1
        result = np.empty(n, np.int32)
        cdef int32_t[::1] ids = result
        if n > FEW_WORDS and self.n_words > SMALL_VOCABULARY:
            with nogil:
                self.search(start_of(text), &bounds[0], n, &ids[0])
        elif n:
            self.search(start_of(text), &bounds[0], n, &ids[0])
        return result

    cdef void search(
        self, const uint8_t *text, const int64_t *bounds, Py_ssize_t n, int32_t *ids
    ) noexcept nogil:
        cdef Py_ssize_t i, low, high, middle
        cdef int64_t start, stop, size = self.text.shape[0]
        cdef const uint8_t *own = start_of(self.text)
        cdef int order
        cdef bint is_there
        for i in range(n):
            low, high, is_there = 0, self.n_words, False
            while low < high:
                middle = (low + high) >> 1
                start = min(max(self.bounds[middle], 0), size)
                stop = min(max(self.bounds[middle + 1], start), size)
                order = compare(
                    own + start, stop - start, text + bounds[i], bounds[i + 1] - bounds[i]
                )
                if order < 0:
                    low = middle + 1
                else:
                    high, is_there = middle, order == 0
            ids[i] = low if is_there else ~low

    def are_sound(self, Py_ssize_t first, Py_ssize_t last):
        """Say whether each word of a range has entries in order and in range, as kernels assume."""
        cdef int64_t word, i, start, stop
        cdef uint32_t wrong = 0
        cdef const uint32_t *entries
        for word in range(first, last):
            start, stop = self.starts[word], self.starts[word + 1]
            if not 0 <= start < stop <= self.entries.shape[0]:
                return False
            entries = &self.entries[0]
            for i in range(start + 1, stop):
                wrong |= entries[i] >> COUNT_BITS <= entries[i - 1] >> COUNT_BITS
                wrong |= entries[i] & FULL == 0
            wrong |= entries[start] & FULL == 0
            wrong |= entries[stop - 1] >> COUNT_BITS >= self.n_documents
        return not wrong

    def are_sorted(self, Py_ssize_t first, Py_ssize_t stop):
        """Say whether each word of a range comes before the next. The bounds must be in order."""
        cdef const uint8_t *text = start_of(self.text)
        cdef Py_ssize_t i
        for i in range(first, min(stop, self.n_words - 1)):
            if compare(
                text + self.bounds[i], self.bounds[i + 1] - self.bounds[i],
                text + self.bounds[i + 1], self.bounds[i + 2] - self.bounds[i + 1],
            ) >= 0:
                return False
        return True

    def add_frequencies(
        self, const int32_t[::1] words, const int64_t[::1] removed, const uint32_t[::1] bits,
        int64_t[::1] totals, int level,
    ):
        """Add to totals[i] the number of documents that have words[i], if that id is not negative.

        The `removed` documents, which are also given as a bit for each document, do not count.
        """
        cdef Py_ssize_t i, k, word, n_left = 0, n_removed = removed.shape[0]
        cdef const Block *blocks
        cdef int64_t size
        cdef int64_t[::1] left = np.empty(words.shape[0], np.int64) if n_removed else None
        for i in range(words.shape[0]):
            word = words[i]
            if word < 0:
                continue
            size = self.starts[word + 1] - self.starts[word]
            if 0 < n_removed < size and word in self.bitmaps:
                blocks = self.bitmap(word)
                for k in range(n_removed):
                    size -= blocks[removed[k] >> BLOCK_BITS].documents >> (removed[k] & 31) & 1
            elif n_removed:
                left[n_left] = i
                n_left += 1
            totals[i] += size
        if n_left > FEW_WORDS and self.n_words > SMALL_VOCABULARY:
            with nogil:
                for i in range(n_left):
                    totals[left[i]] -= self.count_removed(words[left[i]], removed, &bits[0], level)
        else:
            for i in range(n_left):
                totals[left[i]] -= self.count_removed(words[left[i]], removed, &bits[0], level)

    cdef int64_t count_removed(
        self, Py_ssize_t word, const int64_t[::1] removed, const uint32_t *bits, int level
    ) noexcept nogil:
        """Count a word's removed documents, by searching for each or by reading all its entries."""
        cdef const uint32_t *entry = &self.entries[self.starts[word]]
        cdef const uint32_t *end = &self.entries[0] + self.starts[word + 1]
        cdef uint32_t chosen[CHUNK]
        cdef Py_ssize_t k, size
        cdef int64_t count = 0
        if 64 * removed.shape[0] < end - entry:
            for k in range(removed.shape[0]):
                entry = first_from(entry, end, removed[k])
                count += entry < end and entry[0] >> COUNT_BITS == removed[k]
            return count
        while entry < end:
            size = min(end - entry, CHUNK)
            count += marked(level, entry, size, bits, chosen)
            entry += size
        return count

    def counts_in(self, Py_ssize_t document, const int32_t[::1] words):
        """Return how often each word occurs in one document. A negative id gets 0."""
        cdef const uint32_t *entry
        cdef const uint32_t *end
        cdef Py_ssize_t i
        result = np.zeros(words.shape[0], np.int64)
        cdef int64_t[::1] counts = result
        for i in range(words.shape[0]):
            if words[i] >= 0:
                end = &self.entries[0] + self.starts[words[i] + 1]
                entry = first_from(&self.entries[self.starts[words[i]]], end, document)
                if entry < end and entry[0] >> COUNT_BITS == document:
                    counts[i] = count_of(self, entry)
        return result


# ---- From tokens to postings: a counting sort, in two passes over each range of documents.


def count_documents(
    const int32_t[::1] ids, const int64_t[::1] offsets, uint32_t[:, ::1] words,
    uint32_t[::1] lengths,
):
    """Set words[w, 1] to the number of documents that have word w, and write their lengths.

    `words` starts as zeros. A negative id is not a word, and adds nothing to a length.
    """
    cdef Py_ssize_t i, document, last = offsets[offsets.shape[0] - 1] - 1
    cdef uint32_t length, mark
    cdef uint32_t *word
    with nogil:
        for document in range(offsets.shape[0] - 1):
            length, mark = 0, document + 1
            for i in range(offsets[document], offsets[document + 1]):
                if ids[i] >= 0:
                    prefetch(&words[max(ids[min(i + 2 * AHEAD, last)], 0), 0])
                    word = &words[ids[i], 0]
                    word[1] += word[0] != mark
                    word[0] = mark
                    length += 1
            lengths[document] = length


def write_entries(
    const int32_t[::1] ids, const int64_t[::1] offsets, uint32_t first, uint32_t[:, ::1] words,
    uint32_t[::1] entries,
):
    """Write the entries of documents that are numbered from `first`. Return their large counts.

    words[w] is the last entry that word w wrote, at first that of no document, and its position.
    """
    cdef Py_ssize_t i, document, n_large = 0, last = offsets[offsets.shape[0] - 1] - 1
    cdef uint32_t entry, fresh, is_new
    cdef uint32_t *word
    cdef bint overflowed
    cdef int64_t[::1] excess = np.zeros(words.shape[0], np.int64)
    result = np.empty(((offsets[offsets.shape[0] - 1] - offsets[0]) // FULL, 2), np.int64)
    cdef int64_t[:, ::1] large = result
    with nogil:
        for document in range(offsets.shape[0] - 1):
            fresh, overflowed = <uint32_t> (first + document) << COUNT_BITS, False
            for i in range(offsets[document], offsets[document + 1]):
                if ids[i] < 0:
                    continue
                prefetch(&words[max(ids[min(i + 2 * AHEAD, last)], 0), 0])
                prefetch(&entries[0] + <uint32_t> (words[max(ids[min(i + AHEAD, last)], 0), 1] + 1))
                word = &words[ids[i], 0]
                if word[0] == fresh | FULL:
                    excess[ids[i]] += 1
                    overflowed = True
                    continue
                # A branch on whether the word is new to the document would often be mispredicted.
                is_new = word[0] ^ fresh > FULL
                entry = (fresh | (word[0] & (is_new - 1))) + 1
                word[0] = entry
                word[1] += is_new
                entries[word[1]] = entry
            if overflowed:
                for i in range(offsets[document], offsets[document + 1]):
                    if ids[i] >= 0 and excess[ids[i]]:
                        large[n_large, 0] = words[ids[i], 1]
                        large[n_large, 1] = FULL + excess[ids[i]]
                        excess[ids[i]] = 0
                        n_large += 1
    return result[:n_large].copy()


# ---- Merging


cdef struct Source:
    void *postings
    const int32_t *numbers  # each document's new number, or -1 to leave it out
    Py_ssize_t order        # its position among the sources
    Py_ssize_t word         # the next of its words to merge
    const uint8_t *words    # the UTF-8 of all its words
    const uint8_t *text     # and that of the next
    int64_t size


cdef inline bint precedes(const Source *a, const Source *b) noexcept nogil:
    cdef int order = compare(a.text, a.size, b.text, b.size)
    return order < 0 if order else a.order < b.order


cdef inline void load_word(Source *source) noexcept nogil:
    cdef const int64_t *bounds = &(<Postings> source.postings).bounds[source.word]
    source.text = source.words + bounds[0]
    source.size = bounds[1] - bounds[0]


@cython.final
cdef class Merger:
    """Merges postings word by word. A heap keeps the source with the next word on top."""

    cdef object held
    cdef Source *heap
    cdef Py_ssize_t n_sources
    cdef uint8_t[::1] text
    cdef int64_t[::1] bounds, starts
    cdef uint32_t[::1] entries
    cdef int64_t[:, ::1] large
    cdef readonly Py_ssize_t n_words, n_large

    def __cinit__(self, list sources not None, text, bounds, starts, entries, large):
        """Take pairs of Postings and new document numbers, and arrays with room for all of them."""
        cdef Postings postings
        cdef const int32_t[::1] numbers
        cdef Py_ssize_t i
        cdef uint8_t[::1] room = np.empty(len(sources) * sizeof(Source) + 1, np.uint8)
        self.text, self.bounds, self.starts = text, bounds, starts
        self.entries, self.large = entries, large
        self.bounds[0] = self.starts[0] = 0
        self.held, self.heap = (sources, room), <Source *> &room[0]
        for postings, numbers in sources:
            if postings.n_words:
                i = self.n_sources
                self.heap[i] = Source(
                    <void *> postings, &numbers[0], i, 0, start_of(postings.text), NULL, 0
                )
                load_word(self.heap + i)
                self.n_sources += 1
        for i in reversed(range(self.n_sources // 2)):
            self.sift_down(i)

    cdef void sift_down(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t child
        while 2 * i + 1 < self.n_sources:
            child = 2 * i + 1
            if child + 1 < self.n_sources and precedes(self.heap + child + 1, self.heap + child):
                child += 1
            if not precedes(self.heap + child, self.heap + i):
                return
            self.heap[i], self.heap[child] = self.heap[child], self.heap[i]
            i = child

    cdef int64_t copy_entries(
        self, Postings postings, const Source *source, int64_t end
    ) noexcept nogil:
        """Copy the entries of a source's word to position `end`, and return the new end."""
        cdef const uint32_t *entries = &postings.entries[0]
        cdef uint32_t *out = &self.entries[0]
        cdef const int32_t *numbers = source.numbers
        cdef int64_t i, count
        cdef int32_t number
        for i in range(postings.starts[source.word], postings.starts[source.word + 1]):
            number, count = numbers[entries[i] >> COUNT_BITS], count_of(postings, entries + i)
            if number >= 0:
                if count > FULL:
                    self.large[self.n_large, 0], self.large[self.n_large, 1] = end, count
                    self.n_large += 1
                out[end] = <uint32_t> number << COUNT_BITS | entries[i] & FULL
                end += 1
        return end

    def advance(self, int64_t work):
        """Merge about this many entries. Return whether any are left."""
        cdef Source *top = self.heap
        cdef const uint8_t *word
        cdef int64_t size, start, end
        with nogil:
            while self.n_sources and work > 0:
                word, size = top.text, top.size
                start = end = self.starts[self.n_words]
                while self.n_sources and compare(top.text, top.size, word, size) == 0:
                    end = self.copy_entries(<Postings> top.postings, top, end)
                    top.word += 1
                    if top.word < (<Postings> top.postings).n_words:
                        load_word(top)
                    else:
                        self.n_sources -= 1
                        top[0] = self.heap[self.n_sources]
                    self.sift_down(0)
                work -= end - start + 1
                if end > start:  # otherwise only removed documents had the word
                    memcpy(&self.text[self.bounds[self.n_words]], word, size)
                    self.n_words += 1
                    self.bounds[self.n_words] = self.bounds[self.n_words - 1] + size
                    self.starts[self.n_words] = end
        return self.n_sources > 0
