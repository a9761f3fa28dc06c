"""What a word is: the flags of each character, and the spelling of an irregular word.

The scanner can only map one character to one character. Where that is not enough, as for a
combining mark or a final sigma, it leaves the word unchanged and marks it as irregular. `spell`
then normalises it, once for each distinct word.
"""

import re
import unicodedata
from functools import cache, partial
from itertools import groupby

from vsm._native import scan

# Raise this when a change gives any text different tokens. Keep the old rules for saved files.
VERSION = 1

HAN = (
    (0x2E80, 0x2FDF),
    (0x3005, 0x3005),
    (0x3007, 0x3007),
    (0x3021, 0x3029),
    (0x3038, 0x303B),
    (0x3400, 0x4DBF),
    (0x4E00, 0x9FFF),
    (0xF900, 0xFAFF),
    (0x20000, 0x3FFFF),
)
VARIATION_SELECTORS = ((0x180B, 0x180D), (0x180F, 0x180F), (0xFE00, 0xFE0F), (0xE0100, 0xE01EF))
# The only characters other than marks that NFC joins to the one before: Hangul and Kirat Rai.
_COMPOSING = ((0x1160, 0x11FF), (0x16D63, 0x16D6A))
_JOINERS = "\u200c\u200d"
_JOINER_RUN = re.compile(f"[{_JOINERS}]+")

_LONG = 200  # the length from which a word's combining marks are sorted here
_LETTER = scan.WORD | scan.LETTER


def _among(code: int, blocks: tuple[tuple[int, int], ...]) -> bool:
    return any(first <= code <= last for first, last in blocks)


@cache
def _role(character: str) -> int:
    """Return a character's flags. SYMBOL marks a visible character that is not part of a word."""
    code, category = ord(character), unicodedata.category(character)
    if category == "Cf" or _among(code, VARIATION_SELECTORS):
        return scan.INVISIBLE | scan.IRREGULAR
    if _among(code, HAN):
        return scan.SINGLE
    if category[0] == "L":
        return _LETTER
    if category[0] == "M":
        return _LETTER | scan.MARK | scan.IRREGULAR
    if category[0] == "N" or character == "_":
        return scan.WORD
    if character in "'’":
        return scan.SYMBOL | scan.INNER
    return 0 if category[0] == "Z" or category in ("Cc", "Cs") else scan.SYMBOL


def _describe(code: int, lowercase: bool, punctuation: bool) -> int:
    """Return a character's entry for the scanner: its flags, and the code point to write for it."""
    character = chr(code)
    flags = _role(character)
    if punctuation and flags & scan.SYMBOL:
        flags ^= scan.SYMBOL | scan.SINGLE
    written = spell(character, lowercase)
    if len(written) != 1 or _among(code, _COMPOSING) or (lowercase and character == "Σ"):
        return flags | scan.IRREGULAR
    return flags | ord(written)


@cache
def scanner(lowercase: bool, punctuation: bool) -> scan.Scanner:
    """Return the scanner for these settings."""
    return scan.Scanner(partial(_describe, lowercase=lowercase, punctuation=punctuation))


def spell(word: str, lowercase: bool) -> str:
    """Return the normal form of one word."""
    if not word.isascii():
        word = "".join(c for c in word if c in _JOINERS or not _role(c) & scan.INVISIBLE)
        word = _JOINER_RUN.sub(_if_between_letters, word)
        word = _with_marks_sorted(word) if len(word) > _LONG else word
        word = unicodedata.normalize("NFC", word).replace("’", "'")
    if lowercase:
        word = unicodedata.normalize("NFC", word.replace("İ", "i").lower())
    return word


def _with_marks_sorted(word: str) -> str:
    """Return NFD. `unicodedata` sorts a run of marks by insertion, which takes quadratic time."""
    decomposed = "".join(unicodedata.normalize("NFD", character) for character in word)
    runs = groupby(decomposed, lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)


def _if_between_letters(joiners: re.Match[str]) -> str:
    start, end = joiners.span()
    sides = joiners.string[max(start - 1, 0) : start] + joiners.string[end : end + 1]
    return joiners[0] if sum(bool(_role(c) & scan.LETTER) for c in sides) == 2 else ""
