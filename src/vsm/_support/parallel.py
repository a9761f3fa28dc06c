"""Threads: what they share, how work is divided among them, and the Context of a call."""

import _thread
import atexit
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain, islice, pairwise
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike
from threadpoolctl import ThreadpoolController

from vsm._support import arrays, checks, tuning
from vsm._support import budget as _budget
from vsm._support.arrays import Growing
from vsm._support.budget import UNLIMITED, Budget, Size
from vsm._support.types import Array, FilePath, Json

# ---- Values that are built on first use, and that several threads may ask for at once
#
# A process may fork while another of its threads is building one. The child lacks that thread, so
# it must not wait for it.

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


# ---- Limiting the threads of BLAS, usually to one, while vsm's own threads call it
#
# BLAS threads busy-wait between calls, and would take the cores from vsm's kernels. Most libraries
# have one limit for the process, so calls that overlap are counted, and the last one puts it back.
# MKL, and OpenBLAS built with OpenMP, have a limit for each thread, which each call puts back
# itself.

_Limits: TypeAlias = dict[Any, int]  # the threads of each of threadpoolctl's library controllers

_lock = ProcessLock()
_calls: set[object] = set()  # those in progress
_process_limits: _Limits = {}  # as they were before those calls


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """Let BLAS use at most this many threads. Import scipy.linalg first, if the block uses it."""
    call, thread_limits = object(), _blas_limits(per_thread=True)
    try:
        with _lock.get():
            _calls.add(call)
            process_limits = _blas_limits(per_thread=False)
            _process_limits.update(process_limits | _process_limits)
            _set_blas_limit(
                {library: min(n, count) for library, n in (process_limits | thread_limits).items()}
            )
        yield
    finally:
        with _lock.get():
            _set_blas_limit(thread_limits)
            _restore_blas({call})


def inherited_blas_limits() -> Callable[[], None]:
    """Return a function that gives a new thread the calling thread's limits."""
    # Looking for the libraries takes milliseconds, which work without BLAS should not pay.
    limits = _blas_limits(per_thread=True) if _calls else {}

    def inherit() -> None:
        # With `_set_blas_limit`, threadpoolctl would register a dummy `Thread` that never ends.
        for library, count in limits.items():
            library.set_num_threads(count)

    return inherit


def _restore_blas(calls: set[object]) -> None:
    _calls.difference_update(calls)
    if not _calls:
        # Loading SciPy gives a library a second controller, so the oldest limit is set last.
        _set_blas_limit(dict(reversed(_process_limits.items())))
        _process_limits.clear()


def _blas_limits(per_thread: bool) -> _Limits:
    return {
        library: library.num_threads
        for library in _controller().lib_controllers
        if library.num_threads and _is_per_thread(library) == per_thread
    }


def _is_per_thread(library: Any) -> bool:
    name = library.internal_api
    return bool(name == "mkl" or (name == "openblas" and library.threading_layer == "openmp"))


def _set_blas_limit(limits: _Limits) -> None:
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
    os.register_at_fork(after_in_child=lambda: _restore_blas(set(_calls)))


# ---- Cutting work into ranges, and running them on a thread pool that lives for one call
#
# A *line* is a unit of work that has a size, such as a document or a sparse row. `ranges` groups
# lines by their sizes, and `spans` cuts items that all cost the same. The *grain* is the amount of
# work in one range or span, which is one task for a thread.
#
# No pool is kept for later, so forking is safe. Ctrl-C and progress bars act between ranges.
# A range that cannot be divided between threads, such as one very long row, goes through `pieces`.

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
_Outcome: TypeAlias = SimpleQueue[tuple[Any, BaseException | None]]  # a call's result or error

_MANY_LINES = 1 << 17  # a range may have this many lines, even if the grain is smaller


class _PoolThread(threading.local):
    """The pool that a thread belongs to, if any."""

    pool: "_Pool | None" = None


_worker = _PoolThread()
# Each live thread's lock, which is held until the thread ends, and its pool.
_pool_threads: dict[_thread.LockType, "_Pool"] = {}


def ranges(offsets: Array, grain: int | None = None) -> list[slice]:
    """Group lines into ranges of about equal work. Line i costs offsets[i + 1] - offsets[i].

    Empty lines take memory too, so a long run of them is cut as well.
    """
    grain = grain or tuning.GRAIN
    n_lines, max_lines = len(offsets) - 1, max(grain, _MANY_LINES)
    if offsets[-1] - offsets[0] <= grain and n_lines <= max_lines:
        return [slice(0, n_lines)]
    marks = np.arange(int(offsets[0]) + grain, int(offsets[-1]), grain, dtype=offsets.dtype)
    cuts = sorted({0, *np.searchsorted(offsets, marks).tolist(), n_lines})
    return [
        slice(start, min(start + max_lines, high))
        for low, high in pairwise(cuts)
        for start in range(low, high, max_lines)
    ]


def spans(size: int, grain: int | None = None) -> list[slice]:
    """Cut the range from 0 to `size` into parts of `grain` items. The last may be shorter."""
    grain = grain or tuning.GRAIN
    return [slice(start, min(start + grain, size)) for start in range(0, size, grain)]


