"""A selection is the corpus that its texts alone would give, under the same vocabulary."""

import numpy as np
import pandas as pd
import pytest

import vsm

TEXTS = {"w": "a b a rare", "x": "", "y": "c c b", "z": "a c"}
CORPUS = vsm.Corpus.from_texts(
    TEXTS.values(), names=list(TEXTS), metadata={"year": [1, 2, 3, 4]}, min_count=2
)


@pytest.mark.parametrize(
    ("documents", "names"),
    [
        ([True, True, False, True], "wxz"),
        (CORPUS.metadata["year"] > 2, "yz"),
        (pd.Series([False, True, False, False], dtype="boolean"), "x"),
        (["z", "w"], "zw"),
        ({"z", "w"}, "wz"),
    ],
)
def test_a_selection_has_its_own_counts(documents, names):
    part = CORPUS.select(documents)
    tokens = [TEXTS[name].split() for name in names]
    words = ["a", "c", "b"]
    assert part.vocabulary == words
    assert part.names == list(names)
    assert part.metadata["year"].tolist() == ["wxyz".index(name) + 1 for name in names]
    assert part.ids.tolist() == [words.index(t) if t in words else -1 for d in tokens for t in d]
    assert np.diff(part.offsets).tolist() == list(map(len, tokens))
    assert part.counts.tolist() == [sum(d.count(word) for d in tokens) for word in words]


def test_encoded_texts_have_their_own_counts():
    encoded = CORPUS.encode(["b b"])
    assert encoded.counts.tolist() == [0, 0, 2]
    assert encoded.vocabulary.counts.tolist() == [3, 3, 2]


def test_documents_without_names_are_selected_by_position():
    part = vsm.Corpus.from_texts(["a", "a b", "c"]).select([2, 0])
    assert (part.ids.tolist(), part.names) == ([2, 0], None)


@pytest.mark.parametrize(
    ("documents", "error", "message"),
    [
        ("w", TypeError, "a list of names"),
        (["w", "nope"], KeyError, "nope"),
        (["w", "w"], ValueError, "'w' is there twice"),
        ([True], ValueError, "1 values for 4 documents"),
        ([True, None, True, True], ValueError, "missing value at position 1"),
        ([False] * 4, ValueError, "empty"),
        ([], ValueError, "empty"),
    ],
)
def test_a_bad_selection_is_named(documents, error, message):
    with pytest.raises(error, match=message):
        CORPUS.select(documents)
