"""What the adapters take from scikit-learn and joblib, through their public faces alone."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import scipy.sparse
import sklearn

from vsm._base.types import Array, Sparse
from vsm._runtime.context import Context, thread_count

_BLANKS: dict[tuple[type, int], dict[str, Any]] = {}


class _Reached(Exception):
    pass


class _Tripwire:
    """Data that stops whoever starts to read it."""

    def __iter__(self) -> NoReturn:
        raise _Reached

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        raise _Reached


def check_parameters(fit: Callable[[Any], object]) -> None:
    """Run scikit-learn's own fit up to where it reads the data.

    So the errors and warnings for parameters are its own, in whichever version is installed.
    """
    with suppress(_Reached):
        fit(_Tripwire())


def context() -> Context:
    """Use all cores, or in a worker of joblib the share that it announces in OMP_NUM_THREADS."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return Context.of(
        min(thread_count(None), int(limit)) if limit.isdecimal() and int(limit) else None
    )


def csr_class() -> Any:
    """Return the class of sparse results that scikit-learn is set to."""
    wants_array = sklearn.get_config().get("sparse_interface") == "sparray"
    return scipy.sparse.csr_array if wants_array else scipy.sparse.csr_matrix


def one_row(values: Array, indices: Array, indptr: Array, width: int) -> Sparse:
    """Return a matrix of one row. SciPy's constructor would take longer than all the counting."""
    kind = csr_class()
    blank = _BLANKS.get((kind, width))
    if blank is None:
        if len(_BLANKS) > 64:
            _BLANKS.clear()
        blank = _BLANKS[kind, width] = vars(kind((1, width)))
    matrix = kind.__new__(kind)
    vars(matrix).update(blank)
    matrix.data, matrix.indices, matrix.indptr = values, indices, indptr
    return matrix
