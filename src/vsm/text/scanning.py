"""Runs the scanner or the word table over a corpus, chunk by chunk, and yields its Parts.

Each thread numbers words in a separate table, so the threads share nothing. The tables are then
merged. Normalisation, stop words and stemming act on the merged words, once for each distinct
word and not once for each token. The tokens themselves are renumbered only at the very end.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import chain, pairwise
from operator import length_hint
from typing import Any, TypeAlias, TypeVar

import numpy as np

from vsm._native import intern, scan, strings
from vsm._support import budget as _budget
from vsm._support import parallel, tuning
from vsm._support.arrays import Growing
from vsm._support.budget import Budget
from vsm._support.parallel import Context, OrderedArray, PerThread
from vsm._support.types import Array, Ids, Integers, Packed
from vsm.text.parts import REMOVED, Part, Tally, follow
from vsm.text.streams import Piece

_STRINGS = 1 << 15  # how many words are converted to Python strings at a time

_Chunk = TypeVar("_Chunk")
_Numbered: TypeAlias = tuple[Ids, Integers]  # a chunk's ids, and the ends of its documents
_Number: TypeAlias = Callable[[_Chunk, intern.WordTable], _Numbered]


class Lexicon:
    """A table of words with their counts, and the word that each thread's ids now stand for."""

    def __init__(self, table: intern.WordTable, ranges: list[slice]) -> None:
        """Start from one thread's table and the ranges of tokens that it numbered."""
        self.table = table
        self.numberings = [(ranges, np.arange(table.size, dtype=np.int32))]

    def absorb(self, other: "Lexicon") -> "Lexicon":
        """Add the words, counts and numberings of another Lexicon to this one, and return it."""
        places = self.table.look_up(*other.table.packed(), add=True)
        np.add.at(self.table.counts, places, other.table.counts)
        self.numberings += [(ranges, places[ids]) for ranges, ids in other.numberings]
        return self

    def respell(self, spell: Callable[[list[str]], list[str]], prefix: int | None = None) -> None:
        """Replace every word, or every word whose first byte is `prefix`, by its new spelling."""
        text, bounds = self.table.packed()
        chosen = self.table.counts > 0
        if prefix is not None:
            chosen &= text[bounds[:-1]] == prefix
        old = np.flatnonzero(chosen).astype(np.int32)
        new = np.empty_like(old)
        for span in parallel.spans(len(old), _STRINGS):
            words = spell(intern.unpack(*intern.take(text, bounds, old[span])))
            new[span] = self.table.look_up(*intern.pack(words), add=True)
        self._move(old, new)

    def remove(self, words: Iterable[str]) -> None:
        """Mark the tokens of these words for deletion."""
        found = self.table.look_up(*intern.pack(list(words)))
        self._move(found[found >= 0], np.full(np.count_nonzero(found >= 0), REMOVED, np.int32))

    def part(self, ids: Ids, offsets: Integers) -> Part:
        """Return the part whose tokens these words were counted from."""
        words = Tally(*self.table.packed(), self.table.counts)
        return Part(ids, offsets, words, self.numberings)

    def _move(self, old: Ids, new: Ids) -> None:
        """Give the tokens and the count of each old word to the new word in the same position."""
        if not len(old):
            return
        targets, counts = np.arange(self.table.size, dtype=np.int32), self.table.counts
        targets[old] = new
        self.numberings = [(ranges, follow(targets, ids)) for ranges, ids in self.numberings]
        moved, counts[old] = counts[old], 0
        np.add.at(counts, new[new >= 0], moved[new >= 0])


# A function that makes a Part of its words, ids and offsets. It may change the words first.
Finish: TypeAlias = Callable[[Lexicon, Ids, Integers], Part]


def merged(lexicons: list[Lexicon], context: Context) -> Lexicon:
    """Merge lexicons in pairs, round after round, so that many threads share the work."""
    while len(lexicons) > 1:
        lexicons.sort(key=lambda lexicon: -lexicon.table.size)  # the larger absorbs the smaller
        pairs = [lexicons[pair] for pair in parallel.spans(len(lexicons), 2)]
        lexicons = list(context.map(lambda pair: reduce(Lexicon.absorb, pair), pairs))
    return lexicons[0]


