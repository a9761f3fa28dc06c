from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils import murmurhash3_32

from vsm._base.arrays import offsets_of
from vsm._native import hashing, intern
from vsm._runtime.context import Context
from vsm.counting import terms
from vsm.text.analysis import Analysis

LOWEST_HASH = "akqlrggi"  # -2³¹, whose absolute value overflows 32 bits


@given(
    st.sampled_from([1, 2, 2048, 2049, 2**22 + 1, 2**31 - 1]),
    st.booleans(),
    st.sampled_from([[0], [3, 0, 40], [1] * 2500, [9000, 9000, 20_000, 5]]),
    st.integers(0, 99),
)
def test_rows_hold_the_sum_of_each_column_in_order(width, alternating, sizes, seed):
    random, offsets = np.random.default_rng(seed), offsets_of(np.array(sizes))
    columns = random.choice([0, width - 1, *random.integers(0, width, 30)], offsets[-1])
    negative = random.integers(0, 1 + alternating, len(columns))
    skipped = random.random(len(columns)) < 0.1
    keys = np.where(skipped, -1, columns << alternating | negative).astype(np.int32)
    values, indices, indptr = terms.count_few(keys, offsets, terms.Columns(width, int, alternating))
    cells = list(zip(indices.tolist(), values.tolist(), strict=True))
    listed = list(zip(columns.tolist(), negative.tolist(), skipped.tolist(), strict=True))
    for (start, stop), (first, last) in zip(pairwise(offsets), pairwise(indptr), strict=True):
        sums = Counter()
        for column, is_negative, is_skipped in listed[start:stop]:
            if not is_skipped:
                sums[column] += -1 if is_negative else 1
        assert cells[first:last] == sorted(sums.items())


@given(st.lists(st.text(max_size=40)), st.sampled_from([1, 7, 2**20, 2**31 - 1]))
def test_keys_follow_murmurhash(words, width):
    words = [*words, LOWEST_HASH]
    keys = hashing.word_keys(*intern.pack(words), width, True).view(np.uint32)
    hashes = [int(murmurhash3_32(word)) for word in words]
    assert hashes[-1] == -(2**31)
    assert keys.tolist() == [2 * (abs(h) % width) + (h < 0) for h in hashes]


def test_a_range_that_fails_does_not_leave_the_later_ones_waiting(tune):
    tune(GRAIN=8)

    class Flaky:
        """A form of n-grams that fails when the second range reads it."""

        shortest, longest, spaced, calls = 1, 2, True, 0

        @property
        def keep_short(self):
            self.calls += 1
            if self.calls == 2:
                raise MemoryError
            return False

    class Failing(Analysis):
        form = Flaky()

    with pytest.raises(MemoryError):
        terms.count_hashed([["a", "b"]] * 40, Failing(), terms.Columns(8, int), Context(3))
