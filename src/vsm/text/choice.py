"""Chooses the vocabulary from the total counts of the words."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from vsm import _labels
from vsm._base.types import Label
from vsm._labels import Vocabulary
from vsm._runtime import costs
from vsm._runtime.budget import Budget
from vsm.text.sources import MAX_ID
from vsm.text.tally import Tally, total


@dataclass(frozen=True)
class Choice:
    """The options that decide which words get an id."""

    min_count: int
    max_words: int | None
    given: Vocabulary | None

    @classmethod
    def of(cls, min_count: int, max_words: int | None, words: Iterable[str] | None) -> "Choice":
        """Check the arguments of a public call, before any text is read."""
        choice = cls(*_labels.checked_limits(min_count, max_words), as_vocabulary(words))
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
            if costs.vocabulary(n_words, n_bytes) <= budget.usable:
                kept.append(words)
                if self.max_words and budget.limited:
                    kept = [self._best(total(kept))]
        if not highest_count:
            raise ValueError("the documents hold no words, or only stop words")
        _labels.frequent(np.array([highest_count]), self.min_count)
        if budget.check_later_stages:
            budget.check_later_stages(n_words)
        costs.require_vocabulary(budget, n_words, n_bytes)
        best = kept[0] if len(kept) == 1 else self._best(total(kept))
        return Vocabulary(_labels.from_packed(best.words), best.counts), n_words < n_distinct

    def _best(self, tally: Tally) -> Tally:
        """Return the words within the limits, by descending count and then by code point."""
        min_count = max(self.min_count, 1)
        if tally.counts.max(initial=0) < min_count:
            return tally.take(np.zeros(0, int))
        return tally.take(_labels.ranked(tally.words, tally.counts, min_count)[: self.max_words])


def as_vocabulary(words: Iterable[Label] | None) -> Vocabulary | None:
    """Check a user's vocabulary."""
    if words is None:
        return None
    vocabulary = words if isinstance(words, Vocabulary) else Vocabulary(words)
    if not 0 < len(vocabulary) <= MAX_ID:
        raise ValueError(f"a vocabulary must have from 1 to {MAX_ID:,} words")
    return vocabulary
