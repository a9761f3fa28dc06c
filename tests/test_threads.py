"""Threads that share objects. Without the GIL they really run at once: see `tools/port 3.14t`."""

import io
import pickle
import pkgutil
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import run_python

import vsm
from vsm import _native

THREADS = 6
TEXTS = [f"W{i % 53} é{i % 7} {chr(0x4E00 + i)} w{i % 31} pie" for i in range(300)]


@pytest.fixture(autouse=True)
def _switching_often(tune):
    tune(GRAIN=256)
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def at_once(function):
    start = threading.Barrier(THREADS, timeout=60)

    def run(number):
        start.wait()
        return function(number)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(run, range(THREADS)))


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="Python has a GIL")
def test_no_kernel_turns_the_gil_back_on():
    kernels = [module.name for module in pkgutil.iter_modules(_native.__path__, "vsm._native.")]
    code = f"import sys, vsm.cli, {', '.join(kernels)}; print(sys._is_gil_enabled())"
    assert run_python(code, PYTHON_GIL="") == ["False"]


def cells(matrix):
    return matrix.values.toarray().tolist()


def new_corpus():
    return vsm.Corpus.from_texts(TEXTS)


def new_vectors():
    return vsm.Vectors(np.random.default_rng(0).random((300, 12)), [f"w{i}" for i in range(300)])


# For each kind of object: how to make one, and a use that fills its caches.
USES = {
    "corpus": (
        new_corpus,
        lambda corpus: (cells(vsm.word_word(corpus, 2)), corpus.encode(TEXTS[:9]).ids.tolist()),
    ),
    "matrix": (
        lambda: vsm.word_word(new_corpus(), 2),
        lambda counts: (counts["pie", "w3"], cells(vsm.ppmi(counts))),
    ),
    "dense vectors": (
        new_vectors,
        lambda vectors: (vectors.most_similar("w5"), vsm.nearest(vectors, k=2)[7][0].tolist()),
    ),
    "sparse vectors": (
        lambda: vsm.Vectors(vsm.ppmi(vsm.word_word(new_corpus(), 2))),
        lambda vectors: [vectors.most_similar(f"w{i}") for i in range(20)],
    ),
    "index": (
        lambda: vsm.Index.build(TEXTS),
        lambda index: ([index.search(text) for text in TEXTS[:20]], index.search_many(TEXTS[:20])),
    ),
}


@pytest.mark.parametrize("mapped", [False, True], ids=["in memory", "mapped"])
@pytest.mark.parametrize("kind", USES)
def test_threads_may_be_the_first_to_use_an_object_together(kind, mapped, tmp_path):
    make, use = USES[kind]
    shared = make()
    if mapped:
        shared.save(tmp_path / "a.vsm")
        shared = vsm.load(tmp_path / "a.vsm", mmap=True)

    def use_it_or_its_pickle(number):
        return use(pickle.loads(pickle.dumps(shared)) if number % 3 == 2 else shared)

    assert at_once(use_it_or_its_pickle) == [use(make())] * THREADS


def test_a_cache_may_be_filled_while_its_object_is_pickled():
    corpus, file = new_corpus(), io.BytesIO()

    class Interrupted(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, np.ndarray):
                vars(corpus)["_cached"] = None

    Interrupted(file).dump(corpus)
    assert pickle.loads(file.getvalue()).ids.tolist() == corpus.ids.tolist()


def test_threads_may_share_a_tokenizer_while_it_learns_new_characters():
    tokenizer, capitals = vsm.Tokenizer(), [chr(code) for code in range(0x10400, 0x10428)]
    text, expected = " ".join(capitals), [letter.lower() for letter in capitals]
    assert at_once(lambda _: tokenizer(text)) == [expected] * THREADS


def test_a_list_of_tokens_may_change_while_it_is_read():
    tokens, done = [], threading.Event()

    def change():
        while not done.is_set():
            tokens.extend(f"w{i}" for i in range(300))
            tokens.clear()

    def read(number):
        words = set()
        for _ in range(5):
            words.update(vsm.Corpus.from_tokens([["w0"], *[tokens] * 200]).vocabulary)
        return words

    with ThreadPoolExecutor(1) as pool:
        pool.submit(change)
        try:
            found = at_once(read)
        finally:
            done.set()
    assert {"w0"} <= set().union(*found) <= {f"w{i}" for i in range(300)}
