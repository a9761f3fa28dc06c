"""TruncatedSVD."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn import decomposition as theirs
from sklearn.utils import check_random_state
from sklearn.utils.sparsefuncs import mean_variance_axis
from sklearn.utils.validation import validate_data

from vsm._base.types import Array
from vsm.decomposition import truncated as decomposition
from vsm.decomposition.solvers import Factors
from vsm.matrix import table as _table
from vsm.sklearn import _host

# What tol=0 stands for. ARPACK promises all digits, and the randomized solver none.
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
        table = _table.as_table(X, "X").transposed()  # scikit-learn takes its signs from V
        problem = decomposition.problem_of(table, tol, seed, _host.context())
        factors: Factors = decomposition.solve(problem, min(self.n_components, *X.shape), "auto")
        d = decomposition.finish(problem, factors, table)
        self.components_, self.singular_values_ = np.array(d.u.T), np.array(d.s)
        # The long side was computed from the short one, so for tall X this is exactly X V.
        rows: Array = d.vt.T * d.s if X.shape[0] >= X.shape[1] else X @ self.components_.T

        total = mean_variance_axis(X, axis=0)[1] if scipy.sparse.issparse(X) else X.var(axis=0)
        self.explained_variance_ = rows.var(axis=0)
        self.explained_variance_ratio_ = self.explained_variance_ / total.sum()
        return rows
