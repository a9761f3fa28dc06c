import errno
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import assert_same

import vsm
from vsm.cli import about


def test_count_weight_top_and_similar(shell):
    assert shell.json("count fruit.txt --window 1 -o counts.vsm")["stored"] == 16
    assert shell.json("top counts.vsm Cherry -k 1") == [{"column": "pie", "value": 5}]
    shell("weight counts.vsm --alpha 0.75 -o ppmi.vsm")
    expected = vsm.ppmi(vsm.word_word(vsm.Corpus.from_files("fruit.txt"), 1), alpha=0.75)
    assert_same(vsm.load("ppmi.vsm"), expected)
    assert shell.json("similar ppmi.vsm cherry -k 1 --explain") == [
        {"query": "cherry", "word": "plum", "cosine": 1, "shared": ["pie", "sweet"]}
    ]
    assert shell("similar ppmi.vsm data -k 1") == "query  word  cosine\ndata   file  1.0000\n"


def test_documents_get_tfidf(shell):
    Path("stop.txt").write_text("Sweet\nbig, pie\n")
    reading = "--stop-words stop.txt --stemmer english"
    shell(f"count fruit.txt --matrix term-document {reading} -o counts.vsm")
    shell("weight counts.vsm --formula ntn -o weights.vsm")
    assert vsm.load("weights.vsm").rows == ["set", "cherri", "data", "file", "plum"]
    assert shell.json("top weights.vsm cherries -k 1") == [
        {"column": 0, "value": pytest.approx(0.60206)}
    ]


@pytest.mark.parametrize("source", ["fruit.txt", "counts.vsm"])
def test_embed_from_text_or_counts(shell, source):
    shell("count fruit.txt -o counts.vsm")
    assert shell.json(f"embed {source} --dim 5 -o words.vsm")["dimensions"] == 5
    assert [row["word"] for row in shell.json("similar words.vsm cherry data -k 1")] == [
        "plum",
        "file",
    ]


def test_svd(shell):
    shell("count fruit.txt -o counts.vsm")
    expected = np.linalg.svd(vsm.load("counts.vsm").values.toarray(), compute_uv=False)
    assert shell.json("svd counts.vsm -k 3 --solver lapack -o svd.vsm")["components"] == 3
    assert vsm.load("svd.vsm").s == pytest.approx(expected[:3])
    assert shell.json("svd counts.vsm -o svd.vsm")["components"] == 8
    enough = np.searchsorted(np.cumsum(expected**2) / (expected**2).sum(), 0.5) + 1
    assert shell.json("svd counts.vsm --energy 0.5 -o svd.vsm")["components"] == enough
    assert "also an input" in shell.refuses("svd counts.vsm -o counts.vsm")


@pytest.mark.parametrize("format", ["word2vec", "word2vec-binary", "glove"])
def test_other_programs_vectors_are_read_like_ours(shell, format):
    vsm.Vectors([[1, 0], [2, 1], [0, 1], [1, 3]], list("abcd")).export("theirs.gz", format)
    Path("pairs.csv").write_text("a,b,9\nb,c,5\na,c,1")
    assert shell.json("similar theirs.gz a -k 1")[0]["word"] == "b"
    assert shell.json("analogy theirs.gz a b c")[0]["word"] == "d"
    assert shell.json("evaluate theirs.gz pairs.csv")[0]["value"] == 1
    assert shell.json("info theirs.gz")["dimensions"] == 2
    shell("export theirs.gz --format glove -o ours.txt")
    assert Path("ours.txt").read_text() == "a 1 0\nb 2 1\nc 0 1\nd 1 3\n"


def test_a_table_without_a_header(shell):
    Path("a.tsv").write_text("d1\tred fox\nd2\tblue jay\n")
    assert "--no-header" in shell.refuses("index a.tsv -o index.vsm")
    shell("index a.tsv --no-header --name-column 1 --column 2 -o index.vsm")
    assert shell.json("search index.vsm jay")[0]["name"] == "d2"


def test_the_documents_on_one_line_of_json_get_distinct_names(shell):
    Path("a.json").write_text('["red fox", "blue jay"]')
    shell("index a.json -o index.vsm")
    assert vsm.load("index.vsm").names == ["a.json:1", "a.json:2"]


def test_info(shell):
    shell("count fruit.txt --window 3 -o counts.vsm")
    record = shell.json("info counts.vsm")
    assert (record["kind"], record["rows"], record["settings"]["window"]) == ("matrix", 8, 3)
    assert "vector path" in shell("info")


def test_words_cannot_drive_the_terminal(shell):
    vsm.Matrix([[1]], ["a"], ["\x1b[2J"]).save("m.vsm")
    assert "\\x1b[2J" in shell("top m.vsm a")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("count missing.txt -o out.vsm", "missing.txt: " + "No such file" * (os.name != "nt")),
        ("count fruit.txt", "--output"),
        ("count fruit.txt -o fruit.txt", "also an input"),
        ("count fruit.txt -o nowhere/out.vsm", "no folder nowhere"),
        ("count fruit.txt --window 0 -o out.vsm", "window must be at least 1"),
        ("count fruit.txt --matrix term-document --window 2 -o out.vsm", "--window does not apply"),
        ("weight counts.vsm --scheme pmi --shift 2 -o out.vsm", "--shift does not apply"),
        ("embed fruit.txt --min-count 99 -o out.vsm", "removes every word"),
        ("top counts.vsm chery", "did you mean 'cherry'"),
        ("similar fruit.txt cherry", "not a vsm file"),
        ("dance", "invalid choice"),
    ],
)
def test_a_mistake_is_one_line(shell, line, message):
    shell("count fruit.txt -o counts.vsm")
    assert message in shell.refuses(line)
    assert not Path("out.vsm").exists()


