"""`vsm.rank_bm25` answers as the rank_bm25 package does, to the last bit, which decides ties."""

import copy
import doctest
import inspect
import math
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import rank_bm25 as theirs
from hypothesis import given
from hypothesis import strategies as st

from vsm import rank_bm25 as ours

NAMES = ["BM25Okapi", "BM25L", "BM25Plus"]
TEXTS = ["the cat sat", "", "the dog and the cat", "the the end", "a dog", "the cat sat"]
CORPUS = [text.split() for text in TEXTS]
QUERY = ["the", "cat", "unicorn", "dog", "cat"]

STRINGS = [
    "the",
    "The",
    "a",
    "",
    " ",
    "é",
    "\0",
    "\ud800",
    "1",
    "a word of more than sixteen bytes",
]
OBJECTS = [0, 1, 1.0, True, np.int64(1), -7, None, b"a", ("a", "the"), np.str_("a"), np.str_("b")]

each_class = pytest.mark.parametrize("name", NAMES)


def both(name, *arguments, **options):
    return [getattr(module, name)(*arguments, **options) for module in (ours, theirs)]


def assert_same_answers(model, peer, query=QUERY):
    scores, places = model.get_scores(query), range(peer.corpus_size)
    np.testing.assert_array_equal(scores, peer.get_scores(query), strict=True)
    for some in [], [-1, 0, 0], places, np.array(places[::2]):
        assert model.get_batch_scores(query, some) == peer.get_batch_scores(query, some)
    for n in 0, 1, 5, 1000, -1:
        assert model.get_top_n(query, places, n) == peer.get_top_n(query, places, n)


def assert_same_attributes(model, peer):
    for attribute, value in vars(peer).items():
        assert getattr(model, attribute) == value
        assert type(getattr(model, attribute)) is type(value)
    assert list(model.idf) == list(peer.idf)
    assert [list(counts) for counts in model.doc_freqs] == list(map(list, peer.doc_freqs))


@each_class
@pytest.mark.parametrize("words", [STRINGS, STRINGS + OBJECTS], ids=["strings", "objects"])
@given(st.data(), st.floats(0.01, 3), st.floats(0, 0.99), st.floats(0, 2))
def test_scores_ties_and_attributes_are_the_same(name, words, data, k1, b, last):
    documents = st.lists(st.sampled_from(words), max_size=12)
    corpus = data.draw(st.lists(documents, min_size=1, max_size=40).filter(any))
    query = data.draw(st.lists(st.sampled_from([*STRINGS, *OBJECTS, "unknown"])))
    model, peer = both(name, corpus, None, k1, b, last)
    assert_same_answers(model, peer, [word for word in query if type(word) is str])
    assert_same_answers(model, peer, query)
    assert_same_attributes(model, peer)
    assert_same_answers(model, peer, query)


@each_class
@pytest.mark.parametrize("kind", [str, int])
def test_a_corpus_of_many_batches_is_the_same_on_any_threads(name, kind, tune):
    tune(GRAIN=256)
    draw = np.random.default_rng(0)
    corpus = [list(map(kind, draw.zipf(1.3, size))) for size in draw.integers(0, 60, 700)]
    model, peer = both(name, [*corpus, [kind(2)] * 70_000])
    assert_same_answers(model, peer, list(map(kind, range(30))))
    assert_same_attributes(model, peer)


