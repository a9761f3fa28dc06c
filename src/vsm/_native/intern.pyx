"""A hash table from words to consecutive ids, and functions on packed words.

A word of up to 12 bytes is stored inside its 16-byte slot, so finding it touches one cache line.
Words are looked up in batches, and all slots of a batch are prefetched before the first is read.

The table of a large corpus does not fit in the CPU's cache, but a few thousand words make up most
of the tokens. So counting first tries a small direct-mapped cache of common words, in a loop
without branches, and sends only the misses to the table.
"""

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.string cimport memcmp, memcpy, memset

from vsm._native.machine cimport load64, mix, prefetch

import os
import sys

import numpy as np


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)
    void *PyUnicode_DATA(object text)


cdef enum:
    BATCH = 128
    SHORT = 12
    CACHE_BATCH = 256  # tokens, each of which takes 40 bytes of the stack
    CACHE_BITS = 14  # the cache has at most 2 ** 14 words, which take 384 KB with their counts
    FLUSH_EVERY = 1 << 20  # tokens, after which a word that is no longer common can be displaced
    MAX_WORDS = 2_000_000_000

# UTF-8 never contains the bytes FE and FF. So padding a short word with FF cannot make it equal to
# another, and no short word has LONG as its tail.
cdef uint32_t LONG = 0xFEFEFEFE
cdef uint64_t HEAD_PADDING[SHORT + 1]  # entry n - 1 is FF in each byte that a word of n bytes lacks
cdef uint32_t TAIL_PADDING[SHORT + 1]  # and the last entry is FF in every byte
cdef int row
cdef bytes padding
for row in range(SHORT + 1):
    padding = bytes((row + 1) % (SHORT + 1)).ljust(SHORT, b"\xff")
    HEAD_PADDING[row] = int.from_bytes(padding[:8], sys.byteorder)
    TAIL_PADDING[row] = int.from_bytes(padding[8:], sys.byteorder)

# The seeds are random so that nobody can prepare words that collide. Ids do not depend on them.
cdef uint64_t SEED_A = int.from_bytes(os.urandom(8), "little")
cdef uint64_t SEED_B = int.from_bytes(os.urandom(8), "little")
cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15


cdef uint64_t hash_long(const uint8_t *word, Py_ssize_t size) noexcept nogil:
    cdef uint64_t state = mix(size ^ SEED_B, GOLDEN)
    cdef Py_ssize_t i
    for i in range(0, size - 8, 8):
        state = mix(load64(word + i) ^ SEED_A, state ^ SEED_B)
    return mix(load64(word + size - 8) ^ SEED_A, state ^ SEED_B)


cdef inline Slot padded(const uint8_t *word, Py_ssize_t size) noexcept nogil:
    """Return the key of a word of 1 to SHORT bytes. Any other size gives the empty word's key."""
    cdef uint32_t tail
    cdef size_t row = min(<size_t> size - 1, <size_t> SHORT)
    memcpy(&tail, word + 8, 4)
    return Slot(load64(word) | HEAD_PADDING[row], tail | TAIL_PADDING[row], 0)


cdef inline Slot key_of(const uint8_t *word, Py_ssize_t size) noexcept nogil:
    return padded(word, size) if size <= SHORT else Slot(hash_long(word, size), LONG, 0)


cdef inline uint64_t hash_of(Slot key) noexcept nogil:
    # With one round, an unlucky seed puts many words in neighbouring slots. A second round with a
    # constant spreads them out for every seed.
    return mix(mix(key.head ^ SEED_A, key.tail ^ SEED_B), GOLDEN)


cdef void *address(array) except NULL:
    return <void *> <size_t> array.ctypes.data


cdef enlarged(array, Py_ssize_t size):
    larger = np.zeros(size, array.dtype)
    larger[:len(array)] = array
    return larger


