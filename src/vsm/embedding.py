"""Word vectors in one call."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np
import scipy.sparse

from vsm import counting
from vsm._support import checks, parallel, sparse, tuning
from vsm._support.budget import Budget, Size
from vsm._support.labels import Vocabulary
from vsm._support.parallel import Context
from vsm._support.types import Array, FilePath, Floats, Json, Splitter
from vsm.counting import WindowCounter, WordWord, provenance_of_corpus
from vsm.decomposition import solvers
from vsm.decomposition.operators import Operator, Scaled, TiledMatrix
from vsm.matrix import Matrix, Provenance, pruned, unchecked_matrix
from vsm.text.corpus import Corpus, without_rare_words
from vsm.text.tokenizer import same_options
from vsm.vectors.labelled import Vectors, dense_vectors
from vsm.weighting import as_counts, ppmi

__all__ = ["embed"]

# ---- The window counts that subsampling gives on average, computed without drawing any sample.
#
# On a small corpus, the luck of the draw changes more than a third of each word's neighbours.

_MAX_EXPECTED_WINDOW = 1000  # the time to compute the weights grows with the square of the window
_MAX_STRETCH = 4  # the expected weights reach at most this many times as far as the window
# The window ends at the last distance whose weight is at least this fraction of the largest.
# Farther distances would add many cells and little information.
_LEAST_WEIGHT = 0.05


def expectation(weights: Floats, counts: Array, threshold: float) -> tuple[WordWord, Array]:
    """Return what to count, and each word's probability of being kept.

    A pair is counted only if both of its tokens are kept. So once each cell is multiplied by both
    words' probabilities, it is the expected count with closed gaps, up to a constant factor.
    """
    chances = np.minimum(np.sqrt(threshold * counts.sum() / np.maximum(counts, 1)), 1)
    decay = _expected_weights(weights, float(chances @ counts / max(counts.sum(), 1)))
    job = WordWord(len(decay), decay.tolist(), "both", True, None, 0, "f4")
    return job, chances.astype(np.float32)


def _expected_weights(weights: Floats, chance: float) -> Floats:
    """Return each distance's expected weight, if each token is kept with probability `chance`.

    Two tokens at distance d end up at distance 1 + B, where B is binomial in d − 1 trials.
    """
    between, means = np.eye(1, len(weights))[0], np.empty(_MAX_STRETCH * len(weights))
    for distance in range(len(means)):
        means[distance] = (between * weights).sum()
        between = (1 - chance) * between + chance * np.r_[0, between[:-1]]
    means /= means.max() or 1
    last = np.flatnonzero(means >= _LEAST_WEIGHT).max(initial=0)
    # Sums of whole numbers are exact, so the counts do not depend on how the text is split up.
    return np.round(256 * means[: last + 1])


def _thinned(counts: Matrix, chances: Array, context: Context) -> Matrix:
    """Multiply each cell (w, c) by chances[w] × chances[c]."""
    array = counts.values
    cells = context.budget.empty(array.nnz, np.float32)

    def scale(rows: slice) -> None:
        bounds = array.indptr[parallel.with_end(rows)]
        span, of_rows = slice(bounds[0], bounds[-1]), chances[rows].repeat(np.diff(bounds))
        cells[span] = array.data[span] * chances[array.indices[span]] * of_rows

    context.run(scale, parallel.ranges(array.indptr))
    values = sparse.with_values(array, cells)
    return unchecked_matrix(values, counts.rows, counts.columns, counts._provenance)


# Counts the windows of a text, in this process or on a cluster.
Count = Callable[[WordWord], Matrix]

# ---- The steps of `embed`, from its checked options to the vectors.

_NEVER_THINNED = 100  # A word with at most this count is not subsampled: it has no tokens to spare.
_SMALL_CORPUS_TOL = 0.001  # In a small corpus, a looser SVD lets the seed decide many neighbours.
_COUNTING = ("window", "decay", "subsample", "narrow_window", "narrow_weight")


class EmbedRecipe:
    """The options of `embed`, which are checked before any work starts."""

    def __init__(self, options: Json) -> None:
        """Take them from a value for each of `embed`'s parameters, where their defaults are."""
        window, decay, subsample, seed = itemgetter("window", "decay", "subsample", "seed")(options)
        wide = counting.WordWord(window, decay, "both", True, subsample, seed, None).options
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
        self, count: Count, words: Vocabulary, source: Provenance, context: Context
    ) -> Vectors:
        """Make vectors from the text that `count` counts and `source` describes."""
        self._require_for(len(words), context)
        is_small = counting.n_tokens(words) * self.window <= tuning.SMALL_CORPUS
        emphases = self._emphases(words.counts)
        blocks = [self._weighted(self._wide(count, words, is_small, context), emphases, context)]
        for side in self._sides:
            job = counting.WordWord(self.narrow_window, "harmonic", side, False, None, 0, "f4")
            blocks += [self._weighted(count(job), emphases * self.narrow_weight, context)]
        operator = TiledMatrix(blocks, context)
        del blocks  # the SVD needs their memory
        tol = min(self.tol, _SMALL_CORPUS_TOL) if is_small else self.tol
        vectors = self._reduce(operator, tol, context)
        return dense_vectors(vectors, words, replace(source, embed=dict(vars(self))))

    def _wide(self, count: Count, words: Vocabulary, is_small: bool, context: Context) -> Matrix:
        """Count the wide contexts."""
        least = _NEVER_THINNED / (counting.n_tokens(words) or 1)
        threshold = self.subsample and max(self.subsample, least)
        if threshold and is_small and self.window <= _MAX_EXPECTED_WINDOW:
            weights, _ = counting.distance_weights(self.decay, self.window)
            job, chances = expectation(weights, counting.counts_of(words), threshold)
            return _thinned(count(job), chances, context)
        job = counting.WordWord(self.window, self.decay, "both", True, threshold, self.seed, "f4")
        return count(job)

    def _weighted(self, counts: Matrix, factors: Array, context: Context) -> Scaled:
        """Return the PPMI of the counts. The tiles apply the rows' factors, which saves a copy."""
        weights = ppmi(counts, alpha=self.alpha, shift=self.shift, **context.options).values
        weights = sparse.with_values(weights, context.budget.converted(weights.data, "f4"))
        return Scaled(sparse.in_layout(weights, "csr", context), factors)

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
        operator = TiledMatrix([self._weighted(counts, emphases, context)], context)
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

    def _reduce(self, operator: Operator, tol: float, context: Context) -> Array:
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


