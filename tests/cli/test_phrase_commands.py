import math
from pathlib import Path

import pytest

import vsm
from vsm.cli import main


@pytest.fixture
def cities(shell):
    Path("a.txt").write_text("New York, big\nrain\n" * 5)
    return shell


def test_phrases_are_found_written_and_joined(cities):
    assert cities.json("phrases a.txt -o p.txt") == [{"phrase": "new york", "count": 5, "npmi": 1}]
    cities("count a.txt --phrases p.txt -o counts.vsm")
    assert vsm.load("counts.vsm")["new_york", "big"] == 5


def test_a_saved_corpus_knows_no_punctuation(cities):
    vsm.Corpus.from_files("a.txt").save("a.vsm")
    found = cities.json("phrases a.vsm --max-length 2 -k 9")
    assert [row["phrase"] for row in found] == ["new york", "york big"]
    assert math.isclose(found[1]["npmi"], 1)


def test_a_search_marks_a_phrase(cities):
    Path("p.txt").write_bytes(b"\xef\xbb\xbf# cities\r\n\r\n New\tYork \r\nice_cream")
    cities("index a.txt --phrases p.txt -o index.vsm")
    assert cities.json("search index.vsm new york -k 1")[0]["snippet"] == "*New York*, big"


def test_a_wrong_file_of_phrases_is_refused(cities):
    Path("table.txt").write_text(cities("phrases a.txt"))
    assert "write it with -o" in cities.refuses("count a.txt --phrases table.txt -o c.vsm")
    assert "a.txt, line 2" in cities.refuses("count a.txt --phrases a.txt -o c.vsm")
    assert "absent.txt" in cities.refuses("count a.txt --phrases absent.txt -o c.vsm")
    assert "also an input" in cities.refuses("phrases a.txt -o a.txt")


def test_a_language_applies_to_the_text_and_to_the_stop_words(shell):
    Path("a.txt").write_text("L’école d’art\n", "utf-8")
    Path("stop.txt").write_text("l'\n;\n")
    shell("count a.txt --language French --stop-words stop.txt -o counts.vsm")
    assert vsm.load("counts.vsm").rows == ["art", "d", "école"]
    assert "'turkish'" in shell.refuses("count a.txt --language klingon -o counts.vsm")


def test_an_empty_file_of_phrases_is_warned_of(cities, capsys):
    Path("p.txt").write_text("")
    assert main(["count", "a.txt", "--phrases", "p.txt", "-o", "c.vsm"]) == 0
    assert "p.txt lists no phrases" in capsys.readouterr().err
