"""Counting and `embed` on a Dask cluster with default settings. The suite `scale` runs this."""

import io
import math
import time
from collections import Counter, defaultdict
from contextlib import redirect_stdout
from functools import partial

import numpy as np

import vsm
from bench import core, process
from bench.checks import assert_close, sketch
from bench.machine import THREADS
from bench.process import Work

PART_BYTES = 128_000_000  # the most that `--scheduler` puts in one part
TOL = 0.1  # the default of `embed`
# The client's memory is measured on one vocabulary, with ever more cells.
WINDOWS, FEW_DIMENSIONS = (1, 5, 20), 50

# The cluster and the corpus of the estimate. Cells grow as this power of the tokens.
WORKERS, WORKER_THREADS, LINK_BYTES = 16, 8, 1.25e9
TOKENS, WORDS, GROWTH = 10**10, 10**6, 0.78

STEPS = READ, COUNT, WEIGH, START, ITERATE, FINISH = (
    "Read, and choose the words",
    "Count",
    "PPMI",
    "Share out, and start the SVD",
    "Steps of the SVD",
    "Make the vectors",
)


def watch_messages():
    """Count the bytes that this process writes to Dask's connections, by who writes them."""
    from distributed.comm.tcp import TCP

    import vsm.distributed  # noqa: F401  A worker imports it before the clock starts.

    write, TCP.written = TCP.write, Counter()

    async def counted(self, *arguments, **options):
        size = await write(self, *arguments, **options)
        TCP.written[self.name == "Client->Scheduler"] += size
        return size

    TCP.write = counted


def used_here():
    """Return the bytes written by a client, those written by others, and the CPU seconds."""
    from distributed.comm.tcp import TCP

    return TCP.written[True], TCP.written[False], time.process_time()


def used(client):
    """Return the bytes sent and the CPU seconds so far. The client's includes the scheduler's."""
    _, sent, cpu = np.sum(list(client.run(used_here).values()), axis=0)
    names = "client", "scheduler", "client's CPU", "workers", "workers' CPU", "seconds"
    return Counter(dict(zip(names, (*used_here(), sent, cpu, time.perf_counter()), strict=True)))


