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
from vsm._native import intern, strings, terms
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
) -> Iterator[_Result]:
    """Yield the result of `work` for each batch of the documents. There is at least one batch.

    Words come in one batch, on which all threads work. A text has several times more characters
    than words, and they would take far more memory than their counts. So characters come in small
    batches, each of which is the work of one thread.
    """
    if analysis.unit == "word":
        return iter([work(Batch(_words(documents, analysis, context)), context)])
    texts = (item if type(item) is str else analysis.convert(item) for item in documents)
    return context.map(lambda group: work(_spelled_out(group, analysis), SERIAL), _groups(texts))


def _words(documents: Iterable[Any], analysis: Analysis, context: Context) -> Symbols:
    route = analysis.route
    words = _interned(documents) if route is None else _matches(documents, route, analysis, context)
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


def _scanned(
    pieces: Iterable[bytes], route: patterns.Route, context: Context
) -> tuple[Ids, Integers, Packed]:
    """Return the ids of the runs that the scanner finds, their offsets, and the distinct runs."""
    (part,) = scan_text(pieces, route.scanner, False, context)
    ids, offsets = part.renumber(np.arange(len(part.words.counts), dtype=np.int32), context)
    return ids, offsets, part.words.words


def _matches(
    texts: Iterable[Any], route: patterns.Route, analysis: Analysis, context: Context
) -> Symbols:
    """Return the matches of a route's pattern."""
    special = patterns.NOT_FOLDED if route.lowercase else ""
    pieces = strings.utf8(texts, tuning.GRAIN, analysis.convert, special)
    ids, offsets, (text, bounds) = _scanned(pieces, route, context)
    if route.restore is not None:
        text = route.restore[text]
    runs = Symbols(ids, offsets, (text, bounds), strings.at_least(text, bounds, route.least))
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


def _groups(texts: Iterable[str]) -> Iterator[list[str]]:
    """Yield lists of texts of about GRAIN characters. The last list may be empty."""
    group: list[str] = []
    size = 0
    for text in texts:
        if size >= tuning.GRAIN:
            yield group
            group, size = [], 0
        group.append(text)
        size += len(text) + 1
    yield group


def _spelled_out(texts: list[str], analysis: Analysis) -> Batch:
    """Return texts as characters. For "char_wb", each distinct word is spelled out only once."""
    if analysis.route is None:
        return Batch(_characters([_SPACES.sub(" ", text) for text in texts]))
    words = _matches(texts, analysis.route, analysis, SERIAL)
    return Batch(
        _characters([f" {word} " for word in intern.unpack(*packed(words.spellings))]), words
    )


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
