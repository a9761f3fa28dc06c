"""Finds phrases: runs of words that occur together far more often than chance would have it.

A run can only be frequent if its first words are. So the positions of each word are listed, and
are split by the word that follows, for as long as some run still reaches `min_count`.
"""

from itertools import pairwise, zip_longest
from typing import Any, NamedTuple

import numpy as np

from vsm._native import multiword
from vsm._support import checks, parallel
from vsm._support.parallel import Context
from vsm._support.types import Array, Integers
from vsm.counting import Stream
from vsm.text.corpus import Corpus
from vsm.text.phrase_joining import punctuation_among
from vsm.text.tokenizer import joined_words

_MAX_LENGTH = 100
_MAX_POSITIONS = 2**32 - 2
_DECIMALS = 12  # Scores that are equal but for rounding errors count as equal.


class Scored(NamedTuple):
    """A phrase, how often it occurs, and its NPMI."""

    words: tuple[Any, ...]
    occurrences: int
    npmi: float


class _Level(NamedTuple):
    """The frequent runs of one length. Each is a run of the level below, and one more word."""

    heads: Integers  # the place in the level below of the run without its last word
    words: Array
    counts: Integers


def phrases(
    corpus: Corpus,
    *,
    min_count: int = 5,
    threshold: float = 0.5,
    max_length: int = 3,
    n_jobs: int | None = None,
    progress: bool = False,
) -> list[tuple[str, ...]]:
    """Return the runs of words that belong together, best first, for ``Tokenizer(phrases=)``.

    A pair is scored by its normalised pointwise mutual information (Bouma, 2009)::

        NPMI(a, b) = ln(count(a b) N / (count(a) count(b))) / ln(N / count(a b))

    where N is the number of tokens. That is 1 if neither occurs without the other, and 0 if they
    are independent. A longer run is cut into two parts a and b in every way, and gets the lowest
    of those scores. Equal scores are ordered by descending count, and then by their words.

    No phrase spans two documents, a word outside the vocabulary, or a token of punctuation. Only a
    corpus that was read with ``Tokenizer(punctuation=True)`` knows where its punctuation was.

    Parameters
    ----------
    corpus : Corpus
        Its stop words leave no gap, and if it was stemmed, the phrases are made of stems.
    min_count : int
        The fewest occurrences that a phrase needs.
    threshold : float
        The lowest NPMI that a phrase may have, from -1 to 1.
    max_length : int
        The most tokens in a phrase, from 2 to 100.
    n_jobs, progress
        As in `Corpus.from_texts`.

    Examples
    --------
    >>> texts = ["New York is big", "A week in New York", "A big week is over in a week"]
    >>> found = phrases(vsm.Corpus.from_texts(texts), min_count=2, threshold=0.8)
    >>> found
    [('new', 'york')]
    >>> vsm.Tokenizer(phrases=found)("New York is new. York is old.")
    ['new_york', 'is', 'new', 'york', 'is', 'old']
    """
    found = scored(corpus, min_count, threshold, max_length, Context.of(n_jobs, progress))
    return [phrase.words for phrase in found]


def scored(
    corpus: Corpus, min_count: int, threshold: float, max_length: int, context: Context
) -> list[Scored]:
    """Return what `phrases` does, with the count and the score of each phrase."""
    checks.instance("corpus", corpus, Corpus, "; pass vsm.Corpus.from_texts(texts)")
    min_count = max(checks.integer("min_count", min_count, 0, _MAX_POSITIONS), 1)
    threshold = checks.real("threshold", threshold, -1, 1)
    max_length = checks.integer("max_length", max_length, 2, _MAX_LENGTH)
    if len(corpus.ids) + len(corpus) > _MAX_POSITIONS:
        raise ValueError(
            f"phrases takes at most {_MAX_POSITIONS:,} tokens and documents together; "
            "pass a sample, with corpus.select"
        )
    levels = _count(corpus, min_count, max_length, context)
    found: list[Scored] = []
    tails = _tails(levels)
    for length in range(2, len(levels) + 1):
        scores = _npmi(levels[:length], tails, len(corpus.ids))
        kept = np.flatnonzero(scores >= threshold)
        runs = _spelled(levels[:length], kept, corpus)
        counts = levels[length - 1].counts[kept]
        found += map(Scored, runs, counts.tolist(), scores[kept].tolist())
    return sorted(found, key=lambda phrase: (-phrase.npmi, -phrase.occurrences, phrase.words))


