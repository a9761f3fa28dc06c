/* Sparse × dense, on a panel whose rows are 128 bytes: two cache lines, or two AVX-512 registers.
 *
 * Each loop is written once, on an abstract vector `V`, and compiled for each instruction set.
 * The additions come in the same order in all of them, so they give the same bits.
 */
#ifndef VSM_PRODUCTS_H
#define VSM_PRODUCTS_H

#include "machine.h"

#define VSM_PANEL_BYTES 128

/* The portable vector, with operations named like Intel's: 16 bytes, or else a single number. */
#ifdef __GNUC__
typedef float vsm_floats __attribute__((vector_size(16), may_alias));
typedef double vsm_doubles __attribute__((vector_size(16), may_alias));
#else
typedef float vsm_floats;
typedef double vsm_doubles;
#endif
#define vsm_set1_ps(x) ((x) - (vsm_floats){0})
#define vsm_set1_pd(x) ((x) - (vsm_doubles){0})
#define vsm_add_ps(a, b) ((a) + (b))
#define vsm_add_pd(a, b) ((a) + (b))
#define vsm_mul_ps(a, b) ((a) * (b))
#define vsm_mul_pd(a, b) ((a) * (b))

#define VSM_LANES(V) (VSM_PANEL_BYTES / sizeof(V))
#define VSM_EACH(V) for (size_t c = 0; c < VSM_LANES(V); c++)
#define VSM_ROW(V, panel, row) ((V *)(panel) + (size_t)(row) * VSM_LANES(V))

/* Line r's cells are those from starts[r] up to stops[r]. Panels start on a cache line. */
#define VSM_PARAMETERS(real, index)                                                              \
    size_t n_lines, const index *starts, const index *stops, const index *indices,               \
        const real *values, const real *in, real *out
#define VSM_ARGUMENTS n_lines, starts, stops, indices, values, in, out

/* out[r] += Σ value × in[index]. */
#define VSM_GATHER(V, isa, type)                                                                 \
    for (size_t r = 0; r < n_lines; r++) {                                                       \
        V sums[VSM_LANES(V)];                                                                    \
        VSM_EACH(V) sums[c] = VSM_ROW(V, out, r)[c];                                             \
        for (ptrdiff_t i = starts[r], stop = stops[r]; i < stop; i++) {                          \
            const V *row = VSM_ROW(V, in, indices[i]), value = isa##_set1_##type(values[i]);     \
            VSM_EACH(V) sums[c] = isa##_add_##type(sums[c], isa##_mul_##type(value, row[c]));    \
        }                                                                                        \
        VSM_EACH(V) VSM_ROW(V, out, r)[c] = sums[c];                                             \
    }

/* out[index] += value × in[r]: the same bits as gathering on a transposed copy, without one. */
#define VSM_SCATTER(V, isa, type)                                                                \
    for (size_t r = 0; r < n_lines; r++) {                                                       \
        V line[VSM_LANES(V)];                                                                    \
        VSM_EACH(V) line[c] = VSM_ROW(V, in, r)[c];                                              \
        for (ptrdiff_t i = starts[r], stop = stops[r]; i < stop; i++) {                          \
            V *row = VSM_ROW(V, out, indices[i]), value = isa##_set1_##type(values[i]);          \
            const V *soon = VSM_ROW(V, out, indices[i + 12 < stop ? i + 12 : i]);                \
            vsm_prefetch(soon);                                                                  \
            vsm_prefetch(soon + VSM_LANES(V) / 2);                                               \
            VSM_EACH(V) row[c] = isa##_add_##type(row[c], isa##_mul_##type(value, line[c]));     \
        }                                                                                        \
    }

#ifdef VSM_X86
#define VSM_DEFINE(name, loop, real, index, type, d)                                             \
    VSM_AVX512 static void name##_avx512(VSM_PARAMETERS(real, index)) {                          \
        loop(__m512##d, _mm512, type)                                                            \
    }                                                                                            \
    VSM_AVX2 static void name##_avx2(VSM_PARAMETERS(real, index)) {                              \
        loop(__m256##d, _mm256, type)                                                            \
    }                                                                                            \
    static void name(int level, VSM_PARAMETERS(real, index)) {                                   \
        if (level == VSM_LEVEL_AVX512) name##_avx512(VSM_ARGUMENTS);                             \
        else if (level == VSM_LEVEL_AVX2) name##_avx2(VSM_ARGUMENTS);                            \
        else loop(vsm_##real##s, vsm, type)                                                      \
    }
#else
#define VSM_DEFINE(name, loop, real, index, type, d)                                             \
    static void name(int level, VSM_PARAMETERS(real, index)) { loop(vsm_##real##s, vsm, type) }
#endif

#define VSM_DEFINE_BOTH(real, index, type, d)                                                    \
    VSM_DEFINE(vsm_gather_##real##_##index, VSM_GATHER, real, index, type, d)                    \
    VSM_DEFINE(vsm_scatter_##real##_##index, VSM_SCATTER, real, index, type, d)

VSM_DEFINE_BOTH(float, int32_t, ps, )
VSM_DEFINE_BOTH(float, int64_t, ps, )
VSM_DEFINE_BOTH(double, int32_t, pd, d)
VSM_DEFINE_BOTH(double, int64_t, pd, d)

#define VSM_DISPATCH(name)                                                                       \
    if (real_size == 4 && index_size == 4) name##_float_int32_t(level, VSM_ARGUMENTS);           \
    else if (real_size == 4) name##_float_int64_t(level, VSM_ARGUMENTS);                         \
    else if (index_size == 4) name##_double_int32_t(level, VSM_ARGUMENTS);                       \
    else name##_double_int64_t(level, VSM_ARGUMENTS);

static inline void vsm_product(int transposed, int level, size_t real_size, size_t index_size,
                               VSM_PARAMETERS(void, void)) {
    if (transposed) {
        VSM_DISPATCH(vsm_scatter)
    } else {
        VSM_DISPATCH(vsm_gather)
    }
}

#endif
