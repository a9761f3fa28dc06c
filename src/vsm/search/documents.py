"""The documents of an Index at one moment.

A document's position is its place among the documents that remain. Its slot is its place among
all the documents of the segments, the removed ones included. Only this package's kernels see slots.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import TypeAlias

import numpy as np
import scipy.sparse

from vsm._native import intern, maxscore
from vsm._support import labels, sparse, tuning
from vsm._support import metadata as _metadata
from vsm._support.budget import UNLIMITED, Budget
from vsm._support.labels import Labels, UnknownLabel
from vsm._support.metadata import Metadata
from vsm._support.parallel import lazy
from vsm._support.types import Array, Ids, Integers, Label, Packed
from vsm.matrix import Matrix, Provenance, unchecked_matrix
from vsm.search import segments
from vsm.search.segments import LiveSegment, Segment
from vsm.vectors.items import Found

Hits: TypeAlias = list[tuple[Label, float]]

COUNTS = Provenance(counts="term-document", words="rows")


class Documents:
    """Segments in the order in which their documents were added. A change makes a new object."""

    def __init__(
        self, parts: Sequence[LiveSegment], has_texts: bool, columns: Metadata | None = None
    ) -> None:
        self.parts, self.has_texts = tuple(parts), has_texts
        self.first_slots = [0, *accumulate(part.segment.size for part in parts)]
        self.first_positions = [0, *accumulate(part.size for part in parts)]
        if columns is not None:
            self.columns = columns

    @classmethod
    def of(cls, segments: Iterable[Segment], has_texts: bool) -> "Documents":
        """Return all the documents of some segments."""
        return cls(list(map(LiveSegment.of, segments)), has_texts)

    @classmethod
    def empty(cls, columns: Iterable[str], has_texts: bool) -> "Documents":
        """Return no documents, with some columns of metadata that have no type yet."""
        return cls([], has_texts, Metadata({name: np.zeros(0, object) for name in columns}, 0))

    def __len__(self) -> int:
        return self.first_positions[-1]

    def changed(self, removed: Integers, added: "Documents", budget: Budget) -> "Documents":
        """Remove the documents at some sorted positions, and add others at the end."""
        parts = [*self.parts, *added.parts]
        for i, _, documents in self.split(removed):
            parts[i] = parts[i].without(documents)
        kept = self if len(removed) < len(self) else Documents.empty(self.columns, self.has_texts)
        # This refuses a column that cannot be joined, before any merging.
        columns = _sample([kept.columns, added.columns] if len(added) else [kept.columns])
        return Documents(segments.balanced(parts, budget, False), self.has_texts, columns)

    def compacted(self, budget: Budget) -> "Documents":
        """Return the documents in as few segments as will hold them, without the removed ones."""
        return Documents(segments.balanced(self.parts, budget, True), self.has_texts, self.columns)

    # ---- Positions, slots and names

    @lazy
    def _removed(self) -> Integers:
        """The slots of the removed documents."""
        slots = (part.removed + first for part, first in zip(self.parts, self.first_slots))  # noqa: B905
        return np.concatenate([np.zeros(0, np.int64), *slots])

    @lazy
    def _gaps(self) -> Integers:
        """For each removed document, the position of the next one that remains."""
        return self._removed - np.arange(len(self._removed))

    def slots(self, positions: Integers) -> Integers:
        """Return the slots of the documents at these positions."""
        return positions + self._gaps.searchsorted(positions, "right")

    def positions(self, slots: Integers) -> Integers:
        """Return the positions of the documents in these slots."""
        return slots - self._removed.searchsorted(slots)

    def split(self, positions: Integers) -> Iterator[tuple[int, Array | slice, Integers]]:
        """For each part that has some of these positions, yield which, and their numbers in it."""
        if not len(positions):
            return
        slots = self.slots(positions)
        if len(self.parts) == 1:
            yield 0, slice(None), slots
            return
        owners = np.searchsorted(self.first_slots, slots, "right") - 1
        for i in np.bincount(owners).nonzero()[0].tolist():
            chosen = (owners == i).nonzero()[0]
            yield i, chosen, slots[chosen] - self.first_slots[i]

    def locate(self, position: int) -> tuple[int, int]:
        """Return which part has the document at a position, and the document's number in it."""
        ((i, _, documents),) = self.split(np.array([position], np.int64))
        return i, int(documents[0])

    @lazy
    def names(self) -> Labels:
        """The name of the document at each position."""
        return labels.concatenated([part.names() for part in self.parts])

    def names_at(self, positions: Integers) -> list[Label]:
        """Return the names of the documents at some positions, without listing all the others."""
        if len(self.parts) == 1:
            return self.parts[0].segment.names_of(self.slots(positions))
        names = np.empty(len(positions), object)
        for i, chosen, documents in self.split(positions):
            names[chosen] = np.array(self.parts[i].segment.names_of(documents), object)
        return list(names.tolist())

    def hits(self, found: Found) -> list[Hits]:
        """Return each query's hits, given their positions."""
        return maxscore.list_hits(self.names_at(found.indices), found.scores, found.offsets)

    def find(self, names: Labels) -> Integers:
        """Return the position of the document with each name, or -1."""
        positions = np.full(len(names), -1, np.int64)
        for part, first in zip(self.parts, self.first_positions, strict=False):
            documents = labels.find(part.segment.names, names)
            if len(chosen := (documents >= 0).nonzero()[0]):
                documents = documents[chosen]
                before = part.removed.searchsorted(documents)
                remains = part.removed.searchsorted(documents, "right") == before
                positions[chosen[remains]] = (first + documents - before)[remains]
        return positions

    def check_kind(self, names: Labels) -> None:
        """Refuse integers if the documents are named by strings, and the reverse."""
        if len(self) and len(names):
            known = self.parts[0].segment.names
            if bool(known._packed) != bool(names._packed):
                raise TypeError(
                    f"the names in this Index are like {known[0]!r}, not like {names[0]!r}"
                )

    def position(self, name: Label) -> int:
        """Return the position of the document with a name, or -1. Any object may be asked for."""
        try:
            return int(self.find(Labels([name]))[0])
        except TypeError:  # it is neither a string nor an integer
            return -1

    def index(self, name: Label) -> int:
        """Return the position of the document with a name, or raise a KeyError."""
        if (position := self.position(name)) < 0:
            raise UnknownLabel(name, self.names)
        return position

    # ---- What the documents hold

    @lazy
    def columns(self) -> Metadata:
        """A value from each column of the metadata, which shows the column's type."""
        return _sample([part.segment.metadata for part in self.parts])

    @lazy
    def metadata(self) -> Metadata:
        """The metadata of the document at each position."""
        return self.with_all_columns([part.metadata() for part in self.parts])

    def metadata_at(self, positions: Integers) -> Metadata:
        """Return the metadata at some positions, with missing values where a position is -1."""
        order = np.argsort(positions)
        known = positions[order][np.count_nonzero(positions < 0) :]
        pieces = [Metadata({}, len(positions) - len(known))]
        for i, _, documents in self.split(known):
            pieces.append(_metadata.take(self.parts[i].segment.metadata, documents))
        return _metadata.take(_metadata.concatenate(pieces), np.argsort(order))

    def with_all_columns(self, pieces: list[Metadata]) -> Metadata:
        """Join metadata, with missing values in the columns that only other documents have."""
        return _metadata.concatenate([_metadata.take(self.columns, np.zeros(0, int)), *pieces])

    @property
    def mean_length(self) -> float:
        """The mean number of tokens in a document."""
        return max(sum(part.n_tokens for part in self.parts), 0) / (len(self) or 1)

    def lengths(self) -> Integers:
        """Return the number of tokens in the document at each position."""
        lengths = (part.kept(part.segment.arrays.lengths) for part in self.parts)
        return np.concatenate([np.zeros(0, np.int64), *lengths])

    def look_up(self, words: Packed) -> tuple[list[Ids], Integers]:
        """Return the words' ids in each part, and the number of documents that have each word."""
        ids = [part.segment.find(words) for part in self.parts]
        frequencies, level = np.zeros(len(words[1]) - 1, np.int64), tuning.VECTOR_LEVEL
        for (segment, _, removed, bits), found in zip(self.parts, ids, strict=True):
            segment.postings.add_frequencies(found, removed, bits, frequencies, level)
        return ids, frequencies

    def frequencies(self, words: list[str]) -> Integers:
        """Return the number of documents that have each word."""
        return self.look_up(intern.pack(words))[1]

    def n_words(self) -> int:
        """Return the number of distinct words."""
        if len(self.parts) <= 1 and not len(self._removed):
            return sum(part.segment.postings.n_words for part in self.parts)
        return len(self.counts().rows)

    def counts(self) -> Matrix:
        """Return the words × documents counts as `term_document` would. There must be documents."""
        table, pieces = intern.WordTable(), []
        for segment, *_ in self.compacted(UNLIMITED).parts:
            counts, text = segment.counts(), np.pad(segment.arrays.text, (0, intern.SLACK))
            ids = table.look_up(text, segment.arrays.bounds, add=True)
            table.counts[ids] += counts.sum(axis=1, dtype=np.int64)
            pieces.append((counts, ids, segment.size))
        totals = table.counts
        order = labels.ranked(table.packed(), totals, 1) if table.size else np.zeros(0, np.int32)
        ranks, blocks = np.argsort(order), []
        for counts, ids, size in pieces:
            block = sparse.placed(counts, ranks[ids], np.arange(size), (table.size, size))
            blocks.append(sparse.in_layout(block, "csc"))
        values = sparse.canonical_in_place(scipy.sparse.hstack(blocks, "csc"))
        words = labels.from_packed(intern.take(*table.packed(), order))
        return unchecked_matrix(values, labels.Vocabulary(words, totals[order]), self.names, COUNTS)


def _sample(pieces: list[Metadata]) -> Metadata:
    """Join metadata, and return the one value of each column that best shows what it can join.

    That is a value which is not missing, and among integers and times the one furthest from 0.
    """
    columns, joined = {}, _metadata.concatenate(pieces)
    if not any(map(len, joined.values())):
        return joined
    for name, column in joined.items():
        strength = ~_metadata.missing(column)
        if column.dtype.kind in "iMm":
            strength = np.where(strength, np.abs(column.view(np.int64)), -1)
        columns[name] = column[[strength.argmax()]]
    return Metadata(columns, 1)
