"""Floors: how long a step's memory traffic or arithmetic alone takes, at this machine's rates."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import vsm
from bench.cache import prepared
from bench.machine import THREADS
from bench.process import Work
from bench.tables import cell

SLOT_WORDS = 4  # One slot of a hash table holds 16 bytes, which are four 32-bit words.


def streaming(read_bytes, written_bytes):
    """Read memory in order and fill new memory in order, on all cores, and do nothing else."""
    source = np.ones(max(read_bytes // 8, THREADS), np.int64)

    def run():
        target = np.empty(written_bytes // 8, np.int64)
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(np.max, np.array_split(source, THREADS)))
            list(pool.map(lambda part: part.fill(1), np.array_split(target, THREADS)))
        return target

    return Work(run)


# Three patterns of random access. Each returns a position in a table for every token. They come
# from the real text, because common words stay in the CPU's cache and uniform positions would not.


def hash_slots(text, min_count):
    """Return each token's slot in a half-full hash table of all the distinct words."""
    corpus = vsm.Corpus.from_files(text, document="line", min_count=1)
    slots = np.random.default_rng(0).permutation(2 * len(corpus.vocabulary)).astype(np.uint32)
    return SLOT_WORDS * slots[corpus.ids]


def row_counters(text, min_count):
    """Return each token's column in a dense row of counts."""
    return vsm.Corpus.from_files(text, document="line", min_count=min_count).ids + 1


def occurrences(text, min_count):
    """Return the tokens' positions in the text, grouped by word."""
    return np.argsort(row_counters(text, min_count), kind="stable").astype(np.uint32)


def accessing(pattern, text, min_count):
    """Add 1 at each position of a pattern. Each core takes a share, and has its own table."""
    import numba

    @numba.njit("void(uint32[::1], int32[::1])", nogil=True)
    def add(places, table):
        for place in places:
            table[place] += 1

    places = prepared(pattern, text, min_count).astype(np.uint32)
    tables = np.ones((THREADS, places.max() + 1), np.int32)

    def run():
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(add, np.array_split(places, THREADS), tables))

    return Work(run, lambda _: len(places))


def multiplying(n):
    """Multiply two float32 matrices of n × n with BLAS, on all cores."""
    a, b, product = np.ones((3, n, n), np.float32)
    return Work(lambda: np.matmul(a, b, out=product), lambda _: 2 * n**3)


def warm_seconds(runner, contender, *arguments):
    """Return a warm time. A first run may wait for memory, and so would not be a lower bound."""
    found = runner.measure(contender, *arguments, at_most=1)
    return found.warm or found.first


def rate(runner, contender, *arguments):
    """Return the warm operations per second of a contender whose summary is their number."""
    found = runner.measure(contender, *arguments, at_most=1)
    return found.summary / (found.warm or found.first)


def beside_vsm(runner, step, floor):
    """Return the cells that compare vsm's first run with a floor."""
    first = runner.ours[step].first
    return {"Floor": floor, "vsm": first, "Ratio": f"{cell(first / floor)}×"}
