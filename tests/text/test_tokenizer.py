import pickle
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import texts, words_of

import vsm
from vsm import reference


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("café cafe\u0301", ["café", "café"]),
        ("İzmir izmir I\u0307zmir", ["izmir"] * 3),
        ("don't don’t", ["don't"] * 2),
        ("'quoted' 80's a''b", ["quoted", "80", "s", "a", "b"]),
        ("vitamin C, I", ["vitamin", "c", "i"]),
        ("我爱猫", ["我", "爱", "猫"]),
        ("ab cdé a我b", ["ab", "cdé", "a", "我", "b"]),
        ("a\0b\ud800c", ["a", "b", "c"]),
        ("hy\u00adphen \ufeffmark", ["hyphen", "mark"]),
        ("می\u200cخواهم a\u200d", ["می\u200cخواهم", "a"]),
        ("ΟΔΟΣ ΣΟΦΟΣ", ["οδος", "σοφος"]),
        ("\u1100\u1161\u11a8", ["각"]),
        ("x" * 5000, ["x" * 5000]),
        ("", []),
    ],
)
def test_words(text, tokens):
    assert vsm.Tokenizer()(text) == tokens
    assert words_of(vsm.Corpus.from_texts([text, "end"])) == [tokens, ["end"]]


@pytest.mark.usefixtures("every_vector_path")
@given(texts, st.booleans(), st.booleans())
def test_tokens_equal_the_reference(text, lowercase, punctuation):
    options = {"lowercase": lowercase, "punctuation": punctuation}
    assert vsm.Tokenizer(**options)(text) == reference.tokenize(text, **options)


def test_every_assigned_character_is_read_as_the_reference_reads_it():
    characters = (chr(code) for code in range(sys.maxunicode + 1))
    kept = [c for c in characters if unicodedata.category(c) not in ("Cn", "Co")]
    text = " ".join(f"{c} a{c}" for i, c in enumerate(kept) if i % 9 == 0 or ord(c) < 0x3400)
    assert vsm.Tokenizer(punctuation=True)(text) == reference.tokenize(text, punctuation=True)


@given(texts)
def test_composed_and_decomposed_text_give_the_same_words(text):
    tokenizer = vsm.Tokenizer()
    composed, decomposed = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    assert tokenizer(composed) == tokenizer(decomposed)


def test_a_capitalised_stop_word_is_removed_before_stemming():
    tokenizer = vsm.Tokenizer(stop_words=["The", "Having"], stemmer="english")
    text = "The dogs were having THE races"
    assert tokenizer(text) == ["dog", "were", "race"]
    assert words_of(vsm.Corpus.from_texts([text], tokenizer=tokenizer)) == [["dog", "were", "race"]]


def test_english_stop_words():
    assert vsm.Tokenizer(stop_words="english")("It’s the battle of wits") == ["battle", "wits"]


def test_a_stemmer_runs_once_for_each_distinct_word(n_jobs):
    seen = []
    tokenizer = vsm.Tokenizer(stemmer=lambda word: seen.append(word) or word[0])
    corpus = vsm.Corpus.from_texts(
        ["ab ac ab", "café ab cafe\u0301"] * 9, tokenizer=tokenizer, n_jobs=n_jobs
    )
    assert sorted(seen) == ["ab", "ac", "café"]
    assert (corpus.vocabulary, corpus.vocabulary.counts.tolist()) == (["a", "c"], [36, 18])


@pytest.mark.parametrize(
    "options",
    [
        {"lowercase": False},
        {"punctuation": True},
        {"language": "turkish"},
        {"language": "french"},
        {"stop_words": ["is"], "stemmer": "english", "phrases": ["new york"]},
    ],
    ids=str,
)
def test_a_saved_tokenizer_gives_the_same_tokens(options, tmp_path):
    text, tokenizer = "L'Inde IS New Yorks!", vsm.Tokenizer(**options)
    vsm.Corpus.from_texts([text], tokenizer=tokenizer).save(tmp_path / "a.vsm")
    assert vsm.load(tmp_path / "a.vsm").tokenizer(text) == tokenizer(text) != vsm.Tokenizer()(text)


def test_a_tokenizer_survives_pickling():
    tokenizer = vsm.Tokenizer(lowercase=False, stop_words=["a"], stemmer="english")
    assert pickle.loads(pickle.dumps(tokenizer))("a Cats") == ["Cat"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"stop_words": "the"}, ValueError, "'english' or a list"),
        ({"stop_words": [1]}, TypeError, "stop word"),
        ({"stemmer": "klingon"}, ValueError, "choose from"),
        ({"stemmer": 3}, TypeError, "language or a callable"),
        ({"lowercase": "no"}, TypeError, "True or False"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        vsm.Tokenizer(**options)


def test_a_long_run_of_marks_is_put_in_order():
    word = "é" + "\u0301\u0316\u0f73" * 300 + "ß"
    assert vsm.Tokenizer()(word) == [unicodedata.normalize("NFC", word)]
    marks = 100_000  # sorted by insertion, these would take minutes
    assert vsm.Tokenizer()("x" + "\u0301\u0316" * marks) == [
        "x" + "\u0316" * marks + "\u0301" * marks
    ]
