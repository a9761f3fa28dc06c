"""Scores a model against human judgements of word similarity, analogies and relevance."""

import math
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from vsm._base import checks
from vsm._base.types import Array, FilePath, Integers, Label
from vsm._runtime import blas, parallel
from vsm._runtime.context import Context
from vsm.evaluation import judgements
from vsm.search.index import Index
from vsm.similarity.unit import in_columns, unit, used_columns
from vsm.text.tokenizer import Tokenizer, as_token, restore
from vsm.vectors.labelled import ANALOGY_METHODS, Vectors, multiplicative

_BATCH = 128  # the analogy questions in one task


@dataclass(frozen=True)
class Score:
    """The result of an evaluation, and how much of the test set it covers.

    Attributes
    ----------
    value : float
        The measure, or NaN if too few items are covered to compute it.
    covered : int
        The number of items whose words all have vectors, or of queries that have hits.
    total : int
        The number of items in the test set.
    sections : mapping
        For analogies, the Score of each section.

    Examples
    --------
    >>> Score(0.5, 3, 4).coverage
    0.75
    """

    value: float
    covered: int
    total: int
    sections: Mapping[str, "Score"] = field(default_factory=dict, repr=False)

    @property
    def coverage(self) -> float:
        """The share of the items that are covered."""
        return self.covered / self.total


def word_pairs(
    vectors: Vectors,
    path: FilePath,
    *,
    max_words: int | None = None,
    ignore_case: bool = True,
    column: str | None = None,
    encoding: str = "utf-8",
) -> Score:
    """Return Spearman's ρ between cosines and people's scores: the correlation of their ranks.

    Parameters
    ----------
    vectors : Vectors
        The model. If it was built from stemmed text, the words of the test are stemmed too.
    path : path
        A table with two words and a score on each line.
    max_words : int, optional
        Use only the first `max_words` vectors, which usually belong to the most frequent words.
    ignore_case : bool
        Match a word to the first label that differs from it at most in case.
    column : str, optional
        The name of the column of scores, if the table has several columns of numbers.
    encoding : str
        The encoding of the file.

    Examples
    --------
    >>> import pathlib
    >>> _ = pathlib.Path("pairs.csv").write_text("a,b,9\\nb,c,5\\na,c,1\\na,z,3")
    >>> word_pairs(Vectors([[1, 0], [2, 1], [0, 1]], ["a", "b", "c"]), "pairs.csv")
    Score(value=1.0, covered=3, total=4)
    """  # noqa: D301
    from scipy.stats import rankdata

    words = _TestVocabulary(vectors, max_words, ignore_case)
    pairs = judgements.pairs(os.fspath(path), encoding, column)
    places = np.array([words.find(pair[:2]) for pair in pairs])
    covered = places.min(axis=1) >= 0
    first, second = (words.unit(places[covered, side]) for side in (0, 1))
    cosines = np.asarray((first * second).sum(axis=1))
    scores = np.array([score for _, _, score in pairs])[covered]
    a, b = (rankdata(values) - (len(values) + 1) / 2 for values in (cosines, scores))
    spread = math.sqrt((a @ a) * (b @ b))
    return Score(float(a @ b) / spread if spread else math.nan, len(scores), len(pairs))


