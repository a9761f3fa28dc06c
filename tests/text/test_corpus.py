import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import documents_of, texts, words_of

import vsm
from vsm import Corpus, reference


@pytest.mark.usefixtures("every_vector_path")
@given(
    st.lists(texts, min_size=1, max_size=6),
    st.fixed_dictionaries(
        {
            "lowercase": st.booleans(),
            "punctuation": st.booleans(),
            "stop_words": st.sampled_from([(), ("a", "é", "b")]),
            "stemmer": st.sampled_from([None, lambda word: word[1:3]]),
        }
    ),
    st.fixed_dictionaries(
        {"min_count": st.integers(1, 2), "max_words": st.sampled_from([None, 3])}
    ),
)
def test_ids_equal_the_reference(n_jobs, texts, rules, limits):
    token_lists = [reference.tokenize(text, **rules) for text in texts]
    words, documents = reference.encode(token_lists, **limits)
    assume(words)
    for corpus in (
        Corpus.from_texts(texts, tokenizer=vsm.Tokenizer(**rules), n_jobs=n_jobs, **limits),
        Corpus.from_tokens(token_lists, n_jobs=n_jobs, **limits),
    ):
        assert corpus.vocabulary == words
        assert documents_of(corpus) == documents
        assert (
            corpus.vocabulary.counts.tolist() == np.bincount(corpus.ids[corpus.ids >= 0]).tolist()
        )
        assert (corpus.ids.dtype, corpus.offsets.dtype) == (np.int32, np.int64)


def test_many_words_in_one_long_text():
    random = np.random.default_rng(0)
    words = [f"{n:x}" * (1 + n % 5) for n in random.integers(0, 200_000, 400_000).tolist()]
    words[1000] = "long" * 400_000
    vocabulary, documents = reference.encode([words])
    corpus = Corpus.from_texts([" ".join(words)], n_jobs=3)
    assert corpus.vocabulary == vocabulary
    assert documents_of(corpus) == documents


def test_a_generator_gives_the_same_as_a_list_and_then_says_that_it_is_spent():
    texts = ["b a", "", "a"]
    generator = iter(texts)
    assert words_of(Corpus.from_texts(generator)) == [["b", "a"], [], ["a"]]
    with pytest.raises(ValueError, match="generator that was already read"):
        Corpus.from_texts(generator)


def test_a_column_is_read_like_a_list():
    for column in (pd.Series(["a b", "c"], index=[7, 3]), np.array(["a b", "c"])):
        assert words_of(Corpus.from_texts(column)) == [["a", "b"], ["c"]]


def test_any_callable_is_a_tokenizer():
    corpus = Corpus.from_texts(["A,b c"], tokenizer=lambda text: iter(text.split(",")))
    assert words_of(corpus) == words_of(corpus.encode(["A,b c"])) == [["A", "b c"]]


def test_a_given_vocabulary_is_never_renumbered():
    corpus = Corpus.from_texts(["b b b c"], vocabulary=["a", "b"])
    assert (corpus.vocabulary, corpus.ids.tolist()) == (["a", "b"], [1, 1, 1, -1])
    assert corpus.encode(["A z"]).ids.tolist() == [0, -1]
    assert corpus.encode([""]).ids.tolist() == []


def test_the_ids_cannot_be_changed():
    ids = np.array([0, 1], np.int32)
    corpus = Corpus.from_ids(ids)
    ids[0] = 10**9
    assert corpus.ids.tolist() == [0, 1]
    with pytest.raises(ValueError, match="WRITEABLE"):
        corpus.ids.flags.writeable = True


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint64, ">i4"])
def test_ids_in_any_integer_type_and_arrangement(dtype):
    flat = np.array([2, 0, 1, 1], dtype)
    for arguments in ((flat, [0, 2, 4]), (flat.reshape(2, 2),), ([flat[:2], [1, 1]],)):
        assert documents_of(Corpus.from_ids(*arguments)) == [[2, 0], [1, 1]]
    assert documents_of(Corpus.from_ids(flat)) == [[2, 0, 1, 1]]


def test_pads_and_separators_are_removed():
    corpus = Corpus.from_ids([1, 9, 9, 0, -100, 1, 9], vocabulary=["a", "b"], pad=-100, separator=9)
    assert documents_of(corpus) == [[1], [], [0, 1]]


