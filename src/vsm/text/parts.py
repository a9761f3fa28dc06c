"""From the tallied parts of a corpus to its vocabulary and its token ids.

Every Corpus is built in three steps: tally each part (`scanning`), choose the words (`Choice`),
and encode each part. In memory there is one part. Under a memory budget there are several, in
scratch files (`ScratchParts`). On a cluster, each partition is a part.

A large corpus is added up in shards, which divide the words by a hash of their spelling. All
counts of one word are in the same shard, so no table ever has to hold every distinct word.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vsm import _core
from vsm._native import intern
from vsm._support import budget as _budget
from vsm._support import labels, parallel, tuning
from vsm._support.budget import Budget
from vsm._support.labels import Vocabulary
from vsm._support.parallel import Context
from vsm._support.types import Array, Ids, Integers, Label, Packed

_N_HASHES = 1 << 32
MAX_ID = 2**31 - 64  # the kernels put a few ids of their own above the vocabulary's
# The id of a token that is deleted, such as a stop word. A token outside the vocabulary gets -1
# instead, and keeps its place.
REMOVED = -2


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
        tables = [(ranges, follow(new_ids, places)) for ranges, places in self.numberings]
        tasks = [
            (ranges[group], table)
            for ranges, table in tables or [(parallel.spans(len(self.ids)), new_ids)]
            for group in parallel.spans(len(ranges), 8)
        ]

        def renumber(task: tuple[list[slice], Ids]) -> None:
            for span in task[0]:
                _core.renumber(self.ids[span], task[1])

        context.run(renumber, tasks)
        if any((table == REMOVED).any() for _, table in tables):
            return without_removed(self.ids, self.offsets, len(self.ids))
        return self.ids, self.offsets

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


def without_removed(ids: Ids, offsets: Integers, end: int) -> tuple[Ids, Integers]:
    """Delete the REMOVED ids, and all from `end` on, in place. Return the ids and new offsets."""
    offsets = np.append(offsets, end)
    _core.remove_id(ids, offsets, REMOVED)
    ids.resize(offsets[-1], refcheck=False)
    return ids, offsets[:-1]


def inverse(places: Array, size: int) -> Ids:
    """Return an array of `size` ids that holds i at places[i], and -1 everywhere else."""
    ids = np.full(size, -1, np.int32)
    ids[places] = np.arange(len(places))
    return ids


def sorted_words(words: Packed, used: Array) -> tuple[Packed, Ids]:
    """Return the words that a mask marks, in sorted order, and the new id of each word or -1."""
    order = np.flatnonzero(used).astype(np.int32)
    intern.sort(*words, order)
    return intern.take(*words, order), inverse(order, len(used))


def follow(new_ids: Ids, ids: Ids) -> Ids:
    """Return new_ids[ids], except that REMOVED stays REMOVED."""
    return np.where(ids == REMOVED, ids, new_ids.take(ids, mode="clip"))


def count_ids(ids: Ids, n_words: int) -> Integers:
    """Return how often each id occurs. The id -1 is not counted."""
    counts = np.zeros(n_words + 1, np.int64)
    for span in parallel.spans(len(ids), 256 * tuning.GRAIN):  # Ctrl-C works between spans
        _core.count_ids(ids[span], counts, 1)
    return counts[1:]


class ScratchParts:
    """Parts that are stored end to end in memory-mapped files.

    Each part's ids and words go to disk as soon as it has filled the budget. Any number of rare
    words therefore costs only disk space, and every count is still exact.
    """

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
        size = _budget.reading_cost(n_words, len(self._words.text))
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


@dataclass(frozen=True)
class Choice:
    """The options that decide which words get an id."""

    min_count: int
    max_words: int | None
    given: Vocabulary | None

    @classmethod
    def of(cls, min_count: int, max_words: int | None, words: Iterable[str] | None) -> "Choice":
        """Check the arguments of a public call, before any text is read."""
        choice = cls(*labels.checked_limits(min_count, max_words), as_vocabulary(words))
        if choice.given is not None:
            if choice.min_count > 1 or max_words is not None:
                raise ValueError(
                    "a given vocabulary is never changed, so min_count and max_words do not "
                    "apply; pass vocabulary.prune(...)"
                )
            if not choice.given._packed:
                raise TypeError("the vocabulary must hold strings; for ids, use Corpus.from_ids")
        return choice

    def shortlist(self, shard: Tally) -> tuple[Tally, int, int]:
        """Drop the words of a shard that cannot enter the vocabulary, whatever the others hold.

        Also return the whole shard's number of distinct words, and its highest count.
        """
        if self.given is None:
            kept = self._best(shard)
        else:
            kept = shard.take(np.flatnonzero(self.given._table.look_up(*shard.words) >= 0))
        return kept, int(np.count_nonzero(shard.counts)), shard.counts.max(initial=0)

    def vocabulary(
        self, shortlists: Iterable[tuple[Tally, int, int]], budget: Budget
    ) -> tuple[Vocabulary, bool]:
        """Return the vocabulary with its counts, and whether rare words were left out of it."""
        if self.given is not None:
            counts = np.zeros(len(self.given), np.int64)
            for words, _, _ in shortlists:
                counts[self.given._table.look_up(*words.words)] = words.counts
            return Vocabulary(self.given, counts), False

        kept: list[Tally] = []
        highest_count = n_distinct = n_listed = listed_bytes = 0
        for words, n_in_shard, highest_in_shard in shortlists:
            highest_count = max(highest_count, highest_in_shard)
            n_distinct += n_in_shard
            n_listed += len(words.counts)
            listed_bytes += int(words.bounds[-1])
            n_words = min(n_listed, self.max_words or n_listed)
            n_bytes = listed_bytes * n_words // max(n_listed, 1)
            # Once the budget is exceeded, the words are dropped but the loop goes on, so that the
            # error can name a budget that is large enough for all of them.
            if _budget.vocabulary_cost(n_words, n_bytes) <= budget.usable:
                kept.append(words)
                if self.max_words and budget.limited:
                    kept = [self._best(total(kept))]
        if not highest_count:
            raise ValueError("the documents hold no words, or only stop words")
        labels.frequent(np.array([highest_count]), self.min_count)
        if budget.check_later_stages:
            budget.check_later_stages(n_words)
        _budget.require_vocabulary(budget, n_words, n_bytes)
        best = kept[0] if len(kept) == 1 else self._best(total(kept))
        return Vocabulary(labels.from_packed(best.words), best.counts), n_words < n_distinct

    def _best(self, tally: Tally) -> Tally:
        """Return the words within the limits, by descending count and then by code point."""
        min_count = max(self.min_count, 1)
        if tally.counts.max(initial=0) < min_count:
            return tally.take(np.zeros(0, int))
        return tally.take(labels.ranked(tally.words, tally.counts, min_count)[: self.max_words])


def as_vocabulary(words: Iterable[Label] | None) -> Vocabulary | None:
    """Check a user's vocabulary."""
    if words is None:
        return None
    vocabulary = words if isinstance(words, Vocabulary) else Vocabulary(words)
    if not 0 < len(vocabulary) <= MAX_ID:
        raise ValueError(f"a vocabulary must have from 1 to {MAX_ID:,} words")
    return vocabulary
