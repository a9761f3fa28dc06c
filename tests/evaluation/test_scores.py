import json
import math
from pathlib import Path

import numpy as np
import pytest
import pytrec_eval
from gensim.models import KeyedVectors
from support import zipf_documents

import vsm
from vsm import evaluation

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
WORDS = [f"w{i}" for i in range(50)] + [f"W{i}" for i in range(10)]
VALUES = np.random.default_rng(0).normal(size=(len(WORDS), 4)).astype(np.float32)
OURS, THEIRS = vsm.Vectors(VALUES, WORDS), KeyedVectors(4)
THEIRS.add_vectors(WORDS, VALUES)


def draw(count, size):
    """Return rows of distinct words, of which some have no vector."""
    random = np.random.default_rng(1)
    return [[f"w{i}" for i in random.choice(55, size, replace=False)] for _ in range(count)]


@pytest.mark.parametrize("most", [60, 30])
def test_word_pairs_agree_with_gensim(most):
    lines = [f"{a}\t{b.upper()}\t{i % 11 / 2}\n" for i, (a, b) in enumerate(draw(60, 2))]
    Path("pairs.tsv").write_text("".join(lines))
    _, spearman, unknown = THEIRS.evaluate_word_pairs("pairs.tsv", restrict_vocab=most)
    score = evaluation.word_pairs(OURS, "pairs.tsv", max_words=most)
    assert (score.value, score.coverage) == pytest.approx((spearman[0], 1 - unknown / 100))


@pytest.mark.parametrize("most", [60, 40])
def test_analogies_agree_with_gensim(most):
    lines = [" ".join(words) for words in draw(900, 4)]
    Path("questions.txt").write_text("\n".join([": one", *lines[:400], ": two", *lines[400:]]))
    accuracy, sections = THEIRS.evaluate_word_analogies("questions.txt", restrict_vocab=most)
    score = evaluation.analogies(OURS, "questions.txt", max_words=most)
    assert score.value == pytest.approx(accuracy)
    assert accuracy > 0
    for section in sections[:2]:
        covered = len(section["correct"]) + len(section["incorrect"])
        assert score.sections[section["section"]].covered == covered


@pytest.mark.filterwarnings("ignore:Call to deprecated")  # gensim's, of itself
@pytest.mark.parametrize(
    ("method", "peer"),
    [("additive", THEIRS.most_similar), ("multiplicative", THEIRS.most_similar_cosmul)],
)
def test_answers_agree_with_gensim(method, peer):
    questions = [words for words in draw(40, 3) if all(word in OURS for word in words)]
    for a, b, c in questions:
        expected = [(word, pytest.approx(score, 1e-3)) for word, score in peer([b, c], [a], topn=3)]
        assert OURS.analogy(a, b, c, 3, method=method) == expected
    lines = [" ".join([a, b, c, peer([b, c], [a])[0][0]]) for a, b, c in questions]
    Path("questions.txt").write_text("\n".join(lines))
    assert evaluation.analogies(OURS, "questions.txt", method=method, ignore_case=False).value == 1


def test_the_odd_word_agrees_with_gensim():
    for words in draw(40, 4):
        words = [word for word in words if word in OURS]
        if len(words) > 2:
            assert OURS.doesnt_match(words) == THEIRS.doesnt_match(words)


@pytest.mark.parametrize(
    "text",
    [
        "a\tb\t9.5\nb\tc\t5\na\tc\t1\n",
        "\ufeffWord 1,Word 2,Human (mean)\r\nA,B,9.5\r\n\r\nb,c,5\r\na,c,1",
        "My judgements\n\nfirst;second;score\na;b;9,5\nb;c;5\n;;\na;c;1\n",
        "score,first,second\n９．５,a,b\n5e0,b,c\n1,a,c\n",
        "Set 1,,\nx,y,Set 1 mean\na,b,9.5\nb,c,5\na,c,1\n",
        "a\xa0b\xa09.5\nb c 5\na c 1\n",
        "a\tb\t9.5\t1\t2\t3\nb\tc\t5\t4\t6\na\tc\t1\t9\t9\t9\t9\n",
        "a b 9.5\nb c 5 7\na c 1 9 9\n",
        "x,y,mean,ratings\na,b,9.5,1,2,\nb,c,5,4,6,5\na,c,1,9,,\n",
        "Word 1,Word 2,Human (mean),1,2\na,b,9.5,10,9\nb,c,5,4,6\na,c,1,0,2\n",
        "# a comment\na  b  9.5\nb  c  5\na  c  1\n",
        'n,first,second,score\n1,"a","b",9.5\n2,"b","c",5\n3,"a","c",1\n',
    ],
)
def test_pairs_as_people_save_them(text):
    Path("pairs.txt").write_bytes(text.encode())
    vectors = vsm.Vectors([[1, 0], [2, 1], [0, 1]], ["a", "b", "c"])
    assert evaluation.word_pairs(vectors, "pairs.txt") == evaluation.Score(1, 3, 3)


