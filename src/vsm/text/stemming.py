"""Snowball's stemmers, and the table of stems that keeps a saved object independent of them.

A new release of PyStemmer may stem a word differently, and a query would then miss the documents
that have it. So a saved Corpus or Index holds the stem of each word that it has read. The table
knows the words only by their fingerprints, and keeps only the stems that the object still has, so
it does not disclose the words of documents that were left out.
"""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from vsm._base.cache import ProcessLock, lazy
from vsm._base.types import Array, Packed
from vsm._io.archive import Reader, Writer
from vsm._native import intern
from vsm._saving import members


def snowball(language: str) -> Any:
    """Return a new stemmer. Threads cannot share one, because it keeps state while it works."""
    try:
        import Stemmer
    except ImportError as error:
        raise ImportError(f"stemmer={language!r} needs PyStemmer: pip install PyStemmer") from error
    try:
        return Stemmer.Stemmer(language, 0)
    except (KeyError, UnicodeError):
        known = ", ".join(Stemmer.algorithms())
        raise ValueError(f"there is no stemmer for {language!r}; choose from {known}") from None


def _fingerprints(words: list[str]) -> Array:
    digests = [hashlib.blake2b(word.encode(), digest_size=8).digest() for word in words]
    return np.frombuffer(b"".join(digests), "<u8")


def _nothing_saved() -> tuple[Array, Packed]:
    return _fingerprints([]), intern.pack([])


class StemTable:
    """The stems that a file held, and the words that have been read since."""

    def __init__(
        self, language: str, read_saved: Callable[[], tuple[Array, Packed]] = _nothing_saved
    ) -> None:
        self._language, self._read_saved = language, read_saved
        self._new_words, self._lock = intern.WordTable(), ProcessLock()

    @lazy
    def _saved(self) -> tuple[Array, Packed]:
        """The sorted fingerprints of words, and their stems."""
        return self._read_saved()

    def saved_part(self) -> "StemTable":
        """Return a new table with the stems that the file held, for reading other documents."""
        return StemTable(self._language, self._read_saved)

    def note(self, words: list[str]) -> None:
        """Remember that these words have been read."""
        with self._lock.get():
            self._new_words.look_up(*intern.pack(words), add=True)

    def stems(self, words: list[str]) -> list[str]:
        """Return each word's saved stem or, if it has none, the one that PyStemmer gives."""
        stems, (known, saved) = list(snowball(self._language).stemWords(words)), self._saved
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
        stems = [*intern.unpack(*self._saved[1]), *snowball(self._language).stemWords(words)]
        both = np.concatenate([self._saved[0], _fingerprints(words)])
        fingerprints, firsts = np.unique(both, return_index=True)  # a saved stem takes precedence
        kept = is_used(stems)[firsts]
        file.array("stems.fingerprints", fingerprints[kept])
        members.write_strings(file, "stems", intern.pack([stems[i] for i in firsts[kept].tolist()]))
        return int(kept.sum())

    @classmethod
    def read(cls, file: Reader, language: str, size: int) -> "StemTable":
        """Return the table in a file. If that is mapped, it is read when it is first needed."""
        fingerprints = file.array("stems.fingerprints", ["uint64"], [size])
        stems = members.read_strings(file, "stems", size)

        def read_saved() -> tuple[Array, Packed]:
            with file.checking():
                return fingerprints(), stems()

        table = cls(language, read_saved)
        if not file.mapped:
            table._saved = read_saved()
        return table
