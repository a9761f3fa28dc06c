import pickle
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from stored_objects import OTHER_LIBRARIES

import vsm

TOPICS, SIZE = 8, 25
HALVES = ["a", "b"] * 1200


def topical(n=2400, length=10, seed=0):
    """Documents that each draw on one topic. The word "3_7" is the eighth of topic 3."""
    random = np.random.default_rng(seed)
    return [
        [f"{topic}_{i}" for i in random.integers(SIZE, size=length)]
        for topic in random.integers(TOPICS, size=n)
    ]


def run(documents, by=HALVES, **options):
    return vsm.change(vsm.Corpus.from_tokens(documents), by, **options)


def shifted():
    """In group b, "0_0" also takes the place of "1_0"."""
    return [
        ["0_0" if key == "b" and word == "1_0" else word for word in document]
        for document, key in zip(topical(), HALVES, strict=True)
    ]


@cache
def planted():
    return run(shifted())


def p_values(result):
    return np.array([result.p_value(word) for word in result.words])


def test_a_planted_shift_comes_first_with_the_least_p_value():
    assert planted().top(1)[0][0] == "0_0"
    assert planted().p_value("0_0") == 1 / 201
    assert "1_0" not in planted()
    assert planted().top(10**6) == [(word, planted().score(word)) for word in planted().words]


@cache
def graded():
    """In group b, a share of some words' tokens trade places with those of the next topic."""
    random = np.random.default_rng(2)
    shares = {f"{topic}_{i}": (i + 1) / 5 for topic in (0, 2, 4) for i in range(5)}
    documents = topical()
    for document in documents[1::2]:
        for place, word in enumerate(document):
            source = f"{int(word[0]) // 2 * 2}{word[1:]}"
            if random.random() < shares.get(source, 0):
                document[place] = f"{int(word[0]) ^ 1}{word[1:]}"
    # The words of topic 4 are made rare.
    rare = {word for word in shares if word[0] == "4"}
    documents = [[w for w in d if w not in rare or random.random() < 0.4] for d in documents]
    return run(documents, min_count=5), shares


def test_the_distance_follows_the_size_of_a_shift():
    result, shares = graded()
    distances = [result.distance(word) for word in shares]
    assert scipy.stats.spearmanr(distances, list(shares.values()))[0] > 0.8
    assert max(result.distance(f"7_{i}") for i in range(SIZE)) < 0.02


def test_words_that_pass_come_first_by_distance_and_the_others_by_score():
    frame = graded()[0].to_pandas()
    n_passed = (frame.q_value < 0.05).sum()
    passed, others = frame[:n_passed], frame[n_passed:]
    assert (passed.q_value < 0.05).all()
    assert passed.distance.is_monotonic_decreasing
    assert not passed.score.is_monotonic_decreasing
    assert others.score.is_monotonic_decreasing


def test_a_small_sample_does_not_inflate_the_distance():
    random = np.random.default_rng(3)
    documents = topical()
    for document in documents:  # Each of these words has about 12 uses in a group, in any topic.
        document[5] = f"rare{random.integers(100)}"
    result = run(documents, min_count=5)
    assert np.median([result.distance(word) for word in result.words if word[0] == "r"]) < 0.1


def test_a_drift_of_the_whole_corpus_is_not_a_words_change():
    # Group b is smaller, and mostly about two topics. "the" goes with every topic.
    early = topical()
    late = [d for i, d in enumerate(topical(seed=1)) if d[0][0] in "01" or i % 5 == 0]
    documents = [[*document[:5], "the", *document[5:]] for document in early + late]
    result = run(documents, [0] * len(early) + [1] * len(late), min_count=5)
    assert result.q_value("the") < 0.05
    assert result.to_pandas().distance.max() < 0.1


def test_a_word_in_one_document_of_a_group_has_no_distance():
    result = run([["w", "x"] * 20] + [["u", "v"]] * 20 + [["w", "y"]] * 20, [0] * 21 + [1] * 20)
    assert result.distance("w") == 0


def test_one_change_among_many_words_passes_despite_the_bound_on_p_values():
    plain = scipy.stats.false_discovery_control(p_values(planted()))
    found = planted().to_pandas().q_value.to_numpy()
    assert plain[0] > 0.05
    assert found[0] == 1 / 201
    within_reach = p_values(planted()) > 1 / 201
    assert found[within_reach] == pytest.approx(plain[within_reach])


@pytest.mark.parametrize("share", [0.5, 0.15])
@pytest.mark.parametrize("shape", [(2400, 10), (160, 150)], ids=["short", "long and bursty"])
def test_a_random_split_gives_uniform_p_values(shape, share):
    corpus, random = vsm.Corpus.from_tokens(topical(*shape)), np.random.default_rng(1)
    results = [vsm.change(corpus, random.random(shape[0]) < share, min_count=5) for _ in range(4)]
    found = np.concatenate(list(map(p_values, results)))
    assert (found < 0.05).mean() < 0.08
    assert min(result.q_value(word) for result in results for word in result.words) >= 0.05
    assert 0.35 < (found < 0.5).mean() < 0.6


