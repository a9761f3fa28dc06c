"""The documents of an Index at one moment: their raw counts, names and texts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vsm import _labels
from vsm._base.types import Packed
from vsm._labels import Labels, Vocabulary
from vsm._native import intern
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.matrix import sums as _sums
from vsm.matrix.labelled import Matrix, taken, wrap
from vsm.matrix.provenance import Provenance
from vsm.matrix.table import Table, as_table

_COUNTS = Provenance(counts="term-document", words="rows")


class Collection(NamedTuple):
    """Term-document counts labelled with the documents' names, and the texts if they are kept."""

    counts: Matrix
    texts: Packed | None

    def text(self, place: int) -> str:
        """Return one document's text."""
        if self.texts is None:
            raise ValueError("this Index holds no texts; build it with store_text=True")
        return intern.unpack(self.texts[0], self.texts[1][place : place + 2])[0]

    def without(self, places: Sequence[int], context: Context) -> "Collection":
        """Return the collection without the documents at these positions."""
        if not len(places):
            return self
        kept = np.delete(np.arange(self.counts.shape[1], dtype=np.int32), places)
        texts = self.texts and intern.take(*self.texts, kept)
        return Collection(taken(self.counts, None, kept, _COUNTS, None, context), texts)


def joined(parts: list[Collection], context: Context) -> Collection:
    """Join collections, with the same vocabulary and word order as a new count would give."""
    table = intern.WordTable()
    ids = [
        table.look_up(*_labels.packed(part.counts.rows) or intern.pack([]), add=True)
        for part in parts
    ]
    totals = np.zeros(table.size, np.int64)
    for part, places in zip(parts, ids, strict=True):
        totals[places] += _sums.margins(as_table(part.counts, "counts"), context)[0].sums
    order = _labels.ranked(table.packed(), totals, 1) if totals.any() else np.zeros(0, np.int32)
    ranks = np.full(table.size, -1)
    ranks[order] = np.arange(len(order))

    arrays = [
        _sparse.placed(part.counts.values, ranks[places], np.arange(n), (len(order), n))
        for part, places in zip(parts, ids, strict=True)
        for n in [part.counts.shape[1]]
    ]
    blocks = map(_sparse.Block.of, arrays)
    names = Labels([name for part in parts for name in part.counts.columns])
    words = Vocabulary(_labels.from_packed(intern.take(*table.packed(), order)), totals[order])
    dtype, cells = np.result_type(*{a.dtype for a in arrays}), sum(a.nnz for a in arrays)
    values = _sparse.join(blocks, (len(words), len(names)), "csc", dtype, cells)
    texts = [part.texts for part in parts if part.texts is not None]
    return Collection(
        of_table(Table(values, words, names)), _concatenated(texts) if texts else None
    )


def of_table(table: Table) -> Matrix:
    """Make a term-document Matrix of checked CSC counts, without copying them."""
    return wrap(table.values, table.rows, table.columns, _COUNTS)


def _concatenated(texts: list[Packed]) -> Packed:
    sizes = np.concatenate([[0], *(np.diff(bounds) for _, bounds in texts)])
    return np.concatenate([text[: bounds[-1]] for text, bounds in texts]), sizes.cumsum()
