"""Cuts documents into symbols, which are the words or characters that n-grams are made of.

`vsm.Tokenizer` has its own idea of a word. Here the caller says what a word is, with a pattern or
by handing over tokens. Python code runs at most once for each text and each distinct word.

The route to a pattern's matches is chosen from its parse tree. No matching is implemented here:
`re` itself is asked which characters a class holds.

- A run of one character class with a minimum length, like ``[a-z]{3,}``, needs only the scanner.
- Most other patterns can neither match nor see certain characters, such as the space. To them
  such a character is the same as the end of the text. So the scanner cuts the text into chunks at
  these characters, and `re` searches each distinct chunk once.
- There is no fast route for any other pattern that can match a space, or for one that can match
  an empty string or the start of the text.
"""

import importlib
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from vsm import _core
from vsm._native import intern, scan, strings, terms
from vsm._support import parallel, tuning
from vsm._support.arrays import offsets_of
from vsm._support.parallel import SERIAL, Context
from vsm._support.types import Array, Ids, Integers, Packed
from vsm.text.ngrams import Form, Symbols
from vsm.text.parts import inverse
from vsm.text.scanning import number_tokens, scan_text, unpack_tokens

# The standard library's own parser is the only one that is sure to read a pattern as `re` does.
# It is not a public module, so any node that is not listed here sends the pattern to `re`.
_parser, _compiler = map(
    importlib.import_module,
    ("re._parser", "re._compiler") if sys.version_info >= (3, 11) else ("sre_parse", "sre_compile"),
)

_Node: TypeAlias = tuple[Any, Any]  # an operator and its arguments
_Result = TypeVar("_Result")

_CLASSES = {"LITERAL", "NOT_LITERAL", "IN", "ANY"}  # each matches one character
_WRAPPERS = {"MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT", "SUBPATTERN", "ASSERT", "ASSERT_NOT"}
(_WORD,), (_BOUNDARY,), (_NO_BOUNDARY,) = map(_parser.parse, (r"\w", r"\b", r"\B"))

# The only characters whose lower case is not one fixed character. A scanner cannot fold them.
NOT_FOLDED = "Σİ"

_SPACES = re.compile(r"\s\s+")


class Route(NamedTuple):
    """How to find the matches of one pattern."""

    scanner: scan.Scanner
    lowercase: bool  # whether the scanner folds the case of the text
    restore: Array | None  # a byte map that undoes the scanner's stand-ins, if it has any
    min_length: int  # runs of fewer characters hold no match
    search: Callable[[str], list[str]] | None  # finds a run's matches; None if a run is one match


@lru_cache(maxsize=16)
def find_route(pattern: str, lowercase: bool) -> Route | None:
    """Return a route to ``re.findall(pattern, text)``, or None if there is no fast one.

    The pattern has at most one group. With `lowercase`, the route finds the matches in
    ``text.lower()``, provided that the text holds no character of `NOT_FOLDED`.
    """
    tree = _parser.parse(pattern)
    min_length = tree.getwidth()[0]
    classes = list(_classes(tree))
    if not min_length or None in classes:
        return None
    branches = [_parser.SubPattern(tree.state, [node]) for node in classes]
    alphabet = _parser.SubPattern(tree.state, [(_parser.BRANCH, (None, branches))])
    holds = _compiler.compile(alphabet).match
    is_run = _is_run(list(tree)) and all(node == classes[0] for node in classes)
    if holds(" ") and not is_run:
        return None  # The chunks would be whole sentences, and few of those occur twice.

    def written(code: int) -> int | None:
        character = chr(code).lower()[0] if lowercase else chr(code)
        return ord(character) if holds(character) else None

    # The scanner reserves the lowest codes. Characters that no run can hold stand in for them.
    in_use = set(map(written, range(128)))
    reserved = [code for code in range(scan.RAW + 1) if code in in_use]
    free = [code for code in range(scan.RAW + 1, 128) if code not in in_use]
    if len(free) < len(reserved):
        return None
    stand_ins = dict(zip(reserved, free, strict=False))
    restore = np.arange(256, dtype=np.uint8)
    restore[list(stand_ins.values())] = reserved

    def describe(code: int) -> int:
        target = written(code)
        return 0 if target is None else scan.WORD | stand_ins.get(target, target) << scan.CODE_SHIFT

    search = None if is_run else re.compile(pattern).findall
    scanner = scan.Scanner(describe)
    return Route(scanner, lowercase, restore if reserved else None, min_length, search)


def _classes(nodes: Any) -> Iterator[_Node | None]:
    """Yield every class of characters that these nodes can match or look at.

    Yield None for a part whose effect may depend on text outside a chunk.
    """
    for node in nodes:
        name, arguments = str(node[0]), node[1]
        has_flags = name == "SUBPATTERN" and any(arguments[1:3])
        if name in _CLASSES:
            yield node
        elif node in (_BOUNDARY, _NO_BOUNDARY):
            yield _WORD
        elif name in _WRAPPERS and not has_flags:
            yield from _classes(arguments[-1])
        elif name == "BRANCH":
            yield from _classes(chain.from_iterable(arguments[1]))
        else:
            yield None


