"""`change` and `Folding`: false alarms, planted shifts, and vectors for unseen words."""

from itertools import cycle, pairwise

import numpy as np
from scipy.stats import spearmanr

import vsm
from bench import corpora, embeddings
from bench.harness import log

MIN_COUNT, LEVEL, TOP = 20, 0.05, 0.02
BANDS = [40, 100, 300, 1000, np.inf]  # of a word's count in the whole corpus
LINES_JOINED = 100  # to make long documents, in which words come in bursts
PLANTED = 0.01  # the share of the scored words that are tampered with
GRADED_WORDS, GRADES = 60, np.linspace(0, 1, 6)  # for each band; shares of a word's uses
HELD_OUT_WORDS, SENTENCES, WINDOW = 500, 10, 5
MIN_TOKENS = 200_000


def split(corpus, share=0.5, seed=0):
    """Return a random second group of documents, and whether each token is in it."""
    second = np.random.default_rng(seed).random(len(corpus)) < share
    return second, np.repeat(second, np.diff(corpus.offsets))


def scored(corpus, second, least=MIN_COUNT):
    """Return the ids of the words that reach a count in both groups, commonest first."""
    in_second = corpus.select(second).counts
    return np.flatnonzero(np.minimum(in_second, corpus.counts - in_second) >= least)


def with_ids(corpus, ids):
    return vsm.Corpus.from_ids(ids, corpus.offsets, corpus.vocabulary)


def band_title(low, high):
    return f"{low:,} to {high - 1:,}" if high < np.inf else f"{low:,} or more"


def false_alarms(corpus, share):
    """Return the share of words under the level on a random split, by band of frequency."""
    result = vsm.change(corpus, split(corpus, share)[0])
    counts = corpus.counts[[corpus.vocabulary.index(word) for word in result.words]]
    alarms = np.array([result.p_value(word) < LEVEL for word in result.words])
    row = {"Groups": f"{1 - share:.0%} : {share:.0%}", "Words": len(result)}
    row["q < 0.05"] = sum(result.q_value(word) < LEVEL for word in result.words)
    for low, high in pairwise(BANDS):
        band = alarms[(low <= counts) & (counts < high)]
        row[band_title(low, high)] = f"{band.mean():.1%} of {len(band):,}" if len(band) else ""
    return row


