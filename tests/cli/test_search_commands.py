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


@pytest.mark.parametrize("memory", ["", "--memory 200MB"])
def test_columns_are_fields(shell, memory):
    Path("a.csv").write_text("head,body\nplum,jam\n,plum plum\n")
    Path("b.csv").write_text("body,head\npie,plum tart\n")
    shell(f"index a.csv --column head --column body --weight head=2.5 {memory} -o index.vsm")
    shell("add index.vsm b.csv --column body --column head")
    fields = {"head": ["plum", "", "plum tart"], "body": ["jam", "plum plum", "pie"]}
    expected = vsm.Index.build(fields, weights={"head": 2.5}).search("plum")
    assert [hit["score"] for hit in shell.json("search index.vsm plum")] == [s for _, s in expected]
    assert "not 'x'" in shell.refuses("index a.csv --column head --column body --weight x=2 -o a")
    assert "title=3" in shell.refuses("index a.csv --weight head -o a")


def test_pages_have_titles(shell):
    Path("site").mkdir()
    Path("site/a.html").write_text("<title>Plum\n jam</title><svg><title>x</title></svg><p>Boil")
    Path("site/b.html").write_text("<svg><title>plum</title></svg><p>No title")
    Path("site/c.txt").write_text("plum plum")
    Path("d.xml").write_text(
        "<TEI><teiHeader><title>A <hi>plum</hi> pie</title><title>B</title></teiHeader>C</TEI>"
    )
    shell("index site -o index.vsm")
    shell("add index.vsm d.xml")
    fields = {
        "title": ["Plum jam", "", "", "A plum pie"],
        "text": ["Boil", "No title", "plum plum", "C"],
    }
    index, expected = vsm.load("index.vsm"), vsm.Index.build(fields, weights={"title": 10})
    assert [s for _, s in index.search("plum")] == [s for _, s in expected.search("plum")]
    assert index.text("d.xml") == "A plum pie\nC"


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
