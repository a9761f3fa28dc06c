"""Transformers from counts to weights."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.feature_extraction.text import TfidfTransformer as TheirTfidfTransformer
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from vsm import _core
from vsm._base.types import Array, Sparse
from vsm._core import Frequency
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.counting.terms import CsrArrays
from vsm.matrix.labelled import Matrix, margins_of
from vsm.sklearn import _host
from vsm.sklearn._host import Estimator
from vsm.weighting import counts as _counts
from vsm.weighting import formulas
from vsm.weighting.documents import bm25
from vsm.weighting.mutual_information import log_ratios, ppmi
from vsm.weighting.statistics import Statistics

_FLOATS = [np.float64, np.float32]
_POWERS = {None: 0, "l1": 1, "l2": 2}


class TfidfTransformer(_host.DropIn, TheirTfidfTransformer, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """scikit-learn's TfidfTransformer, with the same parameters and results, on all cores.

    By default a weight is count × (ln((1 + N) / (1 + df)) + 1), and each row has length 1.

    Examples
    --------
    >>> TfidfTransformer().fit_transform([[3, 4]]).toarray().round(2).tolist()
    [[0.6, 0.8]]
    """

    idf_: Array

    def _fit_checked(self, counts: Sparse) -> "TfidfTransformer":
        """Fit on counts that a vectorizer has just made."""
        if not counts.shape[0]:
            return self.fit(counts)  # type: ignore[no-any-return]
        n_documents, self.n_features_in_ = counts.shape
        if self.use_idf:
            dtype = counts.dtype if counts.dtype in _FLOATS else np.dtype(np.float64)
            df = _counts.document_frequencies(counts.indices, counts.shape[1], Context.of())
            self.idf_ = formulas.sklearn_idf(df, n_documents, int(self.smooth_idf), dtype.type)
        return self

    def transform(self, X: Any, copy: bool = True) -> Sparse:
        """Return the weights. With ``copy=False``, a float CSR matrix is overwritten."""
        check_is_fitted(self)
        counts = validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, copy=copy, reset=False)
        if not scipy.sparse.issparse(counts):
            counts = _host.csr_class()(counts)
        _sparse.check_structure(counts.indptr, counts.indices, len(counts.data), *counts.shape)
        parts = counts.data, counts.indices, counts.indptr
        usual = all(part.flags.carray for part in parts) and parts[1].dtype == parts[2].dtype
        is_positive = counts.data.min(initial=1) > 0
        if not (usual and is_positive and isinstance(counts, _host.csr_class())):
            return self._in_scikit_learn(counts)
        return self._transform_checked(counts)

    def _in_scikit_learn(self, counts: Sparse) -> Sparse:
        """Let scikit-learn handle unusual input, so that its result or error is the same."""
        plain = TheirTfidfTransformer(**self.get_params())
        for name in vars(self).keys() & {"idf_", "n_features_in_"}:
            setattr(plain, name, getattr(self, name))
        return plain.transform(counts, copy=not counts.data.flags.writeable)

    def _transform_checked(self, counts: Sparse) -> Sparse:
        """Overwrite valid CSR counts, which are all above 0, with their weights."""
        n_documents, width = counts.shape
        idf = np.asarray(self.idf_) if "idf_" in vars(self) else None
        is_idf_usual = idf is None or (idf.shape == (width,) and idf.flags.c_contiguous)
        if not n_documents or not is_idf_usual:
            return self._in_scikit_learn(counts)
        if counts.dtype.char not in "df":
            counts.data = counts.data.astype(np.float64)
            if counts.data.min(initial=1) <= 0:  # The counts overflowed a narrow integer type.
                return self._in_scikit_learn(counts)
        if idf is not None and idf.dtype.char not in "df":
            idf = idf.astype(np.float64)
        if idf is not None and not self.smooth_idf and not np.isfinite(idf[counts.indices]).all():
            return self._in_scikit_learn(counts)
        weigh(
            CsrArrays(counts.data, counts.indices, counts.indptr), idf, self.sublinear_tf, self.norm
        )
        return counts


def weigh(rows: CsrArrays, idf: Array | None, sublinear: bool, norm: str | None) -> None:
    """Overwrite float counts with their tf-idf weights, scaled to this norm."""
    values, indices, indptr = rows
    frequency, power = Frequency.SUBLINEAR if sublinear else Frequency.NATURAL, _POWERS[norm]
    if idf is not None and idf.dtype.char == "f":
        if len(indices) < len(idf):  # It is cheaper to convert only the values that are used.
            idf, indices = idf[indices], np.arange(len(indices), dtype=indices.dtype)
        idf = idf.astype(np.float64)

    def weigh_range(bounds: Array) -> None:
        _core.tfidf(bounds, indices, values, frequency, idf, power, values)

    if len(values) <= tuning.GRAIN:
        weigh_range(indptr)
    else:
        ranges = [indptr[parallel.with_end(lines)] for lines in parallel.ranges(indptr)]
        Context.of().run(weigh_range, ranges)


class _Weighting(OneToOneFeatureMixin, TransformerMixin, Estimator, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """What the transformers of non-negative counts share."""

    def _counts(self, X: Any, reset: bool) -> Matrix:
        if not reset:
            check_is_fitted(self)
        counts = validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, reset=reset)
        check_non_negative(counts, type(self).__name__)
        return Matrix(counts)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Bm25Transformer(_Weighting, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Weight document-term counts by BM25, with the statistics of the training documents.

    A weight is ln(1 + (N − df + 0.5) / (df + 0.5)) × count / (count + k1 (1 − b + b × length /
    mean length)).

    Parameters
    ----------
    k1, b : float
        As in `vsm.bm25`.

    Attributes
    ----------
    statistics_ : vsm.Statistics
        N, df and the mean length.

    Examples
    --------
    >>> Bm25Transformer().fit_transform([[1, 0], [0, 1]]).toarray().round(3).tolist()
    [[0.277, 0.0], [0.0, 0.277]]
    """

    def __init__(self, *, k1: float = 1.5, b: float = 0.75) -> None:
        self.k1, self.b = k1, b

    def fit(self, X: Any, y: Any = None) -> "Bm25Transformer":
        """Learn the statistics of counts that have a row for each document."""
        bm25([[1]], k1=self.k1, b=self.b, words="columns")  # checks the parameters
        counts, n_jobs = self._counts(X, reset=True), Context.of().threads
        self.statistics_ = Statistics.of(counts, words="columns", n_jobs=n_jobs)
        return self

    def transform(self, X: Any) -> Sparse:
        """Return the weights."""
        counts = self._counts(X, reset=False)
        options: dict[str, Any] = {"k1": self.k1, "b": self.b, "statistics": self.statistics_}
        weights = bm25(counts, words="columns", n_jobs=Context.of().threads, **options)
        return _host.csr_class()(weights.values, copy=True)


