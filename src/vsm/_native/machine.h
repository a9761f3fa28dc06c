/* What Cython cannot express: bit operations, prefetch and vector instructions.
 *
 * Each vector routine has a portable version with the same result. The caller passes the level that
 * vsm._support.tuning chose. Only the functions marked VSM_AVX2 or VSM_AVX512 are compiled for those
 * instruction sets, so the rest of the code runs on any CPU.
 */
#ifndef VSM_MACHINE_H
#define VSM_MACHINE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define VSM_X86 1
#include <immintrin.h>
#endif

#ifdef _MSC_VER
#include <intrin.h>
#define VSM_AVX2
#define VSM_AVX512
#else
#define VSM_AVX2 __attribute__((target("avx2,fma,bmi,popcnt")))
#define VSM_AVX512 __attribute__((target("avx512f")))
#endif

/* Defines name_at(level, argument), which runs a copy of name(argument) that was compiled for that
 * level. It lets the compiler vectorize a plain loop, even one written in Cython. */
#if defined(VSM_X86) && !defined(_MSC_VER)
#define VSM_AT_EACH_LEVEL(name)                                                                  \
    static void name(void *);                                                                    \
    __attribute__((flatten)) VSM_AVX2 static void name##_avx2(void *x) { name(x); }              \
    __attribute__((flatten)) VSM_AVX512 static void name##_avx512(void *x) { name(x); }          \
    static void name##_at(int level, void *x) {                                                  \
        (level == VSM_LEVEL_AVX512 ? name##_avx512 : level ? name##_avx2 : name)(x);             \
    }
#else
#define VSM_AT_EACH_LEVEL(name)                                                                  \
    static void name(void *);                                                                    \
    static void name##_at(int level, void *x) { name(x); }
#endif

enum { VSM_LEVEL_PORTABLE, VSM_LEVEL_AVX2, VSM_LEVEL_AVX512 };

static inline int vsm_best_level(void) {
#if defined(VSM_X86) && defined(_MSC_VER)
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    /* The system must also save the wide registers when it switches threads. */
    uint64_t saved = (basic[2] >> 27 & 1) ? _xgetbv(0) : 0;
    if ((saved & 0x06) != 0x06 || !(extended[1] >> 5 & 1) || !(basic[2] >> 12 & 1))
        return VSM_LEVEL_PORTABLE;
    return (saved & 0xE0) == 0xE0 && (extended[1] >> 16 & 1) ? VSM_LEVEL_AVX512 : VSM_LEVEL_AVX2;
#elif defined(VSM_X86)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi"))
        return VSM_LEVEL_PORTABLE;
    return __builtin_cpu_supports("avx512f") ? VSM_LEVEL_AVX512 : VSM_LEVEL_AVX2;
#else
    return VSM_LEVEL_PORTABLE;
#endif
}

static inline void vsm_prefetch(const void *address) {
#if defined(_MSC_VER) && defined(VSM_X86)
    _mm_prefetch((const char *)address, _MM_HINT_T0);
#elif defined(_MSC_VER)
    __prefetch(address);
#else
    __builtin_prefetch(address);
#endif
}

/* Eight bytes from any address. */
static inline uint64_t vsm_load64(const uint8_t *address) {
    uint64_t value;
    memcpy(&value, address, 8);
    return value;
}

/* The number of zero bits below the lowest set bit, and above the highest. One must be set. */
static inline int vsm_trailing_zeros(uint64_t bits) {
#ifdef _MSC_VER
    unsigned long place;
    _BitScanForward64(&place, bits);
    return (int)place;
#else
    return __builtin_ctzll(bits);
#endif
}

static inline int vsm_leading_zeros(uint64_t bits) {
#ifdef _MSC_VER
    unsigned long place;
    _BitScanReverse64(&place, bits);
    return 63 - (int)place;
#else
    return __builtin_clzll(bits);
#endif
}

/* The two halves of a 128-bit product, xored: every input bit reaches every output bit. */
static inline uint64_t vsm_mix(uint64_t a, uint64_t b) {
#ifdef _MSC_VER
    return a * b ^ __umulh(a, b);
#else
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
#endif
}

/* ---- add scaled: sums[i] += factor * column[i]. The compiler finds the vector instructions. */

#define VSM_ADD_SCALED(name)                                                                     \
    static inline void name(const uint8_t *__restrict column, float factor, size_t n,            \
                            float *__restrict sums) {                                            \
        for (size_t i = 0; i < n; i++) sums[i] += factor * column[i];                            \
    }

VSM_ADD_SCALED(vsm_add_scaled_portable)
#ifdef VSM_X86
VSM_AVX2 VSM_ADD_SCALED(vsm_add_scaled_avx2)
#endif

static inline void vsm_add_scaled(int level, const uint8_t *column, float factor, size_t n,
                                  float *sums) {
#ifdef VSM_X86
    if (level >= VSM_LEVEL_AVX2) {
        vsm_add_scaled_avx2(column, factor, n, sums);
        return;
    }
#endif
    vsm_add_scaled_portable(column, factor, n, sums);
}

/* ---- rank sort: sort a few distinct keys. A key's position is the number of smaller keys.
 * Quadratic, but without a branch to mispredict. May read 8 keys past the end. */

#ifdef VSM_X86
VSM_AVX2 static inline void vsm_rank_sort_avx2(const int32_t *keys, size_t n, int32_t *sorted) {
    for (size_t i = 0; i < n; i += 8) {
        int32_t ranks[8];
        __m256i mine = _mm256_loadu_si256((const __m256i *)(keys + i));
        __m256i smaller = _mm256_setzero_si256();
        for (size_t j = 0; j < n; j++)
            smaller = _mm256_sub_epi32(smaller,
                                       _mm256_cmpgt_epi32(mine, _mm256_set1_epi32(keys[j])));
        _mm256_storeu_si256((__m256i *)ranks, smaller);
        for (size_t k = 0; k < 8; k++) sorted[i + k < n ? (size_t)ranks[k] : n] = keys[i + k];
    }
}
#endif

/* Also writes sorted[n]. */
static inline void vsm_rank_sort(int level, const int32_t *keys, size_t n, int32_t *sorted) {
#ifdef VSM_X86
    if (level >= VSM_LEVEL_AVX2) {
        vsm_rank_sort_avx2(keys, n, sorted);
        return;
    }
#endif
    for (size_t i = 0; i < n; i++) {
        int32_t smaller = 0;
        for (size_t j = 0; j < n; j++) smaller += keys[j] < keys[i];
        sorted[smaller] = keys[i];
    }
}

#endif
