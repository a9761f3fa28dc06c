"""Sums, for each word, of how far its counts in documents are from an even spread.

A word's *rate* is its share of all tokens. Its *residual* in a document is its count there, less
its rate times the document's length. Each function takes a block of documents' counts and their
lengths, and adds to a table with a row for each word. A row starts with the rate, so that a cell
costs one cache miss.

Nothing here checks its arguments. vsm.linguistics.word_lists does.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t

from vsm._native.machine cimport prefetch

ctypedef fused count_t:
    uint32_t
    double

cdef enum:
    AHEAD = 16  # how many cells ahead a loop prefetches


def add_excess(
    const int32_t[::1] words, const count_t[::1] counts, const int64_t[::1] ends,
    const double[::1] lengths, double[:, ::1] table,
):
    """Add to rows of the rate, the number of documents, and the sum of positive residuals."""
    cdef Py_ssize_t document, i, start = 0, last = ends[ends.shape[0] - 1] - 1
    cdef double *row
    cdef double residual
    with nogil:
        for document in range(ends.shape[0]):
            for i in range(start, ends[document]):
                prefetch(&table[words[min(i + AHEAD, last)], 0])
                row = &table[words[i], 0]
                residual = counts[i] - row[0] * lengths[document]
                row[1] += 1
                row[2] += max(residual, 0.0)
            start = ends[document]


def add_powers(
    const int32_t[::1] words, const count_t[::1] counts, const int64_t[::1] ends,
    const double[::1] lengths, double[:, ::1] table,
):
    """Add to rows of the rate, Σ r², Σ r³ over the residuals r > 0, and Σ |r|³ over the rest.

    The sums must start as if every count were 0. Each cell then replaces that term with its own,
    so the documents that lack a word cost nothing.
    """
    cdef Py_ssize_t document, i, start = 0, last = ends[ends.shape[0] - 1] - 1
    cdef double *row
    cdef double expected, residual, square
    with nogil:
        for document in range(ends.shape[0]):
            for i in range(start, ends[document]):
                prefetch(&table[words[min(i + AHEAD, last)], 0])
                row = &table[words[i], 0]
                expected = row[0] * lengths[document]
                residual = counts[i] - expected
                square = residual * residual
                row[1] += square - expected * expected
                row[2] += square * max(residual, 0.0)
                row[3] += square * max(-residual, 0.0) - expected * expected * expected
            start = ends[document]
