import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import N_WORDS, as_array, assert_same, corpus_of, dense, id_documents, zipf_documents

import vsm
from vsm import reference
from vsm._support import tuning

some_words = st.none() | st.lists(st.integers(0, N_WORDS - 1), unique=True)


@st.composite
def windows(draw):
    window = draw(st.sampled_from([1, 2, 3, 7, 30]))
    weights = st.lists(st.sampled_from([0, 0.1, 1, 2.5]), min_size=window, max_size=window)
    return {
        "window": window,
        "decay": draw(st.sampled_from(["flat", "linear", "harmonic"]) | weights),
        "direction": draw(st.sampled_from(["both", "left", "right"])),
        "close_gaps": draw(st.booleans()),
        "subsample": draw(st.sampled_from([None, 0.05])),
        "seed": draw(st.integers(0, 2**64 - 1)),
    }


def count(texts, window=1, min_count=1, **options):
    return vsm.word_word(vsm.Corpus.from_texts(texts, min_count=min_count), window, **options)


@pytest.mark.usefixtures("every_vector_path")
@given(id_documents)
def test_term_document_equals_the_reference(n_jobs, documents):
    counts = vsm.term_document(corpus_of(documents), n_jobs=n_jobs)
    expected = as_array(reference.term_document(documents), (len(documents), N_WORDS))
    assert_array_equal(dense(counts), expected.T)
    assert counts.values.nnz == np.count_nonzero(expected)


@pytest.mark.usefixtures("every_vector_path")
@given(id_documents, windows(), some_words, some_words)
def test_word_word_equals_the_reference(n_jobs, documents, options, targets, contexts):
    part = {"targets": targets, "contexts": contexts}
    counts = vsm.word_word(corpus_of(documents), **options, **part, n_jobs=n_jobs)
    rows, columns = (range(N_WORDS) if words is None else words for words in part.values())
    assert (counts.rows, counts.columns) == (rows, columns)

    shape = N_WORDS, N_WORDS
    expected = as_array(reference.word_word(documents, **options, **part), shape)[rows][:, columns]
    assert_allclose(dense(counts), expected, rtol=1e-13)
    assert counts.values.nnz == np.count_nonzero(expected)

    whole = as_array(reference.word_word(documents, **options), shape)
    assert_allclose(counts.row_totals, whole.sum(axis=1)[rows], rtol=1e-13)
    assert_allclose(counts.column_totals, whole.sum(axis=0)[columns], rtol=1e-13)
    assert counts.total == pytest.approx(whole.sum())


@pytest.mark.usefixtures("every_vector_path")
@pytest.mark.parametrize("n_words", [300, 20_000, 5_000_000])
def test_rows_of_every_density_equal_the_reference(n_words):
    documents = [document.tolist() for document in zipf_documents(30, 1500, n_words)]
    corpus = corpus_of(documents, n_words)
    for counts, expected in (
        (vsm.word_word(corpus, 3), reference.word_word(documents, 3)),
        (vsm.term_document(corpus).T, reference.term_document(documents)),
    ):
        cells = counts.values.tocoo()
        found = zip(cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), strict=True)
        assert list(found) == sorted((i, j, n) for i in expected for j, n in expected[i].items())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"decay": [0.7, 0.1], "window": 2},
        {"targets": [2, 0, 7], "contexts": [5, 1, 2]},
        {"subsample": 0.01, "close_gaps": True},
    ],
)
def test_threads_change_no_bit(tune, pools, options):
    tune(GRAIN=64, FREQUENT_WORDS=5)
    corpus = corpus_of(zipf_documents(100, 40, 30), 30)
    serial = vsm.word_word(corpus, **options, n_jobs=1), vsm.term_document(corpus, n_jobs=1)
    pools.clear()
    threaded = vsm.word_word(corpus, **options, n_jobs=3)
    assert set(pools) == {3}
    assert_same(threaded, serial[0])
    assert_array_equal(threaded.column_totals, serial[0].column_totals)
    pools.clear()
    assert_same(vsm.term_document(corpus, n_jobs=3), serial[1])
    assert pools == [3]


@pytest.mark.parametrize("window", [55, 56, 57, 112, 130])
@pytest.mark.parametrize("direction", ["left", "right"])
def test_long_windows_stop_at_the_ends_of_their_document(window, direction):
    random = np.random.default_rng(window)
    lengths = [3, 200, 56, 0, 57, 113, 1, 58, 64]
    documents = [random.integers(-1, 40, length).tolist() for length in lengths]
    options = {"window": window, "direction": direction}
    expected = as_array(reference.word_word(documents, **options), (40, 40))
    assert_array_equal(dense(vsm.word_word(corpus_of(documents, 40), **options)), expected)


