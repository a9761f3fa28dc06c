"""Keeps BLAS to one thread while ours call it.

Its own threads spin between calls and would take the cores from our kernels. The setting is the
whole process's, so overlapping calls share one limit, and the last to finish lifts it.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own, which must be found too

    return ThreadpoolController()


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Let BLAS use this many threads, unless a call in progress has already set a limit."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=count, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
