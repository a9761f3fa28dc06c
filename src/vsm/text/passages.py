"""Traces the tokens of a text back to the characters that they were made from."""

import re
from bisect import bisect_right
from itertools import chain, pairwise
from typing import TypeAlias

from vsm._base.types import Splitter
from vsm._runtime import tuning
from vsm._runtime.context import Context
from vsm.text.corpus import encoded
from vsm.text.tokenizer import Tokenizer, token_spans

_Span: TypeAlias = tuple[int, int]

# Cutting a text before one of these characters changes no token. A phrase may span a space.
_PUNCTUATION, _PUNCTUATION_OR_SPACE = re.compile("[.,;!?。]"), re.compile("[.,;!?。 \n]")
# The units that a tokenizer function may treat one by one: words and marks, or what spaces divide.
_UNITS = re.compile(r"\w+(?:['’]\w+)*|\S"), re.compile(r"\S+")


class Passages:
    """A text whose tokens can be shown in their context.

    Locating tokens is far slower than counting them. So a long text is cut into pieces, the tokens
    of each piece are counted, and only the pieces that are asked for are located.
    """

    def __init__(self, text: str, tokenizer: Splitter, context: Context) -> None:
        self._text, self._tokenizer = text, tokenizer
        self._cuts = _cuts(text, tokenizer)
        self._spans: dict[int, list[_Span]] = {}
        if len(self._cuts) == 2:
            self._offsets = [0, len(self._located(0))]
        else:
            pieces = (text[start:stop] for start, stop in pairwise(self._cuts))
            self._offsets = encoded(pieces, tokenizer, ["a"], context).offsets.tolist()

    def around(self, first: int, length: int, window: int) -> tuple[str, str, str]:
        """Return the text of `length` tokens, between that of `window` tokens on each side.

        A side that has no further token runs to the edge of the text, with its punctuation.
        """
        text, last = self._text, first + length - 1
        start, stop = self._span(first)[0], self._span(last)[1]
        left = self._span(first - window)[0] if first > window else 0
        right = self._span(last + window)[1] if last + window + 1 < self._offsets[-1] else len(text)
        return text[left:start], text[start:stop], text[stop:right]

    def _span(self, token: int) -> _Span:
        piece = bisect_right(self._offsets, token) - 1
        start, stop = self._located(piece)[token - self._offsets[piece]]
        return self._cuts[piece] + start, self._cuts[piece] + stop

    def _located(self, piece: int) -> list[_Span]:
        if piece not in self._spans:
            text = self._text[self._cuts[piece] : self._cuts[piece + 1]]
            if type(self._tokenizer) is Tokenizer:
                self._spans[piece] = [span[1:] for span in token_spans(text, self._tokenizer)]
            else:
                self._spans[piece] = _inferred_spans(text, self._tokenizer)
        return self._spans[piece]


def _cuts(text: str, tokenizer: Splitter) -> list[int]:
    """Return the bounds of pieces that can be tokenized one by one."""
    cuts, size = [0], max(tuning.GRAIN // 128, 1)
    if type(tokenizer) is Tokenizer and len(text) > 4 * size:
        safe = _PUNCTUATION if tokenizer.phrases else _PUNCTUATION_OR_SPACE
        while found := safe.search(text, cuts[-1] + size):
            cuts.append(found.start())
    return [*cuts, len(text)]


def _inferred_spans(text: str, tokenizer: Splitter) -> list[_Span]:
    """Locate the tokens of a function, which does not say where they came from.

    If it gives the same tokens for the text word by word, each token is traced to its word, however
    the function respells it. Otherwise the tokens must be found in the text.
    """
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
