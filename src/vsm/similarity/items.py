"""Prepares items for the top-k kernels, and shares the queries out among threads."""

import math
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from vsm._base.arrays import HoldsArrays, offsets_of
from vsm._base.types import Array, Floats, Integers
from vsm._native import topk
from vsm._runtime import blas, parallel, tuning
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.matrix import table as _table
from vsm.similarity import _postings
from vsm.similarity import unit as _rows

_FIRST_DEPTH = 32  # with no k, each query starts with room for this many, and is redone if full
_LARGEST_FOR_DOT = 1e150


class Request(NamedTuple):
    """What a search asks for."""

    k: int | None
    threshold: float = -math.inf
    mask: Array | None = None  # uint8; 0 leaves an item out
    own: Integers | None = None  # for each query, an item to leave out


class Found(NamedTuple):
    """Query q's items are indices[offsets[q]:offsets[q + 1]], best first."""

    indices: Integers
    scores: Floats
    offsets: Integers


class _Heaps(NamedTuple):
    scores: Floats
    found: Integers
    sizes: Integers


class Items(HoldsArrays):
    """Rows that can be searched, by cosine or by dot product, from any number of threads."""

    _batch: int  # how many queries make one task

    def __init__(self, shape: tuple[int, int], cosine: bool) -> None:
        self._size, self._cosine = shape[0], cosine

    @staticmethod
    def of(values: Any, cosine: bool, context: Context) -> "Items":
        """Prepare the values of a checked table."""
        if not cosine:
            check_range(values)
        if isinstance(values, np.ndarray) and values.size:
            return _Dense(values, cosine, context)
        if isinstance(values, np.ndarray):
            values = _sparse.adopt(scipy.sparse.csr_array(values))
        return _Sparse(values, cosine, context)

    def search(self, queries: Any, request: Request, context: Context, title: str = "") -> Found:
        """Search for each row of `queries`. For cosines, they must come at length 1."""
        n_queries = queries.shape[0]
        own = np.full(n_queries, -1 if request.own is None else request.own, np.int64)
        depth = min(_FIRST_DEPTH if request.k is None else request.k, self._size)
        if not depth or not n_queries:
            return Found(np.zeros(0, np.int64), np.zeros(0), np.zeros(n_queries + 1, np.int64))
        found = self._search(queries, request._replace(k=depth, own=own), context, title)
        while request.k is None and depth < self._size:
            full = np.flatnonzero(np.diff(found.offsets) == depth)
            if not len(full):
                break
            depth = min(8 * depth, self._size)
            more = self._search(
                queries[full], request._replace(k=depth, own=own[full]), context, ""
            )
            found = _replaced(found, full, more)
        return found

    def _search(self, queries: Any, request: Any, context: Context, title: str) -> Found:
        def search_batch(batch: slice) -> tuple[Integers, Floats, Integers]:
            shape = batch.stop - batch.start, request.k
            heaps = _Heaps(np.empty(shape), np.empty(shape, np.int64), np.zeros(shape[0], np.int64))
            self._fill(queries, batch, request, heaps)
            topk.sort(*heaps)
            used = np.arange(request.k) < heaps.sizes[:, None]
            return heaps.found[used], heaps.scores[used], heaps.sizes

        size = max(1, min(self._batch, 4 * tuning.GRAIN // request.k))
        batches = parallel.spans(queries.shape[0], size)
        ours = isinstance(self, _Dense) and (len(batches) > 1 or context.threads == 1)
        with blas.threads(1) if ours else nullcontext():
            results = list(context.map(search_batch, batches, title))
        indices, scores, sizes = map(np.concatenate, zip(*results, strict=True))
        return Found(indices, scores, offsets_of(sizes))

    def _fill(self, queries: Any, batch: slice, request: Any, heaps: _Heaps) -> None:
        raise NotImplementedError

    def scores(self, query: Floats) -> Floats:
        """Return every item's score for one dense query."""
        raise NotImplementedError


class _Dense(Items):
    _batch = 256

    def __init__(self, values: Array, cosine: bool, context: Context) -> None:
        super().__init__((len(values), values.shape[1]), cosine)
        self._values = np.ascontiguousarray(values, _table.float_type(values))
        lengths = _lengths(self._values, context)
        if cosine and (lengths.max() > 1e100 or self._values[lengths < 1e-100].any()):
            self._values = _rows.unit(values)  # squares have overflowed or vanished
            lengths = _lengths(self._values, context)
        self._divisors = np.where(lengths > 0, lengths, 1) if cosine else np.ones(len(values))
        self._scale = 1.0 if cosine else _scale_for(lengths)
        self._rough = np.empty(values.shape, np.float32)

        def shrink(rows: slice) -> None:
            factors = 1 / (self._divisors[rows, None] * self._scale)
            np.multiply(self._values[rows], factors, out=self._rough[rows], casting="same_kind")

        context.run(shrink, _row_spans(values))

    def _fill(self, queries: Any, batch: slice, request: Any, heaps: _Heaps) -> None:
        part = queries[batch] if isinstance(queries, np.ndarray) else queries[batch].toarray()
        part = np.ascontiguousarray(part, np.float64)
        unit = part if self._cosine else _rows.unit(part)
        scales = (unit * part).sum(axis=1) * self._scale
        rough = unit.astype(np.float32)
        exact = scales, part, self._values, self._divisors, self._cosine
        wanted = request.threshold, request.mask, request.own[batch]
        # A tile of scores is still in cache when the kernel reads it.
        for tile in parallel.spans(self._size, max(1, tuning.GRAIN // 2 // len(part))):
            topk.shortlist(rough @ self._rough[tile].T, tile.start, *exact, *wanted, *heaps)

    def scores(self, query: Floats) -> Floats:
        scores = np.empty(self._size)
        topk.score_all(query, self._values, self._divisors, scores)
        return scores


class _Sparse(Items):
    _batch = 64

    def __init__(self, values: Any, cosine: bool, context: Context) -> None:
        super().__init__(values.shape, cosine)
        if self._size > tuning.MAX_INT32:
            raise ValueError(f"at most {tuning.MAX_INT32:,} sparse items can be searched")
        rows = _sparse.in_layout(values, "csr", context)
        rows = _rows.unit(rows, context) if cosine else rows
        self._rows: tuple[Array, Array, Floats] = (
            rows.indptr,
            rows.indices,
            np.asarray(rows.data, np.float64),
        )
        self._scale = 1.0 if cosine else _longest(rows, context)
        self._lists = _postings.invert(rows, self._scale, context)
        self._idle: list[topk.Postings] = []

    def _fill(self, queries: Any, batch: slice, request: Any, heaps: _Heaps) -> None:
        if isinstance(queries, np.ndarray) or queries.format != "csr":
            part = scipy.sparse.csr_array(queries[batch])
            indptr = part.indptr
        else:
            part, indptr = queries, queries.indptr[parallel.with_end(batch)]
        cells = slice(indptr[0], indptr[-1])
        starts, terms = (indptr - indptr[0]).astype(np.int64), part.indices[cells].astype(np.int64)
        try:
            postings = self._idle.pop()
        except IndexError:
            postings = topk.Postings(self._lists, self._scale, tuning.VECTOR_LEVEL)
        values = np.asarray(part.data[cells], np.float64)
        wanted = request.threshold, request.mask, request.own[batch]
        postings.search(*self._rows, starts, terms, values, self._cosine, *wanted, *heaps)
        self._idle.append(postings)

    def scores(self, query: Floats) -> Floats:
        indptr, indices, values = self._rows
        return np.asarray(
            _sparse.assemble(values, indices, indptr, (self._size, len(query)), "csr") @ query
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": []}


def _longest(rows: Any, context: Context) -> float:
    """Return a length that no sparse row exceeds."""

    def longest(part: slice) -> float:
        bounds = rows.indptr[parallel.with_end(part)]
        firsts = bounds[:-1][np.diff(bounds) > 0] - bounds[0]
        squares = np.square(rows.data[bounds[0] : bounds[-1]], dtype=np.float64)
        return _scale_for(np.sqrt(np.add.reduceat(squares, firsts)))

    return max(context.map(longest, parallel.ranges(rows.indptr)))


def _scale_for(lengths: Floats) -> float:
    """Return a length that no row exceeds."""
    return max(float(lengths.max(initial=0)), 1 / _LARGEST_FOR_DOT)


def _row_spans(values: Array) -> list[slice]:
    return parallel.spans(len(values), max(1, tuning.GRAIN // values.shape[1]))


def _lengths(values: Array, context: Context) -> Floats:
    lengths = np.empty(len(values))
    context.run(lambda rows: topk.measure(values[rows], lengths[rows]), _row_spans(values))
    return lengths


def check_range(values: Any) -> None:
    """Refuse numbers whose dot products could overflow."""
    cells = _table.cells(values)
    if cells.size and max(float(cells.max()), -float(cells.min())) > _LARGEST_FOR_DOT:
        raise ValueError(f"metric='dot' takes numbers up to {_LARGEST_FOR_DOT}; scale them down")


def _replaced(found: Found, queries: Array, new: Found) -> Found:
    """Return results in which some queries have new ones."""
    starts, sizes = found.offsets[:-1].copy(), np.diff(found.offsets)
    starts[queries], sizes[queries] = new.offsets[:-1] + found.offsets[-1], np.diff(new.offsets)
    offsets = offsets_of(sizes)
    places = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)
    indices, scores = (
        np.concatenate(pair)[places] for pair in zip(found[:2], new[:2], strict=True)
    )
    return Found(indices, scores, offsets)
