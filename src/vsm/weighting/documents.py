"""tf-idf and BM25, for term-document counts."""

from typing import Any

import numpy as np

from vsm import _core
from vsm._base import checks
from vsm._base.types import Array, FilePath, Floats, Integers, Sparse
from vsm._core import Frequency
from vsm._runtime import parallel
from vsm._runtime.budget import Size
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.matrix import table as _table
from vsm.matrix.labelled import Matrix
from vsm.weighting import formulas
from vsm.weighting.counts import DocumentCounts
from vsm.weighting.statistics import Statistics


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

    With N documents, of which df contain the word:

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
        N and df of other documents, such as a training set. By default they come from `counts`.
    words : {"rows", "columns"}, optional
        The axis that holds the words. It is needed unless `counts` comes from `term_document`.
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
    formula = formulas.SCHEMES.get(checks.instance("scheme", scheme, str))
    if formula is None:
        raise ValueError(
            "scheme must be 'textbook', 'sklearn', or three SMART letters such as 'ltc' "
            f"(one of nlabL, one of ntp and one of nc), not {scheme!r}"
        )
    context = Context.of(n_jobs, progress, memory, scratch)
    documents = DocumentCounts(counts, words, context)
    if formula.frequency == Frequency.LOG_AVERAGE and documents.values.data.min(initial=1) < 1:
        raise ValueError(f"the scheme {scheme!r} needs counts of at least 1")
    df, n_documents = _frequencies(documents, statistics)
    idf = formula.idf(df, n_documents)
    array, norm = documents.values, 2 if formula.unit_length else 0
    values, weights = _buffers(array, context)

    def weigh(part: slice) -> bool:
        """Weight a range of documents, and return whether all of its weights are nonzero."""
        indptr = array.indptr[parallel.with_end(part)]
        _core.tfidf(indptr, array.indices, values, formula.frequency, idf, norm, weights)
        return bool(weights[indptr[0] : indptr[-1]].all())

    nonzero = list(context.map(weigh, parallel.ranges(array.indptr), "weighting"))
    result = _sparse.with_values(array, weights)
    result = result if all(nonzero) else _sparse.without_zeros(result, context)
    used_df = df if statistics is None and formula.idf is not formulas.no_idf else None
    return documents.weighted(result, {"scheme": "tfidf", "formula": scheme}, used_df)


def query_weights(queries: Sparse, scheme: str, idf: Floats) -> Floats:
    """Return frequency × idf for each stored count of a few CSR rows, without scaling the rows."""
    frequency, weights = formulas.SCHEMES[scheme].frequency, np.empty(queries.nnz)
    values = _sparse.kernel_values(queries)
    _core.tfidf(queries.indptr, queries.indices, values, frequency, idf, 0, weights)
    return weights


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
    documents = DocumentCounts(counts, words, context)
    df, n_documents = _frequencies(documents, statistics)
    mean_length = documents.mean_length() if statistics is None else statistics.mean_length
    if mean_length is None:
        raise ValueError("bm25 needs statistics that have a mean_length")

    idf = formulas.bm25_idf(df, n_documents)
    saturation = formulas.bm25_half_saturation(documents.lengths(), mean_length, k1, b)
    array = documents.values
    values, weights = _buffers(array, context)

    def weigh(part: slice) -> None:
        indptr = array.indptr[parallel.with_end(part)]
        _core.bm25(indptr, array.indices, values, saturation[part], idf, weights)

    context.run(weigh, parallel.ranges(array.indptr), "weighting")
    weighting = {"scheme": "bm25", "k1": k1, "b": b}
    used_df = df if statistics is None else None
    return documents.weighted(_sparse.with_values(array, weights), weighting, used_df)


def _frequencies(documents: DocumentCounts, statistics: Statistics | None) -> tuple[Integers, int]:
    """Return each word's document frequency, and the number of documents."""
    if statistics is None:
        return documents.frequencies(), len(documents.names)
    statistics = checks.instance("statistics", statistics, Statistics)
    return statistics._df_of(documents.words), statistics.n_documents


def _buffers(counts: Sparse, context: Context) -> tuple[Array, Array]:
    """Return the counts in a type that the kernels take, and an empty array for their weights."""
    weights = context.budget.empty(counts.nnz, _table.float_type(counts))
    return _sparse.kernel_values(counts, context.budget), weights
