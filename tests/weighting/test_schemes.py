import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfTransformer
from support import arrays, as_array, as_dicts, assert_same, dense

import vsm
from vsm import reference
from vsm._support.arrays import is_mapped

SCHEMES = ["textbook", "sklearn", *(a + b + c for a in "nlabL" for b in "ntp" for c in "nc")]
layouts = st.sampled_from([scipy.sparse.csr_array, scipy.sparse.csc_matrix, np.array])
fractions = arrays(values=(0, 0, 0.25, 1, 2.5, 7, 2000))
TEXTS = ["cherry pie and sugar", "strawberry pie and cream", "digital data and more data"]


@given(arrays(), st.sampled_from(SCHEMES), layouts)
def test_tfidf_equals_the_reference(n_jobs, counts, scheme, layout):
    expected = as_array(reference.tfidf(as_dicts(counts), scheme), counts.shape)
    weights = vsm.tfidf(layout(counts), scheme, words="columns", n_jobs=n_jobs)
    assert_allclose(dense(weights), expected, rtol=1e-13)
    assert weights.values.nnz == np.count_nonzero(expected)
    assert_same(vsm.tfidf(layout(counts.T), scheme, words="rows", n_jobs=1).T, weights)


@given(arrays())
def test_the_sklearn_scheme_equals_scikit_learn(counts):
    expected = TfidfTransformer().fit_transform(counts).toarray()
    assert_allclose(dense(vsm.tfidf(counts, "sklearn", words="columns")), expected, rtol=1e-13)


@given(
    arrays() | fractions,
    st.sampled_from([1, 0.75, 0]),
    st.sampled_from([1, 0.5, 5]),
    st.integers(1, 3),
    layouts,
)
def test_pmi_and_ppmi_equal_the_reference(n_jobs, counts, alpha, shift, min_count, layout):
    options = {"alpha": alpha, "min_count": min_count}
    expected = reference.pmi(as_dicts(counts), **options)
    weights = vsm.pmi(layout(counts), **options, n_jobs=n_jobs)
    assert_allclose(dense(weights), as_array(expected, counts.shape), rtol=1e-11, atol=1e-14)
    assert weights.values.nnz == sum(map(len, expected.values()))

    expected = reference.ppmi(as_dicts(counts), shift=shift, **options)
    weights = vsm.ppmi(layout(counts), shift=shift, **options, n_jobs=n_jobs)
    assert_allclose(dense(weights), as_array(expected, counts.shape), rtol=1e-11, atol=1e-14)
    assert (weights.values.data > 0).all()


@pytest.mark.parametrize("dtype", [np.int64, np.float32, np.float64])
def test_pmi_with_more_distinct_counts_than_the_kernel_remembers(dtype):
    counts = (np.random.default_rng(0).integers(8, 40_000, (80, 80)) / 8).astype(dtype)
    expected = as_array(reference.pmi(as_dicts(counts), min_count=500), counts.shape)
    assert_allclose(dense(vsm.pmi(counts, min_count=500)), expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    "weigh",
    [
        lambda counts, **run: vsm.ppmi(counts, alpha=0.75, **run),
        lambda counts, **run: vsm.pmi(counts, min_count=1.5, **run),
        lambda counts, **run: vsm.tfidf(counts, "Lpc", words="rows", **run),
        lambda counts, **run: vsm.bm25(counts, words="columns", **run),
    ],
    ids=["ppmi", "pmi", "tfidf", "bm25"],
)
@pytest.mark.parametrize("memory", [None, "1GB"])
def test_threads_and_scratch_files_change_no_bit(tune, pools, weigh, memory):
    tune(GRAIN=16)
    random = np.random.default_rng(0)
    counts = (1 + random.random((60, 40))) * (random.random((60, 40)) < 0.45)
    expected = weigh(counts, n_jobs=1)
    assert not pools
    weights = weigh(counts, n_jobs=3, memory=memory)
    assert set(pools) == {3}
    assert is_mapped(weights.values.data) == (memory is not None)
    assert_same(weights, expected)


@given(
    st.lists(st.integers(1, 3000), min_size=1, max_size=6),
    st.lists(st.integers(1, 99), min_size=1, max_size=6),
)
def test_independent_counts_have_no_positive_pmi(rows, columns):
    assert vsm.ppmi(np.outer(rows, columns)).values.nnz == 0


@given(arrays())
def test_float32_stays_float32(counts):
    assume(counts.any())
    for weigh in (vsm.ppmi, lambda counts: vsm.tfidf(counts, "ltc", words="rows")):
        narrow = dense(weigh(counts.astype(np.float32)))
        assert narrow.dtype == np.float32
        assert_allclose(narrow, dense(weigh(counts)), rtol=3e-7)


