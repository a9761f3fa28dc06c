import pickle

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import vsm

WORDS = ["the", "cherry", "government", "receive", "Paris", "paris", "bicycle"]
COUNTS = np.array([90_000, 40, 30, 20, 10, 5, 5])
VALUES = np.random.default_rng(0).normal(1, 1, (len(WORDS), 5))
VECTORS = vsm.Vectors(VALUES, vsm.Vocabulary(WORDS, COUNTS))


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


@pytest.mark.parametrize(
    ("vectors", "counts"), [(VECTORS, COUNTS), (vsm.Vectors(VALUES, WORDS), 1 / np.arange(1, 8))]
)
def test_a_text_is_the_weighted_sum_of_its_whitened_words(vectors, counts):
    frequencies = counts / counts.sum()
    weights = 3e-4 / (3e-4 + frequencies)
    shares = 7 / 107 * frequencies * weights / (frequencies @ weights)
    centred = unit(VALUES) - shares @ unit(VALUES)
    covariance = centred.T @ np.diag(shares) @ centred + 100 / 107 * np.eye(5) / 5
    words = weights[:, None] * unit(centred @ np.linalg.inv(scipy.linalg.sqrtm(covariance)))
    rows = vectors.encode(["The cherry, the Paris", "paris"])
    assert rows.dtype == np.float32
    assert_allclose(rows, unit(np.array([[2, 1, 0, 0, 1, 0, 0], np.eye(7)[5]]) @ words), atol=1e-6)


@pytest.mark.parametrize(
    ("typed", "word"), [("goverment", "government"), ("Bicycles", "bicycle"), ("chery", "cherry")]
)
def test_a_misspelt_word_has_the_vector_of_the_right_one(typed, word):
    assert_allclose(*VECTORS.encode([typed, word]), atol=1e-3)
    assert typed not in VECTORS


def test_a_text_with_nothing_known_gets_zeros():
    assert not VECTORS.encode(["", "?!", "xqzw jjj"]).any()
    assert not VECTORS.encode([""]).any()
    assert VECTORS.encode([]).shape == (0, 5)


def test_a_row_depends_neither_on_the_other_texts_nor_on_the_threads(n_jobs):
    texts = ["receive the chery", "bicycle bicycle goverment the", "", "the paris cherry zzz"]
    alone = [VECTORS.encode([text], n_jobs=1)[0] for text in texts]
    assert_array_equal(VECTORS.encode(iter(texts), n_jobs=n_jobs), alone)
    assert_array_equal(pickle.loads(pickle.dumps(VECTORS)).encode(texts[::-1]), alone[::-1])


def test_texts_are_split_as_the_vectors_own_text_was():
    texts = ["the cherries ripened", "plums ripen slowly", "big data"]
    tokenizer = vsm.Tokenizer(stop_words="english", stemmer="english")
    stemmed = vsm.embed(texts, min_count=1, tokenizer=tokenizer)
    assert_array_equal(stemmed.encode(["The Cherry"]), stemmed.encode([["cherri"]]))
    split = vsm.embed(texts, min_count=1, tokenizer=str.split)
    assert split.encode([["plums"]]).any()
    with pytest.raises(ValueError, match="pass lists of its tokens"):
        split.encode(["plums"])


@pytest.mark.parametrize(
    ("vectors", "texts", "error", "message"),
    [
        (VECTORS, "cherry", TypeError, "not one str"),
        (VECTORS, ["cherry", None], TypeError, "position 1"),
        (vsm.Vectors(VALUES), ["cherry"], ValueError, "dense vectors of words"),
        (vsm.Vectors(vsm.Matrix(VALUES, WORDS)), ["cherry"], ValueError, "dense vectors of words"),
    ],
)
def test_bad_input(vectors, texts, error, message):
    with pytest.raises(error, match=message):
        vectors.encode(texts)
