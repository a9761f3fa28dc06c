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
from vsm._support.parallel import Context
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
        self.asked = [Counter(self.tokenizer(query)) for query in self.queries]

        self.documents = vsm.Index.build(self.texts, tokenizer=self.tokenizer)._snapshot.documents
        self.options = {"k1": 1.5, "b": 0.75, "dim": 100}
        self.fit = Best.fit(self.documents.counts(), self.options, Context.of())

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

    def of_bm25s(self, stemmed=True):
        import bm25s
        import Stemmer

        options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english")}
        tokenize = partial(
            bm25s.tokenize, show_progress=False, **(options if stemmed else {"stopwords": None})
        )
        index = bm25s.BM25()
        index.index(tokenize(self.texts), show_progress=False)
        k = min(DEPTH, len(self.texts))
        found = index.retrieve(tokenize(self.queries), k=k, show_progress=False)
        return self.ndcg(zip(*row, strict=True) for row in zip(*found, strict=True))

    def of_vsm(self, ranking, stemmed=True):
        tokenizer = self.tokenizer if stemmed else None
        index = vsm.Index.build(self.texts, tokenizer=tokenizer, ranking=ranking)
        return self.ndcg(index.search_many(self.queries, DEPTH))

    def best(self, recipe):
        return Best(self.documents, self.fit, self.options, recipe)

    def of_recipe(self, recipe):
        return self.ndcg_of_scores(map(self.best(recipe).scores, self.asked))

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

    def of_rm3(self, weight=0.3, n_documents=10, n_words=20):
        """Replace the feedback by BM25 for the likeliest words of the best documents."""
        weights = vsm.bm25(counts := self.documents.counts()).values.T.tocsr()
        shares = counts.values.T.tocsr() / np.maximum(self.documents.lengths(), 1)[:, None]
        shares, best = shares.tocsr(), self.best(Mixture(feedback=0))

        def rescored(query):
            scores = best.scores(query)
            top = highest(scores, n_documents)
            model = np.exp(8 * scores[top]) @ shares[top]
            model[np.argsort(-model, kind="stable")[n_words:]] = 0
            expanded = weights @ model
            return scores + weight * expanded / expanded.max()

        return self.ndcg_of_scores(map(rescored, self.asked))

    def of_nearness(self, weight=0.3, window=8):
        """Add the saturated counts of the pairs of query words that occur within a window."""
        tokens, best = list(map(self.tokenizer, self.texts)), self.best(Mixture())

        def nearness(document, query):
            places = [(i, word) for i, word in enumerate(tokens[document]) if word in query]
            pairs = Counter(
                frozenset((first, second))
                for n, (i, first) in enumerate(places)
                for j, second in places[n + 1 : n + window]
                if j - i < window and first != second
            )
            return sum(count / (count + 1.5) for count in pairs.values())

        def rescored(query):
            scores = best.scores(query)
            top = highest(scores, DEPTH)
            near = np.array([nearness(document, query) for document in top])
            scores[top] += weight * near / (near.max() or 1)
            return scores

        return self.ndcg_of_scores(map(rescored, self.asked))


def row(title, collections, scores, baseline):
    gain = f"{fmean(scores) / fmean(baseline) - 1:+.1%}"
    columns = {each.name: score for each, score in zip(collections, scores, strict=True)}
    return {"Ranking": title, **columns, "Mean": fmean(scores), "Over bm25s": gain}


def left_out(collections, baseline):
    """Score each collection by the recipe with the highest mean gain over bm25s on the others."""
    tried, rows = [each.of_every_recipe() for each in collections], []
    for i, each in enumerate([*collections, None]):
        others = [j for j in range(len(collections)) if j != i]
        gains = {r: sum(tried[j][r] / baseline[j] for j in others) for r in tried[0]}
        recipe = max(gains, key=gains.get)
        weights = {name.capitalize(): f"{value:g}" for name, value in recipe._asdict().items()}
        rows.append({"Left out": each.name if each else "none", **weights})
        if each:
            score = tried[i][recipe]
            rows[-1] |= {"nDCG@10": score, "Over bm25s": f"{score / baseline[i] - 1:+.1%}"}
    return rows


def quality(tests):
    collections = [Collection(folder) for folder in sorted((tests / "retrieval").iterdir())]

    def table(baseline, runs):
        return [
            row(title, collections, list(map(score, collections)), baseline)
            for title, score in runs.items()
        ]

    def of_vsm(rankings, **options):
        return {f"vsm, {r}": partial(Collection.of_vsm, ranking=r, **options) for r in rankings}

    baseline = [each.of_bm25s() for each in collections]
    choices = left_out(collections, baseline)
    scores = [choice["nDCG@10"] for choice in choices[:-1]]
    rows = [row("bm25s", collections, baseline, baseline), *table(baseline, of_vsm(RANKINGS))]
    yield "retrieval", [*rows, row("vsm, best, left out", collections, scores, baseline)]
    yield "retrieval-choice", choices

    parts = {
        f"best without {name}": partial(Collection.of_recipe, recipe=Mixture(**{name: 0}))
        for name in Mixture._fields
    }
    parts["best with RM3 as its feedback"] = Collection.of_rm3
    parts["best with the nearness of words"] = Collection.of_nearness
    yield "retrieval-parts", table(baseline, parts)

    plain = [each.of_bm25s(stemmed=False) for each in collections]
    rows = table(plain, of_vsm(["bm25", "hybrid", "best"], stemmed=False))
    yield "retrieval-plain", [row("bm25s", collections, plain, plain), *rows]


# ---- Cost


def building(ranking, text):
    documents, _ = prepared(collection, text)
    return Work(lambda: vsm.Index.build(documents, ranking=ranking))


def searching(ranking, text):
    documents, queries = prepared(collection, text)
    index, queries = vsm.Index.build(documents, ranking=ranking), queries[:N_TIMED_QUERIES]
    return Work(lambda: [index.search(query) for query in queries], calls=len(queries))


def folding(ranking, text):
    documents, _ = prepared(collection, text)
    index, added = vsm.Index.build(documents, ranking=ranking), documents[:N_TIMED_QUERIES]
    return Work(lambda: [index.add([each], refit=False) for each in added], calls=len(added))


def costs(runner):
    text, rows = runner.text or corpora.standard("prose"), []
    steps = {"Build": building, "One search": searching, "Fold in one document": folding}
    for step, work in steps.items():
        contenders = {f"vsm, {ranking}": partial(work, ranking) for ranking in ("hybrid", "best")}
        rows += runner.compare(step, contenders, text, agree=lambda *results: None)
    return rows


def run(runner):
    yield "ranking-cost", costs(runner)
    if not (runner.tests and machine.version("bm25s") and machine.version("pytrec_eval-terrier")):
        log("The retrieval scores are skipped: they need bm25s, pytrec_eval and --tests.")
    elif runner.wants("retrieval"):
        runner.packages |= {"bm25s", "pytrec_eval-terrier"}
        yield from quality(runner.tests)
