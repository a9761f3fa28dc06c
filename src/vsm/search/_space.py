"""The latent space of "lsa", "hybrid" and "best": an SVD, and the documents' vectors in it.

Folding in (Deerwester et al., 1990) projects new documents with the SVD as it is.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from vsm._base import checks
from vsm._base.arrays import offsets_of, restored
from vsm._base.types import Array, Floats, Integers, Json, Sparse
from vsm._io.archive import Reader, Writer
from vsm._labels import Labels
from vsm._native import intern
from vsm._runtime.context import SERIAL, Context
from vsm._saving import members
from vsm._sparse import arrays as _sparse
from vsm.decomposition.solvers import decompose
from vsm.decomposition.stored import as_operator
from vsm.search._lexical import Query
from vsm.similarity.items import Found, Items, Request

NOISE = 1e-6  # lower scores are float32 rounding errors, and do not count as hits


class Model(NamedTuple):
    """What a fit has learnt. Folding in does not change it."""

    words: Labels
    weights: Floats  # each word's idf, or for "best" its idf × burstiness
    axes: Array  # U, with a row for each word, or for "best" for the commonest words only
    mean_length: float = 0.0  # "best" only: the mean length of the documents
    energy: float = 0.0  # "best" only: the share of Σ weight² that the SVD keeps

    def rows(self, queries: Sequence[Query]) -> tuple[list[str], Sparse]:
        """Return the queries' counts of the model's words, and the word of each stored count."""
        words = list(chain.from_iterable(queries))
        counts = np.fromiter(chain.from_iterable(query.values() for query in queries), np.float64)
        owners = np.arange(len(queries)).repeat(list(map(len, queries)))
        ids = self.words._table.look_up(*intern.pack(words))
        order = np.lexsort((ids, owners))
        order = order[ids[order] >= 0]
        indptr = offsets_of(np.bincount(owners[order], minlength=len(queries)))
        shape = len(queries), len(self.words)
        rows = _sparse.assemble(counts[order], ids[order], indptr, shape, "csr")
        return [words[i] for i in order.tolist()], rows


def singular_vectors(weights: Sparse, k: int, context: Context) -> tuple[Array, Array]:
    """Return U and s for words × documents, without the components whose singular value is 0."""
    u, s, _ = decompose(as_operator(weights, context), k, context, need_v=False)
    k = max(1, int(np.count_nonzero(s)))
    return np.ascontiguousarray(u[:, :k]), s[:k]


def highest(scores: Floats, k: int) -> Integers:
    """Return the positions of the k best hits, best first. In a tie, the earlier comes first."""
    best = np.flatnonzero(scores >= NOISE)
    if 0 < k < len(best):
        best = best[scores[best] >= np.partition(scores[best], -k)[-k]]
    return best[np.argsort(-scores[best], kind="stable")[:k]]


class Points:
    """The vector of the document at each position. A change makes a new object.

    A change copies few vectors: new ones go into a block of their own, and removed ones stay in
    their block until they outnumber the rest.
    """

    def __init__(self, blocks: Sequence[Items], rows: Integers) -> None:
        self._blocks = blocks
        self._rows = rows  # for each position, its row in all the blocks laid end to end
        self._firsts = offsets_of(np.array([len(block.values) for block in blocks]))
        self._is_whole = len(blocks) == 1 and len(rows) == self._firsts[-1]

    @classmethod
    def of(cls, values: Array) -> "Points":
        """Return the rows of an array as points."""
        return cls([Items(restored(values), True, SERIAL)], np.arange(len(values)))

    def changed(self, removed: Integers, added: Array) -> "Points":
        """Remove the vectors at some positions, and add others at the end."""
        new_rows = self._firsts[-1] + np.arange(len(added))
        rows = np.concatenate([np.delete(self._rows, removed), new_rows])
        blocks = list(self._blocks)
        if len(added):
            # Each block stays over twice the size of the next, so there are few of them.
            while blocks and len(blocks[-1].values) <= 2 * len(added):
                added = np.concatenate([blocks.pop().values, added])
            blocks.append(Items(added, True, SERIAL))
        points = Points(blocks, rows)
        return points if 2 * len(rows) >= points._firsts[-1] else Points.of(points.to_array())

    def take(self, positions: Integers) -> Array:
        """Return the vectors at some positions."""
        rows, sample = self._rows[positions], self._blocks[0].values
        taken = np.empty((len(rows), sample.shape[1]), sample.dtype)
        for block, first in zip(self._blocks, self._firsts, strict=False):
            inside = (rows >= first) & (rows < first + len(block.values))
            taken[inside] = block.values[rows[inside] - first]
        return taken

    def to_array(self) -> Array:
        """Return all the vectors."""
        return self._blocks[0].values if self._is_whole else self.take(np.arange(len(self._rows)))

    def scores(self, query: Floats) -> Floats:
        """Return the query's dot product with each vector, scaled to length 1."""
        scores = [block.scores(query) for block in self._blocks]
        return scores[0] if self._is_whole else np.concatenate(scores)[self._rows]

    def search(self, queries: Floats, k: int, mask: Array | None, context: Context) -> Found:
        """Return the positions with the highest cosines. The queries must have length 1 or 0."""
        if self._is_whole:
            return self._blocks[0].search(queries, Request(k, NOISE, mask), context, "searching")
        allowed = np.zeros(self._firsts[-1], np.uint8)
        allowed[self._rows] = 1 if mask is None else mask
        by_block = []
        for block, first in zip(self._blocks, self._firsts, strict=False):
            request = Request(k, NOISE, allowed[first:])
            found = block.search(queries, request, context, "" if first else "searching")
            by_block.append(found._replace(indices=self._rows.searchsorted(found.indices + first)))

        def best_of(*hits: tuple[Integers, Floats]) -> tuple[Integers, Floats]:
            positions, scores = map(np.concatenate, zip(*hits, strict=True))
            best = highest(scores, k)
            return positions[best], scores[best]

        return Found.of(map(best_of, *(found.by_query() for found in by_block)))


