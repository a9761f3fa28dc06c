"""A corpus read within a memory budget.

It goes in batches. Each is an ordinary Draft, whose ids and words move to scratch files when it
has filled the budget. So an endless tail of rare words costs disk alone, and every count is exact.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from vsm import _core, _labels
from vsm._base.types import Ids, Integers
from vsm._labels import Vocabulary
from vsm._native import intern
from vsm._runtime import costs, tuning
from vsm._runtime.context import Context
from vsm.text import parts as _draft
from vsm.text import tally as _tally
from vsm.text.tally import Tally


class Batches:
    """Documents whose ids are numbered batch by batch."""

    def __init__(self, drafts: Iterable[_draft.Draft], context: Context) -> None:
        self._context, self._ids = context, context.budget.spill(np.int32)
        types = np.int64, np.uint8, np.int64, np.int64, np.uint32
        offsets, text, bounds, counts, hashes = map(context.budget.spill, types)
        for start in (offsets, bounds):
            start.append(np.zeros(1))
        self._tokens, self._words = [0], [0]  # where each batch starts
        for draft in drafts:
            tally = draft.tally()
            order, sorted_hashes = tally.by_hash()
            ids, ends = draft.settle(_draft.numbering(order, len(tally.counts)), context)
            tally = tally.take(order)
            offsets.append(ends[1:] + self._ids.size)
            self._ids.append(ids)
            bounds.append(tally.bounds[1:] + text.size)
            text.append(tally.text[: tally.bounds[-1]])
            counts.append(tally.counts)
            hashes.append(sorted_hashes)
            self._tokens.append(self._ids.size)
            self._words.append(counts.size)
            del draft, tally, ids  # or they would last while the next batch grows
        text.append(np.zeros(intern.SLACK))
        self._offsets, self._hashes = offsets.finish(), hashes.finish()
        self._all = Tally(text.finish(), bounds.finish(), counts.finish())

    @property
    def n_documents(self) -> int:
        """How many documents were read."""
        return len(self._offsets) - 1

    def _part(self, start: int, stop: int) -> Tally:
        text, bounds, counts = self._all
        return Tally(text, bounds[start : stop + 1], counts[start:stop])

    def _shards(self) -> Iterator[Tally]:
        """Yield the totals of all words, as many at a time as a third of the budget holds."""
        size = costs.reading(len(self._all.counts), len(self._all.text))
        n_shards = math.ceil(3 * size / self._context.budget.usable)
        for number in range(n_shards):
            spans = (
                (start, _tally.shard(self._hashes[start:stop], number, n_shards))
                for start, stop in pairwise(self._words)
            )
            yield _tally.total(self._part(at + span.start, at + span.stop) for at, span in spans)

    def learn(self, min_count: int, max_words: int | None) -> tuple[Vocabulary, bool]:
        """Return the vocabulary, and whether it leaves out any word."""
        kept, highest, n_seen, n_kept, n_bytes = _tally.total([]), 0, 0, 0, 0
        budget = self._context.budget
        for shard in self._shards():
            highest, n_seen = max(highest, shard.counts.max(initial=0)), n_seen + len(shard.counts)
            best = shard.best(min_count, max_words)
            n_kept, n_bytes = n_kept + len(best.counts), n_bytes + int(best.bounds[-1])
            n_words = min(n_kept, max_words or n_kept)
            size = n_words, n_bytes * n_words // max(n_kept, 1)
            del shard
            # Past the budget, words are only counted, so that the refusal can say what would do.
            if costs.vocabulary(*size) <= budget.usable:
                kept = _tally.total([kept, best]).best(min_count, max_words)
        _tally.check_some_remain(highest, min_count)
        if budget.check_later_stages:
            budget.check_later_stages(n_words)
        costs.require_vocabulary(budget, *size)
        return kept.vocabulary(), len(kept.counts) < n_seen

    def encode(self, vocabulary: Vocabulary, context: Context) -> tuple[Ids, Integers]:
        """Give the tokens their ids in a vocabulary. Return them, and the offsets."""
        for (first, last), words in zip(pairwise(self._tokens), pairwise(self._words), strict=True):
            final = _labels.look_up(vocabulary, self._part(*words).words)
            for start in range(first, last, tuning.GRAIN):
                span = slice(start, min(start + tuning.GRAIN, last))
                ids = self._ids[span]
                _core.renumber(ids, final)
                self._ids[span] = ids
        return self._ids.finish(), self._offsets
