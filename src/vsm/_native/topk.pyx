"""The k best items for each query, exactly, without scoring most of them.

Both searches work the same way. A rough pass in float32 gives an upper bound on each item's
score, and only an item whose bound reaches the k-th best so far is scored: in float64, in a fixed
order. So rounding in the rough pass, which varies with BLAS and its threads, changes no result.

Nothing here checks its arguments. vsm.similarity.items does, and supplies every buffer.
"""

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from vsm._native.machine cimport add_scaled

import numpy as np


ctypedef fused index_t:
    int32_t
    int64_t

ctypedef fused real_t:
    float
    double


cdef double ROUNDING = 2.0 ** -23  # bounds the relative error that one float32 step adds
cdef double ALMOST_ONE = 1 - 1e-13
NEARLY_ONE = ALMOST_ONE


# ---- The best so far: a heap with the worst of them on top

cdef struct Best:
    double *scores
    int64_t *items
    Py_ssize_t size, k
    double threshold


cdef inline bint worse(double score, int64_t item, double other, int64_t other_item) noexcept nogil:
    return score < other or (score == other and item > other_item)


cdef inline double bar(const Best *best) noexcept nogil:
    """Return the score below which no item can enter."""
    return best.scores[0] if best.size == best.k else best.threshold


cdef void sink(Best *best, double score, int64_t item) noexcept nogil:
    """Put an item in the place of the worst."""
    cdef Py_ssize_t place = 0, child = 1
    while child < best.size:
        if child + 1 < best.size:
            child += worse(
                best.scores[child + 1], best.items[child + 1], best.scores[child], best.items[child]
            )
        if not worse(best.scores[child], best.items[child], score, item):
            break
        best.scores[place], best.items[place] = best.scores[child], best.items[child]
        place, child = child, 2 * child + 1
    best.scores[place], best.items[place] = score, item


cdef inline void offer(Best *best, double score, int64_t item) noexcept nogil:
    cdef Py_ssize_t place = best.size, parent
    if place == best.k:
        if worse(best.scores[0], best.items[0], score, item):
            sink(best, score, item)
    elif score >= best.threshold:
        best.size += 1
        while place:
            parent = (place - 1) // 2
            if not worse(score, item, best.scores[parent], best.items[parent]):
                break
            best.scores[place], best.items[place] = best.scores[parent], best.items[parent]
            place = parent
        best.scores[place], best.items[place] = score, item


def sort(double[:, ::1] scores, int64_t[:, ::1] found, const int64_t[::1] sizes):
    """Turn each query's heap into a list, best first."""
    cdef Py_ssize_t query
    cdef Best best
    cdef double score
    cdef int64_t item
    with nogil:
        for query in range(sizes.shape[0]):
            best = Best(&scores[query, 0], &found[query, 0], sizes[query], 0, 0)
            while best.size > 1:
                best.size -= 1
                score, item = best.scores[best.size], best.items[best.size]
                best.scores[best.size], best.items[best.size] = best.scores[0], best.items[0]
                sink(&best, score, item)


cdef inline double as_cosine(double score) noexcept nogil:
    """Undo the rounding that would put two parallel vectors just above or below 1."""
    return 1 if score > ALMOST_ONE else -1 if score < -ALMOST_ONE else score


# ---- Dense items

cdef inline double dot(const double *query, const real_t *item, Py_ssize_t size) noexcept nogil:
    cdef double sums[4]
    cdef Py_ssize_t i, lane, whole = size - size % 4
    sums[:] = [0, 0, 0, 0]
    for i in range(0, whole, 4):
        for lane in range(4):
            sums[lane] += query[i + lane] * item[i + lane]
    for i in range(whole, size):
        sums[0] += query[i] * item[i]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


def measure(const real_t[:, ::1] rows, double[::1] lengths):
    """Set each row's length."""
    cdef Py_ssize_t row, i, size = rows.shape[1]
    cdef double[::1] wide = np.empty(size)
    with nogil:
        for row in range(rows.shape[0]):
            for i in range(size):
                wide[i] = rows[row, i]
            lengths[row] = sqrt(dot(&wide[0], &wide[0], size))


def score_all(
    const double[::1] query, const real_t[:, ::1] items, const double[::1] divisors,
    double[::1] scores,
):
    """Set query · item / the item's divisor, for every item."""
    cdef Py_ssize_t item
    with nogil:
        for item in range(items.shape[0]):
            scores[item] = dot(&query[0], &items[item, 0], items.shape[1]) / divisors[item]


