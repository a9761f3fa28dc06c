"""Counts the terms that an `Analysis` finds, with a row for each document.

The columns are a vocabulary that is learned from the documents, one that is given, or the terms'
hashes. Unlike a `Matrix`, the results are plain arrays that the caller may overwrite.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from vsm import _core
from vsm._base.arrays import Growing, offsets_of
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


class Rows(NamedTuple):
    """The arrays of a CSR matrix, with each row's columns in order."""

    values: Array
    indices: Array
    indptr: Array


class Columns(NamedTuple):
    """The columns of a result."""

    width: int
    dtype: DTypeLike
    alternating: bool = False  # whether a hashed term counts as -1 if its hash is negative


def learn(
    documents: Iterable[Any], analysis: Analysis, dtype: DTypeLike, context: Context
) -> tuple[Rows, int, _Speller]:
    """Count every term, with the columns in alphabetical order.

    Also return the number of columns, and a function that spells some of them. Spelling is put off
    because the caller often drops most n-grams.
    """

    def count_batch(batch: Batch, context: Context) -> tuple[Rows, int, _Speller]:
        found = ngrams.of(batch.symbols, analysis.form, context, in_order=True)
        ids, offsets = batch.in_documents(found.ids, found.offsets, context)
        rows = _count(ids, offsets, found.numbers, Columns(found.n_terms, dtype), context)
        return rows, found.n_terms, found.spell

    batches = map_batches(count_batch, documents, analysis, context)
    if analysis.unit == "word":
        return next(batches)

    table = intern.WordTable()

    def in_shared_table(rows: Rows, n_terms: int, spell: _Speller) -> Rows:
        places = table.look_up(*ngrams.packed(spell(np.arange(n_terms))), add=True)
        _core.renumber(rows.indices, places)
        return rows

    rows = _stacked((in_shared_table(*batch) for batch in batches), dtype)
    spellings = table.packed()
    order = ngrams.alphabetical(spellings, np.arange(table.size, dtype=np.int32), context)
    # Each batch was in alphabetical order already, so the rows come out sorted.
    ngrams.renumber(rows.indices, inverse(order, table.size), context)
    return rows, table.size, lambda columns: intern.take(*spellings, order[columns])


def learn_few(found: list[Any], offsets: Integers, dtype: DTypeLike) -> tuple[Rows, int, _Speller]:
    """Do what `learn` does for a short list of terms, with next to no cost for starting up."""
    distinct = sorted(dict.fromkeys(found))
    places = dict(zip(distinct, range(len(distinct)), strict=True))
    ids = np.fromiter(map(places.__getitem__, found), np.int32, len(found))
    rows = count_few(ids, offsets, Columns(len(distinct), dtype))
    return rows, len(distinct), lambda columns: [distinct[i] for i in columns.tolist()]


def count_known(
    documents: Iterable[Any],
    analysis: Analysis,
    look_up: Callable[[Spellings], Ids],
    columns: Columns,
    context: Context,
) -> Rows:
    """Count the terms to which `look_up` gives a column. It gives -1 to the others."""

    def count_batch(batch: Batch, context: Context) -> Rows:
        found = ngrams.of(batch.symbols, analysis.form, context, in_order=False)
        ids, offsets = batch.in_documents(found.ids, found.offsets, context)
        places = look_up(found.spell(np.arange(found.n_terms)))
        keys = places if found.numbers is None else np.append(places, np.int32(-1))[found.numbers]
        return _count(ids, offsets, keys, columns, context)

    return _stacked(map_batches(count_batch, documents, analysis, context), columns.dtype)