def start():
    from distributed import Client

    client = Client(
        n_workers=THREADS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    watch_messages()
    client.run(watch_messages)
    return client


def lines_of(text):
    """Return a bag with as many partitions as the command line makes."""
    import dask.bag

    size = text.stat().st_size
    n_parts = THREADS * (size // (THREADS * PART_BYTES) + 1)
    return dask.bag.read_text(text, blocksize=size // n_parts)


def count_locally(text, min_count, output):
    def run():
        vsm.word_word(vsm.Corpus.from_files(text, min_count=min_count), core.WINDOW).save(output)

    return Work(run, lambda _: (sketch(vsm.load(output).values), 0))


def count_on_dask(text, min_count, output, as_bag=False):
    """Count on a local cluster. The command line saves its result, so every contender does."""
    from vsm import cli, distributed

    client, bag, runs = start(), lines_of(text), []
    command = ["count", text, "-o", output, "--window", core.WINDOW, "--min-count", min_count]
    command += ["--scheduler", client.scheduler.address]

    def run():
        runs.append(None)
        if as_bag:
            distributed.word_word(bag, core.WINDOW, client=client, min_count=min_count).save(output)
        else:
            with redirect_stdout(io.StringIO()):
                cli.main(list(map(str, command)))

    def summary(_):
        return sketch(vsm.load(output).values), used(client)["workers"] / len(runs)

    return Work(run, summary, close=client.shutdown)


COUNTERS = {
    "local": count_locally,
    "Dask, files": count_on_dask,
    "Dask, a bag": partial(count_on_dask, as_bag=True),
}


def counts_agree(ours, theirs):
    assert_close(ours[0], theirs[0])
    return f"{theirs[1] / 1e6:,.0f} MB sent by the workers" if theirs[1] else ""


def counts(runner, text, large, copies, output):
    runner.packages.add("dask")
    compare = partial(runner.compare, agree=counts_agree)
    rows = compare("One copy", COUNTERS, text, core.MIN_COUNT, output)
    rows += compare(f"{copies} copies", COUNTERS, large, copies * core.MIN_COUNT, output)
    # The peak would be that of the calling process alone, without the workers.
    return [{name: row[name] for name in row if name != "Peak MB"} for row in rows]


def singular_values(vectors):
    """Return them from U √S, which is what `embed` gives by default."""
    return np.square(vectors.values, dtype=np.float64).sum(axis=0).tolist()


def embed_locally(text):
    return Work(lambda: vsm.embed(core.read(text)), lambda v: {"s": singular_values(v)})


def embed_on_dask(text, **options):
    """Run `embed`, and record what each step uses. A step ends when one of its methods returns."""
    from vsm.distributed.embedding import OnWorkers, SpreadMatrix

    from vsm import distributed
    from vsm.distributed.corpus import Spread

    client, steps, sizes, marks = start(), defaultdict(Counter), Counter(), []

    def end(step):
        marks.append(used(client))
        steps[step].update(marks[-1] - marks[-2] + Counter(times=1))

    def watch(owner, name, step):
        method = getattr(owner, name)

        def watched(*arguments):
            result = method(*arguments)
            sizes["cells"] += sum(part.n_cells for part in result) if step == WEIGH else 0
            end(step)
            return result

        setattr(owner, name, watched)

    watch(Spread, "__init__", READ)
    watch(OnWorkers, "totals", COUNT)
    watch(OnWorkers, "weigh", WEIGH)
    watch(SpreadMatrix, "product", START)
    watch(SpreadMatrix, "gram_product", ITERATE)

    def run():
        steps.clear()
        sizes.clear()
        marks.append(used(client))
        # Starting the workers has set OMP_NUM_THREADS to 1 in this process too.
        vectors = distributed.embed(lines_of(text), client=client, n_jobs=THREADS, **options)
        end(FINISH)
        return vectors

    def summary(vectors):
        corpus = {"words": len(vectors), "tokens": int(vectors.labels.counts.sum())}
        return {"s": singular_values(vectors), "steps": dict(steps), **sizes, **corpus}

    return Work(run, summary, close=client.shutdown)


def vectors_agree(ours, theirs):
    error = np.abs(np.divide(theirs["s"], ours["s"]) - 1).max()
    if not error <= TOL:
        raise AssertionError(f"the singular values differ by {error:.2g}")
    return f"singular values within {error:.0e}" if theirs is not ours else ""


def traffic(run):
    """Return a row for each step of one run of `embed`."""
    return [
        {
            "Step": step,
            "Times": uses["times"],
            "Seconds": float(uses["seconds"]),
            "Workers' CPU": float(uses["workers' CPU"]),
            "Client's CPU": float(uses["client's CPU"]),
            **{f"MB from {who}": uses[who] / 1e6 for who in ("client", "scheduler", "workers")},
        }
        for step, uses in run["steps"].items()
    ]


def estimate(run):
    """Scale one run up to a large cluster and corpus, by the rules that docs/scale.md gives."""
    threads, tokens, words = WORKERS * WORKER_THREADS, TOKENS / run["tokens"], WORDS / run["words"]
    cells = tokens**GROWTH
    # Each thread makes one partial count, of which the other workers' share is sent.
    partials = threads / THREADS * (tokens * THREADS / threads) ** GROWTH
    partials *= (1 - 1 / WORKERS) / (1 - 1 / THREADS)
    # A panel goes to and from the scheduler, and to and from each worker.
    panels = words * (WORKERS + 1) / (THREADS + 1)
    # The factors of the workers' CPU and of the bytes, and the links that carry those at once.
    rules = {READ: (tokens, tokens, WORKERS), COUNT: (tokens, partials, WORKERS)}
    rows = []
    for step, uses in run["steps"].items():
        work, volume, links = rules.get(step, (cells, panels, 1))
        sent = volume * (uses["client"] + uses["scheduler"] + uses["workers"])
        parts = {
            "Workers": work * uses["workers' CPU"] / threads,
            "Client": words * uses["client's CPU"] / THREADS,
            "Network": sent / links / LINK_BYTES,
        }
        rows.append({"Step": step, "GB sent": sent / 1e9, **parts, "Seconds": sum(parts.values())})
    total = {name: math.fsum(row[name] for row in rows) for name in list(rows[0])[1:]}
    return [*rows, {"Step": "All", **total}]


def memory(text):
    """Yield the client's peak memory for each window."""
    for window in WINDOWS:
        options = {"dim": FEW_DIMENSIONS, "window": window, "subsample": None, "narrow_weight": 0}
        found = process.measure(partial(embed_on_dask, **options), (text,), True)
        n_words, n_cells = found.summary["words"], found.summary["cells"]
        yield {
            "Window": window,
            "Words": n_words,
            "Cells": n_cells,
            "The matrix's MB": round(8 * n_cells / 1e6),
            "Client's peak MB": round(found.megabytes),
        }


def embeddings(runner, text):
    """Yield the name and the rows of each table about `embed`."""
    runs = []

    def agree(ours, theirs):
        runs.append(theirs)
        return vectors_agree(ours, theirs)

    contenders = {"local": embed_locally, "Dask, a bag": embed_on_dask}
    yield "dask-embed", runner.compare("File to word vectors", contenders, text, agree=agree)
    if len(runs) > 1:
        yield "dask-traffic", traffic(runs[1])
    if len(runs) > 1 and THREADS > 1:
        yield "dask-estimate", estimate(runs[1])
    if runner.wants("client's memory"):
        yield "dask-memory", list(memory(text))
