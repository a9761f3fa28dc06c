"""The inner loops of counting and weighting.

No table of pairs is ever built. One row at a time is added up in a dense accumulator, which
fits in cache, and is then written out with its columns in order. A row is the work of a single
thread, in a fixed order, so the result does not depend on how the rows are shared out.

Nothing here checks its arguments. vsm.counting and vsm.weighting do, and supply every buffer.
"""

from libc.math cimport INFINITY, fabs, log, log2, log10, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from vsm._native.machine cimport best_level, prefetch, rank_sort


cdef extern from * nogil:  # Cython's own hints for the layout of branches
    bint likely(bint condition)
    bint unlikely(bint condition)


ctypedef fused sum_t:
    uint32_t  # flat counts, where a call adds less than 2**32 - 1 in all
    double    # all others; exact on whole numbers up to 2**53

ctypedef fused earlier_t:  # the same choice, for sums that were set aside
    uint32_t
    double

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


cpdef enum:
    # In a stream (see `lay_out`), ids from n_words on are blanks: first SPREAD for gaps, then
    # SPREAD for the space between documents. The accumulator has cells for them too, so adding
    # a neighbour needs no test. Using several keeps a run of them from queueing on one cell.
    SPREAD = 8
    BLANKS = 2 * SPREAD
    SLACK = BLANKS + 8  # entries that a list of columns needs past its end

cdef enum:
    AHEAD = 16  # at most SLACK: how many steps early memory is asked for
    FEW = 160   # up to here, ranking the columns beats a radix sort
    MAX_RADIX_BITS = 11


def vector_level():
    """Return the widest instruction set of this CPU: 0 portable, 1 AVX2, 2 AVX-512."""
    return best_level()


def count_ids(const index_t[::1] ids, int64_t[::1] counts, int shift):
    """Add 1 to counts[id + shift] for each id."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(ids.shape[0]):
            counts[ids[i] + shift] += 1


def renumber(int32_t[::1] ids, const int32_t[::1] new_ids):
    """Replace each id, but -1, by new_ids[id]."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(ids.shape[0]):
            if ids[i] >= 0:
                ids[i] = new_ids[ids[i]]


def remove_id(int32_t[::1] ids, int64_t[::1] offsets, int32_t unwanted):
    """Close up the documents over every occurrence of one id, and correct their offsets."""
    cdef Py_ssize_t document, i, start = 0, size = 0
    with nogil:
        for document in range(1, offsets.shape[0]):
            for i in range(start, offsets[document]):
                ids[size] = ids[i]
                size += ids[i] != unwanted
            start, offsets[document] = offsets[document], size


# ---- Writing out an accumulator

cdef void radix_sort(int32_t *keys, Py_ssize_t n, int32_t limit, int32_t *out) noexcept nogil:
    """Sort keys below `limit` into `out`. The input is used as scratch."""
    cdef int32_t places[2 << MAX_RADIX_BITS]
    cdef int32_t *low = places
    cdef int32_t *high
    cdef int32_t *source = keys
    cdef int32_t *target = out
    cdef int32_t key, mask, below_low, below_high
    cdef int bits = 1, width, shift = 0
    cdef Py_ssize_t i
    while <int64_t> 1 << bits < limit:
        bits += 1
    # Digits go in pairs, counted in one pass, and the second brings the keys back to `source`.
    width = (bits + 1) // 2 if bits <= 2 * MAX_RADIX_BITS else (bits + 3) // 4
    mask = (1 << width) - 1
    high = low + mask + 1
    while shift < bits:
        memset(places, 0, (2 * sizeof(int32_t)) << width)
        for i in range(n):
            low[source[i] >> shift & mask] += 1
            high[source[i] >> shift >> width & mask] += 1
        below_low = below_high = 0
        for i in range(mask + 1):
            low[i], below_low = below_low, below_low + low[i]
            high[i], below_high = below_high, below_high + high[i]
        for i in range(n):
            key = source[i]
            target[low[key >> shift & mask]] = key
            low[key >> shift & mask] += 1
        for i in range(n):
            key = target[i]
            source[high[key >> shift >> width & mask]] = key
            high[key >> shift >> width & mask] += 1
        shift += 2 * width
    for i in range(n):
        out[i] = source[i]


