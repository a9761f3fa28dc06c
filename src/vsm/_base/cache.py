"""Values that are expensive to build, and that several threads may ask for at once."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

_T = TypeVar("_T")


class Cache:
    """Builds each value once. Threads that ask in the meantime wait, and then share it."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._lock = threading.RLock()  # building one value may ask for another

    def get(self, key: Hashable, build: Callable[[], _T]) -> _T:
        """Return the value under a key. If `build` raises, the next call tries again."""
        if key not in self._values:
            with self._lock:
                if key not in self._values:
                    self._values[key] = build()
        return cast(_T, self._values[key])
