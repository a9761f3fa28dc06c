"""Concordances: the occurrences of a word, each in its original context.

The occurrences are found among token ids, so they are exactly the tokens that counting sees. Only
the texts that are shown are then traced back to their characters.
"""

import fnmatch
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, groupby
from typing import NamedTuple, TypeAlias

import numpy as np

from vsm._support import checks
from vsm._support.display import Rows
from vsm._support.labels import Labels, UnknownLabel
from vsm._support.types import Array, Integers, Label, Splitter
from vsm.text import reading
from vsm.text.corpus import Corpus
from vsm.text.tokenizer import Tokenizer, resolve, token_spans

_Span: TypeAlias = tuple[int, int]

# The units that a tokenizer function may treat one by one: words and marks, or what spaces divide.
_UNITS = re.compile(r"\w+(?:['’]\w+)*|\S"), re.compile(r"\S+")
# Punctuation that a phrase may be typed with. Any other sign in a query is likely meant to count.
_PROSE = re.compile(r"""(?<=\S)[-‐–—/](?=\w)|(?<=\S)[.,;:…，。、]|["'“”‘’«»]""")


class Line(NamedTuple):
    """One occurrence. ``left + word + right`` is a stretch of the document named `name`."""

    name: Label
    left: str
    word: str
    right: str


def concordance(
    texts: Iterable[str],
    word: str | Sequence[str],
    *,
    near: str | Sequence[str] | None = None,
    window: int = 5,
    sort: str | None = None,
    tokenizer: Splitter | None = None,
    names: Iterable[Label] | None = None,
    limit: int | None = 20,
    n_jobs: int | None = None,
) -> Rows[Line]:
    """List the occurrences of a word or phrase, with the original text on each side.

    Parameters
    ----------
    texts : iterable of str
        One string per document.
    word : str or sequence of str
        A token of these texts, or else text that is tokenized as they are. Several tokens match
        where they follow each other. Within a token, ``*`` stands for any characters and ``?``
        for one; with a stemmer, the token is a stem. A word that never occurs is a KeyError.
    near : str or sequence of str, optional
        Keep only the occurrences that have this word or phrase at most `window` tokens away.
    window : int
        How many tokens to show on each side, and how far away `near` may be.
    sort : {"left", "right"}, optional
        Order the lines alphabetically by the tokens shown on that side, nearest first, without
        regard to case or punctuation. By default, and among ties, they are in the texts' order.
    tokenizer, names, n_jobs
        As in `Corpus.from_texts`. By default, documents are named by their positions.
    limit : int or None
        The most lines to return, after sorting. None returns all.

    Returns
    -------
    list of (name, left, word, right)
        Named tuples, in which ``left + word + right`` is a stretch of the text as it was written.
        The list prints as a table, and has ``to_pandas()``.

    Examples
    --------
    >>> lines = concordance(["Call me Ishmael.", "They call it a whale, or a fish."], "call")
    >>> lines
    name  left  word  right
       0        Call  me Ishmael.
       1  They  call  it a whale, or a
    [2 occurrences]
    >>> lines[0].right
    ' me Ishmael.'
    """
    window = checks.integer("window", window, 0, 2**31)
    limit = None if limit is None else checks.integer("limit", limit, 0)
    sort = None if sort is None else checks.choice("sort", sort, ("left", "right"))
    if isinstance(texts, Corpus):
        raise TypeError("a Corpus keeps no text; pass its texts, with tokenizer=corpus.tokenizer")
    tokenizer = resolve(tokenizer)
    queries = [_query_text("word", word)]
    queries += [] if near is None else [_query_text("near", near)]
    texts = list(reading.iterate(texts, "texts", "[text]"))
    try:
        corpus = Corpus.from_texts(texts, tokenizer=tokenizer, names=names, n_jobs=n_jobs)
    except ValueError:
        if texts and not any(reading.split(iter(texts), tokenizer)):  # They hold no word at all.
            raise UnknownLabel(queries[0], Labels([])) from None
        raise

    ids, *nearby = (_ids(query, corpus.vocabulary, tokenizer) for query in queries)
    hits = _find(corpus, ids)
    if nearby:
        hits = hits[_near(corpus, hits, len(ids), nearby[0], window)]
    if sort is not None:
        hits = hits[_order(corpus, hits, len(ids), sort, window)]
    shown, line_at = np.sort(hits[:limit]), {}
    placed = zip(_documents(corpus, shown).tolist(), shown.tolist(), strict=True)
    for document, group in groupby(placed, lambda hit: hit[0]):
        text, (start, stop) = texts[document], corpus.offsets[document : document + 2].tolist()
        spans = _spans(text, tokenizer, stop - start)
        name = document if corpus.names is None else corpus.names[document]
        for _, hit in group:
            line_at[hit] = Line(name, *_around(text, spans, hit - start, len(ids), window))
    lines = [line_at[hit] for hit in hits[:limit].tolist()]

    total = f"{len(hits):,} occurrence{'s' * (len(hits) != 1)}"
    caption = total if len(lines) == len(hits) else f"{len(lines):,} of {total}"
    align = "<" if corpus.names and isinstance(corpus.names[0], str) else ">"
    return Rows(lines, Line._fields, caption, align + ">^<")


