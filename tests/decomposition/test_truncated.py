import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import arrays

import vsm

SOLVERS = ["auto", "krylov", "lapack", "arpack", "propack"]


def random_sparse(n_rows, n_columns, dtype=np.float64):
    random = np.random.default_rng(0)
    cells = random.random((n_rows, n_columns)) * (random.random((n_rows, n_columns)) < 0.03)
    return scipy.sparse.csr_array(cells.astype(dtype))


def with_values(values, n_rows, n_columns):
    """Return a dense matrix that has these singular values, and zeros for the rest."""
    random = np.random.default_rng(1)
    u, v = (np.linalg.qr(random.normal(size=(n, len(values))))[0] for n in (n_rows, n_columns))
    return u * values @ v.T


def assert_orthonormal(d):
    atol = 1e-4 if d.u.dtype == np.float32 else 1e-9
    assert_allclose(d.u.T @ d.u, np.eye(len(d.s)), atol=atol)
    assert_allclose(d.vt @ d.vt.T, np.eye(len(d.s)), atol=atol)


@given(arrays(values=(0, 0, 1, -2, 0.5, 30)), st.sampled_from(["auto", "krylov"]), st.booleans())
def test_all_components_rebuild_the_matrix(array, solver, sparse):
    d = vsm.svd(scipy.sparse.csr_array(array) if sparse else array, 99, solver=solver)
    assert len(d.s) == min(array.shape)
    assert_allclose(d.u * d.s @ d.vt, array, atol=1e-9)
    assert_orthonormal(d)
    assert d.energy[-1] == pytest.approx(1)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(700, 900), (900, 700)])
def test_every_solver_is_within_tol(solver, dtype, shape):
    matrix = random_sparse(*shape, dtype)
    exact = scipy.linalg.svdvals(matrix.toarray().astype(np.float64))
    d = vsm.svd(matrix, 20, solver=solver)
    assert d.u.dtype == d.s.dtype == d.vt.dtype == dtype
    assert_allclose(d.s, exact[:20], rtol=1e-3)
    assert_allclose(d.energy, np.cumsum(exact**2)[:20] / np.sum(exact**2), rtol=2e-3)
    if solver != "propack":  # which promises only half of the digits
        assert_orthonormal(d)


@pytest.mark.parametrize(
    "layout", [scipy.sparse.csr_array, scipy.sparse.csc_array, scipy.sparse.csr_array.toarray]
)
def test_a_tight_tol_gives_the_vectors_and_signs_of_lapack(layout):
    matrix = random_sparse(600, 500)
    ours, exact = (
        vsm.svd(layout(matrix), 10, solver="krylov", tol=1e-12),
        vsm.svd(matrix, 10, solver="lapack"),
    )
    assert_allclose(ours.s, exact.s, rtol=1e-12)
    assert_allclose(ours.u, exact.u, atol=1e-4)
    assert_allclose(ours.vt, exact.vt, atol=1e-4)
    assert (ours.u.max(axis=0) > -ours.u.min(axis=0)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "values",
    [
        np.r_[9, np.full(200, 5), np.linspace(4, 1, 900)],
        np.r_[np.full(200, 5), np.full(800, 1)],
        np.ones(1000),
    ],
    ids=["amid others", "two values", "one value"],
)
def test_every_copy_of_a_repeated_value_is_found(values, dtype):
    d = vsm.svd(scipy.sparse.diags_array(values.astype(dtype)), 210, solver="krylov")
    assert_allclose(d.s, values[:210], rtol=1e-3)
    assert_orthonormal(d)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "values", [[3.0], [5, 4, 3, 2, 1], 0.7 ** np.arange(60)], ids=["rank 1", "rank 5", "steep"]
)
def test_low_rank_and_steep_spectra(values, dtype):
    d = vsm.svd(with_values(values, 500, 600).astype(dtype), 30, solver="krylov")
    assert_allclose(d.s, np.pad(values, (0, 30))[:30], rtol=1e-3, atol=1e-7 * values[0])
    assert_orthonormal(d)


