"""What a word is: the flags of each character, and the spelling of an irregular word.

The scanner can only map one character to one character. Where that is not enough, as for a
combining mark, a ligature or a final sigma, it leaves the word unchanged and marks it as irregular.
`Rules.spell` then normalises it, once for each distinct word.
"""

import re
import unicodedata
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from vsm._native import scan
from vsm.text import characters, languages

# Raise this when a change gives any text different tokens. Keep the old rules for saved files.
VERSION = 3

_JOINER_RUN = re.compile(f"[{characters.JOINERS}]+")
_LONG = 200  # the length from which a word's combining marks are sorted here
_LETTER = scan.ALPHABETIC | scan.LETTER
_INVISIBLE = scan.INVISIBLE | scan.IRREGULAR


class Rules(NamedTuple):
    """One version of the rules, with the options that change them."""

    version: int
    lowercase: bool
    language: str | None
    keeps_signs: bool = False  # whether signs such as those of C++ and #1 are part of a word

    @cache  # noqa: B019 (there are few sets of rules, and equal ones share a scanner)
    def scanner(self, punctuation: bool) -> scan.Scanner:
        """Return the scanner that follows these rules."""
        elisions = languages.ELISIONS.get(self.language or "", "")
        return scan.Scanner(partial(_describe, self, punctuation), elisions)

    def spell(self, word: str) -> str:
        """Return the normal form of one word."""
        if not word.isascii():
            word = "".join([_written(character, self.version) for character in word])
            word = _JOINER_RUN.sub(self._if_between_letters, word)
            word = _with_marks_sorted(word) if len(word) > _LONG else word
            word = unicodedata.normalize("NFC", word)
        if self.lowercase:
            word = word.replace("I", "ı") if self.language in languages.DOTLESS_I else word
            word = unicodedata.normalize("NFC", word.replace("İ", "i").lower())
        return word

    def _if_between_letters(self, joiners: re.Match[str]) -> str:
        start, end = joiners.span()
        sides = joiners.string[max(start - 1, 0) : start] + joiners.string[end : end + 1]
        letters = [c for c in sides if _role(c, self.version) & (scan.LETTER | scan.UNSPACED)]
        return joiners[0] if len(letters) == 2 else ""


def is_punctuation(token: str) -> bool:
    """Return whether a token holds no word, as a punctuation mark or a symbol does."""
    in_word = scan.WORD | scan.SINGLE
    if token and _role(token[0], VERSION) & in_word:
        return False
    roles = (_role(character, VERSION) for character in token)
    return not any(role & in_word and not role & scan.MARK for role in roles)


def _describe(rules: Rules, punctuation: bool, code: int) -> int:
    """Return a character's entry for the scanner: its flags, and the code point to write for it."""
    flags = _role(chr(code), rules.version)
    if rules.keeps_signs and (unicodedata.category(chr(code))[0] == "S" or chr(code) in "#%&@"):
        flags = scan.ALPHABETIC if flags == scan.SYMBOL else flags
    if punctuation and flags & scan.SYMBOL:
        flags ^= scan.SYMBOL | scan.SINGLE
    written = rules.spell(chr(code))
    may_be_final_sigma = written == "σ" and _written(chr(code), rules.version) == "Σ"
    if len(written) != 1 or _among(written, characters.COMPOSING) or may_be_final_sigma:
        flags, written = flags | scan.IRREGULAR, "?"
    return flags | ord(written) << scan.CODE_SHIFT


def _among(character: str, members: str) -> bool:
    return re.match(f"[{members}]", character) is not None


@cache
def _role(character: str, version: int) -> int:
    """Return a character's flags. SYMBOL marks a visible character that is not part of a word."""
    if version == 1:
        return _role_by_category(character)
    if character == "_":
        return scan.ALPHABETIC | scan.KATAKANA if version == 2 else scan.SYMBOL | scan.CONNECTOR
    if character.isascii():  # This spares a program that reads only ASCII from compiling patterns.
        return _role_by_category(character) | (scan.QUOTE if character == '"' else 0)
    if (plain := _plain(character)) != character:
        return _role(plain[0], version)
    category = unicodedata.category(character)
    if character == characters.ZERO_WIDTH_SPACE:
        return 0
    if character in characters.INVISIBLE_MARKS:
        return _INVISIBLE
    if character in characters.MID_LETTER:
        return scan.SYMBOL | scan.INNER
    if category == "Pc":
        return _role("_", version)
    if category != "Cn" and _among(character, characters.KATAKANA):
        return scan.KATAKANA
    if _among(character, characters.LETTER_SIGNS):
        return _LETTER
    role = _role_by_category(character)
    if role == _LETTER:
        if _among(character, characters.SINGLE_LETTERS):
            return scan.SINGLE
        if _among(character, characters.UNSPACED):
            return scan.UNSPACED
        if _among(character, characters.HEBREW):
            return _LETTER | scan.HEBREW
    return role | scan.WORD if role & scan.MARK else role


def _role_by_category(character: str) -> int:
    """Return a character's flags in version 1, which later versions refine."""
    category = unicodedata.category(character)
    if not character.isascii():
        if category == "Cf" or _among(character, characters.VARIATION_SELECTORS):
            return _INVISIBLE
        if _among(character, characters.HAN):
            return scan.SINGLE
    if category[0] == "L":
        return _LETTER
    if category[0] == "M":
        return _LETTER | scan.MARK | scan.IRREGULAR
    if category[0] == "N" or character == "_":
        return scan.ALPHABETIC
    if character in "'’":
        return scan.SYMBOL | scan.INNER
    return 0 if category[0] == "Z" or category in ("Cc", "Cs") else scan.SYMBOL


def _plain(character: str) -> str:
    """Return what a presentation form or an apostrophe stands for, and any other unchanged."""
    if character in characters.APOSTROPHES:
        return "'"
    is_form = unicodedata.decomposition(character).startswith(characters.PRESENTATION_TAGS)
    is_in_word = unicodedata.category(character).startswith(("L", "N", "Pc"))
    if (is_form and is_in_word) or _among(character, characters.LIGATURES):
        # An isolated Arabic vowel sign decomposes with a space before it. Two signs stand for whole
        # phrases, and are kept.
        plain = unicodedata.normalize("NFKC", character).lstrip(" ")
        return character if " " in plain else plain
    return character


@cache
def _written(character: str, version: int) -> str:
    """Return what a character adds to its word, before NFC and lower-casing."""
    if _role(character, version) & scan.INVISIBLE and character not in characters.JOINERS:
        return ""
    return character.replace("’", "'") if version == 1 else _plain(character)


def _with_marks_sorted(word: str) -> str:
    """Return NFD. `unicodedata` sorts a run of marks by insertion, which takes quadratic time."""
    decomposed = "".join(unicodedata.normalize("NFD", character) for character in word)
    runs = groupby(decomposed, lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)
