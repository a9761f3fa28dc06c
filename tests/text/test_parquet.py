import datetime
import decimal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import words_of

import vsm
from vsm._native import intern
from vsm._support import tuning
from vsm._support.parallel import SERIAL
from vsm.text.files import Files

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
TEXTS = ["Red fox", None, "", "café\nnoir"]
WORDS = [["red", "fox"], [], [], ["café", "noir"]]
both_paths = pytest.mark.parametrize("tokenizer", [None, vsm.Tokenizer().__call__], ids=["C", "py"])


def read(columns, **options):
    pq.write_table(pa.table(columns), "a.parquet", row_group_size=3)
    return vsm.Corpus.from_files("a.parquet", **options)


@both_paths
@pytest.mark.parametrize(
    "column",
    [
        pa.array(TEXTS),
        pa.array(TEXTS, pa.large_string()),
        pa.array(TEXTS, pa.binary()),
        pa.array(TEXTS).dictionary_encode(),
    ],
    ids=lambda column: str(column.type),
)
def test_any_type_of_string(column, tokenizer):
    corpus = read({"ID": [7, 8, 9, 10], "Text": column}, name_column="id", tokenizer=tokenizer)
    assert (corpus.names, words_of(corpus)) == (["7", "8", "9", "10"], WORDS)


@given(st.lists(st.tuples(*[st.none() | st.text("aé我 \n", max_size=70)] * 2), min_size=1))
def test_batches_and_pieces_may_end_anywhere(rows):
    rows = [*rows, ("x", "y")]
    columns = dict(zip("ab", map(list, zip(*rows, strict=True)), strict=True))
    with tuning.override(GRAIN=16):
        corpus = read(columns, column=["a", "b"], n_jobs=2)
    assert words_of(corpus) == [vsm.Tokenizer()(f"{a or ''} {b or ''}") for a, b in rows]


@both_paths
def test_metadata_keeps_its_types(tokenizer):
    day = datetime.date(2024, 5, 1)
    columns = {
        "year": [1999, 2004, 2005, 2006],
        "stars": [1, 2, 3, None],
        "code": ["12", None, "12", "7"],
        "day": [day, day, None, day],
        "ok": [True, False, True, True],
    }
    metadata = read(
        {"text": TEXTS, **columns}, metadata=list(columns), tokenizer=tokenizer
    ).metadata
    assert [column.dtype.kind for column in metadata.values()] == list("ifOMb")
    expected = columns | {"stars": [1, 2, 3, np.nan]}
    np.testing.assert_equal({name: column.tolist() for name, column in metadata.items()}, expected)


def test_no_row_becomes_a_python_string(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(intern, "unpack", None)
        corpus = read({"id": list("abcd"), "text": TEXTS}, name_column="id", memory="100MB")
    assert words_of(corpus) == WORDS


def test_a_folder_of_parts_and_other_tables():
    pl.DataFrame({"text": ["a"], "year": [1999]}).write_parquet("part-0.snappy.parquet")
    Path("_SUCCESS").touch()
    Path("rest.csv").write_text("text,year\nb,2004\n")
    corpus = vsm.Corpus.from_files(".", metadata=["year"])
    assert (words_of(corpus), corpus.metadata["year"].tolist()) == ([["a"], ["b"]], [1999, 2004])


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("coded", [True, False])
def test_a_row_that_cannot_fit_in_the_budget_is_refused(version, coded):
    options = {"data_page_version": version, "use_dictionary": coded, "write_batch_size": 10}
    texts = [f"{i} " + "word " * 200 for i in range(4000)]
    pq.write_table(pa.table({"text": texts}), "a.parquet", **options)
    assert len(vsm.Corpus.from_files("a.parquet", memory="45MB")) == 4000
    pq.write_table(pa.table({"text": [*texts, "word " * 10**6]}), "a.parquet", **options)
    with pytest.raises(ValueError, match=r"too small for a row of a\.parquet"):
        vsm.Corpus.from_files("a.parquet", memory="45MB")


def test_a_repeated_text_does_not_make_a_batch_large(tune):
    tune(GRAIN=1000)
    pq.write_table(pa.table({"text": ["word " * 100] * 1000}), "a.parquet")
    sizes = list(map(len, Files("a.parquet").batches(SERIAL)))
    assert sum(sizes) == 1000
    assert 1 < max(sizes) <= 4


@pytest.mark.parametrize("kind", [pa.binary(), pa.string()], ids=str)
def test_bytes_that_are_not_utf8(kind):
    columns = {"text": pa.array([b"fine", b"na\xffve"]).view(kind)}
    with pytest.raises(ValueError, match="column text is not UTF-8"):
        read(columns)


def test_a_character_cannot_span_two_rows():
    with pytest.raises(ValueError, match="column text is not UTF-8"):
        read({"text": pa.array([b"caf\xc3", b"\xa9"]).view(pa.string())})


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"body": ["a"]}, {}, "set column to one of 'body'"),
        ({"text": [["a"]]}, {}, "text holds list"),
        ({"text": TEXTS, "id": [*"abc", None]}, {"name_column": "id"}, "row 4 has no id"),
        ({"text": TEXTS, "id": [*"abc", " a"]}, {"name_column": "id"}, "row 4: the name 'a' is"),
        ({"text": pa.array([], pa.string())}, {}, "no documents"),
        ({"text": ["a"]}, {"document": "file"}, "each row is a document"),
    ],
)
def test_bad_input_names_the_cause(columns, options, message):
    with pytest.raises(ValueError, match=message):
        read(columns, **options)


