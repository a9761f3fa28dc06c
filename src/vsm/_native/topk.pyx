"""Finds each query's k best items exactly, without computing most of their scores.

All three searches work in the same way. A cheap pass in low precision gives an upper bound on each
item's score. Only an item whose bound reaches the cutoff, which is the k-th best score so far, is
then scored in float64 and in a fixed order. So the results are bit-identical, even if the cheap
pass rounds differently on another CPU or BLAS.

Nothing here checks its arguments: the package vsm.vectors.items does that.
"""

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, fabs, frexp, ldexp, rint, sqrt
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from vsm._native.heap cimport Heap, cutoff, drain, offer
from vsm._native.machine cimport add_scaled, prefetch

import numpy as np


cdef extern from "quantized.h" nogil:
    ctypedef struct RowBounds "vsm_row_bounds":
        float step, coarse_error, length

    RowBounds quantize_row "vsm_quantize"(
        int level, const float *row, size_t half, uint16_t *cut, uint8_t *upper, uint8_t *lower
    )
    void nibble_dots "vsm_nibble_dots"(
        int level, const uint8_t *codes, size_t n, size_t half, const int8_t *first,
        const int8_t *second, int32_t *products,
    )

cdef extern from "lanes.h" nogil:
    void sum_lanes_of_floats "vsm_sum_lanes_float"(
        int level, const double *query, const float *item, size_t n, double *sums, double *squares
    )
    void sum_lanes_of_doubles "vsm_sum_lanes_double"(
        int level, const double *query, const double *item, size_t n, double *sums, double *squares
    )

ctypedef fused query_t:
    float
    double

ctypedef fused real_t:
    float
    double


cdef double ROUNDING = 2.0 ** -23  # bounds the relative error of one float32 operation
cdef double ALMOST_ONE = 1 - 1e-13
NEARLY_ONE = ALMOST_ONE


# ---- The best items so far

@cython.final
cdef class Heaps:
    """A heap for each query of a batch, with the rules for which items may enter it."""

    cdef double[:, ::1] scores
    cdef int64_t[:, ::1] items
    cdef int64_t[::1] sizes
    cdef const uint8_t[::1] mask
    cdef const int64_t[::1] skipped
    cdef Py_ssize_t stop
    cdef double threshold
    cdef bint cosine, has_mask, has_skipped

    def __cinit__(self, request, batch, cosine):
        shape = batch.stop - batch.start, request.k
        self.scores, self.items = np.empty(shape), np.empty(shape, np.int64)
        self.sizes = np.zeros(shape[0], np.int64)
        self.threshold, self.stop, self.cosine = request.threshold, request.stop, cosine
        self.has_mask, self.has_skipped = request.mask is not None, request.skipped is not None
        self.mask = request.mask
        self.skipped = request.skipped[batch] if self.has_skipped else None

    cdef inline Heap of(self, Py_ssize_t query) noexcept nogil:
        """Return a query's heap. A caller that adds to it must write the new size back."""
        return Heap(
            &self.scores[query, 0], &self.items[query, 0], self.sizes[query], self.scores.shape[1],
            self.threshold,
        )

    cdef inline bint allows(self, Py_ssize_t query, int64_t item) noexcept nogil:
        if item >= self.stop or (self.has_skipped and item == self.skipped[query]):
            return False
        return not self.has_mask or self.mask[item]

    cdef inline double rounded(self, double score) noexcept nogil:
        """Give parallel vectors a cosine of exactly ±1, which rounding would just miss."""
        if not self.cosine:
            return score
        return 1 if score > ALMOST_ONE else -1 if score < -ALMOST_ONE else score

    def offer_all(self, const double[:, ::1] scores, Py_ssize_t first):
        """Offer the items from `first` on, which have a row each in `scores`. Return the heaps."""
        cdef Py_ssize_t query, i
        cdef Heap heap
        with nogil:
            for query in range(scores.shape[1]):
                heap = self.of(query)
                for i in range(scores.shape[0]):
                    if self.allows(query, first + i):
                        offer(&heap, self.rounded(scores[i, query]), first + i)
                self.sizes[query] = heap.size
        return self

    def merge(self, Heaps other not None):
        """Add what the same queries found among other items, and return these heaps."""
        cdef Py_ssize_t query, i
        cdef Heap heap
        with nogil:
            for query in range(self.sizes.shape[0]):
                heap = self.of(query)
                for i in range(other.sizes[query]):
                    offer(&heap, other.scores[query, i], other.items[query, i])
                self.sizes[query] = heap.size
        return self

    def finish(self):
        """Return all queries' items and scores, each query's best first, and how many each has."""
        cdef Py_ssize_t query, total = 0, start = 0
        for query in range(self.sizes.shape[0]):
            total += self.sizes[query]
        result = np.empty(total, np.int64), np.empty(total), self.sizes.base
        cdef int64_t[::1] items = result[0]
        cdef double[::1] scores = result[1]
        cdef Heap heap
        with nogil:
            for query in range(self.sizes.shape[0]):
                heap = self.of(query)
                if heap.size:
                    drain(&heap, &items[start], &scores[start])
                start += self.sizes[query]
        return result


