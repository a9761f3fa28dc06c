"""The share of each headline step that runs on one core, and the speed-up that it allows.

The share is found from outside the library, from how long cores stand idle during a first run. So
it includes waiting for the GIL and for the slowest thread, and it needs an otherwise idle machine.
"""

import os
import sys
import time
from functools import partial
from pathlib import Path
from unittest import mock

from bench import core, corpora, embeddings, neighbours, process, sklearn, svd
from bench.harness import log
from bench.machine import THREADS

CORES, MAX_PROCESSES = 16, 3
MAX_DISTURBANCE = 0.05  # A process is discarded if others take this share of the cores' time.
LONG_SECONDS = 2  # A run this long averages out short pauses, so one process is enough.

# Idle BLAS threads spin by default, which would count as parallel work. These make them sleep.
NO_SPINNING = {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0"}

# Each step's contender and corpus.
STEPS = {
    "File to token ids": (core.ids_vsm, "all"),
    "Window counts": (core.windows_vsm, "all"),
    "PPMI": (core.ppmi_vsm, "all"),
    svd.STEP: (svd.ours, "all"),
    embeddings.STEP: (embeddings.ours, "prose"),
    "Tf-idf: words": (partial(sklearn.fitting, sklearn.OURS, options={}), "all"),
    "`TruncatedSVD(100)`": (partial(sklearn.reducing, sklearn.OURS), "all"),
    "`most_similar`, a later call": (partial(neighbours.later_words, "vsm"), "all"),
}


def serial_share(seconds, cpu_seconds, cores):
    """Return the share of the CPU time that is serial, if one core or all are busy at any moment.

    Each serial second leaves `cores - 1` cores idle, so the idle time gives the serial time.
    """
    serial_seconds = (cores * seconds - cpu_seconds) / (cores - 1)
    return min(1, max(0, serial_seconds / cpu_seconds))


def speed_up(share, cores):
    """Return the speed-up over one core, by Amdahl's law."""
    return 1 / (share + (1 - share) / cores)


def used_by_others():
    """Return the CPU seconds that other programs and the host have taken from our cores so far."""
    if sys.platform != "linux":
        return 0
    ours, ticks = {f"cpu{core}" for core in os.sched_getaffinity(0)}, 0
    for name, *fields in map(str.split, Path("/proc/stat").read_text().splitlines()):
        if name in ours:
            user, nice, system, _, _, irq, softirq, steal = map(int, fields[:8])
            ticks += user + nice + system + irq + softirq + steal
    return ticks / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def undisturbed_runs(contender, text, n):
    """Yield those of up to n first runs during which the machine was otherwise idle."""
    for _ in range(n):
        start, before = time.perf_counter(), used_by_others()
        with mock.patch.dict(os.environ, NO_SPINNING):
            run = process.measure(contender, (text,), in_full=False)
        if used_by_others() - before < MAX_DISTURBANCE * THREADS * (time.perf_counter() - start):
            yield run
            if run.first > LONG_SECONDS:
                return


def row(step, contender, text, n):
    if not (runs := list(undisturbed_runs(contender, text, n))):
        return {"Step": step, "Result": "skipped: the machine was busy"}
    # Other programs can only raise the share, so the lowest one is the closest to the truth.
    best = min(runs, key=lambda run: serial_share(run.first, run.cpu, THREADS))
    share = serial_share(best.first, best.cpu, THREADS)
    return {
        "Step": step,
        "First run": best.first,
        "CPU seconds": best.cpu,
        "Serial share": f"{share:.1%}",
        f"Speed-up on {CORES} cores": f"{speed_up(share, CORES):.1f}×",
        "Processes": len(runs),
    }


def run(runner):
    if THREADS == 1:
        log("The serial shares are skipped, because measuring them needs two cores or more.")
        return
    n = min(runner.processes, MAX_PROCESSES)
    rows = [
        row(step, contender, runner.text or corpora.standard(corpus), n)
        for step, (contender, corpus) in STEPS.items()
        if runner.wants(step)
    ]
    yield "serial", rows