# ---- Word vectors in one call.


def embed(
    source: Iterable[str] | Corpus | Matrix,
    dim: int = 300,
    *,
    tokenizer: Splitter | None = None,
    window: int = 10,
    min_count: int = 5,
    seed: int = 0,
    decay: str | Sequence[float] = "linear",
    subsample: float | None = 1e-4,
    narrow_window: int = 1,
    narrow_weight: float = 1.0,
    alpha: float = 0.75,
    shift: float = 1.0,
    emphasis: float = 0.1,
    power: float = 0.5,
    drop: int = 1,
    tol: float = 0.1,
    memory: Size = None,
    scratch: FilePath | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Vectors:
    """Return dense float32 word vectors: the SVD of three PPMI matrices, side by side.

    One has the wide contexts, which tell what a word is about. Two have the narrow contexts on its
    left and on its right, which tell how it is used. With w the narrow weight,

        A = diag(count ^ emphasis) · [wide | w · left | w · right] ≈ U S Vᵀ,

    and the vectors are the rows of U · S^power, less the first `drop` components.

    Parameters
    ----------
    source : iterable of str, Corpus, Matrix or array
        Texts, or word-word counts. Counts take the place of all three matrices, so `window`,
        `decay`, `subsample`, `narrow_window` and `narrow_weight` are then ignored.
    dim : int
        The number of dimensions. A vocabulary of fewer than `dim` + `drop` words gives fewer.
    tokenizer : Tokenizer or callable, optional
        For texts; by default ``Tokenizer()``.
    window, decay, subsample
        For the wide contexts, as in `word_word` with ``close_gaps=True``. A word seen at most 100
        times is never subsampled. When tokens × `window` is at most 20 million, the counts that
        subsampling gives on average are used, so that the result hardly depends on `seed`.
    min_count : int
        Rarer words get no vector.
    seed : int
        Seeds the subsampling and the SVD's random start.
    narrow_window : int
        The window size of the narrow contexts, whose decay is harmonic.
    narrow_weight : float
        Between 0 and 1, a higher weight favours similarity (cup, mug), and a lower one favours
        relatedness (cup, coffee). 0 leaves the narrow contexts out.
    alpha, shift : float
        As in `ppmi`.
    emphasis : float
        From 0 to 1. Each row is scaled by its word's count to this power, so that the SVD gives
        more weight to frequent words, whose rows are less noisy.
    power, drop
        As in `SVD.vectors`. The first component mostly reflects word frequency.
    tol : float
        As in `svd`. A smaller value does not raise the benchmark scores. A small corpus uses at
        most 0.001.
    memory, scratch, n_jobs, progress
        As in `Corpus.from_texts`. The budget must hold about 15 bytes per word and dimension.

    Examples
    --------
    >>> texts = ["sweet cherry pie", "sweet plum pie", "big data sets", "big file sets"]
    >>> embed(texts, min_count=1).most_similar("cherry")[0][0]
    'plum'
    """
    recipe = EmbedRecipe(locals())
    context = Context.of(n_jobs, progress, memory, scratch)
    if scipy.sparse.issparse(source) or (isinstance(source, np.ndarray) and source.ndim == 2):
        source = Matrix(source)
    is_read = isinstance(source, Corpus | Matrix)
    read_with = getattr(source, "tokenizer", None)
    if is_read and tokenizer is not None and not same_options(tokenizer, read_with):
        raise ValueError(f"tokenizer is for texts, and this {type(source).__name__} is tokenized")
    if isinstance(source, Matrix):
        return recipe.of_counts(source, context)
    if not isinstance(source, Corpus):
        context = replace(context, budget=recipe.planned(context.budget))
        source = Corpus.from_texts(
            source, tokenizer=tokenizer, min_count=min_count, **context.options
        )
    corpus = without_rare_words(source, min_count, context.budget)

    def count(job: WordWord) -> Matrix:
        return WindowCounter(job, corpus._counted).count_corpus(corpus, context)

    return recipe.of_text(count, corpus._counted, provenance_of_corpus(corpus), context)
