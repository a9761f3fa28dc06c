/* Sparse × dense, on a panel whose rows are 128 bytes: two cache lines, or two AVX-512 registers.
 *
 * Each loop is written once, over that fixed width, and compiled for each instruction set. The
 * additions come in the same order in all of them, so they give the same bits.
 */
#ifndef VSM_PRODUCTS_H
#define VSM_PRODUCTS_H

#include "_machine.h"

#define VSM_PANEL_BYTES 128
#define VSM_WIDTH(real) (VSM_PANEL_BYTES / sizeof(real))
#define VSM_EACH(real) for (size_t c = 0; c < VSM_WIDTH(real); c++)
#define VSM_ROW(real, panel, row) ((panel) + (size_t)(row) * VSM_WIDTH(real))

/* Line r's cells are those from starts[r] up to stops[r]. */
#define VSM_PARAMETERS(real, index)                                                      \
    size_t n_lines, const index *starts, const index *stops, const index *indices,       \
        const real *values, const real *__restrict in, real *__restrict out
#define VSM_ARGUMENTS n_lines, starts, stops, indices, values, in, out

/* out[r] = Σ value × in[index]. With two sums, an addition need not wait for the one before. */
#define VSM_GATHER(real)                                                                 \
    for (size_t r = 0; r < n_lines; r++) {                                               \
        real even[VSM_WIDTH(real)] = {0}, odd[VSM_WIDTH(real)] = {0};                    \
        ptrdiff_t i = starts[r], stop = stops[r];                                        \
        for (; i + 1 < stop; i += 2) {                                                   \
            const real *a = VSM_ROW(real, in, indices[i]);                               \
            const real *b = VSM_ROW(real, in, indices[i + 1]);                           \
            VSM_EACH(real) even[c] += values[i] * a[c];                                  \
            VSM_EACH(real) odd[c] += values[i + 1] * b[c];                               \
        }                                                                                \
        if (i < stop) VSM_EACH(real) even[c] += values[i] * VSM_ROW(real, in, indices[i])[c]; \
        VSM_EACH(real) VSM_ROW(real, out, r)[c] = even[c] + odd[c];                      \
    }

/* out[index] += value × in[r]: the product with the transpose, which is never built. */
#define VSM_SCATTER(real)                                                                \
    for (size_t r = 0; r < n_lines; r++) {                                               \
        real line[VSM_WIDTH(real)];                                                      \
        VSM_EACH(real) line[c] = VSM_ROW(real, in, r)[c];                                \
        for (ptrdiff_t i = starts[r], stop = stops[r]; i < stop; i++) {                  \
            real *row = VSM_ROW(real, out, indices[i]), value = values[i];               \
            VSM_EACH(real) row[c] += value * line[c];                                    \
        }                                                                                \
    }

#ifdef VSM_X86
#define VSM_DEFINE(name, loop, real, index)                                              \
    VSM_AVX512 static void name##_avx512(VSM_PARAMETERS(real, index)) { loop(real) }     \
    VSM_AVX2 static void name##_avx2(VSM_PARAMETERS(real, index)) { loop(real) }         \
    static void name(int level, VSM_PARAMETERS(real, index)) {                           \
        if (level == VSM_LEVEL_AVX512) name##_avx512(VSM_ARGUMENTS);                     \
        else if (level == VSM_LEVEL_AVX2) name##_avx2(VSM_ARGUMENTS);                    \
        else loop(real)                                                                  \
    }
#else
#define VSM_DEFINE(name, loop, real, index)                                              \
    static void name(int level, VSM_PARAMETERS(real, index)) { loop(real) }
#endif

#define VSM_DEFINE_BOTH(real, index)                                                     \
    VSM_DEFINE(vsm_gather_##real##_##index, VSM_GATHER, real, index)                     \
    VSM_DEFINE(vsm_scatter_##real##_##index, VSM_SCATTER, real, index)

VSM_DEFINE_BOTH(float, int32_t)
VSM_DEFINE_BOTH(float, int64_t)
VSM_DEFINE_BOTH(double, int32_t)
VSM_DEFINE_BOTH(double, int64_t)

#define VSM_CHOOSE(name, real, index)                                                    \
    name##_##real##_##index(level, n_lines, (const index *)starts, (const index *)stops, \
                            (const index *)indices, (const real *)values,                \
                            (const real *)in, (real *)out)
#define VSM_DISPATCH(name)                                                               \
    if (real_size == 4 && index_size == 4) VSM_CHOOSE(name, float, int32_t);             \
    else if (real_size == 4) VSM_CHOOSE(name, float, int64_t);                           \
    else if (index_size == 4) VSM_CHOOSE(name, double, int32_t);                         \
    else VSM_CHOOSE(name, double, int64_t);

static inline void vsm_product(int transposed, int level, size_t real_size, size_t index_size,
                               VSM_PARAMETERS(void, void)) {
    if (transposed) {
        VSM_DISPATCH(vsm_scatter)
    } else {
        VSM_DISPATCH(vsm_gather)
    }
}

#endif