def test_several_columns_of_scores_need_a_name():
    Path("pairs.tsv").write_text("x\ty\tup\tdown\na\tb\t9\t1\nb\tc\t5\t5\na\tc\t1\t9\n")
    vectors = vsm.Vectors([[1, 0], [2, 1], [0, 1]], ["a", "b", "c"])
    with pytest.raises(ValueError, match="set column"):
        evaluation.word_pairs(vectors, "pairs.tsv")
    assert evaluation.word_pairs(vectors, "pairs.tsv", column="Down").value == -1


@pytest.mark.parametrize(
    "text",
    [
        "a,b,9,5\nb,c,5\na,c,1,5\n",
        "a\tb\t9\t9\t9\nb\tc\t\t4\t6\na\tc\t1\t1\t1\n",
        "x\ty\tage\tsim\na\tb\t9\t2\nb\tc\t4\na\tc\t1\t7\n",
    ],
    ids=["decimal comma", "no mean", "named columns"],
)
def test_rows_of_different_lengths_are_not_always_ratings(text):
    Path("pairs.txt").write_text(text)
    with pytest.raises(ValueError, match="expected two words and a score"):
        evaluation.word_pairs(OURS, "pairs.txt")


def test_a_test_with_no_known_word_has_no_value():
    Path("pairs.tsv").write_text("x\ty\t1\n")
    Path("questions.txt").write_text("x y z t\n")
    for score in (
        evaluation.word_pairs(OURS, "pairs.tsv"),
        evaluation.analogies(OURS, "questions.txt"),
    ):
        assert math.isnan(score.value)
        assert score.coverage == 0


def test_a_broken_line_is_named():
    Path("pairs.tsv").write_text("a\tb\t1\nb\tc\nc\td\t2\n")
    with pytest.raises(ValueError, match=r"pairs\.tsv, line 2"):
        evaluation.word_pairs(OURS, "pairs.tsv")


@pytest.mark.parametrize("header", ["", "x,y,score\n"])
@pytest.mark.parametrize("score", ["", "NaN", "inf", "n/a", "#DIV/0!", "?", "about 7"])
def test_a_first_pair_with_no_score_is_not_taken_for_a_header(header, score):
    Path("pairs.csv").write_text(f"{header}a,b,{score}\nb,c,1\nc,d,2\n")
    with pytest.raises(ValueError, match=f"line {1 + bool(header)}: expected two words"):
        evaluation.word_pairs(OURS, "pairs.csv")


def write_collection(queries, judged):
    records = (json.dumps({"_id": name, "text": text}) for name, text in queries.items())
    Path("queries.jsonl").write_text("\n".join(records))
    Path("qrels").mkdir()
    rows = [f"{q}\t{name}\t{grade}\n" for q in judged for name, grade in judged[q].items()]
    Path("qrels/test.tsv").write_text("".join(["query-id\tcorpus-id\tscore\n", *rows]), "utf-8")


@pytest.mark.parametrize("length", [60, 3], ids=["few ties", "many ties"])
def test_retrieval_agrees_with_trec_eval(length):
    def texts(*shape):
        return [" ".join(map(str, ids + 1)) for ids in zipf_documents(*shape)]

    random, names = np.random.default_rng(0), [f"d{i}" for i in range(80)]
    index = vsm.Index.build(texts(80, length, 50), names=names)
    queries = {f"q{i}": text for i, text in enumerate(texts(25, 6, 50, 1))}
    judged = {
        query: {name: int(random.integers(4)) for name in random.choice(names, 9).tolist()}
        for query in list(queries)[3:]
    }
    write_collection(queries, judged)
    run = {query: dict(index.search(text, 30)) for query, text in queries.items()}
    measures = {"ndcg": "ndcg_cut_5", "map": "map", "recall": "recall_30"}
    theirs = pytrec_eval.RelevanceEvaluator(judged, set(measures.values())).evaluate(run)
    for name, score in evaluation.retrieval(index, ".", k=5, depth=30).items():
        total = sum(result[measures[name]] for result in theirs.values())
        assert (score.value, score.total) == (pytest.approx(total / len(judged)), len(judged))


@pytest.mark.parametrize("names", [["d1", "d2", "d3"], [10, 11, 9], ["Z", "z", "é"]])
def test_of_tied_hits_the_name_that_sorts_last_is_scored_first(names):
    index = vsm.Index.build(["pie"] * 3, names=names)
    write_collection({"q": "pie"}, {"q": {names[2]: 1}})
    assert [score.value for score in evaluation.retrieval(index, ".").values()] == [1, 1, 1]
    assert [name for name, _ in index.search("pie")] == names


