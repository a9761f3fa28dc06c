"""Runs kernels over ranges of their input, on threads that live for one call.

With no lasting pool a fork is safe, and Ctrl-C and progress bars act between two ranges.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from typing import Generic, TypeVar

import numpy as np

from vsm._base import checks as _checks
from vsm._base.types import Array, FilePath, Json
from vsm._runtime.budget import Budget, Size

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

# The tokens, bytes or nonzeros in one range: about a millisecond of work, whose output fits in
# cache. Ranges depend on this alone, never on the number of threads, and so no result does.
GRAIN = 1 << 19
MAX_THREADS = 1024

# What a budget must hold, in bytes.
_PER_THREAD = 24_000_000  # its chunks or blocks, on their way
_PER_WORD = 200  # its spelling's place, its slot in a table, and its entries in a dozen arrays
_PER_WORD_AND_THREAD = 50  # in accumulators, and in the longest row
_MANY_WORDS = 100_000  # what a refusal allows for, before any text is read


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: None or -1 is every core that the process may use, -2 all but one."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    if n_jobs is None:
        return cores
    n_jobs = _checks.integer("n_jobs", n_jobs, most=MAX_THREADS)
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; pass None for all cores")
    return n_jobs if n_jobs > 0 else max(1, cores + 1 + n_jobs)


def ranges(offsets: Array, grain: int | None = None) -> list[slice]:
    """Group lines into ranges of about equal work. Line i costs offsets[i + 1] - offsets[i]."""
    grain = grain or GRAIN
    n_lines = len(offsets) - 1
    if offsets[-1] - offsets[0] <= grain:
        return [slice(0, n_lines)]
    marks = np.arange(int(offsets[0]) + grain, int(offsets[-1]), grain, dtype=offsets.dtype)
    cuts = np.unique([0, *np.searchsorted(offsets, marks).tolist(), n_lines])
    return [slice(start, stop) for start, stop in pairwise(cuts.tolist())]


def spans(size: int, grain: int | None = None) -> list[slice]:
    """Cut the range from 0 to `size` into equal parts."""
    grain = grain or GRAIN
    return [slice(start, min(start + grain, size)) for start in range(0, size, grain)]


def with_end(lines: slice) -> slice:
    """Widen a range of lines to the range of their offsets, which has one more entry."""
    return slice(lines.start, lines.stop + 1)


def aside(call: Callable[[], _Result]) -> _Result:
    """Make a call that cannot be cut up, on another thread, so that Ctrl-C ends the wait for it.

    The call itself then runs on to its end, so it must change nothing that lasts.
    """
    pool = ThreadPoolExecutor(1, "vsm")
    future = pool.submit(call)
    try:
        # On Windows, or once Polars has set its own handler, a signal does not end a plain wait.
        while not wait([future], timeout=0.1).done:
            pass
        return future.result()
    finally:
        pool.shutdown(wait=future.done())


class Workers:
    """The `n_jobs`, `progress`, `memory` and `scratch` of one public call."""

    def __init__(
        self,
        n_jobs: int | None,
        progress: bool = False,
        memory: Size | Budget = None,
        scratch: FilePath | None = None,
    ) -> None:
        self.threads = thread_count(n_jobs)
        self.progress = _checks.flag("progress", progress)
        self.budget = memory if isinstance(memory, Budget) else Budget(memory, scratch)
        if self.holds(0, 0):  # or else the job refuses it, once it knows what would do
            self.room_beside(0, 0)

    @property
    def options(self) -> Json:
        """The arguments with which another public call runs like this one."""
        return {"n_jobs": self.threads, "progress": self.progress, "memory": self.budget}

    def require(self, size: float, what: str, advice: str = "") -> None:
        """Refuse a job that must hold `size` bytes, if the budget has no room for them."""
        self.budget.require(size + _PER_THREAD, what, advice)

    @staticmethod
    def _need(n_words: int, n_bytes: int) -> int:
        return _PER_THREAD + (_PER_WORD + _PER_WORD_AND_THREAD) * n_words + 3 * n_bytes

    def holds(self, n_words: int, n_bytes: int) -> bool:
        """Say whether the budget is enough for so many words, of so many bytes in all."""
        return self._need(n_words, n_bytes) <= self.budget.usable

    def room_beside(self, n_words: int, n_bytes: int) -> float:
        """Return the bytes left for tokens beside so many words. Use fewer threads if need be."""
        if not self.budget.limited:
            return self.budget.usable
        need = self._need(n_words, n_bytes)
        if n_words:
            self.budget.require(need, f"a vocabulary of {n_words:,} words", "raise min_count")
        elif not self.holds(0, 0):
            what = f"any text, let alone one of {_MANY_WORDS:,} distinct words"
            self.budget.require(self._need(_MANY_WORDS, 10 * _MANY_WORDS), what)
        room, each = self.budget.usable - need, _PER_THREAD + _PER_WORD_AND_THREAD * n_words
        self.threads = min(self.threads, 1 + int(room / 3 / each))
        return room - (self.threads - 1) * each + (_PER_THREAD + _PER_WORD * n_words) / 4

    def map(
        self, function: Callable[[_Task], _Result], tasks: Iterable[_Task], title: str = ""
    ) -> Iterator[_Result]:
        """Yield the results in order. Tasks are drawn in this thread, a few ahead of them."""
        total = len(tasks) if isinstance(tasks, list) else None
        with self.bar(title, total) as advance:
            for result in self._results(function, iter(tasks)):
                yield result
                advance(1)

    def run(
        self, function: Callable[[_Task], object], tasks: Iterable[_Task], title: str = ""
    ) -> None:
        """Run tasks for their effect."""
        deque(self.map(function, tasks, title), maxlen=0)

    def _results(
        self, function: Callable[[_Task], _Result], tasks: Iterator[_Task]
    ) -> Iterator[_Result]:
        first = list(islice(tasks, 2))
        if self.threads == 1 or len(first) < 2:
            yield from map(function, chain(first, tasks))
            return
        pending: deque[Future[_Result]] = deque()
        pool = ThreadPoolExecutor(self.threads, "vsm")
        try:
            for task in chain(first, tasks):
                pending.append(pool.submit(function, task))
                if len(pending) > (1 if self.budget.limited else 3) * self.threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    @contextmanager
    def bar(
        self, title: str, total: int | None = None, unit: str = " blocks"
    ) -> Iterator[Callable[[int], object]]:
        """Give a function that advances a progress bar. Work with no title shows none."""
        if not (self.progress and title):
            yield lambda steps: None
            return
        from tqdm.auto import tqdm

        with tqdm(desc=title, total=total, unit=unit, unit_scale=unit == "B", leave=False) as bar:
            yield bar.update


class PerThread(Generic[_Result]):
    """Scratch space of which each thread gets its own, made when it first asks."""

    def __init__(self, make: Callable[[], _Result]) -> None:
        self._make = make
        self._made: dict[int, _Result] = {}

    def get(self) -> _Result:
        """Return the calling thread's."""
        thread = threading.get_ident()
        if thread not in self._made:
            self._made[thread] = self._make()
        return self._made[thread]
