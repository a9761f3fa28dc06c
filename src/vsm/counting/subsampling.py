"""Drops tokens of frequent words at random before windows are counted, and closes the gaps."""

from collections.abc import Iterator

import numpy as np

from vsm import _core
from vsm._base.types import Ids, Integers
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm.matrix.provenance import Windows


def subsampled(
    ids: Ids, offsets: Integers, first: int, counts: Integers, options: Windows, context: Context
) -> tuple[Ids, Integers]:
    """Return the ids and the offsets after `options.subsample` and `options.close_gaps`.

    With the threshold t, a token of a word with relative frequency f is kept with probability
    min(1, √(t / f)) (Mikolov et al., 2013). `counts` are the words' counts in the whole corpus,
    and `first` is the position of ids[0] in it.
    """
    threshold, close = options.subsample, options.close_gaps
    if threshold is None and not close:
        return ids, offsets
    chances = None
    if threshold is not None:
        chances = np.minimum(1, np.sqrt(threshold * counts.sum() / np.maximum(counts, 1)))

    def sample(task: tuple[slice, slice]) -> tuple[Ids, Integers]:
        span, documents = task
        kept, ends = np.empty(span.stop - span.start, np.int32), offsets[documents] - span.start
        position = first + span.start
        size = _core.subsample(ids[span], chances, options.seed, position, close, kept, ends)
        return kept[:size], ends

    new_ids = context.budget.growing(np.int32, len(ids))
    new_offsets = context.budget.growing(np.int64, len(offsets))
    new_offsets.append(offsets[: np.searchsorted(offsets, 0, "right")])
    for kept, ends in context.map(sample, _tasks(offsets, len(ids))):
        new_offsets.append(ends + new_ids.size)
        new_ids.append(kept)
    return new_ids.finish(), new_offsets.finish()


def _tasks(offsets: Integers, n_tokens: int) -> Iterator[tuple[slice, slice]]:
    """Yield short spans of tokens, each with a short range of the offsets that end in it."""
    for span in parallel.spans(n_tokens):
        low, high = np.searchsorted(offsets, [span.start, span.stop], "right").tolist()
        start = span.start
        for documents in parallel.pieces(slice(low, high), tuning.GRAIN):
            stop = span.stop if documents.stop == high else int(offsets[documents.stop - 1])
            yield slice(start, stop), documents
            start = stop
