import math
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import zipf_documents

import vsm
from vsm.search import best

WORDS = [f"{stem}{i}{end}" for i, stem in enumerate(["r", "naï", "猫"] * 30) for end in ("", "ing")]
DOCUMENTS = [[WORDS[word] for word in row] for row in zipf_documents(150, 14, len(WORDS), 0)]
QUERIES = [
    [WORDS[word] for word in row] for row in zipf_documents(12, 7, len(WORDS), 1) if len(row)
]


def build(documents, **options):
    return vsm.Index.build(vsm.Corpus.from_tokens(documents), ranking="best", **options)


def all_scores(index, query):
    hits = dict(index.search(query, len(index)))
    return np.array([hits.get(name, 0) for name in index.names])


def fragments(words):
    return [f" {word} "[i : i + 4] for word in words for i in range(max(len(word) - 1, 1))]


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-300)


def by_definition(documents, query, dim, k1, b):
    """Follow the formulas in the docstring of search/best.py, with dense arrays."""
    n, lengths = len(documents), np.array([len(document) for document in documents])
    halves = k1 * (1 - b + b * lengths / lengths.mean())
    query = [word for word in query if any(word in document for document in documents)]

    def table(cut):
        rows, asked = [Counter(cut(document)) for document in documents], Counter(cut(query))
        terms = sorted(set().union(*rows))
        counts = np.array([[row[term] for term in terms] for row in rows])
        df = (counts > 0).sum(axis=0)
        w = np.log(1 + (n - df + 0.5) / (df + 0.5)) * np.sqrt((counts.sum(axis=0) + 1) / (df + 0.5))
        return counts / halves[:, None], w, w * [math.sqrt(asked[term]) for term in terms]

    tables = [table(list), table(fragments)]

    def bm25(borrowing):
        total = 0
        for x, _, q in tables:
            *_, second, highest = sorted(x / (x + 1) @ q)
            raised = x + borrowing @ x
            total += 0.5 * (raised / (raised + 1) @ q) / (second or highest)
        return total

    x, w, q = tables[0]
    rows, k = unit(x / (x + 1) * w), min(2 * dim, np.count_nonzero(lengths) // 5)
    _, s, vt = np.linalg.svd(rows, full_matrices=False)
    axes = vt[:k].T * np.sqrt(1 - np.arange(k) / k)
    energy, vectors = (s[:k] ** 2).sum() / np.count_nonzero(lengths), unit(rows @ axes)
    latent = 8 * min(energy, 0.5) * np.maximum(vectors @ (unit(q) @ axes), 0)

    first = bm25(np.zeros((n, n))) + latent
    pool = [d for d in np.argsort(-first, kind="stable")[:100] if first[d] > 1e-6]
    similarity, borrowing = (
        np.sqrt(rows @ rows.T * np.maximum(vectors @ vectors.T, 0)),
        np.eye(n) * 0,
    )
    for d in pool:
        least = sorted(similarity[d, pool])[-11:][0]
        near = [e for e in pool if similarity[d, e] >= least - 1e-12]
        borrowing[d, near] = similarity[d, near] / similarity[d, near].sum()
    scores = bm25(borrowing) + latent
    trust = np.exp(8 * scores[pool])
    scores[pool] += similarity[np.ix_(pool, pool)] @ trust / trust.sum()
    return scores


@pytest.mark.parametrize(("dim", "k1", "b"), [(100, 1.5, 0.75), (4, 0.9, 0.4)])
def test_the_scores_follow_the_formulas(dim, k1, b):
    index = build(DOCUMENTS, dim=dim, k1=k1, b=b)
    for query in QUERIES[:5]:
        expected = by_definition(DOCUMENTS, [*query, "r0ings"], dim, k1, b)
        assert_allclose(all_scores(index, [*query, "r0ings"]), expected, atol=2e-3)


def test_a_word_matches_its_other_forms_without_a_stemmer():
    texts = ["Parlament", "Kirschkuchen", "des Parlaments", "Daten"]
    assert [n for n, _ in vsm.Index.build(texts, ranking="best").search("parlament")] == [0, 2]


def test_equal_documents_tie_and_the_earlier_wins():
    index = build(DOCUMENTS[:30] * 3)
    for query in QUERIES:
        scores = all_scores(index, query).reshape(3, -1)
        assert (scores == scores[0]).all()
    assert [name for name, _ in build([["a", "b"]] * 150).search(["a"], 150)] == list(range(150))


def test_neither_the_threads_nor_a_filter_change_a_score(tune):
    tune(GRAIN=64)
    whole = build(DOCUMENTS, n_jobs=1).search_many(QUERIES, 150, n_jobs=1)
    index, odd = build(DOCUMENTS, n_jobs=7), set(range(1, 150, 2))
    assert index.search_many(QUERIES, 150, n_jobs=7) == whole
    expected = [[hit for hit in hits if hit[0] in odd][:9] for hits in whole]
    assert index.search_many(QUERIES, 9, where=odd) == expected
    assert index.search_many(QUERIES, 9, where=range(1, 150, 2)) == expected
    assert index.similar(7, 20) == [hit for hit in index.search(DOCUMENTS[7], 21) if hit[0] != 7]


@pytest.mark.parametrize("limited", [False, True])
def test_shares_add_up_far_down_the_ranking_and_past_the_limits(monkeypatch, limited):
    if limited:
        for name, limit in {"FITTED_DOCUMENTS": 40, "FITTED_WORDS": 30, "SPELLED_WORDS": 2}.items():
            monkeypatch.setattr(best, f"_{name}", limit)
    index, query = build(DOCUMENTS), DOCUMENTS[3] + DOCUMENTS[4] + WORDS[-20:]
    hits = index.search(query, 150)
    assert len(hits) > 110
    for name, score in hits[::9]:
        shares = dict(index.explain(query, name))
        assert shares.keys() <= set(query)
        assert sum(shares.values()) == pytest.approx(score, abs=1e-9)


@pytest.mark.parametrize("k1", [0, 1.5])
@pytest.mark.parametrize(
    "documents",
    [
        [["x"]],
        [["x"], []],
        [["x", ""], ["\0"]],
        [["x" * 5000, "x"], ["\ud800"]],
        [["y"], ["x"]] * 9,
    ],
)
def test_tiny_and_odd_collections(documents, k1):
    index = build(documents, k1=k1, b=1)
    for word in {word for document in documents for word in document}:
        name, score = index.search([word])[0]
        assert word in documents[name]
        assert index.explain([word], name) == [(word, pytest.approx(score))]