cdef enum:
    GROUP = 32  # rough scores that are compared with the bar at once, in vector registers


cdef inline bint any_above(const float *scores, float least) noexcept nogil:
    cdef int i, above = 0
    for i in range(GROUP):
        above |= scores[i] >= least
    return above


def shortlist(
    const float[:, ::1] rough, Py_ssize_t first, const double[::1] scales,
    const double[:, ::1] queries, const real_t[:, ::1] items, const double[::1] divisors,
    bint cosine, double threshold, const uint8_t[::1] mask, const int64_t[::1] own,
    double[:, ::1] scores, int64_t[:, ::1] found, int64_t[::1] sizes,
):
    """Offer the items from `first` on to each query's heap, but for its `own` one.

    The score is query · item / the item's divisor. `rough` × the query's scale approximates it,
    as a product of two vectors no longer than 1.
    """
    cdef Py_ssize_t query, group, start, i, item, n = rough.shape[1], size = items.shape[1]
    cdef double score, error = (size + 8) * ROUNDING
    cdef float least
    cdef const float *row
    cdef bint masked = mask is not None
    cdef Best best
    with nogil:
        for query in range(rough.shape[0]):
            best = Best(
                &scores[query, 0], &found[query, 0], sizes[query], scores.shape[1], threshold
            )
            row = &rough[query, 0]
            least = least_rough(&best, scales[query], error)
            for group in range((n + GROUP - 1) // GROUP):
                start = group * GROUP
                if start + GROUP <= n and not any_above(row + start, least):
                    continue
                for i in range(start, min(start + GROUP, n)):
                    item = first + i
                    if row[i] >= least and item != own[query] and not (masked and not mask[item]):
                        score = dot(&queries[query, 0], &items[item, 0], size) / divisors[item]
                        offer(&best, as_cosine(score) if cosine else score, item)
                        least = least_rough(&best, scales[query], error)
            sizes[query] = best.size


cdef inline float least_rough(const Best *best, double scale, double error) noexcept nogil:
    if scale == 0:  # every score is 0, and a tie goes to the earlier item
        return -INFINITY if best.size < best.k and best.threshold <= 0 else INFINITY
    return <float> min(max(bar(best) / scale - error, -2), 2)


# ---- Sparse items

cdef struct Term:
    double worth       # its bound per posting: the best terms to read come first
    double weight      # in the query, which is scaled to length 1
    double bound       # the most that it can add to a score
    double rest        # the most that it and all later terms can
    int64_t start, stop
    const uint8_t *column  # of a common term, or NULL
    float step             # what 1 in that column adds to a score


cdef int by_worth(const void *a, const void *b) noexcept nogil:
    cdef double first = (<const Term *> a).worth, second = (<const Term *> b).worth
    return (first < second) - (first > second)


cdef float TRACE = 1e-30  # added with every posting, so that a touched item's sum is never 0

cdef enum:
    SCORING_COST = 24  # scoring an item takes about as long as reading this many more postings
    SWEEP_SPEED = 16   # how many items of a column are added in the time of one posting
    TILE = 4096        # items whose sums stay in the first-level cache during a sweep


@cython.final
cdef class Postings:
    """Sparse items twice over: as rows, to score them, and as lists by term, to find them.

    Terms are read one at a time, the most telling first, as in MaxScore. Once the terms that are
    left cannot lift a new item to the bar, their long lists are never read. If common terms are
    needed after all, their dense columns are swept together, which takes no scattered writes.
    """

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] items
    cdef const float[::1] weights
    cdef const float[::1] highest
    cdef const float[::1] lowest
    cdef const int32_t[::1] places
    cdef const uint8_t[:, ::1] columns
    cdef double scale, row_cost
    cdef int level
    cdef float[::1] sums
    cdef int32_t[::1] touched
    cdef double[::1] query
    cdef const uint8_t *mask
    cdef int64_t own
    cdef bint cosine

    def __cinit__(self, lists, scale, level):
        """Take the lists, whose weights are divided by `scale`, the length of the longest item.

        The lists may be shared, but an object serves one thread at a time.
        """
        self.starts, self.items, self.weights, self.highest, self.lowest = lists[:5]
        self.places, self.columns = lists[5:]
        self.scale, self.level, n_items = scale, level, lists.columns.shape[1]
        self.row_cost = SCORING_COST + len(lists.items) / <double> n_items
        self.sums, self.touched = np.zeros(n_items, np.float32), np.zeros(n_items + 1, np.int32)
        self.query = np.zeros(len(lists.highest))

    cdef inline bint allowed(self, int64_t item) noexcept nogil:
        return item != self.own and (self.mask == NULL or self.mask[item])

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
                weight = values[i] / length
                bound = max(0, weight * self.highest[ids[i]], weight * self.lowest[ids[i]])
                terms[size] = Term(bound / (stop - start), weight, bound, 0, start, stop, NULL, 0)
                if weight > 0 and self.places[ids[i]] >= 0:
                    terms[size].worth = -1
                    terms[size].column = &self.columns[self.places[ids[i]], 0]
                    terms[size].step = max(<float> (bound / 255), TRACE)
                size += 1
        qsort(terms, size, sizeof(Term), by_worth)
        for i in reversed(range(size)):
            total += terms[i].bound
            squares += terms[i].weight * terms[i].weight
            # No item is longer than 1, so Cauchy-Schwarz gives a second bound.
            terms[i].rest = min(total, sqrt(squares)) + size * TRACE
        return size

    cdef Py_ssize_t read(self, const Term *term, Py_ssize_t n) noexcept nogil:
        """Add what a term gains each item to its sum, and return the number of touched items."""
        cdef float *sums = &self.sums[0]
        cdef int32_t *touched = &self.touched[0]
        cdef const int32_t *items = &self.items[0]
        cdef const float *weights = &self.weights[0]
        cdef float before, weight = <float> term.weight
        cdef int64_t i
        for i in range(term.start, term.stop):
            before = sums[items[i]]
            sums[items[i]] = before + max(weight * weights[i], TRACE)
            touched[n] = items[i]
            n += before == 0
        return n

    cdef Py_ssize_t count_above(self, Py_ssize_t n, float least) noexcept nogil:
        cdef Py_ssize_t i, count = 0
        for i in range(n):
            count += self.sums[self.touched[i]] >= least
        return count

    cdef void pick_leaders(self, Py_ssize_t n, Best *leaders) noexcept nogil:
        """Find the touched items with the highest sums, among those not yet scored."""
        cdef Py_ssize_t i
        cdef int32_t item
        leaders.size = 0
        for i in range(n):
            item = self.touched[i]
            if self.sums[item] > bar(leaders) and self.allowed(item):
                offer(leaders, self.sums[item], item)

    cdef void add_untouched(self, Best *best) noexcept nogil:
        """Offer the first items that share no term with the query, at a score of 0."""
        cdef Py_ssize_t item, offered = 0
        for item in range(self.sums.shape[0]):
            if offered == best.k or bar(best) > 0:
                break
            if self.sums[item] == 0 and self.allowed(item):
                offer(best, 0, item)
                offered += 1

    def search(
        self, const index_t[::1] indptr, const index_t[::1] indices, const double[::1] values,
        const int64_t[::1] query_indptr, const int64_t[::1] query_terms,
        const double[::1] query_values, bint cosine, double threshold, const uint8_t[::1] mask,
        const int64_t[::1] own, double[:, ::1] scores, int64_t[:, ::1] found, int64_t[::1] sizes,
    ):
        """Fill each query's heap with the best rows of the first three arrays, but its `own`."""
        cdef Py_ssize_t k = scores.shape[1], query, start, stop, i, n_terms
        cdef Py_ssize_t most_terms = np.diff(query_indptr).max()
        cdef uint8_t[::1] room = np.empty((most_terms + 1) * sizeof(Term), np.uint8)
        cdef double[::1] leading_sums = np.empty(k)
        cdef int64_t[::1] leading_items = np.empty(k, np.int64)
        cdef Term *terms = <Term *> &room[0]
        cdef Best best, leaders = Best(&leading_sums[0], &leading_items[0], 0, k, 0)
        cdef double length, peak
        self.mask, self.cosine = NULL, cosine
        if mask is not None:
            self.mask = &mask[0]
        with nogil:
            for query in range(sizes.shape[0]):
                best = Best(&scores[query, 0], &found[query, 0], 0, k, threshold)
                start, stop, self.own = query_indptr[query], query_indptr[query + 1], own[query]
                length, peak = 0, DBL_MIN  # over the peak, the squares cannot all vanish
                for i in range(start, stop):
                    self.query[query_terms[i]] = query_values[i]
                    peak = max(peak, fabs(query_values[i]))
                for i in range(start, stop):
                    length += (query_values[i] / peak) * (query_values[i] / peak)
                length = peak * sqrt(length)
                n_terms = 0
                if length > 0:
                    n_terms = self.plan(
                        &query_terms[start], &query_values[start], stop - start, length, terms
                    )
                # A sum × this unit is an upper bound on that part of the score.
                length *= self.scale * (1 + (n_terms + 8) * ROUNDING)
                find(self, indptr, indices, values, terms, n_terms, length, &leaders, &best)
                for i in range(start, stop):
                    self.query[query_terms[i]] = 0
                sizes[query] = best.size


