/* An 8-bit copy of a dense row, and its dot product with an 8-bit query.
 *
 * The upper and the lower four bits of the codes are stored in separate arrays, so that a search
 * can rule out most rows after reading half of the copy. In each array, a row of `width` numbers
 * takes half = (width + 1) / 2 bytes, and byte i holds dimensions i and i + half.
 */
#ifndef VSM_QUANTIZED_H
#define VSM_QUANTIZED_H

#include <math.h>

#include "machine.h"

/* With u and l the upper and lower bits of a number's code, step × (16 u - 120) is its coarse
 * estimate, and step × (16 u + l - 127.5) is its fine estimate, which is within half a step. */
typedef struct {
    float step;
    float coarse_error; /* at least the distance from the row to its coarse estimate */
    float length;       /* at least the length of the row */
} vsm_row_bounds;

/* ---- quantize: encode a row. If its width is odd, a zero must follow it.
 *
 * Each number is first quantized to 12 bits, in the scratch array `cut`. The errors can then be
 * summed as integers, which the compiler may reorder and so vectorize. The sums fit in 32 bits up
 * to a width of 32,768. */

#define VSM_QUANTIZE(name)                                                                       \
    static inline vsm_row_bounds name(const float *__restrict row, size_t half,                  \
                                      uint16_t *__restrict cut, uint8_t *__restrict upper,       \
                                      uint8_t *__restrict lower) {                               \
        int32_t largest = 0, errors = 0, squares = 0;                                            \
        for (size_t i = 0; i < 2 * half; i++) {                                                  \
            int32_t bits; /* without their signs, floats are ordered like their bit patterns */  \
            memcpy(&bits, row + i, 4);                                                           \
            bits &= INT32_MAX;                                                                   \
            largest = bits > largest ? bits : largest;                                           \
        }                                                                                        \
        float peak;                                                                              \
        memcpy(&peak, &largest, 4);                                                              \
        float factor = 2047 / (peak > 1e-20f ? peak : 1e-20f);                                   \
        for (size_t i = 0; i < 2 * half; i++) cut[i] = (uint16_t)(row[i] * factor + 2048);       \
        for (size_t i = 0; i < 2 * half; i++) {                                                  \
            /* Both are doubled, which makes them whole numbers. */                              \
            int16_t error = (int16_t)(2 * (cut[i] & 255) - 255);                                 \
            int16_t estimate = (int16_t)(2 * (cut[i] >> 8) - 15);                                \
            errors += error * error;                                                             \
            squares += estimate * estimate;                                                      \
        }                                                                                        \
        for (size_t i = 0; i < half; i++) {                                                      \
            upper[i] = (uint8_t)(cut[i] >> 8 | (cut[i + half] >> 4 & 0xF0));                     \
            lower[i] = (uint8_t)((cut[i] >> 4 & 0x0F) | (cut[i + half] & 0xF0));                 \
        }                                                                                        \
        /* Cutting to 12 bits moved each number by up to half a unit, plus float32 rounding. */  \
        double error = (sqrt(errors) / 2 + 0.501 * sqrt(2.0 * (double)half)) / factor;           \
        double length = 128 * sqrt(squares) / factor + error;                                    \
        vsm_row_bounds bounds = {16 / factor, (float)error, (float)length};                      \
        return bounds;                                                                           \
    }

VSM_QUANTIZE(vsm_quantize_portable)
#ifdef VSM_X86
VSM_AVX2 VSM_QUANTIZE(vsm_quantize_avx2)
#endif

static inline vsm_row_bounds vsm_quantize(int level, const float *row, size_t half, uint16_t *cut,
                                          uint8_t *upper, uint8_t *lower) {
#ifdef VSM_X86
    if (level >= VSM_LEVEL_AVX2) return vsm_quantize_avx2(row, half, cut, upper, lower);
#endif
    return vsm_quantize_portable(row, half, cut, upper, lower);
}

/* ---- nibble dots: the dot product of a query with the 4-bit codes of each of n rows.
 * May read 31 bytes past the rows, and past each half of the query, where zeros must follow. */

#define VSM_READ_AHEAD 4096 /* bytes between the row in use and the one being prefetched */

#ifdef VSM_X86
/* Add the products of 64 dimensions to eight sums. */
VSM_AVX2 static inline __m256i vsm_add_products(__m256i sums, const uint8_t *codes,
                                                const int8_t *first, const int8_t *second) {
    const __m256i nibble = _mm256_set1_epi8(0x0F);
    __m256i bytes = _mm256_loadu_si256((const __m256i *)codes);
    __m256i a = _mm256_maddubs_epi16(_mm256_and_si256(bytes, nibble),
                                     _mm256_loadu_si256((const __m256i *)first));
    __m256i b = _mm256_maddubs_epi16(_mm256_and_si256(_mm256_srli_epi16(bytes, 4), nibble),
                                     _mm256_loadu_si256((const __m256i *)second));
    /* A 16-bit lane holds four products of at most 15 × 127, so it cannot overflow. */
    return _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_add_epi16(a, b), _mm256_set1_epi16(1)));
}

/* Return the totals of four vectors of eight sums. */
VSM_AVX2 static inline __m128i vsm_totals(__m256i a, __m256i b, __m256i c, __m256i d) {
    __m256i halves = _mm256_hadd_epi32(_mm256_hadd_epi32(a, b), _mm256_hadd_epi32(c, d));
    return _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
}

VSM_AVX2 static void vsm_nibble_dots_avx2(const uint8_t *codes, size_t n, size_t half,
                                          const int8_t *first, const int8_t *second,
                                          int32_t *products) {
    const __m256i zero = _mm256_setzero_si256();
    size_t row = 0;
    for (; row + 4 <= n; row += 4, codes += 4 * half) { /* four rows share each query load */
        __m256i a = zero, b = zero, c = zero, d = zero;
        for (size_t i = 0; i < half; i += 32) {
            vsm_prefetch(codes + VSM_READ_AHEAD + 4 * i);
            vsm_prefetch(codes + VSM_READ_AHEAD + 4 * i + 64);
            a = vsm_add_products(a, codes + i, first + i, second + i);
            b = vsm_add_products(b, codes + half + i, first + i, second + i);
            c = vsm_add_products(c, codes + 2 * half + i, first + i, second + i);
            d = vsm_add_products(d, codes + 3 * half + i, first + i, second + i);
        }
        _mm_storeu_si128((__m128i *)(products + row), vsm_totals(a, b, c, d));
    }
    for (; row < n; row++, codes += half) {
        __m256i a = zero;
        for (size_t i = 0; i < half; i += 32)
            a = vsm_add_products(a, codes + i, first + i, second + i);
        products[row] = _mm_cvtsi128_si32(vsm_totals(a, zero, zero, zero));
    }
}
#endif

static inline void vsm_nibble_dots(int level, const uint8_t *codes, size_t n, size_t half,
                                   const int8_t *first, const int8_t *second, int32_t *products) {
#ifdef VSM_X86
    if (level >= VSM_LEVEL_AVX2) {
        vsm_nibble_dots_avx2(codes, n, half, first, second, products);
        return;
    }
#endif
    for (size_t row = 0; row < n; row++, codes += half) {
        int32_t sum = 0;
        for (size_t i = 0; i < half; i++)
            sum += (codes[i] & 0x0F) * first[i] + (codes[i] >> 4) * second[i];
        products[row] = sum;
    }
}

#endif
