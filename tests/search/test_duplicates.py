import pytest

import vsm


@pytest.mark.parametrize(
    ("texts", "pairs"),
    [
        (["red pie", "Red pie!"], [(0, 1)]),
        (["a b"] * 3, [(0, 1), (0, 2), (1, 2)]),
        (["a b", "a a b", "a b c", "b a", "a b c", "a b a", "a b d"], [(0, 3), (1, 5), (2, 4)]),
        (["", "a", ""], []),
    ],
)
def test_identical_records_are_found_even_if_every_record_has_their_words(texts, pairs):
    assert vsm.Index.build(texts).duplicates() == [(*pair, 1) for pair in pairs]
