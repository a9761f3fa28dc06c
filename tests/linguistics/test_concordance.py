"""A concordance shows exactly the tokens that are counted, as they were written."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import texts as tricky_texts

import vsm

TOKENIZERS = [
    vsm.Tokenizer(),
    vsm.Tokenizer(lowercase=False, punctuation=True),
    vsm.Tokenizer(stop_words=["a"], stemmer=lambda word: word[1:], language="french"),
    vsm.Tokenizer(stop_words=["c"], phrases=["a b", "b c a"], language="turkish"),
]
SEA = ["“The Whale!” he cried;\nthe WHALE’S white.", "", "No whales, no white whale"]
plain_texts = st.lists(st.sampled_from(["a", "B", "c", "b", "a,", "l'a"])).map(" ".join)


@given(st.lists(tricky_texts | plain_texts, min_size=1, max_size=3), st.sampled_from(TOKENIZERS))
def test_every_counted_token_has_its_line(texts, tokenizer):
    documents = list(map(tokenizer, texts))
    for word in sorted({token for tokens in documents for token in tokens})[:4]:
        options = {"tokenizer": tokenizer, "limit": None, "window": 2}
        lines = vsm.concordance(texts, word, **options)
        assert [line.name for line in lines] == [
            name for name, tokens in enumerate(documents) for token in tokens if token == word
        ]
        for line in lines:
            assert line.left + line.word + line.right in texts[line.name]
            assert tokenizer(line.word) == [word]


@given(
    st.lists(st.text("abc", max_size=9), max_size=4),
    st.text("abc", min_size=1, max_size=2),
    st.text("abc", min_size=1, max_size=2),
    st.integers(0, 3),
)
def test_phrases_and_neighbours_equal_a_plain_search(documents, word, near, window):
    documents, expected = [*documents, "abc"], []
    for name, letters in enumerate(documents):
        for start in (i for i in range(len(letters)) if letters.startswith(word, i)):
            stop, reach = start + len(word), window + len(near) - 1
            if near in letters[max(0, start - reach) : start] or near in letters[stop:][:reach]:
                left, right = letters[max(0, start - window) : start], letters[stop:][:window]
                expected.append((name, left, word, right))
    texts = map(" ".join, documents)
    lines = vsm.concordance(texts, " ".join(word), near=tuple(near), window=window, limit=None)
    assert [
        (name, *(part.replace(" ", "") for part in parts)) for name, *parts in lines
    ] == expected


def test_lines_keep_their_case_and_punctuation():
    lines = vsm.concordance(SEA, "WHALE", window=3, names=["x", "y", "z"])
    assert lines == [
        ("x", "“The ", "Whale", "!” he cried;\nthe"),
        ("z", "whales, no white ", "whale", ""),
    ]
    assert repr(lines).split("\n") == [
        "name              left  word   right",
        "x                 “The  Whale  !” he cried; the",
        "z     whales, no white  whale",
        "[2 occurrences]",
    ]
    assert lines.to_pandas()["word"].tolist() == ["Whale", "whale"]


def test_a_limited_list_says_how_many_there_are():
    lines = vsm.concordance(["a " * 30], "a")
    assert len(lines) == 20
    assert repr(lines).endswith("[20 of 30 occurrences]")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("terror*", ["Terror", "terrorists", "terror’s"]),
        ("TERROR?*", ["terrorists", "terror’s"]),
        ("*’s", ["terror’s"]),
        ("?rror", ["error"]),
        ("of *", ["of Terror", "of well"]),
        ("t*s of, well-known", ["terrorists of well-known"]),
        ('"well-known"', ["well-known"]),
        ("cafe\u0301*", ["cafés"]),
    ],
)
def test_a_wildcard_stands_for_characters_of_one_token(query, expected):
    texts = ["Reign of Terror: terrorists of well-known cafés", "terror’s error of"]
    assert [line.word for line in vsm.concordance(texts, query)] == expected


def test_a_wildcard_follows_the_tokenizer():
    tokenizer = vsm.Tokenizer(lowercase=False, punctuation=True)
    for query, expected in [("W*", ["Why"]), ("?", ["?"])]:
        lines = vsm.concordance(["Why? a whale"], query, near="wh?le", tokenizer=tokenizer)
        assert [line.word for line in lines] == expected


@pytest.mark.parametrize("query", ["white -whale", "white|whale", "whale+", "[w]hale", "^whale"])
def test_a_sign_that_would_be_dropped_is_an_error(query):
    with pytest.raises(ValueError, match="the tokenizer drops the"):
        vsm.concordance(SEA, query)


def test_a_word_finds_every_form_of_its_stem():
    lines = vsm.concordance(SEA, "whaling", tokenizer=vsm.Tokenizer(stemmer="english"))
    assert [line.word for line in lines] == ["Whale", "WHALE’S", "whales", "whale"]


@pytest.mark.parametrize("query", ["new_york", "NEW YORK", ("new", "york")])
def test_a_joined_phrase_is_one_token(query):
    tokenizer, texts = vsm.Tokenizer(phrases=["new york"]), ["In New  York, or new. York"]
    lines = vsm.concordance(texts, query, window=1, tokenizer=tokenizer)
    assert lines == [(0, "In ", "New  York", ", or")]


@pytest.mark.parametrize(
    ("tokenizer", "word", "expected"),
    [
        (str.split, "He", ("the ", "He", " he-goats,")),
        (lambda text: text.lower().split(), "he-goats,", ("He ", "he-goats,", " ran")),
        (lambda text: re.findall(r"\w+", text.lower()), "s", ("t’", "s", " the")),
        (lambda text: re.findall(r"\bhe\b", text), "he", ("İt’s the He ", "he", "-goats, ran off")),
        (lambda text: text.replace("ran", "run").split(), "run", ("he-goats, ", "ran", " off")),
        (
            lambda text: text.upper().split("-"),
            "GOATS, RAN OFF",
            ("İt’s the He he-", "goats, ran off", ""),
        ),
    ],
)
def test_the_tokens_of_a_function_are_traced_to_the_text(tokenizer, word, expected):
    (line,) = vsm.concordance(
        ["İt’s the He he-goats, ran off"], word, window=1, tokenizer=tokenizer
    )
    assert line[1:] == expected


@pytest.mark.parametrize(
    ("texts", "word", "options", "error", "message"),
    [
        (SEA, "Whalle", {}, KeyError, "'Whalle'; did you mean 'whale'"),
        (SEA, "white shark", {}, KeyError, "'shark'"),
        (SEA, "white", {"near": "shark"}, KeyError, "'shark'"),
        (SEA, "sh[a]rk*", {}, KeyError, "sh.a.rk"),
        (["..."], "shark", {}, KeyError, "'shark'"),
        (
            SEA,
            "The",
            {"tokenizer": vsm.Tokenizer(stop_words="english")},
            ValueError,
            "'The' is never",
        ),
        (SEA, "x", {"tokenizer": lambda text: ["x"]}, ValueError, "'x', which cannot be traced"),
        (SEA, 7, {}, TypeError, "word must be a str"),
        (SEA[0], "whale", {}, TypeError, "not one str"),
        (["a", None], "a", {}, TypeError, "position 1"),
        ([], "a", {}, ValueError, "no documents"),
        (vsm.Corpus.from_texts(SEA), "whale", {}, TypeError, "a Corpus keeps no text"),
    ],
)
def test_bad_input_is_named(texts, word, options, error, message):
    with pytest.raises(error, match=message):
        vsm.concordance(texts, word, **options)


@given(
    st.lists(st.lists(st.sampled_from(["x", "x y", "a", "B", "b", "Ab", ",", "!"])), max_size=4),
    st.sampled_from(["left", "right"]),
    st.sampled_from(["x", "x y"]),
    st.integers(1, 4),
)
def test_sorting_is_by_the_words_outward_and_comes_before_the_limit(documents, side, word, window):
    def outward(line):
        words = re.findall(r"\w+", getattr(line, side).lower())
        return words[::-1] if side == "left" else words

    texts = [*map(" ".join, documents), "x y"]
    options = {"tokenizer": vsm.Tokenizer(lowercase=False, punctuation=True), "window": window}
    expected = sorted(vsm.concordance(texts, word, limit=None, **options), key=outward)
    assert vsm.concordance(texts, word, sort=side, limit=None, **options) == expected
    assert vsm.concordance(texts, word, sort=side, limit=2, **options) == expected[:2]


def test_an_accented_letter_sorts_after_the_plain_one():
    texts = ["x zoo", "x (où) a", "x ou b", "x Été", "x eux"]
    lines = vsm.concordance(texts, "x", sort="right", tokenizer=str.split)
    assert [line.name for line in lines] == [4, 3, 2, 1, 0]
    assert vsm.concordance(texts, "x", near="zoo", window=0, sort="left") == []
    with pytest.raises(ValueError, match="sort must be"):
        vsm.concordance(texts, "x", sort="up")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("terror*", ["Terrorism", "terrorists"]),
        ("f?ght terror?st", ["fighting terrorists"]),
        ("w?r on t*", ["Wars on Terrorism"]),
    ],
)
def test_with_a_stemmer_a_wildcard_stands_for_characters_of_a_stem(query, expected):
    texts, tokenizer = ["Wars on Terrorism, fighting terrorists"], vsm.Tokenizer(stemmer="english")
    assert [line.word for line in vsm.concordance(texts, query, tokenizer=tokenizer)] == expected


def test_sorting_passes_over_punctuation_and_stops_at_the_end_of_a_text():
    texts, tokenizer = ["x, c", "x B", "x", "z x b a"], vsm.Tokenizer(punctuation=True)
    lines = vsm.concordance(texts, "x", sort="right", tokenizer=tokenizer)
    assert [line.name for line in lines] == [2, 1, 3, 0]
