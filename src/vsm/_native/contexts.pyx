"""The inner loops of `Folding` and `change`, which sum a word's contexts as dense vectors.

`change` compares the contexts under many splits of the documents. Each document that has the word
gives one vector, and a split needs the sum of the vectors on one of its sides. The plain method
costs one vector addition for each document and split. This one takes four documents at a time,
tabulates the sums of their 16 subsets, and lets each split look up its own subset. Four such tables
fit in the first-level cache, and a split adds one row of each to its sum in a single pass.

Every split sums in the same order. So splits that divide a word's documents alike tie exactly.
"""

cimport cython
from libc.math cimport NAN, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from vsm._native.machine cimport mix, prefetch

import numpy as np


cdef enum:
    TABLES = 4
    SUBSETS = 16  # of the four documents of a table
    CHUNK = 4 * TABLES  # documents
    AHEAD = 8  # how many occurrences ahead the text is prefetched


cdef struct Totals:  # sums over some documents
    double weight
    double spread  # of the squared lengths of the residuals


cdef struct Buffers:
    double *mean  # the word's mean context
    float *tables  # TABLES × SUBSETS vectors
    float *sums  # a vector for each split
    Totals *totals  # one for each split


def fingerprint(const int32_t[::1] ids, const int64_t[::1] offsets, uint64_t[::1] out):
    """Hash the ids of each document."""
    cdef Py_ssize_t d, i
    cdef uint64_t state
    with nogil:
        for d in range(out.shape[0]):
            state = 0
            for i in range(offsets[d], offsets[d + 1]):
                state = mix(state + <uint64_t> (ids[i] + <int64_t> 2), 0x9E3779B97F4A7C15ULL)
            out[d] = state


