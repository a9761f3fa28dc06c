import threading

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from vsm._support import parallel, sparse
from vsm._support.parallel import Context
from vsm._support.sparse import Block, Blocks

RANDOM = np.random.default_rng(0)
DENSE = RANDOM.integers(1, 9, (40, 30)) * (RANDOM.random((40, 30)) < 0.3)
SPARSE = sparse.canonical_in_place(scipy.sparse.csr_array(DENSE))


@pytest.mark.parametrize("most", [0, SPARSE.nnz])
def test_blocks_that_finish_out_of_order_are_joined_in_order(most):
    third_started = threading.Event()

    def compute(rows):
        if rows.start == 0:
            assert third_started.wait(60)
        elif rows.start == 10:
            third_started.set()
        return Block.of(SPARSE[rows])

    blocks = Blocks(compute, parallel.spans(40, 5), Context(2))
    joined = sparse.join(blocks, DENSE.shape, "csr", np.float32, most)
    assert joined.dtype == np.float32
    assert_array_equal(joined.toarray(), DENSE)


def test_an_error_in_one_block_ends_the_join():
    def compute(rows):
        if rows.start == 10:
            raise ValueError("a bad block")
        return Block.of(SPARSE[rows])

    with pytest.raises(ValueError, match="a bad block"):
        sparse.join(Blocks(compute, parallel.spans(40, 5), Context(3)), (40, 30), "csr", int, 999)


def test_threaded_operations_equal_numpys(tune, pools):
    tune(GRAIN=4)
    context, rows, columns = Context(3), np.arange(39, 0, -2), np.array([7, 3, 20])
    tall = sparse.canonical_in_place(scipy.sparse.csr_array(np.tile(DENSE, (4, 1))))
    some_zeros = sparse.with_values(SPARSE, SPARSE.data % 2)
    for compute, expected in [
        (lambda: sparse.in_layout(SPARSE, "csc", context).toarray(), DENSE),
        (lambda: sparse.filtered(some_zeros, np.abs, context).data, np.ones((DENSE % 2).sum())),
        (lambda: sparse.taken(SPARSE, rows, columns, context).toarray(), DENSE[rows][:, columns]),
        (lambda: sparse.sums(tall, context)[1], 4 * DENSE.sum(axis=0)),
    ]:
        pools.clear()
        assert_array_equal(compute(), expected)
        assert set(pools) == {3}
