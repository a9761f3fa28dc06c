import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import N_WORDS, as_array, assert_same, corpus_of, dense, id_documents, zipf_documents

import vsm
from vsm import reference
from vsm._support import tuning


def used_symmetry(counts):
    """Only this path leaves a result that lies inside a longer array, behind a memoryview."""
    owner = counts.values.data
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, memoryview)


@given(
    id_documents,
    st.sampled_from([1, 2, 7]),
    st.sampled_from(["flat", "linear", "harmonic"]),
    st.booleans(),
    st.integers(1, N_WORDS + 1),
)
def test_counts_equal_the_reference(n_jobs, documents, window, decay, close_gaps, n_frequent):
    documents = [*documents, [0] * (9 + sum(map(len, documents)))]  # makes word 0 frequent
    options = {"window": window, "decay": decay, "close_gaps": close_gaps}
    with tuning.override(FREQUENT_WORDS=n_frequent):
        counts = vsm.word_word(corpus_of(documents), **options, n_jobs=n_jobs)
    assert used_symmetry(counts)
    expected = as_array(reference.word_word(documents, **options), (N_WORDS, N_WORDS))
    assert_allclose(dense(counts), expected, rtol=1e-13)
    assert counts.values.nnz == np.count_nonzero(expected)


@pytest.mark.parametrize("dtype", ["int16", "int32", "float32", "uint64", "float64"])
@pytest.mark.parametrize("limits", [{}, {"MAX_SEGMENT": 700}, {"MAX_INT32": 10}])
def test_symmetry_changes_no_bit(tune, dtype, limits):
    corpus = corpus_of(zipf_documents(100, 40, 300), 300)
    expected = vsm.word_word(corpus, dtype=dtype)
    assert not used_symmetry(expected)
    tune(GRAIN=100, FREQUENT_WORDS=40, **limits)
    counts = vsm.word_word(corpus, dtype=dtype, n_jobs=3)
    assert used_symmetry(counts) == (dtype != "int16")
    assert_same(counts, expected)
    assert_array_equal(counts.row_totals, expected.row_totals)
