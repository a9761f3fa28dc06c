"""Association measures, against their definitions, SciPy and NLTK."""

import decimal
import math
import pickle

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import arrays, as_array, as_dicts, assert_same, dense

import vsm
from vsm import reference
from vsm._support import tuning
from vsm._support.arrays import is_mapped
from vsm.weighting import MEASURES

COUNTS = np.random.default_rng(0).geometric(0.05, (9, 70)) * (np.arange(630).reshape(9, 70) % 4 > 0)
each_measure = pytest.mark.parametrize("measure", MEASURES)


@given(
    arrays() | arrays(values=(0, 0, 0.25, 1, 2.5, 7, 2000)),
    st.sampled_from(list(MEASURES)),
    st.integers(0, 3),
    st.sampled_from([scipy.sparse.csr_array, scipy.sparse.csc_array]),
)
def test_scores_equal_the_reference(n_jobs, counts, measure, min_count, layout):
    expected = reference.association(as_dicts(counts), measure, min_count=min_count)
    scores = vsm.association(layout(counts), measure, min_count=min_count, n_jobs=n_jobs)
    assert_allclose(dense(scores), as_array(expected, counts.shape), rtol=1e-10, atol=1e-10)
    assert scores.values.nnz == sum(map(len, expected.values()))


def cells():
    """Yield some cells of COUNTS, each with its count, its row and column totals and the total."""
    for i, j in np.argwhere(COUNTS)[::7].tolist():
        totals = COUNTS[i, j], COUNTS[i].sum(), COUNTS[:, j].sum(), COUNTS.sum()
        yield (i, j), *map(int, totals)


@pytest.mark.parametrize(("measure", "power"), [("log-likelihood", 0), ("chi-squared", 1)])
def test_the_statistics_equal_scipys(measure, power):
    scores = dense(vsm.association(COUNTS, measure))
    for cell, o, r, c, n in cells():
        table = [[o, r - o], [c - o, n - r - c + o]]
        result = scipy.stats.chi2_contingency(table, correction=False, lambda_=power)
        sign = np.sign(o - result.expected_freq[0, 0])
        assert scores[cell] == pytest.approx(sign * result.statistic, rel=1e-9, abs=1e-10)


def test_the_measures_equal_nltks():
    peer = pytest.importorskip("nltk.metrics").BigramAssocMeasures
    scores = {measure: dense(vsm.association(COUNTS, measure)) for measure in MEASURES}
    for cell, o, r, c, n in cells():
        table, sign = (o, (r, c), n), np.sign(o * n - r * c)
        expected = {
            "log-likelihood": sign * peer.likelihood_ratio(*table),
            "chi-squared": sign * peer.chi_sq(*table),
            "t-score": peer.student_t(*table),
            "log-dice": 14 + math.log2(peer.dice(*table)),
            "npmi": peer.pmi(*table) / -math.log2(o / n),
        }
        assert {name: scores[name][cell] for name in expected} == pytest.approx(expected, abs=1e-9)


def exactly(measure, table):
    """Return the score of the first cell of a 2 × 2 table, computed with 80 digits."""
    with decimal.localcontext(decimal.Context(80)):
        a, b, c, d = observed = [decimal.Decimal(int(count)) for count in table.flat]
        n, two = sum(observed), decimal.Decimal(2)
        expected = [row * column / n for row in (a + b, c + d) for column in (a + c, b + d)]
        pairs, excess = list(zip(observed, expected, strict=True)), a - expected[0]
        return {
            "log-likelihood": lambda: (
                2 * sum(o * (o / e).ln() for o, e in pairs if o).copy_sign(excess)
            ),
            "chi-squared": lambda: sum((o - e) ** 2 / e for o, e in pairs).copy_sign(excess),
            "t-score": lambda: excess / a.sqrt(),
            "log-dice": lambda: 14 + (2 * a / (2 * a + b + c)).ln() / two.ln(),
            "npmi": lambda: (a / expected[0]).ln() / -(a / n).ln(),
            "log-ratio": lambda: (a * (c + d) / ((a + b) * (c or 1 / two))).ln() / two.ln(),
        }[measure]()


