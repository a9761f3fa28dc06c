import datetime
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import vsm

NAMES = list("abcde")
METADATA = {
    "lang": ["en", "fr", "en", None, "de"],
    "year": [1999, 2000, 2009, 2010, 2005],
    "stars": [1.5, None, 4.0, 2.0, 4.0],
    "open": [True, False, True, True, False],
    "day": [datetime.date(2020, 1, day) if day else None for day in (1, 2, 3, 0, 5)],
}
TEXTS = ["pie", "pie pie", "plum pie", "big pie tin", "pie tin"]


@pytest.fixture(params=["built", "added one by one", "mapped"])
def index(request, tune, tmp_path):
    tune(SMALL_SEGMENT=0)
    if request.param == "added one by one":
        index = vsm.Index.build(["old pie " * 99], names=["old"])
        for i, name in enumerate(NAMES):
            index.add([TEXTS[i]], [name], metadata={c: v[i : i + 1] for c, v in METADATA.items()})
        index.remove(["old"])
        return index
    index = vsm.Index.build(TEXTS, names=NAMES, metadata=METADATA)
    index.save(tmp_path / "index.vsm")
    return vsm.load(tmp_path / "index.vsm", mmap=True) if request.param == "mapped" else index


CONDITIONS = [
    ({}, "abcde"),
    ({"lang": "en"}, "ac"),
    ({"lang": "zu"}, ""),
    ({"lang": ["fr", "de", "es"]}, "be"),
    ({"lang": []}, ""),
    ({"lang": None}, "d"),
    ({"lang": {None, "fr"}}, "bd"),
    ({"lang": slice("e", "fr")}, "ac"),
    ({"year": slice(2000, 2010)}, "bce"),
    ({"year": slice(None, 2000.5)}, "ab"),
    ({"year": range(2009, 2011)}, "cd"),
    ({"year": np.int32(2005)}, "e"),
    ({"year": [None, 1999]}, "a"),
    ({"year": pd.Series([2000, 2010])}, "bd"),
    ({"stars": slice(None)}, "acde"),
    ({"stars": [4, np.nan]}, "bce"),
    ({"open": False}, "be"),
    ({"day": slice("2020-01-02", datetime.datetime(2020, 1, 5))}, "bc"),
    ({"day": ["2020-01-01", None]}, "ad"),
    ({"day": pd.Timestamp("2020-01-03")}, "c"),
    ({"day": None}, "d"),
    ({"day": ["2020-01-01T00:00Z", "2020-01-02 05:30+05:30", "2020-01-02T22:00-02"]}, "abc"),
    ({"day": "2020-01-01T00:01"}, ""),
    ({"day": slice("2020-01-01T00:01", "2020-01-03T00:01")}, "bc"),
    ({"lang": "en", "year": slice(2000, None)}, "c"),
    ({"e", "a", "unknown"}, "ae"),
    (["b", "b"], "b"),
    (set(), ""),
]


def test_where_keeps_the_documents_that_match_with_their_scores(index):
    whole, like = index.search("pie"), index.similar("c")
    for where, names in CONDITIONS:
        expected = [hit for hit in whole if hit[0] in names]
        assert index.search("pie", where=where) == expected, where
        assert index.search_many(["pie"], 1, where=where) == [expected[:1]]
        assert index.similar("c", where=where) == [hit for hit in like if hit[0] in names]


