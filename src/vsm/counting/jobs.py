"""A count from its checked options to its Matrix, whether the tokens are here or on a cluster."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike

from vsm._base import checks as _checks
from vsm._base.arrays import HoldsArrays, frozen
from vsm._base.types import Floats, Ids, Integers, Json, Label
from vsm._labels.labels import Labels
from vsm._labels.vocabulary import Vocabulary
from vsm._runtime.parallel import Workers
from vsm._sparse import arrays as _sparse
from vsm._sparse.arrays import Block
from vsm.counting import windows as _windows
from vsm.matrix.labelled import Matrix
from vsm.matrix.sums import Margin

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
        source: Json,
        workers: Workers,
    ) -> Matrix:
        """Join the documents' counts. `source` holds the settings of the corpus."""
        fitted, shape = (_fitting(b, self._dtype) for b in blocks), (len(words), len(names))
        values = _sparse.join(fitted, shape, "csc", self._dtype, words._total, workers.budget)
        settings = {"counts": "term-document", "words": "rows", **source}
        return _counted(Matrix._of(values, words, names, settings))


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
        window = _checks.integer("window", window, 1, MAX_WINDOW)
        weights, self._scale = _weights(decay, window)
        self.settings: Json = {
            "counts": "word-word",
            "window": window,
            "decay": decay if isinstance(decay, str) else weights.tolist(),
            "direction": _checks.choice("direction", direction, ("both", "left", "right")),
            "close_gaps": _checks.flag("close_gaps", close_gaps),
            "subsample": None if subsample is None else _checks.positive("subsample", subsample),
            "seed": _checks.seed(seed),
        }
        flat = self.settings["decay"] == "flat"
        self.window = _windows.Window(weights, flat, direction != "right", direction != "left")
        self._dtype = _count_type(dtype, whole=flat)

    def choose(
        self, words: Vocabulary, targets: Iterable[Label] | None, contexts: Iterable[Label] | None
    ) -> None:
        """Set the words, with their counts in the whole corpus, and the rows and columns."""
        self.words = words
        self._targets = None if targets is None else words._locate(targets, "targets")
        self._contexts = None if contexts is None else words._locate(contexts, "contexts")
        self.rows = words if self._targets is None else words._take(self._targets)
        self.columns = words if self._contexts is None else words._take(self._contexts)

    def count(
        self, ids: Ids, offsets: Integers, first: int, workers: Workers
    ) -> tuple[Iterator[Block], Floats | None]:
        """Return the rows and, for a slice, the totals of the whole, both times the scale.

        `first` is the position of the first token in the whole corpus.
        """
        room, settings = workers.room_beside(*self.words._sizes), self.settings
        tokens = _windows.Tokens(ids, offsets, len(self.words))
        sample = self._chances(), settings["seed"], settings["close_gaps"], first
        tokens = _windows.thinned(tokens, *sample, workers)
        is_slice = self._targets is not None or self._contexts is not None
        totals = _windows.totals(tokens, self.window, workers) if is_slice else None
        counter = _windows.Counter(tokens, self.window, self._targets, self._contexts, workers)
        return counter.count(room), totals

    def _chances(self) -> Floats | None:
        """Return the probability with which each word's tokens stay: min(1, √(t / f))."""
        threshold, counts = self.settings["subsample"], self.words.counts
        if threshold is None or counts is None:
            return None
        return np.asarray(np.minimum(1, np.sqrt(threshold * counts.sum() / np.maximum(counts, 1))))

    def matrix(
        self, blocks: Iterable[Block], totals: Floats | None, source: Json, workers: Workers
    ) -> Matrix:
        """Join what `count` gave. `source` holds the settings of the corpus."""

        def finished(block: Block) -> Block:
            if self._scale != 1:
                block = block._replace(values=block.values[: block.size] / self._scale)
            return _fitting(block, self._dtype)

        def margin(sums: Floats) -> Margin:
            sums = sums.astype(np.int64) if self.window.flat else sums / self._scale
            return Margin(self.words, frozen(sums))

        shape = len(self.rows), len(self.columns)
        most = min(math.prod(shape), self.rows._total * 2 * len(self.window.weights))
        values = _sparse.join(
            map(finished, blocks), shape, "csr", self._dtype, most, workers.budget
        )
        whole = None if totals is None else (margin(totals[0]), margin(totals[1]))
        return _counted(Matrix._of(values, self.rows, self.columns, self.settings | source, whole))


def _counted(matrix: Matrix) -> Matrix:
    matrix._counted_here = True
    return matrix


def _weights(decay: str | Sequence[float], window: int) -> tuple[Floats, float]:
    """Return each distance's weight times a scale, and that scale.

    The scale makes the weights whole where it can. Their sums are then exact, in any order, and
    the matrix is symmetric to the last bit.
    """
    distances = np.arange(1, window + 1, dtype=np.float64)
    if isinstance(decay, str) or not isinstance(decay, Iterable):
        decay = _checks.choice("decay", decay, ("flat", "linear", "harmonic"))
        if decay == "flat":
            return np.ones(window), 1
        if decay == "linear":
            return window + 1 - distances, window
        scale = math.lcm(*range(1, window + 1)) if window <= 20 else 1
        return scale / distances, scale
    weights = [_checks.real("a weight in decay", weight, 0, 1e12) for weight in decay]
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
