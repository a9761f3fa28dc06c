"""Notices when the libraries that decide what a word is have changed since an object was saved.

Those are Python's Unicode tables and PyStemmer. A new release of PyStemmer leaves most languages
alone, so its version is not enough. The stems of some test words are recorded too, and compared.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from vsm._base import checks
from vsm._base.types import Json
from vsm._saving import stem_samples

ADVICE = "Build it again from the texts"


def snowball(language: str) -> Any:
    """Return a new stemmer. Threads cannot share one, because it keeps state while it works."""
    try:
        import Stemmer
    except ImportError as error:
        raise ImportError(f"stemmer={language!r} needs PyStemmer: pip install PyStemmer") from error
    try:
        return Stemmer.Stemmer(language, 0)
    except (KeyError, UnicodeError):
        known = ", ".join(Stemmer.algorithms())
        raise ValueError(f"there is no stemmer for {language!r}; choose from {known}") from None


def stemmer_version() -> str:
    """Return the version of PyStemmer."""
    import Stemmer

    if Stemmer.version() != "2.0.1":
        return str(Stemmer.version())
    from importlib import metadata  # Every release from 2.0.1 to 3.0.0 calls itself 2.0.1.

    return next((found.version for found in metadata.distributions(name="PyStemmer")), "2.0.1")


def record(stemmer: object) -> Json:
    """Describe the libraries that a tokenizer with this stemmer now uses."""
    found = {"unicode": unicodedata.unidata_version}
    if not isinstance(stemmer, str):
        return found
    words = stem_samples.changed(stemmer)
    pairs = zip(words, snowball(stemmer).stemWords(words), strict=True)
    return found | {"pystemmer": stemmer_version(), "stems": list(map(" ".join, pairs))}


def tokenizers_in(settings: Json) -> Iterator[Json]:
    """Yield the record of the tokenizer in an object's settings, and those of its blocks."""
    if settings.get("tokenizer"):
        yield checks.instance("tokenizer", settings["tokenizer"], dict)
    for block in settings.get("blocks", {}).values():
        yield from tokenizers_in(block)


def check(settings: Json, source: str) -> None:
    """Warn if the present libraries may give other words than those that the settings record."""
    messages: list[str | None] = []
    for tokenizer in tokenizers_in(settings):
        if saved := tokenizer.get("libraries"):
            messages += _unicode_change(saved), _stemmer_change(tokenizer["stemmer"], saved)
    for message in filter(None, dict.fromkeys(messages)):
        checks.warn(f"{source} {message}")


def _unicode_change(saved: Json) -> str | None:
    then, now = saved["unicode"], unicodedata.unidata_version
    if then == now:
        return None
    return (
        f"was made with Unicode {then}, and this Python has Unicode {now}. A word with a character "
        "that only one of them knows is now split differently, and will not be found. Other words "
        f"are not affected. {ADVICE}, or use a Python that has Unicode {then}"
    )


def _stemmer_change(language: object, saved: Json) -> str | None:
    if not isinstance(language, str):
        return None
    try:
        stemmer = snowball(language)
    except (ImportError, ValueError):  # Whatever needs to stem a word will raise this again.
        return None
    then, now = str(saved["pystemmer"]), stemmer_version()
    old = dict(pair.split(" ", 1) for pair in saved["stems"])
    new = dict(zip(old, stemmer.stemWords(list(old)), strict=True))
    versions = f"was made with PyStemmer {then}, and the installed PyStemmer {now}"
    advice = f"{ADVICE}, or run pip install PyStemmer=={then}" if then != now else ADVICE
    changes = [f"{w!r} was {old[w]!r} and is now {new[w]!r}" for w in old if old[w] != new[w]]
    if changes:
        return (
            f"{versions} stems {language} differently: {', '.join(changes[:2])}. "
            f"Such words will not be found. {advice}"
        )
    releases = _release(then), _release(now)
    if releases[0] != releases[1] and max(releases) > stem_samples.NEWEST_RELEASE:
        return (
            f"{versions} may stem {language} differently. The test words have kept their stems, "
            f"but they cover only the changes up to {stem_samples.NEWEST_RELEASE[0]}."
            f"{stem_samples.NEWEST_RELEASE[1]}. {advice}"
        )
    return None


def _release(version: str) -> tuple[int, ...]:
    """Return the first two numbers of a version. The later ones are raised for packaging fixes."""
    return tuple(map(int, re.findall(r"\d{1,9}", version)[:2]))


def without_versions(settings: Json) -> Json:
    """Return settings whose tokenizers have only the options that the user chose."""
    plain = dict(settings)
    if tokenizer := settings.get("tokenizer"):
        plain["tokenizer"] = {k: v for k, v in tokenizer.items() if k not in ("rules", "libraries")}
    if blocks := settings.get("blocks"):
        plain["blocks"] = {name: without_versions(block) for name, block in blocks.items()}
    return plain


def difference(first: Json, second: Json, only_ascii: bool) -> str | None:
    """Name a version in which two settings differ, if that can give the same text other words.

    Words in ASCII are the same under all versions of the rules and of Unicode.
    """
    for one, other in zip(tokenizers_in(first), tokenizers_in(second), strict=False):
        ours, theirs = one.get("libraries", {}), other.get("libraries", {})
        stems = [dict(pair.split(" ", 1) for pair in x.get("stems", ())) for x in (ours, theirs)]
        if any(stems[1].get(word, stem) != stem for word, stem in stems[0].items()):
            return f"PyStemmer {ours['pystemmer']} and {theirs['pystemmer']}"
        if not only_ascii and one.get("rules") != other.get("rules"):
            return f"versions {one['rules']} and {other['rules']} of the word rules"
        if not only_ascii and ours and theirs and ours["unicode"] != theirs["unicode"]:
            return f"Unicode {ours['unicode']} and {theirs['unicode']}"
    return None
