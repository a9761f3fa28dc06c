"""Cuts files into documents: the one reader behind `Corpus.from_files` and every command."""

import copy
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, count, groupby, islice, pairwise
from typing import Any, NamedTuple

from vsm._native import scan
from vsm._support import budget as _budget
from vsm._support import checks, tuning
from vsm._support.budget import Budget
from vsm._support.parallel import Context
from vsm._support.types import FilePath
from vsm.text import conllu, markup, parquet, records, regular, sentences, streams, tables
from vsm.text.streams import Piece
from vsm.text.tables import Column, Fields, Row, WantedColumns, column_name

Advance = Callable[[int], object]  # takes the number of bytes that were read

FORMATS = {
    "text": ".txt .text",
    "csv": ".csv .tsv",
    "json": ".json .jsonl .ndjson",
    "conllu": ".conllu .conllup",
    "parquet": ".parquet .parq .pq",
    "xlsx": ".xlsx .xlsm .xlsb .xls .ods",
    "html": ".html .htm .xhtml",
    "xml": ".xml .tei",
}
# Formats that no reader knows, whose markup would be counted as words. A corpus may have any other
# suffix, such as .en or .train.
_UNREAD = (
    ".srt .vtt .ass .ssa .sbv .rtf .ipynb .tex .bib .eml .mbox .mht .mhtml .sgm .sgml .warc .vrt "
    ".css .js .mjs .svg .inv .yaml .yml .toml .ics .vcf .rss .atom .conll .doc .docx .odt .epub"
)
_FORMAT_OF = {suffix: name for name, suffixes in FORMATS.items() for suffix in suffixes.split()}
_PROSE = ("text", "html", "xml")
# How a file starts if it is not the plain text that its name suggests.
_STARTS = {
    # Comments, and then a first word: ten columns, with a number or _ for its head.
    "conllu": rb"(#.*\n|[ \t]*\n)*(# *global\.columns *=|"
    rb"(1|1-\d+|0\.1)(\t[^\t\n]+){5}\t(\d+|_)(\t[^\t\n]+){3}\t*(\n|$))",
    "json": rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*"[^"\n]*"\s*[,\]]',
    "html": rb"(?i)\s*<(!doctype html|html)",
    "xml": rb"\s*<(\?xml|TEI)",
    "WikiExtractor's markup": rb'\s*<doc id="',
    "RTF": rb"\{\\rtf",
    "subtitles": rb"WEBVTT|\s*\d+\n[\d:,.]+ --> ",
}
_HEAD = 1 << 16  # the bytes at the start of a file that show how it is written
_END = bytes([scan.DOCUMENT_END])
_SMALL_PART = 1 << 22


class Document(NamedTuple):
    """A text, the file and line where it starts, and what else its file says about it."""

    text: str
    path: str
    line: int
    name: str | None = None
    cells: Sequence[Any] = ()  # one for each column of metadata, as `typed_column` takes them
    words: Sequence[str] | None = None  # if the file has already split the text
    fields: Sequence[str] = ()  # the texts of `Files.fields`, if the file has them apart
    suffix: str = ""  # such as "#2", for the second sentence of a line, a paragraph or a row


