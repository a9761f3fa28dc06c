"""Finds files, opens them whether compressed or not, and decodes them in bounded pieces."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from vsm._support import checks, tuning
from vsm._support.types import FilePath

# Some UTF-8, or a function that reads it.
Piece: TypeAlias = bytes | Callable[[], bytes]
Patterns: TypeAlias = str | Iterable[str] | None

STANDARD_INPUT = "-"
WHOLE = slice(0, None)

LEAVE_OUT = "leave it out with include or exclude, such as include='*.txt'"

_COMPRESSIONS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
# Most binary formats have NUL bytes near the start. The others are known by their signature.
_NOT_TEXT = re.compile(
    r"%PDF-\d|%!PS|\x1f\ufffd|BZh\d1AY|\(\ufffd/\ufffd|.PNG\n\x1a|GIF8[79]a|(?:[^\0]*\0){4}"
)
_HEAD = 1024


def expand(
    paths: FilePath | Iterable[FilePath], include: Patterns = None, exclude: Patterns = None
) -> list[str]:
    """List the files in the order given, and those in a folder in sorted order."""
    if hasattr(paths, "read"):
        raise TypeError("paths is an open file; pass its path, or its lines to Corpus.from_texts")
    wanted, unwanted = _patterns("include", include), _patterns("exclude", exclude)
    files: list[str] = []
    for path in listed(paths):
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"paths must be paths of files or folders, not {type(path).__name__}")
        if os.path.isdir(path):
            files += _in_folder(Path(path), wanted, unwanted)
        else:
            files.append(os.fspath(path))
    if not files:
        raise ValueError("there are no documents: paths is empty")
    return files


def listed(items: Any) -> list[Any]:
    """Return an argument that may be None, one item or several as a list."""
    is_several = isinstance(items, Iterable) and not isinstance(items, str | bytes)
    return list(items) if is_several else [] if items is None else [items]


def _patterns(what: str, patterns: Patterns) -> list[str]:
    checked = (checks.instance(what, pattern, str) for pattern in listed(patterns))
    return [pattern.lower().removeprefix("./").rstrip("/") for pattern in checked]


def _in_folder(folder: Path, include: list[str], exclude: list[str]) -> list[str]:
    found = [path.relative_to(folder) for path in _walk(folder, ())]
    # Spark and Dask keep their logs and unfinished parts under names that start with _.
    if any(path.name.startswith("part-") or path.suffix == ".parquet" for path in found):
        found = [path for path in found if not any(part[0] == "_" for part in path.parts)]
    if include or exclude:
        found = [p for p in found if _matches(p, include or ["*"]) and not _matches(p, exclude)]
    if not found:
        reason = " that include and exclude let through" if include or exclude else ""
        raise ValueError(f"there are no files in the folder {folder}{reason}")
    distinct: dict[str, str] = {}  # links may lead to one file by several paths
    for path in found:
        distinct.setdefault(os.path.realpath(folder / path), str(folder / path))
    return list(distinct.values())


def _matches(path: Path, patterns: list[str]) -> bool:
    """Say whether a pattern fits the name or the path of a file, or of a folder that holds it."""
    names = [*path.parts, *(each.as_posix() for each in (path, *path.parents[:-1]))]
    patterns = [*patterns, *(pattern.replace("**/", "") for pattern in patterns)]
    return any(fnmatchcase(name.lower(), pattern) for name in names for pattern in patterns)


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    above = (*above, folder.resolve())
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        # Excel marks an open workbook by a hidden file whose name starts with ~$.
        if entry.name.startswith((".", "~$")) or entry.suffix == ".vsm":
            continue
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in above:  # a link to a parent folder would recurse forever
            yield from _walk(entry, above)


def where(path: str, number: int) -> str:
    """Name a place in a file, for an error message."""
    unit = "record" if path.endswith(".json") else "line"
    return f"{path}, {'row' if path.endswith(('.parquet', '.xlsx')) else unit} {number}"


def is_on_disk(path: str) -> bool:
    """Say whether a path is that of a file which can be read more than once."""
    return path != STANDARD_INPUT and os.path.isfile(path)


def suffix(path: str) -> str:
    """Return a file's extension in lower case, ignoring that of its compression."""
    unpacked = re.sub(r"\.(gz|bz2|xz)$|(?<=\.parquet)\.(gzip|snappy|zstd)$", "", path.lower())
    return os.path.splitext(unpacked)[1]


def packing(file: BinaryIO, path: str) -> AbstractContextManager[Any]:
    """Wrap a file that is being written in the compression that its path's extension names."""
    extension = os.path.splitext(path)[1].lower()
    if extension == ".gz":  # its header gets the final name, not that of the temporary file
        return gzip.GzipFile(path, "wb", fileobj=file, mtime=0)
    pack = _COMPRESSIONS.get(extension)
    return pack(file, "wb") if pack else nullcontext(file)


@contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    """Open a file or standard input in binary mode, decompressing a .gz, .bz2 or .xz."""
    with ExitStack() as stack:
        file: Any = (
            sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(open(path, "rb"))
        )
        unpack = _COMPRESSIONS.get(os.path.splitext(path)[1].lower())
        try:
            yield stack.enter_context(unpack(file)) if unpack else file
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            if not unpack or getattr(error, "errno", None):
                raise
            raise ValueError(f"{path} is truncated or damaged: {error}") from None


def decoded(pieces: Iterable[bytes]) -> Iterator[str]:
    """Yield the text of each piece from `Decoder.pieces`."""
    return (piece.decode("utf-8", "surrogatepass") for piece in pieces)


def lines_of(pieces: Iterable[bytes]) -> Iterator[str]:
    """Yield the lines of the pieces from `Decoder.pieces`, without their line breaks."""
    held: list[str] = []
    for text in decoded(pieces):
        *ended, rest = text.split("\n")
        if ended:
            ended[0], held = "".join([*held, ended[0]]), []
            yield from ended
        held.append(rest)
    last, held = "".join(held), []
    if last:
        yield last


class Decoder:
    """Turns files of one encoding into UTF-8, with plain newlines and no byte-order mark."""

    def __init__(self, encoding: str, errors: str = "strict") -> None:
        self._encoding = checks.instance("encoding", encoding, str)
        self._errors = checks.instance("errors", errors, str)
        try:
            b"a".decode(encoding, "ignore")
            codecs.lookup_error(errors)
        except LookupError as error:
            raise ValueError(str(error)) from None

    def ranges(self, path: str, size: int) -> list[slice]:
        """Cut a file into ranges of whole lines, of about `size` bytes each.

        Only an uncompressed UTF-8 file on disk can be cut. Any other file is one range.
        """
        is_utf8 = codecs.lookup(self._encoding).name == "utf-8"
        if not is_utf8 or not is_on_disk(path):
            return [WHOLE]
        cuts, end = [0], os.path.getsize(path)
        with opened(path) as file:
            while cuts[-1] + size < end and type(file) is io.BufferedReader:
                file.seek(cuts[-1] + size)
                while (line := file.readline(_HEAD)) and not line.endswith(b"\n"):
                    pass
                cuts.append(file.tell())
        cuts = [0, *(cut for cut in cuts[1:] if cut < end)]
        return list(map(slice, cuts, [*cuts[1:], None]))

    def read(self, path: str, span: slice) -> bytes:
        """Return a range as UTF-8, like `pieces`. It must not be the file's first or last range."""
        with open(path, "rb", buffering=0) as file:
            file.seek(span.start)
            data = file.read(span.stop - span.start)
        with suppress(UnicodeDecodeError):
            data.decode()
            if b"\r" not in data:  # valid UTF-8 with plain newlines needs no conversion
                return data
        return b"".join(self.pieces(path, span=span))

    def pieces(
        self,
        path: str,
        advance: Callable[[int], object] = int,
        span: slice = WHOLE,
        translate: bool = True,
    ) -> Iterator[bytes]:
        """Yield a file as UTF-8, in pieces of whole characters. `advance` gets the bytes read.

        Without `translate`, carriage returns are kept.
        """
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(self._encoding)(self._errors), translate=translate
        )
        line, first, data = 1, not span.start, b" "
        left = sys.maxsize if span.stop is None else span.stop - span.start
        with opened(path) as file:
            if span.start:
                file.seek(span.start)
            while data:
                data = file.read(min(left, max(tuning.GRAIN, _HEAD * first)))
                left -= len(data)
                if first:
                    self._check_is_text(data, path)
                try:
                    text = decoder.decode(data, final=not data)
                except UnicodeError as error:
                    if span.start:
                        line += sum(1 for _ in self.lines(path, span=slice(0, span.start)))
                    raise self._undecodable(error, path, line) from None
                text, first = text.removeprefix("\ufeff") if first else text, False
                piece = text.encode("utf-8", "surrogatepass")
                line += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))
                advance(len(data))
                if piece:
                    yield piece

    def lines(self, path: str, span: slice = WHOLE) -> Iterator[str]:
        """Yield a file's lines, without their line breaks."""
        return lines_of(self.pieces(path, span=span))

    def _check_is_text(self, data: bytes, path: str) -> None:
        head = data[:_HEAD].decode(self._encoding, "replace").replace("\r\n", "\n")
        if _NOT_TEXT.match(head):
            raise ValueError(
                f"{path} is not a text file in {self._encoding}; {LEAVE_OUT}, or unpack it, "
                "or if it is text in UTF-16 or the like, set encoding"
            )

    def _undecodable(self, error: UnicodeError, path: str, line: int) -> ValueError:
        cause = str(error)
        if isinstance(error, UnicodeDecodeError):
            before = error.object[: error.start].decode(self._encoding, "replace")
            line += len(re.findall(r"\r\n?|\n", before))
            cause = f"byte 0x{error.object[error.start]:02x} is not {self._encoding}"
        return ValueError(
            f"{path}, line {line}: {cause}; "
            "set encoding to the file's (such as cp1252), or errors to replace"
        )
