import pickle

import numpy as np
import pytest
import scipy.sparse
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st
from support import arrays, as_dicts

import vsm
from vsm import Vectors, reference

layouts = st.sampled_from([np.array, np.float32, scipy.sparse.csr_array, scipy.sparse.csc_array])
signed = arrays(values=(0, 0, 1, 2, -1, 0.5))
FRUIT = Vectors([[1, 0], [1, 1], [0, 1], [0, 0], [2, 2]], ["cherry", "plum", "fig", "void", "pear"])


@given(signed, layouts)
def test_neighbours_have_the_cosines_of_the_reference(array, layout):
    rows, vectors = as_dicts(array), Vectors(layout(array))
    found = vectors.most_similar(0, topn=99)
    assert dict(found) == pytest.approx({i: reference.cosine(rows[0], rows[i]) for i in rows if i})
    assert found == sorted(found, key=lambda pair: (-pair[1], pair[0]))
    assert vectors.most_similar(0, topn=2) == found[:2]
    assert all(vectors.similarity(0, i) == pytest.approx(score) for i, score in found)


@given(signed)
def test_shares_add_up_to_the_cosine(array):
    rows, last = as_dicts(array), len(array) - 1
    shares = Vectors(scipy.sparse.csr_array(array)).explain(0, last)
    assert {context for context, _ in shares} == rows[0].keys() & rows[last].keys()
    assert sum(share for _, share in shares) == pytest.approx(reference.cosine(rows[0], rows[last]))
    assert shares == sorted(shares, key=lambda pair: -pair[1])


def test_ties_go_by_position():
    assert [word for word, _ in FRUIT.most_similar("cherry")] == ["plum", "pear", "fig", "void"]
    assert FRUIT.most_similar("void", topn=2) == [("cherry", 0), ("plum", 0)]


def test_a_query_may_mix_words_and_vectors():
    assert FRUIT.most_similar(["cherry", "fig"], topn=1) == [("plum", 1)]
    assert FRUIT.most_similar([0.0, 3.0], topn=1) == [("fig", 1)]
    assert FRUIT.most_similar(np.array([1, 1]), "fig", topn=1) == [("cherry", 1)]


def test_it_is_a_mapping_of_words():
    assert ("fig" in FRUIT, "kiwi" in FRUIT, len(FRUIT)) == (True, False, 5)
    assert FRUIT["pear"].tolist() == [2, 2]
    assert FRUIT[["fig", "plum"]].tolist() == [[0, 1], [1, 1]]
    assert np.asarray(FRUIT).shape == (5, 2)


def test_it_survives_pickling_after_a_query():
    expected = FRUIT.most_similar("fig")
    assert pickle.loads(pickle.dumps(FRUIT)).most_similar("fig") == expected


def test_bad_queries():
    with pytest.raises(KeyError, match="did you mean 'cherry'"):
        FRUIT.most_similar("chery")
    with pytest.raises(ValueError, match="3 dimensions, not 2"):
        FRUIT.most_similar(np.ones(3))
    with pytest.raises(ValueError, match="both empty"):
        FRUIT.most_similar([])
    with pytest.raises(ValueError, match="needs sparse vectors"):
        FRUIT.explain("fig", "plum")
    with pytest.raises(ValueError, match="finite"):
        vsm.Vectors([[np.nan]])


WORDS = [f"w{i}" for i in range(400)]
VALUES = np.random.default_rng(0).normal(size=(len(WORDS), 9)).astype(np.float32)


@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize("restrict_vocab", [None, 0, 3, 300, 999])
@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        ("w1", None),
        (["w350", "w2"], ["w3"]),
        ([("w1", 0.3), ("w2", 2)], None),
        (["w1", ("w2", -0.5)], ["w3"]),
        (["w1"], [("w2", 0.5)]),
        ([(VALUES[5], np.float32(0.25)), ["w6", 1.5]], [VALUES[7]]),
    ],
)
def test_weights_and_restrict_vocab_agree_with_gensim(layout, restrict_vocab, positive, negative):
    theirs = KeyedVectors(VALUES.shape[1])
    theirs.add_vectors(WORDS, VALUES)
    expected = theirs.most_similar(positive, negative, restrict_vocab=restrict_vocab)
    found = Vectors(layout(VALUES), WORDS).most_similar(
        positive, negative, restrict_vocab=restrict_vocab
    )
    assert found == [(word, pytest.approx(score, abs=1e-6)) for word, score in expected]


def test_two_numbers_are_a_weighted_id_unless_they_can_be_a_vector():
    assert Vectors(np.eye(2)).most_similar([(0, 0.5)], topn=1) == [(1, 1)]
    rows = [[1, 0, 0], [1, 1, 0], [-1, 0, 0]]
    assert Vectors(rows).most_similar([(0, -0.5)], topn=1) == [(2, 1)]


@pytest.mark.parametrize(
    ("query", "options", "error", "message"),
    [
        ([("fig", "plum")], {}, TypeError, "a weight must be a number"),
        ([("fig", np.nan)], {}, ValueError, "a weight must be finite"),
        ([(np.full(2, 1e300), 1e300)], {}, ValueError, "overflows"),
        ("fig", {"restrict_vocab": -1}, ValueError, "restrict_vocab must be at least 0"),
    ],
)
def test_bad_weights_and_limits(query, options, error, message):
    with pytest.raises(error, match=message):
        FRUIT.most_similar(query, **options)
