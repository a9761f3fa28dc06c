"""How well a model agrees with people's judgements of words and of search results."""

import math
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from statistics import fmean
from typing import Any

import numpy as np

from vsm._support import checks, parallel
from vsm._support.parallel import SERIAL, Context
from vsm._support.types import FilePath, Integers
from vsm.search.index import Index
from vsm.text import files as _files
from vsm.text import streams, tables
from vsm.text.tokenizer import Tokenizer, as_token, restore
from vsm.vectors.items import in_columns, unit, used_columns
from vsm.vectors.labelled import ANALOGY_METHODS, Vectors, multiplicative

__all__ = ["Score", "analogies", "retrieval", "word_pairs"]

_BATCH = 128  # the analogy questions in one task
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
# Matches a malformed or missing score, but not a column name. It tells bad rows from a header.
_BROKEN_SCORE = re.compile(
    r"[-+]?(nan|inf|infinity|n/?a|null|none|#.*|\W*)|(.*\s)?[-+]?\d[\d.,]*", re.I
)
# The shape of a row has an n for each number and a w for each word. In a row of a word pair, a
# number before the words is the score only if none follows them. Otherwise it is a row number.
_PAIR, _QUESTION, _JUDGEMENT = "n?ww+n+.*|nww|wnw", "wwww", ".{2,3}n"
_EMPTY_CELL = re.compile(r"[\t;,|]$|(^|[\t;,|]) *[\t;,|].*\d$")  # a score, or a word before one
_ROUNDING = 0.051  # a mean may be written with only one decimal
_BEIR_COLUMNS = ("query-id", "corpus-id", "score")

_Row = tuple[int, str, list[str]]  # a line's number, its text, and its fields that are not empty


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
    pairs = _read_pairs(os.fspath(path), encoding, column)
    found = [(words.find([a, b]), score) for a, b, score in pairs]
    cosines = [words.vectors.similarity(*pair) for pair, _ in found if -1 not in pair]
    scores = [score for pair, score in found if -1 not in pair]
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
    questions = _read_questions(os.fspath(path), encoding)
    places = np.array([words.find(question) for _, question in questions])
    covered = places.min(axis=1) >= 0
    right = np.zeros(len(questions), bool)
    asked, context = places[covered], Context.of(n_jobs, progress)
    batches = [asked[batch, :3] for batch in parallel.spans(len(asked), _BATCH)]
    units = unit(in_columns(words.vectors.values, used_columns(words.vectors.values)))
    with parallel.blas_threads(1):
        answers = context.map(partial(_answers, units, words.firsts, method), batches, "answering")
        right[covered] = np.fromiter(chain.from_iterable(answers), int) == asked[:, 3]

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
    texts, judged = _read_queries(os.fspath(folder), split)
    if {name for grades in judged.values() for name in grades}.isdisjoint(map(str, index.names)):
        raise ValueError("no judged document is in the index; name its documents by their _id")
    size = max(k, depth)
    # As tokens, because a search refuses text that seems to have an operator, such as "rm -rf".
    asked = texts if index.tokenizer is None else [list(index.tokenizer(text)) for text in texts]
    found = index.search_many(asked, size + skips_itself, n_jobs=n_jobs, progress=progress)
    values, covered = [], 0
    for (query, grades), hits in zip(judged.items(), found, strict=True):
        skipped = query if skips_itself and grades.get(query, 0) <= 0 else None
        kept = [(np.float32(score), str(name)) for name, score in hits if str(name) != skipped]
        ranked = [name for _, name in sorted(kept[:size], reverse=True)]  # pytrec_eval's order
        values.append(_measures(ranked, grades, k, depth))
        covered += bool(ranked)
    means = zip(("ndcg", "map", "recall"), np.mean(values, axis=0).tolist(), strict=True)
    return {name: Score(mean, covered, len(judged)) for name, mean in means}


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
        self.vectors = Vectors(vectors.values[:size])  # labelled by their positions
        split = restore(vectors._provenance.tokenizer, None)
        self._stem = split if isinstance(split, Tokenizer) and split.stemmer else None

    def _key(self, word: str) -> str:
        # An accent may be stored as part of its letter or after it, and both spellings must match.
        return self._fold(unicodedata.normalize("NFC", word))

    def find(self, words: Sequence[str]) -> list[int]:
        """Return each word's position, or -1 if it has no vector."""
        return [self._places.get(self._key(as_token(word, self._stem)), -1) for word in words]


