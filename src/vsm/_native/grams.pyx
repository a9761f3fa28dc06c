"""Numbers the n-grams of a stream of symbols in alphabetical order, without a hash table.

The positions of each symbol are listed first. Sorting the positions of an n-gram by the symbol
that follows splits them into the positions of the n-grams that are one symbol longer. Doing that
depth first reaches the n-grams in alphabetical order.

Nothing here checks its arguments. vsm.text.ngrams does.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from vsm._native.intern cimport OVERREAD
from vsm._native.machine cimport prefetch

import numpy as np


cdef enum:
    FEW = 32  # up to this many items, insertion sort is faster than radix sort
    RADIX_BITS = 9
    AHEAD = 16  # how many steps ahead a loop prefetches


cdef struct Walk:
    const int32_t *stream
    int32_t n_symbols     # ids at or above this are separators between documents
    int shortest, longest
    bint keep_short       # whether a document of fewer than `shortest` symbols is one n-gram
    int32_t *ids          # for each position, one id for each length
    uint32_t *firsts      # for each n-gram, where it occurs
    uint8_t *lengths
    int32_t size


# An item has a position in its low 32 bits, and the symbol to sort it by in its high 32 bits.

cdef void sort_items(uint64_t *items, uint64_t *spare, Py_ssize_t n, int32_t limit) noexcept nogil:
    cdef Py_ssize_t places[1 << RADIX_BITS]
    cdef Py_ssize_t i, j, below
    cdef uint64_t item, mask = (1 << RADIX_BITS) - 1
    cdef uint64_t *source = items
    cdef int shift = 32
    if n <= FEW:
        for i in range(1, n):
            item, j = items[i], i
            while j and items[j - 1] > item:
                items[j] = items[j - 1]
                j -= 1
            items[j] = item
        return
    while <int64_t> limit >> (shift - 32):
        memset(places, 0, sizeof(places))
        for i in range(n):
            places[source[i] >> shift & mask] += 1
        below = 0
        for i in range(1 << RADIX_BITS):
            places[i], below = below, below + places[i]
        for i in range(n):
            j = source[i] >> shift & mask
            spare[places[j]] = source[i]
            places[j] += 1
        source, spare = spare, source
        shift += RADIX_BITS
    if source != items:
        memcpy(items, source, n * sizeof(uint64_t))


cdef inline bint is_whole(const Walk *walk, uint32_t position, int length) noexcept nogil:
    return min(walk.stream[position - 1], walk.stream[position + length]) >= walk.n_symbols


cdef void visit(
    Walk *walk, uint64_t *items, uint64_t *spare, Py_ssize_t n, int length
) noexcept nogil:
    """Number the n-gram that occurs at all these positions, then the longer ones it begins."""
    cdef Py_ssize_t i, start = 0, width = walk.longest - walk.shortest + 1
    cdef uint32_t position
    cdef uint64_t symbol
    cdef bint found = False
    if length >= walk.shortest or walk.keep_short:
        for i in range(n):
            position = <uint32_t> items[i]
            if length >= walk.shortest or is_whole(walk, position, length):
                walk.ids[position * width + max(length - walk.shortest, 0)] = walk.size
                walk.firsts[walk.size], found = position, True
        if found:
            walk.lengths[walk.size] = length
            walk.size += 1
    if length == walk.longest:
        return

    for i in range(n):
        position = <uint32_t> items[i]
        symbol = min(walk.stream[position + length], walk.n_symbols)
        items[i] = symbol << 32 | position
    sort_items(items, spare, n, walk.n_symbols)
    while start < n and items[start] >> 32 < <uint64_t> walk.n_symbols:
        i = start + 1
        while i < n and items[i] >> 32 == items[start] >> 32:
            i += 1
        visit(walk, items + start, spare, i - start, length + 1)
        start = i


def number(
    const int32_t[::1] stream, const uint32_t[::1] positions, const int64_t[::1] starts,
    int32_t n_symbols, form, int32_t[:, ::1] ids,
):
    """Number, from 0, the n-grams that start with a range of symbols.

    Symbol s occurs at positions[starts[s]:starts[s + 1]]. For prefetching, AHEAD more entries must
    follow those of the last symbol. `form` is a vsm.text.ngrams.Form. The number of the n-gram at a
    position is written to ids[position, n - form.shortest]. Return one position and the length of
    each n-gram.
    """
    room = (starts[starts.shape[0] - 1] - starts[0]) * ids.shape[1] + 1
    cdef uint32_t[::1] firsts = np.empty(room, np.uint32)
    cdef uint8_t[::1] lengths = np.empty(room, np.uint8)
    cdef uint64_t[::1] scratch = np.empty(2 * np.diff(starts).max(initial=1), np.uint64)
    cdef Walk walk = Walk(
        &stream[0], n_symbols, form.shortest, form.longest, form.keep_short, &ids[0, 0],
        &firsts[0], &lengths[0], 0,
    )
    cdef Py_ssize_t symbol, i, n
    with nogil:
        for symbol in range(starts.shape[0] - 1):
            n = starts[symbol + 1] - starts[symbol]
            for i in range(starts[symbol], starts[symbol + 1]):
                scratch[i - starts[symbol]] = positions[i]
                if n < 1024:  # In a longer list, prefetched data is evicted before it is used.
                    prefetch(&stream[positions[i + AHEAD]])
                    prefetch(&ids[positions[i + AHEAD], 0])
            if n:
                visit(&walk, &scratch[0], &scratch[n], n, 1)
    return np.array(firsts[:walk.size]), np.array(lengths[:walk.size])


def shift(const int32_t[::1] stream, const int32_t[::1] bases, int32_t[:, ::1] ids):
    """Add to each id other than -1 the base of the symbol at its position."""
    cdef Py_ssize_t position, i
    cdef int32_t base
    with nogil:
        for position in range(stream.shape[0]):
            base = bases[stream[position]]
            for i in range(ids.shape[1]):
                ids[position, i] += base * (ids[position, i] >= 0)


def spell(
    const uint8_t[::1] text, const int64_t[::1] bounds, const int32_t[::1] stream,
    const uint32_t[::1] firsts, const uint8_t[::1] lengths, bint spaced,
):
    """Return n-grams as packed words, given the symbols as packed words."""
    cdef Py_ssize_t gram, i, size, end = 0, n = firsts.shape[0]
    cdef int32_t symbol
    text_array, bound_array = np.zeros(16 * n + OVERREAD, np.uint8), np.zeros(n + 1, np.int64)
    cdef uint8_t[::1] out = text_array
    cdef int64_t[::1] ends = bound_array
    with nogil:
        for gram in range(n):
            prefetch(&stream[firsts[min(gram + 2 * AHEAD, n - 1)]])
            i = min(gram + AHEAD, n - 1)
            prefetch(&bounds[stream[firsts[i] + lengths[i] - 1]])
            for i in range(lengths[gram]):
                symbol = stream[firsts[gram] + i]
                size = bounds[symbol + 1] - bounds[symbol]
                if end + size + 1 + OVERREAD > out.shape[0]:
                    with gil:
                        text_array = np.pad(text_array, (0, end + size + 1))
                        out = text_array
                out[end] = ord(" ")
                end += spaced and i > 0
                memcpy(&out[end], &text[bounds[symbol]], size)
                end += size
            ends[gram + 1] = end
    return text_array[:end + OVERREAD], bound_array


def by_prefix(const uint8_t[::1] text, const int64_t[::1] bounds, const int32_t[::1] ids):
    """Group the ids of packed words by their first two bytes. Also return where each group starts.

    The groups are in alphabetical order, so sorting each of them sorts all the words.
    """
    cdef Py_ssize_t i, size, n = ids.shape[0]
    cdef const uint8_t *word
    result, start_array = np.empty(n, np.int32), np.zeros(2 + (1 << 16), np.int64)
    cdef int32_t[::1] grouped = result, prefixes = np.empty(n, np.int32)
    cdef int64_t[::1] starts = start_array
    with nogil:
        for i in range(n):
            word, size = &text[bounds[ids[i]]], bounds[ids[i] + 1] - bounds[ids[i]]
            prefixes[i] = word[0] * (size > 0) << 8 | word[1] * (size > 1)
            starts[prefixes[i] + 2] += 1
        for i in range(2, starts.shape[0]):
            starts[i] += starts[i - 1]
        for i in range(n):
            grouped[starts[prefixes[i] + 1]] = ids[i]
            starts[prefixes[i] + 1] += 1
    return result, start_array[:1 + (1 << 16)]
