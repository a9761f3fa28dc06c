"""Copies Python's and Arrow's strings into the byte buffers that the other kernels read.

The loops over Python strings hold the GIL, so no other thread can help with them. They run no
Python code for a plain ASCII string, whose characters already are its UTF-8.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.list cimport PyList_GET_ITEM
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from vsm._native.intern cimport OVERREAD
from vsm._native.machine cimport prefetch

import numpy as np

from vsm._native import scan


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)
    void *PyUnicode_DATA(object text)


cpdef enum:
    OTHER = 0xFD  # starts the placeholder for a non-string token; UTF-8 never has this byte

cdef enum:
    AHEAD = 8  # how many tokens ahead the loop prefetches


def utf8(texts, Py_ssize_t limit, convert, str special not None):
    """Yield texts as UTF-8, with DOCUMENT_END after each, in pieces of about `limit` bytes.

    A piece holds whole characters. An item that is not exactly a str, or that holds one of the
    `special` characters (none of which is ASCII), is first replaced by convert(item).
    """
    cdef bytearray buffer = bytearray(limit + 4)
    cdef char *out = buffer
    cdef const char *source
    cdef Py_ssize_t size, n, used = 0
    cdef uint8_t end = scan.DOCUMENT_END
    for text in texts:
        if type(text) is not str or (not PyUnicode_IS_ASCII(text) and holds_any(text, special)):
            text = convert(text)
        if type(text) is str and PyUnicode_IS_ASCII(text):
            source, size = <const char *> PyUnicode_DATA(text), len(<str> text)
        else:
            text = str.encode(text, "utf-8", "surrogatepass")
            source, size = <bytes> text, len(<bytes> text)
        while used + size >= limit:
            n = limit - used
            while n < size and source[n] & 0xC0 == 0x80:  # the middle of a character
                n += 1
            memcpy(out + used, source, n)
            yield PyBytes_FromStringAndSize(out, used + n)
            source, size, used = source + n, size - n, 0
        memcpy(out + used, source, size)
        out[used + size] = <char> end
        used += size + 1
    if used:
        yield PyBytes_FromStringAndSize(out, used)


def join_rows(list columns not None, Py_ssize_t start, Py_ssize_t stop):
    """Return some rows as UTF-8, with a newline between their columns and DOCUMENT_END after each.

    A column is the bytes of its strings and their int64 bounds, as Arrow keeps them.
    """
    cdef const uint8_t[::1] text
    cdef const int64_t[::1] bounds
    cdef Py_ssize_t i, size
    cdef uint8_t after
    sizes = sum([np.diff(column[1][start:stop + 1]) + 1 for column in columns])
    cdef int64_t[::1] cursors = np.cumsum(sizes) - sizes
    cdef bytes joined = PyBytes_FromStringAndSize(NULL, sizes.sum())
    cdef char *out = PyBytes_AS_STRING(joined)
    for number, (text, bounds) in enumerate(columns, 1):
        after = scan.DOCUMENT_END if number == len(columns) else ord("\n")
        with nogil:
            for i in range(stop - start):
                size = bounds[start + i + 1] - bounds[start + i]
                if size:
                    memcpy(out + cursors[i], &text[bounds[start + i]], size)
                out[cursors[i] + size] = <char> after
                cursors[i] += size + 1
    return joined


cdef bint holds_any(str text, str characters) except -1:
    for character in characters:
        if character in text:
            return True
    return False


@cython.final
cdef class Packer:
    """Collects tokens as packed words, in buffers that are used again for each batch."""

    cdef uint8_t[::1] text
    cdef int64_t[::1] bounds
    cdef Py_ssize_t size
    cdef dict others

    def __cinit__(self, dict others not None):
        """Create a packer that records its placeholders in `others`.

        A token whose type is not exactly str is packed as a placeholder: the byte OTHER followed by
        a serial number. `others` maps each such token to its placeholder.
        """
        self.text, self.bounds = np.empty(4096, np.uint8), np.zeros(512, np.int64)
        self.others = others

    cdef int add(self, object token) except -1:
        cdef const void *source
        cdef Py_ssize_t size, end = self.bounds[self.size]
        cdef bytes encoded
        if type(token) is str and PyUnicode_IS_ASCII(token):
            source, size = PyUnicode_DATA(token), len(<str> token)
        else:
            if type(token) is str:
                encoded = (<str> token).encode("utf-8", "surrogatepass")
            else:
                encoded = self.others.get(token)
                if encoded is None:
                    encoded = self.others[token] = b"%c%d" % (<int> OTHER, len(self.others))
            source, size = <const char *> encoded, len(encoded)
        if end + size + OVERREAD > self.text.shape[0]:
            self.text = np.resize(self.text, 2 * (end + size + OVERREAD))
        if self.size + 2 > self.bounds.shape[0]:
            self.bounds = np.resize(self.bounds, 2 * self.size + 2)
        memcpy(&self.text[end], source, size)
        self.size += 1
        self.bounds[self.size] = end + size
        return 0

    def take(self, documents, Py_ssize_t limit):
        """Pack documents from an iterator, until they hold `limit` tokens or there are no more.

        Return the packed tokens, which are valid until the next call, and the documents' ends.
        """
        cdef Py_ssize_t i
        cdef list tokens, ends = []
        self.size = 0
        for document in documents:
            tokens = document if type(document) is list else list(document)
            i = 0
            # The list is the caller's. Without a GIL, this keeps other threads from changing it.
            with cython.critical_section(tokens):
                while i < len(tokens):  # the length is read again because a __hash__ may change it
                    prefetch(PyList_GET_ITEM(tokens, min(i + AHEAD, len(tokens) - 1)))
                    self.add(tokens[i])
                    i += 1
            ends.append(self.size)
            if self.size + len(ends) >= limit:
                break
        packed = np.asarray(self.text), np.asarray(self.bounds[:self.size + 1])
        return packed, np.array(ends, np.int64)


def at_least(const uint8_t[::1] text, const int64_t[::1] bounds, Py_ssize_t length):
    """Return the ids of the packed words that have at least `length` characters."""
    cdef Py_ssize_t word, i, n, size = 0
    result = np.empty(bounds.shape[0], np.int32)
    cdef int32_t[::1] ids = result
    with nogil:
        for word in range(bounds.shape[0] - 1):
            i, n = bounds[word], 0
            while n < length and i < bounds[word + 1]:
                n += text[i] & 0xC0 != 0x80
                i += 1
            ids[size] = word
            size += n == length
    return result[:size]