def _answers(units: Any, firsts: Integers, method: str, questions: Integers) -> list[int]:
    """Return the best word for each row (a, b, c) that is no spelling of those three, or -1."""
    # Questions share their words, so each word's cosines are computed once.
    asked, rows = np.unique(questions, return_inverse=True)
    product, answers = units[asked, :] @ units.T, []
    cosines = product if isinstance(product, np.ndarray) else product.toarray()
    for question, triple in zip(questions, rows.reshape(-1, 3), strict=True):
        a, b, c = cosines[triple]
        scores = b - a + c if method == "additive" else multiplicative(a, b, c)
        scores[np.isin(firsts, question)] = -np.inf
        answers.append(firsts[scores.argmax()] if scores.max() > -np.inf else -1)
    return answers


def _number(field: str) -> float | None:
    """Return the number in a field, if any. It may have a decimal comma or full-width digits."""
    text = unicodedata.normalize("NFKC", field).replace(",", ".").replace("−", "-")
    return float(text) if _NUMBER.fullmatch(text) else None


def _shape(fields: list[str]) -> str:
    return "".join("w" if _number(field) is None else "n" for field in fields)


def _table(path: str, encoding: str, pattern: str) -> tuple[list[_Row], str]:
    """Return the rows other than comments, and the commonest shape that matches the pattern."""
    lines = [line.replace("\xa0", " ") for line in streams.Decoder(encoding).lines(path)]
    split = tables.positional_rows(lines, lambda row: bool(re.fullmatch(pattern, _shape(row))))
    rows = [(n, lines[n - 1], fields) for n, fields in split if not fields[0].startswith("#")]
    shapes = Counter(_shape(fields) for _, _, fields in rows).most_common()
    return rows, next((shape for shape, _ in shapes if re.fullmatch(pattern, shape)), "")


def is_analogies(path: str, encoding: str) -> bool:
    """Say whether a file has four words on each line, rather than two words and a score."""
    return _table(path, encoding, f"{_QUESTION}|{_PAIR}")[1] == _QUESTION


def _read_pairs(path: str, encoding: str, column: str | None) -> list[tuple[str, str, float]]:
    """Return the pairs of a table. Lines above the first pair are a title or a header."""
    rows, shape = _table(path, encoding, _PAIR)
    if not shape:
        raise ValueError(f"{path} has no lines of two words and a score")
    first, second = [i for i, kind in enumerate(shape) if kind == "w"][:2]
    scores = [i for i in range(first, len(shape)) if shape[i] == "n"] or [0]

    def is_pair(line: str, fields: list[str]) -> bool:
        """Tell a pair from a heading, even if its score is broken or a cell is empty."""
        if len(fields) <= max(second, scores[0]):
            return len(fields) > 1 and bool(_EMPTY_CELL.search(line))
        score = fields[scores[0]]
        is_broken = len(fields) == len(shape) and _BROKEN_SCORE.fullmatch(score)
        return bool(is_broken) or _number(score) is not None

    start = next(i for i, (_, line, fields) in enumerate(rows) if is_pair(line, fields))
    header, rows = [name.casefold() for name in rows[start - 1][2]] if start else [], rows[start:]
    at, wanted = second + 1, column and column.strip().casefold()
    may_be_mean = scores[0] == at and (not wanted or header[at : at + 1] == [wanted])
    is_mean = may_be_mean and _has_ratings(rows, at, [] if wanted else header)
    if wanted and not is_mean:  # From the right, since a header may not name the row numbers.
        scores = [i for i in scores if header[i - len(shape) :][:1] == [wanted]]
    for number, _, fields in rows:
        is_whole = len(fields) > at if is_mean else len(fields) == len(shape)
        if not is_whole or any(_number(fields[i]) is None for i in scores[:1]):
            raise ValueError(f"{path}, line {number}: expected two words and a score, not {fields}")
    if len(scores) != 1 and not is_mean:
        raise ValueError(
            f"{path} has {'no such column' if column else 'several columns'} of scores; "
            f"set column to the name of one (its header is {', '.join(header) or 'missing'})"
        )
    return [(row[first], row[second], _number(row[scores[0]]) or 0.0) for _, _, row in rows]


