"""Values that are built on first use, and that several threads may ask for at once.

A process may fork while another of its threads is building one. The child lacks that thread, so it
must not wait for it.
"""

import os
import threading
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

_T = TypeVar("_T")


class ProcessLock:
    """Provides a reentrant lock for each process, so that a forked child finds its own free."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def get(self) -> threading.RLock:
        """Return this process's lock."""
        return self._locks.setdefault(os.getpid(), threading.RLock())


class Cache:
    """Builds each value once. Threads that ask in the meantime wait, and then share it."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._lock = ProcessLock()  # building one value may ask for another

    def get(self, key: Hashable, build: Callable[[], _T]) -> _T:
        """Return the value under a key. If `build` raises, the next call tries again."""
        if key not in self._values:
            with self._lock.get():
                if key not in self._values:
                    self._values[key] = build()
        return cast(_T, self._values[key])


class lazy(Generic[_T]):
    """Like `functools.cached_property`, which before Python 3.12 has one lock for a whole class.

    This has none. If two threads both compute the value, they both get the one that was first.
    """

    def __init__(self, build: Callable[[Any], _T]) -> None:
        self._build, self.__doc__ = build, build.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> _T:
        if instance is None:
            return cast(_T, self)
        return cast(_T, vars(instance).setdefault(self._build.__name__, self._build(instance)))

    if TYPE_CHECKING:  # without a __set__, a value in the instance takes precedence

        def __set__(self, instance: object, value: _T) -> None: ...
