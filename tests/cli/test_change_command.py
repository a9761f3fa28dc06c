import json
from pathlib import Path

import pytest

import vsm
from vsm.cli import main

OLD, NEW = "A grey mouse\nthe screen\n" * 20, "my wireless mouse\nthe screen\n" * 20


@pytest.fixture(autouse=True)
def files(in_scratch_folder):
    Path("new").mkdir()
    Path("old.txt").write_text(OLD)
    Path("new/1.txt").write_text(NEW)
    texts = {1950: OLD, 2000: NEW, 1900: "a mouse"}
    rows = [f"{line};{year}\n" for year, text in texts.items() for line in text.splitlines()]
    Path("all.csv").write_text("Text;Year\n" + "".join(rows))


def records(capsys, line):
    assert main(["change", *line.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_two_paths_are_the_groups_in_the_order_given(capsys):
    corpus = vsm.Corpus.from_texts((OLD + NEW).splitlines())
    expected = vsm.change(corpus, [1] * 40 + [0] * 40, permutations=99, seed=3)
    assert records(capsys, "old.txt new -k 1 --permutations 99 --seed 3") == [
        {"word": "mouse", "score": expected.score("mouse"), "p_value": 0.01}
        | {"distance": expected.distance("mouse"), "q_value": expected.q_value("mouse")}
        | {"in old.txt": 20, "in new": 20, "gained": ["my", "wireless"], "lost": ["a", "grey"]}
    ]


@pytest.mark.parametrize("source", ["all.csv --by year", "all.vsm --by year"])
def test_groups_chooses_two_values_of_a_field_and_their_order(capsys, source):
    vsm.Corpus.from_files("all.csv", metadata=["year"]).save("all.vsm")
    (found,) = records(capsys, f"{source} --groups 2000 1950 --word MOUSE")
    assert (found["gained"], found["in 1950"]) == (["a", "grey"], 20)


def test_a_words_contexts_are_listed_and_drawn(capsys):
    found = records(capsys, "old.txt new --explain Mouse -k 1 --plot mouse.svg")
    assert [(row["change"], row["context"]) for row in found] == [("gained", "my"), ("lost", "a")]
    assert "Contexts that “mouse” gained and lost" in Path("mouse.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("old.txt", "give two different files or folders"),
        ("old.txt ./old.txt", "give two different files or folders"),
        ("all.csv --by year", "has 3 groups"),
        ("all.csv --by genre", "genre"),
        ("all.csv --by year --groups 1950 1990", "'1990'"),
        ("old.txt new --groups a b", "--groups does not apply without --by"),
        ("old.txt new --word moose", "'moose'; did you mean 'mouse'"),
        ("old.txt new --plot a.png", "--plot does not apply without --explain"),
        ("old.txt new --explain mouse --plot old.txt", "is also an input"),
    ],
)
def test_a_mistake_is_named(capsys, line, message):
    assert main(["change", *line.split()]) == 1
    assert message in capsys.readouterr().err
