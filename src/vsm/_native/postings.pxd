from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t


cdef extern from "maxscore.h" nogil:
    Py_ssize_t marked "vsm_marked"(
        int level, const uint32_t *entries, size_t n, const uint32_t *bitmap, uint32_t *out
    )


cdef enum:
    COUNT_BITS = 8  # an entry is document << COUNT_BITS | count
    FULL = 255      # the largest count that an entry holds
    BLOCK_BITS = 5  # a block is 32 consecutive documents
    CHUNK = 256     # the entries that vector code selects from at a time


cdef struct Block:
    uint32_t documents  # a bit for each document of the block that has the word
    uint32_t before     # how many of the word's entries lie in earlier blocks


cdef class Postings:
    cdef readonly tuple arrays
    cdef readonly Py_ssize_t n_words, n_documents
    cdef const uint8_t[::1] text
    cdef const int64_t[::1] bounds, starts
    cdef const uint32_t[::1] entries, lengths
    cdef const int64_t[:, ::1] large
    cdef dict bitmaps

    cdef int64_t large_count(self, const uint32_t *entry) noexcept nogil
    cdef void search(
        self, const uint8_t *text, const int64_t *bounds, Py_ssize_t n, int32_t *ids
    ) noexcept nogil
    cdef int64_t count_removed(
        self, Py_ssize_t word, const int64_t[::1] removed, const uint32_t *bits, int level
    ) noexcept nogil
    cdef const Block *bitmap(self, Py_ssize_t word) except NULL


cdef inline int64_t count_of(Postings postings, const uint32_t *entry) noexcept nogil:
    cdef uint32_t count = entry[0] & FULL
    return count if count < FULL else postings.large_count(entry)


cdef inline uint32_t count_bits(uint32_t bits) noexcept nogil:
    """Count the set bits, in pairs, nibbles and then bytes. Not every CPU has an instruction."""
    bits -= bits >> 1 & 0x55555555u
    bits = (bits & 0x33333333u) + (bits >> 2 & 0x33333333u)
    return <uint32_t> ((bits + (bits >> 4) & 0x0F0F0F0Fu) * 0x01010101u) >> 24


cdef inline const uint32_t *first_from(
    const uint32_t *entry, const uint32_t *end, uint32_t document
) noexcept nogil:
    """Return the first entry of this document or a later one, by a search without branches."""
    cdef size_t half, size = end - entry
    while size > 1:
        half = size // 2
        entry += half * (entry[half - 1] >> COUNT_BITS < document)
        size -= half
    return entry + 1 if size and entry[0] >> COUNT_BITS < document else entry
