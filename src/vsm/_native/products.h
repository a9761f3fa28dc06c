/* The inner loops of the SVD. They all work on panels.
 *
 * A panel is a dense array whose rows are 64 bytes: 16 floats or 8 doubles. A row is therefore one
 * cache line and one AVX-512 register. Panels start on a cache line.
 *
 * Each loop is written once, as a macro over a vector type V, and compiled for every instruction
 * set. `isa` and `type` spell the names of the operations, as in _mm512_add_ps.
 */
#ifndef VSM_PRODUCTS_H
#define VSM_PRODUCTS_H

#include "machine.h"

#define VSM_PANEL_BYTES 64

/* The portable vector holds 16 bytes. Compilers without vector types use a single number. */
#ifdef __GNUC__
typedef float vsm_floats __attribute__((vector_size(16), may_alias));
typedef double vsm_doubles __attribute__((vector_size(16), may_alias));
#define vsm_prefetch_once(address) __builtin_prefetch(address, 0, 0)
#define vsm_prefetch_far(address) __builtin_prefetch(address, 0, 2) /* as far as the L2 cache */
#define VSM_UNROLL _Pragma("GCC unroll 16")
#else
typedef float vsm_floats;
typedef double vsm_doubles;
#define vsm_prefetch_once(address) vsm_prefetch(address)
#define vsm_prefetch_far(address) vsm_prefetch(address)
#define VSM_UNROLL
#endif
#define vsm_set1_ps(x) ((x) - (vsm_floats){0})
#define vsm_set1_pd(x) ((x) - (vsm_doubles){0})
#define vsm_add_ps(a, b) ((a) + (b))
#define vsm_add_pd(a, b) ((a) + (b))
#define vsm_mul_ps(a, b) ((a) * (b))
#define vsm_mul_pd(a, b) ((a) * (b))
#define vsm_fmadd_ps(a, b, c) ((a) * (b) + (c))
#define vsm_fmadd_pd(a, b, c) ((a) * (b) + (c))

#define VSM_WIDTH(real) (VSM_PANEL_BYTES / sizeof(real))
#define VSM_EACH(V) VSM_UNROLL for (size_t c = 0; c < VSM_WIDTH(V); c++)
#define VSM_ROW(V, panel, row) ((V *)(panel) + (size_t)(row) * VSM_WIDTH(V))
/* The address may lie past the end of its array, which is harmless for a prefetch. */
#define VSM_AHEAD(pointer, bytes) ((const void *)((uintptr_t)(pointer) + (bytes)))

/* ---- Sparse × panel.
 *
 * Gathering and scattering add a row's terms in the same order, and neither fuses the multiply
 * with the add. They give the same bits on every CPU, so a memory budget changes no result. */

/* The cells of line r are those from starts[r] up to stops[r]. `indices` and `values` hold only
 * the `n_cells` cells from `first` on. */
#define VSM_SPARSE_PARAMETERS(real, index)                                                       \
    size_t n_lines, const index *starts, const index *stops, ptrdiff_t first, ptrdiff_t n_cells, \
        const index *indices, const real *values, const real *in, real *out
#define VSM_SPARSE_ARGUMENTS n_lines, starts, stops, first, n_cells, indices, values, in, out

/* Most of the time goes to waiting for panel rows, so they are prefetched this many cells ahead. */
#define VSM_LOOKAHEAD 60

#define VSM_ADD_TERM(V, isa, type, i)                                                            \
    {                                                                                            \
        const V *row = VSM_ROW(V, in, indices[i]), value = isa##_set1_##type(values[i]);         \
        vsm_prefetch(VSM_ROW(V, in, later[i]));                                                  \
        VSM_EACH(V) sums[c] = isa##_add_##type(sums[c], isa##_mul_##type(value, row[c]));        \
    }

/* out[r] = Σ value × in[index]. */
#define VSM_GATHER(real, V, isa, type)                                                           \
    for (size_t r = 0; r < n_lines; r++) {                                                       \
        ptrdiff_t i = starts[r] - first, stop = stops[r] - first;                                \
        later = stop + VSM_LOOKAHEAD <= n_cells ? indices + VSM_LOOKAHEAD : indices;             \
        V sums[VSM_WIDTH(V)];                                                                    \
        VSM_EACH(V) sums[c] = isa##_set1_##type((real)0);                                        \
        for (; i + 4 <= stop; i += 4) {                                                          \
            /* The matrix is read once, and should not push the panel out of the cache. */       \
            vsm_prefetch_once(VSM_AHEAD(indices + i, 1024));                                     \
            vsm_prefetch_once(VSM_AHEAD(values + i, 1024));                                      \
            VSM_UNROLL for (int j = 0; j < 4; j++) VSM_ADD_TERM(V, isa, type, i + j)             \
        }                                                                                        \
        for (; i < stop; i++) VSM_ADD_TERM(V, isa, type, i)                                      \
        VSM_EACH(V) VSM_ROW(V, out, r)[c] = sums[c];                                             \
    }

