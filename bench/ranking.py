"""How well the rankings find relevant documents, how the recipe of "best" is chosen, and its cost.

pytrec_eval scores every run, those of bm25s too. As in BEIR, a hit whose id is the query's is left
out.
"""

import json
import random
import re
from functools import partial
from itertools import product
from statistics import fmean

import vsm
from bench import corpora, machine, tasks
from bench.cache import prepared
from bench.harness import log
from bench.process import Work
from bench.search import collection
from vsm.search.best import Mixture
from vsm.search.index import RANKINGS

DEPTH = 10 + 1  # One hit may be left out.
N_TIMED_QUERIES = 200
N_TITLES = 1000
RECIPES = [Mixture(*weights) for weights in product([2, 4, 8], [0, 0.5, 1], [0.5, 1, 2])]
OTHER_LANGUAGES = {"xquad-de": "german", "xquad-th": None, "xquad-zh": None}


def records(path):
    """Return the texts of a file in BEIR's layout, keyed by their ids."""
    found = map(json.loads, corpora.lines(path))
    return {r["_id"]: f"{r.get('title', '')} {r['text']}".strip() for r in found}


class Collection:
    """Documents, the judged queries, and the ways to rank the documents for them."""

    def __init__(self, name, language, documents, queries, judged, titles=()):
        self.name, self.language, self.judged, self.titles = name, language, judged, titles
        self.names, self.texts = list(documents), list(documents.values())
        self.queries = [queries[query] for query in judged]

    @classmethod
    def of_folder(cls, folder):
        judged, language = {}, OTHER_LANGUAGES.get(folder.name, "english")
        for query, name, grade in map(str.split, corpora.lines(folder / "qrels/test.tsv")[1:]):
            judged.setdefault(query, {})[name] = int(grade)
        documents, queries = records(folder / "corpus.jsonl"), records(folder / "queries.jsonl")
        titles = [json.loads(r).get("title") for r in corpora.lines(folder / "corpus.jsonl")]
        return cls(folder.name, language, documents, queries, judged, titles)

    @classmethod
    def of_task(cls, name, task, language):
        texts, answers = tasks.sampled(task)
        documents = {f"d{i}": text for i, text in enumerate(texts)}
        # Some queries have signs that a search would refuse as operators.
        queries = {f"q{i}": re.sub(r"[^\w']+", " ", query) + "." for i, query in enumerate(answers)}
        judged = {f"q{i}": {f"d{d}": 1 for d in found} for i, found in enumerate(answers.values())}
        return cls(name, language, documents, queries, judged)

    def index(self, ranking, with_language=True):
        language = self.language if with_language else None
        return vsm.Index.build(self.texts, language=language, ranking=ranking)

    def ndcg(self, hits):
        """Return the mean nDCG@10 of each query's pairs of a position and a score."""
        import pytrec_eval

        run = {
            query: {self.names[i]: float(score) for i, score in found if self.names[i] != query}
            for query, found in zip(self.judged, hits, strict=True)
        }
        scores = pytrec_eval.RelevanceEvaluator(self.judged, {"ndcg_cut.10"}).evaluate(run)
        return sum(score["ndcg_cut_10"] for score in scores.values()) / len(self.judged)

    def of_bm25s(self):
        import bm25s
        import Stemmer

        is_listed = hasattr(bm25s.stopwords, f"STOPWORDS_{self.language.upper()}")
        stop_words = self.language if is_listed or self.language == "english" else None
        options = {"stopwords": stop_words, "stemmer": Stemmer.Stemmer(self.language)}
        tokenize = partial(bm25s.tokenize, **options, show_progress=False)
        index = bm25s.BM25()
        index.index(tokenize(self.texts), show_progress=False)
        k = min(DEPTH, len(self.texts))
        found = index.retrieve(tokenize(self.queries), k=k, show_progress=False)
        return self.ndcg(zip(*row, strict=True) for row in zip(*found, strict=True))

    def of_vsm(self, index):
        return self.ndcg(index.search_many(self.queries, DEPTH))

    def of_every_recipe(self):
        index, found = self.index("best"), {}
        for recipe in RECIPES:
            index._snapshot.ranking.recipe = recipe
            found[recipe] = self.of_vsm(index)
        return found

    def found_first(self, index, ask):
        """Return the share of documents that come first for a query made from their title."""
        draw, titled = random.Random(0), [i for i, title in enumerate(self.titles) if title]
        chosen = draw.sample(titled, min(N_TITLES, len(titled)))
        hits = index.search_many([index.tokenizer(ask(self.titles[i], draw)) for i in chosen], 1)
        return fmean(i in dict(found) for i, found in zip(chosen, hits, strict=True))


