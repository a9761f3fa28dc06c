"""Reads texts or files into Parts, in native code where the tokenizer allows it."""

from collections.abc import Iterable, Iterator

from vsm._base.types import Splitter
from vsm._io.documents import Files, Piece, named
from vsm._runtime.context import Context
from vsm.text import sources
from vsm.text.parts import Part
from vsm.text.scanning import intern_tokens, scan_text
from vsm.text.tokenizer import Tokenizer


def read_texts(texts: Iterator[str], tokenizer: Splitter, context: Context) -> Iterator[Part]:
    """Tokenize and tally texts."""
    if type(tokenizer) is Tokenizer:  # a subclass may override __call__, so it runs in Python
        return _scan(sources.utf8(texts), tokenizer, False, context)
    return intern_tokens(sources.split(texts, tokenizer), context)


def read_files(
    files: Files, tokenizer: Splitter, names: dict[str, None], context: Context
) -> Iterator[Part]:
    """Tokenize and tally files. The names of the documents in tables are added to `names`."""
    if type(tokenizer) is Tokenizer and files.is_plain:
        return _scan(files.utf8(context), tokenizer, files.document == "line", context)
    return read_texts(named(files.documents(context), names), tokenizer, context)


def _scan(
    pieces: Iterable[Piece], tokenizer: Tokenizer, lines: bool, context: Context
) -> Iterator[Part]:
    return scan_text(pieces, tokenizer._scanner, lines, context, tokenizer._finisher(context))
