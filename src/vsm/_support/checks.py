"""Checks on arguments. A wrong type is a TypeError, and a wrong value a ValueError."""

import inspect
import math
import numbers
import warnings
from collections.abc import Callable, Collection
from typing import TypeVar

import numpy as np

from vsm._support.types import Json

_T = TypeVar("_T")


def integer(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> int:
    """Return a whole number that lies within inclusive bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    _within(name, int(value), least, most)
    return int(value)


def real(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    """Return a finite number that lies within inclusive bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}")
    _within(name, float(value), least, most)
    return float(value)


def positive(name: str, value: object, most: float = math.inf) -> float:
    """Return a finite number above zero."""
    number = real(name, value, most=most)
    if number <= 0:
        raise ValueError(f"{name} must be above 0, not {value}")
    return number


def _within(name: str, value: float, least: float, most: float) -> None:
    if value < least:
        raise ValueError(f"{name} must be at least {least:,}, not {value:,}")
    if value > most:
        raise ValueError(f"{name} must be at most {most:,}, not {value:,}")


def seed(value: object) -> int:
    """Return a seed for a random generator."""
    return integer("seed", value, 0, 2**64 - 1)


def flag(name: str, value: object) -> bool:
    """Return True or False. Other types are refused, because a string such as "no" is true."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {type(value).__name__}")
    return bool(value)


def choice(name: str, value: object, options: Collection[str]) -> str:
    """Return a string that is one of the options."""
    if isinstance(value, str) and value in options:
        return value
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")


def instance(name: str, value: object, kind: type[_T], advice: str = "") -> _T:
    """Return a value that is an instance of a class."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}{advice}")
    return value


def with_defaults(options: Json, *functions: Callable[..., object]) -> Json:
    """Return a value for each optional parameter of some functions. Refuse any other option."""
    defaults = {
        name: parameter.default
        for function in functions
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is not parameter.empty
    }
    if unknown := options.keys() - defaults.keys():
        raise TypeError(f"there is no option {min(unknown)!r}; there are {', '.join(defaults)}")
    return defaults | options


def warn(message: str) -> None:
    """Give a UserWarning that points at the nearest caller outside vsm."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "vsm":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
