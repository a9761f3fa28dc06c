"""Association measures, which score each count from its 2 × 2 contingency table."""

from dataclasses import replace
from typing import Any

import numpy as np

from vsm import _core
from vsm._base import checks
from vsm._base.types import FilePath
from vsm._labels import counts_of
from vsm._runtime import parallel, tuning
from vsm._runtime.budget import Size
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.matrix.labelled import Matrix, margins_of, wrap
from vsm.matrix.sums import Margin, Unseen
from vsm.matrix.table import float_type
from vsm.weighting.counts import as_counts

MEASURES = {
    "log-likelihood": _core.Measure.LOG_LIKELIHOOD,
    "chi-squared": _core.Measure.CHI_SQUARED,
    "t-score": _core.Measure.T_SCORE,
    "log-dice": _core.Measure.LOG_DICE,
    "npmi": _core.Measure.NPMI,
    "log-ratio": _core.Measure.LOG_RATIO,
}


def association(
    counts: Any,
    measure: str = "log-likelihood",
    *,
    min_count: float = 1,
    memory: Size = None,
    scratch: FilePath | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Matrix:
    """Score how strongly each row and column of a table of counts attract each other.

    On word-word counts this gives collocations. On ``term_document(corpus, by="genre").T`` it gives
    each genre's keywords against all the other genres. ``.top(row)`` lists either.

    With O a cell's count, R and C the totals of its row and column, N the total and E = RC / N:

    - "log-likelihood" is G² = 2 Σ O ln(O / E) over the cell's 2 × 2 table (Dunning, 1993).
    - "chi-squared" is Pearson's Σ (O − E)² / E over that table, without Yates's correction.
    - "t-score" is (O − E) / √O.
    - "log-dice" is 14 + log2(2O / (R + C)) (Rychlý, 2008), and at most 14. For window counts,
      R and C are here the two words' own frequencies.
    - "npmi" is ln(O / E) / −ln(O / N) (Bouma, 2009).
    - "log-ratio" is log2((O / R) / ((C − O) / (N − R))), with a zero taken as 0.5 (Hardie, 2014).
      For term-document counts, R is here the size of the group, on whichever axis that is.

    The first two are made negative where O < E. A cell that was never seen reads as the score of
    O = 0, though ``.values`` stores only the seen cells. The measures rank words, and give no
    p-values, because the tokens of a text are not independent.

    Parameters
    ----------
    counts : Matrix, or a SciPy sparse or NumPy array
        Any table of counts. A slice is scored with the totals of the whole matrix.
    measure : str
        One of the six above.
    min_count, memory, scratch, n_jobs, progress
        As in `pmi`.

    Examples
    --------
    >>> counts = vsm.Matrix([[30, 10], [10, 50]], ["strong", "powerful"], ["tea", "engine"])
    >>> association(counts).top("strong")
    column  log-likelihood
    tea              35.55
    engine          -35.55
    """
    kind = MEASURES[checks.choice("measure", measure, MEASURES)]
    min_count = checks.real("min_count", min_count, 0)
    context = Context.of(n_jobs, progress, memory, scratch)
    matrix = as_counts(counts, context)
    provenance, (rows, columns) = matrix._provenance, margins_of(matrix, context)
    if provenance.words is not None:
        _check_two_groups(columns if provenance.words == "rows" else rows)

    array = matrix.values
    if min_count > 1:
        array = _sparse.filtered(array, lambda values: values >= min_count, context)
    values = _sparse.kernel_values(array, context.budget)
    scores = context.budget.empty(array.nnz, float_type(array))
    of_rows, of_columns = rows.at(matrix.rows), columns.at(matrix.columns)
    if measure == "log-dice" and provenance.windows:
        if provenance.windows.subsample:
            raise ValueError(
                "log-dice needs the true frequency of each pair; count without subsample"
            )
        frequencies = counts_of(matrix.rows), counts_of(matrix.columns)
        if frequencies[0] is None or frequencies[1] is None:
            raise ValueError("log-dice needs the words' frequencies, and these labels have none")
        of_rows, of_columns = frequencies[0], frequencies[1]
    total, groups_in_columns = float(rows.total), provenance.words == "rows"
    of_rows, of_columns = of_rows.astype(np.float64), of_columns.astype(np.float64)
    unseen = Unseen(of_rows, of_columns, total, groups_in_columns)
    lines, indices = _sparse.oriented(array, unseen.rows, unseen.columns)
    by_row = (array.format == "csr") != groups_in_columns

    def score(part: slice) -> None:
        indptr, totals = array.indptr[parallel.with_end(part)], (lines[part], indices, total)
        _core.association(
            indptr, array.indices, values, totals, by_row, kind, scores, tuning.VECTOR_LEVEL
        )

    context.run(score, parallel.ranges(array.indptr), "scoring")
    weighting = {"scheme": "association", "measure": measure, "min_count": min_count}
    provenance = replace(provenance, weighting=weighting)
    return wrap(_sparse.with_values(array, scores), *matrix._axes, provenance, unseen=unseen)


def _check_two_groups(groups: Margin) -> None:
    """Refuse term-document counts in which no group has another to be compared with."""
    if np.count_nonzero(groups.sums) >= 2 or not groups.labels:
        return
    smallest = groups.labels[int(groups.at(groups.labels).argmin())]
    cause = "{!r} is empty" if len(groups.labels) > 1 else "there is only one, {!r}"
    cause = cause.format(smallest)
    raise ValueError(f"keywords need words in at least two groups or documents, but {cause}")
