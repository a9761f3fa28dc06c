import math
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import arrays, as_dicts

import vsm
from vsm import reference
from vsm._native import topk

layouts = st.sampled_from([np.array, scipy.sparse.csr_array, scipy.sparse.csc_array])
# Sums of these products are exact, so the reference's ties are the kernels' too.
WHOLE = (0, 0, 0, 1, 1, 2, -1, 5)


@pytest.fixture(params=[0, 1], ids=["pruned", "plain"])
def both_searches(request, tune):
    """Few queries use the index or the 8-bit copy at once, or they first score every row."""
    tune(PLAIN_SEARCHES=request.param)


def as_lists(found):
    return [list(zip(i.tolist(), scores.tolist(), strict=True)) for i, scores in found]


@pytest.mark.usefixtures("both_searches")
@given(
    arrays(WHOLE, most=12),
    layouts,
    layouts,
    st.integers(0, 13),
    st.sampled_from([None, -1, 0, 3]),
    st.integers(0, 2**12 - 1),
)
def test_dot_products_equal_the_reference_ties_included(
    n_jobs, array, left, right, k, threshold, bits
):
    rows, mask = list(as_dicts(array).values()), [bool(bits >> i & 1) for i in range(len(array))]
    options = {"metric": "dot", "mask": mask}
    least = -math.inf if threshold is None else threshold
    found = vsm.nearest(left(array), right(array), k, threshold=threshold, n_jobs=n_jobs, **options)
    expected = [reference.nearest(row, rows, k, threshold=least, **options) for row in rows]
    assert as_lists(found) == expected


@pytest.mark.usefixtures("both_searches")
@given(arrays((0, 0, 1, -3, 0.1, 7, 1e200, 1e-200), most=12), layouts, st.integers(1, 13))
def test_cosines_equal_the_reference_and_leave_out_the_row_itself(n_jobs, array, layout, k):
    rows = list(as_dicts(array).values())
    for i, (indices, scores) in enumerate(vsm.nearest(layout(array), k=k, n_jobs=n_jobs)):
        best = reference.nearest(rows[i], rows, k, mask=[j != i for j in range(len(rows))])
        assert i not in indices
        assert_allclose(scores, [score for _, score in best], atol=1e-12)
        assert_allclose(scores, [reference.cosine(rows[i], rows[j]) for j in indices], atol=1e-12)


def skewed(n_rows, seed):
    """Return whole weights like a text's: frequent terms are light, and rare ones heavy."""
    random = np.random.default_rng(seed)
    ranks = np.arange(1, 301)
    present = random.random((n_rows, len(ranks))) < 0.9 / ranks**0.8
    return present * random.integers(1, 3, present.shape) * np.ceil(np.log2(ranks + 1))


@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize(("k", "threshold"), [(1, None), (10, None), (None, 60), (5, 100)])
@pytest.mark.parametrize("common", [1, 32])  # no term has a dense column, or many have
@pytest.mark.usefixtures("every_vector_path")
def test_pruning_loses_nothing_on_long_lists(layout, k, threshold, common, tune):
    tune(COMMON_TERM=common)
    queries, items = skewed(100, 1), skewed(4500, 2)
    mask = np.arange(len(items)) % 5 > 0
    options = {"metric": "dot", "threshold": threshold, "mask": mask}
    found = vsm.nearest(layout(queries), layout(items), k, **options)
    for scores, (indices, values) in zip(queries @ items.T, found, strict=True):
        order = np.argsort(-scores, kind="stable")
        order = order[mask[order] & (scores[order] >= (threshold or 0))][:k]
        assert (indices.tolist(), values.tolist()) == (order.tolist(), scores[order].tolist())


@pytest.mark.usefixtures("both_searches")
def test_scores_closer_than_float32_can_tell_are_in_order():
    items = np.column_stack([np.ones(500), np.random.default_rng(0).permutation(500) * 1e-10])
    for layout in (np.array, scipy.sparse.csr_array):
        indices, _ = vsm.nearest([[1, 1]], layout(items), 3)[0]
        assert indices.tolist() == np.argsort(-items[:, 1])[:3].tolist()


@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_array])
def test_threads_change_no_bit(layout, pools):
    rows = layout(skewed(700, 3) * np.random.default_rng(0).random((700, 300)))
    assert as_lists(vsm.nearest(rows, n_jobs=1)) == as_lists(vsm.nearest(rows, n_jobs=7))
    assert pools == [7]


