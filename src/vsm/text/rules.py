"""What a word is: classes of characters, the rules of some languages, and the scanner's flags.

The scanner can only map one character to one character. Where that is not enough, as for a
combining mark, a ligature or a final sigma, it leaves the word unchanged and marks it as
irregular. `Rules.spell` then normalises it, once for each distinct word.
"""

import re
import unicodedata
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from vsm._native import scan
from vsm._support import checks

# These are the classes of characters that the word rules need and `unicodedata` does not have.
# Most are values of the property Word_Break in Unicode Standard Annex 29. Each class is written as
# a regular expression's set, and applies only to the characters that the running Python knows.

HAN = (
    "\u2e80-\u2fdf\u3005\u3007\u3021-\u3029\u3038-\u303b\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
    "\U00020000-\U0003ffff"
)
VARIATION_SELECTORS = "\u180b-\u180d\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef"
# The only characters other than marks that NFC joins to the one before: Hangul and Kirat Rai.
COMPOSING = "\u1160-\u11ff\U00016d63-\U00016d6a"
JOINERS = "\u200c\u200d"

# Version 1 of the rules uses none of the classes below.

ZERO_WIDTH_SPACE = "\u200b"
INVISIBLE_MARKS = "\u034f\u17b4\u17b5"
# Hiragana, and the ideographs of Tangut, Khitan and Nüshu. Each is a word, as a Han character is.
SINGLE_LETTERS = (
    "\u3006\u3041-\u3096\u309d-\u309f\U00017000-\U00018dff\U0001b001-\U0001b11f\U0001b123"
    "\U0001b132\U0001b150-\U0001b152\U0001b170-\U0001b2ff"
)
KATAKANA = (
    "\u3031-\u3035\u309b\u309c\u30a0-\u30fa\u30fc-\u30ff\u31f0-\u31ff\u32d0-\u32fe\u3300-\u3357"
    "\U0001aff0-\U0001b000\U0001b120-\U0001b122\U0001b155\U0001b164-\U0001b167"
)
# The blocks of Thai, Lao, Myanmar, Khmer, the Tai scripts and Ahom.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\ua9e0-\ua9ff\uaa60-\uaadf"
    "\U00011700-\U0001174f"
)
HEBREW = "\u05d0-\u05f2\ufb1d\ufb1f-\ufb28\ufb2a-\ufb4f"
# Symbols and punctuation that count as letters, such as tone letters, the Armenian marks of
# intonation, the Hebrew geresh and letters in circles.
LETTER_SIGNS = (
    "\u02c2-\u02c5\u02d2-\u02d7\u02de\u02df\u02e5-\u02eb\u02ed\u02ef-\u02ff\u055a-\u055c\u055e"
    "\u058a\u05f3\u24b6-\u24e9\ua708-\ua716\ua720\ua721\ua789\ua78a\uab5b"
    "\U0001f130-\U0001f149\U0001f150-\U0001f169\U0001f170-\U0001f189"
)
# Middle dots, the Armenian abbreviation mark and the Hebrew gershayim.
MID_LETTER = "\u00b7\u0387\u055f\u05f4\u2027"
APOSTROPHES = "\u2018\u2019\uff07"

# A presentation form is replaced by the plain letters that it stands for. It is a letter, digit or
# underscore whose decomposition has one of these tags, or else one of the ligatures and digraphs,
# the long s, or a radical that PDFs use for the Han character of the same shape.
PRESENTATION_TAGS = ("<wide", "<narrow", "<font", "<initial", "<medial", "<final", "<isolated")
LIGATURES = (
    "\u0132\u0133\u013f\u0140\u017f\u01c4-\u01cc\u01f1-\u01f3\u0587\u0edc\u0edd\u1e9b"
    "\u2e80-\u2fdf\ufb00-\ufb17\ufb4f"
)


# In these languages, the lower case of I is the dotless ı.
DOTLESS_I = ("azerbaijani", "turkish")

# Shortened words that are written against their neighbour. They are listed, so that names such as
# O'Brien and fixed words such as aujourd'hui stay whole.
ELISIONS = {
    "catalan": "d' l' m' n' s' t' 'l 'ls 'm 'n 'ns 's 't",
    "french": "c' d' j' l' m' n' s' t' qu' jusqu' lorsqu' puisqu' quoiqu'",
    "italian": """
        c' d' l' m' n' s' t' v' ch' gl' un' gliel'
        all' coll' dall' dell' nell' pell' sull' agl' dagl' degl' negl' sugl'
        quest' quell' quegl' alcun' ciascun' nessun' qualcun' qualch' qualcos' nient' null'
        tutt' quant' tant' molt' poc' altr' ogn' nostr' vostr' mezz'
        anch' neanch' com' cos' dov' quand' qual' senz' sott' sopr' contr' foss' dev' pover'
        bell' brav' buon' grand' sant' terz' quart' ultim'
        cinqu' quattr' sett' ott' diec' vent' trent' quarant' cinquant' sessant' settant' ottant'
        novant' cent' mill'
    """,
}

