"""Word vectors in one call: which windows to count, and how to weight and reduce them.

A large vocabulary is mostly rare words, whose rows and columns are mostly noise. So the SVD sees
only a *core*, the rows of the commonest words by the commonest contexts. The other rows are then
counted, weighted and projected on the core's axes, a batch at a time, and are never all in memory.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import scipy.sparse

from vsm import counting, weighting
from vsm._support import checks, parallel, sparse, tuning
from vsm._support.budget import Budget, Size
from vsm._support.labels import Labels, Vocabulary
from vsm._support.parallel import SERIAL, Context
from vsm._support.sparse import Blocks
from vsm._support.types import Array, FilePath, Floats, Integers, Json, Sparse, Splitter
from vsm.counting import WindowCounter, WordWord, provenance_of_corpus
from vsm.decomposition import operators, solvers
from vsm.decomposition.operators import Operator, ScaledRows, TiledMatrix, Transposed, times
from vsm.matrix import Matrix, Provenance, pruned, unchecked_matrix
from vsm.text.corpus import Corpus, without_rare_words
from vsm.text.tokenizer import same_options
from vsm.vectors.labelled import Vectors, dense_vectors
from vsm.vectors.spelling import borrowed

# Runs a counter over a text, in this process or on a cluster, as `WindowCounter.count` does.
Count = Callable[[WindowCounter], tuple[Blocks, Floats | None]]

_NEVER_SUBSAMPLED = 100  # A word with at most this count has no tokens to spare.
_SMALL_CORPUS_TOL = 0.001  # In a small corpus, a looser SVD lets the seed decide many neighbours.
_COUNTING = ("window", "decay", "subsample", "narrow_window", "narrow_weight")

# With more text, a narrower window has enough pairs, and favours similar words over related ones.
_WINDOWS = 5, 10
_WIDEST_UP_TO = 10_000_000  # tokens

_CORE_COUNT = 70  # The core has the words that occur this often,
_CORE_WORDS_PER_DIMENSION = 20, 33  # but at least and at most this many.
_BATCH_RANGES = 24  # the ranges of rare words' rows that are projected together

_MAX_EXPECTED_WINDOW = 1000  # the time to compute the weights grows with the square of the window
_MAX_STRETCH = 4  # the expected weights reach at most this many times as far as the window
# The window ends at the last distance whose weight is at least this fraction of the largest.
# Farther distances would add many cells and little information.
_LEAST_WEIGHT = 0.05


class EmbedRecipe:
    """The options of `embed`, which are checked before any work starts."""

    def __init__(self, options: Json) -> None:
        """Take them from a value for each of `embed`'s parameters, where their defaults are."""
        window, decay, subsample, seed = itemgetter("window", "decay", "subsample", "seed")(options)
        if window is None and not isinstance(decay, str):
            window = len(decay)
        widest = _WINDOWS[1] if window is None else window
        wide = WordWord(widest, decay, close_gaps=True, subsample=subsample, seed=seed).options
        self.dim = checks.integer("dim", options["dim"], 1)
        self.window = 0 if window is None else wide.window  # 0 until the text's size is known
        self.min_count = checks.integer("min_count", options["min_count"], 0)
        self.seed, self.decay, self.subsample = wide.seed, wide.decay, wide.subsample
        self.narrow_window = checks.integer("narrow_window", options["narrow_window"], 1, 100)
        self.narrow_weight = checks.real("narrow_weight", options["narrow_weight"], 0, 100)
        self.alpha = checks.real("alpha", options["alpha"], 0, 1)
        self.shift = checks.positive("shift", options["shift"])
        self.emphasis = checks.real("emphasis", options["emphasis"], 0, 1)
        self.power = checks.real("power", options["power"], 0, 4)
        self.drop = checks.integer("drop", options["drop"], 0)
        self.spelling = checks.real("spelling", options["spelling"], 0, 100)
        self.tol = checks.positive("tol", options["tol"], 0.5)

    def planned(self, budget: Budget) -> Budget:
        """Return a budget that checks for room for the SVD as soon as the vocabulary is known."""
        check = partial(self._require, context=Context(1, budget=budget))
        return replace(budget, check_later_stages=check)

    def of_text(
        self, count: Count, words: Vocabulary, source: Provenance, context: Context
    ) -> Vectors:
        """Make vectors from the text that `count` counts and `source` describes."""
        self._require(len(words), context)
        counts, text = counting.counts_of(words), _Text(count, words, context)
        scaled = _WINDOWS[1] * math.sqrt(_WIDEST_UP_TO / (counts.sum() or 1))
        self.window = self.window or round(float(np.clip(scaled, *_WINDOWS)))
        is_small = counts.sum() * self.window <= tuning.SMALL_CORPUS
        order = np.argsort(-counts, kind="stable")
        n_core = len(words) if is_small else self._core_size(counts)
        if n_core < len(words):
            values = self._reduce(self._batches(text, order, n_core), order, self.tol, context)
        else:
            emphases = self._emphases(counts)
            blocks = [(self._weighted(self._wide(text, is_small), context), emphases)]
            blocks += [(side, emphases * self.narrow_weight) for side in self._narrow(text)]
            operator, tol = TiledMatrix.of(blocks, context), self.tol
            del blocks  # the SVD needs their memory
            tol = min(tol, _SMALL_CORPUS_TOL) if is_small else tol
            values = self._reduce(iter([operator]), np.arange(len(words)), tol, context)
        return self._vectors(values, words, replace(source, embed=dict(vars(self))), context)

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
        solvers.require_memory(counts.shape, self.dim + self.drop, context)
        weights, frequencies = self._weighted(counts, context), getattr(counts.rows, "counts", None)
        emphases = self._emphases(counts.row_totals if frequencies is None else frequencies)
        operator = TiledMatrix.of([(weights, emphases)], context)
        del weights
        values = self._reduce(iter([operator]), np.arange(counts.shape[0]), self.tol, context)
        options = {name: value for name, value in vars(self).items() if name not in _COUNTING}
        return self._vectors(values, counts.rows, replace(source, embed=options), context)

    def _vectors(
        self, values: Array, words: Labels, source: Provenance, context: Context
    ) -> Vectors:
        if self.spelling and words._packed:
            values = borrowed(values, list(words), self.spelling, context)
        return dense_vectors(values, words, source)

    def _core_size(self, counts: Integers) -> int:
        """Return how many of the commonest words the SVD sees."""
        dim = max(self.dim, tuning.CORE_DIMENSIONS)
        smallest, largest = (dim * n for n in _CORE_WORDS_PER_DIMENSION)
        return int(np.clip(np.count_nonzero(counts >= _CORE_COUNT), smallest, largest))

    def _require(self, n_words: int, context: Context) -> None:
        """Refuse a budget that could not hold the SVD of all the words."""
        shape = n_words, n_words * (3 if self.narrow_weight else 1)
        solvers.require_memory(shape, self.dim + self.drop, context)

    def _emphases(self, counts: Array) -> Array:
        return np.asarray((counts / (counts.mean() or 1)) ** self.emphasis, np.float32)

    def _wide_job(self, words: Vocabulary) -> WordWord:
        lowest = _NEVER_SUBSAMPLED / (counting.n_tokens(words) or 1)
        threshold = self.subsample and max(self.subsample, lowest)
        return WordWord(
            self.window,
            self.decay,
            close_gaps=True,
            subsample=threshold,
            seed=self.seed,
            dtype="f4",
        )

    def _wide(self, text: "_Text", is_small: bool) -> Matrix:
        """Count the wide contexts of all the words."""
        job = self._wide_job(text.words)
        if job.options.subsample and is_small and self.window <= _MAX_EXPECTED_WINDOW:
            return _expected_counts(text, job.weights, job.options.subsample)
        return text.matrix(job)

    def _narrow(self, text: "_Text") -> Iterator[Sparse]:
        """Yield the weights of the left and the right contexts. Their counts are transposes."""
        if self.narrow_weight:
            side = text.matrix(
                WordWord(self.narrow_window, "harmonic", direction="right", dtype="f4")
            )
            yield self._weighted(side.T, text.context)
            yield self._weighted(side, text.context)

    def _weighted(self, counts: Matrix, context: Context) -> Sparse:
        """Return the PPMI of the counts as float32 CSR."""
        array = weighting.ppmi(counts, alpha=self.alpha, shift=self.shift, **context.options).values
        array = sparse.with_values(array, context.budget.converted(array.data, "f4"))
        return sparse.in_layout(array, "csr", context)

    def _batches(self, text: "_Text", order: Integers, n_core: int) -> Iterator[Operator]:
        """Yield the weights of the words in this order: first the core's, then batches of the rest.

        The narrow contexts are the core's words, and the wide ones are twice as many. The totals
        in each PPMI are still those of all the contexts.
        """
        words, context = text.words, text.context
        emphases, contexts = self._emphases(counting.counts_of(words))[order], order[: 2 * n_core]
        sides = [sparse.taken(side, order, order[:n_core], context) for side in self._narrow(text)]
        narrow = [ScaledRows.of(side, emphases * self.narrow_weight) for side in sides]
        limits = list(map(operators.zipf_band_limits, [len(contexts), *[n_core] * len(sides)]))

        def tiled(part: slice, n_ranges: int) -> Iterator[Operator]:
            job, targets = self._wide_job(words), words._take(order[part])
            counter = WindowCounter(job, words, targets, words._take(contexts), 2 * tuning.GRAIN)
            blocks, totals = text.count_rows(counter)
            assert totals is not None
            smoothed = weighting.smoothed_totals(totals[1], self.alpha)
            margins = totals[0][order[part]], smoothed[contexts], smoothed.sum() / self.shift
            others = [side.take(part) for side in narrow]
            rows_of = partial(_weighted_rows, blocks, margins, emphases[part], others)
            for batch in parallel.spans(len(blocks.ranges), n_ranges):
                yield TiledMatrix(rows_of, blocks.ranges[batch], limits, context)

        yield next(tiled(slice(0, n_core), n_core))  # a range has at least one row
        yield from tiled(slice(n_core, len(order)), _BATCH_RANGES)

    def _reduce(
        self, batches: Iterator[Operator], order: Integers, tol: float, context: Context
    ) -> Array:
        """Decompose the first batch of rows and project the others. Row i is the word order[i]."""
        core = next(batches)
        if not core.peak:
            raise ValueError(
                "no word is near another more often than by chance, so there is nothing to embed; "
                "use more text or longer documents, or lower min_count"
            )
        options: Json = {"solver": "krylov", "tol": tol, "seed": self.seed, "need_v": False}
        u, s, _ = solvers.decompose(core, self.dim + self.drop, context, **options)
        drop, done = min(self.drop, len(s) - 1), len(u)
        u, s = u[:, drop:], s[drop:]
        values = np.empty((len(order), len(s)), np.float32)
        values[order[:done]] = u * s ** np.float32(self.power)
        if done < len(order):
            # A row a has the coordinates a V / s in U, and V is Aᵀ U / s.
            factors = s ** np.float32(self.power) / np.where(s > 0, s, np.inf) ** 2 / core.scale
            axes = times(Transposed(core), u * factors)
            del core, u
            for batch in batches:
                rows, done = order[done : done + batch.shape[0]], done + batch.shape[0]
                values[rows] = times(batch, axes) / np.float32(batch.scale)
        return values


