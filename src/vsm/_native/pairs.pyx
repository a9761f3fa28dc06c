"""Finds all pairs of sparse rows whose cosine reaches a threshold, by prefix filtering.

The rows have length 1 and positive values, and the commonest terms have the first columns. A row's
*rest* is as many of its commonest terms as have a length below a `limit`, which is below the
threshold. Its other terms are its *prefix*. Only prefixes are indexed, and the lists of rare terms
are short (Bayardo, Ma and Srikant, 2007).

Cut two rows x and y at the end of the rest that reaches further. Past the cut both are indexed, so
the lists give that part of x · y. By the Cauchy-Schwarz inequality, the part before the cut is at
most the product of the rows' lengths up to there (Anastasiu and Karypis, 2014). One of those is
below the limit, so rows whose prefixes share no term are no pair. Otherwise, let a and b be the
rows' lengths before the first term that the prefixes share. The cut is no later than that term, so

    x · y ≤ the product of the prefixes + max(a, b) × min(a, b, limit).

Only where this bound reaches the threshold is the cosine computed, as topk.pyx computes it.

Nothing here checks its arguments: vsm.search.duplicates does that.
"""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t

from vsm._native.machine cimport prefetch

import numpy as np

from vsm._native.topk import NEARLY_ONE


cdef double ROUNDING = 2.0 ** -23  # bounds the relative error of one float32 operation
cdef double ALMOST_ONE = NEARLY_ONE
cdef float TINY = 1e-30  # the least that a posting adds, so that a bound of 0 means "not touched"

# The limit as a share of the threshold. A lower one makes the lists longer and the bound tighter.
cdef double LIMIT = 0.95


cdef struct Posting:
    int32_t row
    float value
    float length_before  # the length of the row's part before this term


cdef struct Prefix:
    int64_t start   # its first cell
    double squares  # the sum of the squares before that cell


