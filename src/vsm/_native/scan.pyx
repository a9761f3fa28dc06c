"""Turns UTF-8 into token ids, in two passes over a chunk of text.

The first pass, `fold`, rewrites the text so that a token is simply a run of bytes above 1. It maps
letter case, writes BLANK for everything that separates tokens, and writes END after each document.
ASCII goes through a byte map, 32 or 64 bytes at a time. Other characters are looked up one by one.
The second pass, `scan`, finds the runs and interns them, and so needs no knowledge of any language.

What counts as a word is not decided here. vsm.text.rules gives each character its flags.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memchr, memcpy

from vsm._native.intern cimport OVERREAD, WordTable

import numpy as np


cdef extern from "scan.h" nogil:
    size_t translate "vsm_translate"(
        int level, const uint8_t *map, const uint8_t *text, size_t size, uint8_t *out
    )
    size_t find_edges "vsm_edges"(
        int level, const uint8_t *text, int64_t start, int64_t stop, int64_t *edges
    )


cpdef enum:
    # The low 21 bits of a character's entry are the code point to write for it. Flags follow.
    WORD = 1 << 21        # continues a word
    LETTER = 1 << 22      # may stand beside an INNER character
    MARK = 1 << 23        # belongs to the visible character before it
    INNER = 1 << 24       # stays inside a word when between letters
    SINGLE = 1 << 25      # is a token by itself
    SYMBOL = 1 << 26      # is visible, but is not a token
    INVISIBLE = 1 << 27   # neither ends a token nor starts one
    IRREGULAR = 1 << 28   # its token is copied unchanged after RAW, and Python normalises it
    KNOWN = 1 << 29       # set in every entry that has been filled in

    RAW = 2               # first byte of a folded token that is IRREGULAR
    DOCUMENT_END = 0xFF   # ends a document in the input; UTF-8 never contains this byte

cdef enum:
    CODE_POINT = (1 << 21) - 1
    N_CODE_POINTS = 0x110000
    BLANK = 0
    END = 1
    SLOW = 128    # in the byte map: this byte needs its table entry
    BLOCK = 4096  # bytes whose tokens are found and interned together


cdef inline uint32_t decode(const uint8_t *text, Py_ssize_t size, Py_ssize_t *at) noexcept nogil:
    """Read one character and step past it. An invalid byte is read as a space."""
    cdef const uint8_t *p = text + at[0]
    cdef Py_ssize_t left = size - at[0]
    cdef uint32_t lead = p[0], code
    if 0xC0 <= lead < 0xE0 and left >= 2:
        at[0] += 2
        return (lead & 0x1F) << 6 | p[1] & 0x3F
    if 0xE0 <= lead < 0xF0 and left >= 3:
        at[0] += 3
        return (lead & 0x0F) << 12 | (p[1] & 0x3F) << 6 | p[2] & 0x3F
    if 0xF0 <= lead < 0xF8 and left >= 4:
        at[0] += 4
        code = (lead & 0x07) << 18 | (p[1] & 0x3F) << 12 | (p[2] & 0x3F) << 6 | p[3] & 0x3F
        return code if code < N_CODE_POINTS else ord(" ")
    at[0] += 1
    return lead if lead < 0x80 else ord(" ")


cdef inline uint8_t *encode(uint32_t code, uint8_t *out) noexcept nogil:
    """Write one character and return the place after it."""
    if code < 0x80:
        out[0] = code
        return out + 1
    if code < 0x800:
        out[0], out[1] = 0xC0 | code >> 6, 0x80 | code & 0x3F
        return out + 2
    if code < 0x10000:
        out[0], out[1], out[2] = 0xE0 | code >> 12, 0x80 | code >> 6 & 0x3F, 0x80 | code & 0x3F
        return out + 3
    out[0], out[1] = 0xF0 | code >> 18, 0x80 | code >> 12 & 0x3F
    out[2], out[3] = 0x80 | code >> 6 & 0x3F, 0x80 | code & 0x3F
    return out + 4


cdef inline uint8_t *blank(uint8_t *out) noexcept nogil:
    out[0] = BLANK
    return out + 1


cdef inline Py_ssize_t tokens_before(
    int64_t position, const int64_t *edges, Py_ssize_t n
) noexcept nogil:
    """Count the tokens that start before a position, by a binary search without branches."""
    cdef Py_ssize_t first = 0, half
    while n > 1:
        half = n // 2
        first += half * (edges[2 * (first + half - 1)] < position)
        n -= half
    return first + (n == 1 and edges[2 * first] < position)


@cython.final
cdef class Scanner:
    """Splits text by the rules of `describe`, a function from a code point to its entry.

    `describe` is called for a character when that is first seen, so start-up does not pay for all
    of Unicode. Threads may share a Scanner, because an entry is only ever set to one value.
    """

    cdef object describe
    cdef uint32_t[::1] table
    cdef uint8_t byte_maps[2][256]  # the second for text in which a newline ends a document

    def __cinit__(self, describe):
        cdef uint32_t entry
        cdef int byte
        self.describe = describe
        self.table = np.zeros(N_CODE_POINTS, np.uint32)
        for byte in range(256):
            entry = self.learn(byte) if byte < 128 else IRREGULAR
            if entry & (MARK | INNER | SINGLE | INVISIBLE | IRREGULAR):
                self.byte_maps[0][byte] = SLOW
            else:
                self.byte_maps[0][byte] = entry & CODE_POINT if entry & WORD else BLANK
        memcpy(self.byte_maps[1], self.byte_maps[0], 256)
        self.byte_maps[1][ord("\n")] = END

    cdef uint32_t learn(self, uint32_t code) except 0 with gil:
        self.table[code] = self.describe(code) | KNOWN
        return self.table[code]

    cdef inline uint32_t read(
        self, const uint8_t *text, Py_ssize_t size, Py_ssize_t *at
    ) except 0 nogil:
        """Return the next character's entry and step past it."""
        cdef uint32_t code = decode(text, size, at)
        cdef uint32_t entry = self.table[code]
        return entry if entry else self.learn(code)

    cdef uint8_t *fold_one(
        self, const uint8_t *text, Py_ssize_t size, Py_ssize_t *at, uint8_t *out
    ) except NULL nogil:
        """Fold the token that starts here, or step over the separator that does."""
        cdef Py_ssize_t start = at[0], i = start
        cdef uint32_t first = self.read(text, size, &i)
        at[0] = i
        if not first & (WORD | SINGLE | SYMBOL):
            return blank(out)

        # `kept`, at[0] and `flags` describe the token so far. A character read after that, such as
        # an apostrophe, joins the token only if a character with a flag in `accepts` follows it.
        cdef uint8_t *kept = encode(first & CODE_POINT, out)
        cdef uint8_t *written = kept
        cdef uint32_t continues = WORD if first & WORD else MARK
        cdef uint32_t accepts = continues, last = first, flags = first, pending = 0, entry
        while i < size and text[i] != DOCUMENT_END:
            entry = self.read(text, size, &i)
            pending |= entry
            if entry & accepts:
                kept = written = encode(entry & CODE_POINT, written)
                at[0], accepts, last = i, continues, entry
                flags |= pending
            elif entry & INNER and accepts == WORD and last & LETTER:
                written = encode(entry & CODE_POINT, written)
                accepts = LETTER
            elif not entry & INVISIBLE:
                break

        if first & SYMBOL:
            return blank(out)
        if flags & IRREGULAR:
            out[0] = RAW
            memcpy(out + 1, text + start, at[0] - start)
            kept = out + 1 + at[0] - start
        return blank(kept)

    cdef Py_ssize_t fold(
        self, const uint8_t *text, Py_ssize_t size, bint lines, int level, uint8_t *folded
    ) except -1 nogil:
        """Fold text into a buffer of `room_for(size)` bytes, and return how many were used."""
        cdef const uint8_t *byte_map = self.byte_maps[lines]
        cdef uint8_t *out = folded + 1
        cdef Py_ssize_t i = 0, done, stop
        folded[0] = BLANK
        while i < size:
            done = translate(level, byte_map, text + i, size - i, out)
            stop = i + done
            if stop < size and text[stop] != DOCUMENT_END:
                # The character at `stop` may belong to the word or the symbol before it.
                while done and out[done - 1] > END:
                    done -= 1
                done -= done > 0
            i += done
            out += done
            while i < size and (i <= stop or byte_map[text[i]] == SLOW):
                if text[i] == DOCUMENT_END or byte_map[text[i]] == END:
                    out[0] = END
                    out += 1
                    i += 1
                else:
                    out = self.fold_one(text, size, &i, out)
        return blank(out) - folded

    def split(self, bytes text not None, int level):
        """Return the tokens of one document, as strings."""
        cdef uint8_t[::1] folded = bytearray(room_for(len(text)))
        cdef Py_ssize_t size = self.fold(text, len(text), False, level, &folded[0])
        return list(filter(None, (<char *> &folded[0])[:size].decode().split("\0")))

    def last_break(self, bytes text not None):
        """Return the last position at which cutting the text changes no token, or -1."""
        cdef const uint8_t *data = text
        cdef Py_ssize_t i, after, size = len(text)
        cdef uint32_t entry
        for i in reversed(range(size)):
            if data[i] & 0xC0 != 0x80:
                after = i
                entry = self.read(data, size, &after)
                if not entry & (WORD | INNER | INVISIBLE):
                    return i
        return -1

    def scan(self, bytes chunk not None, bint lines, int level, WordTable table not None,
             uint8_t[::1] scratch, int32_t[::1] ids):
        """Intern and count a chunk's tokens. Return their number, and the documents' ends.

        `scratch` has `room_for(len(chunk))` bytes, and `ids` an entry for each byte of the chunk.
        Each end is given as the number of the chunk's tokens before it. With `lines`, a newline
        ends a document too.
        """
        cdef const uint8_t *text = chunk
        cdef uint8_t *folded = &scratch[0]
        cdef int32_t *out = &ids[0]
        cdef int64_t edges[BLOCK + 64]
        cdef int64_t[::1] ends = np.empty(2 * BLOCK, np.int64)
        cdef Py_ssize_t size = len(chunk), n_tokens = 0, n_ends = 0, n_edges = 0
        cdef Py_ssize_t start, stop, limit, n
        cdef const uint8_t *end
        with nogil:
            size = self.fold(text, size, lines, level, folded)
            start = 1
            while start < size:
                limit = min(start + BLOCK, size)
                if n_ends + BLOCK > ends.shape[0]:
                    with gil:
                        ends = np.concatenate([ends, ends])
                n_edges += find_edges(level, folded, start, limit, edges + n_edges)
                n = n_edges // 2
                table.count_spans(folded, edges, 2, n, out + n_tokens)

                end = <const uint8_t *> memchr(folded + start, END, limit - start)
                while end != NULL:
                    stop = end - folded
                    ends[n_ends] = n_tokens + tokens_before(stop, edges, n)
                    n_ends += 1
                    end = <const uint8_t *> memchr(end + 1, END, limit - stop - 1)

                # If a token continues in the next block, carry its start over.
                n_edges -= 2 * n
                if n_edges:
                    edges[0] = edges[2 * n]
                n_tokens += n
                start = limit
        return n_tokens, np.asarray(ends[:n_ends])


cpdef Py_ssize_t room_for(Py_ssize_t size) noexcept:
    """Return how many bytes the folding of `size` bytes can take.

    An ASCII character stays ASCII and may gain a BLANK; two bytes become at most four and a BLANK.
    """
    return 3 * size + 128 + OVERREAD