class PpmiTransformer(_Weighting, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Weight counts by PPMI, with the columns' probabilities taken from the training rows.

    A weight is max(log2(P(c | row) / Pα(c)) − log2(shift), 0). On the training rows that is
    `vsm.ppmi`. A column that was empty in training stays empty.

    Parameters
    ----------
    alpha, shift : float
        As in `vsm.ppmi`.

    Attributes
    ----------
    column_totals_ : ndarray
        The sums of the training columns.

    Examples
    --------
    >>> PpmiTransformer().fit_transform([[1, 0], [0, 1]]).toarray().tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """

    def __init__(self, *, alpha: float = 1.0, shift: float = 1.0) -> None:
        self.alpha, self.shift = alpha, shift

    def fit(self, X: Any, y: Any = None) -> "PpmiTransformer":
        """Learn the columns' totals."""
        ppmi([[1]], alpha=self.alpha, shift=self.shift)  # checks the parameters
        _, columns = margins_of(self._counts(X, reset=True), Context.of())
        self.column_totals_ = np.array(columns.sums)
        return self

    def transform(self, X: Any) -> Sparse:
        """Return the weights."""
        context = Context.of()
        counts = _counts.as_counts(self._counts(X, reset=False), context)
        seen = self.column_totals_ > 0
        smoothed = np.where(seen, formulas.smoothed_totals(self.column_totals_, self.alpha), np.inf)
        rows, total = margins_of(counts, context)[0].sums, (smoothed[seen].sum() or 1) / self.shift
        weights = log_ratios(counts.values, rows, smoothed, total, 0, True, context)
        return _host.csr_class()(weights, copy=True)
