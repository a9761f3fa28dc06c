"""TruncatedSVD."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn import decomposition as theirs
from sklearn.utils import check_random_state
from sklearn.utils.sparsefuncs import mean_variance_axis
from sklearn.utils.validation import validate_data

from vsm._base.arrays import is_mapped
from vsm._base.types import Array
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm._sparse import arrays as sparse_arrays
from vsm.decomposition.operator import Transposed, times
from vsm.decomposition.solvers import decompose
from vsm.decomposition.stored import as_operator
from vsm.sklearn import _host

# The accuracy for tol=0. scikit-learn's ARPACK then aims at full precision, and its randomized
# solver promises no particular accuracy.
_TOLERANCES = {"randomized": 1e-3, "arpack": 1e-10}


class TruncatedSVD(_host.DropIn, theirs.TruncatedSVD):  # type: ignore[misc]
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
        _host.check_parameters(super().fit_transform)
        options = {"accept_sparse": ["csr", "csc"], "dtype": [np.float64, np.float32]}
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
    sides = sparse_arrays.oriented(X, *X.shape)
    sparse_arrays.check_structure(X.indptr, X.indices, len(X.data), *sides)
    cells = [
        np.require(part[: X.indptr[-1]], requirements=["C", "A"]) for part in (X.data, X.indices)
    ]
    if is_mapped(X.data) or not cells[0].all():
        return sparse_arrays.transposed(sparse_arrays.canonical(X, X.dtype))
    indptr, layout = X.indptr.copy(), "csc" if X.format == "csr" else "csr"
    return sparse_arrays.assemble(cells[0], cells[1], indptr, X.shape[::-1], layout)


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
