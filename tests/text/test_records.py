import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import words_of

import vsm
from vsm.text import records
from vsm.text.tables import Fields, WantedColumns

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
    st.lists(
        st.tuples(
            st.text('Na\\"é\n') | st.text(),
            st.integers() | st.booleans() | st.none(),
        ),
        min_size=1,
    ),
    st.integers(1, 9),
    st.sampled_from([None, 1]),
)
def test_pieces_may_end_anywhere(items, size, indent):
    text = json.dumps([{"text": text, "x": other} for text, other in items], indent=indent)
    pieces = (text[i : i + size].encode() for i in range(0, len(text), size))
    rows = list(records.rows("a", pieces, WantedColumns(), Fields()))
    assert [row[3] for row in rows] == [[text] for text, _ in items]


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
        ('{"a": [{"text": "a"}], "b": [{"text": "b"}]}', {}, "set column .* 'a.text'"),
        ('{"id": 1, "text": "a"}\n{"text": "b"}', {"name_column": "id"}, "record 2 has no id"),
        (
            '{"text": "a", "tags": []}',
            {"metadata": "tags"},
            "tags is an array or an object, not a single",
        ),
        ('["a"]\n["b"]', {}, "record 2 is not valid JSON"),
        ('[\n"a",\n3]', {}, "record 2: a document must be a JSON object or a string"),
        ('["a"\n"b"]', {}, "record 2 is not valid JSON"),
        ('["a", "b"', {}, "record 3 is not valid JSON"),
        ('[{"text":\n"a"},\n{"text"\n: oops}]', {}, "record 2 is not valid JSON"),
        ("[]", {}, "no documents"),
        ('[{"text": "a"}, {"text": NaN}]', {}, "record 2 is not valid JSON"),
    ],
)
def test_bad_input_names_the_cause(text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_an_error_is_raised_without_reading_the_rest():
    pieces = iter([b'{"text": "a"}\n{"text": oops}\n', *[b'{"text": "b"}\n' * 5] * 100])
    with pytest.raises(ValueError, match="line 2"):
        list(records.rows("a", pieces, WantedColumns(), Fields()))
    assert len(list(pieces)) >= 98


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("value", "column"),
    [
        ({"data": {"text": "red fox"}}, "data.text"),
        ([{"Data": {"inner": {"text": "red fox"}}}], "data.inner.text"),
        ({"data.text": "red fox", "data": {"text": "no"}}, "data.text"),
        ({"version": 1, "tags": ["x"], "data": [{"text": "red fox"}]}, None),
        ({"data": [{"text": "red fox"}], "more": [{"text": "no"}]}, "data.text"),
        ({"text": "red fox", "replies": [{"text": "no"}]}, None),
    ],
)
def test_nested_records(value, column, indent):
    assert words_of(read(json.dumps(value, indent=indent), column=column)) == [["red", "fox"]]


def test_json_is_never_read_as_prose_unless_format_says_so():
    for name in ("wiki_00", "a.jsonl"):
        Path(name).write_text(json.dumps({"text": "café\nau"}))
        with pytest.raises(ValueError, match="set format"):
            vsm.Corpus.from_files(name, document="file")
    with pytest.raises(ValueError, match="set format='json'"):
        vsm.Corpus.from_files("wiki_00")
    assert words_of(vsm.Corpus.from_files("wiki_00", format="json")) == [["café", "au"]]
    assert words_of(vsm.Corpus.from_files("a.jsonl", format="text"))[0][0] == "text"
