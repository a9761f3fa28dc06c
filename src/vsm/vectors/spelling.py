"""Finds the words that are spelled alike, and lets their vectors borrow from each other."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse

from vsm._native import intern
from vsm._support import parallel, sparse
from vsm._support.parallel import Context
from vsm._support.types import Array, Sparse
from vsm.text.fragments import count_fragments
from vsm.vectors.items import Items, Request, unit

_NEIGHBOURS = 10
_ANY = 1e-9  # the cosine of two spellings that share anything is above this
_HALF_WAY = 0.5  # A word whose borrowed sum is this long takes half of the most that it can.
_WORDS_AT_ONCE = 256  # Their neighbours' vectors then stay in cache.


class Spellings:
    """Finds the words that are spelled like a word, by the tf-idf cosine of their fragments."""

    def __init__(self, words: Sequence[str], sizes: Sequence[int], context: Context) -> None:
        """Take some words, and the numbers of characters that a fragment may have."""
        self._tables = {size: intern.WordTable() for size in sizes}
        counts = self._counts(words, add=True)
        frequencies = np.bincount(counts.indices, minlength=counts.shape[1])
        self._idf = np.log((1 + len(words)) / (1 + frequencies)) + 1
        self._items = Items(self._weights(counts), True, context)

    def _counts(self, words: Sequence[str], add: bool = False) -> Sparse:
        blocks = [count_fragments(words, table, size, add) for size, table in self._tables.items()]
        return sparse.canonical_in_place(scipy.sparse.hstack(blocks, "csr"))

    def _weights(self, counts: Sparse) -> Sparse:
        return sparse.with_values(counts, counts.data * self._idf[counts.indices])

    def nearest(self, words: Sequence[str] | None, least: float, context: Context) -> Sparse:
        """Return each word's ten best cosines from `least` on. None asks about the known words."""
        n_known = self._items.values.shape[0]
        queries = self._items.values if words is None else self._weights(self._counts(words))
        request = Request(_NEIGHBOURS, least, skipped=np.arange(n_known) if words is None else None)
        found = self._items.search(unit(queries, context), request, context, "spelling")
        parts = found.scores.astype(np.float32), found.indices, found.offsets
        return scipy.sparse.csr_array(parts, shape=(queries.shape[0], n_known))


def borrowed(values: Array, words: Sequence[str], strength: float, context: Context) -> Array:
    """Return word vectors that are moved towards those of the words spelled like them.

    Each of a word's ten nearest spellings adds its unit vector to a sum b, weighted by the cosine
    of the spellings times that of the vectors, if this is positive. So a word that only looks alike
    adds next to nothing. The word's vector v becomes v + strength × |v| × b / (|b| + ½).
    """
    alike = Spellings(words, [4], context).nearest(None, _ANY, context)
    # Each word's neighbours are put in a row of their own, which is padded with weights of 0.
    is_filled = np.arange(_NEIGHBOURS) < np.diff(alike.indptr)[:, None]
    neighbours, weights = np.zeros(is_filled.shape, int), np.zeros(is_filled.shape, np.float32)
    neighbours[is_filled], weights[is_filled] = alike.indices, alike.data
    lengths, moved = np.sqrt(np.einsum("ij,ij->i", values, values)), np.empty_like(values)
    inverses = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)

    def move(rows: slice) -> None:
        near, to_unit = values[neighbours[rows]], inverses[neighbours[rows]]
        cosines = np.einsum("ikj,ij->ik", near, values[rows] * inverses[rows, None]) * to_unit
        sums = np.einsum("ik,ikj->ij", weights[rows] * np.maximum(cosines, 0) * to_unit, near)
        factors = strength * lengths[rows] / (np.linalg.norm(sums, axis=1) + _HALF_WAY)
        moved[rows] = values[rows] + factors[:, None] * sums

    context.run(move, parallel.spans(len(values), _WORDS_AT_ONCE))
    return moved
