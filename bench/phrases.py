"""Finding and joining phrases, against gensim's `Phrases`."""

import tempfile
from itertools import pairwise
from pathlib import Path

import vsm
from bench import cache, corpora
from bench.checks import digest
from bench.harness import Peer
from bench.process import Work

MIN_COUNT, THRESHOLD = 5, 0.5


def only_words(text):
    """Return only the words of a text, since gensim knows nothing of punctuation.

    It has no underscores either, which gensim would take for joined phrases.
    """
    tokenizer = vsm.Tokenizer()
    with open(text, encoding="utf-8") as lines:
        return "".join(" ".join(tokenizer(line.replace("_", " "))) + "\n" for line in lines)


def summary(documents):
    return (digest("\n".join(map(" ".join, documents))),)


def find_and_join(path):
    corpus = vsm.Corpus.from_files(path, document="line")
    found = vsm.phrases(corpus, min_count=MIN_COUNT, threshold=THRESHOLD, max_length=2)
    del corpus
    return vsm.Corpus.from_files(path, document="line", tokenizer=vsm.Tokenizer(phrases=found))


def pairs_vsm(text):
    folder = tempfile.TemporaryDirectory()
    path = Path(folder.name, "words.txt")
    path.write_text(cache.prepared(only_words, text), "utf-8")

    def summarise(corpus):
        words, ids = list(corpus.vocabulary), corpus.ids.tolist()
        return summary([words[i] for i in ids[a:b]] for a, b in pairwise(corpus.offsets))

    return Work(lambda: find_and_join(path), summarise, close=folder.cleanup)


def pairs_gensim(text):
    from gensim.models.phrases import Phrases

    documents = [line.split() for line in cache.prepared(only_words, text).splitlines()]

    def run():
        # gensim wants a score above its threshold, and vsm one that reaches it.
        model = Phrases(documents, MIN_COUNT, THRESHOLD - 1e-12, scoring="npmi").freeze()
        return [model[words] for words in documents]

    return Work(run, summary)


def run(runner):
    text = runner.text or corpora.standard("prose")
    contenders = {"vsm": pairs_vsm, "gensim's `Phrases`": Peer(pairs_gensim, "gensim")}
    yield "phrases", runner.compare("Find and join pairs", contenders, text)
