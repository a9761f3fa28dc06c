"""Cuts files into documents: the one reader behind `Corpus.from_files` and every command."""

import copy
import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from typing import Any, NamedTuple

from vsm._base import checks
from vsm._base.types import FilePath
from vsm._io import conllu, parquet, records, tables
from vsm._io import textfiles as _files
from vsm._io.columns import Column, Columns, Fields, Row
from vsm._io.layout import Dialect
from vsm._io.textfiles import Piece
from vsm._native import scan
from vsm._runtime import costs, tuning
from vsm._runtime.budget import Budget
from vsm._runtime.context import Context

_END = bytes([scan.DOCUMENT_END])
_SMALL_PART = 1 << 22

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv"), "CSV"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "JSON"),
    **dict.fromkeys(conllu.SUFFIXES, "CoNLL-U"),
}


class Document(NamedTuple):
    """A text, the file and line where it starts, and what else its file says about it."""

    text: str
    path: str
    line: int
    name: str | None = None
    cells: Sequence[Any] = ()  # one for each column of metadata, as `cells.typed` takes them
    words: Sequence[str] | None = None  # if the file has already split the text


def where(path: str, line: int) -> str:
    """Name a place in a file, for an error message."""
    return f"{path}, {'row' if parquet.is_parquet(path) else 'line'} {line}"


