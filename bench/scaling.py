"""How vsm's time grows with tokens, window and threads."""

import tempfile
from pathlib import Path

import vsm
from bench import core, corpora
from bench.harness import THREADS, Work, measure


def reading(text, window, n_jobs):
    return Work(lambda: core.read(text, n_jobs), lambda corpus: len(corpus.ids))


def counting(text, window, n_jobs):
    corpus = core.read(text)
    return Work(lambda: vsm.word_word(corpus, window, n_jobs=n_jobs), lambda m: int(m.values.nnz))


def weighting(text, window, n_jobs):
    counts = vsm.word_word(core.read(text), window)
    return Work(lambda: vsm.ppmi(counts.T.T, n_jobs=n_jobs))


def row(varied, text, window=core.WINDOW, n_jobs=THREADS):
    ids, counts, weights = (
        measure(f, text, window, n_jobs) for f in (reading, counting, weighting)
    )
    sizes = {"Tokens": ids.summary, "Window": window, "Threads": n_jobs, "Cells": counts.summary}
    seconds = {"To ids": ids.seconds, "Window counts": counts.seconds, "PPMI": weights.seconds}
    return {"Varied": varied, **sizes, **seconds}


def run(options):
    text = options.text or corpora.standard("all")
    rows, lines = [], text.read_bytes().splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as folder:
        for step in (8, 4, 2, 1):
            Path(folder, "part.txt").write_bytes(b"".join(lines[::step]))
            rows.append(row("tokens", Path(folder, "part.txt")))
    rows += [row("window", text, window) for window in (1, 2, 10, 20)]
    rows += [row("threads", text, n_jobs=2**i) for i in range(THREADS.bit_length())]
    yield "scaling", rows