def analogies(
    vectors: Vectors,
    path: FilePath,
    *,
    max_words: int | None = None,
    ignore_case: bool = True,
    method: str = "additive",
    encoding: str = "utf-8",
    n_jobs: int | None = None,
    progress: bool = False,
) -> Score:
    """Return the share of questions "a b c d" for which `Vectors.analogy` puts d first.

    Parameters
    ----------
    vectors, max_words, ignore_case, encoding
        As in `word_pairs`. `max_words` limits both the questions and the answers.
    path : path
        Four words on each line. A line such as ": capitals" starts a section.
    method : {"additive", "multiplicative"}
        As in `Vectors.analogy`.
    n_jobs, progress
        As in `vsm.nearest`.

    Examples
    --------
    >>> import pathlib
    >>> _ = pathlib.Path("questions.txt").write_text("man king woman queen")
    >>> rows = [[1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 1, 1], [1, 1, 0]]
    >>> analogies(Vectors(rows, ["man", "king", "woman", "queen", "couple"]), "questions.txt")
    Score(value=1.0, covered=1, total=1)
    """
    method = checks.choice("method", method, ANALOGY_METHODS)
    words = _TestVocabulary(vectors, max_words, ignore_case)
    questions = judgements.questions(os.fspath(path), encoding)
    places = np.array([words.find(question) for _, question in questions])
    covered = places.min(axis=1) >= 0
    right = np.zeros(len(questions), bool)
    context = Context.of(n_jobs, progress)
    right[covered] = _answers(words, places[covered, :3], method, context) == places[covered, 3]

    def score(part: list[int] | slice, sections: Mapping[str, Score]) -> Score:
        n = int(covered[part].sum())
        return Score(int(right[part].sum()) / n if n else math.nan, n, len(covered[part]), sections)

    sections = defaultdict(list)
    for i, (section, _) in enumerate(questions):
        sections[section].append(i)
    return score(slice(None), {name: score(part, {}) for name, part in sections.items()})


def retrieval(
    index: Index,
    folder: FilePath,
    *,
    k: int = 10,
    depth: int = 1000,
    split: str = "test",
    ignore_identical_ids: bool = True,
    n_jobs: int | None = None,
    progress: bool = False,
) -> dict[str, Score]:
    """Return the means of "ndcg", "map" and "recall" over the judged queries of a collection.

    As in trec_eval, nDCG is Σ grade / log2(rank + 1) over the first k hits, divided by the same
    sum for the ideal ranking. Average precision is the sum of the precisions at the relevant hits,
    divided by the number of relevant documents. Recall is the share of the relevant documents that
    are among the hits. A query with no hits scores 0, and is not counted as covered.

    Each query's first ``max(k, depth)`` hits are put in pytrec_eval's order before they are scored.
    That compares scores as float32, and among equal ones puts the name that sorts last first.

    Parameters
    ----------
    index : Index
        The collection's documents, named by their ids.
    folder : path
        A folder in the layout of the BEIR benchmark, with queries.jsonl and qrels/test.tsv.
    k : int
        The number of hits that count for nDCG.
    depth : int
        The number of hits that count for average precision and recall.
    split : str
        The name of the file in qrels.
    ignore_identical_ids : bool
        As in BEIR, leave out a hit whose name is the query's id, since it is the query itself,
        unless it is judged relevant. Pass False if queries and documents are numbered apart.
    n_jobs, progress
        As in `vsm.nearest`.

    Examples
    --------
    >>> from pathlib import Path
    >>> Path("qrels").mkdir()
    >>> _ = Path("qrels/test.tsv").write_text("query-id,corpus-id,score\\nq,b,1")
    >>> _ = Path("queries.jsonl").write_text('{"_id": "q", "text": "pie"}')
    >>> retrieval(Index.build(["pie", "plum pie"], names=["a", "b"]), ".")["map"].value
    0.5
    """  # noqa: D301
    index = checks.instance("index", index, Index)
    k, depth = checks.integer("k", k, 1), checks.integer("depth", depth, 1)
    skips_itself = checks.flag("ignore_identical_ids", ignore_identical_ids)
    queries = judgements.queries(os.fspath(folder), split)
    if {name for query in queries for name in query.grades}.isdisjoint(map(str, index.names)):
        raise ValueError("no judged document is in the index; name its documents by their _id")
    texts, size = [query.text for query in queries], max(k, depth)
    # As tokens, because a search refuses text that seems to have an operator, such as "rm -rf".
    asked = texts if index.tokenizer is None else [list(index.tokenizer(text)) for text in texts]
    found = index.search_many(asked, size + skips_itself, n_jobs=n_jobs, progress=progress)
    values, covered = [], 0
    for query, hits in zip(queries, found, strict=True):
        is_itself = skips_itself and query.grades.get(query.name, 0) <= 0
        ranked = _ranked(hits, query.name if is_itself else None, size)
        values.append(_measures(ranked, query.grades, k, depth))
        covered += bool(ranked)
    means = zip(("ndcg", "map", "recall"), np.mean(values, axis=0).tolist(), strict=True)
    return {name: Score(mean, covered, len(queries)) for name, mean in means}


