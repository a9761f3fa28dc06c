"""Fletcher's checksum of each page of an array. It needs only two additions for four bytes."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t

import numpy as np


def of_pages(const uint8_t[::1] data, Py_ssize_t page):
    """Return two sums for each page of `page` bytes, which is a multiple of 4.

    A page is read as little-endian 32-bit numbers, the last of which is padded with zeros. The
    first sum adds the numbers, and the second adds their running totals. Neither overflows in a
    page of up to 256 KB, so no change to one or two of the numbers leaves both as they were.
    """
    cdef Py_ssize_t _, place, i, size, n_pages = (data.shape[0] + page - 1) // page
    cdef uint64_t total, totals
    cdef const uint8_t *at
    result = np.empty(2 * n_pages, np.uint64)
    cdef uint64_t[::1] sums = result
    for place in range(n_pages):
        at, size = &data[place * page], min(page, data.shape[0] - place * page)
        total = totals = 0
        for _ in range(size // 4):
            total += at[0] | <uint32_t> at[1] << 8 | <uint32_t> at[2] << 16 | <uint32_t> at[3] << 24
            totals += total
            at += 4
        if size % 4:
            for i in range(size % 4):
                total += <uint32_t> at[i] << 8 * i
            totals += total
        sums[2 * place], sums[2 * place + 1] = total, totals
    return result