class Files:
    """The files that one call reads, and how it cuts them into documents."""

    def __init__(
        self,
        paths: FilePath | Iterable[FilePath],
        *,
        document: str = "line",
        column: Column | Iterable[Column] | None = None,
        name_column: Column | None = None,
        metadata: Column | Iterable[Column] | None = None,
        header: bool = True,
        separator: str | None = None,
        quoted: bool = True,
        encoding: str = "utf-8",
        errors: str = "strict",
    ) -> None:
        self.document = checks.choice("document", document, ("line", "paragraph", "file"))
        self._decoder = _files.Decoder(encoding, errors)
        if separator is not None:
            separator = checks.instance("separator", separator, str).replace("\\t", "\t")
            if len(separator) != 1 or separator in '"\r\n ':
                raise ValueError(f"separator must be one character, such as ';', not {separator!r}")
        header = checks.flag("header", header)
        self._dialect = Dialect(separator, checks.flag("quoted", quoted), header)
        self.columns = Columns.of(column, name_column, metadata, header)
        self._all_tables = (self.columns, self._dialect) != (Columns(), Dialect())
        self.paths, self._span = _files.expand(paths), _files.WHOLE
        if self._has_parquet:
            self.paths = [p for p in self.paths if os.path.basename(p) not in parquet.SIDE_FILES]
        if document != "line" and (self._all_tables or self.has_words or self._has_parquet):
            unit = "in CoNLL-U each sentence" if self.has_words else "in a table each row"
            raise ValueError(f"{unit} is a document, so document cannot be {document!r}")

    def split(self, n_threads: int) -> list["Files"]:
        """Divide the files into consecutive parts, the same number for each thread of a cluster."""
        if _files.STANDARD_INPUT in self.paths:
            raise ValueError("the workers of a cluster cannot read standard input; pass files")
        parts: list[Files] = []
        total = sum(map(os.path.getsize, self.paths))
        n_parts = n_threads * (total // (n_threads * tuning.PART_BYTES) + 1)
        most, room = min(max(total // n_parts + 1, _SMALL_PART), tuning.PART_BYTES), -1
        for path in map(os.path.abspath, self.paths):
            size, spans = os.path.getsize(path), [_files.WHOLE]
            if size > most and self.document == "line" and not self._is_table(path):
                spans = self._decoder.ranges(path, most)
            if size > room or len(spans) > 1:
                parts += (self._part(span) for span in spans)
                room = most
            for part in parts[-len(spans) :]:
                part.paths.append(path)
            room -= size
        return parts

    def _part(self, span: slice) -> "Files":
        part = copy.copy(self)
        part.paths, part._span = [], span
        return part

    def _is_table(self, path: str) -> bool:
        return self._all_tables or (self.document == "line" and _format(path) is not None)

    @property
    def is_plain(self) -> bool:
        """Whether the scanner can find the documents' ends by itself."""
        return self.document != "paragraph" and not any(map(self._is_table, self.paths))

    @property
    def is_parquet(self) -> bool:
        """Whether `batches` can read all the files."""
        return all(map(parquet.is_parquet, self.paths))

    @property
    def _has_parquet(self) -> bool:
        return any(map(parquet.is_parquet, self.paths))

    @property
    def has_words(self) -> bool:
        """Whether the name of some file says that its text is already split into words."""
        return any(_files.suffix(path) in conllu.SUFFIXES for path in self.paths)

    def utf8(self, context: Context) -> Iterator[Piece]:
        """Yield plain files as UTF-8, with DOCUMENT_END after a document that no newline ends.

        Most of a large file is yielded as functions that each read a range of lines, so that the
        threads which scan the text also read and check it.
        """
        size = tuning.GRAIN
        for path, advance in self._each(context):
            spans = self._decoder.ranges(path, size) if self._span == _files.WHOLE else [self._span]
            piece = b""
            for i, span in enumerate(spans):
                # A range with a very long line is streamed, to keep the memory bounded.
                if 0 < i < len(spans) - 1 and span.stop - span.start < 2 * size:
                    yield partial(self._decoder.read, path, span)
                    advance(span.stop - span.start)
                    continue
                for piece in self._prose(path, advance, span):
                    yield piece
            if self.document == "file" or piece[-1:] not in b"\n":
                yield _END

    def _prose(self, path: str, advance: Callable[[int], object], span: slice) -> Iterator[bytes]:
        """Yield the pieces of a plain file, unless they are annotation that its name hid."""
        for i, piece in enumerate(self._decoder.pieces(path, advance, span)):
            if i == span.start == 0 and conllu.starts(piece):
                raise ValueError(
                    f"{path} is CoNLL-U, not prose; name it *.conllu, or set column to form"
                )
            yield piece

    def batches(self, context: Context) -> Iterator[parquet.Batch]:
        """Yield the rows of Parquet files in batches."""
        for path, advance in self._each(context):
            yield from self._batches(path, advance, context.budget)

    def _batches(
        self, path: str, advance: Callable[[int], object], budget: Budget
    ) -> Iterator[parquet.Batch]:
        self._check_has_header(path, "Parquet")
        return parquet.batches(path, self.columns, self._decoder, budget, advance)

    def documents(self, context: Context) -> Iterator[Document]:
        """Yield the documents one by one."""
        fields = Fields()
        for path, advance in self._each(context):
            if parquet.is_parquet(path):
                for batch in self._batches(path, advance, context.budget):
                    yield from (self._from_row(path, row) for row in batch.rows())
                continue
            held = _Held(path, context.budget)
            if self._is_table(path):
                pieces = held.watching(self._decoder.pieces(path, advance))
                documents = self._of_table(path, pieces, fields, held)
            else:
                documents = self._of_prose(
                    path, held.watching(self._prose(path, advance, self._span))
                )
            for document in documents:
                held.size = 0
                if document is not None:
                    held.line = document.line
                    yield document
        fields.check()

    def _of_prose(self, path: str, pieces: Iterator[bytes]) -> Iterator[Document | None]:
        if self.document == "file":
            yield Document("".join(_files.decoded(pieces)).removesuffix("\n"), path, 1, path)
            return
        lines = enumerate(_files.lines_of(pieces), 1)
        if self.document == "line":
            yield from (Document(text, path, number) for number, text in lines)
            return
        for filled, run in groupby(lines, lambda item: bool(item[1].strip())):
            # A list of many short lines would take several times the memory of their text.
            start, text = 0, io.StringIO()
            for number, line in run:
                if not filled:
                    yield None
                    continue
                text.write("\n" + line if start else line)
                start = start or number
            if filled:
                yield Document(text.getvalue(), path, start)

    def _of_table(
        self, path: str, pieces: Iterator[bytes], fields: Fields, held: "_Held"
    ) -> Iterator[Document | None]:
        """Yield a document for each row, and None for a row that is empty."""
        head = []
        for piece in pieces:
            head.append(piece)
            if piece.strip():
                break
        format, pieces = _format(path) or self._format_of(b"".join(head)), chain(head, pieces)
        self._check_has_header(path, format)
        rows: Iterator[Row | None]
        if format == "JSON":
            rows = records.rows(path, _files.decoded(pieces), self.columns, fields)
        elif format == "CoNLL-U":
            rows = conllu.rows(path, _files.lines_of(pieces), self.columns, fields)
        else:
            held.is_csv = True
            rows = tables.rows(path, _files.lines_of(pieces), self.columns, self._dialect)
        return (row and self._from_row(path, row, format == "CoNLL-U") for row in rows)

    def _format_of(self, head: bytes) -> str:
        """Tell a table's format from how it starts."""
        if not self._dialect.header:
            return "CSV"
        if conllu.starts(head):
            return "CoNLL-U"
        return "JSON" if head.lstrip()[:1] in (b"{", b"[") else "CSV"

    def _check_has_header(self, path: str, format: str) -> None:
        if format != "CSV" and not self._dialect.header:
            raise ValueError(
                f"{path} is {format}, whose columns have names; leave header=False out"
            )

    def _from_row(self, path: str, row: Row, is_split: bool = False) -> Document:
        line, name, cells, texts = row
        if name is not None and not (name := name.strip()):
            if self.columns.name is not None:
                column = self.columns.name if self._dialect.header else "name"
                raise ValueError(f"{where(path, line)} has no {column}")
            name = None
        if is_split:
            return Document(conllu.text_of(texts), path, line, name, cells, texts)
        return Document("\n".join(filter(None, texts)), path, line, name, cells)

    def _each(self, context: Context) -> Iterator[tuple[str, Callable[[int], object]]]:
        size = sum(os.path.getsize(path) for path in self.paths if path != _files.STANDARD_INPUT)
        with context.bar("reading", size or None, "B") as advance:
            for path in self.paths:
                yield path, advance

    def check_not_empty(self, n_documents: int) -> None:
        """Refuse files that held nothing."""
        if not n_documents:
            raise ValueError(f"there are no documents: {', '.join(self.paths[:3])} has no text")


def _format(path: str) -> str | None:
    """Return the format of a table, if its file's name gives it."""
    return "Parquet" if parquet.is_parquet(path) else _FORMATS.get(_files.suffix(path))


class _Held:
    """Counts the bytes read for the next document, to refuse one that would exceed the budget."""

    def __init__(self, path: str, budget: Budget) -> None:
        self._path, self._budget = path, budget
        self.is_csv = False
        self.size, self.line = 0, 0  # `line` is where the last document started

    def watching(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        """Yield the pieces, until too many of them belong to one document."""
        longest = costs.longest_text(self._budget)
        for piece in pieces:
            if self.size > longest:
                which = f"the document after line {self.line}" if self.line else "a document"
                raise costs.too_long(self._budget, f"{which} of {self._path}")
            self.size += len(piece)
            if self.is_csv and self._budget.limited:
                # The csv module takes four bytes for each character, and each line is a string.
                self.size += len(piece) + 8 * piece.count(b"\n")
            yield piece
