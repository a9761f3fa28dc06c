"""Lists the positions at which each word occurs, for counting windows and n-grams."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from vsm import _core
from vsm._base.arrays import offsets_of
from vsm._base.types import Array, Ids, Integers
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context


def parts_of(n_tokens: int, n_words: int) -> list[slice]:
    """Cut tokens into parts that are much longer than the vocabulary.

    Each part keeps a count for every word, so short parts would waste memory and time.
    """
    return parallel.spans(n_tokens, max(2 * tuning.GRAIN, 10 * n_words))


def list_positions(
    ids: Ids, parts: list[slice], counts: Integers, words: Array, context: Context
) -> tuple[Array, Integers]:
    """Return the positions of these words, one word after another, and where each word's begin.

    counts[p, id + 1] says how often an id occurs in part p, and is overwritten. Positions have
    32 bits, so there must be fewer than 2³² ids.
    """
    columns = words + 1
    starts = offsets_of(counts.sum(axis=0)[columns])
    positions = np.empty(starts[-1] + _core.SLACK, np.uint32)
    positions[starts[-1] :] = 0

    def with_cursors() -> Iterator[tuple[slice, Integers]]:
        """Give each part its own stretch of every word's list, so that threads never collide."""
        cursors = starts[:-1].copy()
        for part, row in zip(parts, counts, strict=True):
            sizes = row[columns]
            row.fill(-1)
            row[columns] = cursors
            cursors += sizes
            yield part, row

    def write(task: tuple[slice, Integers]) -> None:
        part, cursors = task
        _core.list_positions(ids, part.start, part.stop, cursors, positions)

    context.run(write, with_cursors())
    return positions, starts


class Stream:
    """Token ids with a blank, the id `n_words`, before each document and after the last."""

    def __init__(self, ids: Ids, offsets: Integers, n_words: int, context: Context) -> None:
        self._context = context
        self.ids = np.empty(len(ids) + len(offsets), np.int32)
        cuts = [0, *(part.start for part in parts_of(len(ids), n_words)[1:]), len(ids)]
        # A document's blank is in the same part as its first token. The last part takes the rest.
        breaks = [*np.searchsorted(offsets, cuts[:-1]).tolist(), len(offsets)]
        self.parts = [slice(*ends) for ends in pairwise(np.add(cuts, breaks).tolist())]
        self._counts = np.zeros((len(self.parts), n_words + 2), np.int64)

        def lay_out(i: int) -> None:
            starts, stream = offsets[breaks[i] : breaks[i + 1]], self.ids[self.parts[i]]
            _core.lay_out(ids, cuts[i], cuts[i + 1], starts, stream, self._counts[i])

        context.run(lay_out, range(len(self.parts)))

    def index(self, words: Array) -> tuple[Array, Integers]:
        """Return `list_positions` of the stream. This uses up its counts, so it works only once."""
        counts = self._counts
        del self._counts
        return list_positions(self.ids, self.parts, counts, words, self._context)
