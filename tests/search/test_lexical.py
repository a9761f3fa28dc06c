"""The kernels that invert, merge and search postings, against the definitions."""

import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_same, zipf_documents

import vsm
from vsm import reference

runs = st.tuples(
    st.sampled_from(["a", "b", "ab", "abcde", "abcdef", "é"]),
    st.sampled_from([1, 1, 2, 255, 256, 700]),
)
documents = st.lists(runs, max_size=4).map(lambda runs: [w for w, n in runs for _ in range(n)])
collections = st.lists(documents, min_size=1, max_size=20).filter(any)


@pytest.fixture(params=[0, math.inf], ids=["sweep", "prune"])
def either_search(request, tune):
    tune(SWEEP_COST=request.param)


def defined_scores(token_lists, query, ranking, **options):
    words, encoded = reference.encode(token_lists)
    counts = reference.term_document(encoded)
    asked = Counter(words.index(word) for word in query if word in words)
    if ranking == "bm25":
        rows = reference.bm25(counts, **options)
        return [sum(n * rows[i].get(w, 0) for w, n in asked.items()) for i in range(len(encoded))]
    df, rows = Counter(w for row in counts.values() for w in row), reference.tfidf(counts)
    vector = {w: math.log10(n + 1) * math.log10(len(encoded) / df[w]) for w, n in asked.items()}
    return [reference.cosine(vector, rows.get(i, {})) for i in range(len(encoded))]


def assert_best(hits, scores, k):
    best = sorted((score for score in scores if score > 0), reverse=True)[:k]
    assert [score for _, score in hits] == pytest.approx(best, rel=1e-12, abs=0)
    assert [scores[name] for name, _ in hits] == pytest.approx(best, rel=1e-12)
    assert hits == sorted(set(hits), key=lambda hit: (-hit[1], hit[0]))


@given(
    collections,
    documents,
    st.integers(0, 6),
    st.sampled_from([{"ranking": "tfidf"}, {"ranking": "bm25"}])
    | st.fixed_dictionaries(
        {"ranking": st.just("bm25"), "k1": st.sampled_from([0, 1e6]), "b": st.sampled_from([0, 1])}
    ),
)
def test_hits_are_the_best_by_definition(
    small_segments, every_vector_path, either_search, lists, query, k, options
):
    index = vsm.Index.build(vsm.Corpus.from_tokens(lists, n_jobs=1), n_jobs=1, **options)
    assert_best(index.search(query, k), defined_scores(lists, query, **options), k)


@settings(max_examples=settings().max_examples // 3)
@given(collections, st.integers(0, 20))
def test_inverted_and_merged_counts_are_those_of_the_corpus(n_jobs, tune, lists, cut):
    tune(GRAIN=300)
    corpus = vsm.Corpus.from_tokens(lists, n_jobs=1)
    index = vsm.Index.build(list(map(" ".join, lists[:cut])), n_jobs=n_jobs)
    index.add(list(map(" ".join, lists[cut:])))
    assert_same(index._snapshot.documents.counts(), vsm.term_document(corpus, dtype=np.int32))


@pytest.mark.parametrize("ranking", ["bm25", "tfidf"])
@pytest.mark.parametrize("k", [7, 700])
def test_no_hit_is_lost_among_many_windows_and_blocks(ranking, k, every_vector_path, either_search):
    lists = [list(map(str, words)) for words in zipf_documents(20_000, 12, 3000)]
    corpus = vsm.Corpus.from_tokens(lists)
    index, counts = vsm.Index.build(corpus, ranking=ranking), vsm.term_document(corpus)
    weights = (vsm.bm25(counts) if ranking == "bm25" else vsm.tfidf(counts)).values.tocsr()
    idf, lengths = vsm.Statistics.of(counts).idf, np.sqrt(weights.power(2).sum(axis=0))
    queries = [query for query in lists[:60] if query] + [["-1"], ["0", "-1", "1"]]
    for query, hits in zip(queries, index.search_many(queries, k), strict=True):
        words, asked = np.unique(list(map(corpus.vocabulary.index, query)), return_counts=True)
        if ranking == "bm25":
            scores = asked @ weights[words]
        else:
            vector = np.log10(asked + 1) * idf[words]
            scores = vector @ weights[words] / np.linalg.norm(vector) / np.maximum(lengths, 1e-9)
        assert_best(hits, scores.tolist(), k)


@pytest.mark.parametrize("ranking", ["bm25", "tfidf"])
def test_a_sweep_has_the_bits_of_pruning_after_changes_and_with_filters(
    ranking, every_vector_path, tune
):
    tune(SEGMENT_DOCUMENTS=2500)
    texts = [" ".join(f"w{abs(n)}" for n in words) for words in zipf_documents(6000, 30, 2000)]
    index = vsm.Index.build(texts, ranking=ranking)
    queries = [" ".join(texts[start : start + n]) for start in range(4) for n in (1, 3, 20)]
    tune(SWEEP_COST=0)
    index.search_many(queries)  # The bounds are made now, and the mean length then rises a little.
    index.add([" ".join(texts[:200])])
    index.remove(range(0, 6000, 7))
    for k, where in product([1, 10, 300, 10_000], [None, set(range(1, 6000, 21))]):
        tune(SWEEP_COST=math.inf)
        pruned = index.search_many(queries, k, where=where)
        tune(SWEEP_COST=0)
        assert any(pruned)
        assert index.search_many(queries, k, where=where) == pruned


@pytest.mark.parametrize("k", [3, 300])
def test_of_many_equal_scores_the_earliest_win(k, either_search):
    index = vsm.Index.build(["a b"] * 9000 + ["c"])
    assert [name for name, _ in index.search("b a", k)] == list(range(k))


def test_pruned_tokens_add_nothing_to_a_length():
    pruned = vsm.Corpus.from_texts(["a x a y", "a b", "b z"], min_count=2)
    clean = vsm.Index.build(["a a", "a b", "b"])
    assert vsm.Index.build(pruned).search("a b x") == clean.search("a b")
