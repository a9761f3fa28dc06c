from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vsm._support.parallel import OrderedArray


@given(
    st.permutations(range(8)), st.lists(st.sampled_from([0, 1, 5, 70_000]), min_size=8, max_size=8)
)
def test_results_are_joined_in_the_order_of_their_numbers_however_they_arrive(order, sizes):
    array = OrderedArray(np.int32, 100_000)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda i: array.put(i, np.full(sizes[i], i, np.int32)), order))
    np.testing.assert_array_equal(array.finish(), np.repeat(np.arange(8), sizes))
