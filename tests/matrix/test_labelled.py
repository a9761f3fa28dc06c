import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import assert_same, dense

import vsm
from vsm import Corpus, Matrix

CELLS = [[1, 0, 5], [2, 2, 0]]
SMALL = Matrix(CELLS, ["a", "b"], ["x", "y", "z"])
COUNTERS = [vsm.term_document, vsm.word_word, lambda corpus: vsm.term_document(corpus).T]
days = st.lists(st.text("abcde", min_size=1, max_size=9).map(" ".join), min_size=1, max_size=4)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_any_sparse_layout_is_taken(layout):
    assert dense(Matrix(scipy.sparse.csr_matrix(CELLS).asformat(layout))).tolist() == CELLS


def test_narrow_duplicates_are_added_in_64_bits():
    cells = scipy.sparse.coo_array((np.uint8([200, 100]), ([0, 0], [0, 0])))
    assert Matrix(cells)[0, 0] == 300


def test_totals_past_two_to_the_53_are_exact():
    assert Matrix([[2**60, 1]]).total == 2**60 + 1


@pytest.mark.parametrize(
    "layout", [scipy.sparse.csr_array, scipy.sparse.csc_array, scipy.sparse.bsr_array]
)
@pytest.mark.parametrize(
    ("part", "value"), [("indices", 10**6), ("indices", -1), ("indptr", 10**6)]
)
def test_an_array_that_points_outside_itself_is_refused(layout, part, value):
    broken = layout(np.array(CELLS))
    getattr(broken, part)[1] = value
    for take in (Matrix, vsm.ppmi, vsm.svd, vsm.Vectors, lambda a: vsm.cosine(a, a)):
        with pytest.raises(ValueError, match="sparse array"):
            take(broken)


def test_neither_the_source_nor_the_values_can_change_it():
    source = scipy.sparse.csr_array(CELLS)
    matrix = Matrix(source)
    source.data[:] = 9
    matrix.values.indices = np.array([7, 7, 7, 7])
    with pytest.raises(ValueError, match="read-only"):
        matrix.values.data[0] = 9
    assert dense(matrix).tolist() == CELLS


def test_the_transpose_copies_nothing():
    assert (SMALL.T.rows, SMALL.T["z", "a"]) == (SMALL.columns, 5)
    assert np.shares_memory(SMALL.T.values.data, SMALL.values.data)
    assert np.shares_memory(SMALL.T.values.indices, SMALL.values.indices)


def test_indexing_takes_labels_only():
    with pytest.raises(KeyError, match="labels are like 'a'"):
        SMALL[0, 0]
    with pytest.raises(TypeError, match="select"):
        SMALL["a", :]
    assert Matrix(CELLS).select(rows=[1])[1, 0] == 2


def test_a_slice_keeps_its_order_and_the_totals_of_the_whole():
    part = SMALL.select(["b"], ["z", "x"])
    assert dense(part).tolist() == [[0, 2]]
    assert (part.row_totals.tolist(), part.column_totals.tolist(), part.total) == ([4], [5, 3], 10)
    assert SMALL.select(rows=[]).shape == (0, 3)


def test_top_breaks_ties_by_position_and_does_not_pad():
    assert SMALL.top("b") == SMALL.T.T.top("b") == [("x", 2), ("y", 2)]
    assert SMALL.T.top("x", 1) == [("b", 2)]


def test_pandas_in_and_out():
    frame = pd.DataFrame(CELLS, ["a", "b"], ["x", "y", "z"])
    assert_same(Matrix(frame), SMALL)
    assert SMALL.to_pandas().equals(frame)


def test_blocks_are_aligned_by_row():
    stacked = Matrix.hstack({"p": SMALL, "q": Matrix([[7], [8]], ["c", "a"], ["x"])})
    assert (stacked.rows, stacked.columns) == (["a", "b", "c"], ["p:x", "p:y", "p:z", "q:x"])
    assert dense(stacked).tolist() == [[1, 0, 5, 8], [2, 2, 0, 0], [0, 0, 0, 7]]


