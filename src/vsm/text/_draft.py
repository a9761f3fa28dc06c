"""A corpus on its way to final ids.

Each thread numbers words as it meets them, in a table of its own. Spelling, stemming, pruning
and ordering then act on the distinct words alone, and the tokens are renumbered once, at the end.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from vsm import _core, _cpu, _intern, _parallel, _scan
from vsm._arrays import Growing
from vsm._parallel import PerThread, Workers
from vsm._types import Ids, Integers

REMOVED = -2  # unlike -1, a word outside the vocabulary, it does not keep its place


class Draft:
    """Documents of provisional ids, with the distinct words and their counts."""

    def __init__(
        self, ids: Ids, offsets: Integers, parts: list[tuple[slice, _intern.WordTable]]
    ) -> None:
        """Merge the tables. Each part is a range of the ids, and the table that gave them."""
        self._ids, self._offsets = ids, offsets
        tables = list(dict.fromkeys(table for _, table in parts)) or [_intern.WordTable()]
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

    def respell(self, spell: Callable[[list[str]], list[str]], prefix: int | None = None) -> None:
        """Replace the words, or those that start with one byte, by others. Some may merge."""
        text, bounds = self.table.packed()
        chosen = self.counts > 0
        if prefix is not None:
            chosen &= text[bounds[:-1]] == prefix
        old = np.flatnonzero(chosen).astype(np.int32)
        if len(old):
            words = spell(_intern.unpack(*_intern.take(text, bounds, old)))
            self._move(old, self.table.look_up(*_intern.pack(words), add=True))

    def remove(self, words: Iterable[str]) -> None:
        """Take words out of the documents."""
        old = self.table.look_up(*_intern.pack(list(words)))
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

    def settle(self, final: Ids, workers: Workers) -> tuple[Ids, Integers]:
        """Return the ids and offsets, given the final id of each word of the table, or -1."""
        final = _follow(final, self._current)
        numberings = [final[numbering] for numbering in self._numberings]
        ids, offsets = self._ids, self._offsets

        def renumber(group: slice) -> None:
            for span, table in self._parts[group]:
                _core.renumber(ids[span], numberings[table])

        workers.run(renumber, _parallel.spans(len(self._parts), 16))
        if (final == REMOVED).any():
            _core.remove_id(ids, offsets, REMOVED)
            ids.resize(offsets[-1], refcheck=False)
        return ids, offsets


def _follow(targets: Ids, ids: Ids) -> Ids:
    """Return targets[ids], with removed words left removed."""
    return np.where(ids == REMOVED, ids, targets[np.maximum(ids, 0)])


def scan(pieces: Iterable[bytes], scanner: _scan.Scanner, lines: bool, workers: Workers) -> Draft:
    """Scan UTF-8 in which DOCUMENT_END, or with `lines` a newline, ends each document."""
    tables = PerThread(_intern.WordTable)

    def scan_chunk(chunk: bytes) -> tuple[_intern.WordTable, Ids, Integers]:
        table, ids = tables.get(), np.empty(len(chunk), np.int32)
        scratch = np.empty(_scan.room_for(len(chunk)), np.uint8)
        n_tokens, ends = scanner.scan(chunk, lines, _cpu.level, table, scratch, ids)
        return table, ids[:n_tokens], ends

    return _collect(workers.map(scan_chunk, _chunks(pieces, scanner)))


def intern(documents: Iterable[list[str]]) -> Draft:
    """Intern the tokens of documents that are already split."""
    table = _intern.WordTable()

    def intern_batch(tokens: list[str], sizes: list[int], first: int) -> Ids:
        try:
            ids = table.look_up(*_intern.pack(tokens), add=True)
        except TypeError:
            place = next(i for i, token in enumerate(tokens) if not isinstance(token, str))
            document = first + int(np.searchsorted(np.cumsum(sizes), place, "right"))
            raise TypeError(
                f"tokens must be strings, but document {document} holds {tokens[place]!r}"
            ) from None
        _core.count_ids(ids, table.counts, 0)
        return ids

    def batches() -> Iterator[tuple[_intern.WordTable, Ids, Integers]]:
        tokens: list[str] = []
        sizes: list[int] = []
        first = 0
        for document in documents:
            tokens += document
            sizes.append(len(document))
            if len(tokens) > _parallel.GRAIN // 16:
                yield table, intern_batch(tokens, sizes, first), np.cumsum(sizes, dtype=np.int64)
                tokens, sizes, first = [], [], first + len(sizes)
        yield table, intern_batch(tokens, sizes, first), np.cumsum(sizes, dtype=np.int64)

    return _collect(batches())


def _collect(results: Iterable[tuple[_intern.WordTable, Ids, Integers]]) -> Draft:
    """Join the ids of consecutive chunks, and the ends of their documents."""
    ids = Growing(np.int32)
    offsets, parts = [np.zeros(1, np.int64)], []
    for table, chunk_ids, ends in results:
        offsets.append(ends + ids.size)
        parts.append((slice(ids.size, ids.size + len(chunk_ids)), table))
        ids.append(chunk_ids)
    return Draft(ids.finish(), np.concatenate(offsets), parts)


def _chunks(pieces: Iterable[bytes], scanner: _scan.Scanner) -> Iterator[bytes]:
    """Regroup pieces of whole characters into chunks of a fair size that split no token."""
    held: list[bytes | memoryview] = []
    size = 0
    for piece in pieces:
        size += len(piece)
        cut = scanner.last_break(piece) if size >= _parallel.GRAIN // 2 else -1
        if cut < 0:
            held.append(piece)
            continue
        view = memoryview(piece)
        if chunk := b"".join([*held, view[:cut]]):
            yield chunk
        held, size = [view[cut:]], len(piece) - cut
    if size:
        yield b"".join(held)
