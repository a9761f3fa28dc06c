import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import arrays, as_array, as_dicts

import vsm
import vsm.sklearn as ours
from vsm import reference
from vsm._support.parallel import Context


@parametrize_with_checks(
    [ours.Bm25Transformer(), ours.PpmiTransformer(), ours.TfidfTransformer(), ours.TruncatedSVD(1)]
)
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(estimator, check):
    check(estimator)


@given(
    arrays(values=(0, 0, 1, 2, 0.5, 3000, -1)),
    st.sampled_from([np.float32, np.array, scipy.sparse.csr_matrix, scipy.sparse.csc_array]),
    st.sampled_from(["l1", "l2", None]),
    st.booleans(),
)
def test_tfidf_equals_scikit_learns(counts, layout, norm, sublinear_tf):
    counts = layout(abs(counts) if sublinear_tf else counts)
    found, expected = (
        kind(norm=norm, sublinear_tf=sublinear_tf).fit_transform(counts)
        for kind in (ours.TfidfTransformer, TfidfTransformer)
    )
    assert (type(found), found.dtype) == (type(expected), expected.dtype)
    assert_allclose(
        found.toarray(), expected.toarray(), rtol=1e-6 if found.dtype == np.float32 else 1e-12
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tfidf_on_threads_equals_scikit_learns(tune, pools, dtype):
    tune(GRAIN=16)
    counts = scipy.sparse.csr_matrix(np.random.default_rng(0).poisson(0.5, (40, 30)).astype(dtype))
    found = ours.TfidfTransformer().fit_transform(counts)
    expected = TfidfTransformer().fit_transform(counts)
    assert_allclose(found.toarray(), expected.toarray(), rtol=1e-6)
    assert len(pools) == (Context.of().threads > 1)


@given(arrays())
def test_bm25_and_ppmi_equal_the_reference_row_by_row(counts):
    for transformer, expected in (
        (ours.Bm25Transformer(k1=1.2, b=0.5), reference.bm25(as_dicts(counts), k1=1.2, b=0.5)),
        (
            ours.PpmiTransformer(alpha=0.75, shift=0.5),
            reference.ppmi(as_dicts(counts), alpha=0.75, shift=0.5),
        ),
    ):
        found = transformer.fit(counts).transform(counts[-2:]).toarray()
        assert_allclose(found, as_array(expected, counts.shape)[-2:], atol=1e-12)


def test_a_column_unseen_in_training_has_no_ppmi():
    weights = ours.PpmiTransformer().fit([[1, 0, 7]]).transform([[1, 1, 0]])
    assert weights.toarray().tolist() == [[2, 0, 0]]


@pytest.mark.parametrize("shape", [(1200, 900), (900, 1200), (30, 20)])
@pytest.mark.parametrize(("algorithm", "tol"), [("arpack", 1e-7), ("randomized", 2e-3)])
def test_truncated_svd_equals_arpack(shape, algorithm, tol):
    random = np.random.default_rng(0)
    cells = random.random(shape) * (random.random(shape) < 0.2) / np.arange(1, shape[1] + 1) ** 0.5
    X = scipy.sparse.csr_matrix(cells)
    found, expected = (
        ours.TruncatedSVD(5, algorithm=algorithm, random_state=0),
        TruncatedSVD(5, algorithm="arpack"),
    )
    rows = found.fit_transform(X)
    assert_allclose(rows, expected.fit_transform(X), atol=tol)
    assert_allclose(rows, found.transform(X), atol=1e-12)
    for name in (
        "components_",
        "singular_values_",
        "explained_variance_",
        "explained_variance_ratio_",
    ):
        assert_allclose(getattr(found, name), getattr(expected, name), atol=tol)


def test_texts_on_one_topic_get_close_rows():
    texts = ["sweet cherry pie", "sweet plum pie", "big data sets", "big file sets"] * 5
    vectorizer = clone(ours.EmbeddingVectorizer(5))
    rows = vectorizer.fit_transform(iter(texts))
    assert_allclose(rows, vectorizer.transform(texts))
    cherry, plum, data, unknown = vectorizer.transform(["Cherry", "plum", "data", "zebra"])
    assert cherry @ plum > 0.9 > 0.5 > cherry @ data
    assert not unknown.any()
    assert len(vectorizer.get_feature_names_out()) == rows.shape[1] == 5


def test_the_embedding_vectorizer_takes_trained_vectors():
    vectors = vsm.Vectors([[1, 0], [0, 1], [3, 4]], ["cherry", "data", "plum"])
    texts = ["Cherry and plums", "data"]
    vectorizer = clone(ours.EmbeddingVectorizer(vectors=vectors)).fit(["nothing to learn"])
    assert_allclose(vectorizer.transform(texts), vectors.encode(texts))
    commas = ours.EmbeddingVectorizer(vectors=vectors, tokenizer=lambda text: text.split(","))
    assert_allclose(commas.fit_transform(["data,plum"]), vectors.encode(["data plum"]))
