"""The languages that need word rules of their own."""

from vsm._base import checks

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

NAMES = tuple(sorted([*DOTLESS_I, *ELISIONS]))


def checked(language: object) -> str | None:
    """Check the argument `language`."""
    if language is None:
        return None
    name = checks.instance("language", language, str).lower()
    if name not in NAMES:
        raise ValueError(
            f"language must be one of {', '.join(map(repr, NAMES))}, not {language!r}; "
            "other languages have no rules of their own, so leave it out"
        )
    return name


def bare(word: str, language: str | None) -> str:
    """Return an elision without its apostrophe, which lists of stop words often include."""
    is_elision = "'" in word and word.lower() in ELISIONS.get(language or "", "").split()
    return word.strip("'") if is_elision else word
