"""Association measures and scored bigrams, against NumPy and NLTK."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import scipy.sparse

import vsm
from bench import corpora
from bench.checks import sketch
from bench.core import WINDOW, read, sketch_matrix
from bench.harness import Peer
from bench.machine import THREADS
from bench.process import Work
from vsm import reference

BLOCK = 1 << 15  # cells; NumPy's temporary arrays then stay in the cache
N_COMPARED = 1000  # the best bigrams

# ---- Log-likelihood of word-word counts


def association_vsm(text):
    counts = vsm.word_word(read(text), WINDOW)
    return Work(lambda: vsm.association(counts), sketch_matrix)


def x_log_x(x):
    """Return x ln x, and 0 for 0. This is several times as fast as SciPy's `xlogy`."""
    result = np.maximum(x, 1.0)
    np.log(result, out=result)
    result *= x
    return result


def numpy_scorer(counts, scores):
    """Return a function that writes the signed G² of a range of rows to `scores`.

    G² / 2 is Σ x ln x over the four cells and the total, minus that over the four margins. It is
    the form with the fewest operations for each cell, though its large terms cancel.
    """
    rows = counts.sum(axis=1).astype(float)  # The counts are symmetric, so these serve both axes.
    total = rows.sum()
    margins = x_log_x(rows) + x_log_x(total - rows) - total * np.log(total) / 2

    def score(lines):
        start, stop = lines
        cells = slice(counts.indptr[start], counts.indptr[stop])
        sizes, indices = np.diff(counts.indptr[start : stop + 1]), counts.indices[cells].astype(int)
        observed = counts.data[cells].astype(float)
        row, column = np.repeat(rows[start:stop], sizes), rows.take(indices)
        sign = observed * total - row * column
        column -= observed
        half = x_log_x(total - row - column)
        half -= np.repeat(margins[start:stop], sizes)
        half -= margins.take(indices)
        row -= observed
        for cell in observed, row, column:
            half += x_log_x(cell)
        half *= 2
        np.copysign(half, sign, out=scores[cells])

    return score


def numpy_work(text, block, threads):
    counts = vsm.word_word(read(text), WINDOW).values

    def run():
        scores = np.empty(counts.nnz)
        cuts = np.searchsorted(counts.indptr, np.arange(0, counts.nnz, block or counts.nnz))
        ranges = pairwise(np.unique([*cuts, counts.shape[0]]).tolist())
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(numpy_scorer(counts, scores), ranges))
        return scipy.sparse.csr_array((scores, counts.indices, counts.indptr), counts.shape)

    return Work(run, sketch)


def association_numpy(text):
    return numpy_work(text, None, 1)


def association_numpy_blocks(text):
    return numpy_work(text, BLOCK, THREADS)


def same_scores(ours, theirs):
    """Compare two sketches. NumPy's form leaves each score an error of about 1e-6."""
    if ours[0] != theirs[0]:
        raise AssertionError(f"the shapes differ: {ours[0]} and {theirs[0]}")
    for a, b in zip(ours[1:], theirs[1:], strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-6, atol=10)


# ---- A file to its bigrams, sorted by log-likelihood
#
# The file is read as one document. NLTK takes a word's total from its own frequency and vsm from
# the table of bigrams, and those then differ only for the first and the last word of the file.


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
    numpy = {
        "NumPy, whole arrays": Peer(association_numpy, quick=True),
        "NumPy, in blocks on all cores": Peer(association_numpy_blocks, quick=True),
    }
    rows = runner.compare(
        "Log-likelihood of window counts",
        {"vsm": association_vsm, **numpy},
        runner.text or corpora.standard("all"),
        agree=same_scores,
    )
    rows += runner.compare(
        "File to scored bigrams",
        {"vsm": bigrams_vsm, "NLTK": Peer(bigrams_nltk, "nltk")},
        runner.text or corpora.standard("prose"),
        agree=same_bigrams,
    )
    yield "linguistics", rows