cdef inline Py_ssize_t drain_touched(
    sum_t *sums, int32_t *touched, Py_ssize_t n, int32_t limit, int level,
    int32_t *columns, sum_t *values,
) noexcept nogil:
    """Move the listed cells out of the accumulator, in order, and return their number."""
    cdef Py_ssize_t i
    if n <= FEW:
        rank_sort(level, touched, n, columns)
    else:
        radix_sort(touched, n, limit, columns)
    for i in range(n):
        values[i] = sums[columns[i]]
        sums[columns[i]] = 0
    return n


cdef inline Py_ssize_t drain_all(
    sum_t *sums, int32_t limit, int32_t *columns, sum_t *values
) noexcept nogil:
    """Move every nonzero cell out of the accumulator, and return their number."""
    cdef Py_ssize_t n = 0
    cdef int32_t column
    cdef sum_t value
    for column in range(limit):
        value = sums[column]
        columns[n] = column
        values[n] = value
        n += value != 0
    memset(sums, 0, limit * sizeof(sum_t))
    return n


# ---- Term-document counts

def count_documents(
    const int32_t[::1] ids, const int64_t[::1] offsets, int level,
    sum_t[::1] accumulator, int32_t[::1] touched_buffer,
    int32_t[::1] words, sum_t[::1] counts, int64_t[::1] ends,
):
    """Write each document's distinct words and their counts, and where they end.

    The accumulator has a cell for -1 and then one for each word; it is zero before and after.
    """
    cdef sum_t *sums = &accumulator[0] + 1
    cdef int32_t *touched = &touched_buffer[0]
    cdef int32_t word, n_words = accumulator.shape[0] - 1
    cdef Py_ssize_t document, i, n, size = 0
    cdef sum_t before
    with nogil:
        for document in range(offsets.shape[0] - 1):
            n = 0
            accumulator[0] = 1  # so that unknown words never count as newly touched
            for i in range(offsets[document], offsets[document + 1]):
                word = ids[i]
                before = sums[word]
                sums[word] = before + 1
                touched[n] = word
                n += before == 0
            size += drain_touched(sums, touched, n, n_words, level, &words[size], &counts[size])
            ends[document] = size
        accumulator[0] = 0


# ---- Window counts

cdef inline double uniform(uint64_t seed, uint64_t position) noexcept nogil:
    """Return a number in [0, 1) that depends on nothing else: the SplitMix64 generator."""
    cdef uint64_t x = seed + (position + 1) * 0x9E3779B97F4A7C15ULL
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ x >> 27) * 0x94D049BB133111EBULL
    return <int64_t> ((x ^ x >> 31) >> 11) / 9007199254740992.0


def thin(
    const int32_t[::1] ids, const double[::1] chances, uint64_t seed, uint64_t first,
    bint close_gaps, int32_t[::1] kept, int64_t[::1] ends,
):
    """Copy ids, of which each stays with its word's chance, if there are any. Return their number.

    The others become -1, and `close_gaps` removes every -1. `ends` are moved to match.
    """
    cdef int32_t word
    cdef Py_ssize_t document, i, start = 0, stop, size = 0, n_ends = ends.shape[0]
    cdef bint sampled = chances is not None
    with nogil:
        for document in range(n_ends + 1):
            stop = ends[document] if document < n_ends else ids.shape[0]
            for i in range(start, stop):
                word = ids[i]
                if sampled:
                    word |= -<int32_t> (uniform(seed, first + i) >= chances[max(word, 0)])
                kept[size] = word
                size += (word >= 0) | (not close_gaps)
            start = stop
            if document < n_ends:
                ends[document] = size
    return size


