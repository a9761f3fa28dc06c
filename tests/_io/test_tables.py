import bz2
import csv
import gzip
import io
import json
import lzma
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import words_of

import vsm

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
CLEAN = 'id,text\n007,"Red, sweet pie"\nb,\nc,"big\ndata"\n'
EXPECTED = ["007", "b", "c"], [["red", "sweet", "pie"], [], ["big", "data"]]


def read(path, data, **options):
    Path(path).write_bytes(data if isinstance(data, bytes) else data.encode())
    corpus = vsm.Corpus.from_files(path, **({"name_column": "id"} | options))
    return corpus.names, words_of(corpus)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
        'id;text\n007;Red, sweet pie\nb;\nc;"big\ndata"\n',
        'id\ttext\n007\tRed, sweet pie\nb\nc\t"big\ndata"\n',
        "Survey of pies, 2024\n\n" + CLEAN,
        "Survey,,\n,,\nid,text,\n007,Red sweet pie,\n,,\nb,,\nc,big data,\n",
        CLEAN.replace("id,text", " ID,Text "),
        CLEAN.replace("b,\n", "\nb,\n,\n\n"),
        'sep=;\ntext;year;id\nRed, sweet pie;1;007\n;2;b\n"big\ndata";3;c\n',
    ],
)
def test_csv_as_people_save_it(text):
    assert read("table.csv", text) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        '{"id": "007", "text": "Red, sweet pie"}\n{"id": "b", "text": null}\n'
        '{"id": "c", "text": "big\\ndata", "more": [1]}\n',
        '\ufeff{"ID": "007", "Text": "Red\u2028sweet pie"}\r\n\r\n{"ID": "b", "Text": ""}\r\n'
        '{"Text": "big data", "ID": "c"}',
    ],
)
@pytest.mark.parametrize("path", ["table.jsonl", "table.txt"])
def test_json_lines_as_people_save_them(path, text):
    assert read(path, text) == EXPECTED


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(suffix, module, monkeypatch):
    data = module.compress(CLEAN.encode())
    assert read(f"table.CSV.{suffix}", data, name_column=None) == (None, EXPECTED[1])
    assert read(f"text.{suffix}", module.compress(b"a\nb"), name_column=None)[1] == [["a"], ["b"]]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
    assert words_of(vsm.Corpus.from_files("-", column="text")) == EXPECTED[1]
    with pytest.raises(ValueError, match=f"cut.{suffix} is truncated"):
        read(f"cut.{suffix}", data[:-9])


@given(
    st.lists(st.text(st.sampled_from('ab ,;\t|"\n'), max_size=12), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
)
def test_whatever_the_csv_module_writes_is_read(texts, separator):
    texts, file = ["a", *texts], io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    assert read("table.csv", file.getvalue())[1] == list(map(vsm.Tokenizer(), texts))


def test_one_column_may_hold_separators():
    assert read("one.csv", "text\na, b; c\n", name_column=None)[1] == [["a", "b", "c"]]


def test_several_columns_are_joined_and_numbers_stay_as_written():
    line = '{"id": 1.50, "title": "A", "text": "b"}'
    assert read("table.jsonl", line, column=["title", "text"]) == (["1.50"], [["a", "b"]])


def test_a_field_may_be_long():
    assert len(read("table.csv", "id,text\n1," + "word " * 100_000)[1][0]) == 100_000


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("t.csv", "id,body\n1,a\n", "no column 'text'; set column to one of 'id', 'body'"),
        ("t.csv", "id,Text,TEXT\n1,a,b\n", "two columns named 'text'"),
        ("t.csv", "id,text\n1,a, b\n", "line 2 has 3 fields.*set separator"),
        ("t.csv", 'id,text\n1,"a\n2,b\n', "line 2: a quote is not closed.*quoted=False"),
        ("t.csv", "id,text\n1,a\n1,b\n", "line 3: the name '1' is there twice"),
        ("t.csv", "id,text\n,a\n", "line 2 has no id"),
        ("t.csv", "id,text\n", "no documents"),
        ("t.jsonl", '{"id": 1, "text": "a"}\n{"id": 2', "line 2 is not one JSON object"),
        ("t.jsonl", json.dumps([{"id": 1, "text": "a"}]), "put one on each line"),
        ("t.jsonl", '{"id": 1, "text": ["a"]}', "line 1: text is .*not text"),
        pytest.param("t.jsonl", "[" * 200_000, "nests too deeply", id="deep"),
    ],
)
def test_an_ambiguous_table_names_the_cause(path, text, message):
    with pytest.raises(ValueError, match=message):
        read(path, text)


@pytest.mark.parametrize(
    "column",
    [pd.Series, pl.Series, pa.array, lambda texts: pa.chunked_array([texts[:1], texts[1:]])],
)
def test_columns_of_data_frames(column):
    corpus = vsm.Corpus.from_texts(column(["a b", "", "c"]), names=column(["x", "y", "z"]))
    assert (corpus.names, words_of(corpus)) == (["x", "y", "z"], [["a", "b"], [], ["c"]])
    with pytest.raises(TypeError, match="position 1"):
        vsm.Corpus.from_texts(column(["a", None]))


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_whole_data_frame_is_refused(table):
    with pytest.raises(TypeError, match="one column"):
        vsm.Corpus.from_texts(table({"text": ["a"]}))


@pytest.mark.parametrize(
    "text",
    [
        "id,kind,body\n1,image,a\n2,text,b\n3,video,c\n",
        "Chats\n\nkind;body\nText;a, b\nimage;c\n",
        "id\tbody\n1\tone\n2\tcall, text, or write\n3\ta, b, c\n",
    ],
)
def test_a_cell_that_says_text_is_not_the_header(text):
    with pytest.raises(ValueError, match=r"no column 'text'; set column to one of .*'body'"):
        read("table.csv", text, name_column=None)


@pytest.mark.parametrize("title", ["Reviews, May", "Exported,2024-05-01", "By:,us", "a,b\n"])
def test_a_title_may_have_as_many_cells_as_the_header(title):
    assert read("table.csv", f"{title}\nid,text\n1,a\n") == (["1"], [["a"]])


def test_stray_quotes_that_take_in_rows_get_a_warning():
    text = 'id\ttext\n1\t"a\n2\tb\n3\tc"\n'
    with pytest.warns(UserWarning, match="line 2.*quoted=False"):
        read("table.tsv", text)
    assert read("table.tsv", text, quoted=False)[0] == ["1", "2", "3"]


def test_a_json_file_is_not_read_as_prose():
    assert read("a.json", '{"id": 1, "text": "caf\\u00e9"}') == (["1"], [["café"]])
    with pytest.raises(ValueError, match="put one on each line"):
        read("a.json", json.dumps([{"text": "a"}], indent=1), name_column=None)