def test_docstrings_are_parsed_and_never_run(tmp_path):
    source = tmp_path / "module.py"
    source.write_text(
        '"""Top."""\nraise SystemExit\nclass A:\n def f():\n  """Sum.\n\n  >>> 1\n  1\n  """'
    )
    assert [text.strip() for text in about.docstrings(source)] == ["Top.", "Sum."]


@pytest.mark.parametrize("matrix", ["word-word", "term-document"])
def test_merging_equals_recounting(shell, matrix):
    Path("more.txt").write_text("plum jam\nbig plum data\n")
    for name in ("fruit", "more"):
        shell(f"count {name}.txt --matrix {matrix} -o {name}.vsm")
    shell("merge fruit.vsm more.vsm more.vsm --min-count 3 -o fruit.vsm")
    shell(f"count fruit.txt more.txt more.txt --matrix {matrix} --min-count 3 -o all.vsm")
    assert Path("fruit.vsm").read_bytes() == Path("all.vsm").read_bytes()


def test_merging_other_settings_names_the_file(shell):
    shell("count fruit.txt -o four.vsm")
    shell("count fruit.txt --window 2 -o two.vsm")
    assert "two.vsm with four.vsm" in shell.refuses("merge four.vsm two.vsm -o sum.vsm")


@pytest.mark.parametrize("command", ["count", "embed --dim 3", "index"])
def test_a_budget_changes_no_byte(shell, command):
    shell(f"{command} fruit.txt -o free.vsm")
    shell(f"{command} fruit.txt --memory 200MB --scratch . -o held.vsm")
    assert Path("held.vsm").read_bytes() == Path("free.vsm").read_bytes()
    assert "would do" in shell.refuses(f"{command} fruit.txt --memory 10MB -o held.vsm")


@pytest.mark.parametrize(
    ("text", "words"), [("", []), ("# mine\n\nThe, a\n", ["a", "the"]), ("!\n#\n", ["!", "#"])]
)
def test_a_file_of_stop_words_as_people_write_it(shell, text, words):
    Path("stop.txt").write_text(text)
    shell("count fruit.txt --stop-words stop.txt -o counts.vsm")
    assert shell.json("info counts.vsm")["settings"]["tokenizer"]["stop_words"] == words


def test_another_programs_zip_file_is_not_overwritten(shell):
    with zipfile.ZipFile("report.docx", "w") as file:
        file.writestr("word/document.xml", "<text/>")
    assert "would be lost" in shell.refuses("count fruit.txt -o report.docx")
    shell("count fruit.txt -o counts.bin")
    shell("count fruit.txt -o counts.bin")  # its own output may be replaced, whatever its name


def test_a_forgotten_output_name_loses_no_text(shell):
    Path("other.txt").write_text("plum pie")
    assert "would be lost" in shell.refuses("count -o fruit.txt other.txt")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("count fruit.txt -o index.vsm", "another kind of object (index)"),
        ("merge counts.vsm counts.vsm -o index.vsm", "another kind"),
        ("weight counts.vsm -o words.vsm", "another kind"),
        ("svd counts.vsm -o index.vsm", "another kind"),
        ("embed fruit.txt -o counts.vsm", "another kind"),
        ("index fruit.txt -o counts.vsm", "another kind"),
        ("remove index.vsm fruit.txt:1 -o words.vsm", "another kind"),
        ("phrases fruit.txt -o index.vsm", "another kind"),
        ("export words.vsm -o index.vsm", "another kind"),
        ("plot words words.vsm -o index.vsm", "another kind"),
        ("count fruit.txt -o texts/text.vsm", "not a vsm file"),
        ("weight counts.vsm -o ./counts.vsm", "also an input"),
        ("export words.vsm -o words.vsm", "also an input"),
        ("phrases texts -o texts/stop.txt", "also an input"),
        ("phrases fruit.txt --stop-words texts/stop.txt -o texts/stop.txt", "also an input"),
    ],
)
def test_an_output_destroys_no_input_and_no_object_of_another_kind(shell, line, message):
    Path("texts").mkdir()
    for name in ("stop.txt", "text.vsm"):
        Path("texts", name).write_text("the\n")
    shell("index fruit.txt -o index.vsm")
    shell("count fruit.txt -o counts.vsm")
    shell("embed fruit.txt --dim 2 -o words.vsm")
    output = Path(line.split()[-1])
    before = output.read_bytes()
    assert message in shell.refuses(line)
    assert output.read_bytes() == before


@pytest.mark.parametrize("command", ["count", "embed --dim 2", "index"])
def test_an_output_replaces_its_own_kind_even_in_the_folder_that_is_read(shell, command):
    assert shell(f"{command} . -o out.vsm") == shell(f"{command} . -o out.vsm")


@pytest.mark.parametrize(
    "error",
    [
        MemoryError("Unable to allocate 8.00 GiB for an array"),
        OSError(errno.ENOMEM, "Cannot allocate memory"),
        RuntimeError("can't start new thread"),
    ],
)
@pytest.mark.parametrize("command", ["count", "index", "index --memory 1GB"])
def test_running_out_of_memory_is_one_line_that_names_the_option(
    shell, monkeypatch, command, error
):
    def fail(*_):
        raise error

    monkeypatch.setattr("vsm._support.archive.writing", fail)
    line = shell.refuses(f"{command} fruit.txt -o out.vsm")
    assert "out of memory" in line
    assert "--memory" in line
