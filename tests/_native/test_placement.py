"""The kernel that finds where a query's terms stand, against its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vsm import reference
from vsm._native import placement

# Some of these have the same low bits, so the kernel's filter lets the wrong ones through.
IDS = [0, 1, 2, 4095, 4096, 4097, 2**31 - 1]
documents = st.lists(st.lists(st.sampled_from([*IDS, -1, -(2**31)]), max_size=30), max_size=4)
terms = st.lists(
    st.tuples(st.sampled_from([*IDS, -1, -5]), st.integers(0, 2), st.floats(0, 1)),
    min_size=1,
    unique_by=lambda term: term[0],
)


def measure(documents, ids, words, shares):
    arrays = [np.array(document, np.int32) for document in documents]
    return placement.measure(
        arrays, np.array(ids, np.int32), np.array(words, np.int64), np.array(shares, float)
    )


@given(documents, terms)
def test_nearness_and_earliness_are_as_defined(documents, terms):
    found = measure(documents, *zip(*terms, strict=True))
    words = {i: word for i, word, _ in terms if i >= 0}
    shares = {i: share for i, _, share in terms}
    for d, document in enumerate(documents):
        for t, (i, _, _) in enumerate(terms):
            expected = reference.placement(document, i, words, shares) if i >= 0 else (0, 0)
            assert tuple(found[:, d, t]) == pytest.approx(expected)


def test_the_window_ends_after_eight_tokens_and_with_the_document():
    documents = [[1, *[0] * 7, 2], [1, *[0] * 8, 2], [0, 1], [2]]
    near, early = measure(documents, [1, 2], [0, 1], [1, 0.5])
    assert near.tolist() == [[0.5 / 8, 1 / 8], [0, 0], [0, 0], [0, 0]]
    assert early.tolist() == [[1, 8 / 16], [1, 8 / 17], [8 / 9, 0], [0, 1]]
