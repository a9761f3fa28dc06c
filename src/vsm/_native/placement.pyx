"""Where a query's terms stand in some documents: how near each other, and how near the start."""

from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np


cdef enum:
    SPAN = 8  # two tokens are near each other up to this distance
    FILTER_SIZE = 1 << 12


WINDOW = SPAN


cdef inline int32_t term_of(
    int32_t token, const int32_t[::1] sorted_ids, const int32_t[::1] terms
) noexcept nogil:
    """Return the term that has this id, or -1."""
    cdef Py_ssize_t middle, low = 0, high = sorted_ids.shape[0]
    while low < high:
        middle = (low + high) // 2
        if sorted_ids[middle] == token:
            return terms[middle]
        if sorted_ids[middle] < token:
            low = middle + 1
        else:
            high = middle
    return -1


def measure(list documents not None, ids, const int64_t[::1] words, const double[::1] shares):
    """Return two arrays of documents × terms, as `vsm.reference.placement` defines them.

    A document is an int32 array of any ids. Term t has the id ids[t], which is negative if no
    document has it, and counts as shares[t] of the query's word number words[t].
    """
    order = np.argsort(ids).astype(np.int32)[np.count_nonzero(ids < 0):]
    cdef const int32_t[::1] tokens, terms = order, sorted_ids = ids[order]
    # Most tokens are no term, and their low bits show that without a search.
    flags = np.zeros(FILTER_SIZE, np.uint8)
    flags[ids[order] & (FILTER_SIZE - 1)] = 1
    cdef const uint8_t[::1] may_be_term = flags
    result = np.zeros((2, len(documents), len(ids)))
    cdef double[:, ::1] near = result[0], early = result[1]
    cdef int32_t term, other
    cdef int32_t recent[SPAN]  # the term at each of the last places, by the place modulo SPAN
    cdef Py_ssize_t document, place, distance
    for document in range(len(documents)):
        tokens = documents[document]
        with nogil:
            for place in range(tokens.shape[0]):
                term = -1
                if may_be_term[tokens[place] & (FILTER_SIZE - 1)]:
                    term = term_of(tokens[place], sorted_ids, terms)
                if term >= 0:
                    if not early[document, term]:
                        early[document, term] = SPAN / <double> (SPAN + place)
                    for distance in range(1, min(place, SPAN) + 1):
                        other = recent[(place - distance) % SPAN]
                        if other >= 0 and words[other] != words[term]:
                            near[document, term] += shares[other] / distance
                            near[document, other] += shares[term] / distance
                recent[place % SPAN] = term
    return result
