"""The share of each headline step that runs on one core, and the speed-up that it allows.

The share is found from outside the library, from how long cores stand idle during a first run. So
it includes waiting for the GIL and for the slowest thread, and it needs an otherwise idle machine.
"""

import os
from functools import partial
from unittest import mock

from bench import core, corpora, embeddings, process, search, sklearn, svd
from bench.harness import log
from bench.machine import THREADS

CORES, MAX_PROCESSES = 16, 3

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
    "`most_similar`, a later call": (partial(search.later_words, "vsm"), "all"),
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


def row(step, contender, text, n):
    with mock.patch.dict(os.environ, NO_SPINNING):
        runs = [process.measure(contender, (text,), in_full=False) for _ in range(n)]
    runs.sort(key=lambda run: serial_share(run.first, run.cpu, THREADS))
    median = runs[n // 2]
    share = serial_share(median.first, median.cpu, THREADS)
    return {
        "Step": step,
        "First run": median.first,
        "CPU seconds": median.cpu,
        "Serial share": f"{share:.1%}",
        f"Speed-up on {CORES} cores": f"{speed_up(share, CORES):.1f}×",
        "Processes": n,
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
