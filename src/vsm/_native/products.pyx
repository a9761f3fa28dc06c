"""Sparse × dense, which is all that the SVD asks of its matrix, and the transpose.

The dense side is a panel PANEL_BYTES wide, so that a row of it lives in registers and all of it
in cache. The loops themselves are in products.h, where each can be compiled for three
instruction sets. vsm.decomposition.operator supplies the panels and shares out the work.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from vsm._native.machine cimport prefetch

import numpy as np


ctypedef fused index_t:
    int32_t
    int64_t

ctypedef fused real_t:
    float
    double

ctypedef fused bits_t:  # values that are only moved
    uint32_t
    uint64_t


cdef extern from "products.h" nogil:
    int VSM_PANEL_BYTES
    void vsm_product(
        bint transposed, int level, size_t real_size, size_t index_size, size_t n_lines,
        const void *starts, const void *stops, const void *indices, const void *values,
        const void *panel, void *out,
    )


PANEL_BYTES = VSM_PANEL_BYTES


def multiply(
    const index_t[::1] starts, const index_t[::1] stops, const index_t[::1] indices,
    const real_t[::1] values, bint transposed, int level,
    const real_t[:, ::1] panel, real_t[:, ::1] out,
):
    """Multiply a panel by the cells from starts[r] up to stops[r] of each line r.

    Add value × panel[index] to out[r], or if `transposed`, value × panel[r] to out[index].
    """
    if starts.shape[0] and values.shape[0]:
        with nogil:
            vsm_product(
                transposed, level, sizeof(real_t), sizeof(index_t), starts.shape[0],
                &starts[0], &stops[0], &indices[0], &values[0], &panel[0, 0], &out[0, 0],
            )


def cut_lines(
    const index_t[::1] starts, const index_t[::1] stops, const index_t[::1] indices,
    int64_t bound,
):
    """Return the first cell of each line whose index is at least `bound`."""
    result = np.array(starts)
    cdef index_t[::1] cuts = result
    cdef Py_ssize_t line, low, high, middle
    with nogil:
        for line in range(starts.shape[0]):
            low, high = starts[line], stops[line]
            while low < high:
                middle = (low + high) // 2
                if indices[middle] < bound:
                    low = middle + 1
                else:
                    high = middle
            cuts[line] = <index_t> low
    return result


def copy_lines(const index_t[::1] starts, const index_t[::1] stops, source, Py_ssize_t size):
    """Return the `size` entries of an array that lie from each start up to its stop."""
    result = np.empty(size, source.dtype)
    cdef const uint8_t[::1] old = source.view(np.uint8)
    cdef uint8_t[::1] new = result.view(np.uint8)
    cdef Py_ssize_t line, length, end = 0, width = source.itemsize
    with nogil:
        for line in range(starts.shape[0]):
            length = (stops[line] - starts[line]) * width
            if length:
                memcpy(&new[end], &old[starts[line] * width], length)
            end += length
    return result


def transpose(
    const index_t[::1] indptr, const index_t[::1] indices, const bits_t[::1] values,
    Py_ssize_t first, int64_t[::1] cursors, index_t[::1] lines, bits_t[::1] moved,
):
    """Counting sort: write each cell of the lines from `first` on at its index's cursor."""
    cdef Py_ssize_t line, i, last = indptr[indptr.shape[0] - 1] - 1
    cdef int64_t place
    with nogil:
        for line in range(indptr.shape[0] - 1):
            for i in range(indptr[line], indptr[line + 1]):
                prefetch(&cursors[indices[min(i + 32, last)]])
                place = cursors[indices[min(i + 16, last)]]
                prefetch(&lines[0] + place)
                prefetch(&moved[0] + place)
                place = cursors[indices[i]]
                lines[place], moved[place] = <index_t> (first + line), values[i]
                cursors[indices[i]] = place + 1
