"""Cuts files into documents: the one reader behind `Corpus.from_files` and every command."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple, TypeAlias

from vsm._base import checks
from vsm._base.types import FilePath
from vsm._io import tables as _tables
from vsm._io import textfiles as _files
from vsm._native import scan
from vsm._runtime import tuning
from vsm._runtime.context import Context

# Some UTF-8, or a function that reads it.
Piece: TypeAlias = bytes | Callable[[], bytes]

_END = bytes([scan.DOCUMENT_END])
_SMALL_PART = 1 << 22

_JSON_LINES = (".jsonl", ".ndjson", ".json")
_TABLES = (".csv", ".tsv", *_JSON_LINES)


class Document(NamedTuple):
    """A text, and the file and line where it starts."""

    text: str
    path: str
    line: int
    name: str | None = None

    @property
    def place(self) -> str:
        """The file and line, as editors and compilers write them."""
        return f"{self.path}:{self.line}"


class Files:
    """The files that one call reads, and how it cuts them into documents."""

    def __init__(
        self,
        paths: FilePath | Iterable[FilePath],
        *,
        document: str = "line",
        column: str | Sequence[str] | None = None,
        name_column: str | None = None,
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
        self._dialect = _tables.Dialect(separator, checks.flag("quoted", quoted))
        listed = [column] if isinstance(column, str) or not isinstance(column, Iterable) else column
        columns = [_tables.DEFAULT_COLUMN] if column is None else list(listed)
        if not columns:
            raise ValueError("column is empty; name at least one")
        fields = columns if name_column is None else [*columns, name_column]
        self._fields = [checks.instance("a column's name", field, str) for field in fields]
        self.has_names = name_column is not None or document == "file"
        self._all_tables = (column, name_column, self._dialect) != (None, None, _tables.Dialect())
        if self._all_tables and document != "line":
            raise ValueError(
                f"in a table each row is a document, so document cannot be {document!r}"
            )
        self.paths, self._span = _files.expand(paths), _files.WHOLE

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
        return self._all_tables or (self.document == "line" and _files.suffix(path) in _TABLES)

    @property
    def is_plain(self) -> bool:
        """Whether the scanner can find the documents' ends by itself."""
        return self.document != "paragraph" and not any(map(self._is_table, self.paths))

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
                for piece in self._decoder.pieces(path, advance, span):
                    yield piece
            if self.document == "file" or piece[-1:] not in b"\n":
                yield _END

    def documents(self, context: Context) -> Iterator[Document]:
        """Yield the documents one by one."""
        for path, advance in self._each(context):
            lines = self._decoder.lines(path, advance, self._span)
            if self._is_table(path):
                yield from self._rows(path, lines)
            elif self.document == "file":
                yield Document("\n".join(lines), path, 1, path)
            elif self.document == "line":
                yield from (Document(text, path, number) for number, text in enumerate(lines, 1))
            else:
                for filled, run in groupby(enumerate(lines, 1), lambda item: bool(item[1].strip())):
                    if filled:
                        numbers, texts = zip(*run, strict=True)
                        yield Document("\n".join(texts), path, numbers[0])

    def _rows(self, path: str, lines: Iterator[str]) -> Iterator[Document]:
        head = []
        for line in lines:
            head.append(line)
            if line.strip():
                break
        lines, suffix = chain(head, lines), _files.suffix(path)
        if suffix in _JSON_LINES or (
            suffix not in _TABLES and "".join(head).lstrip()[:1] in ("{", "[")
        ):
            rows = _tables.json_rows(path, lines, self._fields)
        else:
            rows = _tables.csv_rows(path, lines, self._fields, self._dialect)
        for number, fields in rows:
            name = fields.pop().strip() if self.has_names else None
            if name == "":
                raise ValueError(f"{path}, line {number} has no {self._fields[-1]}")
            yield Document("\n".join(filter(None, fields)), path, number, name)

    def _each(self, context: Context) -> Iterator[tuple[str, Callable[[int], object]]]:
        size = sum(os.path.getsize(path) for path in self.paths if path != _files.STANDARD_INPUT)
        with context.bar("reading", size or None, "B") as advance:
            for path in self.paths:
                yield path, advance

    def check_not_empty(self, n_documents: int) -> None:
        """Refuse files that held nothing."""
        if not n_documents:
            raise ValueError(f"there are no documents: {', '.join(self.paths[:3])} has no text")


def named(documents: Iterable[Document], names: dict[str, None]) -> Iterator[str]:
    """Yield the texts, and add their names to `names`. A repeated name is an error."""
    for document in documents:
        if document.name in names:
            raise ValueError(
                f"{document.path}, line {document.line}: the name {document.name!r} is there twice"
            )
        if document.name is not None:
            names[document.name] = None
        yield document.text
