"""Numbers the n-grams of documents whose words or characters already have ids."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vsm import _core
from vsm._native import grams, intern
from vsm._support import parallel, tuning
from vsm._support.parallel import Context
from vsm._support.types import Array, Ids, Integers, Packed
from vsm.counting import Stream
from vsm.text.parts import inverse

# Every position takes memory for each length of n-gram, even in texts that are shorter than that.
MAX_LENGTH = 12
_MAX_GRAMS = 2**31 - 64  # ids have 32 bits, and a few are reserved


class Form(NamedTuple):
    """How symbols combine into n-grams."""

    shortest: int
    longest: int
    spaced: bool  # whether a space stands between two symbols
    keep_short: bool  # whether a document of fewer than `shortest` symbols is one n-gram


class Symbols(NamedTuple):
    """Documents as the ids of their words or characters."""

    ids: Ids
    offsets: Integers
    spellings: Packed  # by id
    kept: Ids  # The other ids are left out, and n-grams reach across them.


class Terms(NamedTuple):
    """Documents as the ids of their terms. An id or a number of -1 stands for no term."""

    ids: Ids
    offsets: Integers
    numbers: Ids | None  # the number of each id's term; None if that is the id itself
    n_terms: int
    spell: Callable[[Array], Packed]  # the terms with these numbers


def of(symbols: Symbols, form: Form, context: Context, in_order: bool) -> Terms:
    """Return the n-grams, and overwrite the symbols' ids.

    With `in_order`, the terms are distinct and their numbers follow their alphabetical order.
    """
    ids, offsets, spellings, kept = symbols
    n_symbols = len(spellings[1]) - 1
    kept = alphabetical(spellings, kept, context) if in_order else kept
    numbers = inverse(kept, n_symbols)
    if form.longest == 1:
        return Terms(ids, offsets, numbers, len(kept), lambda t: intern.take(*spellings, kept[t]))

    renumber(ids, numbers, context)
    if len(kept) < n_symbols:
        _core.remove_id(ids, offsets, -1)
    text, bounds = intern.take(*spellings, kept)
    found = numbered(ids[: offsets[-1]], offsets, (text, bounds), form, context)
    if not (in_order and form.spaced and text[: bounds[-1]].min(initial=255) <= ord(" ")):
        return found

    # The kernel orders n-grams word by word. That is not the order of their spellings if a word
    # holds a space or a lower character, and then two n-grams may even have the same spelling.
    table = intern.WordTable()
    merged = table.look_up(*found.spell(np.arange(found.n_terms)), add=True)
    distinct = table.packed()
    order = alphabetical(distinct, np.arange(table.size, dtype=np.int32), context)
    numbers = inverse(order, table.size)[merged]
    return Terms(*found[:2], numbers, table.size, lambda t: intern.take(*distinct, order[t]))


def numbered(ids: Ids, offsets: Integers, spellings: Packed, form: Form, context: Context) -> Terms:
    """Return the n-grams, numbered in the order of their symbols' ids."""
    n_symbols, n_lengths = len(spellings[1]) - 1, form.longest - form.shortest + 1
    if (len(ids) + len(offsets)) * n_lengths > _MAX_GRAMS:
        raise ValueError(f"these texts have more than {_MAX_GRAMS:,} n-grams; take fewer at a time")
    stream = Stream(ids, offsets, n_symbols, context)
    positions, starts = stream.index(np.arange(n_symbols))
    symbols, gram_ids = stream.ids, np.empty((len(stream.ids), n_lengths), np.int32)
    context.run(lambda part: gram_ids[part].fill(-1), stream.parts)

    def number(first_symbols: slice) -> tuple[Array, Array]:
        bounds = starts[parallel.with_end(first_symbols)]
        return grams.number(symbols, positions, bounds, n_symbols, form, gram_ids)

    # Each range numbers its n-grams from 0. They are then shifted past those of earlier ranges.
    ranges = parallel.ranges(starts, max(1, tuning.GRAIN // 2))
    found = list(context.map(number, ranges))
    bases, n_terms = np.zeros(n_symbols + 1, np.int32), 0
    for first_symbols, (firsts, _) in zip(ranges, found, strict=True):
        bases[first_symbols], n_terms = n_terms, n_terms + len(firsts)
    context.run(lambda part: grams.shift(symbols[part], bases, gram_ids[part]), stream.parts)

    firsts, sizes = map(np.concatenate, zip(*found, strict=True))
    return Terms(
        gram_ids.reshape(-1),
        (offsets + np.arange(1, len(offsets) + 1)) * n_lengths,  # one blank before each document
        None,
        n_terms,
        lambda terms: grams.spell(*spellings, symbols, firsts[terms], sizes[terms], form.spaced),
    )


def alphabetical(spellings: Packed, ids: Ids, context: Context) -> Ids:
    """Return ids in the order of their spellings."""
    grain = max(tuning.GRAIN // 32, 1)
    if len(ids) <= grain:
        ids, starts = ids.copy(), np.array([0, len(ids)])
    else:  # Threads can sort the groups independently.
        ids, starts = grams.by_prefix(*spellings, ids)
    groups = parallel.ranges(starts, grain)
    context.run(lambda g: intern.sort(*spellings, ids[starts[g.start] : starts[g.stop]]), groups)
    return ids


def renumber(ids: Ids, new_ids: Ids, context: Context) -> None:
    """Replace each id by new_ids[id]."""
    context.run(lambda span: _core.renumber(ids[span], new_ids), parallel.spans(len(ids)))
