import bz2
import csv
import datetime
import gzip
import io
import lzma
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import words_of

import vsm
from vsm import cli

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
def test_compressed_files(suffix, module):
    data = module.compress(CLEAN.encode())
    assert read(f"table.CSV.{suffix}", data, name_column=None) == (None, EXPECTED[1])
    assert read(f"text.{suffix}", module.compress(b"a\nb"), name_column=None)[1] == [["a"], ["b"]]
    with pytest.raises(ValueError, match=f"cut.{suffix} is truncated"):
        read(f"cut.{suffix}", data[:-9])


@given(
    st.lists(st.text(st.sampled_from('ab ,;\t|"\n'), max_size=12), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
)
def test_whatever_the_csv_module_writes_is_read(texts, separator):
    if separator == "\t":  # a tab on a text's last line makes that line look like a row
        texts = [text.replace("\t", "") if "\n" in text else text for text in texts]
    texts, file = ["a", *texts], io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    assert read("table.csv", file.getvalue())[1] == list(map(vsm.Tokenizer(), texts))


def test_a_repeated_name_in_a_pipe_is_placed_by_its_position(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"id,text\n1,a\n1,b\n")))
    with pytest.raises(ValueError, match="position 1: the name '1' is there twice"):
        vsm.Corpus.from_files("-", name_column="id")


def test_one_column_may_hold_separators():
    assert read("one.csv", "text\na, b; c\n", name_column=None)[1] == [["a", "b", "c"]]


def test_several_columns_are_joined_and_numbers_stay_as_written():
    line = '{"id": 1.50, "title": "A", "text": "b"}'
    assert read("table.jsonl", line, column=["title", "text"]) == (["1.50"], [["a", "b"]])


def test_a_field_may_be_long():
    assert len(read("table.csv", "id,text\n1," + "word " * 100_000)[1][0]) == 100_000
    assert csv.field_size_limit() == 131_072  # Python's default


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
        ("t.jsonl", '{"id": 1, "text": ["a"]}', "line 1: text is .*not text"),
        pytest.param("t.jsonl", "[" * 200_000, "not valid JSON", id="deep"),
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
        "id|body\n\n1|call, text, or write\n2|a\n",
        "id\tbody\n1\tone\n2\tcall, text, or write\n3\ta, b, c\n",
    ],
)
def test_a_cell_that_says_text_is_not_the_header(text):
    with pytest.raises(ValueError, match=r"no column 'text'; set column to one of .*'body'"):
        read("table.csv", text, name_column=None)


@pytest.mark.parametrize(
    "title", ["Our reviews, May\n", "# Exported, today", "By:,us", "Our pies, May\n\nBy us"]
)
def test_a_title_may_have_as_many_cells_as_the_header(title):
    assert read("table.csv", f"{title}\nid,text\n1,a\n") == (["1"], [["a"]])


def test_a_comment_may_hold_another_separator_that_the_header_holds_too():
    text = "# a, b\nid;text;name, first\n1;call, text, or write;x\n"
    assert read("table.csv", text) == (["1"], [["call", "text", "or", "write"]])


NAMED = ["d1", "d2"], [["red", "fox"], ["blue", "jay"]]
BY_NUMBER = {"header": False, "column": 2, "name_column": 1}


@pytest.mark.parametrize(
    "text",
    [
        "d1\tred fox\nd2\tblue jay\n",
        "\ufeffd1\tred, fox\r\n\r\nd2\tblue, jay",
        "d1;red, fox\nd2;blue, jay\n",
        'd1,"red\nfox"\nd2,"blue; jay"\n',
        "d1, red fox\nd2, blue jay\n",
        "d1|red fox|3\nd2|blue jay|\n",
        'd1\t"red" fox\nd2\tblue jay\n',
        'd1\t"red fox\nd2\tblue "jay"\n',
        'd1\tred fox\nd2\t"blue jay\n',
    ],
)
@pytest.mark.parametrize("path", ["table.tsv", "table"])
def test_a_table_without_a_header(path, text):
    assert read(path, text, **BY_NUMBER) == NAMED


