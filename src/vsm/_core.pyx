"""The inner loops of counting and weighting.

Counting never builds a table of pairs, which would cost a hash lookup or a sort for every pair.
It produces one row of the matrix at a time, and is fast for these reasons:

1. A row is summed in an *accumulator*, a dense array with a cell for each column. It fits in
   cache, so counting a pair is one addition. Its cells have 32 bits wherever that is enough.
2. The columns that a row touches are listed as it is summed, so writing the row out and clearing
   the accumulator take time in proportion to the row, not to the vocabulary.
3. For window counts, the positions of each word are listed first, so a row visits only its own
   word's windows. Those are scattered over the corpus, and reading them takes most of the time. The
   list says where the next ones are, so they are prefetched and their cache misses overlap.
4. If the matrix is symmetric, the windows of the most frequent words are not read at all: see
   `count_frequent`, `mirror` and vsm.counting.
5. Loops avoid branches that depend on the data. To keep an item only sometimes, they always write
   it, and advance the output by the result of the test: ``out[n] = item; n += keep``.

Weighting reads and writes each cell once, in order. Few counts are distinct, so their logarithms
come from a table.

Every kernel works on a range of rows with the GIL released. One thread sums a whole row, always
in the same order, so the number of threads cannot change a result.

No kernel checks its arguments or allocates memory. The callers in vsm.counting and vsm.weighting do
both. A `block` is a `vsm._support.sparse.Block`, to which a kernel writes each row's columns,
values and end offset. A `level` selects the vector instructions: see `vector_level`.
"""

from libc.math cimport INFINITY, copysign, fabs, fma, log, log2, log10, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from vsm._native.machine cimport (
    best_level,
    leading_zeros,
    load64,
    prefetch,
    rank_sort,
    trailing_zeros,
)


cdef extern from * nogil:  # Cython defines this hint for the compiler's layout of branches.
    bint unlikely(bint condition)


ctypedef fused sum_t:  # a cell of an accumulator
    uint32_t
    double  # for fractions, and for whole numbers that might not fit in 32 bits

ctypedef fused index_t:
    int32_t
    int64_t

ctypedef fused bits_t:  # a value that is only copied
    uint32_t
    uint64_t

ctypedef fused count_t:
    int64_t
    float
    double

ctypedef fused weight_t:
    float
    double


cpdef enum:
    SLACK = 24  # spare entries after a list, because loops read or write a little past its end

cdef enum:
    AHEAD = 16  # how many steps ahead a loop prefetches; at most SLACK
    BATCH = 2048  # positions that are filtered at a time
    FEW = 160  # up to this many columns, a rank sort is faster than a radix sort
    MAX_RADIX_BITS = 11
    STRIDE = 56  # bitmap bits that one 64-bit load always covers, at any bit offset
    MARGIN = 8  # spare bytes at each end of a bitmap, which keep such loads inside it


def vector_level():
    """Return the widest instruction set of this CPU: 0 portable, 1 AVX2, 2 AVX-512."""
    return best_level()


# ---- The accumulator
#
# `sums` points at the cell of column 0. The cell before it takes the id -1 of unknown words, so
# that they need no test. It is set to 1 before each row, and so is never listed as touched.
# All other cells are 0 between rows.

cdef inline Py_ssize_t add(
    sum_t *sums, int32_t column, sum_t amount, int32_t *touched, Py_ssize_t n
) noexcept nogil:
    """Add to a cell. If it was 0, append it to the `n` touched columns. Return their new number."""
    cdef sum_t before = sums[column]
    sums[column] = before + amount
    if touched == NULL:  # This is known at compile time, once the call is inlined.
        return n
    touched[n] = column
    return n + ((before == 0) & (amount != 0))


cdef inline void drain_touched(
    sum_t *sums, int32_t *touched, Py_ssize_t n, int32_t n_columns, int level,
    int32_t *columns, sum_t *values,
) noexcept nogil:
    """Write out the `n` touched cells in the order of their columns, and reset them to 0."""
    cdef Py_ssize_t i
    if n <= FEW:
        rank_sort(level, touched, n, columns)
    else:
        radix_sort(touched, n, n_columns, columns)
    for i in range(n):
        values[i] = sums[columns[i]]
        sums[columns[i]] = 0