class _Text(NamedTuple):
    """A text whose windows can be counted."""

    count_rows: Count
    words: Vocabulary
    context: Context

    def matrix(self, job: WordWord) -> Matrix:
        """Count every word near every word."""
        counter = WindowCounter(job, self.words)
        return counter.matrix(*self.count_rows(counter), Provenance(), self.context)


def _weighted_rows(
    counts: Blocks,
    margins: tuple[Floats, Floats, float],
    emphases: Array,
    narrow: list[ScaledRows],
    rows: slice,
) -> list[ScaledRows]:
    """Count and weight the wide contexts of a range of rows, and put the narrow ones beside."""
    block, (of_words, of_contexts, total) = counts.compute(rows), margins
    parts = block.values[: block.size].astype(np.float32), block.indices[: block.size]
    shape = len(block.ends), len(of_contexts)
    array = sparse.assemble(*parts, np.append(0, block.ends), shape, "csr")
    wide = weighting.log_ratios(array, of_words[rows], of_contexts, total, 1, True, SERIAL)
    return [ScaledRows.of(wide, emphases[rows]), *(side.take(rows) for side in narrow)]


def _expected_counts(text: _Text, weights: Floats, threshold: float) -> Matrix:
    """Return the window counts that subsampling gives on average, up to a constant factor.

    On a small corpus, the luck of a draw would change over a third of each word's neighbours. A
    pair counts only if both tokens are kept, so each cell is multiplied by both words' chances.
    """
    counts = counting.counts_of(text.words)
    chances = np.minimum(np.sqrt(threshold * counts.sum() / np.maximum(counts, 1)), 1)
    decay = _expected_weights(weights, float(chances @ counts / max(counts.sum(), 1)))
    pairs = text.matrix(WordWord(len(decay), decay.tolist(), close_gaps=True, dtype="f4"))
    array, chances = pairs.values, chances.astype(np.float32)
    cells = text.context.budget.empty(array.nnz, np.float32)

    def scale(rows: slice) -> None:
        bounds = array.indptr[parallel.with_end(rows)]
        span, of_rows = slice(bounds[0], bounds[-1]), chances[rows].repeat(np.diff(bounds))
        cells[span] = array.data[span] * chances[array.indices[span]] * of_rows

    text.context.run(scale, parallel.ranges(array.indptr))
    values = sparse.with_values(array, cells)
    return unchecked_matrix(values, pairs.rows, pairs.columns, pairs._provenance)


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


