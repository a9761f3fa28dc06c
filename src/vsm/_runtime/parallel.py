"""Cuts work into ranges, and runs them on a thread pool that lives for one call.

No pool outlasts a call, so forking is safe. Ctrl-C and progress bars take effect between ranges.
A range that cannot be divided between threads, such as one very long row, goes through `pieces`.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, TimeoutError, wait
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from vsm._base.arrays import Growing
from vsm._base.types import Array
from vsm._runtime import blas, tuning

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

_MANY_LINES = 1 << 17


class _PoolThread(threading.local):
    """What a thread knows of the pool that it belongs to."""

    abandoned = threading.Event()  # set once nobody waits for the results. This default never is.


_worker = _PoolThread()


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
    if _worker.abandoned.is_set():
        raise CancelledError


def with_end(lines: slice) -> slice:
    """Widen a range of lines to the range of their offsets, which has one more entry."""
    return slice(lines.start, lines.stop + 1)


def _pool(threads: int) -> tuple[ThreadPoolExecutor, threading.Event]:
    """Return a new pool, and the event that makes its tasks end at their next checkpoint."""
    abandoned, inherit_blas_limits = threading.Event(), blas.inheritance()

    def start_thread() -> None:
        _worker.abandoned = abandoned
        inherit_blas_limits()

    return ThreadPoolExecutor(threads, "vsm", start_thread), abandoned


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
    pending: deque[Future[_Result]] = deque()
    pool, abandoned = _pool(threads)
    try:
        for task in chain(first, tasks):
            pending.append(pool.submit(function, task))
            if len(pending) > ahead:
                yield _result_of(pending.popleft())
        while pending:
            yield _result_of(pending.popleft())
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def interruptible(call: Callable[[], _Result], *, has_checkpoints: bool = False) -> _Result:
    """Make one long native call on another thread, so that Ctrl-C can end the wait for it.

    After Ctrl-C, a call without checkpoints runs on in the background, so it must not change any
    shared state.
    """
    pool, abandoned = _pool(1)
    future = None
    try:
        future = pool.submit(call)
        return _result_of(future)
    finally:
        abandoned.set()
        pool.shutdown(wait=has_checkpoints or (future is not None and future.done()))


def _result_of(future: Future[_Result]) -> _Result:
    # A signal does not end a wait without a timeout on Windows, after Polars has installed its own
    # signal handler, or if the system delivers it to another thread.
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=0.1)
    return future.result()


class OrderedArray:
    """An array to which numbered tasks append from their own threads, in the order of the numbers.

    Writing to new memory causes page faults, which would limit the speed-up if one thread did all
    of it. No task waits for an earlier one. A result that arrives out of order is stored, and the
    thread that delivers the last missing earlier result copies it.
    """

    def __init__(self, dtype: DTypeLike, most: float, gap: int = 0) -> None:
        self._array, self._lock, self._next = Growing(dtype, most, gap), threading.Lock(), 0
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
