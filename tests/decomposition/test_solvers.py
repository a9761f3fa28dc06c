"""Hard spectra. Each expected value is an entry of a diagonal matrix, or comes from LAPACK."""

import signal
import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from numpy import linspace
from numpy.testing import assert_allclose, assert_array_equal

import vsm
from vsm._support.parallel import SERIAL
from vsm.decomposition.operators import Operator
from vsm.decomposition.solvers import decompose

DTYPES = [np.float32, np.float64]
SPECTRA = {
    "even": linspace(1, 0.1, 900),
    "narrow": linspace(1, 0.97, 900),
    "nearly flat": np.arange(1, 901) ** -0.005,
    "one above the rest": np.r_[1.003, linspace(1, 0, 900)],
    "a cluster that k cuts": np.r_[linspace(2, 1.99, 60), linspace(1, 0, 900)],
    "a tight cluster": np.r_[linspace(2, 1.9999, 30), linspace(1, 0, 900)],
    "one dominant": np.r_[1e8, linspace(1, 0.1, 900)],
    "three scales": np.r_[1e10, 3e9, 1e5, 2e4, linspace(1, 0.1, 900)],
    "geometric": 0.6 ** np.arange(900),
    "rank 3": np.r_[3, 2, 1, np.zeros(900)],
}


def diagonal(values, dtype=np.float64):
    return scipy.sparse.diags_array(np.random.default_rng(0).permutation(values).astype(dtype))


def assert_orthonormal(d):
    for vectors in (d.u, d.vt.T):
        atol = 1e-4 if d.s.dtype == np.float32 else 1e-9
        assert_allclose(vectors.T @ vectors, np.eye(len(d.s)), atol=atol)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("k", "tol"), [(5, 1e-3), (40, 1e-1), (40, 1e-3), (20, 1e-5)])
@pytest.mark.parametrize("values", SPECTRA.values(), ids=SPECTRA)
def test_hard_spectra_are_within_tol(values, k, tol, dtype):
    d = vsm.svd(diagonal(values, dtype), k, tol=tol)
    assert_allclose(d.s, values[:k], rtol=tol, atol=3e-14 * values[0])
    assert_orthonormal(d)


@pytest.mark.parametrize("layout", [np.asarray, np.transpose, scipy.sparse.csr_array])
@pytest.mark.parametrize("shape", [(700, 300), (700, 40)])
def test_a_column_of_timestamps_does_not_hide_the_other_values(layout, shape):
    array = np.random.default_rng(0).normal(size=shape)
    array[:, 0] = 1.7e9 + 60 * np.arange(len(array))
    d = vsm.svd(layout(array), 4, solver="krylov")
    assert_allclose(d.s, np.linalg.svd(array, compute_uv=False)[:4], rtol=1e-3)
    assert_orthonormal(d)


def test_a_large_float64_matrix_is_iterated_in_float32_and_refined(tune):
    tune(GRAIN=4096)
    values = 1 / np.arange(1, 1001) ** 0.5
    matrix = diagonal(values)
    d = vsm.svd(matrix, 20)
    assert d.s.dtype == np.float64
    assert_allclose(d.s, values[:20], rtol=1e-3)
    assert_allclose(d.s[0], 1, rtol=1e-10)
    assert_allclose(matrix.T @ d.u, d.vt.T * d.s, atol=1e-13)
    assert_orthonormal(d)


@pytest.mark.parametrize("solver", ["auto", "krylov", "lapack", "arpack", "propack"])
def test_values_near_the_largest_float(solver):
    values = 1e307 / np.arange(1, 61)
    assert_allclose(vsm.svd(np.diag(values), 3, solver=solver).s, values[:3], rtol=1e-3)


def test_a_value_beyond_the_largest_float_is_an_error():
    with pytest.raises(ValueError, match="does not fit in float64"):
        vsm.svd(np.full((30, 30), 1e307), 1, solver="lapack")


@pytest.mark.parametrize("solver", ["arpack", "propack"])
@pytest.mark.parametrize(
    "values",
    [np.ones(200), np.r_[np.full(20, 2), linspace(1, 0, 300)], SPECTRA["one dominant"]],
    ids=["identity", "twenty copies", "one dominant"],
)
def test_scipys_solvers_are_right_or_say_that_they_failed(solver, values):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f"{solver} did not reach")
        assert_allclose(vsm.svd(diagonal(values), 22, solver=solver).s, values[:22], rtol=1e-3)


@pytest.mark.parametrize(
    ("columns", "s", "flaw"),
    [
        ([0, 0], [9, 9], "not orthonormal"),
        ([0, 1], [9, 7], "residuals are too large"),
        ([0, 2], [9, 7], "missed a larger value"),
        ([0, 1], [9, np.nan], "not finite"),
    ],
)
def test_a_wrong_answer_from_scipy_is_caught_and_replaced(monkeypatch, columns, s, flaw):
    vectors = np.eye(9)[:, columns]
    monkeypatch.setattr(
        scipy.sparse.linalg, "svds", lambda *_, **__: (vectors, np.r_[s], vectors.T)
    )
    with pytest.warns(RuntimeWarning, match=flaw):
        assert_allclose(vsm.svd(np.diag(np.arange(9, 0, -1)), 2, solver="arpack").s, [9, 8])


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
@pytest.mark.parametrize("solver", ["krylov", "arpack", "propack"])
def test_ctrl_c_is_a_keyboard_interrupt(solver):
    matrix = vsm.Matrix(diagonal(linspace(1, 0.1, 50_000)))
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            vsm.svd(matrix, 100, solver=solver, tol=1e-10)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


class RunningSums(Operator):
    """The lower triangle of ones, which is never stored."""

    def multiply(self, block, out, transposed=False):
        out[:] = block[::-1].cumsum(axis=0)[::-1] if transposed else block.cumsum(axis=0)


@pytest.mark.parametrize("solver", ["krylov", "lapack"])
def test_an_operator_needs_only_a_shape_and_two_products(solver):
    exact = 0.5 / np.sin((2 * np.arange(5) + 1) * np.pi / (4 * 400 + 2))
    operator = RunningSums((400, 400), np.float64)
    assert_allclose(decompose(operator, 5, SERIAL, solver=solver).s, exact, rtol=1e-3)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_threads_change_no_bit(layout, dtype, tune, pools):
    tune(GRAIN=2048)
    random = np.random.default_rng(0)
    array = (random.normal(size=(500, 400)) * (random.random((500, 400)) < 0.1)).astype(dtype)
    one = vsm.svd(layout(array), 10, n_jobs=1)
    assert set(pools) <= {1}
    three = vsm.svd(layout(array), 10, n_jobs=3)
    assert 3 in pools
    for name in ("u", "s", "vt", "energy"):
        assert_array_equal(getattr(three, name), getattr(one, name))
    assert_allclose(three.s, np.linalg.svd(array, compute_uv=False)[:10], rtol=1e-3)


def test_a_symmetric_matrix_is_not_copied():
    array = np.random.default_rng(0).random((1500, 1500), np.float32)
    matrix = vsm.Matrix(array + array.T)
    tracemalloc.start()
    try:
        vsm.svd(matrix, 1, n_jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < matrix.values.data.nbytes + matrix.values.indices.nbytes / 2