cdef inline Py_ssize_t drain_all(
    sum_t *sums, int32_t n_columns, int32_t *columns, sum_t *values
) noexcept nogil:
    """Scan for the nonzero cells, write them out and reset them to 0. Return their number."""
    cdef Py_ssize_t n = 0
    cdef int32_t column
    cdef sum_t value
    for column in range(n_columns):
        value = sums[column]
        columns[n] = column
        values[n] = value
        n += value != 0
    memset(sums, 0, n_columns * sizeof(sum_t))
    return n


cdef void radix_sort(int32_t *keys, Py_ssize_t n, int32_t limit, int32_t *out) noexcept nogil:
    """Sort keys that are below `limit` into `out`. This overwrites `keys`."""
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
    # Each round counts two digits in one pass, sorts by the low one into `target`, and then by the
    # high one back into `source`. One round is enough for up to four million columns.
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


# ---- Term-document counts

def count_documents(
    const int32_t[::1] ids, const int64_t[::1] offsets, const int64_t[::1] members,
    const int64_t[::1] starts, sum_t[::1] cells, int32_t[::1] touched, block, int level,
):
    """Write a row for each group of documents, with its distinct words and their counts.

    Group g has the documents members[starts[g]:starts[g + 1]].
    """
    cdef int32_t[::1] columns = block.indices
    cdef sum_t[::1] values = block.values
    cdef int64_t[::1] ends = block.ends
    cdef sum_t *sums = &cells[0] + 1
    cdef int32_t *listed = &touched[0]
    cdef Py_ssize_t group, member, i, n, size = 0
    with nogil:
        for group in range(starts.shape[0] - 1):
            n, cells[0] = 0, 1
            for member in range(starts[group], starts[group + 1]):
                for i in range(offsets[members[member]], offsets[members[member] + 1]):
                    n = add(sums, ids[i], <sum_t> 1, listed, n)
            drain_touched(sums, listed, n, cells.shape[0] - 1, level, &columns[size], &values[size])
            size += n
            ends[group] = size


# ---- Window counts
#
# The token ids are read in place. A window stops at the ends of its document, which are found in
# a bitmap that has a bit set at the first token of each document, and one after the last token.

cdef struct Windows:
    const int32_t *ids
    const uint8_t *boundaries
    Py_ssize_t left, right  # the most neighbours on each side


def count_windows(
    segment, const int64_t[::1] starts, const sum_t[::1] weights, reach, earlier, accumulator,
    block, int level,
):
    """Write a row for each word, with the summed weights of its neighbours.

    The word of row r occurs at segment.positions[starts[r]:starts[r + 1]]. `reach` is the size of
    the window on the left and on the right, and a neighbour at distance d adds weights[d - 1].
    Row r starts from the counts of earlier segments: for each segment s, those are the cells of
    `earlier` from bounds[s, r] up to bounds[s, r + 1].
    """
    cdef const int32_t[::1] ids = segment.ids, earlier_columns = earlier.columns
    cdef const uint8_t[::1] bitmap = segment.boundaries
    cdef const uint32_t[::1] positions = segment.positions
    cdef const int64_t[:, :] bounds = earlier.bounds
    cdef const sum_t[::1] earlier_values = earlier.values
    cdef sum_t[::1] cells = accumulator.cells, values = block.values
    cdef int32_t[::1] touched = accumulator.touched, columns = block.indices
    cdef int64_t[::1] ends = block.ends

    cdef Windows windows = Windows(NULL, &bitmap[MARGIN], reach[0], reach[1])
    if ids.shape[0]:
        windows.ids = &ids[0]
    cdef sum_t *sums = &cells[0] + 1
    cdef int32_t *listed = &touched[0]
    cdef int32_t n_columns = cells.shape[0] - 1
    cdef const uint32_t *occurrences
    cdef Py_ssize_t row, count, part, i, n, size = 0
    with nogil:
        for row in range(starts.shape[0] - 1):
            n, cells[0] = 0, 1
            for part in range(bounds.shape[0]):
                for i in range(bounds[part, row], bounds[part, row + 1]):
                    n = add(sums, earlier_columns[i], earlier_values[i], listed, n)
            occurrences, count = &positions[starts[row]], starts[row + 1] - starts[row]
            if n + count * (windows.left + windows.right) > n_columns // 4:
                # A frequent word touches so many cells that scanning them all is faster than
                # listing and sorting them.
                add_windows(windows, occurrences, count, &weights[0], sums, NULL, 0)
                n = drain_all(sums, n_columns, &columns[size], &values[size])
            else:
                n = add_windows(windows, occurrences, count, &weights[0], sums, listed, n)
                drain_touched(sums, listed, n, n_columns, level, &columns[size], &values[size])
            size += n
            ends[row] = size