def count_hashed(
    documents: Iterable[Any], analysis: Analysis, columns: Columns, context: Context
) -> Rows:
    """Count each term in the column that its hash chooses."""
    form, (width, _, alternating) = analysis.form, columns

    def count_batch(batch: Batch, context: Context) -> Rows:
        ids, offsets, spellings, kept = batch.symbols
        spellings = as_utf8(spellings) if form.longest == 1 else ngrams.packed(spellings)
        keys = np.full(len(spellings[1]) - 1, -1, np.int32)
        if form.longest == 1 and batch.words is None:
            keys[kept] = hashing.word_keys(*spellings, width, alternating)[kept]
            return _count(ids, offsets, keys, columns, context)
        if len(kept) < len(keys):
            keys[kept] = kept
            ngrams.renumber(ids, keys, context)

        def keys_of(rows: slice) -> tuple[Ids, Integers]:
            bounds = offsets[parallel.with_end(rows)]
            return hashing.ngram_keys(ids, bounds, spellings, form, width, alternating)

        if batch.words is not None:
            every = keys_of(slice(0, len(offsets) - 1))
            return _count(*batch.in_documents(*every, context), None, columns, context)
        return _fill(
            lambda rows: Block(*terms.count_rows(*keys_of(rows), None, width, alternating)),
            offsets * (form.longest - form.shortest + 1),
            columns.dtype,
            context,
        )

    return _stacked(map_batches(count_batch, documents, analysis, context), columns.dtype)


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


def count_few(keys: Ids, offsets: Integers, columns: Columns) -> Rows:
    """Count documents on this thread. The keys are those of `terms.count_rows`."""
    indices, values, ends = terms.count_rows(
        keys, offsets, None, columns.width, columns.alternating
    )
    indptr = np.zeros(len(offsets), np.int64)
    indptr[1:] = ends
    return _finished(values.astype(columns.dtype), indices.copy(), indptr)


def keep_columns(rows: Rows, kept: Array, width: int, context: Context) -> Rows:
    """Return the cells in these columns, which must rise. The old rows are overwritten."""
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
    return Rows(rows.values[:size], rows.indices[:size], indptr)


def _ranges(offsets: Array) -> list[slice]:
    return parallel.ranges(offsets, max(tuning.GRAIN // 4, 1))


def _count(
    ids: Ids, offsets: Integers, keys: Ids | None, columns: Columns, context: Context
) -> Rows:
    def count(rows: slice) -> Block:
        bounds = offsets[parallel.with_end(rows)]
        return Block(*terms.count_rows(ids, bounds, keys, columns.width, columns.alternating))

    return _fill(count, offsets, columns.dtype, context)


def _fill(
    block_of: Callable[[slice], Block], offsets: Integers, dtype: DTypeLike, context: Context
) -> Rows:
    """Return the rows of all documents. The offsets bound each document's number of terms."""
    values, indices = (parallel.OrderedArray(kind, offsets[-1]) for kind in (dtype, np.int32))
    sizes, ranges = np.empty(len(offsets) - 1, np.int64), _ranges(offsets)

    def fill(number: int) -> None:
        block = block_of(ranges[number])
        sizes[ranges[number]] = np.diff(block.ends, prepend=0)
        values.put(number, block.values.astype(dtype))
        indices.put(number, block.indices)

    context.run(fill, range(len(ranges)))
    return _finished(values.finish(), indices.finish(), offsets_of(sizes))


def _stacked(batches: Iterator[Rows], dtype: DTypeLike) -> Rows:
    """Return the rows of all batches. A single batch is not copied."""
    first, second = next(batches), next(batches, None)
    if second is None:
        return first
    values, indices, sizes = Growing(dtype), Growing(np.int32), []
    for rows in chain([first, second], batches):
        values.append(rows.values)
        indices.append(rows.indices)
        sizes.append(np.diff(rows.indptr))
    return _finished(values.finish(), indices.finish(), offsets_of(np.concatenate(sizes)))


def _finished(values: Array, indices: Ids, indptr: Integers) -> Rows:
    """Give `indptr` 32 bits if they are enough. The indices stay as the kernels need them."""
    return Rows(
        values, indices, indptr if indptr[-1] > tuning.MAX_INT32 else indptr.astype(np.int32)
    )
