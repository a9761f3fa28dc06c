"""From counts to weights: tf-idf, BM25, PMI, PPMI and association measures."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from vsm import _core
from vsm import matrix as _matrix
from vsm._core import Frequency
from vsm._support import budget, checks, labels, parallel, sparse, stored, tuning
from vsm._support.archive import Reader, Writer
from vsm._support.arrays import frozen
from vsm._support.budget import Size
from vsm._support.labels import Labels, counts_of
from vsm._support.parallel import Context
from vsm._support.sparse import Block, Blocks
from vsm._support.types import Array, FilePath, Floats, Integers, Json, Sparse, Splitter
from vsm.matrix import Margin, Matrix, Unseen, as_matrix, float_type, margins_of, unchecked_matrix

# With counts outside these limits, a product of two totals could overflow or underflow float64.
_SMALLEST, _LARGEST = 1e-100, 1e100

MEASURES = {
    "log-likelihood": _core.Measure.LOG_LIKELIHOOD,
    "chi-squared": _core.Measure.CHI_SQUARED,
    "t-score": _core.Measure.T_SCORE,
    "log-dice": _core.Measure.LOG_DICE,
    "npmi": _core.Measure.NPMI,
    "log-ratio": _core.Measure.LOG_RATIO,
}

# ---- The factors of a weight that depend on a whole word, document or context
#
# Each function works on one number per word, document or context, and so is cheap in NumPy. What
# depends on a single count is computed for every stored cell by a kernel in `vsm._core`: see
# `frequency`, `bm25` and `pmi` there. Throughout, `df` is the number of documents that contain a
# word, out of N in all.


def idf(df: Array, n_documents: int) -> Floats:
    """Return log10(N / df), and 0 where df is 0 (Spärck Jones, 1972)."""
    return np.log10(np.where(df > 0, n_documents / np.maximum(df, 1), 1))


def probabilistic_idf(df: Array, n_documents: int) -> Floats:
    """Return max(0, log10((N − df) / df)), and 0 where df is 0 (Croft and Harper, 1979)."""
    return np.log10(np.where(df > 0, np.maximum((n_documents - df) / np.maximum(df, 1), 1), 1))


def no_idf(df: Array, n_documents: int) -> Floats:
    """Return 1 for every word."""
    return np.ones(len(df))


def sklearn_idf(
    df: Array, n_documents: int, smoothing: int = 1, dtype: type[np.generic] = np.float64
) -> Array:
    """Return ln((N + smoothing) / (df + smoothing)) + 1, as scikit-learn's TfidfTransformer does.

    Every step is rounded to `dtype`, because scikit-learn's are.
    """
    ratios = np.array(n_documents + smoothing, dtype) / (df + smoothing).astype(dtype)
    return np.asarray(np.log(ratios) + 1)


def bm25_idf(df: Array, n_documents: int) -> Floats:
    """Return ln(1 + (N − df + 0.5) / (df + 0.5)), as Lucene does (Kamphuis et al., 2020)."""
    return np.asarray(np.log1p((n_documents - df + 0.5) / (df + 0.5)))


def bm25_half_saturation(lengths: Array, mean_length: float, k1: float, b: float) -> Floats:
    """Return k1 (1 − b + b × length / mean length) (Robertson et al., 1995).

    A word that occurs this often in a document gets half of the largest weight that it can get.
    """
    return k1 * (1 - b + b * lengths / (mean_length or 1))


def smoothed_totals(totals: Array, alpha: float) -> Floats:
    """Return count(c)^α for each context c, and 0 for one that was never seen.

    An α below 1 makes rare contexts more probable, which lowers their PMI (Levy, Goldberg and
    Dagan, 2015).
    """
    return np.where(totals > 0, totals ** float(alpha), 0)


class Scheme(NamedTuple):
    """A variant of tf-idf: frequency × idf, and then each document may be scaled to length 1."""

    frequency: Frequency
    idf: Callable[[Array, int], Floats]
    unit_length: bool


# The SMART notation has one letter for each of the three choices (Salton and Buckley, 1988; the
# letters are those of Manning, Raghavan and Schütze, 2008, section 6.4.3).
_SMART_FREQUENCIES = {
    "n": Frequency.NATURAL,
    "l": Frequency.ONE_PLUS,
    "a": Frequency.AUGMENTED,
    "b": Frequency.BOOLEAN,
    "L": Frequency.LOG_AVERAGE,
}
_SMART_IDFS = {"n": no_idf, "t": idf, "p": probabilistic_idf}

# Every `scheme` that `vsm.tfidf` accepts. A new variant of tf-idf is one more entry here.
SCHEMES = {
    "textbook": Scheme(Frequency.LOG1P, idf, unit_length=False),  # Jurafsky and Martin, chapter 6
    "sklearn": Scheme(Frequency.NATURAL, sklearn_idf, unit_length=True),
} | {
    first + second + third: Scheme(frequency, rarity, unit_length=third == "c")
    for first, frequency in _SMART_FREQUENCIES.items()
    for second, rarity in _SMART_IDFS.items()
    for third in "nc"
}


# ---- The counts to be weighted, and their statistics


def as_counts(source: Any, context: Context) -> Matrix:
    """Return the source as a Matrix. Refuse weights, and stored values that are not positive."""
    matrix = as_matrix(source, "counts")
    what = "the totals of {:,} × {:,} counts".format(*matrix.shape)
    budget.require_with_thread(context.budget, budget.totals_cost(matrix.shape), what)
    if derived := matrix._provenance.derived:
        raise ValueError(
            f"these are {derived}, not counts; "
            "to weight them again all the same, pass their .values in Python"
        )
    values = matrix.values.data
    if not len(values) or matrix._counted_here:
        return matrix
    lowest, highest = float(values.min()), float(values.max())
    if lowest < _SMALLEST or highest > _LARGEST:
        worst = values.argmin() if lowest < _SMALLEST else values.argmax()
        rule = "not be negative" if lowest < 0 else f"be from {_SMALLEST} to {_LARGEST}"
        raise ValueError(f"counts must {rule}, but {_matrix.cell(matrix._as_table(), worst)}")
    return matrix


class DocumentCounts:
    """Term-document counts, stored document by document, and the df and N to weight them with."""

    def __init__(
        self, counts: Any, words: str | None, statistics: "Statistics | None", context: Context
    ) -> None:
        self._matrix, self._context = as_counts(counts, context), context
        recorded = self._matrix._provenance.words
        if words is None and self._matrix._provenance.counts == "word-word":
            raise ValueError(
                "this weighting is for term-document counts, and these are word-word ones; "
                "to treat the contexts as documents, set words to rows"
            )
        if words is None and recorded is None:
            raise ValueError(
                "say where the words are: words='rows', or words='columns' as in scikit-learn"
            )
        self._axis = checks.choice("words", words or recorded, ("rows", "columns"))
        if recorded not in (None, self._axis):
            raise ValueError(f"words={words!r}, but this Matrix has its words in its {recorded}")
        layout = "csc" if self._axis == "rows" else "csr"
        self.values = sparse.in_layout(self._matrix.values, layout, context)
        self.names, self.words = sparse.oriented(self.values, *self._matrix._axes)
        if statistics is None:
            self.df = document_frequencies(self.values.indices, len(self.words), context)
        else:
            self.df = checks.instance("statistics", statistics, Statistics)._df_of(self.words)
        self.n_documents = len(self.names) if statistics is None else statistics.n_documents

    def lengths(self) -> Array:
        """Return each document's number of tokens. For a slice, that includes omitted words."""
        return margins_of(self._matrix, self._context)[self._axis == "rows"].at(self.names)

    def mean_length(self) -> float:
        """Return the mean of `lengths`."""
        return float(self.lengths().sum()) / max(len(self.names), 1)

    def weighted(self, weights: Sparse, weighting: Json, has_own_idf: bool) -> Matrix:
        """Return weights under the labels of the counts. Record an idf that came from them."""
        df, source = self.df, self._matrix._provenance
        own_idf = [self.n_documents, int(df.sum()), int(df @ df)] if has_own_idf else None
        provenance = replace(source, words=self._axis, weighting=weighting, own_idf=own_idf)
        return unchecked_matrix(weights, *self._matrix._axes, provenance)


