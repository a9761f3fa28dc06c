"""Turns UTF-8 into token ids, in two passes over a chunk of text.

The first pass, `fold`, rewrites the text so that a token is simply a run of bytes above 1. It maps
letter case, writes BLANK for everything that separates tokens, and writes END after each document.
ASCII goes through a byte map, 32 or 64 bytes at a time. Other characters are looked up one by one.
The second pass, `scan`, finds the runs and interns them, and so needs no knowledge of any language.

What counts as a word is not decided here. vsm.text.rules gives each character its flags.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy, strstr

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
    # The low bits of a character's entry are flags. The code point to write for it is above them.
    # Two neighbouring characters are in the same word if they share one of the first three flags.
    ALPHABETIC = 1 << 0
    KATAKANA = 1 << 1
    UNSPACED = 1 << 2     # of a script such as Thai, which has no spaces between its words
    WORD = ALPHABETIC | KATAKANA | UNSPACED
    LETTER = 1 << 3       # may stand beside an INNER character
    HEBREW = 1 << 4       # may stand beside a QUOTE, and keeps an apostrophe that follows it
    MARK = 1 << 5         # belongs to the visible character before it
    INNER = 1 << 6        # stays inside a word when between letters
    QUOTE = 1 << 7        # stays inside a word when between Hebrew letters
    SINGLE = 1 << 8       # is a token by itself
    SYMBOL = 1 << 9       # is visible, but is not a token
    INVISIBLE = 1 << 10   # neither ends a token nor starts one
    IRREGULAR = 1 << 11   # its token is copied unchanged after RAW, and Python normalises it
    CONNECTOR = 1 << 12   # a run of these stays inside a word when between its characters
    KNOWN = 1 << 13       # set in every entry that has been filled in
    CODE_SHIFT = 32

    RAW = 2               # first byte of a folded token that is IRREGULAR
    DOCUMENT_END = 0xFF   # ends a document in the input; UTF-8 never contains this byte

cdef enum:
    N_CODE_POINTS = 0x110000
    BLANK = 0
    END = 1
    SLOW = 128    # in the byte map: this byte needs its table entry
    NEEDS_CONTEXT = MARK | INNER | CONNECTOR | SINGLE | INVISIBLE | IRREGULAR
    BLOCK = 4096  # bytes whose tokens are found and interned together
    LONGEST_ELISION = 16


cdef inline uint32_t code_of(uint64_t entry) noexcept nogil:
    return entry >> CODE_SHIFT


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

    `elisions` lists short forms such as l' and 'ls, at whose apostrophes a word is split.
    """

    cdef object describe
    cdef uint64_t[::1] table
    cdef uint8_t byte_maps[2][256]  # the second for text in which a newline ends a document
    cdef bytes elision_list         # with a space before and after each
    cdef const char *elisions       # the same, or NULL if there are none

    def __cinit__(self, describe, str elisions=""):
        cdef uint64_t entry
        cdef int byte
        self.describe = describe
        self.table = np.zeros(N_CODE_POINTS, np.uint64)
        for byte in range(256):
            entry = self.learn(byte) if byte < 128 else IRREGULAR
            if entry & NEEDS_CONTEXT or code_of(entry) >= 128:
                self.byte_maps[0][byte] = SLOW
            else:
                self.byte_maps[0][byte] = code_of(entry) if entry & WORD else BLANK
        memcpy(self.byte_maps[1], self.byte_maps[0], 256)
        self.byte_maps[1][ord("\n")] = END
        if elisions:
            self.elision_list = f" {' '.join(elisions.split())} ".encode("ascii")
            self.elisions = self.elision_list

    cdef uint64_t learn(self, uint32_t code) except 0 with gil:
        self.table[code] = self.describe(code) | KNOWN
        return self.table[code]

    cdef inline uint64_t read(
        self, const uint8_t *text, Py_ssize_t size, Py_ssize_t *at
    ) except 0 nogil:
        """Return the next character's entry and step past it."""
        cdef uint32_t code = decode(text, size, at)
        cdef uint64_t entry = self.table[code]
        return entry if entry else self.learn(code)

    cdef bint is_elision(self, const uint8_t *folded, Py_ssize_t size) noexcept nogil:
        cdef char wanted[LONGEST_ELISION + 3]
        cdef Py_ssize_t i
        if size > LONGEST_ELISION:
            return False
        for i in range(size):
            wanted[i + 1] = folded[i] + 32 * (ord("A") <= folded[i] <= ord("Z"))
        wanted[0] = wanted[size + 1] = ord(" ")
        wanted[size + 2] = 0
        return strstr(self.elisions, wanted) != NULL

    cdef int elision_follows(
        self, const uint8_t *text, Py_ssize_t size, Py_ssize_t at
    ) except -1 nogil:
        """Return whether the apostrophe before this position starts an elision, as in porta'l."""
        cdef uint8_t folded[LONGEST_ELISION + 4]
        cdef uint8_t *out = encode(ord("'"), folded)
        cdef uint64_t entry
        while at < size and out - folded <= LONGEST_ELISION:
            entry = self.read(text, size, &at)
            if entry & ALPHABETIC:
                out = encode(code_of(entry), out)
            elif not entry & INVISIBLE:
                break
        return self.is_elision(folded, out - folded)

    cdef uint8_t *fold_one(
        self, const uint8_t *text, Py_ssize_t size, Py_ssize_t *at, uint8_t *out
    ) except NULL nogil:
        """Fold the token that starts here, or step over the separator that does."""
        cdef Py_ssize_t start = at[0], i = start
        cdef uint64_t first = self.read(text, size, &i)
        at[0] = i
        if not first & (WORD | SINGLE | SYMBOL):
            return blank(out)

        # `kept`, at[0] and `flags` describe the token so far. A character read after that, such as
        # an apostrophe, joins the token only if a character with a flag in `accepts` follows it.
        # `base` is the last character that was not a mark.
        cdef uint8_t *kept = encode(code_of(first), out)
        cdef uint8_t *written = kept
        cdef uint64_t continues = first & WORD if first & WORD else MARK
        cdef uint64_t accepts = continues, last = first, base = first, flags = first
        cdef uint64_t pending = 0, entry
        while i < size and text[i] != DOCUMENT_END:
            entry = self.read(text, size, &i)
            pending |= entry
            if entry & accepts:
                kept = written = encode(code_of(entry), written)
                if not entry & MARK:
                    base, continues = entry, entry & WORD
                at[0], accepts, last = i, continues, entry
                flags |= pending
            elif entry & INNER and accepts & ALPHABETIC and last & LETTER:
                written = encode(code_of(entry), written)
                if code_of(entry) == ord("'"):
                    if base & HEBREW:
                        kept, at[0] = written, i
                        flags |= pending
                    elif self.elisions != NULL and (
                        self.is_elision(out, written - out) or self.elision_follows(text, size, i)
                    ):
                        break
                accepts, base = LETTER, entry
            elif entry & QUOTE and accepts & ALPHABETIC and base & HEBREW:
                written = encode(code_of(entry), written)
                accepts = HEBREW
            elif entry & CONNECTOR and accepts & (ALPHABETIC | KATAKANA):
                written = encode(code_of(entry), written)
                accepts = continues = ALPHABETIC | KATAKANA
                last = base = entry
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

    def locate(self, bytes text not None):
        """Return the start and stop of each token of `split`, counted in characters."""
        cdef const uint8_t *data = text
        cdef uint8_t[::1] folded = bytearray(room_for(len(text)))
        cdef Py_ssize_t at = 0, before, start, stop = 0, size = len(text), i
        cdef bint is_token
        spans = []
        while at < size:
            before, start = at, stop
            is_token = self.fold_one(data, size, &at, &folded[0]) > &folded[1]
            for i in range(before, at):
                stop += data[i] & 0xC0 != 0x80
            if is_token:
                spans.append((start, stop))
        return spans

    def last_break(self, bytes text not None):
        """Return the last position at which cutting the text changes no token, or -1."""
        cdef const uint8_t *data = text
        cdef Py_ssize_t i, after, size = len(text)
        cdef uint64_t entry
        for i in reversed(range(size)):
            if data[i] & 0xC0 != 0x80:
                after = i
                entry = self.read(data, size, &after)
                if not entry & (WORD | INNER | QUOTE | CONNECTOR | INVISIBLE):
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
        cdef int64_t[::1] edge_array = np.empty(BLOCK + 64, np.int64)  # too large for the stack
        cdef int64_t *edges = &edge_array[0]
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

    One byte becomes at most two and a BLANK, and two bytes at most four and a BLANK.
    """
    return 3 * size + 128 + OVERREAD