def _has_ratings(rows: list[_Row], at: int, header: list[str]) -> bool:
    """Say whether the score in field `at` is a mean, and the rest of each row its ratings.

    That is so if the arithmetic says so, or if the rows differ in length and the header does not
    name every column.
    """
    # Empty cells were dropped, so after a missing word or mean a rating would become the score.
    cells = (cell for _, line, _ in rows for cell in re.split(r"[\t,;|]", line.strip())[: at + 1])
    if not all(map(str.strip, cells)) or any("w" in _shape(row[at:]) for _, _, row in rows):
        return False
    numbers = [[_number(field) or 0.0 for field in row[at:]] for _, _, row in rows if row[at:]]
    sizes = set(map(len, numbers))
    if sizes - {1, 2} and all(abs(m - fmean(rest or [m])) <= _ROUNDING for m, *rest in numbers):
        return True
    # A decimal comma in a file of commas also makes some rows longer than others.
    is_comma = sizes == {1, 2} and all(re.search(r",\d+$", line) for _, line, _ in rows)
    return len(sizes) > 1 and not is_comma and len(header) < at + max(sizes)


def _read_questions(path: str, encoding: str) -> list[tuple[str, list[str]]]:
    """Return each question's section and words. A line such as ": capitals" starts a section."""
    rows, shape = _table(path, encoding, _QUESTION)
    if not shape:
        raise ValueError(f"{path} has no lines of four words")
    questions, section = [], ""
    for number, _, fields in rows:
        if fields[0].startswith(":"):
            section = " ".join(fields).lstrip(": ")
        elif len(fields) == 4:
            questions.append((section, fields))
        elif questions or section:
            raise ValueError(f"{path}, line {number}: expected four words, not {fields}")
    return questions


def _read_queries(folder: str, split: str) -> tuple[list[str], dict[str, dict[str, int]]]:
    """Return the texts of the judged queries in BEIR's layout, and grades[query][document].

    A judgement has the columns that BEIR's header names, or else those three in order, or TREC's
    four, of which the second is not used.
    """
    source = _existing(folder, "queries", (".jsonl", ".tsv"))
    if source.endswith(".tsv"):  # as MS MARCO has them
        files = _files.Files(source, header=False, name_column=1, column=2)
    else:
        files = _files.Files(source, name_column="_id")
    texts = {query.name: query.text for query in files.documents(SERIAL)}
    path = _existing(os.path.join(folder, "qrels"), split, (".tsv", ".txt", ".qrels", ".trec", ""))
    judged: dict[str, dict[str, int]] = defaultdict(dict)
    places, width = [0, -2, -1], 0
    for number, line, cells in _table(path, "utf-8", _JUDGEMENT)[0]:
        # TREC's files may mix tabs and spaces.
        is_spaced = re.fullmatch(r"(\S+\s+){3}-?\d+", line.strip()) and cells[0] not in texts
        fields = line.split() if is_spaced else cells
        if not width and fields[0] not in texts and not re.fullmatch(_JUDGEMENT, _shape(fields)):
            names = [re.sub(r"[\s_]", "-", name.casefold()) for name in fields]
            if set(_BEIR_COLUMNS) <= set(names):
                places, width = [names.index(name) for name in _BEIR_COLUMNS], len(names)
            continue  # a title or a header
        width = width or (4 if len(fields) > 3 else 3)
        grade = _number(fields[places[2]]) if len(fields) == width else None
        if grade is None or not grade.is_integer():
            raise ValueError(
                f"{path}, line {number}: expected a query, a document and a whole number, in "
                f"{width} fields, not {fields}"
            )
        query, document = fields[places[0]], fields[places[1]]
        if query not in texts:
            raise ValueError(f"{path}, line {number}: {source} has no query {query!r}")
        if judged[query].setdefault(document, int(grade)) != grade:
            raise ValueError(f"{path}, line {number}: {document!r} has two grades for {query!r}")
    if not judged:
        raise ValueError(f"{path} holds no judgements")
    return [texts[query] for query in judged], judged


def _existing(folder: str, name: str, suffixes: tuple[str, ...]) -> str:
    """Return the path with the first suffix for which there is a file, or else the first."""
    paths = [os.path.join(folder, name + suffix) for suffix in suffixes]
    return next(filter(os.path.isfile, paths), paths[0])
