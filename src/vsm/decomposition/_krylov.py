"""The largest singular values, by block Lanczos with thick restarts.

The iteration runs on the Gram matrix G of the matrix's shorter side, whose eigenvalues are the
squared singular values. It builds an orthonormal basis Q of the space spanned by X, G X, G² X, …
for a random block X. The small matrix T = Qᵀ G Q then has nearly G's largest eigenvalues.
docs/formulas.md gives the stopping rule.
"""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from vsm._base.arrays import check_fits
from vsm._base.types import Array, Floats
from vsm._runtime import parallel, tuning
from vsm.decomposition._basis import Basis
from vsm.decomposition.operator import Operator, panel_width

_NOISE = 4  # roundings, in units of the largest eigenvalue, that no iteration can remove
_MIN_STEPS = 8  # a lone value above a flat spectrum takes a few steps to show at all


class Eigenpairs(NamedTuple):
    """Eigenvalues of the Gram matrix, falling, and their vectors as columns."""

    values: Floats
    vectors: Array


def capacity(k: int, width: int) -> int:
    """Return how many vectors the basis may hold before it is restarted."""
    return max(3 * k + 2 * width, k + 10 * width)


def noise(dtype: Any) -> float:
    """Return the error in an eigenvalue that rounding alone causes, relative to the largest."""
    return _NOISE * float(np.finfo(dtype).eps)


def allowed_residual(tol: float) -> float:
    """Return the relative residual r at which a singular value is within `tol`.

    The error stays below the larger of r / 4 and 50 r² on evenly spaced values, the hardest
    spectrum that we have found. On text it is a few times r².
    """
    return min(4 * tol, math.sqrt(tol / 50))


def largest(
    operator: Operator, k: int, tol: float, seed: int, require: Callable[[int], None]
) -> Eigenpairs:
    """Return the k largest eigenpairs of the Gram matrix of the shorter side.

    `require` may refuse the memory for blocks of a width.
    """
    transposed, size = operator.shape[1] < operator.shape[0], min(operator.shape)

    def gram(block: Array) -> Array:
        return operator.gram_times(block, transposed)

    def solve(width: int) -> Eigenpairs:
        require(width)
        most = capacity(k, width) + width
        check_fits("the SVD", (size, min(size, most)), operator.dtype, "ask for fewer components")
        if size <= most + width:
            return _direct(gram, size, k, operator.dtype)
        return _lanczos(
            gram, Basis(size, most, operator.dtype, seed, operator.context), k, width, tol, operator
        )

    width = panel_width(operator.dtype)
    pairs = solve(width)
    if size > capacity(k, width) + 2 * width and _may_lack_copies(
        pairs.values, width, tol, operator.dtype
    ):
        pairs = solve(-(-k // width) * width)
    return pairs


def _may_lack_copies(values: Floats, width: int, tol: float, dtype: Any) -> bool:
    """Say whether a value fills a whole block. The space holds no more copies of one than that."""
    if len(values) <= width:
        return False
    close = 2 * min(tol, 1e-3) * values + noise(dtype) * values[0]
    repeated = values[: 1 - width] - values[width - 1 :] <= close[width - 1 :]
    return bool((repeated & (values[: 1 - width] - values[-1] > close[-1])).any())


def _direct(gram: Callable[[Array], Array], size: int, k: int, dtype: Any) -> Eigenpairs:
    """Form the Gram matrix, which is no larger than a basis would be."""
    matrix = np.empty((size, size))
    for columns in parallel.spans(size, 256):
        matrix[:, columns] = gram(np.eye(size, columns.stop - columns.start, -columns.start, dtype))
    values, vectors = _leading(matrix, k)
    return Eigenpairs(values, np.ascontiguousarray(vectors, dtype))


def _leading(matrix: Array, k: int) -> Eigenpairs:
    values, vectors = parallel.interruptible(lambda: np.linalg.eigh(matrix, "U"))
    return Eigenpairs(np.maximum(values[::-1][:k], 0), vectors[:, ::-1][:, :k])


def _lanczos(
    gram: Callable[[Array], Array], basis: Basis, k: int, width: int, tol: float, operator: Operator
) -> Eigenpairs:
    most, floor = capacity(k, width), noise(operator.dtype)
    projected = np.zeros((most, most))  # the upper triangle of T
    block = basis.random_block(width)
    block, _ = basis.extend(block, np.zeros((1, width)), (block.T @ block).astype(np.float64))
    coupled, restarts, next_check = 0, 0, max(k + width, _MIN_STEPS * width)

    last_excess, steps = 0.0, 0  # since the last check
    with operator.context.bar("SVD") as advance:
        while True:
            size, product = basis.size, gram(block)
            # G × the newest block lies along the last two blocks and a new one. The second
            # pass takes out what rounding has left along all the others.
            nearby, _ = basis.project_out(product, coupled)
            column, inner = basis.project_out(product)
            block, coupling = basis.extend(product, column, inner)
            column[coupled:] += nearby
            projected[:size, size - width : size], coupled = column, size - width
            steps += 1
            advance(1)

            full = size + width > most
            if size < next_check and not full:
                continue
            values, vectors = _leading(projected[:size, :size], k + (most - k) // 3)
            residuals = np.linalg.norm(coupling @ vectors[-width:, :k], axis=0)
            excess = (
                residuals
                / np.maximum(allowed_residual(tol) * values[:k], floor * values[0] + 1e-300)
            ).max()
            if excess <= 1 or restarts == tuning.MAX_RESTARTS:
                break
            # Solving T is dear. So wait as long as it would take at a little over the pace so far.
            pace = 1.15 * (last_excess / excess) ** (1 / steps) if last_excess else 2
            next_check = size + width * math.ceil(math.log(excess, max(pace, 1.25)))
            last_excess, steps = excess, 0
            if full:
                # Keep the best approximations. T is diagonal on them, and all of them couple to
                # the newest block.
                basis.shrink(vectors)
                projected[:] = 0
                projected[np.diag_indices(len(values))] = values
                coupled, restarts, next_check = 0, restarts + 1, next_check - size + len(values)

    if excess > 1:
        warnings.warn(
            f"the SVD did not reach tol={tol} in {restarts} restarts; its residuals are "
            f"{excess:.2g} times too large. Raise tol, or use solver='lapack'",
            RuntimeWarning,
            stacklevel=2,
        )
    return Eigenpairs(values[:k], basis.combine(vectors[:, :k]))
