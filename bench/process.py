"""Measures the time and memory of one contender in a fresh process."""

import gc
import multiprocessing
import re
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

SLOW_SECONDS = 8  # A longer first run gets no warm run, which would differ little from it.
MAX_WARM_RUNS, ENOUGH_WARM_SECONDS = 5, 1


class Work(NamedTuple):
    """What a contender returns once its input is ready. Only `run` is timed."""

    run: Callable[[], Any]
    summary: Callable[[Any], Any] = lambda result: None  # reduces the result to what is compared
    calls: int = 1  # Times are divided by this, for a `run` that makes many short calls.
    pid: int | str = "self"  # the process that does the work, whose memory is measured
    close: Callable[[], Any] = lambda: None


class Measurement(NamedTuple):
    """The figures of one process, or their medians over several."""

    first: float  # seconds of the first run
    cpu: float  # CPU seconds of the first run, summed over all threads
    megabytes: float  # peak memory of the first run, above what the process held before it
    warm: float | None = None  # median seconds of the later runs
    summary: Any = None
    processes: int = 1


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def measure(contender: Callable[..., Work], arguments: tuple, in_full: bool) -> Measurement:
    """Time a first run. If `in_full`, also time warm runs and summarise the result."""
    return in_fresh_process(_measure_here, contender, arguments, in_full)


def combine(measurements: list[Measurement]) -> Measurement:
    """Return the medians of the first runs. The first measurement supplies the other fields."""
    medians = {
        name: statistics.median(getattr(found, name) for found in measurements)
        for name in ("first", "cpu", "megabytes")
    }
    return measurements[0]._replace(**medians, processes=len(measurements))


def _measure_here(contender: Callable[..., Work], arguments: tuple, in_full: bool) -> Measurement:
    work = contender(*arguments)
    try:
        gc.collect()
        gc.freeze()  # Otherwise the garbage collector would walk the input during the run.
        before = _reset_peak(work.pid)
        start, cpu_start = time.perf_counter(), time.process_time()
        result = work.run()
        first, cpu = time.perf_counter() - start, time.process_time() - cpu_start
        found = Measurement(first / work.calls, cpu / work.calls, _peak(work.pid) - before)
        if not in_full:
            return found
        warm = []
        while (
            first < SLOW_SECONDS and len(warm) < MAX_WARM_RUNS and sum(warm) < ENOUGH_WARM_SECONDS
        ):
            del result  # The next run may then reuse its memory.
            start = time.perf_counter()
            result = work.run()
            warm.append(time.perf_counter() - start)
        seconds = statistics.median(warm) / work.calls if warm else None
        return found._replace(warm=seconds, summary=work.summary(result))
    finally:
        work.close()


def _reset_peak(pid: int | str) -> float:
    """Lower the recorded peak to the memory in use, which only Linux allows, and return it."""
    if sys.platform == "linux":
        Path(f"/proc/{pid}/clear_refs").write_text("5")
    return _peak(pid)


def _peak(pid: int | str) -> float:
    """Return the peak of resident memory in MB."""
    if sys.platform == "linux":
        status = Path(f"/proc/{pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6
    import resource  # Windows lacks it, and the tests must be able to import this module there.

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