def _query_text(what: str, words: str | Sequence[str]) -> str:
    if isinstance(words, list | tuple):
        words = " ".join(checks.instance(f"each part of {what}", part, str) for part in words)
    return checks.instance(what, words, str)


def _tokens(text: str, tokenizer: Splitter) -> list[str]:
    return next(reading.split(iter([text]), tokenizer))


def _ids(query: str, words: Labels, tokenizer: Splitter) -> list[list[int]]:
    """Return, for each token of a query, the ids of the words that match it."""
    if query in words:  # A token is taken as it is, because stemming a stem can change it again.
        return [[words.index(query)]]
    ids = []
    for is_pattern, parts in groupby(query.split(), lambda part: "*" in part or "?" in part):
        if is_pattern:
            ids += [_matching(pattern, words, tokenizer) for pattern in parts]
            continue
        tokens = _tokens(text := " ".join(parts), tokenizer)
        kept = "".join(tokens) + "_"
        for sign in unicodedata.normalize("NFKC", _PROSE.sub("", text)):
            if tokens and unicodedata.category(sign)[0] in "PS" and sign not in kept:
                raise ValueError(
                    f"the tokenizer drops the {sign!r} of {query!r}, so it cannot be searched for; "
                    "the only wildcards are * and ?"
                )
        if len(tokens) == 1 and tokens[0] not in words:
            raise UnknownLabel(text, words)
        ids += [[words.index(token)] for token in tokens]
    if not ids:
        raise ValueError(
            f"{query!r} is never counted: the tokenizer gives no token for it, "
            "as for a stop word or a punctuation mark"
        )
    return ids


def _matching(pattern: str, words: Labels, tokenizer: Splitter) -> list[int]:
    """Return the ids of the words that match, in any letter case if the tokenizer ignores it."""
    ignores_case = _tokens("Qx", tokenizer) == _tokens("qx", tokenizer)

    def spelling(text: str) -> str:
        return unicodedata.normalize("NFC", text).replace("’", "'")

    expression = fnmatch.translate(spelling(pattern).replace("[", "[[]"))
    matches = re.compile(expression, re.IGNORECASE if ignores_case else 0).match
    if ids := [i for i, word in enumerate(words) if matches(spelling(word))]:
        return ids
    raise UnknownLabel(pattern, words)


def _find(corpus: Corpus, ids: list[list[int]]) -> Integers:
    """Return the positions in the corpus's ids where a run of these tokens starts."""
    starts = np.flatnonzero(np.isin(corpus.ids, ids[0]))
    starts = starts[starts + len(ids) <= corpus.offsets[_documents(corpus, starts) + 1]]
    for distance in range(1, len(ids)):
        starts = starts[np.isin(corpus.ids[starts + distance], ids[distance])]
    return starts


def _documents(corpus: Corpus, positions: Integers) -> Integers:
    return np.searchsorted(corpus.offsets, positions, "right") - 1


def _near(corpus: Corpus, hits: Integers, length: int, ids: list[list[int]], window: int) -> Array:
    """Mark the hits that have a run of `ids` within the window, and not overlapping them."""
    others, documents = _find(corpus, ids), _documents(corpus, hits)

    def any_starts(low: Integers, high: Integers) -> Array:
        """Say whether such a run starts in [low, high), within the hit's document."""
        bounds = np.clip([low, high], corpus.offsets[documents], corpus.offsets[documents + 1])
        return np.asarray(np.less(*np.searchsorted(others, bounds)))

    before, after = hits - len(ids) + 1, hits + length
    return any_starts(before - window, before) | any_starts(after, after + window)


