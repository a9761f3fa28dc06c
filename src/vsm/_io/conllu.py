"""Reads CoNLL-U, the format of Universal Dependencies: a word on each line, with its annotation."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from vsm._io.columns import Columns, Fields, Row, place

TAG = "\t"  # stands between the columns of a word, because no column can contain it

_COLUMNS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_UNSPECIFIED = "_"
# The ids of a multiword token such as "1-2 du", and of an empty node such as "2.1".
_NOT_A_WORD = re.compile(r"[0-9]+[-.][0-9]+")
# The first word of a sentence: ten columns, with an id of 1 and a number or _ for its head.
_FIRST_WORD = rb"(1|1-\d+|0\.1)(\t[^\t\n]+){5}\t(\d+|_)(\t[^\t\n]+){3}\t*(\n|$)"
_START = re.compile(rb"(#.*\n|[ \t]*\n)*(# *global\.columns *=|%b)" % _FIRST_WORD)
_HEAD = 20_000  # the bytes within which the first word must be


def starts(text: bytes) -> bool:
    """Say whether this is how a CoNLL-U file starts."""
    head = text[:_HEAD]
    return (b"\t" in head or b"global.columns" in head) and bool(_START.match(head))


def rows(path: str, lines: Iterable[str], columns: Columns, fields: Fields) -> Iterator[Row]:
    """Yield a row for each sentence, whose texts are its words.

    Its name and metadata come from its comments. Without a column of names, its name is its
    sent_id, if it has one.
    """
    columns = columns.or_default("form")
    words, inherited = _Words(path, columns.text), dict[str, str]()
    for line, comments, sentence in _sentences(path, lines, words):
        if any(key.split(" ")[0] == "newdoc" for key in comments):
            inherited = _of_the_document(comments)
        inherited |= {key: value for key, value in comments.items() if key.startswith("newpar")}
        comments = inherited | comments
        at = f"{path}, line {line}"
        values = [fields.get(comments, column, path, at) or None for column in columns.metadata]
        name = comments.get("sent_id") or None
        if columns.name is not None:
            name = list(comments.values())[place(at, columns.name, list(comments))]
        yield line, name, values, sentence
    words.check_annotated()


def _of_the_document(comments: dict[str, str]) -> dict[str, str]:
    """Return those comments of a document's first sentence that hold for all of its sentences."""
    keys = list(comments)
    own = next(
        (i for i, key in enumerate(keys) if key.startswith(("newpar", "sent_id", "text"))), None
    )
    return {
        key: comments[key]
        for i, key in enumerate(keys)
        if key.startswith(("newdoc", "meta::")) or own is None or i < own
    }


def _sentences(
    path: str, lines: Iterable[str], words: "_Words"
) -> Iterator[tuple[int, dict[str, str], list[str]]]:
    """Yield each sentence's first line, its comments of the form key = value, and its words."""
    start, comments, sentence = 0, dict[str, str](), list[str]()
    for number, line in enumerate(lines, 1):
        is_comment = line.startswith("#")
        # A comment or a first word also ends a sentence, as where files were joined by cat.
        if sentence and (is_comment or not line.strip() or words.is_first(line)):
            yield start, comments, sentence
            start, comments, sentence = 0, {}, []
        if is_comment:
            key, _, value = map(str.strip, line[1:].partition("="))
            comments[key] = value
            if key == "global.columns":
                words.set_header(value.lower().split())
        elif not line.strip():
            continue
        elif (word := words.of(line, number)) is not None:
            sentence.append(word)
        start = start or number
    if sentence:
        yield start, comments, sentence


class _Words:
    """Takes the wanted columns from the lines of words."""

    def __init__(self, path: str, wanted: tuple[str, ...]) -> None:
        self._path, self._wanted = path, wanted
        self._unfilled: set[int] | None = None  # the wanted columns that no word has filled yet
        self.set_header(_COLUMNS)

    def set_header(self, header: list[str]) -> None:
        """Name the columns, as a CoNLL-U Plus file does in its first line."""
        self._header, self._places = header, list[int]()
        self._has_ids = header[:1] == ["id"]
        self._lemma, self._form = (
            header.index(name) if {"lemma", "form"} <= set(header) else -1
            for name in ("lemma", "form")
        )

    def is_first(self, line: str) -> bool:
        """Say whether a line can only be the first of its sentence."""
        return self._has_ids and line.startswith(("1\t", "1-"))

    def of(self, line: str, number: int) -> str | None:
        """Return a line's wanted columns joined by TAG, or None if it is not a syntactic word."""
        if not self._places:
            self._places = [place(self._path, name, self._header) for name in self._wanted]
            self._unfilled = set(self._places) if self._unfilled is None else self._unfilled
        cells, width = line.split("\t"), len(self._header)
        if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
            raise ValueError(
                f"{self._path}, line {number}: a word in CoNLL-U has {width} columns with tabs "
                f"between them, but this line has {len(cells)}"
            )
        if self._has_ids and not cells[0].isdecimal():
            if _NOT_A_WORD.fullmatch(cells[0]):
                return None
            raise ValueError(
                f"{self._path}, line {number}: {cells[0]!r:.40} is not the id of a word in CoNLL-U"
            )
        if self._unfilled:
            self._unfilled = {i for i in self._unfilled if cells[i] == _UNSPECIFIED}
        if self._lemma >= 0 and cells[self._lemma] == _UNSPECIFIED:
            cells[self._lemma] = cells[self._form]
        return TAG.join([cells[i] for i in self._places])

    def check_annotated(self) -> None:
        """Refuse a column that was left unspecified for every word."""
        for i in self._unfilled or ():
            raise ValueError(f"{self._path} has no {self._header[i]}: that column is _ throughout")


def text_of(words: Iterable[str]) -> str:
    """Return a sentence as prose, for showing and for the commands that take texts."""
    return " ".join(map(_written, words))


@lru_cache(1 << 14)
def _written(word: str) -> str:
    head = word.partition(TAG)[0]
    # A tag after a punctuation mark would be read as a word.
    return word.replace(TAG, "_") if any(map(str.isalnum, head)) else head