def _count(corpus: Corpus, min_count: int, max_length: int, context: Context) -> list[_Level]:
    """Return the words, and then the runs of each length that occur at least `min_count` times."""
    vocabulary = corpus._counted
    counts, n_words = vocabulary.counts, len(vocabulary)
    assert counts is not None
    usable = np.append(counts >= min_count, False)  # the last entry is for the stream's blank
    if packed := vocabulary._packed:
        usable[punctuation_among(*packed)] = False
    words = np.flatnonzero(usable)
    stream = Stream(corpus.ids, corpus.offsets, n_words, context)
    all_positions, all_starts = stream.index(words)
    tallies = parallel.PerThread(lambda: np.zeros(n_words + 1, np.uint32))

    def runs_from(first_words: slice) -> list[_Level]:
        positions, starts = all_positions, all_starts[parallel.with_end(first_words)]
        levels = [_Level(words[:0], words[first_words], np.diff(starts))]
        while len(levels) < max_length and len(starts) > 1:
            options = usable.view(np.uint8), min_count, tallies.get(), len(levels) + 1 < max_length
            heads, added, starts, positions = multiword.extend(
                stream.ids, positions, starts, *options
            )
            levels.append(_Level(heads, added, np.diff(starts)))
        return levels

    ranges = parallel.ranges(all_starts)
    results = list(context.map(runs_from, ranges, "phrases"))

    # Each range numbered its own runs from 0. In the first level, a word's place is its id.
    levels = [_Level(words[:0], np.arange(n_words), counts)]
    bases: Array = np.array([first_words.start for first_words in ranges])
    nothing = _Level(words[:0], words[:0], counts[:0])
    for pieces in list(zip_longest(*results, fillvalue=nothing))[1:]:
        sizes = np.array([len(piece.heads) for piece in pieces])
        heads, added, totals = map(np.concatenate, zip(*pieces, strict=True))
        heads = heads + np.repeat(bases, sizes)
        levels.append(_Level(words[heads] if len(levels) == 1 else heads, added, totals))
        bases = np.cumsum(sizes) - sizes
    return levels


def _tails(levels: list[_Level]) -> list[Array]:
    """For each run of each level, return the place below of the run without its first word."""
    n_words = len(levels[0].words)
    tails = [level.words for level in levels[:2]]
    for below, level in pairwise(levels[1:]):
        keys = below.heads * n_words + below.words
        order = np.argsort(keys)
        wanted = tails[-1][level.heads].astype(np.int64) * n_words + level.words
        tails.append(order[np.searchsorted(keys[order], wanted)])
    return tails


def _npmi(levels: list[_Level], tails: list[Array], n_tokens: int) -> Array:
    """Return the score of each run of the last level."""
    together = levels[-1].counts.astype(np.float64)
    left = right = np.arange(len(together))
    lefts, rights = [], []  # the counts of the runs' beginnings and endings, longest first
    for depth in reversed(range(1, len(levels))):
        left, right = levels[depth].heads[left], tails[depth][right]
        lefts.append(levels[depth - 1].counts[left].astype(np.float64))
        rights.append(levels[depth - 1].counts[right])
    apart = np.max([a * b for a, b in zip(lefts, reversed(rights), strict=True)], axis=0)
    scores: Array = np.log(together * n_tokens / apart) / np.log(n_tokens / together)
    return scores.round(_DECIMALS)


def _spelled(levels: list[_Level], places: Array, corpus: Corpus) -> list[tuple[Any, ...]]:
    """Return the words of these runs of the last level."""
    columns = []
    for level in reversed(levels):
        distinct, repeats = np.unique(level.words[places], return_inverse=True)
        words = list(corpus.vocabulary._take(distinct))
        columns.append([words[i] for i in repeats.tolist()])
        places = level.heads[places] if level is not levels[0] else places
    runs = list(zip(*reversed(columns), strict=True))
    # A tokenizer matches words, so a token that is itself a phrase is given as its words.
    if parts := joined_words(corpus.tokenizer):
        return [tuple(word for token in run for word in parts.get(token, [token])) for run in runs]
    return runs
