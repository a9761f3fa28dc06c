/* The two vectorised loops of the scanner. Each has a portable version with the same result. */
#ifndef VSM_SCAN_H
#define VSM_SCAN_H

#include "machine.h"

/* The byte shuffles of AVX-512 are a later extension, which not every CPU with AVX-512 has. */
#if defined(VSM_X86) && !defined(_MSC_VER)
#define VSM_VBMI __attribute__((target("avx512f,avx512bw,avx512vbmi,avx512vbmi2,bmi,popcnt")))
static inline int vsm_has_vbmi(int level) {
    return level >= VSM_LEVEL_AVX512 && __builtin_cpu_supports("avx512vbmi2");
}
#endif

/* ---- translate: out[i] = map[text[i]], up to the first byte that is, or maps to, >= 128.
 * Returns how many bytes came before that one. May write 64 bytes past them. */

#ifdef VSM_X86
VSM_AVX2 static inline size_t vsm_translate_avx2(const uint8_t *map, const uint8_t *text,
                                                 size_t size, uint8_t *out) {
    size_t i = 0;
    for (; i + 32 <= size; i += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(text + i));
        __m256i mapped = _mm256_setzero_si256();
        /* A shuffle looks up 16 entries, and gives 0 where its index has the top bit set.
         * The saturating add sets that bit for every byte outside this row of the map. */
        for (int row = 0; row < 8; row++) {
            __m256i entries =
                _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)map + row));
            __m256i index = _mm256_xor_si256(bytes, _mm256_set1_epi8((char)(row << 4)));
            index = _mm256_adds_epu8(index, _mm256_set1_epi8(0x70));
            mapped = _mm256_or_si256(mapped, _mm256_shuffle_epi8(entries, index));
        }
        _mm256_storeu_si256((__m256i *)(out + i), mapped);
        uint32_t stops = (uint32_t)_mm256_movemask_epi8(_mm256_or_si256(bytes, mapped));
        if (stops) return i + _tzcnt_u32(stops);
    }
    return i;
}
#endif

#ifdef VSM_VBMI
VSM_VBMI static inline size_t vsm_translate_vbmi(const uint8_t *map, const uint8_t *text,
                                                 size_t size, uint8_t *out) {
    const __m512i low = _mm512_loadu_si512(map), high = _mm512_loadu_si512(map + 64);
    size_t i = 0;
    for (; i + 64 <= size; i += 64) {
        __m512i bytes = _mm512_loadu_si512(text + i);
        __m512i mapped = _mm512_permutex2var_epi8(low, bytes, high);
        _mm512_storeu_si512(out + i, mapped);
        uint64_t stops = _mm512_movepi8_mask(_mm512_or_si512(bytes, mapped));
        if (stops) return i + _tzcnt_u64(stops);
    }
    return i;
}
#endif

static inline size_t vsm_translate(int level, const uint8_t *map, const uint8_t *text,
                                   size_t size, uint8_t *out) {
    size_t i = 0;
#ifdef VSM_VBMI
    if (vsm_has_vbmi(level)) i = vsm_translate_vbmi(map, text, size, out);
    else
#endif
#ifdef VSM_X86
    if (level >= VSM_LEVEL_AVX2) i = vsm_translate_avx2(map, text, size, out);
#endif
    for (; i < size && map[text[i]] < 128; i++) out[i] = map[text[i]];
    return i;
}

/* ---- edges: the positions in [start, stop) at which a run of bytes above 1 begins or ends.
 * Reads text[start - 1]. Returns their number. May write 32 entries past them. */

#ifdef VSM_X86
VSM_AVX2 static inline size_t vsm_edges_avx2(const uint8_t *text, int64_t *start, int64_t stop,
                                             int64_t *edges) {
    const __m256i one = _mm256_set1_epi8(1), zero = _mm256_setzero_si256();
    size_t n = 0;
    int64_t i = *start;
    uint64_t before = text[i - 1] <= 1;
    for (; i + 64 <= stop; i += 64) {
        __m256i low = _mm256_subs_epu8(_mm256_loadu_si256((const __m256i *)(text + i)), one);
        __m256i high = _mm256_subs_epu8(_mm256_loadu_si256((const __m256i *)(text + i + 32)), one);
        uint64_t blank = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(low, zero)) |
                         (uint64_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(high, zero)) << 32;
        uint64_t changes = blank ^ (blank << 1 | before);
        int64_t *out = edges + n;
        before = blank >> 63;
        n += (size_t)_mm_popcnt_u64(changes);
        /* Writing a fixed number of entries is cheaper than a mispredicted end of loop. */
        do {
            for (int k = 0; k < 14; k++) {
                out[k] = i + (int64_t)_tzcnt_u64(changes);
                changes &= changes - 1;
            }
            out += 14;
        } while (changes);
    }
    *start = i;
    return n;
}
#endif

#ifdef VSM_VBMI
VSM_VBMI static inline size_t vsm_edges_vbmi(const uint8_t *text, int64_t *start, int64_t stop,
                                             int64_t *edges) {
    uint8_t counting[64];
    for (int k = 0; k < 64; k++) counting[k] = (uint8_t)k;
    const __m512i lanes = _mm512_loadu_si512(counting), one = _mm512_set1_epi8(1);
    size_t n = 0;
    int64_t i = *start;
    uint64_t before = text[i - 1] <= 1;
    for (; i + 64 <= stop; i += 64) {
        uint64_t blank = _mm512_cmple_epu8_mask(_mm512_loadu_si512(text + i), one);
        uint64_t changes = blank ^ (blank << 1 | before);
        /* Pack the numbers of the lanes that change, then widen them to positions, 8 at a time. */
        __m512i packed = _mm512_maskz_compress_epi8(changes, lanes), first = _mm512_set1_epi64(i);
        int64_t *out = edges + n;
        before = blank >> 63;
        n += (size_t)_mm_popcnt_u64(changes);
        do {
            for (int k = 0; k < 4; k++, out += 8) {
                __m512i eight = _mm512_cvtepu8_epi64(_mm512_castsi512_si128(packed));
                _mm512_storeu_si512(out, _mm512_add_epi64(first, eight));
                packed = _mm512_alignr_epi64(packed, packed, 1);
            }
        } while (out < edges + n);
    }
    *start = i;
    return n;
}
#endif

static inline size_t vsm_edges(int level, const uint8_t *text, int64_t start, int64_t stop,
                               int64_t *edges) {
    size_t n = 0;
#ifdef VSM_VBMI
    if (vsm_has_vbmi(level)) n = vsm_edges_vbmi(text, &start, stop, edges);
    else
#endif
#ifdef VSM_X86
    if (level >= VSM_LEVEL_AVX2) n = vsm_edges_avx2(text, &start, stop, edges);
#endif
    for (int64_t i = start; i < stop; i++) {
        edges[n] = i;
        n += (text[i] > 1) != (text[i - 1] > 1);
    }
    return n;
}

#endif
