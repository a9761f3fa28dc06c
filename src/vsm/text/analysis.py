"""Cuts documents into symbols, which are the words or characters that n-grams are made of.

`vsm.Tokenizer` has its own idea of a word. Here the caller says what a word is, with a pattern or
by handing over tokens. Python code runs at most once for each text and each distinct word.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from vsm import _core
from vsm._base.arrays import Growing, offsets_of
from vsm._base.types import Ids, Integers, Packed
from vsm._native import intern, scan, strings, terms
from vsm._runtime import parallel, tuning
from vsm._runtime.context import SERIAL, Context
from vsm.text import patterns
from vsm.text.ngrams import Form, Symbols, packed
from vsm.text.scanning import scan_text

_Result = TypeVar("_Result")

_SPACES = re.compile(r"\s\s+")


class Analysis(NamedTuple):
    """What the terms of a document are.

    They are n-grams of one of three units:

    - "word": the tokens that `route` finds in a text. Without a route, a document is an iterable
      of tokens, which may be any hashable objects. Stop words are removed and leave no gap.
    - "char": characters, after two or more white space characters in a row have become one space.
    - "char_wb": the characters of each token that `route` finds, with a space on either side.
    """

    unit: str = "word"
    lengths: tuple[int, int] = (1, 1)
    route: patterns.Route | None = None
    stop_words: Collection[Any] = ()
    # Makes the text of a document that is not a plain str, or whose case the route cannot fold.
    convert: Callable[[Any], str] = str

    @property
    def form(self) -> Form:
        """How symbols combine into terms."""
        return Form(*self.lengths, spaced=self.unit == "word", keep_short=self.unit == "char_wb")


class Batch(NamedTuple):
    """Consecutive documents as symbols."""

    symbols: Symbols
    number: int | None = None  # its place among small batches; None if it is the only batch
    # For "char_wb", each sequence of symbols spells one word, and these are the documents' words.
    words: Symbols | None = None

    def in_documents(self, ids: Ids, offsets: Integers, context: Context) -> tuple[Ids, Integers]:
        """Return the terms of the documents, given the terms of each sequence of symbols."""
        return (
            (ids, offsets)
            if self.words is None
            else _substituted(self.words, ids, offsets, context)
        )


def map_batches(
    work: Callable[[Batch, Context], _Result],
    documents: Iterable[Any],
    analysis: Analysis,
    context: Context,
    stateless: bool = False,
) -> Iterator[_Result]:
    """Yield the result of `work` for each batch of the documents. There is at least one batch.

    Words come in one batch, on which all threads work, so that each distinct word is handled once.
    Small batches, each the work of one thread, take less memory. They are used for characters,
    whose ids take far more memory than the resulting counts, and for `stateless` work, which keeps
    no vocabulary.
    """
    route = analysis.route
    if route is None and analysis.unit == "word":
        return iter([work(Batch(_without_stop_words(_interned(documents), analysis)), context)])
    special = patterns.NOT_FOLDED if route and route.lowercase else ""
    if route and analysis.unit == "word" and (route.search or not stateless):
        pieces = strings.utf8(documents, tuning.GRAIN, analysis.convert, special)
        (part,) = scan_text(pieces, route.scanner, False, context)
        tokens = part.renumber(np.arange(len(part.words.counts), dtype=np.int32), context)
        words = _matches(*tokens, part.words.words, route, context)
        return iter([work(Batch(_without_stop_words(words, analysis)), context)])

    pieces = strings.utf8(documents, max(tuning.GRAIN // 8, 1), analysis.convert, special)
    batches = enumerate(_whole_documents(pieces))
    return context.map(lambda task: work(_small_batch(*task, analysis), SERIAL), batches)


def _whole_documents(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Regroup pieces of UTF-8 into at least one batch of whole documents.

    The batches start small and grow to GRAIN bytes, so that a small input needs little memory.
    """
    held: list[bytes] = []
    size = total = 0
    for piece in pieces:
        size += len(piece)
        cut = piece.rfind(scan.DOCUMENT_END) + 1 if size >= min(total // 16, tuning.GRAIN) else 0
        if cut:
            yield b"".join([*held, piece[:cut]])
            held, size, total = [], len(piece) - cut, total + size
        held.append(piece[cut:])
    if size or not total:
        yield b"".join(held)


def _small_batch(number: int, text: bytes, analysis: Analysis) -> Batch:
    """Analyze UTF-8 on this thread. For "char_wb", each distinct word is spelled out only once."""
    if analysis.route is None:
        documents = text.split(bytes([scan.DOCUMENT_END]))[:-1]
        texts = [_SPACES.sub(" ", each.decode("utf-8", "surrogatepass")) for each in documents]
        return Batch(_characters(texts), number)
    table, ids = intern.WordTable(len(text) // 32), np.empty(len(text) + 1, np.int32)
    scratch = np.empty(scan.room_for(len(text)), np.uint8)
    n, ends = analysis.route.scanner.scan(text, False, tuning.VECTOR_LEVEL, table, scratch, ids)
    words = _matches(ids[:n], np.append(0, ends), table.packed(), analysis.route, SERIAL)
    if analysis.unit == "word":
        return Batch(_without_stop_words(words, analysis), number)
    padded = [f" {word} " for word in intern.unpack(*packed(words.spellings))]
    return Batch(_characters(padded), number, words)


def _without_stop_words(words: Symbols, analysis: Analysis) -> Symbols:
    if not analysis.stop_words:
        return words
    if isinstance(words.spellings, list):
        stopped = np.array([word in analysis.stop_words for word in words.spellings], bool)
    else:
        table = intern.WordTable()
        listed = [word for word in analysis.stop_words if isinstance(word, str)]
        table.look_up(*intern.pack(listed), add=True)
        stopped = table.look_up(*words.spellings) >= 0
    return words._replace(kept=words.kept[~stopped[words.kept]])


def _matches(
    ids: Ids, offsets: Integers, spellings: Packed, route: patterns.Route, context: Context
) -> Symbols:
    """Return the matches of a route's pattern, given the runs that its scanner has found."""
    text, bounds = spellings
    if route.restore is not None:
        text = route.restore[text]
    runs = Symbols(ids, offsets, (text, bounds), strings.at_least(text, bounds, route.min_length))
    if route.search is None:
        return runs
    spans = parallel.spans(len(bounds) - 1, max(tuning.GRAIN // 64, 1))
    chunks = (c for span in spans for c in intern.unpack(text, bounds[parallel.with_end(span)]))
    found = _interned(map(route.search, chunks))
    ids, offsets = _substituted(runs, found.ids, found.offsets, context)
    return found._replace(ids=ids, offsets=offsets)


def _interned(documents: Iterable[Iterable[Any]]) -> Symbols:
    """Give ids to the tokens of documents that are already split."""
    others: dict[Any, bytes] = {}
    packer, table, remaining = strings.Packer(others), intern.WordTable(), iter(documents)
    ids, offsets = Growing(np.int32), Growing(np.int64)
    offsets.append(np.zeros(1))
    while True:
        tokens, ends = packer.take(remaining, tuning.GRAIN // 32)
        if not len(ends):
            break
        offsets.append(ends + ids.size)
        ids.append(table.look_up(*tokens, add=True))
    every = np.arange(table.size, dtype=np.int32)
    symbols = Symbols(ids.finish(), offsets.finish(), table.packed(), every)
    return _with_objects(symbols, table.packed(), others) if others else symbols


def _with_objects(symbols: Symbols, spellings: Packed, others: dict[Any, bytes]) -> Symbols:
    """Spell the symbols as Python objects, because some tokens were not plain strings.

    Such a token may still be equal to a string, as a NumPy string is. Then the two get one id.
    """
    text, bounds = spellings[0].tobytes(), spellings[1].tolist()
    objects = {stand_in: token for token, stand_in in others.items()}
    numbers: dict[Any, int] = {}
    new_ids = []
    for word in map(text.__getitem__, map(slice, bounds, bounds[1:])):
        token = objects[word] if word in objects else word.decode("utf-8", "surrogatepass")
        new_ids.append(numbers.setdefault(token, len(numbers)))
    _core.renumber(symbols.ids, np.array(new_ids, np.int32))
    return symbols._replace(spellings=list(numbers), kept=np.arange(len(numbers), dtype=np.int32))


def _substituted(
    symbols: Symbols, pieces: Ids, bounds: Integers, context: Context
) -> tuple[Ids, Integers]:
    """Put pieces[bounds[s]:bounds[s + 1]] in the place of each symbol s. Return ids and offsets."""
    ids, old = symbols.ids, symbols.offsets
    sizes, ranges = np.empty(len(old) - 1, np.int64), parallel.ranges(old)
    context.run(
        lambda rows: terms.replaced_sizes(ids, old[parallel.with_end(rows)], bounds, sizes[rows]),
        ranges,
    )
    new = offsets_of(sizes)
    out = np.empty(new[-1], np.int32)

    def replace(rows: slice) -> None:
        source = ids[old[rows.start] : old[rows.stop]]
        terms.replace(source, pieces, bounds, out[new[rows.start] : new[rows.stop]])

    context.run(replace, ranges)
    return out, new


def _characters(texts: list[str]) -> Symbols:
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<i4").copy()
    seen = np.zeros(codes.max(initial=0) + 1, bool)
    seen[codes] = True
    distinct = np.flatnonzero(seen)
    every, new_ids = np.arange(len(distinct), dtype=np.int32), np.empty(len(seen), np.int32)
    new_ids[distinct] = every
    _core.renumber(codes, new_ids)
    offsets = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)))
    return Symbols(codes, offsets, intern.pack(list(map(chr, distinct.tolist()))), every)
