"""Block Lanczos, and the orthonormal basis that it builds."""

import math
from functools import partial, reduce
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from vsm._native import products
from vsm._support import parallel, tuning
from vsm._support.arrays import aligned_zeros, truncated
from vsm._support.parallel import Context
from vsm._support.types import Array, Floats
from vsm.decomposition.operators import Operator, panel_width


class Problem(NamedTuple):
    """A request for the k largest components of an operator."""

    operator: Operator
    k: int
    context: Context
    tol: float = 1e-3
    seed: int = 0
    dtype: Any = np.float64  # of the vectors
    need_v: bool = True  # if false, V may be returned with no rows
    norm: float = 0  # the largest singular value before deflation, if the operator is deflated


# ---- An orthonormal basis that grows by one panel of vectors at a time.

# Normalising a panel magnifies the rounding errors of its projection. If their squares grow by
# more than this factor, the panel is projected again.
_MAX_GROWTH = 64
# Two vectors count as orthogonal if their cosine is below this many times the machine epsilon.
_ORTHOGONAL = 16


class Basis:
    """Room for `capacity` panels, of which the first `size` hold orthonormal vectors."""

    def __init__(
        self, length: int, capacity: int, dtype: DTypeLike, seed: int, context: Context
    ) -> None:
        self.width = panel_width(dtype)
        self.panels = aligned_zeros((capacity, length, self.width), dtype)
        self.size = 0
        self._eps = float(np.finfo(self.panels.dtype).eps)
        self.random, self._context = np.random.default_rng(seed), context

    def append(self, nearby: int) -> Floats:
        """Orthonormalise panels[size] against the basis, and add it to the basis.

        Return the coefficients of the original panel in the enlarged basis. Most of the panel is
        expected to lie in the span of the panels from `nearby` on. That part is projected out
        first, so that the projection against the whole basis also removes that step's rounding
        errors.
        """
        size, width = self.size, self.width
        # At all times, the original panel equals basis @ along + the current panel @ within.
        along, within = np.zeros((size * width, width)), np.eye(width)
        along[nearby * width :] = self._sweep(along[:0], slice(nearby, size))
        pending = along[nearby * width :].copy()
        while True:
            removed, gram = np.split(self._sweep(pending, slice(0, size + 1)), [size * width])
            gram = self._sweep(self._significant(removed, gram), slice(size, size + 1))
            squares, directions = np.linalg.eigh(gram)
            along += removed @ within
            before = squares[-1] + np.square(removed).sum(axis=0).max()
            floor = max(100 * self._eps * before, float(np.finfo(self.panels.dtype).tiny))
            norms = np.sqrt(np.maximum(squares, floor))
            within = (directions * norms).T @ within
            self._rotate(slice(size, size + 1), directions / norms)
            if squares[0] > max(before / _MAX_GROWTH, floor):
                break
            # If the panel has lost rank, some columns are only rounding noise. Randomise those.
            largest = max(np.abs(along).max(initial=0), np.abs(within).max())
            negligible = np.abs(within).max(axis=1) <= max(self._eps * largest, 1e-18)
            if (lost := negligible & (squares <= floor)).any():
                self._randomise(lost)
                within[lost] = 0
            pending = along[:0]
        self.size += 1
        return np.vstack([along, within])

    def restart(self, coefficients: Floats) -> None:
        """Replace the first panels by fewer combinations of them, and keep the later panels."""
        old, new = (-(-count // self.width) for count in coefficients.shape)
        self._rotate(slice(0, old), coefficients)
        for panel in range(old, self.size):
            self.panels[panel - old + new] = self.panels[panel]
        self.size -= old - new

    def vectors(self, coefficients: Floats) -> Array:
        """Return combinations of the first panels as an array. This uses up the basis."""
        self._rotate(slice(0, len(coefficients) // self.width), coefficients)
        # The other panels are freed before the result takes its memory, which lowers the peak.
        self.panels = truncated(self.panels, math.ceil(coefficients.shape[1] / self.width))
        out = np.empty((self.panels.shape[1], coefficients.shape[1]), self.panels.dtype)
        strips = parallel.spans(out.shape[1], self.width)

        def copy(rows: slice) -> None:
            for panel, strip in zip(self.panels, strips, strict=True):
                out[rows, strip] = panel[rows, : strip.stop - strip.start]

        self._context.run(copy, self._ranges(len(strips)))
        return out

    def _significant(self, coefficients: Floats, gram: Floats) -> Floats:
        """Zero the coefficients of the basis panels that are already orthogonal to the new one."""
        shortest = np.sqrt(max(np.linalg.eigvalsh(gram)[0], 0))
        by_panel = coefficients.reshape(-1, self.width**2)
        keep = np.abs(by_panel).max(axis=1, keepdims=True) > _ORTHOGONAL * self._eps * shortest
        return np.asarray(by_panel * keep).reshape(coefficients.shape)

    def _sweep(self, subtract: Floats, measure: slice) -> Floats:
        """Subtract a combination of the last panels from the new one, then take inner products.

        Doing both to a range of rows while it is in cache saves a pass over the new panel.
        """
        new, level = self.panels[self.size], tuning.VECTOR_LEVEL
        last = self.panels[self.size - len(subtract) // self.width : self.size]
        factor, others = self._stacked(-subtract)[0], self.panels[measure]

        def sweep(rows: slice) -> Floats:
            products.update(last, factor, rows, level, new)
            return products.inner(others, new, rows, level)

        return reduce(np.add, self._context.map(sweep, self._ranges(len(last) + len(others))))

    def _rotate(self, panels: slice, coefficients: Floats) -> None:
        stack, factor = self.panels[panels], self._stacked(coefficients)
        self._context.run(
            lambda rows: products.rotate(stack, factor, rows, tuning.VECTOR_LEVEL),
            self._ranges(len(stack) * len(factor)),
        )

    def _ranges(self, n_products: int) -> list[slice]:
        """Cut the rows into ranges of about equal work, given the number of panel products."""
        rows = tuning.GRAIN // 4 // max(n_products, 4)
        return parallel.spans(self.panels.shape[1], max(rows // 128, 1) * 128)

    def _stacked(self, matrix: Floats) -> Array:
        """Return a matrix as a stack of panels, padded with zeros."""
        strips = parallel.spans(matrix.shape[1], self.width)
        stack = aligned_zeros((len(strips), len(matrix), self.width), self.panels.dtype)
        for panel, strip in zip(stack, strips, strict=True):
            panel[:, : strip.stop - strip.start] = matrix[:, strip]
        return stack

    def _randomise(self, columns: Array) -> None:
        """Set some columns of the new panel to random vectors of about unit length."""
        panel = self.panels[self.size]
        noise = self.random.random((len(panel), int(columns.sum())), panel.dtype) - 0.5
        panel[:, columns] = noise * (12 / len(panel)) ** 0.5


# ---- The largest eigenvalues of a Gram matrix G = A Aᵀ, by block Lanczos with thick restarts.
#
# The iteration builds an orthonormal basis Q of the space spanned by X, G X, G² X, … for a random
# block X. The eigenvalues of the small matrix T = Qᵀ G Q approach the largest ones of G from below.
# When the basis is full, it restarts from the best approximate eigenvectors. It stops once
# `_excess`, which estimates the errors from the residuals, finds every value within `tol`.

_MIN_STEPS = 8  # an eigenvalue just above a flat spectrum takes several steps to appear in T


Eigenpairs = tuple[Floats, Array]  # the values in descending order, and their vectors as columns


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


def leading_eigenpairs(matrix: Floats, k: int) -> Eigenpairs:
    """Return the k largest eigenpairs of a symmetric matrix, given by its upper triangle."""
    solve = partial(np.linalg.eigh, matrix, "U")
    values, vectors = parallel.interruptible(solve) if len(matrix) > 500 else solve()
    return np.maximum(values[::-1][:k], 0), vectors[:, ::-1][:, :k]


def largest_eigenpairs(problem: Problem, ahead: int, least_ratio: float) -> Eigenpairs:
    """Return the k largest eigenpairs of A Aᵀ, with blocks that are `ahead` panels wide.

    Each step multiplies just the oldest panel that has not been multiplied yet, which spans the
    same space as whole blocks do. The iteration gives up once the k-th eigenvalue is seen to be
    below `least_ratio` times the first.
    """
    operator, k, width = problem.operator, problem.k, panel_width(problem.dtype)
    room = capacity(k, width, ahead)
    basis = Basis(operator.shape[0], room, problem.dtype, problem.seed, problem.context)
    between = aligned_zeros((operator.shape[1], width), problem.dtype)
    projected = np.zeros((room * width, room * width))  # Qᵀ G Q, one panel of columns at a time
    for _ in range(ahead):
        # Starting in the range of A keeps every vector exactly zero in the empty rows of A.
        basis.random.random(dtype=between.dtype, out=between)
        between -= 0.5
        operator.multiply(between, basis.panels[basis.size])
        basis.append(0)
    # Diagonalising T is expensive, so convergence is tested only at some steps.
    next_test, last_test = max(k // width + 2 * ahead, _MIN_STEPS * ahead), None
    kept = restarts = 0

    with problem.context.bar("SVD") as advance:
        for step in count(1):
            current = basis.size - ahead
            operator.multiply(basis.panels[current], between, transposed=True)
            operator.multiply(between, basis.panels[basis.size])
            # In exact arithmetic the product lies along the neighbouring blocks alone. The block
            # that follows a restart is also coupled to all the vectors that were kept.
            column = basis.append(current - ahead if current - ahead >= kept else 0)
            size = (current + 1) * width
            projected[: len(column), size - width : size] = column
            advance(1)
            if step < next_test and basis.size < room:
                continue

            values, vectors = leading_eigenpairs(projected[:size, :size], size)
            coupling = projected[size : basis.size * width, :size] @ vectors
            residuals = np.linalg.norm(coupling, axis=0)
            excess = _excess(values, residuals, step * width, ahead * width, problem)
            # Only about the first third of T's eigenvalues are near those of G.
            is_hopeless = values[min(k - 1, size // 3)] < least_ratio * values[0]
            if excess <= 1 or is_hopeless:
                break
            # The next test is due when the error should have fallen by the factor `excess`. A test
            # costs about size³, and a step at least size × the vectors' length, so the tests are
            # also spaced farther apart as they become expensive.
            pace = 2.0 if last_test is None else _pace(*last_test, step, excess)
            least_steps = min(size // 128, size**2 // (2 * operator.shape[0]))
            next_test = step + max(math.ceil(math.log(excess, pace)), least_steps)
            last_test = step, excess
            if basis.size == room:
                if restarts == tuning.MAX_RESTARTS:
                    raise np.linalg.LinAlgError(
                        f"the SVD did not reach tol={problem.tol} in {restarts} restarts; its "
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
    return values[:k], basis.vectors(vectors[:, :k])


def may_lack_copies(values: Floats, block: int, problem: Problem) -> bool:
    """Say whether a value above the last one is repeated as often as a block has columns."""
    spans, are_repeated = _windows(values, block, problem)
    return bool((are_repeated & (values[: len(spans)] > (1 + problem.tol) * values[-1])).any())


def _windows(values: Floats, block: int, problem: Problem) -> tuple[Floats, Array]:
    """Return the spread of each run of `block` values, and whether it is only rounding error."""
    lasts = values[block - 1 :]
    spans, floor = values[: len(lasts)] - lasts, rounding(values[0], problem.dtype, problem.norm)
    return spans, spans <= np.minimum(32 * floor, 2 * min(problem.tol, 1e-3) * lasts + floor)


def _excess(
    values: Floats, residuals: Floats, n_products: int, block: int, problem: Problem
) -> float:
    """Return the largest estimated error of a singular value, as a multiple of what is allowed."""
    k = problem.k
    spans, are_repeated = _windows(values[: k + block - 1], block, problem)
    floor = rounding(values[0], problem.dtype, problem.norm)
    allowed = np.maximum(problem.tol * values[:k], 1e-9 * floor)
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


def _pace(earlier_step: int, earlier_excess: float, step: int, excess: float) -> float:
    """Return the factor by which the error is expected to fall in each of the next steps."""
    return max(1.15 * math.pow(earlier_excess / excess, 1 / (step - earlier_step)), 1.25)
