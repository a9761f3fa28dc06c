"""Runs each contender in a process of its own, and compares results before it compares times."""

import gc
import multiprocessing
import re
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from vsm._parallel import thread_count

THREADS = thread_count(None)
MAX_RUNS, ENOUGH_SECONDS = 7, 8


class Work(NamedTuple):
    """What a contender returns once it has prepared its input. Only `run` is timed."""

    run: Callable[[], Any]
    summary: Callable[[Any], Any] = lambda result: None


class Measurement(NamedTuple):
    seconds: float  # the median of the runs
    first: float
    megabytes: float  # the first run's peak, above what the process held before it
    summary: Any


def _memory(field: str) -> float:
    status = Path("/proc/self/status")
    if status.exists():
        return int(re.search(rf"{field}:\s*(\d+)", status.read_text())[1]) * 1024 / 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def _measure(contender: Callable[..., Work], arguments: tuple) -> Measurement:
    work = contender(*arguments)
    gc.collect()
    gc.freeze()  # so that no contender pays for the collector's walks over its input
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, times, peaks = _memory("VmRSS"), [], []
    while len(times) < MAX_RUNS and sum(times) < ENOUGH_SECONDS:
        result = None
        start = time.perf_counter()
        result = work.run()
        times.append(time.perf_counter() - start)
        peaks.append(_memory("VmHWM") - before)
    return Measurement(statistics.median(times), times[0], peaks[0], work.summary(result))


def measure(contender: Callable[..., Work], *arguments: Any) -> Measurement:
    """Run a contender in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure, contender, arguments).result()


def assert_close(ours: Any, theirs: Any, rtol: float = 1e-9) -> None:
    """Check two summaries: tuples of arrays, or of things that must be equal."""
    for a, b in zip(ours, theirs, strict=True):
        if isinstance(a, np.ndarray):
            np.testing.assert_allclose(a, b, rtol=rtol, atol=1e-9)
        elif a != b:
            raise AssertionError(f"the results differ: {a!r:.80} and {b!r:.80}")


def race(
    step: str,
    contenders: dict[str, Callable[..., Work] | Measurement],
    *arguments: Any,
    agree: Callable[[Any, Any], str | None] = assert_close,
) -> list[dict]:
    """Return a row for each contender. The first is ours, and each result is checked against it."""
    rows, ours = [], None
    for name, contender in contenders.items():
        is_done = isinstance(contender, Measurement)
        found = contender if is_done else measure(contender, *arguments)
        ours = ours or found
        note = agree(ours.summary, found.summary)
        row = {"Step": step, "Contender": name, "Seconds": found.seconds, "First run": found.first}
        row |= {"Ratio": found.seconds / ours.seconds, "Peak MB": round(found.megabytes)}
        rows.append(row | ({} if note is None else {"Result": note}))
        print(*map(cell, rows[-1].values()), sep="  ", file=sys.stderr, flush=True)
    return rows


def sketch(matrix: Any) -> tuple:
    """Return a summary that a change in any cell of a sparse matrix would alter."""
    matrix = scipy.sparse.csr_array(matrix)
    left, right = (
        np.random.default_rng(0).integers(1, 1000, n).astype(float) for n in matrix.shape
    )
    return matrix.shape, matrix @ right, left @ matrix


def cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def markdown(rows: list[dict]) -> str:
    """Return rows as a table. A first cell that repeats the one above is left blank."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, ["---" if isinstance(rows[0].get(name, ""), str) else "--:" for name in names]]
    for above, row in zip([{}, *rows], rows, strict=False):
        cells = [cell(row.get(name, "")) + "×" * (name == "Ratio") for name in names]
        lines.append(["" if above.get(names[0]) == row[names[0]] else cells[0], *cells[1:]])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
