"""Loops over the nonzeros of a compressed sparse matrix: sums, tf-idf, BM25, PMI and PPMI.

A kernel takes a range of lines, which are rows in CSR and columns in CSC. It is given the
matrix's whole `indices` and `counts`, and the range's part of `indptr`. Values are computed in
double whatever they are stored in. vsm.weighting checks the arguments and supplies the buffers.
"""

from libc.math cimport INFINITY, fabs, log, log2, log10, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t


cdef extern from * nogil:  # Cython's own hints for the layout of branches
    bint likely(bint condition)
    bint unlikely(bint condition)


ctypedef fused index_t:
    int32_t
    int64_t

ctypedef fused count_t:
    int64_t
    float
    double

ctypedef fused weight_t:
    float
    double


cpdef enum Frequency:
    # What a count becomes before it is multiplied by the idf.
    NATURAL     # count
    BOOLEAN     # 1
    LOG1P       # log10(count + 1)
    ONE_PLUS    # 1 + log10(count)
    SUBLINEAR   # 1 + ln(count)

cdef enum:
    SMALL = 1024  # nearly all counts are whole and below this, so their logarithms are tabulated

cdef double LOG2[SMALL]
cdef double FREQUENCIES[SUBLINEAR + 1][SMALL]


cdef inline double frequency(Frequency kind, double count) noexcept nogil:
    if kind == NATURAL:
        return count
    if kind == BOOLEAN:
        return 1
    if kind == LOG1P:
        return log10(count + 1)
    return 1 + (log10(count) if kind == ONE_PLUS else log(count))


cdef void tabulate() noexcept:
    cdef int count, kind
    for count in range(1, SMALL):
        LOG2[count] = log2(count)
        for kind in range(SUBLINEAR + 1):
            FREQUENCIES[kind][count] = frequency(<Frequency> kind, count)


tabulate()


cdef inline bint is_small(count_t count) noexcept nogil:
    if count_t is int64_t:
        return <uint64_t> count < SMALL
    else:
        return 0 <= count < SMALL and count == <int> count


def sum_lines(
    const index_t[::1] indptr, const index_t[::1] indices, const count_t[::1] counts,
    double[::1] along, double[::1] across,
):
    """Set each line's sum in `along`, and add each cell to its index's sum in `across`, if any."""
    cdef Py_ssize_t line, i
    cdef double total
    cdef bint both = across is not None
    with nogil:
        for line in range(indptr.shape[0] - 1):
            total = 0
            for i in range(indptr[line], indptr[line + 1]):
                total += counts[i]
                if both:
                    across[indices[i]] += counts[i]
            along[line] = total


def tfidf(
    const index_t[::1] indptr, const index_t[::1] words, const count_t[::1] counts,
    Frequency kind, bint augmented, bint averaged, const double[::1] idf, int norm,
    weight_t[::1] weights,
):
    """Weigh the documents, which are the lines. `weights` may be `counts`, and `idf` None.

    `augmented` turns the frequency f into 0.5 + 0.5 f / max f, and `averaged` divides it by that
    of the mean count. A `norm` of 1 or 2 scales each document so that that norm is 1.
    """
    cdef const double *table = FREQUENCIES[<int> kind]
    cdef Py_ssize_t document, i, start, stop
    cdef double base = 0.5 * augmented, scale = 1, weight, largest, total
    cdef bint rarity = idf is not None
    cdef count_t count
    with nogil:
        for document in range(indptr.shape[0] - 1):
            start, stop = indptr[document], indptr[document + 1]
            if (augmented or averaged) and start < stop:
                largest = total = 0
                for i in range(start, stop):
                    largest = max(largest, <double> counts[i])
                    total += counts[i]
                scale = 0.5 / largest if augmented else 1 / frequency(kind, total / (stop - start))
            total = 0
            for i in range(start, stop):
                count = counts[i]
                weight = table[<int> count] if is_small(count) else frequency(kind, count)
                weight = (base + scale * weight) * (idf[words[i]] if rarity else 1)
                weights[i] = <weight_t> weight
                total += weight * weight if norm == 2 else fabs(weight)
            if norm and total > 0:
                weight = 1 / (sqrt(total) if norm == 2 else total)
                for i in range(start, stop):
                    weights[i] = <weight_t> (weights[i] * weight)


def bm25(
    const index_t[::1] indptr, const index_t[::1] words, const count_t[::1] counts,
    const double[::1] halfway, const double[::1] idf, weight_t[::1] weights,
):
    """Write idf * count / (count + halfway) for the documents, which are the lines."""
    cdef Py_ssize_t document, i
    cdef double count
    with nogil:
        for document in range(indptr.shape[0] - 1):
            for i in range(indptr[document], indptr[document + 1]):
                count = counts[i]
                weights[i] = <weight_t> (idf[words[i]] * count / (count + halfway[document]))


def pmi(
    const index_t[::1] indptr, const index_t[::1] indices, const count_t[::1] counts,
    const double[::1] line_totals, const double[::1] line_logs,
    const double[::1] index_totals, const double[::1] index_logs,
    double total, double min_count, bint positive,
    index_t[::1] kept_indices, weight_t[::1] weights, int64_t[::1] ends,
):
    """Write log2(count * total / (line total * index total)) for the cells that are kept.

    The logs are log2 of the totals, less half of log2(total) each. A cell is kept if its count
    reaches `min_count` and, with `positive`, its weight is above 0.
    """
    cdef Py_ssize_t line, i, size = 0
    cdef double weight, line_log, least = 0 if positive else -1e308
    cdef double logs[SMALL]  # −∞ for a count that is too low, which spares a test for each cell
    cdef index_t index
    cdef count_t count
    with nogil:
        for i in range(SMALL):
            logs[i] = LOG2[i] if i >= min_count else -INFINITY
        for line in range(indptr.shape[0] - 1):
            line_log = line_logs[line]
            for i in range(indptr[line], indptr[line + 1]):
                index, count = indices[i], counts[i]
                if likely(is_small(count)):
                    weight = logs[<int> count]
                else:
                    weight = log2(count) if count >= min_count else -INFINITY
                weight -= line_log + index_logs[index]
                if unlikely(fabs(weight) < 1.0 / 128):
                    # The difference has cancelled its digits. The quotient has not, and is
                    # exactly 1 where word and context are independent.
                    weight = log2(count * total / (line_totals[line] * index_totals[index]))
                kept_indices[size] = index
                weights[size] = <weight_t> weight
                size += weight > least
            ends[line] = size
