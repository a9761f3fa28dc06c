import errno
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import assert_same, corpus_of, id_documents, texts, zipf_documents

import vsm
from vsm._support import arrays, budget

MEMORY = "2GB"  # enough for seven threads
TEXTS = [" ".join(f"w{i + 1}" for i in ids) for ids in zipf_documents(400, 60, 300)]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def tight(tune):
    """Make batches and segments so short that a few tokens need several."""
    tune(MAX_BATCH=6, MAX_SEGMENT=7)


@pytest.mark.parametrize(
    ("text", "size"),
    [("500MB", 5e8), ("2gb", 2e9), ("1.5 GiB", 1.5 * 2**30), ("64M", 64e6), (" 12 ", 12), (7, 7)],
)
def test_sizes(text, size):
    assert budget.parse(text) == size


@pytest.mark.parametrize(
    ("memory", "error"), [("lots", ValueError), (-1, ValueError), (2.5, TypeError)]
)
def test_bad_sizes(memory, error):
    with pytest.raises(error, match="memory"):
        vsm.Corpus.from_texts(["a"], memory=memory)


@given(
    st.lists(texts, min_size=1, max_size=6),
    st.sampled_from([{}, {"min_count": 2}, {"max_words": 3}, {"vocabulary": ["b", "a", "zz"]}]),
    st.sampled_from([None, str.split, vsm.Tokenizer(stop_words=["a"], stemmer=lambda w: w[:1])]),
)
def test_reading_equals_reading_in_memory(tight, n_jobs, texts, options, tokenizer):
    def read(**more):
        try:
            corpus = vsm.Corpus.from_texts(texts, tokenizer=tokenizer, **options, **more)
        except ValueError as error:
            return str(error)
        words = list(corpus.vocabulary), corpus._counted.counts.tolist()
        return corpus.ids.tolist(), corpus.offsets.tolist(), words, corpus._settings()

    assert read(memory=MEMORY, n_jobs=n_jobs) == read()


@pytest.mark.parametrize("options", [{}, {"min_count": 3}, {"max_words": 20}])
def test_threads_read_many_parts_and_shards_into_scratch_files(tune, pools, options):
    tokenizer = vsm.Tokenizer(stop_words=["w1"])
    expected = vsm.Corpus.from_texts(TEXTS, tokenizer=tokenizer, n_jobs=1, **options)
    tune(GRAIN=64, MAX_BATCH=500)
    found = vsm.Corpus.from_texts(TEXTS, tokenizer=tokenizer, memory=MEMORY, n_jobs=3, **options)
    assert pools.count(3) > 10
    assert found.vocabulary == expected.vocabulary
    assert_array_equal(found.vocabulary.counts, expected.vocabulary.counts)
    assert_array_equal(found.ids, expected.ids)
    assert_array_equal(found.offsets, expected.offsets)


@given(
    id_documents,
    st.sampled_from(["flat", "linear", "harmonic", [0.1, 0, 0.7]]),
    st.sampled_from(["both", "left"]),
    st.sampled_from([{}, {"close_gaps": True}, {"close_gaps": True, "subsample": 0.1}]),
    st.sampled_from([{}, {"targets": [3, 0]}, {"contexts": [1, 4]}]),
)
def test_window_counts_equal_those_in_memory(tight, n_jobs, documents, decay, side, gaps, part):
    corpus, options = corpus_of(documents), {"decay": decay, "direction": side, **gaps, **part}
    expected = vsm.word_word(corpus, 3, **options)
    found = vsm.word_word(corpus, 3, memory=MEMORY, n_jobs=n_jobs, **options)
    assert_same(found, expected)
    assert_same(vsm.ppmi(found, memory=MEMORY), vsm.ppmi(expected))


@given(id_documents, st.sampled_from([vsm.tfidf, vsm.bm25]), st.sampled_from([None, np.uint8]))
def test_document_weights_equal_those_in_memory(n_jobs, documents, weigh, dtype):
    assume(any(word >= 0 for document in documents for word in document))
    corpus = corpus_of(documents)
    counts = vsm.term_document(corpus, dtype=dtype, memory=MEMORY, n_jobs=n_jobs)
    assert_same(weigh(counts, memory=MEMORY), weigh(vsm.term_document(corpus)))


def test_vectors_equal_those_in_memory():
    texts = [" ".join(map(str, ids + 1)) for ids in zipf_documents(2000, 60, 1500)]
    expected = vsm.embed(texts, 10)
    assert_array_equal(vsm.embed(texts, 10, memory=MEMORY).values, expected.values)
    assert_array_equal(vsm.embed(vsm.Corpus.from_texts(texts), 10, memory=MEMORY), expected)