@each_class
def test_the_arguments_and_their_defaults_are_the_same(name):
    def arguments(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    for method in "__init__", "get_scores", "get_batch_scores", "get_top_n":
        mine, peer = (getattr(getattr(module, name), method) for module in (ours, theirs))
        assert arguments(mine) == arguments(peer)


def test_a_word_in_most_documents_can_lower_a_score():
    model, peer = both("BM25Okapi", [["a", "b"], ["a", "b"], ["a"]])
    assert model.get_scores(["a"]).max() < 0
    assert_same_answers(model, peer, ["a", "b"])


@each_class
@pytest.mark.parametrize("document", [tuple, np.array, dict.fromkeys, " ".join])
def test_a_document_or_a_query_is_any_collection_of_tokens(name, document):
    model, peer = both(name, list(map(document, CORPUS)))
    assert_same_answers(model, peer, document(QUERY))
    assert_same_attributes(model, peer)


@each_class
def test_a_generator_is_read_once_and_may_reuse_its_list(name):
    def documents():
        tokens = []
        for text in TEXTS:
            tokens[:] = text.split()
            yield tokens

    model, peer = getattr(ours, name)(documents()), getattr(theirs, name)(CORPUS)
    np.testing.assert_array_equal(model.get_scores(iter(QUERY)), peer.get_scores(QUERY))
    assert_same_attributes(model, peer)


@each_class
def test_a_tokenizer_splits_the_documents_and_need_not_be_picklable(name):
    model = getattr(ours, name)(iter(TEXTS), tokenizer=lambda text: text.split())
    assert_same_answers(model, getattr(theirs, name)(CORPUS))


@each_class
def test_settings_that_change_after_a_query_act_as_they_do_in_rank_bm25(name):
    model, peer = both(name, CORPUS)
    changes = {"k1": 0.4, "b": 0.1, "delta": 3, "epsilon": 9, "avgdl": 7.0}
    for attribute, value in changes.items():
        assert_same_answers(model, peer)
        for each in model, peer:
            setattr(each, attribute, value)
    assert_same_answers(model, peer)
    for each in model, peer:
        each.idf.update(cat=5.0, unicorn=2.0)
        del each.idf["dog"]
    assert_same_answers(model, peer)
    model.idf = peer.idf = {"the": -1}
    assert_same_answers(model, peer)


@each_class
@pytest.mark.parametrize("extends", [False, True])
def test_a_subclass_can_change_the_idf_and_the_scores(name, extends):
    def subclass(module):
        class Custom(getattr(module, name)):
            def __init__(self, corpus, bonus):
                self.bonus = bonus
                super().__init__(corpus, k1=1.1)

            def _calc_idf(self, nd):
                if extends:
                    super()._calc_idf(nd)
                for word, df in nd.items():
                    self.idf[word] = self.idf.get(word, 0) + math.log(self.corpus_size / df)

            def get_scores(self, query):
                return super().get_scores(query) + self.bonus * np.array(self.doc_len)

        return Custom(CORPUS, 0.5)

    assert_same_answers(subclass(ours), subclass(theirs))


@each_class
@pytest.mark.parametrize("corpus", [CORPUS, [*CORPUS, [1, (2, 3)]]], ids=["strings", "objects"])
@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_answers_the_same_and_a_pickle_names_no_internal_module(name, corpus, clone):
    model, peer = both(name, corpus, b=0.3)
    model.get_scores(QUERY)
    for each in clone(clone(model)), model:
        assert_same_answers(each, peer, [*QUERY, 1])
        assert_same_attributes(each, peer)
    assert re.findall(rb"vsm[\w.]*", pickle.dumps(model, 2)) == [b"vsm.rank_bm25"]


@pytest.mark.parametrize("options", [{"b": 1}, {"k1": 0}])
def test_a_document_without_the_word_scores_0_where_rank_bm25_divides_0_by_0(options):
    model, peer = both("BM25Okapi", CORPUS, **options)
    with np.errstate(invalid="ignore"):
        expected = peer.get_scores(["dog"])
    assert np.isnan(expected).any()
    np.testing.assert_array_equal(model.get_scores(["dog"]), np.nan_to_num(expected))


@pytest.mark.parametrize("module", [ours, theirs])
def test_bad_input_raises_the_same_types_of_error(module):
    for corpus in [], [[], []]:
        with pytest.raises(ZeroDivisionError):
            module.BM25Okapi(corpus)
    for corpus in [[["a"]]], [None]:
        with pytest.raises(TypeError):
            module.BM25Okapi(corpus)
    with pytest.raises(AssertionError, match="documents"):
        module.BM25Okapi(CORPUS).get_top_n(QUERY, TEXTS[1:])
    assert module.BM25L([[], []]).doc_freqs == [{}, {}]


@pytest.fixture
def retriever(monkeypatch):
    """LangChain's class. The `bench` extra installs it, as CI does."""
    monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")
    monkeypatch.setitem(sys.modules, "rank_bm25", theirs)  # put back when the test ends
    return pytest.importorskip("langchain_community.retrievers.bm25").BM25Retriever


def test_langchain_retrieves_the_same_documents(retriever):
    peer = retriever.from_texts(TEXTS, bm25_params={"k1": 1.2}, ids=list("abcdef"))
    sys.modules["rank_bm25"] = ours
    model = retriever.from_texts(TEXTS, bm25_params={"k1": 1.2}, ids=list("abcdef"))
    assert (type(model.vectorizer), type(peer.vectorizer)) == (ours.BM25Okapi, theirs.BM25Okapi)
    for query in *TEXTS, "unicorn":
        assert model.invoke(query) == peer.invoke(query)
        assert pickle.loads(pickle.dumps(model)).invoke(query) == peer.invoke(query)


@pytest.mark.usefixtures("retriever")
def test_the_manual_s_recipe_for_langchain_runs():
    page = (Path(__file__).parents[1] / "docs" / "search.md").read_text("utf-8")
    section = page.partition("## In place of rank_bm25")[2].partition("\n## ")[0]
    code = section.replace("# doctest: +SKIP", "").replace("```", "")
    test = doctest.DocTestParser().get_doctest(code, {}, "search.md", None, 0)
    assert "BM25Retriever" in test.examples[-2].source
    assert not doctest.DocTestRunner().run(test).failed
