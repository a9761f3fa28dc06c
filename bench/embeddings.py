"""Word vectors: time and quality against gensim's skip-gram, on the same tokens and words."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

import scipy.stats

import vsm
from bench import corpora
from bench.checks import assert_close
from bench.harness import Peer, log
from bench.machine import THREADS
from bench.process import Work

MIN_COUNT, ANALOGY_WORDS = 5, 30_000


def read(text):
    return vsm.Corpus.from_files(text, document="line", min_count=MIN_COUNT)


def ours(text):
    return Work(lambda: vsm.embed(read(text)), lambda vectors: (list(vectors.labels), None))


def skip_gram(text, model="Word2Vec", **settings):
    """Train gensim's skip-gram. It gets a file of tokens, and making that file is not timed."""
    import gensim.models

    tokenizer, folder = vsm.Tokenizer(), tempfile.TemporaryDirectory()
    with open(text, encoding="utf-8") as lines:
        tokens = "".join(" ".join(tokenizer(line)) + "\n" for line in lines)
    Path(folder.name, "tokens.txt").write_text(tokens, "utf-8")

    def train():
        # corpus_file is gensim's fastest input, because its workers read it without the GIL.
        options = {"corpus_file": f"{folder.name}/tokens.txt", "workers": THREADS, **settings}
        return getattr(gensim.models, model)(
            sg=1, vector_size=300, min_count=MIN_COUNT, **options
        ).wv

    return Work(
        train, lambda vectors: (vectors.index_to_key, vectors.vectors), close=folder.cleanup
    )


SKIP_GRAM = Peer(skip_gram, "gensim", once=True)
FAST_TEXT = Peer(partial(skip_gram, model="FastText"), "gensim", once=True)


def same_words(ours, theirs):
    assert_close([set(ours[0])], [set(theirs[0])])


def scores(vectors, tests):
    """Return the correlations on pairs of words and of sentences, and the analogies' accuracy."""
    files = sorted((tests / "similarity").iterdir())
    row = {file.stem: vsm.evaluation.word_pairs(vectors, file).value for file in files}
    row["Mean"] = statistics.mean(row.values())
    questions = tests / "analogy" / "questions-words.txt"
    analogies = vsm.evaluation.analogies(vectors, questions, max_words=ANALOGY_WORDS)
    row["Analogies"] = analogies.value
    for title, is_syntactic in ("Semantic", False), ("Syntactic", True):
        parts = [s for name, s in analogies.sections.items() if ("gram" in name) == is_syntactic]
        right = sum(part.value * part.covered for part in parts if part.covered)
        row[title] = right / (sum(part.covered for part in parts) or 1)
    for file in sorted(tests.glob("sentences/*.tsv")):
        first, second, grades = zip(
            *(line.split("\t") for line in corpora.lines(file)), strict=True
        )
        cosines = (vectors.encode(first) * vectors.encode(second)).sum(axis=1)
        row[file.stem] = float(scipy.stats.spearmanr(cosines, list(map(float, grades)))[0])
    return row


def skip_gram_row(runner, name, peer, text):
    """Score skip-gram with its words in vsm's order, so that both are asked the same analogies."""
    row = {"Corpus": text.name, "Model": name}
    if reason := runner.reason_to_skip(peer, text):
        return row | {"Result": f"skipped: {reason}"}
    their_words, values = runner.result_of(peer, text)
    words = read(text).vocabulary
    return row | scores(vsm.Vectors(vsm.Vectors(values, their_words)[words], words), runner.tests)


def quality(runner, texts):
    """Return the rows of each corpus's scores."""
    rows = []
    for text in texts:
        corpus = read(text)
        seeds = [scores(vsm.embed(corpus, seed=seed), runner.tests) for seed in range(3)]
        worst = {name: min(found[name] for found in seeds) for name in seeds[0]}
        plain = scores(vsm.embed(corpus, spelling=0), runner.tests)
        rows.append({"Corpus": text.name, "Model": "vsm, the lowest of three seeds", **worst})
        rows.append({"Corpus": text.name, "Model": "vsm, `spelling=0`", **plain})
        rows.append(skip_gram_row(runner, "skip-gram", SKIP_GRAM, text))
        if text == texts[0]:
            rows.append(skip_gram_row(runner, "fastText", FAST_TEXT, text))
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