def _ranked(hits: Iterable[tuple[Label, float]], skipped: str | None, size: int) -> list[str]:
    """Return the names of the first hits that are scored, in pytrec_eval's order."""
    kept = [(float(np.float32(score)), str(name)) for name, score in hits if str(name) != skipped]
    return [name for _, name in sorted(kept[:size], reverse=True)]


def _measures(run: list[str], judged: Mapping[str, int], k: int, depth: int) -> tuple[float, ...]:
    def gain(grades: list[int]) -> float:
        return sum(max(grade, 0) / math.log2(rank + 1) for rank, grade in enumerate(grades[:k], 1))

    found = [judged.get(name, 0) for name in run]
    relevant = sorted((grade for grade in judged.values() if grade > 0), reverse=True)
    if not relevant:
        return 0, 0, 0
    ranks = [rank for rank, grade in enumerate(found[:depth], 1) if grade > 0]
    precisions = sum(hits / rank for hits, rank in enumerate(ranks, 1))
    return gain(found) / gain(relevant), precisions / len(relevant), len(ranks) / len(relevant)


class _TestVocabulary:
    """The vectors that a test may use, and how its words are matched to them."""

    def __init__(self, vectors: Vectors, max_words: int | None, ignore_case: bool) -> None:
        labels = checks.instance("vectors", vectors, Vectors).labels
        size = None if max_words is None else checks.integer("max_words", max_words, 1)
        self._fold = str.casefold if checks.flag("ignore_case", ignore_case) else str
        self._places: dict[str, int] = {}
        keys = (self._key(str(label)) for label in labels[:size])
        # For each vector, the position of the first one whose word has the same key.
        self.firsts = np.array([self._places.setdefault(key, i) for i, key in enumerate(keys)], int)
        self._values = in_columns(vectors.values, used_columns(vectors.values))
        split = restore(vectors._provenance.tokenizer, None)
        self._stem = split if isinstance(split, Tokenizer) and split.stemmer else None

    def _key(self, word: str) -> str:
        # An accent may be stored as part of its letter or after it, and both spellings must match.
        return self._fold(unicodedata.normalize("NFC", word))

    def find(self, words: tuple[str, ...] | list[str]) -> list[int]:
        return [self._places.get(self._key(as_token(word, self._stem)), -1) for word in words]

    def unit(self, places: Integers) -> Array:
        rows: Array = unit(self._values[places, :])
        return rows


def _answers(
    words: _TestVocabulary, questions: Integers, method: str, context: Context
) -> Integers:
    """Return the best word for each row (a, b, c), other than those three."""
    answers = np.full(len(questions), -1)
    candidates = words.unit(np.arange(len(words.firsts)))

    def answer(batch: slice) -> None:
        # Questions share their words, so each word's cosines are computed once per batch.
        asked, rows = np.unique(questions[batch], return_inverse=True)
        product = words.unit(asked) @ candidates.T
        cosines = product if isinstance(product, np.ndarray) else product.toarray()
        spellings = [np.flatnonzero(words.firsts == word) for word in asked]
        for i, triple in enumerate(rows.reshape(-1, 3).tolist(), batch.start):
            a, b, c = (cosines[row] for row in triple)
            scores = b - a + c if method == "additive" else multiplicative(a, b, c)
            for row in triple:
                scores[spellings[row]] = -np.inf
            if scores[best := scores.argmax()] > -np.inf:
                answers[i] = words.firsts[best]

    with blas.threads(1):
        context.run(answer, parallel.spans(len(questions), _BATCH), "answering")
    return answers
