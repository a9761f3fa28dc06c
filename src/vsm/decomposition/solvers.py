"""The solvers of the SVD, behind the one entry point `decompose`."""

import math
import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from vsm._support import budget, checks, parallel, tuning
from vsm._support.arrays import check_fits
from vsm._support.parallel import Context
from vsm._support.types import Array, Floats
from vsm.decomposition import lanczos, operators
from vsm.decomposition.lanczos import Eigenpairs, Problem
from vsm.decomposition.operators import (
    Deflated,
    Operator,
    StoredMatrix,
    Transposed,
    panel_width,
    times,
    wide,
)


class Factors(NamedTuple):
    """U, the singular values in descending order, and V. The vectors are columns."""

    u: Array
    s: Floats
    v: Array

    def first(self, k: int) -> "Factors":
        """Return the first k components."""
        return Factors(self.u[:, :k], self.s[:k], self.v[:, :k])

    def transposed(self) -> "Factors":
        """Return the factors of the transposed matrix."""
        return Factors(self.v, self.s, self.u)


def zero_level(shape: tuple[int, int]) -> float:
    """Return the share of the largest value below which float64 cannot tell a value from zero."""
    return 4 * math.sqrt(max(shape)) * float(np.finfo(np.float64).eps)


# ---- The dense solver, for small matrices.


def solve_with_lapack(problem: Problem) -> Factors:
    """Return the first k components of a full SVD, computed in float64 on a dense copy."""
    operator, shape = wide(problem.operator), problem.operator.shape
    check_fits("a dense SVD", (4, *shape), np.float64, "use solver='krylov' and a smaller k")
    budget.require_svd(problem.context.budget, budget.dense_svd_cost(shape), shape, problem.k)
    tall = times(Transposed(operator), np.eye(min(shape)))
    return dense_svd(tall.T if operator is problem.operator else tall).first(problem.k)


def dense_svd(dense: Floats) -> Factors:
    """Return all the components of an array."""
    try:
        u, s, vt = parallel.interruptible(lambda: np.linalg.svd(dense, full_matrices=False))
    except np.linalg.LinAlgError:
        # Divide and conquer fails on rare matrices, on which the slower QR iteration succeeds.
        from scipy.linalg import svd

        u, s, vt = svd(dense, full_matrices=False, lapack_driver="gesvd")
    return Factors(u, s, vt.T)


# ---- The Krylov solver: singular values from the eigenvalues of the shorter side's Gram matrix.
#
# Forming A Aᵀ squares the ratio of the largest value to the smallest, so rounding can hide the
# small ones. This module uses the cheapest arithmetic that resolves them all: float32, then
# float64, and then float64 on a matrix from which the large components have been removed.

# float32 is used only if its rounding error is at most this fraction of the smallest eigenvalue,
# however loose `tol` is.
_FLOAT32_SHARE = 4e-3
_WIDTH = panel_width(np.float32)


def _require_krylov_memory(
    shape: tuple[int, int], k: int, dtype: Any, n_vectors: int, context: Context, panels: int = 1
) -> None:
    """Refuse a budget that cannot hold the iteration, or `n_vectors` vectors of both sides."""
    width = panel_width(dtype)
    basis = lanczos.capacity(k, width, panels) * width
    if _is_small(shape, k, math.ceil(panels * width / _WIDTH)):
        basis, dtype = min(shape), np.float64
    check_fits("the SVD", (min(shape), basis), dtype, "ask for fewer components")
    size = budget.krylov_cost(shape, basis, k, n_vectors, np.dtype(dtype).itemsize)
    budget.require_svd(context.budget, size, shape, k)


def solve_with_krylov(problem: Problem) -> Factors:
    """Return the k largest components."""
    if problem.operator.shape[0] > problem.operator.shape[1]:
        return solve_with_krylov(
            problem._replace(operator=wide(problem.operator), need_v=True)
        ).transposed()
    operator, k, tol, context = problem.operator, problem.k, problem.tol, problem.context
    least_ratio = lanczos.rounding(1, np.float32) / min(tol, _FLOAT32_SHARE)
    # A float64 result from a float32 iteration needs refining, so it pays only on large inputs.
    is_worthwhile = problem.dtype == np.float32 or operator.shape[0] * k > tuning.GRAIN // 4
    if is_worthwhile and least_ratio < 0.05 and not _is_small(operator.shape, k):
        squares, u = eigenpairs(problem._replace(dtype=np.float32), least_ratio)
        if squares[-1] > least_ratio * squares[0]:
            if problem.dtype == np.float32:
                return _with_right_vectors(problem, squares, u)
            _require_krylov_memory(operator.shape, k, np.float64, k, context)
            u = u.astype(np.float64)
            return _refined(operator, u, context)
        del u

    problem = problem._replace(dtype=np.float64)
    squares, u = eigenpairs(problem)
    if lanczos.rounding(squares[0], np.float64) < min(tol, 1e-10) * squares[-1]:
        return _with_right_vectors(problem, squares, u)
    if 4 * k >= 3 * operator.shape[1] and not context.budget.limited:
        return solve_with_lapack(problem)  # the refinement would be an SVD of nearly this size
    _require_krylov_memory(operator.shape, k, np.float64, 4 * k, context)
    # Refinement squares a value's relative error, so an error of about √tol is acceptable here.
    share = max(min(math.sqrt(tol) / 10, 1e-4), 1e-9)
    norm, known = math.sqrt(squares[0]), 0
    while True:
        least = min(lanczos.rounding(squares[0], np.float64, norm) / share, squares[0] / 64)
        known += int((squares >= least).sum())
        if known == k or math.sqrt(squares[0]) <= zero_level(operator.shape) * norm:
            return _refined(operator, u, context)
        if 2 * k >= operator.shape[0] and not context.budget.limited:
            return solve_with_lapack(problem)  # several rounds of this size would cost more
        large = _refined(operator, u[:, :known].copy(), context)
        rest = Deflated(operator, large.u, large.v)
        squares, small = eigenpairs(problem._replace(operator=rest, k=k - known, norm=norm))
        u = np.hstack([large.u, small])