cdef inline Py_ssize_t add_windows(
    Windows windows, const uint32_t *positions, Py_ssize_t count, const sum_t *weights,
    sum_t *sums, int32_t *touched, Py_ssize_t n,
) noexcept nogil:
    """Add the neighbours of the tokens at these positions. `touched` and `n` are as in `add`."""
    cdef Py_ssize_t i, position, distance, left, right
    cdef const int32_t *centre
    for i in range(count):
        position = positions[i + AHEAD]
        prefetch(windows.ids + position - windows.left)
        prefetch(windows.ids + position + windows.right)
        prefetch(windows.boundaries + (position >> 3))

        position = positions[i]
        centre = windows.ids + position
        left = zeros_down(windows.boundaries, position, windows.left)
        right = zeros_up(windows.boundaries, position + 1, windows.right)
        for distance in range(left):
            n = add(sums, centre[-1 - distance], weights[distance], touched, n)
        for distance in range(right):
            n = add(sums, centre[1 + distance], weights[distance], touched, n)
    return n


cdef inline Py_ssize_t zeros_up(
    const uint8_t *bitmap, Py_ssize_t start, Py_ssize_t most
) noexcept nogil:
    """Count the zero bits from `start` up to the next set bit, but no more than `most`."""
    cdef Py_ssize_t i = start, run = STRIDE
    cdef uint64_t stop  # a bit that ends the run at the limit
    while run == STRIDE:  # This repeats only for a window of STRIDE tokens or more.
        stop = 1ULL << min(most - (i - start), <Py_ssize_t> STRIDE)
        run = trailing_zeros(load64(bitmap + (i >> 3)) >> (i & 7) | stop)
        i += run
    return i - start


cdef inline Py_ssize_t zeros_down(
    const uint8_t *bitmap, Py_ssize_t start, Py_ssize_t most
) noexcept nogil:
    """Count the zero bits from `start` down to the next set bit, but no more than `most`."""
    cdef Py_ssize_t i = start, run = STRIDE
    cdef uint64_t stop
    while run == STRIDE:
        stop = 1ULL << 63 - min(most - (start - i), <Py_ssize_t> STRIDE)
        run = leading_zeros(load64(bitmap + (i >> 3) - 7) << 7 - (i & 7) | stop)
        i -= run
    return start - i


def bitmap_size(Py_ssize_t n_tokens):
    """Return the number of bytes that `mark_boundaries` needs."""
    return n_tokens // 8 + 1 + 2 * MARGIN


def mark_boundaries(
    const int64_t[::1] offsets, int64_t start, int64_t stop, uint8_t[::1] bitmap
):
    """Mark the document boundaries of the tokens from `start` to `stop` in a bitmap.

    A bit is set at `start`, at `stop` and at each of `offsets`, which must lie between them. Return
    the length of the longest document, counting only its tokens in that range.
    """
    cdef Py_ssize_t i, n = offsets.shape[0]
    cdef int64_t position, previous = 0, longest = 0
    with nogil:
        bitmap[MARGIN] = 1
        for i in range(n + 1):
            position = (offsets[i] if i < n else stop) - start
            bitmap[MARGIN + (position >> 3)] |= 1 << (position & 7)
            longest, previous = max(longest, position - previous), position
    return longest


ctypedef fused position_t:
    uint32_t
    int64_t


def list_positions(
    const int32_t[::1] ids, Py_ssize_t start, Py_ssize_t stop, int64_t[::1] cursors,
    position_t[::1] positions,
):
    """Append each position from `start` to `stop` to its word's list, as in a counting sort.

    cursors[id + 1] is where that word's next position goes, or -1 if the word is not wanted.
    """
    cdef position_t wanted[BATCH]
    cdef Py_ssize_t i, n
    cdef int64_t *cursor_of = &cursors[0] + 1
    cdef position_t *out = &positions[0]
    with nogil:
        while start < stop:
            # Whether a word is wanted is unpredictable, so a batch is first filtered without a
            # branch. That also brings its cursors into cache.
            n = 0
            for i in range(start, min(start + BATCH, stop)):
                wanted[n] = <position_t> i
                n += cursor_of[ids[i]] >= 0
            for i in range(n):
                prefetch(out + cursor_of[ids[wanted[min(i + AHEAD, n - 1)]]])
                out[cursor_of[ids[wanted[i]]]] = wanted[i]
                cursor_of[ids[wanted[i]]] += 1
            start += BATCH


