"""The kernels of the SVD, and the transpose of a sparse array.

The dense operands are panels: arrays whose rows are PANEL_BYTES wide. A stack of panels is a
three-dimensional array, and stands for the matrix that has them side by side. The inner loops are
in products.h, where each is compiled for three instruction sets.
"""

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from vsm._native.machine cimport mix, prefetch

import numpy as np


ctypedef fused index_t:
    int32_t
    int64_t

ctypedef fused real_t:
    float
    double

ctypedef fused bits_t:  # for values that are only moved or hashed
    uint32_t
    uint64_t


cdef extern from "products.h" nogil:
    enum:
        VSM_PANEL_BYTES
        VSM_RUNS_AHEAD
    void vsm_product(
        bint transposed, int level, size_t real_size, size_t index_size, size_t n_lines,
        const void *starts, const void *stops, Py_ssize_t first, Py_ssize_t n_cells,
        const void *indices, const void *values, const void *panel, void *out,
    )
    void vsm_tile_product(
        bint transposed, int level, size_t real_size, size_t n_runs, const uint64_t *runs,
        const uint16_t *columns, const float *values, const void *panel, void *out,
    )
    void vsm_inner(int level, size_t real_size, size_t n, const void *a, const void *b, void *out)
    void vsm_update(int level, size_t real_size, size_t n, const void *a, const void *b, void *out)


cdef enum:
    # How many rows are processed at a time, so that the reused operand stays in cache.
    STRIP = 512
    ROTATION_STRIP = 128

PANEL_BYTES = VSM_PANEL_BYTES
RUNS_AHEAD = VSM_RUNS_AHEAD


def multiply(
    lines, const index_t[::1] indices, const real_t[::1] values, bint transposed, int level,
    const real_t[:, ::1] panel, real_t[:, ::1] out,
):
    """Multiply a panel by some lines of a sparse array.

    `lines` is (starts, stops, first). Line r has the cells from starts[r] up to stops[r], and
    `indices` and `values` begin at cell `first`. Set out[r] to the sum of value × panel[index],
    or if `transposed`, add value × panel[r] to out[index].
    """
    cdef const index_t[::1] starts = lines[0], stops = lines[1]
    cdef Py_ssize_t first = lines[2], n_cells = values.shape[0]
    if starts.shape[0]:
        with nogil:
            vsm_product(
                transposed, level, sizeof(real_t), sizeof(index_t), starts.shape[0], &starts[0],
                &stops[0], first, n_cells, &indices[0] if n_cells else NULL,
                &values[0] if n_cells else NULL, &panel[0, 0], &out[0, 0],
            )


def multiply_tiles(
    const int64_t[:, :] tiles, storage, bint transposed, int level, const real_t[:, ::1] panel,
    real_t[:, ::1] out,
):
    """Add the products of some tiles, or of their transposes, with a panel to `out`.

    A tile is given by its first run, its first cell, its number of runs and its first column.
    """
    cdef const uint64_t[::1] runs = storage.runs
    cdef const uint16_t[::1] columns = storage.columns
    cdef const float[::1] values = storage.values
    cdef Py_ssize_t t, cell, column
    with nogil:
        for t in range(tiles.shape[0]):
            cell, column = tiles[t, 1], tiles[t, 3]
            if tiles[t, 2]:
                vsm_tile_product(
                    transposed, level, sizeof(real_t), tiles[t, 2], &runs[tiles[t, 0]],
                    &columns[cell], &values[cell], &panel[0 if transposed else column, 0],
                    &out[column if transposed else 0, 0],
                )


def inner(const real_t[:, :, ::1] stack, const real_t[:, ::1] panel, rows, int level):
    """Return stackᵀ panel in float64, summed over a slice of the rows."""
    cdef Py_ssize_t width = panel.shape[1], start = rows.start, stop = rows.stop, p, i
    result = np.zeros((stack.shape[0] * width, width))
    cdef double[::1] sums = result.reshape(-1)
    cdef real_t room[16 * 16 + VSM_PANEL_BYTES]
    cdef real_t *part = <real_t *> aligned(room)
    with nogil:
        while start < stop:
            for p in range(stack.shape[0]):
                memset(part, 0, width * VSM_PANEL_BYTES)
                vsm_inner(
                    level, sizeof(real_t), min(STRIP, stop - start), &stack[p, start, 0],
                    &panel[start, 0], part,
                )
                for i in range(width * width):
                    sums[p * width * width + i] += part[i]
            start += STRIP
    return result


def update(
    const real_t[:, :, ::1] stack, const real_t[:, ::1] factor, rows, int level,
    real_t[:, ::1] panel,
):
    """Add stack × factor to a slice of a panel's rows. The factor is a panel too.

    A panel of the stack whose part of the factor is all zeros is not read.
    """
    cdef Py_ssize_t start = rows.start, stop = rows.stop, p
    with nogil:
        while start < stop:
            for p in range(stack.shape[0]):
                if are_zeros(&factor[p * panel.shape[1], 0], panel.shape[1] * panel.shape[1]):
                    continue
                vsm_update(
                    level, sizeof(real_t), min(STRIP, stop - start), &stack[p, start, 0],
                    &factor[p * panel.shape[1], 0], &panel[start, 0],
                )
            start += STRIP


