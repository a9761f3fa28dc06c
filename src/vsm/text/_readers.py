"""Reads text files, in bounded pieces."""

import codecs
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

import numpy as np

from vsm import _checks, _parallel
from vsm._parallel import Workers
from vsm._types import FilePath
from vsm.text._sources import END

STANDARD_INPUT = "-"

# Most other formats give themselves away by NULs. These may start with a page of plain text.
_NOT_TEXT = re.compile(r"%PDF-\d|%!PS|.PNG\n\x1a|GIF8[79]a|(?:[^\0]*\0){4}")
_HEAD = 1024


class Files:
    """The files that one call reads, and how it cuts them into documents."""

    def __init__(
        self, paths: FilePath | Iterable[FilePath], document: str, encoding: str, errors: str
    ) -> None:
        self.document = _checks.choice("document", document, ("line", "paragraph", "file"))
        self._encoding = _checks.instance("encoding", encoding, str)
        self._errors = _checks.instance("errors", errors, str)
        try:
            b"a".decode(encoding, "ignore")
            codecs.lookup_error(errors)
        except LookupError as error:
            raise ValueError(str(error)) from None
        self.paths = expand(paths)

    def utf8(self, workers: Workers) -> Iterator[bytes]:
        """Yield the files as UTF-8 with END after each, unless a newline has ended its line."""
        for pieces in self._each(workers):
            piece = b""
            for piece in pieces:
                yield piece
            if self.document == "file" or piece[-1:] not in b"\n":
                yield END

    def texts(self, workers: Workers) -> Iterator[str]:
        """Yield the documents as strings."""
        for pieces in self._each(workers):
            if self.document == "file":
                yield b"".join(pieces).decode("utf-8", "surrogatepass")
            elif self.document == "line":
                yield from _lines(pieces)
            else:
                groups = groupby(_lines(pieces), lambda line: bool(line.strip()))
                yield from ("\n".join(lines) for filled, lines in groups if filled)

    def _each(self, workers: Workers) -> Iterator[Iterator[bytes]]:
        size = sum(os.path.getsize(path) for path in self.paths if path != STANDARD_INPUT)
        with workers.bar("reading", size or None, "B") as advance:
            for path in self.paths:
                with opened(path) as file:
                    yield self._recode(file, path, advance)

    def _recode(
        self, file: BinaryIO, path: str, advance: Callable[[int], object]
    ) -> Iterator[bytes]:
        """Yield a file as UTF-8 of whole characters, with plain newlines and no byte-order mark."""
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(self._encoding)(self._errors), translate=True
        )
        line, first, data = 1, True, b" "
        while data:
            data = file.read(max(_parallel.GRAIN, _HEAD) if first else _parallel.GRAIN)
            if first:
                self._check_is_text(data, path)
            try:
                text = decoder.decode(data, final=not data)
            except UnicodeDecodeError as error:
                raise self._undecodable(error, path, line) from None
            piece = (text.removeprefix("\ufeff") if first else text).encode(
                "utf-8", "surrogatepass"
            )
            line += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))
            first = False
            advance(len(data))
            if piece:
                yield piece

    def _check_is_text(self, data: bytes, path: str) -> None:
        head = data[:_HEAD].decode(self._encoding, "replace").replace("\r\n", "\n")
        if _NOT_TEXT.match(head):
            raise ValueError(
                f"{path} is not a text file in {self._encoding}; leave it out, "
                "or if it is text in UTF-16 or the like, set encoding"
            )

    def _undecodable(self, error: UnicodeDecodeError, path: str, line: int) -> ValueError:
        before = error.object[: error.start].decode(self._encoding, "replace")
        line += len(re.findall(r"\r\n?|\n", before))
        return ValueError(
            f"{path}, line {line}: byte 0x{error.object[error.start]:02x} is not {self._encoding}; "
            "set encoding to the file's (such as cp1252), or errors to replace"
        )


def lines(path: str, encoding: str, errors: str) -> Iterator[str]:
    """Yield the lines of one file."""
    if os.path.isdir(path):
        raise ValueError(f"{path} is a folder, not a file")
    return Files(path, "line", encoding, errors).texts(Workers(1))


def opened(path: str) -> AbstractContextManager[BinaryIO]:
    """Open a file, or standard input, for its bytes."""
    return nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb")


def _lines(pieces: Iterable[bytes]) -> Iterator[str]:
    held: list[str] = []
    for piece in pieces:
        *ended, rest = piece.decode("utf-8", "surrogatepass").split("\n")
        if ended:
            ended[0], held = "".join([*held, ended[0]]), []
            yield from ended
        held.append(rest)
    if last := "".join(held):
        yield last


def expand(paths: FilePath | Iterable[FilePath]) -> list[str]:
    """List the files in the order given, and those in a folder in sorted order."""
    if isinstance(paths, str | bytes | os.PathLike) or not isinstance(paths, Iterable):
        paths = [paths]
    files: list[str] = []
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"paths must be paths of files or folders, not {type(path).__name__}")
        if os.path.isdir(path):
            found = list(_walk(Path(path), ()))
            if not found:
                raise ValueError(f"there are no files in the folder {os.fspath(path)}")
            files += found
        else:
            files.append(os.fspath(path))
    if not files:
        raise ValueError("there are no documents: paths is empty")
    return files


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[str]:
    above = (*above, folder.resolve())
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if not entry.is_dir():
            yield str(entry)
        elif entry.resolve() not in above:  # a link to a folder above would never end
            yield from _walk(entry, above)
