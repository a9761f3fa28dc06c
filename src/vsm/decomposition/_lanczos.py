"""The largest eigenvalues of a Gram matrix G = A Aᵀ, by block Lanczos with thick restarts.

The iteration builds an orthonormal basis Q of the space spanned by X, G X, G² X, … for a random
block X. The eigenvalues of the small matrix T = Qᵀ G Q approach the largest ones of G from below.
docs/svd.md describes the method and its stopping rule.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vsm._base.arrays import aligned_zeros
from vsm._base.types import Array, Floats
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm.decomposition._basis import Basis
from vsm.decomposition.operator import Operator, gram_product, panel_width

_MIN_STEPS = 8  # an eigenvalue just above a flat spectrum takes several steps to appear in T


class Eigenpairs(NamedTuple):
    """Eigenvalues in descending order, and their vectors as columns."""

    values: Floats
    vectors: Array


class Request(NamedTuple):
    """What the iteration is asked for."""

    k: int
    tol: float
    seed: int
    dtype: Any
    norm: float = 0  # the largest singular value before deflation, if the operator is deflated
    # The iteration gives up once the k-th eigenvalue is seen to be below this share of the first.
    least_ratio: float = 0
    block_panels: int = 1

    @property
    def block(self) -> int:
        """The number of vectors in a block."""
        return self.block_panels * panel_width(self.dtype)


def capacity(k: int, width: int, block_panels: int = 1) -> int:
    """Return the most panels that the basis holds before it is restarted."""
    return (
        math.ceil(max(2.5 * k / width + 2 * block_panels, k / width + 11 * block_panels))
        + block_panels
    )


def rounding(largest: float, dtype: Any, norm: float = 0) -> float:
    """Return the error that rounding alone causes in any eigenvalue, given the largest one.

    The products of a deflated operator keep the rounding errors of the original, whose largest
    singular value is `norm`.
    """
    unit, value = 4 * float(np.finfo(dtype).eps), math.sqrt(largest)
    return max(unit * value * max(value, norm), (unit * norm) ** 2, 1e-200)


def leading(matrix: Floats, k: int) -> Eigenpairs:
    """Return the k largest eigenpairs of a symmetric matrix, given by its upper triangle."""
    solve = partial(np.linalg.eigh, matrix, "U")
    values, vectors = parallel.interruptible(solve) if len(matrix) > 500 else solve()
    return Eigenpairs(np.maximum(values[::-1][:k], 0), vectors[:, ::-1][:, :k])


def largest(operator: Operator, request: Request, context: Context) -> Eigenpairs:
    """Return the k largest eigenpairs of A Aᵀ.

    A block is several panels wide only if `block_panels` says so. Each step multiplies just the
    oldest panel that has not been multiplied yet, which spans the same space as whole blocks do.
    """
    k, width, ahead = request.k, panel_width(request.dtype), request.block_panels
    most = capacity(k, width, ahead)
    basis = Basis(operator.shape[0], most, request.dtype, request.seed, context)
    between = aligned_zeros((operator.shape[1], width), request.dtype)
    projected = np.zeros((most * width, most * width))  # Qᵀ G Q, one panel of columns at a time
    for _ in range(ahead):
        # Starting in the range of A keeps every vector exactly zero in the empty rows of A.
        basis.random.random(dtype=between.dtype, out=between)
        between -= 0.5
        operator.product(between, basis.panels[basis.size])
        basis.append(0)
    schedule = _Schedule(max(k // width + 2 * ahead, _MIN_STEPS * ahead))
    kept = restarts = 0

    with context.bar("SVD") as advance:
        while True:
            current = basis.size - ahead
            gram_product(operator, basis.panels[current], between, basis.panels[basis.size])
            # In exact arithmetic the product lies along the neighbouring blocks alone. The block
            # that follows a restart is also coupled to all the vectors that were kept.
            column = basis.append(current - ahead if current - ahead >= kept else 0)
            size = (current + 1) * width
            projected[: len(column), size - width : size] = column
            advance(1)
            if not schedule.is_due() and basis.size < most:
                continue

            values, vectors = leading(projected[:size, :size], size)
            coupling = projected[size : basis.size * width, :size] @ vectors
            residuals = np.linalg.norm(coupling, axis=0)
            excess = _excess(values, residuals, schedule.step * width, request)
            # Only about the first third of T's eigenvalues are near those of G.
            is_hopeless = values[min(k - 1, size // 3)] < request.least_ratio * values[0]
            if excess <= 1 or is_hopeless:
                break
            # A test costs about size³, and a step at least size × the vectors' length. The tests
            # are spaced farther apart as they become expensive.
            schedule.plan(excess, min(size // 128, size**2 // (2 * operator.shape[0])))
            if basis.size == most:
                if restarts == tuning.MAX_RESTARTS:
                    raise np.linalg.LinAlgError(
                        f"the SVD did not reach tol={request.tol} in {restarts} restarts; its "
                        f"error may be {excess:.2g} times that. Raise tol, or call svd with "
                        "solver='lapack'"
                    )
                # Keep the best approximations, on which T is diagonal.
                kept, restarts = math.ceil((k + (size - k) / 3) / width), restarts + 1
                size = kept * width
                basis.restart(vectors[:, :size])
                projected[:] = 0
                projected[np.diag_indices(size)] = values[:size]
                projected[size : basis.size * width, :size] = coupling[:, :size]
    return Eigenpairs(values[:k], basis.vectors(vectors[:, :k]))


def may_lack_copies(values: Floats, request: Request) -> bool:
    """Say whether a value above the last one is repeated as often as a block has columns."""
    spans, are_repeated = _windows(values, request)
    return bool((are_repeated & (values[: len(spans)] > (1 + request.tol) * values[-1])).any())


def _windows(values: Floats, request: Request) -> tuple[Floats, Array]:
    """Return the spread of each run of `block` values, and whether it is only rounding error."""
    lasts = values[request.block - 1 :]
    spans, floor = values[: len(lasts)] - lasts, rounding(values[0], request.dtype, request.norm)
    return spans, spans <= np.minimum(32 * floor, 2 * min(request.tol, 1e-3) * lasts + floor)


def _excess(values: Floats, residuals: Floats, n_products: int, request: Request) -> float:
    """Return the largest estimated error of a singular value, as a multiple of what is allowed."""
    k, block = request.k, request.block
    spans, are_repeated = _windows(values[: k + block - 1], request)
    floor = rounding(values[0], request.dtype, request.norm)
    allowed = np.maximum(request.tol * values[:k], 1e-9 * floor)
    residuals = residuals[:k]
    # A value with residual r is too low by about r² / gap, where the gap is its distance to the
    # eigenvalues that the basis has not captured. Those begin about one block after the k-th value.
    gaps = values[:k] - values[k - 1] + spans[max(k - block, 0) :].min()
    errors = np.square(residuals) / np.maximum(gaps, residuals / 4 + 1e-300)
    # Early on, the values of T lie farther apart than those of G, so the gaps look too wide.
    errors *= 0.6 * max(3.3 * (k + block) / n_products, 1) ** 2
    excess = np.minimum(errors / allowed, residuals / floor).max()

    # If a run of values has residuals as large as its spread, it may be part of a larger cluster. A
    # missed member would shift each later value by one position, so the error could be as large as
    # the largest difference between two consecutive later values.
    runs = np.flatnonzero(~are_repeated[: max(k - block, 0)])
    if len(runs):
        steps = (values[: k - 1] - values[1:k]) / allowed[1:]
        at_stake = np.maximum.accumulate(steps[::-1])[::-1][runs + block - 1]
        widest = sliding_window_view(residuals, block)[runs].max(axis=1)
        risks = np.square(widest / spans[runs]) * at_stake
        excess = max(excess, np.minimum(risks, widest / floor).max())
    return float(excess)


class _Schedule:
    """Decides at which steps to test for convergence, since diagonalising T is expensive."""

    def __init__(self, first: int) -> None:
        self.step, self._due = 0, first
        self._last: tuple[int, float] | None = None

    def is_due(self) -> bool:
        """Count a step, and say whether a test should follow it."""
        self.step += 1
        return self.step >= self._due

    def plan(self, excess: float, least_steps: int) -> None:
        """Schedule the next test for when the error should have fallen by the factor `excess`."""
        pace = 2.0
        if self._last:
            step, before = self._last
            pace = max(1.15 * (before / excess) ** (1 / (self.step - step)), 1.25)
        self._due = self.step + max(math.ceil(math.log(excess, pace)), least_steps)
        self._last = self.step, excess
