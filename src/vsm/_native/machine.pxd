from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t


cdef extern from "machine.h" nogil:
    int best_level "vsm_best_level"()
    void prefetch "vsm_prefetch"(const void *address)
    uint64_t load64 "vsm_load64"(const uint8_t *address)
    int trailing_zeros "vsm_trailing_zeros"(uint64_t bits)
    int leading_zeros "vsm_leading_zeros"(uint64_t bits)
    uint64_t mix "vsm_mix"(uint64_t a, uint64_t b)
    void add_scaled "vsm_add_scaled"(
        int level, const uint8_t *column, float factor, size_t n, float *sums
    )
    void rank_sort "vsm_rank_sort"(int level, const int32_t *keys, size_t n, int32_t *ordered)
