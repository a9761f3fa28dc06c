"""What vsm does to the process that it runs in."""

import os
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