def test_p_values_are_those_of_shuffling_whole_documents():
    # Only the true split and its mirror image keep the two senses apart, however long they are.
    documents = [["w", "x", "y"] * 20] * 3 + [["w", "u", "v"] * 20] * 5
    result = run(documents, [0] * 3 + [1] * 5, permutations=5000)
    assert result.p_value("w") == pytest.approx(1 / len([*combinations(range(8), 3)]), abs=0.005)


@pytest.mark.parametrize("way", ["new documents", "copies"])
def test_a_word_that_only_becomes_commoner_has_not_changed(way):
    documents, words = topical(), [f"{topic}_3" for topic in range(TOPICS)]
    source = topical(seed=1) if way == "new documents" else documents[1::2] * 9
    more = [document for document in source if set(document) & set(words)]
    result = run(documents + more, HALVES + ["b"] * len(more), words=words)
    assert abs(np.mean([score for _, score in result.top()])) < 1
    assert np.median(p_values(result)) > 0.15


def test_groups_with_the_same_documents_have_not_changed():
    result = run(topical(1200) * 2, ["a"] * 1200 + ["b"] * 1200)
    assert (p_values(result) < 0.05).mean() < 0.1


def test_contexts_that_are_used_alike_are_still_told_apart():
    result = run([["bank", "river"]] * 30 + [["bank", "money"]] * 30, [0] * 30 + [1] * 30)
    assert result.p_value("bank") == 1 / 201


def test_a_word_with_one_context_scores_zero():
    result = run([["a", "b"]] * 90 + [["c", "d"]] * 9, [0] * 20 + [1] * 79)
    assert (result.top(), p_values(result).tolist()) == ([("a", 0), ("b", 0)], [1, 1])


def test_a_slight_change_in_a_common_word_does_not_outrank_a_large_one():
    documents = shifted()
    for i, document in enumerate(documents := documents * 4):
        # "the" is in most documents, but in group b it avoids two topics. No two are equal.
        keeps = i % 2 == 0 or document[0][0] not in "67"
        documents[i] = [*document[:5], *["the"] * keeps, *document[5:], f"end{i // 2400}"]
    for i in range(2400, len(documents)):
        documents[i] = [word for word in documents[i] if word != "0_0"]
    result = run(documents, HALVES * 4, words=["the", "0_0"])
    assert result.p_value("the") == 1 / 201
    assert result.score("0_0") > result.score("the")


def test_threads_ranges_and_batches_change_nothing(n_jobs, tune):
    documents, options = topical(120, 6), {"min_count": 1, "permutations": 20}
    tune(GRAIN=256)
    expected = run(documents, HALVES[:120], n_jobs=1, **options)
    found = run(documents, HALVES[:120], n_jobs=n_jobs, **options)
    assert found.to_pandas().equals(expected.to_pandas())
    tune(SPLIT_BYTES=1)
    batched = run(documents, HALVES[:120], n_jobs=n_jobs, **options)
    for word, score in expected.top(999):
        assert batched.score(word) == pytest.approx(score, abs=1e-6)
        assert batched.p_value(word) == expected.p_value(word)


def test_chosen_words_keep_their_results_and_the_seed_changes_them():
    result = run(shifted(), words=np.array(["5_5", "0_0", "5_5"]))
    assert result.top() == [(word, planted().score(word)) for word in ("0_0", "5_5")]
    assert result.distance("0_0") == planted().distance("0_0")
    assert run(shifted(), words=["5_5"], seed=1).score("5_5") != result.score("5_5")
    with pytest.raises(KeyError, match="'2_2' was not scored"):
        result.p_value("2_2")


def test_explain_gives_the_log_likelihood_of_window_counts():
    found = gained, lost = planted().explain("0_0", 3)
    assert (found.gained, found.lost) == (gained, lost)
    assert [word[0] for word, _ in gained + lost] == list("111000")
    corpus = vsm.Corpus.from_tokens(shifted())
    rows = [vsm.word_word(corpus.select([key == k for key in HALVES]), 5) for k in "ab"]
    totals = np.array([m.row_totals[m.rows.index("0_0")] - m["0_0", "0_0"] for m in rows])
    for verb, word, score, *counts in found.table:
        assert counts == [m["0_0", word] for m in rows]
        test = scipy.stats.chi2_contingency([counts, totals - counts], False, "log-likelihood")
        assert score == pytest.approx(test.statistic * (1 if verb == "gained" else -1))