@cython.final
cdef class WordTable:
    """Gives each distinct word the next id. Threads may share it only while none adds words."""

    def __cinit__(self, Py_ssize_t expected=0):
        # NumPy allocates the memory because it asks for huge pages, which speed up random access.
        self.slot_array = np.empty(0, np.uint64)
        self.text_array = np.empty(0, np.uint8)
        self.bound_array = np.empty(0, np.int64)
        self.tally_array = np.empty(0, np.int64)
        self.make_room(expected + expected // 2 + BATCH, 8 * (expected + BATCH))

    cdef int make_room(self, Py_ssize_t words, Py_ssize_t size) except -1:
        """Make room for a total of `words` words and `size` bytes of text."""
        cdef Py_ssize_t room, n_slots
        if words > MAX_WORDS:
            raise ValueError(f"more than {MAX_WORDS:,} distinct words")
        if size > self.text_room:
            self.text_array = enlarged(self.text_array, 2 * size + OVERREAD)
            self.text = <uint8_t *> address(self.text_array)
            self.text_room = 2 * size
        if words > self.word_room:
            # A table is at most three quarters full. A small one grows eightfold, so that it
            # reaches its final size in few steps.
            n_slots = self.mask + 1
            n_slots = max(4 * BATCH, n_slots * (8 if n_slots < 1 << 18 else 2))
            while n_slots // 4 * 3 < words:
                n_slots *= 2
            room = n_slots // 4 * 3
            self.bound_array = enlarged(self.bound_array, room + 1)
            self.bounds = <int64_t *> address(self.bound_array)
            self.tally_array = enlarged(self.tally_array, room)
            self.tallies = <int64_t *> address(self.tally_array)
            self.rehash(n_slots)
            self.word_room = min(room, MAX_WORDS)
        return 0

    cdef int rehash(self, Py_ssize_t n_slots) except -1:
        cdef Py_ssize_t i
        cdef uint64_t place, mask = n_slots - 1
        cdef Slot key
        array = np.empty(2 * n_slots, np.uint64)
        cdef Slot *slots = <Slot *> address(array)
        with nogil:
            memset(slots, 0, n_slots * sizeof(Slot))
            # Low ids are mostly frequent words. Inserting them first puts them where the first
            # probe looks.
            for i in range(self.size):
                key = key_of(self.text + self.bounds[i], self.bounds[i + 1] - self.bounds[i])
                key.number = <int32_t> i + 1
                place = hash_of(key) & mask
                while slots[place].number:
                    place = (place + 1) & mask
                slots[place] = key
        self.slot_array, self.slots, self.mask = array, slots, mask
        return 0

    cdef int32_t insert(
        self, Slot *slot, Slot key, const uint8_t *word, Py_ssize_t size
    ) except -1 nogil:
        cdef int64_t end = self.bounds[self.size]
        if end + size > self.text_room:
            with gil:
                self.make_room(0, end + size)
        memcpy(self.text + end, word, size)
        self.size += 1
        self.bounds[self.size] = end + size
        key.number = <int32_t> self.size
        slot[0] = key
        return key.number

    cdef int intern_spans(
        self, const uint8_t *text, const int64_t *spans, Py_ssize_t stride, Py_ssize_t n,
        int32_t *ids, bint add,
    ) except -1 nogil:
        """Set ids[i] for the word text[spans[i * stride]:spans[i * stride + 1]]; -1 if absent."""
        cdef Slot keys[BATCH]
        cdef uint64_t places[BATCH]
        cdef Slot *slots
        cdef Slot *slot
        cdef const int64_t *span
        cdef uint64_t place, mask
        cdef Py_ssize_t i, count, size
        cdef int32_t number
        while n > 0:
            count = min(n, BATCH)
            if add and self.size + count > self.word_room:
                with gil:
                    self.make_room(self.size + count, 0)
            slots, mask = self.slots, self.mask
            for i in range(count):
                span = spans + i * stride
                keys[i] = key_of(text + span[0], span[1] - span[0])
                places[i] = hash_of(keys[i]) & mask
                prefetch(slots + places[i])
            for i in range(count):
                place = places[i]
                while True:
                    slot = slots + place
                    number = slot.number
                    if slot.head == keys[i].head and slot.tail == keys[i].tail and number:
                        if slot.tail != LONG:
                            break
                        span = spans + i * stride
                        size = self.bounds[number] - self.bounds[number - 1]
                        if size == span[1] - span[0] and memcmp(
                            self.text + self.bounds[number - 1], text + span[0], size
                        ) == 0:
                            break
                    elif not number:
                        if add:
                            span = spans + i * stride
                            number = self.insert(slot, keys[i], text + span[0], span[1] - span[0])
                        break
                    place = (place + 1) & mask
                ids[i] = number - 1
            spans += count * stride
            ids += count
            n -= count
        return 0

    cdef int count_spans(
        self, const uint8_t *text, const int64_t *spans, Py_ssize_t stride, Py_ssize_t n,
        int32_t *ids,
    ) except -1 nogil:
        """Like `intern_spans`, but add every new word, and count each occurrence."""
        cdef Slot keys[CACHE_BATCH]  # the number of each is its place in the cache
        cdef int32_t misses[CACHE_BATCH]
        cdef int32_t found[CACHE_BATCH]
        cdef int64_t missed_spans[2 * CACHE_BATCH]
        cdef Slot *cached
        cdef int64_t *hits
        cdef Slot key
        cdef uint64_t place, mask, differs
        cdef Py_ssize_t i, count, n_misses
        while n > 0:
            if self.n_cached < self.cache_size():
                with gil:
                    self.resize_cache()
            elif self.since_flush > FLUSH_EVERY:
                self.flush_hits()
            cached, hits, mask = self.cached, self.hits, self.n_cached - 1
            count, n_misses = min(n, CACHE_BATCH), 0
            for i in range(count):
                key = padded(text + spans[i * stride], spans[i * stride + 1] - spans[i * stride])
                # A collision only costs a look-up in the table, so a simple hash is enough.
                place = ((key.head + key.tail) * GOLDEN >> 64 - CACHE_BITS) & mask
                keys[i] = Slot(key.head, key.tail, <int32_t> place)
                prefetch(cached + place)
            for i in range(count):
                place = <uint32_t> keys[i].number
                differs = (cached[place].head ^ keys[i].head) | (cached[place].tail ^ keys[i].tail)
                ids[i] = cached[place].number - 1
                hits[place] += differs == 0
                misses[n_misses] = i
                n_misses += differs != 0

            for i in range(n_misses):
                memcpy(missed_spans + 2 * i, spans + misses[i] * stride, 2 * sizeof(int64_t))
            self.intern_spans(text, missed_spans, 2, n_misses, found, True)
            for i in range(n_misses):
                ids[misses[i]] = found[i]
                self.tallies[found[i]] += 1
            for i in range(n_misses):
                self.compete(keys[misses[i]], found[i])
            self.since_flush += count
            spans += count * stride
            ids += count
            n -= count
        return 0

    cdef inline void compete(self, Slot key, int32_t word) noexcept nogil:
        """Give a word its place in the cache if it is commoner than the word that is there."""
        cdef Py_ssize_t place = key.number
        # The key of a long or empty word has FF in every byte, and so cannot identify it.
        if self.tallies[word] > self.hits[place] and key.head != HEAD_PADDING[SHORT]:
            self.tallies[self.cached[place].number - 1] += self.hits[place]
            self.cached[place] = Slot(key.head, key.tail, word + 1)
            self.hits[place], self.tallies[word] = self.tallies[word], 0

    cdef Py_ssize_t cache_size(self) noexcept nogil:
        return min(1 << CACHE_BITS, <Py_ssize_t> (self.mask + 1) // 2)

    cdef int resize_cache(self) except -1:
        """Replace the cache by an empty one that suits the size of the table."""
        cdef Py_ssize_t i, n_cached = self.cache_size()
        array = np.zeros(3 * n_cached, np.int64)
        self.flush_hits()
        self.cached_array, self.n_cached = array, n_cached
        self.cached = <Slot *> address(array)
        self.hits = <int64_t *> (self.cached + n_cached)
        for i in range(n_cached):
            # No short word matches this key, so it gets no hits and its eviction changes no count.
            self.cached[i] = Slot(0, LONG, 1)
        return 0

    cdef void flush_hits(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_cached):
            self.tallies[self.cached[i].number - 1] += self.hits[i]
            self.hits[i] = 0
        self.since_flush = 0

    def count(self, const uint8_t[::1] text, const int64_t[::1] bounds):
        """Return the ids of packed tokens. Add the new words, and count each token."""
        cdef Py_ssize_t n = bounds.shape[0] - 1
        result = np.empty(n, np.int32)
        cdef int32_t[::1] ids = result
        if n:
            with nogil:
                self.count_spans(&text[0], &bounds[0], 1, n, &ids[0])
        return result

    def look_up(self, const uint8_t[::1] text, const int64_t[::1] bounds, *, bint add=False):
        """Return the ids of packed words. An unknown word gets -1, or with `add` a new id."""
        cdef Py_ssize_t n = bounds.shape[0] - 1
        result = np.empty(n, np.int32)
        cdef int32_t[::1] ids = result
        if n:
            with nogil:
                self.intern_spans(&text[0], &bounds[0], 1, n, &ids[0], add)
        return result

    def find(self, str word not None):
        """Return the id of one word, or -1."""
        cdef bytes text = word.encode("utf-8", "surrogatepass") + bytes(OVERREAD)
        cdef int64_t[2] span = [0, len(text) - OVERREAD]
        cdef int32_t found
        self.intern_spans(text, span, 1, 1, &found, False)
        return found

    def packed(self):
        """Return the words as (text, bounds), in the order of their ids."""
        size = self.bounds[self.size] + OVERREAD
        return self.text_array[:size], self.bound_array[:self.size + 1]

    @property
    def counts(self):
        """How often each word was counted. The array is not a copy, and callers may add to it."""
        self.flush_hits()
        return self.tally_array[:self.size]


# Packed words are a pair (text, bounds): word i is the UTF-8 at text[bounds[i]:bounds[i + 1]],
# and SLACK bytes follow the last.
SLACK = OVERREAD


def pack(list words not None):
    """Return strings as packed words."""
    cdef Py_ssize_t i, size, n = len(words)
    cdef const void *source
    cdef bytes encoded
    text_array, bound_array = np.zeros(8 * n + OVERREAD, np.uint8), np.zeros(n + 1, np.int64)
    cdef uint8_t[::1] text = text_array
    cdef int64_t[::1] bounds = bound_array
    for i in range(n):
        word = words[i]
        if not isinstance(word, str):
            raise TypeError(f"expected a str, got {type(word).__name__}")
        if type(word) is str and PyUnicode_IS_ASCII(word):
            source, size = PyUnicode_DATA(word), len(<str> word)
        else:
            encoded = str.encode(word, "utf-8", "surrogatepass")
            source, size = <const char *> encoded, len(encoded)
        if bounds[i] + size + OVERREAD > text.shape[0]:
            text_array = enlarged(text_array, 2 * (bounds[i] + size) + OVERREAD)
            text = text_array
        memcpy(&text[bounds[i]], source, size)
        bounds[i + 1] = bounds[i] + size
    return text_array[:bounds[n] + OVERREAD], bound_array


def unpack(const uint8_t[::1] text, const int64_t[::1] bounds):
    """Return packed words as strings. Like `take`, this needs no SLACK bytes after them."""
    cdef const char *start = <const char *> &text[0] if text.shape[0] else NULL
    return [
        PyUnicode_DecodeUTF8(start + bounds[i], bounds[i + 1] - bounds[i], "surrogatepass")
        for i in range(bounds.shape[0] - 1)
    ]


def take(
    const uint8_t[::1] text, const int64_t[::1] bounds, const int32_t[::1] ids, int64_t unit=1
):
    """Return the packed words with these ids. Old and new bounds count in units of this size."""
    cdef Py_ssize_t i, size, n = ids.shape[0]
    bound_array = np.zeros(n + 1, np.int64)
    cdef int64_t[::1] ends = bound_array
    for i in range(n):
        ends[i + 1] = ends[i] + bounds[ids[i] + 1] - bounds[ids[i]]
    text_array = np.zeros(unit * ends[n] + OVERREAD, np.uint8)
    cdef uint8_t[::1] out = text_array
    with nogil:
        for i in range(n):
            if ends[i] < ends[i + 1]:
                size = unit * (ends[i + 1] - ends[i])
                memcpy(&out[unit * ends[i]], &text[unit * bounds[ids[i]]], size)
    return text_array, bound_array


def hashes(const uint8_t[::1] text, const int64_t[::1] bounds):
    """Return a 32-bit hash of each packed word, which is the same in every process."""
    cdef Py_ssize_t i, k, n = bounds.shape[0] - 1
    cdef uint64_t state
    result = np.empty(n, np.uint32)
    cdef uint32_t[::1] out = result
    with nogil:
        for i in range(n):
            state = 1
            for k in range(bounds[i], bounds[i + 1]):
                state = mix(state + text[k], GOLDEN)
            out[i] = <uint32_t> (state * GOLDEN >> 32)
    return result


cdef struct Ranked:
    uint64_t prefix  # eight bytes of the word as a number, which decides most comparisons
    const uint8_t *word
    int64_t size
    int32_t id


cdef inline bint precedes(const Ranked *a, const Ranked *b) noexcept nogil:
    if a.prefix != b.prefix:
        return a.prefix < b.prefix
    cdef int order = memcmp(a.word, b.word, min(a.size, b.size))
    return order < 0 if order else a.size < b.size


cdef void merge_sort(Ranked *items, Ranked *out, Py_ssize_t n) noexcept nogil:
    """Sort into `out`. Both arrays start with the same items."""
    if n < 2:
        return
    cdef Py_ssize_t half = n // 2, i = 0, j = half, k
    cdef bint right
    merge_sort(out, items, half)
    merge_sort(out + half, items + half, n - half)
    for k in range(n):
        right = i == half or (j < n and precedes(items + j, items + i))
        out[k] = items[i + right * (j - i)]
        i += not right
        j += right


cdef inline uint64_t leading_bytes(const uint8_t *word, Py_ssize_t size) noexcept nogil:
    """Return the first eight bytes as a big-endian number, padded with zeros."""
    cdef uint64_t prefix = 0
    cdef Py_ssize_t k
    for k in range(8):
        prefix = prefix << 8 | word[k]
    return prefix & ~(<uint64_t> -1 >> 8 * max(size, 0)) if size < 8 else prefix


def sort(const uint8_t[::1] text, const int64_t[::1] bounds, int32_t[::1] ids):
    """Sort ids in place by their words. UTF-8 bytes sort in the order of their code points.

    NumPy's vectorised sort orders the words by their first four bytes. A merge sort then
    orders each run of words that have those in common.
    """
    cdef Py_ssize_t i, start = 0, stop, n = ids.shape[0]
    cdef Ranked item
    key_array, scratch = np.empty(n, np.uint64), np.empty(2 * n * sizeof(Ranked) + 1, np.uint8)
    cdef uint64_t[::1] keys = key_array
    cdef Ranked *items = <Ranked *> address(scratch)
    for i in range(n):
        item.size = bounds[ids[i] + 1] - bounds[ids[i]]
        keys[i] = leading_bytes(&text[bounds[ids[i]]], item.size) >> 32 << 32 | <uint64_t> ids[i]
    key_array.sort()
    with nogil:
        while start < n:
            stop = start + 1
            while stop < n and keys[stop] >> 32 == keys[start] >> 32:
                stop += 1
            for i in range(stop - start):
                item.id = <int32_t> keys[start + i]
                item.word = &text[bounds[item.id]]
                item.size = bounds[item.id + 1] - bounds[item.id]
                item.prefix = leading_bytes(item.word + 4, item.size - 4)
                items[i] = items[stop - start + i] = item
            merge_sort(items + stop - start, items, stop - start)
            for i in range(stop - start):
                ids[start + i] = items[i].id
            start = stop