@pytest.mark.parametrize("missing", [None, float("nan"), pd.NA, b"bytes"])
def test_a_missing_text_is_reported_with_its_position(missing):
    for tokenizer in (None, str.split):
        with pytest.raises(TypeError, match="position 300"):
            Corpus.from_texts(["a"] * 300 + [missing], tokenizer=tokenizer)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Corpus.from_texts("a text"), TypeError, r"pass \[text\]"),
        (lambda: Corpus.from_texts(pd.DataFrame({"text": ["a"]})), TypeError, "one column"),
        (lambda: Corpus.from_texts({"name": "a"}), TypeError, "values"),
        (lambda: Corpus.from_texts([["a"]]), TypeError, "from_tokens"),
        (lambda: Corpus.from_texts([]), ValueError, "no documents"),
        (lambda: Corpus.from_texts(["", "..."]), ValueError, "no words"),
        (lambda: Corpus.from_texts(["a a"], min_count=3), ValueError, "min_count=3 removes every"),
        (lambda: Corpus.from_texts(["a"], min_count=0.5), TypeError, "min_count"),
        (
            lambda: Corpus.from_texts(["a"], vocabulary=["a"], min_count=2),
            ValueError,
            "never changed",
        ),
        (
            lambda: Corpus.from_texts(["a", "b"], names=["x"]),
            ValueError,
            "1 labels for 2 documents",
        ),
        (lambda: Corpus.from_texts(["a", "b"], names=["x", "x"]), ValueError, "'x' is there twice"),
        (lambda: Corpus.from_texts(["a"], tokenizer=str.lower), TypeError, "not a list of tokens"),
        (lambda: Corpus.from_texts(["a"], n_jobs=0), ValueError, "n_jobs"),
        (lambda: Corpus.from_tokens(["a b"]), TypeError, "from_texts"),
        (lambda: Corpus.from_tokens([["a"], [], ["b", 3]]), TypeError, "document 2 holds 3"),
        (lambda: Corpus.from_ids([0, 2], vocabulary=["a", "b"]), ValueError, "holds 2"),
        (lambda: Corpus.from_ids([[0], [-2]]), ValueError, "document 1 holds -2"),
        (lambda: Corpus.from_ids([2**32 + 1], vocabulary=["a", "b"]), ValueError, "from -1 to 1"),
        (lambda: Corpus.from_ids(np.array([2**64 - 1], np.uint64)), ValueError, "as large as"),
        (lambda: Corpus.from_ids([2**30]), ValueError, "largest id"),
        (lambda: Corpus.from_ids([0, 1, 0], [0, 2, 1, 3]), ValueError, "must not fall"),
        (lambda: Corpus.from_ids([0, 1], [0, 3]), ValueError, "end at"),
        (lambda: Corpus.from_ids([0.5]), TypeError, "integers"),
        (lambda: Corpus.from_ids([]), ValueError, "no documents"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("rows", "pad"),
    [([[1, 2, 9, 0, 0], [3, 9, 4, 5, 9]], 0), ([[9, 1, 2, 9, 9], [3, 9, 4, 5, 9]], 9)],
)
def test_padding_after_a_separator_is_no_document(rows, pad):
    corpus = Corpus.from_ids(rows, pad=pad, separator=9)
    assert (corpus.ids.tolist(), corpus.offsets.tolist()) == ([1, 2, 3, 4, 5], [0, 2, 3, 5])


@pytest.mark.usefixtures("every_vector_path")
@pytest.mark.parametrize("length", [1, 2, 3, 5, 63, 64, 65, 5000])
def test_long_runs_of_tokens_of_one_length(length):
    # One-letter words put the most token boundaries into one vector, and long words span several.
    tokens = ["abcdefg"[i % 7] * length for i in range(10_000 // length)]
    assert words_of(Corpus.from_texts([" ".join(tokens)] * 2)) == [tokens] * 2


@pytest.mark.usefixtures("every_vector_path")
@pytest.mark.parametrize("lowercase", [True, False])
def test_every_ascii_character_is_mapped_inside_a_long_text(lowercase):
    text = "".join(f"{'filler ' * 10}a{chr(code)}b " for code in range(128)) + "filler " * 10
    corpus = Corpus.from_texts([text], tokenizer=vsm.Tokenizer(lowercase=lowercase))
    assert words_of(corpus) == [reference.tokenize(text, lowercase=lowercase)]