def merged(corpus, random):
    """In the second half, let some words also replace the next word in order of frequency."""
    second, tokens = split(corpus)
    words = scored(corpus, second)
    pairs = 2 * random.choice(len(words) // 2, int(PLANTED * len(words)) + 1, replace=False)
    new_ids = np.arange(len(corpus.vocabulary))
    new_ids[words[pairs + 1]] = words[pairs]
    return with_ids(corpus, np.where(tokens, new_ids[corpus.ids], corpus.ids)), second, words[pairs]


def thinned(corpus, random):
    """In the first half, hide two in three of some words' tokens."""
    second, tokens = split(corpus)
    words = scored(corpus, second, 4 * MIN_COUNT)
    words = random.choice(words, min(100, len(words) // 10 + 1), replace=False)
    hidden = np.isin(corpus.ids, words) & ~tokens & (random.random(len(tokens)) < 2 / 3)
    return with_ids(corpus, np.where(hidden, -1, corpus.ids)), second, words


def ranks(corpus, second, ids):
    """Return where these words stand in the order of the scores."""
    result = vsm.change(corpus, second)
    words = [corpus.vocabulary[i] for i in ids if corpus.vocabulary[i] in result]
    order = sorted(result.words, key=result.score, reverse=True)
    places = np.array([order.index(word) for word in words]) / len(result)
    return {
        "Words": len(words),
        "In the top 2%": f"{np.mean(places < TOP):.0%}",
        "Median place": f"{np.median(places):.1%}",
        "p < 0.05": f"{np.mean([result.p_value(word) < LEVEL for word in words]):.0%}",
    }


def graded(corpus, second, random):
    """In the second group, trade a share of some words' uses for as many of another word's.

    Return the corpus, and the band and share of each such word. No such word's count changes.
    """
    ids, tokens = corpus.ids.copy(), np.repeat(second, np.diff(corpus.offsets))
    words, counts = scored(corpus, second), corpus.select(second).counts
    places = np.flatnonzero(tokens & (ids >= 0))
    places = np.split(places[np.argsort(ids[places], kind="stable")], np.cumsum(counts))
    free, planted = counts > 0, {}
    for band, (low, high) in enumerate(pairwise(BANDS)):
        inside = words[free[words] & (low <= corpus.counts[words]) & (corpus.counts[words] < high)]
        chosen = random.permutation(inside)[: min(GRADED_WORDS, len(inside) // 4)]
        free[chosen] = False
        for word, share in zip(chosen, cycle(GRADES)):
            donors = np.flatnonzero(free & (counts[word] <= counts) & (counts < 3 * counts[word]))
            if len(donors):
                donor, n = random.choice(donors), round(share * counts[word])
                ids[random.permutation(places[word])[:n]] = -1
                ids[random.permutation(places[donor])[:n]] = word
                free[donor], planted[corpus.vocabulary[word]] = False, (band, share)
    return with_ids(corpus, ids), planted


def sizes(corpus, second):
    """Return the rank correlation of the distance with the planted share, by band of frequency."""
    corpus, planted = graded(corpus, second, np.random.default_rng(1))
    result = vsm.change(corpus, second)
    bands, shares = np.array(list(planted.values())).T
    distances = np.array([result.distance(word) for word in planted])
    row = {"Words": len(planted), "All": f"{spearmanr(shares, distances)[0]:.2f}"}
    for band, (low, high) in enumerate(pairwise(BANDS)):
        rho = spearmanr(shares[bands == band], distances[bands == band])[0]
        row[band_title(low, high)] = f"{rho:.2f}"
    passed = np.array([result.q_value(word) < LEVEL for word in planted])
    row["`score`"] = f"{spearmanr(shares, [result.score(word) for word in planted])[0]:.2f}"
    return row | {"q < 0.05": f"{passed[shares > 0].mean():.0%}"}


def snippets(corpus, word, random):
    """Return the windows around some of a word's tokens, each from another document."""
    positions = random.permutation(np.flatnonzero(corpus.ids == word))
    documents = np.searchsorted(corpus.offsets, positions, "right") - 1
    chosen = np.sort(np.unique(documents, return_index=True)[1])[:SENTENCES]
    starts = np.maximum(corpus.offsets[documents], positions - WINDOW)[chosen]
    stops = np.minimum(corpus.offsets[documents + 1], positions + WINDOW + 1)[chosen]
    return [
        [corpus.vocabulary[i] for i in corpus.ids[a:b]] for a, b in zip(starts, stops, strict=True)
    ]


def folding(corpus):
    """Return the median rank of the true vector, for words that are inferred from unseen text."""
    random, unseen = np.random.default_rng(0), split(corpus, 0.2)[0]
    known, rest = corpus.select(~unseen), corpus.select(unseen)
    vectors = vsm.embed(known)
    spread = np.diff(vsm.term_document(rest).values.tocsr().indptr)
    enough = np.flatnonzero((spread >= SENTENCES) & (known.counts >= embeddings.MIN_COUNT))
    ids = random.choice(enough, min(HELD_OUT_WORDS, len(enough) // 4), replace=False)
    held = {corpus.vocabulary[i]: snippets(rest, i, random) for i in ids}
    others = [word for word in vectors if word not in held]
    visible = vsm.Vectors(vectors[others], others)
    fitted = vsm.Folding(visible, known, window=WINDOW)

    def around(word):
        return visible[[other for text in held[word] for other in text if other in visible]]

    methods = {
        "`Folding`": lambda word: fitted.infer(map(" ".join, held[word]), word),
        "Mean of the contexts": lambda word: around(word).mean(axis=0),
        "The same, at length 1": lambda word: np.mean(
            [row / (np.linalg.norm(row) or 1) for row in around(word)], axis=0
        ),
    }
    row, truth = {"Vectors": len(vectors)}, [vectors.labels.index(word) for word in held]
    for name, method in methods.items():
        cosines = vsm.cosine(np.array(list(map(method, held))), vectors.values)
        above = (cosines > cosines[np.arange(len(held)), truth][:, None]).sum(axis=1)
        row[name] = int(np.quantile(above, 0.5, method="higher")) + 1
    return row


def run(runner):
    texts = [runner.text] if runner.text else list(map(corpora.standard, ("prose", "dictionaries")))
    read = {text.name: vsm.Corpus.from_files(text, document="line") for text in texts}
    first = read[texts[0].name]
    if len(first.ids) < MIN_TOKENS:
        log(f"The suite change is skipped, because it needs {MIN_TOKENS:,} tokens.")
        return
    if runner.wants("new words"):
        yield "folding", [{"Corpus": name, **folding(corpus)} for name, corpus in read.items()]
    if runner.wants("quality"):
        yield "change-graded", list(graded_rows(first))
        yield from quality(read, first, texts[0].name)


def graded_rows(corpus):
    # With drift, the second group has few of the first third's documents, and half of the rest.
    drifting = np.where(np.arange(len(corpus)) < len(corpus) / 3, 0.1, 0.5)
    for title, share in {"random": 0.5, "drifting": drifting}.items():
        yield {"Groups": title, **sizes(corpus, split(corpus, share)[0])}


def quality(read, first, name):
    offsets = np.append(first.offsets[:-1:LINES_JOINED], len(first.ids))
    read[f"{name}, long documents"] = vsm.Corpus.from_ids(first.ids, offsets, first.vocabulary)
    rows = [
        {"Corpus": name, **false_alarms(corpus, share)}
        for name, corpus in read.items()
        for share in (0.5, 0.2)
    ]
    yield "change-null", rows
    rows = [
        {"Planted": title, "Corpus": name, **ranks(*plant(corpus, np.random.default_rng(1)))}
        for title, plant in {"A second sense": merged, "Three times as frequent": thinned}.items()
        for name, corpus in read.items()
    ]
    yield "change-planted", rows
