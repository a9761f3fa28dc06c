"""Gathers the names and the metadata of documents while their files are read."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from vsm import _labels
from vsm._io import cells
from vsm._io.documents import Document, Files
from vsm._io.parquet import RowBatch
from vsm._io.textfiles import Piece, where
from vsm._labels import Labels
from vsm._labels import metadata as _metadata
from vsm._labels.metadata import Metadata
from vsm._native import intern

_NAMES_AT_ONCE = 4096  # names are packed in groups, since a Python string is several times larger


class Details:
    """What files say about their documents besides the text."""

    def __init__(self, files: Files) -> None:
        self._files, self._n_documents = files, 0
        self._packed: list[Labels] = []  # `names` checks that these are distinct
        self._names: list[str] = []  # those that are not packed yet
        # Where each name stood: its line, and its file as a run that starts at a name's position.
        self._lines, self._runs = array("q"), [(0, "")]
        self._cells: list[list[Any]] = [[] for _ in files.columns.metadata]
        self._copies = defaultdict[type, dict[str, str]](dict)  # equal cells share one string
        self._batches: list[Metadata] = []

    def noting(self, documents: Iterable[Document]) -> Iterator[Document]:
        """Yield the documents, and keep their names and metadata."""
        for document in documents:
            self._n_documents += 1
            if document.name is not None:
                self._stood_at(document.path, [document.line])
                self._names.append(document.name)
                if len(self._names) == _NAMES_AT_ONCE:
                    self._pack()
            for column, cell in zip(self._cells, document.cells, strict=False):
                if isinstance(cell, str):
                    cell = self._copies[type(cell)].setdefault(cell, cell)
                column.append(cell)
            yield document

    def pieces(self, batches: Iterable[RowBatch]) -> Iterator[Piece]:
        """Yield the text of batches as UTF-8, and keep their names and metadata."""
        for batch in batches:
            self._n_documents += len(batch)
            if (names := batch.names()) is not None:
                rows = np.arange(batch.first, batch.first + len(batch), dtype=np.int64)
                self._stood_at(batch.path, array("q", rows.tobytes()))
                self._packed.append(_labels.from_packed(names))
            if self._cells:
                self._batches.append(_metadata.checked(batch.metadata()))
            yield from batch.pieces()

    def _stood_at(self, path: str, lines: Iterable[int]) -> None:
        if self._runs[-1][1] != path:
            self._runs.append((len(self._lines), path))
        self._lines.extend(lines)

    def _pack(self) -> None:
        self._packed.append(_labels.from_packed(intern.pack(self._names)))
        self._names = []

    def names(self) -> Labels | None:
        """Return the documents' names, if they have any.

        A name that is repeated in a column of names is an error. The names that a format gives
        without being asked are used only if each document has a different one.
        """
        if self._files.document == "file":
            return Labels(self._files.paths, "the files")
        if not self._lines or len(self._lines) < self._n_documents:
            return None
        self._pack()
        names = _labels.concatenated(self._packed)
        self._packed = [names]
        repeats = np.flatnonzero(_labels.find(names, names) != np.arange(len(names)))
        if not len(repeats):
            return names
        if self._files.columns.name is None:
            return None
        first = int(repeats[0])
        path = next(path for start, path in reversed(self._runs) if start <= first)
        place = where(path, self._lines[first])
        raise ValueError(f"{place}: the name {names[first]!r} is there twice")

    def metadata(self, strings: Sequence[str] = ()) -> Metadata | None:
        """Return the columns of metadata, if any. Those named in `strings` keep their text."""
        try:
            if self._batches:
                return _metadata.concatenate(self._batches)
            columns = {
                name: cells.typed(
                    name, column, name in strings, decimal_comma=self._files.has_decimal_commas
                )
                for name, column in zip(self._files.columns.metadata, self._cells, strict=True)
            }
            return _metadata.checked(columns) if self._cells else None
        except TypeError as error:  # files that disagree are a wrong value, not a wrong argument
            raise ValueError(f"the files do not agree: {error}") from None
