"""The Krylov solver: singular values from the eigenvalues of the shorter side's Gram matrix.

Forming A Aᵀ squares the ratio of the largest value to the smallest, so rounding can hide the small
ones. This module uses the cheapest arithmetic that resolves them all: float32, then float64, and
then float64 on a matrix from which the large components have been removed.
"""

import math
from typing import Any

import numpy as np

from vsm._base.arrays import check_fits
from vsm._base.types import Array, Floats
from vsm._runtime import costs, tuning
from vsm._runtime.context import Context
from vsm.decomposition import _lanczos, _lapack, _tall
from vsm.decomposition._lanczos import Eigenpairs
from vsm.decomposition.operator import (
    Deflated,
    ScaledOperator,
    Transposed,
    panel_width,
    times,
    wide,
)
from vsm.decomposition.problem import Factors, Problem, zero_level

# float32 is used only if its rounding error is at most this fraction of the smallest eigenvalue,
# however loose `tol` is.
_FLOAT32_SHARE = 4e-3
_WIDTH = panel_width(np.float32)


def require_memory(
    shape: tuple[int, int], k: int, dtype: Any, n_vectors: int, context: Context, panels: int = 1
) -> None:
    """Refuse a budget that cannot hold the iteration, or `n_vectors` vectors of both sides."""
    width = panel_width(dtype)
    basis = _lanczos.capacity(k, width, panels) * width
    if _is_small(shape, k, math.ceil(panels * width / _WIDTH)):
        basis, dtype = min(shape), np.float64
    check_fits("the SVD", (min(shape), basis), dtype, "ask for fewer components")
    size = costs.krylov_svd(shape, basis, k, n_vectors, np.dtype(dtype).itemsize)
    costs.require_svd(context.budget, size, shape, k)


def solve(problem: Problem) -> Factors:
    """Return the k largest components."""
    if problem.operator.shape[0] > problem.operator.shape[1]:
        return solve(problem._replace(operator=wide(problem.operator), need_v=True)).transposed()
    operator, k, tol, context = problem.operator, problem.k, problem.tol, problem.context
    least_ratio = _lanczos.rounding(1, np.float32) / min(tol, _FLOAT32_SHARE)
    # A float64 result from a float32 iteration needs refining, so it pays only on large inputs.
    is_worthwhile = problem.dtype == np.float32 or operator.shape[0] * k > tuning.GRAIN // 4
    if is_worthwhile and least_ratio < 0.05 and not _is_small(operator.shape, k):
        squares, u = eigenpairs(problem._replace(dtype=np.float32), least_ratio)
        if squares[-1] > least_ratio * squares[0]:
            if problem.dtype == np.float32:
                return _with_right_vectors(problem, squares, u)
            require_memory(operator.shape, k, np.float64, k, context)
            u = u.astype(np.float64)
            return _refined(operator, u, context)
        del u

    problem = problem._replace(dtype=np.float64)
    squares, u = eigenpairs(problem)
    if _lanczos.rounding(squares[0], np.float64) < min(tol, 1e-10) * squares[-1]:
        return _with_right_vectors(problem, squares, u)
    if 4 * k >= 3 * operator.shape[1] and not context.budget.limited:
        return _lapack.solve(problem)  # the refinement would be an SVD of nearly this size
    require_memory(operator.shape, k, np.float64, 4 * k, context)
    # Refinement squares a value's relative error, so an error of about √tol is acceptable here.
    share = max(min(math.sqrt(tol) / 10, 1e-4), 1e-9)
    norm, known = math.sqrt(squares[0]), 0
    while True:
        least = min(_lanczos.rounding(squares[0], np.float64, norm) / share, squares[0] / 64)
        known += int((squares >= least).sum())
        if known == k or math.sqrt(squares[0]) <= zero_level(operator.shape) * norm:
            return _refined(operator, u, context)
        if 2 * k >= operator.shape[0] and not context.budget.limited:
            return _lapack.solve(problem)  # several rounds of this size would cost more
        large = _refined(operator, u[:, :known].copy(), context)
        rest = Deflated(operator, large.u, large.v)
        squares, small = eigenpairs(problem._replace(operator=rest, k=k - known, norm=norm))
        u = np.hstack([large.u, small])


def _is_small(shape: tuple[int, int], k: int, block_panels: int = 1) -> bool:
    """Say whether the whole Gram matrix is hardly larger than a Lanczos basis would be."""
    return min(shape) <= 1.4 * _lanczos.capacity(k, _WIDTH, block_panels) * _WIDTH


def eigenpairs(problem: Problem, least_ratio: float = 0) -> Eigenpairs:
    """Return the k largest eigenpairs of A Aᵀ, for an A with no more rows than columns."""
    shape, k, dtype = problem.operator.shape, problem.k, problem.dtype
    width = panel_width(dtype)

    # Block Lanczos finds at most as many copies of a repeated value as a block has columns. If it
    # finds that many, there may be more, so the iteration runs again with a block of k columns.
    for panels in (1, math.ceil(k / width)):
        require_memory(shape, k, dtype, k * problem.need_v, problem.context, panels)
        if _is_small(shape, k, math.ceil(panels * width / _WIDTH)):
            values, vectors = _lanczos.leading(problem.operator.gram(), k)
            return values, np.ascontiguousarray(vectors, dtype)
        values, vectors = _lanczos.largest(problem, panels, least_ratio)
        is_hopeless = values[-1] < least_ratio * values[0]
        if is_hopeless or not _lanczos.may_lack_copies(values, panels * width, problem):
            break
    return values, vectors


def _with_right_vectors(problem: Problem, squares: Floats, u: Array) -> Factors:
    """Complete accurate eigenpairs with V = Aᵀ U / s."""
    s = np.sqrt(squares)
    if not problem.need_v:
        return Factors(u, s, u[:0])
    v = times(Transposed(problem.operator), u)
    _tall.scale_columns(v, 1 / s, problem.context)
    return Factors(u, s, v)


def _refined(operator: ScaledOperator, u: Array, context: Context) -> Factors:
    """Return the best components within the span of approximate left vectors, overwriting them.

    This is the SVD of Aᵀ U. It works with A itself and not with its square, and it makes the
    vectors of both sides orthonormal in float64.
    """
    u, to_unit_u, _ = _tall.factorise(u, context)
    v, to_unit_v, triangle = _tall.factorise(times(Transposed(operator), u), context)
    right, s, left = _lapack.dense_svd(triangle @ to_unit_u)
    _tall.transform(u, to_unit_u @ left, context)
    _tall.transform(v, to_unit_v @ right, context)
    return Factors(u, s, v)
