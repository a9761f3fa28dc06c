import datetime
import os
from pathlib import Path

import pytest

import vsm


@pytest.fixture
def shop(shell):
    Path("a.csv").write_text(
        "id,text,lang,year,code,sold\n"
        "a,cherry pie,en,1999,X1,true\nb,plum pie,de,2005,007,false\nc,pie chart,fr,,X1,true\n"
    )
    Path("b.csv").write_text("id,text,lang,year,code,sold\nd,Apple pies,en,2010,1.50,false\n")
    columns = "--metadata lang --metadata year --metadata code --metadata sold"
    shell(f"index a.csv --name-column id {columns} --stemmer english -o shop.vsm")
    return shell


def found(shell, options=""):
    return "".join(sorted(hit["name"] for hit in shell.json(f"search shop.vsm pie {options}")))


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ("--where lang=en", "ad"),
        ("--where lang=de --where 'lang = fr'", "bc"),
        ("--where lang=en --where year>=2000", "d"),
        ("--where year>=1999 --where year<2010", "ab"),
        ("--where year=", "c"),
        ("--where code=007 --where code=1.50", "bd"),
        ("--where sold=TRUE", "ac"),
        ("--where lang=it", ""),
    ],
)
def test_added_documents_get_the_tokenizer_and_the_columns_of_the_index(shop, options, names):
    assert shop.json("add shop.vsm b.csv --name-column id")["documents"] == 4
    assert found(shop, options) == names


def test_added_cells_become_dates_and_decide_the_type_of_a_column_without_values(shell):
    metadata = {"day": [datetime.date(2004, 6, 30)], "price": [None]}
    vsm.Index.build(["pie"], names=["a"], metadata=metadata).save("shop.vsm")
    Path("b.csv").write_text("id,text,day,price\nb,pie,2020-01-01,10\nc,pie,,9\n")
    shell("add shop.vsm b.csv --name-column id")
    assert found(shell, "--where day>=2005") == found(shell, "--where price>=10") == "b"


def test_an_emptied_index_still_reads_its_columns(shop):
    shop("remove shop.vsm a b c")
    shop("add shop.vsm a.csv --name-column id")
    assert found(shop, "--where year>=2000") == "b"


def test_hits_show_their_metadata(shop):
    (hit,) = shop.json("search shop.vsm chart")
    assert hit["metadata"] == {"lang": "fr", "year": None, "code": "X1", "sold": True}
    header, line = shop("search shop.vsm plum").splitlines()
    assert header.split() == ["name", "score", "lang", "year", "code", "sold", "snippet"]
    assert line.split()[2:] == ["de", "2005", "007", "False", "*plum*", "pie"]


def test_replacing_removing_and_writing_elsewhere(shop):
    Path("c.csv").write_text("id,text\na,big data\n")
    shop("add shop.vsm c.csv --name-column id --replace --no-metadata")
    shop("remove shop.vsm b b -o less.vsm")
    assert (found(shop), list(vsm.load("less.vsm").names)) == ("bc", ["c", "a"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("add shop.vsm a.csv --name-column id", "named 'a'; see --replace"),
        ("add shop.vsm fruit.txt", "--no-metadata"),
        ("add shop.vsm b.csv --stemmer german", "--stemmer"),
        ("add shop.vsm b.csv -o b.csv", "also an input"),
        ("remove shop.vsm a zz", "'zz'"),
        ("remove none.vsm a", "none.vsm"),
        ("search shop.vsm pie --where lang", "NAME=VALUE"),
        ("search shop.vsm pie --where year<=2000", "NAME<VALUE"),
        ("search shop.vsm pie --where year<", "no value"),
        ("search shop.vsm pie --where year=old", "holds numbers"),
        ("search shop.vsm pie --where tag=x", "'lang'"),
        ("search shop.vsm pie --where year=1 --where year<5", "choose one"),
    ],
)
def test_a_refused_command_changes_nothing(shop, line, message):
    before = Path("shop.vsm").read_bytes()
    assert message in shop.refuses(line)
    assert Path("shop.vsm").read_bytes() == before


def test_a_change_by_another_program_is_not_overwritten(shop, monkeypatch):
    monkeypatch.setattr(vsm.Index, "refit", lambda *_, **__: os.utime("shop.vsm", (1, 1)))
    assert "another program" in shop.refuses("remove shop.vsm a")


def test_a_numbered_index_is_folded_and_refitted(shell):
    texts = ["cherry pie", "big data", "plum pie"]
    vsm.Index.build(texts, ranking="lsa").save("index.vsm")
    assert "no metadata" in shell.refuses("search index.vsm pie --where a=1")
    Path("new.txt").write_text("red fox\n")
    shell("add index.vsm new.txt --no-refit")
    shell("remove index.vsm 0 --no-refit")
    assert shell.json("search index.vsm fox") == []
    shell("refit index.vsm")
    assert [hit["name"] for hit in shell.json("search index.vsm fox")] == [3]
    assert "whole numbers" in shell.refuses("remove index.vsm fox")
