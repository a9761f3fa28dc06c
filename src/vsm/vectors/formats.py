"""Word vectors in other programs' files: word2vec, GloVe and TensorBoard's projector.

The word2vec and GloVe formats escape nothing, so a word that holds a space is told from its vector
by the vector's width.
"""

import codecs
import os
import re
import string
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile
from pathlib import Path
from statistics import multimode

import numpy as np

from vsm._support import archive, tuning
from vsm._support.arrays import Growing
from vsm._support.labels import Labels
from vsm._support.types import Array, FilePath
from vsm.text import streams

READABLE = ("word2vec", "word2vec-binary", "glove")
WRITABLE = (*READABLE, "projector")

_HEAD = 1 << 16  # the bytes from which a file's format is told
_PROJECTOR_CONFIG = b"""embeddings {
  tensor_name: "vectors"
  tensor_path: "vectors.tsv"
  metadata_path: "metadata.tsv"
}
"""
_HEADER = re.compile(rb"\s*(\d{1,18})\s+([1-9]\d{0,17})\s*")
_NUMBER = re.compile(rb"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_ANY_FLOAT = re.compile(_NUMBER.pattern + rb"|[-+]*(nan|inf)", re.I)
_WIDTH_SAMPLE = 20  # the lines from which the width of a file without a header is taken
_REACH = 100  # in a binary file, the most bytes that a word may have after its first space
_UP_TO_A_SPACE = re.compile(rb"[^\0- ]{0,%d} " % _REACH)
_NEXT_WORD = re.compile(rb"\n?([^\0-\x08\x0e- ]{0,%d})( |\Z)" % _REACH)
_TINY, _HUGE = 1e-12, 1e12  # bytes that are read out of step give values outside this range


def read(
    path: FilePath, format: str, encoding: str, errors: str, limit: int
) -> tuple[list[str], Array]:
    """Return the words and float32 vectors of a file's first `limit` entries.

    Memory grows as the entries are read, because a damaged header may claim any size.
    """
    name, is_text = os.fspath(path), format != "word2vec-binary"
    decoder = streams.Decoder(encoding, errors)  # refuses an unknown encoding
    if is_text:
        entries = _text_entries(name, format, decoder)
    else:
        entries = _binary_entries(name, encoding, errors)
    words: dict[str, None] = {}
    values, repeated = Growing(np.float32, 0), []
    for word, vector in islice(entries, limit):
        if not np.isfinite(vector).all():
            raise ValueError(f"{name}: the vector of {word!r} is not finite in float32")
        if word in words:
            repeated.append(word)
        else:
            words[word] = None
            values.append(vector)
    if not words:
        raise ValueError(f"{name} holds no vectors")
    if repeated:
        warnings.warn(
            f"{name} repeats {len(repeated):,} words, such as {repeated[0]!r}; "
            "each keeps its first vector",
            stacklevel=3,
        )
    labels = list(words)
    if is_text:  # White space around a word is padding, unless it tells two apart.
        bare = {word: word.strip(string.whitespace) for word in words}
        uses = Counter(bare.values())
        labels = [new if new and uses[new] == 1 else old for old, new in bare.items()]
    return labels, values.finish().reshape(len(words), -1)


def format_of(path: str) -> str:
    """Tell which of the readable formats a file has, from how it starts."""
    with streams.opened(path) as file:
        head = file.read(_HEAD).removeprefix(codecs.BOM_UTF8).lstrip()
    header = b"".join(head.splitlines()[:1])
    if not (sizes := _HEADER.fullmatch(header)):
        return "glove"
    # The first entry of a text file ends in numbers, which raw floats almost never spell.
    width = int(sizes[2])
    numbers = rb"([ \t]+[-+]?[\d.][-+\d.,eE]{0,30}){%d}[ \t]*([\r\n]|\Z)" % min(width, 2)
    first = head[len(header) :][: 200 + 30 * width]
    return "word2vec" if re.search(numbers, re.sub(rb" +", b" ", first)) else "word2vec-binary"


def _sizes(name: str, header: bytes) -> tuple[int, int]:
    if not (sizes := _HEADER.fullmatch(header)):
        raise ValueError(
            f"{name} does not start with the number of words and of dimensions, as word2vec files "
            "do; if it starts with a vector, its format is glove"
        )
    return int(sizes[1]), int(sizes[2])


def _text_entries(name: str, format: str, decoder: streams.Decoder) -> Iterator[tuple[str, Array]]:
    """Yield each word of a text file, with any white space around it, and its vector."""
    lines = _filled_lines(name, decoder)
    head = list(islice(lines, _WIDTH_SAMPLE if format == "glove" else 1))
    if not head:
        return
    if format == "glove":
        n_words, width = None, min(multimode(_n_numbers(line) for _, line in head))
        lines = chain(head, lines)
    else:
        n_words, width = _sizes(name, head[0][1])
    count = n_numbered = 0  # the entries, and those whose word ends in a number
    for count, (number, line) in enumerate(lines, 1):  # noqa: B007
        # The dot keeps the place of a blank word.
        before, *numbers = (b"." + line).rsplit(None, min(width, len(line)))
        *others, last = before[1:].split() or [b""]
        is_numbered = bool(others and _NUMBER.fullmatch(last))
        n_numbered += is_numbered
        # With no header, "route 66" is a word only if it is not spelled like the values.
        is_value = is_numbered and not (last.isdigit() and b"." in b"".join(numbers))
        try:
            if not 0 < width == len(numbers) or (is_value and format == "glove"):
                raise ValueError
            with np.errstate(over="ignore"):
                vector = np.array(list(map(float, numbers)), np.float32)
        except ValueError:
            is_header = format == "glove" and _HEADER.fullmatch(head[0][1])
            advice = "; its format may be word2vec" if is_header else ""
            raise ValueError(
                f"{name}, line {number}: expected a word and {width or 'some'} numbers, with "
                f"spaces between them and decimal points{advice}"
            ) from None
        word = line[: line.index(numbers[0], len(before)) - 1]
        yield word.decode("utf-8", "surrogatepass"), vector
    if n_words not in (None, count):
        raise ValueError(f"{name} says that it has {n_words:,} words, but has {count:,}")
    if n_numbered == count > 1:
        raise ValueError(f"{name} says that it has {width:,} dimensions, but every line has more")


def _filled_lines(name: str, decoder: streams.Decoder) -> Iterator[tuple[int, bytes]]:
    """Yield the non-blank lines and their numbers.

    They are bytes, which split only at ASCII white space, so a word may contain other spaces. It
    may also contain a carriage return, unless those are what ends the file's lines.
    """
    try:
        pieces = decoder.pieces(name, translate=False)
        first = next(pieces, b"")
        pieces = chain([first], pieces)
        if b"\r" in first and b"\n" not in first.rstrip():
            pieces = (piece.replace(b"\r", b"\n") for piece in pieces)
        for number, line in enumerate(streams.lines_of(pieces), 1):
            if (encoded := line.encode("utf-8", "surrogatepass")).strip():
                yield number, encoded
    except ValueError as error:
        raise ValueError(f"{error}. If the file is binary, set format to word2vec-binary") from None


def _n_numbers(line: bytes) -> int:
    """Return how many numbers end a line, not counting its word."""
    fields = line.split()[not line[:1].isspace() :]
    return sum(1 for _ in takewhile(_ANY_FLOAT.fullmatch, reversed(fields)))


def _binary_entries(name: str, encoding: str, errors: str) -> Iterator[tuple[str, Array]]:
    """Yield each word of a binary file, and its vector."""
    with streams.opened(name) as file:
        n_words, width = _sizes(name, file.readline(100))
        buffer, start, size = b"", 0, 4 * width
        has_newlines = False  # word2vec writes one after each vector, and gensim does not
        for count in range(n_words):
            # The buffer must hold this entry and the word of the next, unless the file ends first.
            while not 0 <= (space := buffer.find(b" ", start)) <= len(buffer) - size - 4 * _REACH:
                if not (more := file.read(max(tuning.GRAIN, len(buffer) - start))):
                    break
                buffer, start = buffer[start:] + more, 0
            if not 0 <= space < len(buffer) - size:
                raise ValueError(f"{name} says that it has {n_words:,} words, but has {count:,}")
            if _UP_TO_A_SPACE.match(buffer, space + 1):
                space = _end_of_word(buffer, start, space, size, encoding, has_newlines)
            word, start = buffer[start:space], space + 1 + size
            word, data = word.lstrip(b"\n") or word[has_newlines:], buffer[space + 1 : start]
            has_newlines = (has_newlines or not count) and buffer.startswith(b"\n", start)
            if not count and width > 1 and re.fullmatch(rb"[-+.\deE]+ [-+.\deE \r\n]*", data[:32]):
                raise ValueError(f"{name} holds its numbers as text, so its format is word2vec")
            try:
                yield word.decode(encoding, errors), np.frombuffer(data, "<f4")
            except UnicodeDecodeError:
                raise ValueError(
                    f"{name}: word {count + 1:,} is not {encoding}; set encoding, or errors"
                ) from None
        if buffer[start:].strip() or file.read(_HEAD).strip():
            raise ValueError(f"{name} has more data after its {n_words:,} words; it may be text")


def _end_of_word(
    buffer: bytes, start: int, first: int, size: int, encoding: str, has_newlines: bool
) -> int:
    """Return the space that ends a word, when its first space is followed by text and another.

    That may be the rest of the word, or the start of the vector. The first space is right unless
    only a later one is followed by ordinary numbers and then by a word.
    """
    text = re.split(rb"[\0-\x1f]", buffer[first : first + _REACH])[0]
    ends = (space.start() for space in re.finditer(b" ", text))
    spaces = [first + end for end in ends if _is_text(text[:end], encoding)]
    if not buffer[start:first].strip(b"\n"):  # a space is a far more likely word than nothing is
        spaces = [*spaces[1:], first]

    def fits(space: int) -> bool:
        end = space + 1 + size
        word = end <= len(buffer) and _NEXT_WORD.match(buffer, end)
        if not word or not _is_text(word[1], encoding) or (word[1].strip() and not word[2]):
            return False
        values = np.abs(np.frombuffer(buffer, "<f4", size // 4, space + 1))
        is_ended = not has_newlines or buffer[end : end + 1] in (b"\n", b"")
        with np.errstate(invalid="ignore"):
            return is_ended and bool(((values == 0) | ((values > _TINY) & (values < _HUGE))).all())

    return next(filter(fits, spaces), first) if len(spaces) > 1 else first


def _is_text(data: bytes, encoding: str) -> bool:
    return "\ufffd" not in data.decode(encoding, "replace")


def write(path: FilePath, format: str, labels: Labels, values: Array) -> None:
    """Write dense vectors. If a label or value cannot be written faithfully, no file is made."""
    words = [_encoded(str(label), format) for label in labels]
    if format == "glove" and b"".join(words[:1]).startswith(codecs.BOM_UTF8):
        raise ValueError(
            f"the label {labels[0]!r} cannot be written first in a glove file, where it would be "
            "read as a byte-order mark; use word2vec"
        )
    if format == "word2vec-binary":
        if max(values.max(initial=0), -values.min(initial=0)) > np.finfo(np.float32).max:
            raise ValueError(f"{format} holds float32, and these vectors are too large for it")
        rows = (row.astype("<f4").tobytes() + b"\n" for row in values)
    else:
        number = b"%.9g" if values.dtype == np.float32 else b"%.17g"  # enough digits to read back
        template = (b"\t" if format == "projector" else b" ").join([number] * values.shape[1])
        rows = (template % tuple(row.tolist()) + b"\n" for row in values)

    if format == "projector":
        Path(path).mkdir(exist_ok=True)
        _write_lines(Path(path, "vectors.tsv"), rows)
        _write_lines(Path(path, "metadata.tsv"), (word + b"\n" for word in words))
        _write_lines(Path(path, "projector_config.pbtxt"), [_PROJECTOR_CONFIG])
    else:
        header = [] if format == "glove" else [b"%d %d\n" % values.shape]
        _write_lines(path, chain(header, map(b" ".join, zip(words, rows, strict=True))))


def _write_lines(path: FilePath, lines: Iterable[bytes]) -> None:
    with archive.replacing(path) as raw, streams.packing(raw, os.fspath(path)) as file:
        file.writelines(lines)


def _encoded(word: str, format: str) -> bytes:
    # Other programs split these files at ASCII white space only, so a word may hold other spaces.
    forbidden = r"[\t\r\n]|^\s*$" if format == "projector" else r"[ \t-\r\0]|^$"
    if re.search(forbidden + r"|[\ud800-\udfff]", word):
        raise ValueError(
            f"the label {word!r} cannot be written as {format}, where white space ends a label; "
            "rename it, or use save()"
        )
    return word.encode()