@pytest.mark.parametrize(
    ("where", "error", "message"),
    [
        ({"genre": "x"}, KeyError, "no metadata named 'genre'.*'lang'"),
        ({"year": "old"}, ValueError, "'year' holds numbers.*not 'old'"),
        ({"year": datetime.date.min}, TypeError, "holds numbers, not dates"),
        ({"lang": slice(1, 2)}, ValueError, "'en', which cannot be compared with numbers"),
        ({"year": slice(1, 9, 2)}, ValueError, "without a step"),
        ({"year": slice(np.nan, 9)}, ValueError, "use None"),
        ({"year": {"$gt": 1}}, TypeError, "a list of values or a slice"),
        ({"day": "yesterday"}, ValueError, "dates such as"),
        ({"day": slice("20200102", None)}, ValueError, "dates such as.*not '20200102'"),
        ({"day": "2020-13-01"}, ValueError, "dates such as.*not '2020-13-01'"),
        ("a", TypeError, "set of names, not str"),
        ({1}, TypeError, "like 'a'"),
        (np.ones(5, bool), TypeError, "names of documents, not a truth value"),
    ],
)
def test_a_filter_that_makes_no_sense_is_refused(where, error, message):
    with pytest.raises(error, match=message):
        vsm.Index.build(TEXTS, names=NAMES, metadata=METADATA).search("pie", where=where)


@pytest.mark.parametrize(
    ("column", "wanted", "names"),
    [
        (np.array(["1999", "2004"], "M8[ns]"), slice(datetime.date.min, datetime.date.max), [0, 1]),
        (np.array(["1999", "2004"], "M8[ns]"), slice("1600", "2000"), [0]),
        (np.array(["1999", "2004"], "M8[ns]"), slice("2300", None), []),
        (np.array(["1600", "9999"], "M8[D]"), slice(np.datetime64("2000", "ns"), None), [1]),
        (np.array([1, 2], "m8[ns]"), slice(datetime.timedelta(days=200_000)), [0, 1]),
    ],
)
def test_times_are_compared_beyond_the_range_of_nanoseconds(column, wanted, names):
    index = vsm.Index.build(["pie", "pie"], metadata={"time": column})
    assert [name for name, _ in index.search("pie", where={"time": wanted})] == names


@pytest.mark.parametrize("order", [1, -1])
def test_a_date_that_would_overflow_the_unit_of_its_column_is_refused(order, tune):
    tune(SMALL_SEGMENT=0)  # the refusal must not be left to a later merge
    columns = np.array(["1999", "2004"], "M8[ns]"), np.array(["2000", "1500"], "M8[D]")
    first, second = columns[::order]
    index = vsm.Index.build(["pie " * 99] * 2, metadata={"day": first})
    with pytest.raises(ValueError, match="holds 1500-01-01, which is out of range"):
        index.add(["pie"] * 2, metadata={"day": second})
    assert len(index) == 2


@pytest.mark.parametrize("ranking", ["bm25", "tfidf", "lsa", "hybrid"])
def test_an_excluded_document_stays_out_after_changes(ranking):
    index = vsm.Index.build(
        [*TEXTS, "data"], metadata={"secret": [0, 1, 0, 0, 1, 0]}, ranking=ranking
    )
    index.remove([0])
    index.add(["pie"], metadata={"secret": [1]})
    assert {name for name, _ in index.search("pie", where={"secret": 0})} == {2, 3}
    assert {name for name, _ in index.search("pie", where={0, 2, 6})} == {2, 6}


def test_a_column_outlives_its_documents_and_is_missing_for_the_others(tune, tmp_path):
    tune(SMALL_SEGMENT=0)
    index = vsm.Index.build(["big pie tin"])
    index.add(["pie"], metadata={"lang": ["en"]})
    assert index.metadata["lang"].tolist() == [None, "en"]
    index.remove([1])
    index.save(tmp_path / "index.vsm")
    for each in (index, vsm.load(tmp_path / "index.vsm")):
        assert each.search("pie", where={"lang": "en"}) == []
        assert len(each.search("pie", where={"lang": None})) == 1


def test_an_empty_index_keeps_its_columns_but_not_their_types(tmp_path):
    emptied = vsm.Index.build(["pie"], metadata={"code": ["x"], "lang": ["en"]})
    emptied.remove([0])
    emptied.save(tmp_path / "index.vsm")
    declared = vsm.Index.build([], metadata={"code": [], "lang": []})
    copies = vsm.load(tmp_path / "index.vsm"), pickle.loads(pickle.dumps(emptied))
    for index in (emptied, declared, *copies):
        assert [(c, len(v)) for c, v in index.metadata.items()] == [("code", 0), ("lang", 0)]
        index.add(["pie"], metadata={"code": [2**60]})
        assert [column.tolist() for column in index.metadata.values()] == [[2**60], [None]]
        assert index.search("pie", where={"lang": "en"}) == []


