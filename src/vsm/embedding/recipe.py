"""The steps of `embed`, from its checked options to the vectors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import partial

import numpy as np
import scipy.sparse

from vsm._base import checks
from vsm._base.types import Array, Json, Sparse
from vsm._labels import Labels, Vocabulary
from vsm._runtime import parallel
from vsm._runtime.budget import Budget
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm._sparse.arrays import Block
from vsm.counting import jobs as _jobs
from vsm.decomposition import solvers
from vsm.decomposition.stored import as_operator
from vsm.matrix.labelled import Matrix, provenance_of, pruned
from vsm.matrix.provenance import Provenance
from vsm.vectors.labelled import Vectors, dense_vectors
from vsm.weighting import ppmi

_NEVER_THINNED = 100  # occurrences. A small corpus has no tokens to spare.
_COUNTING = ("window", "decay", "subsample", "narrow_window", "narrow_weight")


@dataclass
class Recipe:
    """The options of `embed`, checked before any work starts."""

    dim: int
    window: int
    min_count: int
    seed: int
    decay: str | Sequence[float]
    subsample: float | None
    narrow_window: int
    narrow_weight: float
    alpha: float
    shift: float
    emphasis: float
    power: float
    drop: int
    tol: float

    def __post_init__(self) -> None:
        wide = _jobs.WordWord(
            self.window, self.decay, "both", True, self.subsample, self.seed, None
        )
        for name in ("window", "decay", "subsample", "seed"):
            setattr(self, name, getattr(wide.options, name))
        self.dim = checks.integer("dim", self.dim, 1)
        self.min_count = checks.integer("min_count", self.min_count, 0)
        self.narrow_window = checks.integer("narrow_window", self.narrow_window, 1, 100)
        self.narrow_weight = checks.real("narrow_weight", self.narrow_weight, 0, 100)
        self.alpha = checks.real("alpha", self.alpha, 0, 1)
        self.shift = checks.positive("shift", self.shift)
        self.emphasis = checks.real("emphasis", self.emphasis, 0, 1)
        self.power = checks.real("power", self.power, 0, 4)
        self.drop = checks.integer("drop", self.drop, 0)
        self.tol = checks.positive("tol", self.tol, 0.5)

    @classmethod
    def of(cls, options: Json) -> "Recipe":
        """Take those of the options that are a recipe's."""
        return cls(**{field.name: options[field.name] for field in fields(cls)})

    def planned(self, budget: Budget) -> Budget:
        """Return the budget with a check that it holds the SVD, run when the words are counted."""
        return replace(
            budget, check_later_stages=partial(self._require_for, context=Context(1, budget=budget))
        )

    def of_text(
        self, count: Callable[..., Matrix], words: Vocabulary, source: Provenance, context: Context
    ) -> Vectors:
        """Make vectors. `count` is `word_word` on the text, and `source` has its settings."""
        self._require_for(len(words), context)

        def blocks() -> Iterator[Sparse]:
            threshold = self.subsample and max(
                self.subsample, _NEVER_THINNED / (_jobs.n_tokens(words) or 1)
            )
            wide = {"decay": self.decay, "subsample": threshold, "seed": self.seed}
            yield self._weigh(count(self.window, close_gaps=True, dtype="f4", **wide), context)
            for side in self._sides:
                narrow = count(self.narrow_window, decay="harmonic", direction=side, dtype="f4")
                yield self._weigh(narrow, context)

        factors = [1, *(self.narrow_weight for _ in self._sides)]
        values = _side_by_side(list(blocks()), factors, self._emphases(words.counts), context)
        return self._reduce(values, words, replace(source, embed=asdict(self)), context)

    def of_counts(self, counts: Matrix, context: Context) -> Vectors:
        """Make vectors from one matrix of word-word counts."""
        source = provenance_of(counts)
        if source.derived:
            raise ValueError(
                "embed takes counts, not weights; in Python, svd(...).vectors() takes these"
            )
        if source.has_documents:
            raise ValueError(
                "embed takes word-word counts, not term-document ones; "
                "in Python, svd(tfidf(...)).vectors() takes these"
            )
        counts = pruned(counts, self.min_count, context)
        self._require(counts.shape, context)
        weights = _sparse.in_layout(self._weigh(counts, context), "csr", context)
        frequencies = getattr(counts.rows, "counts", None)
        emphases = self._emphases(counts.row_totals if frequencies is None else frequencies)
        options = {name: value for name, value in asdict(self).items() if name not in _COUNTING}
        values = _side_by_side([weights], [1], emphases, context)
        return self._reduce(
            values, counts.rows, replace(provenance_of(counts), embed=options), context
        )

    @property
    def _sides(self) -> list[str]:
        return ["left", "right"] if self.narrow_weight else []

    def _require_for(self, n_words: int, context: Context) -> None:
        self._require((n_words, n_words * (1 + len(self._sides))), context)

    def _require(self, shape: tuple[int, int], context: Context) -> None:
        k = min(self.dim + self.drop, *shape)
        solvers.require_memory(shape, k, context)

    def _weigh(self, counts: Matrix, context: Context) -> Sparse:
        return ppmi(counts, alpha=self.alpha, shift=self.shift, **context.options).values

    def _emphases(self, counts: Array | None) -> Array:
        assert counts is not None
        return np.asarray((counts / (counts.mean() or 1)) ** self.emphasis, np.float32)

    def _reduce(
        self, values: Sparse, words: Labels, provenance: Provenance, context: Context
    ) -> Vectors:
        if not values.nnz:
            raise ValueError(
                "no word is near another more often than by chance, so there is nothing to embed; "
                "use more text or longer documents, or lower min_count"
            )
        operator, k = as_operator(values, context), self.dim + self.drop
        u, s, _ = solvers.decompose(
            operator, k, context, solver="krylov", tol=self.tol, seed=self.seed, need_v=False
        )
        drop = min(self.drop, len(s) - 1)
        return dense_vectors(u[:, drop:] * s[drop:] ** np.float32(self.power), words, provenance)


def _side_by_side(
    arrays: list[Sparse], factors: list[float], emphases: Array, context: Context
) -> Sparse:
    """Join CSR arrays in float32, each times its factor and each row times its emphasis."""

    def join(rows: slice) -> Block:
        parts = [array[rows].astype(np.float32, copy=False) for array in arrays]
        for part, factor in zip(parts, factors, strict=True):
            part.data = part.data * np.repeat(emphases[rows] * factor, np.diff(part.indptr))
        return Block.of(scipy.sparse.hstack(parts, "csr"))

    cells = np.array([array.indptr for array in arrays], np.int64).sum(axis=0)
    blocks = context.map(join, parallel.ranges(cells))
    shape = len(emphases), sum(array.shape[1] for array in arrays)
    return _sparse.join(blocks, shape, "csr", np.float32, cells[-1], context.budget)
