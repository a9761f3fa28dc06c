"""How the contexts of words differ between two groups of documents."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from vsm._native.contexts import Contexts, fingerprint
from vsm._support import checks, labels, parallel, tuning
from vsm._support.display import Rows
from vsm._support.labels import Labels
from vsm._support.parallel import Context
from vsm._support.types import Array, Floats, Integers, Label, Sparse, Splitter
from vsm.counting import word_word
from vsm.embedding import embed
from vsm.folding import Occurrences, checked_corpus, checked_window, contexts_of, window_weights
from vsm.linguistics import significance
from vsm.matrix import Matrix
from vsm.text.corpus import Corpus, groups_of, storable_tokenizer, without_rare_words
from vsm.text.tokenizer import as_token
from vsm.vectors.items import unit
from vsm.weighting import association

if TYPE_CHECKING:
    import pandas

TEST_DIM = 32  # of a context word's vector in the test; 64 finds no more planted shifts
DISTANCE_DIM = 100  # and in the distance, where 32 puts planted shifts in a worse order
FALSE_DISCOVERY_RATE = 0.05  # A word passes the test if its q-value is below this.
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
    so that it does not grow without bound. The q-value corrects p for the number of words.

    Those say how certain a change is. Its size is the cosine distance between the word's mean
    context vectors in the two groups, corrected for the size of the sample. Words with q < 0.05
    come first, by distance, and the others follow, by score.

    Parameters
    ----------
    corpus : Corpus
        The documents. Shuffling needs many: cut a few long texts into paragraphs or chapters.
    by : str or sequence
        A name in the corpus's metadata, or one key for each document. There must be two distinct
        keys. The one that sorts first is the first group.
    words : sequence of str, optional
        The words to score; by default, all that reach `min_count`. It affects only the q-values.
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
    uses = _Uses(known, second, ids, window, seed)
    scores, p_values, q_values = permutation_test(uses, permutations, seed, context)
    distances = _distances(uses, context)
    order = np.lexsort((-scores, np.where(q_values < FALSE_DISCOVERY_RATE, -distances, np.inf)))
    columns = {"distance": distances, "q_value": q_values, "score": scores, "p_value": p_values}
    result._ids, result._statistics = scored[order], {k: v[order] for k, v in columns.items()}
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


class _Uses:
    """Where the scored words occur in a corpus. `second` marks the second group's documents."""

    def __init__(
        self, corpus: Corpus, second: Array, words: Integers, window: int, seed: int
    ) -> None:
        self.corpus, self.second, self.window, self.n_words = corpus, second, window, len(words)
        self.frequencies = corpus.counts / corpus.counts.sum()
        self.weights = window_weights(self.frequencies)
        self._occurrences = Occurrences(corpus.ids, corpus.offsets, corpus.counts, words)
        self._originals = _originals(corpus, seed)
        self.tasks = parallel.ranges(self._occurrences.bounds, tuning.GRAIN // (4 * window) + 1)

    def of(self, word: int) -> tuple[Array, Array]:
        """Return a word's positions and their documents, without those in copies of a document.

        Copies are not further evidence. They stay only if the word has too few distinct documents
        to be tested on those alone.
        """
        positions, documents = self._occurrences.of(word)
        kept = self._originals[documents]
        if kept.all():
            return positions, documents
        n_originals = np.bincount(self.second[_runs(documents[kept])[0]], minlength=2)
        if n_originals.min() < ENOUGH_ORIGINALS:
            return positions, documents
        return positions[kept], documents[kept]

    def contexts(self, vectors: Array) -> Contexts:
        """Return the kernel that sums these vectors around the positions."""
        ids, offsets = self.corpus.ids, self.corpus.offsets
        return contexts_of(ids, offsets, vectors.astype(np.float32), self.weights, self.window)


def permutation_test(
    uses: _Uses, permutations: int, seed: int, context: Context
) -> tuple[Floats, Floats, Floats]:
    """Return each word's score, p-value and q-value."""
    vectors = _context_vectors(uses.corpus, TEST_DIM, context)
    # With a mean of zero, the edge of a document and an unknown word look like an average word.
    contexts = uses.contexts(vectors - (uses.frequencies[:, None] * vectors).sum(axis=0))
    second, sizes = uses.second, np.empty(uses.n_words)

    def ratios_of(sides: Array, n_splits: int, part: slice) -> Floats:
        ratios = np.empty((part.stop - part.start, n_splits))
        for word, row in enumerate(ratios, part.start):
            positions, documents = uses.of(word)
            contexts.ratios(positions, documents, sides, row)
            sizes[word] = _size(documents, second)
        return ratios

    # Only sums of the ratios are kept, so that memory does not grow with the shuffles.
    observed = None
    n_shuffles, n_as_high, sums, squares = np.zeros((4, uses.n_words))
    for sides, n_splits in _splits(second, permutations, seed, context):
        blocks = context.map(partial(ratios_of, sides, n_splits), uses.tasks, "shuffling")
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
    scores = np.divide(observed - mean, scale, out=np.zeros(uses.n_words), where=deviation > TIED)
    p_values = (1 + n_as_high) / (1 + n_shuffles)

    # Among thousands of words, even the least p-value that shuffles can give may be too large to
    # pass. So where no shuffle reaches a word's ratio, a curve fitted to them estimates the tail.
    tails, beyond = p_values.copy(), (n_as_high == 0) & (deviation > TIED)
    tails[beyond] = _tail(*(values[beyond] for values in (observed, mean, deviation, n_shuffles)))
    q_values = significance.q_values(np.minimum(tails, p_values))
    return scores, p_values, np.maximum(q_values, p_values)


def _tail(ratios: Floats, mean: Floats, deviation: Floats, n_shuffles: Floats) -> Floats:
    """Return the chance of ratios this high, from the mean and deviation of the shuffles.

    A ratio is a weighted sum of squares. A log-normal law fits its tail, with Student's t because
    the moments are estimates. Far out, that law is heavier than any such sum can be: the heaviest
    has all its variance in one square, and is a χ² with one degree of freedom, shifted and scaled.
    """
    from scipy.special import chdtrc, stdtr

    variance = np.log1p((deviation / mean) ** 2)
    log_normal = stdtr(n_shuffles - 1, -(np.log(ratios / mean) + variance / 2) / np.sqrt(variance))
    one_square = chdtrc(1, 1 + math.sqrt(2) * (ratios - mean) / deviation)
    return np.asarray(np.minimum(log_normal, one_square))


def _distances(uses: _Uses, context: Context) -> Floats:
    """Return the cosine distance between each word's mean context vectors in the two groups."""
    vectors = _context_vectors(uses.corpus, DISTANCE_DIM, context)
    contexts = uses.contexts(vectors)
    totals = uses.weights * [uses.corpus.select(uses.second == group).counts for group in (0, 1)]
    centres = np.einsum("gw,wd->gd", totals, vectors) / totals.sum(axis=1, keepdims=True)

    def distance(word: int) -> float:
        positions, documents = uses.of(word)
        means, errors = np.empty((2, DISTANCE_DIM)), np.empty(2)
        for group in (0, 1):
            kept = uses.second[documents] == group
            errors[group] = contexts.window_mean(positions[kept], documents[kept], means[group])
        # A word has not changed if it keeps its contexts, nor if they only drift with the corpus.
        return min(_cosine_distance(means, errors), _cosine_distance(means - centres, errors))

    def distances_of(part: slice) -> list[float]:
        return [distance(word) for word in range(part.start, part.stop)]

    return np.concatenate(list(context.map(distances_of, uses.tasks, "measuring")))


def _cosine_distance(means: Floats, errors: Floats) -> float:
    """Return 1 − cosine for two means, given their squared standard errors, or 0 if one is NaN.

    Sampling noise leaves the product of independent means unbiased, but adds its variance to their
    squared lengths. Where noise is most of the lengths, the divisor's floor shrinks the distance.
    """
    squares = (means**2).sum(axis=1)
    lengths = math.sqrt(np.maximum(squares - errors, 0).prod())
    gap, floor = lengths - float(means[0] @ means[1]), math.sqrt(squares.prod()) / 2
    return min(gap / max(lengths, floor), 2.0) if gap > 1e-6 else 0.0


def _context_vectors(corpus: Corpus, dim: int, context: Context) -> Floats:
    """Return each word's vector as a context.

    It does not depend on the groups, which is what makes the shuffles a fair comparison.
    """
    learned = embed(
        corpus, dim, window=5, min_count=0, power=0.5, spelling=0, **context.options
    ).values
    # The random part tells apart words that are used alike, and so have the same learned part.
    vectors: Floats = IDENTITY * unit(np.random.default_rng(0).standard_normal((len(learned), dim)))
    vectors[:, : learned.shape[1]] += unit(learned)
    return vectors


def _originals(corpus: Corpus, seed: int) -> Array:
    """Mark a random one of each set of equal documents. The first would favour one group."""
    hashes = np.empty(len(corpus), np.uint64)
    for part in parallel.ranges(corpus.offsets):
        fingerprint(corpus.ids, corpus.offsets[parallel.with_end(part)], hashes[part])
    order = np.random.default_rng(seed).permutation(len(corpus))
    marks = np.zeros(len(corpus), bool)
    marks[order[np.unique(hashes[order], return_index=True)[1]]] = True
    return marks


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
    """The result of `change`: how large each word's change is, and how certain.

    It prints as a table of the words that `top` gives.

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
    # The scored words, in the order of `top`:
    _words: Labels
    _ids: Integers
    _statistics: dict[str, Floats]  # by column; a pickle from an older release lacks some
    _windows: tuple[Sparse, ...]  # for each group, their counts with each word of the vocabulary

    def __init__(self, *arguments: object, **options: object) -> None:
        raise TypeError("use vsm.change(corpus, by)")

    @property
    def groups(self) -> tuple[Label, Label]:
        """The first group and the second. A context that is gained is commoner in the second."""
        return self._groups

    @property
    def words(self) -> Labels:
        """The words that were scored, in the order of `top`."""
        return self._words

    def top(self, k: int = 10) -> Rows[tuple[Label, float]]:
        """Return the k words that changed most, as (word, score).

        Words with a q-value below 0.05 come first, by `distance`. The others follow, by `score`.
        """
        words = self._words[: min(checks.integer("k", k, 0), len(self))]
        return Rows(zip(words, self._statistics["score"].tolist(), strict=False), ["word", "score"])

    def distance(self, word: Label) -> float:
        """Return the size of the word's change: 0 for the same contexts, about 1 for unrelated.

        It is 1 − a · b / (|a| |b|), where a and b are the word's mean context vectors in the two
        groups. The lengths are corrected for sampling noise, so that a rare word's distance is not
        inflated, and a drift that the whole corpus shares is discounted. It is 0 if a group has
        the word in only one document.

        Examples
        --------
        >>> early = ["a grey mouse squeaks", "the screen glows"] * 20
        >>> late = ["my wireless mouse broke", "the screen glows"] * 20
        >>> result = change(vsm.Corpus.from_texts(early + late), [1950] * 40 + [2000] * 40)
        >>> result.distance("mouse") > 0.5, result.distance("screen")
        (True, 0.0)
        """
        return self._statistic("distance", word)

    def q_value(self, word: Label) -> float:
        """Return the least false discovery rate at which the word counts as changed.

        It is Benjamini and Hochberg's (1995), over all the scored words, and at least `p_value`.
        Where no shuffle differs as much as the true groups, it uses an estimate of how far the
        p-value lies below 1 / (1 + permutations).

        Examples
        --------
        >>> texts = ["grey mouse", "old screen"] * 20 + ["wireless mouse", "old screen"] * 20
        >>> result = change(vsm.Corpus.from_texts(texts), [1950] * 40 + [2000] * 40)
        >>> result.q_value("mouse") < 0.05, result.q_value("screen")
        (True, 1.0)
        """
        return self._statistic("q_value", word)

    def score(self, word: Label) -> float:
        """Return how far the word's contexts differ, in standard deviations of the shuffles."""
        return self._statistic("score", word)

    def p_value(self, word: Label) -> float:
        """Return the share of shuffles in which the word's contexts differ at least as much.

        The true split counts as one of them. Shuffles that leave a group without the word do not
        count. The value is not corrected for the number of words tested.
        """
        return self._statistic("p_value", word)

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
        """Return every scored word with its distance, q-value, score, p-value and counts."""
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

    def _statistic(self, name: str, word: Label) -> float:
        if name not in self._statistics:
            raise ValueError(f"an older vsm made this result, without a {name}; run change again")
        return float(self._statistics[name][self._place(word)])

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
        """Return the first k words, with their statistics and counts."""
        k = min(checks.integer("k", k, 0), len(self))
        numbers = *self._statistics.values(), *self._counts[:, self._ids]
        rows = zip(self._words[:k], *(column[:k].tolist() for column in numbers), strict=True)
        columns = ["word", *self._statistics, *(f"in {group}" for group in self.groups)]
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
