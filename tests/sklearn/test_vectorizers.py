import io
import logging
import os
import pickle
import sys
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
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
from vsm._support.parallel import Context

WORDS = ["aa", "Ab", "b", "the", "of", "éé", "ΑΣ", "İi", "ℌa", "a_1", "\0\1", "x\x1cy", "²³", "a-b"]
documents = st.lists(
    texts | st.lists(st.sampled_from([*WORDS, " ", "\t"]), max_size=40).map(" ".join), max_size=6
)
# With these among at most six others, every setting below leaves some terms.
ANCHORS = ["plum pie with thick cream and some more", "jam tart for tea time now and then too"] * 3


def commas(text):
    return text.replace("a ", "a,").split(",")


analysis = st.builds(
    dict.__or__,
    st.fixed_dictionaries(
        {},
        optional={
            "ngram_range": st.sampled_from([(1, 2), (2, 2), (1, 4), (3, 4), (0, 1), (1, 13)]),
            "lowercase": st.booleans(),
            "strip_accents": st.sampled_from(["ascii", "unicode", str.swapcase]),
            "stop_words": st.sampled_from(["english", ["aa", "Ab", "éé"]]),
            "binary": st.booleans(),
            "dtype": st.sampled_from([np.float32, np.float64, np.int32]),
        },
    ),
    st.sampled_from(
        [
            {},
            *({"analyzer": analyzer} for analyzer in ("char", "char_wb", str.split, commas)),
            {"analyzer": "char_wb", "ngram_range": (6, 7)},
            *({"token_pattern": p} for p in (r"\S+", r"\w+(?:-\w+)*", r"\w(\w?)", r"\w+\s?")),
            *({"tokenizer": f} for f in (str.split, lambda text: text.split(" "), list)),
            {"preprocessor": str.upper},
        ]
    ),
)
vocabularies = st.sampled_from(
    [
        *[{}] * 4,
        {"min_df": 2},
        {"min_df": 0.2, "max_df": 0.9},
        {"max_df": 9},
        {"max_features": 3},
        {"max_features": 17, "max_df": 9},
        {"vocabulary": ["aa", "aa the", "a", " a", "Zz"]},
        {"dtype": np.uint8},
    ]
)
weighting = st.fixed_dictionaries(
    {
        "norm": st.sampled_from(["l2", "l1", None]),
        **{name: st.booleans() for name in ("use_idf", "sublinear_tf")},
    }
)
hashing = st.fixed_dictionaries(
    {
        "norm": st.sampled_from(["l2", "l1", None]),
        "n_features": st.sampled_from([1, 5, 2**20, 2**31 - 2]),
        "alternate_sign": st.booleans(),
    }
)
TEXTS = ["cherry pie and cream", "plum pie", "big data", "data and more data"] * 3
NAMES = ["CountVectorizer", "TfidfVectorizer", "HashingVectorizer"]


def identity(tokens):
    return tokens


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
    assert found.shape == expected.shape
    expected.sort_indices()
    assert_array_equal(found.indptr, expected.indptr)
    assert_array_equal(found.indices, expected.indices)
    assert_allclose(found.data, expected.data, rtol=1e-6 if found.dtype == np.float32 else 1e-12)
    return True


def assert_same_behaviour(name, parameters, training, new):
    """Require a fit to succeed on both sides, and to give the same results."""
    a, b = getattr(ours, name)(**parameters), getattr(theirs, name)(**parameters)
    assert assert_agree(lambda: a.fit_transform(training), lambda: b.fit_transform(training))
    assert_agree(lambda: a.transform(new), lambda: b.transform(new))
    if name == "HashingVectorizer":
        return
    assert_array_equal(a.get_feature_names_out(), b.get_feature_names_out())
    assert (type(a.vocabulary_), a.vocabulary_) == (dict, b.vocabulary_)
    assert_agree(lambda: a.transform(new), lambda: b.transform(new))  # now through the dict
    if hasattr(b, "idf_"):
        assert a.idf_.dtype == b.idf_.dtype
        assert_allclose(a.idf_, b.idf_, rtol=1e-6 if a.idf_.dtype == np.float32 else 1e-12)