def rotate(real_t[:, :, ::1] stack, const real_t[:, :, ::1] factor, rows, int level):
    """Overwrite the first panels of a stack with stack × factor, in a slice of the rows.

    The factor is a stack too, and has no more panels than the stack.
    """
    cdef Py_ssize_t width = stack.shape[2], start = rows.start, stop = rows.stop, size, p, q
    cdef Py_ssize_t strip_bytes = ROTATION_STRIP * VSM_PANEL_BYTES
    cdef unsigned char[::1] room = np.empty((factor.shape[0] + 1) * strip_bytes, np.uint8)
    cdef char *strips = aligned(&room[0])
    with nogil:
        while start < stop:
            size = min(ROTATION_STRIP, stop - start)
            memset(strips, 0, factor.shape[0] * strip_bytes)
            for p in range(stack.shape[0]):
                for q in range(factor.shape[0]):
                    vsm_update(
                        level, sizeof(real_t), size, &stack[p, start, 0],
                        &factor[q, p * width, 0], strips + q * strip_bytes,
                    )
            for q in range(factor.shape[0]):
                memcpy(&stack[q, start, 0], strips + q * strip_bytes, size * VSM_PANEL_BYTES)
            start += size


cdef inline bint are_zeros(const real_t *values, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        if values[i] != 0:
            return False
    return True


cdef inline char *aligned(void *address) noexcept nogil:
    """Round an address up to the start of a cache line."""
    return <char *> address + (-<size_t> address) % VSM_PANEL_BYTES


def asymmetry(
    const index_t[::1] indptr, const index_t[::1] indices, const bits_t[::1] values,
    Py_ssize_t first,
):
    """Return a checksum of the lines from `first` on, whose total is 0 for a symmetric array.

    A cell above the diagonal adds a 64-bit hash of its place and value. A cell below the diagonal
    subtracts the hash of its mirror image. The total is taken modulo 2⁶⁴.
    """
    cdef uint64_t total = 0, row, column, digest
    cdef Py_ssize_t line, i
    with nogil:
        for line in range(indptr.shape[0] - 1):
            row = first + line
            for i in range(indptr[line], indptr[line + 1]):
                column = indices[i]
                digest = mix(
                    min(row, column) ^ 0x9E3779B97F4A7C15ULL,
                    max(row, column) ^ 0xC2B2AE3D27D4EB4FULL,
                )
                digest = mix(digest, values[i] ^ 0xFFF7A5D3B1C6E489ULL)
                total += digest * <uint64_t> ((row < column) - (column < row))
    return total


cdef inline Py_ssize_t first_not_below(
    const index_t *ascending, Py_ssize_t low, Py_ssize_t high, int64_t bound
) noexcept nogil:
    """Return the first position from `low` whose entry is at least `bound`, or else `high`."""
    cdef Py_ssize_t middle
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] < bound:
            low = middle + 1
        else:
            high = middle
    return low


def cut_lines(
    const index_t[::1] starts, const index_t[::1] stops, const index_t[::1] indices,
    int64_t bound,
):
    """Return the first cell of each line whose index is at least `bound`."""
    result = np.array(starts)
    cdef index_t[::1] cuts = result
    cdef Py_ssize_t line
    with nogil:
        for line in range(starts.shape[0]):
            cuts[line] = <index_t> first_not_below(&indices[0], starts[line], stops[line], bound)
    return result


def fill_tiles(
    const index_t[::1] indptr, const index_t[::1] indices, const float[::1] values,
    const float[::1] factors, Py_ssize_t first, const int64_t[::1] limits,
    int64_t[:, :] cursors, storage,
):
    """Copy the CSR rows from `first` on into one tile for each band, each row times its factor.

    Band b has the columns from limits[b] up to limits[b + 1]. cursors[b] says where its next run
    and its next cell go. If `storage` is None, nothing is copied and the cursors only advance,
    which counts the runs and the cells that each tile will get.
    """
    cdef bint write = storage is not None
    cdef uint64_t[::1] runs
    cdef uint16_t[::1] columns
    cdef float[::1] new_values
    if write:
        runs, columns, new_values = storage
    cdef Py_ssize_t row, band, start, stop, size, cell, i
    cdef index_t origin
    cdef float factor
    with nogil:
        for row in range(indptr.shape[0] - 1):
            start, stop, band, factor = indptr[row], indptr[row + 1], 0, factors[row]
            while start < stop:
                band = first_not_below(&limits[1], band, limits.shape[0] - 1, indices[start] + 1)
                size = first_not_below(&indices[0], start, stop, limits[band + 1]) - start
                if write:
                    runs[cursors[band, 0]] = <uint64_t> (first + row) << 16 | size
                    cell, origin = cursors[band, 1], <index_t> limits[band]
                    for i in range(size):
                        columns[cell + i] = <uint16_t> (8 * (indices[start + i] - origin))
                    for i in range(size):
                        new_values[cell + i] = values[start + i] * factor
                cursors[band, 0] += 1
                cursors[band, 1] += size
                start += size


def transpose(
    const index_t[::1] indptr, const index_t[::1] indices, const bits_t[::1] values,
    Py_ssize_t first, int64_t[::1] cursors, index_t[::1] lines, bits_t[::1] moved,
):
    """Transpose the lines from `first` on, by writing each cell at cursors[its index]."""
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
