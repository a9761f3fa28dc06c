"""SciPy's ARPACK and PROPACK, with a check of what they return.

Both start from a single vector, so they can miss copies of a repeated value, and both can lose
orthogonality. Neither reports such a failure.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from vsm._base.types import Array
from vsm._runtime import parallel
from vsm.decomposition import _krylov, _lapack
from vsm.decomposition.operator import Deflated, Transposed, times, wide
from vsm.decomposition.problem import Factors, Problem, zero_level
from vsm.decomposition.stored import StoredMatrix


def solve(problem: Problem, solver: str) -> Factors:
    """Return k components. If SciPy's are wrong, warn and use the Krylov solver instead."""
    if problem.context.budget.limited:
        raise ValueError(f"{solver} copies the matrix, so it cannot limit memory; use 'auto'")
    if problem.k >= min(problem.operator.shape):
        return _lapack.solve(problem)  # ARPACK cannot find every component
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
    return _krylov.solve(problem)


def _run(problem: Problem, solver: str) -> Factors:
    from scipy.sparse.linalg import svds

    operator, start = problem.operator, np.random.default_rng(problem.seed)
    assert isinstance(operator, StoredMatrix)  # only `svd` lets its caller choose the solver
    matrix = (operator.values * np.float64(operator.scale)).astype(problem.dtype, copy=False)
    call = partial(svds, k=problem.k, tol=problem.tol, solver=solver, random_state=start)
    if solver == "propack":
        # Ctrl-C is raised only on the main thread, at any line, so PROPACK runs on another.
        u, s, vt = parallel.interruptible(partial(_guarded, call, matrix), has_checkpoints=True)
    else:
        u, s, vt = call(matrix)
    order = np.argsort(-s, kind="stable")
    return Factors(u[:, order], s[order].astype(np.float64), vt[order].T)


def _guarded(propack: Callable[[Any], Any], matrix: Any) -> Any:
    """Call PROPACK on a matrix, but keep exceptions out of its callback, where it can lose them.

    Once a product has failed or been cancelled, all products are zero, which makes PROPACK give
    up. The exception is raised then.
    """
    from scipy.sparse.linalg import LinearOperator

    errors: list[Exception] = []

    def product(side: Any, vector: Array) -> Any:
        if not errors:
            try:
                parallel.checkpoint()
                return side @ vector
            except Exception as error:
                errors.append(error)
        return np.zeros(side.shape[0], side.dtype)

    forward, backward = partial(product, matrix), partial(product, matrix.T)
    try:
        return propack(LinearOperator(matrix.shape, forward, backward, dtype=matrix.dtype))
    finally:
        if errors:
            raise errors[0] from errors[0].__cause__  # hides PROPACK's own complaint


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
    squares, _ = _krylov.eigenpairs(probe)
    return "it missed a larger value" if squares[0] > (s[-1] + allowed[-1]) ** 2 else None
