"""Published figures. The tf-idf and PPMI tables are Jurafsky and Martin's."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import dense

import vsm

PLAYS = ["As You Like It", "Twelfth Night", "Julius Caesar", "Henry V"]
SHAKESPEARE = vsm.Matrix(
    [[1, 0, 7, 13], [114, 80, 62, 89], [36, 58, 1, 4], [20, 15, 2, 3]],
    ["battle", "good", "fool", "wit"],
    PLAYS,
)
ALL_PLAYS = vsm.Statistics([21, 37, 36, 34], 37)
WIKIPEDIA = vsm.Matrix(
    [[2, 8, 9, 442, 25], [0, 0, 1, 60, 19], [1670, 1683, 85, 5, 4], [3325, 3982, 378, 5, 13]],
    ["cherry", "strawberry", "digital", "information"],
    ["computer", "data", "result", "pie", "sugar"],
)
WORDS = ["I", "enjoy", "driving", "like", "banana", "reading", "."]


@pytest.fixture
def sentences():
    texts = ["I enjoy driving.", "I like banana.", "I like reading."]
    tokenizer = vsm.Tokenizer(lowercase=False, punctuation=True)
    return vsm.Corpus.from_texts(texts, tokenizer=tokenizer, vocabulary=WORDS)


def test_idf_of_the_plays():
    assert ALL_PLAYS.idf.round(3).tolist() == [0.246, 0, 0.012, 0.037]


def test_tfidf_of_the_plays():
    weights = dense(vsm.tfidf(SHAKESPEARE, statistics=ALL_PLAYS, words="rows"))
    assert [[float(f"{x:.2g}") for x in row] for row in weights] == [
        [0.074, 0, 0.22, 0.28],
        [0, 0, 0, 0],
        [0.019, 0.021, 0.0036, 0.0083],
        [0.049, 0.044, 0.018, 0.022],
    ]


def test_fool_is_nearest_to_wit():
    assert vsm.Vectors(SHAKESPEARE).most_similar("fool")[0][0] == "wit"


def test_totals_of_the_contexts_table():
    assert (WIKIPEDIA.total, WIKIPEDIA.row_totals[3], WIKIPEDIA.column_totals[1]) == (
        11716,
        7703,
        5673,
    )


def test_ppmi_of_the_contexts_table():
    assert dense(vsm.ppmi(WIKIPEDIA)).round(2).tolist() == [
        [0, 0, 0, 4.38, 3.30],
        [0, 0, 0, 4.10, 5.51],
        [0.18, 0.01, 0, 0, 0],
        [0.02, 0.09, 0.28, 0, 0],
    ]
    assert round(vsm.pmi(WIKIPEDIA)["cherry", "computer"], 1) == -6.7


def test_cosines_of_raw_counts():
    vectors = vsm.Vectors(WIKIPEDIA.select(columns=["pie", "data", "computer"]))
    assert round(vectors.similarity("digital", "information"), 3) == 0.996
    assert round(vectors.similarity("cherry", "information"), 4) == 0.0178


def test_an_unknown_green_is_nearest_to_the_greens():
    texts = [
        "fry ongchoi with garlic",
        "steamed ongchoi over rice",
        "salty ongchoi leaves",
        "fry spinach with garlic",
        "steamed spinach over rice",
        "tender spinach leaves",
        "wilt chard with garlic",
        "salty chard leaves",
        "boiled chard over rice",
        "reboot the server with care",
        "the laptop sends data over wires",
        "the server stores data",
    ]
    weights = vsm.ppmi(vsm.word_word(vsm.Corpus.from_texts(texts), window=2))
    assert {word for word, _ in vsm.Vectors(weights).most_similar("ongchoi", topn=2)} == {
        "spinach",
        "chard",
    }


def test_one_hot_vectors_are_orthogonal(sentences):
    vectors = [sentences.vocabulary.one_hot(word) for word in WORDS]
    assert all(vector.sum() == 1 for vector in vectors)
    assert all(a @ b == 0 for a, b in combinations(vectors, 2))


def test_word_word_counts_of_three_sentences(sentences):
    assert dense(vsm.word_word(sentences, window=1)).tolist() == [
        [0, 1, 0, 2, 0, 0, 0],
        [1, 0, 1, 0, 0, 0, 0],
        [0, 1, 0, 0, 0, 0, 1],
        [2, 0, 0, 0, 1, 1, 0],
        [0, 0, 0, 1, 0, 0, 1],
        [0, 0, 0, 1, 0, 0, 1],
        [0, 0, 1, 0, 1, 1, 0],
    ]


@pytest.mark.parametrize("solver", ["auto", "krylov"])
def test_singular_values_and_energy(sentences, solver):
    counts = vsm.word_word(sentences, window=1)
    d = vsm.svd(counts, solver=solver)
    assert d.s.round(5).tolist() == [2.80252, 2.80252, 1.41421, 1.41421, 1.07047, 1.07047, 0]
    assert np.square(d.s).sum() == pytest.approx(22)
    assert d.energy.round(6).tolist() == [0.357005, 0.714009, 0.804918, 0.895827, 0.947914, 1, 1]
    assert len(vsm.svd(counts, energy=0.9, solver=solver).s) == 5
    assert d.vectors().similarity("banana", "reading") == 1


def test_svd_of_the_first_four_columns(sentences):
    d = vsm.svd(vsm.word_word(sentences, window=1).select(columns=WORDS[:4]))
    assert d.s.round(5).tolist() == [2.61313, 2.30278, 1.30278, 1.08239]
    first = d.vectors(power=0).values[:, 0]
    assert_allclose(abs(first), [0.853553, 0, 0.146447, 0, 0.353553, 0.353553, 0], atol=5e-7)
