import datetime
import os
import subprocess
import sys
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


def test_commands_that_change_one_index_at_once_take_turns(shell):
    shell("index fruit.txt -o index.vsm")
    # Each pauses between loading and saving, so that without a lock they would overlap.
    program = (
        "import sys, time, vsm, vsm.cli\n"
        "vsm.Index.refit = lambda *_, **__: time.sleep(0.5)\n"
        "sys.exit(vsm.cli.main(sys.argv[1:]))"
    )
    for word in ("fox", "jay"):
        Path(f"{word}.txt").write_text(word)
    lines = ["add index.vsm fox.txt", "add ./index.vsm jay.txt", "remove index.vsm fruit.txt:1"]
    writers = [subprocess.Popen([sys.executable, "-c", program, *line.split()]) for line in lines]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    expected = {"fox.txt:1", "jay.txt:1", *(f"fruit.txt:{line}" for line in range(2, 21))}
    assert set(vsm.load("index.vsm").names) == expected


@pytest.mark.parametrize("path", ["notes/a.txt", "./notes/a.txt", "{}/notes/a.txt", "notes"])
@pytest.mark.parametrize("text", ["plum jam\n", ""])
def test_replacing_a_file_removes_the_lines_that_it_has_lost(shell, path, text):
    Path("notes").mkdir()
    Path("notes/a.txt").write_text("plum pie\nred fox\nblue jay\n")
    Path("a.txt").write_text("grey owl\nred deer\n")
    shell("index a.txt notes -o index.vsm")
    Path("notes/a.txt").write_text(text)
    shell(f"add index.vsm {path.format(Path.cwd().as_posix())} --replace")
    index = vsm.load("index.vsm")
    assert list(map(index.text, index.names)) == ["grey owl", "red deer", *text.splitlines()]


def test_replacing_a_json_array_removes_the_records_that_shared_a_line(shell):
    Path("a.json").write_text('["red fox", "blue jay", "grey owl"]')
    shell("index a.json -o index.vsm")
    Path("a.json").write_text('["plum jam"]')
    shell("add index.vsm a.json --replace")
    assert list(vsm.load("index.vsm").names) == ["a.json:1"]
