"""`vsm count` on large texts: within a memory budget, past 2³¹ tokens, and on Dask.

This suite runs only on Linux, and needs 20 GB of disk in the cache folder.
"""

import io
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np

import vsm
from bench import cache, core, corpora
from bench.checks import assert_close, sketch
from bench.machine import THREADS
from bench.process import Work

COPIES, BUDGET, LARGE_BUDGET = 10, 500, 4000  # MB
ZIPF_WORDS = 10**8
PART_BYTES = 128_000_000  # the most that `--scheduler` puts in one part


def write_zipf(path, size):
    """Write lines of 50 words, in which the word of rank r has a frequency of about 1 / r."""
    random, powers = np.random.default_rng(0), 26 ** np.arange(6)
    with open(path, "wb") as file:
        while file.tell() < size:
            ranks = (ZIPF_WORDS ** random.random(1_000_000)).astype(np.int32)[:, None]
            letters = np.where(ranks >= powers, ranks // powers % 26 + ord("a"), 0)
            ends = np.where(np.arange(len(ranks)) % 50 == 49, ord("\n"), ord(" "))
            text = np.column_stack([letters, ends]).astype(np.uint8)
            file.write(text[text > 0].tobytes())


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
    n = 2**31 // n_tokens + 1
    if n <= 1000:
        title = f"{n} copies, {n * n_tokens / 1e6:,.0f}M tokens"
        yield count(folder, title, [text] * n, n * least, LARGE_BUDGET, one, n)[1]
    write_zipf(folder / "zipf.txt", large.stat().st_size)
    free, row = count(folder, "Zipf text", [folder / "zipf.txt"], COPIES * least)
    yield row
    yield count(folder, "Zipf text", [folder / "zipf.txt"], COPIES * least, BUDGET, free)[1]


def locally(text, min_count, output):
    def run():
        vsm.word_word(vsm.Corpus.from_files(text, min_count=min_count), core.WINDOW).save(output)

    return Work(run, lambda _: (sketch(vsm.load(output).values), 0))


def on_dask(text, min_count, output, as_bag=False, trimming=False):
    """Count on a local cluster. The command line saves its result, so every contender does."""
    import dask.bag
    from distributed import Client

    from vsm import cli, distributed

    if not trimming:  # as docs/scale.md advises
        dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    client = Client(
        n_workers=THREADS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    client.run(__import__, "vsm.distributed")
    size = text.stat().st_size
    n_parts = THREADS * (size // (THREADS * PART_BYTES) + 1)  # as many as the command line makes
    bag = dask.bag.read_text(text, blocksize=size // n_parts)
    command = ["count", text, "-o", output, "--window", core.WINDOW, "--min-count", min_count]
    command += ["--scheduler", client.scheduler.address]
    runs = []

    def run():
        runs.append(None)
        if as_bag:
            distributed.word_word(bag, core.WINDOW, client=client, min_count=min_count).save(output)
        else:
            with redirect_stdout(io.StringIO()):
                cli.main(list(map(str, command)))

    def summary(_):
        sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        return sketch(vsm.load(output).values), sum(sent.values()) / len(runs)

    return Work(run, summary, close=client.shutdown)


def agree(ours, theirs):
    assert_close(ours[0], theirs[0])
    return f"{theirs[1] / 1e6:,.0f} MB sent by the workers" if theirs[1] else ""


def clusters(runner, text, large, output):
    contenders = {
        "local": locally,
        "Dask, files": on_dask,
        "Dask, a bag": partial(on_dask, as_bag=True),
        "Dask, files, trimming": partial(on_dask, trimming=True),
        "Dask, a bag, trimming": partial(on_dask, as_bag=True, trimming=True),
    }
    rows = runner.compare("One copy", contenders, text, core.MIN_COUNT, output, agree=agree)
    least = COPIES * core.MIN_COUNT
    rows += runner.compare(f"{COPIES} copies", contenders, large, least, output, agree=agree)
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
        yield "dask", clusters(runner, text, large, folder / "counts.vsm")
