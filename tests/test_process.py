"""What vsm does to the process that it runs in."""

import os
import platform
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import assert_same, corpus_of, run_python, zipf_documents

import vsm


def test_importing_loads_no_extra():
    loaded = run_python("import sys, vsm; print(*sys.modules)")
    assert not {"pandas", "sklearn", "matplotlib", "Stemmer", "dask", "tqdm"} & set(loaded)


def test_the_portable_path_can_be_forced():
    assert (
        run_python("import vsm.cli; vsm.cli.main(['--version'])", VSM_VECTOR="portable")[-1]
        == "(portable)"
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_compute():
    code = """
import os, numpy, vsm
corpus = vsm.Corpus.from_ids(numpy.random.default_rng(0).integers(0, 900, 600_000))
def job():
    return vsm.svd(vsm.ppmi(vsm.word_word(corpus, 2)), 3).vectors().most_similar(0)
expected = job()
if os.fork() == 0:
    os._exit(job() != expected)
print(os.wait()[1])
"""
    assert run_python(code) == ["0"]


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64") or sys.version_info >= (3, 14),
    reason="elsewhere a thread may not be given so small a stack",
)
def test_a_call_needs_under_half_of_the_stack_that_musl_gives_a_thread():
    code = """
import threading, vsm
from vsm._support import tuning
texts = [f"W{i % 53} é{i % 7} {chr(0x4E00 + i)} w{i % 31} pie" for i in range(900)]
def job():
    corpus = vsm.Corpus.from_texts(texts, n_jobs=2)
    counts = vsm.word_word(corpus, 2, n_jobs=2)
    return (
        vsm.Vectors(vsm.ppmi(counts, n_jobs=2)).most_similar("pie"),
        vsm.tfidf(vsm.term_document(corpus, n_jobs=2), n_jobs=2).values.sum(),
        vsm.Index.build(texts, n_jobs=2).search("w3 é1"),
    )
threading.stack_size(64 * 1024)
with tuning.override(GRAIN=1024):
    found = job()
threading.stack_size(0)
print(found == job())
"""
    assert run_python(code) == ["True"]


def test_threads_may_share_objects():
    corpus = corpus_of(zipf_documents(100, 300, 500), 500)
    expected = vsm.ppmi(vsm.word_word(corpus))
    vectors = vsm.Vectors(expected)
    with ThreadPoolExecutor(4) as pool:
        for weights in pool.map(lambda _: vsm.ppmi(vsm.word_word(corpus)), range(8)):
            assert_same(weights, expected)
        assert list(pool.map(vectors.most_similar, range(50))) == [
            vectors.most_similar(i) for i in range(50)
        ]


def test_progress_goes_to_standard_error(capsys):
    vsm.ppmi(
        vsm.word_word(vsm.Corpus.from_texts(["a b"], progress=True), progress=True), progress=True
    )
    out, err = capsys.readouterr()
    assert not out
    assert all(stage in err for stage in ("reading", "counting", "weighting"))
