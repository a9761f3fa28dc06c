"""From counts to weights: tf-idf, BM25, PMI and PPMI.

What depends on a whole row or column (an idf, a probability) is computed here. The kernels in
`_core` then apply it to each stored cell.
"""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from vsm import _core
from vsm._base import checks
from vsm._base.types import Array, FilePath, Floats, Integers, Sparse
from vsm._core import Frequency
from vsm._runtime import parallel
from vsm._runtime.budget import Size
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm._sparse.arrays import Block
from vsm.matrix import table as _table
from vsm.matrix.labelled import Matrix, margins_of, provenance_of, wrap
from vsm.matrix.provenance import Weighting
from vsm.weighting import counts as _counts
from vsm.weighting.statistics import Statistics

__all__ = ["bm25", "pmi", "ppmi", "tfidf"]


class _Scheme(NamedTuple):
    frequency: Frequency
    idf: str
    unit: bool


_NAMED = {
    "textbook": _Scheme(Frequency.LOG1P, "t", unit=False),
    "sklearn": _Scheme(Frequency.NATURAL, "smooth", unit=True),
}
_SMART_FREQUENCIES = {
    "n": Frequency.NATURAL,
    "l": Frequency.ONE_PLUS,
    "a": Frequency.AUGMENTED,
    "b": Frequency.BOOLEAN,
    "L": Frequency.LOG_AVERAGE,
}


