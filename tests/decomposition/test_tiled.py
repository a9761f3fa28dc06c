import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import arrays, as_array, as_dicts

import vsm
from vsm import reference
from vsm._support import tuning
from vsm._support.budget import UNLIMITED, Budget
from vsm._support.parallel import Context
from vsm.decomposition import operators
from vsm.decomposition.operators import TiledMatrix, Transposed, is_worth_tiling, times


def csr(array):
    return vsm.Matrix(scipy.sparse.csr_array(array.astype(np.float32))).values


@pytest.mark.usefixtures("every_vector_path")
@given(
    arrays(values=(0, 0, 1, -2, 3), most=20),
    st.data(),
    st.sampled_from([1, 16, 37]),
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from([1, 2.0**40]),
    st.sampled_from([1, 3, tuning.BAND_COLUMNS]),
    st.sampled_from([0, tuning.MAX_INT32]),
    st.sampled_from([UNLIMITED, Budget.of("1GB")]),
)
def test_products_of_scaled_blocks_equal_the_reference(
    n_jobs, array, data, width, dtype, size, band, max_int32, budget
):
    random = np.random.default_rng(0)
    cuts = data.draw(st.sets(st.integers(1, array.shape[1]), max_size=2)) - {array.shape[1]}
    parts = np.split(array, sorted(cuts), axis=1)
    factors = random.integers(1, 4, (len(parts), len(array))).astype(np.float32)
    whole = np.hstack([part * own[:, None] for part, own in zip(parts, factors, strict=True)])
    with tuning.override(MAX_INT32=max_int32, BAND_COLUMNS=band):
        blocks = [(csr(size * part), each) for part, each in zip(parts, factors, strict=True)]
        operator = TiledMatrix.of(blocks, Context(n_jobs, budget=budget))
    assert operator.peak == size * np.abs(whole).max()
    for left, side in [(whole, operator), (whole.T, Transposed(operator))]:
        block = random.integers(-9, 9, (left.shape[1], width)).astype(dtype)
        expected = as_array(reference.product(as_dicts(left), as_dicts(block)), (len(left), width))
        assert_array_equal(times(side, block) / (operator.scale * size), expected)
        assert_array_equal(operators.empty_rows(side), ~left.any(axis=1))


@pytest.mark.usefixtures("every_vector_path")
@pytest.mark.parametrize("threads", [1, 5])
def test_full_bands_give_the_bits_of_a_plain_loop(threads):
    random = np.random.default_rng(0)
    array = random.random((3, 2 * tuning.BAND_COLUMNS + 11), np.float32)
    array[1] *= random.random(array.shape[1]) < 0.1
    operator = TiledMatrix.of([(csr(array), np.ones(3, np.float32))], Context(threads))
    for matrix, side in ((array, operator), (array.T, Transposed(operator))):
        block = random.random((matrix.shape[1], 16), np.float32)
        expected = (matrix[:, :, None] * block).cumsum(axis=1)[:, -1]
        assert_array_equal(times(side, block), expected)


@pytest.mark.parametrize("layout", [scipy.sparse.csr_array, scipy.sparse.csc_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tiles_change_no_bit_of_an_svd(layout, dtype, tune, monkeypatch):
    random, built = np.random.default_rng(0), []
    matrix = layout((random.random((700, 600)) * (random.random((700, 600)) < 0.2)).astype(dtype))
    of = TiledMatrix.of
    monkeypatch.setattr(TiledMatrix, "of", lambda *arguments: built.append(1) or of(*arguments))
    tune(GRAIN=4096, BAND_COLUMNS=128)
    tiled, in_place = vsm.svd(matrix, 5, n_jobs=2), vsm.svd(matrix, 5, memory="1GB")
    assert len(built) == 1
    for name in ("u", "s", "vt"):
        assert_array_equal(getattr(tiled, name), getattr(in_place, name))


def test_only_rows_with_many_cells_in_a_band_are_tiled(tune):
    array = csr(np.ones((5, 40)))
    assert is_worth_tiling(array, 1)
    tune(GRAIN=4)
    assert not is_worth_tiling(array, 8)  # more threads need more bands
    tune(BAND_COLUMNS=2)
    assert not is_worth_tiling(array, 1)