@cython.final
cdef class Prefixes:
    """An inverted index of the rows' prefixes. Each term lists the last row first."""

    cdef const int64_t[::1] row_starts
    cdef const int32_t[::1] terms
    cdef const double[::1] values
    cdef double threshold, limit
    cdef int64_t[::1] starts
    cdef uint8_t[::1] room
    cdef Posting *postings
    cdef readonly int64_t[::1] costs  # for each row, the postings that a search reads

    def __cinit__(self, rows, double threshold):
        self.row_starts, self.values = rows.indptr.astype(np.int64), rows.data
        self.terms = np.asarray(rows.indices, np.int32)
        self.threshold, self.limit = threshold, LIMIT * threshold
        self.costs = np.zeros(rows.shape[0], np.int64)
        self.starts = np.zeros(rows.shape[1] + 1, np.int64)
        with nogil:
            self.count()
        self.starts = np.cumsum(self.starts)
        self.room = np.empty((np.max(self.starts) + 1) * sizeof(Posting), np.uint8)
        self.postings = <Posting *> &self.room[0]
        cdef int64_t[::1] sizes = np.zeros(rows.shape[1], np.int64)
        with nogil:
            self.fill(sizes)

    cdef inline Prefix prefix_of(self, Py_ssize_t row) noexcept nogil:
        cdef int64_t cell = self.row_starts[row], stop = self.row_starts[row + 1]
        cdef double squares = 0, most = self.limit * self.limit
        while cell < stop and squares + self.values[cell] * self.values[cell] < most:
            squares += self.values[cell] * self.values[cell]
            cell += 1
        return Prefix(cell, squares)

    cdef inline void prefetch_row(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t cell
        for cell in range(self.row_starts[row], self.row_starts[row + 1], 8):
            prefetch(&self.terms[cell])
            prefetch(&self.values[cell])

    cdef void count(self) noexcept nogil:
        cdef Py_ssize_t row, cell
        for row in range(self.costs.shape[0]):
            for cell in range(self.prefix_of(row).start, self.row_starts[row + 1]):
                self.starts[self.terms[cell] + 1] += 1

    cdef void fill(self, int64_t[::1] sizes) noexcept nogil:
        cdef Py_ssize_t row, cell, term
        cdef Prefix prefix
        cdef double squares
        for row in reversed(range(self.costs.shape[0])):
            prefix = self.prefix_of(row)
            squares = prefix.squares
            for cell in range(prefix.start, self.row_starts[row + 1]):
                term = self.terms[cell]
                self.postings[self.starts[term] + sizes[term]] = Posting(
                    <int32_t> row, <float> self.values[cell], <float> sqrt(squares)
                )
                squares += self.values[cell] * self.values[cell]
                sizes[term] += 1
                self.costs[row] += sizes[term]


@cython.final
cdef class PairSearch:
    """Searches the prefixes. Objects may share them, but each serves one thread."""

    cdef Prefixes index
    cdef float[::1] bounds      # on each row's cosine with the current one; all 0 between rows
    cdef int32_t[::1] touched   # the rows whose bounds are not 0
    cdef double[::1] dense_row  # the current row; all 0 between rows

    def __cinit__(self, Prefixes index not None):
        self.index, n_rows = index, len(index.costs)
        self.bounds, self.touched = np.zeros(n_rows, np.float32), np.empty(n_rows, np.int32)
        self.dense_row = np.zeros(len(index.starts))

    def search(self, const int64_t[::1] rows):
        """Return the pairs whose earlier row is given: those rows, the later ones, the cosines."""
        cdef Py_ssize_t place, row, i, n, size = 0
        most = np.take(self.index.costs, rows).sum()  # each pair takes a posting at least
        result = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most)
        cdef int64_t[::1] earlier = result[0], later = result[1]
        cdef double[::1] cosines = result[2]
        with nogil:
            for place in range(rows.shape[0]):
                row = rows[place]
                n = self.shortlist(row, self.read(row))
                if n == 0:
                    continue
                for i in range(n):
                    self.index.prefetch_row(self.touched[i])
                self.spread(row, 1)
                for i in range(n):
                    earlier[size], later[size] = row, self.touched[i]
                    cosines[size] = self.cosine(self.touched[i])
                    size += cosines[size] >= self.index.threshold
                self.spread(row, 0)
        return [array[:size].copy() for array in result]

    cdef Py_ssize_t read(self, Py_ssize_t row) noexcept nogil:
        """Bound the cosine with each later row that shares a prefix term. Return their number."""
        cdef float *bounds = &self.bounds[0]
        cdef int32_t *touched = &self.touched[0]
        cdef Prefix prefix = self.index.prefix_of(row)
        cdef double squares = prefix.squares
        cdef float a, b, value, bound, rest, limit = <float> self.index.limit
        cdef const Posting *posting
        cdef Py_ssize_t cell, n = 0
        for cell in range(prefix.start, self.index.row_starts[row + 1]):
            prefetch(self.index.postings + self.index.starts[self.index.terms[cell]])
        for cell in range(prefix.start, self.index.row_starts[row + 1]):
            a, value = <float> sqrt(squares), <float> self.index.values[cell]
            squares += self.index.values[cell] * self.index.values[cell]
            posting = self.index.postings + self.index.starts[self.index.terms[cell]]
            while posting.row != row:  # the row's own posting follows those of the later rows
                bound, b = bounds[posting.row], posting.length_before
                rest = max(a, b) * min(a, b, limit)
                touched[n] = posting.row
                n += bound == 0
                bounds[posting.row] = (bound if bound else rest) + max(value * posting.value, TINY)
                posting += 1
        return n

    cdef Py_ssize_t shortlist(self, Py_ssize_t row, Py_ssize_t n) noexcept nogil:
        """Keep the touched rows whose bounds reach the threshold, and return their number."""
        cdef Py_ssize_t i, kept = 0
        cdef Py_ssize_t n_terms = self.index.row_starts[row + 1] - self.index.row_starts[row]
        cdef float least = <float> (self.index.threshold - (n_terms + 8) * ROUNDING)
        cdef int32_t other
        for i in range(n):
            other = self.touched[i]
            self.touched[kept] = other
            kept += self.bounds[other] >= least
            self.bounds[other] = 0
        return kept

    cdef inline void spread(self, Py_ssize_t row, double factor) noexcept nogil:
        """Write a row, times a factor, to its columns of the dense row."""
        cdef Py_ssize_t cell
        for cell in range(self.index.row_starts[row], self.index.row_starts[row + 1]):
            self.dense_row[self.index.terms[cell]] = factor * self.index.values[cell]

    cdef inline double cosine(self, Py_ssize_t other) noexcept nogil:
        cdef Py_ssize_t cell
        cdef double total = 0
        for cell in range(self.index.row_starts[other], self.index.row_starts[other + 1]):
            total += self.dense_row[self.index.terms[cell]] * self.index.values[cell]
        return 1 if total > ALMOST_ONE else total