def test_metadata_comes_from_a_corpus_or_a_data_frame_and_is_a_read_only_copy():
    frame = pd.DataFrame({"year": [1, 2]}, index=[9, 8])
    for index in (
        vsm.Index.build(["a", "b"], metadata=frame),
        vsm.Index.build(vsm.Corpus.from_texts(["a", "b"], metadata=frame)),
    ):
        assert index.metadata["year"].tolist() == [1, 2]
        assert not index.metadata["year"].flags.writeable
        assert not np.shares_memory(index.metadata["year"], frame["year"].to_numpy())


def from_csv(values, folder):
    rows = "".join(f"pie;{value or ''}\n" for value in values)
    (folder / "a.csv").write_text("text;x\n" + rows, encoding="utf-8")
    return vsm.Index.build(vsm.Corpus.from_files(folder / "a.csv", metadata=["x"]))


def from_json(values, folder):
    (folder / "a.json").write_text(json.dumps([{"text": "pie", "x": value} for value in values]))
    return vsm.Index.build(vsm.Corpus.from_files(folder / "a.json", metadata=["x"]))


def from_frame(values, folder):
    return vsm.Index.build(["pie"] * len(values), metadata=pd.DataFrame({"x": values}))


def one_by_one(values, folder):
    index = vsm.Index.build([])
    for value in values:
        index.add(["pie"], metadata={"x": [value]})
    index.save(folder / "a.vsm")
    return vsm.load(folder / "a.vsm")


def found(index, wanted):
    return sorted(name for name, _ in index.search("pie", where={"x": wanted}))


each_source = pytest.mark.parametrize("build", [from_csv, from_json, from_frame, one_by_one])
TIMES = ["2020-04-30 23:59", "2020-05-01T00:00:00", "2020-05-02T01:00+02:00", "2020-5-2", None]
LONG = 2**60


@each_source
@pytest.mark.parametrize(
    ("values", "wanted", "names"),
    [
        (["2020-5-2", "2020-10-01", "n/a"], slice("2020-06-01", None), [1]),
        (["2020/5/2", "2020.10.01"], slice(datetime.date(2020, 6, 1)), [0]),
        (["2019-12", "2020", "2020-5", "2021-1-1"], slice("2020", "2021"), [1, 2]),
        (TIMES, "2020-05-01", [1, 2]),
        (TIMES, datetime.date(2020, 5, 1), [1, 2]),
        (TIMES, ["2020-05", None], [1, 2, 3, 4]),
        (TIMES, "2020-05-01T23:00Z", [2]),
        (["9", "-", "100"], slice(50, None), [2]),
        (["9", "-", "100"], slice("50", None), [2]),
        (["9", "-", "100"], slice(None, 50), [0]),
        (["9", "-", "100"], None, [1]),
        (["9", "-", "100"], [9, "100"], [0, 2]),
        (["01", "06", "12"], slice("6", None), [1, 2]),
        (["01", "06", "12"], [1, "6"], [0, 1]),
        (["01", "06", "12"], "06", [1]),
        (["007", "7", "07"], "007", [0]),
        (["007", "7", "07"], "7", [1]),
        (["007", "008"], "7", []),
        (["1234", "1234-1"], "1234", [0]),
        (["1.1", "1.10"], "1.10", [1]),
        (["9.5", "100.0", "100", "1000"], "100", [1, 2]),
        ([str(LONG), str(LONG + 1), None], str(LONG + 1), [1]),
        (["true", "FALSE"], False, [1]),
        (["12/31/2019", "1/15/2020"], "1/15/2020", [1]),
        (["NA", "FR", None], None, [2]),
        (["1984", "Emma", "Ulysses"], slice("A", "F"), [1]),
        (["2020Q1", "2020Q3"], slice("2020Q2", None), [1]),
        ([None, None], slice("2020-01-01", None), []),
        ([None, None], [1, datetime.date.min], []),
    ],
)
def test_text_from_any_source_is_compared_as_what_it_spells(build, values, wanted, names, tmp_path):
    assert found(build(values, tmp_path), wanted) == names