@pytest.mark.parametrize("direction", ["both", "left"])
@pytest.mark.parametrize("alpha", [1, 0.75])
def test_ppmi_of_a_slice_equals_those_cells_of_the_whole(direction, alpha):
    corpus, rows, columns = (
        vsm.Corpus.from_texts(TEXTS),
        ["strawberry", "pie"],
        ["pie", "and", "cherry"],
    )
    counts = vsm.word_word(corpus, 2, direction=direction)
    expected = vsm.ppmi(counts, alpha=alpha).select(rows, columns)
    part = vsm.word_word(corpus, 2, direction=direction, targets=rows, contexts=columns)
    for each in (part, counts.select(rows, columns), counts.select(rows).select(columns=columns)):
        assert_same(vsm.ppmi(each, alpha=alpha), expected)
    assert_same(
        vsm.ppmi(part.T, alpha=alpha), vsm.ppmi(counts.T, alpha=alpha).select(columns, rows)
    )


@pytest.mark.parametrize("scheme", SCHEMES)
def test_an_unused_word_and_an_empty_document_get_zeros(scheme):
    corpus = vsm.Corpus.from_texts(["a b", "", "a"], vocabulary=["a", "unused", "b"])
    weights = dense(vsm.tfidf(vsm.term_document(corpus), scheme))
    assert np.isfinite(weights).all()
    assert not weights[1].any()
    assert not weights[:, 1].any()


def test_new_texts_are_weighted_like_the_training_ones():
    training = vsm.term_document(vsm.Corpus.from_texts(TEXTS))
    statistics = vsm.Statistics.of(training)
    assert (statistics.n_documents, statistics.mean_length) == (3, 13 / 3)
    new = vsm.tfidf(
        vsm.term_document(vsm.Corpus.from_texts(["pie data data unseen"])), statistics=statistics
    )
    assert dict(new.T.top(0)) == pytest.approx(
        {"data": np.log10(3) * np.log10(3), "pie": np.log10(2) * np.log10(3 / 2)}
    )


def test_an_untidy_csr_gives_the_clean_result_and_is_not_changed():
    parts = np.array([1, 2, 0, 3, 4.0]), np.array([2, 0, 1, 2, 1]), np.array([0, 4, 5])
    untidy = scipy.sparse.csr_array(tuple(part.copy() for part in parts), shape=(2, 3))
    for part in (untidy.data, untidy.indices, untidy.indptr):
        part.flags.writeable = False
    clean = [[2, 0, 4.0], [0, 4, 0]]
    assert_same(vsm.ppmi(untidy), vsm.ppmi(clean))
    assert_same(vsm.tfidf(untidy, words="columns"), vsm.tfidf(clean, words="columns"))
    for now, before in zip((untidy.data, untidy.indices, untidy.indptr), parts, strict=True):
        assert_array_equal(now, before)


@pytest.mark.parametrize("value", [-1, np.nan, np.inf, 1e300])
def test_a_bad_count_is_reported_with_its_place(value):
    for layout in (np.array, scipy.sparse.csc_array):
        with pytest.raises(ValueError, match="row 1, column 0 holds"):
            vsm.ppmi(layout(np.array([[1, 2], [value, 3]])))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: vsm.tfidf(m.values), ValueError, "say where the words are"),
        (lambda m: vsm.tfidf(m, words="columns"), ValueError, "in its rows"),
        (lambda m: vsm.tfidf(m, "xyz"), ValueError, "SMART"),
        (lambda m: vsm.tfidf(m, statistics=vsm.Statistics([1], 2)), ValueError, "1 words"),
        (lambda m: vsm.ppmi(vsm.tfidf(m)), ValueError, "weights, not counts"),
        (lambda m: vsm.ppmi(m, alpha=-1), ValueError, "alpha"),
        (lambda m: vsm.ppmi(m, shift=0), ValueError, "shift"),
        (lambda m: vsm.ppmi("text"), TypeError, "array of real numbers"),
        (lambda m: vsm.Statistics([5], 2), ValueError, "from 0 to n_documents"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call(vsm.term_document(vsm.Corpus.from_texts(TEXTS)))


@given(arrays(), st.sampled_from([0, 0.9, 1.5]), st.sampled_from([0, 0.4, 1]))
def test_bm25_equals_the_reference(n_jobs, array, k1, b):
    expected = as_array(reference.bm25(as_dicts(array), k1=k1, b=b), array.shape)
    weights = vsm.bm25(array, k1=k1, b=b, words="columns", n_jobs=n_jobs)
    np.testing.assert_allclose(dense(weights), expected, rtol=1e-12)


def test_document_frequencies_add_up_over_ranges(tune, pools):
    tune(GRAIN=4)
    counts = np.random.default_rng(0).integers(0, 3, (200, 5))
    statistics = vsm.Statistics.of(counts, words="columns", n_jobs=3)
    assert set(pools) == {3}
    assert_array_equal(statistics.df, np.count_nonzero(counts, axis=0))
