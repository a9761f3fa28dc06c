"""`vsm count` on large texts: within a budget, past 2³¹ tokens, and on Dask. Linux only.

It needs 20 GB of disk, in bench/data.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import vsm
from bench import core, corpora
from bench.harness import THREADS, Work, assert_close, race, sketch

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
            except (OSError, TypeError):  # a file was closed, or the process has just ended
                pass
            time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, memory, disk


def count(folder, title, files, min_count, budget=None, like=None, times=1):
    """Count, and check that the result is `times` the matrix `like`. Return it, and a row."""
    output, scratch = folder / "counts.vsm", folder / "scratch"
    scratch.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "vsm", "count", *files, "-o", output, "--window", "5"]
    command += ["--min-count", str(min_count), "--scratch", scratch]
    os.sync()  # or this run would wait for the last one's writes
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


def locally(text, min_count):
    return Work(
        lambda: vsm.word_word(vsm.Corpus.from_files(text, min_count=min_count), core.WINDOW),
        lambda matrix: (sketch(matrix.values), 0),
    )


def on_dask(text, min_count, as_bag=False, trimming=False):
    import dask.bag
    from distributed import Client

    from vsm import distributed
    from vsm.text._readers import Files

    if not trimming:  # as docs/scale.md advises
        dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    client = Client(
        n_workers=THREADS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    client.run(__import__, "vsm.distributed")
    size = text.stat().st_size // len(Files(text).split(THREADS))  # the same parts for both
    texts = dask.bag.read_text(text, blocksize=size) if as_bag else Files(text)

    runs = []

    def run():
        runs.append(None)
        return distributed.word_word(texts, core.WINDOW, client=client, min_count=min_count)

    def summary(matrix):
        sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        client.shutdown()
        return sketch(matrix.values), sum(sent.values()) / len(runs)

    return Work(run, summary)


def agree(ours, theirs):
    assert_close(ours[0], theirs[0])
    return f"{theirs[1] / 1e6:,.0f} MB sent by the workers" if theirs[1] else ""


def clusters(text, large):
    contenders = {
        "local": locally,
        "Dask, files": on_dask,
        "Dask, a bag": partial(on_dask, as_bag=True),
        "Dask, files, trimming": partial(on_dask, trimming=True),
        "Dask, a bag, trimming": partial(on_dask, as_bag=True, trimming=True),
    }
    rows = race("One copy", contenders, text, core.MIN_COUNT, agree=agree)
    rows += race(f"{COPIES} copies", contenders, large, COPIES * core.MIN_COUNT, agree=agree)
    return [{name: row[name] for name in row if name != "Peak MB"} for row in rows]


def run(options):
    text = options.text or corpora.standard("all")
    corpora.FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=corpora.FOLDER) as name:
        folder = Path(name).resolve()
        (large := folder / "copies.txt").write_bytes(text.read_bytes() * COPIES)
        yield "budget", list(budgets(folder, text, large))
        yield "dask", clusters(text, large)
