import math
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import vsm
from vsm import reference
from vsm._native import pairs as kernel
from vsm._support import arrays
from vsm.vectors.items import unit


@pytest.mark.parametrize(
    ("texts", "pairs"),
    [
        (["red pie", "Red pie!"], [(0, 1)]),
        (["a b"] * 3, [(0, 1), (0, 2), (1, 2)]),
        (["a b", "a a b", "a b c", "b a", "a b c", "a b a", "a b d"], [(0, 3), (1, 5), (2, 4)]),
        (["", "a", ""], []),
    ],
)
def test_identical_records_are_found_even_if_every_record_has_their_words(texts, pairs):
    assert vsm.Index.build(texts).duplicates(0.99) == [(*pair, 1) for pair in pairs]


@pytest.mark.parametrize("size", [2, 3])
def test_near_copies_are_found_when_they_are_alone(size):
    texts = [f"the quick brown fox jumps over a {word}" for word in ("dog", "cat", "log")[:size]]
    shared = 7 * math.log10(100 / size) ** 2
    cosine = pytest.approx(shared / (shared + math.log10(100) ** 2))
    expected = [(*pair, cosine) for pair in combinations(range(size), 2)]
    assert vsm.Index.build(texts).duplicates(0.8) == expected


def test_equal_records_are_found_in_a_large_index_where_their_words_have_no_idf():
    texts = ["a b", "b a", *(f"a b w{i}" for i in range(200))]
    assert vsm.Index.build(texts).duplicates(1) == [(0, 1, 1)]


@given(
    st.lists(st.lists(st.sampled_from("aaaabbbccdefg"), max_size=9), min_size=1, max_size=14),
    st.sampled_from([1e-300, 0.1, 0.5, 0.7, 0.9, 1]),
)
def test_the_pairs_are_those_of_the_reference(n_jobs, documents, threshold):
    frequencies = Counter(word for document in documents for word in set(document))
    rows = [
        {
            word: math.log10(1 + n) * math.log10(100 / frequencies[word])
            for word, n in counts.items()
        }
        for counts in map(Counter, documents)
    ]
    cosines = {
        (a, b): reference.cosine(rows[a], rows[b]) for a, b in combinations(range(len(rows)), 2)
    }
    found = vsm.Index.build(list(map(" ".join, documents))).duplicates(threshold, n_jobs=n_jobs)
    assert found == sorted(set(found), key=lambda pair: (-pair[2], pair))
    assert all(threshold <= cosine == pytest.approx(cosines[a, b]) for a, b, cosine in found)
    certain = {pair for pair, cosine in cosines.items() if cosine >= min(threshold + 1e-9, 1)}
    assert certain <= {(a, b) for a, b, _ in found}


@pytest.mark.parametrize("share", [0.5, 0.9, 0.99, 0.999])
def test_prefixes_lose_no_pair_even_exactly_at_the_threshold(share):
    random = np.random.default_rng(0)
    present = random.random((600, 60)) < 0.9 / np.arange(1, 61) ** 0.8
    weights = scipy.sparse.csr_array(present * random.random(present.shape))
    cosines = np.triu(vsm.nearest(weights, k=600).to_sparse().toarray())
    threshold = np.quantile(cosines[cosines > 0], share, method="lower")
    search = kernel.PairSearch(kernel.Prefixes(unit(weights), threshold))
    earlier, later, found = search.search(np.arange(600))
    expected = [(a, b, cosines[a, b]) for a, b in np.argwhere(cosines >= threshold)]
    assert sorted(zip(earlier, later, found, strict=True)) == expected


def test_many_equal_lines_give_each_pair_once(n_jobs):
    found = vsm.Index.build(["cherry pie", "big data"] * 100).duplicates(n_jobs=n_jobs)
    assert found == [(a, b, 1) for a, b in combinations(range(200), 2) if a % 2 == b % 2]


def test_too_many_pairs_are_refused_before_they_are_sought(monkeypatch):
    asked = []

    class Counting:
        def __init__(self, prefixes, make=kernel.PairSearch):
            self.inner = make(prefixes)

        def search(self, rows):
            asked.extend(rows)
            return self.inner.search(rows)

    monkeypatch.setattr(kernel, "PairSearch", Counting)
    monkeypatch.setattr(arrays, "available_memory", lambda: 16e9)
    with pytest.raises(ValueError, match=r"threshold=0\.9"):
        vsm.Index.build(["cherry pie"] * 20_000).duplicates()
    assert 0 < len(asked) < 200
