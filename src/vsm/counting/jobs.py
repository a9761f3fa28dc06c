"""A count from its checked options to its Matrix, whether the tokens are here or on a cluster."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from vsm import _labels
from vsm._base import checks
from vsm._base.arrays import HoldsArrays, frozen
from vsm._base.types import Floats, Ids, Integers, Label
from vsm._labels import Labels, Vocabulary
from vsm._runtime import costs
from vsm._runtime.context import Context
from vsm._saving.stored import settings_of
from vsm._sparse import arrays as _sparse
from vsm._sparse.arrays import Block
from vsm.counting import windows as _windows
from vsm.matrix.labelled import Matrix, wrap
from vsm.matrix.provenance import Provenance, Windows
from vsm.matrix.sums import Margin
from vsm.text.corpus import Corpus

MAX_WINDOW = 100_000


class TermDocument:
    """The options of `term_document`."""

    def __init__(self, dtype: DTypeLike | None) -> None:
        self._dtype = _count_type(dtype, whole=True)

    def matrix(
        self,
        blocks: Iterable[Block],
        words: Vocabulary,
        names: Labels,
        source: Provenance,
        context: Context,
    ) -> Matrix:
        """Join the documents' counts. `source` describes the corpus."""
        fitted, shape = (_fitting(b, self._dtype) for b in blocks), (len(words), len(names))
        values = _sparse.join(fitted, shape, "csc", self._dtype, n_tokens(words), context.budget)
        provenance = replace(source, counts="term-document", words="rows")
        return wrap(values, words, names, provenance, counted_here=True)


class WordWord(HoldsArrays):
    """The options of `word_word`."""

    def __init__(
        self,
        window: int,
        decay: str | Sequence[float],
        direction: str,
        close_gaps: bool,
        subsample: float | None,
        seed: int,
        dtype: DTypeLike | None,
    ) -> None:
        window = checks.integer("window", window, 1, MAX_WINDOW)
        weights, self._scale = _weights(decay, window)
        self.options = Windows(
            window,
            decay if isinstance(decay, str) else weights.tolist(),
            checks.choice("direction", direction, ("both", "left", "right")),
            checks.flag("close_gaps", close_gaps),
            None if subsample is None else checks.positive("subsample", subsample),
            checks.seed(seed),
        )
        flat = self.options.decay == "flat"
        self.window = _windows.Window(weights, flat, direction != "right", direction != "left")
        self._dtype = _count_type(dtype, whole=flat)

    def choose(
        self, words: Vocabulary, targets: Iterable[Label] | None, contexts: Iterable[Label] | None
    ) -> None:
        """Set the words, with their counts in the whole corpus, and the rows and columns."""
        self.words = words
        self._targets = None if targets is None else _labels.locate(words, targets, "targets")
        self._contexts = None if contexts is None else _labels.locate(words, contexts, "contexts")
        self.rows = words if self._targets is None else _labels.take(words, self._targets)
        self.columns = words if self._contexts is None else _labels.take(words, self._contexts)

    def count(
        self, ids: Ids, offsets: Integers, first: int, context: Context
    ) -> tuple[Iterator[Block], Floats | None]:
        """Return the rows and, for a slice, the totals of the whole, both times the scale.

        `first` is the position of the first token in the whole corpus.
        """
        context = context.for_vocabulary(*_labels.sizes(self.words))
        room = costs.room_for_tokens(context.budget, context.threads, *_labels.sizes(self.words))
        tokens = _windows.Tokens(ids, offsets, len(self.words))
        sample = self._chances(), self.options.seed, self.options.close_gaps, first
        tokens = _windows.thinned(tokens, *sample, context)
        is_slice = self._targets is not None or self._contexts is not None
        totals = _windows.totals(tokens, self.window, context) if is_slice else None
        counter = _windows.Counter(tokens, self.window, self._targets, self._contexts, context)
        return counter.count(room), totals

    def _chances(self) -> Floats | None:
        """Return the probability with which each word's tokens stay: min(1, √(t / f))."""
        threshold, counts = self.options.subsample, self.words.counts
        if threshold is None or counts is None:
            return None
        return np.asarray(np.minimum(1, np.sqrt(threshold * counts.sum() / np.maximum(counts, 1))))

    def matrix(
        self, blocks: Iterable[Block], totals: Floats | None, source: Provenance, context: Context
    ) -> Matrix:
        """Join what `count` gave. `source` describes the corpus."""

        def finished(block: Block) -> Block:
            if self._scale != 1:
                block = block._replace(values=block.values[: block.size] / self._scale)
            return _fitting(block, self._dtype)

        def margin(sums: Floats) -> Margin:
            sums = sums.astype(np.int64) if self.window.flat else sums / self._scale
            return Margin(self.words, frozen(sums))

        shape = len(self.rows), len(self.columns)
        most = min(math.prod(shape), n_tokens(self.rows) * 2 * len(self.window.weights))
        values = _sparse.join(
            map(finished, blocks), shape, "csr", self._dtype, most, context.budget
        )
        whole = None if totals is None else (margin(totals[0]), margin(totals[1]))
        provenance = replace(source, counts="word-word", windows=self.options)
        return wrap(values, self.rows, self.columns, provenance, whole, counted_here=True)


def provenance_of_corpus(corpus: Corpus) -> Provenance:
    """Return what the counts of a corpus record about it: its tokenizer and any pruning."""
    return Provenance(from_corpus=True, **settings_of(corpus))


def n_tokens(words: Vocabulary) -> int:
    """Return the sum of the words' counts."""
    return 0 if words.counts is None else int(words.counts.sum())


def _weights(decay: str | Sequence[float], window: int) -> tuple[Floats, float]:
    """Return each distance's weight times a scale, and that scale.

    The scale makes the weights whole where it can. Their sums are then exact, in any order, and
    the matrix is symmetric to the last bit.
    """
    distances = np.arange(1, window + 1, dtype=np.float64)
    if isinstance(decay, str) or not isinstance(decay, Iterable):
        decay = checks.choice("decay", decay, ("flat", "linear", "harmonic"))
        if decay == "flat":
            return np.ones(window), 1
        if decay == "linear":
            return window + 1 - distances, window
        scale = math.lcm(*range(1, window + 1)) if window <= 20 else 1
        return scale / distances, scale
    weights = [checks.real("a weight in decay", weight, 0, 1e12) for weight in decay]
    if any(0 < weight < 1e-30 for weight in weights):
        raise ValueError("a weight in decay must be 0, or at least 1e-30")
    if len(weights) != window:
        raise ValueError(f"decay has {len(weights)} weights, but window={window} needs {window}")
    return np.array(weights), 1


def _count_type(dtype: DTypeLike | None, whole: bool) -> np.dtype[np.generic]:
    if dtype is None:
        return np.dtype(np.int64 if whole else np.float64)
    name = np.dtype(dtype).name
    if name not in _sparse.VALUE_TYPES:
        raise ValueError(f"dtype must be an integer type, float32 or float64, not {name}")
    if not whole and not name.startswith("float"):
        raise ValueError(f"decayed counts are not whole numbers, so dtype cannot be {name}")
    return np.dtype(name)


def _fitting(block: Block, dtype: np.dtype[np.generic]) -> Block:
    """Return a block if its counts fit a type."""
    if dtype.kind != "f" and dtype.itemsize < 8:
        largest = int(block.values[: block.size].max(initial=0))
        if largest > np.iinfo(dtype.name).max:
            raise ValueError(f"a count of {largest:,} does not fit in {dtype}; use a wider dtype")
    return block
