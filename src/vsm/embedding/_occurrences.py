"""Where words occur, and their contexts as dense vectors: what `Folding` and `change` share."""

import numpy as np

from vsm import _core
from vsm._base import checks
from vsm._base.arrays import offsets_of
from vsm._base.types import Array, Ids, Integers
from vsm._native import contexts
from vsm._runtime import parallel, tuning
from vsm.text.corpus import Corpus

_COMMON = 1e-3  # In a window, words above this relative frequency count for much less.
_MAX_DOCUMENTS = 2**31 - 1
_MAX_WINDOW = 1000


def checked_corpus(corpus: object) -> Corpus:
    """Return a Corpus whose documents the kernels can number."""
    corpus = checks.instance("corpus", corpus, Corpus, "; make one with vsm.Corpus.from_texts")
    checks.integer("the number of documents", len(corpus), most=_MAX_DOCUMENTS)
    return corpus


def checked_window(window: object) -> int:
    """Return the greatest distance between a word and its context."""
    return checks.integer("window", window, 1, _MAX_WINDOW)


def window_weights(frequencies: Array) -> Array:
    """Return the weight in a window of words with these relative frequencies."""
    return np.asarray(np.sqrt(_COMMON / (_COMMON + frequencies)), np.float32)


def contexts_of(
    ids: Ids, offsets: Integers, vectors: Array, weights: Array, window: int
) -> contexts.Contexts:
    """Return the kernel that sums contexts. Ctrl-C can stop it in the middle of a word."""
    # An occurrence adds a vector for each word in its window, and about one for each shuffle.
    additions = vectors.shape[1] * (2 * window + 8 * tuning.SPLIT_BYTES)
    interval = tuning.LONGEST_CALL // max(additions, 1) + 1
    return contexts.Contexts(ids, offsets, vectors, weights, window, parallel.checkpoint, interval)


class Occurrences:
    """The positions of some distinct words, each with its document, listed by a counting sort."""

    def __init__(self, ids: Ids, offsets: Integers, counts: Integers, words: Array) -> None:
        """List the ids in `words`. `counts` has the number of tokens of every id."""
        self.bounds, self._offsets = offsets_of(counts[words]), offsets
        self._positions = np.empty(self.bounds[-1] + _core.SLACK, np.int64)
        cursors = np.full(len(counts) + 1, -1, np.int64)
        cursors[1:][words] = self.bounds[:-1]
        for span in parallel.spans(len(ids)):
            _core.list_positions(ids, span.start, span.stop, cursors, self._positions)

    def of(self, place: int) -> tuple[Integers, Ids]:
        """Return the positions and the documents of the word at this place in `words`."""
        positions = self._positions[self.bounds[place] : self.bounds[place + 1]]
        documents = self._offsets.searchsorted(positions, "right") - 1
        return positions, documents.astype(np.int32)