def _order(corpus: Corpus, hits: Integers, length: int, side: str, window: int) -> Integers:
    """Return the order of the hits by the tokens on one side, nearest first."""
    distances = np.arange(1, min(window, np.diff(corpus.offsets).max()) + 1)[:, None]
    places = hits - distances if side == "left" else hits + length - 1 + distances
    ids = corpus.ids.take(places, mode="clip")
    keys = {i: _alphabetical(corpus.vocabulary[i]) for i in np.unique(ids).tolist()}
    rank_of = {key: rank for rank, key in enumerate(sorted({"", *keys.values()}))}
    ranks = np.array([rank_of[keys.get(i, "")] for i in range(len(corpus.vocabulary))], np.int32)
    # Rank 0 is punctuation, or a place outside the document. Words move inward past it.
    contexts = ranks[ids] * (_documents(corpus, places) == _documents(corpus, hits))
    contexts = np.take_along_axis(contexts, np.argsort(contexts == 0, 0, kind="stable"), 0)
    return np.lexsort([hits, *contexts[::-1]])


def _alphabetical(word: Label) -> str:
    """Return a word without its case and the marks around it. Accents follow their letters."""
    return unicodedata.normalize("NFD", re.sub(r"^\W+|\W+$", "", str(word)).casefold())


def _around(text: str, spans: list[_Span], first: int, length: int, window: int) -> list[str]:
    """Return the text of a run of tokens, between that of `window` tokens on each side.

    A side that has no further token runs to the edge of the text, with its punctuation.
    """
    start, stop = spans[first][0], spans[first + length - 1][1]
    left = spans[first - window][0] if first > window else 0
    end = first + length + window
    right = spans[end - 1][1] if end < len(spans) else len(text)
    return [text[left:start], text[start:stop], text[stop:right]]


def _spans(text: str, tokenizer: Splitter, n_tokens: int) -> list[_Span]:
    """Locate the tokens of a text. A Tokenizer says where they came from, but a function does not.

    If a function gives the same tokens for the text word by word, each token is traced to its word,
    however the function respells it. Otherwise the tokens must be found in the text.
    """
    if type(tokenizer) is Tokenizer:
        # Unless some words were removed or joined, they are the tokens, and need not be made.
        words: list[_Span] = tokenizer._scanner.locate(text.encode("utf-8", "surrogatepass"))
        return words if len(words) == n_tokens else [s[1:] for s in token_spans(text, tokenizer)]
    tokens = list(tokenizer(text))
    for pattern in _UNITS:
        units = list(pattern.finditer(text))
        split = {word: list(tokenizer(word)) for word in {unit[0] for unit in units}}
        if list(chain.from_iterable(split[unit[0]] for unit in units)) == tokens:
            return [span for unit in units for span in _within(unit, split[unit[0]])]
    spans = _search(text, tokens)
    if len(spans) < len(tokens):
        raise ValueError(
            f"the tokenizer gives {tokens[len(spans)]!r}, which cannot be traced back to the text "
            f"{text!r:.60}; use a Tokenizer, whose stemmer may be any function of a word"
        )
    return spans


def _within(unit: re.Match[str], tokens: list[str]) -> list[_Span]:
    """Return the spans of a unit's tokens. If they cannot be told apart, each is the whole unit."""
    spans = _search(unit[0], tokens) if len(tokens) > 1 else []
    if len(spans) < len(tokens):
        return [unit.span()] * len(tokens)
    return [(unit.start() + start, unit.start() + stop) for start, stop in spans]


def _search(text: str, tokens: list[str]) -> list[_Span]:
    """Find the tokens one after another, in any letter case. Stop at the first that is absent."""
    text, spans, stop = _lowered(text), [], 0
    for token in map(_lowered, tokens):
        if (start := text.find(token, stop)) < 0:
            break
        spans.append((start, stop := start + len(token)))
    return spans


def _lowered(text: str) -> str:
    """Lower-case a text without changing its length, and treat both forms of sigma alike."""
    return text.replace("İ", "i").lower().replace("ς", "σ")