@given(analysis, vocabularies, documents, documents)
def test_counts_equal_scikit_learns(every_size, parameters, more, training, new):
    assert_same_behaviour("CountVectorizer", parameters | more, training + ANCHORS, new)


@given(analysis, vocabularies, weighting, documents, documents)
def test_weights_equal_scikit_learns(every_size, parameters, more, weights, training, new):
    assert_same_behaviour("TfidfVectorizer", parameters | more | weights, training + ANCHORS, new)


@given(analysis, hashing, documents, documents)
def test_hashed_counts_equal_scikit_learns(every_size, parameters, more, training, new):
    # scikit-learn cannot hash a lone surrogate.
    training, new = ([t.encode(errors="replace").decode() for t in ts] for ts in (training, new))
    assert_same_behaviour("HashingVectorizer", parameters | more, [*training, ""], new)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "parameters",
    [
        {"ngram_range": (2, 1)},
        {"token_pattern": "(a)(b)"},
        {"token_pattern": "("},
        {"analyzer": "sentence"},
        {"stop_words": "french"},
    ],
)
def test_bad_parameters_raise_the_same_errors(every_size, name, parameters):
    a, b = (getattr(side, name)(**parameters) for side in (ours, theirs))
    assert not assert_agree(lambda: a.transform(TEXTS), lambda: b.transform(TEXTS))
    assert not assert_agree(lambda: a.fit_transform(TEXTS), lambda: b.fit_transform(TEXTS))


@pytest.mark.parametrize("analyzer", ["word", "char", "char_wb"])
@pytest.mark.parametrize("training", [[], [""], ["a", "b"], ["aa", "bb"]])
@pytest.mark.parametrize("limits", [{}, {"min_df": 2}, {"min_df": 2, "max_df": 1}])
def test_an_empty_vocabulary_has_the_same_outcome(every_size, analyzer, training, limits):
    a, b = (
        side.CountVectorizer(analyzer=analyzer, ngram_range=(1, 2), **limits)
        for side in (ours, theirs)
    )
    assert_agree(lambda: a.fit_transform(training), lambda: b.fit_transform(training))


@pytest.mark.parametrize("sublinear_tf", [False, True])
def test_an_unsmoothed_idf_equals_scikit_learns(every_size, sublinear_tf):
    parameters = {"smooth_idf": False, "sublinear_tf": sublinear_tf}
    assert_same_behaviour("TfidfVectorizer", parameters, TEXTS, TEXTS[:3])
    parameters["vocabulary"] = ["pie", "zebra"]  # The idf of an unseen word is infinite.
    assert_same_behaviour("TfidfVectorizer", parameters, TEXTS, ["zebra pie"])


@pytest.mark.parametrize(
    "parameters", [{"dtype": np.uint8}, {"dtype": bool, "norm": None}, {"norm": "max"}]
)
def test_unusual_settings_for_hashing_have_the_same_outcome(parameters):
    a, b = (side.HashingVectorizer(**parameters) for side in (ours, theirs))
    assert_agree(lambda: a.transform(TEXTS), lambda: b.transform(TEXTS))


