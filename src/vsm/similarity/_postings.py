"""Turns sparse rows into what `_topk.Postings` reads: for each term, the items that hold it."""

from typing import NamedTuple

import numpy as np

from vsm._base.types import Array, Ids, Integers, Sparse
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse


class Lists(NamedTuple):
    """Term t's items and rough weights are those from starts[t] up to starts[t + 1]."""

    starts: Integers
    items: Ids
    weights: Array  # float32, over the scale
    highest: Array  # of each term's weights
    lowest: Array
    places: Ids  # of each term's column, or -1
    columns: Array  # uint8: weights in 255ths of the highest, rounded up


def invert(rows: Sparse, scale: float, context: Context) -> Lists:
    """Return the lists of CSR rows, none of which is longer than `scale`."""
    rough = np.empty(rows.nnz, np.float32)
    context.run(
        lambda cells: np.divide(
            rows.data[cells], scale, out=rough[cells], dtype=np.float64, casting="same_kind"
        ),
        parallel.spans(rows.nnz),
    )
    lists = _sparse.in_layout(_sparse.with_values(rows, rough), "csc", context)
    starts, sizes = lists.indptr.astype(np.int64), np.diff(lists.indptr)
    items, weights = np.asarray(lists.indices, np.int32), lists.data
    highest, lowest = np.zeros((2, rows.shape[1]), np.float32)
    highest[sizes > 0] = np.maximum.reduceat(weights, starts[:-1][sizes > 0])
    lowest[sizes > 0] = np.minimum.reduceat(weights, starts[:-1][sizes > 0])

    common = np.flatnonzero((sizes > max(rows.shape[0] // tuning.COMMON_TERM, 2)) & (lowest > 0))
    places = np.full(rows.shape[1], -1, np.int32)
    places[common] = np.arange(len(common))
    columns = np.zeros((len(common), rows.shape[0]), np.uint8)

    def fill(part: slice) -> None:
        for term in common[part]:
            cells = slice(starts[term], starts[term + 1])
            steps = np.ceil(weights[cells] / highest[term] * 255)
            columns[places[term], items[cells]] = np.maximum(steps, 1).astype(np.uint8)

    context.run(fill, parallel.spans(len(common), 1 + tuning.GRAIN // max(rows.shape[0], 1)))
    return Lists(starts, items, weights, highest, lowest, places, columns)