def misspelt(title, draw):
    """Return a title's five longest words, with an inner letter missing from those of over five."""
    words = sorted(re.findall(r"[a-z]+", title.lower()), key=len)[-5:]
    gaps = [draw.randrange(1, len(word) - 1) if len(word) > 5 else len(word) for word in words]
    return " ".join(word[:gap] + word[gap + 1 :] for word, gap in zip(words, gaps, strict=True))


def row(title, collections, scores, baseline):
    gains = [score / other - 1 for score, other in zip(scores, baseline, strict=True)]
    columns = {each.name: score for each, score in zip(collections, scores, strict=True)}
    summary = {"Mean gain": f"{fmean(gains):+.1%}", "Least gain": f"{min(gains):+.1%}"}
    return {"Ranking": title, **columns, **summary}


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


def quality(collections):
    baseline = [each.of_bm25s() for each in collections]
    runs = {"bm25s": baseline}
    for ranking in RANKINGS:
        runs[f"vsm, {ranking}"] = [each.of_vsm(each.index(ranking)) for each in collections]
    runs["vsm, best, left out"] = left_out(collections, baseline)
    for ranking in "bm25", "best":
        scores = [each.of_vsm(each.index(ranking, with_language=False)) for each in collections]
        runs[f"vsm, {ranking}, no language"] = scores
    return [row(title, collections, scores, baseline) for title, scores in runs.items()]


def other_languages(collections):
    runs = {r: [each.of_vsm(each.index(r)) for each in collections] for r in ("bm25", "best")}
    return [row(f"vsm, {r}", collections, scores, runs["bm25"]) for r, scores in runs.items()]


def without_judges():
    rows, seen = [], {task.__name__: (task, "english") for task in tasks.SEEN}
    for name, (task, language) in (seen | tasks.UNSEEN).items():
        each = Collection.of_task(name, task, language)
        scores = {f"vsm, {r}": each.of_vsm(each.index(r)) for r in ("bm25", "best")}
        sizes = {"Documents": len(each.texts), "Queries": len(each.queries)}
        gain = f"{scores['vsm, best'] / (baseline := each.of_bm25s()) - 1:+.1%}"
        about = {"Task": name, "In view": "yes" if name in seen else "no"}
        rows.append({**about, **sizes, "bm25s": baseline, **scores, "Gain": gain})
    return rows


def look_ups(collections):
    rows, titled = [], [each for each in collections if any(each.titles)]
    for ranking in "bm25", "best":
        indexes = {each: each.index(ranking) for each in titled}
        for query, ask in {"the title": lambda title, _: title, "misspelt": misspelt}.items():
            shares = {c.name: f"{c.found_first(index, ask):.1%}" for c, index in indexes.items()}
            rows.append({"Ranking": f"vsm, {ranking}", "Query": query, **shares})
    return rows


# ---- Cost


def searching(ranking, text):
    documents, queries = prepared(collection, text)
    index, queries = vsm.Index.build(documents, ranking=ranking), queries[:N_TIMED_QUERIES]
    return Work(lambda: [index.search(query) for query in queries], calls=len(queries))


def costs(runner):
    text = runner.text or corpora.standard("books")
    contenders = {f"vsm, {ranking}": partial(searching, ranking) for ranking in ("bm25", "best")}
    return runner.compare("One search", contenders, text, agree=lambda *results: None)


def run(runner):
    yield "ranking-cost", costs(runner)
    if not (runner.tests and machine.version("bm25s") and machine.version("pytrec_eval-terrier")):
        log("The retrieval scores are skipped: they need bm25s, pytrec_eval and --tests.")
    elif runner.wants("retrieval"):
        runner.packages |= {"bm25s", "pytrec_eval-terrier"}
        collections = list(
            map(Collection.of_folder, sorted((runner.tests / "retrieval").iterdir()))
        )
        english = [each for each in collections if each.language == "english"]
        yield "retrieval", quality(english)
        yield "retrieval-languages", other_languages([c for c in collections if c not in english])
        yield "look-ups", look_ups(english)
        yield "retrieval-tasks", without_judges()
