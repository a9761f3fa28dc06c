import math
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import bm25s
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import zipf_documents

import vsm
from vsm import reference

RANKINGS = ["bm25", "tfidf", "lsa", "hybrid", "best"]
short_texts = st.lists(st.sampled_from("abcdef"), max_size=6).map(" ".join)
collections = st.lists(short_texts, min_size=1, max_size=12).filter(any)


def zipf_texts(n_documents, length, seed=0):
    documents = zipf_documents(n_documents, length, 400, seed)
    return [" ".join(f"w{word + 1}" for word in document) for document in documents]


TEXTS, QUERIES = zipf_texts(1500, 40), [query for query in zipf_texts(40, 12, 1) if query]


def all_scores(index, query):
    scores = np.zeros(len(index))
    for name, score in index.search(query, len(index)):
        scores[index.names.index(name)] = score
    return scores


def test_bm25_equals_the_lucene_method_of_bm25s():
    peer = bm25s.BM25(method="lucene", k1=1.2, b=0.6)
    peer.index([text.split() for text in TEXTS], show_progress=False)
    index = vsm.Index.build(TEXTS, k1=1.2, b=0.6)
    for query in QUERIES:
        assert_allclose(all_scores(index, query), peer.get_scores(query.split()), atol=1e-5)


@given(collections, short_texts)
def test_tfidf_is_the_cosine_of_the_textbook_weights(texts, query):
    words, documents = reference.encode([text.split() for text in texts])
    weights = reference.tfidf(reference.term_document(documents))
    df = Counter(word for document in documents for word in set(document))
    asked = Counter(words.index(word) for word in query.split() if word in words)
    vector = {w: math.log10(n + 1) * math.log10(len(texts) / df[w]) for w, n in asked.items()}
    expected = [reference.cosine(vector, weights.get(i, {})) for i in range(len(texts))]
    assert_allclose(
        all_scores(vsm.Index.build(texts, ranking="tfidf"), query), expected, atol=1e-12
    )


@pytest.mark.parametrize("ranking", RANKINGS)
def test_the_best_few_are_the_head_of_the_whole_ranking(ranking):
    index = vsm.Index.build(TEXTS + TEXTS[:300], ranking=ranking, dim=20)
    mask = np.arange(len(index)) % 3 > 0
    whole = index.search_many(QUERIES, len(index))
    for hits in whole:
        assert hits == sorted(hits, key=lambda hit: (-hit[1], hit[0]))
    for n_jobs in (1, 7):
        assert index.search_many(QUERIES, 5, n_jobs=n_jobs) == [hits[:5] for hits in whole]
    allowed = [[hit for hit in hits if mask[hit[0]]][:5] for hits in whole]
    assert [index.search(query, 5, where=np.flatnonzero(mask)) for query in QUERIES] == allowed


@pytest.mark.parametrize("ranking", RANKINGS)
def test_shares_add_up_to_the_score(ranking):
    index = vsm.Index.build(TEXTS, ranking=ranking, dim=20)
    for query in QUERIES[:10]:
        for name, score in index.search(query, 3):
            shares = dict(index.explain(query, name))
            assert sum(shares.values()) == pytest.approx(score, abs=1e-5)


@pytest.mark.parametrize("ranking", ["lsa", "hybrid"])
def test_latent_rankings_find_a_document_through_related_words(ranking):
    texts = ["car engine", "automobile engine", "car automobile", "cherry pie", "plum pie"]
    hits = vsm.Index.build(texts, ranking=ranking, dim=2).search("car")
    assert {name for name, _ in hits} == {0, 1, 2}


@pytest.mark.parametrize("ranking", RANKINGS)
@pytest.mark.parametrize("query", ["", " ?! ", "unheard of", []])
def test_a_query_with_no_known_word_has_no_hits(ranking, query):
    index = vsm.Index.build(["cherry pie", "", "plum pie"], ranking=ranking)
    assert index.search(query) == index.explain(query, 0) == index.similar(1) == []


@pytest.mark.parametrize("ranking", RANKINGS)
@given(collections, st.lists(st.one_of(st.lists(short_texts, max_size=3), st.integers(0, 99))))
def test_after_changes_it_equals_an_index_built_afresh(ranking, texts, changes):
    index, kept = vsm.Index.build(texts, ranking=ranking, store_text=True), dict(enumerate(texts))
    n_names = len(kept)
    for change in changes:
        if isinstance(change, list):
            index.add(change)
            kept |= dict(enumerate(change, n_names))
            n_names += len(change)
        elif kept:
            name = list(kept)[change % len(kept)]
            index.remove([name])
            del kept[name]
            if change % 2:
                index.search("a")
    assert (len(index), list(index.names)) == (len(kept), list(kept))
    assert list(map(index.text, kept)) == list(kept.values())
    queries = ["a", "b c c", "d e f"]
    if any(kept.values()):
        fresh = vsm.Index.build(kept.values(), names=list(kept), ranking=ranking)
        assert index.search_many(queries) == fresh.search_many(queries)
    else:
        assert index.search_many(queries) == [[], [], []]


def test_a_search_during_changes_sees_one_whole_state():
    index = vsm.Index.build(TEXTS)
    states = [vsm.Index.build(TEXTS + ["w7 w9"] * 2 * n).search("w7 w9") for n in range(9)]
    with ThreadPoolExecutor(4) as pool:
        searches = []
        for _ in states[1:]:
            searches += [pool.submit(index.search, "w7 w9") for _ in range(6)]
            index.add(["w7 w9"] * 2)
    assert all(search.result() in states for search in searches)
    assert index.search("w7 w9") == states[-1]