@pytest.mark.parametrize(
    ("dtype", "scale"), [(np.float32, 1e30), (np.float32, 1e-30), (float, 1e200), (float, 1e-200)]
)
def test_the_scale_does_not_matter(dtype, scale):
    matrix = random_sparse(500, 450, dtype)
    plain, scaled = (vsm.svd(m, 5, solver="krylov") for m in (matrix, matrix * dtype(scale)))
    assert_allclose(scaled.s / dtype(scale), plain.s, rtol=1e-3)
    assert_allclose(scaled.energy, plain.energy, rtol=2e-3)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("array", "s"), [(np.zeros((3, 4)), [0, 0, 0]), ([[3, 4]], [5]), ([[0], [2]], [2])]
)
def test_degenerate_matrices(array, s, solver):
    d = vsm.svd(array, 10, solver=solver)
    assert_allclose(d.s, s)
    assert_orthonormal(d)
    assert np.isfinite(d.energy).all()


@pytest.mark.parametrize("solver", ["lapack", "krylov", "arpack"])
def test_an_empty_row_or_column_gets_a_zero_vector(solver):
    array = random_sparse(400, 450).toarray()
    array[0], array[:, 1] = 0, 0
    d = vsm.svd(scipy.sparse.csr_array(array), 5, solver=solver)
    assert not d.vectors()[0].any()
    assert not d.T.vectors()[1].any()


def test_energy_picks_the_smallest_k_of_a_large_matrix():
    values = 1 / np.sqrt(np.arange(1, 20_001))
    shares = np.cumsum(values**2) / np.sum(values**2)
    matrix = scipy.sparse.diags_array(values)
    assert len(vsm.svd(matrix, energy=(shares[98] + shares[99]) / 2).s) == 100
    assert len(vsm.svd(matrix, 7, energy=0.9).s) == 7


def test_all_of_the_energy_needs_only_the_rank():
    assert len(vsm.svd(with_values([3, 2, 1], 8, 9), energy=1).s) == 3


def test_it_fails_when_it_cannot_reach_tol(tune):
    tune(MAX_RESTARTS=0)
    with pytest.raises(np.linalg.LinAlgError, match="did not reach tol"):
        vsm.svd(random_sparse(700, 900), 20, solver="krylov", tol=1e-12)


def test_projecting_the_matrix_itself_gives_its_vectors():
    matrix = vsm.Matrix(with_values([3, 2, 1], 4, 3), list("abcd"), list("xyz"))
    d = vsm.svd(matrix, 2)
    assert_allclose(d.project(rows=matrix.select(columns=list("zxy"))), d.vectors().values)
    assert_allclose(d.project(columns=matrix.select(rows=list("dcba"))), d.T.vectors().values)
    assert_allclose(d.project(rows=vsm.Matrix([[9, 1]], columns=["new", "y"])), d.vt.T[[1]])
    with pytest.raises(ValueError, match="2 dimensions, not 3"):
        d.project(rows=[1, 2])


def test_vectors_are_u_times_a_power_of_s():
    d = vsm.svd(with_values([9, 4, 1], 5, 3))
    assert_allclose(d.vectors(0.5, drop=1).values, d.u[:, 1:] * [2, 1])
    assert_array_equal(d.vectors(0).values, d.u)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"k": 0}, ValueError),
        ({"k": 0.9}, TypeError),
        ({"energy": 90}, ValueError),
        ({"solver": "x"}, ValueError),
        ({"tol": 0}, ValueError),
    ],
)
def test_bad_options(options, error):
    with pytest.raises(error, match=next(iter(options))):
        vsm.svd([[1]], **options)


def test_a_result_larger_than_memory_is_refused():
    with pytest.raises(ValueError, match="lower k"):
        vsm.svd(scipy.sparse.eye_array(2_000_000))
