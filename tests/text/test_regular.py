import csv
import gzip
import io
import json
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import words_of

import vsm
from vsm._support import tuning
from vsm._support.parallel import SERIAL
from vsm.text.files import Files
from vsm.text.parquet import RowBatch

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
BLOCK_SIZES = st.sampled_from([16, 40, 100, 1 << 19])
ENDINGS = st.sampled_from(["\n", "\n", "\r\n", "\r"])
CELLS = st.sampled_from(["red fox", "é", "7", "1.5", "", " ", "NA", "text", "id", "year"]) | (
    st.text('ab1 ,;"\n', max_size=5) | st.text('a "\t\r\0\x1f\x85\ufeff\\#|', max_size=3)
)


class RowByRow(vsm.Tokenizer):
    """A subclass may split texts in Python, so it gets them from the strict readers."""


def outcome(paths, tokenizer, options):
    try:
        corpus = vsm.Corpus.from_files(paths, tokenizer=tokenizer(punctuation=True), **options)
    except ValueError as error:
        return str(error)
    metadata = {name: repr(column.tolist()) for name, column in corpus.metadata.items()}
    return words_of(corpus), corpus.names, metadata


def assert_routes_agree(paths, options, block_size=1 << 19):
    with tuning.override(GRAIN=block_size):
        assert outcome(paths, vsm.Tokenizer, options) == outcome(paths, RowByRow, options)


def n_batched(path, **options):
    rows = Files(path, **options).batches(SERIAL)
    return sum(len(row) for row in rows if isinstance(row, RowBatch))


@st.composite
def csv_files(draw):
    header = draw(st.sampled_from([["text"], ["id", "text"], ["text", "year", "id"]]))
    separator, has_header = draw(st.sampled_from(",,;\t|")), draw(st.integers(0, 4)) < 4
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    rows = [header] * has_header
    for i in range(draw(st.integers(1, 8))):
        rows.append([f"d{i}" if name == "id" else draw(CELLS) for name in header])
    odd_rows = st.lists(CELLS, max_size=4) | st.permutations(header) | st.just([""] * len(header))
    for row in draw(st.lists(odd_rows, max_size=1)):
        rows.insert(draw(st.integers(0, len(rows))), row)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=draw(ENDINGS))
    writer.writerows([cell.replace("\0", "") for cell in row] for row in rows)
    column = {name: name if has_header else i for i, name in enumerate(header, 1)}
    options = {"column": column["text"], "header": has_header}
    options |= {"quoted": draw(st.integers(0, 4)) < 4, "metadata": column.get("year")}
    options |= {"name_column": draw(st.sampled_from([None, column.get("id")]))}
    options |= {"separator": draw(st.sampled_from([None, separator]))}
    return draw(damaged(text.getvalue())), options


@st.composite
def damaged(draw, text):
    for addition in draw(st.lists(CELLS | ENDINGS, max_size=1)):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + addition + text[at + draw(st.integers(0, 1)) :]
    return draw(st.sampled_from(["", "\ufeff"])) + text


@given(csv_files(), BLOCK_SIZES)
@example(('id,text\n1,a\n2,"b"c\n', {}), 100)
@example(('id,text\n1,a\n2, "b"\n', {}), 100)
@example(('id,text\n1,a\n2,"b\n', {}), 100)
@example(("id,text\n1,a\n,\n", {}), 100)
@example(("id,text\n1,a\nID,Text\n", {}), 100)
@example(('id\ttext\n1\ta\n2\t"b\n3\tc"\n', {}), 100)
@example(('"id","text"\n1,"a"\n2, NA\n', {}), 100)
@example(("text\na\n ;\nb\n", {}), 100)
@example(("text\na\nb\tc\n", {}), 100)
@example(('text\na\n""\n\nb\n', {}), 100)
@example(("id,text\n1,a\n ,b\n", {"name_column": "id"}), 100)
def test_csv_in_batches_is_csv_row_by_row(file, block_size):
    Path("a.csv").write_bytes(file[0].encode())
    assert_routes_agree("a.csv", file[1], block_size)


