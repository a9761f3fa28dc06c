"""The words of a corpus, their ids and their counts."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from vsm._base import checks
from vsm._base.arrays import frozen
from vsm._base.types import Array, Floats, Ids, Integers, Label, Packed
from vsm._labels.labels import Labels
from vsm._native import intern


class Vocabulary(Labels):
    """A read-only list of distinct words, in which a word's position is its id.

    Parameters
    ----------
    words : sequence of str, or a mapping from each word to its id
        The words, which are never reordered.
    counts : sequence of int, optional
        How often each word occurs.

    Examples
    --------
    >>> vocabulary = Vocabulary(["the", "cat", "sat"], [5, 2, 1])
    >>> vocabulary.index("cat"), vocabulary[2], "dog" in vocabulary
    (1, 'sat', False)
    """

    def __init__(self, words: Iterable[Label], counts: ArrayLike | None = None) -> None:
        if isinstance(words, Mapping):
            if set(words.values()) != set(range(len(words))):
                raise ValueError(
                    "a mapping must give the words the ids 0, 1, 2 and so on; "
                    "for a mapping of counts, pass Vocabulary(list(it), list(it.values()))"
                )
            words = sorted(words, key=words.__getitem__)
        super().__init__(words, "words")
        self._counts = None if counts is None else _checked_counts(counts, len(self))

    @property
    def counts(self) -> Integers | None:
        """How often each word occurs, or None if that was not given."""
        return self._counts

    def one_hot(self, word: Label) -> Floats:
        """Return the vector that is 1 at the word's id and 0 elsewhere.

        Examples
        --------
        >>> Vocabulary(["the", "cat", "sat"]).one_hot("cat")
        array([0., 1., 0.])
        """
        vector = np.zeros(len(self))
        vector[self.index(word)] = 1
        return vector

    def prune(self, min_count: int = 1, *, max_words: int | None = None) -> "Vocabulary":
        """Keep the words seen at least `min_count` times, and of those the `max_words` commonest.

        The words keep their order. When counts are tied at the cut-off, the earlier word is kept.

        Examples
        --------
        >>> Vocabulary(["the", "cat", "sat"], [5, 2, 1]).prune(2)
        Vocabulary(['the', 'cat'])
        """
        min_count, max_words = checked_limits(min_count, max_words)
        if self._counts is None:
            raise ValueError("this Vocabulary has no counts to prune by")
        kept = frequent(self._counts, min_count)
        return self._take(np.sort(kept[np.argsort(-self._counts[kept], kind="stable")[:max_words]]))

    def _take(self, places: Array) -> "Vocabulary":
        counts = None if self._counts is None else self._counts[places]
        return with_counts(super()._take(places), counts)


def with_counts(words: Labels, counts: Integers | None, fixed: bool = False) -> Vocabulary:
    """Return the words with these counts, and withhold the same ones. `fixed` is as in Labels."""
    vocabulary = Vocabulary(words, counts)
    vocabulary._withheld, vocabulary._fixed = words._withheld, words._fixed or fixed
    return vocabulary


def counts_of(labels: Labels) -> Integers | None:
    """Return the counts of a Vocabulary, or None for labels that have no counts."""
    return labels.counts if isinstance(labels, Vocabulary) else None


def _checked_counts(counts: ArrayLike, n_words: int) -> Integers:
    array = np.asarray(counts)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"counts must be integers, not {array.dtype}")
    if array.shape != (n_words,):
        raise ValueError(f"counts must have one entry for each of {n_words:,} words")
    array = array.astype(np.int64)
    if n_words and array.min() < 0:
        raise ValueError(f"counts must not be negative, but position {array.argmin()} is")
    return frozen(array)


def checked_limits(min_count: int, max_words: int | None) -> tuple[int, int | None]:
    """Check the two arguments that limit a vocabulary."""
    max_words = None if max_words is None else checks.integer("max_words", max_words, 1)
    return checks.integer("min_count", min_count, 0), max_words


def frequent(counts: Integers, min_count: int) -> Ids:
    """Return the ids of the words that reach `min_count`. Raise an error if there are none."""
    kept = np.flatnonzero(counts >= min_count).astype(np.int32)
    if not len(kept):
        raise ValueError(
            f"min_count={min_count} removes every word; "
            f"the highest count is {counts.max(initial=0):,}"
        )
    return kept


def ranked(words: Packed, counts: Integers, min_count: int) -> Ids:
    """Return the ids of the words that reach `min_count`, by descending count, then code point."""
    kept = frequent(counts, min_count)
    intern.sort(*words, kept)
    # NumPy sorts 16-bit keys by radix, which is many times faster. Few words have larger counts.
    kept = kept[np.argsort(~np.minimum(counts[kept], 0xFFFF).astype(np.uint16), kind="stable")]
    commonest = kept[: np.count_nonzero(counts[kept] >= 0xFFFF)]
    commonest[:] = commonest[np.argsort(-counts[commonest], kind="stable")]
    return kept
