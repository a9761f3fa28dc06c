"""The kernels of Folding and change, against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import N_WORDS, corpus_of

from vsm import reference
from vsm._native.contexts import fingerprint
from vsm.folding import Occurrences, contexts_of

documents = st.lists(
    st.lists(st.integers(-1, N_WORDS - 1), max_size=6), min_size=1, max_size=12
).map(lambda some: [[1, 0, 2], *some, *([*d[::-1], 0] for d in some), *([*d, 0, 3] for d in some)])


def prepared(documents, window, random):
    corpus = corpus_of(documents)
    vectors = random.standard_normal((N_WORDS, 4), np.float32)
    weights = random.random(N_WORDS, np.float32)
    found = Occurrences(corpus.ids, corpus.offsets, corpus.counts, np.array([3, 0])).of(1)
    contexts = contexts_of(corpus.ids, corpus.offsets, vectors, weights, window)
    return contexts, found, (documents, 0, vectors.tolist(), weights.tolist(), window)


@given(documents, st.integers(1, 7), st.integers(0, 99))
def test_the_mean_context_is_as_defined(documents, window, seed):
    contexts, found, arguments = prepared(documents, window, np.random.default_rng(seed))
    contexts.mean(*found, mean := np.full(12, np.nan))
    assert mean == pytest.approx(reference.mean_context(*arguments), abs=1e-5)


@given(documents, st.integers(1, 7), st.integers(1, 19), st.integers(0, 99))
def test_the_ratio_of_every_split_is_as_defined(documents, window, n_splits, seed):
    random = np.random.default_rng(seed)
    contexts, found, arguments = prepared(documents, window, random)
    sides = random.random((len(documents), n_splits)) < random.random(n_splits)
    contexts.ratios(*found, np.packbits(sides, 1, "little"), ratios := np.empty(n_splits))
    expected = [reference.context_ratio(*arguments, side) for side in sides.T.tolist()]
    assert ratios == pytest.approx(expected, rel=1e-3, abs=1e-5, nan_ok=True)


def test_a_ratio_worked_by_hand():
    # The contexts are 1, 3 | 5, 7 times one vector: (1 + 3 − 2 × 4)² / (½² × (9 + 1 + 1 + 9)).
    vectors = [[0], [1], [3], [5], [7]]
    documents, sides = [[0, 1], [0, 2], [0, 3], [0, 4]], [False, False, True, True]
    assert reference.context_ratio(documents, 0, vectors, [1] * 5, 1, sides) == pytest.approx(3.2)


def test_only_equal_documents_have_equal_fingerprints():
    corpus = corpus_of([[0, 1], [1, 0], [0, 1], [], [0], [0, 0], [-1], [-1, -1]])
    fingerprint(corpus.ids, corpus.offsets, hashes := np.empty(8, np.uint64))
    assert hashes[0] == hashes[2]
    assert len(set(hashes)) == 7


@given(documents, st.integers(1, 7), st.integers(0, 99))
def test_the_window_mean_and_its_error_are_as_defined(documents, window, seed):
    contexts, found, arguments = prepared(documents, window, np.random.default_rng(seed))
    vectors, weights = map(np.array, arguments[2:4])
    means, masses = [], []
    for document in documents:
        places = [i for i, word in enumerate(document) if word == 0]
        around = [w for i in places for w in document[max(i - window, 0) : i + window + 1] if w > 0]
        if around:
            means.append(np.average(vectors[around], 0, weights[around]))
            masses.append(weights[around].sum() / np.sqrt(len(places)))
    expected, squares = np.average(means, 0, masses), np.square(masses)
    spread = squares @ np.square(means - expected).sum(axis=1)
    error = contexts.window_mean(*found, mean := np.full(4, np.nan))
    assert mean == pytest.approx(expected, abs=1e-5)
    assert error == pytest.approx(spread / (sum(masses) ** 2 - squares.sum()), rel=1e-3, abs=1e-4)