def test_a_missing_or_damaged_file_and_a_missing_library(monkeypatch):
    with pytest.raises(FileNotFoundError, match=r"a\.parquet"):
        vsm.Corpus.from_files("a.parquet")
    Path("a.parquet").write_text("text\nred fox\n")
    with pytest.raises(ValueError, match=r"a\.parquet is not a Parquet file"):
        vsm.Corpus.from_files("a.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(ImportError, match="pip install pyarrow"):
        vsm.Corpus.from_files("a.parquet")


@pytest.mark.parametrize("grain", [7, 8, 9])
def test_a_very_long_row_is_cut_between_characters(tune, grain):
    tune(GRAIN=grain)
    corpus = read({"text": ["short", "été 猫 " * 100, "end"]})
    assert words_of(corpus) == [["short"], ["été", "猫"] * 100, ["end"]]


def test_a_spark_folder_is_read_but_its_partitions_are_no_columns():
    for folder in ("year=2020/kind=a%20b", "year=2021/kind=c", "_temporary/0"):
        Path(folder).mkdir(parents=True)
        pq.write_table(pa.table({"text": ["red"]}), f"{folder}/part-0.parquet")
    Path("_SUCCESS").touch()
    Path("_committed_1").write_text('{"added": []}')
    assert words_of(vsm.Corpus.from_files(".")) == [["red"], ["red"]]
    with pytest.raises(ValueError, match="has no column 'year'"):
        vsm.Corpus.from_files(".", metadata=["year"])


def test_int96_times_do_not_wrap_around():
    # pyarrow 17 miswrites a time of day before 1970, so the early time is a midnight.
    times = [datetime.datetime(9999, 12, 31, 12), datetime.datetime(1500, 1, 1)]
    table = pa.table({"text": ["a", "b"], "at": times})
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert vsm.Corpus.from_files("a.parquet", metadata="at").metadata["at"].tolist() == times


@pytest.mark.parametrize(
    "column",
    [
        pa.array([decimal.Decimal("1.10")]),
        pa.array([b"0" * 16], pa.binary(16)),
        pa.array(pd.period_range("2020-01", periods=1, freq="M").array),
    ],
    ids=["decimal", "UUID", "Period"],
)
def test_metadata_of_another_type_is_refused_by_name(column):
    pq.write_table(pa.table({"text": ["a"], "x": column}), "a.parquet")
    with pytest.raises(ValueError, match="the column x holds"):
        vsm.Corpus.from_files("a.parquet", metadata="x")


@both_paths
def test_a_column_inside_a_struct(tokenizer):
    columns = {"data": [{"n": 1, "text": "red fox"}, None]}
    assert words_of(read(columns, column="data.text", tokenizer=tokenizer)) == [["red", "fox"], []]
