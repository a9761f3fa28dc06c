"""The dense solver, for small matrices."""

import numpy as np

from vsm._base.arrays import check_fits
from vsm._base.types import Floats
from vsm._runtime import costs, parallel
from vsm.decomposition.operator import Transposed, times, wide
from vsm.decomposition.problem import Factors, Problem


def solve(problem: Problem) -> Factors:
    """Return the first k components of a full SVD, computed in float64 on a dense copy."""
    operator, shape = wide(problem.operator), problem.operator.shape
    check_fits("a dense SVD", (4, *shape), np.float64, "use solver='krylov' and a smaller k")
    costs.require_svd(problem.context.budget, costs.dense_svd(shape), shape, problem.k)
    tall = times(Transposed(operator), np.eye(min(shape)))
    return dense_svd(tall.T if operator is problem.operator else tall).first(problem.k)


def dense_svd(dense: Floats) -> Factors:
    """Return all the components of an array."""
    try:
        u, s, vt = parallel.interruptible(lambda: np.linalg.svd(dense, full_matrices=False))
    except np.linalg.LinAlgError:
        # Divide and conquer fails on rare matrices, on which the slower QR iteration succeeds.
        from scipy.linalg import svd

        u, s, vt = svd(dense, full_matrices=False, lapack_driver="gesvd")
    return Factors(u, s, vt.T)
