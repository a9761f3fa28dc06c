"""What the adapters need from scikit-learn, SciPy and joblib."""

import abc
import logging
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, ClassVar, NoReturn

import numpy as np
import scipy.sparse
import sklearn
from sklearn.exceptions import InconsistentVersionWarning

from vsm._support import tuning
from vsm._support.sparse import narrowed
from vsm._support.types import Array, Sparse

_LOG = logging.getLogger("vsm.sklearn")


class Versioned:
    """Records scikit-learn's version in a pickle, which it does only for classes of its own."""

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "_sklearn_version": sklearn.__version__}
        # scikit-learn notes the address of the stop words when it first uses them. That means
        # nothing in another process, and it would change the estimator's `joblib.hash`.
        state.pop("_stop_words_id", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        version = vars(self).pop("_sklearn_version", sklearn.__version__)
        if version != sklearn.__version__:
            warning = InconsistentVersionWarning(
                estimator_name=type(self).__name__,
                current_sklearn_version=sklearn.__version__,
                original_sklearn_version=version,
            )
            warnings.warn(warning, stacklevel=2)


class DropIn(Versioned, metaclass=abc.ABCMeta):
    """A class that `patch` puts in the place of one of scikit-learn's.

    While it is there, instances of scikit-learn's class count as instances of this one. So an
    estimator that was made before the patch still passes ``isinstance``.
    """

    _originals: ClassVar[dict[type, type]] = {}

    @staticmethod
    def stand_in_for(originals: dict[type, type]) -> None:
        """Set the class that each of ours now replaces."""
        changed, DropIn._originals = [*DropIn._originals, *originals], originals
        for ours in changed:
            ours._abc_caches_clear()  # type: ignore[attr-defined]

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        return DropIn._originals.get(cls) in other.__mro__ or NotImplemented


def overridden(estimator: Any, names: tuple[str, ...]) -> str | None:
    """Return the first of these attributes that a subclass or the object itself has replaced."""
    attributes, inherited = vars(estimator), _added_by_subclasses(estimator.__class__)
    for name in names:
        if name in attributes or (inherited and any(name in added for added in inherited)):
            return name
    return None


@lru_cache(maxsize=64)
def _added_by_subclasses(kind: type) -> list[Mapping[str, Any]]:
    """Return live views of the attributes of every base class that is a user's own."""
    ours = next(base for base in kind.__mro__ if base.__module__ == "vsm.sklearn").__mro__
    return [vars(base) for base in kind.__mro__ if base not in ours]


def log_python(estimator: Any, cause: str) -> None:
    """Log the setting that keeps this call from running in native code."""
    _LOG.info("%s runs in Python because of %s", type(estimator).__name__, cause)


class _Reached(Exception):
    pass


class _Tripwire:
    """Data that raises as soon as it is read."""

    def __iter__(self) -> NoReturn:
        raise _Reached

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        raise _Reached


def check_parameters(fit: Callable[[Any], object]) -> None:
    """Run scikit-learn's own fit up to the point where it reads the data.

    The errors and warnings about parameters are then those of the version that is installed.
    """
    with suppress(_Reached):
        fit(_Tripwire())


def csr_class() -> Any:
    """Return the class of sparse results that scikit-learn is configured to use."""
    wants_array = sklearn.get_config().get("sparse_interface") == "sparray"
    return scipy.sparse.csr_array if wants_array else scipy.sparse.csr_matrix


@cache
def _blank(kind: Any) -> dict[str, Any]:
    return dict(vars(kind((1, 1))))


def matrix(values: Array, indices: Array, indptr: Array, width: int) -> Sparse:
    """Wrap CSR arrays, whose indices have 32 bits and are sorted, in the configured class."""
    kind, shape = csr_class(), (len(indptr) - 1, width)
    if shape[0] > 1000 or len(values) > tuning.MAX_INT32 or values.dtype.char not in "dfilq":
        return kind(narrowed(values, indices, indptr, width), shape)
    # For a few texts, the checks in SciPy's constructor would take longer than all the counting.
    result = kind.__new__(kind)
    vars(result).update(_blank(kind), _shape=shape)
    result.data, result.indices, result.indptr = values, indices, indptr.astype(np.int32)
    return result
