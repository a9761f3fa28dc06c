"""Word vectors in other programs' files: word2vec, GloVe and TensorBoard's projector."""

import os
import re
import warnings
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from vsm._base.arrays import Growing
from vsm._base.types import Array, FilePath
from vsm._io import archive
from vsm._io import textfiles as _files
from vsm._labels import Labels
from vsm._runtime import tuning

READABLE = ("word2vec", "word2vec-binary", "glove")
WRITABLE = (*READABLE, "projector")

_HEADER = re.compile(rb"\s*(\d{1,18})\s+([1-9]\d{0,17})\s*")
_PROJECTOR_CONFIG = """embeddings {
  tensor_name: "vectors"
  tensor_path: "vectors.tsv"
  metadata_path: "metadata.tsv"
}
"""


def write(path: FilePath, format: str, labels: Labels, values: Array) -> None:
    """Write dense vectors. If a label or value cannot be written faithfully, no file is made."""
    words = [_encoded(str(label), format) for label in labels]
    if format == "projector":
        _write_projector(Path(path), words, values)
        return
    with archive.replacing(path) as raw, _files.packing(raw, os.fspath(path)) as file:
        if format != "glove":
            file.write(b"%d %d\n" % values.shape)
        rows = _binary_rows(values) if format == "word2vec-binary" else _text_rows(values, b" ")
        file.writelines(word + b" " + row for word, row in zip(words, rows, strict=True))


def _encoded(word: str, format: str) -> bytes:
    forbidden = (
        r"[\t\r\n\ud800-\udfff]" if format == "projector" else r"[\s\0\ud800-\udfff]|^\ufeff"
    )
    if not word.strip() or re.search(forbidden, word):
        raise ValueError(
            f"the label {word!r} cannot be written as {format}, where white space ends a label; "
            "rename it, or use save()"
        )
    return word.encode()


def _text_rows(values: Array, separator: bytes) -> Iterator[bytes]:
    number = b"%.9g" if values.dtype == np.float32 else b"%.17g"  # enough digits to read back
    template = separator.join([number] * values.shape[1]) + b"\n"
    return (template % tuple(row.tolist()) for row in values)


def _binary_rows(values: Array) -> Iterator[bytes]:
    if max(values.max(initial=0), -values.min(initial=0)) > np.finfo(np.float32).max:
        raise ValueError("word2vec-binary holds float32, and these vectors are too large for it")
    return (row.astype("<f4").tobytes() + b"\n" for row in values)


def _write_projector(folder: Path, words: list[bytes], values: Array) -> None:
    folder.mkdir(exist_ok=True)
    contents = {
        "vectors.tsv": _text_rows(values, b"\t"),
        "metadata.tsv": (word + b"\n" for word in words),
        "projector_config.pbtxt": iter([_PROJECTOR_CONFIG.encode()]),
    }
    for name, lines in contents.items():
        with archive.replacing(folder / name) as file:
            file.writelines(lines)


def read(
    path: FilePath, format: str, encoding: str, errors: str, limit: int
) -> tuple[list[str], Array]:
    """Return the words and float32 vectors of a file's first `limit` entries.

    Memory grows as the entries are read, because a damaged header may claim any size.
    """
    name = os.fspath(path)
    rows = _read_binary if format == "word2vec-binary" else _read_text
    words: dict[str, None] = {}
    values, repeated = Growing(np.float32, 0), []
    for word, vector in islice(rows(name, format, encoding, errors), limit):
        if not np.isfinite(vector).all():
            raise ValueError(f"{name}: the vector of {word!r} is not finite in float32")
        if word in words:
            repeated.append(word)
            continue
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
    return list(words), values.finish().reshape(len(words), -1)


def _sizes(name: str, header: bytes) -> tuple[int, int]:
    sizes = _HEADER.fullmatch(header)
    if not sizes:
        raise ValueError(
            f"{name} does not start with the number of words and of dimensions, as word2vec files "
            "do; if it starts with a vector, its format is glove"
        )
    return int(sizes[1]), int(sizes[2])


def _filled_lines(name: str, decoder: _files.Decoder) -> Iterator[tuple[int, bytes]]:
    """Yield the non-blank lines and their numbers.

    They are bytes, which split only at ASCII white space, so a word may contain other spaces.
    """
    try:
        for number, line in enumerate(decoder.lines(name), 1):
            if (encoded := line.encode("utf-8", "surrogatepass")).strip():
                yield number, encoded
    except ValueError as error:
        raise ValueError(f"{error}. If the file is binary, set format to word2vec-binary") from None


def _read_text(name: str, format: str, encoding: str, errors: str) -> Iterator[tuple[str, Array]]:
    lines = _filled_lines(name, _files.Decoder(encoding, errors))
    first = next(lines, None)
    if first is None:
        return
    if format == "word2vec":
        n_words, width = _sizes(name, first[1])
    else:
        n_words, width, lines = None, len(first[1].split()) - 1, chain([first], lines)
    count = 0
    for count, (number, line) in enumerate(lines, 1):  # noqa: B007
        word, *numbers = line.strip().rsplit(None, width)
        # Some published files have words that contain spaces. But if such a word ends in a number,
        # it is more likely that the line has too many numbers.
        extra = word.split()[1:]
        try:
            if not width or len(numbers) != width or (extra and _is_number(extra[-1])):
                raise ValueError
            with np.errstate(over="ignore"):
                vector = np.array(list(map(float, numbers)), np.float32)
        except ValueError:
            advice = "; its format may be word2vec" * bool(
                n_words is None and _HEADER.fullmatch(first[1])
            )
            raise ValueError(
                f"{name}, line {number}: expected a word and {width or 'some'} numbers, with "
                f"spaces between them and decimal points{advice}"
            ) from None
        yield word.decode("utf-8", "surrogatepass"), vector
    if n_words not in (None, count):
        raise ValueError(f"{name} says that it has {n_words:,} words, but has {count:,}")


def _is_number(text: bytes) -> bool:
    return bool(re.fullmatch(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text))


def _read_binary(name: str, format: str, encoding: str, errors: str) -> Iterator[tuple[str, Array]]:
    with _files.opened(name) as file:
        n_words, width = _sizes(name, file.readline(100))
        records = _records(file, 4 * width)
        for count in range(n_words):
            word, data = next(records, (b"", b""))
            if len(data) != 4 * width:
                raise ValueError(f"{name} says that it has {n_words:,} words, but has {count:,}")
            if not count and width > 1 and re.fullmatch(rb"[-+.\deE]+ [-+.\deE \r\n]*", data[:32]):
                raise ValueError(f"{name} holds its numbers as text, so its format is word2vec")
            try:
                yield word.decode(encoding, errors), np.frombuffer(data, "<f4")
            except UnicodeDecodeError:
                raise ValueError(
                    f"{name}: word {count + 1:,} is not {encoding}; set encoding, or errors"
                ) from None
        if next(records, None):
            raise ValueError(f"{name} has more data after its {n_words:,} words; it may be text")


def _records(file: BinaryIO, size: int) -> Iterator[tuple[bytes, bytes]]:
    """Yield each word and the `size` bytes after it. A truncated last entry gets no bytes."""
    held, start = b"", 0
    while True:
        space = held.find(b" ", start)
        if space >= 0 and space + size < len(held):
            yield held[start:space].lstrip(b"\n"), held[space + 1 : space + 1 + size]
            start = space + 1 + size
        elif more := file.read(max(tuning.GRAIN, len(held) - start)):
            held, start = held[start:] + more, 0
        else:
            if held[start:].strip():
                yield held[start:], b""
            return
