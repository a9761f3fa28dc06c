import dask.bag
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import zipf_documents

import vsm
from vsm import distributed

# There are enough words for the Lanczos iteration. Fewer would get a dense Gram matrix.
TEXTS = [" ".join(f"w{i + 1}" for i in ids) for ids in zipf_documents(600, 60, 600)]
BAG = dask.bag.from_sequence(TEXTS, npartitions=3)


@pytest.fixture(autouse=True)
def _a_few_blocks(tune):
    tune(BLOCK_CELLS=50_000)


def assert_agree(found, expected):
    assert (found.labels, found.settings) == (expected.labels, expected.settings)
    assert found.values.dtype == np.float32
    # Both start from the same random vectors, so they are much closer than `tol` requires.
    assert_allclose(found.values, expected.values, atol=2e-3 * np.abs(expected.values).max())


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
    tune(SMALL_CORPUS=0, CORE_DIMENSIONS=1)  # Most words are then projected.
    options = {"dim": 4, "min_count": 1, "tol": 0.01} | options
    reading = {name: options[name] for name in ("max_words", "vocabulary") if name in options}
    rest = {name: value for name, value in options.items() if name not in reading}
    expected = vsm.embed(vsm.Corpus.from_texts(TEXTS, **reading), **rest)
    assert_agree(distributed.embed(BAG, client="sync", **options), expected)


def test_a_worker_may_die_midway(client, kill):
    kill("_count_group", 3)
    assert_agree(distributed.embed(BAG, 4), vsm.embed(TEXTS, 4))


def test_a_text_without_pairs_is_refused():
    with pytest.raises(ValueError, match="nothing to embed"):
        distributed.embed(dask.bag.from_sequence(["a", "b"]), min_count=1)
