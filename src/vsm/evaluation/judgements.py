"""Reads evaluation sets: word pairs with scores, analogy questions, and judged queries."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from vsm._io import documents as _readers
from vsm._io import tables
from vsm._io import textfiles as _files
from vsm._io.columns import WantedColumns
from vsm._runtime.context import SERIAL

_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
# Matches a malformed or missing score, but not a column name. It tells bad rows from a header.
_BROKEN_SCORE = re.compile(
    r"[-+]?(nan|inf|infinity|n/?a|null|none|#.*|\W*)|(.*\s)?[-+]?\d[\d.,]*", re.I
)
# The shape of a row has an n for each number and a w for each word. In a row of a word pair, a
# number before the words is the score only if none follows them. Otherwise it is a row number.
_PAIR, _QUESTION = "n?ww+n+.*|nww|wnw", "wwww"
_EMPTY_CELL = re.compile(r"[\t;,|]$|(^|[\t;,|]) *[\t;,|].*\d$")  # a score, or a word before one
_ROUNDING = 0.051  # a mean may be written with only one decimal
_BEIR_HEADER = re.compile(r"query[\s_-]id.*corpus[\s_-]id|corpus[\s_-]id.*query[\s_-]id", re.I)


class JudgedQuery(NamedTuple):
    """A query, and how relevant each judged document is to it."""

    name: str
    text: str
    grades: dict[str, int]


def _lines(path: str, encoding: str) -> list[str]:
    return [line.replace("\xa0", " ") for line in _files.Decoder(encoding).lines(path)]


def _number(field: str) -> float | None:
    """Return the number in a field, if any. It may have a decimal comma or full-width digits."""
    text = unicodedata.normalize("NFKC", field).replace(",", ".").replace("−", "-")
    return float(text) if _NUMBER.fullmatch(text) else None


def _shape(fields: list[str]) -> str:
    return "".join("w" if _number(field) is None else "n" for field in fields)


def _table(lines: list[str], pattern: str) -> tuple[list[tables.Numbered], str]:
    """Return the rows other than comments, and the commonest shape that matches the pattern."""
    rows = tables.positional_rows(lines, lambda fields: bool(re.fullmatch(pattern, _shape(fields))))
    rows = [row for row in rows if not row[1][0].startswith("#")]
    shapes = Counter(_shape(fields) for _, fields in rows).most_common()
    return rows, next((shape for shape, _ in shapes if re.fullmatch(pattern, shape)), "")


def is_analogies(path: str, encoding: str) -> bool:
    """Say whether a file has four words on each line, rather than two words and a score."""
    return _table(_lines(path, encoding), f"{_QUESTION}|{_PAIR}")[1] == _QUESTION


def pairs(path: str, encoding: str, column: str | None) -> list[tuple[str, str, float]]:
    """Return the pairs of a table. Lines above the first pair are a title or a header."""
    lines = _lines(path, encoding)
    rows, shape = _table(lines, _PAIR)
    if not shape:
        raise ValueError(f"{path} has no lines of two words and a score")
    first, second = [i for i, kind in enumerate(shape) if kind == "w"][:2]
    scores = [i for i in range(first, len(shape)) if shape[i] == "n"] or [0]
    if re.fullmatch("n?wwn+", shape) and _has_ratings(rows, lines, second + 1, column):
        shape, scores = shape[: second + 2], scores[:1]
        rows = [(number, fields[: len(shape)]) for number, fields in rows]

    def fits(fields: list[str]) -> bool:
        return len(fields) == len(shape) and all(_number(fields[i]) is not None for i in scores)

    def is_broken(number: int, fields: list[str]) -> bool:
        """Say whether a row is a pair with a broken or missing score, rather than a heading."""
        if len(fields) == len(shape):
            return all(_BROKEN_SCORE.fullmatch(fields[i]) for i in scores)
        return len(fields) == len(shape) - 1 and bool(_EMPTY_CELL.search(lines[number - 1]))

    start = next(i for i, row in enumerate(rows) if fits(row[1]) or is_broken(*row))
    for number, fields in rows[start:]:
        if not fits(fields):
            raise ValueError(f"{path}, line {number}: expected two words and a score, not {fields}")
    header = [name.casefold() for name in rows[start - 1][1]] if start else []
    if column is not None:
        scores = [i for i in scores if header[i - len(shape) :][:1] == [column.strip().casefold()]]
    if len(scores) != 1:
        raise ValueError(
            f"{path} has {'no such column' if column else 'several columns'} of scores; "
            f"set column to the name of one (its header is {', '.join(header) or 'missing'})"
        )
    return [(row[first], row[second], _number(row[scores[0]]) or 0.0) for _, row in rows[start:]]


def _has_ratings(
    rows: list[tables.Numbered], lines: list[str], at: int, column: str | None
) -> bool:
    """Say whether the score in field `at` is a mean, and the rest of each row its ratings.

    That is so if the rows have different numbers of ratings, or if the arithmetic says so.
    """
    pairs = [row for row in rows if re.fullmatch(f".{{{at}}}n+", _shape(row[1]))]
    header = next((fields for number, fields in reversed(rows) if number < pairs[0][0]), [])
    name = header[at].casefold() if at < len(header) else None
    if column is not None and name != column.strip().casefold():
        return False
    # Empty cells were dropped, so after a missing word or mean a rating would become the score.
    for number, fields in rows:
        cells = re.split(r"[\t,;|]", lines[number - 1].strip())[: at + 1]
        if number >= pairs[0][0] and len(fields) > at and not all(map(str.strip, cells)):
            return False
    numbers = [[_number(field) or 0.0 for field in fields[at:]] for _, fields in pairs]
    sizes = set(map(len, numbers))
    if max(sizes) > 2 and all(abs(m - fmean(rest or [m])) <= _ROUNDING for m, *rest in numbers):
        return True
    # A decimal comma in a file of commas also makes some rows longer than others.
    is_comma = sizes == {1, 2} and all(re.search(r",\d+$", lines[n - 1]) for n, _ in pairs)
    return len(sizes) > 1 and not is_comma and (column is not None or len(header) < at + max(sizes))


def questions(path: str, encoding: str) -> list[tuple[str, list[str]]]:
    """Return each question's section and words. A line such as ": capitals" starts a section."""
    rows, shape = _table(_lines(path, encoding), _QUESTION)
    if not shape:
        raise ValueError(f"{path} has no lines of four words")
    result: list[tuple[str, list[str]]] = []
    section = ""
    for number, fields in rows:
        if fields[0].startswith(":"):
            section = " ".join(fields).lstrip(": ")
        elif len(fields) == 4:
            result.append((section, fields))
        elif result or section:
            raise ValueError(f"{path}, line {number}: expected four words, not {fields}")
    return result


