"""An orthonormal basis that grows a block at a time.

Its vectors are long and few, so every product is cut along their length, and the parts run on our
threads. The cuts are fixed, and so is the order in which the parts are added.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np
import scipy.linalg
from numpy.typing import DTypeLike

from vsm._base.types import Array, Floats
from vsm._runtime import parallel
from vsm._runtime.context import Context

_TILE = 2048


class Basis:
    """Up to `capacity` orthonormal vectors. A block holds vectors as its columns."""

    def __init__(
        self, length: int, capacity: int, dtype: DTypeLike, seed: int, context: Context
    ) -> None:
        self._vectors: Array = np.empty((capacity, length), dtype)
        self._random, self._context = np.random.default_rng(seed), context
        self._eps = float(np.finfo(self._vectors.dtype).eps)
        tiles = parallel.spans(length, _TILE)
        self._tasks = [tiles[group] for group in parallel.spans(len(tiles), 4)]
        self.size = 0

    def random_block(self, width: int) -> Array:
        """Return random vectors."""
        shape = self._vectors.shape[1], width
        return self._random.random(shape, self._vectors.dtype) - 0.5

    def _each(self, work: Callable[[slice], object]) -> None:
        self._context.run(lambda tiles: [work(tile) for tile in tiles], self._tasks)

    def _sum(self, work: Callable[[slice], Array]) -> Floats:
        def add_up(tiles: list[slice]) -> Floats:
            return reduce(np.add, (work(tile).astype(np.float64) for tile in tiles))

        return reduce(np.add, self._context.map(add_up, self._tasks))

    def project_out(self, block: Array, first: int = 0) -> tuple[Floats, Floats]:
        """Take from a block its part along the vectors from `first` on.

        Return that part's coefficients, and the inner products of what is left.
        """
        vectors = self._vectors[first : self.size]
        coefficients = self._sum(lambda tile: vectors[:, tile] @ block[tile])
        along = coefficients.astype(block.dtype)

        def subtract(tile: slice) -> Array:
            part = block[tile]
            part -= vectors[:, tile].T @ along
            return np.asarray(part.T @ part)

        return coefficients, self._sum(subtract)

    def extend(self, block: Array, removed: Floats, gram: Floats) -> tuple[Array, Floats]:
        """Add vectors Q that span a block just projected out, and return Q and Qᵀ block.

        Where the block has lost rank, Q is filled up with random directions.
        """
        width = block.shape[1]
        new = self._orthonormal(block, removed, gram)
        vectors = self._vectors[self.size : self.size + width]

        def store(tile: slice) -> Array:
            vectors[:, tile] = new[tile].T
            return np.asarray(new[tile].T @ block[tile])

        self.size += width
        return new, self._sum(store)

    def _orthonormal(self, block: Array, removed: Floats, gram: Floats) -> Array:
        normalised = False
        while True:
            squares, directions = scipy.linalg.eigh(gram)
            # Rounding in the projection grows by this factor when the block is normalised.
            spread = (squares[-1] + np.square(removed).sum(axis=0).max()) / max(squares[0], 1e-200)
            if squares[0] > 0 and spread < 0.01 / self._eps:
                block = self._times(block, directions / np.sqrt(squares))
                if spread < 64:
                    return block
            elif normalised:  # so the short directions lay inside the basis
                lost = squares < 0.25
                block = self._times(block, directions / np.sqrt(np.maximum(squares, 0.25)))
                fresh = self.random_block(int(lost.sum()))
                block[:, lost] = fresh / np.linalg.norm(fresh, axis=0)
            else:
                block = np.ascontiguousarray(scipy.linalg.qr(block, mode="economic")[0])
            normalised = True
            removed, gram = self.project_out(block)

    def _times(self, block: Array, matrix: Floats) -> Array:
        out, factor = np.empty_like(block), matrix.astype(block.dtype)
        self._each(lambda tile: np.matmul(block[tile], factor, out=out[tile]))
        return out

    def combine(self, coefficients: Floats) -> Array:
        """Return the block of combinations of the first vectors."""
        vectors, factor = (
            self._vectors[: len(coefficients)],
            coefficients.astype(self._vectors.dtype),
        )
        out = np.empty((vectors.shape[1], factor.shape[1]), vectors.dtype)
        self._each(lambda tile: np.matmul(vectors[:, tile].T, factor, out=out[tile]))
        return out

    def shrink(self, coefficients: Floats) -> None:
        """Replace the first vectors by fewer combinations of them, and keep those after them."""
        old, new = coefficients.shape
        vectors, factor = self._vectors, coefficients.T.astype(self._vectors.dtype)

        def rotate(tile: slice) -> None:
            vectors[:new, tile] = factor @ vectors[:old, tile]

        self._each(rotate)
        vectors[new : new + self.size - old] = vectors[old : self.size]
        self.size -= old - new