def pieces(span: slice, size: int) -> Iterator[slice]:
    """Cut a task's span into at least one piece. After Ctrl-C, end the task at the next piece."""
    size = max(size, 1)
    for start in range(span.start, max(span.stop, span.start + 1), size):
        checkpoint()
        yield slice(start, min(start + size, span.stop))


def checkpoint() -> None:
    """End the current task if Ctrl-C has been pressed, or another task has failed.

    On the main thread, calling any Python function is enough to raise the KeyboardInterrupt.
    """
    if (pool := _worker.pool) and (pool.is_closed or pool.is_exiting):
        raise CancelledError


def with_end(lines: slice) -> slice:
    """Widen a range of lines to the range of their offsets, which has one more entry."""
    return slice(lines.start, lines.stop + 1)


class _Pool:
    """Threads that take calls from a queue, until it gives them None.

    Ctrl-C can raise a KeyboardInterrupt between any two steps of the caller's Python code. Inside
    `ThreadPoolExecutor` or `Thread`, that can leave a lock held for ever, and their weak references
    have callbacks, in which Python discards it. So the caller uses only native queues and locks.
    """

    is_exiting: ClassVar[bool] = False  # true once Python has begun to shut down

    def __init__(self, threads: int) -> None:
        self.calls: SimpleQueue[tuple[Callable[[], object], _Outcome] | None] = SimpleQueue()
        self.is_closed = False
        self._unstarted, self._idle = threads, deque[None]()  # an entry for each idle thread
        self._set_up = PerThread(inherited_blas_limits())

    def submit(self, call: Callable[[], object]) -> _Outcome:
        """Queue a call, and start a thread for it if none is idle and another is allowed."""
        _refuse_if_exiting()
        outcome: _Outcome = SimpleQueue()
        if self._idle:
            self._idle.pop()
        elif self._unstarted:
            alive = _thread.allocate_lock()
            alive.acquire()
            _thread.start_new_thread(self._work, (alive,))
            _pool_threads[alive] = self
            self._unstarted -= 1
        self.calls.put((call, outcome))
        return outcome

    def close(self) -> None:
        """Make the calls end at their next checkpoint, and wait for the threads."""
        self.is_closed = True
        self.calls.put(None)
        if _worker.pool is not self:  # the garbage collector may close a pool on its own thread
            for alive, pool in _pool_threads.copy().items():
                if pool is self:
                    with alive:
                        pass

    def _work(self, alive: _thread.LockType) -> None:
        try:
            _pool_threads[alive] = self  # Ctrl-C may have kept `submit` from doing this
            _worker.pool = self
            for call, outcome in iter(self.calls.get, None):
                outcome.put(self._attempt(call))
                del call, outcome  # their arrays must not wait for the next call to be freed
                self._idle.append(None)
        finally:
            self.calls.put(None)  # for the next thread
            _pool_threads.pop(alive, None)
            alive.release()

    def _attempt(self, call: Callable[[], object]) -> tuple[object, BaseException | None]:
        try:
            checkpoint()
            self._set_up.get()  # does something only at each thread's first call
            return call(), None
        except BaseException as error:
            return None, error


@atexit.register
def _close_pools() -> None:
    """Wait for the calls that still run, since BLAS frees their buffers when the process ends."""
    _Pool.is_exiting = True
    for pool in _pool_threads.copy().values():
        pool.close()


def _refuse_if_exiting() -> None:
    if _Pool.is_exiting:
        raise RuntimeError("vsm cannot use threads while Python is exiting")


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_pool_threads.clear)


def ordered_map(
    function: Callable[[_Task], _Result], tasks: Iterator[_Task], threads: int, ahead: int
) -> Iterator[_Result]:
    """Yield the result of each task, in order. A single task runs without a pool.

    The calling thread takes tasks from the iterator, and stays at most `ahead` tasks ahead of the
    result that was last yielded. That bounds the memory held by unfinished work.
    """
    first = list(islice(tasks, 2))
    if threads == 1 or len(first) < 2:
        yield from map(function, chain(first, tasks))
        return
    pool, pending = _Pool(threads), deque[_Outcome]()
    try:
        for task in chain(first, tasks):
            pending.append(pool.submit(partial(function, task)))
            if len(pending) > ahead:
                yield _result_of(pending.popleft())
        while pending:
            yield _result_of(pending.popleft())
    finally:
        try:
            pool.close()
        finally:
            pool.calls.put(None)  # Ctrl-C may come as `close` begins


def interruptible(call: Callable[[], _Result]) -> _Result:
    """Make one long native call on another thread, so that Ctrl-C can end the wait for it.

    After Ctrl-C, the call runs on in the background, so it must not change any shared state.
    """
    pool = _Pool(1)
    try:
        result: _Result = _result_of(pool.submit(call))
    finally:
        pool.calls.put(None)
    pool.close()  # not after Ctrl-C, since it would wait for the call
    return result