@each_measure
def test_scores_keep_their_digits_near_independence_and_at_large_totals(measure):
    random = np.random.default_rng(1)
    tables = [
        [[10**11 + 1, 10**11], [10**11, 10**11 - 1]],
        [[10**12, 1], [1, 1]],
        [[1, 0], [0, 10**12]],
    ]
    for total in 10**4, 10**12, 10**15:
        for _ in range(30):
            r, c = (int((total / 2) ** random.uniform(0.4, 1)) for _ in "rc")
            factor = random.choice([1, 1, 1 + 1e-6, 0.99, 0.7, 1.4, 1.5, 40])
            o = min(r, c, max(1, round(factor * r * c / total)))
            tables.append([[o, r - o], [c - o, total - r - c + o]])
    for table in map(np.array, tables):
        expected = float(exactly(measure, table))
        margin = 1e-14 * (measure == "log-dice")  # It subtracts from 14.
        assert vsm.association(table, measure)[0, 0] == pytest.approx(expected, 1e-13, margin)


@pytest.mark.parametrize("measure", sorted(set(MEASURES) - {"log-dice"}))
def test_independent_counts_score_exactly_zero_and_stay_stored(measure):
    scores = vsm.association(np.outer([3, 700_001, 11], [999_983, 5, 70]), measure).values
    assert scores.data.tolist() == [0] * 9


@each_measure
@pytest.mark.parametrize("scale", [0.1, 1e-99, 1e97])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[:1], np.s_[:, 1:2], np.s_[:1, 1:2]])
def test_extreme_and_degenerate_tables_have_finite_scores(measure, scale, part):
    assert np.isfinite(vsm.association(scale * COUNTS[part], measure).values.data).all()


@each_measure
def test_threads_vector_paths_and_scratch_files_change_no_bit(every_vector_path, tune, measure):
    with tuning.override(VECTOR_LEVEL=0):
        expected = vsm.association(COUNTS, measure, n_jobs=1)
    tune(GRAIN=100)
    assert_same(vsm.association(COUNTS, measure, n_jobs=7), expected)
    on_disk = vsm.association(scipy.sparse.csc_array(COUNTS), measure, memory="1GB")
    assert_same(on_disk, expected)
    assert is_mapped(on_disk.values.data)


def test_a_slice_is_scored_as_in_the_whole():
    part = vsm.association(vsm.Matrix(COUNTS).select([4, 1], [9, 2, 5]), "log-ratio")
    assert_array_equal(
        dense(part), dense(vsm.association(COUNTS, "log-ratio"))[[4, 1]][:, [9, 2, 5]]
    )


def test_keywords_are_a_table_also_after_saving(tmp_path):
    corpus = vsm.Corpus.from_texts(["sea sea ship the", "the law the court", "the sea"])
    vsm.association(vsm.term_document(corpus, by=["tale", "act", "tale"]).T).save(tmp_path / "k")
    keywords = vsm.load(tmp_path / "k").top("tale")
    assert [word for word, _ in keywords] == ["sea", "ship", "the", "court", "law"]
    assert list(keywords.to_pandas()) == ["word", "log-likelihood"]


@pytest.mark.parametrize(
    ("by", "message"), [(["a", "a"], "only one, 'a'"), (["a", "b"], "'b' is empty")]
)
def test_keywords_need_two_groups(by, message):
    counts = vsm.term_document(vsm.Corpus.from_texts(["some words", "..."]), by=by)
    for table in counts, counts.T:
        with pytest.raises(ValueError, match=message):
            vsm.association(table)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"'log-dice'.* not 'dice'"):
        vsm.association(COUNTS, "dice")
    with pytest.raises(ValueError, match="association weights, not counts"):
        vsm.association(vsm.association(COUNTS))
    with pytest.raises(ValueError, match="must not be negative"):
        vsm.association(-COUNTS)


def test_an_empty_group_among_others_is_named_when_it_is_asked_for():
    corpus = vsm.Corpus.from_texts(["a b", "b c", ""])
    counts = vsm.term_document(corpus, by=["x", "y", "silent"]).T
    with pytest.raises(ValueError, match="'silent' has no scores"):
        vsm.association(counts).top("silent")
    assert vsm.association(counts, "t-score").select(columns=["c"]).top("x") == []
    assert vsm.association(counts, min_count=2).top("x") == []


