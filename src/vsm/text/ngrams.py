"""Shares the numbering of n-grams out among threads, and supplies the kernel's buffers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from vsm._base.types import Array, Ids, Integers, Packed, Sparse
from vsm._native import grams
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm.text.stream import Stream

MAX_LENGTH = 12
_MAX_GRAMS = 2**31 - 64


class Terms(NamedTuple):
    """Documents as the ids of their terms, which are numbered in alphabetical order."""

    ids: Ids  # -1 stands for nothing
    offsets: Integers
    n_terms: int
    spell: Callable[[Array], Packed | list[Any]]  # the terms with these ids
    # If set, the "documents" above are words, and this counts them in the real ones.
    words_in_documents: Sparse | None = None


class Symbols(NamedTuple):
    """Documents as words or characters."""

    ids: Ids
    offsets: Integers
    ranks: Ids  # of each id, in alphabetical order
    spellings: Packed  # by rank


def of(
    symbols: Symbols, lengths: tuple[int, int], spaced: bool, keep_short: bool, context: Context
) -> Terms:
    """Return the n-grams. With `keep_short`, a whole document that is too short for any is one."""
    (shortest, longest), n_symbols = lengths, len(symbols.spellings[1]) - 1
    width = longest - shortest + 1
    if (len(symbols.ids) + len(symbols.offsets)) * width > _MAX_GRAMS:
        raise ValueError(f"these texts have more than {_MAX_GRAMS:,} n-grams; take fewer at a time")
    stream = Stream(symbols.ids, symbols.offsets, n_symbols, context, codes=symbols.ranks)
    positions, starts = stream.index(np.arange(n_symbols))
    ids = np.empty((len(stream.ids), width), np.int32)
    context.run(lambda part: ids[part].fill(-1), stream.parts)

    def number(first_symbols: slice) -> tuple[Array, Array]:
        bounds = starts[parallel.with_end(first_symbols)]
        room = (bounds[-1] - bounds[0]) * width + 1
        firsts, sizes = np.empty(room, np.uint32), np.empty(room, np.uint8)
        scratch = np.empty(2 * np.diff(bounds).max(initial=1), np.uint64)
        shape = n_symbols, shortest, longest, keep_short
        n = grams.number(stream.ids, positions, bounds, *shape, ids, scratch, firsts, sizes)
        return firsts[:n].copy(), sizes[:n].copy()

    # Each range numbers its n-grams from 0, and is then shifted past those before it.
    ranges = parallel.ranges(starts, max(1, tuning.GRAIN // 2))
    found = list(context.map(number, ranges))
    bases, n_terms = np.zeros(int(stream.ids[0]) + 64, np.int32), 0
    for first_symbols, (firsts, _) in zip(ranges, found, strict=True):
        bases[first_symbols], n_terms = n_terms, n_terms + len(firsts)
    context.run(lambda part: grams.shift(stream.ids[part], bases, ids[part]), stream.parts)

    firsts, sizes = map(np.concatenate, zip(*found, strict=True))
    return Terms(
        ids.reshape(-1),
        (symbols.offsets + np.arange(1, len(symbols.offsets) + 1)) * width,
        n_terms,
        lambda kept: grams.spell(*symbols.spellings, stream.ids, firsts[kept], sizes[kept], spaced),
    )