def document_frequencies(indices: Any, n_words: int, context: Context) -> Integers:
    """Return how many documents contain each word, from the indices of their sparse rows."""

    def count(span: slice) -> Integers:
        part = np.zeros(n_words, np.int64)
        _core.count_ids(indices[span], part, 0)
        return part

    spans = parallel.spans(len(indices), max(4 * tuning.GRAIN, 16 * n_words))
    return sum(context.map(count, spans), np.zeros(n_words, np.int64))


class Statistics(stored.Stored):
    """The document frequencies of a training set, for weighting new texts in the same way.

    Parameters
    ----------
    df : sequence of int, or a mapping from each word to an int
        How many documents contain each word. A sequence is matched to a matrix by position. A
        mapping is matched by label, and a word that it lacks has df 0.
    n_documents : int
        How many documents there are.
    mean_length : float, optional
        Their mean number of tokens.

    Examples
    --------
    >>> Statistics({"battle": 21, "good": 37}, 37).idf.round(3).tolist()
    [0.246, 0.0]
    """

    _kind = "statistics"

    def __init__(self, df: Any, n_documents: int, mean_length: float | None = None) -> None:
        self._n_documents = checks.integer("n_documents", n_documents, 1, 2**53)
        if mean_length is not None:
            mean_length = checks.real("mean_length", mean_length, 0)
        self._mean_length = mean_length
        is_mapping = isinstance(df, Mapping)
        table = _matrix.as_table(list(df.values()) if is_mapping else df, "df", vector=True)
        if not table.is_vector or table.is_sparse:
            raise ValueError("df must have one number for each word")
        self._words = Labels(list(df), "the words of df") if is_mapping else table.columns
        values = table.values[0]
        wrong = np.flatnonzero((values < 0) | (values > n_documents) | (values % 1 != 0))
        if len(wrong):
            raise ValueError(
                f"df must be whole numbers from 0 to n_documents={n_documents}, "
                f"but is {values[wrong[0]]} for {self._words[wrong[0]]!r}"
            )
        self._df: Integers = frozen(values.astype(np.int64))

    @classmethod
    def of(
        cls, counts: Any, *, words: str | None = None, n_jobs: int | None = None
    ) -> "Statistics":
        """Return the statistics of term-document counts. `words` is as in `tfidf`.

        Examples
        --------
        >>> Statistics.of(vsm.term_document(vsm.Corpus.from_texts(["a b a", "a"]))).df.tolist()
        [2, 1]
        """
        documents = DocumentCounts(counts, words, None, Context.of(n_jobs))
        if not documents.names:
            raise ValueError("counts has no documents")
        statistics = cls(documents.df, documents.n_documents, documents.mean_length())
        statistics._words = documents.words
        return statistics

    @property
    def words(self) -> Labels:
        """The word of each entry, or its position if none was given."""
        return self._words

    @property
    def df(self) -> Integers:
        """How many documents contain each word."""
        return self._df.view()

    @property
    def n_documents(self) -> int:
        """How many documents there are."""
        return self._n_documents

    @property
    def mean_length(self) -> float | None:
        """The documents' mean number of tokens, if it is known."""
        return self._mean_length

    @property
    def idf(self) -> Floats:
        """log10(N / df) for each word, and 0 for a word that is in no document."""
        return idf(self._df, self._n_documents)

    def _df_of(self, words: Labels) -> Integers:
        """Return df for the words of a matrix, matched by label if both sides have labels."""
        if labels.align_by_label(self._words, words):
            return Margin(self._words, self._df).at(words)
        if len(words) != len(self._df):
            raise ValueError(f"statistics has {len(self._df):,} words, and counts {len(words):,}")
        return self._df

    def __repr__(self) -> str:
        return f"<Statistics: {len(self._words):,} words in {self._n_documents:,} documents>"

    def _write(self, file: Writer) -> Json:
        file.array("df", self._df)
        return {
            "words": stored.write_labels(file, "words", self._words),
            "n_documents": self._n_documents,
            "mean_length": self._mean_length,
        }

    def _read(self, file: Reader, fields: Json, tokenizer: Splitter | None) -> None:
        df = file.array("df", ["int64"], [None])
        Statistics.__init__(self, df, fields["n_documents"], fields["mean_length"])
        self._words = stored.read_labels(file, "words", fields["words"], len(df))