@each_source
@pytest.mark.parametrize(
    ("values", "start", "named"),
    [
        (["12/31/2019", "1/15/2020"], "2020-01-01", "12/31/2019"),
        (["12/31/2019", "1/15/2020"], "1/1/2020", "1/1/2020"),
        (["Dec 31, 2019", "Jan 15, 2020"], "Jan 1, 2020", "Jan 1, 2020"),
        (["5. März 2020", "1. Mai 2020"], "1. April 2020", "1. April 2020"),
        (["2020-05-01", "soon"], "2020", "soon"),
        (["2020-05-01", "2020-02-30"], "2020-01-01", "2020-02-30"),
        (["980", "1,250"], "1000", "1,250"),
        ([str(LONG), str(LONG + 1), None], "5", str(LONG + 1)),
        (["$9", "$100"], "$50", r"\$50"),
    ],
)
def test_a_range_over_an_unclear_spelling_names_it(build, values, start, named, tmp_path):
    with pytest.raises(ValueError, match=f"'{named}'.*like"):
        found(build(values, tmp_path), slice(start, None))


def test_a_removed_document_does_not_spoil_a_range(tmp_path):
    index = from_frame(["soon", *["9"] * 8, "100"], tmp_path)
    index.remove([0])
    assert found(index, slice("50", None)) == [9]


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_a_date_stands_for_its_whole_day_month_or_year(unit, tmp_path):
    times = np.array(["1969-12-31T23:00", "2020-05-01T00:00", "2020-05-01T23:59", "2020-05-02"])
    index = from_frame(times.astype(f"M8[{unit}]"), tmp_path)
    assert found(index, "2020-05-01") == found(index, datetime.date(2020, 5, 1)) == [1, 2]
    assert found(index, "2020-05") == found(index, "2020") == [1, 2, 3]
    assert found(index, ["1969-12-31", "2020-05-01T00:00"]) == [0, 1]


def test_a_float32_equals_the_number_that_it_is_written_as(tmp_path):
    index = from_frame(np.array([0.1, 0.7, 2**24], np.float32), tmp_path)
    assert found(index, 0.1) == found(index, "0.1") == found(index, np.float32(0.1)) == [0]
    assert found(index, slice(0.1, 0.7)) == [0]  # one is stored above its spelling, one below
    assert found(index, slice(0.7, None)) == [1, 2]
    assert found(index, [0.1000001, 2.0**24 + 1]) == []


def test_added_metadata_is_read_as_the_type_of_its_column():
    first = {"n": [10], "day": [datetime.date(2020, 1, 1)], "sold": [True], "code": ["007"]}
    index = vsm.Index.build(["pie"], metadata=first)
    index.add(["pie"], metadata={"n": ["09"], "day": ["2020-5-2"], "sold": ["FALSE"], "code": [7]})
    assert {name: column.tolist()[1] for name, column in index.metadata.items()} == {
        "n": 9,
        "day": datetime.date(2020, 5, 2),
        "sold": False,
        "code": "7",
    }
    for name, text in ("n", "007"), ("n", "ten"), ("day", "5/2/2020"):
        with pytest.raises(ValueError, match=f"metadata.'{name}'.*'{text}'"):
            index.add(["pie"], metadata={name: [text]})
    assert len(index) == 2


def test_a_day_among_dates_in_another_spelling_is_refused():
    index = vsm.Index.build(["pie", "pie"], metadata={"day": ["12/31/2019", "1/15/2020"]})
    with pytest.raises(ValueError, match="12/31/2019"):
        index.search("pie", where={"day": "2020-01-15"})
