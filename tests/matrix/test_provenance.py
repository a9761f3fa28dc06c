"""Each stage knows what its input holds, and refuses it if that makes no sense."""

import pickle
import unicodedata

import numpy as np
import pytest

import vsm

TEXTS = ["sweet cherry pie", "sweet plum pie and cherry", "big data sets", "big file sets and data"]
CORPUS = vsm.Corpus.from_texts(TEXTS)
DOCUMENTS = vsm.term_document(CORPUS)
WINDOWS = vsm.word_word(CORPUS, 2, direction="left")
TOKENIZER = {
    "rules": 3,
    "lowercase": True,
    "punctuation": False,
    "stop_words": [],
    "stemmer": None,
    "libraries": {"unicode": unicodedata.unidata_version},
}


def saved(value, tmp_path):
    value.save(tmp_path / "saved.vsm")
    return vsm.load(tmp_path / "saved.vsm")


def test_settings_list_each_step():
    vectors = vsm.svd(vsm.ppmi(WINDOWS, alpha=0.75), 3).vectors(0.5, drop=1)
    assert vectors.settings == {
        "counts": "word-word",
        "window": 2,
        "decay": "flat",
        "direction": "left",
        "close_gaps": False,
        "subsample": None,
        "seed": 0,
        "tokenizer": TOKENIZER,
        "pruned": False,
        "weighting": {"scheme": "ppmi", "alpha": 0.75, "min_count": 1, "shift": 1},
        "power": 0.5,
        "drop": 1,
    }
    assert vsm.Matrix([[1]]).settings == {}
    assert vsm.Matrix([[1], [5]]).prune(2).settings == {"pruned": True}


def test_changing_the_settings_does_not_change_the_matrix():
    weights = vsm.tfidf(DOCUMENTS)
    weights.settings["tokenizer"]["stop_words"].append("pie")
    del weights.settings["weighting"]
    assert weights.settings["tokenizer"] == TOKENIZER
    assert weights.settings["weighting"] == {"scheme": "tfidf", "formula": "textbook"}


@pytest.mark.parametrize("other", [DOCUMENTS, WINDOWS], ids=["documents", "windows"])
def test_embed_refuses_a_stack_that_holds_term_document_counts(other, tmp_path):
    stack = vsm.Matrix.hstack({"a": DOCUMENTS, "b": other})
    nested = vsm.Matrix.hstack({"c": WINDOWS, "d": stack})
    for counts in (stack, nested, saved(nested, tmp_path), pickle.loads(pickle.dumps(nested))):
        with pytest.raises(ValueError, match="not term-document"):
            vsm.embed(counts, 2, min_count=1)


def test_embed_takes_a_stack_of_word_word_counts():
    stack = vsm.Matrix.hstack({"left": WINDOWS, "right": WINDOWS.T})
    assert vsm.embed(stack, 2, min_count=1).values.shape == (len(CORPUS.vocabulary), 2)


@pytest.mark.parametrize("weigh", [vsm.ppmi, vsm.pmi, vsm.tfidf, vsm.bm25, vsm.Statistics.of])
def test_weights_are_not_weighted_again_after_passing_through_vectors(weigh):
    with pytest.raises(ValueError, match="ppmi weights, not counts"):
        weigh(vsm.Vectors(vsm.ppmi(DOCUMENTS)))
    with pytest.raises(ValueError, match="vectors from an SVD, not counts"):
        weigh(vsm.svd(DOCUMENTS, 1).vectors())


def test_vectors_of_counts_are_weighted_like_the_counts():
    expected, found = vsm.tfidf(DOCUMENTS), vsm.tfidf(vsm.Vectors(DOCUMENTS))
    np.testing.assert_array_equal(found.values.toarray(), expected.values.toarray())
    assert found.settings == expected.settings


def test_the_transpose_of_an_svd_has_its_words_on_the_other_axis():
    for counts in (DOCUMENTS, WINDOWS):
        assert vsm.svd(counts).T.vectors().settings == vsm.svd(counts.T).vectors().settings
    assert vsm.svd(DOCUMENTS).T.vectors().settings["words"] == "columns"
    assert vsm.svd(WINDOWS).T.vectors().settings["direction"] == "right"


@pytest.mark.parametrize(
    ("decomposed", "projected", "message"),
    [
        (vsm.ppmi(WINDOWS), WINDOWS, "from ppmi weights.*project raw counts"),
        (vsm.ppmi(WINDOWS), WINDOWS.values, "from ppmi weights.*project raw counts"),
        (WINDOWS, vsm.ppmi(WINDOWS), "from raw counts.*project ppmi weights"),
        (vsm.tfidf(DOCUMENTS), vsm.bm25(DOCUMENTS), "from tfidf weights.*project bm25 weights"),
    ],
)
def test_project_refuses_values_of_another_kind(decomposed, projected, message, tmp_path):
    for d in (vsm.svd(decomposed, 2), saved(vsm.svd(decomposed, 2), tmp_path)):
        with pytest.raises(ValueError, match=message):
            d.project(rows=projected)
        with pytest.raises(ValueError, match=message):
            d.project(columns=projected)


def test_project_accepts_the_same_weights_with_or_without_their_labels():
    weights = vsm.ppmi(WINDOWS)
    d = vsm.svd(weights)
    for rows in (weights, weights.values):
        np.testing.assert_allclose(d.project(rows=rows), d.vectors().values, atol=1e-12)


@pytest.mark.parametrize("weigh", [vsm.tfidf, vsm.bm25])
@pytest.mark.parametrize("texts", [["plum pie"], ["plum pie", "plum jam", "plum data"]])
def test_project_refuses_documents_with_an_idf_of_their_own(weigh, texts, tmp_path):
    corpus = vsm.Corpus.from_texts(["plum pie", "cherry pie pie", "big data"])
    counts, new = vsm.term_document(corpus), vsm.term_document(corpus.encode(texts))
    fresh = vsm.svd(weigh(counts))
    for d in fresh, saved(fresh, tmp_path), pickle.loads(pickle.dumps(fresh)):
        with pytest.raises(ValueError, match="statistics="):
            d.project(columns=weigh(new))
        with pytest.raises(ValueError, match="statistics="):
            d.T.project(rows=pickle.loads(pickle.dumps(weigh(new).T)))
        for right in (
            weigh(new, statistics=vsm.Statistics.of(counts)),
            weigh(counts).select(columns=[0]),
        ):
            assert d.project(columns=right)[0] == pytest.approx(d.T.vectors().values[0])
