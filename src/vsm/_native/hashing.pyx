"""The hashing trick (Weinberger et al., 2009): a term's column and sign come from its hash.

The hash h is Appleby's 32-bit MurmurHash3 of the term's UTF-8, with seed 0, read as a signed
number. The column is |h| modulo the number of columns, and the sign is that of h. Those are
scikit-learn's choices. Both are returned in one key, as vsm._native.terms.count_rows reads it.

Nothing here checks its arguments. vsm.sklearn.terms does.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from vsm._native.intern cimport OVERREAD

import numpy as np


cdef enum:
    # This many 4-byte blocks are always hashed, even for a shorter term, and the state after the
    # term's last block is then selected. That is cheaper than mispredicting the end of a loop.
    EAGER_BLOCKS = 4


cdef inline uint32_t rotated(uint32_t x, int bits) noexcept nogil:
    return x << bits | x >> (32 - bits)


cdef inline uint32_t scrambled(uint32_t block) noexcept nogil:
    return rotated(block * 0xCC9E2D51U, 15) * 0x1B873593U


cdef inline uint32_t load32(const uint8_t *address) noexcept nogil:
    cdef uint32_t block
    memcpy(&block, address, 4)
    return block


cdef inline uint32_t mixed(uint32_t state, const uint8_t *block) noexcept nogil:
    return rotated(state ^ scrambled(load32(block)), 13) * 5 + 0xE6546B64U


cdef inline uint32_t murmur3(const uint8_t *term, Py_ssize_t size) noexcept nogil:
    """Hash bytes that are followed by at least OVERREAD more, which may be read but are ignored."""
    cdef uint32_t states[EAGER_BLOCKS + 1]
    cdef uint32_t state, tail_mask = (1U << 8 * (size & 3)) - 1
    cdef Py_ssize_t i
    states[0] = 0
    for i in range(EAGER_BLOCKS):
        states[i + 1] = mixed(states[i], term + 4 * i)
    state = states[min(size >> 2, EAGER_BLOCKS)]
    for i in range(EAGER_BLOCKS, size >> 2):
        state = mixed(state, term + 4 * i)
    state ^= scrambled(load32(term + (size & ~3)) & tail_mask) ^ <uint32_t> size
    state = (state ^ state >> 16) * 0x85EBCA6BU
    state = (state ^ state >> 13) * 0xC2B2AE35U
    return state ^ state >> 16


cdef inline int32_t key_of(
    const uint8_t *term, Py_ssize_t size, uint32_t width, bint alternating
) noexcept nogil:
    cdef uint32_t state = murmur3(term, size), negative = state >> 31
    cdef uint32_t column = ((state ^ (0 - negative)) + negative) % width
    return <int32_t> (column << alternating | negative & alternating)


def word_keys(const uint8_t[::1] text, const int64_t[::1] bounds, uint32_t width, bint alternating):
    """Return the key of each packed word."""
    cdef Py_ssize_t i
    result = np.empty(bounds.shape[0] - 1, np.int32)
    cdef int32_t[::1] keys = result
    with nogil:
        for i in range(keys.shape[0]):
            keys[i] = key_of(&text[bounds[i]], bounds[i + 1] - bounds[i], width, alternating)
    return result


def ngram_keys(
    const int32_t[::1] ids, const int64_t[::1] offsets, spellings, form, uint32_t width,
    bint alternating,
):
    """Return the keys of all the n-grams of some documents, and the documents' offsets in them.

    `spellings` are the packed symbols, and `form` is a vsm.text.ngrams.Form. An id of -1 is
    skipped. Each document is spelled out once, so that an n-gram is a range of its bytes.
    """
    cdef const uint8_t[::1] text = spellings[0]
    cdef const int64_t[::1] bounds = spellings[1]
    cdef Py_ssize_t shortest = form.shortest, longest = form.longest, gap = form.spaced
    cdef bint keep_short = form.keep_short
    cdef Py_ssize_t n_documents = offsets.shape[0] - 1, document, i, k, n, end, size, n_keys = 0
    key_array = np.empty((offsets[n_documents] - offsets[0]) * (longest - shortest + 1), np.int32)
    offset_array = np.zeros(n_documents + 1, np.int64)
    cdef int32_t[::1] keys = key_array
    cdef int64_t[::1] key_offsets = offset_array
    cdef int64_t[::1] starts = np.zeros(np.diff(offsets).max(initial=0) + 1, np.int64)
    cdef uint8_t[::1] line = np.zeros(4096, np.uint8)
    with nogil:
        for document in range(n_documents):
            n = end = 0
            for i in range(offsets[document], offsets[document + 1]):
                if ids[i] < 0:
                    continue
                size = bounds[ids[i] + 1] - bounds[ids[i]]
                if end + size + 1 + OVERREAD > line.shape[0]:
                    with gil:
                        line = np.resize(line, 2 * (end + size + OVERREAD))
                # A copy of a fixed size is one instruction, and nearly every word fits in it.
                memcpy(&line[end], &text[bounds[ids[i]]], OVERREAD)
                if size > OVERREAD:
                    memcpy(&line[end], &text[bounds[ids[i]]], size)
                line[end + size] = ord(" ")
                end += size + gap
                n += 1
                starts[n] = end
            for k in range(min(shortest, max(n, 1)) if keep_short else shortest, longest + 1):
                for i in range(n - k + 1):
                    size = starts[i + k] - gap - starts[i]
                    keys[n_keys] = key_of(&line[starts[i]], size, width, alternating)
                    n_keys += 1
            key_offsets[document + 1] = n_keys
    return key_array[:n_keys], offset_array