@given(days, days, st.sampled_from(COUNTERS))
def test_a_sum_equals_a_recount(monday, tuesday, count):
    total = count(Corpus.from_texts(monday)) + count(Corpus.from_texts(tuesday))
    recount = count(Corpus.from_texts(monday + tuesday))
    assert_same(total, recount)
    assert total.settings == recount.settings


@given(days, st.sampled_from(COUNTERS))
def test_pruning_equals_a_recount(texts, count):
    texts = [*texts, "a a a"]
    pruned, recount = (
        count(Corpus.from_texts(texts)).prune(3),
        count(Corpus.from_texts(texts, min_count=3)),
    )
    assert_same(pruned, recount)
    assert (pruned.total, pruned.settings) == (recount.total, recount.settings)


@given(days, days)
def test_a_sum_of_slices_keeps_the_totals_of_the_whole(monday, tuesday):
    a, b, both = (
        vsm.word_word(Corpus.from_texts(texts), targets=["a"], contexts=["b", "a"])
        for texts in (["a b", *monday], ["b a", *tuesday], ["a b", "b a", *monday, *tuesday])
    )
    assert_same(a + b, both)
    assert_array_equal((a + b).column_totals, both.column_totals)
    assert (a + b).total == both.total


def test_counts_that_do_not_add_up():
    corpus = Corpus.from_texts(["a b a"], names=["monday"])
    counts = vsm.word_word(corpus)
    with pytest.raises(ValueError, match="weights do not add up"):
        vsm.ppmi(counts) + vsm.ppmi(counts)
    with pytest.raises(ValueError, match="window is 4 in one and 2"):
        counts + vsm.word_word(corpus, 2)
    with pytest.raises(ValueError, match="tokenizer"):
        counts + vsm.word_word(Corpus.from_texts(["a"], tokenizer=str.split))
    with pytest.raises(ValueError, match="document named 'monday'"):
        vsm.term_document(corpus) + vsm.term_document(corpus)
    with pytest.raises(ValueError, match=r"pruned apart.*'b'.*without min_count"):
        counts + counts.prune(2)
    with pytest.raises(ValueError, match="subsampled counts do not add up"):
        vsm.word_word(corpus, subsample=0.1) + vsm.word_word(corpus, subsample=0.1, seed=1)


def test_narrow_counts_are_added_in_64_bits():
    counts = vsm.word_word(Corpus.from_texts(["a " * 101]), 1, dtype=np.uint8)
    assert (counts + counts)["a", "a"] == 400


def test_labels_stay_text_when_printed():
    matrix = Matrix([[1]], ["<b>$x$"], ["\x1b[2J"])
    assert "\x1b" not in repr(matrix)
    assert "&lt;b&gt;<span>$</span>x" in matrix._repr_html_()