def queries(folder: str, split: str) -> list[JudgedQuery]:
    """Return the judged queries of a collection in BEIR's layout."""
    source = _existing(folder, "queries", (".jsonl", ".tsv"))
    if source.endswith(".tsv"):  # as MS MARCO has them
        files = _readers.Files(source, header=False, name_column=1, column=2)
    else:
        files = _readers.Files(source, name_column="_id")
    texts = {query.name: query.text for query in files.documents(SERIAL)}
    path = _existing(os.path.join(folder, "qrels"), split, (".tsv", ".txt", ".qrels", ".trec", ""))
    judged: dict[str, JudgedQuery] = {}
    for number, fields in _judgements(path, texts):
        query, document, grade = map(str.strip, fields)
        if query not in texts:
            raise ValueError(f"{path}, line {number}: {source} has no query {query!r}")
        if (whole := _number(grade)) is None or not whole.is_integer():
            raise ValueError(f"{path}, line {number}: the score {grade!r} is not a whole number")
        grades = judged.setdefault(query, JudgedQuery(query, texts[query], {})).grades
        if grades.setdefault(document, int(whole)) != whole:
            raise ValueError(f"{path}, line {number}: {document!r} has two grades for {query!r}")
    if not judged:
        raise ValueError(f"{path} holds no judgements")
    return list(judged.values())


def _existing(folder: str, name: str, suffixes: tuple[str, ...]) -> str:
    """Return the path with the first suffix for which there is a file, or else the first."""
    paths = [os.path.join(folder, name + suffix) for suffix in suffixes]
    return next(filter(os.path.isfile, paths), paths[0])


def _judgements(path: str, known: Container[str | None]) -> Iterator[tuple[int, Sequence[str]]]:
    """Yield the line number, and the query, document and grade, of each judgement.

    A file has BEIR's header, or those three fields in order, or TREC's four. The second of TREC's
    fields is not used.
    """
    lines = _lines(path, "utf-8")
    if any(_BEIR_HEADER.search(line) for line in lines[:200]):
        columns = WantedColumns(("query-id", "corpus-id", "score"))
        rows = tables.read_csv(path, iter(lines), columns, tables.Dialect()).rows(path, columns)
        yield from ((row[0], row[3]) for row in rows if row)
        return

    def is_judgement(fields: list[str]) -> bool:
        return len(fields) in (3, 4) and _number(fields[-1]) is not None

    width = 0  # the number of fields in the first judgement
    for number, fields in tables.positional_rows(lines, is_judgement):
        spaced = lines[number - 1].split()  # TREC's files may mix tabs and spaces
        if fields[0] not in known or not is_judgement(fields):
            fields = spaced if is_judgement(spaced) else fields
        if fields[0].startswith("#") or not (width or fields[0] in known or is_judgement(fields)):
            continue  # a comment, a title or a header
        width = width or len(fields)
        if len(fields) != width or width not in (3, 4):
            raise ValueError(
                f"{path}, line {number}: expected a query, a document and a grade, in as many "
                f"fields on every line, not {fields}"
            )
        yield number, (fields[0], *fields[-2:])
