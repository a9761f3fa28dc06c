"""The distinct words of a part while it is being read.

Each thread numbers words in a table of its own, so the threads share nothing. The tables are then
merged. Normalisation, stop words and stemming act on the merged words, once for each distinct word
and not once for each token. The tokens themselves are renumbered only at the very end.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import TypeAlias

import numpy as np

from vsm._base.types import Ids, Integers
from vsm._native import intern
from vsm._runtime import parallel
from vsm._runtime.context import Context
from vsm.text.parts import REMOVED, Part, follow
from vsm.text.tally import Tally

_STRINGS = 1 << 15  # how many words are converted to Python strings at a time


class Lexicon:
    """A table of words with their counts, and the word that each thread's ids now stand for."""

    def __init__(self, table: intern.WordTable, ranges: list[slice]) -> None:
        """Start from one thread's table and the ranges of tokens that it numbered."""
        self.table = table
        self.numberings = [(ranges, np.arange(table.size, dtype=np.int32))]

    def absorb(self, other: "Lexicon") -> "Lexicon":
        """Add the words, counts and numberings of another Lexicon to this one, and return it."""
        places = self.table.look_up(*other.table.packed(), add=True)
        np.add.at(self.table.counts, places, other.table.counts)
        self.numberings += [(ranges, places[ids]) for ranges, ids in other.numberings]
        return self

    def respell(self, spell: Callable[[list[str]], list[str]], prefix: int | None = None) -> None:
        """Replace every word, or every word whose first byte is `prefix`, by its new spelling."""
        text, bounds = self.table.packed()
        chosen = self.table.counts > 0
        if prefix is not None:
            chosen &= text[bounds[:-1]] == prefix
        old = np.flatnonzero(chosen).astype(np.int32)
        new = np.empty_like(old)
        for span in parallel.spans(len(old), _STRINGS):
            words = spell(intern.unpack(*intern.take(text, bounds, old[span])))
            new[span] = self.table.look_up(*intern.pack(words), add=True)
        self._move(old, new)

    def remove(self, words: Iterable[str]) -> None:
        """Mark the tokens of these words for deletion."""
        found = self.table.look_up(*intern.pack(list(words)))
        self._move(found[found >= 0], np.full(np.count_nonzero(found >= 0), REMOVED, np.int32))

    def part(self, ids: Ids, offsets: Integers) -> Part:
        """Return the part whose tokens these words were counted from."""
        words = Tally(*self.table.packed(), self.table.counts)
        return Part(ids, offsets, words, self.numberings)

    def _move(self, old: Ids, new: Ids) -> None:
        """Give the tokens and the count of each old word to the new word in the same position."""
        if not len(old):
            return
        targets, counts = np.arange(self.table.size, dtype=np.int32), self.table.counts
        targets[old] = new
        self.numberings = [(ranges, follow(targets, ids)) for ranges, ids in self.numberings]
        moved, counts[old] = counts[old], 0
        np.add.at(counts, new[new >= 0], moved[new >= 0])


# A function that makes a Part of its words, ids and offsets. It may change the words first.
Finish: TypeAlias = Callable[[Lexicon, Ids, Integers], Part]


def merged(lexicons: list[Lexicon], context: Context) -> Lexicon:
    """Merge lexicons in pairs, round after round, so that many threads share the work."""
    while len(lexicons) > 1:
        lexicons.sort(key=lambda lexicon: -lexicon.table.size)  # the larger absorbs the smaller
        pairs = [lexicons[pair] for pair in parallel.spans(len(lexicons), 2)]
        lexicons = list(context.map(lambda pair: reduce(Lexicon.absorb, pair), pairs))
    return lexicons[0]
