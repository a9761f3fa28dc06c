"""Saved objects keep their stems, or say that the stemmer or Unicode has changed."""

import pickle
import sys
import unicodedata
from pathlib import Path
from types import SimpleNamespace

import pytest
import Stemmer

import vsm

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
TEXTS = ["the university cats", "a biologist sat", "cats sat"]


@pytest.fixture
def install(monkeypatch):
    """A function that replaces PyStemmer by a version with some stems of its own."""

    def install(version, **stems):
        def stemmer(language, size):
            def stem(word):
                return stems.get(word) or Stemmer.Stemmer(language).stemWord(word)

            return SimpleNamespace(stemWord=stem, stemWords=lambda words: list(map(stem, words)))

        module = SimpleNamespace(Stemmer=stemmer, version=lambda: version)
        monkeypatch.setitem(sys.modules, "Stemmer", module)

    return install


def corpus(stemmer="english"):
    return vsm.Corpus.from_texts(TEXTS, tokenizer=vsm.Tokenizer(stemmer=stemmer))


MAKERS = {
    "matrix": lambda: vsm.word_word(corpus()),
    "blocks": lambda: vsm.Matrix.hstack({"a": vsm.word_word(corpus())}),
    "vectors": lambda: vsm.Vectors(vsm.word_word(corpus())),
    "svd": lambda: vsm.svd(vsm.word_word(corpus()), 2),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_an_object_without_stems_reports_another_release(kind, install):
    install("2.2.0.3")
    MAKERS[kind]().save("a.vsm")
    pickled = pickle.dumps(vsm.load("a.vsm"))
    install("2.2.0.4")
    vsm.load("a.vsm")
    install("3.0.0")
    message = "was made with PyStemmer 2.2.0.3, and this program has PyStemmer 3.0.0"
    with pytest.warns(UserWarning, match=f"a.vsm {message}"):
        loaded = vsm.load("a.vsm")
    with pytest.warns(UserWarning, match=message):
        pickle.loads(pickled)
    loaded.save("b.vsm")
    with pytest.warns(UserWarning, match=message):
        vsm.load("b.vsm")


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("source", ["texts", "corpus", "few added", "many added"])
def test_an_index_finds_the_same_documents_after_the_stems_have_changed(source, mmap, install):
    install("2.2.0.3", university="univers", biologist="biologist")
    start = {"texts": TEXTS, "corpus": corpus()}.get(source, [])
    index = vsm.Index.build(start, tokenizer=vsm.Tokenizer(stemmer="english"))
    if not len(index):
        index.add(TEXTS if source == "few added" else iter(TEXTS))
    index.save("a.vsm")
    install("3.0.0", university="universiti", biologist="biolog")
    loaded = vsm.load("a.vsm", mmap=mmap)
    assert [[name for name, _ in loaded.search(q)] for q in ("University", "biologist")] == [
        [0],
        [1],
    ]
    loaded.add(["university of zebras"])
    loaded.save("b.vsm")
    install("4.0.0", university="uni", zebras="z")
    again = vsm.load("b.vsm", mmap=mmap)
    assert [sorted(dict(again.search(q))) for q in ("university", "zebras")] == [[0, 3], [3]]


def test_a_corpus_encodes_as_before_after_the_stems_have_changed(install):
    install("2.2.0.3", university="univers")
    corpus().save("a.vsm")
    install("3.0.0", university="universiti")
    loaded = vsm.load("a.vsm")
    assert loaded.encode(["university"]).ids.tolist() == [loaded.vocabulary.index("univers")]


def test_the_stems_of_documents_that_were_left_out_are_not_saved():
    whole = corpus()
    index = vsm.Index.build(whole)
    index.remove([1])
    for part in (index, whole.select([0, 2])):
        part.save("a.vsm")
        assert b"univers" in Path("a.vsm").read_bytes()
        assert b"biolog" not in Path("a.vsm").read_bytes()


def test_vectors_load_without_the_stemmer(monkeypatch):
    MAKERS["vectors"]().save("a.vsm")
    monkeypatch.setitem(sys.modules, "Stemmer", None)
    assert "cat" in vsm.load("a.vsm")


def test_a_change_of_unicode_is_reported(monkeypatch):
    corpus(None).save("a.vsm")
    vsm.Corpus.from_tokens([["a"]]).save("tokens.vsm")
    pickled, then = pickle.dumps(vsm.Tokenizer()), unicodedata.unidata_version
    monkeypatch.setattr(unicodedata, "unidata_version", "99.0.0")
    message = f"made with Unicode {then}, and this program has Unicode 99.0.0"
    with pytest.warns(UserWarning, match=message):
        vsm.load("a.vsm")
    with pytest.warns(UserWarning, match=message):
        pickle.loads(pickled)
    vsm.load("tokens.vsm")