def _is_small(shape: tuple[int, int], k: int, block_panels: int = 1) -> bool:
    """Say whether the whole Gram matrix is hardly larger than a Lanczos basis would be."""
    return min(shape) <= 1.4 * lanczos.capacity(k, _WIDTH, block_panels) * _WIDTH


def eigenpairs(problem: Problem, least_ratio: float = 0) -> Eigenpairs:
    """Return the k largest eigenpairs of A Aᵀ, for an A with no more rows than columns."""
    shape, k, dtype = problem.operator.shape, problem.k, problem.dtype
    width = panel_width(dtype)

    # Block Lanczos finds at most as many copies of a repeated value as a block has columns. If it
    # finds that many, there may be more, so the iteration runs again with a block of k columns.
    for panels in (1, math.ceil(k / width)):
        _require_krylov_memory(shape, k, dtype, k * problem.need_v, problem.context, panels)
        if _is_small(shape, k, math.ceil(panels * width / _WIDTH)):
            values, vectors = lanczos.leading_eigenpairs(problem.operator.gram(), k)
            return values, np.ascontiguousarray(vectors, dtype)
        values, vectors = lanczos.largest_eigenpairs(problem, panels, least_ratio)
        is_hopeless = values[-1] < least_ratio * values[0]
        if is_hopeless or not lanczos.may_lack_copies(values, panels * width, problem):
            break
    return values, vectors


def _with_right_vectors(problem: Problem, squares: Floats, u: Array) -> Factors:
    """Complete accurate eigenpairs with V = Aᵀ U / s."""
    s = np.sqrt(squares)
    if not problem.need_v:
        return Factors(u, s, u[:0])
    v = times(Transposed(problem.operator), u)
    operators.scale_columns(v, 1 / s, problem.context)
    return Factors(u, s, v)


def _refined(operator: Operator, u: Array, context: Context) -> Factors:
    """Return the best components within the span of approximate left vectors, overwriting them.

    This is the SVD of Aᵀ U. It works with A itself and not with its square, and it makes the
    vectors of both sides orthonormal in float64.
    """
    u, to_unit_u, _ = operators.factorise(u, context)
    v, to_unit_v, triangle = operators.factorise(times(Transposed(operator), u), context)
    right, s, left = dense_svd(triangle @ to_unit_u)
    operators.transform(u, to_unit_u @ left, context)
    operators.transform(v, to_unit_v @ right, context)
    return Factors(u, s, v)


# ---- SciPy's ARPACK and PROPACK, with a check of what they return.
#
# Both start from a single vector, so they can miss copies of a repeated value, and both can lose
# orthogonality. Neither reports such a failure.


def solve_with_scipy(problem: Problem, solver: str) -> Factors:
    """Return k components. If SciPy's are wrong, warn and use the Krylov solver instead."""
    if problem.context.budget.limited:
        raise ValueError(f"{solver} copies the matrix, so it cannot limit memory; use 'auto'")
    if problem.k >= min(problem.operator.shape):
        return solve_with_lapack(problem)  # ARPACK cannot find every component
    try:
        factors = _run(problem, solver)
        if not (flaw := _flaw(problem, factors)):
            return factors
    except (np.linalg.LinAlgError, RuntimeError) as error:
        flaw = str(error)
    warnings.warn(
        f"{solver} did not reach tol={problem.tol} ({flaw}), so solver='krylov' was used instead",
        RuntimeWarning,
        stacklevel=2,
    )
    return solve_with_krylov(problem)


def _run(problem: Problem, solver: str) -> Factors:
    from scipy.sparse.linalg import svds

    operator, start = problem.operator, np.random.default_rng(problem.seed)
    assert isinstance(operator, StoredMatrix)  # only `svd` lets its caller choose the solver
    matrix = (operator.values * np.float64(operator.scale)).astype(problem.dtype, copy=False)
    call = partial(svds, matrix, problem.k, tol=problem.tol, solver=solver, random_state=start)
    # PROPACK can lose an exception in its callback, and Ctrl-C is raised only on the main thread.
    u, s, vt = parallel.interruptible(call) if solver == "propack" else call()
    order = np.argsort(-s, kind="stable")
    return Factors(u[:, order], s[order].astype(np.float64), vt[order].T)