def embed(
    source: Iterable[str] | Corpus | Matrix,
    dim: int = 300,
    *,
    tokenizer: Splitter | None = None,
    window: int | None = None,
    min_count: int = 5,
    seed: int = 0,
    decay: str | Sequence[float] = "linear",
    subsample: float | None = 1e-4,
    narrow_window: int = 1,
    narrow_weight: float = 1.0,
    alpha: float = 0.75,
    shift: float = 1.0,
    emphasis: float = 0.1,
    power: float = 0.4,
    drop: int = 1,
    spelling: float = 1.0,
    tol: float = 0.2,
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

    Unless the corpus is small, the SVD sees only a core of n rows: the words seen 70 times, but at
    least the commonest 6,000 and at most 9,900, or more in proportion if `dim` is above 300. The
    narrow contexts are those n words, and the wide ones the commonest 2n. Any other row a gets the
    vector a · V · S^(power − 1).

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
        For the wide contexts, as in `word_word` with ``close_gaps=True``. By default the window is
        10 × √(10 million / tokens), but from 5 to 10. A word seen at most 100 times is never
        subsampled. When tokens × `window` is at most 20 million, the counts that subsampling
        gives on average are used, so that the result hardly depends on `seed`.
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
    spelling : float
        How much a word borrows from words that are spelled like it; 0 turns that off. Its ten
        nearest by the tf-idf of four-character fragments each add their unit vector to a sum b,
        weighted by the cosine of the spellings times that of the vectors, if this is positive.
        The word's vector v then becomes v + spelling × |v| × b / (|b| + ½).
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

    def count(counter: WindowCounter) -> tuple[Blocks, Floats | None]:
        return counter.count(corpus.ids, corpus.offsets, context)

    return recipe.of_text(count, corpus._counted, provenance_of_corpus(corpus), context)
