from unittest import mock

import dask.bag
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from support import zipf_documents

import vsm
from vsm import distributed
from vsm._support.sparse import Block
from vsm.distributed.cluster import Cluster, task
from vsm.distributed.embedding import Share, SpreadMatrix

# There are enough words for the Lanczos iteration. Fewer would get a dense Gram matrix.
TEXTS = [" ".join(f"w{i + 1}" for i in ids) for ids in zipf_documents(600, 60, 600)]
BAG = dask.bag.from_sequence(TEXTS, npartitions=3)


@pytest.fixture(autouse=True)
def _a_few_blocks(tune):
    tune(BLOCK_CELLS=50_000, MESSAGE_BYTES=20_000)


def assert_agree(found, expected):
    assert (found.labels, found.settings) == (expected.labels, expected.settings)
    assert found.values.dtype == np.float32
    # Both start from the same random vectors, so they are much closer than `tol` requires.
    assert_allclose(found.values, expected.values, atol=2e-3 * np.abs(expected.values).max())


def test_only_dense_arrays_reach_the_client(client, monkeypatch):
    fetched, compute = [], Cluster.compute

    def recording(self, tasks):
        fetched.extend(results := compute(self, tasks))
        return results

    monkeypatch.setattr(Cluster, "compute", recording)
    found = distributed.embed(BAG, 8)
    assert_agree(found, vsm.embed(TEXTS, 8))
    assert not any(isinstance(result, Block) for result in fetched)
    shapes = {result.shape for result in fetched if isinstance(result, np.ndarray)}
    # These are the totals, the panels, and the masks of empty rows.
    assert shapes == {(len(found), 2), (len(found), 16), (len(found),)}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"subsample": None, "narrow_weight": 0, "decay": [1, 0.3], "window": 2},
        {"narrow_window": 3, "alpha": 1, "shift": 2, "seed": 3, "drop": 0},
        {"emphasis": 1, "narrow_weight": 100},  # so large that the matrix is scaled
        {"max_words": 30},  # the dense Gram matrix
        {"max_words": 30, "dim": 50},
        {"vocabulary": ["w3", "absent", "w1", "w2", "w0"], "min_count": 0},
    ],
    ids=str,
)
def test_vectors_agree_with_the_local_ones(tune, options):
    tune(SMALL_CORPUS=0)
    options = {"dim": 4, "min_count": 1, "tol": 0.01} | options
    reading = {name: options[name] for name in ("max_words", "vocabulary") if name in options}
    rest = {name: value for name, value in options.items() if name not in reading}
    expected = vsm.embed(vsm.Corpus.from_texts(TEXTS, **reading), **rest)
    assert_agree(distributed.embed(BAG, client="sync", **options), expected)


def test_a_worker_with_little_memory_gets_several_shares(calls):
    with mock.patch.object(Cluster, "memory", return_value=500_000):
        found = distributed.embed(BAG, 4, client="sync")
    assert [name for name, _ in calls].count("_join") > 4
    assert_agree(found, vsm.embed(TEXTS, 4))


@pytest.mark.parametrize(("stage", "n"), [("_weigh", 2), ("_gram_product", 7)])
def test_a_worker_may_die_midway(client, kill, stage, n):
    kill(stage, n)
    assert_agree(distributed.embed(BAG, 4), vsm.embed(TEXTS, 4))


def test_a_text_without_pairs_is_refused():
    with pytest.raises(ValueError, match="nothing to embed"):
        distributed.embed(dask.bag.from_sequence(["a", "b"]), min_count=1)


@pytest.mark.parametrize(("dtype", "width"), [(np.float32, 16), (np.float64, 11)])
@pytest.mark.parametrize("peak", [1, 2.0**20])
def test_the_products_are_those_of_the_whole_matrix(dtype, width, peak):
    random = np.random.default_rng(0)
    matrix = (peak * random.random((30, 50)) * (random.random((30, 50)) < 0.3)).astype(np.float32)
    matrix[4], matrix[:, 7] = 0, 0
    shares = [
        Share(task(Block, *Block.of(scipy.sparse.csr_array(matrix.T[columns]))), columns)
        for columns in np.split(random.permutation(50), [1, 5, 10, 20, 21])
    ]
    operator = SpreadMatrix(Cluster("sync"), shares, matrix.shape, peak)
    assert (operator.scale == 1) == (peak == 1)
    scaled = operator.scale * matrix.astype(np.float64)
    for product, expected in [
        (operator.product, scaled),
        (operator.transposed_product, scaled.T),
        (operator.gram_product, scaled @ scaled.T),
    ]:
        block = random.random((expected.shape[1], width)).astype(dtype)
        out = np.full((len(expected), width), np.nan, dtype)
        product(block, out)
        assert_allclose(out, expected @ block, rtol=20 * np.finfo(dtype).eps)
    for axis in (0, 1):
        assert_array_equal(operator.empty_lines(axis), ~matrix.any(axis=1 - axis))
