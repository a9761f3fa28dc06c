import io
import os
import pickle
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction import text as theirs
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support import texts, zipf_documents

import vsm.sklearn as ours
from vsm.sklearn import _analysis, _host

WORDS = ["aa", "Ab", "b", "the", "of", "éé", "ΑΣ", "İi", "ℌa", "a_1", "\0\1", "x\x1cy", "²³"]
documents = st.lists(
    texts | st.lists(st.sampled_from([*WORDS, " ", "\t"]), max_size=40).map(" ".join), max_size=6
)
counting = st.fixed_dictionaries(
    {},
    optional={
        "analyzer": st.sampled_from(["word", "char", "char_wb", str.split]),
        "ngram_range": st.sampled_from([(1, 2), (2, 2), (1, 4), (3, 5), (6, 7), (0, 1), (2, 1)]),
        "lowercase": st.booleans(),
        "strip_accents": st.sampled_from(["ascii", "unicode", str.title]),
        "stop_words": st.sampled_from(["english", ["aa", "Ab", "éé"]]),
        "binary": st.booleans(),
        "dtype": st.sampled_from([np.float32, np.float64, np.int32, np.uint8]),
    },
)
rarer = st.sampled_from(
    [
        *[{}] * 8,
        {"min_df": 2},
        {"min_df": 0.5, "max_df": 0.9},
        {"max_df": 1},
        {"max_features": 3},
        {"max_features": 17, "max_df": 2},
        {"vocabulary": ["aa", "aa the", "a", " a", "Zz"]},
        {"token_pattern": r"\w"},
        {"preprocessor": str.upper},
        {"tokenizer": list},
        {"max_features": 0},
    ]
)
weighting = st.fixed_dictionaries(
    {
        "norm": st.sampled_from(["l2", "l1", None]),
        **{name: st.booleans() for name in ("use_idf", "smooth_idf", "sublinear_tf")},
    }
)
TEXTS = ["cherry pie and cream", "plum pie", "big data", "data and more data"] * 3


