"""Warns of the words of a given vocabulary that the tokenizer can never give."""

from collections.abc import Callable, Iterable

from vsm import _labels
from vsm._base.types import Splitter
from vsm._labels import Vocabulary
from vsm._native import intern
from vsm.text import _word_lists
from vsm.text.tally import Tally
from vsm.text.tokenizer import Tokenizer, joined_words

# A vocabulary with counts was made from text. If that was tokenized differently, its first words
# show it, and checking all of them would slow down programs that read text in many small batches.
_SAMPLE = 1000


def check(
    vocabulary: Vocabulary | None,
    tokenizer: Splitter | None,
    shards: Callable[[], Iterable[Tally]] = tuple,
) -> None:
    """Warn of entries that will never be counted. `shards` gives the words that the text has."""
    if vocabulary is None or type(tokenizer) is not Tokenizer or callable(tokenizer.stemmer):
        return
    words = list(vocabulary if vocabulary.counts is None else vocabulary[:_SAMPLE])
    possible = {*tokenizer._words("\n".join(words)), *joined_words(tokenizer)}
    if tokenizer.stemmer is None:
        possible -= tokenizer.stop_words
    else:  # A stem need not be a word: it may end in an apostrophe, or not be normalised.
        possible.update(w for w in words if " " not in w and ("'" in w or not w.isascii()))
    never = [word for word in words if word not in possible]
    _word_lists.warn("vocabulary entries", never, "so they are never counted")
    if tokenizer.stemmer is not None and vocabulary.counts is None:
        unstemmed = _unstemmed([word for word in words if word in possible], tokenizer, shards)
        _word_lists.warn("vocabulary entries", unstemmed, "but only their stems")


def _unstemmed(
    words: list[str], tokenizer: Tokenizer, shards: Callable[[], Iterable[Tally]]
) -> list[str]:
    """Return the entries that do not occur, although their stems do and are not entries.

    That an entry changes when it is stemmed proves nothing, because many stems do.
    """
    listed = set(words)
    changed = {word: stem for word, stem in tokenizer._stems(words).items() if stem not in listed}
    if not changed:
        return []
    wanted, seen = Vocabulary(sorted({*changed, *changed.values()})), set()
    for shard in shards():
        found = (_labels.look_up(wanted, shard.words) >= 0) & (shard.counts > 0)
        seen.update(intern.unpack(*shard.take(found.nonzero()[0]).words))
    return [word for word, stem in changed.items() if word not in seen and stem in seen]
