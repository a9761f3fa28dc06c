"""The commands frequencies, collocates, keywords and concordance."""

import math
from pathlib import Path

import pytest
import scipy.stats

import vsm
from vsm.cli import main


@pytest.fixture(autouse=True)
def talks(shell):
    Path("talks.csv").write_text(
        'year,text\n1990,"War, and\ncold war."\n'
        "2020,Peace and trade\n1990,Cold war\n2020,Trade war\n"
    )


def test_keywords_of_a_column(shell):
    first, second = shell.json("keywords talks.csv --by year -k 1")
    g2 = scipy.stats.chi2_contingency([[2, 4], [0, 5]], correction=False, lambda_=0).statistic
    expected = {"count": 2, "expected": 12 / 11, "log-likelihood": g2}
    expected |= {"log_ratio": math.log2((2 / 6) / (0.5 / 5)), "p_value": None, "q_value": None}
    assert "too few documents" in first.pop("note")
    assert first == pytest.approx({"group": 1990, "word": "cold", **expected})
    assert (second["group"], second["word"]) == (2020, "trade")
    rows = shell.json("keywords talks.csv --by year --group 1990 --min-count 3 --measure log-ratio")
    assert [(row["word"], row["log-ratio"]) for row in rows] == [
        ("war", pytest.approx(math.log2(2.5)))
    ]


@pytest.fixture
def books():
    """Ann likes "upon", and one of her books has a heroine. Each line has 100 common words."""
    common = " ".join(f"w{i}" for i in range(100))
    for author, word in ("Ann", "upon"), ("Bob", "on"):
        Path(f"books/{author}").mkdir(parents=True)
        for i in range(8):
            names = "emma " * 50 * (author == "Ann" and i == 0)
            text = f"{common} {word}\n{common} {word} {names}\nrare{i}\n"
            Path(f"books/{author}/{author}___{i}.txt").write_text(text)


@pytest.mark.parametrize(
    "groups", ["books --by-name '(.*)___'", "books --by-name '^[A-Z][a-z]+'", "books/Ann books/Bob"]
)
def test_keywords_of_an_author_are_tested_by_book(shell, books, groups):
    corpus = vsm.Corpus.from_files("books", document="file")
    expected = vsm.keywords(corpus, ["Ann"] * 8 + ["Bob"] * 8)[:2]
    rows = shell.json(f"keywords {groups} -k 2")[:2]
    assert [(Path(r["group"]).name, r["word"], r["p_value"], r["q_value"]) for r in rows] == [
        ("Ann", word, row.p_value, row.q_value)
        for word, row in zip(["upon", "emma"], expected, strict=True)
    ]
    assert "note" not in rows[0]


def test_a_measure_ranks_keywords_and_the_plot_has_the_listed_words(shell, books):
    line = "keywords books --by-name '(.*)___' --group Ann -k 1 --plot k.svg"
    for option, word in ("", "upon"), ("--measure log-likelihood", "emma"):
        assert [row["word"] for row in shell.json(f"{line} {option}")] == [word]
        assert f"<!-- {word} -->" in Path("k.svg").read_text("utf-8")


def test_frequencies_of_the_commonest_words_or_of_chosen_ones(shell):
    (row,) = shell.json("frequencies talks.csv -k 1")
    expected = {"count": 4, "per_million": 4e6 / 11, "documents": 3, "dispersion": 3 / 11}
    assert row == pytest.approx({"word": "war", **expected})
    rows = shell.json("frequencies talks.csv -n 2 --word 'Trade war' --word 'cold war'")
    assert [(row["word"], row["count"]) for row in rows] == [("trade war", 1), ("cold war", 2)]


def test_keywords_of_a_saved_corpus(shell):
    vsm.Corpus.from_files("talks.csv", metadata=["year"]).save("talks.vsm")
    assert shell("keywords talks.vsm --by year") == shell("keywords talks.csv --by year")


def test_what_a_saved_corpus_lacks_is_named(shell):
    vsm.Corpus.from_files("talks.csv").select([0]).save("first.vsm")
    assert "unknown label 'trade'" in shell.refuses("collocates trade first.vsm")
    vsm.Corpus.from_files("talks.csv", vocabulary=["war", "truce"]).save("fixed.vsm")
    assert "'truce' does not occur in fixed.vsm" in shell.refuses("collocates truce fixed.vsm")
    assert "first.vsm is a saved file" in shell.refuses("concordance war first.vsm")


@pytest.mark.parametrize("files", ["books", "books/a.txt books/b.txt"])
def test_each_file_is_a_group(shell, files):
    Path("books").mkdir()
    Path("books/a.txt").write_text("the sea\nthe sea\n")
    Path("books/b.txt").write_text("the law\n")
    rows = shell.json(f"keywords {files} -k 1 --plot keywords.svg")
    assert [(Path(row["group"]).name, row["word"]) for row in rows] == [
        ("a.txt", "sea"),
        ("b.txt", "law"),
    ]
    assert "<svg" in Path("keywords.svg").read_text("utf-8")


