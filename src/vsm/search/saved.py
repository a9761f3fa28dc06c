"""Segments in a file. They are saved ready to search, and checked as far as they are read."""

from collections.abc import Callable
from functools import partial

import numpy as np

from vsm._native.postings import ENTRY_COUNT, MAX_DOCUMENTS, Postings
from vsm._support import checks, parallel, stored, tuning
from vsm._support.archive import Paged, Reader, Writer, write_checksums
from vsm._support.budget import Budget
from vsm._support.labels import Labels
from vsm._support.metadata import Metadata
from vsm._support.parallel import lazy
from vsm._support.types import Array, Ids, Integers, Json, Label, Packed, Sequences
from vsm.search.building import LONGEST
from vsm.search.documents import Documents
from vsm.search.segments import Segment
from vsm.text import reading


def write_documents(file: Writer, documents: Documents, budget: Budget) -> Json:
    """Write the documents, and return their fields in the manifest.

    They are merged first, so a file has no trace of removed documents or of the order of changes.
    """
    records = []
    for i, (segment, *_) in enumerate(documents.compacted(budget).parts):
        metadata = segment.metadata
        if list(metadata) != list(documents.columns):
            metadata = documents.with_all_columns([metadata])
        records.append(_write_segment(file, f"segment.{i}", segment, metadata))
    fields: Json = {"segments": records, "texts": documents.has_texts}
    if not records and documents.columns:
        fields["empty_columns"] = list(documents.columns)
    return fields


def read_documents(file: Reader, fields: Json) -> Documents:
    """Open the documents. Those of a mapped file or a pickle are checked only as they are used."""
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
    if not file.mapped and file.file_version is not None:
        for segment in segments:
            _ = segment.checked(), segment.names, segment.texts, segment.metadata, segment.sequences
    return Documents.of(segments, has_texts)


def _write_segment(file: Writer, name: str, segment: Segment, metadata: Metadata) -> Json:
    text, bounds, starts, entries, large, lengths = segment.checked().arrays
    paged = {"starts": starts, "entries": entries, "lengths": lengths}
    paged |= _string_arrays("words", (text, bounds)) | _string_arrays("texts", segment.texts)
    if segment.sequences is not None:
        paged["sequences.ids"], paged["sequences.offsets"] = segment.sequences
    for part, array in (paged | {"large": large}).items():
        file.array(f"{name}.{part}", array)
    names = stored.write_labels(file, f"{name}.names", segment.names)
    paged |= _string_arrays("names", segment.names._packed)
    if segment.names._kind == "integers":
        paged["names.integers"] = np.array(list(segment.names), np.int64)
    for part, array in paged.items():
        write_checksums(file, f"{name}.{part}", array)
    columns = stored.write_metadata(file, f"{name}.metadata", metadata)
    sizes = {"documents": segment.size, "tokens": segment.n_tokens}
    return {**sizes, "names": names, "metadata": columns, "sequences": segment.has_sequences}


def _string_arrays(name: str, strings: Packed | None) -> dict[str, Array]:
    if strings is None:
        return {}
    return {f"{name}.text": strings[0][: strings[1][-1]], f"{name}.bounds": strings[1]}


class _Strings:
    """Packed strings in a file, to be read one by one or all at once."""

    def __init__(self, file: Reader, name: str, size: int) -> None:
        self.text = Paged(file, f"{name}.text", "uint8")
        self.bounds = Paged(file, f"{name}.bounds", "int64", size + 1)
        self.whole = partial(stored.read_strings, file, name, size)

    def read(self, i: int) -> str:
        """Check one string, and return it."""
        start, stop = self.bounds.read(i, i + 2).tolist()
        return self.text.read(start, stop).tobytes().decode("utf-8", "surrogatepass")


