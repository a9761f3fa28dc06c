"""Pointwise mutual information, for any table of counts."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from vsm import _core
from vsm._base import checks
from vsm._base.types import FilePath, Floats, Sparse
from vsm._runtime import parallel
from vsm._runtime.budget import Size
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm._sparse.arrays import Block, Blocks
from vsm.matrix import table as _table
from vsm.matrix.labelled import Matrix, margins_of, wrap
from vsm.matrix.sums import Unseen
from vsm.weighting import formulas
from vsm.weighting.counts import as_counts


class _Totals(NamedTuple):
    """The totals of a matrix and their logarithms, as `_core.pmi` takes them."""

    lines: Floats
    line_logs: Floats
    indices: Floats
    index_logs: Floats
    total: float


def pmi(
    counts: Any,
    *,
    alpha: float = 1.0,
    min_count: float = 1,
    memory: Size = None,
    scratch: FilePath | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Matrix:
    """Weight counts by pointwise mutual information.

    PMI(w, c) = log2(P(w, c) / (P(w) Pα(c))), where Pα(c) = count(c)^α / Σ count^α. Rows are the
    words w, and columns the contexts c. A cell that was never seen reads as −∞. It is not stored
    in ``.values``, whereas a seen cell is stored even where its PMI is 0.

    Parameters
    ----------
    counts : Matrix, or a SciPy sparse or NumPy array
        How often each word occurs with each context.
    alpha : float
        From 0 to 1. Below 1 it raises the probability of rare contexts; 0.75 is usual.
    min_count : float
        Cells with a lower count are left out, and read as NaN, but still count in the totals. A
        value of 1 or less keeps every cell, even one whose decayed count is below 1.
    memory, scratch
        As in `Corpus.from_texts`. With `memory`, the result is in a mapped scratch file.
    n_jobs : int, optional
        The number of threads; by default, all cores. It never changes the result.
    progress : bool
        Show a progress bar on standard error.

    Examples
    --------
    >>> pmi([[3, 1], [1, 3]])
           0      1
    0  0.585     -1
    1     -1  0.585
    [2 × 2, 4 stored]
    """
    context = Context.of(n_jobs, progress, memory, scratch)
    return _mutual_information(counts, alpha, None, min_count, context)


def ppmi(
    counts: Any,
    *,
    alpha: float = 1.0,
    shift: float = 1.0,
    min_count: float = 1,
    memory: Size = None,
    scratch: FilePath | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Matrix:
    """Weight counts by positive pointwise mutual information.

    PPMI(w, c) = max(PMI(w, c) − log2(shift), 0). Zeros are not stored.

    Parameters
    ----------
    counts, alpha, min_count, memory, scratch, n_jobs, progress
        As in `pmi`, except that a cell which is left out reads as 0.
    shift : float
        Above 1 it keeps only stronger associations, like word2vec's negative samples.

    Examples
    --------
    >>> ppmi([[3, 1], [1, 3]])
           0      1
    0  0.585      0
    1      0  0.585
    [2 × 2, 2 stored]
    """
    shift = checks.positive("shift", shift)
    context = Context.of(n_jobs, progress, memory, scratch)
    return _mutual_information(counts, alpha, shift, min_count, context)


def _mutual_information(
    counts: Any, alpha: float, shift: float | None, min_count: float, context: Context
) -> Matrix:
    """Return PPMI, or PMI if `shift` is None."""
    alpha, min_count = checks.real("alpha", alpha, 0, 1), checks.real("min_count", min_count, 0)
    matrix = as_counts(counts, context)
    words, contexts = margins_of(matrix, context)
    if contexts.lumped and alpha != 1:
        raise ValueError(
            "alpha needs the total of every context, and slices that were saved before they were "
            "added no longer say whose totals they hold; add them first, or keep all the contexts"
        )

    # The matrix's total cancels from P(w, c) / P(w), which leaves
    # count(w, c) × Σ count^α / (count(w) × count(c)^α).
    smoothed = contexts._replace(sums=formulas.smoothed_totals(contexts.sums, alpha))
    rows, columns = words.at(matrix.rows).astype(np.float64), smoothed.at(matrix.columns)
    total, positive = smoothed.total / (shift or 1), shift is not None
    weights = log_ratios(matrix.values, rows, columns, total, min_count, positive, context)

    weighting = {"scheme": "pmi", "alpha": alpha, "min_count": min_count}
    weighting |= {"scheme": "ppmi", "shift": shift} if positive else {}
    provenance = replace(matrix._provenance, weighting=weighting)
    unseen = None if positive else Unseen(rows, columns.copy(), total, False)
    return wrap(weights, *matrix._axes, provenance, unseen=unseen)


def log_ratios(
    counts: Sparse,
    rows: Floats,
    columns: Floats,
    total: float,
    min_count: float,
    positive: bool,
    context: Context,
) -> Sparse:
    """Return log2(count × total / (row's total × column's total)) for each cell.

    A `min_count` above 1 leaves out lower counts, and `positive` leaves out weights up to 0.
    """
    values, dtype = _sparse.kernel_values(counts, context.budget), _table.float_type(counts)
    lines, indices = _sparse.oriented(counts, rows, columns)
    with np.errstate(divide="ignore", invalid="ignore"):  # No cell uses the logarithm of a 0 total.
        line_logs, index_logs = (np.log2(x) - np.log2(total) / 2 for x in (lines, indices))
    least = (min_count if min_count > 1 else 0), (0 if positive else -np.inf)

    def weigh(part: slice) -> Block:
        indptr = counts.indptr[parallel.with_end(part)]
        block = Block.empty(indptr[-1] - indptr[0], dtype, len(indptr) - 1, indptr.dtype)
        totals = _Totals(lines[part], line_logs[part], indices, index_logs, total)
        _core.pmi(indptr, counts.indices, values, totals, least, *block)
        return block

    blocks = Blocks(weigh, parallel.ranges(counts.indptr), context, "weighting")
    return _sparse.join(blocks, counts.shape, counts.format, dtype, counts.nnz, context.budget)