cdef void find(
    Postings postings, const index_t[::1] indptr, const index_t[::1] indices,
    const double[::1] values, const Term *terms, Py_ssize_t n_terms, double unit, Best *leaders,
    Best *best,
) noexcept nogil:
    """Fill one query's heap. All sums are 0 before and after."""
    cdef float *sums = &postings.sums[0]
    cdef Py_ssize_t i, cost, step = 0, credit = 0, n = 0
    cdef double rest = 0
    cdef float least
    cdef int32_t item
    while step < n_terms:
        cost = terms[step].stop - terms[step].start
        if terms[step].column != NULL:
            cost = postings.sums.shape[0] * (n_terms - step + 2) // SWEEP_SPEED
        # A look at the touched items costs a pass, so the work that it may save must pay for it.
        credit += cost
        if n and credit > 2 * n + best.k * postings.row_cost:
            credit = 0
            postings.pick_leaders(n, leaders)
            for i in range(leaders.size):
                score(postings, indptr, indices, values, leaders.items[i], best)
            least = <float> (bar(best) / unit - terms[step].rest * (1 + 8 * ROUNDING))
            if least > 0 and postings.count_above(n, least) * postings.row_cost < cost:
                rest = terms[step].rest
                break
        if terms[step].column != NULL:
            sweep(postings, indptr, indices, values, terms + step, n_terms - step, unit, best)
            return
        n = postings.read(terms + step, n)
        step += 1
    else:
        postings.pick_leaders(n, leaders)
        for i in range(leaders.size):
            score(postings, indptr, indices, values, leaders.items[i], best)
        postings.add_untouched(best)
    for i in range(n):
        item = postings.touched[i]
        if sums[item] > 0 and (sums[item] + rest) * unit >= bar(best) and postings.allowed(item):
            score(postings, indptr, indices, values, item, best)
        sums[item] = 0


