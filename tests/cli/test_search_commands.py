import json
from pathlib import Path

import pytest

import vsm


def test_a_hit_has_its_file_line_and_marked_words(shell):
    Path("notes.txt").write_text("Big data\n\nSweet cherries, baked.\n")
    shell("index notes.txt --stemmer english -o index.vsm")
    (hit,) = shell.json("search index.vsm cherry pie")
    assert (hit["name"], hit["snippet"]) == ("notes.txt:3", "Sweet *cherries*, baked.")
    assert shell.json("search index.vsm nothing") == []


def test_duplicates_of_a_table(shell):
    Path("people.csv").write_text("key;about\n01;Cherry pie\n02;big data\n03;cherry PIE!\n")
    shell("index people.csv --column about --name-column key -o index.vsm")
    assert shell.json("duplicates index.vsm") == [{"first": "01", "second": "03", "cosine": 1}]


def test_a_language_chooses_what_no_other_option_does(shell):
    def tokens(options):
        shell(f"index fruit.txt --language German {options} -o index.vsm")
        return vsm.load("index.vsm").tokenizer("die Katzen the cats")

    assert tokens("") == ["katz", "the", "cat"]
    assert tokens("--stemmer english") == ["katzen", "the", "cat"]
    assert tokens("--stop-words english") == ["die", "katz", "cat"]


def test_evaluating_an_index(shell):
    Path("set/qrels").mkdir(parents=True)
    Path("set/qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\nq\tb\t1\n")
    Path("set/queries.jsonl").write_text(json.dumps({"_id": "q", "text": "pie"}))
    Path("set/corpus.jsonl").write_text(
        '{"_id": "a", "text": "pie"}\n{"_id": "b", "text": "a pie"}'
    )
    shell("index set/corpus.jsonl --name-column _id -o index.vsm")
    values = {row["measure"]: row["value"] for row in shell.json("evaluate index.vsm set")}
    assert values == {"ndcg@10": pytest.approx(0.63093, 1e-4), "map@1000": 0.5, "recall@1000": 1}


def test_evaluating_plotting_and_exporting_vectors(shell):
    rows = [[1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 1, 1], [1, 1, 0]]
    vsm.Vectors(rows, ["man", "king", "woman", "queen", "couple"]).save("words.vsm")
    Path("questions.txt").write_text("Man King Woman Queen\na b c d\n")
    (row,) = shell.json("evaluate words.vsm questions.txt")
    assert (row["measure"], row["value"], row["coverage"]) == ("accuracy", 1, 0.5)
    assert shell.json("analogy words.vsm man king woman")[0]["word"] == "queen"
    shell("export words.vsm --format glove -o words.txt")
    assert Path("words.txt").read_text().startswith("man 1 0 0\n")
    shell("plot words words.vsm king queen -o words.png")
    assert Path("words.png").read_bytes().startswith(b"\x89PNG")
