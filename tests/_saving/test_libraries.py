"""Loading says when the stemmer or the version of Unicode has changed, and only then."""

import json
import pickle
import sys
import unicodedata
import zipfile
from types import SimpleNamespace

import pytest
import Stemmer
from stored_objects import FIXTURES

import vsm
from vsm._saving import stem_samples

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
    "corpus": corpus,
    "index": lambda: vsm.Index.build(corpus()),
    "matrix": lambda: vsm.word_word(corpus()),
    "blocks": lambda: vsm.Matrix.hstack({"a": vsm.word_word(corpus())}),
    "vectors": lambda: vsm.Vectors(vsm.word_word(corpus())),
    "svd": lambda: vsm.svd(vsm.word_word(corpus()), 2),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_a_change_of_stems_is_reported_with_an_example(kind, install):
    install("2.2.0.3", university="univers")
    MAKERS[kind]().save("a.vsm")
    pickled = pickle.dumps(vsm.load("a.vsm"))
    install("3.0.0", university="universiti")
    message = "'university' was 'univers' and is now 'universiti'.*install PyStemmer==2.2.0.3"
    for mmap in (False, True):
        with pytest.warns(UserWarning, match=f"a.vsm was made .* PyStemmer 3.0.0 .*{message}"):
            loaded = vsm.load("a.vsm", mmap=mmap)
    with pytest.warns(UserWarning, match=message):
        pickle.loads(pickled)
    loaded.save("b.vsm")
    with pytest.warns(UserWarning, match=message):
        vsm.load("b.vsm")


def test_building_again_with_the_loaded_tokenizer_ends_the_warning(install):
    install("3.1.0", university="univers")
    corpus("en").save("a.vsm")
    install("3.1.0", university="universiti")
    with pytest.warns(UserWarning, match="Build it again from the texts$"):
        old = vsm.load("a.vsm")
    vsm.Index.build(TEXTS, tokenizer=old.tokenizer).save("b.vsm")
    assert len(vsm.load("b.vsm").search("university")) == 1
    with pytest.warns(UserWarning, match="counted under two spellings"):
        vsm.word_word(old) + vsm.word_word(corpus("en"))


@pytest.mark.parametrize(("then", "now"), [("2.2.0.3", "3.1.0"), ("9.0.0", "9.0.1")])
def test_a_release_with_the_same_stems_gets_no_warning(then, now, install):
    install(then)
    vsm.word_word(corpus()).save("a.vsm")
    install(now)
    assert (vsm.load("a.vsm") + vsm.word_word(corpus()))["cat", "sat"] == 2


def test_a_release_that_the_samples_do_not_cover_is_reported(install):
    install("3.1.0")
    corpus().save("a.vsm")
    install("9.0.0")
    with pytest.warns(UserWarning, match="9.0.0 may stem english differently"):
        vsm.load("a.vsm")


def test_vectors_load_without_the_stemmer(monkeypatch):
    MAKERS["vectors"]().save("a.vsm")
    monkeypatch.setitem(sys.modules, "Stemmer", None)
    assert "cat" in vsm.load("a.vsm")


def test_a_change_of_unicode_is_reported(monkeypatch):
    corpus(None).save("a.vsm")
    vsm.Corpus.from_tokens([["a"]]).save("tokens.vsm")
    pickled, then = pickle.dumps(vsm.Tokenizer()), unicodedata.unidata_version
    monkeypatch.setattr(unicodedata, "unidata_version", "99.0.0")
    message = f"made with Unicode {then}, and this Python has Unicode 99.0.0"
    with pytest.warns(UserWarning, match=message):
        vsm.load("a.vsm")
    with pytest.warns(UserWarning, match=message):
        pickle.loads(pickled)
    vsm.load("tokens.vsm")


def test_the_samples_and_codes_name_real_languages():
    for code, language in stem_samples._NAMES.items():
        if language in Stemmer.algorithms():
            words = stem_samples.changed(code)
            assert words == stem_samples.changed(language) != stem_samples.changed("russian")
            assert len({tuple(Stemmer.Stemmer(x).stemWords(words)) for x in (code, language)}) == 1


def in_format_1(name, stemmer=None, word=None):
    """Copy a file of the first release, with another stemmer or with "café" replaced."""
    with zipfile.ZipFile(FIXTURES / "v1" / name) as old, zipfile.ZipFile("old.vsm", "w") as new:
        for member in old.namelist():
            data = old.read(member)
            if member == "manifest.json":
                manifest = json.loads(data)
                manifest["fields"]["tokenizer"]["stemmer"] = stemmer
                data = json.dumps(manifest)
            elif word:
                data = data.replace("café".encode(), word.encode())
            new.writestr(member, data)
    return "old.vsm"


def test_in_format_1_the_stored_texts_show_a_change_of_stems(install):
    path = in_format_1("index.vsm", "english")
    install("3.1.0", cats="cats", mats="mats")
    vsm.load(path)
    install("3.1.0", cats="cats")
    with pytest.warns(UserWarning, match="'mats' is in its texts, but the stem 'mat' is not"):
        vsm.load(path)


def test_in_format_1_a_stem_that_cannot_be_given_shows_a_change(install):
    path = in_format_1("corpus.vsm", "swedish", "huset")
    install("2.2.0.3", huset="huset")
    vsm.load(path)
    install("3.1.0", huset="hus")
    with pytest.warns(UserWarning, match="it has the stem 'huset', which is now 'hus'"):
        vsm.load(path, mmap=True)


def test_in_format_1_an_unknown_character_shows_a_later_unicode():
    with pytest.warns(UserWarning, match=r"has words with U\+5ABCD"):
        vsm.load(in_format_1("corpus.vsm", word="c\U0005abcd"))
