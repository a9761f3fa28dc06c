"""An orthonormal basis that grows by one panel of vectors at a time."""

from functools import reduce

import numpy as np
from numpy.typing import DTypeLike

from vsm._base.arrays import aligned_zeros
from vsm._base.types import Array, Floats
from vsm._native import products
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm.decomposition.operator import panel_width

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
        """Return combinations of the first panels as an array. This overwrites the basis."""
        self._rotate(slice(0, len(coefficients) // self.width), coefficients)
        out = np.empty((self.panels.shape[1], coefficients.shape[1]), self.panels.dtype)

        def copy(rows: slice) -> None:
            for panel, strip in zip(
                self.panels, parallel.spans(out.shape[1], self.width), strict=False
            ):
                out[rows, strip] = panel[rows, : strip.stop - strip.start]

        self._context.run(copy, self._ranges(out.shape[1] // self.width))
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
