"""Refuses a given vocabulary with entries that the text may have, but that are never counted."""

from collections.abc import Callable, Iterable

from vsm._base.types import Splitter
from vsm._labels import Vocabulary
from vsm._native import intern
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
    """Refuse an entry that the tokenizer respells or splits. `shards` gives the text's words.

    Stop words, punctuation and placeholders such as <pad> or [CLS] are meant to have no count.
    """
    if vocabulary is None or type(tokenizer) is not Tokenizer or callable(tokenizer.stemmer):
        return
    is_from_text = vocabulary.counts is not None
    entries = list(vocabulary[:_SAMPLE] if is_from_text else vocabulary)
    possible = {*tokenizer._words("\n".join(entries)), *joined_words(tokenizer)}
    odd = {entry: tokenizer._words(entry) for entry in entries if entry not in possible}
    for entry, words in odd.items():
        # A stem need not be a word: it may end in an apostrophe, or not be normalised.
        may_be_stem = (
            tokenizer.stemmer and " " not in entry and ("'" in entry or not entry.isascii())
        )
        # A file that is already split into words may have given one such as "c++".
        may_be_word = is_from_text and tokenizer._rules.spell(entry) == entry
        if words and entry[0] not in "<[" and not may_be_stem and not may_be_word:
            raise _never_counted(entry, tokenizer)
    if tokenizer.stemmer is None or is_from_text:
        return

    # That stemming changes an entry proves nothing, because it changes many stems too. So an entry
    # is refused only if it does not occur, although its stem does and is not an entry.
    stems = tokenizer._stems(entry for entry in entries if entry in possible)
    changed = {word: stem for word, stem in stems.items() if stem not in stems}
    wanted, seen = Vocabulary(sorted({*changed, *changed.values()})), set()
    for shard in shards() if changed else ():
        found = (wanted._table.look_up(*shard.words) >= 0) & (shard.counts > 0)
        seen.update(intern.unpack(*shard.take(found.nonzero()[0]).words))
    for entry, stem in changed.items():
        if entry not in seen and stem in seen:
            raise _never_counted(entry, tokenizer)


def _never_counted(entry: str, tokenizer: Tokenizer) -> ValueError:
    return ValueError(
        f"the vocabulary has {entry!r:.80}, which would never be counted, because the tokenizer "
        f"reads it as {tokenizer(entry)!r:.200}; list the tokens, or change the tokenizer"
    )
