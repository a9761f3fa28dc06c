"""Counting by group equals counting each group's documents as one."""

import datetime as dt
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import N_WORDS, corpus_of, dense, id_documents

import vsm

CORPUS = vsm.Corpus.from_texts(
    ["a a", "b", "a b"],
    names=["x", "y", "z"],
    metadata={"year": [10, 9, 10], "gap": ["a", None, None]},
)


@given(id_documents, st.randoms())
def test_a_group_is_the_sum_of_its_documents(n_jobs, documents, random):
    keys = [random.choice("cab") for _ in documents]
    counts = vsm.term_document(corpus_of(documents), by=keys, n_jobs=n_jobs)
    assert counts.columns == sorted(set(keys))
    expected = np.zeros(counts.shape, int)
    for key, document in zip(keys, documents, strict=True):
        expected[:, counts.columns.index(key)] += [document.count(w) for w in range(N_WORDS)]
    assert_array_equal(dense(counts), expected, strict=True)


@pytest.mark.parametrize(
    ("by", "labels"),
    [
        ("year", [9, 10]),
        (np.array([10.0, 9.0, 10.0]), [9, 10]),
        ([10.5, 9, 10.5], ["9.0", "10.5"]),
        ([True, False, True], ["False", "True"]),
        (pd.Series(["q", "p", "q"], [7, 8, 9], "category"), ["p", "q"]),
        ([dt.date(2020, 1, day) for day in (2, 1, 2)], ["2020-01-01", "2020-01-02"]),
        (pd.to_datetime(["2021", "2020", "2021"]), ["2020-01-01", "2021-01-01"]),
        (np.array(["2021", "2020", "2021"], "M8[Y]"), ["2020", "2021"]),
    ],
)
def test_groups_are_labelled_by_their_keys_in_order(by, labels):
    counts = vsm.term_document(CORPUS, by=by)
    assert counts.columns == labels
    assert dense(counts).tolist() == [[0, 3], [1, 1]]


@pytest.mark.parametrize(
    ("by", "error", "message"),
    [
        ("genre", KeyError, "no metadata named 'genre'; the documents have 'year', 'gap'"),
        ("gap", ValueError, r"metadata\['gap'\] is missing for document 'y'"),
        ([1, 2], ValueError, "2 keys for 3 documents"),
        (7, TypeError, "by must be a list"),
    ],
)
def test_bad_keys_are_named(by, error, message):
    with pytest.raises(error, match=message):
        vsm.term_document(CORPUS, by=by)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.Series])
def test_the_groups_of_many_documents_are_counted_within_a_budget(form):
    size = 1_500_000
    corpus = vsm.Corpus.from_ids(np.arange(size, dtype=np.int32) % 2, np.arange(size + 1))
    keys = form(2 - np.arange(size) // (size // 3))  # the smallest key comes last
    tracemalloc.start()
    counts = vsm.term_document(corpus, by=keys, memory="30MB", n_jobs=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert counts.columns == [0, 1, 2]
    assert dense(counts).tolist() == [[size // 6] * 3] * 2
    assert peak < 30e6
