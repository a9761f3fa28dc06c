"""How well the rankings find relevant documents, how the recipe of "best" is chosen, and its cost.

pytrec_eval scores every run, those of bm25s too. As in BEIR, a hit whose id is the query's is left
out.
"""

import json
from collections import Counter
from functools import partial
from itertools import product
from statistics import fmean

import numpy as np

import vsm
from bench import corpora, machine
from bench.cache import prepared
from bench.harness import log
from bench.process import Work
from bench.search import collection
from vsm.search.best import Best, Mixture
from vsm.search.index import RANKINGS
from vsm.search.latent import highest

DEPTH = 100
N_TIMED_QUERIES = 20
CHOICES = {"fragments": [0, 0.5], "latent": [4, 8, 12], "neighbours": [0, 0.5, 1]}
FEEDBACK = [0, 1, 2]


def records(path):
    """Return the texts of a file in BEIR's layout, keyed by their ids."""
    found = map(json.loads, corpora.lines(path))
    return {r["_id"]: f"{r.get('title', '')} {r['text']}".strip() for r in found}


class Collection:
    """Documents, the judged queries, and the ways to rank the documents for them."""

    def __init__(self, folder):
        self.name, self.judged = folder.name, {}
        for query, name, grade in map(str.split, corpora.lines(folder / "qrels/test.tsv")[1:]):
            self.judged.setdefault(query, {})[name] = int(grade)
        documents, queries = records(folder / "corpus.jsonl"), records(folder / "queries.jsonl")
        self.names, self.texts = list(documents), list(documents.values())
        self.queries = [queries[query] for query in self.judged]
        self.tokenizer = vsm.Tokenizer(stop_words="english", stemmer="english")

        self.documents = vsm.Index.build(self.texts, tokenizer=self.tokenizer)._snapshot.documents
        self.options = {"k1": 1.5, "b": 0.75, "dim": 100}
        self.fit = Best(self.documents, None, self.options).fitted()
        self.asked = self.best(Mixture()).known([Counter(self.tokenizer(q)) for q in self.queries])

    def ndcg(self, hits):
        """Return the mean nDCG@10 of each query's pairs of a position and a score."""
        import pytrec_eval

        run = {
            query: {self.names[i]: float(score) for i, score in found if self.names[i] != query}
            for query, found in zip(self.judged, hits, strict=True)
        }
        scores = pytrec_eval.RelevanceEvaluator(self.judged, {"ndcg_cut.10"}).evaluate(run)
        return sum(score["ndcg_cut_10"] for score in scores.values()) / len(self.judged)

    def ndcg_of_scores(self, scores):
        """Return the mean nDCG@10, given every document's score for each query."""
        return self.ndcg([(i, row[i]) for i in highest(row, DEPTH)] for row in scores)

    def of_bm25s(self):
        import bm25s
        import Stemmer

        stemmer = Stemmer.Stemmer("english")
        tokenize = partial(bm25s.tokenize, stopwords="en", stemmer=stemmer, show_progress=False)
        index = bm25s.BM25()
        index.index(tokenize(self.texts), show_progress=False)
        k = min(DEPTH, len(self.texts))
        found = index.retrieve(tokenize(self.queries), k=k, show_progress=False)
        return self.ndcg(zip(*row, strict=True) for row in zip(*found, strict=True))

    def of_vsm(self, ranking):
        index = vsm.Index.build(self.texts, tokenizer=self.tokenizer, ranking=ranking)
        return self.ndcg(index.search_many(self.queries, DEPTH))

    def best(self, recipe):
        ranking = Best(self.documents, self.fit, self.options)
        ranking.recipe = recipe
        return ranking

    def of_every_recipe(self):
        """Return the score of each recipe. Feedback comes last, so its weights share a search."""
        found = {}
        for weights in product(*CHOICES.values()):
            recipe = Mixture(**dict(zip(CHOICES, weights, strict=True)), feedback=1)
            works = list(map(self.best(recipe).work, self.asked))
            for weight in FEEDBACK:
                scores = (
                    w.scores + (weight - 1) * np.bincount(w.pool, w.feedback, len(w.scores))
                    for w in works
                )
                found[recipe._replace(feedback=weight)] = self.ndcg_of_scores(scores)
        return found


def row(title, collections, scores, baseline):
    gain = f"{fmean(scores) / fmean(baseline) - 1:+.1%}"
    columns = {each.name: score for each, score in zip(collections, scores, strict=True)}
    return {"Ranking": title, **columns, "Mean": fmean(scores), "Over bm25s": gain}


def left_out(collections, baseline):
    """Score each collection by the recipe with the highest mean gain over bm25s on the others."""
    tried, scores = [each.of_every_recipe() for each in collections], []
    for i, each in enumerate(collections):
        others = [j for j in range(len(collections)) if j != i]
        gains = {r: sum(tried[j][r] / baseline[j] for j in others) for r in tried[0]}
        recipe = max(gains, key=gains.get)
        log(f"Without {each.name}, the choice is {recipe}.")
        scores.append(tried[i][recipe])
    return scores


def quality(tests):
    collections = [Collection(folder) for folder in sorted((tests / "retrieval").iterdir())]
    baseline = [each.of_bm25s() for each in collections]
    runs = {"bm25s": baseline}
    for ranking in RANKINGS:
        runs[f"vsm, {ranking}"] = [each.of_vsm(ranking) for each in collections]
    runs["vsm, best, left out"] = left_out(collections, baseline)
    return [row(title, collections, scores, baseline) for title, scores in runs.items()]


# ---- Cost


def searching(ranking, text):
    documents, queries = prepared(collection, text)
    index, queries = vsm.Index.build(documents, ranking=ranking), queries[:N_TIMED_QUERIES]
    return Work(lambda: [index.search(query) for query in queries], calls=len(queries))


def costs(runner):
    text = runner.text or corpora.standard("prose")
    contenders = {f"vsm, {ranking}": partial(searching, ranking) for ranking in ("hybrid", "best")}
    return runner.compare("One search", contenders, text, agree=lambda *results: None)


def run(runner):
    yield "ranking-cost", costs(runner)
    if not (runner.tests and machine.version("bm25s") and machine.version("pytrec_eval-terrier")):
        log("The retrieval scores are skipped: they need bm25s, pytrec_eval and --tests.")
    elif runner.wants("retrieval"):
        runner.packages |= {"bm25s", "pytrec_eval-terrier"}
        yield "retrieval", quality(runner.tests)