def count_frequent(
    const int32_t[::1] ids, Py_ssize_t start, Py_ssize_t stop, const int64_t[::1] ends,
    const uint32_t[::1] weights, uint32_t[:, ::1] table,
):
    """Add the right-hand neighbours of the tokens from `start` to `stop` to a dense table.

    The table's last row and column collect the id -1 and all higher ids, so the loop has no test.
    `ends` are the ends of the documents after `start`.
    """
    cdef Py_ssize_t i, distance, document = 0, window = weights.shape[0]
    cdef uint32_t other = table.shape[0] - 1
    cdef uint32_t *row
    with nogil:
        for i in range(start, stop):
            while ends[document] <= i:
                document += 1
            row = &table[min(<uint32_t> ids[i], other), 0]
            for distance in range(min(window, ends[document] - i - 1)):
                row[min(<uint32_t> ids[i + 1 + distance], other)] += weights[distance]


def mirror(
    const int64_t[::1] indptr, int32_t first_row, int32_t[::1] columns, bits_t[::1] values,
    int64_t[::1] cursors, bint write,
):
    """Copy each cell (r, c) of some CSR rows to (c, r), for the columns c below len(cursors).

    cursors[c] is where row c's next cell goes. Without `write`, nothing is copied and the cursors
    only advance, which counts the cells that each row will get.
    """
    cdef Py_ssize_t row, i, place, n_cursors = cursors.shape[0]
    with nogil:
        for row in range(indptr.shape[0] - 1):
            for i in range(indptr[row], indptr[row + 1]):
                if columns[i] >= n_cursors:
                    break
                place = cursors[columns[i]]
                cursors[columns[i]] = place + 1
                if write:
                    # The processor cannot prefetch for hundreds of rows at once by itself.
                    prefetch(&columns[place] + AHEAD)
                    prefetch(&values[place] + AHEAD)
                    columns[place], values[place] = first_row + row, values[i]


def sum_windows(
    const int32_t[::1] ids, Py_ssize_t start, Py_ssize_t stop, const int64_t[::1] ends,
    const double[::1] weights, double[::1] before, double[::1] after,
):
    """Sum, for each word, the weights of its neighbours before it and of those after it.

    That gives the totals of the window counts without their cells. A pair is included if its first
    token lies from `start` to `stop`. `ends` are the ends of the documents after `start`.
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


cdef inline double uniform(uint64_t seed, uint64_t position) noexcept nogil:
    """Return the number in [0, 1) at this position of a SplitMix64 random sequence."""
    cdef uint64_t x = seed + (position + 1) * 0x9E3779B97F4A7C15ULL
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ x >> 27) * 0x94D049BB133111EBULL
    return <int64_t> ((x ^ x >> 31) >> 11) / 9007199254740992.0


def subsample(
    const int32_t[::1] ids, const double[::1] chances, uint64_t seed, uint64_t first,
    bint close_gaps, int32_t[::1] kept, int64_t[::1] ends,
):
    """Copy ids to `kept`, each with the probability chances[id]. Return the length of the copy.

    The other ids become -1. If `chances` is None, all are kept. `close_gaps` leaves out every -1,
    and updates the documents' `ends`. `first` is the position of ids[0] in the whole corpus, so
    that a token's random number does not depend on how the corpus is divided.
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


# ---- Weights
#
# These kernels take a range of *lines*: rows of a CSR matrix, or columns of a CSC one. They get
# the range's part of `indptr`, but the whole of `indices` and `counts`. They compute in double
# precision, whatever type the values are stored in. vsm.weighting has the factors that
# depend on a whole row or column.

