"""The threads, progress bar and memory budget of one public call."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from vsm._base import checks, resources
from vsm._base.types import FilePath, Json
from vsm._runtime import costs, parallel
from vsm._runtime.budget import UNLIMITED, Budget, Size

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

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
        return cls(int(min(threads, costs.most_threads(budget, 0, 0))), progress, budget)

    @property
    def options(self) -> Json:
        """The arguments that make another public call run in this context."""
        return {"n_jobs": self.threads, "progress": self.progress, "memory": self.budget}

    def for_vocabulary(self, n_words: int, n_bytes: int) -> "Context":
        """Return a context with only as many threads as fit in the budget with a vocabulary."""
        costs.require_vocabulary(self.budget, n_words, n_bytes)
        most = costs.most_threads(self.budget, n_words, n_bytes)
        return self if self.threads <= most else replace(self, threads=int(most))

    def map(
        self, function: Callable[[_Task], _Result], tasks: Iterable[_Task], title: str = ""
    ) -> Generator[_Result, None, None]:
        """Run a function on each task, on this context's threads. Yield the results in order."""
        ahead = (1 if self.budget.limited else 3) * self.threads
        with self.bar(title, len(tasks) if isinstance(tasks, list) else None) as advance:
            for result in parallel.ordered_map(function, iter(tasks), self.threads, ahead):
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
        return resources.cores()
    n_jobs = checks.integer("n_jobs", n_jobs, most=MAX_THREADS)
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; pass None for all cores")
    return n_jobs if n_jobs > 0 else max(1, resources.cores() + 1 + n_jobs)