# ---- Dense items
#
# An item's score is query · item / the item's divisor. The cheap passes scale the query to length
# 1, and the item to a length of at most 1. The dot product of those two, times the query's entry in
# `scales`, is the score.

cdef inline double dot(const query_t *query, const real_t *item, Py_ssize_t width) noexcept nogil:
    cdef double sums[4]
    cdef Py_ssize_t i, lane, whole = width - width % 4
    sums[:] = [0, 0, 0, 0]
    for i in range(0, whole, 4):
        for lane in range(4):
            sums[lane] += <double> query[i + lane] * item[i + lane]
    for i in range(whole, width):
        sums[0] += <double> query[i] * item[i]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline double dot_and_square(
    const double *query, const real_t *item, Py_ssize_t width, int level, double *square
) noexcept nogil:
    """Return dot(query, item) and set `square` to dot(item, item), both to the same bits."""
    cdef double sums[4]
    cdef double squares[4]
    cdef Py_ssize_t i, whole = width - width % 4
    if real_t is float:
        sum_lanes_of_floats(level, query, item, whole, sums, squares)
    else:
        sum_lanes_of_doubles(level, query, item, whole, sums, squares)
    for i in range(whole, width):
        sums[0] += query[i] * item[i]
        squares[0] += <double> item[i] * item[i]
    square[0] = (squares[0] + squares[1]) + (squares[2] + squares[3])
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


def measure(
    const real_t[:, ::1] rows, const double[:, ::1] queries, double[:, ::1] products,
    double[::1] lengths, int level,
):
    """Set each row's Euclidean length, and products[row, query] for one query or more."""
    cdef Py_ssize_t row, query
    cdef double square = 0
    with nogil:
        for row in range(rows.shape[0]):
            for query in range(queries.shape[0]):
                products[row, query] = dot_and_square(
                    &queries[query, 0], &rows[row, 0], rows.shape[1], level, &square
                )
            lengths[row] = sqrt(square)


cdef double normalise(const double *values, Py_ssize_t n, double *unit) noexcept nogil:
    """Return the length of a vector, and set `unit` to the vector at length 1 if it is given."""
    cdef Py_ssize_t i
    cdef double root, squares = 0, peak = DBL_MIN
    for i in range(n):
        peak = max(peak, fabs(values[i]))
    for i in range(n):  # dividing by the peak keeps the squares from overflow and underflow
        squares += (values[i] / peak) * (values[i] / peak)
    root = sqrt(squares)
    if unit != NULL:
        for i in range(n):
            unit[i] = values[i] / peak / root if root else 0
    return peak * root


@cython.final
cdef class Queries:
    """Dense queries, both as given and scaled to length 1. `longest` bounds the items' lengths."""

    cdef const double[:, ::1] values
    cdef readonly double[:, ::1] unit
    cdef double[::1] scales

    def __cinit__(self, values, double longest):
        cdef Py_ssize_t query
        self.values, self.unit, self.scales = values, np.empty_like(values), np.empty(len(values))
        with nogil:
            for query in range(self.values.shape[0]):
                self.scales[query] = longest * normalise(
                    &self.values[query, 0], self.values.shape[1], &self.unit[query, 0]
                )


cdef inline float least_estimate(const Heap *heap, double scale, Py_ssize_t width) noexcept nogil:
    """Return the lowest result of a cheap pass with which an item could still enter the heap."""
    if scale == 0:  # every score is 0, and a tie goes to the earlier item
        return -INFINITY if heap.size < heap.k and heap.threshold <= 0 else INFINITY
    return <float> min(max(cutoff(heap) / scale - (width + 32) * ROUNDING, -2), 2)


