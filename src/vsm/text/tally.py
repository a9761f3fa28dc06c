"""Words with their counts: how those of many parts add up to one vocabulary.

Parts are cut into shards by a hash of the word. A word's total is then found within one shard,
so no table ever holds all the distinct words.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from vsm import _labels
from vsm._base.types import Array, Integers, Packed
from vsm._labels import Vocabulary
from vsm._native import intern

HASHES = 1 << 32


class Tally(NamedTuple):
    """Distinct words, packed, and how often each occurs."""

    text: Array
    bounds: Integers
    counts: Integers

    @property
    def words(self) -> Packed:
        """The packed words."""
        return self.text, self.bounds

    def take(self, places: Array) -> "Tally":
        """Return the words at these places."""
        return Tally(*intern.take(*self.words, places.astype(np.int32)), self.counts[places])

    def by_hash(self) -> tuple[Array, Array]:
        """Return the places of the words that occur, by rising hash, and those hashes."""
        places = np.flatnonzero(self.counts)
        hashes = intern.hashes(*self.words)[places]
        order = np.argsort(hashes)
        return places[order], hashes[order]

    def best(self, min_count: int, max_words: int | None) -> "Tally":
        """Return the words that a vocabulary would keep, in its order. There may be none."""
        if self.counts.max(initial=0) < max(min_count, 1):
            return self.take(np.zeros(0, int))
        return self.take(_labels.ranked(self.words, self.counts, max(min_count, 1))[:max_words])

    def vocabulary(self) -> Vocabulary:
        """Return the words as they stand."""
        return Vocabulary(_labels.from_packed(self.words), self.counts)


def shard(hashes: Array, number: int, n_shards: int) -> slice:
    """Return the range of sorted hashes that belong to one shard."""
    lasts = (HASHES * n // n_shards - 1 for n in (number, number + 1))
    return slice(*(int(hashes.searchsorted(np.uint32(h), "right")) if h >= 0 else 0 for h in lasts))


def total(tallies: Iterable[Tally]) -> Tally:
    """Add tallies up."""
    table = intern.WordTable()
    for tally in tallies:
        places = table.look_up(*tally.words, add=True)
        table.counts[places] += tally.counts
    return Tally(*table.packed(), table.counts)


def check_some_remain(highest_count: int, min_count: int) -> None:
    """Refuse a text that would leave the vocabulary empty."""
    if not highest_count:
        raise ValueError("the documents hold no words, or only stop words")
    _labels.frequent(np.array([highest_count]), min_count)
