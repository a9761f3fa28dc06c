import math
import pickle
import tracemalloc
from collections import Counter

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import vsm
from vsm._support import tuning

DOCUMENTS = st.lists(st.lists(st.sampled_from("abcde?"), max_size=12), min_size=1, max_size=12)
WORDS = list("abcde")  # so that "?" is outside the vocabulary


def bursty(random, lengths, n_words=3000):
    """Return documents that each have their own rates of words, with Zipf's law as the mean."""
    means = 1 / np.arange(1, n_words + 1)
    rates = random.gamma(0.3, means, (len(lengths), n_words))
    pairs = zip(lengths, rates, strict=True)
    return vsm.Corpus.from_ids([random.choice(n_words, n, p=p / p.sum()) for n, p in pairs])


@given(DOCUMENTS, st.integers(1, 3), st.integers(0, 3))
def test_frequencies_follow_their_definitions(documents, n, min_count):
    corpus = vsm.Corpus.from_tokens(documents, vocabulary=WORDS)
    counts = [Counter(" ".join(d[i : i + n]) for i in range(len(d) - n + 1)) for d in documents]
    n_tokens, expected = sum(map(len, documents)), {}
    for word, total in sum(counts, Counter()).items():
        if "?" not in word and total >= min_count:
            pairs = zip(counts, documents, strict=True)
            dp = sum(abs(c[word] / total - len(d) / n_tokens) for c, d in pairs) / 2
            row = total, 1e6 * total / n_tokens, sum(word in c for c in counts), dp
            expected[word] = pytest.approx(row, rel=1e-12, abs=1e-12)
    rows = vsm.frequencies(corpus, n=n, min_count=min_count)
    assert {row.word: row[1:] for row in rows} == expected
    assert [row.count for row in rows] == sorted((row.count for row in rows), reverse=True)


@pytest.mark.parametrize(
    ("lengths", "counts", "dp"),
    [
        ([200, 200, 200], [3, 3, 3], 0),
        ([200, 200, 200], [9, 0, 0], 2 / 3),
        ([100, 100, 9800], [98, 1, 1], 0.97),
        ([100, 100, 9800], [0, 0, 100], 0.02),
        ([9, 10, 10, 10, 11], [1, 2, 3, 4, 5], 0.18),
    ],
)
def test_dispersion_in_the_examples_of_gries(lengths, counts, dp):
    """The first four are from his paper of 2008, and the last from his chapter of 2020."""
    texts = ["a " * count + "x " * (n - count) for n, count in zip(lengths, counts, strict=True)]
    rows = vsm.frequencies(vsm.Corpus.from_texts(texts))
    assert {row.word: row.dispersion for row in rows}["a"] == pytest.approx(dp)


def test_log_likelihood_in_the_example_of_dunning():
    """The table of "the swiss" in his paper of 1993 gives 270.72."""
    corpus = vsm.Corpus.from_texts(["swiss " * 110 + "x " * 2442, "swiss " * 111 + "x " * 29114])
    assert round(vsm.keywords(corpus, ["the", "z"])[0].log_likelihood, 2) == 270.72


def test_ids_without_words_are_listed():
    corpus = vsm.Corpus.from_ids([[0, 1, 1, 1]])
    assert (vsm.frequencies(corpus)[0].word, vsm.frequencies(corpus, n=2)[0].word) == (1, "1 1")


def test_a_list_is_a_sequence_and_a_table():
    rows = vsm.frequencies(vsm.Corpus.from_texts(["<b> " * 2, " ".join(map(str, range(5000)))]))
    listed = list(rows)
    assert (len(rows), rows[0].word, rows[-1]) == (5001, "b", listed[-1])
    assert rows[::-7] == listed[::-7]
    assert rows.to_pandas().to_dict("records") == [row._asdict() for row in listed]
    assert repr(rows).endswith("[the first 100 of 5,001 rows]")
    assert rows[:3]._repr_html_().count("<tr>") == 4
    assert repr(rows[:0]).split() == list(rows.columns)
    with pytest.raises(IndexError):
        rows[5001]


def test_pickles_name_no_class_and_hold_no_word_of_other_documents():
    corpus = vsm.Corpus.from_texts(["a b"] * 4 + ["a c"] * 4 + ["secret"]).select(range(8))
    for rows in vsm.frequencies(corpus), vsm.keywords(corpus, [0] * 4 + [1] * 4, min_count=0):
        data = pickle.dumps([rows, rows[0]])
        assert pickle.loads(data) == [rows, rows[0]]
        assert b"word_lists" not in data
        assert b"secret" not in data


@given(st.lists(st.lists(st.sampled_from("abcde?"), max_size=30), min_size=2, max_size=6))
def test_keywords_follow_their_definitions(more):
    documents = [list("ab"), list("aac"), list("d"), list("bbbbe")] * 3 + more
    corpus = vsm.Corpus.from_tokens(documents, vocabulary=WORDS)
    by = np.arange(len(documents)) % 3
    rows, table = vsm.keywords(corpus, by, min_count=1), vsm.term_document(corpus, by).T
    assert len(rows) == 3 * len(WORDS)
    lengths = np.array([len(d) - d.count("?") for d in documents])
    for row in rows:
        cell = row.group, row.word
        assert row.count == table[cell]
        assert row.log_likelihood == vsm.association(table)[cell]
        assert row.log_ratio == vsm.association(table, "log-ratio")[cell]
        counts = np.array([d.count(row.word) for d in documents])
        assert row.p_value == pytest.approx(p_value(counts, lengths, by == row.group))
    for group in range(3):
        p_values, q_values = zip(*(row[-2:] for row in rows if row.group == group), strict=True)
        assert q_values == pytest.approx(scipy.stats.false_discovery_control(p_values))


