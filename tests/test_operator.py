import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import arrays, as_array, as_dicts

import vsm
from vsm import reference
from vsm._runtime import tuning
from vsm._runtime.context import Context
from vsm.decomposition import operator as _operator
from vsm.decomposition.operator import Operator


@pytest.mark.usefixtures("every_vector_path")
@given(
    arrays(values=(0, 0, 1, -2, 3), most=12),
    st.sampled_from([1, 16, 37]),
    st.sampled_from([scipy.sparse.csr_array, scipy.sparse.csc_array]),
    st.sampled_from([np.float32, np.float64]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_products_equal_the_reference(
    n_jobs, array, width, layout, dtype, transposed, wide, mapped
):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "MAX_INT32", 0 if wide else tuning.MAX_INT32)
        patch.setattr(_operator, "is_mapped", lambda array: mapped)
        patch.setattr(_operator, "_BAND_ROWS", 2)
        patch.setattr(_operator, "_BAND_CELLS", 0.5)
        operator = Operator(vsm.Matrix(layout(array)).values, dtype, 1, Context.of(n_jobs))
    left = array.T if transposed else array
    block = np.random.default_rng(0).integers(-9, 9, (left.shape[1], width)).astype(dtype)
    expected = as_array(reference.product(as_dicts(left), as_dicts(block)), (len(left), width))
    assert_array_equal(operator.times(block, transposed), expected)
    assert_array_equal(operator.gram_times(block, not transposed), left.T @ expected)
