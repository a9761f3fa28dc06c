"""Keeps saved objects safe from new releases of Unicode and PyStemmer, which can change a word.

A tokenizer records both releases, so that a change is noticed. A saved Corpus or Index also holds
its words' stems, so that a new PyStemmer changes nothing for it.
"""

import hashlib
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from vsm._native import intern
from vsm._support import checks, stored
from vsm._support.archive import Reader, Writer
from vsm._support.parallel import ProcessLock
from vsm._support.types import Array, Json, Packed

_NAMES = {"unicode": "Unicode", "pystemmer": "PyStemmer"}


def stemmer_version() -> str:
    """Return the version of PyStemmer."""
    import Stemmer

    if Stemmer.version() != "2.0.1":
        return str(Stemmer.version())
    from importlib import metadata  # Every release from 2.0.1 to 3.0.0 calls itself 2.0.1.

    return next((found.version for found in metadata.distributions(name="PyStemmer")), "2.0.1")


def present_versions(stemmer: object) -> Json:
    """Describe the libraries that a tokenizer with this stemmer now uses."""
    found = {"unicode": unicodedata.unidata_version}
    return found | {"pystemmer": stemmer_version()} if isinstance(stemmer, str) else found


def tokenizers_in(settings: Json) -> Iterator[Json]:
    """Yield the record of the tokenizer in an object's settings, and in its `hstack` blocks."""
    if settings.get("tokenizer"):
        yield checks.instance("tokenizer", settings["tokenizer"], dict)
    for block in settings.get("blocks", {}).values():
        yield from tokenizers_in(block)


def check_versions(settings: Json, source: str, has_stems: bool = False) -> None:
    """Warn if the present libraries may give other words than those that the settings record.

    An object that holds its words' stems does not depend on the version of PyStemmer.
    """
    changes: set[tuple[str, str, str]] = set()
    for tokenizer in tokenizers_in(settings):
        with suppress(ImportError):  # Whatever needs to stem a word will raise this again.
            present = present_versions(None if has_stems else tokenizer.get("stemmer"))
            changes.update(_changes(tokenizer.get("libraries") or {}, present))
    for name, then, now in sorted(changes):
        checks.warn(
            f"{source} was made with {name} {then}, and this program has {name} {now}, which may "
            f"give other words for new text. Build it again from the texts, or use {name} {then}"
        )


def _changes(first: Json, second: Json) -> Iterator[tuple[str, str, str]]:
    """Yield each library whose release differs. Its third number only counts packaging fixes."""
    for key, name in _NAMES.items():
        if key in first and key in second:
            versions = str(first[key]), str(second[key])
            if versions[0].split(".")[:2] != versions[1].split(".")[:2]:
                yield name, *versions


def phrases_digest(tokenizer: Json) -> str:
    """Identify the phrases that a text was read with, even if this record lists only some."""
    listed = "\n".join(tokenizer.get("phrases", ())).encode("utf-8", "surrogatepass")
    return str(tokenizer.get("all_phrases") or hashlib.sha256(listed).hexdigest()[:16])


def chosen_options(tokenizer: Json) -> Json:
    """Return a tokenizer's record with only the options that the user chose."""
    ignored = "rules", "libraries", "signs", "phrases"
    options = {name: value for name, value in tokenizer.items() if name not in ignored}
    return options | {"all_phrases": phrases_digest(tokenizer)}


def without_versions(settings: Json) -> Json:
    """Return settings whose tokenizers have only the options that the user chose."""
    plain = dict(settings)
    if tokenizer := settings.get("tokenizer"):
        plain["tokenizer"] = chosen_options(tokenizer)
    if blocks := settings.get("blocks"):
        plain["blocks"] = {name: without_versions(block) for name, block in blocks.items()}
    return plain