@pytest.mark.parametrize("metric", ["cosine", "dot"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_a_first_sparse_search_builds_no_index_and_has_its_bits(metric, dtype, n_jobs, monkeypatch):
    random = np.random.default_rng(0)
    present = random.random((200, 400)) < random.random((200, 1)) ** 2
    rows = scipy.sparse.csr_array((present * random.normal(0, 50, present.shape)).astype(dtype))
    built, search = [], topk.SparseSearch
    monkeypatch.setattr(topk, "SparseSearch", lambda *parts: built.append(1) or search(*parts))
    items = vsm.Vectors(rows)
    first = vsm.nearest(rows[:5], items, 50, metric=metric, n_jobs=n_jobs)
    assert not built
    assert as_lists(vsm.nearest(rows[:5], items, 50, metric=metric)) == as_lists(first)
    assert built


@pytest.mark.usefixtures("both_searches")
def test_sparse_scores_that_all_vanish_are_ties():
    items = scipy.sparse.csr_array([[1e-200], [3e-200], [2e-200]])
    assert as_lists(vsm.nearest([[1e-200]], items, 1, metric="dot")) == [[(0, 0)]]


def test_columns_are_aligned_by_label():
    queries = vsm.Matrix([[3, 4]], columns=["pie", "sugar"])
    items = vsm.Matrix([[1, 0], [3, 4]], columns=["data", "pie"])
    assert as_lists(vsm.nearest(queries, items)) == [[(1, pytest.approx(0.48)), (0, 0)]]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"k": None}, ValueError, "needs a threshold"),
        ({"k": -1}, ValueError, "at least 0"),
        ({"metric": "euclidean"}, ValueError, "'cosine', 'dot'"),
        ({"mask": [0, 1]}, TypeError, "True or False"),
        ({"mask": [True]}, ValueError, "there are 2 items"),
        ({"items": [[1, 2, 3]]}, ValueError, "2 dimensions, not 3"),
        ({"items": [[1, np.nan]]}, ValueError, "finite"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        vsm.nearest(np.eye(2), **options)


@pytest.mark.parametrize("kind", [np.array, scipy.sparse.csr_array])
@pytest.mark.usefixtures("both_searches")
def test_a_query_whose_square_vanishes(kind):
    indices, scores = vsm.nearest(kind([[1e-170, 0]]), kind([[0, 1], [1e100, 0]]), 1, metric="dot")[
        0
    ]
    assert (indices.tolist(), scores.tolist()) == ([1], [1e-170 * 1e100])


def test_an_array_at_an_odd_address():
    items = np.frombuffer(b"\0" + np.float64([0, 1, 3, 4]).tobytes(), offset=1).reshape(2, 2)
    assert vsm.nearest([[1, 0]], items, 1)[0][1].tolist() == [0.6]


@given(arrays(WHOLE, most=12), st.integers(0, 13))
def test_to_sparse_stores_exactly_the_pairs_that_were_found(array, k):
    found = vsm.nearest(array[:3], array, k, metric="dot")
    matrix = found.to_sparse()
    assert matrix.shape == (len(array[:3]), len(array))
    for row, pairs in enumerate(as_lists(found)):
        cells = slice(*matrix.indptr[row : row + 2])
        assert list(zip(matrix.indices[cells], matrix.data[cells], strict=True)) == sorted(pairs)
    matrix.data[:] = 7  # it is the caller's own copy


def test_to_pandas_names_the_pairs():
    queries = vsm.Vectors([[1, 0], [-1, -1], [0, 1]], ["east", "south-west", "north"])
    items = vsm.Vectors([[3, 4], [1, 0]], [30, 10])
    frame = vsm.nearest(queries, items, None, threshold=0.5).to_pandas()
    assert list(frame) == ["query", "item", "score"]
    assert frame.to_numpy().tolist() == [["east", 10, 1], ["east", 30, 0.6], ["north", 30, 0.8]]
    assert vsm.nearest(queries, items, 0).to_pandas().shape == (0, 3)


def test_neighbours_pickled_by_the_first_release_can_be_converted():
    path = Path(__file__).parents[1] / "fixtures/v1/pickles/neighbours.pickle"
    found = pickle.loads(path.read_bytes())
    assert found.to_sparse().shape == (3, 3)
    assert found.to_pandas()["item"].tolist() == [1, 2, 0, 2, 1, 0]


def test_the_longest_sparse_row_may_be_in_any_range(tune):
    queries, items = skewed(20, 1), skewed(4500, 2)
    items[1000:] *= 64
    tune(GRAIN=1000)
    found = vsm.nearest(queries, scipy.sparse.csr_array(items), 3, metric="dot")
    expected = np.sort(queries @ items.T, axis=1)[:, :-4:-1]
    assert [scores.tolist() for _, scores in found] == expected.tolist()


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("k", [None, 300])
def test_queries_with_few_and_with_very_many_items_keep_their_order(layout, k):
    """Enough queries that a sample is searched first. They need one, two or three rounds."""
    random = np.random.default_rng(0)
    queries, items = random.integers(4, 14, (2100, 1)), random.permutation(620)[:, None]
    found = vsm.nearest(layout(queries), layout(items), k, metric="dot", threshold=3000)
    best_first = np.argsort(-items[:, 0])
    for (query,), (indices, scores) in zip(queries, found, strict=True):
        expected = best_first[query * items[best_first, 0] >= 3000][:k]
        assert indices.tolist() == expected.tolist()
        assert scores.tolist() == (query * items[expected, 0]).tolist()


@pytest.mark.usefixtures("both_searches")
def test_memory_follows_the_stored_numbers_and_not_the_width():
    last = 2**26 - 1
    rows = scipy.sparse.csr_array(([3.0, 4, 1, 1, 2], [5, last, last, 5, 77], [0, 2, 3, 4, 5]))
    query = scipy.sparse.csr_array(([4.0, 3], [6, last], [0, 2]))
    tracemalloc.start()
    try:
        assert vsm.nearest(rows, k=1)[0][1].tolist() == [0.8]
        assert vsm.nearest(query, rows, k=2, metric="dot")[0][1].tolist() == [12, 3]
        assert vsm.cosine(query, rows)[0] == pytest.approx([0.48, 0.6, 0, 0])
        vectors = vsm.Vectors(rows, ["a", "b", "c", "d"])
        assert vectors.similarity("a", "b") == 0.8
        assert vectors.most_similar("a") == [("b", 0.8), ("c", 0.6), ("d", 0)]
        assert vectors.most_similar(query, topn=1) == [("b", 0.6)]
        assert vectors.explain("a", "b") == [(last, 0.8)]
        assert vectors.doesnt_match(["a", "b", "d"]) == "d"
        ((_, score),) = vectors.analogy("d", "b", "c", method="multiplicative")
        assert score == pytest.approx(0.9 * 0.8 / 0.5, rel=1e-5)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10e6
