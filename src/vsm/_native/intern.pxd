from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t


cdef enum:
    OVERREAD = 16  # words are read this many bytes at a time, so buffers need this much padding


cdef struct Slot:
    uint64_t head   # bytes 0-7 of a short word, or the hash of a long one
    uint32_t tail   # bytes 8-11 of a short word, or LONG
    int32_t number  # the word's id plus one; 0 in an empty slot


cdef class WordTable:
    cdef readonly Py_ssize_t size
    cdef uint64_t mask
    cdef Slot *slots
    cdef uint8_t *text      # the words' UTF-8, end to end
    cdef int64_t *bounds    # word i is text[bounds[i]:bounds[i + 1]]
    cdef int64_t *tallies   # how often each word was counted, apart from its `hits`
    cdef Slot *cached       # the cache: one common word in each slot
    cdef int64_t *hits      # the part of each cached word's count that is not in its tally
    cdef Py_ssize_t n_cached, since_flush
    cdef Py_ssize_t word_room, text_room
    cdef object slot_array, text_array, bound_array, tally_array, cached_array

    cdef int intern_spans(
        self, const uint8_t *text, const int64_t *spans, Py_ssize_t stride, Py_ssize_t n,
        int32_t *ids, bint add,
    ) except -1 nogil
    cdef int count_spans(
        self, const uint8_t *text, const int64_t *spans, Py_ssize_t stride, Py_ssize_t n,
        int32_t *ids,
    ) except -1 nogil
    cdef void compete(self, Slot key, int32_t word) noexcept nogil
    cdef Py_ssize_t cache_size(self) noexcept nogil
    cdef int resize_cache(self) except -1
    cdef void flush_hits(self) noexcept nogil
    cdef int32_t insert(
        self, Slot *slot, Slot key, const uint8_t *word, Py_ssize_t size
    ) except -1 nogil
    cdef int make_room(self, Py_ssize_t words, Py_ssize_t size) except -1
    cdef int rehash(self, Py_ssize_t n_slots) except -1
