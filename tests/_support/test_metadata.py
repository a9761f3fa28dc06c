"""Metadata keeps the values that it was given, in one of a few types."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import vsm
from vsm._support import metadata

NAN = np.nan
PARIS = dt.timezone(dt.timedelta(hours=1))
COLUMNS = {
    "strings": (["b\0", "é", ""], np.array(["b\0", "é", ""], object)),
    "fixed width": (np.array(["b", "aa", "b"]), np.array(["b", "aa", "b"], object)),
    "some strings": (["a", NAN, pd.NA], np.array(["a", None, None])),
    "categories": (pd.Series(["a", None, "b"], dtype="category"), np.array(["a", None, "b"])),
    "arrow": (pa.array(["a", None, "b"]), np.array(["a", None, "b"])),
    "nothing": ([None, NAN, pd.NaT], np.array([None] * 3)),
    "integers": ([2**62 + 1, -1, 0], np.array([2**62 + 1, -1, 0])),
    "small integers": (np.arange(3, dtype=np.uint8), np.arange(3)),
    "some integers": (pd.array([1, None, 3], "Int64"), np.array([1, NAN, 3])),
    "masked": (np.ma.array([1, 2, 3], mask=[0, 1, 0]), np.array([1, NAN, 3])),
    "reals": ((x for x in [1, 0.5, np.inf]), np.array([1, 0.5, np.inf])),
    "booleans": ([True, False, np.True_], np.array([True, False, True])),
    "some booleans": ([True, None, False], np.array([1, NAN, 0])),
    "dates": (
        [dt.date(1601, 2, 3), None, dt.date(2020, 1, 1)],
        np.array(["1601-02-03", "NaT", "2020-01-01"], "M8[D]"),
    ),
    "zoned times": (
        pd.Series([dt.datetime(2020, 1, 1, 12, tzinfo=PARIS), None, None]),
        np.array(["2020-01-01T11", "NaT", "NaT"], "M8[us]"),
    ),
    "durations": ([dt.timedelta(seconds=1), None, None], np.array([10**6, "NaT", "NaT"], "m8[us]")),
}


def test_values_survive_saving_and_pickling(tmp_path):
    given = {name: values for name, (values, _) in COLUMNS.items()}
    corpus = vsm.Corpus.from_texts(["a", "b", ""], metadata=given)
    corpus.save(path := tmp_path / "corpus.vsm")
    mapped = vsm.load(path, mmap=True)
    for copy in corpus, vsm.load(path), mapped, pickle.loads(pickle.dumps(mapped)):
        assert list(copy.metadata) == list(COLUMNS)
        for name, (_, expected) in COLUMNS.items():
            assert_array_equal(copy.metadata[name], expected, name, strict=True)
            assert not copy.metadata[name].flags.writeable


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pa.table])
def test_every_constructor_takes_a_table(table):
    given = table({"year": [1999, 2004], "genre": ["news", "poem"]})
    for corpus in (
        vsm.Corpus.from_texts(["a", "b"], metadata=given, vocabulary=["a"]),
        vsm.Corpus.from_tokens([["a"], ["b"]], metadata=given),
        vsm.Corpus.from_ids([[0], [1]], metadata=given),
        vsm.Corpus.from_texts(["a"]).encode(["a", "b"], metadata=given),
    ):
        assert corpus.metadata["year"].tolist() == [1999, 2004]
        assert corpus.metadata["genre"].tolist() == ["news", "poem"]


def test_the_callers_array_is_copied():
    years = np.array([1, 2])
    corpus = vsm.Corpus.from_texts(["a", "b"], metadata={"year": years})
    years[0] = 7
    assert corpus.metadata["year"].tolist() == [1, 2]
    with pytest.raises(TypeError):
        corpus.metadata["year"] = years


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        (["year"], TypeError, "a mapping such as"),
        ({1: [1, 2]}, TypeError, "must be strings, but one is 1"),
        ({"x": "ab"}, TypeError, r"metadata\['x'\] must be a list"),
        ({"x": [1]}, ValueError, "has 1 values for 2 documents"),
        ({"x": np.eye(2)}, ValueError, "one dimension"),
        ({"x": [1, "2"]}, TypeError, "position 1 holds '2'"),
        ({"x": [None, ["a"]]}, TypeError, r"position 1 holds \['a'\]"),
        ({"x": [2**63, 1]}, ValueError, "too large"),
        ({"x": [2**53 + 1, None]}, ValueError, "too large"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["x", "x"]), ValueError, "'x' is there twice"),
    ],
)
def test_bad_metadata_is_named(given, error, message):
    with pytest.raises(error, match=message):
        vsm.Corpus.from_texts(["a", "b"], metadata=given)


def test_a_column_that_a_part_lacks_is_missing_there():
    first = metadata.checked({"n": [1], "s": ["a"], "k": [1], "d": [None]})
    second = metadata.checked({"k": [2], "d": [dt.date(2020, 1, 1)]})
    joined = metadata.concatenate([first, metadata.checked(None, 0), second])
    assert_array_equal(joined["n"], np.array([1, NAN]), strict=True)
    assert_array_equal(joined["k"], np.array([1, 2]), strict=True)
    assert_array_equal(joined["d"], np.array(["NaT", "2020-01-01"], "M8[D]"), strict=True)
    assert joined["s"].tolist() == ["a", None]
    with pytest.raises(TypeError, match="numbers for some documents and strings for others"):
        metadata.concatenate([first, metadata.checked({"n": ["one"]})])
    with pytest.raises(ValueError, match="too large"):
        metadata.concatenate([first, metadata.checked({"id": [2**60]})])


@pytest.mark.parametrize(
    ("far", "fine"),
    [
        (dt.date(1500, 1, 1), np.datetime64("2001", "ns")),
        (np.datetime64("9999"), np.datetime64("2001", "ns")),
        (np.timedelta64(200_000, "D"), np.timedelta64(1, "ns")),
    ],
    ids=str,
)
def test_a_time_that_would_overflow_the_unit_of_another_is_refused(far, fine):
    with pytest.raises(ValueError, match=f"when holds {far}, which is out of range"):
        metadata.as_column([fine, None, far], "when")


@pytest.mark.parametrize("fine", [np.datetime64(-1, "ns"), np.timedelta64(-1, "ns")], ids=str)
def test_nanoseconds_are_kept_beside_coarser_times(fine):
    column = metadata.as_column([fine, None, type(fine)(-1, "s")], "when")
    assert column[[0, 2]].view(np.int64).tolist() == [-1, -(10**9)]
