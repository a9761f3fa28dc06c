import math
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vsm
from vsm._support import tuning
from vsm.search.best import Best, Mixture
from vsm.search.index import RANKINGS

TITLES = ["plum jam", None, "big data", "cherry pie", "jam"]
TEXTS = ["boil the fruit", "plum plum jam and pie", "", "bake a pie", "traffic data in a city"]
PAGES = {"title": TITLES, "text": TEXTS}

words = st.lists(st.sampled_from("abcd"), max_size=6)
weight = st.sampled_from([1, 3, 0.5, 2.5, 0.01, 1 / 2, 0.35, 1000])


def bm25f(documents, weights, word, k1=1.5, b=0.75):
    """Return the scores above 0 of documents that are tuples of lists of words."""
    pairs = [list(zip(weights, fields, strict=True)) for fields in documents]
    counts = [sum(w * field.count(word) for w, field in each) for each in pairs]
    lengths = [sum(w * len(field) for w, field in each) for each in pairs]
    df, mean = sum(map(bool, counts)), sum(lengths) / len(lengths)
    idf = math.log(1 + (len(documents) - df + 0.5) / (df + 0.5))
    return {
        i: idf * count / (count + k1 * (1 - b + b * lengths[i] / mean))
        for i, count in enumerate(counts)
        if count
    }


@given(st.lists(st.tuples(words, words), min_size=1, max_size=8), weight, weight, st.integers(0, 8))
def test_scores_are_bm25f_after_building_pickling_and_adding(documents, title, text, cut):
    def columns(rows):
        return {name: [" ".join(row[i]) for row in rows] for i, name in enumerate(PAGES)}

    index = vsm.Index.build(columns(documents[:cut]), weights={"title": title, "text": text})
    index = pickle.loads(pickle.dumps(index))
    index.add(dict(reversed(columns(documents[cut:]).items())))
    assert dict(index.search("a")) == pytest.approx(bm25f(documents, [title, text], "a"))


@pytest.mark.parametrize("ranking", RANKINGS)
def test_a_whole_weight_is_a_repeated_field(ranking, tmp_path, monkeypatch):
    # A weight repeats a field's counts, and not its places. test_best.py checks those.
    monkeypatch.setattr(Best, "recipe", Mixture(placement=0))
    repeated = [f"{title or ''} " * 3 + text for title, text in zip(TITLES, TEXTS, strict=True)]
    vsm.Index.build(PAGES, weights={"title": 3}, ranking=ranking).save(tmp_path / "a.vsm")
    index = vsm.load(tmp_path / "a.vsm")
    assert index.weights == {"title": 3, "text": 1}
    assert index.search("plum pie") == vsm.Index.build(repeated, ranking=ranking).search("plum pie")


def test_budgets_and_segments_change_nothing(monkeypatch):
    many = {name: texts * 20_000 for name, texts in PAGES.items()}
    options = {"weights": {"title": 2.5}, "store_text": True}
    expected = vsm.Index.build(many, **options).search("plum data", 10**5)
    monkeypatch.setattr(tuning, "SEGMENT_DOCUMENTS", 7001)
    index = vsm.Index.build({name: iter(many[name]) for name in many}, memory="100MB", **options)
    assert index.search("plum data", 10**5) == expected
    assert index.text(99_998) == "cherry pie\nbake a pie"


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_table_with_missing_values(library):
    module = pytest.importorskip(library)
    table = module.table(PAGES) if library == "pyarrow" else module.DataFrame(PAGES)
    expected = vsm.Index.build(PAGES, weights={"title": 2}).search("jam")
    assert vsm.Index.build(table, weights={"title": 2}).search("jam") == expected
    if library == "pandas":
        assert (
            vsm.Index.build(table.astype("string"), weights={"title": 2}).search("jam") == expected
        )


def test_plain_texts_are_the_field_text():
    first, second = (vsm.Index.build([], weights={"title": 2.5, "text": 2}) for _ in range(2))
    first.add(PAGES)
    first.add(["plum tart"])
    second.add({"title": [*TITLES, math.nan], "text": [*TEXTS, "plum tart"]})
    assert first.search("plum") == second.search("plum")


def test_bigrams_are_weighted_and_stay_within_a_field():
    fields = {"title": ["北京", "东北", "大学"], "text": ["大学", "京都", "北京"]}
    index = vsm.Index.build(fields, weights={"title": 3})
    assert [name for name, _ in index.search("北京")] == [0, 2, 1]
    assert "北京" not in dict(index.explain("北京", 1))


@pytest.mark.parametrize(
    ("source", "weights", "error", "message"),
    [
        (PAGES, {"titel": 3}, ValueError, "'title', 'text', not 'titel'"),
        (PAGES, {"title": 0}, ValueError, "above 0"),
        (PAGES, {"title": math.pi}, ValueError, "two decimals"),
        (PAGES, {"title": 1e-30}, ValueError, "two decimals"),
        (PAGES, [3, 1], TypeError, "must be a mapping"),
        (TEXTS, {"title": 3}, ValueError, "need fields"),
        ({"title": TITLES[:2], "text": TEXTS}, None, ValueError, "'title' has 2 texts"),
        ({"year": [1999]}, None, TypeError, "'year' has 1999 at position 0"),
        ({"title": "plum", "text": TEXTS}, None, TypeError, "'title' must be a collection"),
        ({"pie": "bake a pie"}, None, TypeError, "values"),
    ],
)
def test_bad_fields_are_refused(source, weights, error, message):
    with pytest.raises(error, match=message):
        vsm.Index.build(source, weights=weights)


def test_add_asks_for_lists_when_given_the_fields_of_one_document():
    with pytest.raises(TypeError, match=r"'title' must be a collection.*pass \[text\]"):
        vsm.Index.build(PAGES).add({"title": "Jam", "text": "Boil the plums"})


def test_add_refuses_an_unknown_field():
    with pytest.raises(ValueError, match="not 'titel'"):
        vsm.Index.build(PAGES).add({"titel": ["a"]})
