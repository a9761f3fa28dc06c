"""Lowers the threads of BLAS, usually to one, while vsm's own threads call it.

BLAS threads busy-wait between calls, and would take the cores from vsm's kernels. A limit is only
ever lowered, and is put back afterwards. There are two kinds of library:

- MKL, and OpenBLAS built with OpenMP, have a limit for each thread. A call lowers the limit of its
  own thread, and the threads that it starts inherit that.
- The others have one limit for the process. Calls that overlap share the lowest that any of them
  asks for, and the last to finish puts back the user's.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController


class _ThreadLimit(NamedTuple):
    get: Callable[[], int]
    swap: Callable[[int], int]  # sets the limit, and returns the value that undoes that


class _Libraries(NamedTuple):
    per_thread: list[_ThreadLimit]
    per_process: list[Any]  # threadpoolctl's LibController objects
    nothing: ThreadpoolController  # controls no library


def _libraries() -> _Libraries:
    # SciPy brings a BLAS of its own, which is loaded with scipy.linalg.
    return _find_libraries("scipy.linalg._fblas" in sys.modules)


@lru_cache(maxsize=1)
def _find_libraries(with_scipy: bool) -> _Libraries:
    controller = ThreadpoolController()
    found = _Libraries([], [], controller.select(user_api=[]))
    for library in controller.select(user_api="blas").lib_controllers:
        if limit := _thread_limit(library):
            found.per_thread.append(limit)
        elif library.num_threads:
            found.per_process.append(library)
    return found


def _thread_limit(library: Any) -> _ThreadLimit | None:
    """Return a library's limit for one thread, if it has one.

    The functions are called directly, because older versions of threadpoolctl set the limit of the
    process instead, and newer ones cannot make a thread follow MKL's global limit again.
    """
    native = library.dynlib
    if library.internal_api == "mkl":
        return _ThreadLimit(native.MKL_Get_Max_Threads, native.MKL_Set_Num_Threads_Local)
    if library.internal_api != "openblas" or not hasattr(native, "omp_set_num_threads"):
        return None

    def swap(count: int) -> int:
        before: int = native.omp_get_max_threads()
        native.omp_set_num_threads(count)
        return before

    return _ThreadLimit(native.omp_get_max_threads, swap)


class _Lowered(NamedTuple):
    library: Any
    before: int
    now: int


class _ProcessLimits:
    """The limits of the whole process, and the calls in progress that have asked to lower them.

    Since version 3.8, threadpoolctl lets only one thread at a time set OpenBLAS's limit, and
    silently ignores the others. That thread stays in control until it ends, or leaves its outermost
    `with` block of threadpoolctl's. So every change is read back, and control is given up at once.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()  # the garbage collector may end a call at any point
        self._counts: dict[object, int] = {}
        self._lowered: dict[str, _Lowered] = {}
        self._lowering_calls: set[object] = set()

    def begin(self, call: object, count: int) -> None:
        with self._lock:
            self._counts[call] = count
            if self._lower():
                self._lowering_calls.add(call)

    def end(self, call: object) -> None:
        with self._lock:
            self._counts.pop(call, None)
            if not self._counts:
                self._restore()
            elif call in self._lowering_calls:
                # If this thread is inside the user's `with threadpool_limits`, no other will be
                # able to restore the limits. So it restores them now, and a new thread, which is
                # ignored in just that case, lowers them for the calls that go on.
                self._restore()
                other = threading.Thread(target=self._lower)
                other.start()
                other.join()

    def after_fork(self) -> None:
        """Forget the parent's calls, whose threads do not exist in the child."""
        self._lock = threading.RLock()
        self._counts.clear()
        self._restore()

    def _lower(self) -> bool:
        count, changed = min(self._counts.values(), default=sys.maxsize), False
        for library in _libraries().per_process:
            if (before := library.num_threads) > count:
                earlier = self._lowered.get(library.filepath)
                users = earlier.before if earlier and earlier.now == before else before
                # The record comes first, so that Ctrl-C cannot leave a change without one.
                self._lowered[library.filepath] = _Lowered(library, users, count)
                if _set(library, count):
                    changed = True
                else:
                    self._lowered[library.filepath] = _Lowered(library, users, before)
        return changed

    def _restore(self) -> None:
        for path, (library, before, now) in list(self._lowered.items()):
            # If the user has set another limit in the meantime, that one stays.
            ignored = library.num_threads == now != before and not _set(library, before)
            if not (ignored and self._counts):
                del self._lowered[path]
        if not self._lowered:
            self._lowering_calls.clear()


def _set(library: Any, count: int) -> bool:
    with _libraries().nothing.limit():  # leaving this block gives up control
        library.set_num_threads(count)
    return bool(library.num_threads == count)


_process = _ProcessLimits()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_process.after_fork)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Let BLAS use at most this many threads. Import scipy.linalg first, if the block uses it."""
    with ExitStack() as stack:
        stack.callback(_process.end, stack)
        _process.begin(stack, count)
        for limit in _libraries().per_thread:
            if limit.get() > count:
                stack.callback(limit.swap, limit.swap(count))
        yield


def inheritance() -> Callable[[], None]:
    """Return a function that gives a new thread the calling thread's own limits."""
    # Looking for the libraries takes milliseconds, which work without BLAS should not pay.
    limits = _libraries().per_thread if _find_libraries.cache_info().currsize else []
    counts = [limit.get() for limit in limits]

    def inherit() -> None:
        for limit, count in zip(limits, counts, strict=True):
            limit.swap(count)

    return inherit
