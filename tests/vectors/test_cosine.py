import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import arrays, as_dicts

import vsm
from vsm import reference

layouts = st.sampled_from([np.array, scipy.sparse.csr_array, scipy.sparse.csc_array])


@given(arrays(values=(0, 0, 1, -3, 0.1, 1e200, 1e-200)), layouts, layouts)
def test_cosines_equal_the_reference(array, left, right):
    rows = as_dicts(array).values()
    expected = [[reference.cosine(a, b) for b in rows] for a in rows]
    assert_allclose(vsm.cosine(left(array), right(array)), expected, atol=1e-13)


@given(st.lists(st.floats(0.1, 99), min_size=1, max_size=20))
def test_a_vector_has_cosine_one_with_itself_and_zero_with_zero(vector):
    assert vsm.cosine(vector, vector) == 1
    assert vsm.cosine(vector, [0] * len(vector)) == 0


def test_a_vector_and_a_matrix_give_one_axis():
    assert vsm.cosine([1, 0], [[1, 0], [0, 1], [3, 4]]).tolist() == [1, 0, 0.6]
    assert vsm.cosine([[1, 0], [0, 1]], [1, 0]).tolist() == [1, 0]


def test_columns_are_aligned_by_label():
    a = vsm.Matrix([[3, 4]], columns=["pie", "sugar"])
    assert vsm.cosine(a, vsm.Matrix([[3, 4]], columns=["data", "pie"])) == pytest.approx(0.48)
    assert vsm.cosine(a, pd.Series({"sugar": 4, "pie": 3})).tolist() == [1]


def test_unlabelled_vectors_must_be_equally_long():
    with pytest.raises(ValueError, match="3 dimensions, not 2"):
        vsm.cosine([1, 2], [1, 2, 3])


def test_token_ids_and_positions_are_labels_too():
    corpus = vsm.Corpus.from_ids([[0, 1, 0, 1, 2], [0, 0, 0, 1], [0, 0]])
    whole, mirrored = vsm.word_word(corpus, 1), vsm.word_word(corpus, 1, contexts=[2, 1, 0])
    assert np.diag(vsm.cosine(whole, mirrored)).tolist() == [1, 1, 1]
    assert vsm.cosine([0, 4, 0], mirrored)[2] == 1  # a plain array goes by position
    wider = vsm.word_word(vsm.Corpus.from_ids([[2, 1], [3]]), 1)
    assert vsm.cosine(whole, wider)[2, 2] == 1
    counts = vsm.term_document(corpus)
    weights = vsm.tfidf(counts.select([2, 1, 0]), statistics=vsm.Statistics.of(counts))
    assert weights[2, 0] == pytest.approx(np.log10(2) * np.log10(3))


def test_blocks_of_rows_on_threads_fill_the_whole_result(tune, pools):
    rows = np.random.default_rng(0).normal(size=(30, 8))
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    tune(GRAIN=16)
    cosines = vsm.cosine(scipy.sparse.csr_array(rows), rows, n_jobs=3)
    assert_allclose(cosines, unit @ unit.T, atol=1e-13)
    assert pools == [3]