/* out[index] += value × in[r]. This multiplies by the transpose without a transposed copy. */
#define VSM_SCATTER(real, V, isa, type)                                                          \
    for (size_t r = 0; r < n_lines; r++) {                                                       \
        V line[VSM_WIDTH(V)];                                                                    \
        VSM_EACH(V) line[c] = VSM_ROW(V, in, r)[c];                                              \
        for (ptrdiff_t i = starts[r] - first, stop = stops[r] - first; i < stop; i++) {          \
            V *row = VSM_ROW(V, out, indices[i]), value = isa##_set1_##type(values[i]);          \
            /* Cells past `stop` belong to another thread, whose rows must stay in its cache. */ \
            later = i + 24 < stop ? indices + 24 : indices;                                      \
            vsm_prefetch_once(VSM_AHEAD(indices + i, 512));                                      \
            vsm_prefetch_once(VSM_AHEAD(values + i, 512));                                       \
            vsm_prefetch(VSM_ROW(V, out, later[i]));                                             \
            VSM_EACH(V) row[c] = isa##_add_##type(row[c], isa##_mul_##type(value, line[c]));     \
        }                                                                                        \
    }

/* ---- Tile × panel.
 *
 * A tile is a part of a sparse matrix with so few columns that their panel rows stay in the L2
 * cache, and need no prefetch. Its cells are stored in runs, one for each row that has any. A run
 * is described by row × 2¹⁶ + its number of cells. A cell's column is stored times 8, which an
 * address can scale to bytes with no further instruction. The terms of each sum are in the same
 * order as above, so the results have the same bits. */

#define VSM_TILE_PARAMETERS(real)                                                                \
    size_t n_runs, const uint64_t *runs, const uint16_t *columns, const float *values,           \
        const real *in, real *out
#define VSM_TILE_ARGUMENTS n_runs, runs, columns, values, in, out

#define VSM_RUNS_AHEAD 8 /* so many entries past the last run are read in order to prefetch */
#define VSM_COLUMN(V, panel, i) ((V *)((uintptr_t)(panel) + 8 * (size_t)columns[i]))

/* Applies `step` to each cell of run r, and moves on to the next run's cells. */
#define VSM_EACH_CELL(step, real, V, isa, type)                                                  \
    for (size_t left = runs[r] & 0xFFFF;; left -= 8, columns += 8, values += 8) {                \
        vsm_prefetch_far(VSM_AHEAD(columns, 2048));                                              \
        vsm_prefetch_far(VSM_AHEAD(values, 2048));                                               \
        if (left < 8) {                                                                          \
            for (; left; left--, columns++, values++) step(real, V, isa, type, 0)                \
            break;                                                                               \
        }                                                                                        \
        VSM_UNROLL for (int j = 0; j < 8; j++) step(real, V, isa, type, j)                       \
    }

#define VSM_ADD_PRODUCT(real, V, isa, type, i, target, source)                                   \
    {                                                                                            \
        V *to = target, value = isa##_set1_##type((real)values[i]);                              \
        const V *from = source;                                                                  \
        VSM_EACH(V) to[c] = isa##_add_##type(to[c], isa##_mul_##type(value, from[c]));           \
    }
#define VSM_GATHER_CELL(real, V, isa, type, i)                                                   \
    VSM_ADD_PRODUCT(real, V, isa, type, i, line, VSM_COLUMN(V, in, i))
#define VSM_SCATTER_CELL(real, V, isa, type, i)                                                  \
    VSM_ADD_PRODUCT(real, V, isa, type, i, VSM_COLUMN(V, out, i), line)

/* out[row] += Σ value × in[column]. */
#define VSM_GATHER_TILE(real, V, isa, type)                                                      \
    for (size_t r = 0; r < n_runs; r++) {                                                        \
        V line[VSM_WIDTH(V)], *row = VSM_ROW(V, out, runs[r] >> 16);                             \
        vsm_prefetch(VSM_ROW(V, out, runs[r + VSM_RUNS_AHEAD] >> 16));                           \
        VSM_EACH(V) line[c] = row[c];                                                            \
        VSM_EACH_CELL(VSM_GATHER_CELL, real, V, isa, type)                                       \
        VSM_EACH(V) row[c] = line[c];                                                            \
    }

