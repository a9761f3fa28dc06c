import pickle

import pytest
import Stemmer

import vsm
from vsm.text import languages

LISTED = """danish dutch english french german italian norwegian portuguese russian spanish swedish
turkish"""


@pytest.mark.parametrize("language", Stemmer.algorithms())
def test_every_snowball_language(language):
    tokenizer = vsm.Index.build([], language=language.title()).tokenizer
    assert tokenizer.stemmer == language
    assert tokenizer.stop_words or language not in LISTED.split()
    assert not tokenizer.stop_words & {"system", "new", "neue", "état", "trabajo", "estado"}


@pytest.mark.parametrize(
    ("language", "text", "tokens"),
    [
        ("german", "Die Häuser und der Garten", ["haus", "gart"]),
        ("french", "L'école et les chevaux", ["écol", "cheval"]),
        ("porter", "The ponies", ["poni"]),
        ("azerbaijani", "QIZ", ["qız"]),
    ],
)
def test_rules_stop_words_and_stems(language, text, tokens):
    assert vsm.Index.build([], language=language).tokenizer(text) == tokens


def test_the_stop_words_are_saved(monkeypatch):
    pickled = pickle.dumps(vsm.Index.build(["und Haus"], language="german"))
    monkeypatch.setattr(languages, "_stop_lists", dict)
    assert pickle.loads(pickled).tokenizer("und Haus") == ["haus"]


def test_a_query_of_stop_words_has_no_hits():
    assert vsm.Index.build(["to be a bee"], language="english").search("to be") == []


def test_refusals():
    with pytest.raises(ValueError, match=r"german.*Chinese.*leave it out"):
        vsm.Index.build([], language="chinese")
    with pytest.raises(ValueError, match="not both"):
        vsm.Index.build([], language="german", tokenizer=vsm.Tokenizer())
    with pytest.raises(ValueError, match="no language"):
        vsm.Index.build(vsm.Corpus.from_texts(["a"]), language="german")
