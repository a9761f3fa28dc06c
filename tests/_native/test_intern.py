from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vsm._native import intern
from vsm._support import labels

# Words around the lengths at which the keys and the sort change method, with long shared prefixes.
words = st.builds(
    str.__add__,
    st.sampled_from(["", "a", "abcd", "abcdefgh", "abcdefghijk", "abcdefghijkl"]),
    st.text("ab\0é", max_size=3),
)


def counted(batches):
    table, tokens = intern.WordTable(), []
    for batch in batches:
        ids = table.count(*intern.pack(batch))
        tokens += intern.unpack(*intern.take(*table.packed(), ids))
    return tokens, dict(zip(intern.unpack(*table.packed()), table.counts.tolist(), strict=True))


@given(st.lists(st.lists(words, max_size=60), max_size=5))
def test_counting_gives_each_token_its_word_and_each_word_its_count(batches):
    tokens = [token for batch in batches for token in batch]
    assert counted(batches) == (tokens, Counter(tokens))


def test_counts_stay_exact_while_the_table_and_its_cache_grow_and_words_are_evicted():
    numbers = (100_000 ** np.random.default_rng(0).random(200_000)).astype(int).tolist()
    tokens = [f"{number}{'-' * (number % 12)}" for number in numbers]
    assert counted([tokens[:1000], tokens[1000:]]) == (tokens, Counter(tokens))


def test_counts_stay_exact_when_the_common_words_change():
    # The cache is flushed after each million tokens, and other words then take its places.
    numbers = (30_000 ** np.random.default_rng(0).random(700_000)).astype(int).tolist()
    tokens = [f"{prefix}{number}" for prefix in "aba" for number in numbers]
    assert counted([tokens]) == (tokens, Counter(tokens))


@given(st.dictionaries(words, st.sampled_from([1, 2, 65_534, 65_535, 65_536, 2**40]), min_size=1))
def test_words_are_ranked_by_falling_count_and_then_by_code_point(counts):
    listed = list(counts)
    ids = labels.ranked(intern.pack(listed), np.array(list(counts.values())), 1)
    assert [listed[i] for i in ids] == sorted(counts, key=lambda word: (-counts[word], word))
