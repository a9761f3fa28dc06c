"""Word vectors in other programs' files: word2vec, GloVe and TensorBoard's projector."""

import codecs
import os
import re
import string
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from vsm._base.arrays import Growing
from vsm._base.types import Array, FilePath
from vsm._io import atomic
from vsm._io import textfiles as _files
from vsm._labels import Labels
from vsm.vectors import _word2vec as word2vec

READABLE = ("word2vec", "word2vec-binary", "glove")
WRITABLE = (*READABLE, "projector")

_HEAD = 1 << 16  # the bytes from which a file's format is told
_PROJECTOR_CONFIG = """embeddings {
  tensor_name: "vectors"
  tensor_path: "vectors.tsv"
  metadata_path: "metadata.tsv"
}
"""


def write(path: FilePath, format: str, labels: Labels, values: Array) -> None:
    """Write dense vectors. If a label or value cannot be written faithfully, no file is made."""
    words = [_encoded(str(label), format) for label in labels]
    if format == "glove" and b"".join(words[:1]).startswith(codecs.BOM_UTF8):
        raise ValueError(
            f"the label {labels[0]!r} cannot be written first in a glove file, where it would be "
            "read as a byte-order mark; use word2vec"
        )
    if format == "projector":
        _write_projector(Path(path), words, values)
        return
    with atomic.replacing(path) as raw, _files.packing(raw, os.fspath(path)) as file:
        if format != "glove":
            file.write(b"%d %d\n" % values.shape)
        rows = _binary_rows(values) if format == "word2vec-binary" else _text_rows(values, b" ")
        file.writelines(word + b" " + row for word, row in zip(words, rows, strict=True))


def _encoded(word: str, format: str) -> bytes:
    # Other programs split these files at ASCII white space only, so a word may hold other spaces.
    forbidden = r"[\t\r\n]|^\s*$" if format == "projector" else r"[ \t-\r\0]|^$"
    if re.search(forbidden + r"|[\ud800-\udfff]", word):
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
        with atomic.replacing(folder / name) as file:
            file.writelines(lines)


def read(
    path: FilePath, format: str, encoding: str, errors: str, limit: int
) -> tuple[list[str], Array]:
    """Return the words and float32 vectors of a file's first `limit` entries.

    Memory grows as the entries are read, because a damaged header may claim any size.
    """
    name = os.fspath(path)
    is_binary = format == "word2vec-binary"
    if is_binary:
        entries = word2vec.binary_entries(name, encoding, errors)
    else:
        entries = word2vec.text_entries(name, format == "word2vec", encoding, errors)
    words: dict[str, None] = {}
    values, repeated = Growing(np.float32, 0), []
    for word, vector in islice(entries, limit):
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
    labels = list(words) if is_binary else _without_padding(list(words))
    return labels, values.finish().reshape(len(words), -1)


def _without_padding(words: list[str]) -> list[str]:
    """Remove white space around each word of a text file, unless nothing else tells it apart."""
    stripped = [word.strip(string.whitespace) for word in words]
    uses = Counter(stripped)
    return [
        new if new and uses[new] == 1 else old for old, new in zip(words, stripped, strict=True)
    ]


def format_of(path: str) -> str:
    """Tell which of the readable formats a file has, from how it starts."""
    with _files.opened(path) as file:
        head = file.read(_HEAD).removeprefix(codecs.BOM_UTF8).lstrip()
    header = b"".join(head.splitlines()[:1])
    if not (sizes := word2vec.HEADER.fullmatch(header)):
        return "glove"
    # The first entry of a text file ends in numbers, which raw floats almost never spell.
    width = int(sizes[2])
    numbers = rb"([ \t]+[-+]?[\d.][-+\d.,eE]{0,30}){%d}[ \t]*([\r\n]|\Z)" % min(width, 2)
    first = head[len(header) :][: 200 + 30 * width]
    return "word2vec" if re.search(numbers, re.sub(rb" +", b" ", first)) else "word2vec-binary"
