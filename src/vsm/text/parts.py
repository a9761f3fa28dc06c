"""A part of a corpus that has been read and tallied, but whose tokens have no final ids yet.

Every Corpus is built in three steps: tally each part (`reading`), choose the words (`choice`), and
encode each part (here). In memory there is one part. Under a memory budget there are several, in
scratch files (`_scratch`). On a cluster, each partition is a part (`vsm.distributed`).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vsm import _core
from vsm._base.types import Array, Ids, Integers
from vsm._labels import Vocabulary
from vsm._native import intern
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm.text.tally import Tally

# The id of a token that is deleted, such as a stop word. A token outside the vocabulary gets -1
# instead, and keeps its place.
REMOVED = -2


class Part(NamedTuple):
    """Consecutive documents as provisional ids, with the tally of their words.

    Ids after the last offset are the start of a document that ends in a later part.
    """

    ids: Ids
    offsets: Integers
    words: Tally  # a word that was removed or respelled is still here, with a count of 0
    # Each thread numbered the words in its own way. For each thread, these are the ranges of tokens
    # that it wrote, and for each of its ids the word's position in `words`, or REMOVED. If there
    # are none, the ids are positions in `words`.
    numberings: Sequence[tuple[list[slice], Ids]] = ()

    def shards(self) -> list[Tally]:
        """Return the total counts. A part that is the whole corpus needs only one shard."""
        return [self.words]

    def renumber(self, new_ids: Ids, context: Context) -> tuple[Ids, Integers]:
        """Give each token new_ids[its word], and return the ids and offsets. This is in place."""
        ids, offsets = self.ids, self.offsets
        tables = [(ranges, follow(new_ids, places)) for ranges, places in self.numberings]
        tasks = [
            (ranges[group], table)
            for ranges, table in tables or [(parallel.spans(len(ids)), new_ids)]
            for group in parallel.spans(len(ranges), 8)
        ]

        def renumber(task: tuple[list[slice], Ids]) -> None:
            for span in task[0]:
                _core.renumber(ids[span], task[1])

        context.run(renumber, tasks)
        if any((table == REMOVED).any() for _, table in tables):
            offsets = np.append(offsets, len(ids))
            _core.remove_id(ids, offsets, REMOVED)
            ids.resize(offsets[-1], refcheck=False)
            offsets = offsets[:-1]
        return ids, offsets

    def encode(self, vocabulary: Vocabulary, context: Context) -> tuple[Ids, Integers]:
        """Give each token its id in a vocabulary, or -1. Like `renumber`, this is in place."""
        table = vocabulary._table  # built once, before the threads need it
        ranges = parallel.spans(len(self.words.counts), max(tuning.GRAIN // 16, 1))
        groups = [self.words.view(span.start, span.stop).words for span in ranges]
        found = context.map(lambda words: table.look_up(*words), groups)
        return self.renumber(np.concatenate([np.zeros(0, np.int32), *found]), context)

    def sorted_by_hash(self, context: Context) -> tuple["Part", Array]:
        """Return the part with its words in the order of their hashes, and those hashes.

        Each shard is then one range of the words. Like `renumber`, this changes the ids in place.
        """
        used = np.flatnonzero(self.words.counts)
        hashes = intern.hashes(*self.words.words)[used]
        order = np.argsort(hashes)
        tokens = self.renumber(inverse(used[order], len(self.words.counts)), context)
        return Part(*tokens, self.words.take(used[order])), hashes[order]


def inverse(places: Array, size: int) -> Ids:
    """Return an array of `size` ids that holds i at places[i], and -1 everywhere else."""
    ids = np.full(size, -1, np.int32)
    ids[places] = np.arange(len(places))
    return ids


def follow(new_ids: Ids, ids: Ids) -> Ids:
    """Return new_ids[ids], except that REMOVED stays REMOVED."""
    return np.where(ids == REMOVED, ids, new_ids.take(ids, mode="clip"))


def count_ids(ids: Ids, n_words: int) -> Integers:
    """Return how often each id occurs. The id -1 is not counted."""
    counts = np.zeros(n_words + 1, np.int64)
    for span in parallel.spans(len(ids), 256 * tuning.GRAIN):  # Ctrl-C works between spans
        _core.count_ids(ids[span], counts, 1)
    return counts[1:]
