"""Checks the counts that are to be weighted, and finds which axis holds the words."""

from dataclasses import replace
from typing import Any

import numpy as np

from vsm import _core
from vsm._base import checks
from vsm._base.types import Array, Integers, Json, Sparse
from vsm._runtime import costs, parallel, tuning
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.matrix import table as _table
from vsm.matrix.labelled import Matrix, as_matrix, margins_of, wrap

# With counts outside these limits, a product of two totals could overflow or underflow float64.
_SMALLEST, _LARGEST = 1e-100, 1e100


def as_counts(source: Any, context: Context) -> Matrix:
    """Return the source as a Matrix. Refuse weights, and stored values that are not positive."""
    matrix = as_matrix(source, "counts")
    what = "the totals of {:,} × {:,} counts".format(*matrix.shape)
    costs.require(context.budget, costs.totals(matrix.shape), what)
    if derived := matrix._provenance.derived:
        raise ValueError(
            f"these are {derived}, not counts; "
            "to weight them again all the same, pass their .values in Python"
        )
    values = matrix.values.data
    if not len(values) or matrix._counted_here:
        return matrix
    lowest, highest = float(values.min()), float(values.max())
    if lowest < _SMALLEST or highest > _LARGEST:
        worst = values.argmin() if lowest < _SMALLEST else values.argmax()
        rule = "not be negative" if lowest < 0 else f"be from {_SMALLEST} to {_LARGEST}"
        raise ValueError(f"counts must {rule}, but {_table.cell(matrix._as_table(), worst)}")
    return matrix


class DocumentCounts:
    """Term-document counts, stored document by document."""

    def __init__(self, counts: Any, words: str | None, context: Context) -> None:
        self._matrix, self._context = as_counts(counts, context), context
        recorded = self._matrix._provenance.words
        if words is None and self._matrix._provenance.counts == "word-word":
            raise ValueError(
                "this weighting is for term-document counts, and these are word-word ones; "
                "to treat the contexts as documents, set words to rows"
            )
        if words is None and recorded is None:
            raise ValueError(
                "say where the words are: words='rows', or words='columns' as in scikit-learn"
            )
        self._axis = checks.choice("words", words or recorded, ("rows", "columns"))
        if recorded not in (None, self._axis):
            raise ValueError(f"words={words!r}, but this Matrix has its words in its {recorded}")
        layout = "csc" if self._axis == "rows" else "csr"
        self.values = _sparse.in_layout(self._matrix.values, layout, context)
        self.names, self.words = _sparse.oriented(self.values, *self._matrix._axes)

    def frequencies(self) -> Integers:
        """Return the number of documents that contain each word."""
        return document_frequencies(self.values.indices, len(self.words), self._context)

    def lengths(self) -> Array:
        """Return each document's number of tokens. For a slice, that includes omitted words."""
        return margins_of(self._matrix, self._context)[self._axis == "rows"].at(self.names)

    def mean_length(self) -> float:
        """Return the mean of `lengths`."""
        return float(self.lengths().sum()) / max(len(self.names), 1)

    def weighted(self, weights: Sparse, weighting: Json, df: Integers | None) -> Matrix:
        """Return weights under the labels of the counts. `df` is given if it came from them."""
        provenance = replace(self._matrix._provenance, words=self._axis, weighting=weighting)
        if df is not None:
            provenance = replace(provenance, own_idf=[len(self.names), int(df.sum()), int(df @ df)])
        return wrap(weights, *self._matrix._axes, provenance)


def document_frequencies(indices: Any, n_words: int, context: Context) -> Integers:
    """Return how many documents contain each word, from the indices of their sparse rows."""

    def count(span: slice) -> Integers:
        part = np.zeros(n_words, np.int64)
        _core.count_ids(indices[span], part, 0)
        return part

    spans = parallel.spans(len(indices), max(4 * tuning.GRAIN, 16 * n_words))
    return sum(context.map(count, spans), np.zeros(n_words, np.int64))
