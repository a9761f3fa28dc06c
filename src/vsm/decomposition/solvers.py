"""The ways to compute an SVD. Each returns U, the singular values in falling order, and V."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import DTypeLike

from vsm._base.arrays import check_fits
from vsm._base.types import Array, Floats
from vsm._runtime import blas, costs, parallel
from vsm._runtime.context import Context
from vsm.decomposition import _krylov
from vsm.decomposition.operator import Operator, panel_width
from vsm.matrix import table as _table

_PER_LINE = 50  # bytes, for a row's or a column's label and bounds


class Factors(NamedTuple):
    """U, s and V, with the vectors as columns."""

    u: Array
    s: Floats
    v: Array

    def first(self, k: int) -> "Factors":
        """Keep k components."""
        return Factors(self.u[:, :k], self.s[:k], self.v[:, :k])


class Problem:
    """A matrix with at least one nonzero, and how to solve for it."""

    def __init__(self, values: Any, tol: float, seed: int, context: Context) -> None:
        self.values, self.tol, self.seed, self.context = values, tol, seed, context
        self.dtype = _table.float_type(values)
        cells = _table.cells(values).reshape(-1)
        peak = max(float(cells.max(initial=0)), -float(cells.min(initial=0)))
        # Squares of squares must stay inside float32. A power of two changes no digit.
        self.factor = 1.0 if 2**-8 < peak < 2**12 else 2.0 ** -max(math.frexp(peak)[1], -1000)
        # The squared Frobenius norm, at that scale.
        self.energy = math.fsum(
            np.square(
                cells[start : start + 65536] * np.float64(self.factor), dtype=np.float64
            ).sum()
            for start in range(0, len(cells), 65536)
        )

    def shares(self, s: Floats) -> Floats:
        """Return the share of the matrix's energy in the first 1, 2, … components."""
        if not self.energy:
            return np.ones(len(s))
        return np.asarray(np.minimum(np.cumsum(np.square(s * self.factor)) / self.energy, 1))


def suits_lapack(values: Any, k: int) -> bool:
    """Say whether a full dense SVD would be quick, or little more work than k components."""
    short, long = sorted(values.shape)
    dense_enough = isinstance(values, np.ndarray) or short * long <= 1 << 26
    return bool(long * short**2 <= 5e8 and dense_enough) or (4 * k >= short and dense_enough)


def lapack(problem: Problem, k: int) -> Factors:
    """Return all components, computed in float64 on a dense copy."""
    values = problem.values
    check_fits("a dense SVD", (4, *values.shape), np.float64, "use solver='krylov' and a smaller k")
    _require(
        8 * (4 * math.prod(values.shape) + 6 * min(values.shape) ** 2),
        values.shape,
        k,
        problem.context,
    )
    dense = np.asarray(values if isinstance(values, np.ndarray) else values.toarray(), np.float64)
    with blas.threads(problem.context.threads):
        u, s, vt = _dense_svd(dense)
    s[s <= s[0] * max(dense.shape) * np.finfo(np.float64).eps] = 0
    return Factors(u, s, vt.T)


def _dense_svd(dense: Array) -> tuple[Array, Array, Array]:
    try:
        u, s, vt = parallel.interruptible(lambda: np.linalg.svd(dense, full_matrices=False))
    except np.linalg.LinAlgError:  # divide and conquer fails on rare matrices, where QR does not
        u, s, vt = scipy.linalg.svd(dense, full_matrices=False, lapack_driver="gesvd")
    return u, s, vt


def require_krylov(
    shape: tuple[int, int], k: int, dtype: DTypeLike, need_v: bool, context: Context, width: int = 0
) -> None:
    """Refuse a budget that cannot hold the basis, the panels and the result."""
    width, (short, long) = width or panel_width(dtype), sorted(shape)
    basis = min(_krylov.capacity(k, width) + width, short)
    solving = short * (basis + k + 6 * width) + long * panel_width(dtype)
    finishing = (short + long) * (k + width) * (1 if need_v else 0)
    small = 5 * 8 * (basis + width) ** 2  # T, and LAPACK's room to solve it
    size = np.dtype(dtype).itemsize * max(solving, finishing) + small + _PER_LINE * (short + long)
    _require(size, shape, k, context)


def _require(size: float, shape: tuple[int, int], k: int, context: Context) -> None:
    what = "{:,} components of a {:,} × {:,} matrix".format(k, *shape)
    costs.require(context.budget, size, what, "ask for fewer")


def krylov(problem: Problem, k: int, need_v: bool = True) -> Factors:
    """Return k components by our block Lanczos. Without `need_v`, V may have no rows."""
    with blas.threads(1):
        for dtype in dict.fromkeys([problem.dtype, np.float64]):
            require = partial(
                require_krylov, problem.values.shape, k, dtype, need_v, problem.context
            )
            require()
            operator = Operator(problem.values, dtype, problem.factor, problem.context)
            squares, short = _krylov.largest(operator, k, problem.tol, problem.seed, require)
            # Rounding goes with the largest value. If it drowns the smallest, use more digits.
            if (
                _krylov.noise(dtype) * squares[0]
                <= _krylov.allowed_residual(problem.tol) * squares[-1]
            ):
                break
        wide = operator.shape[0] <= operator.shape[1]
        s = np.sqrt(squares)
        if wide and not need_v:
            s[squares <= squares[0] * _krylov.noise(dtype)] = 0
            return Factors(short, s / problem.factor, np.empty((0, k), dtype))
        long = operator.times(short, transposed=wide)
    if s[-1] > s[0] * np.finfo(dtype).eps ** 0.25:
        long /= s.astype(dtype)
    else:
        # The long vectors of small values are mostly rounding. This makes them orthonormal, and
        # finds the values from the matrix itself rather than from its square.
        with blas.threads(problem.context.threads):
            long, s, rotation = _dense_svd(long)
            short = short @ rotation.T
        s[s <= s[0] * _krylov.noise(dtype)] = 0
    u, v = (short, long) if wide else (long, short)
    return Factors(u, s.astype(np.float64) / problem.factor, v)


def scipy_solver(problem: Problem, k: int, solver: str) -> Factors:
    """Return k components by ARPACK or PROPACK."""
    from scipy.sparse.linalg import svds

    if problem.context.budget.limited:
        raise ValueError(f"{solver} copies the matrix, so it cannot keep to memory; use 'auto'")
    if k >= min(problem.values.shape):
        return lapack(problem, k)  # ARPACK cannot find them all
    values = (problem.values * np.float64(problem.factor)).astype(problem.dtype)
    start = np.random.default_rng(problem.seed)
    with blas.threads(problem.context.threads):
        try:
            u, s, vt = svds(values, k, tol=problem.tol, solver=solver, random_state=start)
        except (np.linalg.LinAlgError, RuntimeError) as error:
            raise ValueError(f"{solver} failed ({error}); try solver='auto'") from None
    order = np.argsort(-s, kind="stable")
    return Factors(u[:, order], s[order].astype(np.float64) / problem.factor, vt[order].T)