def test_reversing_swaps_gained_and_lost():
    result = planted().reversed()
    assert (result.groups, result.top()) == (("b", "a"), planted().top())
    assert result.explain("0_0").lost == [(w, -g) for w, g in planted().explain("0_0").gained]


def test_results_are_tables_and_survive_pickling():
    texts = ["<b> x"] * 20 + ["<b> y z"] * 25
    corpus = vsm.Corpus.from_texts(texts, tokenizer=str.split, metadata={"y": [1] * 20 + [2] * 25})
    result = pickle.loads(pickle.dumps(vsm.change(corpus, "y")))
    frame = result.to_pandas()
    assert list(frame) == [*repr(result).replace("in ", "in_").split()[:5], "in 1", "in 2"]
    row = ["<b>", result.distance("<b>"), 1 / 201, result.score("<b>"), 1 / 201, 20, 25]
    assert frame.to_numpy().tolist() == [row]
    explained = pickle.loads(pickle.dumps(result.explain("<b>")))
    assert explained.to_pandas()["context"].tolist() == ["y", "z", "x"]
    assert all("&lt;b&gt;" in table._repr_html_() for table in (result, explained))


def test_words_are_tokenized_as_the_corpus_was():
    corpus = vsm.Corpus.from_texts(["Bank river"] * 20 + ["Bank money"] * 20)
    assert vsm.change(corpus, [0] * 20 + [1] * 20, words=["BANK"]).p_value("Bank") < 0.01


def test_too_few_documents_are_warned_of():
    with pytest.warns(UserWarning, match="groups of 1 and 1 documents are too few"):
        result = run([["w", "x"] * 20, ["w", "y"] * 20], [0, 1])
    assert (result.p_value("w"), result.score("w")) == (1, 0)


@pytest.mark.parametrize(
    ("by", "options", "error", "message"),
    [
        ("aaaa", {}, KeyError, "aaaa"),
        (list("aaaa"), {}, ValueError, "only one group: 'a'"),
        (list("abcc"), {}, ValueError, "3 groups: 'a', 'b', 'c'"),
        (list("aaab"), {}, ValueError, "the group 'b' is empty"),
        (["a", None, "b", "b"], {}, ValueError, "missing for document 1"),
        (list("ab"), {}, ValueError, "2 keys for 4 documents"),
        (list("abab"), {}, ValueError, "no word occurs min_count=20 times in both groups"),
        (list("abab"), {"words": ["cherri"]}, KeyError, "'cherri'; did you mean 'cherry'"),
        (list("abab"), {"words": ["pie"]}, ValueError, "'pie' .* 2 in 'a' and 0 in 'b'"),
        (list("abab"), {"words": "pie"}, TypeError, "words must be a list"),
        (list("abab"), {"words": []}, ValueError, "words is empty"),
        (list("abab"), {"window": 0}, ValueError, "window must be at least 1"),
        (list("abab"), {"permutations": 10**9}, ValueError, "permutations must be at most"),
    ],
)
def test_bad_input_is_named(by, options, error, message):
    with pytest.raises(error, match=message):
        run([["cherry", "pie"], ["cherry"], ["pie"], []], by, **options)


def test_a_word_without_a_result_is_named():
    with pytest.raises(KeyError, match="'1_0' is too rare to score"):
        planted().explain("1_0")
    with pytest.raises(KeyError, match="unknown label 'zebra'"):
        planted().p_value("zebra")


def test_a_pickle_has_only_the_scored_words_and_their_contexts():
    texts = ["cat ate mouse"] * 20 + ["zebra merger"] + ["click mouse"] * 20
    corpus = vsm.Corpus.from_texts(texts, names=[f"hush{i}" for i in range(41)])
    result = vsm.change(corpus, [1950] * 21 + [2000] * 20)
    data = pickle.dumps(result)
    assert b"zebra" not in data
    assert b"hush" not in data
    restored = pickle.loads(data)
    assert [row[1:2] + row[3:] for row in restored.explain("Mouse").table] == [
        ("click", 0, 20),
        ("ate", 20, 0),
        ("cat", 20, 0),
    ]
    assert restored.to_pandas().equals(result.to_pandas())


@pytest.mark.filterwarnings(OTHER_LIBRARIES)
@pytest.mark.parametrize("method", ["distance", "q_value"])
def test_a_pickle_from_an_older_release_says_what_it_lacks(method):
    old = pickle.loads(
        (Path(__file__).parents[1] / "fixtures/v2/pickles/change.pickle").read_bytes()
    )
    for result in (old, pickle.loads(pickle.dumps(old))):
        assert list(result.to_pandas()) == ["word", "score", "p_value", "in 1", "in 2"]
        with pytest.raises(ValueError, match=r"an older vsm .* run change again"):
            getattr(result, method)("mouse")
