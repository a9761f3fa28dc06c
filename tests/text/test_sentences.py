"""Sentences as documents."""

import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import words_of

import vsm
from vsm import cli
from vsm.text import sentences

pytest.importorskip("sentencex")


@pytest.mark.parametrize(
    "marked",
    [
        "Dr. Smith met Mr. J. R. Jones on Jan. 3.| It cost $3.50, e.g. in St. Ives.",
        '"Is it so?" she asked.| "Yes.| Go home!"| He went.',
        "“No.”| “Why?” said Tom.| ‘I can’t.| Not now.’| 'Tis the dogs' bowl.",
        "« Il pleut. »| Elle part.| „Gut.“| Él se fue.| ¿Por qué?",
        "今天下雨。|“我不去！”|你呢？",
        "यह घर है।| वह बड़ा है।",
    ],
)
def test_sentences_end_at_the_bars(marked):
    expected = [part.strip() for part in marked.split("|")]
    assert list(sentences.split(marked.replace("|", ""))) == expected


@given(
    st.lists(st.sampled_from([*"aB.?。 \n\xa0\x85\0\ud800\"'“”»(é😀İ", "Mr", ". "])).map("".join)
)
def test_no_text_is_lost(text):
    assert "".join("".join(sentences.split(text)).split()) == "".join(text.split())


@pytest.mark.usefixtures("in_scratch_folder")
@pytest.mark.parametrize("memory", [None, "300MB"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("wrapped.txt", "A title\n\nIt was\ndark. We all\nleft.\n"),
        ("lines.txt", "A title\nIt was dark.\n\nWe all left"),
        ("lower.txt", "a title\nit was dark.\nwe all left"),
        ("page.html", "<h1>A title</h1><p>It was\n<b>dark</b>. We all left"),
        ("page.xml", "<text><p>A title</p><p>It was dark. We all left</p></text>"),
        ("table.csv", 'text\nA title\n"It was\ndark. We all left"\n'),
        ("rows.jsonl", '{"text": "A title\\n\\nIt was dark. We all left"}\n'),
    ],
)
def test_no_sentence_crosses_a_paragraph_or_a_file(name, text, memory):
    paths = [Path(name), Path(f"other-{name}")]
    for path in paths:
        path.write_text(text)
    corpus = vsm.Corpus.from_files(paths, document="sentence", memory=memory)
    assert words_of(corpus) == [["a", "title"], ["it", "was", "dark"], ["we", "all", "left"]] * 2


@pytest.mark.usefixtures("in_scratch_folder")
@pytest.mark.parametrize("between", ["\n\n", "\n"])
def test_wrapped_prose_is_unwrapped(between):
    sentence = "The night was dark and so all of us left early."
    Path("a.txt").write_text(between.join([textwrap.fill(f"{sentence} " * 8, 60)] * 4))
    corpus = vsm.Corpus.from_files("a.txt", document="sentence")
    assert words_of(corpus) == [sentence.lower()[:-1].split()] * 32


@pytest.mark.usefixtures("in_scratch_folder")
def test_the_sentences_of_a_row_share_its_metadata():
    Path("a.csv").write_text("id,title,text,year\na,Pies,Bake it. Eat it.,1999\nb,,Go.,2004\n")
    options = {"column": ["title", "text"], "name_column": "id", "metadata": "year"}
    corpus = vsm.Corpus.from_files("a.csv", document="sentence", **options)
    assert list(corpus.names) == ["a#1", "a#2", "a#3", "b#1"]
    assert corpus.metadata["year"].tolist() == [1999, 1999, 1999, 2004]


@pytest.mark.usefixtures("in_scratch_folder")
def test_an_index_names_each_sentence_and_replaces_those_of_a_file():
    Path("a.txt").write_text("Bake it. Eat it.\nGo home.\n")
    assert cli.main(["index", "a.txt", "--document", "sentence", "-o", "a.vsm"]) == 0
    assert list(vsm.load("a.vsm").names) == ["a.txt:1#1", "a.txt:1#2", "a.txt:2#1"]
    Path("a.txt").write_text("Bake it.\n")
    assert cli.main(["add", "a.vsm", "a.txt", "--document", "sentence", "--replace"]) == 0
    assert list(vsm.load("a.vsm").names) == ["a.txt:1#1"]


@pytest.mark.usefixtures("in_scratch_folder")
def test_replacing_a_named_row_replaces_all_of_its_sentences():
    options = ["rows.csv", "--name-column", "id", "--document", "sentence"]
    Path("rows.csv").write_text("id,text\na,It rains. It pours. It stops.\nb,We wait.\n")
    assert cli.main(["index", *options, "-o", "i.vsm"]) == 0
    Path("rows.csv").write_text("id,text\na,It snows.\n")
    assert cli.main(["add", "i.vsm", *options, "--replace"]) == 0
    index = vsm.load("i.vsm")
    assert sorted(map(index.text, index.names)) == ["It snows.", "We wait."]


def test_a_missing_splitter_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentencex", None)
    with pytest.raises(ImportError, match="pip install sentencex"):
        vsm.Corpus.from_files(__file__, document="sentence")
