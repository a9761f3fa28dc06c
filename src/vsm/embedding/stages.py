"""The operations on sparse matrices that `embed` needs, and how one process carries them out."""

from typing import Protocol, TypeVar

import numpy as np

from vsm._base.types import Array
from vsm._runtime import parallel
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.counting.jobs import WordWord
from vsm.counting.windows import WindowCounter
from vsm.decomposition.operator import ScaledOperator
from vsm.decomposition.tiled import Scaled, TiledMatrix
from vsm.matrix.labelled import Matrix, wrap
from vsm.text.corpus import Corpus
from vsm.weighting.mutual_information import ppmi

_Counts = TypeVar("_Counts")
_Weights = TypeVar("_Weights")


class Stages(Protocol[_Counts, _Weights]):
    """A text and the place where its matrices are kept: this process, or a cluster."""

    def count(self, job: WordWord) -> _Counts:
        """Return the window counts of the text."""

    def thin(self, counts: _Counts, chances: Array) -> _Counts:
        """Multiply each cell (w, c) by chances[w] × chances[c]."""

    def weigh(self, counts: _Counts, alpha: float, shift: float, factors: Array) -> _Weights:
        """Return the PPMI of the counts, with each row w multiplied by factors[w]."""

    def join(self, blocks: list[_Weights]) -> ScaledOperator:
        """Return the float32 operator of the blocks side by side."""


class Local:
    """The `Stages` of this process. Counts that are already made need no corpus."""

    def __init__(self, corpus: Corpus | None, context: Context) -> None:
        self._corpus, self._context = corpus, context

    def count(self, job: WordWord) -> Matrix:
        """Return the window counts of the corpus."""
        assert self._corpus is not None
        counter = WindowCounter(job, self._corpus._counted)
        return counter.count_corpus(self._corpus, self._context)

    def thin(self, counts: Matrix, chances: Array) -> Matrix:
        """Multiply each cell (w, c) by chances[w] × chances[c]."""
        array = counts.values
        cells = self._context.budget.empty(array.nnz, np.float32)

        def scale(rows: slice) -> None:
            bounds = array.indptr[parallel.with_end(rows)]
            span, of_rows = slice(bounds[0], bounds[-1]), chances[rows].repeat(np.diff(bounds))
            cells[span] = array.data[span] * chances[array.indices[span]] * of_rows

        self._context.run(scale, parallel.ranges(array.indptr))
        values = _sparse.with_values(array, cells)
        return wrap(values, counts.rows, counts.columns, counts._provenance)

    def weigh(self, counts: Matrix, alpha: float, shift: float, factors: Array) -> Scaled:
        """Return the PPMI of the counts. `join` applies the factors, which saves a copy."""
        weights = ppmi(counts, alpha=alpha, shift=shift, **self._context.options).values
        weights = _sparse.with_values(weights, self._context.budget.converted(weights.data, "f4"))
        return Scaled(_sparse.in_layout(weights, "csr", self._context), factors)

    def join(self, blocks: list[Scaled]) -> ScaledOperator:
        """Return the float32 operator of the blocks side by side."""
        return TiledMatrix(blocks, self._context)
