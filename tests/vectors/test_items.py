"""A Vectors keeps its prepared items between searches."""

import copy
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import vsm

pytestmark = pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_array])
RANDOM = np.random.default_rng(0)
ROWS = RANDOM.random((4000, 200)) * (RANDOM.random((4000, 200)) < 0.3)


def search(queries, items, **options):
    found = vsm.nearest(queries, items, 5, **options)
    return [(indices.tolist(), scores.tolist()) for indices, scores in found]


def test_each_metric_gives_what_a_plain_array_gives(layout):
    vectors = vsm.Vectors(layout(ROWS))
    for metric, n_queries in [("cosine", 1), ("dot", 1), ("cosine", 20), ("dot", 20)] * 2:
        expected = search(ROWS[:n_queries], layout(ROWS), metric=metric)
        assert search(ROWS[:n_queries], vectors, metric=metric) == expected


def test_the_items_are_prepared_only_once(layout, tune):
    tune(PLAIN_SEARCHES=0)
    vectors = vsm.Vectors(layout(ROWS))

    def peak_memory():
        tracemalloc.start()
        search(ROWS[:1], vectors)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    assert peak_memory() > ROWS.size
    # Once a second, a call also reads the container's limits, which takes memory too.
    assert min(peak_memory() for _ in range(3)) < ROWS.size / 10


@pytest.mark.usefixtures("in_scratch_folder")
def test_searches_leave_no_trace_in_pickles_files_or_copies(layout):
    vectors = vsm.Vectors(layout(ROWS), [f"w{i}" for i in range(len(ROWS))])

    def stored():
        vectors.save("vectors.vsm")
        return pickle.dumps(vectors), Path("vectors.vsm").read_bytes()

    before, expected = stored(), vectors.most_similar("w1")
    search(ROWS[:20], vectors, metric="dot")
    assert stored() == before
    for other in (copy.deepcopy(vectors), vsm.load("vectors.vsm", mmap=True)):
        assert other.most_similar("w1") == expected


def test_threads_may_search_at_once_from_the_first_call_on(layout):
    batches = [ROWS[start : start + size] for start in range(40) for size in (1, 12)]
    alone, shared = vsm.Vectors(layout(ROWS)), vsm.Vectors(layout(ROWS))
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda queries: search(queries, shared), batches))
    assert found == [search(queries, alone) for queries in batches]
