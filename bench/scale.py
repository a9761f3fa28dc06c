"""Large texts: `vsm count` within a memory budget, and on a Dask cluster.

This suite runs only on Linux, and needs 5 GB of disk in the cache folder.
"""

import io
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

import vsm
from bench import cache, core, corpora
from bench.checks import sketch
from bench.machine import THREADS
from bench.process import Work

COPIES = 10
BUDGET = 500  # MB


def watch(command, scratch):
    """Run a command. Return its seconds, and its peaks of anonymous memory and of scratch files."""
    start, memory, disk = time.perf_counter(), 0, 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                status = Path(f"/proc/{process.pid}/status").read_text()
                links = Path(f"/proc/{process.pid}/fd").iterdir()
                files = [link.stat() for link in links if os.readlink(link).startswith(scratch)]
                memory = max(memory, 1024 * int(re.search(r"RssAnon:\s*(\d+)", status)[1]))
                disk = max(disk, sum({file.st_ino: file.st_size for file in files}.values()))
            except (OSError, TypeError):  # A file was closed, or the process has just ended.
                pass
            time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, memory, disk


def count(folder, title, files, min_count, budget=None, like=None, times=1):
    """Return the counts and a row of figures. The counts must be `times` the matrix `like`."""
    output, scratch = folder / "counts.vsm", folder / "scratch"
    scratch.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "vsm", "count", *files, "-o", output, "--window", "5"]
    command += ["--min-count", str(min_count), "--scratch", scratch]
    os.sync()  # Otherwise this run would wait for the previous run's writes.
    seconds, memory, disk = watch(
        command + ["--memory", f"{budget}MB"] * bool(budget), str(scratch)
    )
    matrix = vsm.load(output, mmap=True)
    output.unlink()
    found = matrix.values
    if like is not None:
        expected = like.values
        pairs = (found.indptr, expected.indptr), (found.indices, expected.indices)
        same = matrix.rows == like.rows and all(np.array_equal(*pair) for pair in pairs)
        if not same or not np.array_equal(found.data, times * expected.data):
            raise AssertionError(f"{title}: the counts differ")
    if budget and memory > budget * 1e6:
        raise AssertionError(f"{title}: {memory:,} bytes are over the budget")
    row = {"Text": title, "Budget MB": budget or "", "Words": len(matrix.rows), "Cells": found.nnz}
    row |= {"Seconds": seconds, "Peak MB": round(memory / 1e6), "Scratch MB": round(disk / 1e6)}
    print(*row.values(), file=sys.stderr, flush=True)
    return matrix, row


def budgets(folder, text, large):
    least, n_tokens = core.MIN_COUNT, len(core.read(text).ids)
    one, row = count(folder, f"One copy, {n_tokens / 1e6:,.0f}M tokens", [text], least)
    yield row
    for budget in (None, BUDGET):
        yield count(folder, f"{COPIES} copies", [large], COPIES * least, budget, one, COPIES)[1]


def count_locally(text, output):
    def run():
        corpus = vsm.Corpus.from_files(text, document="line", min_count=COPIES * core.MIN_COUNT)
        vsm.word_word(corpus, core.WINDOW).save(output)

    return Work(run, lambda _: sketch(vsm.load(output).values))


def count_on_dask(text, output):
    """Run the command on a local cluster, which has a worker of one thread for each core."""
    from distributed import Client

    from vsm import cli

    client = Client(
        n_workers=THREADS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    client.run(import_vsm)
    command = ["count", text, "-o", output, "--window", core.WINDOW]
    command += ["--min-count", COPIES * core.MIN_COUNT, "--scheduler", client.scheduler.address]

    def run():
        with redirect_stdout(io.StringIO()):
            cli.main(list(map(str, command)))

    return Work(run, lambda _: sketch(vsm.load(output).values), close=client.shutdown)


def import_vsm():
    import vsm.distributed  # noqa: F401  A worker imports it before the clock starts.


def on_a_cluster(runner, large, output):
    runner.packages.add("dask")
    contenders = {"local": count_locally, "Dask, files": count_on_dask}
    rows = runner.compare(f"{COPIES} copies", contenders, large, output)
    # The peak would be that of the calling process alone, without the workers.
    return [{name: row[name] for name in row if name != "Peak MB"} for row in rows]


def run(runner):
    text = runner.text or corpora.standard("all")
    cache.folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache.folder()) as name:
        folder = Path(name).resolve()
        (large := folder / "copies.txt").write_bytes(text.read_bytes() * COPIES)
        if runner.wants("budget"):
            yield "budget", list(budgets(folder, text, large))
        yield "dask", on_a_cluster(runner, large, folder / "counts.vsm")
