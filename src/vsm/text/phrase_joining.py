"""Joins the words of known phrases into one token each.

Text is first scanned with its punctuation and its stop words, because both decide where a phrase
matches. Punctuation ends a phrase. A phrase that contains stop words matches only as it is written.
One that contains none also matches across stop words, since they leave no gap.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from vsm._native import intern, multiword
from vsm._support import parallel
from vsm._support.parallel import Context
from vsm._support.types import Array, Ids, Integers
from vsm.text import rules
from vsm.text.parts import REMOVED, Part, Tally, count_ids, without_removed
from vsm.text.scanning import Lexicon

SEPARATOR = "_"
_NONE = -1


class Trie:
    """Phrases as a tree of their words. Each distinct word has a number, which is its symbol.

    The nodes are numbered level by level, in the order of their symbols. So node s is the symbol s
    alone, and the children of any node are consecutive and sorted.
    """

    def __init__(self, phrases: Iterable[tuple[str, ...]], stop_words: frozenset[str]) -> None:
        """Build the tree of distinct phrases, each of which has at least two words."""
        phrases = list(phrases)
        self.words = intern.WordTable()
        flat = [word for phrase in phrases for word in phrase]
        symbols = self.words.look_up(*intern.pack(flat), add=True)
        lengths = np.array([len(phrase) for phrase in phrases], np.int64)
        firsts, n_symbols = np.cumsum(lengths) - lengths, self.words.size

        # `ends` holds the node that each phrase has reached so far.
        ends, n_nodes = symbols[firsts].astype(np.int64), n_symbols
        edges, longer = [np.zeros(0, np.int64)], np.arange(len(phrases))
        for depth in range(1, lengths.max(initial=0)):
            longer = longer[lengths[longer] > depth]
            steps = ends[longer] * n_symbols + symbols[firsts[longer] + depth]
            level, places = np.unique(steps, return_inverse=True)
            ends[longer] = n_nodes + places
            n_nodes += len(level)
            edges.append(level)
        parents, labels = np.divmod(np.concatenate(edges), max(n_symbols, 1))
        children = n_symbols + np.searchsorted(parents, np.arange(n_nodes + 1))
        self._children = children.astype(np.int32)
        # The last label belongs to no node. It gives the kernel an array even if there are none.
        self._labels = np.concatenate([np.arange(n_symbols), labels, [_NONE]]).astype(np.int32)
        self._ends = ends
        self._pairs = multiword.pair_filter(symbols[firsts], symbols[firsts + 1])

        self.phrases, self.tokens = phrases, [SEPARATOR.join(phrase) for phrase in phrases]
        self.packed_tokens = intern.pack(self.tokens)
        self.is_stop_word = np.array([token in stop_words for token in self.tokens], bool)
        # In `matches`, ids from 0 stand for words, so phrase p is written as REMOVED - 1 - p.
        self._numbered = self.nodes(REMOVED - 1 - np.arange(len(phrases)))

    def nodes(self, ids: Array) -> tuple[Ids, Ids, Ids, Array]:
        """Return the arrays that the kernel reads, given the id to write for each phrase."""
        joined = np.full(len(self._labels), _NONE, np.int32)
        joined[self._ends] = ids
        return self._children, self._labels, joined, self._pairs

    def matches(
        self, words: list[str], stopped: list[bool], marks: list[bool]
    ) -> list[tuple[str, int, int]]:
        """Join one document's words, given which are stop words and which are punctuation.

        Return each phrase and each other word, with the positions of its first and last word.
        """
        if not words:
            return []
        symbols = self.words.look_up(*intern.pack(words))
        is_mark = np.array(marks)
        symbols[is_mark], skipped = _NONE, (np.array(stopped) & ~is_mark).view(np.uint8)
        positions = np.arange(len(words), dtype=np.int32)
        ids, whole = positions.copy(), np.array([0, len(words)], np.int64)
        multiword.join(ids, whole, False, self._numbered, symbols, skipped, positions)
        found = ids.tolist()
        firsts = [place for place, number in enumerate(found) if number != REMOVED]
        return [
            (words[first], first, first)
            if found[first] >= 0
            else (self.tokens[REMOVED - 1 - found[first]], first, after - 1)
            for first, after in pairwise([*firsts, len(words)])
        ]


class Joiner:
    """Joins the phrases in the parts of one corpus, which it must be given in order.

    A part may end inside a document. The last words that could still begin a phrase are then held
    back, and put in front of the next part.
    """

    def __init__(
        self, trie: Trie, reduce: Callable[[Lexicon], None], punctuation: bool, context: Context
    ) -> None:
        """Join by this trie. `reduce` removes the stop words of a lexicon, and stems the others."""
        self._trie, self._reduce, self._keeps_punctuation = trie, reduce, punctuation
        self._context = context
        self._held: list[str] = []

    def join(self, words: Lexicon, ids: Ids, offsets: Integers) -> Part:
        """Return a part with its final tokens, given its words as they were scanned."""
        table, part, context = words.table, words.part(ids, offsets), self._context
        ids, offsets = part.renumber(np.arange(table.size, dtype=np.int32), context)
        if self._held:
            ids.resize(len(ids) + len(self._held), refcheck=False)
            ids[len(self._held) :] = ids[: -len(self._held)]
            ids[: len(self._held)] = table.count(*intern.pack(self._held))
            offsets = np.append(0, offsets[1:] + len(self._held))
        if not len(ids):
            return Part(ids, offsets, part.words)

        by_word = self._look_up(table)
        joined = table.look_up(*self._trie.packed_tokens, add=True)
        nodes = self._trie.nodes(np.where(self._trie.is_stop_word, REMOVED, joined))
        context.run(
            lambda span: multiword.join(ids, offsets[span], False, nodes, *by_word),
            map(parallel.with_end, parallel.ranges(offsets)),
        )
        end = multiword.join(ids, np.array([offsets[-1], len(ids)]), True, nodes, *by_word)
        self._held = intern.unpack(*intern.take(*table.packed(), ids[end:]))

        ids, offsets = without_removed(ids, offsets, end)
        return Part(ids, offsets, Tally(*table.packed(), count_ids(ids, table.size)))

    def _look_up(self, table: intern.WordTable) -> tuple[Ids, Array, Ids]:
        """Return each word's symbol, whether it is a stop word, and its id outside a phrase."""
        marks = punctuation_among(*table.packed())
        lexicon = Lexicon(table, [])
        self._reduce(lexicon)
        ((_, new_ids),) = lexicon.numberings
        stopped = new_ids == REMOVED
        known = self._trie.words.look_up(*table.packed())
        symbols = known[np.where(stopped, np.arange(len(new_ids)), new_ids)]
        symbols[marks], stopped[marks] = _NONE, False
        if not self._keeps_punctuation:
            new_ids[marks] = REMOVED
        return symbols, stopped.view(np.uint8), new_ids


def punctuation_among(text: Array, bounds: Array) -> Ids:
    """Return the positions of the packed words that are punctuation."""
    starts_word = np.array([chr(byte).isalnum() and byte < 128 for byte in range(256)])
    unsure = ~starts_word[text[bounds[:-1]]] | (bounds[1:] == bounds[:-1])
    places = np.flatnonzero(unsure).astype(np.int32)
    is_mark = np.zeros(len(places), bool)
    for span in parallel.spans(len(places), 1 << 15):
        words = intern.unpack(*intern.take(text, bounds, places[span]))
        is_mark[span] = list(map(rules.is_punctuation, words))
    return places[is_mark]