cpdef enum Frequency:
    # The term frequency: what a count becomes before it is multiplied by the idf. The sources are
    # cited in vsm.weighting.SCHEMES.
    NATURAL      # count
    BOOLEAN      # 1
    LOG1P        # log10(count + 1)
    ONE_PLUS     # 1 + log10(count)
    SUBLINEAR    # 1 + ln(count)
    AUGMENTED    # 0.5 + 0.5 count / the document's largest count
    LOG_AVERAGE  # (1 + log10(count)) / (1 + log10(the document's mean count))

cdef enum:
    SMALL = 1024  # whole counts below this have their logarithms in tables

cdef double FREQUENCIES[LOG_AVERAGE + 1][SMALL]


cdef inline double frequency(Frequency kind, double count) noexcept nogil:
    """Return the part of the term frequency that does not depend on the rest of the document."""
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
    """Write each line's sum to `along`. Unless `across` is None, add each cell to across[index]."""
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
    """Write frequency × idf for each cell. The lines are documents.

    With a `norm` of 1 or 2, each document is then scaled so that its L1 or L2 norm is 1. `idf` may
    be None, and `weights` may be the same array as `counts`.
    """
    cdef const double *table = FREQUENCIES[<int> kind]
    cdef Py_ssize_t document, i, start, stop
    cdef bint augmented = kind == AUGMENTED, averaged = kind == LOG_AVERAGE
    cdef double base = 0.5 * augmented, scale = 1, weight, largest, total
    cdef bint has_idf = idf is not None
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
                if kind == NATURAL:  # `is_small` would mispredict on the signs of hashed counts.
                    weight = count
                else:
                    weight = table[<int> count] if is_small(count) else frequency(kind, count)
                weight = (base + scale * weight) * (idf[words[i]] if has_idf else 1)
                weights[i] = <weight_t> weight
                total += weight * weight if norm == 2 else fabs(weight)
            if norm and total > 0:
                weight = 1 / (sqrt(total) if norm == 2 else total)
                for i in range(start, stop):
                    weights[i] = <weight_t> (weights[i] * weight)


def bm25(
    const index_t[::1] indptr, const index_t[::1] words, const count_t[::1] counts,
    const double[::1] half_saturation, const double[::1] idf, weight_t[::1] weights,
):
    """Write idf × count / (count + half_saturation) for each cell. The lines are documents."""
    cdef Py_ssize_t document, i
    cdef double count, half
    with nogil:
        for document in range(indptr.shape[0] - 1):
            half = half_saturation[document]
            for i in range(indptr[document], indptr[document + 1]):
                count = counts[i]
                weights[i] = <weight_t> (idf[words[i]] * count / (count + half))


def pmi(
    const index_t[::1] indptr, const index_t[::1] indices, const count_t[::1] counts, totals,
    least, index_t[::1] kept_indices, weight_t[::1] weights, int64_t[::1] ends,
):
    """Write log2(count × total / (line's total × index's total)) (Church and Hanks, 1990).

    `totals` also holds log2(t) − log2(total) / 2 for the total t of each line and each index, so
    most weights take only two subtractions. `least` is (min_count, min_weight). A cell is kept if
    its count is at least min_count and its weight is above min_weight.
    """
    cdef const double[::1] line_totals = totals.lines, line_logs = totals.line_logs
    cdef const double[::1] index_totals = totals.indices, index_logs = totals.index_logs
    cdef double total = totals.total, min_count = least[0], min_weight = least[1]
    cdef Py_ssize_t line, i, size = 0
    cdef double weight, line_log
    # Few counts are distinct, even if they are fractions, so recent ones keep their logarithms.
    cdef count_t recent[SMALL]
    cdef double logs[SMALL]  # −∞ for a count that is too low, which saves a test for each cell
    cdef size_t place
    cdef index_t index
    cdef count_t count
    with nogil:
        for i in range(SMALL):
            recent[i], logs[i] = 0, -INFINITY
        for line in range(indptr.shape[0] - 1):
            line_log = line_logs[line]
            for i in range(indptr[line], indptr[line + 1]):
                index, count = indices[i], counts[i]
                if count_t is int64_t:
                    place = <size_t> count % SMALL
                else:
                    place = (bits_of(count) * 0x9E3779B97F4A7C15ULL >> 54) % SMALL
                if unlikely(recent[place] != count):
                    recent[place] = count
                    logs[place] = log2(count) if count >= min_count else -INFINITY
                weight = logs[place] - (line_log + index_logs[index])
                if unlikely(fabs(weight) < 1.0 / 128):
                    # Subtracting nearly equal logarithms loses digits. The quotient does not, and
                    # it is exactly 1 if the word and the context are independent.
                    weight = log2(count * total / (line_totals[line] * index_totals[index]))
                kept_indices[size] = index
                weights[size] = <weight_t> weight
                size += weight > min_weight
            ends[line] = size


