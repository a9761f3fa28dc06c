/* The loops in which a search spends most of its time. The first two select some of a word's
 * entries, write their positions to `out`, and return how many there are. The others serve a sweep,
 * and take whole blocks.
 *
 * An entry is document << 8 | count, and a count of 255 stands for that or more. A bitmap has a
 * 32-bit word for each block of 32 documents.
 */
#ifndef VSM_MAXSCORE_H
#define VSM_MAXSCORE_H

#include "machine.h"

/* A word of the query, in one segment. */
typedef struct {
    const uint32_t *entry, *end;
    double weight;
    double limit;           /* the most that it adds to any score */
    const uint32_t *blocks; /* for a common word, its bitmap at the even positions; else NULL */
    const uint8_t *levels;  /* its bound in each block, with 3 bytes to spare after the last */
    const uint8_t *column;  /* its bound in each document, or NULL */
    float step;             /* what one level adds to the bound on a score */
} vsm_term;

/* What bounds the BM25 score of a document whose only rare word is one of this weight. */
typedef struct {
    float weight, base, slope;
    const uint32_t *lengths;
    const vsm_term *common;
    size_t n_common;
    float highest; /* the most that the common words add to any score */
    float floor;
} vsm_outlook;

#ifdef VSM_X86
static inline size_t vsm_append_lanes(uint32_t lanes, size_t first, uint32_t *out, size_t n_out) {
    for (; lanes; lanes &= lanes - 1) out[n_out++] = (uint32_t)(first + vsm_trailing_zeros(lanes));
    return n_out;
}

/* Moves each document's bit in its block's word to the sign. */
VSM_AVX2 static inline __m256 vsm_own_bits(__m256i words, __m256i documents) {
    __m256i shifts = _mm256_andnot_si256(documents, _mm256_set1_epi32(31));
    return _mm256_castsi256_ps(_mm256_sllv_epi32(words, shifts));
}
#endif

/* ---- marked: the entries whose documents are in a bitmap. */

static inline size_t vsm_marked_portable(const uint32_t *entries, size_t i, size_t n,
                                         const uint32_t *bitmap, uint32_t *out, size_t n_out) {
    for (; i < n; i++)
        if (bitmap[entries[i] >> 13] >> (entries[i] >> 8 & 31) & 1) out[n_out++] = (uint32_t)i;
    return n_out;
}

#ifdef VSM_X86
VSM_AVX2 static size_t vsm_marked_avx2(const uint32_t *entries, size_t n, const uint32_t *bitmap,
                                       uint32_t *out) {
    size_t i = 0, n_out = 0;
    for (; i + 32 <= n; i += 32) { /* 32 at a time, so that fewer branches are mispredicted */
        uint32_t lanes = 0;
        for (int j = 0; j < 32; j += 8) {
            __m256i documents = _mm256_srli_epi32(_mm256_loadu_si256((void *)(entries + i + j)), 8);
            __m256i blocks = _mm256_srli_epi32(documents, 5);
            __m256i words = _mm256_i32gather_epi32((const int *)bitmap, blocks, 4);
            lanes |= (uint32_t)_mm256_movemask_ps(vsm_own_bits(words, documents)) << j;
        }
        n_out = vsm_append_lanes(lanes, i, out, n_out);
    }
    return vsm_marked_portable(entries, i, n, bitmap, out, n_out);
}
#endif

static inline size_t vsm_marked(int level, const uint32_t *entries, size_t n,
                                const uint32_t *bitmap, uint32_t *out) {
#ifdef VSM_X86
    if (level >= VSM_LEVEL_AVX2) return vsm_marked_avx2(entries, n, bitmap, out);
#endif
    return vsm_marked_portable(entries, 0, n, bitmap, out, 0);
}

/* ---- promising: the entries whose documents may reach the floor, given their lengths and the
 * common words that they have. It works in float32, so the floor must allow for that. */