class SavedSegment(Segment):
    """A segment that checks each piece of its file when it first needs it.

    A search needs the documents' lengths, the entries of its own words and the names of its hits.
    The kernels get the other arrays unchecked, but only the ids that `find` has returned.
    """

    def __init__(self, file: Reader, name: str, record: Json, has_texts: bool) -> None:
        size = checks.integer("the number of documents", record["documents"], 1, MAX_DOCUMENTS)
        self._checking, self._starts = file.checking, Paged(file, f"{name}.starts", "int64")
        n_words = checks.integer("the number of words", len(self._starts.values) - 1, 0, 2**31 - 2)
        self._words = _Strings(file, f"{name}.words", n_words)
        self._entries = Paged(file, f"{name}.entries", "uint32")
        self._texts = _Strings(file, f"{name}.texts", size) if has_texts else None
        self.has_sequences = checks.flag("sequences", record.get("sequences", False))
        if self.has_sequences:
            self._ids = Paged(file, f"{name}.sequences.ids", "int32")
            self._offsets = Paged(file, f"{name}.sequences.offsets", "int64", size + 1)
        names, columns = f"{name}.names", f"{name}.metadata"
        self._read_names = partial(stored.read_labels, file, names, record["names"], size)
        self._read_metadata = partial(stored.read_metadata, file, columns, record["metadata"], size)
        self._name_of: Callable[[int], Label] = int
        self._n_names_read = 0
        if record["names"]["type"] == "strings":
            self._name_of = _Strings(file, names, size).read
        elif record["names"]["type"] == "integers":
            integers = Paged(file, f"{names}.integers", "int64", size)
            self._name_of = lambda i: integers.read(i, i + 1).item()
        large = file.array(f"{name}.large", ["int64"], [None, 2])
        places, counts = large.T
        if len(large) and not (
            (places[1:] > places[:-1]).all()
            and 0 <= places[0] <= places[-1] < len(self._entries.values)
            and ENTRY_COUNT < counts.min() <= counts.max() <= LONGEST
        ):
            raise ValueError(f"{name}.large is out of order")
        lengths = Paged(file, f"{name}.lengths", "uint32", size).read(0, size)
        paged = self._words.text, self._words.bounds, self._starts, self._entries
        postings = Postings(*(array.values for array in paged), large, lengths)
        self._hold(postings, checks.integer("tokens", record["tokens"], 0, size * LONGEST))
        self._checked_words: set[int] | None = set()  # None once all have been checked

    def find(self, words: Packed) -> Ids:
        ids, known = self.postings.find(*words), self._checked_words
        if known is not None and (new := set(ids.tolist()) - known):
            with self._checking():
                for word in new:
                    # The answer is right if the two words between which the search ended are.
                    place, n_words = max(word, ~word), self.postings.n_words
                    for neighbour in range(max(place - 1, 0), min(place + 1, n_words)):
                        self._words.read(neighbour)
                    if word >= 0:
                        self._check_entries(word, word + 1)
            known.update(new)
        return ids

    def _check_entries(self, first: int, stop: int) -> None:
        """Check the entries of a range of words."""
        starts = self._starts.read(first, stop + 1)
        self._entries.read(int(starts[0]), int(starts[-1]))
        if not self.postings.are_sound(first, stop):
            raise ValueError("the entries of a word are out of order")

    def checked(self) -> Postings:
        if self._checked_words is None:
            return self.postings
        with self._checking():
            self._words.whole()
            starts = self._starts.read(0, self.postings.n_words + 1)
            is_falling = (starts[1:] <= starts[:-1]).any()
            if starts[0] or starts[-1] != len(self.arrays.entries) or is_falling:
                raise ValueError("the starts of the words' entries are out of order")
            for words in parallel.ranges(starts, 16 * tuning.GRAIN):
                if not self.postings.are_sorted(words.start, words.stop):
                    raise ValueError("the words are out of order")
                self._check_entries(words.start, words.stop)
            if self.arrays.lengths.sum(dtype=np.int64) != self.n_tokens:
                raise ValueError("the documents' lengths do not add up to the number of tokens")
        self._checked_words = None
        return self.postings

    def names_of(self, documents: Integers) -> list[Label]:
        # Once so many names have been read one by one, reading them all would have been as quick.
        self._n_names_read += len(documents)
        if "names" in vars(self) or self._n_names_read > max(self.size // 16, 100):
            return super().names_of(documents)
        with self._checking():
            return list(map(self._name_of, documents.tolist()))

    def text(self, document: int) -> str:
        assert self._texts is not None
        with self._checking():
            return self._texts.read(document)

    def sequence(self, document: int) -> Ids:
        with self._checking():
            return self._ids.read(*self._offsets.read(document, document + 2).tolist())

    @lazy
    def sequences(self) -> Sequences | None:
        if not self.has_sequences:
            return None
        with self._checking():
            offsets = self._offsets.read(0, self.size + 1)
            ids = self._ids.read(0, len(self._ids.values))
            reading.check_offsets(offsets, len(ids), "sequences.offsets")
            reading.check_ids(ids, offsets, self.postings.n_words, "sequences.ids")
        return ids, offsets

    @lazy
    def names(self) -> Labels:
        with self._checking():
            return self._read_names()

    @lazy
    def texts(self) -> Packed | None:
        with self._checking():
            return self._texts.whole() if self._texts else None

    @lazy
    def metadata(self) -> Metadata:
        with self._checking():
            return self._read_metadata()
