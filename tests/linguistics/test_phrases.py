import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import both_ways, corpus_of, id_documents, words_of

import vsm
from vsm import reference
from vsm._support import tuning
from vsm._support.parallel import SERIAL
from vsm.linguistics.phrase_finding import scored
from vsm.text.tokenizer import token_spans

CITIES = [("new", "york"), ("new", "york", "city"), ("york", "times"), ("city", "hall")]
texts = st.lists(st.sampled_from([*"aaabbbcssx.", "B", "é", "e\u0301"]), max_size=30).map(" ".join)
phrase_lists = st.lists(
    st.lists(st.sampled_from("aabbcsé"), min_size=2, max_size=4).map(tuple), min_size=1, max_size=8
)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("New  York\nCity Hall", "new_york_city hall"),
        ("the New York Times", "the new_york times"),
        ("new new york york times", "new new_york york_times"),
        ("new. York, times; city-hall new“york”", "new york times city hall new york"),
        ("New York's new", "new york's new"),
        ("", ""),
    ],
)
def test_the_leftmost_phrase_wins_then_the_longest_and_none_spans_punctuation(text, tokens):
    assert both_ways(vsm.Tokenizer(phrases=CITIES), text) == tokens


def test_no_phrase_spans_two_documents(tmp_path):
    (tmp_path / "a.txt").write_text("in new\nyork new york\n")
    corpus = vsm.Corpus.from_files(tmp_path, tokenizer=vsm.Tokenizer(phrases=CITIES))
    assert words_of(corpus) == [["in", "new"], ["york", "new_york"]]


def test_a_phrase_keeps_its_own_stop_words_and_passes_over_others():
    phrases = ["Bank of England", "bank america"]
    tokenizer = vsm.Tokenizer(stop_words="english", phrases=phrases)
    text = "The Bank of England, Bank of America, a bank in England"
    assert both_ways(tokenizer, text) == "bank_of_england bank_america bank england"


def test_a_joined_token_may_be_a_stop_word():
    tokenizer = vsm.Tokenizer(stop_words=["of_course"], phrases=["of course"])
    assert both_ways(tokenizer, "Of course, a course of study") == "a course of study"


def test_punctuation_ends_a_phrase_even_as_a_stop_word():
    tokenizer = vsm.Tokenizer(punctuation=True, stop_words=[","], phrases=CITIES)
    assert both_ways(tokenizer, "new, york! new york") == "new york ! new_york"


def test_phrases_may_be_given_as_words_or_as_stems():
    # Stemmed again, "agre" would become "agr".
    tokenizer = vsm.Tokenizer(stemmer="english", phrases=["United States", ("agre", "term")])
    assert both_ways(tokenizer, "united state, agreed terms") == "unit_state agre_term"


def test_phrases_are_normalised_as_the_text_is():
    tokenizer = vsm.Tokenizer(phrases=["Cafe\u0301 Noir", "ice_cream", ["北京", "大学"], "東京"])
    text = "café noir ice cream 北京大学 東京"
    assert both_ways(tokenizer, text) == "café_noir ice_cream 北_京_大_学 東_京"
    assert vsm.Tokenizer(lowercase=False, phrases=["New York"])("new york") == ["new", "york"]


@given(st.lists(texts, min_size=1, max_size=5), phrase_lists, st.tuples(*[st.booleans()] * 4))
def test_joining_equals_the_reference(documents, phrases, flags):
    punctuation, stop, stem, in_parts = flags
    options = {
        "punctuation": punctuation,
        "stop_words": ["s", "a_b"] * stop,
        "stemmer": (lambda word: {"x": "a", "c": ""}.get(word, word)) if stem else None,
        "phrases": phrases,
    }
    tokenizer, documents = vsm.Tokenizer(**options), [*documents, "end"]
    expected = [reference.tokenize(text, **options) for text in documents]
    assert list(map(tokenizer, documents)) == expected
    # Under a budget, these sizes end a part after every few tokens, also inside a document.
    with tuning.override(GRAIN=8, MAX_BATCH=2):
        memory = "200MB" if in_parts else None
        corpus = vsm.Corpus.from_texts(documents, tokenizer=tokenizer, memory=memory, n_jobs=2)
    assert words_of(corpus) == expected
    assert corpus.vocabulary.counts.tolist() == np.bincount(corpus.ids).tolist()


def test_a_phrase_is_joined_wherever_a_part_ends(n_jobs, tune):
    tune(MAX_BATCH=1)
    tokenizer = vsm.Tokenizer(stop_words=["of"], phrases=CITIES)
    text = "new of of of of york city new york new " * 9
    corpus = vsm.Corpus.from_texts([text], tokenizer=tokenizer, memory="200MB", n_jobs=n_jobs)
    assert words_of(corpus) == [["new_york_city", "new_york", "new"] * 9]