LANGUAGES = tuple(sorted([*DOTLESS_I, *ELISIONS]))

# Raise this when a change gives any text different tokens. Keep the old rules for saved files.
VERSION = 3

_JOINER_RUN = re.compile(f"[{JOINERS}]+")
_LONG = 200  # the length from which a word's combining marks are sorted here
_LETTER = scan.ALPHABETIC | scan.LETTER
_INVISIBLE = scan.INVISIBLE | scan.IRREGULAR


def checked_language(language: object) -> str | None:
    """Check the argument `language`."""
    if language is None:
        return None
    name = checks.instance("language", language, str).lower()
    if name not in LANGUAGES:
        raise ValueError(
            f"language must be one of {', '.join(map(repr, LANGUAGES))}, not {language!r}; "
            "other languages have no rules of their own, so leave it out"
        )
    return name


def without_apostrophe(word: str, language: str | None) -> str:
    """Return an elision without its apostrophe, which lists of stop words often include."""
    is_elision = "'" in word and word.lower() in ELISIONS.get(language or "", "").split()
    return word.strip("'") if is_elision else word


class Rules(NamedTuple):
    """One version of the rules, with the options that change them."""

    version: int
    lowercase: bool
    language: str | None
    keeps_signs: bool = False  # whether signs such as those of C++ and #1 are part of a word

    @cache  # noqa: B019 (there are few sets of rules, and equal ones share a scanner)
    def scanner(self, punctuation: bool) -> scan.Scanner:
        """Return the scanner that follows these rules."""
        elisions = ELISIONS.get(self.language or "", "")
        return scan.Scanner(partial(_describe, self, punctuation), elisions)

    def spell(self, word: str) -> str:
        """Return the normal form of one word."""
        if not word.isascii():
            word = "".join([_written(character, self.version) for character in word])
            word = _JOINER_RUN.sub(self._if_between_letters, word)
            word = _with_marks_sorted(word) if len(word) > _LONG else word
            word = unicodedata.normalize("NFC", word)
        if self.lowercase:
            word = word.replace("I", "ı") if self.language in DOTLESS_I else word
            word = unicodedata.normalize("NFC", word.replace("İ", "i").lower())
        return word

    def _if_between_letters(self, joiners: re.Match[str]) -> str:
        """Keep a run of zero-width joiners only if it has a letter on each side."""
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
    if len(written) != 1 or _among(written, COMPOSING) or may_be_final_sigma:
        flags, written = flags | scan.IRREGULAR, "?"
    return flags | ord(written) << scan.CODE_SHIFT


def _among(character: str, members: str) -> bool:
    """Say whether a character is in one of the classes at the top of this module."""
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
    if character == ZERO_WIDTH_SPACE:
        return 0
    if character in INVISIBLE_MARKS:
        return _INVISIBLE
    if character in MID_LETTER:
        return scan.SYMBOL | scan.INNER
    if category == "Pc":
        return _role("_", version)
    if category != "Cn" and _among(character, KATAKANA):
        return scan.KATAKANA
    if _among(character, LETTER_SIGNS):
        return _LETTER
    role = _role_by_category(character)
    if role == _LETTER:
        if _among(character, SINGLE_LETTERS):
            return scan.SINGLE
        if _among(character, UNSPACED):
            return scan.UNSPACED
        if _among(character, HEBREW):
            return _LETTER | scan.HEBREW
    return role | scan.WORD if role & scan.MARK else role


def _role_by_category(character: str) -> int:
    """Return a character's flags in version 1, which later versions refine."""
    category = unicodedata.category(character)
    if not character.isascii():
        if category == "Cf" or _among(character, VARIATION_SELECTORS):
            return _INVISIBLE
        if _among(character, HAN):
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
    if character in APOSTROPHES:
        return "'"
    is_form = unicodedata.decomposition(character).startswith(PRESENTATION_TAGS)
    is_in_word = unicodedata.category(character).startswith(("L", "N", "Pc"))
    if (is_form and is_in_word) or _among(character, LIGATURES):
        # An isolated Arabic vowel sign decomposes with a space before it. Two signs stand for whole
        # phrases, and are kept.
        plain = unicodedata.normalize("NFKC", character).lstrip(" ")
        return character if " " in plain else plain
    return character


@cache
def _written(character: str, version: int) -> str:
    """Return what a character adds to its word, before NFC and lower-casing."""
    if _role(character, version) & scan.INVISIBLE and character not in JOINERS:
        return ""
    return character.replace("’", "'") if version == 1 else _plain(character)


def _with_marks_sorted(word: str) -> str:
    """Return NFD. `unicodedata` sorts a run of marks by insertion, which takes quadratic time."""
    decomposed = "".join(unicodedata.normalize("NFD", character) for character in word)
    runs = groupby(decomposed, lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)
