"""Checks the lists of stop words and of phrases that users pass."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from vsm._base import checks
from vsm.text import _stop_words
from vsm.text.phrase_joining import SEPARATOR

_SHOWN = 10


def stop_words(words: Iterable[str] | str | None) -> list[str]:
    """Return the argument `stop_words` as a list."""
    if words is None:
        return []
    if isinstance(words, str):
        if words != "english":
            raise ValueError(f"stop_words must be 'english' or a list of words, not {words!r}")
        return list(_stop_words.ENGLISH)
    if not isinstance(words, Iterable):
        raise TypeError(f"stop_words must be a list of words, not {type(words).__name__}")
    return [checks.instance("a stop word", word, str).strip() for word in words]


def phrases(
    given: Iterable[Sequence[str] | str] | None, split: Callable[[str], list[str]]
) -> Iterator[list[str]]:
    """Yield the words of each phrase. `split` finds the words of a text that has no spaces."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable | None):
        raise TypeError(
            f"phrases must be a list such as [('new', 'york')], not {type(given).__name__}"
        )
    for phrase in () if given is None else given:
        is_ordered = isinstance(phrase, Iterable) and not isinstance(phrase, Set | Mapping)
        parts: list[Any] = [phrase] if isinstance(phrase, str) or not is_ordered else list(phrase)
        if not all(isinstance(part, str) for part in parts):
            raise TypeError(f"a phrase must be a str or a tuple of str, not {phrase!r:.80}")
        words = " ".join(parts).split()
        if len(words) == 1:  # It may be written as its token is.
            words = words[0].replace(SEPARATOR, " ").split()
        if len(words) < 2 and len(split("".join(words))) < 2:
            raise ValueError(
                f"a phrase needs at least two words, and {phrase!r:.80} has fewer; "
                "pass a list such as [('new', 'york')]"
            )
        yield words


def warn(what: str, entries: Sequence[str], consequence: str) -> None:
    """Warn of the entries of a list that the tokenizer can never give, if there are any."""
    if entries:
        shown = ", ".join(f"{entry!r:.80}" for entry in entries[:_SHOWN])
        more = f" and {len(entries) - _SHOWN:,} more" * (len(entries) > _SHOWN)
        checks.warn(f"the tokenizer never gives these {what}, {consequence}: {shown}{more}")