@pytest.mark.parametrize("limit", [2**31 - 1, 500])
def test_results_are_mapped_whatever_the_width_of_their_indices(tune, limit, tmp_path):
    expected = vsm.ppmi(vsm.word_word(vsm.Corpus.from_texts(TEXTS)))
    tune(MAX_INT32=limit)
    corpus = vsm.Corpus.from_texts(TEXTS, memory=MEMORY)
    weights = vsm.ppmi(vsm.word_word(corpus, memory=MEMORY), memory=MEMORY)
    assert all(map(arrays.is_mapped, [corpus.ids, weights.values.data, weights.values.indices]))
    assert weights.values.indices.dtype == (np.int64 if limit == 500 else np.int32)
    weights.save(tmp_path / "weights.vsm")
    assert_same(vsm.load(tmp_path / "weights.vsm", mmap=True), expected)
    exact = np.linalg.svd(expected.values.toarray(), compute_uv=False)[:5]
    assert vsm.svd(weights, 5, solver="krylov", memory=MEMORY).s == pytest.approx(exact, 1e-3)


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (lambda memory: vsm.Corpus.from_texts(map(str, range(60_000)), memory=memory), "60,000"),
        (lambda memory: vsm.embed(TEXTS, 200, min_count=1, memory=memory), "201 components"),
    ],
)
def test_a_refusal_names_a_size_that_does(job, cause):
    with pytest.raises(ValueError, match=f"memory=30MB is too small for .*{cause}") as refusal:
        job("30MB")
    assert job(re.search(r"(\d+MB) would do", str(refusal.value))[1])


def open_in(folder):
    links = [path.resolve() for path in Path("/proc/self/fd").iterdir()]
    return [link for link in links if link.parent == folder]


@linux_only
@pytest.mark.parametrize("stop", [KeyboardInterrupt, RuntimeError])
def test_scratch_files_go_where_they_are_told_and_never_stay(tmp_path, stop):
    def texts():
        yield from TEXTS
        assert open_in(tmp_path)
        assert not os.listdir(tmp_path)  # so even a killed process leaves nothing
        raise stop

    with pytest.raises(stop):
        vsm.Corpus.from_texts(texts(), memory=MEMORY, scratch=tmp_path)
    vsm.embed(TEXTS, 5, memory=MEMORY, scratch=tmp_path)
    assert not open_in(tmp_path)


@linux_only
def test_a_full_disk_is_one_line_and_leaves_the_output_whole(tmp_path):
    import resource

    (tmp_path / "text.txt").write_text("\n".join(TEXTS))
    vsm.Matrix([[7]]).save(tmp_path / "out.vsm")
    for options, place in [([], "out.vsm"), (["--memory", "200MB", "--scratch", "."], "scratch")]:
        result = subprocess.run(
            [sys.executable, "-m", "vsm", "count", "text.txt", "-o", "out.vsm", *options],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        )
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert place in result.stderr
        assert os.strerror(errno.EFBIG) in result.stderr
        assert sorted(os.listdir(tmp_path)) == ["out.vsm", "text.txt"]
        assert vsm.load(tmp_path / "out.vsm")[0, 0] == 7


def test_an_endless_tail_breaks_neither_the_budget_nor_the_counts():
    import tracemalloc

    lines = (f"the {' '.join(map(str, range(i, i + 100)))} end" for i in range(0, 1_500_000, 100))
    tracemalloc.start()
    try:
        corpus = vsm.Corpus.from_texts(lines, min_count=2, memory="60MB")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (corpus.vocabulary, corpus.vocabulary.counts.tolist()) == (["end", "the"], [15_000] * 2)
    assert peak < 60e6


@pytest.mark.parametrize(
    "job",
    [
        lambda memory: vsm.Corpus.from_texts(TEXTS, memory=memory),
        lambda memory: vsm.word_word(vsm.Corpus.from_texts(TEXTS), memory=memory),
        lambda memory: vsm.embed(TEXTS, 5, memory=memory),
    ],
)
def test_a_budget_too_small_to_start_names_one_that_does(job):
    with pytest.raises(ValueError, match="memory=1MB is too small") as refusal:
        job("1MB")
    assert job(re.search(r"(\d+MB) would do", str(refusal.value))[1])


def test_embed_is_refused_once_for_both_its_words_and_its_svd():
    texts = [f"{i} {i // 2}" for i in range(60_000)]
    with pytest.raises(ValueError, match="301 components of a 60,000"):
        vsm.embed(texts, min_count=1, memory="30MB")


def test_the_wider_solve_for_a_repeated_value_keeps_to_the_budget():
    values = scipy.sparse.diags_array([5] * 40 + [*np.linspace(0, 1, 12_000)])
    with pytest.raises(ValueError, match="too small for 64 components"):
        vsm.svd(values, 64, tol=0.01, memory="85MB")