/* out[column] += value × in[row]. */
#define VSM_SCATTER_TILE(real, V, isa, type)                                                     \
    for (size_t r = 0; r < n_runs; r++) {                                                        \
        V line[VSM_WIDTH(V)];                                                                    \
        vsm_prefetch(VSM_ROW(V, in, runs[r + VSM_RUNS_AHEAD] >> 16));                            \
        VSM_EACH(V) line[c] = VSM_ROW(V, in, runs[r] >> 16)[c];                                  \
        VSM_EACH_CELL(VSM_SCATTER_CELL, real, V, isa, type)                                      \
    }

/* ---- Panel × panel.
 *
 * BLAS copies its operands into a layout of its own before it multiplies. With a result only 16
 * columns wide, that copy costs as much as the arithmetic. Panels already have the right layout. */

#define VSM_DENSE_PARAMETERS(real) size_t n_rows, const real *a, const real *b, real *out
#define VSM_DENSE_ARGUMENTS n_rows, a, b, out

/* How many rows of the result are summed at once: eight registers, or one row if that is more. */
#define VSM_HEIGHT(V) ((8 + VSM_WIDTH(V) - 1) / VSM_WIDTH(V))

/* For `height` values of r: target[r] += Σ left[r, t] × b[t], over t < depth. The entry
 * left[r, t] is at left[r × r_step + t × t_step]. */
#define VSM_MULTIPLY_ADD(V, isa, type, height, target, left, r_step, t_step, depth, ahead)       \
    {                                                                                            \
        V sums[height][VSM_WIDTH(V)];                                                            \
        VSM_UNROLL for (size_t r = 0; r < height; r++)                                           \
            VSM_EACH(V) sums[r][c] = VSM_ROW(V, target, r)[c];                                   \
        for (size_t t = 0; t < depth; t++) {                                                     \
            vsm_prefetch(VSM_AHEAD(left, ahead));                                                \
            VSM_UNROLL for (size_t r = 0; r < height; r++) {                                     \
                V factor = isa##_set1_##type((left)[r * r_step + t * t_step]);                   \
                VSM_EACH(V)                                                                      \
                sums[r][c] = isa##_fmadd_##type(factor, VSM_ROW(V, b, t)[c], sums[r][c]);        \
            }                                                                                    \
        }                                                                                        \
        VSM_UNROLL for (size_t r = 0; r < height; r++)                                           \
            VSM_EACH(V) VSM_ROW(V, target, r)[c] = sums[r][c];                                   \
    }

/* out += aᵀ b, where a and b are panels of `n_rows` rows and out is square. */
#define VSM_INNER(real, V, isa, type)                                                            \
    const size_t width = VSM_WIDTH(real);                                                        \
    for (size_t done = 0; done < n_rows; done += 64, a += 64 * width, b += 64 * width) {         \
        size_t depth = n_rows - done < 64 ? n_rows - done : 64;                                  \
        for (size_t i = 0; i < width; i += VSM_HEIGHT(V))                                        \
            VSM_MULTIPLY_ADD(V, isa, type, VSM_HEIGHT(V), out + i * width, a + i, 1, width,      \
                             depth, 4096 + 64 * t)                                               \
    }

/* out += a b, where a and out are panels of `n_rows` rows and b is square. */
#define VSM_UPDATE(real, V, isa, type)                                                           \
    const size_t width = VSM_WIDTH(real);                                                        \
    size_t i = 0;                                                                                \
    for (; i + VSM_HEIGHT(V) <= n_rows; i += VSM_HEIGHT(V))                                      \
        VSM_MULTIPLY_ADD(V, isa, type, VSM_HEIGHT(V), out + i * width, a + i * width, width, 1,  \
                         width, 2048 + t * 64 * VSM_HEIGHT(V) / width)                           \
    for (; i < n_rows; i++)                                                                      \
        VSM_MULTIPLY_ADD(V, isa, type, 1, out + i * width, a + i * width, width, 1, width, 0)

/* ---- One function for each loop, number type and instruction set. */