def _result_of(outcome: _Outcome) -> Any:
    # A signal does not end a wait without a timeout on Windows, after Polars has installed its own
    # signal handler, or if the system delivers it to another thread.
    while True:
        _refuse_if_exiting()
        with suppress(Empty):
            result, error = outcome.get(timeout=0.1)
            break
    if error is None:
        return result
    try:
        raise error
    finally:
        del error  # its traceback holds this frame, and the cycle would keep the task's arrays


class OrderedArray:
    """An array to which numbered tasks append from their own threads, in the order of the numbers.

    Writing to new memory causes page faults, which would limit the speed-up if one thread did all
    of it. No task waits for an earlier one. A result that arrives out of order is stored, and the
    thread that delivers the last missing earlier result copies it.
    """

    def __init__(self, dtype: DTypeLike, max_size: float, gap: int = 0) -> None:
        self._array, self._lock, self._next = Growing(dtype, max_size, gap), threading.Lock(), 0
        self._early: dict[int, Array] = {}
        self._copies: list[Future[None]] = []

    def put(self, number: int, values: Array) -> None:
        """Append the result of one task. The numbers start at 0."""
        ready = [values[:0]]
        with self._lock:
            self._early[number] = values
            while self._next in self._early:
                ready.append(self._early.pop(self._next))
                self._next += 1
            if not self._array.has_room(size := sum(map(len, ready))):
                wait(self._copies)  # the array is about to move
                self._copies.clear()
            room = self._array.extend(size)
            copy: Future[None] = Future()
            self._copies.append(copy)
        try:
            np.concatenate(ready, out=room, casting="unsafe")
        finally:
            copy.set_result(None)

    def finish(self) -> Array:
        """Return the array, after every task has finished."""
        return self._array.finish()


class PerThread(Generic[_Result]):
    """A buffer or table of which each thread has its own, created on first use."""

    def __init__(self, make: Callable[[], _Result]) -> None:
        self._factory = make
        self._made: dict[int, _Result] = {}

    def get(self) -> _Result:
        """Return the one that belongs to the calling thread."""
        thread = threading.get_ident()
        if thread not in self._made:
            self._made[thread] = self._factory()
        return self._made[thread]


# ---- The threads, progress bar and memory budget of one public call

MAX_THREADS = 1024


@dataclass(frozen=True)
class Context:
    """How a call runs. A public function makes one with `of` and passes it to every step."""

    threads: int
    progress: bool = False
    budget: Budget = UNLIMITED

    @classmethod
    def of(
        cls,
        n_jobs: int | None = None,
        progress: bool = False,
        memory: Size | Budget = None,
        scratch: FilePath | None = None,
    ) -> "Context":
        """Check the arguments of a public call."""
        threads, progress = thread_count(n_jobs), checks.flag("progress", progress)
        budget = memory if isinstance(memory, Budget) else Budget.of(memory, scratch)
        return cls(int(min(threads, _budget.most_threads(budget, 0, 0))), progress, budget)

    @property
    def options(self) -> Json:
        """The arguments that make another public call run in this context."""
        return {"n_jobs": self.threads, "progress": self.progress, "memory": self.budget}

    def for_vocabulary(self, n_words: int, n_bytes: int) -> "Context":
        """Return a context with only as many threads as fit in the budget with a vocabulary."""
        _budget.require_vocabulary(self.budget, n_words, n_bytes)
        max_threads = _budget.most_threads(self.budget, n_words, n_bytes)
        return self if self.threads <= max_threads else replace(self, threads=int(max_threads))

    def map(
        self, function: Callable[[_Task], _Result], tasks: Iterable[_Task], title: str = ""
    ) -> Generator[_Result, None, None]:
        """Run a function on each task, on this context's threads. Yield the results in order."""
        ahead = (1 if self.budget.limited else 3) * self.threads
        with self.bar(title, len(tasks) if isinstance(tasks, list) else None) as advance:
            for result in ordered_map(function, iter(tasks), self.threads, ahead):
                yield result
                advance(1)

    def run(
        self, function: Callable[[_Task], object], tasks: Iterable[_Task], title: str = ""
    ) -> None:
        """Like `map`, for a function that writes its output in place."""
        deque(self.map(function, tasks, title), maxlen=0)

    @contextmanager
    def bar(
        self, title: str, total: int | None = None, unit: str = " blocks"
    ) -> Iterator[Callable[[int], object]]:
        """Provide a function that advances a progress bar. Work without a title shows no bar."""
        if not (self.progress and title):
            yield lambda steps: None
            return
        from tqdm.auto import tqdm

        with tqdm(desc=title, total=total, unit=unit, unit_scale=unit == "B", leave=False) as bar:
            yield bar.update


# For work that is small, or that already runs on a thread of a pool or a cluster.
SERIAL = Context(1)


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: None or -1 is every core that the process may use, -2 all but one."""
    if n_jobs is None:
        return arrays.available_cores()
    n_jobs = checks.integer("n_jobs", n_jobs, most=MAX_THREADS)
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; pass None for all cores")
    return n_jobs if n_jobs > 0 else max(1, arrays.available_cores() + 1 + n_jobs)