def lay_out(
    const int32_t[::1] ids, Py_ssize_t start, Py_ssize_t stop, const int64_t[::1] breaks,
    const int32_t[::1] codes, Py_ssize_t spacing, int32_t[::1] stream, int64_t[::1] counts,
):
    """Copy a range of ids into a stream, with `spacing` blanks at each break, and count them.

    A word is written as codes[word], or as itself without `codes`, and -1 as a blank.
    """
    cdef int32_t word, n_words = counts.shape[0] - BLANKS
    cdef Py_ssize_t document, i, end, size = 0, n_breaks = breaks.shape[0]
    cdef bint coded = codes is not None, gap
    with nogil:
        for document in range(n_breaks + 1):
            end = breaks[document] if document < n_breaks else stop
            for i in range(start, end):
                word = ids[i]
                gap = word < 0
                word += gap
                if coded:
                    word = codes[word]
                word += -gap & (n_words + (i & SPREAD - 1) - word)
                stream[size] = word
                counts[word] += 1
                size += 1
            start = end
            if document < n_breaks:
                for i in range(size, size + spacing):
                    stream[i] = n_words + SPREAD + (i & SPREAD - 1)
                size += spacing


def index_positions(
    const int32_t[::1] stream, Py_ssize_t start, Py_ssize_t stop, int64_t[::1] cursors,
    uint32_t[::1] positions,
):
    """Counting sort: list each position at its word's cursor, unless that cursor is negative."""
    cdef Py_ssize_t i, last = stop - 1
    cdef int64_t cursor
    cdef uint32_t *out = &positions[0]
    with nogil:
        for i in range(start, stop):
            prefetch(&cursors[stream[min(i + 2 * AHEAD, last)]])
            prefetch(out + cursors[stream[min(i + AHEAD, last)]])
            cursor = cursors[stream[i]]
            if cursor >= 0:
                out[cursor] = <uint32_t> i
                cursors[stream[i]] = cursor + 1


cdef struct Window:
    Py_ssize_t left, right  # how far it reaches
    const double *weights   # by distance, from 1; ignored for flat counts
    int32_t edge            # ids from here on are the space between documents
    bint spaced             # whether that space is as wide as the window


cdef inline Py_ssize_t add_side(
    const int32_t *centre, Py_ssize_t step, Py_ssize_t reach, const Window *window, bint spaced,
    sum_t *sums, int32_t *touched, Py_ssize_t n,
) noexcept nogil:
    """Add the neighbours on one side of a token. List newly touched cells, if given a list."""
    cdef Py_ssize_t distance
    cdef int32_t column
    cdef sum_t before, weight = 1
    for distance in range(1, reach + 1):
        column = centre[step * distance]
        if not spaced and column >= window.edge:
            break
        if sum_t is double:
            weight = window.weights[distance - 1]
        before = sums[column]
        sums[column] = before + weight
        if touched != NULL:
            touched[n] = column
            n += (before == 0) & (weight != 0)
    return n


cdef inline Py_ssize_t add_row(
    const int32_t *stream, const uint32_t *positions, Py_ssize_t count, Window window,
    bint spaced, sum_t *sums, int32_t *touched, Py_ssize_t n,
) noexcept nogil:
    """Add the neighbours of every occurrence of one word."""
    cdef Py_ssize_t i
    cdef const int32_t *centre
    for i in range(count):
        centre = stream + positions[i + AHEAD]
        prefetch(centre - window.left)
        prefetch(centre + window.right)
        centre = stream + positions[i]
        n = add_side(centre, -1, window.left, &window, spaced, sums, touched, n)
        n = add_side(centre, 1, window.right, &window, spaced, sums, touched, n)
    return n