@given(id_documents, windows(), some_words, st.sampled_from([1, 5, 16]), st.booleans())
def test_segments_change_no_bit(documents, options, contexts, length, on_disk):
    corpus = corpus_of(documents)
    expected = vsm.word_word(corpus, **options, contexts=contexts)
    with tuning.override(MAX_SEGMENT=length):
        memory = "1GB" if on_disk else None
        assert_same(vsm.word_word(corpus, **options, contexts=contexts, memory=memory), expected)


@pytest.mark.parametrize("weight", [2**31, 2**32, 10**12])
def test_large_whole_weights_do_not_overflow(weight):
    assert count(["a a a"], decay=[weight])["a", "a"] == 4 * weight


@given(id_documents, st.sampled_from(["flat", "linear", "harmonic"]))
def test_both_is_symmetric_and_is_right_plus_its_transpose(documents, decay):
    both, right, left = (
        dense(vsm.word_word(corpus_of(documents), 3, decay=decay, direction=direction))
        for direction in ("both", "right", "left")
    )
    assert_array_equal(both, both.T)
    assert_array_equal(left, right.T)
    assert_allclose(both, right + right.T, rtol=1e-15)


def test_the_wide_types_give_the_same_counts(tune):
    corpus = corpus_of(zipf_documents(20, 50, 40), 40)
    expected = vsm.word_word(corpus), vsm.term_document(corpus)
    tune(MAX_INT32=10)
    tune(MAX_SEGMENT=10)
    tune(MAX_NARROW=10)
    for wide, narrow in zip(
        (vsm.word_word(corpus), vsm.term_document(corpus)), expected, strict=True
    ):
        assert (wide.values.indices.dtype, narrow.values.indices.dtype) == (np.int64, np.int32)
        assert_same(wide, narrow)
        assert_same(vsm.ppmi(wide), vsm.ppmi(narrow))


def test_a_repeated_word_counts_itself():
    assert count(["ho ho ho"])["ho", "ho"] == 4
    assert count(["ho ho ho"], direction="right")["ho", "ho"] == 2


def test_windows_never_cross_a_document():
    assert count(["a b", "c d"], 5)["b", "c"] == 0


def test_a_pruned_word_keeps_its_place_unless_gaps_are_closed():
    texts = ["a rare b", "a", "b"]
    assert count(texts, min_count=2)["a", "b"] == 0
    assert count(texts, min_count=2, close_gaps=True)["a", "b"] == 1


def test_float32_counts_do_not_stall_at_two_to_the_24():
    corpus = vsm.Corpus.from_ids(np.zeros(10_000_001, np.int8))
    for decay in ("flat", "linear"):
        assert vsm.word_word(corpus, 1, decay=decay, dtype=np.float32)[0, 0] == 20_000_000


def test_a_count_must_fit_its_type():
    corpus = vsm.Corpus.from_texts(["a " * 300])
    assert vsm.term_document(corpus, dtype=np.uint16).values.dtype == np.uint16
    with pytest.raises(ValueError, match="300 does not fit in uint8"):
        vsm.term_document(corpus, dtype=np.uint8)
    with pytest.raises(ValueError, match="598 does not fit in int8"):
        vsm.word_word(corpus, 1, dtype="int8")


def test_default_types():
    assert count(["a b"]).values.dtype == np.int64
    assert count(["a b"], decay="harmonic").values.dtype == np.float64


def test_subsampling_keeps_the_stated_share():
    corpus = vsm.Corpus.from_ids(np.zeros(200_000, np.int8))
    kept = vsm.word_word(corpus, 1, direction="right", subsample=0.04, close_gaps=True).total
    assert kept == pytest.approx(200_000 * 0.2, rel=0.02)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"window": 0}, ValueError, "at least 1"),
        ({"window": 10**12}, ValueError, "at most 100,000"),
        ({"window": 2.0}, TypeError, "integer"),
        ({"decay": "cubic"}, ValueError, "decay"),
        ({"decay": [1, 2]}, ValueError, "2 weights"),
        ({"decay": [-1]}, ValueError, "at least 0"),
        ({"decay": [float("nan")]}, ValueError, "finite"),
        ({"decay": "linear", "dtype": int}, ValueError, "not whole"),
        ({"dtype": complex}, ValueError, "dtype"),
        ({"direction": "up"}, ValueError, "direction"),
        ({"subsample": 0}, ValueError, "above 0"),
        ({"targets": "a"}, TypeError, "list"),
        ({"targets": ["a", "a"]}, ValueError, "twice"),
        ({"contexts": ["z"]}, KeyError, "'z'"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        count(["a b"], **options)


def test_texts_are_not_a_corpus():
    with pytest.raises(TypeError, match="from_texts"):
        vsm.word_word(["a b"])
