"""Counts the frequent runs of words, and joins the runs that are phrases.

Nothing here checks its arguments. vsm.linguistics.phrase_finding and vsm.text.phrase_joining do.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from vsm._native.machine cimport prefetch

import numpy as np


cdef enum:
    AHEAD = 24    # how many steps ahead a loop prefetches
    NONE = -1     # a word that is in no phrase, or a node at which no phrase ends
    REMOVED = -2  # as in vsm.text.parts


def extend(
    const int32_t[::1] stream, const uint32_t[::1] positions, const int64_t[::1] starts,
    const uint8_t[::1] usable, int64_t min_count, uint32_t[::1] tallies, bint locate,
):
    """Find the n-grams that are one word longer than the given ones, and reach `min_count`.

    The last word of n-gram g is at positions[starts[g]:starts[g + 1]] in the stream. Only a
    `usable` word may be added. `tallies` has a zero for each word, and is left so.

    Return, for each longer n-gram, the n-gram that it extends and the word that it adds, and then
    the `starts` of all of them and, with `locate`, their `positions`.
    """
    cdef Py_ssize_t n_grams = starts.shape[0] - 1, end = starts[n_grams], size = end - starts[0]
    cdef Py_ssize_t most = size // min_count, largest = np.diff(starts).max(initial=0)
    cdef int64_t[::1] parents = np.empty(most, np.int64), bounds = np.zeros(most + 1, np.int64)
    cdef int32_t[::1] words = np.empty(most, np.int32)
    cdef int32_t[::1] following = np.empty(largest, np.int32)
    cdef int32_t[::1] distinct = np.empty(largest + 1, np.int32)
    # Positions of rare n-grams are written to entry 0, which avoids a branch.
    cdef uint32_t[::1] located = np.empty(1 + size * locate, np.uint32)
    cdef Py_ssize_t gram, i, first, n, n_distinct, n_found = 0
    cdef int32_t word
    cdef uint32_t count, cursor
    with nogil:
        for gram in range(n_grams):
            first, n, n_distinct = starts[gram], starts[gram + 1] - starts[gram], 0
            for i in range(n):
                prefetch(&stream[positions[min(first + i + AHEAD, end - 1)] + 1])
                following[i] = stream[positions[first + i] + 1]
            for i in range(n):
                distinct[n_distinct] = word = following[i]
                n_distinct += tallies[word] == 0
                tallies[word] += 1

            # Each tally becomes the place in `located` at which its n-gram's positions begin.
            for i in range(n_distinct):
                word = distinct[i]
                count, tallies[word] = tallies[word], 0
                if count >= min_count and usable[word]:
                    tallies[word] = 1 + bounds[n_found]
                    parents[n_found], words[n_found] = gram, word
                    bounds[n_found + 1] = bounds[n_found] + count
                    n_found += 1
            if locate:
                for i in range(n):
                    cursor = tallies[following[i]]
                    located[cursor] = positions[first + i] + 1
                    tallies[following[i]] = cursor + (cursor > 0)
            for i in range(n_distinct):
                tallies[distinct[i]] = 0
    found = np.array(parents[:n_found]), np.array(words[:n_found]), np.array(bounds[:n_found + 1])
    return *found, np.asarray(located)[1:1 + bounds[n_found]]


cdef struct Trie:
    const int32_t *children  # those of node n are the nodes from children[n] up to children[n + 1]
    const int32_t *labels    # the symbol that leads to each node. Node s is the symbol s alone.
    const int32_t *joined    # for each node, the id to write for its phrase, or NONE
    const int32_t *symbols   # for each word, its symbol, or NONE
    const uint8_t *stopped   # for each word, whether it is a stop word


cdef struct Match:
    Py_ssize_t stop  # the position after its last word, or 0 if there is no match
    int32_t id
    bint met_stop_word
    bint undecided   # the tokens ran out while a longer phrase was still possible


cdef inline uint32_t hash_of(int32_t first, int32_t second) noexcept nogil:
    return (<uint64_t> <uint32_t> first << 32 | <uint32_t> second) * 0x9E3779B97F4A7C15ULL >> 32


def pair_filter(const int32_t[::1] firsts, const int32_t[::1] seconds):
    """Return a table that has 1 at the hash of each pair of symbols, and is otherwise mostly 0."""
    cdef uint32_t mask = (1 << min(int(32 * firsts.shape[0]).bit_length(), 24)) - 1
    cdef uint8_t[::1] table = np.zeros(mask + 1, np.uint8)
    cdef Py_ssize_t i
    for i in range(firsts.shape[0]):
        table[hash_of(firsts[i], seconds[i]) & mask] = 1
    return np.asarray(table)


cdef inline int32_t child(const Trie *trie, int32_t node, int32_t symbol) noexcept nogil:
    """Return the node that a symbol leads to, or NONE, by a binary search without branches."""
    cdef int32_t first = trie.children[node], n = trie.children[node + 1] - first, half
    while n > 1:
        half = n // 2
        first += half * (trie.labels[first + half] <= symbol)
        n -= half
    return first if trie.labels[first] == symbol else NONE


cdef inline void lengthen(
    Match *best, const Trie *trie, const int32_t *ids, Py_ssize_t start, Py_ssize_t stop, bint skip
) noexcept nogil:
    """Replace a match by any longer one that starts here. With `skip`, pass over stop words."""
    cdef int32_t node = trie.symbols[ids[start]]
    cdef Py_ssize_t i = start
    while trie.children[node] < trie.children[node + 1]:
        i += 1
        if i == stop:
            best.undecided = True
            return
        best.met_stop_word |= trie.stopped[ids[i]]
        if not (skip and trie.stopped[ids[i]]):
            node = child(trie, node, trie.symbols[ids[i]])
            if node == NONE:
                return
            if trie.joined[node] != NONE and i >= best.stop:
                best.stop, best.id = i + 1, trie.joined[node]


def join(
    int32_t[::1] ids, const int64_t[::1] offsets, bint unfinished, nodes,
    const int32_t[::1] symbols, const uint8_t[::1] stopped, const int32_t[::1] new_ids,
):
    """Join the phrases of these documents in place: the leftmost first, and then the longest.

    `nodes` has the first three arrays of a Trie, and the `pair_filter` of the phrases' first two
    symbols. The first token of a phrase gets the phrase's id, and its other tokens REMOVED. Any
    other token gets new_ids[its id]. If the document is `unfinished`, stop at the first token whose
    result depends on what follows. Return the position that was reached.
    """
    cdef const int32_t[::1] children = nodes[0], labels = nodes[1], joined = nodes[2]
    cdef Trie trie = Trie(&children[0], &labels[0], &joined[0], &symbols[0], &stopped[0])
    cdef const uint8_t[::1] pairs = nodes[3]
    cdef uint32_t mask = pairs.shape[0] - 1
    cdef Py_ssize_t document, stop, i = offsets[0]
    cdef int32_t symbol
    cdef Match match
    with nogil:
        for document in range(1, offsets.shape[0]):
            stop = offsets[document]
            while i < stop:
                # Many words begin some phrase, but few pairs do. Testing the pair first keeps this
                # loop's branch predictable.
                while i + 1 < stop:
                    symbol = symbols[ids[i]]
                    if (symbol != NONE) & (
                        pairs[hash_of(symbol, symbols[ids[i + 1]]) & mask] | stopped[ids[i + 1]]
                    ):
                        break
                    ids[i] = new_ids[ids[i]]
                    i += 1
                match = Match(0, NONE, False, False)
                if symbols[ids[i]] != NONE:
                    lengthen(&match, &trie, &ids[0], i, stop, False)
                    if match.met_stop_word and not stopped[ids[i]]:
                        lengthen(&match, &trie, &ids[0], i, stop, True)
                    if match.undecided and unfinished:
                        break
                ids[i] = match.id if match.stop else new_ids[ids[i]]
                i += 1
                while i < match.stop:
                    ids[i] = REMOVED
                    i += 1
    return i