# ---- tf-idf and BM25, for term-document counts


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
    formula = SCHEMES.get(checks.instance("scheme", scheme, str))
    if formula is None:
        raise ValueError(
            "scheme must be 'textbook', 'sklearn', or three SMART letters such as 'ltc' "
            f"(one of nlabL, one of ntp and one of nc), not {scheme!r}"
        )
    context = Context.of(n_jobs, progress, memory, scratch)
    documents = DocumentCounts(counts, words, statistics, context)
    if formula.frequency == Frequency.LOG_AVERAGE and documents.values.data.min(initial=1) < 1:
        raise ValueError(f"the scheme {scheme!r} needs counts of at least 1")
    idf = formula.idf(documents.df, documents.n_documents)
    array = documents.values
    norm = 2 if formula.unit_length else 0  # the Euclidean norm, or none
    values, weights = _buffers(array, context)

    def weigh(part: slice) -> bool:
        """Weight a range of documents, and return whether all of its weights are nonzero."""
        indptr = array.indptr[parallel.with_end(part)]
        _core.tfidf(indptr, array.indices, values, formula.frequency, idf, norm, weights)
        return bool(weights[indptr[0] : indptr[-1]].all())

    nonzero = list(context.map(weigh, parallel.ranges(array.indptr), "weighting"))
    result = sparse.with_values(array, weights)
    result = result if all(nonzero) else sparse.filtered(result, lambda cells: cells, context)
    has_own_idf = statistics is None and formula.idf is not no_idf
    return documents.weighted(result, {"scheme": "tfidf", "formula": scheme}, has_own_idf)