def tfidf(
    counts: Any,
    scheme: str = "textbook",
    *,
    statistics: Statistics | None = None,
    words: str | None = None,
    memory: Size = None,
    scratch: FilePath | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Matrix:
    """Weight term-document counts by term frequency times inverse document frequency.

    With N documents, of which df hold the word:

    ==========  ==========================================================================
    "textbook"  log10(count + 1) × log10(N / df)
    "sklearn"   count × (ln((1 + N) / (1 + df)) + 1), each document scaled to length 1
    SMART       three letters such as "ltc", one from each line below
    frequency   n: count; l: 1 + log10(count); b: 1; a: 0.5 + 0.5 count / largest count;
                L: (1 + log10(count)) / (1 + log10(mean count))
    idf         n: 1; t: log10(N / df); p: max(0, log10((N − df) / df))
    length      n: as it is; c: each document scaled to length 1
    ==========  ==========================================================================

    Where df is 0, the idfs t and p are 0. Weights of 0 are not stored.

    Parameters
    ----------
    counts : Matrix, or a SciPy sparse or NumPy array
        How often each word occurs in each document.
    scheme : str
        The formula.
    statistics : Statistics, optional
        N and df from other documents, to weight new texts like those. By default, from `counts`.
    words : {"rows", "columns"}, optional
        Where the words are. Needed unless `counts` comes from `term_document`.
    memory, scratch
        As in `Corpus.from_texts`. With `memory`, the result is in a mapped scratch file.
    n_jobs : int, optional
        The number of threads; by default, all cores. It never changes the result.
    progress : bool
        Show a progress bar on standard error.

    Examples
    --------
    >>> counts = Matrix([[1, 0, 7, 13]], rows=["battle"])
    >>> tfidf(counts, statistics=Statistics([21], 37), words="rows")
                  0  1       2       3
    battle  0.07405  0  0.2221  0.2819
    [1 × 4, 3 stored]
    """
    formula, context = _scheme(scheme), Context.of(n_jobs, progress, memory, scratch)
    documents = _counts.Documents(counts, words, context)
    if formula.frequency == Frequency.LOG_AVERAGE and documents.values.data.min(initial=1) < 1:
        raise ValueError(f"the scheme {scheme!r} needs counts of at least 1")
    df, n_documents = _frequencies(documents, statistics)
    weights = _weigh_documents(
        documents.values, formula, _idf(formula.idf, df, n_documents), context
    )
    return documents.weighted(weights, Weighting("tfidf", {"formula": scheme}))


def _frequencies(
    documents: _counts.Documents, statistics: Statistics | None
) -> tuple[Integers, int]:
    if statistics is None:
        return documents.frequencies(), len(documents)
    statistics = checks.instance("statistics", statistics, Statistics)
    return statistics._df_of(documents.words), statistics.n_documents


def _scheme(name: str) -> _Scheme:
    if checks.instance("scheme", name, str) in _NAMED:
        return _NAMED[name]
    if not re.fullmatch("[nlabL][ntp][nc]", name):
        raise ValueError(
            "scheme must be 'textbook', 'sklearn', or a SMART triple such as 'ltc' "
            f"(one of nlabL, of ntp and of nc), not {name!r}"
        )
    tf, idf, length = tuple(name)
    return _Scheme(_SMART_FREQUENCIES[tf], idf, length == "c")


def _idf(kind: str, df: Any, n_documents: int) -> Floats:
    idf: Floats
    if kind == "n":
        idf = np.ones(len(df))
    elif kind == "smooth":
        idf = np.log((1 + n_documents) / (1 + df)) + 1
    else:
        others = n_documents if kind == "t" else n_documents - df
        idf = np.log10(np.maximum(1, others / np.maximum(df, 1))) * (df > 0)
    return idf


def _weigh_documents(counts: Sparse, scheme: _Scheme, idf: Floats, context: Context) -> Sparse:
    values, weights = _buffers(counts, context)

    def weigh(documents: slice) -> bool:
        indptr = counts.indptr[parallel.with_end(documents)]
        _core.tfidf(indptr, counts.indices, values, scheme.frequency, idf, 2 * scheme.unit, weights)
        return bool(weights[indptr[0] : indptr[-1]].all())

    no_zeros = list(context.map(weigh, parallel.ranges(counts.indptr), "weighting"))
    result = _sparse.with_values(counts, weights)
    return result if all(no_zeros) else _sparse.without_zeros(result, context)


def _buffers(counts: Sparse, context: Context) -> tuple[Array, Array]:
    """Return the counts as the kernels take them, and room for a weight each."""
    weights = context.budget.empty(counts.nnz, _table.float_type(counts))
    return _sparse.kernel_values(counts, context.budget), weights


def bm25(
    counts: Any,
    *,
    k1: float = 1.5,
    b: float = 0.75,
    statistics: Statistics | None = None,
    words: str | None = None,
    memory: Size = None,
    scratch: FilePath | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Matrix:
    """Weight term-document counts by BM25. A document's score is the sum over the query's words.

    A weight is ln(1 + (N − df + 0.5) / (df + 0.5)) × count / (count + k1 (1 − b + b × length /
    mean length)), where a document's length is the sum of its counts.

    Parameters
    ----------
    counts, statistics, words, memory, scratch, n_jobs, progress
        As in `tfidf`. `statistics` must have a mean length.
    k1 : float
        The count at which a word has half of its greatest weight, in a document of mean length.
    b : float
        From 0 to 1: how much a document's length counts against it.

    Examples
    --------
    >>> round(bm25([[1, 0], [0, 1]], words="rows")[0, 0], 4)  # ln(2) × 1 / 2.5
    0.2773
    """
    k1, b = checks.real("k1", k1, 0, 1e6), checks.real("b", b, 0, 1)
    context = Context.of(n_jobs, progress, memory, scratch)
    documents = _counts.Documents(counts, words, context)
    df, n_documents = _frequencies(documents, statistics)
    mean_length = documents.mean_length() if statistics is None else statistics.mean_length
    if mean_length is None:
        raise ValueError("bm25 needs statistics that have a mean_length")

    idf = np.log1p((n_documents - df + 0.5) / (df + 0.5))
    halfway = k1 * (1 - b + b * documents.lengths() / (mean_length or 1))
    array = documents.values
    values, weights = _buffers(array, context)

    def weigh(part: slice) -> None:
        indptr = array.indptr[parallel.with_end(part)]
        _core.bm25(indptr, array.indices, values, halfway[part], idf, weights)

    context.run(weigh, parallel.ranges(array.indptr), "weighting")
    weighting = Weighting("bm25", {"k1": k1, "b": b})
    return documents.weighted(_sparse.with_values(array, weights), weighting)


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
    words w, and columns the contexts c. Cells that were never seen, whose PMI is −∞, are not
    stored; a seen cell is stored even where its PMI is 0.

    Parameters
    ----------
    counts : Matrix, or a SciPy sparse or NumPy array
        How often each word occurs with each context.
    alpha : float
        From 0 to 1. Below 1 it raises the probability of rare contexts; 0.75 is usual.
    min_count : float
        Leave out the cells with a lower count. They still count in the totals. Up to 1, it
        keeps every cell that was seen, also one whose decayed count is below 1.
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
    return _mutual_information(
        counts, alpha, None, min_count, Context.of(n_jobs, progress, memory, scratch)
    )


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
        As in `pmi`.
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
    return _mutual_information(
        counts, alpha, shift, min_count, Context.of(n_jobs, progress, memory, scratch)
    )


def _mutual_information(
    counts: Any, alpha: float, shift: float | None, min_count: float, context: Context
) -> Matrix:
    """Return PPMI, or with no shift PMI."""
    parameters = {
        "alpha": checks.real("alpha", alpha, 0, 1),
        "min_count": checks.real("min_count", min_count, 0),
    } | ({} if shift is None else {"shift": shift})
    matrix = _counts.as_counts(counts, context)
    words, contexts = margins_of(matrix, context)

    # The matrix's total cancels from P(w, c) / P(w), which leaves
    # count(w, c) × Σ count^α / (count(w) × count(c)^α).
    smoothed = contexts._replace(sums=np.where(contexts.sums > 0, contexts.sums ** float(alpha), 0))
    weights = log_ratios(
        matrix.values,
        words.at(matrix.rows).astype(np.float64),
        smoothed.at(matrix.columns),
        float(smoothed.sums.sum()) / (shift or 1),
        0 if min_count <= 1 else min_count,
        shift is not None,
        context,
    )
    weighting = Weighting("pmi" if shift is None else "ppmi", parameters)
    provenance = replace(provenance_of(matrix), weighting=weighting)
    return wrap(weights, matrix.rows, matrix.columns, provenance)


def log_ratios(
    counts: Sparse,
    rows: Floats,
    columns: Floats,
    total: float,
    min_count: float,
    positive: bool,
    context: Context,
) -> Sparse:
    """Return log2(count × total / (row's total × column's total)) for the cells that are kept."""
    values, dtype = _sparse.kernel_values(counts, context.budget), _table.float_type(counts)
    line_totals, index_totals = _sparse.oriented(counts, rows, columns)
    with np.errstate(divide="ignore", invalid="ignore"):  # a total of 0 has no cell to spoil
        line_logs, index_logs = (
            np.log2(x) - np.log2(total) / 2 for x in (line_totals, index_totals)
        )

    def weigh(lines: slice) -> Block:
        indptr = counts.indptr[parallel.with_end(lines)]
        block = Block.empty(indptr[-1] - indptr[0], dtype, len(indptr) - 1, indptr.dtype)
        totals = line_totals[lines], line_logs[lines], index_totals, index_logs, total
        _core.pmi(indptr, counts.indices, values, *totals, min_count, positive, *block)
        return block

    blocks = context.map(weigh, parallel.ranges(counts.indptr), "weighting")
    return _sparse.join(blocks, counts.shape, counts.format, dtype, counts.nnz, context.budget)
