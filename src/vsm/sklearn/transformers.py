"""The estimators that weight counts, decompose them, or embed texts."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import scipy.sparse
from sklearn import base, decomposition
from sklearn.feature_extraction.text import TfidfTransformer as TheirTfidfTransformer
from sklearn.utils import check_random_state
from sklearn.utils.sparsefuncs import mean_variance_axis
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from vsm import _core, _legacy, weighting
from vsm._core import Frequency
from vsm._support import checks, parallel, sparse, tuning
from vsm._support.arrays import is_mapped
from vsm._support.parallel import Context
from vsm._support.types import Array, Json, Sparse, Splitter
from vsm.decomposition.operators import Transposed, as_operator, times
from vsm.decomposition.solvers import decompose
from vsm.embedding import embed
from vsm.matrix import Matrix, margins_of
from vsm.sklearn import host
from vsm.text import reading
from vsm.vectors.labelled import Vectors
from vsm.weighting import Statistics, bm25, log_ratios, ppmi

_FLOATS = [np.float64, np.float32]
_POWERS = {None: 0, "l1": 1, "l2": 2}
# TruncatedSVD's accuracy for tol=0. scikit-learn's ARPACK then aims at full precision, and its
# randomized solver promises no particular accuracy.
_TOLERANCES = {"randomized": 1e-3, "arpack": 1e-10}


class TfidfTransformer(host.DropIn, TheirTfidfTransformer, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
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
            df = weighting.document_frequencies(counts.indices, counts.shape[1], Context.of())
            self.idf_ = weighting.sklearn_idf(df, n_documents, int(self.smooth_idf), dtype.type)
        return self

    def transform(self, X: Any, copy: bool = True) -> Sparse:
        """Return the weights. With ``copy=False``, a float CSR matrix is overwritten."""
        check_is_fitted(self)
        counts = validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, copy=copy, reset=False)
        if not scipy.sparse.issparse(counts):
            counts = host.csr_class()(counts)
        sparse.check_structure(counts.indptr, counts.indices, len(counts.data), *counts.shape)
        parts = counts.data, counts.indices, counts.indptr
        usual = all(part.flags.carray for part in parts) and parts[1].dtype == parts[2].dtype
        usual = usual and isinstance(counts, host.csr_class()) and counts.data.min(initial=1) > 0
        if usual and self._try_to_weigh(counts):
            return counts
        # scikit-learn handles unusual input, so that its result or error is the same.
        return super().transform(X, copy=copy or not counts.data.flags.writeable)

    def _try_to_weigh(self, counts: Sparse) -> bool:
        """Overwrite valid CSR counts with their weights. Return False if the kernel cannot."""
        idf = np.asarray(self.idf_) if "idf_" in vars(self) else None
        if not counts.shape[0] or (idf is not None and idf.shape != counts.shape[1:]):
            return False
        if idf is not None and not self.smooth_idf and not np.isfinite(idf[counts.indices]).all():
            return False
        if counts.dtype.char not in "df":
            counts.data = counts.data.astype(np.float64)
            if counts.data.min(initial=1) <= 0:  # The counts overflowed a narrow integer type.
                return False
        weigh(counts, idf, self.sublinear_tf, self.norm)
        return True


def weigh(counts: Sparse, idf: Array | None, sublinear: bool, norm: str | None) -> None:
    """Overwrite float counts with their tf-idf weights, scaled to this norm."""
    values, indices, indptr = counts.data, counts.indices, counts.indptr
    frequency, power = Frequency.SUBLINEAR if sublinear else Frequency.NATURAL, _POWERS[norm]
    if idf is not None and (idf.dtype != np.float64 or not idf.flags.c_contiguous):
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


class _Transformer(host.Versioned, base.TransformerMixin, base.BaseEstimator):  # type: ignore[misc]
    """The base of the transformers that scikit-learn lacks."""


class _Weighting(base.OneToOneFeatureMixin, _Transformer, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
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
        return host.csr_class()(weights.values, copy=True)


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
        counts = weighting.as_counts(self._counts(X, reset=False), context)
        seen = self.column_totals_ > 0
        smoothed = np.where(
            seen, weighting.smoothed_totals(self.column_totals_, self.alpha), np.inf
        )
        rows, total = margins_of(counts, context)[0].sums, (smoothed[seen].sum() or 1) / self.shift
        weights = log_ratios(counts.values, rows, smoothed, total, 0, True, context)
        return host.csr_class()(weights, copy=True)


class TruncatedSVD(host.DropIn, decomposition.TruncatedSVD):  # type: ignore[misc]
    """scikit-learn's TruncatedSVD on `vsm.svd`: X ≈ U S Vᵀ, and a row x becomes x V.

    Each singular value is within `tol`. If that is 0, they are within 1e-3, or with
    ``algorithm="arpack"`` within 1e-10. The randomized solver's own parameters have no effect.

    Examples
    --------
    >>> TruncatedSVD(1).fit_transform([[3, 0], [0, 4]]).tolist()
    [[0.0], [4.0]]
    """

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Learn the components, and return the rows in their space."""
        host.check_parameters(super().fit_transform)
        options = {"accept_sparse": ["csr", "csc"], "dtype": _FLOATS}
        X = validate_data(self, X, ensure_min_features=2, **options)
        if self.algorithm == "arpack" and self.n_components >= min(X.shape):
            raise ValueError(f"algorithm='arpack' needs n_components below {min(X.shape)}")
        if self.n_components > X.shape[1]:
            raise ValueError(
                f"n_components({self.n_components}) must be <= n_features({X.shape[1]})."
            )

        tol = min(self.tol, 0.5) or _TOLERANCES[self.algorithm]
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        context = Context.of()
        # scikit-learn chooses the signs by V, and `decompose` by U, so the transpose is decomposed.
        operator = as_operator(_transposed(X), context)
        v, s, rows = decompose(operator, self.n_components, context, tol=tol, seed=seed)
        self.components_, self.singular_values_ = v.T, s
        # The solvers compute the longer side's vectors from the shorter side's. So for a tall X,
        # U S equals X V already.
        factors = s
        if X.shape[0] < X.shape[1]:
            rows, factors = times(Transposed(operator), v), np.full(len(s), 1 / operator.scale)
        self.explained_variance_ = _scale_and_measure(rows, factors, context)

        total = mean_variance_axis(X, axis=0)[1] if scipy.sparse.issparse(X) else X.var(axis=0)
        self.explained_variance_ratio_ = self.explained_variance_ / total.sum()
        return rows