# ---- Dense items and many queries: the cheap pass is a float32 matrix product

cdef enum:
    GROUP = 32  # estimates that are compared with the cutoff at once, in vector registers


cdef inline bint any_reaches(const float *estimates, float least) noexcept nogil:
    cdef int i, found = 0
    for i in range(GROUP):
        found |= estimates[i] >= least
    return found


def search_estimates(
    const real_t[:, ::1] items, const double[::1] divisors, Queries queries not None,
    const float[:, ::1] estimates, Py_ssize_t first, Heaps heaps not None,
):
    """Search the items from `first` on, which have a column each in `estimates`."""
    cdef const double[:, ::1] values = queries.values
    cdef const double[::1] scales = queries.scales
    cdef Py_ssize_t query, group, start, i, item, n = estimates.shape[1], width = items.shape[1]
    cdef double score
    cdef float least
    cdef const float *row
    cdef Heap heap
    with nogil:
        for query in range(estimates.shape[0]):
            heap, row = heaps.of(query), &estimates[query, 0]
            least = least_estimate(&heap, scales[query], width)
            for group in range((n + GROUP - 1) // GROUP):
                start = group * GROUP
                if start + GROUP <= n and not any_reaches(row + start, least):
                    continue
                for i in range(start, min(start + GROUP, n)):
                    item = first + i
                    if row[i] >= least and heaps.allows(query, item):
                        score = dot(&values[query, 0], &items[item, 0], width) / divisors[item]
                        offer(&heap, heaps.rounded(score), item)
                        least = least_estimate(&heap, scales[query], width)
            heaps.sizes[query] = heap.size


# ---- Dense items and few queries: the cheap pass reads an 8-bit copy
#
# One query spends its time waiting for memory, so the fewer bytes it reads, the faster it is.
# The copy encodes d = y - c, where y is a scaled item and c is a centre that all items share.
# Let e be an estimate of d, u the query at length 1, and q its 8-bit estimate. Then
#
#     u · y = u · c + q · e + q · (d - e) + (u - q) · d
#           ≤ u · c + q · e + |q| |d - e| + |u - q| |d|      by the Cauchy-Schwarz inequality.

cdef enum:
    PADDING = 32  # bytes past the end of a row that nibble_dots may read
    LINE = 64     # bytes in a cache line
    BLOCK = 256   # items that get their coarse bounds before any gets its fine bound


cdef struct CodedQuery:
    int8_t *first  # the codes of each half of the dimensions
    int8_t *second
    int32_t total  # the sum of the codes
    float step     # q is step × the codes
    float length   # |q|
    float error    # |u - q|
    float offset   # u · c


cdef struct Shortlist:  # the items of a block whose coarse bounds reached the cutoff
    Py_ssize_t size
    int64_t items[BLOCK]
    int32_t products[BLOCK]  # of the query's codes with the items' upper four bits


cdef inline float upper_bound(
    const CodedQuery *query, float product, float error, float length
) noexcept nogil:
    """Bound u · y, given the product of the query's codes with e, and bounds on |d - e| and |d|."""
    return query.offset + query.step * product + query.length * error + query.error * length


cdef inline void prefetch_row(const void *row, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range((size + LINE - 1) // LINE):
        prefetch(<const char *> row + line * LINE)
    prefetch(<const char *> row + size - 1)


@cython.final
cdef class Codes:
    """The 8-bit copy of dense items. quantized.h describes its layout."""

    cdef uint8_t[::1] upper, lower
    cdef float[::1] steps, coarse_errors, lengths
    cdef const double[::1] centre
    cdef Py_ssize_t half

    def __cinit__(self, Py_ssize_t n_items, centre):
        """Allocate the copy, which `encode` then fills."""
        self.centre, self.half = centre, (len(centre) + 1) // 2
        self.upper = np.empty(n_items * self.half + PADDING, np.uint8)
        self.lower = np.empty(n_items * self.half + PADDING, np.uint8)
        self.steps, self.coarse_errors, self.lengths = np.empty((3, n_items), np.float32)

    def encode(self, const real_t[:, ::1] items, const double[::1] factors, rows, int level):
        """Encode a range of the items. factors[i] scales item i to a length of at most 1."""
        cdef Py_ssize_t item, i, start = rows.start, stop = rows.stop
        cdef Py_ssize_t width = items.shape[1], half = self.half
        cdef float[::1] row = np.zeros(2 * half, np.float32)
        cdef uint16_t[::1] cut = np.empty(2 * half, np.uint16)
        cdef const double *centre = &self.centre[0]
        cdef double factor
        cdef RowBounds bounds
        with nogil:
            for item in range(start, stop):
                factor = factors[item]
                for i in range(width):
                    row[i] = <float> (items[item, i] * factor - centre[i])
                prefetch_row(&items[min(item + 2, stop - 1), 0], width * sizeof(real_t))
                bounds = quantize_row(
                    level, &row[0], half, &cut[0], &self.upper[item * half],
                    &self.lower[item * half],
                )
                self.steps[item], self.lengths[item] = bounds.step, bounds.length
                self.coarse_errors[item] = bounds.coarse_error

    cdef void encode_query(self, const double *unit, CodedQuery *query) noexcept nogil:
        cdef Py_ssize_t i, width = self.centre.shape[0]
        cdef double code, peak = 1e-20, squares = 0, errors = 0
        for i in range(width):
            peak = max(peak, fabs(unit[i]))
        query.step, query.total = <float> (peak / 127), 0
        for i in range(width):
            code = rint(unit[i] / query.step)
            if i < self.half:
                query.first[i] = <int8_t> code
            else:
                query.second[i - self.half] = <int8_t> code
            query.total += <int32_t> code
            squares += code * code
            errors += (unit[i] - code * query.step) * (unit[i] - code * query.step)
        query.length, query.error = <float> (query.step * sqrt(squares)), <float> sqrt(errors)
        query.offset = <float> dot(unit, &self.centre[0], width)

    cdef void shortlist(
        self, CodedQuery query, Py_ssize_t start, Py_ssize_t size, float least, int level,
        Shortlist *kept,
    ) noexcept nogil:
        """List the items of a block whose coarse bounds reach `least`."""
        cdef Py_ssize_t group, i, n = 0, half = self.half
        cdef const float *steps = &self.steps[start]
        cdef const float *errors = &self.coarse_errors[start]
        cdef const float *lengths = &self.lengths[start]
        cdef int32_t products[BLOCK]
        cdef float bounds[BLOCK]
        prefetch_row(steps, size * sizeof(float))
        prefetch_row(errors, size * sizeof(float))
        prefetch_row(lengths, size * sizeof(float))
        nibble_dots(
            level, &self.upper[start * half], size, half, query.first, query.second, products
        )
        for i in range(size):
            bounds[i] = upper_bound(
                &query, (16 * products[i] - 120 * query.total) * steps[i], errors[i], lengths[i]
            )
        for group in range((size + GROUP - 1) // GROUP):
            if (group + 1) * GROUP > size or any_reaches(&bounds[group * GROUP], least):
                for i in range(group * GROUP, min((group + 1) * GROUP, size)):
                    kept.items[n], kept.products[n] = start + i, products[i]
                    n += bounds[i] >= least
        for i in range(n):
            prefetch_row(&self.lower[kept.items[i] * half], half)
        kept.size = n

    cdef inline float fine_bound(
        self, const CodedQuery *query, Py_ssize_t item, int32_t upper, int level
    ) noexcept nogil:
        """Bound u · y by all 8 bits, given the query's product with the upper four."""
        cdef double step = self.steps[item]
        cdef int32_t lower
        nibble_dots(
            level, &self.lower[item * self.half], 1, self.half, query.first, query.second, &lower
        )
        # Each number is within half a step of its estimate, plus float32 rounding.
        return upper_bound(
            query, <float> ((16 * upper + lower - 127.5 * query.total) * step),
            <float> (0.501 * step * sqrt(2.0 * self.half)), self.lengths[item],
        )

    def search(
        self, const real_t[:, ::1] items, const double[::1] divisors, Queries queries not None,
        rows, Heaps heaps not None, int level,
    ):
        """Search a range of the items."""
        cdef const double[:, ::1] values = queries.values, unit = queries.unit
        cdef const double[::1] scales = queries.scales
        cdef int8_t[:, ::1] halves = np.zeros((2, self.half + PADDING), np.int8)
        cdef CodedQuery coded = CodedQuery(&halves[0, 0], &halves[1, 0], 0, 0, 0, 0, 0)
        cdef Py_ssize_t query, block, start, i, item, width = items.shape[1]
        cdef Py_ssize_t first = rows.start, stop = rows.stop
        cdef Py_ssize_t n_blocks = (stop - first + BLOCK - 1) // BLOCK
        cdef Shortlist lists[2]
        cdef const Shortlist *kept
        cdef double score
        cdef float least
        cdef Heap heap
        with nogil:
            for query in range(values.shape[0]):
                self.encode_query(&unit[query, 0], &coded)
                heap, lists[1].size = heaps.of(query), 0
                least = least_estimate(&heap, scales[query], width)
                # Each shortlist is refined one block later, when its prefetched codes have arrived.
                for block in range(n_blocks + 1):
                    start, kept = first + block * BLOCK, &lists[(block + 1) % 2]
                    if block < n_blocks:
                        self.shortlist(
                            coded, start, min(BLOCK, stop - start), least, level, &lists[block % 2]
                        )
                    for i in range(kept.size):
                        item = kept.items[i]
                        if (
                            heaps.allows(query, item)
                            and self.fine_bound(&coded, item, kept.products[i], level) >= least
                        ):
                            prefetch_row(&items[item, 0], width * sizeof(real_t))
                            score = dot(&values[query, 0], &items[item, 0], width) / divisors[item]
                            offer(&heap, heaps.rounded(score), item)
                            least = least_estimate(&heap, scales[query], width)
                heaps.sizes[query] = heap.size


# ---- Sparse rows: their lengths, and the scores of a first search

cdef double sum_squares(const real_t *values, Py_ssize_t n, double factor) noexcept nogil:
    """Return the sum of (factor × value)², by pairwise summation in the order that NumPy uses."""
    cdef Py_ssize_t i, lane, half = n // 16 * 8, whole = n - n % 8
    cdef double sums[8]
    cdef double total
    if n > 128:
        return sum_squares(values, half, factor) + sum_squares(values + half, n - half, factor)
    sums[:] = [0, 0, 0, 0, 0, 0, 0, 0]
    for i in range(0, whole, 8):
        for lane in range(8):
            sums[lane] += (factor * values[i + lane]) * (factor * values[i + lane])
    total = (sums[0] + sums[1]) + (sums[2] + sums[3]) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))
    for i in range(whole, n):
        total += (factor * values[i]) * (factor * values[i])
    return total


cdef struct Scaling:  # value × factor / length is the value in a row of length 1
    double factor  # a power of two, which keeps the squares from overflow and underflow
    double length


cdef inline double length_of(const real_t *values, Py_ssize_t n, double factor) noexcept nogil:
    cdef double first = factor * values[0]
    return sqrt(first * first + sum_squares(values + 1, n - 1, factor))


cdef inline Scaling scaling_of(const real_t *values, Py_ssize_t n) noexcept nogil:
    """Measure a row of one value or more. A row of zeros stays zero."""
    cdef double factor, peak = DBL_MIN, length = length_of(values, n, 1)
    cdef Py_ssize_t i
    cdef int exponent
    if 1e-100 < length < 1e100:
        return Scaling(1, length)
    for i in range(n):
        peak = max(peak, fabs(values[i]))
    frexp(peak, &exponent)
    factor = ldexp(1, -exponent)
    return Scaling(factor, length_of(values, n, factor) or 1)


def scale_rows(const int64_t[::1] indptr, const real_t[::1] values, double[::1] scaled):
    """Write some rows of a CSR array to the same cells of `scaled`, at length 1."""
    cdef Py_ssize_t row, i, start, stop
    cdef Scaling scaling
    with nogil:
        for row in range(indptr.shape[0] - 1):
            start, stop = indptr[row], indptr[row + 1]
            if start < stop:
                scaling = scaling_of(&values[start], stop - start)
                for i in range(start, stop):
                    scaled[i] = values[i] * scaling.factor / scaling.length


def score_rows(
    const int64_t[::1] indptr, const int32_t[::1] terms, const real_t[::1] values, bint cosine,
    const double[:, ::1] queries,
):
    """Return scores[row, query] for some rows of a CSR array, with the bits of SparseSearch."""
    cdef double[:, ::1] scores = np.zeros((indptr.shape[0] - 1, queries.shape[0]))
    cdef Py_ssize_t row, query, i, start, stop
    cdef Scaling scaling
    cdef double weight
    with nogil:
        for row in range(scores.shape[0]):
            start, stop = indptr[row], indptr[row + 1]
            scaling = Scaling(1, 0 if cosine else 1)  # only a row that matches is measured
            for query in range(queries.shape[0]):
                for i in range(start, stop):
                    weight = queries[query, terms[i]]
                    if weight != 0:
                        if scaling.length == 0:
                            scaling = scaling_of(&values[start], stop - start)
                        scores[row, query] += weight * (values[i] * scaling.factor / scaling.length)
    return scores.base


# ---- Sparse items: the cheap pass reads an inverted index
#
# A posting is an item that holds a term, with its weight. An item's `sum` adds up what the terms
# read so far contribute to its score, for a query of length 1 and items of length at most 1.

cdef struct Term:
    double priority        # its bound per posting; terms are read in descending order of this
    double weight          # its weight in the query
    double bound           # the most that it can add to a sum
    double rest            # the most that it and all later terms can add
    int64_t start, stop    # the range of its postings
    const uint8_t *column  # its dense column if it is a common term, or else NULL
    float step             # what a 1 in that column adds to a sum


cdef int by_priority(const void *a, const void *b) noexcept nogil:
    cdef double first = (<const Term *> a).priority, second = (<const Term *> b).priority
    return (first < second) - (first > second)


cdef float TINY = 1e-30  # the least that a posting adds, so that a sum of 0 means "not touched"

cdef enum:
    SCORING_COST = 24  # the fixed cost of scoring an item, counted in postings read
    SWEEP_SPEED = 16   # how many entries of a dense column are added in the time of one posting
    TILE = 4096        # items whose sums stay in the first-level cache during a sweep


@cython.final
cdef class SparseSearch:
    """Searches an inverted index. Objects may share the index, but each serves one thread.

    Terms are read one at a time, as in the MaxScore algorithm. Once the remaining terms cannot
    lift an untouched item to the cutoff, their long lists of postings are skipped. If common terms
    cannot be skipped, their dense columns are added instead, which avoids scattered writes.
    """

    # The index, as vsm.vectors.items describes it.
    cdef const int64_t[::1] row_starts, starts
    cdef const int32_t[::1] row_terms, items, column_of
    cdef const double[::1] row_values
    cdef const float[::1] weights, highest, lowest
    cdef const uint8_t[:, ::1] columns
    cdef double scale, row_cost
    cdef int level
    # The state of the current query.
    cdef Heaps heaps
    cdef Py_ssize_t query
    cdef double[::1] dense_query
    cdef float[::1] sums
    cdef int32_t[::1] touched

    def __cinit__(self, index, level):
        self.row_starts, self.row_terms = index.row_starts, index.row_terms
        self.row_values, self.scale = index.row_values, index.scale
        self.starts, self.items, self.weights = index.starts, index.items, index.weights
        self.highest, self.lowest = index.highest, index.lowest
        self.column_of, self.columns = index.column_of, index.columns
        self.level, n_items = level, len(index.row_starts) - 1
        self.row_cost = SCORING_COST + len(index.items) / <double> n_items
        self.sums, self.touched = np.zeros(n_items, np.float32), np.zeros(n_items + 1, np.int32)
        self.dense_query = np.zeros(len(index.highest))

    def search(
        self, const int64_t[::1] indptr, const int64_t[::1] ids, const double[::1] values,
        Heaps heaps not None,
    ):
        """Search for each row of a CSR array of queries."""
        cdef Py_ssize_t k = heaps.scores.shape[1], query, start, stop, i, n_terms, max_terms = 0
        for query in range(indptr.shape[0] - 1):
            max_terms = max(max_terms, indptr[query + 1] - indptr[query])
        cdef uint8_t[::1] room = np.empty((max_terms + 1) * sizeof(Term), np.uint8)
        cdef double[::1] leading_sums = np.empty(k)
        cdef int64_t[::1] leading_items = np.empty(k, np.int64)
        cdef Term *terms = <Term *> &room[0]
        cdef Heap heap, leaders = Heap(&leading_sums[0], &leading_items[0], 0, k, 0)
        cdef double length
        self.heaps = heaps
        with nogil:
            for query in range(indptr.shape[0] - 1):
                self.query, heap = query, heaps.of(query)
                start, stop = indptr[query], indptr[query + 1]
                for i in range(start, stop):
                    self.dense_query[ids[i]] = values[i]
                length, n_terms = 0, 0
                if start < stop:
                    length = normalise(&values[start], stop - start, NULL)
                    n_terms = self.plan(&ids[start], &values[start], stop - start, length, terms)
                length *= self.scale * (1 + (n_terms + 8) * ROUNDING)
                self.find(terms, n_terms, length, &leaders, &heap)
                for i in range(start, stop):
                    self.dense_query[ids[i]] = 0
                heaps.sizes[query] = heap.size
        self.heaps = None

    cdef inline bint allows(self, int64_t item) noexcept nogil:
        return self.heaps.allows(self.query, item)

    cdef Py_ssize_t plan(
        self, const int64_t *ids, const double *values, Py_ssize_t n, double length, Term *terms
    ) noexcept nogil:
        """List the query's terms in the order in which to read them, and return their number."""
        cdef Py_ssize_t i, size = 0
        cdef double weight, bound, total = 0, squares = 0
        cdef int64_t start, stop
        for i in range(n):
            start, stop = self.starts[ids[i]], self.starts[ids[i] + 1]
            if start < stop and values[i] != 0:
                prefetch(&self.items[start])
                prefetch(&self.weights[start])
                weight = values[i] / length
                bound = max(0, weight * self.highest[ids[i]], weight * self.lowest[ids[i]])
                terms[size] = Term(bound / (stop - start), weight, bound, 0, start, stop, NULL, 0)
                if weight > 0 and self.column_of[ids[i]] >= 0:
                    terms[size].priority = -1
                    terms[size].column = &self.columns[self.column_of[ids[i]], 0]
                    terms[size].step = max(<float> (bound / 255), TINY)
                size += 1
        qsort(terms, size, sizeof(Term), by_priority)
        for i in reversed(range(size)):
            total += terms[i].bound
            squares += terms[i].weight * terms[i].weight
            # No item is longer than 1, so the Cauchy-Schwarz inequality gives a second bound.
            terms[i].rest = min(total, sqrt(squares)) + size * TINY
        return size

    cdef void find(
        self, const Term *terms, Py_ssize_t n_terms, double unit, Heap *leaders, Heap *heap
    ) noexcept nogil:
        """Fill one query's heap.

        An item's sum × `unit` bounds what the terms read so far add to its score. All sums are 0
        before and after the call.
        """
        cdef float *sums = &self.sums[0]
        cdef Py_ssize_t i, cost, step = 0, credit = 0, n = 0
        cdef double rest = 0
        cdef float least = 0
        cdef int32_t item
        while step < n_terms:
            cost = terms[step].stop - terms[step].start
            if terms[step].column != NULL:
                cost = self.sums.shape[0] * (n_terms - step + 2) // SWEEP_SPEED
            # Testing whether to stop takes a pass over the touched items. So test only when the
            # postings read since the last test, plus this term's, cost more than that pass.
            credit += cost
            if n and credit > 2 * n + heap.k * self.row_cost:
                credit = 0
                self.score_leaders(n, leaders, heap)
                least = <float> (cutoff(heap) / unit - terms[step].rest * (1 + 8 * ROUNDING))
                if least > 0 and self.count_reaching(n, least) * self.row_cost < cost:
                    rest = terms[step].rest
                    break
            if terms[step].column != NULL:
                self.sweep(terms + step, n_terms - step, unit, heap)
                return
            n = self.read(terms + step, n)
            step += 1
        else:
            self.score_leaders(n, leaders, heap)
            self.offer_untouched(heap)
            least = <float> (cutoff(heap) / unit) if cutoff(heap) > 0 else 0
        for i in range(self.shortlist(n, least)):
            item = self.touched[i]
            if (sums[item] + rest) * unit >= cutoff(heap) and self.allows(item):
                self.score(item, heap)
            sums[item] = 0

    cdef Py_ssize_t read(self, const Term *term, Py_ssize_t n) noexcept nogil:
        """Add a term's postings to the sums, and return the new number of touched items."""
        cdef float *sums = &self.sums[0]
        cdef int32_t *touched = &self.touched[0]
        cdef const int32_t *items = &self.items[0]
        cdef const float *weights = &self.weights[0]
        cdef float before, weight = <float> term.weight
        cdef int64_t i
        for i in range(term.start, term.stop):
            before = sums[items[i]]
            sums[items[i]] = before + max(weight * weights[i], TINY)
            touched[n] = items[i]
            n += before == 0
        return n

    cdef Py_ssize_t count_reaching(self, Py_ssize_t n, float least) noexcept nogil:
        cdef Py_ssize_t i, count = 0
        for i in range(n):
            count += self.sums[self.touched[i]] >= least
        return count

    cdef Py_ssize_t shortlist(self, Py_ssize_t n, float least) noexcept nogil:
        """Keep the touched items whose sums reach `least`, and return their number."""
        cdef float *sums = &self.sums[0]
        cdef int32_t *touched = &self.touched[0]
        cdef Py_ssize_t i, kept = 0
        cdef int32_t item
        for i in range(n):
            item = touched[i]
            if sums[item] >= least:
                touched[kept] = item
                kept += 1
                self.prefetch_item(item)
            else:
                sums[item] = 0
        return kept

    cdef void score_leaders(self, Py_ssize_t n, Heap *leaders, Heap *heap) noexcept nogil:
        """Score the k unscored items with the highest sums, which raises the cutoff early."""
        cdef const float *sums = &self.sums[0]
        cdef const int32_t *touched = &self.touched[0]
        cdef Py_ssize_t i
        cdef float least = 0
        leaders.size = 0
        for i in range(n):
            if sums[touched[i]] > least and self.allows(touched[i]):
                offer(leaders, sums[touched[i]], touched[i])
                least = <float> cutoff(leaders)
        for i in range(leaders.size):
            self.prefetch_item(leaders.items[i])
        for i in range(leaders.size):
            self.score(leaders.items[i], heap)

    cdef void offer_untouched(self, Heap *heap) noexcept nogil:
        """Offer the first k items that share no term with the query, at a score of 0."""
        cdef Py_ssize_t item, offered = 0
        for item in range(self.sums.shape[0]):
            if offered == heap.k or cutoff(heap) > 0:
                break
            if self.sums[item] == 0 and self.allows(item):
                offer(heap, 0, item)
                offered += 1

    cdef void sweep(
        self, const Term *terms, Py_ssize_t n_terms, double unit, Heap *heap
    ) noexcept nogil:
        """Add common terms' columns to all sums, and score the items that reach the cutoff."""
        cdef float *sums = &self.sums[0]
        cdef Py_ssize_t tile, group, first, last, start, item, i, n_items = self.sums.shape[0]
        cdef float least = <float> max(cutoff(heap) / unit, 0)
        for tile in range((n_items + TILE - 1) // TILE):
            first, last = tile * TILE, min((tile + 1) * TILE, n_items)
            for i in range(n_terms):
                add_scaled(
                    self.level, terms[i].column + first, terms[i].step, last - first, sums + first
                )
            for group in range((last - first + GROUP - 1) // GROUP):
                start = first + group * GROUP
                if start + GROUP <= last and not any_reaches(sums + start, least):
                    continue
                for item in range(start, min(start + GROUP, last)):
                    if sums[item] >= least and self.allows(item):
                        if sums[item] == 0:
                            offer(heap, 0, item)
                        else:
                            self.score(item, heap)
                        least = <float> max(cutoff(heap) / unit, 0)
            memset(sums + first, 0, (last - first) * sizeof(float))

    cdef inline void prefetch_item(self, int64_t item) noexcept nogil:
        cdef int64_t start = self.row_starts[item], size = self.row_starts[item + 1] - start
        prefetch_row(&self.row_terms[start], size * sizeof(int32_t))
        prefetch_row(&self.row_values[start], size * sizeof(double))

    cdef inline void score(self, int64_t item, Heap *heap) noexcept nogil:
        """Score an item exactly, in the order of its terms, and mark it as scored."""
        cdef const double *query = &self.dense_query[0]
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(self.row_starts[item], self.row_starts[item + 1]):
            total += query[self.row_terms[i]] * self.row_values[i]
        offer(heap, self.heaps.rounded(total), item)
        self.sums[item] = -INFINITY