def _flaw(problem: Problem, factors: Factors) -> str | None:
    """Describe why the factors are not the k largest components within `tol`, if they are not."""
    operator, tol = problem.operator, problem.tol
    u, s, v = (part.astype(np.float64) for part in factors)
    eps = float(np.finfo(problem.dtype).eps)
    if not all(np.isfinite(part).all() for part in factors):
        return "its result is not finite"
    departure = max(np.abs(side.T @ side - np.eye(len(s))).max() for side in (u, v))
    if departure > max(min(tol, 1e-2), eps**0.5):
        return "its vectors are not orthonormal"
    # Some singular value of the matrix lies within this residual of each s.
    residuals = np.hypot(
        np.linalg.norm(times(operator, v) - u * s, axis=0),
        np.linalg.norm(times(Transposed(operator), u) - v * s, axis=0),
    ) / np.sqrt(2)
    allowed = max(tol, 16 * eps) * s + zero_level(operator.shape) * s[0]
    if (residuals > allowed).any():
        return "its residuals are too large"
    rest = wide(Deflated(operator, np.linalg.qr(u)[0], np.linalg.qr(v)[0]))
    probe = Problem(rest, 1, problem.context, max(tol, 1e-6), problem.seed, norm=s[0])
    squares, _ = eigenpairs(probe)
    return "it missed a larger value" if squares[0] > (s[-1] + allowed[-1]) ** 2 else None


# ---- The one entry point to the solvers, which gives all their results the same form.

SOLVERS = ("auto", "krylov", "lapack", "arpack", "propack")

# Up to this value of long side × short side², a dense SVD is about as fast as any other.
_QUICK_DENSE_WORK = 5e4


def decompose(
    operator: Operator,
    k: int,
    context: Context,
    *,
    solver: str = "auto",
    tol: float = 1e-3,
    seed: int = 0,
    need_v: bool = True,
) -> Factors:
    """Return the k largest components of an operator, or all of them if it has fewer.

    In each column of U, the entry of largest magnitude is positive. The factors have the
    operator's type. Without `need_v`, V may have no rows. `svd` describes the other arguments.
    """
    solver = checks.choice("solver", solver, SOLVERS)
    dtype, k = operator.dtype, min(k, *operator.shape)
    tol, seed = checks.positive("tol", tol, 0.5), checks.seed(seed)
    if not operator.peak:
        u, v = (np.eye(size, k, dtype=dtype) for size in operator.shape)
        return Factors(u, np.zeros(k, dtype), v)

    u, s, v = _solve(Problem(operator, k, context, tol, seed, dtype, need_v), solver)
    u, v = (np.require(side, dtype, ["C", "W"]) for side in (u, v))
    s = np.where(s > zero_level(operator.shape) * s[0], s, 0)
    # Rounding noise would give an empty row a nonzero vector, and so arbitrary cosines.
    for side, rows in (u, operator), (v, Transposed(operator)):
        if len(side):
            side[np.ix_(operators.empty_rows(rows), s > 0)] = 0
    with np.errstate(over="ignore"):
        s = (s / operator.scale).astype(dtype)
    if not np.isfinite(s[0]):
        raise ValueError(
            f"the largest singular value does not fit in {dtype}; scale the matrix down"
        )
    signs = _signs(u)
    for side in (u, v):
        operators.scale_columns(side, signs, context)
    return Factors(u, s, v)


def require_memory(shape: tuple[int, int], k: int, context: Context) -> None:
    """Refuse a budget that is too small for `decompose` of a float32 matrix, without `need_v`."""
    k = min(k, *shape)
    _require_krylov_memory(shape, k, np.float32, k * (shape[0] > shape[1]), context)


def _solve(problem: Problem, solver: str) -> Factors:
    short, long = sorted(problem.operator.shape)
    if solver == "auto":
        solver = "lapack" if long * short**2 <= _QUICK_DENSE_WORK else "krylov"
    if solver not in ("krylov", "lapack"):
        import scipy.linalg  # noqa: F401  This loads SciPy's own BLAS, so that it is limited too.
    # The Krylov solver calls BLAS from its own threads. BLAS threads would compete with them.
    with parallel.blas_threads(1 if solver == "krylov" else problem.context.threads):
        if solver == "krylov":
            return solve_with_krylov(problem)
        if solver == "lapack":
            return solve_with_lapack(problem)
        return solve_with_scipy(problem, solver)


def _signs(u: Array) -> Array:
    """Return the signs that make each column's largest-magnitude entry positive.

    If several entries tie for the largest magnitude, the first of them decides.
    """
    highest, lowest = u.max(axis=0), -u.min(axis=0)
    signs = np.where(highest > lowest, 1, -1).astype(u.dtype)
    for column in np.flatnonzero(np.isclose(highest, lowest, 1e-6, 0) & (highest > 0)):
        entries = u[:, column]
        signs[column] = np.sign(entries[np.argmax(np.abs(entries) > (1 - 2e-6) * highest[column])])
    return signs
