"""A file to its frequency lists, keywords and scored bigrams, against NLTK and quanteda.

For scored bigrams, the file is read as one document. NLTK takes a word's total from its own
frequency and vsm from the table of bigrams, and those then differ only for the first and the last
word of the file.
"""

import re
from itertools import chain

import numpy as np

import vsm
from bench import corpora
from bench.core import start_r
from bench.harness import Peer
from bench.process import Work
from vsm import reference

N_COMPARED = 1000  # the best bigrams
N_COMMONEST = 100
WORD = re.compile(r"\w+(?:'\w+)*")


def bigrams_vsm(text):
    def run():
        corpus = vsm.Corpus.from_files(text, document="file")
        scores = vsm.association(vsm.word_word(corpus, 1, direction="right")).values.tocoo()
        order = np.argsort(-np.abs(scores.data))  # NLTK's scores have no sign.
        return corpus.vocabulary, scores.row[order], scores.col[order], scores.data[order]

    def summary(result):
        words, *columns = result
        best = zip(*(column[:N_COMPARED].tolist() for column in columns), strict=True)
        return len(columns[0]), {f"{words[a]} {words[b]}": abs(score) for a, b, score in best}

    return Work(run, summary)


def bigrams_nltk(text):
    from nltk.collocations import BigramAssocMeasures, BigramCollocationFinder

    def run():
        with open(text, encoding="utf-8-sig") as lines:
            words = [word for line in lines for word in reference.tokenize(line)]
        finder = BigramCollocationFinder.from_words(words)
        return finder.score_ngrams(BigramAssocMeasures.likelihood_ratio)

    def summary(scored):
        return len(scored), {" ".join(pair): score for pair, score in scored[: 2 * N_COMPARED]}

    return Work(run, summary)


def same_bigrams(ours, theirs):
    if ours[0] != theirs[0]:
        raise AssertionError(f"the numbers of bigrams differ: {ours[0]:,} and {theirs[0]:,}")
    errors = [abs(theirs[1].get(pair, 0) / score - 1) for pair, score in ours[1].items() if score]
    # In a short text, the first and the last word are a large part of their totals.
    if np.median(errors) > 10 / ours[0]:
        raise AssertionError(f"the scores differ by {np.median(errors):.1e} in the median")
    return f"{ours[0]:,} bigrams; largest difference {max(errors):.0e}"


# ---- Frequency lists. Each summary is the counts of the commonest words or bigrams.


def frequencies_vsm(text, n):
    def run():
        return vsm.frequencies(vsm.Corpus.from_files(text, document="line"), n=n)

    return Work(run, lambda rows: {row.word: row.count for row in rows[:N_COMMONEST]})


def frequencies_nltk(text, n):
    """NLTK only counts. It gets a plain pattern, which is far quicker than its own tokenizers."""
    from nltk import FreqDist, ngrams

    def run():
        with open(text, encoding="utf-8-sig") as lines:
            documents = (WORD.findall(line.lower()) for line in lines)
            runs = documents if n == 1 else (ngrams(words, n) for words in documents)
            return FreqDist(chain.from_iterable(runs)).most_common()

    def summary(rows):
        return {" ".join(key) if n > 1 else key: count for key, count in rows[: 2 * N_COMMONEST]}

    return Work(run, summary)


def frequencies_quanteda(text, n):
    r, ask = start_r("linguistics.R", b"", text, n, 2 * N_COMMONEST)

    def summary(_):
        cells = ask(b"*").decode().rstrip("\n").split("\t")
        return dict(zip(cells[::2], map(int, cells[1::2]), strict=True))

    return Work(lambda: ask(b"."), summary, pid=r.pid, close=r.communicate)


def similar_counts(ours, theirs):
    """Check that the counts are close. The word rules differ a little, as for hyphens."""
    error = np.median([abs(theirs.get(word, 0) / count - 1) for word, count in ours.items()])
    if error > 0.05:
        raise AssertionError(f"the counts differ by {error:.1%} in the median")
    return f"median difference {error:.1%}"


# ---- Keywords, against only counting the same file


def keywords_vsm(text):
    def run():
        corpus = vsm.Corpus.from_files(text, document="line")
        return vsm.keywords(corpus, np.arange(len(corpus)) % 2)

    return Work(run)


def counting_vsm(text):
    return Work(lambda: vsm.term_document(vsm.Corpus.from_files(text, document="line")))


def run(runner):
    text = runner.text or corpora.standard("prose")
    contenders = {"vsm": bigrams_vsm, "NLTK": Peer(bigrams_nltk, "nltk")}
    step = "File to scored bigrams"
    yield "linguistics", runner.compare(step, contenders, text, agree=same_bigrams)

    text, rows = runner.text or corpora.standard("books"), []
    contenders = {
        "vsm": frequencies_vsm,
        "NLTK": Peer(frequencies_nltk, "nltk", once=True),
        "quanteda": Peer(frequencies_quanteda, "r-quanteda", once=True),
    }
    for n, step in (1, "File to word frequencies"), (2, "File to bigram frequencies"):
        rows += runner.compare(step, contenders, text, n, agree=similar_counts)
    contenders = {"vsm": keywords_vsm, "only counting": counting_vsm}
    rows += runner.compare("File to keywords", contenders, text, agree=lambda *_: None)
    yield "word-lists", rows
