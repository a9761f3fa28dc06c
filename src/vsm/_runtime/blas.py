"""Limits the threads of BLAS, usually to one, while vsm's own threads call it.

BLAS threads busy-wait between calls, and would take the cores from vsm's kernels. The limit applies
to the whole process, so overlapping calls share one limit, and the last to finish lifts it.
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
