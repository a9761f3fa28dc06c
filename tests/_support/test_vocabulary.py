import pickle

import numpy as np
import pytest

import vsm

ANIMALS = vsm.Vocabulary(["cat", "dog", "émeu", ""], [2, 9, 2, 1])


def test_it_is_a_sequence_with_lookup():
    assert list(ANIMALS) == ["cat", "dog", "émeu", ""]
    assert (ANIMALS[-2], ANIMALS[np.int32(1)], ANIMALS[1:3]) == ("émeu", "dog", ["dog", "émeu"])
    assert (ANIMALS.index("émeu"), ANIMALS.index("")) == (2, 3)
    assert "cow" not in ANIMALS
    assert 0 not in ANIMALS


def test_an_unknown_word_gets_suggestions():
    with pytest.raises(KeyError, match="did you mean 'cat'"):
        ANIMALS.index("Cats")


def test_pruning_keeps_the_order():
    assert ANIMALS.prune(2) == ["cat", "dog", "émeu"]
    assert ANIMALS.prune(max_words=2) == ["cat", "dog"]
    assert ANIMALS.prune(3).counts.tolist() == [9]


def test_a_mapping_gives_the_ids():
    assert vsm.Vocabulary({"b": 1, "a": 0}) == ["a", "b"]


def test_words_that_differ_only_late_or_in_length_stay_apart():
    words = ["x" * n + tail for n in range(40) for tail in ("a", "b", "a\0")]
    vocabulary = pickle.loads(pickle.dumps(vsm.Vocabulary(words)))
    assert [vocabulary.index(word) for word in words] == list(range(len(words)))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((["a", "b", "a"],), ValueError, "'a' is there twice"),
        (("abc",), TypeError, "must be a list"),
        ((["a", None],), TypeError, "position 1"),
        ((["a"], [1, 2]), ValueError, "one entry for each"),
        ((["a"], [-1]), ValueError, "negative"),
        (({"a": 5},), ValueError, "ids 0, 1, 2"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        vsm.Vocabulary(*arguments)
