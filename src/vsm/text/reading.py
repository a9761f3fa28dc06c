"""Reads texts or files into Parts, in native code where the tokenizer allows it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from vsm._base.types import Splitter
from vsm._io.documents import Document, Files
from vsm._io.parquet import partitions
from vsm._io.textfiles import Piece
from vsm._labels import Labels
from vsm._labels.metadata import Metadata
from vsm._runtime import costs
from vsm._runtime.budget import Budget
from vsm._runtime.context import Context
from vsm.text import sources
from vsm.text.details import Details
from vsm.text.parts import Part
from vsm.text.scanning import intern_tokens, scan_text
from vsm.text.tokenizer import Tokenizer


def read_texts(texts: Iterator[str], tokenizer: Splitter, context: Context) -> Iterator[Part]:
    """Tokenize and tally texts."""
    if type(tokenizer) is Tokenizer:  # a subclass may override __call__, so it runs in Python
        return _scan(sources.utf8(texts), tokenizer, False, context)
    if context.budget.limited:
        texts = _short_enough(texts, context.budget)
    return intern_tokens(sources.split(texts, tokenizer), context)


def _short_enough(texts: Iterator[str], budget: Budget) -> Iterator[str]:
    """Refuse a text whose tokens would not fit, since a function returns them all at once."""
    longest = costs.longest_text(budget)
    for position, text in enumerate(texts):
        if isinstance(text, str) and len(text) > longest:
            raise costs.too_long(budget, f"the text at position {position}")
        yield text


def read_files(
    files: Files, tokenizer: Splitter, details: Details, context: Context
) -> Iterator[Part]:
    """Tokenize and tally files. The documents' names and metadata go to `details`."""
    if type(tokenizer) is Tokenizer and files.formats == {"text"}:
        return _scan(files.utf8(context), tokenizer, files.document != "file", context)
    # The type of a column such as year=2020/ depends on the names of all the folders.
    has_partitions = files.columns.metadata and any(map(partitions, files.paths))
    if type(tokenizer) is Tokenizer and files.formats == {"parquet"} and not has_partitions:
        return _scan(details.pieces(files.batches(context)), tokenizer, False, context)
    documents = details.noting(files.documents(context))
    first = list(islice(documents, 1))
    documents = chain(first, documents)
    # Phrases are runs of the tokenizer's own words, so it has to split the text to find them.
    is_split = files.has_words or (first and first[0].words is not None)
    if is_split and not getattr(tokenizer, "phrases", ()):
        return intern_tokens(sources.annotated(documents, tokenizer), context)
    return read_texts((document.text for document in documents), tokenizer, context)


def _scan(
    pieces: Iterable[Piece], tokenizer: Tokenizer, lines: bool, context: Context
) -> Iterator[Part]:
    return scan_text(pieces, tokenizer._scanner, lines, context, tokenizer._finisher(context))


def gathered(
    files: Files, documents: Iterable[Document], strings: Sequence[str] = ()
) -> tuple[list[str], Labels, Metadata | None]:
    """Return the texts, names and metadata of documents. A name is by default a file and a line.

    The columns of metadata that are named in `strings` stay text, even if they look like numbers.
    """
    details, texts, places = Details(files), [], []
    for document in details.noting(documents):
        texts.append(document.text)
        places.append(f"{document.path}:{document.line}")
    files.check_not_empty(len(texts))
    names = details.names() or Labels(places, "the files' lines")
    return texts, names, details.metadata(strings)
