from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils import murmurhash3_32

from vsm._native import hashing, intern
from vsm._support.arrays import offsets_of
from vsm._support.parallel import SERIAL, Context
from vsm.sklearn import terms
from vsm.sklearn.analysis import Analysis, Prepared, interned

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
    counts = terms.count(terms.Listed([], offsets), lambda _: keys, width, int, alternating)
    values, indices, indptr = counts.data, counts.indices, counts.indptr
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


@pytest.mark.parametrize("unit", ["word", "char"])
def test_threads_and_wide_offsets_change_nothing(tune, pools, unit):
    documents = [f"{i % 7}ab{i % 5}a" * (i % 4) for i in range(60)]

    def counts(context):
        source = interned(documents) if unit == "word" else documents
        return terms.learn(Prepared(source, Analysis(unit, (1, 2)), context), float)[0]

    expected = counts(SERIAL)
    tune(GRAIN=16, MAX_INT32=10)
    found = counts(Context(3))
    assert set(pools) == {3}
    for part in ("data", "indices", "indptr"):
        assert getattr(found, part).tolist() == getattr(expected, part).tolist()