class Fit(NamedTuple):
    """A model and the documents' vectors. It is saved, because it is slow to compute."""

    model: Model
    points: Points


def write_space(file: Writer, fit: Fit) -> Json:
    """Write a fit, and return its entry in the manifest."""
    model = fit.model
    file.array("space.weights", model.weights)
    file.array("space.words", model.axes)
    file.array("space.documents", fit.points.to_array())
    return {
        "vocabulary": members.write_labels(file, "space.vocabulary", model.words),
        "mean_length": model.mean_length,
        "energy": model.energy,
    }


def read_space(file: Reader, fields: Json, n_documents: int) -> Callable[[], Fit]:
    """Read the fit of an index of this many documents. `fields` are those of the whole index."""
    record = fields["space"]
    (n_words,), (n_rows, width) = file.shape("space.weights"), file.shape("space.words")
    if not width or n_rows > n_words or (n_rows < n_words and fields["ranking"] != "best"):
        raise ValueError("space.words has the wrong shape")
    checks.choice("the type of space.vocabulary", record["vocabulary"]["type"], ["strings"])
    words = members.read_labels(file, "space.vocabulary", record["vocabulary"], n_words)
    weights = members.read_floats(file, "space.weights", [n_words])
    axes = members.read_floats(file, "space.words", [n_rows, width])
    vectors = members.read_floats(file, "space.documents", [n_documents, width])
    mean_length = checks.real("the mean length", record["mean_length"], 0, 2**63)
    energy = checks.real("the energy", record["energy"], 0, 1)
    return lambda: Fit(
        Model(words(), np.asarray(weights(), np.float64), axes(), mean_length, energy),
        Points.of(vectors()),
    )