NUMBERS = ["0", "-0", "7", "1.50", "-0.0", "1E400", "1e-2", str(2**64), str(-(2**63) - 1), "9" * 30]
VALUES = CELLS.map(json.dumps) | st.sampled_from(
    [*NUMBERS, "null", "true", "NaN", "[]", "{}", '"é"', r'"\ud800"', r'"\ud83d\ude00"']
)


@st.composite
def json_files(draw):
    lines = []
    for i in range(draw(st.integers(1, 6))):
        name = draw(st.sampled_from([i, f'" d{i}"', f"{i}.50", 2**64 + i, f"-{i}"]))
        lines.append(f'{{"id": {name}, "text": {draw(VALUES)}, "year": {draw(VALUES)}}}')
    odd_lines = ["", " ", '"a"', "{}", '{"Text": "a"}', '{"text": "a", "text": "b"}', lines[0] * 2]
    for line in draw(st.lists(st.sampled_from(odd_lines), max_size=1)):
        lines.insert(draw(st.integers(0, len(lines))), line)
    choices = {"name_column": "id", "metadata": "year", "column": ["year", "text"]}
    options = {name: value for name, value in choices.items() if draw(st.booleans())}
    return draw(damaged(draw(ENDINGS).join(lines))), options


@given(json_files(), BLOCK_SIZES)
def test_json_lines_in_batches_are_json_lines_row_by_row(file, block_size):
    Path("a.jsonl").write_bytes(file[0].encode())
    assert_routes_agree("a.jsonl", file[1], block_size)


@pytest.mark.parametrize(
    ("path", "text", "options"),
    [
        ("a.csv", '\ufeffTitle\r\nid,Text\r\n1,"a ""b"",\r\nc"\r\n\r\n2, d\r\n3,', {}),
        ("a.csv", 'text\n"a, b"\n""\nc\n', {}),
        ("a.tsv.gz", '1\t"a\n2\tb\n3\tc\n', {"header": False, "column": 2, "quoted": False}),
        ("a.jsonl", '\ufeff{"text": "a"}\r\n\r\n{"text": null}\r\n{"text": 1.5, "x": []}', {}),
    ],
)
@pytest.mark.parametrize("block_size", [32, 1 << 19])
def test_ordinary_files_are_read_wholly_in_batches(path, text, options, block_size, tune):
    tune(GRAIN=block_size)
    Path(path).write_bytes(gzip.compress(text.encode()) if ".gz" in path else text.encode())
    assert n_batched(path, **options) == 3


@pytest.mark.parametrize(
    ("path", "header", "row"),
    [
        ("a.csv", b"id,text\n", b"%d,%s\n"),
        ("a.jsonl", b"\n", b'{"id": %d, "text": "", "x": "%s"}\n'),
    ],
)
def test_a_fault_after_many_batches_is_named_by_its_line(path, header, row, tune):
    tune(GRAIN=100)
    regular = header + b"".join(row % (i, b"red fox") for i in range(1000))
    Path(path).write_bytes(regular + row % (1000, b"caf\xe9"))
    with pytest.raises(ValueError, match="line 1002: byte 0xe9"):
        vsm.Corpus.from_files(path)
    Path(path).write_bytes(regular + row % (7, b"jay"))
    with pytest.raises(ValueError, match="line 1002: the name '7' is there twice"):
        vsm.Corpus.from_files(path, name_column="id")


def test_names_and_metadata_keep_their_order_across_routes(tune):
    tune(GRAIN=40)
    rows = [f"{i},{i},fox\n" for i in range(60)]
    Path("1.csv").write_text("".join(["id,year,text\n", *rows[:30], ",,\n", *rows[30:]]))
    Path("2.jsonl").write_text('{"id": 60, "year": 60, "text": "jay"}')
    assert 0 < n_batched("1.csv") <= 30
    corpus = vsm.Corpus.from_files(["1.csv", "2.jsonl"], name_column="id", metadata="year")
    assert corpus.names == list(map(str, range(61)))
    assert corpus.metadata["year"].tolist() == list(range(61))