def query_weights(queries: Sparse, scheme: str, idf: Floats) -> Floats:
    """Return frequency × idf for each stored count of a few CSR rows, without scaling the rows."""
    frequency, weights = SCHEMES[scheme].frequency, np.empty(queries.nnz)
    values = sparse.kernel_values(queries)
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
    documents = DocumentCounts(counts, words, statistics, context)
    mean_length = documents.mean_length() if statistics is None else statistics.mean_length
    if mean_length is None:
        raise ValueError("bm25 needs statistics that have a mean_length")

    idf = bm25_idf(documents.df, documents.n_documents)
    saturation = bm25_half_saturation(documents.lengths(), mean_length, k1, b)
    array = documents.values
    values, weights = _buffers(array, context)

    def weigh(part: slice) -> None:
        indptr = array.indptr[parallel.with_end(part)]
        _core.bm25(indptr, array.indices, values, saturation[part], idf, weights)

    context.run(weigh, parallel.ranges(array.indptr), "weighting")
    weighting = {"scheme": "bm25", "k1": k1, "b": b}
    return documents.weighted(sparse.with_values(array, weights), weighting, statistics is None)


def _buffers(counts: Sparse, context: Context) -> tuple[Array, Array]:
    """Return the counts in a type that the kernels take, and an empty array for their weights."""
    weights = context.budget.empty(counts.nnz, float_type(counts))
    return sparse.kernel_values(counts, context.budget), weights


# ---- PMI and the association measures, for any table of counts