#ifdef VSM_X86
#define VSM_DEFINE(name, loop, parameters, arguments, locals, real, type, d)                     \
    VSM_AVX512 static void name##_avx512(parameters) {                                           \
        locals loop(real, __m512##d, _mm512, type)                                               \
    }                                                                                            \
    VSM_AVX2 static void name##_avx2(parameters) { locals loop(real, __m256##d, _mm256, type) }  \
    static void name(int level, parameters) {                                                    \
        if (level == VSM_LEVEL_AVX512) name##_avx512(arguments);                                 \
        else if (level == VSM_LEVEL_AVX2) name##_avx2(arguments);                                \
        else { locals loop(real, vsm_##real##s, vsm, type) }                                     \
    }
#else
#define VSM_DEFINE(name, loop, parameters, arguments, locals, real, type, d)                     \
    static void name(int level, parameters) { locals loop(real, vsm_##real##s, vsm, type) }
#endif

#define VSM_DEFINE_SPARSE(name, loop, real, index, type, d)                                      \
    VSM_DEFINE(name##_##real##_##index, loop, VSM_SPARSE_PARAMETERS(real, index),                \
               VSM_SPARSE_ARGUMENTS, const index *later;, real, type, d)
#define VSM_DEFINE_TILE(name, loop, real, type, d)                                               \
    VSM_DEFINE(name##_##real, loop, VSM_TILE_PARAMETERS(real), VSM_TILE_ARGUMENTS, ;, real,      \
               type, d)
#define VSM_DEFINE_DENSE(name, loop, real, type, d)                                              \
    VSM_DEFINE(name##_##real, loop, VSM_DENSE_PARAMETERS(real), VSM_DENSE_ARGUMENTS, ;, real,    \
               type, d)
#define VSM_DEFINE_ALL(real, type, d)                                                            \
    VSM_DEFINE_SPARSE(vsm_gather, VSM_GATHER, real, int32_t, type, d)                            \
    VSM_DEFINE_SPARSE(vsm_gather, VSM_GATHER, real, int64_t, type, d)                            \
    VSM_DEFINE_SPARSE(vsm_scatter, VSM_SCATTER, real, int32_t, type, d)                          \
    VSM_DEFINE_SPARSE(vsm_scatter, VSM_SCATTER, real, int64_t, type, d)                          \
    VSM_DEFINE_TILE(vsm_gather_tile, VSM_GATHER_TILE, real, type, d)                             \
    VSM_DEFINE_TILE(vsm_scatter_tile, VSM_SCATTER_TILE, real, type, d)                           \
    VSM_DEFINE_DENSE(vsm_inner, VSM_INNER, real, type, d)                                        \
    VSM_DEFINE_DENSE(vsm_update, VSM_UPDATE, real, type, d)

VSM_DEFINE_ALL(float, ps, )
VSM_DEFINE_ALL(double, pd, d)

/* ---- The entry points, which choose by the sizes of the number types. */

#define VSM_BY_SIZES(name)                                                                       \
    if (real_size == 4 && index_size == 4) name##_float_int32_t(level, VSM_SPARSE_ARGUMENTS);    \
    else if (real_size == 4) name##_float_int64_t(level, VSM_SPARSE_ARGUMENTS);                  \
    else if (index_size == 4) name##_double_int32_t(level, VSM_SPARSE_ARGUMENTS);                \
    else name##_double_int64_t(level, VSM_SPARSE_ARGUMENTS);

static inline void vsm_product(int transposed, int level, size_t real_size, size_t index_size,
                               VSM_SPARSE_PARAMETERS(void, void)) {
    if (transposed) {
        VSM_BY_SIZES(vsm_scatter)
    } else {
        VSM_BY_SIZES(vsm_gather)
    }
}

static inline void vsm_tile_product(int transposed, int level, size_t real_size,
                                    VSM_TILE_PARAMETERS(void)) {
    if (transposed && real_size == 4) vsm_scatter_tile_float(level, VSM_TILE_ARGUMENTS);
    else if (transposed) vsm_scatter_tile_double(level, VSM_TILE_ARGUMENTS);
    else if (real_size == 4) vsm_gather_tile_float(level, VSM_TILE_ARGUMENTS);
    else vsm_gather_tile_double(level, VSM_TILE_ARGUMENTS);
}

static inline void vsm_inner(int level, size_t real_size, VSM_DENSE_PARAMETERS(void)) {
    if (real_size == 4) vsm_inner_float(level, VSM_DENSE_ARGUMENTS);
    else vsm_inner_double(level, VSM_DENSE_ARGUMENTS);
}

static inline void vsm_update(int level, size_t real_size, VSM_DENSE_PARAMETERS(void)) {
    if (real_size == 4) vsm_update_float(level, VSM_DENSE_ARGUMENTS);
    else vsm_update_double(level, VSM_DENSE_ARGUMENTS);
}

#endif