@pytest.mark.parametrize("text", ["red, fox\nblue jay\n", "red, fox\nblue, jay\n"])
def test_one_column_without_a_header(text):
    assert read("one.csv", text, header=False, name_column=None) == (None, NAMED[1])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("d1\ta\nd2\tb\n", {"name_column": None}, "no column 'text'.*header=False"),
        ("d1\ta\nd2\tb\n", BY_NUMBER | {"header": True}, "set header=False"),
        ("d1\ta\nd2\tb\n", BY_NUMBER | {"column": 3}, "2 columns; there is no column 3"),
        ("d1\ta\nd2\tb\n", BY_NUMBER | {"column": None}, "2 columns; set column"),
        ("d1\ta\nd2\tb\n", BY_NUMBER | {"column": 0}, "a number from 1, not 0"),
        ("d1\ta\nd2\tb\n", BY_NUMBER | {"column": "text"}, "a number from 1, not 'text'"),
        ("1;a,b\n2;c,d\n", BY_NUMBER, "could be ',' or ';'; set separator"),
        ("1,a\n2,b, c\n3,d\n", BY_NUMBER, "line 2 has 3 fields, but the table has 2"),
        ('1\t"a\nb\n2\tc\n', BY_NUMBER, "line 1: a quote is not closed"),
        ("1\ta\n\tb\n", BY_NUMBER, "line 2 has no name"),
    ],
)
def test_an_ambiguous_table_without_a_header_names_the_cause(text, options, message):
    with pytest.raises(ValueError, match=message):
        read("table.tsv", text, **options)


@pytest.mark.parametrize("row", range(5))
@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("ids", ["1 2 3 4 5", "d1 d2 d3 d4 d5", "70312 11845 90210 33333 51200"])
def test_rows_of_data_are_not_titles_above_a_cell_that_says_text(ids, separator, row):
    texts = ["red fox", "blue jay", "2 owls", "a cat", "the dog"]
    texts[row] = "Text"
    rows = map(separator.join, zip(ids.split(), texts, strict=True))
    with pytest.raises(ValueError, match="header=False"):
        read("table.tsv", "\n".join(rows), name_column=None)


def test_labelled_rows_are_not_titles_either():
    with pytest.raises(ValueError, match="header=False"):
        read("table.tsv", "spam\t2 for 1\nham\t3 pm?\nspam\tText\nham\tok\n", name_column=None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kind, body\ntext,red fox\nimage,blue jay\n", "set column"),
        ("kind,body\n\ntext,red fox\n\nimage,blue jay\n", "set column"),
        ('id,body\n1,"see below\ntext\nred fox"\n2,blue jay\n', "set column"),
        ('id;body\n1;"see below\n\ntext\nred fox"\n2;blue jay\n', "set column"),
        ("id,text\n1,red fox\nand more\n2,jay\n", "line 3: 'and more' is not a row"),
        ("red fox\nblue jay\nText\nowl\n", "header=False"),
        ("id,text\n1,red,fox\n2,blue,jay\n", "line 2 .* 'fox' is an extra field"),
        ("text\nd1,red fox\nd2,blue jay\n", "'red fox' is an extra field"),
        ('id\ttext\n1\t"red fox\n2\tblue jay"\n', "line 2.*quoted=False"),
    ],
)
def test_what_the_rule_cannot_settle_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        read("table.csv", text, name_column=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('text\nred\n""\n\njay\ntext\n', [["red"], [], ["jay"], ["text"]]),
        ("id,text\n1,red\nid,text\n2,jay\n", [["red"], ["jay"]]),
        ('"id","text"\n1,"red"\n2,NA\n3,"NA"\n', [["red"], [], ["na"]]),
        ('"two\nlines",text\n1,red\n', [["red"]]),
    ],
)
def test_missing_texts_and_repeated_headers(text, expected):
    assert read("table.csv", text, name_column=None)[1] == expected


