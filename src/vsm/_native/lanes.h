/* The exact scores of dense items: sums of products in float64, in four lanes.
 *
 * Lane j takes the terms whose position is j modulo 4, in order and with no fused multiply-add. So
 * the portable and the vector version give the same bits.
 */
#ifndef VSM_LANES_H
#define VSM_LANES_H

#include "machine.h"

/* Both versions sum query × item and item × item over n numbers. n is a multiple of 4. */
#define VSM_LANES_PARAMETERS(real)                                                               \
    const double *query, const real *item, size_t n, double *sums, double *squares

#define VSM_LANES_PORTABLE                                                                       \
    for (int j = 0; j < 4; j++) sums[j] = squares[j] = 0;                                        \
    for (size_t i = 0; i < n; i += 4)                                                            \
        for (int j = 0; j < 4; j++) {                                                            \
            double x = item[i + j];                                                              \
            sums[j] += query[i + j] * x;                                                         \
            squares[j] += x * x;                                                                 \
        }

#ifdef VSM_X86
#define VSM_LOAD_float(address) _mm256_cvtps_pd(_mm_loadu_ps(address))
#define VSM_LOAD_double(address) _mm256_loadu_pd(address)
#define VSM_ADD_TO_LANES(real, i)                                                                \
    {                                                                                            \
        __m256d x = VSM_LOAD_##real(item + i);                                                   \
        a = _mm256_add_pd(a, _mm256_mul_pd(_mm256_loadu_pd(query + i), x));                      \
        b = _mm256_add_pd(b, _mm256_mul_pd(x, x));                                               \
    }
#define VSM_DEFINE_LANES(real)                                                                   \
    VSM_AVX2 static void vsm_sum_lanes_##real##_avx2(VSM_LANES_PARAMETERS(real)) {               \
        const size_t line = 64 / sizeof(real);                                                   \
        __m256d a = _mm256_setzero_pd(), b = a;                                                  \
        size_t i = 0;                                                                            \
        for (; i + line <= n; i += line) {                                                       \
            vsm_prefetch((const void *)((uintptr_t)(item + i) + 4096));                          \
            for (size_t j = 0; j < line; j += 4) VSM_ADD_TO_LANES(real, i + j)                   \
        }                                                                                        \
        for (; i < n; i += 4) VSM_ADD_TO_LANES(real, i)                                          \
        _mm256_storeu_pd(sums, a);                                                               \
        _mm256_storeu_pd(squares, b);                                                            \
    }                                                                                            \
    static inline void vsm_sum_lanes_##real(int level, VSM_LANES_PARAMETERS(real)) {             \
        if (level >= VSM_LEVEL_AVX2) vsm_sum_lanes_##real##_avx2(query, item, n, sums, squares); \
        else { VSM_LANES_PORTABLE }                                                              \
    }
#else
#define VSM_DEFINE_LANES(real)                                                                   \
    static inline void vsm_sum_lanes_##real(int level, VSM_LANES_PARAMETERS(real)) {             \
        VSM_LANES_PORTABLE                                                                       \
    }
#endif

VSM_DEFINE_LANES(float)
VSM_DEFINE_LANES(double)

#endif
