"""Character bigrams, by which an Index searches the scripts that have no spaces between words.

In Chinese, Japanese, Thai, Lao, Khmer and Myanmar, a document's terms are its characters and each
pair of neighbouring ones (McNamee and Mayfield, 2004). A character includes its combining marks.
So a word is found wherever it stands in a run of letters, without a dictionary.
"""

import re
import unicodedata
from functools import cache
from itertools import groupby, pairwise

import numpy as np

from vsm._base.arrays import offsets_of
from vsm._base.types import Array, Ids, Integers, Packed
from vsm._native import intern
from vsm._runtime import parallel
from vsm.text.characters import HAN, KATAKANA, SINGLE_LETTERS, UNSPACED

_FIRST_BYTE = 0xE0  # in UTF-8, every character of these scripts starts with this byte or a higher


@cache
def _word_pattern() -> re.Pattern[str]:
    """Match the words of these scripts, but not their digits, or a phrase that was joined."""
    return re.compile(rf"(?=[^\W\d])[{HAN}{SINGLE_LETTERS}{KATAKANA}{UNSPACED}][^_]*")


def _starts_character(code_point: str) -> bool:
    return unicodedata.category(code_point)[0] not in "MC"


def of_query(tokens: list[str]) -> list[str]:
    """Return the terms of a query.

    A single letter is in nearly every document, so it counts only if it has no neighbour. A Han
    character has a meaning of its own, and always counts.
    """
    if all(map(str.isascii, tokens)):
        return tokens
    terms: list[str] = []
    for is_unspaced, run in groupby(tokens, lambda token: bool(_word_pattern().fullmatch(token))):
        if not is_unspaced:
            terms += run
            continue
        text = "".join(run)
        starts = [i for i, code_point in enumerate(text) if _starts_character(code_point)]
        characters = [text[start:stop] for start, stop in pairwise([*starts, len(text)])]
        terms += [c for c in characters if len(characters) == 1 or re.match(f"[{HAN}]", c)]
        terms += map("".join, pairwise(characters))
    return terms


def of_documents(ids: Ids, offsets: Integers, words: Packed) -> tuple[Ids, Integers, Packed] | None:
    """Return documents as their terms, or None if those are their words, which must be sorted.

    The order of the terms within a document is lost, and some of the new words may be unused.
    """
    text, bounds = words
    first = int(text[bounds[:-1]].searchsorted(_FIRST_BYTE))
    is_unspaced = np.zeros(len(bounds) - 1, bool)
    candidates = intern.unpack(text, bounds[first:])
    is_unspaced[first:] = [bool(_word_pattern().fullmatch(word)) for word in candidates]
    if not is_unspaced.any():
        return None

    table, pieces, lengths = intern.WordTable(), [], np.diff(offsets)
    table.look_up(text, bounds, add=True)
    for span in parallel.ranges(offsets):
        starts = offsets[parallel.with_end(span)] - offsets[span.start]
        tokens = ids[offsets[span.start] : offsets[span.stop]]
        places = np.flatnonzero(tokens >= first)
        places = places[is_unspaced[tokens[places]]]
        if len(places):
            characters, owners = _characters(intern.take(text, bounds, tokens[places]), table)
            tokens, sizes = _replaced(tokens, starts, places[owners], characters, table)
            lengths[span] = sizes
        pieces.append(tokens)
    return np.concatenate(pieces), offsets_of(lengths), table.packed()


def _characters(words: Packed, table: intern.WordTable) -> tuple[Ids, Array]:
    """Return the id of each character of some words, and the position of the word that has it."""
    text, bounds = words
    used = text[: bounds[-1]]
    codes = np.frombuffer(used.tobytes().decode().encode("utf-32-le"), "<u4")
    starts_character = np.bincount(codes).astype(bool)
    (seen,) = starts_character.nonzero()
    starts_character[seen] = [_starts_character(chr(code)) for code in seen.tolist()]
    starts = np.flatnonzero(used & 0xC0 != 0x80)[starts_character[codes]]
    characters = table.look_up(text, np.append(starts, len(used)).astype(np.int64), add=True)
    return characters, bounds.searchsorted(starts, "right") - 1


def _replaced(
    tokens: Ids, starts: Integers, places: Array, characters: Ids, table: intern.WordTable
) -> tuple[Ids, Integers]:
    """Replace the token at places[i] by characters[i], and add the pairs of neighbours.

    Return the new tokens, and the new length of each of the documents that begin at `starts`.
    """
    documents = starts.searchsorted(places, "right") - 1
    lefts = np.flatnonzero((np.diff(places) <= 1) & (np.diff(documents) == 0))
    sides = np.column_stack([characters[lefts], characters[lefts + 1]]).ravel()
    text, bounds = intern.take(*table.packed(), sides)
    pairs = table.look_up(text, bounds[::2].copy(), add=True)

    n_terms = np.bincount(np.concatenate([places, places[lefts]]), minlength=len(tokens))
    is_replaced = n_terms > 0
    n_terms[~is_replaced] = 1
    terms = tokens.repeat(n_terms)
    terms[is_replaced.repeat(n_terms)] = np.insert(characters, lefts + 1, pairs)
    return terms, np.diff(offsets_of(n_terms)[starts])
