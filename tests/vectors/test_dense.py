"""The low-precision copies of dense items may skip work, but must never change a result."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import vsm
from vsm._native import topk
from vsm._support import tuning

KINDS = {
    "normal": lambda random, shape: random.normal(size=shape),
    "heavy tails": lambda random, shape: random.standard_cauchy(shape),
    "one direction": lambda random, shape: 1 + 1e-3 * random.normal(size=shape),
    "ties and zeros": lambda random, shape: random.integers(-1, 2, shape),
    "all sizes": lambda random, shape: (
        random.normal(size=shape) * 10.0 ** random.integers(-35, 35, (shape[0], 1))
    ),
}


SEARCHES = {
    "plain": {"FEW_QUERIES": 1000, "PLAIN_SEARCHES": 1000},
    "8-bit": {"FEW_QUERIES": 1000, "PLAIN_SEARCHES": 0},
    "float32": {"FEW_QUERIES": 0},
}


@pytest.fixture(autouse=True)
def _copy_at_once(tune):
    tune(PLAIN_SEARCHES=0)


@pytest.fixture(params=SEARCHES)
def each_search(request, tune):
    tune(**SEARCHES[request.param])


def assert_head_of_full_ranking(queries, items, k, **options):
    """A search for all items has no cutoff, so it scores every one."""
    found, ranked = (vsm.nearest(queries, items, n, **options) for n in (k, len(items)))
    for (indices, scores), (all_indices, all_scores) in zip(found, ranked, strict=True):
        assert_array_equal(indices, all_indices[:k])
        assert_array_equal(scores, all_scores[:k])
    return found


@pytest.mark.usefixtures("every_vector_path")
@given(
    st.sampled_from(list(KINDS)),
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from(["cosine", "dot"]),
    st.integers(1, 600),
    st.one_of(st.integers(1, 5), st.integers(60, 270)),
    st.integers(1, 12),
)
def test_every_search_gives_the_same_head_of_the_full_ranking(
    kind, dtype, metric, n_items, width, k
):
    rows = KINDS[kind](np.random.default_rng(n_items), (n_items + 2, width)).astype(dtype)
    results = []
    for settings in SEARCHES.values():
        with tuning.override(**settings):
            found = assert_head_of_full_ranking(rows[:4], rows[2:], k, metric=metric)
        results.append([(indices.tolist(), scores.tolist()) for indices, scores in found])
    assert results[0] == results[1] == results[2]


def test_only_a_second_search_builds_the_copy(tune, monkeypatch):
    built, codes = [], topk.Codes
    monkeypatch.setattr(topk, "Codes", lambda *arguments: built.append(1) or codes(*arguments))
    tune(PLAIN_SEARCHES=1)
    rows = np.random.default_rng(0).normal(size=(500, 20))
    vectors, lengths = vsm.Vectors(rows), np.linalg.norm(rows, axis=1)
    for i, n_built in enumerate([0, 1, 1]):
        ((indices, _),) = vsm.nearest(rows[i], vectors, 5)
        assert_array_equal(indices, np.argsort(-rows @ rows[i] / lengths)[:5])
        assert len(built) == n_built


@pytest.mark.parametrize("metric", ["cosine", "dot"])
@pytest.mark.parametrize("width", [2, 3, 4])
@pytest.mark.usefixtures("every_vector_path")
def test_bounds_hold_where_they_are_tight(metric, width):
    # In few dimensions, a row's rounding error often points the same way as the query. With many
    # rows, the best scores are also much closer together than the size of that error.
    rows = np.random.default_rng(width).normal(size=(3200, width))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    queries, items = rows[:200], rows[200:]
    with tuning.override(FEW_QUERIES=len(queries)):
        found = vsm.nearest(queries, items, 30, metric=metric)
    assert_array_equal([i for i, _ in found], np.argsort(-queries @ items.T, axis=1)[:, :30])


@pytest.mark.parametrize("width", [2**15, 40_000])
@pytest.mark.usefixtures("every_vector_path")
def test_the_widest_rows_do_not_overflow_the_sums(width):
    # Rows of one large number and zeros have the largest rounding errors there are.
    random = np.random.default_rng(0)
    items = np.vstack([np.eye(9, width), np.sign(random.normal(size=(9, width)))])
    queries = np.vstack([items[[8, 17]], -np.ones(width)])
    found = vsm.nearest(queries, items, 2)
    expected = np.sort(vsm.cosine(queries, items), axis=1)[:, :-3:-1]
    assert_allclose([scores for _, scores in found], expected, atol=1e-12)


def test_the_rounding_error_of_the_query_counts_in_the_bound():
    # All but the first number of the query round to 0 in 8 bits, yet they decide the ranking.
    query = np.r_[1, np.full(255, 0.0039)]
    items = np.zeros((900, 256))
    items[600:, 1:] = np.linspace(0.9, 1, 300)[:, None]
    assert vsm.nearest(query, items, 2, metric="dot")[0][0].tolist() == [899, 898]


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.usefixtures("each_search")
def test_ranges_and_threads_change_no_bit(n_jobs, tune, pools):
    rows = np.random.default_rng(0).integers(-2, 3, (700, 6)).astype(np.float32)
    expected = vsm.nearest(rows[:5], rows, 20).to_pandas()
    tune(GRAIN=16)
    items = vsm.Vectors(rows)
    for _ in range(2):  # the second call builds nothing, so its pool is that of the search
        pools.clear()
        found = vsm.nearest(rows[:5], items, 20, n_jobs=n_jobs)
        assert found.to_pandas().equals(expected)
    assert pools == ([3] if n_jobs > 1 else [])


@pytest.mark.parametrize("size", [1e-200, 1e200])
@pytest.mark.usefixtures("each_search")
def test_rows_whose_squares_underflow_or_overflow(size):
    items = np.array([[0, 1], [3 * size, 4 * size], [0, 0], [1, 0]])
    ((indices, scores),) = vsm.nearest([1, 0], items, 4)
    assert indices.tolist() == [3, 1, 0, 2]
    assert_allclose(scores, [1, 0.6, 0, 0])


def test_a_plain_search_holds_the_scores_of_only_a_few_ranges(tune):
    tune(PLAIN_SEARCHES=1, GRAIN=1 << 14)
    rows = np.random.default_rng(0).random((200_000, 2))
    tracemalloc.start()
    vsm.nearest(rows[:8], rows, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(rows) * rows.itemsize / 2


@pytest.mark.usefixtures("each_search")
def test_a_query_with_a_column_that_the_items_lack():
    random = np.random.default_rng(0)
    items = pd.DataFrame(random.normal(size=(500, 3)), columns=list("abc"))
    query = pd.DataFrame([[1, 2, 3, 9]], columns=list("abcd"))
    ((_, scores),) = assert_head_of_full_ranking(query, items, 5)
    assert_allclose(scores, np.sort(vsm.cosine(query, items)[0])[::-1][:5])
