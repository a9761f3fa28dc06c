"""Small inputs take little address space, which `ulimit -v` and batch systems limit."""

import sys
import tracemalloc

import numpy as np
import pytest
from support import run_python

import vsm
import vsm.sklearn
from vsm._support import arrays
from vsm._support.arrays import Growing

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

# About 0.4 MB, with enough tokens and cells that a growing array starts to reserve room.
TOKENS = [[f"w{n}" for n in row] for row in np.random.default_rng(0).integers(0, 999, (900, 100))]
TEXTS = [" ".join(tokens) for tokens in TOKENS]
MOST = 100e6


def written(name, lines):
    with open(name, "w") as file:
        file.writelines(f"{line}\n" for line in lines)
    return name


def read_vectors(format):
    values = np.random.default_rng(0).integers(0, 9, (900, 100)).astype(np.float32)
    vsm.Vectors(values, [f"w{i}" for i in range(900)]).export("vectors", format=format)
    return vsm.Vectors.read("vectors", format=format)


def count_and_weigh(**options):
    corpus = vsm.Corpus.from_texts(TEXTS, **options)
    vsm.tfidf(vsm.term_document(corpus, **options))
    return vsm.ppmi(vsm.word_word(corpus, 2, subsample=1e-3, **options))


JOBS = {
    "text": lambda: vsm.Corpus.from_files(written("a.txt", TEXTS)),
    "table": lambda: vsm.Corpus.from_files(written("a.csv", ["text", *TEXTS]), column="text"),
    "tokens": lambda: vsm.Corpus.from_tokens(TOKENS),
    "glove": lambda: read_vectors("glove"),
    "word2vec": lambda: read_vectors("word2vec-binary"),
    "counts": count_and_weigh,
    "counts within a large budget": lambda: count_and_weigh(memory="20GB"),
    "index": lambda: vsm.Index.build(TEXTS).search("w1"),
    "vectorizer": lambda: vsm.sklearn.TfidfVectorizer().fit(TEXTS).transform(TEXTS),
    "hashing": lambda: vsm.sklearn.HashingVectorizer(ngram_range=(1, 2)).transform(TEXTS),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_small_input_reserves_little(job, tune):
    tune(GRAIN=1 << 15)
    tracemalloc.start()  # NumPy reports each allocation to it, whether or not it is written to.
    try:
        JOBS[job]()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 3e5 < peak < MOST


@pytest.mark.parametrize("gap", [0, 5])
@pytest.mark.parametrize("system", ["generous", "limited", "refusing"])
def test_a_growing_array_keeps_its_entries_with_or_without_a_reserve(monkeypatch, system, gap):
    monkeypatch.setattr(arrays, "address_space_is_limited", lambda: system == "limited")
    monkeypatch.setattr(arrays, "_RESERVE", 1 << 56 if system == "refusing" else 1 << 22)
    values, growing = np.arange(5_000_000).astype(np.uint8), Growing(np.uint8, np.inf, gap)
    for number, part in enumerate(np.split(values, 50)):
        growing.append(part)
        if number == 14:
            assert growing.has_room(2_000_000) == (system == "generous")
    np.testing.assert_array_equal(growing.finish()[gap:], values)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_under_a_limit_even_a_larger_input_reserves_only_what_it_needs():
    code = """
import re, resource, vsm
def size(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
before = size("VmPeak")
resource.setrlimit(resource.RLIMIT_AS, (before + (2 << 30),) * 2)
corpus = vsm.Corpus.from_texts(["a b c d e f g h " * 100] * 3000, n_jobs=1)
print(len(corpus.ids), size("VmPeak") - before)
"""
    n_tokens, growth = map(int, run_python(code))
    assert n_tokens == 2_400_000
    assert growth < MOST