static inline size_t vsm_promising_portable(const uint32_t *entries, size_t i, size_t n,
                                            const vsm_outlook *o, uint32_t *out, size_t n_out) {
    for (; i < n; i++) {
        uint32_t document = entries[i] >> 8, count = entries[i] & 255;
        float half = count < 255 ? o->base + o->slope * (float)o->lengths[document] : 0;
        float bound = o->weight * (float)count / ((float)count + half);
        if (bound + o->highest < o->floor) continue;
        float gain = 0;
        for (const vsm_term *term = o->common; term < o->common + o->n_common; term++) {
            int has = term->blocks[2 * (document >> 5)] >> (document & 31) & 1;
            gain += term->step * (float)(has * term->levels[document >> 5]);
        }
        out[n_out] = (uint32_t)i;
        n_out += bound + gain >= o->floor;
    }
    return n_out;
}

#ifdef VSM_X86
VSM_AVX2 static size_t vsm_promising_avx2(const uint32_t *entries, size_t n, const vsm_outlook *o,
                                          uint32_t *out) {
    const __m256i full = _mm256_set1_epi32(255), none = _mm256_setzero_si256();
    const __m256 floor = _mm256_set1_ps(o->floor), highest = _mm256_set1_ps(o->highest);
    size_t i = 0, n_out = 0;
    for (; i + 8 <= n; i += 8) {
        __m256i loaded = _mm256_loadu_si256((void *)(entries + i));
        __m256i documents = _mm256_srli_epi32(loaded, 8), counts = _mm256_and_si256(loaded, full);
        __m256i lengths = _mm256_i32gather_epi32((const int *)o->lengths, documents, 4);
        lengths = _mm256_min_epu32(lengths, _mm256_set1_epi32(INT32_MAX));
        __m256 half = _mm256_fmadd_ps(_mm256_cvtepi32_ps(lengths), _mm256_set1_ps(o->slope),
                                      _mm256_set1_ps(o->base));
        half = _mm256_andnot_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(counts, full)), half);
        __m256 count = _mm256_cvtepi32_ps(counts);
        __m256 bound = _mm256_div_ps(_mm256_mul_ps(count, _mm256_set1_ps(o->weight)),
                                     _mm256_add_ps(count, half));
        __m256 alive = _mm256_cmp_ps(_mm256_add_ps(bound, highest), floor, _CMP_GE_OQ);
        if (!_mm256_movemask_ps(alive)) continue;

        __m256i blocks = _mm256_srli_epi32(documents, 5);
        __m256 gain = _mm256_setzero_ps();
        for (const vsm_term *term = o->common; term < o->common + o->n_common; term++) {
            __m256i words = _mm256_mask_i32gather_epi32(none, (const int *)term->blocks, blocks,
                                                        _mm256_castps_si256(alive), 8);
            __m256i has = _mm256_castps_si256(vsm_own_bits(words, documents));
            __m256i levels =
                _mm256_mask_i32gather_epi32(none, (const int *)term->levels, blocks, has, 1);
            gain = _mm256_fmadd_ps(_mm256_cvtepi32_ps(_mm256_and_si256(levels, full)),
                                   _mm256_set1_ps(term->step), gain);
        }
        alive = _mm256_cmp_ps(_mm256_add_ps(bound, gain), floor, _CMP_GE_OQ);
        n_out = vsm_append_lanes(_mm256_movemask_ps(alive), i, out, n_out);
    }
    return vsm_promising_portable(entries, i, n, o, out, n_out);
}
#endif

static inline size_t vsm_promising(int level, const uint32_t *entries, size_t n,
                                   const vsm_outlook *outlook, uint32_t *out) {
#ifdef VSM_X86
    if (level >= VSM_LEVEL_AVX2) return vsm_promising_avx2(entries, n, outlook, out);
#endif
    return vsm_promising_portable(entries, 0, n, outlook, out, 0);
}

/* ---- sum columns: sums[d] = the sum of step * column[d] over the terms, from start up to stop. */