@pytest.mark.parametrize("name", NAMES[1:])
@pytest.mark.parametrize("analyzer", ["word", "char", "char_wb"])
def test_long_documents_equal_scikit_learns(name, analyzer):
    training = [" ".join(f"w{i}" for i in row) for row in zipf_documents(25, 400, 3000)]
    training.append("x" * 5000 + " yy")
    parameters = {"analyzer": analyzer, "ngram_range": (1, 3)}
    assert_same_behaviour(name, parameters, training, training[:3])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "data",
    [
        *("text", 7, [], ["aa", None], ["aa", np.nan], ["aa", 3], [b"caf\xc3\xa9"], [b"\xff"]),
        *(np.array(["Aa bb", "ΑΣ"]), pd.Series(["aa", "Bb"])),
    ],
    ids=repr,
)
@pytest.mark.parametrize("lowercase", [True, False])
def test_odd_input_has_the_same_outcome(every_size, name, data, lowercase):
    a, b = (getattr(side, name)(lowercase=lowercase) for side in (ours, theirs))
    assert_agree(lambda: a.transform(["aa"]), lambda: b.transform(["aa"]))
    assert_agree(lambda: a.fit_transform(data), lambda: b.fit_transform(data))


@pytest.mark.parametrize("name", ["CountVectorizer", "HashingVectorizer"])
@pytest.mark.parametrize(
    "parameters",
    [
        {"analyzer": identity},
        {"tokenizer": identity, "lowercase": False, "stop_words": ["b", 1]},
        {"tokenizer": identity, "preprocessor": identity, "ngram_range": (1, 2)},
    ],
)
@pytest.mark.parametrize(
    "data",
    [
        [["a b", "c", "é"], ["a", "b c", "", "a\1", "b"], []],
        [["b", "a"], np.array(["a", "c", "b"]), ("c", "d")],
        [[3, 1, 3], [2, 1.0]],
        [[b"a", b"\xff"], [b"a", b"b"]],
        [["a", 2], [["a"], "b"]],
        ["ab", "bc"],
    ],
    ids=repr,
)
def test_lists_of_tokens_have_the_same_outcome(every_size, name, parameters, data):
    a, b = (getattr(side, name)(**parameters) for side in (ours, theirs))
    if assert_agree(lambda: a.fit_transform(data), lambda: b.fit_transform(data)):
        assert_agree(lambda: a.transform([["a", "b"]]), lambda: b.transform([["a", "b"]]))
        assert getattr(a, "vocabulary_", None) == getattr(b, "vocabulary_", None)


def test_a_generator_may_hand_out_one_list_again(every_size):
    def refilled():
        tokens = []
        for text in TEXTS:
            tokens[:] = text.split()
            yield tokens

    a, b = (side.CountVectorizer(analyzer=identity) for side in (ours, theirs))
    assert assert_agree(lambda: a.fit_transform(refilled()), lambda: b.fit_transform(refilled()))


def test_files_and_generators_are_read_once(every_size):
    counts = ours.CountVectorizer(input="file").fit_transform(map(io.StringIO, ["aa bb", "bb"]))
    assert counts.toarray().tolist() == [[1, 1], [0, 1]]


def keep_the_first_two(self, X, vocabulary, *limits):
    for term in list(vocabulary)[2:]:
        del vocabulary[term]
    return X[:, :2]


OVERRIDES = {
    "decode": lambda self, document: document[::-1],
    "build_preprocessor": lambda self: str.upper,
    "build_tokenizer": lambda self: list,
    "build_analyzer": lambda self: list,
    "_word_ngrams": lambda self, tokens, stop_words=None: tokens[:1],
    "_limit_features": keep_the_first_two,
}


@pytest.mark.parametrize("name", NAMES[:2])
@pytest.mark.parametrize("method", OVERRIDES)
def test_an_overridden_method_is_used(every_size, name, method):
    a, b = (
        type("Custom", (getattr(side, name),), {method: OVERRIDES[method]})()
        for side in (ours, theirs)
    )
    assert assert_agree(
        lambda: a.fit_transform(TEXTS).sorted_indices(), lambda: b.fit_transform(TEXTS)
    )
    assert assert_agree(lambda: a.transform(TEXTS), lambda: b.transform(TEXTS))
    assert a.vocabulary_ == b.vocabulary_ != getattr(theirs, name)().fit(TEXTS).vocabulary_


