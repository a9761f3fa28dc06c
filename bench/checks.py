"""Small summaries of results, and the checks that two contenders computed the same thing."""

from hashlib import sha256
from typing import Any

import numpy as np
import scipy.sparse

SVD_TOLERANCE = 1e-3
INEXACT = "not within 0.1%"


def digest(content: str | bytes) -> str:
    return sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def sketch(matrix: Any) -> tuple:
    """Summarise a sparse matrix by its shape and its products with two random vectors."""
    matrix = scipy.sparse.csr_array(matrix)
    left, right = (
        np.random.default_rng(0).integers(1, 1000, n).astype(float) for n in matrix.shape
    )
    return matrix.shape, matrix @ right, left @ matrix


def assert_close(ours: tuple, theirs: tuple, rtol: float = 1e-9) -> None:
    """Compare two summaries item by item. Arrays must be close, and anything else equal."""
    for a, b in zip(ours, theirs, strict=True):
        if isinstance(a, np.ndarray):
            np.testing.assert_allclose(a, b, rtol=rtol, atol=1e-9)
        elif a != b:
            raise AssertionError(f"the results differ: {a!r:.80} and {b!r:.80}")


def singular_value_error(exact: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> str:
    """Describe the largest relative error of `theirs`. Only a peer may miss the tolerance."""
    our_error, error = (np.abs(values / exact - 1).max() for values in (ours, theirs))
    if not our_error <= SVD_TOLERANCE:
        raise AssertionError(f"vsm's singular values have an error of {our_error:.1e}")
    return f"error {error:.1e}" + ("" if error <= SVD_TOLERANCE else f", {INEXACT}")
