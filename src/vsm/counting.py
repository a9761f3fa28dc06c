"""From a Corpus to a Matrix of counts."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from vsm import _checks, _documents, _sparse, _windows
from vsm._labels import Labels
from vsm._parallel import Workers
from vsm._sparse import Block
from vsm._stream import Sample
from vsm._types import Floats, Json, Label
from vsm.matrix import Matrix
from vsm.text.corpus import Corpus

__all__ = ["term_document", "word_word"]

_MAX_WINDOW = 100_000
_CORPUS_ADVICE = "; make one with vsm.Corpus.from_texts(texts)"


def term_document(
    corpus: Corpus,
    *,
    dtype: DTypeLike | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Matrix:
    """Count each word in each document.

    Parameters
    ----------
    corpus : Corpus
        The documents.
    dtype : NumPy type, optional
        An integer type, float32 or float64; by default int64. A count must fit in it.
    n_jobs : int, optional
        The number of threads; by default, all cores. It never changes the result.
    progress : bool
        Show a progress bar on standard error.

    Returns
    -------
    Matrix
        Rows are words and columns are documents: cell (w, d) is how often w occurs in d.

    Examples
    --------
    >>> term_document(vsm.Corpus.from_texts(["to be or not to be", "to do"], names=["A", "B"]))
         A  B
    to   2  1
    be   2  0
    do   0  1
    not  1  0
    or   1  0
    [5 × 2, 6 stored]
    """
    corpus = _checks.instance("corpus", corpus, Corpus, _CORPUS_ADVICE)
    count_type, workers = _count_type(dtype, whole=True), Workers(n_jobs, progress)
    words = corpus._counted
    documents = Labels(range(len(corpus))) if corpus.names is None else corpus.names
    blocks = _documents.count(corpus.ids, corpus.offsets, len(words), workers)
    values = _sparse.join(
        (_fitting(block, count_type) for block in blocks),
        (len(words), len(documents)),
        "csc",
        count_type,
        len(corpus.ids),
    )
    settings = {"counts": "term-document", "words": "rows", **corpus._settings}
    return _counted(Matrix._of(values, words, documents, settings))


def word_word(
    corpus: Corpus,
    window: int = 4,
    *,
    decay: str | Sequence[float] = "flat",
    direction: str = "both",
    targets: Iterable[Label] | None = None,
    contexts: Iterable[Label] | None = None,
    close_gaps: bool = False,
    subsample: float | None = None,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Matrix:
    """Count the words that stand near each word.

    Cell (w, c) is the sum of weight(d) over every c that stands d tokens from a w in the same
    document, for d from 1 to `window`.

    Parameters
    ----------
    corpus : Corpus
        The documents.
    window : int
        The greatest distance, at most 100,000.
    decay : {"flat", "linear", "harmonic"} or sequence of float
        weight(d) is 1, (window − d + 1) / window, 1 / d, or the d-th of the given weights.
    direction : {"both", "left", "right"}
        The side of the word on which contexts count. "both" is "right" plus its transpose.
    targets, contexts : sequence of str, optional
        The words of the rows and of the columns; by default, all. The result keeps the totals
        of the full matrix, so its PPMI equals those cells of the full PPMI matrix.
    close_gaps : bool
        Remove unknown and subsampled tokens before distances are taken.
    subsample : float, optional
        A threshold t. A token of a word with relative frequency f stays with probability
        min(1, √(t / f)).
    seed : int
        Decides which tokens stay, together with their positions.
    dtype : NumPy type, optional
        By default int64 for flat counts, and float64 for others. Sums are exact or taken in
        float64 whatever it is. A count that does not fit is an error.
    n_jobs : int, optional
        The number of threads; by default, all cores. It never changes the result.
    progress : bool
        Show a progress bar on standard error.

    Examples
    --------
    >>> word_word(vsm.Corpus.from_texts(["I like tea", "I like cake"]), window=1)
          i  like  cake  tea
    i     0     2     0    0
    like  2     0     1    1
    cake  0     1     0    0
    tea   0     1     0    0
    [4 × 4, 6 stored]
    """
    corpus = _checks.instance("corpus", corpus, Corpus, _CORPUS_ADVICE)
    window = _checks.integer("window", window, 1, _MAX_WINDOW)
    weights, scale = _weights(decay, window)
    settings: Json = {
        "counts": "word-word",
        "window": window,
        "decay": decay if isinstance(decay, str) else weights.tolist(),
        "direction": _checks.choice("direction", direction, ("both", "left", "right")),
        "close_gaps": _checks.flag("close_gaps", close_gaps),
        "subsample": None if subsample is None else _checks.positive("subsample", subsample),
        "seed": _checks.seed(seed),
        **corpus._settings,
    }
    flat = settings["decay"] == "flat"
    count_type, workers = _count_type(dtype, whole=flat), Workers(n_jobs, progress)
    words = corpus._counted
    rows = None if targets is None else words._locate(targets, "targets")
    columns = None if contexts is None else words._locate(contexts, "contexts")

    counter = _windows.Counter(
        corpus,
        _windows.Window(weights, scale, flat, direction != "right", direction != "left"),
        Sample(_chances(corpus, subsample), seed, close_gaps),
        columns,
        workers,
    )
    row_words = words if rows is None else words._take(rows)
    column_words = words if columns is None else words._take(columns)
    values = _sparse.join(
        (_fitting(block, count_type) for block in counter.count(rows)),
        (len(row_words), len(column_words)),
        "csr",
        count_type,
        counter.most_cells,
    )
    whole = None if rows is None and columns is None else counter.margins(words)
    return _counted(Matrix._of(values, row_words, column_words, settings, whole))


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


def _chances(corpus: Corpus, subsample: float | None) -> Floats | None:
    """Return the probability with which each word's tokens stay: min(1, √(t / f))."""
    if subsample is None:
        return None
    counts = corpus._word_counts
    return np.asarray(np.minimum(1, np.sqrt(subsample * counts.sum() / np.maximum(counts, 1))))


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
    if dtype.kind != "f" and dtype.itemsize < 8 and len(block.ends):
        largest = int(block.values[: block.ends[-1]].max(initial=0))
        if largest > np.iinfo(dtype.name).max:
            raise ValueError(f"a count of {largest:,} does not fit in {dtype}; use a wider dtype")
    return block
