"""Large texts: `vsm count` within a memory budget and past 2³¹ tokens, and `cluster`'s tables.

This suite runs only on Linux, and needs 20 GB of disk in the cache folder.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import vsm
from bench import cache, cluster, core, corpora

COPIES, BUDGET, LARGE_BUDGET = 10, 500, 4000  # MB
ZIPF_WORDS = 10**8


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


def largest(folder, text):
    least, n_tokens = core.MIN_COUNT, len(core.read(text).ids)
    one, _ = count(folder, "One copy", [text], least)
    n = 2**31 // n_tokens + 1
    if n <= 1000:
        title = f"{n} copies, {n * n_tokens / 1e6:,.0f}M tokens"
        yield count(folder, title, [text] * n, n * least, LARGE_BUDGET, one, n)[1]
    write_zipf(folder / "zipf.txt", COPIES * text.stat().st_size)
    free, row = count(folder, "Zipf text", [folder / "zipf.txt"], COPIES * least)
    yield row
    yield count(folder, "Zipf text", [folder / "zipf.txt"], COPIES * least, BUDGET, free)[1]


def run(runner):
    text = runner.text or corpora.standard("all")
    cache.folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache.folder()) as name:
        folder = Path(name).resolve()
        (large := folder / "copies.txt").write_bytes(text.read_bytes() * COPIES)
        if runner.wants("budget"):
            yield "budget", list(budgets(folder, text, large))
        if runner.wants("largest"):
            yield "largest", list(largest(folder, text))
        yield "dask", cluster.counts(runner, text, large, COPIES, folder / "counts.vsm")
        yield from cluster.embeddings(runner, runner.text or corpora.standard("prose"))