@pytest.mark.parametrize("name", NAMES[1:])
@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({}, None),
        ({"analyzer": "char"}, None),
        ({"strip_accents": "unicode", "stop_words": "english", "ngram_range": (1, 3)}, None),
        ({"token_pattern": r"[#@]?\w+"}, None),
        ({"tokenizer": str.split, "token_pattern": None}, None),
        ({"analyzer": lambda line: line.split()}, None),
        ({"token_pattern": r"^\w+"}, "token_pattern='^\\\\w+'"),
        ({"analyzer": lambda line: line.split("a")}, "a callable analyzer"),
        ({"tokenizer": commas, "token_pattern": None}, "a callable tokenizer"),
        ({"preprocessor": str.upper}, "a callable preprocessor"),
        ({"ngram_range": (1, 13)}, "ngram_range=(1, 13)"),
    ],
)
def test_one_line_names_the_setting_that_needs_python(every_size, caplog, name, parameters, cause):
    with caplog.at_level(logging.INFO, "vsm"):
        getattr(ours, name)(**parameters).fit_transform(TEXTS)
    assert caplog.messages == ([f"{name} runs in Python because of {cause}"] if cause else [])


def test_lists_of_tokens_need_no_python_call(tune, caplog):
    tune(FEW_CHARACTERS=0)
    called = set()
    with caplog.at_level(logging.INFO, "vsm"):
        sys.setprofile(lambda frame, *_: called.add(frame.f_code))
        try:
            ours.CountVectorizer(analyzer=identity).fit([["a", "b"], ["b"]])
        finally:
            sys.setprofile(None)
    assert ours.CountVectorizer.fit_transform.__code__ in called
    assert identity.__code__ not in called
    assert not caplog.messages


def test_every_public_name_of_scikit_learns_module_is_here():
    assert set(theirs.__all__) <= set(ours.__all__) <= set(dir(ours))


@pytest.mark.parametrize("name", NAMES[:2])
@pytest.mark.parametrize(
    ("parameters", "data"),
    [({}, [""]), ({}, ["aa", None]), ({"min_df": 0}, TEXTS), ({"vocabulary": ["aa"]}, [None])],
)
def test_a_failed_refit_keeps_what_was_fitted(every_size, name, parameters, data):
    vectorizer = getattr(ours, name)()
    expected = vectorizer.fit_transform(TEXTS).toarray()
    with pytest.raises((ValueError, AttributeError)):
        vectorizer.set_params(**parameters).fit(data)
    assert_array_equal(vectorizer.transform(TEXTS).toarray(), expected)


@pytest.mark.parametrize("name", NAMES)
def test_use_does_not_change_the_hash(every_size, name):
    vectorizer = pickle.loads(pickle.dumps(getattr(ours, name)(stop_words=["and"]).fit(TEXTS)))
    before = joblib.hash(vectorizer)
    counts = vectorizer.transform(TEXTS)
    if name != "HashingVectorizer":
        vectorizer.get_feature_names_out(), vectorizer.inverse_transform(counts)
        assert vectorizer.vocabulary_
    assert joblib.hash(vectorizer) == before


def test_a_changed_vocabulary_rules_and_a_refit_forgets_it(every_size):
    vectorizer = ours.CountVectorizer().fit(["aa bb"])
    vectorizer.vocabulary_["cc"] = 2
    vectorizer = pickle.loads(pickle.dumps(vectorizer))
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
def test_the_configured_sparse_class(every_size, analyzer):
    with sklearn.config_context(sparse_interface="sparray"):
        assert_same_behaviour("TfidfVectorizer", {"analyzer": analyzer}, TEXTS, TEXTS)


def test_clone_pickle_and_joblib(every_size, tmp_path):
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
        found = joblib.Parallel(2)(joblib.delayed(Context.of)() for _ in range(2))
    assert [context.threads for context in found] == [1, 1]
