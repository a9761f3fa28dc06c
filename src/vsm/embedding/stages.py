"""The operations on sparse matrices that `embed` needs, and how one process carries them out."""

from typing import Protocol, TypeVar

from vsm._base.types import Array
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.counting.jobs import WordWord
from vsm.counting.windows import WindowCounter
from vsm.decomposition.operator import ScaledOperator
from vsm.decomposition.stored import as_operator
from vsm.embedding._joining import Scaled, side_by_side
from vsm.matrix.labelled import Matrix, provenance_of, wrap
from vsm.text.corpus import Corpus, counted_words
from vsm.weighting import ppmi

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
        counter = WindowCounter(job, counted_words(self._corpus))
        return counter.count_corpus(self._corpus, self._context)

    def thin(self, counts: Matrix, chances: Array) -> Matrix:
        """Multiply each cell (w, c) by chances[w] × chances[c]."""
        values = side_by_side([Scaled(counts.values, chances, chances)], self._context)
        return wrap(values, counts.rows, counts.columns, provenance_of(counts))

    def weigh(self, counts: Matrix, alpha: float, shift: float, factors: Array) -> Scaled:
        """Return the PPMI of the counts. `join` applies the factors, which saves a copy."""
        weights = ppmi(counts, alpha=alpha, shift=shift, **self._context.options).values
        return Scaled(_sparse.in_layout(weights, "csr", self._context), factors)

    def join(self, blocks: list[Scaled]) -> ScaledOperator:
        """Return the float32 operator of the blocks side by side."""
        values = side_by_side(blocks, self._context)
        return as_operator(values, self._context, may_copy=False)  # a copy would raise the peak
