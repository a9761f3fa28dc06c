"""Lowers the threads of BLAS, usually to one, while vsm's own threads call it.

BLAS threads busy-wait between calls, and would take the cores from vsm's kernels. Most libraries
have one limit for the process, so calls that overlap are counted, and the last one puts it back.
MKL, and OpenBLAS built with OpenMP, have a limit for each thread, which each call puts back itself.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any, TypeAlias

from threadpoolctl import ThreadpoolController

from vsm._base.cache import ProcessLock

_Limits: TypeAlias = dict[Any, int]  # the threads of each of threadpoolctl's library controllers

_lock = ProcessLock()
_calls: set[object] = set()  # those in progress
_process_limits: _Limits = {}  # as they were before those calls


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Let BLAS use at most this many threads. Import scipy.linalg first, if the block uses it."""
    call, thread_limits = object(), _limits(per_thread=True)
    try:
        with _lock.get():
            _calls.add(call)
            process_limits = _limits(per_thread=False)
            _process_limits.update(process_limits | _process_limits)
            _set(
                {library: min(n, count) for library, n in (process_limits | thread_limits).items()}
            )
        yield
    finally:
        with _lock.get():
            _set(thread_limits)
            _end({call})


def inheritance() -> Callable[[], None]:
    """Return a function that gives a new thread the calling thread's limits."""
    # Looking for the libraries takes milliseconds, which work without BLAS should not pay.
    return partial(_set, _limits(per_thread=True) if _calls else {})


def _end(calls: set[object]) -> None:
    _calls.difference_update(calls)
    if not _calls:
        # Loading SciPy gives a library a second controller, so the oldest limit is set last.
        _set(dict(reversed(_process_limits.items())))
        _process_limits.clear()


def _limits(per_thread: bool) -> _Limits:
    return {
        library: library.num_threads
        for library in _controller().lib_controllers
        if library.num_threads and _is_per_thread(library) == per_thread
    }


def _is_per_thread(library: Any) -> bool:
    name = library.internal_api
    return bool(name == "mkl" or (name == "openblas" and library.threading_layer == "openmp"))


def _set(limits: _Limits) -> None:
    for library, count in limits.items():
        # threadpoolctl ignores all other threads until this one has left a `with` block of its.
        with _controller().select(user_api=[]).limit():
            library.set_num_threads(count)


def _controller() -> ThreadpoolController:
    # SciPy brings a BLAS of its own, which is loaded with scipy.linalg.
    return _find_libraries("scipy.linalg._fblas" in sys.modules)


@lru_cache(maxsize=1)
def _find_libraries(with_scipy: bool) -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


if sys.platform != "win32":  # The threads of the parent's calls do not exist in a forked child.
    os.register_at_fork(after_in_child=lambda: _end(set(_calls)))
