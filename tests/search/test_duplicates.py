import math
from itertools import combinations

import pytest

import vsm
from vsm._support import arrays
from vsm.vectors.items import Items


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


def test_too_many_pairs_are_refused_before_they_are_sought(monkeypatch):
    search, asked = Items.search, []

    def counting(self, queries, *arguments):
        asked.append(queries.shape[0])
        return search(self, queries, *arguments)

    monkeypatch.setattr(Items, "search", counting)
    monkeypatch.setattr(arrays, "available_memory", lambda: 16e9)
    with pytest.raises(ValueError, match=r"threshold=0\.9"):
        vsm.Index.build(["cherry pie"] * 20_000).duplicates()
    assert sum(asked) < 200
