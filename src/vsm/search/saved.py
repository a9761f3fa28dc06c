"""Segments in a file. They are saved ready to search, and checked as far as they are read."""

import numpy as np

from vsm._native.postings import ENTRY_COUNT, ENTRY_SHIFT, MAX_DOCUMENTS, Postings
from vsm._support import checks, parallel, stored, tuning
from vsm._support.archive import Paged, Reader, Writer, write_checksums
from vsm._support.budget import Budget
from vsm._support.labels import Labels
from vsm._support.metadata import Metadata
from vsm._support.parallel import lazy
from vsm._support.types import Array, Ids, Integers, Json, Label, Packed
from vsm.search.building import LONGEST
from vsm.search.documents import Documents
from vsm.search.segments import Arrays, Segment


def write_documents(file: Writer, documents: Documents, budget: Budget) -> Json:
    """Write the documents, and return their fields in the manifest.

    They are merged first, so a file has no trace of removed documents or of the order of changes.
    """
    segments = enumerate(documents.compacted(budget))
    records = [_write_segment(file, f"segment.{i}", segment) for i, segment in segments]
    fields: Json = {"segments": records, "texts": documents.has_texts}
    if not records and documents.columns:
        fields["empty_columns"] = list(documents.columns)
    return fields


def read_documents(file: Reader, fields: Json) -> Documents:
    """Open the documents. Unless the file is memory-mapped, check all of them now."""
    has_texts = checks.flag("texts", fields["texts"])
    if not fields["segments"]:
        columns = checks.instance("empty_columns", fields.get("empty_columns", []), list)
        return Documents.empty([checks.instance("a column", c, str) for c in columns], has_texts)
    segments = [
        SavedSegment(file, f"segment.{i}", record, has_texts)
        for i, record in enumerate(fields["segments"])
    ]
    if len({record["names"]["type"] == "strings" for record in fields["segments"]}) > 1:
        raise ValueError("some of its names are strings and others are not")
    return Documents.of(segments if file.mapped else [s.read_all() for s in segments], has_texts)


def _write_segment(file: Writer, name: str, segment: Segment) -> Json:
    arrays = Arrays(*segment.checked().arrays)
    strings = {"words": (arrays.text, arrays.bounds), "texts": segment.texts}
    for part, packed in strings.items():
        if packed is not None:
            stored.write_strings(file, f"{name}.{part}", packed)
    paged = {"starts": arrays.starts, "entries": arrays.entries, "lengths": arrays.lengths}
    for part, array in (paged | {"large": arrays.large}).items():
        file.array(f"{name}.{part}", array)
    names = stored.write_labels(file, f"{name}.names", segment.names)

    for part, packed in (strings | {"names": segment.names._packed}).items():
        if packed is not None:
            paged |= {f"{part}.text": packed[0][: packed[1][-1]], f"{part}.bounds": packed[1]}
    if segment.names._kind == "integers":
        paged["names.integers"] = np.array(list(segment.names), np.int64)
    for part, array in paged.items():
        write_checksums(file, f"{name}.{part}", array)
    return {
        "documents": segment.size,
        "tokens": segment.n_tokens,
        "names": names,
        "metadata": stored.write_metadata(file, f"{name}.metadata", segment.metadata),
    }


class _Strings:
    """Packed strings in a file."""

    def __init__(self, file: Reader, name: str, size: int) -> None:
        self.text = Paged(file, f"{name}.text", "uint8")
        self.bounds = Paged(file, f"{name}.bounds", "int64", size + 1)
        self._name = name

    def read(self, first: int, stop: int) -> Array:
        """Check a range of the strings, and return their bytes."""
        bounds = self.bounds.read(first, stop + 1)
        return self.text.read(int(bounds[0]), int(bounds[-1]))

    def string(self, i: int) -> str:
        return self.read(i, i + 1).tobytes().decode("utf-8", "surrogatepass")

    def whole(self) -> Packed:
        return stored.checked_strings(self.text.whole(), self.bounds.whole(), self._name)