def test_an_empty_group_is_named(shell, capsys):
    Path("t.csv").write_text("g,text\na,x y\nb,x z\nc,\n")
    assert "'c' is empty" in shell.refuses("keywords t.csv --by g --group c")
    assert main(["keywords", "t.csv", "--by", "g"]) == 0
    assert "warning: the group 'c' is empty" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("first", "second"), [("true", "FALSE"), ("2", "1.50"), ("2.0", "1.0"), ("007", "7")]
)
def test_a_group_is_named_as_in_the_table(shell, first, second):
    Path("t.csv").write_text("g,text\n" + f"{first},x y\n{second},x z\n" * 20)
    assert shell.json(f"keywords t.csv --by g --group {first}")[0]["word"] == "y"
    (row,) = shell.json(f"change t.csv --by g --groups {first} {second}")
    assert (row["lost"], row["gained"]) == (["y"], ["z"])


def test_collocates_in_all_and_in_each_group(shell):
    options = "--window 1 --direction left --measure t-score"
    # Of the seven bigrams, three end in "war", and two start with "cold".
    best = shell.json(f"collocates WAR talks.csv {options}")[0]
    t_score = (2 - 6 / 7) / math.sqrt(2)
    assert best == pytest.approx(
        {"word": "cold", "count": 2, "expected": 6 / 7, "t-score": t_score}
    )
    rows = shell.json(f"collocates war talks.csv {options} --by year")
    assert [(row["group"], row["word"]) for row in rows] == [(1990, "cold"), (2020, "trade")]
    assert {row["group"] for row in shell.json("collocates cold talks.csv --by year")} == {1990}


def test_a_concordance_lists_every_hit(shell):
    Path("many.csv").write_text("year,text\n" + "2020,war\n1960,wars\n" * 15)
    assert len(shell.json("concordance 'war*' many.csv")) == 30
    rows = shell.json("concordance 'war*' many.csv --by year")
    assert [row["word"] for row in rows] == ["wars"] * 15 + ["war"] * 15


def test_concordance_lines_are_named_by_file_and_line(shell):
    assert shell("concordance 'cold war' talks.csv").splitlines() == [
        "name             left    word    right",
        "talks.csv:2  War, and  cold war  .",
        "talks.csv:5            Cold war",
    ]
    rows = shell.json("concordance war talks.csv --by year -k 1")
    assert [(row["group"], row["name"]) for row in rows] == [
        (1990, "talks.csv:2"),
        (2020, "talks.csv:6"),
    ]
    (row,) = shell.json("concordance war talks.csv --by year --near trade")
    assert (row["left"], row["word"]) == ("Trade ", "war")


@pytest.fixture
def treebanks():
    for name, words in {
        "a": ["The/DET", "U.S./PROPN", "runs/VERB", "!/PUNCT"],
        "b": ["10 000/NUM", "well-known/ADJ", "runs/VERB"],
    }.items():
        cells = (word.split("/") for word in words)
        lines = (f"{i}\t{form}\t_\t{tag}" + "\t_" * 6 for i, (form, tag) in enumerate(cells, 1))
        Path(f"{name}.conllu").write_text(("\n".join(lines) + "\n\n") * 10)


def test_files_of_conllu_keep_their_words_as_groups(shell, treebanks):
    files = "a.conllu b.conllu --column form --column upos"
    words = {row["word"] for row in shell.json(f"keywords {files}")}
    assert words == {"the_det", "u.s._propn", "runs_verb", "10 000_num", "well-known_adj"}
    (row,) = shell.json(f"change {files} --min-count 5 --word runs_VERB")
    assert set(row["lost"]) == {"the_det", "u.s._propn"}
    assert {row["word"] for row in shell.json("collocates U.S. a.conllu")} == {"the", "runs"}


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("u.s.", ("The ", "U.S.", " runs !")),
        ("'THE U.S. running' --stemmer english", ("", "The U.S. runs", " !")),
        ("u.s._propn --column form --column upos", ("The_DET ", "U.S._PROPN", " runs_VERB !")),
        ("'10 000'", ("", "10 000", " well-known runs")),
        ("runs --near Well-known --window 1", ("well-known ", "runs", "")),
    ],
)
def test_a_concordance_of_conllu_finds_the_counted_words(shell, treebanks, query, line):
    rows = shell.json(f"concordance {query} a.conllu b.conllu")
    assert [(row["left"], row["word"], row["right"]) for row in rows] == [line] * 10
    assert "'known'" in shell.refuses("concordance known b.conllu")


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("keywords fruit.txt", "only one, fruit.txt"),
        ("keywords fruit.txt ./fruit.txt", "given twice"),
        ("keywords talks.csv --by genre", "genre"),
        ("keywords talks.csv --by year --group 1991", "'1991'; the groups are 1990, 2020"),
        ("keywords fruit.txt talks.csv --by-name '('", "not a regular expression"),
        ("keywords fruit.txt talks.csv --by-name fruit", "no group in the name of talks.csv"),
        ("keywords talks.csv --by year --by-name t", "does not apply with --by"),
        ("frequencies talks.csv --word wars", "'wars'; did you mean 'war'"),
        ("frequencies talks.csv --word 'Cold war'", "'Cold war' needs -n 2"),
        ("frequencies talks.csv -n 2 --word war", "'war' needs -n 1"),
        ("collocates wars talks.csv", "'wars'; did you mean 'war'"),
        ("collocates wars talks.csv --by year", "'wars'"),
        ("collocates and talks.csv --stop-words english", "'and' is never counted"),
        ("collocates 'Cold war' talks.csv", "'Cold war' is not one token but 2"),
        ("concordance wars talks.csv --by year", "'wars'"),
    ],
)
def test_bad_input_is_named(shell, line, named):
    assert named in shell.refuses(line)