def p_value(counts, lengths, inside):
    """Follow docs/formulas.md, with a residual for every document."""
    rate, shares = counts.sum() / lengths.sum(), lengths / lengths.sum()
    r, s, shrinkage = counts - rate * lengths, shares[inside].sum(), 1 - (shares**2).sum()
    squares = max((r**2).sum(), shrinkage * counts.sum() * (1 - rate))
    toward = r if counts[inside].sum() > s * counts.sum() else -r
    chance, t = min(s, 1 - s), (shares[inside] ** 2).sum() / (shares**2).sum()
    skew = (np.where(toward > 0, 1 - s, s) * abs(r) ** 3).sum() / squares
    step = max(skew, chance) / (1 - chance)
    variance = max(x * (1 - s) ** 2 + (1 - x) * s**2 for x in (s, t)) * squares / shrinkage
    trials = variance / (s * (1 - s) * step**2)
    hits = chance * trials + abs(r[inside].sum()) / step
    return min(1, 2 * scipy.stats.beta.cdf(chance, hits, max(trials - hits, 0) + 1))


@pytest.mark.parametrize("n_inside", [4, 20, 100])
def test_random_groups_of_bursty_and_unequal_documents_have_few_keywords(n_inside):
    random = np.random.default_rng(0)
    corpus = bursty(random, random.lognormal(6, 1.5, 200).astype(int) + 1)
    splits = [vsm.keywords(corpus, random.permutation(200) < n_inside) for _ in range(20)]
    p_values = np.array([rows.to_pandas().p_value for rows in splits])
    assert (p_values < 0.05).mean(axis=1).max() <= 0.06
    assert (p_values < 0.001).mean() <= 0.001


def test_short_documents_against_long_ones_have_few_keywords():
    corpus = bursty(np.random.default_rng(0), [50] * 400 + [5000] * 20)
    rows = vsm.keywords(corpus, [0] * 400 + [1] * 20).to_pandas()
    assert (rows.p_value < 0.05).mean() <= 0.06
    assert (rows.p_value < 0.01).mean() <= 0.01


def test_a_word_of_the_whole_group_comes_before_a_name_in_one_document():
    ours, others = ["the " * 50 + "upon " * 3] * 20, ["the " * 50 + "on " * 3] * 60
    ours[0] += "emma " * 100
    rows = vsm.keywords(vsm.Corpus.from_texts(ours + others), [0] * 20 + [1] * 60)
    first, name, last = rows[0], rows[1], rows[3]
    assert (first.word, name.word, last.word, last.count) == ("upon", "emma", "on", 0)
    assert name.log_likelihood > first.log_likelihood
    assert max(first.q_value, last.q_value) < 0.001
    assert name.p_value > 0.2


@pytest.mark.parametrize(("n_inside", "n_outside", "n_with"), [(50, 50, 8), (10, 990, 3)])
def test_p_is_near_the_binomial_for_a_word_that_occurs_in_equal_bursts(n_inside, n_outside, n_with):
    n = n_inside + n_outside
    texts = ["a " * 10 + "x " * 90] * n_with + ["x " * 100] * (n - n_with)
    best = vsm.keywords(vsm.Corpus.from_texts(texts), np.arange(n) >= n_inside)[0]
    assert 1 / 3 < best.p_value / (2 * (n_inside / n) ** n_with) < 10


def test_too_few_documents_give_no_p_value_and_the_table_says_so():
    corpus = vsm.Corpus.from_texts(["a b"] * 3 + [""] + ["a c"] * 4 + ["a d"] * 4 + [""])
    rows = vsm.keywords(corpus, iter("xxxxyyyyzzzz-"), min_count=1)
    assert [(row.group, math.isnan(row.q_value)) for row in rows[::4]] == [
        ("x", True),
        ("y", False),
        ("z", False),
    ]
    assert rows[0].word == "b"
    assert "too few documents" in repr(rows)
    assert "too few documents" not in repr(rows[4:])


def test_the_only_word_of_a_corpus_is_no_keyword():
    rows = vsm.keywords(vsm.Corpus.from_texts(["a", "a a a"] * 5), [0] * 5 + [1] * 5)
    assert [row.p_value for row in rows] == [1, 1]


def test_threads_and_ranges_change_nothing(monkeypatch):
    corpus, by = bursty(np.random.default_rng(0), [300] * 30), np.arange(30) % 3
    expected = vsm.frequencies(corpus, n=2, n_jobs=1), vsm.keywords(corpus, by, n_jobs=1)
    monkeypatch.setattr(tuning, "GRAIN", 500)
    assert (vsm.frequencies(corpus, n=2, n_jobs=3), vsm.keywords(corpus, by, n_jobs=3)) == expected


def test_many_groups_take_little_more_memory_than_the_result():
    corpus, by = bursty(np.random.default_rng(0), [100] * 800), np.arange(800) % 200
    vsm.keywords(corpus, by % 2)  # Imports take memory too.
    tracemalloc.start()
    rows = vsm.keywords(corpus, by)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * rows._records.nbytes


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda corpus: vsm.frequencies(corpus, n=0), "n must"),
        (lambda corpus: vsm.keywords(corpus, [1, 1]), "two groups"),
        (lambda corpus: vsm.keywords(corpus, [1]), "1 keys for 2 documents"),
        (lambda corpus: vsm.keywords(corpus, [1, 2]), "min_count=5 removes every word"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(vsm.Corpus.from_texts(["a b", "a"]))
