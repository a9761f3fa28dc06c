"""Reads CoNLL-U, the format of Universal Dependencies: a word on each line, with its annotation."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, takewhile

from vsm.text.tables import Fields, Row, WantedColumns, lookup, spelling

TAG = "\t"  # stands between the columns of a word, because no column can contain it

_COLUMNS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_UNSPECIFIED = "_"
# The ids of a multiword token such as "1-2 du", and of an empty node such as "2.1".
_NOT_A_WORD = re.compile(r"[0-9]+[-.][0-9]+")


def rows(path: str, lines: Iterable[str], columns: WantedColumns, fields: Fields) -> Iterator[Row]:
    """Yield a row for each sentence, whose texts are its words.

    Its name and metadata come from its comments. Without a column of names, its name is its
    sent_id, if it has one.
    """
    columns = columns.or_default("form")
    inherited: dict[str, str] = {}
    for line, comments, sentence in _sentences(path, lines, columns.text):
        if any(key.split(" ")[0] == "newdoc" for key in comments):
            inherited = _of_the_document(comments)
        inherited |= {key: value for key, value in comments.items() if key.startswith("newpar")}
        comments = inherited | comments
        at = f"{path}, line {line}"
        values = [fields.get(comments, column, path, at) or None for column in columns.metadata]
        yield line, lookup(comments, columns.name or "sent_id", at, None), values, sentence


def _of_the_document(comments: dict[str, str]) -> dict[str, str]:
    """Return those comments of a document's first sentence that hold for all of its sentences."""
    above = takewhile(lambda key: not key.startswith(("newpar", "sent_id", "text")), comments)
    marked = (key for key in comments if key.startswith(("newdoc", "meta::")))
    return {key: comments[key] for key in (*above, *marked)}


def _sentences(
    path: str, lines: Iterable[str], wanted: tuple[str, ...]
) -> Iterator[tuple[int, dict[str, str], list[str]]]:
    """Yield each sentence's first line, its comments of the form key = value, and its words."""
    header, names = _COLUMNS, list[str]()  # `names` is `wanted` as the header spells it
    unfilled: list[str] = []  # the wanted columns that every word so far has left unspecified
    start, comments, words = 0, dict[str, str](), list[str]()
    for number, line in enumerate(chain(lines, [""]), 1):
        # A comment or a first word also ends a sentence, as where files were joined by cat.
        is_first = header[0] == "id" and line.startswith(("1\t", "1-"))
        if words and (is_first or line.startswith("#") or not line.strip()):
            yield start, comments, words
            start, comments, words = 0, {}, []
        if not line.strip():
            continue
        start = start or number
        if line.startswith("#"):
            key, _, value = map(str.strip, line[1:].partition("="))
            comments[key] = value
            if key == "global.columns" and value:  # CoNLL-U Plus names its own columns
                header, names = value.lower().split(), []
            continue
        if not names:
            names = unfilled = [spelling(path, name, header) for name in wanted]
            positions = list(map(header.index, names))
            form = header.index("form") if "form" in header and "lemma" in names else None
        cells = line.split("\t")
        if len(cells) < len(header) or "".join(cells[len(header) :]).strip():
            raise ValueError(
                f"{path}, line {number}: a word in CoNLL-U has {len(header)} columns with tabs "
                f"between them, but this line has {len(cells)}"
            )
        if header[0] == "id" and not cells[0].isdecimal():
            if _NOT_A_WORD.fullmatch(cells[0]):
                continue
            raise ValueError(f"{path}, line {number}: {cells[0]!r:.40} is not the id of a word")
        values = [cells[i] for i in positions]
        if unfilled:
            unfilled = [n for n in unfilled if values[names.index(n)] == _UNSPECIFIED]
        if form is not None and values[lemma := names.index("lemma")] == _UNSPECIFIED:
            values[lemma] = cells[form]
        words.append(TAG.join(values))
    if unfilled:
        raise ValueError(f"{path} has no {unfilled[0]}: that column is _ throughout")


def text_of(words: Iterable[str]) -> str:
    """Return a sentence as prose, for showing and for the commands that take texts."""
    return " ".join(map(_written, words))


@lru_cache(1 << 14)
def _written(word: str) -> str:
    head = word.partition(TAG)[0]
    # A tag after a punctuation mark would be read as a word.
    return word.replace(TAG, "_") if any(map(str.isalnum, head)) else head