def _transposed(X: Any) -> Any:
    """Return the transpose of validated input, without a copy where that is safe.

    The products need neither sorted nor distinct indices, except on a memory-mapped array.
    """
    if not scipy.sparse.issparse(X):
        return np.require(X, requirements="A").T
    sides = sparse.oriented(X, *X.shape)
    sparse.check_structure(X.indptr, X.indices, len(X.data), *sides)
    cells = [
        np.require(part[: X.indptr[-1]], requirements=["C", "A"]) for part in (X.data, X.indices)
    ]
    if is_mapped(X.data) or not cells[0].all():
        return sparse.transposed(sparse.canonical(X, X.dtype))
    indptr, layout = X.indptr.copy(), "csc" if X.format == "csr" else "csr"
    return sparse.assemble(cells[0], cells[1], indptr, X.shape[::-1], layout)


def _scale_and_measure(rows: Array, factors: Array, context: Context) -> Array:
    """Multiply each column by its factor in place, and return the variances of the columns."""

    def moments(span: slice) -> tuple[int, Array, Array]:
        part = rows[span]
        part *= factors
        return len(part), part.mean(axis=0, dtype=np.float64), part.var(axis=0, dtype=np.float64)

    spans = parallel.spans(len(rows), tuning.GRAIN // 4 // rows.shape[1] + 1)
    sizes, means, variances = map(np.array, zip(*context.map(moments, spans), strict=True))
    between = np.square(means - np.average(means, axis=0, weights=sizes))
    return np.asarray(np.average(variances + between, axis=0, weights=sizes), rows.dtype)


class EmbeddingVectorizer(base.ClassNamePrefixFeaturesOutMixin, _Transformer):  # type: ignore[misc]
    """Give each text the dense float32 row of `vsm.Vectors.encode`.

    Parameters
    ----------
    dim, tokenizer, window, min_count
        As in `vsm.embed`, which `fit` calls. A small vocabulary gives fewer dimensions.
    random_state : int, RandomState or None
        Sets the seed.
    vectors : vsm.Vectors, optional
        Trained vectors. `fit` then learns nothing, and of the other parameters only `tokenizer`
        applies, in place of the vectors' own.

    Attributes
    ----------
    vectors_ : vsm.Vectors
        The words' vectors.

    Examples
    --------
    >>> texts = ["sweet cherry pie", "sweet plum pie", "big data sets"]
    >>> EmbeddingVectorizer(2, min_count=1).fit_transform(texts).shape
    (3, 2)
    """

    vectors: Vectors | None = None

    def __init__(
        self,
        dim: int = 300,
        *,
        tokenizer: Splitter | None = None,
        window: int | None = None,
        min_count: int = 5,
        random_state: Any = 0,
        vectors: Vectors | None = None,
    ) -> None:
        self.dim, self.tokenizer, self.window = dim, tokenizer, window
        self.min_count, self.random_state, self.vectors = min_count, random_state, vectors

    def fit(self, X: Iterable[str], y: Any = None) -> "EmbeddingVectorizer":
        """Learn the word vectors, unless they were given."""
        self.__dict__.pop("statistics_", None)  # which marks a fit of an earlier release
        if self.vectors is None:
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            options: Json = {"tokenizer": self.tokenizer, "window": self.window, "seed": seed}
            self.vectors_ = embed(X, self.dim, min_count=self.min_count, **options)
        else:
            self.vectors_ = checks.instance("vectors", self.vectors, Vectors)
        self._n_features_out = self.vectors_.values.shape[1]
        return self

    def fit_transform(self, X: Iterable[str], y: Any = None) -> Array:
        """Learn the word vectors, and return the rows of the same texts."""
        texts = list(X) if isinstance(X, Iterator) else X
        return self.fit(texts).transform(texts)

    def transform(self, X: Iterable[str]) -> Array:
        """Return a row for each text."""
        check_is_fitted(self)
        if "statistics_" in vars(self):
            return _legacy.embedding_rows(self, X)
        if self.tokenizer is None:
            return self.vectors_.encode(X)
        return self.vectors_.encode(
            reading.split(reading.iterate(X, "texts", "[text]"), self.tokenizer)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
