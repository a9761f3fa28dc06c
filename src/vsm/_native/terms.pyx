"""Turns documents of term ids into the rows of a sparse matrix, by sorting.

A dense accumulator, as in vsm._core, needs a cell for every column, and hashing allows 2³¹
columns. Sorting needs memory only for the documents at hand. Many short documents are sorted
together, by column and then by document, so that no branch depends on the data.

Nothing here checks its arguments. vsm.sklearn.terms and vsm.sklearn.analysis do.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from vsm._native.machine cimport prefetch

import numpy as np


cdef enum:
    GROUP = 1 << 14        # terms that are sorted together; both copies of them fit in cache
    GROUP_DOCUMENTS = 1024
    MAX_RADIX_BITS = 11
    AHEAD = 16             # how many steps ahead a loop prefetches


# An item's high 32 bits are a key. Its low 32 bits are its document's position in the group.

cdef void sort_pass(
    const uint64_t *items, Py_ssize_t n, int shift, int bits, uint64_t *out
) noexcept nogil:
    """Copy the items in the order of one digit. Items with the same digit keep their order."""
    cdef Py_ssize_t places[1 << MAX_RADIX_BITS]
    cdef Py_ssize_t i, digit, below = 0, mask = (1 << bits) - 1
    memset(places, 0, sizeof(Py_ssize_t) << bits)
    for i in range(n):
        places[items[i] >> shift & mask] += 1
    for i in range(mask + 1):
        places[i], below = below, below + places[i]
    for i in range(n):
        digit = items[i] >> shift & mask
        below = places[digit]
        places[digit] = below + 1
        out[below] = items[i]


cdef Py_ssize_t add_up(
    const uint32_t *keys, Py_ssize_t n, int sign_bits, int32_t *columns, int32_t *sums
) noexcept nogil:
    """Sum one document's sorted keys by column, and return the number of columns written."""
    cdef Py_ssize_t i, last = -1
    cdef uint32_t column, previous = 0xFFFFFFFFU, total = 0, same
    for i in range(n):
        column = keys[i] >> sign_bits
        same = column == previous
        last += 1 - same
        total = (total & (0 - same)) + 1 - 2 * (keys[i] & sign_bits)
        columns[last], sums[last], previous = column, <int32_t> total, column
    return last + 1


def count_rows(
    const int32_t[::1] ids, const int64_t[::1] offsets, const int32_t[::1] keys_by_id,
    Py_ssize_t width, bint alternating,
):
    """Return each document's distinct columns in order, their counts, and where they end.

    A term's key is keys_by_id[id], or the id itself if that is None. An id or a key of -1 is
    skipped. Without `alternating`, a key is a column. With it, a key is 2 × column, plus 1 if the
    term counts as -1. A column whose terms cancel out is still written, with a count of 0.
    """
    cdef Py_ssize_t n_documents = offsets.shape[0] - 1, total = offsets[n_documents] - offsets[0]
    cdef Py_ssize_t document, i, n, first = 0, last, size = 0, room = min(total, GROUP)
    for document in range(n_documents):
        room = max(room, offsets[document + 1] - offsets[document])
    result = np.empty(total + 1, np.int32), np.empty(total + 1, np.int32)
    end_array = np.empty(n_documents, np.int64)
    cdef int32_t[::1] columns = result[0], sums = result[1]
    cdef int64_t[::1] ends = end_array
    cdef uint64_t[::1] scratch = np.empty(2 * room + 2, np.uint64)
    cdef uint64_t *items = &scratch[0]
    cdef uint64_t *spare = &scratch[room + 1]
    cdef uint32_t *keys
    cdef Py_ssize_t cursors[GROUP_DOCUMENTS]
    cdef bint mapped = keys_by_id is not None and keys_by_id.shape[0] > 0
    cdef int32_t key
    cdef int bits = max(int(width - 1).bit_length(), 1)
    cdef int passes = (bits + MAX_RADIX_BITS - 1) // MAX_RADIX_BITS
    bits = (bits + passes - 1) // passes
    with nogil:
        while first < n_documents:
            last = first + 1
            while (
                last < min(n_documents, first + GROUP_DOCUMENTS)
                and offsets[last + 1] - offsets[first] <= GROUP
            ):
                last += 1
            n = 0
            for document in range(first, last):
                cursors[document - first] = n
                for i in range(offsets[document], offsets[document + 1]):
                    key = ids[i]
                    if mapped:
                        key = keys_by_id[max(key, 0)] | -(key < 0)
                    items[n] = <uint64_t> <uint32_t> key << 32 | <uint64_t> (document - first)
                    n += key != -1

            for i in range(passes):
                sort_pass(items, n, 32 + alternating + i * bits, bits, spare)
                items, spare = spare, items
            keys = <uint32_t *> spare
            for i in range(n):
                document = <uint32_t> items[i]
                keys[cursors[document]] = items[i] >> 32
                cursors[document] += 1

            n = 0
            for document in range(first, last):
                i = cursors[document - first]
                size += add_up(keys + n, i - n, alternating, &columns[size], &sums[size])
                ends[document], n = size, i
            first = last
    return result[0][:size], result[1][:size], end_array


def replaced_sizes(
    const int32_t[::1] ids, const int64_t[::1] offsets, const int64_t[::1] bounds,
    int64_t[::1] sizes,
):
    """Set the length that each document will have after `replace`."""
    cdef Py_ssize_t document, i, size
    with nogil:
        for document in range(offsets.shape[0] - 1):
            size = 0
            for i in range(offsets[document], offsets[document + 1]):
                size += bounds[ids[i] + 1] - bounds[ids[i]]
            sizes[document] = size


def replace(
    const int32_t[::1] ids, const int32_t[::1] pieces, const int64_t[::1] bounds, int32_t[::1] out
):
    """Write pieces[bounds[id]:bounds[id + 1]] for each id in turn."""
    cdef Py_ssize_t i, k, size = 0, last = ids.shape[0] - 1
    if not pieces.shape[0]:
        return
    cdef const int32_t *first_piece = &pieces[0]
    with nogil:
        for i in range(last + 1):
            prefetch(&bounds[ids[min(i + 2 * AHEAD, last)]])
            prefetch(first_piece + bounds[ids[min(i + AHEAD, last)]])
            for k in range(bounds[ids[i]], bounds[ids[i] + 1]):
                out[size] = pieces[k]
                size += 1