@pytest.mark.parametrize("header", ["2019,text", "0,text"])
def test_a_header_may_hold_a_number(header):
    assert read("table.csv", f"{header}\n1,a\n0,b\n", name_column=None)[1] == [["a"], ["b"]]


@pytest.mark.parametrize(
    "text",
    [
        '"text","year"\n"d1","red, fox",2001\n"d2","blue jay",NA\n',
        '"year" "text"\n"d1" 2001 "red fox"\n"d2" 2002 "blue \\"jay\\""\n',
        '"text"\n"d1" "red fox"\n"d2" "blue jay"\n',
        '"text"\n"d1";"red\\"" fox"\n"d2";"blue\njay"\n',
    ],
)
def test_a_header_that_is_one_cell_short_leaves_the_first_column_to_the_names(text):
    assert read("table.csv", text, name_column=None) == NAMED


def test_a_separator_at_the_end_of_each_row_is_not_a_short_header():
    assert read("table.csv", "text,year\na,1,\nb,2,\n", name_column=None) == (None, [["a"], ["b"]])


def test_row_names_give_way_to_a_column_and_need_not_differ_between_files():
    text = '"id","text"\n"1","d1","red fox"\n"2","d2","blue jay"\n'
    assert read("table.csv", text) == NAMED
    assert vsm.Corpus.from_files(["table.csv"] * 2).names is None


def test_quotes_may_be_plain_text():
    text = 'id\ttext\n1\t"a\n2\tb\n3\tc"\n'
    assert read("table.tsv", text, quoted=False)[0] == ["1", "2", "3"]


def test_a_json_file_is_not_read_as_prose():
    assert read("a.json", '{"id": 1, "text": "caf\\u00e9"}') == (["1"], [["café"]])


def test_many_columns_of_metadata():
    names = [f"c{i}" for i in range(3000)]
    Path("a.csv").write_text(f"text,{','.join(names).upper()}\na,{','.join(names)}\n")
    metadata = vsm.Corpus.from_files("a.csv", metadata=names).metadata
    assert [column[0] for column in metadata.values()] == names


def test_a_point_beside_semicolons_may_mark_thousands():
    with pytest.raises(ValueError, match=r"'price' holds '1\.250'"):
        read("a.csv", "id;text;price\n1;a;1.250\n2;b;980\n", metadata="price")


def test_the_first_sheet_of_a_workbook():
    book, day = openpyxl.Workbook(), datetime.date(2020, 5, 1)
    rows = [["Birds"], [], ["ID", "Text ", "day"], [7, "red\nfox", day], [], ["008", None, day]]
    for row in rows:
        book.active.append(row)
    book.create_sheet().append(["other"])
    book.save("a.xlsx")
    corpus = vsm.Corpus.from_files("a.xlsx", name_column="id", metadata="day")
    assert (corpus.names, words_of(corpus)) == (["7", "008"], [["red", "fox"], []])
    assert str(corpus.metadata["day"][0]) == "2020-05-01"
    assert cli.main(["count", "a.xlsx", "-o", "a.vsm"]) == 0
    with pytest.raises(ValueError, match=r"b\.xlsx is not a workbook"):
        read("b.xlsx", CLEAN)


@pytest.mark.parametrize("header", ["\ufeffid,text", '\ufeff"id","text"', "ID,Text"])
def test_the_header_of_a_file_that_was_appended_is_no_document(header):
    assert read("a.csv", f"id,text\n1,fox\n{header}\n2,jay\n") == (["1", "2"], [["fox"], ["jay"]])


def test_a_second_header_in_another_order_is_refused():
    with pytest.raises(ValueError, match="line 3 is a second header"):
        read("a.csv", "id,text\n1,fox\ntext,id\njay,2\n")
