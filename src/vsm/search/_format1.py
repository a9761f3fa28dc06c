"""Reads the indexes of the first release, which held one matrix of counts.

Its pickles name the classes `Collection`, `Space` and `_Snapshot`, which `vsm._legacy` finds here.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vsm import _labels
from vsm._base.types import Array, Json, Packed
from vsm._io.archive import Reader
from vsm._labels import metadata as _metadata
from vsm._native import intern
from vsm._native.postings import ENTRY_COUNT, ENTRY_SHIFT, Postings
from vsm._runtime import parallel, tuning
from vsm._runtime.context import SERIAL
from vsm._saving import members
from vsm._sparse import arrays as _sparse
from vsm.matrix.labelled import Matrix, wrap
from vsm.search import _building
from vsm.search._documents import COUNTS, Documents
from vsm.search._inversion import check_lengths, sorted_words
from vsm.search._lsa import model_of
from vsm.search._space import Fit, Points
from vsm.weighting.counts import as_counts


class Collection(NamedTuple):
    """Term-document counts labelled with the documents' names, and the texts if they are kept."""

    counts: Matrix
    texts: Packed | None


class Space(NamedTuple):
    """The SVD of the weighted counts."""

    words: Array  # U
    documents: Array  # the weighted documents, times U


class Snapshot(NamedTuple):
    """All that such an index knew about its documents."""

    collection: Collection
    options: Json
    space: Space | None = None

    def converted(self) -> tuple[Documents, Fit | None]:
        """Return the documents as segments, and the SVD with its words in their present order."""
        counts, texts = self.collection
        spans = parallel.spans(counts.shape[1], tuning.SEGMENT_DOCUMENTS)
        batches = [
            _building.Batch(
                _postings(counts, span),
                texts and intern.take(*texts, np.arange(span.start, span.stop, dtype=np.int32)),
            )
            for span in spans
        ]
        metadata = _metadata.checked(None, counts.shape[1])
        segments = _building.segments(batches, counts.columns, metadata)
        documents, space = Documents.of(segments, texts is not None), self.space
        if space is None or not documents.mean_length:
            return documents, None
        if (len(space.words), len(space.documents)) != counts.shape:
            raise ValueError("the SVD of this Index does not match its counts")
        present = documents.counts()
        model = model_of(present, space.words[_labels.find(counts.rows, present.rows)], SERIAL)
        return documents, Fit(model, Points.of(np.array(space.documents)))


def _postings(counts: Matrix, documents: slice) -> Postings:
    by_word, packed = counts.values[:, documents].tocsr(), counts.rows._packed
    assert packed is not None
    by_word.eliminate_zeros()
    check_lengths(by_word.sum(axis=0, dtype=np.float64))
    words, new_ids = sorted_words(packed, np.diff(by_word.indptr) > 0)
    by_word = _sparse.adopt(by_word[np.argsort(new_ids)[np.count_nonzero(new_ids < 0) :]])
    values = by_word.data.astype(np.int64)
    entries = by_word.indices.astype(np.uint32) << ENTRY_SHIFT
    entries |= np.minimum(values, ENTRY_COUNT).astype(np.uint32)
    places = np.flatnonzero(values > ENTRY_COUNT)
    large, starts = np.column_stack([places, values[places]]), by_word.indptr.astype(np.int64)
    lengths = by_word.sum(axis=0, dtype=np.int64).astype(np.uint32)
    return Postings(*words, starts, entries, large, lengths)


def read(file: Reader, fields: Json) -> Callable[[], tuple[Documents, Fit | None]]:
    """Check the types and sizes in a file, and return a function that reads it."""
    values = members.read_sparse(file, "counts", fields["counts"], "csc")
    n_words, size = fields["counts"]["shape"]
    words = members.read_labels(file, "rows", fields["rows"], n_words)
    names = members.read_labels(file, "columns", fields["columns"], size)
    texts = members.read_strings(file, "texts", size) if fields["texts"] else None
    sides = {"space.words": n_words, "space.documents": size} if fields["space"] else {}
    space = [
        members.read_floats(file, name, [n, file.shape("space.words")[-1]])
        for name, n in sides.items()
    ]

    def take() -> tuple[Documents, Fit | None]:
        counts = wrap(values(), words(), names(), COUNTS)
        if not counts.rows._packed or counts.values.dtype.kind == "f":
            raise ValueError("it holds no counts of words")
        collection = Collection(as_counts(counts, SERIAL), texts() if texts else None)
        return Snapshot(
            collection, {}, Space(space[0](), space[1]()) if space else None
        ).converted()

    return take
