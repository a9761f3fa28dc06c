"""Every table can be written as CSV that a spreadsheet opens as it was meant."""

import csv
import math
from argparse import Namespace
from pathlib import Path

import pytest

from vsm.cli import options


def rows_of(path):
    """Return the rows, with the cells that have no quotes as numbers."""
    assert Path(path).read_bytes().startswith(b'\xef\xbb\xbf"')
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))


def written(*cells):
    options.print_table(Namespace(csv="out.csv"), ["cell"], [[cell] for cell in cells])
    return [cell for (cell,) in rows_of("out.csv")[1:]]


def test_text_that_a_spreadsheet_would_change_gets_an_apostrophe(in_scratch_folder):
    formulas = ["=1+1", "+x", "-x", "@x", "\tx", "\rx", " =1", "#N/A", "#REF!"]
    values = ["TRUE", "false", "007", "1e5", "1.50", "3/4", "50%", "$5", "May 5", "5 pm", "1" * 16]
    assert written(*formulas, *values) == [f"'{text}" for text in formulas + values]
    plain = ["café", "我", "1999", "0", "3rd", "may", "e", "#tag", "'tis", 'a "b",\nc;=1', "b52"]
    assert written(*plain) == plain


def test_numbers_are_whole_and_missing_values_are_empty(in_scratch_folder):
    assert written(-1 / 3, 1e-300, -7, None, math.nan) == [-1 / 3, 1e-300, -7, "", ""]
    assert written(-math.inf, 10**17 + 1) == ["'-inf", "'100000000000000001"]
    assert written(list("abcdefghij")) == ["a, b, c, d, e, f, g, h, i, j"]


@pytest.fixture
def _saved(shell):
    Path("many.txt").write_text("".join(f"pie w{i} pie w{i + 1}\n" * 6 for i in range(30)))
    shell("count many.txt -o counts.vsm")
    shell("weight counts.vsm -o weights.vsm")
    shell("index many.txt -o index.vsm")


@pytest.mark.usefixtures("_saved")
@pytest.mark.parametrize(
    "line",
    [
        "top counts.vsm pie",
        "similar counts.vsm w1",
        "analogy counts.vsm w1 w2 w3",
        "collocates pie many.txt",
        "search index.vsm pie",
    ],
)
def test_a_file_has_every_row_unless_k_is_given(shell, line):
    expected = shell.json(f"{line} -k 1000")
    assert len(expected) > len(shell.json(line))
    assert shell(f"{line} --csv out.csv") == ""
    assert rows_of("out.csv") == [list(expected[0]), *(list(row.values()) for row in expected)]
    shell(f"{line} -k 2 --csv out.csv")
    assert len(rows_of("out.csv")) == 3


def test_a_sorted_concordance_and_a_description(shell):
    shell("concordance pie fruit.txt --sort left -k 6 --csv out.csv")
    assert [row[1] for row in rows_of("out.csv")] == ["left", *["sweet cherry"] * 5, "sweet plum"]
    shell("count fruit.txt -o counts.vsm")
    shell("info counts.vsm --csv out.csv")
    assert '"rows",8' in Path("out.csv").read_text("utf-8").splitlines()


@pytest.mark.usefixtures("_saved")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("concordance pie fruit.txt --csv fruit.txt", "is also an input"),
        ("evaluate counts.vsm fruit.txt --csv fruit.txt", "is also an input"),
        ("search index.vsm pie --csv index.vsm", "would be lost"),
        ("phrases fruit.txt -o out.txt --csv counts.vsm", "would be lost"),
        ("phrases fruit.txt -o out.txt --csv ./out.txt", "two outputs"),
        ("top counts.vsm pie --csv -", "such as table.csv, not '-'"),
        ("top counts.vsm pie --csv out.XLSX", "such as table.csv, not 'out.XLSX'"),
        ("top counts.vsm pie --csv out.csv --json", "--json does not apply"),
        ("change fruit.txt many.txt --explain pie --plot a.png --csv out.csv", "set -k"),
    ],
)
def test_nothing_is_overwritten_or_ignored(shell, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in shell.refuses(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