def test_scores_that_differ_only_beyond_float32_tie(monkeypatch):
    hits, judged = [("a", 1 + 1e-9), ("b", 1.0)], {"q": {"a": 1}}
    monkeypatch.setattr(vsm.Index, "search_many", lambda *_, **__: [hits])
    write_collection({"q": "pie"}, judged)
    theirs = pytrec_eval.RelevanceEvaluator(judged, {"map"}).evaluate({"q": dict(hits)})
    ours = evaluation.retrieval(vsm.Index.build(["x", "y"], names=["a", "b"]), ".")
    assert ours["map"].value == theirs["q"]["map"] == 0.5


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("test.tsv", "q 0 a 0\nq 0 b 1\n"),
        ("test.tsv", "q\t0\ta\t-1\r\n\r\nq\t0\tb\t1"),
        ("test.txt", "# judged in May\nq Q0\ta\t0\nq  4.5 b\t1\n"),
        ("test.tsv", "q\ta\t0\nq\tb\t1\n"),
        ("test.tsv", "qid,docid,rel\nq,a,0\nq,b,1\n"),
    ],
)
def test_judgements_in_other_forms(name, text):
    Path("queries.tsv").write_text("q\tpie\n")
    Path("qrels").mkdir()
    Path("qrels", name).write_bytes(text.encode())
    index = vsm.Index.build(["pie", "plum pie"], names=["a", "b"])
    assert evaluation.retrieval(index, ".")["map"].value == 0.5


@pytest.mark.parametrize("line", ["q 0 b x", "q b", "r 0 b 1", "q Q0 b 1 2.5 run"])
def test_a_broken_first_judgement_is_not_taken_for_a_header(line):
    write_collection({"q": "pie"}, {})
    Path("qrels/test.tsv").write_text(f"{line}\nq 0 a 1\n")
    with pytest.raises(ValueError, match="line 1"):
        evaluation.retrieval(vsm.Index.build(["pie"], names=["a"]), ".")


def test_a_query_that_is_a_document_does_not_find_itself():
    index = vsm.Index.build(["plum pie", "a plum pie recipe", "tea"], names=["q", "d", "e"])
    write_collection({"q": "plum pie"}, {"q": {"d": 1}})
    assert evaluation.retrieval(index, ".", k=1, depth=1)["ndcg"].value == 1
    assert evaluation.retrieval(index, ".", ignore_identical_ids=False)["map"].value == 0.5


@pytest.mark.parametrize("grade", [1, 0])
def test_a_hit_with_the_id_of_its_query_is_scored_only_if_relevant(grade):
    index = vsm.Index.build(["plum pie", "a plum pie recipe", "tea"], names=["q", "d", "e"])
    write_collection({"q": "plum pie"}, {"q": {"q": grade, "d": 1}})
    assert {score.value for score in evaluation.retrieval(index, ".").values()} == {1}


def test_the_words_of_a_test_are_stemmed_like_the_text():
    stemmer = vsm.Tokenizer(stemmer="english")
    corpus = vsm.Corpus.from_texts(["cherries ripen", "plums ripen"], tokenizer=stemmer)
    Path("pairs.csv").write_text("cherry,plums,9\ncherries,ripening,1\n")
    score = evaluation.word_pairs(vsm.Vectors(vsm.word_word(corpus)), "pairs.csv")
    assert score == evaluation.Score(1, 2, 2)


def test_a_word_with_an_unclosed_quote_is_not_dropped():
    Path("pairs.csv").write_text('a,b,9\n"b,c,5\na,c,1\n')
    vectors = vsm.Vectors([[1, 0], [2, 1], [0, 1]], ["a", "b", "c"])
    assert evaluation.word_pairs(vectors, "pairs.csv") == evaluation.Score(1, 2, 3)


def test_threads_change_no_analogy(pools):
    Path("questions.txt").write_text("\n".join(" ".join(words) for words in draw(900, 4)))
    one, three = (evaluation.analogies(OURS, "questions.txt", n_jobs=n) for n in (1, 3))
    assert (one, pools) == (three, [3])
    assert one.value > 0


def test_a_decomposed_accent_matches_a_composed_one():
    Path("pairs.csv").write_bytes("cafe\u0301,b,9\nb,c,5\ncaf\xe9,c,1\n".encode())
    vectors = vsm.Vectors([[1, 0], [2, 1], [0, 1]], ["caf\xe9", "b", "c"])
    assert evaluation.word_pairs(vectors, "pairs.csv") == evaluation.Score(1, 3, 3)


@pytest.mark.parametrize("first", ["a,,9", ",b,9"])
def test_a_first_pair_that_lacks_a_word_is_not_taken_for_a_title(first):
    Path("pairs.csv").write_text(f"{first}\nb,c,5\na,c,1\n")
    with pytest.raises(ValueError, match="line 1: expected two words"):
        evaluation.word_pairs(OURS, "pairs.csv")


@pytest.mark.parametrize(
    ("judgements", "line"),
    [("q 0 a 1\nq 0 7\n", 2), ("q\ta\tabout 1\nq\tb\t1\n", 1), ("q 0 a 1\nq 0 a 0\n", 2)],
)
def test_a_broken_or_contradicted_judgement_is_refused(judgements, line):
    write_collection({"q": "pie"}, {})
    Path("qrels/test.tsv").write_text(judgements)
    with pytest.raises(ValueError, match=f"line {line}"):
        evaluation.retrieval(vsm.Index.build(["pie"], names=["a"]), ".")


def test_a_judged_query_is_plain_text_whatever_signs_it_has():
    write_collection({"q": "rm -rf"}, {"q": {"a": 1}})
    index = vsm.Index.build(["rm -rf", "ls"], names=["a", "b"])
    assert evaluation.retrieval(index, ".")["map"].value == 1
