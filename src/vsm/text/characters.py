"""The classes of characters that the word rules need and `unicodedata` does not have.

Most are values of the property Word_Break in Unicode Standard Annex 29. Each class is written as a
regular expression's set, and applies only to the characters that the running Python knows.
"""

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