#ifdef VSM_X86
VSM_AVX2 static void vsm_sum_columns_avx2(const vsm_term *terms, size_t n_terms, size_t start,
                                          size_t stop, float *sums) {
    for (size_t d = start; d < stop; d += 32) {
        __m256 block[4] = {0}; /* stays in registers while all the terms are added */
        for (const vsm_term *term = terms; term < terms + n_terms; term++) {
            __m256 step = _mm256_set1_ps(term->step);
            vsm_prefetch(term->column + d + 512); /* the CPU follows only a few streams itself */
            for (int j = 0; j < 4; j++) {
                __m128i levels = _mm_loadl_epi64((const void *)(term->column + d + 8 * j));
                __m256 widened = _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(levels));
                block[j] = _mm256_fmadd_ps(widened, step, block[j]);
            }
        }
        for (int j = 0; j < 4; j++) _mm256_storeu_ps(sums + d + 8 * j, block[j]);
    }
}
#endif

static inline void vsm_sum_columns(int level, const vsm_term *terms, size_t n_terms, size_t start,
                                   size_t stop, float *sums) {
#ifdef VSM_X86
    if (level >= VSM_LEVEL_AVX2) {
        vsm_sum_columns_avx2(terms, n_terms, start, stop, sums);
        return;
    }
#endif
    memset(sums + start, 0, (stop - start) * sizeof(float));
    for (const vsm_term *term = terms; term < terms + n_terms; term++)
        vsm_add_scaled_portable(term->column + start, term->step, stop - start, sums + start);
}

/* ---- block maxima: the highest value in each block from document start up to stop. The values are
 * not negative. Documents in the bitmap `excluded`, which may be NULL, count as 0. */

#ifdef VSM_X86
VSM_AVX2 static void vsm_block_maxima_avx2(const float *values, size_t start, size_t stop,
                                           const uint32_t *excluded, float *maxima) {
    for (size_t d = start; d < stop; d += 32) {
        __m256 top = _mm256_setzero_ps();
        for (int j = 0; j < 32; j += 8) {
            __m256 loaded = _mm256_loadu_ps(values + d + j);
            if (excluded) {
                __m256 skipped = vsm_own_bits(_mm256_set1_epi32(excluded[d >> 5] >> j),
                                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
                loaded = _mm256_blendv_ps(loaded, top, skipped);
            }
            top = _mm256_max_ps(top, loaded);
        }
        __m128 four = _mm_max_ps(_mm256_castps256_ps128(top), _mm256_extractf128_ps(top, 1));
        __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
        maxima[d >> 5] = _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
    }
}
#endif

static inline void vsm_block_maxima(int level, const float *values, size_t start, size_t stop,
                                    const uint32_t *excluded, float *maxima) {
#ifdef VSM_X86
    if (level >= VSM_LEVEL_AVX2) {
        vsm_block_maxima_avx2(values, start, stop, excluded, maxima);
        return;
    }
#endif
    for (size_t d = start; d < stop; d += 32) {
        uint32_t skipped = excluded ? excluded[d >> 5] : 0;
        float top = 0;
        for (int j = 0; j < 32; j++)
            if (values[d + j] > top && !(skipped >> j & 1)) top = values[d + j];
        maxima[d >> 5] = top;
    }
}

/* ---- at least: a bit for each of a block's 32 values that is at least `least`. */

#ifdef VSM_X86
VSM_AVX2 static uint32_t vsm_at_least_avx2(const float *block, float least) {
    uint32_t bits = 0;
    for (int j = 0; j < 32; j += 8) {
        __m256 is = _mm256_cmp_ps(_mm256_loadu_ps(block + j), _mm256_set1_ps(least), _CMP_GE_OQ);
        bits |= (uint32_t)_mm256_movemask_ps(is) << j;
    }
    return bits;
}
#endif

static inline uint32_t vsm_at_least(int level, const float *block, float least) {
#ifdef VSM_X86
    if (level >= VSM_LEVEL_AVX2) return vsm_at_least_avx2(block, least);
#endif
    uint32_t bits = 0;
    for (int j = 0; j < 32; j++) bits |= (uint32_t)(block[j] >= least) << j;
    return bits;
}

#endif
