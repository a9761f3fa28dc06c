"""Looks for signs that a file in format 1 was made with another stemmer or a later Unicode.

That format records no versions, so only its contents can tell. Each sign here is proof of a change,
but a change may leave none.
"""

import unicodedata
from collections.abc import Iterator

import numpy as np

from vsm import _labels
from vsm._base import checks
from vsm._base.types import Json
from vsm._io.archive import Reader
from vsm._labels import Labels
from vsm._native import intern
from vsm._runtime.context import SERIAL
from vsm._saving import libraries, members, stem_samples
from vsm.text.reading import read_texts
from vsm.text.tokenizer import Tokenizer, restore

_TEXT_BYTES = 1 << 23  # how much of an index's stored text is read again


def check(file: Reader, settings: Json) -> None:
    """Warn of any sign of a change. `settings` is the part of the manifest with the tokenizer."""
    record = settings.get("tokenizer") or {}
    words = _words(file, settings) if record and "function" not in record else None
    if words is None:
        return
    if character := _unknown_character(words):
        checks.warn(
            f"{file.path} has words with U+{ord(character):04X}, which Unicode "
            f"{unicodedata.unidata_version} of this Python lacks, so they will not be found. "
            f"{libraries.ADVICE}, or use the later Python that made it"
        )
    if isinstance(record["stemmer"], str) and (sign := next(_signs(file, record, words), None)):
        checks.warn(
            f"{file.path} was made with a stemmer that differs from the installed PyStemmer "
            f"{libraries.stemmer_version()}: {sign}. Such words will not be found. "
            f"{libraries.ADVICE}, or install the PyStemmer that made it"
        )


def _words(file: Reader, settings: Json) -> Labels | None:
    """Return the labels that are the tokenizer's words, if the file has any."""
    name = {"corpus": "vocabulary", "vectors": "labels"}.get(file.kind, "rows")
    if settings.get("words") == "columns":
        name = "contexts" if file.kind == "vectors" else "columns"
    entry = file.fields.get(name)
    if not isinstance(entry, dict) or entry["type"] != "strings":
        return None
    return members.read_labels(file, name, entry, entry["size"])()


def _unknown_character(words: Labels) -> str | None:
    """Return a character that this Python does not know, from a word of several characters."""
    packed = _labels.packed(words)
    assert packed is not None
    beyond_ascii = packed[0][packed[0] >= 0x80].tobytes().decode("utf-8", "surrogatepass")
    unknown = {c for c in set(beyond_ascii) if unicodedata.category(c) == "Cn"}
    # An unknown character may be a token by itself, as punctuation or among the Han characters.
    found = (c for word in words for c in word[1:] if c in unknown) if unknown else iter(())
    return next(found, None)


def _signs(file: Reader, record: Json, words: Labels) -> Iterator[str]:
    try:
        stemmer = libraries.snowball(record["stemmer"])
    except (ImportError, ValueError):  # Whatever needs to stem a word will raise this again.
        return
    if file.kind == "index" and file.fields["texts"]:
        yield from _signs_in_texts(file, record, words)
    # A vocabulary that was given by hand has no counts, and its words need not be stems.
    if _labels.counts_of(words) is None and file.kind != "index":
        return
    for stem in stem_samples.telling(record["stemmer"]):
        if stem in words and (now := stemmer.stemWord(stem)) != stem:
            yield f"it has the stem {stem!r}, which is now {now!r}"


def _signs_in_texts(file: Reader, record: Json, words: Labels) -> Iterator[str]:
    text, bounds = members.read_strings(file, "texts", file.shape("texts.bounds")[0] - 1)()
    texts = intern.unpack(text, bounds[: np.searchsorted(bounds, _TEXT_BYTES) + 1])
    unstemmed = restore(record | {"stemmer": None}, None)
    assert isinstance(unstemmed, Tokenizer)
    (part,) = read_texts(iter(texts), unstemmed, SERIAL)
    seen = intern.unpack(*part.words.take(np.flatnonzero(part.words.counts)).words)
    for word, stem in zip(seen, libraries.snowball(record["stemmer"]).stemWords(seen), strict=True):
        if stem and stem not in words:
            yield f"{word!r} is in its texts, but the stem {stem!r} is not among its words"
