"""Distinct words with their counts, and how the tallies of many parts are added up.

A large corpus is added up in shards, which divide the words by a hash of their spelling. All
counts of one word are in the same shard, so no table ever has to hold every distinct word.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from vsm._base.types import Array, Integers, Packed
from vsm._native import intern

_N_HASHES = 1 << 32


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
        """Return a copy of the words at these positions."""
        return Tally(*intern.take(*self.words, places.astype(np.int32)), self.counts[places])

    def view(self, start: int, stop: int) -> "Tally":
        """Return a range of the words, without copying them."""
        return Tally(self.text, self.bounds[start : stop + 1], self.counts[start:stop])


def shard_bounds(hashes: Array, n_shards: int) -> list[int]:
    """Return where each shard starts among sorted hashes, followed by the number of hashes."""
    firsts = np.array([_N_HASHES * i // n_shards for i in range(n_shards)], np.uint32)
    return [*hashes.searchsorted(firsts).tolist(), len(hashes)]


def total(tallies: Iterable[Tally]) -> Tally:
    """Add tallies up."""
    table = intern.WordTable()
    for tally in tallies:
        places = table.look_up(*tally.words, add=True)
        table.counts[places] += tally.counts
    return Tally(*table.packed(), table.counts)
