"""Counts the terms that an `Analysis` finds, with a row for each document.

The columns are a vocabulary that is learned from the documents, one that is given, or the terms'
hashes. Unlike a `Matrix`, the results are plain arrays that the caller may overwrite.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from vsm import _core
from vsm._base.types import Array, Ids, Integers, Packed
from vsm._native import hashing, intern, terms
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm._sparse.arrays import Block
from vsm.text import ngrams
from vsm.text.analysis import Analysis, Batch, map_batches
from vsm.text.ngrams import Spellings
from vsm.text.parts import inverse

_Speller: TypeAlias = Callable[[Array], Spellings]  # from columns to their terms
_Counter: TypeAlias = Callable[[slice], Block]  # from a range of documents to their rows


class CsrArrays(NamedTuple):
    """The arrays of a CSR matrix, with each row's columns in order."""

    values: Array
    indices: Array
    indptr: Array


class ColumnSpec(NamedTuple):
    """The columns of a result."""

    width: int
    dtype: DTypeLike
    alternating: bool = False  # whether a hashed term counts as -1 if its hash is negative


class _GrowingRows:
    """Rows that threads append block by block."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = dtype
        self._values = parallel.OrderedArray(dtype, math.inf)
        self._indices = parallel.OrderedArray(np.int32, math.inf)
        self._ends: dict[int, Integers] = {}

    def append(self, count: _Counter, work: Integers, batch: Batch, context: Context) -> None:
        """Add the rows of a batch. Counting document i takes work[i + 1] - work[i] steps."""

        def append_range(task: tuple[int, slice]) -> None:
            number, (indices, values, ends) = task[0], count(task[1])
            self._ends[number] = ends
            self._values.put(number, values.astype(self._dtype))
            self._indices.put(number, indices)

        if batch.number is None:
            context.run(append_range, enumerate(_ranges(work)))
        else:
            append_range((batch.number, slice(0, len(work) - 1)))

    def finish(self) -> CsrArrays:
        """Return all the rows."""
        ends = [np.zeros(1, np.int64)]
        for number in sorted(self._ends):
            ends.append(self._ends[number] + ends[-1][-1])
        return _finished(self._values.finish(), self._indices.finish(), np.concatenate(ends))


def learn(
    documents: Iterable[Any], analysis: Analysis, dtype: DTypeLike, context: Context
) -> tuple[CsrArrays, int, _Speller]:
    """Count every term, with the columns in alphabetical order.

    Also return the number of columns, and a function that returns the terms of given columns. The
    terms' strings are built only on request, because the caller often drops most n-grams.
    """
    output = _GrowingRows(dtype)

    def count_batch(batch: Batch, context: Context) -> tuple[int, int, _Speller]:
        found = ngrams.of(batch.symbols, analysis.form, context, in_order=True)
        ids, offsets = batch.in_documents(found.ids, found.offsets, context)
        count = _counter(ids, offsets, found.numbers, ColumnSpec(found.n_terms, dtype))
        output.append(count, offsets, batch, context)
        return len(offsets) - 1, found.n_terms, found.spell

    batches = map_batches(count_batch, documents, analysis, context)
    if analysis.unit == "word":
        ((_, n_terms, spell),) = batches
        return output.finish(), n_terms, spell

    # Each batch has numbered its own terms. They are now given their columns among all terms.
    table, starts, places = intern.WordTable(), [0], []
    for n_documents, n_terms, spell in batches:
        starts.append(starts[-1] + n_documents)
        places.append(table.look_up(*ngrams.packed(spell(np.arange(n_terms))), add=True))
    rows, spellings = output.finish(), table.packed()
    order = ngrams.alphabetical(spellings, np.arange(table.size, dtype=np.int32), context)
    final, cells = inverse(order, table.size), rows.indptr[starts]
    # The rows stay sorted, because both numberings are alphabetical.
    context.run(
        lambda i: _core.renumber(rows.indices[cells[i] : cells[i + 1]], final[places[i]]),
        range(len(places)),
    )
    return rows, table.size, lambda columns: intern.take(*spellings, order[columns])


def learn_few(
    found: list[Any], offsets: Integers, dtype: DTypeLike
) -> tuple[CsrArrays, int, _Speller]:
    """Do what `learn` does for a short list of terms, with next to no cost for starting up."""
    distinct = sorted(dict.fromkeys(found))
    places = dict(zip(distinct, range(len(distinct)), strict=True))
    ids = np.fromiter(map(places.__getitem__, found), np.int32, len(found))
    rows = count_few(ids, offsets, ColumnSpec(len(distinct), dtype))
    return rows, len(distinct), lambda columns: [distinct[i] for i in columns.tolist()]


def count_known(
    documents: Iterable[Any],
    analysis: Analysis,
    look_up: Callable[[Spellings], Ids],
    columns: ColumnSpec,
    context: Context,
) -> CsrArrays:
    """Count the terms to which `look_up` gives a column. It gives -1 to the others."""
    output = _GrowingRows(columns.dtype)

    def count_batch(batch: Batch, context: Context) -> None:
        found = ngrams.of(batch.symbols, analysis.form, context, in_order=False)
        ids, offsets = batch.in_documents(found.ids, found.offsets, context)
        places = look_up(found.spell(np.arange(found.n_terms)))
        keys = places if found.numbers is None else np.append(places, np.int32(-1))[found.numbers]
        output.append(_counter(ids, offsets, keys, columns), offsets, batch, context)

    list(map_batches(count_batch, documents, analysis, context))
    return output.finish()


def count_hashed(
    documents: Iterable[Any], analysis: Analysis, columns: ColumnSpec, context: Context
) -> CsrArrays:
    """Count each term in the column that its hash chooses."""
    form, (width, dtype, alternating) = analysis.form, columns
    output = _GrowingRows(dtype)

    def count_batch(batch: Batch, context: Context) -> None:
        ids, offsets, spellings, kept = batch.symbols
        spellings = as_utf8(spellings) if form.longest == 1 else ngrams.packed(spellings)
        keys = np.full(len(spellings[1]) - 1, -1, np.int32)
        if form.longest == 1 and batch.words is None:  # Each distinct symbol is hashed once.
            keys[kept] = hashing.word_keys(*spellings, width, alternating)[kept]
            output.append(_counter(ids, offsets, keys, columns), offsets, batch, context)
            return
        if len(kept) < len(keys):
            keys[kept] = kept
            ngrams.renumber(ids, keys, context)

        def hashed(rows: slice) -> tuple[Ids, Integers]:
            bounds = offsets[parallel.with_end(rows)]
            return hashing.ngram_keys(ids, bounds, spellings, form, width, alternating)

        def count(rows: slice) -> Block:
            return Block(*terms.count_rows(*hashed(rows), None, width, alternating))

        if batch.words is None:
            output.append(count, offsets * (form.longest - form.shortest + 1), batch, context)
        else:
            keys, bounds = batch.in_documents(*hashed(slice(0, len(offsets) - 1)), context)
            output.append(_counter(keys, bounds, None, columns), bounds, batch, context)

    list(map_batches(count_batch, documents, analysis, context, stateless=True))
    return output.finish()


def as_utf8(spellings: Spellings) -> Packed:
    """Pack terms for hashing. A term that already is bytes is hashed as it stands."""
    if not isinstance(spellings, list):
        return spellings
    if all(isinstance(term, str) for term in spellings):
        return intern.pack(spellings)
    encoded = [t.encode("utf-8", "surrogatepass") if isinstance(t, str) else t for t in spellings]
    for term in encoded:
        if not isinstance(term, bytes):
            raise TypeError(f"only strings and bytes can be hashed, but a term is {term!r:.40}")
    text = np.frombuffer(b"".join([*encoded, bytes(intern.SLACK)]), np.uint8)
    return text, np.cumsum([0, *map(len, encoded)], dtype=np.int64)


def count_few(keys: Ids, offsets: Integers, columns: ColumnSpec) -> CsrArrays:
    """Count documents on this thread. The keys are those of `terms.count_rows`."""
    width, dtype, alternating = columns
    indices, values, ends = terms.count_rows(keys, offsets, None, width, alternating)
    indptr = np.zeros(len(offsets), np.int64)
    indptr[1:] = ends
    return _finished(values.astype(dtype), indices.copy(), indptr)


def keep_columns(rows: CsrArrays, kept: Array, width: int, context: Context) -> CsrArrays:
    """Return the cells in these columns, which must be sorted. The old rows are overwritten."""
    new_columns, ranges = inverse(kept, width), _ranges(rows.indptr)

    def select(lines: slice) -> Block:
        bounds = rows.indptr[parallel.with_end(lines)]
        cells = slice(bounds[0], bounds[-1])
        indices = new_columns.take(rows.indices[cells])
        places = np.flatnonzero(indices >= 0)
        ends = places.searchsorted(bounds[1:] - bounds[0])
        return Block(indices.take(places), rows.values[cells].take(places), ends)

    # Cells only move towards the front, so no block overwrites what a later one has yet to read.
    indptr, size = np.zeros_like(rows.indptr), 0
    for lines, block in zip(ranges, context.map(select, ranges), strict=True):
        cells = slice(size, size + block.size)
        rows.values[cells], rows.indices[cells] = block.values, block.indices
        indptr[1:][lines], size = size + block.ends, cells.stop
    return CsrArrays(rows.values[:size], rows.indices[:size], indptr)


def _ranges(offsets: Array) -> list[slice]:
    return parallel.ranges(offsets, max(tuning.GRAIN // 4, 1))


def _counter(ids: Ids, offsets: Integers, keys: Ids | None, columns: ColumnSpec) -> _Counter:
    def count(rows: slice) -> Block:
        bounds = offsets[parallel.with_end(rows)]
        return Block(*terms.count_rows(ids, bounds, keys, columns.width, columns.alternating))

    return count


def _finished(values: Array, indices: Ids, indptr: Integers) -> CsrArrays:
    """Give `indptr` 32 bits if they are enough. The indices stay as the kernels need them."""
    if indptr[-1] <= tuning.MAX_INT32:
        indptr = indptr.astype(np.int32)
    return CsrArrays(values, indices, indptr)
