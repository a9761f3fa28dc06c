"""Word vectors: time and quality against gensim's skip-gram, on the same tokens and words."""

import statistics
import tempfile
from pathlib import Path

import vsm
from bench import corpora
from bench.checks import assert_close
from bench.harness import Peer, log
from bench.machine import THREADS
from bench.process import Work

MIN_COUNT, ANALOGY_WORDS = 5, 30_000


def read(text):
    return vsm.Corpus.from_files(text, min_count=MIN_COUNT)


def ours(text):
    return Work(lambda: vsm.embed(read(text)), lambda vectors: (list(vectors.labels), None))


def skip_gram(text, **settings):
    """Train gensim's skip-gram. It gets a file of tokens, and making that file is not timed."""
    from gensim.models import Word2Vec

    tokenizer, folder = vsm.Tokenizer(), tempfile.TemporaryDirectory()
    with open(text, encoding="utf-8") as lines:
        tokens = "".join(" ".join(tokenizer(line)) + "\n" for line in lines)
    Path(folder.name, "tokens.txt").write_text(tokens, "utf-8")

    def train():
        # corpus_file is gensim's fastest input, because its workers read it without the GIL.
        options = {"corpus_file": f"{folder.name}/tokens.txt", "workers": THREADS, **settings}
        return Word2Vec(sg=1, vector_size=300, min_count=MIN_COUNT, **options).wv

    return Work(
        train, lambda vectors: (vectors.index_to_key, vectors.vectors), close=folder.cleanup
    )


SKIP_GRAM = Peer(skip_gram, "gensim", once=True)


def same_words(ours, theirs):
    assert_close([set(ours[0])], [set(theirs[0])])


def evaluate(vectors, tests):
    """Return a Score for each set of word pairs, and last one for the analogies."""
    files = sorted((tests / "similarity").iterdir())
    pairs = {file.stem: vsm.evaluation.word_pairs(vectors, file) for file in files}
    questions = tests / "analogy" / "questions-words.txt"
    analogies = vsm.evaluation.analogies(vectors, questions, max_words=ANALOGY_WORDS)
    return pairs | {"Analogies": analogies}


def columns(scores):
    *pairs, analogies = ((name, score.value) for name, score in scores.items())
    return dict([*pairs, ("Mean", statistics.mean(value for _, value in pairs)), analogies])


def skip_gram_row(runner, name, peer, text):
    """Score skip-gram with its words in vsm's order, so that both are asked the same analogies."""
    row = {"Corpus": text.name, "Model": name}
    if reason := runner.reason_to_skip(peer, text):
        return row | {"Result": f"skipped: {reason}"}
    their_words, values = runner.result_of(peer, text)
    words = list(read(text).vocabulary)
    vectors = vsm.Vectors(vsm.Vectors(values, their_words)[words], words)
    return row | columns(evaluate(vectors, runner.tests))


def quality(runner, texts):
    """Return the rows of each corpus's scores."""
    rows = []
    for text in texts:
        scores = evaluate(vsm.embed(read(text)), runner.tests)
        rows.append({"Corpus": text.name, "Model": "vsm", **columns(scores)})
        rows.append(skip_gram_row(runner, "skip-gram", SKIP_GRAM, text))
        coverage = {name: f"{score.coverage:.0%}" for name, score in scores.items()}
        rows.append({"Corpus": text.name, "Model": "share of items covered", **coverage})
    return rows


def texts_of(runner):
    return [runner.text] if runner.text else list(map(corpora.standard, ("prose", "books")))


def run(runner):
    texts, contenders = texts_of(runner), {"vsm": ours, "gensim's skip-gram": SKIP_GRAM}
    steps = {f"`{text.name}` to word vectors": text for text in texts}
    compared = [
        runner.compare(step, contenders, text, agree=same_words) for step, text in steps.items()
    ]
    yield "embedding-time", [row for rows in compared for row in rows]
    if not runner.tests:
        log("The scores are skipped, because they need the evaluation sets of --tests.")
    elif runner.wants("quality"):
        yield "embedding-quality", quality(runner, texts)
