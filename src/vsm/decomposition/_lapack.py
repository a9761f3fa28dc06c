"""The dense solver, for small matrices."""

import numpy as np

from vsm._base.arrays import check_fits
from vsm._base.types import Floats
from vsm._runtime import costs, parallel
from vsm.decomposition.operator import Operator, Transposed, times
from vsm.decomposition.problem import Factors, Problem
from vsm.decomposition.stored import StoredMatrix


def solve(problem: Problem, operator: Operator) -> Factors:
    """Return the first k components of a full SVD, computed in float64 on a dense copy."""
    shape = operator.shape
    check_fits("a dense SVD", (4, *shape), np.float64, "use solver='krylov' and a smaller k")
    costs.require_svd(problem.context.budget, costs.dense_svd(shape), shape, problem.k)
    return dense_svd(_dense_copy(operator)).first(problem.k)


def dense_svd(dense: Floats) -> Factors:
    """Return all the components of an array."""
    try:
        u, s, vt = parallel.interruptible(lambda: np.linalg.svd(dense, full_matrices=False))
    except np.linalg.LinAlgError:
        # Divide and conquer fails on rare matrices, on which the slower QR iteration succeeds.
        from scipy.linalg import svd

        u, s, vt = svd(dense, full_matrices=False, lapack_driver="gesvd")
    return Factors(u, s, vt.T)


def _dense_copy(operator: Operator) -> Floats:
    if isinstance(operator, StoredMatrix):
        values = operator.values
        return operator.scaled(
            values if isinstance(values, np.ndarray) else values.toarray(), np.float64
        )
    if operator.shape[0] < operator.shape[1]:
        return _dense_copy(Transposed(operator)).T
    return times(operator, np.eye(operator.shape[1]))
