"""A corpus on its way to final ids.

Each thread numbers words as it meets them, in a table of its own. Spelling, stemming, pruning
and ordering then act on the distinct words alone, and the tokens are renumbered once, at the end.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeAlias, TypeVar

import numpy as np

from vsm import _core, _labels
from vsm._base.arrays import Growing
from vsm._base.types import Array, Ids, Integers
from vsm._labels import Vocabulary
from vsm._native import intern, scan
from vsm._runtime import costs, parallel, tuning
from vsm._runtime.context import Context
from vsm._runtime.parallel import PerThread
from vsm.text import tally as _tally
from vsm.text.tally import Tally

_Chunk = TypeVar("_Chunk")
_Numbered: TypeAlias = tuple[Ids, Integers]  # a chunk's ids, and the ends of its documents

REMOVED = -2  # unlike -1, a word outside the vocabulary, it does not keep its place
_STRINGS = 1 << 15  # how many words are Python objects at once


class Draft:
    """Documents of provisional ids, with the distinct words and their counts."""

    def __init__(
        self, ids: Ids, offsets: Integers, parts: list[tuple[slice, intern.WordTable]]
    ) -> None:
        """Merge the tables. Each part is a range of the ids, and the table that gave them.

        Ids after the last offset begin a document that a later Draft ends.
        """
        self._ids, self._offsets = ids, offsets
        tables = list(dict.fromkeys(table for _, table in parts)) or [intern.WordTable()]
        self._parts = [(span, tables.index(table)) for span, table in parts]
        self.table = tables[0]
        self._numberings = [np.arange(self.table.size, dtype=np.int32)]
        self._numberings += [self.table.look_up(*table.packed(), add=True) for table in tables[1:]]
        self.counts = self.table.counts.copy()
        for numbering, table in zip(self._numberings[1:], tables[1:], strict=True):
            self.counts[numbering] += table.counts
        # The word that each scanned word has become.
        self._current = np.arange(self.table.size, dtype=np.int32)

    @property
    def n_documents(self) -> int:
        """How many documents were read."""
        return len(self._offsets) - 1

    def tally(self) -> Tally:
        """Return the words of the table. Those that were respelled or removed count 0."""
        return Tally(*self.table.packed(), self.counts)

    def learn(self, min_count: int, max_words: int | None) -> tuple[Vocabulary, bool]:
        """Return the vocabulary, and whether it leaves out any word."""
        _tally.check_some_remain(self.counts.max(initial=0), min_count)
        kept = self.tally().best(min_count, max_words)
        return kept.vocabulary(), len(kept.counts) < int(np.count_nonzero(self.counts))

    def encode(self, vocabulary: Vocabulary, context: Context) -> tuple[Ids, Integers]:
        """Give the tokens their ids in a vocabulary. Return them, and the offsets."""
        if len(vocabulary) > self.table.size:
            return self.settle(_labels.look_up(vocabulary, self.table.packed()), context)
        places = self.table.look_up(*_labels.packed(vocabulary) or intern.pack([]))
        return self.settle(numbering(places, self.table.size), context)

    def respell(self, spell: Callable[[list[str]], list[str]], prefix: int | None = None) -> None:
        """Replace the words, or those that start with one byte, by others. Some may merge."""
        text, bounds = self.table.packed()
        chosen = self.counts > 0
        if prefix is not None:
            chosen &= text[bounds[:-1]] == prefix
        old = np.flatnonzero(chosen).astype(np.int32)
        new = np.empty_like(old)
        for span in parallel.spans(len(old), _STRINGS):
            words = spell(intern.unpack(*intern.take(text, bounds, old[span])))
            new[span] = self.table.look_up(*intern.pack(words), add=True)
        if len(old):
            self._move(old, new)

    def remove(self, words: Iterable[str]) -> None:
        """Take words out of the documents."""
        old = self.table.look_up(*intern.pack(list(words)))
        old = old[old >= 0]
        if len(old):
            self._move(old, np.full(len(old), REMOVED, np.int32))

    def _move(self, old: Ids, new: Ids) -> None:
        targets = np.arange(self.table.size, dtype=np.int32)
        targets[old] = new
        self._current = _follow(targets, self._current)
        moved = self.counts[old]
        self.counts = np.pad(self.counts, (0, self.table.size - len(self.counts)))
        self.counts[old] = 0
        np.add.at(self.counts, new[new >= 0], moved[new >= 0])

    def settle(self, final: Ids, context: Context) -> tuple[Ids, Integers]:
        """Return the ids and offsets, given the final id of each word of the table, or -1."""
        final = _follow(final, self._current)
        numberings = [final[numbering] for numbering in self._numberings]
        ids, offsets = self._ids, self._offsets

        def renumber(group: slice) -> None:
            for span, table in self._parts[group]:
                _core.renumber(ids[span], numberings[table])

        context.run(renumber, parallel.spans(len(self._parts), 16))
        if (final == REMOVED).any():
            offsets = np.append(offsets, len(ids))
            _core.remove_id(ids, offsets, REMOVED)
            ids.resize(offsets[-1], refcheck=False)
            offsets = offsets[:-1]
        return ids, offsets


def numbering(places: Array, size: int) -> Ids:
    """Return `size` ids: 0 at the first of the places, 1 at the second, and -1 at none of them."""
    ids = np.full(size + 1, -1, np.int32)  # the last entry takes a place of -1
    ids[places] = np.arange(len(places))
    return ids[:size]


def _follow(targets: Ids, ids: Ids) -> Ids:
    """Return targets[ids], with removed words left removed."""
    return np.where(ids == REMOVED, ids, targets[np.maximum(ids, 0)])


def scan_text(
    pieces: Iterable[bytes], scanner: scan.Scanner, lines: bool, context: Context
) -> Iterator[Draft]:
    """Scan UTF-8 in which DOCUMENT_END, or with `lines` a newline, ends each document."""

    def scan_chunk(chunk: bytes, table: intern.WordTable) -> _Numbered:
        ids = np.empty(len(chunk), np.int32)
        scratch = np.empty(scan.room_for(len(chunk)), np.uint8)
        n_tokens, ends = scanner.scan(chunk, lines, tuning.VECTOR_LEVEL, table, scratch, ids)
        return ids[:n_tokens], ends

    return _drafts(scan_chunk, _chunks(pieces, scanner), context)


def intern_tokens(documents: Iterable[list[str]], context: Context) -> Iterator[Draft]:
    """Intern the tokens of documents that are already split."""

    def intern_chunk(chunk: tuple[list[str], list[int], int], table: intern.WordTable) -> _Numbered:
        tokens, ends, first = chunk
        try:
            ids = table.look_up(*intern.pack(tokens), add=True)
        except TypeError:
            place = next(i for i, token in enumerate(tokens) if not isinstance(token, str))
            document = first + int(np.searchsorted(ends, place, "right"))
            raise TypeError(
                f"tokens must be strings, but document {document} holds {tokens[place]!r}"
            ) from None
        _core.count_ids(ids, table.counts, 0)
        return ids, np.array(ends, np.int64)

    def chunks() -> Iterator[tuple[list[str], list[int], int]]:
        tokens: list[str] = []
        ends: list[int] = []
        first = 0
        for document in documents:
            tokens += document
            ends.append(len(tokens))
            if len(tokens) + len(ends) > tuning.GRAIN // 16:
                yield tokens, ends, first
                tokens, ends, first = [], [], first + len(ends)
        yield tokens, ends, first

    return _drafts(intern_chunk, chunks(), Context(1, budget=context.budget))


def _drafts(
    number: Callable[[_Chunk, intern.WordTable], _Numbered],
    chunks: Iterator[_Chunk],
    context: Context,
) -> Iterator[Draft]:
    """Yield one Draft of all the chunks or, within a budget, one each time that it fills."""
    yield _collect(number, chunks, context)
    for chunk in chunks:
        yield _collect(number, chain([chunk], chunks), context)


def _collect(
    number: Callable[[_Chunk, intern.WordTable], _Numbered],
    chunks: Iterator[_Chunk],
    context: Context,
) -> Draft:
    tables, context = PerThread(intern.WordTable), context.for_vocabulary(0, 0)
    room = costs.room_for_tokens(context.budget, context.threads, 0, 0)
    # Within a budget the ids must not outgrow their reserve, or they would be there twice.
    on_their_way = (context.threads + 1) * tuning.GRAIN
    most = min(room / 8, tuning.MAX_BATCH) if context.budget.limited else math.inf
    ids, offsets, parts = Growing(np.int32, most + on_their_way), Growing(np.int64, 0), []
    words: dict[intern.WordTable, int] = {}  # what each table's words take

    def while_there_is_room() -> Iterator[_Chunk]:
        for chunk in chunks:
            yield chunk
            if (
                sum(words.values()) + costs.reading(0, 0, ids.size, offsets.size) > room
                or ids.size > most
            ):
                return

    def work(chunk: _Chunk) -> tuple[intern.WordTable, int, Ids, Integers]:
        table = tables.get()
        numbered = number(chunk, table)
        return table, costs.reading(table.size, len(table.packed()[0])), *numbered

    offsets.append(np.zeros(1))
    for table, size, chunk_ids, ends in context.map(work, while_there_is_room()):
        words[table] = size
        offsets.append(ends + ids.size)
        parts.append((slice(ids.size, ids.size + len(chunk_ids)), table))
        ids.append(chunk_ids)
    return Draft(ids.finish(), offsets.finish(), parts)


def _chunks(pieces: Iterable[bytes], scanner: scan.Scanner) -> Iterator[bytes]:
    """Regroup pieces of whole characters into chunks of a fair size that split no token."""
    held: list[bytes | memoryview] = []
    size = 0
    for piece in pieces:
        size += len(piece)
        cut = scanner.last_break(piece) if size >= tuning.GRAIN // 2 else -1
        if cut < 0:
            held.append(piece)
            continue
        view = memoryview(piece)
        if chunk := b"".join([*held, view[:cut]]):
            yield chunk
        held, size = [view[cut:]], len(piece) - cut
    if size:
        yield b"".join(held)
