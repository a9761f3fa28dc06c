import json
from pathlib import Path

import numpy as np
import pytest

import vsm
from vsm._support.metadata import typed_column

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
NAN = float("nan")


def check(column, expected, kind):
    assert column.dtype.kind == kind
    np.testing.assert_equal(column.tolist(), expected)
    assert kind != "O" or {type(value) for value in column} <= {str, type(None)}


@pytest.mark.parametrize(
    ("cells", "expected", "kind"),
    [
        (["1999", " 2004 ", "-3", "0"], [1999, 2004, -3, 0], "i"),
        (["1999", "", "NA", "null"], [1999, NAN, NAN, NAN], "f"),
        (["1.5", "2", ".5", "1e+05", "2.5E3"], [1.5, 2, 0.5, 1e5, 2500], "f"),
        (["TRUE", "false"], [True, False], "b"),
        (["007", "12"], ["007", "12"], "O"),
        (["12E3", "12"], ["12E3", "12"], "O"),
        (["+4420", "12"], ["+4420", "12"], "O"),
        (["1_000", "١٢"], ["1_000", "١٢"], "O"),
        (["４．５", "−2", "Inf", "#DIV/0!"], [4.5, -2, np.inf, NAN], "f"),
        (["NA", "FR", ""], ["NA", "FR", None], "O"),
        (["NA", "NA"], ["NA", "NA"], "O"),
        (["9007199254740993", "1"], [2**53 + 1, 1], "i"),
        (["9007199254740993", ""], ["9007199254740993", None], "O"),
        (["9" * 19, "1"], ["9" * 19, "1"], "O"),
        (["2024-05-01"], ["2024-05-01"], "O"),
        (["9", "-", "100"], [9, NAN, 100], "f"),
        (["1.1", "1.10", "2"], ["1.1", "1.10", "2"], "O"),
        (["2", "2.0", "2.50"], [2, 2, 2.5], "f"),
        (["1.250", "0.5"], [1.25, 0.5], "f"),
        (["2", "1,5", "1 234"], ["2", "1,5", "1 234"], "O"),
        (["true", "2"], ["true", "2"], "O"),
    ],
)
def test_a_csv_column_gets_the_type_of_all_its_cells(cells, expected, kind):
    Path("a.csv").write_bytes("\n".join(["text;X", *(f"a;{cell}" for cell in cells)]).encode())
    check(vsm.Corpus.from_files("a.csv", metadata=["x"]).metadata["x"], expected, kind)


@pytest.mark.parametrize(
    ("values", "expected", "kind"),
    [
        ([1999, 2004], [1999, 2004], "i"),
        ([1999, None, 1e22], [1999, NAN, 1e22], "f"),
        (["1999", "2004"], ["1999", "2004"], "O"),
        ([7, "x"], ["7", "x"], "O"),
        ([True, False], [True, False], "b"),
    ],
)
def test_json_keeps_its_own_types(values, expected, kind):
    Path("a.json").write_text(json.dumps([{"text": "a", "x": value} for value in values]))
    check(vsm.Corpus.from_files("a.json", metadata="x").metadata["x"], expected, kind)


def test_a_point_that_may_mark_thousands_is_refused_where_the_comma_marks_decimals():
    Path("a.csv").write_text("text,price\na,1.250\nb,980\n")
    check(vsm.Corpus.from_files("a.csv", metadata="price").metadata["price"], [1.25, 980], "f")
    Path("a.csv").write_text("text;price\na;1.250\nb;980\n")
    with pytest.raises(ValueError, match=r"'price' holds '1\.250'.*thousands"):
        vsm.Corpus.from_files("a.csv", metadata="price")


def test_cells_with_and_without_a_type_may_be_mixed():
    check(typed_column("x", [9, "-", "100", None]), [9, NAN, 100, NAN], "f")
    assert (
        typed_column("x", [7, "007"]) == typed_column("x", [7, "007"], is_text=True) == ["7", "007"]
    )


def test_the_type_is_that_of_all_the_files():
    Path("1.csv").write_text("text,id\na,12\n")
    Path("2.csv").write_text("id,text\n007,b\n")
    assert vsm.Corpus.from_files(".", metadata=["id"]).metadata["id"].tolist() == ["12", "007"]


def test_a_column_of_years_filters_a_search():
    Path("a.tsv").write_text("007\t1999\tpie\n008\t2004\tpie\n009\t2010\tpie\n")
    corpus = vsm.Corpus.from_files("a.tsv", header=False, name_column=1, metadata=[2], column=3)
    hits = vsm.Index.build(corpus).search("pie", where={"2": slice(2000, 2010)})
    assert [name for name, _ in hits] == ["008"]


def test_files_without_fields_take_the_values_themselves():
    Path("a.txt").write_text("one\ntwo\n")
    corpus = vsm.Corpus.from_files("a.txt", metadata={"year": [1999, 2004]})
    assert corpus.metadata["year"].tolist() == [1999, 2004]
