import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import words_of

import vsm
from vsm._io import records
from vsm._io.columns import Columns, Fields

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
RECORDS = [{"id": "a", "text": "red fox", "more": [1, {"x": None}]}, {"id": "b", "text": "café"}]


def read(text, **options):
    Path("a.json").write_bytes(text.encode())
    return vsm.Corpus.from_files("a.json", **options)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS),
        "\ufeff" + json.dumps(RECORDS, indent=2).replace("\n", "\r\n"),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        "".join(map(json.dumps, RECORDS)),
    ],
)
def test_an_array_or_indented_objects(text):
    corpus = read(text, name_column="id")
    assert (corpus.names, words_of(corpus)) == (["a", "b"], [["red", "fox"], ["café"]])


def test_an_array_of_strings_or_one_object():
    assert words_of(read('["red fox", "", "jay"]')) == [["red", "fox"], [], ["jay"]]
    assert words_of(read(json.dumps(RECORDS[0], indent=1))) == [["red", "fox"]]


@given(
    st.lists(st.tuples(st.text(max_size=8), st.floats() | st.booleans() | st.none()), min_size=1),
    st.integers(1, 9),
    st.sampled_from([None, 1]),
)
def test_pieces_may_end_anywhere(items, size, indent):
    text = json.dumps([{"text": text, "x": other} for text, other in items], indent=indent)
    pieces = (text[i : i + size] for i in range(0, len(text), size))
    rows = list(records.rows("a", pieces, Columns(), Fields()))
    assert [row[3] for row in rows] == [[text] for text, _ in items]
    assert [row[0] for row in rows] == [2 + 4 * i if indent else 1 for i in range(len(items))]


def test_a_field_that_some_records_lack_is_null():
    text = '{"text": "a"}\n{"Title": "b", "text": "c"}\n{"title": "d"}\n{}'
    assert words_of(read(text, column=["title", "text"])) == [["a"], ["b", "c"], ["d"], []]


def test_a_field_may_be_absent_from_a_whole_file_unless_it_is_all_the_text():
    Path("1.jsonl").write_text('{"text": "a"}')
    Path("2.jsonl").write_text('{"title": "b", "text": "c"}')
    assert words_of(vsm.Corpus.from_files(".", column=["title", "text"])) == [["a"], ["b", "c"]]
    with pytest.raises(ValueError, match=r"1\.jsonl has no column 'title'"):
        vsm.Corpus.from_files(".", column="title")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('{"text": "a"}', {"column": ["titel", "text"]}, "no column 'titel'; it has 'text'"),
        ('{"text": "a"}', {"metadata": ["year"]}, "no column 'year'"),
        ('{"data": [{"text": "a"}]}', {}, "set column to one of 'data'"),
        ('{"id": 1, "text": "a"}\n{"text": "b"}', {"name_column": "id"}, "line 2 has no column"),
        ('{"text": "a", "tags": []}', {"metadata": "tags"}, "tags is an array, not a single"),
        ('["a"]\n["b"]', {}, "line 2: there is more after the array"),
        ('[\n"a",\n3]', {}, "line 3: a document is a JSON object or a string, not a number"),
        ('["a"\n"b"]', {}, "line 2: expected ',' or ']'"),
        ('["a", "b"', {}, "ends inside its array"),
        ('[{"text":\n"a"},\n{"text"\n: oops}]', {}, "line 3 is not .*on line 4"),
        ("[]", {}, "no documents"),
        ('{"text": "a"}', {"header": False}, "is JSON, whose columns have names"),
    ],
)
def test_bad_input_names_the_cause(text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_an_error_is_raised_without_reading_the_rest():
    pieces = iter(['{"text": "a"}\n{"text": oops}\n', *['{"text": "b"}\n' * 5] * 100])
    with pytest.raises(ValueError, match="line 2"):
        list(records.rows("a", pieces, Columns(), Fields()))
    assert len(list(pieces)) >= 98