# ---- Association measures
#
# Each measure is a function of a cell's 2 × 2 table. With O the count, R and C the totals of its
# row and column, and N the total, the table is
#
#     a = O        b = R − O
#     c = C − O    d = N − R − C + O
#
# Every one of the four differs from its expected count by the same amount, ±(ad − bc) / N. That
# difference is computed once, without cancellation, and each measure is written in terms of it. So
# a score keeps its digits where O is close to E, however large the totals are.
#
# Cells are scored in batches, by loops that have no branch and call no library function, so that
# the compiler can vectorize them. That is why the logarithm is written out here.

cpdef enum Measure:  # vsm.association has the formulas and their sources.
    LOG_LIKELIHOOD
    CHI_SQUARED
    T_SCORE
    LOG_DICE
    NPMI
    LOG_RATIO

cdef enum:
    CELLS = 64  # in a batch; few, so that fetching later cells overlaps with scoring these

cdef struct Batch:
    Measure measure
    double total
    double counts[CELLS]
    double rows[CELLS]  # the total of each cell's row
    double columns[CELLS]
    double scores[CELLS]

cdef struct Table:
    double a, b, c, d
    double determinant  # ad − bc, which is N (O − E)

cdef struct Logarithm:  # ln(x / y) = octaves × ln 2 + 2 (v + tail)
    double octaves, v, tail
    double gap  # x − 2^octaves × y

cdef extern from * nogil:
    """
    VSM_AT_EACH_LEVEL(score_batch)
    #define VSM_LN2 0.6931471805599453
    #define VSM_TINY 1e-280
    """
    void score_batch_at(int level, void *batch)
    const double LN2 "VSM_LN2"
    const double TINY "VSM_TINY"  # Added to a count, it changes only a zero.


def association(
    const index_t[::1] indptr, const index_t[::1] indices, const count_t[::1] counts, totals,
    bint by_row, Measure measure, weight_t[::1] scores, int level,
):
    """Write each cell's score. `totals` has those of the lines, of the indices and of the whole."""
    cdef const double[::1] line_totals = totals[0], index_totals = totals[1]
    cdef Batch batch
    batch.measure, batch.total = measure, totals[2]
    cdef double *of_lines = &batch.rows[0] if by_row else &batch.columns[0]
    cdef double *of_indices = &batch.columns[0] if by_row else &batch.rows[0]
    cdef Py_ssize_t i, n, filled, end, line = 0
    cdef Py_ssize_t start = indptr[0], stop = indptr[indptr.shape[0] - 1]
    with nogil:
        for i in range(CELLS):  # A short batch is scored in full, so all of it needs valid cells.
            batch.counts[i] = batch.rows[i] = batch.columns[i] = batch.total
        while start < stop:
            n = min(stop - start, <Py_ssize_t> CELLS)
            for i in range(n):
                batch.counts[i] = counts[start + i]
                of_indices[i] = index_totals[indices[start + i]]
            filled = 0
            while filled < n:
                end = min(indptr[line + 1] - start, n)
                for i in range(filled, end):
                    of_lines[i] = line_totals[line]
                filled, line = end, line + (end < n)
            for i in range(4 * CELLS, 5 * CELLS, 8):
                prefetch(&counts[start] + i)
                prefetch(&indices[start] + i)
                prefetch(&scores[start] + i)
            score_batch_at(level, &batch)
            for i in range(n):
                scores[start + i] = <weight_t> batch.scores[i]
            start += n


