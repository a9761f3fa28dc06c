from itertools import combinations

import numpy as np
import pytest
from matplotlib.figure import Figure

import vsm
from vsm import plotting


@pytest.fixture
def ax():
    return Figure((8, 6)).add_subplot()


def test_the_energy_curve_marks_where_it_crosses_the_line(ax):
    plotting.energy(vsm.svd(np.diag([3, 4, 1])), ax=ax)
    curve, line, point = ax.lines
    assert list(curve.get_ydata()) == pytest.approx([0, 16 / 26, 25 / 26, 1])
    assert (line.get_ydata()[0], point.get_xdata()[0]) == (0.9, 2)


def test_labels_of_close_words_keep_clear_of_each_other(ax):
    points = np.repeat(np.random.default_rng(0).random((6, 2)), 4, axis=0)
    plotting.words(vsm.Vectors(points, [f"word {i}" for i in range(24)]), ax=ax)
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) == 24
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize(
    "draw", [plotting.heatmap, lambda m, ax: plotting.words(vsm.svd(m), ax=ax)]
)
def test_labels_are_never_formulas(ax, draw):
    labels = [r"$\nonsense$", "<b>"]
    draw(vsm.Matrix([[1, 2], [3, 5]], labels, labels), ax=ax)
    ax.figure.draw_without_rendering()  # which a formula would fail
    assert set(labels) <= {text.get_text() for text in [*ax.texts, *ax.get_yticklabels()]}


def test_too_much_to_draw_is_refused():
    with pytest.raises(ValueError, match="select some"):
        plotting.heatmap(np.ones((101, 2)))
    with pytest.raises(ValueError, match="choose some"):
        plotting.words(vsm.Vectors(np.ones((201, 2))))


def test_the_pmi_of_an_unseen_pair_is_not_drawn_as_zero():
    ax = plotting.heatmap(vsm.pmi([[1, 0], [0, 1]]), ax=Figure().add_subplot())
    assert [text.get_text() for text in ax.texts] == ["1", "−∞", "−∞", "1"]


def test_a_change_is_drawn_as_rates_and_its_labels_stay_text():
    lists = [["$^$", "w"]] * 20 + [["x", "w"]] * 30 + [["$^$", "w"]] * 10
    result = vsm.change(vsm.Corpus.from_tokens(lists), ["$_$"] * 20 + ["b"] * 40)
    ax = vsm.plotting.change(result, "w")
    ax.figure.draw_without_rendering()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x", "$^$"]
    assert [line.get_xdata().tolist() for line in ax.lines[:2]] == [[0, 100], [75, 25]]
    assert [text.get_text() for text in ax.get_legend().texts] == ["$_$ (n = 20)", "b (n = 40)"]


def test_keywords_are_bars_of_the_positive_scores_under_their_groups(ax):
    corpus = vsm.Corpus.from_tokens([["$x$", "$x$", "a", "b"], ["a", "a", "c"]])
    scores = vsm.association(vsm.term_document(corpus, by=["$one$", "two"]), "t-score")
    ax = plotting.keywords(scores, k=3, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["$x$", "b", "c", "a"]
    cells = [("$x$", "$one$"), ("b", "$one$"), ("c", "two"), ("a", "two")]
    assert [bar.get_width() for bar in ax.patches] == [scores[cell] for cell in cells]
    assert not any(text.get_parse_math() for text in (ax.texts[0], *ax.get_yticklabels()))
    assert (ax.texts[0].get_text(), ax.get_xlabel()) == ("$one$", "t-score")
    cells = plotting.heatmap(scores, ax=Figure().add_subplot()).texts
    assert [text.get_text() for text in cells].count("–") == 3  # the pairs that were never seen
    with pytest.raises(ValueError, match="1 to 200 words"):
        plotting.keywords([[1]] * 201)


@pytest.mark.filterwarnings("error")
def test_a_label_is_drawn_in_a_font_that_has_its_characters():
    # matplotlib warns of a missing glyph. Its default font lacks this one, but it also ships STIX.
    counts = vsm.Matrix([[9, 1], [2, 8]], ["の", "a"], ["b", "のc"])
    for ax in (plotting.heatmap(counts), plotting.words(vsm.Vectors(counts))):
        ax.figure.draw_without_rendering()