def scan_text(
    pieces: Iterable[Piece],
    scanner: scan.Scanner,
    lines: bool,
    context: Context,
    finish: Finish = Lexicon.part,
) -> Iterator[Part]:
    """Scan UTF-8 in which DOCUMENT_END ends each document. With `lines`, so does a newline."""
    per_thread: PerThread[list[Array]] = PerThread(list)

    def number(piece: Piece, table: intern.WordTable) -> _Numbered:
        chunk, buffers = piece() if callable(piece) else piece, per_thread.get()
        if not buffers or len(buffers[1]) < len(chunk):
            size = len(chunk) + min(len(chunk) // 4, tuning.GRAIN) + 1
            buffers[:] = np.empty(scan.room_for(size), np.uint8), np.empty(size, np.int32)
        scratch, ids = buffers
        n_tokens, ends = scanner.scan(chunk, lines, tuning.VECTOR_LEVEL, table, scratch, ids)
        return ids[:n_tokens].copy(), ends

    return _parts(number, _chunks(pieces, scanner, context.budget), finish, context)


def number_tokens(
    documents: Iterable[Iterable[Any]], others: dict[Any, bytes]
) -> tuple[Ids, Integers, intern.WordTable]:
    """Give hashable tokens ids by first appearance. Return the ids, the offsets and the table.

    For a token that is not a plain string, the table has a placeholder, which `others` receives.
    """
    packer, table, remaining = strings.Packer(others), intern.WordTable(), iter(documents)
    ids, offsets = Growing(np.int32), Growing(np.int64)
    offsets.append(np.zeros(1))
    while True:
        tokens, ends = packer.take(remaining, tuning.GRAIN // 32)
        if not len(ends):
            return ids.finish(), offsets.finish(), table
        offsets.append(ends + ids.size)
        ids.append(table.look_up(*tokens, add=True))


def unpack_tokens(words: Packed, others: dict[Any, bytes]) -> list[Any]:
    """Return the token of each word in a table from `number_tokens`, given its `others`."""
    (text, bounds), objects = words, {placeholder: token for token, placeholder in others.items()}
    spelled = (text[start:stop].tobytes() for start, stop in pairwise(bounds))
    return [objects[w] if w in objects else w.decode("utf-8", "surrogatepass") for w in spelled]


def intern_tokens(documents: Iterable[list[str]], context: Context) -> Iterator[Part]:
    """Tally documents that are already split. This holds the GIL, so it uses only one thread."""

    # A chunk is some tokens, the ends of documents among them, and its first document's position.
    def number(chunk: tuple[list[str], list[int], int], table: intern.WordTable) -> _Numbered:
        tokens, ends, first = chunk
        try:
            return table.count(*intern.pack(tokens)), np.array(ends, np.int64)
        except TypeError:
            place = next(i for i, token in enumerate(tokens) if not isinstance(token, str))
            document = first + int(np.searchsorted(ends, place, "right"))
            raise TypeError(
                f"tokens must be strings, but document {document} holds {tokens[place]!r}"
            ) from None

    def chunks() -> Iterator[tuple[list[str], list[int], int]]:
        tokens: list[str] = []
        ends: list[int] = []
        first = size = 0
        max_tokens, limited = max(tuning.GRAIN // 16, 1), context.budget.limited
        for document in documents:
            if limited or len(document) > max_tokens:
                for run, n_characters in _runs(document, max_tokens, context.budget):
                    if len(tokens) > max_tokens or size > tuning.GRAIN:
                        yield tokens, ends, first
                        tokens, ends, first, size = [], [], first + len(ends), 0
                    tokens += run
                    size += n_characters
            else:
                tokens += document
            ends.append(len(tokens))
            if len(tokens) + len(ends) > max_tokens:
                yield tokens, ends, first
                tokens, ends, first, size = [], [], first + len(ends), 0
        yield tokens, ends, first

    return _parts(number, chunks(), Lexicon.part, replace(context, threads=1))


def _runs(document: list[str], max_tokens: int, budget: Budget) -> Iterator[tuple[list[str], int]]:
    """Cut a document into short runs of tokens, each with its number of characters."""
    for start in range(0, len(document), max_tokens):
        run = document[start : start + max_tokens]
        size = sum(map(length_hint, run))  # unlike len, it accepts a token of the wrong type
        if size <= tuning.GRAIN:
            yield run, size
            continue
        for token in run:
            if isinstance(token, str) and len(token) > _budget.longest_word(budget):
                raise _budget.too_long(budget, f"the word with {token[:20]!r} in it")
            yield [token], length_hint(token)


def _parts(
    number: _Number[_Chunk], chunks: Iterator[_Chunk], finish: Finish, context: Context
) -> Iterator[Part]:
    """Yield one Part for all the chunks or, under a memory budget, one each time it is full."""
    context = context.for_vocabulary(0, 0)
    yield _next_part(number, chunks, finish, context)
    for chunk in chunks:
        yield _next_part(number, chain([chunk], chunks), finish, context)


def _next_part(
    number: _Number[_Chunk], chunks: Iterator[_Chunk], finish: Finish, context: Context
) -> Part:
    """Read chunks until they end or the budget is full."""
    room = _budget.room_for_tokens(context.budget, context.threads, 0, 0)
    max_tokens = min(room / 8, tuning.MAX_BATCH) if context.budget.limited else math.inf
    # The reserve includes the chunks that are in progress when the part fills up. If the ids
    # outgrew it, they would briefly be in memory twice.
    ids = OrderedArray(np.int32, max_tokens + (context.threads + 1) * tuning.GRAIN)
    tables, offsets, n_tokens = PerThread(intern.WordTable), Growing(np.int64, 0), 0
    ranges: dict[intern.WordTable, list[slice]] = {}
    table_bytes: dict[intern.WordTable, int] = {}

    def while_there_is_room() -> Iterator[tuple[int, _Chunk]]:
        for task in enumerate(chunks):
            yield task
            used = sum(table_bytes.values()) + _budget.reading_cost(0, 0, n_tokens, offsets.size)
            if used > room or n_tokens > max_tokens:
                return

    def work(task: tuple[int, _Chunk]) -> tuple[intern.WordTable, int, int, Integers]:
        table = tables.get()
        chunk_ids, ends = number(task[1], table)
        ids.put(task[0], chunk_ids)
        return table, _budget.reading_cost(table.size, len(table.packed()[0])), len(chunk_ids), ends

    offsets.append(np.zeros(1))
    for table, size, n_new, ends in context.map(work, while_there_is_room()):
        table_bytes[table] = size
        ranges.setdefault(table, []).append(slice(n_tokens, n_tokens + n_new))
        offsets.append(ends + n_tokens)
        n_tokens += n_new

    lexicons = [Lexicon(*item) for item in ranges.items()] or [Lexicon(tables.get(), [])]
    return finish(merged(lexicons, context), ids.finish(), offsets.finish())


def _chunks(pieces: Iterable[Piece], scanner: scan.Scanner, budget: Budget) -> Iterator[Piece]:
    """Regroup pieces of whole characters into chunks that are worth a task and split no token."""
    held: list[bytes | memoryview] = []
    size = 0
    for piece in pieces:
        if callable(piece):  # whole lines, which a thread will read from the file
            yield from (b"".join(held), piece) if size else (piece,)
            held, size = [], 0
            continue
        size += len(piece)
        cut = scanner.last_break(piece) if size >= tuning.GRAIN // 2 else -1
        if cut < 0:
            if size > _budget.longest_word(budget) + tuning.GRAIN:
                start = piece[:80].decode(errors="ignore")[:20]
                raise _budget.too_long(budget, f"the word with {start!r} in it")
            held.append(piece)
            continue
        view = memoryview(piece)
        if chunk := b"".join([*held, view[:cut]]):
            yield chunk
        held, size = [view[cut:]], len(piece) - cut
    if size:
        yield b"".join(held)
