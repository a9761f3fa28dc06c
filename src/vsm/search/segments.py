"""Segments, which hold the postings of consecutive documents, and how they are merged.

A segment has raw counts and never changes. A removed document is only marked, until the next merge.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from vsm import _core
from vsm._native import intern
from vsm._native.maxscore import Impacts
from vsm._native.postings import ENTRY_COUNT, ENTRY_SHIFT, Merger, Postings
from vsm._support import labels, parallel, sparse, tuning
from vsm._support import metadata as _metadata
from vsm._support.arrays import is_mapped, offsets_of, restored, take_runs
from vsm._support.budget import UNLIMITED, Budget
from vsm._support.labels import Labels
from vsm._support.metadata import Metadata
from vsm._support.parallel import Cache
from vsm._support.types import Array, Ids, Integers, Label, Packed, Sequences, Sparse

_REMOVED_SHARE = 4  # a segment is written again once it has lost one document in this many

_Runs: TypeAlias = tuple[Array, Integers]  # values, and the offsets of each document among them


class Arrays(NamedTuple):
    """What Postings are made of. `vsm._native.postings` explains the layout."""

    text: Array  # the words, packed and sorted
    bounds: Integers
    starts: Integers
    entries: Array
    large: Integers
    lengths: Array  # the number of tokens in each document

    @classmethod
    def of(cls, words: Packed, counts: Sparse, lengths: Array) -> "Arrays":
        """Lay out the canonical CSR counts of sorted words × documents."""
        entries = counts.indices.astype(np.uint32) << ENTRY_SHIFT
        entries |= np.minimum(counts.data, ENTRY_COUNT).astype(np.uint32)
        places = np.flatnonzero(counts.data > ENTRY_COUNT)
        large = np.column_stack([places, counts.data[places].astype(np.int64)])
        starts = counts.indptr.astype(np.int64)
        return cls(*words, starts, entries, large, lengths.astype(np.uint32))

    def counts(self) -> Sparse:
        """Return the counts as a CSR array of words × documents."""
        _, _, starts, entries, large, lengths = self
        dtype = np.int32 if large[:, 1].max(initial=0) < 2**31 else np.int64
        counts = (entries & ENTRY_COUNT).astype(dtype)
        counts[large[:, 0]] = large[:, 1]
        documents = (entries >> ENTRY_SHIFT).view(np.int32)
        return sparse.assemble(counts, documents, starts, (len(starts) - 1, len(lengths)), "csr")


class Segment:
    """Documents that are numbered from 0. There is at least one."""

    def __init__(
        self,
        postings: Postings,
        names: Labels,
        texts: Packed | None,
        metadata: Metadata,
        sequences: Sequences | None = None,
    ) -> None:
        self.names, self.metadata = names, metadata
        self.sequences: Sequences | None = restored(sequences)
        self.has_sequences = sequences is not None
        self.texts: Packed | None = restored(texts)
        self._hold(postings, int(postings.arrays[-1].sum(dtype=np.int64)))

    def _hold(self, postings: Postings, n_tokens: int) -> None:
        self.postings, self.arrays = postings, Arrays(*postings.arrays)
        self.size, self.n_tokens = postings.n_documents, n_tokens
        self.derived = Cache()  # what filters and `words_of` have computed from the documents
        self.bm25: dict[tuple[float, float], Impacts] = {}  # by k1 and b

    def checked(self) -> Postings:
        """Return the postings, for code that reads all of them."""
        return self.postings

    def find(self, words: Packed) -> Ids:
        """Return each word's id, or a negative number. The postings may be read at these ids."""
        return self.postings.find(*words)

    def names_of(self, documents: Integers) -> list[Label]:
        """Return the names of these documents."""
        if self.names._is_positional:
            return list(documents.tolist())
        return list(self.names._take(documents))

    def text(self, document: int) -> str:
        """Return a document's text. The segment must hold texts."""
        assert self.texts is not None
        return intern.unpack(self.texts[0], self.texts[1][document : document + 2])[0]

    def sequence(self, document: int) -> Ids:
        """Return the ids of a document's words, in order. The segment must hold sequences."""
        assert self.sequences is not None
        ids, offsets = self.sequences
        return ids[offsets[document] : offsets[document + 1]]

    def counts(self) -> Sparse:
        """Return the counts as a CSR array of words × documents."""
        return Arrays(*self.checked().arrays).counts()

    def by_document(self) -> Sparse:
        """Return the counts as CSR documents × words. The first call transposes the postings."""
        counts = self.derived.get("counts", lambda: sparse.in_layout(self.counts(), "csc"))
        return sparse.transposed(counts)

    def words_of(self, document: int) -> dict[str, int]:
        """Return a document's words and their counts."""
        counts = self.by_document()
        cells = slice(*counts.indptr[document : document + 2])
        ids = counts.indices[cells].astype(np.int32)
        words = intern.unpack(*intern.take(self.arrays.text, self.arrays.bounds, ids))
        return dict(zip(words, counts.data[cells].tolist(), strict=True))


