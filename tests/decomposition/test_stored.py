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
from vsm.decomposition.operators import Transposed, as_operator, times

LIMITED = Budget.of("1GB")  # under any budget, the matrix is read in place


@pytest.mark.usefixtures("every_vector_path")
@given(
    arrays(values=(0, 0, 1, -2, 3), most=12),
    st.sampled_from([1, 16, 37]),
    st.sampled_from([scipy.sparse.csr_array, scipy.sparse.csc_array, np.asarray]),
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from([1, 2.0**40]),
    st.booleans(),
    st.sampled_from([0, tuning.MAX_INT32]),
    st.sampled_from([UNLIMITED, LIMITED]),
)
def test_products_equal_the_reference(
    n_jobs, array, width, layout, dtype, factor, transposed, max_int32, budget
):
    left = array.T if transposed else array
    block = np.random.default_rng(0).integers(-9, 9, (left.shape[1], width)).astype(dtype)
    expected = as_array(reference.product(as_dicts(left), as_dicts(block)), (len(left), width))
    with tuning.override(MAX_INT32=max_int32):
        values = array * factor
        values = values if layout is np.asarray else vsm.Matrix(layout(values)).values
        operator = as_operator(values, Context(n_jobs, budget=budget))
        found = times(Transposed(operator) if transposed else operator, block)
    assert found.dtype == dtype
    assert_array_equal(found / (operator.scale * factor), expected)


@pytest.mark.usefixtures("every_vector_path")
@pytest.mark.parametrize("budget", [UNLIMITED, LIMITED], ids=["copied", "in place"])
def test_sparse_products_have_the_bits_of_a_plain_loop(budget, tune, pools):
    tune(GRAIN=500)
    random = np.random.default_rng(0)
    array = random.random((150, 200), np.float32) * (random.random((150, 200)) < 0.5)
    operator = as_operator(vsm.Matrix(array).values, Context(3, budget=budget))
    for matrix, side in ((array, operator), (array.T, Transposed(operator))):
        block = random.random((matrix.shape[1], 20), np.float32)
        expected = sum(np.outer(column, row) for column, row in zip(matrix.T, block, strict=True))
        pools.clear()
        assert_array_equal(times(side, block), expected)
        assert 3 in pools


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("change", ["none", "one bit", "a swap", "a missing cell"])
def test_only_an_exactly_symmetric_matrix_stands_for_its_transpose(n_jobs, dtype, change):
    array = np.add.outer(np.arange(1, 9), np.arange(1, 9)).astype(dtype)
    if change == "one bit":
        array[2, 5] = np.nextafter(array[2, 5], dtype(0))
    elif change == "a swap":
        array[0, [3, 4]] = array[0, [4, 3]]
    elif change == "a missing cell":
        array[7, 0] = 0
    operator = as_operator(vsm.Matrix(array).values, Context(n_jobs))
    assert_array_equal(times(Transposed(operator), np.eye(8, dtype=dtype)), array.T)
