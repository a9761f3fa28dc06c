"""The permutation test behind `change`. docs/change.md gives its formulas and their reasons."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from vsm._base.types import Array, Floats, Integers
from vsm._native.contexts import fingerprint
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm.embedding._occurrences import Occurrences, contexts_of, window_weights
from vsm.embedding.words import embed
from vsm.similarity.unit import unit
from vsm.text.corpus import Corpus

DIM = 32  # of a context word's vector; 64 finds no more planted shifts
IDENTITY = 0.3  # the length of the random part of a context's vector; the learned part has 1
ENOUGH_EVIDENCE = 25  # Past this `_size`, more evidence does not raise a score.
ENOUGH_ORIGINALS = 10  # A word with this many distinct documents in each group ignores copies.
TIED = 1e-4  # Ratios that are this close differ only by rounding.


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
    learned = embed(corpus, DIM, window=5, min_count=0, **context.options).values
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
