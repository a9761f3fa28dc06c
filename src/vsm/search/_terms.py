"""Counts that are read from the segments: of a query's words, of their fragments, and of documents.

A fragment is four consecutive characters of a word that has a space at each end, so that " pie"
and "pie " are those of "pie" (McNamee and Mayfield, 2004). Fragments have no postings. Each segment
lists which of its words have each fragment, and a search adds up the postings of those words.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from numpy.lib.stride_tricks import sliding_window_view

from vsm._base.arrays import offsets_of
from vsm._base.types import Array, Ids, Integers, Sparse
from vsm._labels import Labels
from vsm._native import intern
from vsm._runtime import parallel
from vsm._sparse import arrays as _sparse
from vsm.search._documents import Documents
from vsm.search._segment import Segment

_SIZE = 4  # the characters in a fragment
_LONGEST = 30  # only this many of a word's first characters give fragments
_WORDS_AT_ONCE = 1 << 15


def _fragments(words: list[str], table: intern.WordTable) -> Sparse:
    """Return how often each word has each fragment. The table numbers them, and gains new ones."""
    cut = [f" {word[:_LONGEST]} " for word in words]
    sizes = np.maximum(np.fromiter(map(len, cut), np.int64, len(cut)) - _SIZE + 1, 1)
    codes = np.array(cut, f"U{_LONGEST + 2}").view(np.uint32).reshape(-1, _LONGEST + 2)
    windows = sliding_window_view(codes, _SIZE, axis=1)
    # The fragments are packed as UTF-32, in which they all have one size.
    text = windows[np.arange(windows.shape[1]) < sizes[:, None]].view(np.uint8).ravel()
    bounds = np.arange(0, len(text) + 1, 4 * _SIZE, dtype=np.int64)
    ids = table.look_up(np.pad(text, (0, intern.SLACK)), bounds, add=True)
    parts = np.ones(len(ids), np.float32), ids, offsets_of(sizes)
    return _sparse.adopt(scipy.sparse.csr_array(parts, shape=(len(words), table.size)))


class _Tables(NamedTuple):
    """What is derived from one segment."""

    postings: Sparse  # CSR, words × documents
    fragments: intern.WordTable
    spellings: Sparse  # CSR, fragments × words

    @classmethod
    def of(cls, segment: Segment) -> "_Tables":
        counts, table = segment.counts(), intern.WordTable()
        text, bounds = segment.arrays[:2]
        blocks = [
            _fragments(intern.unpack(text, bounds[parallel.with_end(span)]), table)
            for span in parallel.spans(counts.shape[0], _WORDS_AT_ONCE) or [slice(0, 0)]
        ]
        shape, cells = (table.size, counts.shape[0]), sum(block.nnz for block in blocks)
        spellings = _sparse.join(map(_sparse.Block.of, blocks), shape, "csc", np.float32, cells)
        postings = _sparse.with_values(counts, counts.data.astype(np.float32))
        return cls(postings, table, _sparse.in_layout(spellings, "csr"))


def _tables(segment: Segment) -> _Tables:
    return segment.derived.get("terms", lambda: _Tables.of(segment))


def prepare(documents: Documents) -> None:
    """Derive now what the first search would otherwise wait for."""
    for part in documents.parts:
        _tables(part.segment)
        part.segment.by_document()


class Matches(NamedTuple):
    """The documents that have some terms. The cells of one document are in the terms' order."""

    terms: Integers
    positions: Integers
    counts: Array


def _matches(documents: Documents, found: list[tuple[Ids, Sparse]]) -> Matches:
    """Join each part's ids of the terms, and its rows of counts of those that it has."""
    pieces = []
    for part, first, (ids, counts) in zip(
        documents.parts, documents.first_positions, found, strict=False
    ):
        terms, numbers = np.flatnonzero(ids >= 0).repeat(np.diff(counts.indptr)), counts.indices
        if part.bits is None:
            pieces.append((terms, numbers.astype(np.int64) + first, counts.data))
            continue
        positions = np.full(part.segment.size, -1)
        positions[part.numbers()] = np.arange(first, first + part.size)
        remain = positions[numbers] >= 0
        pieces.append((terms[remain], positions[numbers[remain]], counts.data[remain]))
    return Matches(*map(np.concatenate, zip(*pieces, strict=True)))


def word_matches(documents: Documents, words: list[str]) -> Matches:
    """Return the counts of some words."""
    packed, found = intern.pack(words), []
    for part in documents.parts:
        ids = part.segment.find(packed)
        found.append((ids, _tables(part.segment).postings[ids[ids >= 0]]))
    return _matches(documents, found)


def fragment_matches(documents: Documents, words: list[str]) -> tuple[Sparse, Matches]:
    """Return the words' fragments, as words × fragments, and the counts of those fragments."""
    table, found = intern.WordTable(), []
    spelling = _fragments(words, table)
    packed = table.packed()
    for part in documents.parts:
        postings, fragments, spellings = _tables(part.segment)
        ids = fragments.look_up(*packed)
        found.append((ids, spellings[ids[ids >= 0]] @ postings))
    return spelling, _matches(documents, found)


def rows(documents: Documents, positions: Integers, words: Labels) -> tuple[Sparse, Integers]:
    """Return the counts of some words in the documents at sorted positions, and their lengths."""
    blocks, lengths = [], [np.zeros(0, np.int64)]
    for i, _, numbers in documents.split(positions):
        segment = documents.parts[i].segment
        counts = segment.by_document()[numbers]
        spelled = intern.take(*segment.arrays[:2], counts.indices.astype(np.int32))
        ids = words._table.look_up(*spelled)
        known = np.flatnonzero(ids >= 0)
        parts = counts.data[known].astype(np.float64), ids[known], known.searchsorted(counts.indptr)
        block = scipy.sparse.csr_array(parts, shape=(len(numbers), len(words)))
        blocks.append(_sparse.Block.of(_sparse.adopt(block)))
        lengths.append(segment.lengths(numbers))
    shape, cells = (len(positions), len(words)), sum(block.size for block in blocks)
    return _sparse.join(blocks, shape, "csr", np.float64, cells), np.concatenate(lengths)
