"""How vsm's time grows with the number of tokens, the window and the number of threads."""

import statistics
import tempfile
import time
from pathlib import Path

import vsm
from bench import core, corpora
from bench.machine import THREADS
from bench.process import in_fresh_process

MAX_PROCESSES = 3


def pipeline(text, window, n_jobs):
    """Run the three steps once. Return the sizes of their results, and their times."""
    start = time.perf_counter()
    corpus = core.read(text, n_jobs)
    read = time.perf_counter()
    counts = vsm.word_word(corpus, window, n_jobs=n_jobs)
    counted = time.perf_counter()
    weights = vsm.ppmi(counts, n_jobs=n_jobs)
    weighted = time.perf_counter()
    del weights  # only now, because freeing it takes time
    sizes = {"Tokens": len(corpus.ids), "Window": window, "Threads": n_jobs}
    times = {"To ids": read - start, "Window counts": counted - read, "PPMI": weighted - counted}
    return sizes | {"Cells": int(counts.values.nnz)}, times


def row(runner, varied, text, window=core.WINDOW, n_jobs=THREADS):
    n = min(runner.processes, MAX_PROCESSES)
    runs = [in_fresh_process(pipeline, text, window, n_jobs) for _ in range(n)]
    sizes, steps = runs[0]
    medians = {step: statistics.median(times[step] for _, times in runs) for step in steps}
    return {"Varied": varied, **sizes, **medians, "Processes": n}


def run(runner):
    text = runner.text or corpora.standard("all")
    rows, lines = [], text.read_bytes().splitlines(keepends=True)
    if runner.wants("tokens"):
        with tempfile.TemporaryDirectory() as folder:
            for step in (8, 4, 2, 1):
                Path(folder, "part.txt").write_bytes(b"".join(lines[::step]))
                rows.append(row(runner, "tokens", Path(folder, "part.txt")))
    if runner.wants("window"):
        rows += [row(runner, "window", text, window) for window in (1, 2, 10, 20)]
    if runner.wants("threads"):
        rows += [row(runner, "threads", text, n_jobs=2**i) for i in range(THREADS.bit_length())]
    yield "scaling", rows