class Files:
    """The files that one call reads, and how it cuts them into documents."""

    def __init__(
        self,
        paths: FilePath | Iterable[FilePath],
        *,
        format: str | None = None,
        include: streams.Patterns = None,
        exclude: streams.Patterns = None,
        document: str | None = None,
        column: Column | Iterable[Column] | None = None,
        name_column: Column | None = None,
        metadata: Column | Iterable[Column] | None = None,
        header: bool = True,
        separator: str | None = None,
        quoted: bool = True,
        encoding: str = "utf-8",
        errors: str = "strict",
    ) -> None:
        self._given_format = format is not None and checks.choice("format", format, tuple(FORMATS))
        units = ("sentence", "line", "paragraph", "file")
        self.document = None if document is None else checks.choice("document", document, units)
        self._decoder = streams.Decoder(encoding, errors)
        self._is_strict_utf8 = (encoding, errors) == ("utf-8", "strict")
        if separator is not None:
            separator = checks.instance("separator", separator, str).replace("\\t", "\t")
            if len(separator) != 1 or separator in '"\r\n ':
                raise ValueError(f"separator must be one character, such as ';', not {separator!r}")
        header = checks.flag("header", header)
        self._dialect = tables.Dialect(separator, checks.flag("quoted", quoted), header)
        self._default_column = tables.DEFAULT_COLUMN if header else "1"
        texts, names, kept = (
            tuple(column_name(each, header) for each in streams.listed(given))
            for given in (column, None if name_column is None else [name_column], metadata)
        )
        if column is not None and not texts:
            raise ValueError("column is empty; name at least one")
        self.columns = WantedColumns(texts, names[0] if names else None, tuple(dict.fromkeys(kept)))
        self._wants_table = (self.columns, self._dialect) != (WantedColumns(), tables.Dialect())
        self.paths, self._span = streams.expand(paths, include, exclude), streams.WHOLE
        self.has_decimal_commas = False  # whether a file that was read has ; as its separator
        for path in self.paths:
            self._check(path, self._format(path))
        self.formats = set(map(self._format, self.paths))
        self.has_words = "conllu" in self.formats  # whose text is already split into words
        self.has_titles = bool(self.formats & {"html", "xml"}) and document in (None, "file")
        self.fields = ("title", "text") if self.has_titles else () if self.has_words else texts

    def _format(self, path: str) -> str:
        """Return a file's format, or "table" for a table whose name does not give one."""
        format = self._given_format or _FORMAT_OF.get(streams.suffix(path), "text")
        is_table = format == "text" and self._wants_table and not self._given_format
        return "table" if is_table else format

    def _check(self, path: str, format: str) -> None:
        """Refuse a file that the options do not fit, before any is read."""
        if not self._given_format and streams.suffix(path) in _UNREAD.split():
            raise ValueError(
                f"{path} is in no format that vsm reads; {streams.LEAVE_OUT}, or set format='text' "
                "to count its markup as words"
            )
        if format in _PROSE and self._wants_table:
            raise ValueError(
                f"{path} is {format}, which has no columns; set format, or {streams.LEAVE_OUT}"
            )
        if format not in _PROSE and self.document not in (None, "sentence", "line"):
            raise ValueError(
                f"in {path} each {'sentence' if format == 'conllu' else 'row'} is a document, so "
                f"document cannot be {self.document!r}; set format='text', or {streams.LEAVE_OUT}"
            )

    def split(self, n_threads: int) -> list["Files"]:
        """Divide the files into consecutive parts, the same number for each thread of a cluster."""
        if streams.STANDARD_INPUT in self.paths:
            raise ValueError("the workers of a cluster cannot read standard input; pass files")
        parts: list[Files] = []
        total = sum(map(os.path.getsize, self.paths))
        n_parts = n_threads * (total // (n_threads * tuning.PART_BYTES) + 1)
        part_size, room = min(max(total // n_parts + 1, _SMALL_PART), tuning.PART_BYTES), -1
        for path in map(os.path.abspath, self.paths):
            size, spans = os.path.getsize(path), [streams.WHOLE]
            if size > part_size and self.document != "file" and self._format(path) == "text":
                spans = self._ranges(path, part_size)
            if size <= room:
                parts[-1].paths.append(path)
            else:
                for span in spans:
                    parts.append(copy.copy(self))
                    parts[-1].paths, parts[-1]._span, room = [path], span, part_size
            room -= size
        return parts

    def _ranges(self, path: str, size: int) -> list[slice]:
        """Cut a plain file into ranges of lines, unless its documents are paragraphs."""
        spans = self._decoder.ranges(path, size)
        if len(spans) > 1 and self._prose(path, int, streams.WHOLE)[0] == "paragraph":
            return [streams.WHOLE]
        return spans

    def utf8(self, context: Context) -> Iterator[Piece]:
        """Yield plain files as UTF-8, with DOCUMENT_END after a document that no newline ends.

        Most of a large file is yielded as functions that each read a range of lines, so that the
        threads which scan the text also read and check it.
        """
        size = tuning.GRAIN
        for path, advance in self._each(context):
            spans = self._ranges(path, size) if self._span == streams.WHOLE else [self._span]
            piece = b""
            for i, span in enumerate(spans):
                # A range with a very long line is streamed, to keep the memory bounded.
                if 0 < i < len(spans) - 1 and span.stop - span.start < 2 * size:
                    yield partial(self._decoder.read, path, span)
                    advance(span.stop - span.start)
                    continue
                unit, pieces = self._prose(path, advance, span)
                for piece in _unwrapped(pieces) if unit == "paragraph" else pieces:
                    yield piece
            if self.document == "file" or piece[-1:] not in b"\n":
                yield _END

    def _prose(self, path: str, advance: Advance, span: slice) -> tuple[str, Iterator[bytes]]:
        """Return a plain file's unit, which sentences are cut from, and the pieces of a range."""
        pieces = self._decoder.pieces(path, advance, span)
        if span != streams.WHOLE:  # `_ranges` has looked at the file's start
            return "line", pieces
        head, pieces = _peek(pieces)
        if not self._given_format and (format := _started_as(head)):
            advice = f"set format={format if format in FORMATS else 'text'!r} to read it"
            raise ValueError(
                f"{path} is {format}, not plain text; {advice}, or {streams.LEAVE_OUT}"
            )
        unit = None if self.document == "sentence" else self.document
        return unit or _default_unit(path, head, self.document == "sentence"), pieces

    def batches(self, context: Context) -> Iterator[parquet.RowBatch | Document]:
        """Yield the rows of tables in batches, and one by one where a table is not regular."""
        fields = Fields()
        for path, advance in self._each(context):
            if self.formats == {"parquet"}:
                yield from parquet.batches(path, self.columns, context.budget, advance)
                continue
            is_quick = self._is_strict_utf8 and streams.is_on_disk(path)  # a pipe is read only once
            documents = self._documents(path, int if is_quick else advance, context.budget, fields)
            # Reading the first row checks the header, and records its fields and its separator.
            first, n_rows = list(islice(documents, 1)), 0
            if is_quick and first:
                with suppress(*regular.IRREGULAR), streams.opened(path) as file:
                    for batch in self._regular(path, regular.blocks(file, advance)):
                        n_rows += len(batch)
                        yield batch
                    continue
            yield from islice(chain(first, documents), n_rows, None)
        fields.check()

    def _regular(self, path: str, blocks: Iterator[bytes]) -> Iterator[parquet.RowBatch]:
        if self._format(path) == "json":
            return regular.json_batches(blocks, self.columns.or_default())
        table = tables.read_csv(path, self._decoder.lines(path), self.columns, self._dialect)
        columns = self.columns.or_default(self._default_column)
        return regular.csv_batches(blocks, table, columns, self._dialect.quoted)

    def documents(self, context: Context) -> Iterator[Document]:
        """Yield the documents one by one."""
        fields = Fields()
        for path, advance in self._each(context):
            yield from self._documents(path, advance, context.budget, fields)
        fields.check()

    def _documents(
        self, path: str, advance: Advance, budget: Budget, fields: Fields
    ) -> Iterator[Document]:
        format, guard = self._format(path), _SizeGuard(path, budget)
        if format == "text":
            unit, pieces = self._prose(path, advance, self._span)
            documents = _of_prose(path, unit, guard.watching(pieces))
        elif format in _PROSE:
            documents = self._of_markup(path, format, advance, guard)
        else:
            documents = self._of_table(path, format, advance, guard, fields)
        for document in documents:
            guard.size, guard.line = 0, document.line
            is_cut = self.document == "sentence" and document.words is None
            yield from _sentences_of(document) if is_cut else [document]

    def _of_markup(
        self, path: str, format: str, advance: Advance, guard: "_SizeGuard"
    ) -> Iterator[Document]:
        """Yield a page as one document, or its paragraphs."""
        if format == "xml" and self._is_strict_utf8:  # XML declares its own encoding
            with streams.opened(path) as file:
                pieces = iter(partial(file.read, tuning.GRAIN), b"")
                title, paragraphs = markup.read(path, guard.watching(pieces), False, None)
        else:
            pieces = self._decoder.pieces(path, advance)
            title, paragraphs = markup.read(path, guard.watching(pieces), format == "html", "utf-8")
        if self.document in (None, "file"):
            body = "\n\n".join(paragraphs[1:] if paragraphs[:1] == [title] else paragraphs)
            yield Document("\n\n".join(paragraphs), path, 1, path, fields=(title, body))
        else:
            yield from (Document(text, path, i) for i, text in enumerate(paragraphs, 1))

    def _of_table(
        self, path: str, format: str, advance: Advance, guard: "_SizeGuard", fields: Fields
    ) -> Iterator[Document]:
        """Yield a document for each row."""
        columns, has_header = self.columns, self._dialect.header
        pieces = self._decoder.pieces(path, advance)
        if format == "table":
            head, pieces = _peek(pieces)
            format = (has_header and _started_as(head)) or "csv"
        pieces = guard.watching(pieces)
        rows: Iterator[Row]
        if format == "parquet":
            batches, numbers = parquet.batches(path, columns, guard.budget, advance), count(1)
            rows = chain.from_iterable(batch.rows(numbers) for batch in batches)
        elif format == "json":
            rows = records.rows(path, pieces, columns, fields)
        elif format == "conllu":
            rows = conllu.rows(path, streams.lines_of(pieces), columns, fields)
        else:
            if format == "xlsx":
                table = tables.read_workbook(path, columns, has_header, guard.budget)
            else:
                guard.is_csv = True
                table = tables.read_csv(path, streams.lines_of(pieces), columns, self._dialect)
            self.has_decimal_commas |= table.separator == ";"
            rows = table.rows(path, columns.or_default(self._default_column))
        for line, name, cells, texts in rows:
            name = (name or "").strip() or None
            if name is None and columns.name is not None:
                missing = columns.name if has_header else "name"
                raise ValueError(f"{streams.where(path, line)} has no {missing}")
            if format == "conllu":
                yield Document(conllu.text_of(texts), path, line, name, cells, texts)
            else:
                yield Document("\n".join(filter(None, texts)), path, line, name, cells, None, texts)

    def _each(self, context: Context) -> Iterator[tuple[str, Advance]]:
        size = sum(os.path.getsize(path) for path in self.paths if path != streams.STANDARD_INPUT)
        with context.bar("reading", size or None, "B") as advance:
            for path in self.paths:
                yield path, advance

    def fields_of(self, document: Document) -> Sequence[str]:
        """Return the texts of a document's fields. If it has only one text, that is the last."""
        if len(document.fields) > 1:
            return document.fields
        return [*("" for _ in self.fields[1:]), document.text]

    def check_not_empty(self, n_documents: int) -> None:
        """Refuse files that held nothing."""
        if not n_documents:
            raise ValueError(f"there are no documents: {', '.join(self.paths[:3])} has no text")


def _peek(pieces: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Return the start of a file, and all of its pieces."""
    first = list(islice(pieces, 1))
    return b"".join(first)[:_HEAD], chain(first, pieces)


def _started_as(head: bytes) -> str | None:
    """Return the format other than plain text that a file starts in, if any."""
    return next((format for format, start in _STARTS.items() if re.match(start, head)), None)


def _default_unit(path: str, head: bytes, for_sentences: bool) -> str:
    """Return "paragraph" for prose that was wrapped at a margin, and otherwise "line"."""
    text = head.decode("utf-8", "ignore")
    lines = [line.rstrip() for line in text.split("\n")]
    continued = [(line, below.split()[0]) for line, below in pairwise(lines) if line and below]
    lengths = sorted(len(line) for line, _ in continued)
    margin = lengths[len(lengths) * 9 // 10] if len(lengths) >= 3 else 0
    # Where capitals and stops mark the sentences, lines that break them need no even margin.
    if for_sentences and margin <= 132 and not text.islower() and re.search(r"[.!?]\W", text):
        n_broken = sum(line[-1] not in ".!?" and word.islower() for line, word in continued)
        if n_broken > len(continued) / 3:
            return "paragraph"
    if not 30 <= margin <= 132:
        return "line"
    # Wrapping breaks a line in mid-sentence, where the next word would come near the margin.
    near = 0.85 * margin
    broken = [word for line, word in continued if len(line + word) > near and line[-1] not in ".!?"]
    if len(broken) < len(continued) / 2:
        return "line"
    # Documents of one length look the same. But they have no short lines before blank ones, and no
    # sentences that start inside a line and go on below.
    ends = [line for line, below in pairwise(lines[:-1]) if line and not below]
    n_starts = sum(len(re.findall(r"\w\w[.!?] +[A-Z]", line)) for line, _ in continued)
    runs_on = n_starts > len(continued) / 10 and sum(map(str.islower, broken)) > len(broken) / 2
    if ends and (runs_on or sum(len(line) < near for line in ends) >= len(ends) / 3):
        return "paragraph"
    if runs_on and not for_sentences:
        raise ValueError(
            f"{path} is wrapped at about {margin} columns, with no blank lines between paragraphs; "
            "set document to 'file', 'paragraph' or 'line'"
        )
    return "paragraph" if runs_on else "line"


def _unwrapped(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Yield text with each paragraph on one line."""
    held, has_started = "", False
    for text in streams.decoded(pieces):
        text = held + text if has_started else text.lstrip()
        body = text.rstrip()
        # The blanks at the end of a piece may be the start of a break between paragraphs.
        blanks = text[len(body) :]
        held = "\n" * min(blanks.count("\n"), 2) or blanks[:1]
        if body:
            has_started = True
            lines = (part.replace("\n", " ") for part in re.split(r"\n\s*\n", body))
            yield "\n".join(lines).encode("utf-8", "surrogatepass")


def _of_prose(path: str, unit: str, pieces: Iterator[bytes]) -> Iterator[Document]:
    """Yield the documents of a plain file."""
    if unit == "file":
        yield Document("".join(streams.decoded(pieces)).removesuffix("\n"), path, 1, path)
        return
    lines = enumerate(streams.lines_of(pieces), 1)
    if unit == "line":
        yield from (Document(text, path, number) for number, text in lines)
        return
    for is_filled, run in groupby(lines, lambda item: bool(item[1].strip())):
        if is_filled:
            # A list of many short lines would take several times the memory of their text.
            (start, first), text = next(run), io.StringIO()
            text.writelines(chain([first], ("\n" + line for _, line in run)))
            yield Document(text.getvalue(), path, start)


def _sentences_of(whole: Document) -> Iterator[Document]:
    """Yield a document for each sentence, with the place and the metadata of the whole."""
    fields = whole.fields or [whole.text]
    found = ((i, text) for i, field in enumerate(fields) for text in sentences.split(field or ""))
    for number, (i, text) in enumerate(found, 1):
        name = whole.name and f"{whole.name}#{number}"
        apart = [text if j == i else "" for j in range(len(fields))]
        yield Document(text, whole.path, whole.line, name, whole.cells, None, apart, f"#{number}")


class _SizeGuard:
    """Counts the bytes read for the next document, to refuse one that would exceed the budget."""

    def __init__(self, path: str, budget: Budget) -> None:
        self._path, self.budget = path, budget
        self.is_csv = False
        self.size, self.line = 0, 0  # `line` is where the last document started

    def watching(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        """Yield the pieces, until too many of them belong to one document."""
        longest = _budget.longest_text(self.budget)
        for piece in pieces:
            if self.size > longest:
                which = f"the document after line {self.line}" if self.line else "a document"
                raise _budget.too_long(self.budget, f"{which} of {self._path}")
            self.size += len(piece)
            if self.is_csv and self.budget.limited:
                # The csv module takes four bytes for each character, and each line is a string.
                self.size += len(piece) + 8 * piece.count(b"\n")
            yield piece
