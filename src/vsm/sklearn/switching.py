"""Puts our classes in the place of scikit-learn's, and converts fitted estimators back."""

import copy
import copyreg
import importlib
import multiprocessing
import pkgutil
import sys
from contextlib import suppress
from multiprocessing import spawn
from typing import Any, TypeVar

from sklearn import decomposition
from sklearn.base import BaseEstimator
from sklearn.feature_extraction import text

from vsm.sklearn import host
from vsm.sklearn.transformers import TfidfTransformer, TruncatedSVD
from vsm.sklearn.vectorizers import CountVectorizer, HashingVectorizer, TfidfVectorizer

_Estimator = TypeVar("_Estimator")

_HOMES: dict[type, Any] = {
    CountVectorizer: text,
    HashingVectorizer: text,
    TfidfTransformer: text,
    TfidfVectorizer: text,
    TruncatedSVD: decomposition,
}
_ORIGINALS = {ours: getattr(home, ours.__name__) for ours, home in _HOMES.items()}
_PREPARATION_DATA = spawn.get_preparation_data


def patch() -> None:
    """Make scikit-learn hand out vsm's classes, so that code which is built on it speeds up too.

    This replaces the four classes of ``sklearn.feature_extraction.text``, and
    ``sklearn.decomposition.TruncatedSVD``. Call it before importing the code that uses them: a name
    that has already been imported keeps scikit-learn's class. Worker processes that joblib or
    `multiprocessing` start from now on are patched as well.

    Examples
    --------
    >>> patch()
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> TfidfVectorizer is vsm.sklearn.TfidfVectorizer
    True
    >>> unpatch()
    """
    for ours, theirs in _ORIGINALS.items():
        setattr(_HOMES[ours], ours.__name__, ours)
        copyreg.pickle(theirs, _reduce_original)
    host.DropIn.stand_in_for(_ORIGINALS)
    _inherited_settings()[__name__] = _OnArrival(_patch_worker)
    spawn.get_preparation_data = _preparation_data
    _register_with_skl2onnx()


def unpatch() -> None:
    """Undo `patch`. Estimators that were made in the meantime keep their classes.

    Examples
    --------
    >>> patch()
    >>> unpatch()
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> TfidfVectorizer is vsm.sklearn.TfidfVectorizer
    False
    """
    for ours, theirs in _ORIGINALS.items():
        setattr(_HOMES[ours], ours.__name__, theirs)
        copyreg.dispatch_table.pop(theirs, None)
    host.DropIn.stand_in_for({})
    _inherited_settings().pop(__name__, None)
    spawn.get_preparation_data = _PREPARATION_DATA
    _register_with_skl2onnx()


def _register_with_skl2onnx() -> None:
    """Give both classes of each pair one converter. skl2onnx knows only the one it imported."""
    if module := sys.modules.get("skl2onnx._supported_operators"):
        names = module.sklearn_operator_name_map
        for ours, theirs in _ORIGINALS.items():
            if name := names.get(ours) or names.get(theirs):
                names[ours] = names[theirs] = name


def _inherited_settings() -> dict[str, Any]:
    """Return the dict that `multiprocessing` and joblib pickle into each new process."""
    return getattr(multiprocessing.current_process(), "_config", {})


def _preparation_data(name: str) -> dict[str, Any]:
    """Return what a spawned process unpickles first, before it imports the main script."""
    data = _PREPARATION_DATA(name)
    find_vsm = _OnArrival(spawn.prepare, {"sys_path": data["sys_path"]})
    return {**data, __name__: [find_vsm, _OnArrival(_patch_worker)]}


class _OnArrival:
    """Calls a function in the process that unpickles it."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self.call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self.call


def _patch_worker() -> _OnArrival:
    patch()
    return _OnArrival(_patch_worker)


class _ByName(_OnArrival):
    """Calls one of scikit-learn's classes, and is pickled as the name of that class.

    Pickle refuses a class whose name leads to another object, which is the case after `patch`.
    """

    def __init__(self, original: type) -> None:
        super().__init__(pkgutil.resolve_name, f"{original.__module__}:{original.__name__}")
        self.original = original

    def __call__(self) -> Any:
        return self.original()


def _reduce_original(estimator: Any) -> tuple[Any, ...]:
    return _ByName(type(estimator)), (), estimator.__getstate__()


def to_sklearn(estimator: _Estimator) -> _Estimator:
    """Return a copy of an estimator that is made of scikit-learn's own classes.

    The copy keeps what was fitted. It can be served without vsm, and it suits tools that look at
    the exact class, such as skl2onnx.

    Parameters
    ----------
    estimator : estimator
        One of vsm's, or any estimator that holds some, such as a Pipeline or a GridSearchCV.

    Raises
    ------
    TypeError
        If it holds a class that scikit-learn lacks, or a subclass of one of vsm's classes.

    Examples
    --------
    >>> plain = to_sklearn(TfidfVectorizer().fit(["cherry pie"]))
    >>> type(plain).__module__, plain.vocabulary_
    ('sklearn.feature_extraction.text', {'cherry': 0, 'pie': 1})
    """
    if __name__ in _inherited_settings():  # skl2onnx, if imported later, would know only ours
        with suppress(ImportError):
            importlib.import_module("skl2onnx")
        _register_with_skl2onnx()
    copies: dict[int, Any] = {}  # deepcopy records here every object that it makes, at any depth
    result = copy.deepcopy(estimator, copies)
    for part in copies.values():
        kind = type(part)
        if kind in _ORIGINALS:
            if "_terms" in vars(part):  # scikit-learn's vectorizers hold only the dict.
                vars(part).setdefault("vocabulary_", part._learned())
                del part._terms
            part.__class__ = _ORIGINALS[kind]
        elif issubclass(kind, BaseEstimator) and any(
            base.__module__.startswith("vsm.") for base in kind.__mro__
        ):
            raise TypeError(
                f"{kind.__name__} needs vsm, because scikit-learn has no such class; to_sklearn "
                f"converts only {', '.join(ours.__name__ for ours in _ORIGINALS)}"
            )
    return result