def test_a_phrase_spans_its_original_text():
    text = "Où? The Bank of\n America."
    spans = token_spans(text, vsm.Tokenizer(stop_words="english", phrases=["bank america"]))
    found = [(token, text[start:stop]) for token, start, stop in spans]
    assert found == [("où", "Où"), ("bank_america", "Bank of\n America")]


def test_saved_files_pickles_and_queries_see_the_phrases(tmp_path):
    tokenizer = vsm.Tokenizer(phrases=CITIES, language="french")
    vsm.Index.build(["York is new", "in New York"], tokenizer=tokenizer).save(tmp_path / "a.vsm")
    for index in (loaded := vsm.load(tmp_path / "a.vsm"), pickle.loads(pickle.dumps(loaded))):
        assert index.tokenizer == tokenizer != vsm.Tokenizer(language="french")
        assert [name for name, _ in index.search("l'new york")] == [1]


def test_counts_with_other_phrases_do_not_add_up():
    plain, joined = (
        vsm.term_document(vsm.Corpus.from_texts(["new york"], tokenizer=vsm.Tokenizer(phrases=p)))
        for p in (None, CITIES)
    )
    with pytest.raises(ValueError, match="different settings: tokenizer"):
        plain + joined


@pytest.mark.parametrize(
    ("phrases", "error", "message"),
    [
        ("new york", TypeError, r"a list such as \[\("),
        (("new", "york"), ValueError, "at least two words, and 'new'"),
        ([()], ValueError, "at least two words"),
        ([(("new", "york"), 0.9)], TypeError, "tuple of str"),
        ([{"new", "york"}], TypeError, "tuple of str"),
        ([7], TypeError, "not 7"),
    ],
)
def test_bad_phrases(phrases, error, message):
    with pytest.raises(error, match=message):
        vsm.Tokenizer(phrases=phrases)


def test_a_phrase_with_punctuation_is_warned_of():
    with pytest.warns(UserWarning, match=r"spans punctuation: 'st\. louis'$"):
        tokenizer = vsm.Tokenizer(phrases=["St. Louis", "new york"])
    assert both_ways(tokenizer, "St. Louis") == "st louis"


@given(id_documents, st.integers(1, 3), st.sampled_from([-1, 0, 0.3]), st.integers(2, 5))
def test_finding_equals_the_reference(documents, min_count, threshold, max_length):
    options = {"min_count": min_count, "threshold": threshold, "max_length": max_length}
    expected, corpus = reference.phrases(documents, **options), corpus_of(documents)
    found = scored(corpus, *options.values(), SERIAL)
    assert {phrase.words: phrase.npmi for phrase in found} == pytest.approx(expected)
    for n_jobs in (1, 2, 7):
        with tuning.override(GRAIN=8):
            assert vsm.phrases(corpus, **options, n_jobs=n_jobs) == list(expected)


def test_a_longer_run_gets_the_score_of_its_weakest_cut():
    corpus = vsm.Corpus.from_texts(["in new york"] * 2 + ["new york"] + ["in a box"] * 4)
    npmi = {phrase.words: phrase.npmi for phrase in scored(corpus, 2, -1, 3, SERIAL)}
    assert npmi["new", "york"] == 1
    assert npmi["in", "new", "york"] == pytest.approx(math.log(2 * 20 / (6 * 3)) / math.log(10))


def test_no_phrase_is_found_across_punctuation_tokens_or_pruned_words():
    texts = [f"red, green ice cream a rare{i} b" for i in range(5)]
    corpus = vsm.Corpus.from_texts(texts, tokenizer=vsm.Tokenizer(punctuation=True), min_count=2)
    pairs = [("cream", "a"), ("green", "ice"), ("ice", "cream")]
    assert vsm.phrases(corpus, max_length=2) == pairs
    assert vsm.phrases(corpus, min_count=6) == []


def test_what_is_found_is_joined_under_the_same_options():
    options = {"stop_words": "english", "stemmer": "english"}
    texts = ["They agreed on the terms", "rain"] * 5
    found = vsm.phrases(vsm.Corpus.from_texts(texts, tokenizer=vsm.Tokenizer(**options)))
    assert vsm.Tokenizer(**options, phrases=found)(texts[0]) == ["agre_term"]


def test_a_second_round_gives_words_and_not_joined_tokens():
    tokenizer = vsm.Tokenizer(phrases=["new york"])
    corpus = vsm.Corpus.from_texts(["New York Times", "rain"] * 5, tokenizer=tokenizer)
    assert vsm.phrases(corpus) == [("new", "york", "times")]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"min_count": -1}, ValueError),
        ({"threshold": 10}, ValueError),
        ({"threshold": math.nan}, ValueError),
        ({"max_length": 1}, ValueError),
        ({"max_length": 2.5}, TypeError),
        ({"corpus": ["a b"]}, TypeError),
    ],
)
def test_bad_options(options, error):
    with pytest.raises(error, match=next(iter(options))):
        vsm.phrases(**{"corpus": vsm.Corpus.from_texts(["a b"])} | options)