cdef void sweep(
    Postings postings, const index_t[::1] indptr, const index_t[::1] indices,
    const double[::1] values, const Term *terms, Py_ssize_t n_terms, double unit, Best *best,
) noexcept nogil:
    """Add the columns of common terms to every sum, and score the items that reach the bar."""
    cdef float *sums = &postings.sums[0]
    cdef Py_ssize_t tile, group, first, last, start, item, i, n_items = postings.sums.shape[0]
    cdef float least = <float> max(bar(best) / unit, 0)
    for tile in range((n_items + TILE - 1) // TILE):
        first, last = tile * TILE, min((tile + 1) * TILE, n_items)
        for i in range(n_terms):
            add_scaled(
                postings.level, terms[i].column + first, terms[i].step, last - first, sums + first
            )
        for group in range((last - first + GROUP - 1) // GROUP):
            start = first + group * GROUP
            if start + GROUP <= last and not any_above(sums + start, least):
                continue
            for item in range(start, min(start + GROUP, last)):
                if sums[item] >= least and postings.allowed(item):
                    if sums[item] == 0:
                        offer(best, 0, item)
                    else:
                        score(postings, indptr, indices, values, item, best)
                    least = <float> max(bar(best) / unit, 0)
        memset(sums + first, 0, (last - first) * sizeof(float))


cdef inline void score(
    Postings postings, const index_t[::1] indptr, const index_t[::1] terms,
    const double[::1] values, int64_t item, Best *best,
) noexcept nogil:
    """Score an item exactly, in the order of its terms, and mark it as done."""
    cdef const double *query = &postings.query[0]
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(indptr[item], indptr[item + 1]):
        total += query[terms[i]] * values[i]
    offer(best, as_cosine(total) if postings.cosine else total, item)
    postings.sums[item] = -INFINITY