class LiveSegment(NamedTuple):
    """A segment, without the documents that have been removed from it."""

    segment: Segment
    n_tokens: int
    removed: Integers  # sorted
    bits: Array | None  # the same documents as a bitmap, or None if there are none

    @classmethod
    def of(cls, segment: Segment) -> "LiveSegment":
        """Return all the documents of a segment."""
        return cls(segment, segment.n_tokens, np.zeros(0, np.int64), None)

    @property
    def size(self) -> int:
        """The number of documents that remain."""
        return self.segment.size - len(self.removed)

    def without(self, documents: Integers) -> "LiveSegment":
        """Remove more documents, which are given in order."""
        bits = _blank(self.segment.size) if self.bits is None else self.bits.copy()
        np.bitwise_or.at(bits, documents >> 5, (1 << (documents & 31)).astype(np.uint32))
        removed = np.insert(self.removed, self.removed.searchsorted(documents), documents)
        n_tokens = self.n_tokens - int(self.segment.arrays.lengths[documents].sum(dtype=np.int64))
        return LiveSegment(self.segment, n_tokens, removed, bits)

    def kept(self, values: Array) -> Array:
        """Take an array with a value for each of the segment's documents, and drop the removed."""
        return values if self.bits is None else np.delete(values, self.removed)

    def numbers(self) -> Ids:
        """Return the numbers of the documents that remain."""
        return self.kept(np.arange(self.segment.size, dtype=np.int32))

    def names(self) -> Labels:
        """Return the names of the documents that remain."""
        names = self.segment.names
        return names if self.bits is None else names._take(self.numbers())

    def metadata(self) -> Metadata:
        """Return the metadata of the documents that remain."""
        metadata = self.segment.metadata
        return metadata if self.bits is None else _metadata.take(metadata, self.numbers())

    def excluded(self, mask: Array) -> Array:
        """Return a bitmap of the documents that are removed, or that have a 0 in a mask.

        The mask has an entry for each document that remains.
        """
        if self.bits is not None:
            mask = np.insert(mask, self.removed - np.arange(len(self.removed)), 0)
        bits, packed = _blank(self.segment.size), np.packbits(mask, bitorder="little")
        bits.view(np.uint8)[: len(packed)] = packed
        return ~bits.view("<u4")


def _blank(n_documents: int) -> Array:
    return np.zeros(n_documents // 32 + 1, np.uint32)


def balanced(parts: Sequence[LiveSegment], budget: Budget, compact: bool) -> list[LiveSegment]:
    """Merge the segments that have become too small, or that have lost too many documents.

    Only neighbours are merged, so the documents keep their order. Each segment is kept more than
    twice as large as the next. An index then has few segments, and a document is copied only each
    time that its segment has grown by half.

    With `compact`, the result is as few segments as will hold the documents, and none is removed.
    """

    def should_join(first: list[LiveSegment], second: list[LiveSegment]) -> bool:
        is_due = compact or _cost(first) <= max(2 * _cost(second), tuning.SMALL_SEGMENT)
        return is_due and sum(part.size for part in first + second) <= tuning.SEGMENT_DOCUMENTS

    def can_stay(part: LiveSegment) -> bool:
        return _REMOVED_SHARE * len(part.removed) < (1 if compact else part.segment.size)

    groups: list[list[LiveSegment]] = []
    for part in filter(lambda part: part.size, parts):
        groups.append([part])
        while len(groups) > 1 and should_join(*groups[-2:]):
            groups[-2:] = [groups[-2] + groups[-1]]
    return [
        group[0] if len(group) == 1 and can_stay(*group) else LiveSegment.of(merged(group, budget))
        for group in groups
    ]


def _cost(parts: list[LiveSegment]) -> int:
    """Return the size of some parts for merging: their tokens and their documents."""
    return sum(part.n_tokens + part.size for part in parts)


def merged(parts: list[LiveSegment], budget: Budget) -> Segment:
    """Return one segment of the documents that remain in these parts."""
    # If much of the input is on disk, it may not fit in memory, so it goes to scratch files.
    on_disk = _cost([part for part in parts if is_mapped(part.segment.arrays.lengths)])
    budget = replace(budget, size=0) if on_disk > tuning.GRAIN else UNLIMITED
    names = labels.concatenated([part.names() for part in parts])
    metadata = _metadata.concatenate([part.metadata() for part in parts])
    postings, old = _postings(parts, budget), [part.segment for part in parts]
    texts = _joined(parts, [segment.texts for segment in old], [], budget)
    new_ids = [postings.find(*segment.arrays[:2]) for segment in old if segment.has_sequences]
    sequences = _joined(parts, [segment.sequences for segment in old], new_ids, budget)
    return Segment(postings, names, texts, metadata, sequences)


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


def _joined(
    parts: list[LiveSegment], runs: list[_Runs | None], new_ids: list[Ids], budget: Budget
) -> _Runs | None:
    """Join the remaining documents' texts, or their sequences with each part's new word ids.

    The result is None unless every part has them.
    """
    sources = [source for source in runs if source is not None]
    if len(sources) < len(parts):
        return None
    values = budget.growing(sources[0][0].dtype, sum(int(offsets[-1]) for _, offsets in sources))
    ends = budget.growing(np.int64, sum(part.size for part in parts) + 1)
    ends.append(np.zeros(1))
    for i, (old_values, offsets) in enumerate(sources):
        kept = parts[i].numbers()
        for span in parallel.ranges(offsets_of(parts[i].kept(np.diff(offsets)))):
            piece, piece_offsets = take_runs(old_values, offsets, kept[span])
            if new_ids:
                _core.renumber(piece, new_ids[i])
            ends.append(piece_offsets[1:] + values.size)
            values.append(piece)
    return values.finish(), ends.finish()
