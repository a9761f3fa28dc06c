"""The one entry point to the solvers, which gives all their results the same form."""

import numpy as np

from vsm._base import checks
from vsm._base.types import Array
from vsm._runtime import blas
from vsm._runtime.context import Context
from vsm.decomposition import _krylov, _lapack, _scipy, _tall
from vsm.decomposition.operator import ScaledOperator
from vsm.decomposition.problem import Factors, Problem, zero_level

SOLVERS = ("auto", "krylov", "lapack", "arpack", "propack")

# Up to this value of long side × short side², a dense SVD is about as fast as any other.
_QUICK_DENSE_WORK = 5e4


def decompose(
    operator: ScaledOperator,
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
    for axis, side in enumerate((u, v)):
        if len(side):
            side[np.ix_(operator.empty_lines(axis), s > 0)] = 0
    with np.errstate(over="ignore"):
        s = (s / operator.scale).astype(dtype)
    if not np.isfinite(s[0]):
        raise ValueError(
            f"the largest singular value does not fit in {dtype}; scale the matrix down"
        )
    signs = _signs(u)
    for side in (u, v):
        _tall.scale_columns(side, signs, context)
    return Factors(u, s, v)


def require_memory(shape: tuple[int, int], k: int, context: Context) -> None:
    """Refuse a budget that is too small for `decompose` of a float32 matrix, without `need_v`."""
    _krylov.require_memory(shape, k, np.float32, k * (shape[0] > shape[1]), context)


def _solve(problem: Problem, solver: str) -> Factors:
    short, long = sorted(problem.operator.shape)
    if solver == "auto":
        solver = "lapack" if long * short**2 <= _QUICK_DENSE_WORK else "krylov"
    if solver not in ("krylov", "lapack"):
        import scipy.linalg  # noqa: F401  This loads SciPy's own BLAS, so that it is limited too.
    # The Krylov solver calls BLAS from its own threads. BLAS threads would compete with them.
    with blas.threads(1 if solver == "krylov" else problem.context.threads):
        if solver == "krylov":
            return _krylov.solve(problem)
        if solver == "lapack":
            return _lapack.solve(problem)
        return _scipy.solve(problem, solver)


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
