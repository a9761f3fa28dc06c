"""How the contexts of words differ between two groups of documents."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from vsm._native.contexts import fingerprint
from vsm._support import checks, labels, parallel, tuning
from vsm._support.display import Rows
from vsm._support.labels import Labels
from vsm._support.parallel import Context
from vsm._support.types import Array, Floats, Integers, Label, Sparse, Splitter
from vsm.counting import word_word
from vsm.embedding import embed
from vsm.folding import Occurrences, checked_corpus, checked_window, contexts_of, window_weights
from vsm.matrix import Matrix
from vsm.text.corpus import Corpus, groups_of, storable_tokenizer, without_rare_words
from vsm.text.tokenizer import as_token
from vsm.vectors.items import unit
from vsm.weighting import association

if TYPE_CHECKING:
    import pandas

__all__ = ["Change", "change"]

DIM = 32  # of a context word's vector; 64 finds no more planted shifts
IDENTITY = 0.3  # the length of the random part of a context's vector; the learned part has 1
ENOUGH_EVIDENCE = 25  # Past this `_size`, more evidence does not raise a score.
ENOUGH_ORIGINALS = 10  # A word with this many distinct documents in each group ignores copies.
TIED = 1e-4  # Ratios that are this close differ only by rounding.
_MAX_PERMUTATIONS = 1_000_000
_MIN_CONTEXT_COUNT = 5  # Rarer words are too poorly known to serve as contexts.


def change(
    corpus: Corpus,
    by: Any,
    *,
    words: Iterable[Label] | None = None,
    window: int = 5,
    min_count: int = 20,
    permutations: int = 200,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> "Change":
    """Rank words by how much their contexts differ between two groups of documents.

    Both groups describe contexts with one set of word vectors, so nothing needs aligning. A word's
    ratio F is the squared distance between its mean contexts in the two groups, divided by the
    distance that the variation among its documents would give by chance. The documents are then
    shuffled between the groups, which gives F* for each shuffle, and

        score = (F − mean F*) / sd F*,        p = (1 + #{F* ≥ F}) / (1 + permutations).

    The score of a word in more than about 100 documents is scaled down to that amount of evidence,
    so that a slight difference in a common word does not outrank a large one in a rarer word.

    Parameters
    ----------
    corpus : Corpus
        The documents. Shuffling needs many: cut a few long texts into paragraphs or chapters.
    by : str or sequence
        A name in the corpus's metadata, or one key for each document. There must be two distinct
        keys. The one that sorts first is the first group.
    words : sequence of str, optional
        The words to score; by default, all that reach `min_count`. It changes no word's result.
    window : int
        The greatest distance between a word and its context, at most 1,000.
    min_count : int
        How often a word must occur in each group.
    permutations : int
        The number of shuffles, from 2 to 1,000,000. The least p-value is 1 / (1 + permutations).
    seed : int
        Seeds the shuffles.
    n_jobs : int, optional
        The number of threads; by default, all cores. It never changes the result.
    progress : bool
        Show a progress bar on standard error.

    Examples
    --------
    >>> early = ["a grey mouse squeaks", "the screen glows"] * 20
    >>> late = ["my wireless mouse broke", "the screen glows"] * 20
    >>> corpus = vsm.Corpus.from_texts(early + late)
    >>> result = change(corpus, [1950] * 40 + [2000] * 40)
    >>> result.top(1)[0][0], result.p_value("mouse") < 0.01, result.p_value("screen")
    ('mouse', True, 1.0)
    """
    corpus, window = checked_corpus(corpus), checked_window(window)
    min_count = max(checks.integer("min_count", min_count, 0), 1)
    permutations = checks.integer("permutations", permutations, 2, _MAX_PERMUTATIONS)
    seed, context = checks.seed(seed), Context.of(n_jobs, progress)
    codes, groups = groups_of(corpus, by)
    if len(groups) != 2:
        keys = ", ".join(map(repr, groups[:5])) + ", …" * (len(groups) > 5)
        found = "only one group" if len(groups) == 1 else f"{len(groups):,} groups"
        source = repr(by) if isinstance(by, str) else "by"
        raise ValueError(f"change compares two groups, and {source} has {found}: {keys}")
    second = codes == 1
    parts = corpus.select(~second), corpus.select(second)
    counts = np.array([part.counts for part in parts])
    for group, total in zip(groups, counts.sum(axis=1), strict=True):
        if not total:
            raise ValueError(f"the group {group!r} is empty: its documents have no words")
    result = Change.__new__(Change)
    result._vocabulary, result._tokenizer = corpus.vocabulary, storable_tokenizer(corpus)
    result._groups, result._counts, result._min_count = (groups[0], groups[1]), counts, min_count
    scored = result._choose(words)
    _warn_of_few_documents(second)

    known = without_rare_words(corpus, min(_MIN_CONTEXT_COUNT, 2 * min_count), context.budget)
    ids = labels.find(known.vocabulary, corpus.vocabulary._take(scored))
    scores, p_values = permutation_test(known, second, ids, window, permutations, seed, context)
    order = np.argsort(-scores, kind="stable")
    result._ids, result._scores, result._p_values = scored[order], scores[order], p_values[order]
    result._words = Labels(corpus.vocabulary._take(result._ids))
    result._windows = window_counts(parts, result._words, window, context)
    return result


def window_counts(
    parts: Iterable[Corpus], words: Labels, window: int, context: Context
) -> tuple[Sparse, ...]:
    """Count the contexts of these words in each group."""
    return tuple(word_word(p, window, targets=words, **context.options).values for p in parts)


def _warn_of_few_documents(second: Array) -> None:
    n, k = len(second), int(second.sum())
    # With groups of equal size, a split and its mirror image give the same ratio.
    if n <= 20 and math.comb(n, k) / (1 + (n == 2 * k)) <= 20:
        checks.warn(
            f"groups of {n - k} and {k} documents are too few to shuffle, so the p-values cannot "
            "show a change; cut the texts into paragraphs or chapters"
        )


def permutation_test(
    corpus: Corpus,
    second: Array,
    words: Integers,
    window: int,
    permutations: int,
    seed: int,
    context: Context,
) -> tuple[Floats, Floats]:
    """Return each word's score and p-value. `second` marks the second group's documents."""
    vectors, weights = _context_vectors(corpus, context)
    contexts = contexts_of(corpus.ids, corpus.offsets, vectors, weights, window)
    occurrences = Occurrences(corpus.ids, corpus.offsets, corpus.counts, words)
    originals = _originals(corpus, seed)
    tasks = parallel.ranges(occurrences.bounds, tuning.GRAIN // (4 * window) + 1)
    sizes = np.empty(len(words))

    def ratios_of(sides: Array, n_splits: int, part: slice) -> Floats:
        ratios = np.empty((part.stop - part.start, n_splits))
        for word, row in enumerate(ratios, part.start):
            positions, documents = _without_copies(*occurrences.of(word), originals, second)
            contexts.ratios(positions, documents, sides, row)
            sizes[word] = _size(documents, second)
        return ratios

    # Only sums of the ratios are kept, so that memory does not grow with the shuffles.
    observed = None
    n_shuffles, n_as_high, sums, squares = np.zeros((4, len(words)))
    for sides, n_splits in _splits(second, permutations, seed, context):
        blocks = context.map(partial(ratios_of, sides, n_splits), tasks, "shuffling")
        ratios = np.vstack(list(blocks))
        if observed is None:
            observed, ratios = ratios[:, 0], ratios[:, 1:]
        # NaN marks a shuffle that left a group without the word, and is skipped.
        n_shuffles += (~np.isnan(ratios)).sum(axis=1)
        n_as_high += (ratios >= observed[:, None] * (1 - TIED) - 1e-9).sum(axis=1)
        sums += np.nansum(ratios, axis=1)
        squares += np.nansum(ratios**2, axis=1)

    assert observed is not None
    mean = sums / np.maximum(n_shuffles, 1)
    deviation = np.sqrt(np.maximum(squares / np.maximum(n_shuffles, 1) - mean**2, 0))
    scale = deviation * np.maximum(1, sizes / ENOUGH_EVIDENCE)
    scores = np.divide(observed - mean, scale, out=np.zeros(len(words)), where=deviation > TIED)
    return scores, (1 + n_as_high) / (1 + n_shuffles)


def _context_vectors(corpus: Corpus, context: Context) -> tuple[Array, Array]:
    """Return each word's vector as a context, and its weight in the wide window.

    Neither depends on the groups, which is what makes the shuffles a fair comparison.
    """
    learned = embed(
        corpus, DIM, window=5, min_count=0, power=0.5, spelling=0, **context.options
    ).values
    # The random part tells apart words that are used alike, and so have the same learned part.
    vectors = IDENTITY * unit(np.random.default_rng(0).standard_normal((len(learned), DIM)))
    vectors[:, : learned.shape[1]] += unit(learned)
    frequencies = corpus.counts / corpus.counts.sum()
    # With a mean of zero, the edge of a document and an unknown word look like an average word.
    vectors -= (frequencies[:, None] * vectors).sum(axis=0)
    return vectors.astype(np.float32), window_weights(frequencies)


def _originals(corpus: Corpus, seed: int) -> Array:
    """Mark a random one of each set of equal documents. The first would favour one group."""
    hashes = np.empty(len(corpus), np.uint64)
    for part in parallel.ranges(corpus.offsets):
        fingerprint(corpus.ids, corpus.offsets[parallel.with_end(part)], hashes[part])
    order = np.random.default_rng(seed).permutation(len(corpus))
    marks = np.zeros(len(corpus), bool)
    marks[order[np.unique(hashes[order], return_index=True)[1]]] = True
    return marks


def _without_copies(
    positions: Array, documents: Array, originals: Array, second: Array
) -> tuple[Array, Array]:
    """Drop a word's occurrences in copies of a document, which are not further evidence.

    They stay if the word has too few distinct documents to be tested on those alone.
    """
    kept = originals[documents]
    if kept.all():
        return positions, documents
    if np.bincount(second[_runs(documents[kept])[0]], minlength=2).min() < ENOUGH_ORIGINALS:
        return positions, documents
    return positions[kept], documents[kept]


def _runs(documents: Array) -> tuple[Array, Array]:
    """Return the distinct values of a sorted array, and how often each occurs."""
    edges = np.flatnonzero(np.diff(documents, prepend=-1, append=-1))
    return documents[edges[:-1]], edges[1:] - edges[:-1]


def _size(documents: Array, second: Array) -> float:
    """Return a b / (a + b), where a and b are the total weights of a word's two groups."""
    distinct, counts = _runs(documents)
    a, b = np.bincount(second[distinct], np.sqrt(counts), minlength=2)
    return float(a * b / (a + b))


def _splits(
    second: Array, permutations: int, seed: int, context: Context
) -> Iterator[tuple[Array, int]]:
    """Yield batches of splits as a row of bits for each document. The first is the true split."""

    def eight(start: int) -> Array:
        random, bits = np.random.default_rng([seed, start + 1]), np.zeros(len(second), np.uint8)
        for bit, split in enumerate(range(start, min(start + 8, permutations + 1))):
            bits |= (random.permutation(second) if split else second).view(np.uint8) << bit
        return bits

    for batch in parallel.spans(permutations + 1, 8 * tuning.SPLIT_BYTES):
        columns = list(context.map(eight, range(batch.start, batch.stop, 8)))
        yield np.column_stack(columns), batch.stop - batch.start


class Change:
    """The result of `change`: a score and a p-value for each word.

    It prints as a table of the highest scores. A score near 0 is what shuffles give.

    Examples
    --------
    >>> texts = ["cat ate mouse", "cat sat"] * 20 + ["click mouse", "cat sat"] * 20
    >>> result = change(vsm.Corpus.from_texts(texts), ["a"] * 40 + ["b"] * 40)
    >>> result.groups, len(result), "sat" in result
    (('a', 'b'), 3, True)
    """

    _vocabulary: Labels
    _tokenizer: Splitter | None
    _groups: tuple[Label, Label]
    _counts: Integers  # a row for each group, and a column for each word of the vocabulary
    _min_count: int
    # The scored words, highest score first:
    _words: Labels
    _ids: Integers
    _scores: Floats
    _p_values: Floats
    _windows: tuple[Sparse, ...]  # for each group, their counts with each word of the vocabulary

    def __init__(self, *arguments: object, **options: object) -> None:
        raise TypeError("use vsm.change(corpus, by)")

    @property
    def groups(self) -> tuple[Label, Label]:
        """The first group and the second. A context that is gained is commoner in the second."""
        return self._groups

    @property
    def words(self) -> Labels:
        """The words that were scored, highest score first."""
        return self._words

    def top(self, k: int = 10) -> Rows[tuple[Label, float]]:
        """Return the k words that changed most, as (word, score). Ties go to the earlier word."""
        k = min(checks.integer("k", k, 0), len(self))
        return Rows(zip(self._words[:k], self._scores[:k].tolist(), strict=True), ["word", "score"])

    def score(self, word: Label) -> float:
        """Return how far the word's contexts differ, in standard deviations of the shuffles."""
        return float(self._scores[self._place(word)])

    def p_value(self, word: Label) -> float:
        """Return the share of shuffles in which the word's contexts differ at least as much.

        The true split counts as one of them. Shuffles that leave a group without the word do not
        count. The value is not corrected for the number of words tested.
        """
        return float(self._p_values[self._place(word)])

    def explain(self, word: Label, k: int = 10) -> "Explanation":
        """Return the k contexts that a word gained most in the second group, and the k it lost.

        The result unpacks as ``gained, lost``, which are lists of (context, G²). G² is the
        log-likelihood of `association` for the context's share of the word's windows in one group
        against the other. It is negative for a lost context.

        Examples
        --------
        >>> texts = ["cat ate mouse"] * 20 + ["click mouse"] * 20
        >>> change(vsm.Corpus.from_texts(texts), [1950] * 20 + [2000] * 20).explain("mouse")
        change  context  log-likelihood  in 1950  in 2000
        gained  click             76.38        0       20
        lost    ate              -20.93       20        0
        lost    cat              -20.93       20        0
        [the contexts of 'mouse', from 1950 to 2000]
        """
        place, k = self._place(word), checks.integer("k", k, 0)
        counts = np.vstack([group[[place]].toarray() for group in self._windows])
        counts[:, self._ids[place]] = 0
        scores = np.zeros(counts.shape)
        if counts.any():
            scores = association(Matrix(counts), "log-likelihood").values.toarray()
        rows = []
        for verb, group, sign in (("gained", 1, 1), ("lost", 0, -1)):
            found = np.flatnonzero(scores[group] > 1e-9)
            for i in found[np.argsort(-scores[group, found], kind="stable")[:k]]:
                score = sign * float(scores[group, i])
                rows.append((verb, self._vocabulary[i], score, *counts[:, i].tolist()))
        return Explanation(self._words[place], self._groups, rows)

    def reversed(self) -> "Change":
        """Return the result with the groups in the other order, which swaps gained and lost.

        Examples
        --------
        >>> corpus = vsm.Corpus.from_texts(["cat ate mouse"] * 20 + ["click mouse"] * 20)
        >>> result = change(corpus, ["old"] * 20 + ["new"] * 20)
        >>> result.groups, result.reversed().groups
        (('new', 'old'), ('old', 'new'))
        """
        other = Change.__new__(Change)
        vars(other).update(vars(self))
        other._groups, other._counts = self._groups[::-1], self._counts[::-1]
        other._windows = self._windows[::-1]
        return other

    def to_pandas(self) -> "pandas.DataFrame":
        """Return every scored word with its score, p-value and counts, highest score first."""
        return self._ranking(len(self)).to_pandas()

    def __len__(self) -> int:
        return len(self._ids)

    def __contains__(self, word: Any) -> bool:
        return self._spelled(word) in self._words

    def __repr__(self) -> str:
        return repr(self._ranking(10))

    def _repr_html_(self) -> str:
        return self._ranking(10)._repr_html_()

    def _spelled(self, word: Any) -> Any:
        is_exact = not isinstance(word, str) or word in self._vocabulary
        return word if is_exact else as_token(word, self._tokenizer)

    def _choose(self, words: Iterable[Label] | None) -> Integers:
        """Return the ids of the words to score, in order."""
        lower_counts = self._counts.min(axis=0)
        if words is None:
            if lower_counts.max() < self._min_count:
                raise ValueError(
                    f"no word occurs min_count={self._min_count:,} times in both groups; "
                    f"the most is {lower_counts.max():,}"
                )
            return np.flatnonzero(lower_counts >= self._min_count)
        if isinstance(words, str) or not isinstance(words, Iterable):
            raise TypeError(f"words must be a list, not {type(words).__name__}")
        ids = sorted({self._vocabulary.index(self._spelled(word)) for word in words})
        if not ids:
            raise ValueError("words is empty; pass None to score every word")
        for i in ids:
            if lower_counts[i] < self._min_count:
                raise ValueError(self._too_rare(i))
        return np.array(ids, np.int64)

    def _too_rare(self, i: int) -> str:
        (first, second), (a, b) = self._groups, self._counts[:, i]
        return (
            f"{self._vocabulary[i]!r} is too rare to score: its count is {a:,} in {first!r} "
            f"and {b:,} in {second!r}, and min_count is {self._min_count:,}"
        )

    def _place(self, word: Label) -> int:
        word = self._spelled(word)
        if word in self._words:
            return self._words.index(word)
        i = self._vocabulary.index(word)
        if self._counts[:, i].min() < self._min_count:
            raise KeyError(self._too_rare(i))
        raise KeyError(f"{word!r} was not scored: it is not among the words given to change")

    def _trimmed(self) -> dict[str, Any]:
        """Return the attributes for a pickle, with only the scored words and their contexts."""
        kept = np.unique(np.concatenate([self._ids, *(group.indices for group in self._windows)]))
        return vars(self) | {
            "_vocabulary": Labels(self._vocabulary._take(kept)),
            "_counts": self._counts[:, kept],
            "_ids": np.searchsorted(kept, self._ids),
            "_windows": tuple(group[:, kept] for group in self._windows),
        }

    def _ranking(self, k: int) -> Rows[tuple[Any, ...]]:
        """Return the k highest-scoring words, with their scores, p-values and counts."""
        k = min(checks.integer("k", k, 0), len(self))
        numbers = self._scores[:k], self._p_values[:k], *self._counts[:, self._ids[:k]]
        rows = zip(self._words[:k], *(column.tolist() for column in numbers), strict=True)
        columns = ["word", "score", "p_value", *(f"in {group}" for group in self.groups)]
        return Rows(rows, columns, f"the top {k:,} of {len(self):,} words" * (k < len(self)))


class Explanation(tuple[Rows[tuple[Label, float]], Rows[tuple[Label, float]]]):
    """The pair (gained, lost) of a word's contexts, which prints as a table.

    `table` has a row for each context, with its count in the word's windows in each group.
    """

    word: Label
    groups: tuple[Label, Label]
    table: Rows[tuple[Any, ...]]

    def __new__(
        cls, word: Label, groups: tuple[Label, Label], rows: list[tuple[Any, ...]]
    ) -> "Explanation":
        """Take rows of "gained" or "lost", a context, its G² and its two counts."""
        columns = ["change", "context", "log-likelihood", *(f"in {group}" for group in groups)]
        gained, lost = (
            Rows([(row[1], row[2]) for row in rows if row[0] == verb], columns[1:3])
            for verb in ("gained", "lost")
        )
        self = super().__new__(cls, (gained, lost))
        caption = f"the contexts of {word!r}, from {groups[0]} to {groups[1]}"
        self.word, self.groups, self.table = word, groups, Rows(rows, columns, caption)
        return self

    @property
    def gained(self) -> Rows[tuple[Label, float]]:
        """The contexts that are commoner in the second group, as (context, G²), strongest first."""
        return self[0]

    @property
    def lost(self) -> Rows[tuple[Label, float]]:
        """The contexts that are commoner in the first group, as (context, −G²), strongest first."""
        return self[1]

    def to_pandas(self) -> "pandas.DataFrame":
        """Return `table` as a DataFrame."""
        return self.table.to_pandas()

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()
