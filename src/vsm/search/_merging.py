"""Decides which segments to merge, and merges them.

Only neighbours are merged, so the documents keep their order. Each segment is kept more than twice
as large as the next. An index then has few segments, and a document is copied only each time that
its segment has grown by half.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from vsm import _labels
from vsm._base.arrays import is_mapped, offsets_of
from vsm._base.types import Array, Packed
from vsm._labels import metadata as _metadata
from vsm._native import intern
from vsm._native.postings import Merger, Postings
from vsm._runtime import parallel, tuning
from vsm._runtime.budget import UNLIMITED, Budget
from vsm.search._segment import LiveSegment, Segment

# A segment is written again once it has lost one document in this many.
_REMOVED_SHARE = 4


def balanced(parts: Sequence[LiveSegment], budget: Budget) -> list[LiveSegment]:
    """Merge the segments that have become too small, or that have lost too many documents."""
    groups: list[list[LiveSegment]] = []
    for part in filter(lambda part: part.size, parts):
        groups.append([part])
        while len(groups) > 1 and _should_join(*groups[-2:]):
            groups[-2:] = [groups[-2] + groups[-1]]
    return [
        group[0]
        if len(group) == 1 and _REMOVED_SHARE * len(group[0].removed) < group[0].segment.size
        else LiveSegment.of(merged(group, budget))
        for group in groups
    ]


def _should_join(first: list[LiveSegment], second: list[LiveSegment]) -> bool:
    first_size, second_size = (sum(p.n_tokens + p.size for p in group) for group in (first, second))
    is_small = first_size <= max(2 * second_size, tuning.SMALL_SEGMENT)
    return is_small and sum(part.size for part in first + second) <= tuning.SEGMENT_DOCUMENTS


def compacted(parts: Sequence[LiveSegment], budget: Budget) -> Iterator[Segment]:
    """Yield the documents in as few segments as will hold them, without the removed ones."""
    groups: list[list[LiveSegment]] = []
    room = 0
    for part in parts:
        if part.size > room:
            groups.append([])
            room = tuning.SEGMENT_DOCUMENTS
        groups[-1].append(part)
        room -= part.size
    for first, *others in groups:
        yield merged([first, *others], budget) if others or len(first.removed) else first.segment


def merged(parts: list[LiveSegment], budget: Budget) -> Segment:
    """Return one segment of the documents that remain in these parts."""
    budget = _place_for(parts, budget)
    names = _labels.concatenated([part.names() for part in parts])
    texts = None if parts[0].segment.texts is None else _texts(parts, budget)
    metadata = _metadata.concatenate([part.metadata() for part in parts])
    return Segment(_postings(parts, budget), names, texts, metadata)


def _place_for(parts: list[LiveSegment], budget: Budget) -> Budget:
    """Merge into scratch files if much of the input is on disk, since it may not fit in memory."""
    on_disk = sum(p.n_tokens + p.size for p in parts if is_mapped(p.segment.arrays.lengths))
    return replace(budget, size=0) if on_disk > tuning.GRAIN else UNLIMITED


def _postings(parts: list[LiveSegment], budget: Budget) -> Postings:
    numbers = budget.empty(sum(part.segment.size for part in parts), np.int32)
    lengths = budget.empty(sum(part.size for part in parts), np.uint32)
    sources, first = [], 0
    for part in parts:
        new, numbers = numbers[: part.segment.size], numbers[part.segment.size :]
        sources.append((part.segment.checked(), new))
        new[part.removed], new[part.numbers()] = -1, np.arange(first, first + part.size)
        lengths[first : first + part.size] = part.kept(part.segment.arrays.lengths)
        first += part.size

    def room(array: int, width: int = 1) -> Array:
        inputs = [postings.arrays[array] for postings, _ in sources]
        return budget.empty(width * sum(map(len, inputs)), inputs[0].dtype)

    text, bounds, starts, entries, large = *map(room, range(4)), room(4, 2).reshape(-1, 2)
    merger = Merger(sources, text, bounds, starts, entries, large)
    while merger.advance(16 * tuning.GRAIN):  # Ctrl-C works between the steps
        pass
    bounds, starts = bounds[: merger.n_words + 1], starts[: merger.n_words + 1]
    text, entries, large = text[: bounds[-1]], entries[: starts[-1]], large[: merger.n_large]
    return Postings(text, bounds, starts, entries, large, lengths)


def _texts(parts: list[LiveSegment], budget: Budget) -> Packed:
    sources = [(part, part.segment.texts) for part in parts if part.segment.texts is not None]
    text = budget.growing(np.uint8, sum(int(bounds[-1]) for _, (_, bounds) in sources))
    ends = budget.growing(np.int64, sum(part.size for part in parts) + 1)
    ends.append(np.zeros(1))
    for part, (old_text, bounds) in sources:
        kept = part.numbers()
        for span in parallel.ranges(offsets_of(part.kept(np.diff(bounds)))):
            piece, piece_bounds = intern.take(old_text, bounds, kept[span])
            ends.append(piece_bounds[1:] + text.size)
            text.append(piece[: piece_bounds[-1]])
    return text.finish(), ends.finish()