def test_a_large_matrix_prints_its_corner():
    assert len(repr(Matrix(scipy.sparse.eye_array(10**5))).splitlines()) == 13


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([1, 2],), ValueError, "2 dimensions"),
        (([[1, 2], [3]],), ValueError, "same length"),
        (([[1j]],), TypeError, "real numbers"),
        (([[1]], ["a", "b"]), ValueError, "2 labels for 1 rows"),
        (([[1, 2]], None, {"x", "y"}), TypeError, "order"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        Matrix(*arguments)


def test_blocks_of_slices_keep_the_totals_of_the_whole():
    whole = vsm.ppmi(Matrix.hstack({"p": SMALL, "q": SMALL}))
    part = Matrix.hstack({"p": SMALL.select(["a"]), "q": SMALL.select(["a"], ["z"])})
    assert vsm.ppmi(part)["a", "q:z"] == whole["a", "q:z"] == pytest.approx(np.log2(10 / 6))


def test_slices_that_were_cut_differently_do_not_add_up():
    with pytest.raises(ValueError, match="one slice has 'b'"):
        SMALL.select(["a"]) + SMALL.select(["b"])


def test_documents_cut_from_one_matrix_are_counted_once():
    counts = vsm.term_document(Corpus.from_texts(["a b", "a c"], names=["x", "y"]))
    total = counts.select(columns=["x"]) + counts.select(columns=["y"])
    assert (total.total, total.prune(2).rows) == (4, ["a"])


def test_the_built_in_sum_and_plain_arrays_add_up():
    assert (sum([Matrix(CELLS), Matrix(CELLS)]) + np.array(CELLS))[0, 2] == 15


def test_an_unknown_label_is_a_key_error_in_another_process_too():
    with pytest.raises(KeyError, match="did you mean 'cherry'") as caught:
        Matrix([[1]], ["cherry"]).top("chery")
    assert pickle.loads(pickle.dumps(caught.value)).args == (str(caught.value),)


@pytest.mark.parametrize("count", [*COUNTERS, lambda c: vsm.word_word(c, targets=["a"])])
def test_pruned_counts_add_up_only_if_they_were_pruned_together(count):
    texts = ["a a b c c", "a a b b c d"]
    with pytest.raises(ValueError, match="pruned apart"):
        sum(count(Corpus.from_texts([text], min_count=2)) for text in texts)
    corpus = Corpus.from_texts(texts, min_count=2)
    assert_same(count(corpus.select([0])) + count(corpus.select([1])), count(corpus))


@pytest.fixture(params=["file", "pickle"])
def store(request, tmp_path_factory):
    """Return a function that gives a Matrix as it comes back, and the bytes that held it."""

    def store(matrix):
        if request.param == "pickle":
            return pickle.loads(data := pickle.dumps(matrix)), data
        matrix.save(path := tmp_path_factory.mktemp("stored") / "matrix")
        return vsm.load(path), path.read_bytes()

    return store


FRUIT = Corpus.from_texts(["plum pie plum jam", "zebra pie zebra"], names=["menu", "hush"])


@pytest.mark.parametrize(
    "part",
    [
        vsm.word_word(FRUIT).select(["plum", "pie"], ["pie", "jam"]),
        vsm.word_word(FRUIT, decay="harmonic", targets=["plum"], contexts=["jam", "pie"]),
        vsm.term_document(FRUIT).select(columns=["menu"]),
        vsm.term_document(FRUIT).T.select(["menu"]),
        Matrix.hstack({"x": vsm.word_word(FRUIT.select(["menu"]))}),
        vsm.word_word(FRUIT.select(["menu"])) + vsm.word_word(FRUIT.select(["menu"])),
    ],
)
def test_a_stored_slice_has_the_totals_of_the_whole_but_not_its_labels(part, store):
    expected = [dense(vsm.ppmi(m, alpha=0.75)) for m in (part, part.T)]
    stored, data = store(part)
    assert b"plum" in data
    assert b"zebra" not in data
    assert b"hush" not in data
    for matrix, weights in zip((stored, store(stored.T)[0]), expected, strict=True):
        assert_array_equal(dense(vsm.ppmi(matrix, alpha=0.75)), weights)
    assert stored.total == part.total


def test_labels_given_to_new_values_are_all_stored(store):
    words = FRUIT.select(["menu"]).vocabulary
    assert store(Matrix(np.ones((4, 1)), words))[0].rows == FRUIT.vocabulary


def test_stored_slices_add_up_or_say_why_not(store):
    def counts(*texts, **options):
        return store(vsm.word_word(Corpus.from_texts(texts), **options))[0]

    a, b = "a b c a", "d a b b"
    total = counts(a, targets=["a"]) + counts(b, targets=["a"])
    whole = vsm.ppmi(counts(a, b), alpha=0.5)
    assert vsm.ppmi(total, alpha=0.5)["a", "c"] == pytest.approx(whole["a", "c"])
    with pytest.raises(ValueError, match="alpha needs the total of every context"):
        vsm.ppmi(store(total.T)[0], alpha=0.5)
    with pytest.raises(ValueError, match="one slice has 'b'"):
        counts(a, targets=["a"]) + counts(b, targets=["a", "b"])
    with pytest.raises(ValueError, match="stack first"):
        Matrix.hstack({"x": counts(a, targets=["a"]), "y": counts(b, targets=["b"])})