def version_difference(first: Json, second: Json, words: Iterable[str]) -> str | None:
    """Name a version in which two settings differ, if that can have changed one of these words.

    Unicode and version 2 of the rules changed only words beyond ASCII, and version 3 only those
    with an underscore at an end.
    """
    listed = cache(lambda: list(words))
    for one, other in zip(tokenizers_in(first), tokenizers_in(second), strict=False):
        for name, ours, theirs in _changes(one.get("libraries", {}), other.get("libraries", {})):
            if name == "PyStemmer" or not all(map(str.isascii, listed())):
                return f"{name} {ours} and {theirs}"
        older, newer = sorted(each.get("rules", 0) for each in (one, other))
        if (older < 2 <= newer and not all(map(str.isascii, listed()))) or (
            older < 3 <= newer and any(word != word.strip("_") for word in listed())
        ):
            return f"versions {older} and {newer} of the word rules"
    return None


def snowball(language: str) -> Any:
    """Return a new stemmer. Threads cannot share one, because it keeps state while it works."""
    import Stemmer

    try:
        return Stemmer.Stemmer(language, 0)
    except (KeyError, UnicodeError):
        known = ", ".join(Stemmer.algorithms())
        raise ValueError(f"there is no stemmer for {language!r}; choose from {known}") from None


def _fingerprints(words: list[str]) -> Array:
    """Return a 64-bit hash of each word, which is the same in every process and release."""
    digests = [hashlib.blake2b(word.encode(), digest_size=8).digest() for word in words]
    return np.frombuffer(b"".join(digests), "<u8")


class StemTable:
    """The stems that a file held, and the words that have been read since.

    A new release of PyStemmer may stem a word differently, and a query would then miss the
    documents that have it. The file knows the words only by their fingerprints, and keeps only the
    stems that the object still has, so it does not disclose the words of documents left out.
    """

    def __init__(self, language: str, saved: Callable[[], tuple[Array, Packed]] | None) -> None:
        """Start from `saved`, which returns a file's sorted fingerprints and their stems."""
        self.saved = saved or cache(lambda: (_fingerprints([]), intern.pack([])))
        self._language, self._new_words, self._lock = language, intern.WordTable(), ProcessLock()

    def note(self, words: list[str]) -> None:
        """Remember that these words have been read."""
        with self._lock.get():
            self._new_words.look_up(*intern.pack(words), add=True)

    def stems(self, words: list[str]) -> list[str]:
        """Return each word's saved stem or, if it has none, the one that PyStemmer gives."""
        stems, (known, saved) = list(snowball(self._language).stemWords(words)), self.saved()
        if len(known):
            wanted = _fingerprints(words)
            places = np.minimum(known.searchsorted(wanted), len(known) - 1).astype(np.int32)
            (found,) = (known[places] == wanted).nonzero()
            found_stems = intern.unpack(*intern.take(*saved, places[found]))
            for position, stem in zip(found.tolist(), found_stems, strict=True):
                stems[position] = stem
        return stems

    def write(self, file: Writer, is_used: Callable[[list[str]], Array]) -> int:
        """Write the entries for whose stems `is_used` is true, and return their number."""
        with self._lock.get():
            words = intern.unpack(*self._new_words.packed())
        known, saved = self.saved()
        stems = [*intern.unpack(*saved), *snowball(self._language).stemWords(words)]
        both = np.concatenate([known, _fingerprints(words)])
        fingerprints, firsts = np.unique(both, return_index=True)  # a saved stem takes precedence
        kept = is_used(stems)[firsts]
        file.array("stems.fingerprints", fingerprints[kept])
        stored.write_strings(file, "stems", intern.pack([stems[i] for i in firsts[kept].tolist()]))
        return int(kept.sum())

    @classmethod
    def read(cls, file: Reader, language: str, size: int) -> "StemTable":
        """Return the table in a file. If that is mapped, it is read when it is first needed."""

        @cache
        def saved() -> tuple[Array, Packed]:
            with file.checking():
                fingerprints = file.array("stems.fingerprints", ["uint64"], [size])
                return fingerprints, stored.read_strings(file, "stems", size)

        if not file.mapped:
            saved()
        return cls(language, saved)