cdef void score_batch "score_batch"(void *argument) noexcept nogil:
    cdef Batch *batch = <Batch *> argument
    cdef double n = batch.total
    cdef Py_ssize_t i
    if batch.measure == LOG_LIKELIHOOD:
        for i in range(CELLS):
            batch.scores[i] = log_likelihood(table_of(batch, i), 1 / n, True)
        for i in range(CELLS):
            if unlikely(fabs(batch.scores[i]) == INFINITY):
                batch.scores[i] = log_likelihood(table_of(batch, i), 1 / n, False)
    elif batch.measure == CHI_SQUARED:
        for i in range(CELLS):
            batch.scores[i] = chi_squared(table_of(batch, i), n)
    elif batch.measure == T_SCORE:
        for i in range(CELLS):
            batch.scores[i] = table_of(batch, i).determinant / (n * sqrt(batch.counts[i]))
    elif batch.measure == LOG_DICE:
        for i in range(CELLS):
            batch.scores[i] = log_dice(batch.counts[i], batch.rows[i] + batch.columns[i])
    elif batch.measure == NPMI:
        for i in range(CELLS):
            batch.scores[i] = npmi(table_of(batch, i), n)
    else:
        for i in range(CELLS):
            batch.scores[i] = log_ratio(table_of(batch, i))


cdef inline Table table_of(const Batch *batch, Py_ssize_t i) noexcept nogil:
    # The totals of fractional counts are rounded, which could leave a cell just below zero.
    cdef double a = batch.counts[i], b = fabs(batch.rows[i] - a), c = fabs(batch.columns[i] - a)
    cdef double d = fabs(batch.total - batch.rows[i] - c)
    # Kahan's determinant: the second `fma` recovers exactly what rounding b × c lost.
    return Table(a, b, c, d, fma(a, d, -(b * c)) + fma(-b, c, b * c))


cdef inline double log_likelihood(Table t, double per_total, bint quick) noexcept nogil:
    """Return the signed G². With `quick`, it is infinite unless b, c and d are near expectation.

    They nearly always are, because one pair is a small part of each of its words' totals.
    """
    cdef double excess = t.determinant * per_total, left = t.a + t.c, right = t.b + t.d
    cdef double top = (t.a + t.b) * per_total, bottom = (t.c + t.d) * per_total
    cdef double half = (
        deviance(t.a, top * left, excess, False)
        + deviance(t.b, top * right, -excess, quick)
        + deviance(t.c, bottom * left, -excess, quick)
        + deviance(t.d, bottom * right, excess, quick)
    )
    return choose(excess == 0, 0, copysign(2 * half, excess))


cdef inline double deviance(
    double observed, double expected, double excess, bint quick
) noexcept nogil:
    """Return O ln(O / E) − (O − E), in the manner of Loader (2000). `excess` is O − E.

    The excesses of the four cells add up to 0, so subtracting them leaves G² as it is. But it makes
    every term positive, and then no digits cancel in their sum.
    """
    cdef Logarithm ln
    cdef double v, w, series
    if quick:  # `logarithm` without its scaling, and with the terms that |v| < 1/16 needs
        v = excess / (observed + expected + TINY)
        w = v * v
        series = 2. / 3 + w * (2. / 5 + w * (2. / 7 + w * (2. / 9 + w * (2. / 11))))
        return choose(w < 1. / 256, v * (excess + observed * w * series), INFINITY)
    ln = logarithm(observed + TINY, expected + TINY, excess)
    # This uses 2 O v = gap × v + gap.
    return ln.gap * ln.v + (ln.gap - excess) + observed * (ln.octaves * LN2 + 2 * ln.tail)


cdef inline double chi_squared(Table t, double total) noexcept nogil:
    cdef double over_rows = t.determinant / ((t.a + t.b) * (t.c + t.d) + TINY)
    return total * fabs(over_rows) * (t.determinant / ((t.a + t.c) * (t.b + t.d) + TINY))


cdef inline double log_dice(double count, double both) noexcept nogil:
    """`both` is the sum of the two frequencies. Windows can pair one token with several others."""
    return choose(2 * count < both, 14 + log2_of(2 * count, both, 2 * count - both), 14)


cdef inline double npmi(Table t, double total) noexcept nogil:
    cdef double rest = t.b + t.c + t.d
    cdef double pmi = log2_of(t.a * total, (t.a + t.b) * (t.a + t.c), t.determinant)
    # Two words that occur only together score exactly 1, even if the table has nothing else.
    return choose(t.b + t.c == 0, 1, pmi / log2_of(total, t.a, rest))


