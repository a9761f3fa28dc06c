"""A file to its bigrams, sorted by log-likelihood, against NLTK.

The file is read as one document. NLTK takes a word's total from its own frequency and vsm from
the table of bigrams, and those then differ only for the first and the last word of the file.
"""

import numpy as np

import vsm
from bench import corpora
from bench.harness import Peer
from bench.process import Work
from vsm import reference

N_COMPARED = 1000  # the best bigrams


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


def run(runner):
    text = runner.text or corpora.standard("prose")
    contenders = {"vsm": bigrams_vsm, "NLTK": Peer(bigrams_nltk, "nltk")}
    step = "File to scored bigrams"
    yield "linguistics", runner.compare(step, contenders, text, agree=same_bigrams)