cdef inline void add_multiple(
    const float *vector, float factor, Py_ssize_t n, float *out
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        out[j] += factor * vector[j]


cdef inline double squared_length(const float *vector, Py_ssize_t n) noexcept nogil:
    """Keep four sums, so that each addition need not wait for the last. `n` is a multiple of 4."""
    cdef double a = 0, b = 0, c = 0, d = 0
    cdef Py_ssize_t j
    for j in range(0, n, 4):
        a += vector[j] * vector[j]
        b += vector[j + 1] * vector[j + 1]
        c += vector[j + 2] * vector[j + 2]
        d += vector[j + 3] * vector[j + 3]
    return (a + b) + (c + d)


@cython.final
@cython.auto_pickle(False)
cdef class Contexts:
    """A corpus, a vector for each of its words, and the weight of each word in a window.

    Each method takes the positions of one word, at least one and in order, and their documents.
    After every `interval` positions it calls `checkpoint`, which may stop it by raising an error.
    """

    cdef const int32_t[::1] ids
    cdef const int64_t[::1] offsets
    cdef const float[:, ::1] vectors
    cdef const float[::1] weights
    cdef Py_ssize_t window, dim, width, interval
    cdef object checkpoint

    def __init__(self, ids, offsets, vectors, weights, window, checkpoint, interval):
        self.ids, self.offsets, self.vectors, self.weights = ids, offsets, vectors, weights
        self.window, self.dim, self.width = window, vectors.shape[1], 3 * vectors.shape[1]
        self.checkpoint, self.interval = checkpoint, interval

    def mean(self, const int64_t[::1] positions, const int32_t[::1] documents, double[::1] out):
        """Compute `vsm.reference.mean_context` of one word."""
        cdef float[::1] spare = np.zeros(self.width, np.float32)
        out[:] = 0
        with nogil:
            self.find_mean(positions, documents, &spare[0], &out[0])

    def window_mean(
        self, const int64_t[::1] positions, const int32_t[::1] documents, double[::1] out
    ):
        """Average the vectors in a word's windows, and return the mean's squared standard error.

        With x a document's mean vector, and m its weight, these are μ = Σ m x / Σ m and
        Σ m² |x − μ|² / ((Σ m)² − Σ m²). The error is NaN unless two documents have a context.
        The vectors' number of dimensions must be a multiple of 4.
        """
        cdef float[::1] vector = np.zeros(self.dim, np.float32)  # m x
        cdef double[::1] weighted = np.zeros(self.dim)  # Σ m² x
        cdef double weight, scale, total = 0, pairs = 0, squared_weights = 0, spread = 0
        cdef Py_ssize_t first, i = 0, j
        out[:] = 0
        with nogil:
            while i < positions.shape[0]:
                first, weight = i, 0
                memset(&vector[0], 0, self.dim * sizeof(float))
                while i < positions.shape[0] and documents[i] == documents[first]:
                    weight += self.add_window(positions[i], documents[i], &vector[0])
                    i += 1
                    if i % self.interval == 0:
                        with gil:
                            self.checkpoint()
                scale = 1 / sqrt(i - first)
                weight *= scale
                for j in range(self.dim):
                    out[j] += scale * vector[j]
                    weighted[j] += weight * scale * vector[j]
                spread += scale * scale * squared_length(&vector[0], self.dim)
                pairs += 2 * weight * total
                total += weight
                squared_weights += weight * weight
            if total > 0:
                # This turns Σ m² |x|² into Σ m² |x − μ|².
                for j in range(self.dim):
                    out[j] /= total
                    spread += out[j] * (squared_weights * out[j] - 2 * weighted[j])
        return spread / pairs if pairs > 0 else NAN

    def ratios(
        self, const int64_t[::1] positions, const int32_t[::1] documents,
        const uint8_t[:, ::1] sides, double[::1] out,
    ):
        """Compute `vsm.reference.context_ratio` of one word under each split.

        Bit s of a document's row of `sides`, counted from the lowest, is its side in split s. The
        vectors' number of dimensions must be a multiple of 4.
        """
        cdef Py_ssize_t s, n_splits = out.shape[0]
        cdef double[::1] mean = np.zeros(self.width)
        cdef float[::1] tables = np.zeros(TABLES * SUBSETS * self.width, np.float32)
        cdef float[::1] sums = np.zeros(n_splits * self.width, np.float32)
        cdef double[::1] totals = np.zeros(2 * n_splits)
        cdef Buffers buffers = Buffers(&mean[0], &tables[0], &sums[0], <Totals *> &totals[0])
        cdef Totals whole, part
        cdef double share, expected
        with nogil:
            self.find_mean(positions, documents, &sums[0], &mean[0])
            whole = self.sum_residuals(positions, documents, sides, n_splits, buffers)
            for s in range(n_splits):
                part = buffers.totals[s]
                share = part.weight / whole.weight
                expected = (1 - share) ** 2 * part.spread
                expected += share ** 2 * (whole.spread - part.spread)
                if part.weight < 0.5 or whole.weight - part.weight < 0.5:  # A document has >= 1.
                    out[s] = NAN
                elif whole.spread < 1e-8 * whole.weight:  # The contexts differ only by rounding.
                    out[s] = 0
                else:
                    out[s] = squared_length(&sums[s * self.width], self.width) / expected

    cdef double add_window(self, int64_t at, int32_t document, float *out) noexcept nogil:
        """Add the weighted vectors around a position, with no decay. Return their total weight."""
        cdef int64_t p, start = self.offsets[document], stop = self.offsets[document + 1]
        cdef int32_t other
        cdef double total = 0
        for p in range(max(start, at - self.window), min(stop, at + self.window + 1)):
            other = self.ids[p]
            if other >= 0 and other != self.ids[at]:
                add_multiple(&self.vectors[other, 0], self.weights[other], self.dim, out)
                total += self.weights[other]
        return total

    cdef Py_ssize_t sum_document(
        self, const int64_t[::1] positions, const int32_t[::1] documents, Py_ssize_t i, float *out
    ) except -1 nogil:
        """Sum the contexts of occurrence i and the later ones in its document. Return how many."""
        cdef Py_ssize_t first = i, n = positions.shape[0], dim = self.dim, at, p, distance
        cdef int32_t document = documents[i], word = self.ids[positions[i]], other
        cdef int64_t start = self.offsets[document], stop = self.offsets[document + 1]
        cdef float step = 1.0 / self.window
        cdef const float *vector
        memset(out, 0, self.width * sizeof(float))
        while i < n and documents[i] == document:
            if i + AHEAD < n:
                prefetch(&self.ids[positions[i + AHEAD]])
                prefetch(&self.offsets[documents[i + AHEAD]])
            at = positions[i]
            for p in range(max(start, at - self.window), min(stop, at + self.window + 1)):
                other = self.ids[p]
                if other < 0 or other == word:
                    continue
                vector = &self.vectors[other, 0]
                distance = p - at if p > at else at - p
                add_multiple(
                    vector, self.weights[other] * step * (self.window + 1 - distance), dim, out
                )
                if distance == 1:
                    add_multiple(vector, 1, dim, out + (2 * dim if p > at else dim))
            i += 1
            if i % self.interval == 0:
                with gil:
                    self.checkpoint()
        return i - first

    cdef int find_mean(
        self, const int64_t[::1] positions, const int32_t[::1] documents, float *spare, double *mean
    ) except -1 nogil:
        """Average the documents' mean contexts into zeros. This leaves zeros in `spare`."""
        cdef Py_ssize_t i = 0, j, count
        cdef double total = 0, scale
        while i < positions.shape[0]:
            count = self.sum_document(positions, documents, i, spare)
            scale = 1 / sqrt(count)
            for j in range(self.width):
                mean[j] += scale * spare[j]
            total += sqrt(count)
            i += count
        for j in range(self.width):
            mean[j] /= total
        memset(spare, 0, self.width * sizeof(float))
        return 0

    cdef Totals sum_residuals(
        self, const int64_t[::1] positions, const int32_t[::1] documents,
        const uint8_t[:, ::1] sides, Py_ssize_t n_splits, Buffers buffers,
    ) except * nogil:
        """Sum the residuals and the totals of side 1 of each split. Return the totals of both."""
        cdef Totals whole = Totals(0, 0), own
        cdef Totals totals[TABLES * SUBSETS]
        cdef const uint8_t *rows[CHUNK]
        cdef Py_ssize_t i = 0, n, j, count, table, bit, subset, width = self.width
        cdef double scale
        cdef float *residual
        cdef float *without
        memset(totals, 0, sizeof(totals))
        while i < positions.shape[0]:
            n = 0
            while n < CHUNK and i < positions.shape[0]:
                table, bit = n // 4 * SUBSETS, 1 << (n % 4)
                rows[n] = &sides[documents[i], 0]
                prefetch(rows[n])
                residual = buffers.tables + (table + bit) * width
                count = self.sum_document(positions, documents, i, residual)
                own.weight = sqrt(count)
                scale = 1 / own.weight
                for j in range(width):
                    residual[j] = <float> (scale * residual[j] - own.weight * buffers.mean[j])
                own.spread = squared_length(residual, width)
                whole.weight += own.weight
                whole.spread += own.spread
                # The subsets with this document are those without it, plus its residual.
                for subset in range(table, table + bit):
                    totals[subset + bit].weight = totals[subset].weight + own.weight
                    totals[subset + bit].spread = totals[subset].spread + own.spread
                    without = buffers.tables + subset * width
                    for j in range(width):
                        without[bit * width + j] = without[j] + residual[j]
                i += count
                n += 1
            add_chunk(rows, n, totals, width, n_splits, buffers)
        return whole


cdef inline uint64_t bits_to_bytes(uint64_t bits) noexcept nogil:
    """Move each of the eight lowest bits to the lowest bit of a byte of its own."""
    bits = (bits | bits << 28) & 0x0000000F0000000FULL
    bits = (bits | bits << 14) & 0x0003000300030003ULL
    return (bits | bits << 7) & 0x0101010101010101ULL


cdef void add_chunk(
    const uint8_t **rows, Py_ssize_t n, const Totals *totals, Py_ssize_t width,
    Py_ssize_t n_splits, Buffers buffers,
) noexcept nogil:
    """Add to each split its subset of `n` documents, whose sides are in `rows`."""
    cdef uint64_t subsets[TABLES]  # A byte for each of eight splits holds its subset of a table.
    cdef const float *terms[TABLES]
    cdef float *sums
    cdef Py_ssize_t s, d, table, row, j
    for s in range(n_splits):
        if s % 8 == 0:
            memset(subsets, 0, sizeof(subsets))
            for d in range(n):
                subsets[d // 4] |= bits_to_bytes(rows[d][s // 8]) << (d % 4)
        for table in range(TABLES):
            row = table * SUBSETS + (subsets[table] & 0xFF)
            subsets[table] >>= 8
            terms[table] = buffers.tables + row * width
            buffers.totals[s].weight += totals[row].weight
            buffers.totals[s].spread += totals[row].spread
        sums = buffers.sums + s * width
        for j in range(width):
            sums[j] += (terms[0][j] + terms[1][j]) + (terms[2][j] + terms[3][j])
