"""Rows that have been prepared for exact top-k search."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from vsm._base.arrays import offsets_of
from vsm._base.cache import Cache
from vsm._base.types import Array, Floats, Integers
from vsm._runtime.context import Context
from vsm._saving.stored import Stored
from vsm._sparse import arrays as _sparse
from vsm.matrix.table import as_table, cells
from vsm.similarity._dense import DenseItems
from vsm.similarity._postings import SparseItems
from vsm.similarity.unit import LARGEST_FOR_DOT

# Without a k, a search first asks for this many items. A query that gets them all is repeated with
# a larger limit.
_FIRST_DEPTH = 32


class Request(NamedTuple):
    """Which items a search may return."""

    k: int | None  # the most for each query, or None for all that reach the threshold
    threshold: float = -math.inf
    mask: Array | None = None  # uint8; an item whose entry is 0 is left out
    own: Integers | None = None  # for each query, one item to leave out
    stop: int = sys.maxsize  # the items from this position on are left out


class Found(NamedTuple):
    """The results of a search. Query q's are those from offsets[q] up to offsets[q + 1]."""

    indices: Integers
    scores: Floats
    offsets: Integers


class Items:
    """The rows of a checked table, which any number of threads can search by cosine or dot."""

    def __init__(self, values: Any, cosine: bool, context: Context) -> None:
        if not cosine:
            check_range(values)
        if isinstance(values, np.ndarray) and not values.size:
            values = _sparse.adopt(scipy.sparse.csr_array(values))
        kind = DenseItems if isinstance(values, np.ndarray) else SparseItems
        self._rows, self._size = kind(values, cosine, context), values.shape[0]

    def search(self, queries: Any, request: Request, context: Context, title: str = "") -> Found:
        """Return each query's items, best first. For cosines, the queries must have length 1."""
        n_queries, stop = queries.shape[0], min(request.stop, self._size)
        depth = min(_FIRST_DEPTH if request.k is None else request.k, stop)
        if not depth or not n_queries:
            return Found(np.zeros(0, np.int64), np.zeros(0), np.zeros(n_queries + 1, np.int64))
        own = np.full(n_queries, -1 if request.own is None else request.own, np.int64)

        def best(rows: Any, own: Integers, title: str) -> Found:
            limited = Request(depth, request.threshold, request.mask, own, stop)
            batches = [heaps.finish() for heaps in self._rows.search(rows, limited, context, title)]
            indices, scores, sizes = map(np.concatenate, zip(*batches, strict=True))
            return Found(indices, scores, offsets_of(sizes))

        found = best(queries, own, title)
        while request.k is None and depth < stop:
            full = np.flatnonzero(np.diff(found.offsets) == depth)
            if not len(full):
                break
            depth = min(8 * depth, stop)
            found = _replaced(found, full, best(queries[full], own[full], ""))
        return found

    def scores(self, query: Floats) -> Floats:
        """Return every item's score for one dense query."""
        return self._rows.scores(query)


class KeepsItems(Stored):
    """A base class for immutable tables that keep their Items from one search to the next.

    The Items stay out of pickles and copies, which prepare their own when they need them.
    """

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        state.pop("_kept_items", None)
        return state


def kept_items(source: KeepsItems, cosine: bool, context: Context) -> Items:
    """Return the rows of a table as Items. They are built once for each metric, then cached."""
    cache: Cache = vars(source).setdefault("_kept_items", Cache())
    return cache.get(cosine, lambda: Items(as_table(source, "items").values, cosine, context))


def check_range(values: Any) -> None:
    """Refuse numbers whose dot products could overflow."""
    numbers = cells(values)
    if numbers.size and max(float(numbers.max()), -float(numbers.min())) > LARGEST_FOR_DOT:
        raise ValueError(f"metric='dot' takes numbers up to {LARGEST_FOR_DOT}; scale them down")


def _replaced(found: Found, queries: Array, new: Found) -> Found:
    """Replace the results of some queries with new ones."""
    starts, sizes = found.offsets[:-1].copy(), np.diff(found.offsets)
    starts[queries], sizes[queries] = new.offsets[:-1] + found.offsets[-1], np.diff(new.offsets)
    offsets = offsets_of(sizes)
    places = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)
    indices = np.concatenate([found.indices, new.indices])[places]
    return Found(indices, np.concatenate([found.scores, new.scores])[places], offsets)
