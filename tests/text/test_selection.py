"""A selection is the corpus that its texts alone would give, under the same vocabulary."""

import pickle

import numpy as np
import pandas as pd
import pytest

import vsm

TEXTS = {"w": "a b a rare", "x": "", "y": "c c b", "z": "a c"}
CORPUS = vsm.Corpus.from_texts(
    TEXTS.values(), names=list(TEXTS), metadata={"year": [1, 2, 3, 4]}, min_count=2
)


@pytest.mark.parametrize(
    ("documents", "names"),
    [
        ([True, True, False, True], "wxz"),
        (CORPUS.metadata["year"] > 2, "yz"),
        (pd.Series([False, True, False, False], dtype="boolean"), "x"),
        (["z", "w"], "zw"),
        ({"z", "w"}, "wz"),
    ],
)
def test_a_selection_has_its_own_counts(documents, names):
    part = CORPUS.select(documents)
    tokens = [TEXTS[name].split() for name in names]
    words = ["a", "c", "b"]
    assert part.vocabulary == words
    assert part.names == list(names)
    assert part.metadata["year"].tolist() == ["wxyz".index(name) + 1 for name in names]
    assert part.ids.tolist() == [words.index(t) if t in words else -1 for d in tokens for t in d]
    assert np.diff(part.offsets).tolist() == list(map(len, tokens))
    assert part.counts.tolist() == [sum(d.count(word) for d in tokens) for word in words]
    assert part.vocabulary.counts.tolist() == part.counts.tolist()


def test_encoded_texts_have_their_own_counts():
    encoded = CORPUS.encode(["b b"])
    assert encoded.counts.tolist() == [0, 0, 2]
    assert encoded.vocabulary.counts.tolist() == [0, 0, 2]


def test_documents_without_names_are_selected_by_position():
    part = vsm.Corpus.from_texts(["a", "a b", "c"]).select([2, 0])
    assert (part.ids.tolist(), part.names) == ([2, 0], None)


@pytest.mark.parametrize(
    ("documents", "error", "message"),
    [
        ("w", TypeError, "a list of names"),
        (["w", "nope"], KeyError, "nope"),
        (["w", "w"], ValueError, "'w' is there twice"),
        ([True], ValueError, "1 values for 4 documents"),
        ([True, None, True, True], ValueError, "missing value at position 1"),
        ([False] * 4, ValueError, "empty"),
        ([], ValueError, "empty"),
    ],
)
def test_a_bad_selection_is_named(documents, error, message):
    with pytest.raises(error, match=message):
        CORPUS.select(documents)


MIXED = ["zebra zebra zebra merger fox", "red fox ran", "blue fox sat"]
PRODUCTS = {
    "corpus": lambda corpus: corpus,
    "selection": lambda corpus: corpus.select(["a"]),
    "encoded": lambda corpus: corpus.encode(["red fox"]),
    "counts": vsm.term_document,
    "weights": lambda corpus: vsm.ppmi(vsm.word_word(corpus)),
    "statistics": lambda corpus: vsm.Statistics.of(vsm.term_document(corpus)),
    "svd": lambda corpus: vsm.svd(vsm.word_word(corpus), 2),
    "sparse vectors": lambda corpus: vsm.Vectors(vsm.word_word(corpus)),
    "dense vectors": lambda corpus: vsm.embed(corpus, min_count=0),
    "index": vsm.Index.build,
}


@pytest.mark.parametrize("make", PRODUCTS.values(), ids=PRODUCTS)
def test_nothing_stored_of_a_selection_has_the_other_documents_words(make, tmp_path):
    product = make(vsm.Corpus.from_texts(MIXED, names=["hush", "a", "b"]).select(["a", "b"]))
    product.save(tmp_path / "part")
    for data in (tmp_path / "part").read_bytes(), pickle.dumps(product):
        assert b"fox" in data
        assert not [word for word in (b"zebra", b"merger", b"hush") if word in data]


def test_a_stored_selection_keeps_the_ids_of_the_whole(tmp_path):
    corpus = vsm.Corpus.from_texts(MIXED)
    part = corpus.select([1])
    part.save(tmp_path / "part")
    for stored in vsm.load(tmp_path / "part"), pickle.loads(pickle.dumps(part)):
        for words in corpus.vocabulary, stored.vocabulary:
            assert [words[i] for i in stored.ids] == ["red", "fox", "ran"]
        assert stored.vocabulary.counts[corpus.vocabulary.index("fox")] == 1
    assert "zebra" in pickle.loads(pickle.dumps(part.encode(["a zebra"]))).vocabulary


def test_a_given_vocabulary_is_stored_whole(tmp_path):
    vsm.Corpus.from_texts(MIXED, vocabulary=["zebra", "fox", "emu"]).save(tmp_path / "whole")
    vsm.term_document(vsm.load(tmp_path / "whole").select([1])).save(tmp_path / "part")
    assert vsm.load(tmp_path / "part").rows == ["zebra", "fox", "emu"]


@pytest.mark.parametrize("make", PRODUCTS.values(), ids=PRODUCTS)
def test_nothing_stored_of_a_selection_has_the_other_documents_phrases(make, tmp_path):
    tokenizer = vsm.Tokenizer(phrases=["zebra merger", "zebra zebra merger", "red fox"])
    corpus = vsm.Corpus.from_texts(MIXED, names=["hush", "a", "b"], tokenizer=tokenizer)
    product = make(corpus.select(["a", "b"]))
    product.save(tmp_path / "part")
    for data in (tmp_path / "part").read_bytes(), pickle.dumps(product):
        assert b"red_fox" in data
        assert b"zebra" not in data


def test_stored_selections_keep_their_own_phrases_and_still_add_up(tmp_path):
    tokenizer = vsm.Tokenizer(phrases=["zebra mergers", "red foxes"], stemmer=lambda w: w[:3])
    part = vsm.Corpus.from_texts(MIXED, tokenizer=tokenizer).select([1])
    assert vsm.Index.build(part).search("red foxes")[0][0] == 0

    tokenizer = vsm.Tokenizer(phrases=["zebra merger", "red fox"])
    corpus = vsm.Corpus.from_texts(MIXED, tokenizer=tokenizer)
    corpus.select([1, 2]).save(tmp_path / "part")
    loaded = vsm.load(tmp_path / "part", tokenizer=tokenizer)
    assert loaded.tokenizer("red fox") == ["red_fox"]
    total = vsm.word_word(corpus.select([0])) + vsm.word_word(loaded)
    assert total["red_fox", "ran"] == total["zebra_merger", "fox"] == 1
    with pytest.raises(ValueError, match="different settings"):
        total + vsm.word_word(
            vsm.Corpus.from_texts(MIXED, tokenizer=vsm.Tokenizer(phrases=["red fox"]))
        )
