"""The steps of `embed`, from its checked options to the vectors."""

from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from vsm._base import checks
from vsm._base.types import Array, Json
from vsm._labels import Vocabulary
from vsm._runtime import tuning
from vsm._runtime.budget import Budget
from vsm._runtime.context import Context
from vsm.counting import jobs
from vsm.decomposition import solvers
from vsm.decomposition.operator import ScaledOperator
from vsm.embedding import _thinning
from vsm.embedding.stages import Local, Stages
from vsm.matrix.labelled import Matrix, pruned
from vsm.matrix.provenance import Provenance
from vsm.vectors.labelled import Vectors, dense_vectors
from vsm.weighting.counts import as_counts

_NEVER_THINNED = 100  # A word with at most this count is not subsampled: it has no tokens to spare.
_SMALL_CORPUS_TOL = 0.001  # In a small corpus, a looser SVD lets the seed decide many neighbours.
_COUNTING = ("window", "decay", "subsample", "narrow_window", "narrow_weight")


class EmbedRecipe:
    """The options of `embed`, which are checked before any work starts."""

    def __init__(self, options: Json) -> None:
        """Take them from a value for each of `embed`'s parameters, where their defaults are."""
        window, decay, subsample, seed = itemgetter("window", "decay", "subsample", "seed")(options)
        wide = jobs.WordWord(window, decay, "both", True, subsample, seed, None).options
        self.dim = checks.integer("dim", options["dim"], 1)
        self.window = wide.window
        self.min_count = checks.integer("min_count", options["min_count"], 0)
        self.seed, self.decay, self.subsample = wide.seed, wide.decay, wide.subsample
        self.narrow_window = checks.integer("narrow_window", options["narrow_window"], 1, 100)
        self.narrow_weight = checks.real("narrow_weight", options["narrow_weight"], 0, 100)
        self.alpha = checks.real("alpha", options["alpha"], 0, 1)
        self.shift = checks.positive("shift", options["shift"])
        self.emphasis = checks.real("emphasis", options["emphasis"], 0, 1)
        self.power = checks.real("power", options["power"], 0, 4)
        self.drop = checks.integer("drop", options["drop"], 0)
        self.tol = checks.positive("tol", options["tol"], 0.5)

    def planned(self, budget: Budget) -> Budget:
        """Return a budget that checks for room for the SVD as soon as the vocabulary is known."""
        return replace(
            budget, check_later_stages=partial(self._require_for, context=Context(1, budget=budget))
        )

    def of_text(
        self, stages: Stages[Any, Any], words: Vocabulary, source: Provenance, context: Context
    ) -> Vectors:
        """Make vectors from the text that `stages` holds and `source` describes."""
        self._require_for(len(words), context)
        is_small = jobs.n_tokens(words) * self.window <= tuning.SMALL_CORPUS
        emphases, weighting = self._emphases(words.counts), (self.alpha, self.shift)
        blocks = [stages.weigh(self._wide(stages, words, is_small), *weighting, emphases)]
        for side in self._sides:
            job = jobs.WordWord(self.narrow_window, "harmonic", side, False, None, 0, "f4")
            blocks += [stages.weigh(stages.count(job), *weighting, emphases * self.narrow_weight)]
        operator = stages.join(blocks)
        del blocks  # the SVD needs their memory
        tol = min(self.tol, _SMALL_CORPUS_TOL) if is_small else self.tol
        vectors = self._reduce(operator, tol, context)
        return dense_vectors(vectors, words, replace(source, embed=dict(vars(self))))

    def _wide(self, stages: Stages[Any, Any], words: Vocabulary, is_small: bool) -> Any:
        """Count the wide contexts."""
        least = _NEVER_THINNED / (jobs.n_tokens(words) or 1)
        threshold = self.subsample and max(self.subsample, least)
        if threshold and is_small and self.window <= _thinning.MAX_WINDOW:
            weights, _ = jobs.distance_weights(self.decay, self.window)
            job, chances = _thinning.expectation(weights, jobs.counts_of(words), threshold)
            return stages.thin(stages.count(job), chances)
        job = jobs.WordWord(self.window, self.decay, "both", True, threshold, self.seed, "f4")
        return stages.count(job)

    def of_counts(self, counts: Matrix, context: Context) -> Vectors:
        """Make vectors from one matrix of word-word counts."""
        source = counts._provenance
        if source.derived:
            raise ValueError(
                "embed takes counts, not weights; for weights, use vsm.svd(weights, k).vectors()"
            )
        if source.has_documents:
            raise ValueError(
                "embed takes word-word counts, not term-document ones; "
                "for those, use vsm.svd(vsm.tfidf(counts), k).vectors()"
            )
        counts = pruned(counts, self.min_count, context)
        self._require(counts.shape, context)
        counts = as_counts(counts, context)  # refuses negative counts before they are averaged
        frequencies = getattr(counts.rows, "counts", None)
        emphases = self._emphases(counts.row_totals if frequencies is None else frequencies)
        options = {name: value for name, value in vars(self).items() if name not in _COUNTING}
        stages = Local(None, context)
        operator = stages.join([stages.weigh(counts, self.alpha, self.shift, emphases)])
        vectors = self._reduce(operator, self.tol, context)
        return dense_vectors(vectors, counts.rows, replace(counts._provenance, embed=options))

    @property
    def _sides(self) -> list[str]:
        return ["left", "right"] if self.narrow_weight else []

    def _require_for(self, n_words: int, context: Context) -> None:
        self._require((n_words, n_words * (1 + len(self._sides))), context)

    def _require(self, shape: tuple[int, int], context: Context) -> None:
        k = min(self.dim + self.drop, *shape)
        solvers.require_memory(shape, k, context)

    def _emphases(self, counts: Array | None) -> Array:
        assert counts is not None
        return np.asarray((counts / (counts.mean() or 1)) ** self.emphasis, np.float32)

    def _reduce(self, operator: ScaledOperator, tol: float, context: Context) -> Array:
        if not operator.peak:
            raise ValueError(
                "no word is near another more often than by chance, so there is nothing to embed; "
                "use more text or longer documents, or lower min_count"
            )
        u, s, _ = solvers.decompose(
            operator,
            self.dim + self.drop,
            context,
            solver="krylov",
            tol=tol,
            seed=self.seed,
            need_v=False,
        )
        drop = min(self.drop, len(s) - 1)
        return np.asarray(u[:, drop:] * s[drop:] ** np.float32(self.power))