class _Totals(NamedTuple):
    """The totals of a matrix and their logarithms, as `_core.pmi` takes them.

    The lines are the rows of a CSR matrix or the columns of a CSC one, and the indices are the
    other axis. Each logarithm is log2(its total) − log2(`total`) / 2, so a cell's PMI is
    log2(count) less the two of them.
    """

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
    smoothed = contexts._replace(sums=smoothed_totals(contexts.sums, alpha))
    rows, columns = words.at(matrix.rows).astype(np.float64), smoothed.at(matrix.columns)
    total, positive = smoothed.total / (shift or 1), shift is not None
    weights = log_ratios(matrix.values, rows, columns, total, min_count, positive, context)

    weighting = {"scheme": "pmi", "alpha": alpha, "min_count": min_count}
    weighting |= {"scheme": "ppmi", "shift": shift} if positive else {}
    provenance = replace(matrix._provenance, weighting=weighting)
    unseen = None if positive else Unseen(rows, columns.copy(), total, False)
    return unchecked_matrix(weights, *matrix._axes, provenance, unseen=unseen)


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
    values, dtype = sparse.kernel_values(counts, context.budget), float_type(counts)
    lines, indices = sparse.oriented(counts, rows, columns)
    with np.errstate(divide="ignore", invalid="ignore"):  # No cell uses the logarithm of a 0 total.
        line_logs, index_logs = (np.log2(x) - np.log2(total) / 2 for x in (lines, indices))
    count_cutoff = min_count if min_count > 1 else 0
    weight_cutoff = 0 if positive else -np.inf

    def weigh(part: slice) -> Block:
        indptr = counts.indptr[parallel.with_end(part)]
        block = Block.empty(indptr[-1] - indptr[0], dtype, len(indptr) - 1, indptr.dtype)
        totals = _Totals(lines[part], line_logs[part], indices, index_logs, total)
        _core.pmi(indptr, counts.indices, values, totals, (count_cutoff, weight_cutoff), *block)
        return block

    blocks = Blocks(weigh, parallel.ranges(counts.indptr), context, "weighting")
    return sparse.join(blocks, counts.shape, counts.format, dtype, counts.nnz, context.budget)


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
        array = sparse.filtered(array, lambda values: values >= min_count, context)
    values, scores = _buffers(array, context)
    if measure == "log-dice" and provenance.windows:
        if provenance.windows.subsample:
            raise ValueError(
                "log-dice needs the true frequency of each pair; count without subsample"
            )
        of_rows, of_columns = counts_of(matrix.rows), counts_of(matrix.columns)
        if of_rows is None or of_columns is None:
            raise ValueError("log-dice needs the words' frequencies, and these labels have none")
    else:
        of_rows, of_columns = rows.at(matrix.rows), columns.at(matrix.columns)
    total, groups_in_columns = float(rows.total), provenance.words == "rows"
    unseen = Unseen(
        of_rows.astype(np.float64), of_columns.astype(np.float64), total, groups_in_columns
    )
    lines, indices = sparse.oriented(array, unseen.rows, unseen.columns)
    by_row = (array.format == "csr") != groups_in_columns

    def score(part: slice) -> None:
        indptr, totals = array.indptr[parallel.with_end(part)], (lines[part], indices, total)
        _core.association(
            indptr, array.indices, values, totals, by_row, kind, scores, tuning.VECTOR_LEVEL
        )

    context.run(score, parallel.ranges(array.indptr), "scoring")
    weighting = {"scheme": "association", "measure": measure, "min_count": min_count}
    provenance = replace(provenance, weighting=weighting)
    result = sparse.with_values(array, scores)
    return unchecked_matrix(result, *matrix._axes, provenance, unseen=unseen)


def _check_two_groups(groups: Margin) -> None:
    """Refuse term-document counts in which no group has another to be compared with."""
    if np.count_nonzero(groups.sums) >= 2 or not groups.labels:
        return
    name = groups.labels[int(groups.at(groups.labels).argmin())]
    cause = f"{name!r} is empty" if len(groups.labels) > 1 else f"there is only one, {name!r}"
    raise ValueError(f"keywords need words in at least two groups or documents, but {cause}")
