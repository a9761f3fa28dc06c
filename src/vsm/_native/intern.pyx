"""A hash table from words to consecutive ids.

A word of up to 12 bytes lives inside its 16-byte slot, so finding it touches one cache line.
Words arrive in batches: all of a batch's slots are prefetched before the first is probed.
"""

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.string cimport memcmp, memcpy, memset

from vsm._native.machine cimport load64, mix, prefetch

import os

import numpy as np


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)
    void *PyUnicode_DATA(object text)


cdef enum:
    BATCH = 128
    SHORT = 12
    MAX_WORDS = 2_000_000_000

# UTF-8 never holds the bytes FE and FF. So padding with FF cannot make two words alike, and no
# short word ends in LONG.
cdef uint32_t LONG = 0xFEFEFEFE
cdef uint8_t PADDING[32]  # sixteen 00 and sixteen FF; a read at 16 - n pads a word of n bytes
memset(PADDING, 0, 16)
memset(PADDING + 16, 0xFF, 16)

# Secret seeds: nobody can prepare words that collide. No id depends on them.
cdef uint64_t SEED_A = int.from_bytes(os.urandom(8), "little")
cdef uint64_t SEED_B = int.from_bytes(os.urandom(8), "little")
cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15


cdef uint64_t hash_long(const uint8_t *word, Py_ssize_t size) noexcept nogil:
    cdef uint64_t state = mix(size ^ SEED_B, GOLDEN)
    cdef Py_ssize_t i
    for i in range(0, size - 8, 8):
        state = mix(load64(word + i) ^ SEED_A, state ^ SEED_B)
    return mix(load64(word + size - 8) ^ SEED_A, state ^ SEED_B)


cdef inline Slot key_of(const uint8_t *word, Py_ssize_t size) noexcept nogil:
    cdef Slot key
    cdef uint32_t tail, padding
    if size <= SHORT:
        memcpy(&tail, word + 8, 4)
        memcpy(&padding, PADDING + 24 - size, 4)
        key.head = load64(word) | load64(PADDING + 16 - size)
        key.tail = tail | padding
    else:
        key.head = hash_long(word, size)
        key.tail = LONG
    key.number = 0
    return key


cdef inline uint64_t hash_of(Slot key) noexcept nogil:
    # One round clusters under an unlucky seed; the second, by a constant, spreads any.
    return mix(mix(key.head ^ SEED_A, key.tail ^ SEED_B), GOLDEN)


cdef void *address(array) except NULL:
    return <void *> <size_t> array.ctypes.data


cdef enlarged(array, Py_ssize_t size):
    larger = np.zeros(size, array.dtype)
    larger[:len(array)] = array
    return larger


@cython.final
cdef class WordTable:
    """Gives each distinct word the next id. Any number of threads may find; one may add."""

    def __cinit__(self, Py_ssize_t expected=0):
        # NumPy owns the memory because it asks for huge pages, which random probes need.
        self.slot_array = np.empty(0, np.uint64)
        self.text_array = np.empty(0, np.uint8)
        self.bound_array = np.empty(0, np.int64)
        self.tally_array = np.empty(0, np.int64)
        self.make_room(expected + BATCH, 8 * (expected + BATCH))

    cdef int make_room(self, Py_ssize_t words, Py_ssize_t size) except -1:
        """Make room for this many words, of this many bytes, in all."""
        cdef Py_ssize_t room
        if words > MAX_WORDS:
            raise ValueError(f"more than {MAX_WORDS:,} distinct words")
        if size > self.text_room:
            self.text_array = enlarged(self.text_array, 2 * size + OVERREAD)
            self.text = <uint8_t *> address(self.text_array)
            self.text_room = 2 * size
        if words > self.word_room:
            # Small tables grow faster, to reach their working size in few steps.
            room = max(2 * BATCH, self.word_room * (8 if self.word_room < 1 << 17 else 2))
            while room < words:
                room *= 2
            self.bound_array = enlarged(self.bound_array, room + 1)
            self.bounds = <int64_t *> address(self.bound_array)
            self.tally_array = enlarged(self.tally_array, room)
            self.tallies = <int64_t *> address(self.tally_array)
            self.rehash(2 * room)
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
            # Early ids are mostly frequent words. Placed first, they are found at the first probe.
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

    def look_up(self, const uint8_t[::1] text, const int64_t[::1] bounds, *, bint add=False):
        """Return the ids of packed words. An absent word is added, or else gets -1."""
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
        """How often each word was scanned."""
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
    """Return packed words as strings. Like `take`, this needs no slack after them."""
    cdef const char *start = <const char *> &text[0] if text.shape[0] else NULL
    return [
        PyUnicode_DecodeUTF8(start + bounds[i], bounds[i + 1] - bounds[i], "surrogatepass")
        for i in range(bounds.shape[0] - 1)
    ]


def take(const uint8_t[::1] text, const int64_t[::1] bounds, const int32_t[::1] ids):
    """Return the packed words with these ids."""
    cdef Py_ssize_t i, n = ids.shape[0]
    bound_array = np.zeros(n + 1, np.int64)
    cdef int64_t[::1] ends = bound_array
    for i in range(n):
        ends[i + 1] = ends[i] + bounds[ids[i] + 1] - bounds[ids[i]]
    text_array = np.zeros(ends[n] + OVERREAD, np.uint8)
    cdef uint8_t[::1] out = text_array
    with nogil:
        for i in range(n):
            if ends[i] < ends[i + 1]:
                memcpy(&out[ends[i]], &text[bounds[ids[i]]], ends[i + 1] - ends[i])
    return text_array, bound_array


def hashes(const uint8_t[::1] text, const int64_t[::1] bounds):
    """Return 32 bits for each packed word that are the same in every process."""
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
    uint64_t prefix  # the first eight bytes, the first on top, which settle most comparisons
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


def sort(const uint8_t[::1] text, const int64_t[::1] bounds, int32_t[::1] ids):
    """Sort ids in place by their words. UTF-8 bytes sort in the order of their code points."""
    cdef Py_ssize_t i, k, n = ids.shape[0]
    cdef Ranked item
    scratch = np.empty(2 * n * sizeof(Ranked) + 1, np.uint8)
    cdef Ranked *items = <Ranked *> address(scratch)
    with nogil:
        for i in range(n):
            item.id = ids[i]
            item.word = &text[bounds[item.id]]
            item.size = bounds[item.id + 1] - bounds[item.id]
            item.prefix = 0
            for k in range(8):
                item.prefix = item.prefix << 8 | item.word[k] * (k < item.size)
            items[i] = items[n + i] = item
        merge_sort(items + n, items, n)
        for i in range(n):
            ids[i] = items[i].id