def _is_run(nodes: list[_Node]) -> bool:
    r"""Say whether nodes that use one class match each whole run of at least a minimum length.

    A ``\b`` counts as a use of ``\w``. At either end of a run of ``\w`` it is always true.
    """
    while nodes and _BOUNDARY in (nodes[0], nodes[-1]):
        nodes = nodes[1:] if nodes[0] == _BOUNDARY else nodes[:-1]
    if len(nodes) == 1 and str(nodes[0][0]) == "SUBPATTERN":
        return _is_run(list(nodes[0][1][-1]))
    unbounded = False
    for operator, arguments in nodes:
        if str(operator) == "MAX_REPEAT" and len(arguments[2]) == 1:
            unbounded |= arguments[1] == _parser.MAXREPEAT
            operator = arguments[2][0][0]
        if str(operator) not in _CLASSES:
            return False
    return unbounded


class Analysis(NamedTuple):
    """What the terms of a document are.

    They are n-grams of one of three units:

    - "word": the tokens that `route` finds in a text. Without a route, the documents come from
      `interned`. Stop words are removed and leave no gap.
    - "char": characters, after two or more white space characters in a row have become one space.
    - "char_wb": the characters of each token that `route` finds, with a space on either side.
    """

    unit: str = "word"
    lengths: tuple[int, int] = (1, 1)
    route: Route | None = None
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
        return _substituted(self.words, ids, offsets, context) if self.words else (ids, offsets)


class Prepared(NamedTuple):
    """Documents that are ready for native code, and what that has to do with them."""

    source: Iterable[Any] | Symbols  # texts, or tokens that have their ids already
    analysis: Analysis
    context: Context


def map_batches(
    work: Callable[[Batch, Context], _Result],
    documents: Prepared,
    stateless: bool = False,
) -> Iterator[_Result]:
    """Yield the result of `work` for each batch of the documents. There is at least one batch.

    Words come in one batch, on which all threads work, so that each distinct word is handled once.
    Small batches, each the work of one thread, take less memory. They are used for characters,
    whose ids take far more memory than the resulting counts, and for `stateless` work, which keeps
    no vocabulary.
    """
    source, analysis, context = documents
    if isinstance(source, Symbols):
        return iter([work(Batch(_without_stop_words(source, analysis)), context)])
    route = analysis.route
    special = NOT_FOLDED if route and route.lowercase else ""
    if route and analysis.unit == "word" and (route.search or not stateless):
        pieces = strings.utf8(source, tuning.GRAIN, analysis.convert, special)
        (part,) = scan_text(pieces, route.scanner, False, context)
        tokens = part.renumber(np.arange(len(part.words.counts), dtype=np.int32), context)
        words = _matches(*tokens, part.words.words, route, context)
        return iter([work(Batch(_without_stop_words(words, analysis)), context)])

    pieces = strings.utf8(source, max(tuning.GRAIN // 8, 1), analysis.convert, special)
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
    padded = [f" {word} " for word in intern.unpack(*words.spellings)]
    return Batch(_characters(padded), number, words)


def _without_stop_words(words: Symbols, analysis: Analysis) -> Symbols:
    if not analysis.stop_words:
        return words
    table = intern.WordTable()
    listed = [word for word in analysis.stop_words if isinstance(word, str)]
    table.look_up(*intern.pack(listed), add=True)
    stopped = table.look_up(*words.spellings) >= 0
    return words._replace(kept=words.kept[~stopped[words.kept]])


def _matches(
    ids: Ids, offsets: Integers, spellings: Packed, route: Route, context: Context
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
    found = _numbered(map(route.search, chunks), {})
    ids, offsets = _substituted(runs, found.ids, found.offsets, context)
    return found._replace(ids=ids, offsets=offsets)


def interned(documents: Iterable[Iterable[Any]]) -> Symbols | list[list[Any]]:
    """Give ids to the tokens of documents that are already split.

    The kernels know only plain strings. If a token is any other object, the documents come back as
    lists of tokens, because a generator cannot be read a second time.
    """
    others: dict[Any, bytes] = {}
    symbols = _numbered(documents, others)
    if not others:
        return symbols
    tokens = unpack_tokens(symbols.spellings, others)
    return [[tokens[i] for i in symbols.ids[a:b].tolist()] for a, b in pairwise(symbols.offsets)]


def _numbered(documents: Iterable[Iterable[Any]], others: dict[Any, bytes]) -> Symbols:
    ids, offsets, table = number_tokens(documents, others)
    return Symbols(ids, offsets, table.packed(), np.arange(table.size, dtype=np.int32))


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
    _core.renumber(codes, inverse(distinct, len(seen)))
    every = np.arange(len(distinct), dtype=np.int32)
    offsets = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)))
    return Symbols(codes, offsets, intern.pack(list(map(chr, distinct.tolist()))), every)