class SavedSegment(Segment):
    """A segment that checks each piece of its file when it first needs it.

    A search needs the entries of its own words, the lengths of their documents and the names of
    its hits. The kernels get the arrays unchecked, but only the ids that `find` has returned.
    """

    def __init__(self, file: Reader, name: str, record: Json, has_texts: bool) -> None:
        size = checks.integer("the number of documents", record["documents"], 1, MAX_DOCUMENTS)
        self._file, self._starts = file, Paged(file, f"{name}.starts", "int64")
        n_words = checks.integer("the number of words", len(self._starts.values) - 1, 0, 2**31 - 2)
        self._words = _Strings(file, f"{name}.words", n_words)
        self._entries = Paged(file, f"{name}.entries", "uint32")
        self._lengths = Paged(file, f"{name}.lengths", "uint32", size)
        self._texts = _Strings(file, f"{name}.texts", size) if has_texts else None
        self._read_names = stored.read_labels(file, f"{name}.names", record["names"], size)
        self._read_metadata = stored.read_metadata(
            file, f"{name}.metadata", record["metadata"], size
        )
        kind, names = record["names"]["type"], f"{name}.names"
        self._strings = _Strings(file, names, size) if kind == "strings" else None
        self._integers = (
            Paged(file, f"{names}.integers", "int64", size) if kind == "integers" else None
        )
        large = file.array(f"{name}.large", ["int64"], [None, 2])()
        places, counts = large.T
        if len(large) and not (
            (places[1:] > places[:-1]).all()
            and 0 <= places[0] <= places[-1] < len(self._entries.values)
            and ENTRY_COUNT < counts.min() <= counts.max() <= LONGEST
        ):
            raise ValueError(f"{name}.large is out of order")
        paged = self._words.text, self._words.bounds, self._starts, self._entries
        postings = Postings(*(array.values for array in paged), large, self._lengths.values)
        self._hold(postings, checks.integer("tokens", record["tokens"], 0, size * LONGEST))
        self._checked_words: set[int] | None = set()  # None once all have been checked

    def find(self, words: Packed) -> Ids:
        ids, known = self.postings.find(*words), self._checked_words
        if known is not None and (new := set(ids.tolist()) - known):
            with self._file.checking():
                for word in new:
                    self._check_word(word)
                    known.add(word)
        return ids

    def _check_word(self, word: int) -> None:
        """Check the two words between which a search ended, and a found word's entries."""
        place = max(word, ~word)
        self._words.read(max(place - 1, 0), min(place + 1, self.postings.n_words))
        if word >= 0:
            entries = self._entries.read(*self._starts.read(word, word + 2).tolist())
            if not self.postings.are_sound(word, word + 1):
                raise ValueError("the entries of a word are out of order")
            if 256 * len(entries) < self.size:
                self._lengths.cover(entries >> ENTRY_SHIFT)
            else:
                self._lengths.read(0, self.size)

    def checked(self) -> Postings:
        if self._checked_words is not None:
            with self._file.checking():
                self._check_postings()
            self._checked_words = None
        return self.postings

    def _check_postings(self) -> None:
        self._words.whole()
        starts, entries = self._starts.whole(), self._entries.whole()
        if starts[0] or starts[-1] != len(entries) or (starts[1:] <= starts[:-1]).any():
            raise ValueError("the starts of the words' entries are out of order")
        for words in parallel.ranges(starts, 16 * tuning.GRAIN):
            if not self.postings.are_sorted(words.start, words.stop):
                raise ValueError("the words are out of order")
            if not self.postings.are_sound(words.start, words.stop):
                raise ValueError("the entries of a word are out of order")
        if self._lengths.whole().sum(dtype=np.int64) != self.n_tokens:
            raise ValueError("the lengths of the documents do not add up to the number of tokens")

    def lengths(self, documents: Integers) -> Array:
        with self._file.checking():
            self._lengths.cover(documents)
        return super().lengths(documents)

    def names_of(self, documents: Integers) -> list[Label]:
        if "names" in vars(self):  # they have all been read
            return super().names_of(documents)
        with self._file.checking():
            if self._strings:
                return list(map(self._strings.string, documents.tolist()))
            if self._integers:
                self._integers.cover(documents)
                return list(self._integers.values[documents].tolist())
        return super().names_of(documents)

    def text(self, document: int) -> str:
        assert self._texts is not None
        with self._file.checking():
            return self._texts.string(document)

    @lazy
    def names(self) -> Labels:
        with self._file.checking():
            return self._read_names()

    @lazy
    def texts(self) -> Packed | None:
        with self._file.checking():
            return self._texts.whole() if self._texts else None

    @lazy
    def metadata(self) -> Metadata:
        with self._file.checking():
            return self._read_metadata()

    def read_all(self) -> Segment:
        """Check everything, and return a segment that has nothing more to do with the file."""
        if names := self._strings or self._integers:
            names.whole()
        return Segment(self.checked(), self.names, self.texts, self.metadata)
