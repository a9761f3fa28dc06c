"""Keeps the parts of a corpus in scratch files, when it is read under a memory budget.

Each part's ids and words go to disk as soon as it has filled the budget. Any number of rare words
therefore costs only disk space, and every count is still exact.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from vsm._base.types import Ids, Integers
from vsm._labels import Vocabulary
from vsm._native import intern
from vsm._runtime import costs, tuning
from vsm._runtime.context import Context
from vsm.text.parts import Part
from vsm.text.tally import Tally, shard_bounds, total


class ScratchParts:
    """Parts that are stored end to end in memory-mapped files."""

    def __init__(self, parts: Iterable[Part], context: Context) -> None:
        types = np.int32, np.int64, np.uint8, np.int64, np.int64, np.uint32
        ids, offsets, text, bounds, counts, hashes = map(context.budget.spill, types)
        for start in (offsets, bounds):
            start.append(np.zeros(1))
        self._first_tokens, self._first_words = [0], [0]  # of each part, and then the totals
        for part in parts:
            part, sorted_hashes = part.sorted_by_hash(context)
            offsets.append(part.offsets[1:] + ids.size)
            ids.append(part.ids)
            bounds.append(part.words.bounds[1:] + text.size)
            text.append(part.words.text[: part.words.bounds[-1]])
            counts.append(part.words.counts)
            hashes.append(sorted_hashes)
            self._first_tokens.append(ids.size)
            self._first_words.append(counts.size)
            del part  # frees its memory before the next part is read
        text.append(np.zeros(intern.SLACK))
        self._ids, self.offsets, self._hashes = ids.finish(), offsets.finish(), hashes.finish()
        self._words = Tally(text.finish(), bounds.finish(), counts.finish())
        self._budget = context.budget

    def shards(self) -> Iterator[Tally]:
        """Yield the total count of every word, in shards that fit in a third of the budget."""
        n_words = len(self._words.counts)
        size = costs.reading(n_words, len(self._words.text))
        n_shards = math.ceil(max(3 * size / self._budget.usable, n_words / tuning.MAX_BATCH))
        cuts = [
            start + np.array(shard_bounds(self._hashes[start:stop], n_shards))
            for start, stop in pairwise(self._first_words)
        ]
        for shard in range(n_shards):
            yield total(self._words.view(cut[shard], cut[shard + 1]) for cut in cuts)

    def encode(self, vocabulary: Vocabulary, context: Context) -> tuple[Ids, Integers]:
        """Give each token its id in a vocabulary. Return the ids and offsets of all the parts."""
        for tokens, words in zip(
            pairwise(self._first_tokens), pairwise(self._first_words), strict=True
        ):
            ids = self._ids[slice(*tokens)]
            Part(ids, self.offsets, self._words.view(*words)).encode(vocabulary, context)
        return self._ids, self.offsets