cdef inline double log_ratio(Table t) noexcept nogil:
    cdef double elsewhere = choose(t.c == 0, 0.5, t.c)
    cdef double rest = choose(t.c + t.d == 0, 0.5, t.c + t.d)
    cdef double x = t.a * rest, y = (t.a + t.b) * elsewhere
    return log2_of(x, y, choose(t.c == 0, x - y, t.determinant))


cdef inline double log2_of(double x, double y, double difference) noexcept nogil:
    cdef Logarithm ln = logarithm(x, y, difference)
    return ln.octaves + (ln.v + ln.tail) * (2 / LN2)


cdef inline Logarithm logarithm(double x, double y, double difference) noexcept nogil:
    """Return the parts of ln(x / y), given also x − y to full precision.

    The bits of a float, read as an integer, are nearly its logarithm. Their difference gives the
    power of two that brings y closest to x. What remains is 2 artanh(v), with v = (x − y) / (x + y)
    and |v| ≤ 1/5, and the series v + v³/3 + v⁵/5 + … gains more than a digit with each term.
    """
    cdef uint64_t exponent = (bits_of(x) - bits_of(y) + (1ULL << 51)) & (0xFFFULL << 52)
    cdef double near = float_of(bits_of(y) + exponent)
    # This converts the signed 12-bit exponent to a float, for which AVX2 has no instruction.
    cdef double octaves = float_of(exponent >> 52 ^ 0x4330000000000800ULL) - 4503599627372544.0
    cdef double gap = choose(exponent == 0, difference, x - near)
    cdef double v = gap / (x + near), w = v * v, ww = w * w
    # The even and the odd terms are summed apart, so that the processor can overlap them.
    cdef double even = 1. / 3 + ww * (1. / 7 + ww * (1. / 11 + ww * (1. / 15 + ww * (1. / 19))))
    cdef double odd = 1. / 5 + ww * (1. / 9 + ww * (1. / 13 + ww * (1. / 17)))
    return Logarithm(octaves, v, v * w * (even + w * odd), gap)


cdef inline double choose(bint condition, double yes, double no) noexcept nogil:
    """Select by bits. Compilers do not vectorize a conditional whose arithmetic could trap."""
    cdef uint64_t mask = -<uint64_t> condition
    return float_of(bits_of(yes) & mask | bits_of(no) & ~mask)


cdef inline uint64_t bits_of(double x) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &x, 8)
    return bits


cdef inline double float_of(uint64_t bits) noexcept nogil:
    cdef double x
    memcpy(&x, &bits, 8)
    return x


# ---- Passes over token ids, which vsm.text also uses

def count_ids(const index_t[::1] ids, int64_t[::1] counts, int shift):
    """Add 1 to counts[id + shift] for each id."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(ids.shape[0]):
            counts[ids[i] + shift] += 1


def renumber(int32_t[::1] ids, const int32_t[::1] new_ids):
    """Replace each id other than -1 by new_ids[id]."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(ids.shape[0]):
            if ids[i] >= 0:
                ids[i] = new_ids[ids[i]]


def remove_id(int32_t[::1] ids, int64_t[::1] offsets, int32_t unwanted):
    """Delete every occurrence of one id in place, and update the documents' offsets."""
    cdef Py_ssize_t document, i, start = 0, size = 0
    with nogil:
        for document in range(1, offsets.shape[0]):
            for i in range(start, offsets[document]):
                ids[size] = ids[i]
                size += ids[i] != unwanted
            start, offsets[document] = offsets[document], size


def lay_out(
    const int32_t[::1] ids, Py_ssize_t start, Py_ssize_t stop, const int64_t[::1] breaks,
    int32_t[::1] stream, int64_t[::1] counts,
):
    """Copy the ids from `start` to `stop` to a stream, and insert a blank at each break.

    The blank is a separator whose id is the number of words. It also replaces the id -1. Each id
    that is copied adds 1 to counts[id + 1].
    """
    cdef int32_t word, blank = counts.shape[0] - 2
    cdef Py_ssize_t document, i, end, size = 0, n_breaks = breaks.shape[0]
    with nogil:
        for document in range(n_breaks + 1):
            end = breaks[document] if document < n_breaks else stop
            for i in range(start, end):
                word = blank if ids[i] < 0 else ids[i]
                stream[size] = word
                counts[word + 1] += 1
                size += 1
            start = end
            if document < n_breaks:
                stream[size] = blank
                size += 1
