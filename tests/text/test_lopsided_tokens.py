"""Lists of tokens and tokenizer functions keep to a memory budget, or are refused."""

import tracemalloc

import pytest
from support import words_of

from vsm import Corpus


@pytest.mark.parametrize(
    ("token", "repeats"), [("ab", 4_000_000), ("a" * 100_000, 1_200)], ids=["many", "long"]
)
def test_one_huge_list_keeps_to_the_budget(token, repeats):
    document = [token] * repeats
    tracemalloc.start()
    try:
        corpus = Corpus.from_tokens([document], memory="100MB")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert corpus.offsets.tolist() == [0, repeats]
    assert peak < 100e6


@pytest.mark.parametrize("memory", [None, "100MB"])
def test_documents_that_span_chunks_stay_whole(n_jobs, memory):
    documents = [[], list("abcabcd"), [], [], ["a long token", "b"], ["c"], []]
    assert words_of(Corpus.from_tokens(documents, memory=memory, n_jobs=n_jobs)) == documents
    with pytest.raises(TypeError, match="document 7 holds 5"):
        Corpus.from_tokens([*documents, [*"abcde", 5]], memory=memory, n_jobs=n_jobs)


def test_a_huge_word_or_text_is_refused():
    word = "a" * 10_000_000
    with pytest.raises(ValueError, match="too small for the word with 'aaa"):
        Corpus.from_tokens([["b", word]], memory="100MB")
    with pytest.raises(ValueError, match="too small for the text at position 1"):
        Corpus.from_texts(["b", word], tokenizer=str.split, memory="100MB")
