"""The checked options of a count, which are the same in one process and on a cluster."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from vsm._base import checks
from vsm._base.arrays import HoldsArrays
from vsm._base.types import Floats, Integers
from vsm._labels import Labels, Vocabulary
from vsm._runtime.context import Context
from vsm._sparse import arrays as sparse
from vsm._sparse.arrays import Block
from vsm.matrix.labelled import Matrix, wrap
from vsm.matrix.provenance import Provenance, Windows
from vsm.text.corpus import Corpus

MAX_WINDOW = 100_000


def term_document_matrix(
    blocks: Iterable[Block],
    words: Vocabulary,
    names: Labels,
    dtype: np.dtype[np.generic],
    source: Provenance,
    context: Context,
) -> Matrix:
    """Build the Matrix from the documents' counts. `source` describes the corpus."""
    blocks = sparse.map_blocks(lambda block: _checked(block, dtype), blocks)
    shape = len(words), len(names)
    values = sparse.join(blocks, shape, "csc", dtype, n_tokens(words), context.budget)
    provenance = replace(source, counts="term-document", words="rows")
    return wrap(values, words, names, provenance, counted_here=True)


class WordWord(HoldsArrays):
    """The options of `word_word`. A `WindowCounter` applies them to a vocabulary."""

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
        self.weights, self.scale = distance_weights(decay, window)
        self.options = Windows(
            window,
            decay if isinstance(decay, str) else self.weights.tolist(),
            checks.choice("direction", direction, ("both", "left", "right")),
            checks.flag("close_gaps", close_gaps),
            None if subsample is None else checks.positive("subsample", subsample),
            checks.seed(seed),
        )
        self.dtype = count_type(dtype, whole=self.options.decay == "flat")
        self.has_whole_weights = not (self.weights % 1).any()
        # The size of the window on the left and on the right.
        self.reach = window * (direction != "right"), window * (direction != "left")

    def provenance(self, source: Provenance) -> Provenance:
        """Return the record of these counts of a corpus."""
        return replace(source, counts="word-word", windows=self.options)

    def finish(self, block: Block) -> Block:
        """Divide a kernel's sums by the scale of the weights, and check that they fit `dtype`."""
        if self.scale != 1:
            block = block._replace(values=block.values[: block.size] / self.scale)
        return _checked(block, self.dtype)


def provenance_of_corpus(corpus: Corpus) -> Provenance:
    """Return what the counts of a corpus record about it: its tokenizer and any pruning."""
    return Provenance(from_corpus=True, **corpus._settings())


def counts_of(words: Vocabulary) -> Integers:
    """Return how often each word occurs in the corpus that is being counted."""
    assert words.counts is not None
    return words.counts


def n_tokens(words: Vocabulary) -> int:
    """Return the sum of the words' counts."""
    return int(counts_of(words).sum())


def distance_weights(decay: str | Sequence[float], window: int) -> tuple[Floats, float]:
    """Return the weight of each distance multiplied by a scale, and that scale.

    Where it can, the scale turns the weights into whole numbers. Their sums are then exact in any
    order, which makes the matrix symmetric to the last bit.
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


def count_type(dtype: DTypeLike | None, whole: bool = True) -> np.dtype[np.generic]:
    """Check the `dtype` option of counts, which may or may not be whole numbers."""
    if dtype is None:
        return np.dtype(np.int64 if whole else np.float64)
    name = np.dtype(dtype).name
    if name not in sparse.VALUE_TYPES:
        raise ValueError(f"dtype must be an integer type, float32 or float64, not {name}")
    if not whole and not name.startswith("float"):
        raise ValueError(f"decayed counts are not whole numbers, so dtype cannot be {name}")
    return np.dtype(name)


def _checked(block: Block, dtype: np.dtype[np.generic]) -> Block:
    """Return a block, unless one of its counts is too large for `dtype`."""
    if dtype.kind != "f" and dtype.itemsize < 8:
        largest = int(block.values[: block.size].max(initial=0))
        if largest > np.iinfo(dtype.name).max:
            raise ValueError(f"a count of {largest:,} does not fit in {dtype}; use a wider dtype")
    return block