def outcome(call):
    """Return a call's result or its kind of error, and the kinds of its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call()
        except Exception as error:
            result = type(error)
    return result, {warning.category for warning in caught}


def assert_agree(ours, theirs):
    """Make the same call on both sides. Return whether it gave a result."""
    (found, warned), (expected, expected_warnings) = outcome(ours), outcome(theirs)
    assert warned == expected_warnings
    if isinstance(expected, type) or isinstance(found, type):
        assert found is expected
        return False
    assert (type(found), found.dtype, found.nnz) == (type(expected), expected.dtype, expected.nnz)
    assert found.indices.dtype == expected.indices.dtype
    assert found.data.flags.writeable
    assert_allclose(
        found.toarray(), expected.toarray(), rtol=1e-6 if found.dtype == np.float32 else 1e-12
    )
    return True


def assert_same_behaviour(name, parameters, training, new):
    a, b = getattr(ours, name)(**parameters), getattr(theirs, name)(**parameters)
    if not assert_agree(lambda: a.fit_transform(training), lambda: b.fit_transform(training)):
        return
    assert_array_equal(a.get_feature_names_out(), b.get_feature_names_out())
    for _ in range(2):  # before the dict exists, and after
        for batch in (new, new[:1], training[:1]):
            assert_agree(lambda: a.transform(batch), lambda: b.transform(batch))  # noqa: B023
        assert (type(a.vocabulary_), a.vocabulary_) == (dict, b.vocabulary_)
    if hasattr(b, "idf_"):
        assert a.idf_.dtype == b.idf_.dtype
        assert_allclose(a.idf_, b.idf_, rtol=1e-6 if a.idf_.dtype == np.float32 else 1e-12)


@settings(max_examples=settings().max_examples * 3)
@given(counting, rarer, documents, documents)
def test_counts_equal_scikit_learns(n_jobs, parameters, more, training, new):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_host, "thread_count", lambda _: n_jobs)
        patch.setenv("OMP_NUM_THREADS", str(n_jobs))
        assert_same_behaviour("CountVectorizer", parameters | more, training, new)


@settings(max_examples=settings().max_examples * 4)
@given(counting, rarer, weighting, documents, documents)
def test_weights_equal_scikit_learns(parameters, more, weights, training, new):
    assert_same_behaviour("TfidfVectorizer", parameters | more | weights, training, new)


@pytest.mark.parametrize("analyzer", ["word", "char", "char_wb"])
def test_long_lists_of_positions_are_sorted_alike(analyzer):
    training = [" ".join(f"w{i}" for i in row) for row in zipf_documents(25, 400, 3000)]
    assert_same_behaviour(
        "TfidfVectorizer", {"analyzer": analyzer, "ngram_range": (1, 3)}, training, training[:3]
    )


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer"])
@pytest.mark.parametrize(
    "data", ["text", ["aa", None], ["aa", np.nan], ["aa", 3], [b"caf\xc3\xa9"], [b"\xff"], 7]
)
@pytest.mark.parametrize("lowercase", [True, False])
def test_odd_input_has_the_same_outcome(name, data, lowercase):
    a, b = (getattr(side, name)(lowercase=lowercase) for side in (ours, theirs))
    assert_agree(lambda: a.transform(["aa"]), lambda: b.transform(["aa"]))
    assert_agree(lambda: a.fit_transform(data), lambda: b.fit_transform(data))


def test_terms_need_not_be_strings():
    parameters = {"analyzer": lambda document: document, "lowercase": False}
    a, b = ours.CountVectorizer(**parameters), theirs.CountVectorizer(**parameters)
    assert_agree(
        lambda: a.fit_transform([[3, 1, 3], [2]]), lambda: b.fit_transform([[3, 1, 3], [2]])
    )
    assert a.vocabulary_ == {1: 0, 2: 1, 3: 2}


def test_files_and_generators_are_read_once():
    counts = ours.CountVectorizer(input="file").fit_transform(map(io.StringIO, ["aa bb", "bb"]))
    assert counts.toarray().tolist() == [[1, 1], [0, 1]]


@pytest.mark.parametrize(
    "method", ["build_analyzer", "build_tokenizer", "build_preprocessor", "decode"]
)
def test_an_overridden_method_is_used(method):
    def replacement(self, *document):
        if method == "decode":
            return document[0][::-1]
        return str.upper if method == "build_preprocessor" else list

    a, b = (
        type("Custom", (side.TfidfVectorizer,), {method: replacement})() for side in (ours, theirs)
    )
    assert_agree(lambda: a.fit_transform(TEXTS), lambda: b.fit_transform(TEXTS))
    assert a.vocabulary_ == b.vocabulary_


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"analyzer": "char"},
        {"strip_accents": "unicode", "stop_words": "english", "ngram_range": (1, 3)},
    ],
)
def test_the_usual_settings_are_native(parameters):
    assert _analysis.is_native(ours.TfidfVectorizer(**parameters))


def test_a_changed_vocabulary_rules_and_a_refit_forgets_it():
    vectorizer = ours.CountVectorizer().fit(["aa bb"])
    vectorizer.vocabulary_["cc"] = 2
    assert vectorizer.transform(["cc aa", ""]).toarray().tolist() == [[1, 0, 1], [0, 0, 0]]
    vectorizer.vocabulary_["cc"] = 10**6
    for batch in (["cc"], ["cc", "cc"]):
        with pytest.raises(ValueError, match="columns 0, 1, 2"):
            vectorizer.transform(batch)
    assert vectorizer.fit(["dd"]).vocabulary_ == {"dd": 0}


def test_single_rows_share_nothing():
    vectorizer = ours.TfidfVectorizer().fit(TEXTS)
    first, second = vectorizer.transform(["plum pie"]), vectorizer.transform(["data"])
    first.resize(2, 99)
    first *= 2
    assert second.shape == (1, 8)
    assert (second @ second.T).toarray().tolist() == [[1]]


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="an older scikit-learn")
@pytest.mark.parametrize("analyzer", ["word", "char_wb"])
def test_the_configured_sparse_class(analyzer):
    with sklearn.config_context(sparse_interface="sparray"):
        assert_same_behaviour("TfidfVectorizer", {"analyzer": analyzer}, TEXTS, TEXTS)


def test_clone_pickle_and_joblib(tmp_path):
    vectorizer = ours.TfidfVectorizer(ngram_range=(1, 2)).fit(TEXTS)
    assert clone(vectorizer).get_params() == theirs.TfidfVectorizer(ngram_range=(1, 2)).get_params()
    expected = vectorizer.transform(TEXTS).toarray()
    joblib.dump(vectorizer, tmp_path / "model")
    for copy in (
        pickle.loads(pickle.dumps(vectorizer)),
        joblib.load(tmp_path / "model", mmap_mode="r"),
    ):
        assert_array_equal(copy.transform(TEXTS).toarray(), expected)
        assert_array_equal(copy.transform(TEXTS[:1]).toarray(), expected[:1])


def test_a_grid_search_over_a_pipeline_of_columns():
    table, labels = pd.DataFrame({"text": TEXTS}), [0, 0, 1, 1] * 3
    columns = ColumnTransformer([("words", ours.TfidfVectorizer(), "text")])
    model = make_pipeline(columns, ours.TruncatedSVD(3), LogisticRegression())
    grid = {"columntransformer__words__ngram_range": [(1, 1), (1, 2)]}
    assert GridSearchCV(model, grid, cv=3, n_jobs=2).fit(table, labels).best_score_ == 1


@pytest.mark.skipif("OMP_NUM_THREADS" in os.environ, reason="the limit is already set")
def test_joblibs_workers_get_their_share_of_threads():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        found = joblib.Parallel(2)(joblib.delayed(_host.context)() for _ in range(2))
    assert [workers.threads for workers in found] == [1, 1]