def keyness_counts():
    """Count a word that is 0 of 100 tokens here, and 50 of 100 in the rest."""
    corpus = vsm.Corpus.from_texts(["the " * 100, "the sea " * 50])
    return vsm.term_document(corpus, by=["here", "rest"])


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ("log-likelihood", -2 * (100 * math.log(4 / 3) + 50 * math.log(2) + 50 * math.log(2 / 3))),
        ("chi-squared", -(25 + 25 + 625 / 75 + 625 / 75)),
        ("npmi", -1),
        ("log-ratio", math.log2(0.5 / 50)),
        ("t-score", -math.inf),
        ("log-dice", -math.inf),
    ],
)
def test_an_absent_word_has_its_score_however_it_is_read(measure, expected, tmp_path):
    scores = vsm.association(keyness_counts().T, measure)
    scores.select(["here"]).save(tmp_path / "scores")
    for matrix in (
        scores,
        scores.select(["here"], ["sea"]),
        vsm.association(keyness_counts(), measure).T,
        vsm.association(keyness_counts().T.select(["here"]), measure),
        vsm.load(tmp_path / "scores"),
        pickle.loads(pickle.dumps(scores)),
    ):
        read = [matrix["here", "sea"], matrix.T["sea", "here"], matrix.to_pandas()["sea"]["here"]]
        assert read == pytest.approx([expected] * 3)
        if math.isfinite(expected):
            assert matrix.top("here")[-1] == ("sea", pytest.approx(expected))
        assert f"{expected:.4g}" in repr(matrix)
    assert scores.values.nnz == 3


@pytest.mark.parametrize(("measure", "power"), [("log-likelihood", 0), ("chi-squared", 1)])
@pytest.mark.parametrize("counts", [COUNTS[:, ::3], np.eye(2, dtype=int)])
def test_unseen_cells_equal_scipys(measure, power, counts):
    counts = counts * (np.arange(counts.size).reshape(counts.shape) % 7 != 5)
    scores = vsm.association(counts, measure)
    for i, j in np.argwhere(counts == 0).tolist():
        r, c = counts[i].sum(), counts[:, j].sum()
        table = [[0, r], [c, counts.sum() - r - c]]
        result = scipy.stats.chi2_contingency(table, False, power).statistic if r and c else 0
        assert scores[i, j] == pytest.approx(-result)


def test_an_unseen_pair_has_no_finite_pmi_and_a_hidden_cell_has_no_score():
    counts = [[3, 0, 0], [1, 3, 0]]
    assert vsm.pmi(counts).to_pandas().loc[0].tolist()[1:] == [-math.inf, 0]
    assert vsm.ppmi(counts)[0, 1] == 0
    assert math.isnan(vsm.pmi(counts, min_count=2)[1, 0])
    assert math.isnan(vsm.association(counts, min_count=2)[1, 0])


def test_the_log_ratio_compares_groups_on_either_axis():
    scores = vsm.association(keyness_counts(), "log-ratio")
    assert scores["the", "here"] == pytest.approx(math.log2((100 / 100) / (50 / 100)))


def test_an_unseen_pair_is_never_listed_as_attracted():
    scores = vsm.association([[2, 0, 0], [1, 1, 1000]], "log-ratio")
    assert scores[0, 1] > 0
    assert [column for column, _ in scores.top(0)] == [0, 2]


@pytest.mark.parametrize("options", [{}, {"targets": ["hong"]}, {"direction": "right"}])
def test_log_dice_of_windows_uses_the_words_own_frequencies(options):
    corpus = vsm.Corpus.from_texts(["a b c d hong kong e f g h"] * 5 + ["e e e"])
    scores = vsm.association(vsm.word_word(corpus, 4, **options), "log-dice")
    assert scores["hong", "kong"] == 14
    assert scores["hong", "e"] == pytest.approx(14 + math.log2(2 * 5 / (5 + 8)))


def test_log_dice_is_at_most_14_and_needs_every_token():
    corpus = vsm.Corpus.from_texts(["ha ho ha ho ha ho"])
    assert vsm.association(vsm.word_word(corpus), "log-dice")["ha", "ho"] == 14
    with pytest.raises(ValueError, match="subsample"):
        vsm.association(vsm.word_word(corpus, subsample=0.1), "log-dice")
