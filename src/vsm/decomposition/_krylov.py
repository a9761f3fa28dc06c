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
from vsm._runtime import costs, parallel, tuning
from vsm._runtime.context import Context
from vsm.decomposition import _lanczos, _lapack, _tall
from vsm.decomposition._lanczos import Eigenpairs, Request
from vsm.decomposition.operator import Deflated, Operator, Transposed, panel_width, times
from vsm.decomposition.problem import Factors, Problem, zero_level
from vsm.decomposition.stored import DenseMatrix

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
    is_wide = problem.operator.shape[0] <= problem.operator.shape[1]
    wide = problem.operator if is_wide else Transposed(problem.operator)
    factors = _solve_wide(problem._replace(need_v=problem.need_v or not is_wide), wide)
    return factors if is_wide else factors.transposed()


def largest_value(problem: Problem, norm: float) -> float:
    """Return a deflated operator's largest singular value. `norm` is that before deflation."""
    operator = problem.operator
    wide = operator if operator.shape[0] <= operator.shape[1] else Transposed(operator)
    return math.sqrt(_eigenpairs(problem, wide, np.float64, norm=norm).values[0])


def _solve_wide(problem: Problem, wide: Operator) -> Factors:
    k, tol, context = problem.k, problem.tol, problem.context
    least_ratio = _lanczos.rounding(1, np.float32) / min(tol, _FLOAT32_SHARE)
    # A float64 result from a float32 iteration needs refining, so it pays only on large inputs.
    is_worthwhile = problem.dtype == np.float32 or wide.shape[0] * k > tuning.GRAIN // 4
    if is_worthwhile and least_ratio < 0.05 and not _is_small(wide.shape, k):
        squares, u = _eigenpairs(problem, wide, np.float32, least_ratio=least_ratio)
        if squares[-1] > least_ratio * squares[0]:
            if problem.dtype == np.float32:
                return _with_right_vectors(problem, wide, Eigenpairs(squares, u))
            require_memory(wide.shape, k, np.float64, k, context)
            u, narrow = np.empty(u.shape), u
            _tall.copy(narrow, u, context)
            del narrow
            return _refined(wide, u, context)
        del u

    squares, u = _eigenpairs(problem, wide, np.float64)
    if _lanczos.rounding(squares[0], np.float64) < min(tol, 1e-10) * squares[-1]:
        return _with_right_vectors(problem, wide, Eigenpairs(squares, u))
    if 4 * k >= 3 * wide.shape[1] and not context.budget.limited:
        return _lapack.solve(problem, wide)  # the refinement would be an SVD of nearly this size
    require_memory(wide.shape, k, np.float64, 4 * k, context)
    # Refinement squares a value's relative error, so an error of about √tol is acceptable here.
    share = max(min(math.sqrt(tol) / 10, 1e-4), 1e-9)
    norm, known = math.sqrt(squares[0]), 0
    while True:
        least = min(_lanczos.rounding(squares[0], np.float64, norm) / share, squares[0] / 64)
        known += int((squares >= least).sum())
        if known == k or math.sqrt(squares[0]) <= zero_level(wide.shape) * norm:
            return _refined(wide, u, context)
        if 2 * k >= wide.shape[0] and not context.budget.limited:
            return _lapack.solve(problem, wide)  # several rounds of this size would cost more
        large = _refined(wide, u[:, :known].copy(), context)
        rest = problem._replace(operator=Deflated(wide, large.u, large.v), k=k - known)
        squares, small = _eigenpairs(rest, rest.operator, np.float64, norm=norm)
        u = np.hstack([large.u, small])


def _is_small(shape: tuple[int, int], k: int, block_panels: int = 1) -> bool:
    """Say whether the whole Gram matrix is hardly larger than a Lanczos basis would be."""
    return min(shape) <= 1.4 * _lanczos.capacity(k, _WIDTH, block_panels) * _WIDTH


def _eigenpairs(
    problem: Problem, wide: Operator, dtype: Any, least_ratio: float = 0, norm: float = 0
) -> Eigenpairs:
    """Return the k largest eigenpairs of A Aᵀ. If A is deflated, `norm` is that of the original."""
    k, width = problem.k, panel_width(dtype)

    # Block Lanczos finds at most as many copies of a repeated value as a block has columns. If it
    # finds that many, there may be more, so the iteration runs again with a block of k columns.
    for panels in (1, math.ceil(k / width)):
        require_memory(wide.shape, k, dtype, k * problem.need_v, problem.context, panels)
        if _is_small(wide.shape, k, math.ceil(panels * width / _WIDTH)):
            values, vectors = _lanczos.leading(_gram_matrix(problem, wide), k)
            return Eigenpairs(values, np.ascontiguousarray(vectors, dtype))
        request = Request(k, problem.tol, problem.seed, dtype, norm, least_ratio, panels)
        pairs = _lanczos.largest(wide, request, problem.context)
        is_hopeless = pairs.values[-1] < least_ratio * pairs.values[0]
        if is_hopeless or not _lanczos.may_lack_copies(pairs.values, request):
            break
    return pairs


def _gram_matrix(problem: Problem, wide: Operator) -> Floats:
    if isinstance(problem.operator, DenseMatrix):
        return problem.operator.gram()
    size, length = wide.shape
    gram = np.empty((size, size))
    width = panel_width(np.float64) * max(tuning.GRAIN // 16 // length, 1)
    for strip in parallel.spans(size, width):
        identity = np.eye(size, strip.stop - strip.start, -strip.start)
        wide.product(times(Transposed(wide), identity), gram[:, strip])
    return gram


def _with_right_vectors(problem: Problem, wide: Operator, pairs: Eigenpairs) -> Factors:
    """Complete accurate eigenpairs with V = Aᵀ U / s."""
    s, u = np.sqrt(pairs.values), pairs.vectors
    if not problem.need_v:
        return Factors(u, s, u[:0])
    v = times(Transposed(wide), u)
    _tall.scale_columns(v, 1 / s, problem.context)
    return Factors(u, s, v)


def _refined(wide: Operator, u: Array, context: Context) -> Factors:
    """Return the best components within the span of approximate left vectors, overwriting them.

    This is the SVD of Aᵀ U. It works with A itself and not with its square, and it makes the
    vectors of both sides orthonormal in float64.
    """
    u, to_unit_u, _ = _tall.factorise(u, context)
    v, to_unit_v, triangle = _tall.factorise(times(Transposed(wide), u), context)
    right, s, left = _lapack.dense_svd(triangle @ to_unit_u)
    _tall.transform(u, to_unit_u @ left, context)
    _tall.transform(v, to_unit_v @ right, context)
    return Factors(u, s, v)