@pytest.mark.parametrize("ranking", RANKINGS)
@pytest.mark.parametrize("mmap", [False, True])
def test_a_saved_index_searches_alike_and_can_be_saved_over_itself(tmp_path, ranking, mmap):
    tokenizer = vsm.Tokenizer(stop_words="english", stemmer="english")
    index = vsm.Index.build([*TEXTS[:99], "The cherries"], tokenizer=tokenizer, ranking=ranking)
    index.save(tmp_path / "index.vsm")
    loaded, queries = vsm.load(tmp_path / "index.vsm", mmap=mmap), [*QUERIES, "a cherry"]
    assert loaded.search_many(queries) == index.search_many(queries)
    assert loaded.search("a cherry")[0][0] == 99
    for each in (index, loaded):
        each.add(["cherry w3"])
    loaded.save(tmp_path / "index.vsm")
    for again in (vsm.load(tmp_path / "index.vsm"), pickle.loads(pickle.dumps(loaded))):
        assert again.search_many(queries) == index.search_many(queries)


def test_duplicates_are_all_the_pairs_above_the_threshold():
    texts = TEXTS[:300] + TEXTS[:3] * 40
    weights = vsm.tfidf(vsm.term_document(vsm.Corpus.from_texts(texts))).T
    cosines = vsm.cosine(weights, weights)
    pairs = vsm.Index.build(texts).duplicates(0.6)
    assert sorted([a, b] for a, b, _ in pairs) == np.argwhere(np.triu(cosines, 1) >= 0.6).tolist()
    assert_allclose([cosine for *_, cosine in pairs], [cosines[a, b] for a, b, _ in pairs])


def test_similar_leaves_out_the_document_but_not_its_twin():
    index = vsm.Index.build(["red pie", "data", "red pie"], names=["a", "b", "c"], ranking="tfidf")
    assert index.similar("c") == [("a", 1)]


@pytest.mark.parametrize("ranking", RANKINGS)
def test_no_ranking_finds_a_document_similar_to_itself(ranking):
    index = vsm.Index.build(["red pie", "big data", "red pie"], ranking=ranking)
    assert [name for name, _ in index.similar(2)] == [0]


def test_an_index_of_tokens_takes_lists():
    index = vsm.Index.build(vsm.Corpus.from_tokens([["New York"], ["York"]]))
    index.add([["New York", "big"]])
    assert [name for name, _ in index.search(["New York"])] == [0, 2]
    with pytest.raises(TypeError, match="list of tokens"):
        index.search("York")


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda index: index.add(["x"], ["b"]), ValueError, "named 'b'"),
        (lambda index: index.add(["x", "y"], ["c", "c"]), ValueError, "'c' is there twice"),
        (lambda index: index.add(["x"]), ValueError, "need names"),
        (lambda index: index.add(["x"], [1]), TypeError, "like 'a'"),
        (lambda index: index.add(["x", None], ["c", "d"]), TypeError, "position 1"),
        (lambda index: index.add("x", ["c"]), TypeError, "not one str"),
        (lambda index: index.remove(["a", "z"]), KeyError, "'z'"),
        (lambda index: index.remove("a"), TypeError, "must be a list"),
        (lambda index: index.text("a"), ValueError, "store_text"),
        (lambda index: index.search_many("pie"), TypeError, "not one str"),
        (lambda index: index.search("pie", mask=[True, True]), TypeError, "mask"),
    ],
)
def test_a_refused_call_changes_nothing(change, error, message):
    index = vsm.Index.build(["cherry pie", "plum pie"], names=["a", "b"])
    with pytest.raises(error, match=message):
        change(index)
    assert index.names == ["a", "b"]


def test_a_name_used_twice_is_named():
    with pytest.raises(ValueError, match="'a' is there twice"):
        vsm.Index.build(["x", "y"], names=["a", "a"])


@pytest.mark.parametrize(
    "query",
    [
        *("plum -jam", "-jam", 'plum -"red jam"', "+plum jam", "plum !jam", "plum-pie -jam"),
        *("plu*", "*lum", "p*m", "pl?m", "plum~", "plum~2", "plum^2 jam", '"plum jam"'),
        *("plum NOT jam", "plum AND jam", "plum OR jam"),
    ],
)
def test_an_operator_is_refused_and_not_dropped(query):
    index = vsm.Index.build(["plum pie", "plum jam"])
    for ask in (index.search, lambda q: index.search_many([q]), lambda q: index.explain(q, 0)):
        with pytest.raises(ValueError, match="no operators"):
            ask(query)


@pytest.mark.parametrize(
    "query",
    [
        *("plum-jam", "plum - jam", "plum -- jam", "plum at -5", "pre- and post-plum", "plum?"),
        *("plum 2*3", "A* plum", "C++ plum", "plum x^2", 'who wrote "plum jam"', "PLUM AND JAM"),
        *(
            "plum flow -dash experimental papers .",
            "Pflaumenmus und -kuchen, plum",
            "東京~大阪 plum",
        ),
        "a passage on plum -jam that goes on for more than ten words",
    ],
)
def test_punctuation_in_prose_is_no_operator(query):
    index = vsm.Index.build(["plum pie", "plum jam"])
    assert index.search(query) == index.search(index.tokenizer(query)) != []


def test_a_sign_that_the_tokenizer_keeps_is_no_operator():
    index = vsm.Index.build(["ls -l", "ls l"], tokenizer=str.split)
    assert [name for name, _ in index.search("-l")] == [0]