def count_windows(
    const int32_t[::1] stream, const uint32_t[::1] positions, const int64_t[::1] starts,
    const double[::1] weights, Py_ssize_t left, Py_ssize_t right, Py_ssize_t spacing,
    int32_t n_columns, const int64_t[:, :] earlier, const int32_t[::1] earlier_columns,
    const earlier_t[::1] earlier_values, int level,
    sum_t[::1] accumulator, int32_t[::1] touched_buffer,
    int32_t[::1] columns, sum_t[::1] values, int64_t[::1] ends,
):
    """Write the cells of each row, and where they end.

    Row r's word stands at positions[starts[r]:starts[r + 1]], and SLACK entries follow the last
    row's. Only ids below `n_columns` are written. The accumulator has a cell for every id of the
    stream. Those below `n_columns` are zero before and after. The others are set above zero
    here, so that they are never listed as newly touched. Row r starts out with the earlier cells
    from earlier[s, r] up to earlier[s, r + 1], for every s.
    """
    cdef sum_t *sums = &accumulator[0]
    cdef int32_t *touched = &touched_buffer[0]
    cdef const uint32_t *occurrences
    cdef Py_ssize_t row, count, part, i, n, size = 0, n_ids = accumulator.shape[0]
    cdef Window window = Window(
        left, right, &weights[0], n_ids - SPREAD, spacing >= max(left, right)
    )
    with nogil:
        for i in range(n_columns, n_ids):
            sums[i] = 1
        for row in range(starts.shape[0] - 1):
            occurrences, count = &positions[starts[row]], starts[row + 1] - starts[row]
            n = 0
            for part in range(earlier.shape[0]):
                for i in range(earlier[part, row], earlier[part, row + 1]):
                    touched[n] = earlier_columns[i]
                    n += sums[earlier_columns[i]] == 0
                    sums[earlier_columns[i]] += <sum_t> earlier_values[i]
            # Each call below is compiled apart, with its constant arguments folded in.
            if window.spaced and n + count * (left + right) > n_columns // 4:
                # So many cells are hit that reading them all is cheaper than listing them.
                add_row(&stream[0], occurrences, count, window, True, sums, NULL, 0)
                n = drain_all(sums, n_columns, &columns[size], &values[size])
            else:
                if window.spaced:
                    n = add_row(&stream[0], occurrences, count, window, True, sums, touched, n)
                else:
                    n = add_row(&stream[0], occurrences, count, window, False, sums, touched, n)
                drain_touched(sums, touched, n, n_columns, level, &columns[size], &values[size])
            size += n
            ends[row] = size


def sum_windows(
    const int32_t[::1] ids, Py_ssize_t start, Py_ssize_t stop, const int64_t[::1] ends,
    const double[::1] weights, double[::1] before, double[::1] after,
):
    """Add up, for each word, the weights of its neighbours before it and after it.

    Only pairs whose first token is in the range count. `ends` are the documents', from there on.
    """
    cdef Py_ssize_t i, distance, document = 0
    cdef double total
    with nogil:
        for i in range(start, stop):
            while ends[document] <= i:
                document += 1
            if ids[i] < 0:
                continue
            total = 0
            for distance in range(1, min(weights.shape[0] + 1, ends[document] - i)):
                if ids[i + distance] >= 0:
                    total += weights[distance - 1]
                    before[ids[i + distance]] += weights[distance - 1]
            after[ids[i]] += total


# ---- Weights

cpdef enum Frequency:
    # What a count becomes before it is multiplied by the idf.
    NATURAL      # count
    BOOLEAN      # 1
    LOG1P        # log10(count + 1)
    ONE_PLUS     # 1 + log10(count)
    SUBLINEAR    # 1 + ln(count)
    AUGMENTED    # 0.5 + 0.5 count / the document's largest count
    LOG_AVERAGE  # (1 + log10(count)) / (1 + log10(the document's mean count))

cdef enum:
    SMALL = 1024  # nearly all counts are whole and below this, so their logarithms are tabulated

cdef double LOG2[SMALL]
cdef double FREQUENCIES[LOG_AVERAGE + 1][SMALL]


cdef inline double frequency(Frequency kind, double count) noexcept nogil:
    if kind == NATURAL or kind == AUGMENTED:
        return count
    if kind == BOOLEAN:
        return 1
    if kind == LOG1P:
        return log10(count + 1)
    return 1 + (log(count) if kind == SUBLINEAR else log10(count))


cdef void tabulate() noexcept:
    cdef int count, kind
    for count in range(1, SMALL):
        LOG2[count] = log2(count)
        for kind in range(LOG_AVERAGE + 1):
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
    Frequency kind, const double[::1] idf, int norm, weight_t[::1] weights,
):
    """Weigh the documents, which are the lines. `weights` may be `counts`, and `idf` None.

    A `norm` of 1 or 2 scales each document so that that norm is 1.
    """
    cdef const double *table = FREQUENCIES[<int> kind]
    cdef Py_ssize_t document, i, start, stop
    cdef bint augmented = kind == AUGMENTED, averaged = kind == LOG_AVERAGE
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
                if kind == NATURAL:  # Hashed counts have random signs, which `is_small` branches on.
                    weight = count
                else:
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
