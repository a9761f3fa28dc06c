"""Fragments of words, by which words that are spelled alike are matched.

A fragment is a few consecutive characters of a word that has a space at each end. So " pie" and
"pie " are the fragments of four characters that "pie" has (McNamee and Mayfield, 2004).
"""

import re
from collections import Counter
from collections.abc import Container, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

import numpy as np
import scipy.sparse
from numpy.lib.stride_tricks import sliding_window_view

from vsm._native import intern
from vsm._support import parallel, sparse
from vsm._support.arrays import highest, offsets_of
from vsm._support.types import Sparse

_LONGEST = 30  # only this many of a word's first characters give fragments
_WORDS_AT_ONCE = 1 << 15
_VARIANTS = 16  # the most words that `Speller.alike` gives for a known word
_CORRECTIONS = 64  # and for an unknown one
_SHORTEST_SLIP = 4  # a shorter word is one slip away from too many others
_LETTERS = 64  # a slip may have lost any of this many of the vocabulary's commonest letters

# Where the parts of snake_case, camelCase and HTTPServer meet.
_JOINT = re.compile(r"_+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def parts_of_names(text: str) -> list[str]:
    """Return the parts of the names in a text that are written like snake_case or camelCase."""
    names = map(_JOINT.split, re.findall(r"\w+", text))
    return [part for parts in names if len(parts) > 1 for part in parts if part]


def count_fragments(
    words: Sequence[str], table: intern.WordTable, size: int = 4, add: bool = True
) -> Sparse:
    """Return how often each word has each fragment of this size, as float32 CSR.

    The table numbers the fragments. With `add` it gains the new ones. One more column, the last,
    counts those that the table lacks.
    """
    ids, sizes = [np.zeros(0, np.int32)], [np.zeros(0, np.int64)]
    for span in parallel.spans(len(words), _WORDS_AT_ONCE):
        padded = [f" {word[:_LONGEST]} " for word in words[span]]
        sizes.append(np.maximum(np.fromiter(map(len, padded), np.int64) - size + 1, 1))
        codes = np.array(padded, f"U{_LONGEST + 2}").view(np.uint32).reshape(len(padded), -1)
        windows = sliding_window_view(codes, size, axis=1)
        # The fragments are packed as UTF-32, in which they all have one length.
        text = windows[np.arange(windows.shape[1]) < sizes[-1][:, None]].view(np.uint8).ravel()
        bounds = np.arange(0, len(text) + 1, 4 * size, dtype=np.int64)
        ids.append(table.look_up(np.pad(text, (0, intern.SLACK)), bounds, add=add))
    width = table.size + 1
    columns = np.concatenate(ids) % width  # A fragment that the table lacks has the id -1.
    parts = np.ones(len(columns), np.float32), columns, offsets_of(np.concatenate(sizes))
    return sparse.canonical_in_place(scipy.sparse.csr_array(parts, shape=(len(words), width)))


class Speller:
    """Finds the words of a vocabulary that are spelled like others. In a tie, the earlier wins."""

    def __init__(self, vocabulary: list[str]) -> None:
        self._vocabulary, self._table = vocabulary, intern.WordTable()
        counts = count_fragments([word.replace("_", " ") for word in vocabulary], self._table)
        self._sizes = np.diff(counts.indptr)
        self._by_fragment = sparse.in_layout(counts, "csc")
        self._words = set(vocabulary)
        letters = Counter(filter(str.isalpha, "".join(vocabulary[:_WORDS_AT_ONCE])))
        self._letters = [letter for letter, _ in letters.most_common(_LETTERS)]

    def slips(self, word: str) -> list[str]:
        """Return the word with one letter dropped, added or changed, or with two adjacent swapped.

        One such slip can spoil every fragment of a short word.
        """
        if not _SHORTEST_SLIP <= len(word) <= _LONGEST:
            return []
        cuts = [(word[:i], word[i:]) for i in range(len(word) + 1)]
        return [
            *(head + letter + tail for head, tail in cuts for letter in self._letters),
            *(head + letter + tail[1:] for head, tail in cuts for letter in ["", *self._letters]),
            *(head + tail[1:2] + tail[:1] + tail[2:] for head, tail in cuts),
        ]

    def known(self, words: list[str]) -> list[str]:
        """Return those of some words that the vocabulary has, once each and sorted."""
        return sorted(self._words.intersection(words))

    def alike(
        self, words: list[str], known: Container[str], corrected: Container[str]
    ) -> list[dict[str, float]]:
        """Return the words that are most like each of these, with similarities of up to 1.

        The similarity is the cosine of two sets of fragments. One mistake spoils four fragments, so
        a word that is not `known` is aligned with its candidates, and gets the squared share of the
        letters that match. A compound that contains the word gets at least the share of its letters
        that all of `words` account for. A word that is already `corrected` gets only its compounds,
        since aligning is slow.
        """
        asked = count_fragments([word.replace("_", " ") for word in words], self._table, add=False)
        starts, owners = self._by_fragment.indptr, self._by_fragment.indices
        matches, totals = [], np.zeros(len(self._sizes), np.uint16)
        for first, stop in pairwise(asked.indptr):
            lists = [owners[starts[i] : starts[i + 1]] for i in asked.indices[first:stop].tolist()]
            ids, shared = np.unique(np.concatenate(lists), return_counts=True)
            totals[ids] += shared.astype(np.uint16)
            matches.append((ids, shared))
        found = []
        for word, (ids, shared) in zip(words, matches, strict=True):
            # This ranks by the cosine, but favours compounds that have several of the words.
            closeness = shared * totals[ids] / self._sizes[ids]
            best = highest(closeness, _VARIANTS if word in known else _CORRECTIONS)
            cosines = shared[best] / np.sqrt(self._sizes[ids[best]] * max(len(word) - 1, 1))
            similar = {}
            for i, similarity in zip(ids[best].tolist(), cosines.tolist(), strict=True):
                other = self._vocabulary[i]
                if word in corrected and word[:_LONGEST] not in other:
                    continue
                if word not in known:
                    alignment = SequenceMatcher(None, word[:_LONGEST], other[:_LONGEST])
                    similarity = alignment.ratio() ** 2
                letters = sum(len(w) for w in words if w in other) if word in other else 0
                similar[other] = min(max(similarity, letters / (len(other) or 1)), 1)
            found.append(similar)
        return found
