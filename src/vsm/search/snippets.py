"""The passage of a text that best shows why it is a hit."""

import re
from collections.abc import Container
from itertools import pairwise

from vsm._support import display
from vsm._support.types import Splitter
from vsm.search.building import term_spans
from vsm.text.tokenizer import Tokenizer, token_spans

_LENGTH = 100  # characters
_LEAD = 25  # the characters shown before the first match


class Snippet(str):
    """A passage, as a str that also knows where the query's words are. See `Index.snippet`.

    Attributes
    ----------
    spans : tuple of (int, int)
        The start and the stop of each match in this str, in order. Matches that touch are one.

    Examples
    --------
    >>> snippet = vsm.Index.build(["Cherry pie"], store_text=True).snippet("pie", 0)
    >>> snippet, str(snippet), snippet.spans
    (<Snippet: Cherry *pie*>, 'Cherry pie', ((7, 10),))
    """

    __module__ = "vsm"  # for pickles
    spans: tuple[tuple[int, int], ...] = ()

    def _pieces(self) -> list[str]:
        """Cut the passage at its spans, so that every second piece is a match."""
        return [self[a:b] for a, b in pairwise([0, *sum(self.spans, ()), len(self)])]

    def marked(self) -> str:
        """Return the passage with a * on each side of a match.

        Examples
        --------
        >>> vsm.Index.build(["Cherry pie"], store_text=True).snippet("pie", 0).marked()
        'Cherry *pie*'
        """
        return "*".join(self._pieces())

    def __repr__(self) -> str:
        return f"<Snippet: {display.printable(self.marked())}>"

    def _repr_html_(self) -> str:
        pieces = enumerate(map(display.escaped, self._pieces()))
        body = "".join(f"<mark>{piece}</mark>" if i % 2 else piece for i, piece in pieces)
        return f'<p class="tex2jax_ignore mathjax_ignore">{body}</p>'


def best_passage(text: str, terms: Container[str], tokenizer: Splitter, bigrams: bool) -> Snippet:
    """Return the first stretch of a text that contains the most distinct terms of a query."""
    text = " ".join(text.split())
    if type(tokenizer) is Tokenizer:
        tokens = token_spans(text, tokenizer)
    else:  # a function does not say where its tokens are, so it is asked about each word
        words = re.finditer(r"\S+", text)
        tokens = [(token, *word.span()) for word in words for token in tokenizer(word[0])]
    found = term_spans(tokens) if bigrams else tokens
    matches = sorted((start, stop, term) for term, start, stop in found if term in terms)

    def n_terms_from(first: int) -> int:
        end = matches[first][0] + _LENGTH - _LEAD
        return len({term for _, stop, term in matches[first : first + _LENGTH] if stop <= end})

    start = 0
    if matches and len(text) > _LENGTH:
        first = matches[max(range(len(matches)), key=n_terms_from)][0]
        start = 0 if first <= _LEAD else text.find(" ", first - _LEAD, first) + 1 or first
    stop = start + _LENGTH
    if stop < len(text) and (space := text.rfind(" ", stop - _LEAD, stop + 1)) > 0:
        stop = space

    opening = "… " * (start > 0)
    snippet = Snippet(opening + text[start:stop] + " …" * (stop < len(text)))
    is_matched = bytearray(len(text))
    for a, b, _ in matches:
        is_matched[a:b] = b"\1" * (b - a)
    runs = re.finditer(b"\1+", bytes(len(opening)) + is_matched[start:stop])
    snippet.spans = tuple(run.span() for run in runs)
    return snippet
