"""Notices when the libraries that decide what a word is have changed since an object was saved.

Those are Python's Unicode tables and PyStemmer.
"""

import hashlib
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from vsm._base import checks
from vsm._base.types import Json

_NAMES = {"unicode": "Unicode", "pystemmer": "PyStemmer"}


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
    return found | {"pystemmer": stemmer_version()} if isinstance(stemmer, str) else found


def tokenizers_in(settings: Json) -> Iterator[Json]:
    """Yield the record of the tokenizer in an object's settings, and those of its blocks."""
    if settings.get("tokenizer"):
        yield checks.instance("tokenizer", settings["tokenizer"], dict)
    for block in settings.get("blocks", {}).values():
        yield from tokenizers_in(block)


def check(settings: Json, source: str, has_stems: bool = False) -> None:
    """Warn if the present libraries may give other words than those that the settings record.

    An object that holds its words' stems does not depend on the version of PyStemmer.
    """
    changes: set[tuple[str, str, str]] = set()
    for tokenizer in tokenizers_in(settings):
        with suppress(ImportError):  # Whatever needs to stem a word will raise this again.
            present = record(None if has_stems else tokenizer.get("stemmer"))
            changes.update(_changes(tokenizer.get("libraries") or {}, present))
    for name, then, now in sorted(changes):
        checks.warn(
            f"{source} was made with {name} {then}, and this program has {name} {now}, which may "
            f"give other words for new text. Build it again from the texts, or use {name} {then}"
        )


def _changes(first: Json, second: Json) -> Iterator[tuple[str, str, str]]:
    """Yield each library whose release differs. Its third number only counts packaging fixes."""
    for key, name in _NAMES.items():
        if key in first and key in second:
            versions = str(first[key]), str(second[key])
            if versions[0].split(".")[:2] != versions[1].split(".")[:2]:
                yield name, *versions


def phrases_digest(tokenizer: Json) -> str:
    """Identify the phrases that a text was read with, even if this record lists only some."""
    listed = "\n".join(tokenizer.get("phrases", ())).encode("utf-8", "surrogatepass")
    return str(tokenizer.get("all_phrases") or hashlib.sha256(listed).hexdigest()[:16])


def without_versions(settings: Json) -> Json:
    """Return settings whose tokenizers have only the options that the user chose."""
    plain = dict(settings)
    if tokenizer := settings.get("tokenizer"):
        ignored = "rules", "libraries", "signs", "phrases"
        plain["tokenizer"] = {k: v for k, v in tokenizer.items() if k not in ignored}
        plain["tokenizer"]["all_phrases"] = phrases_digest(tokenizer)
    if blocks := settings.get("blocks"):
        plain["blocks"] = {name: without_versions(block) for name, block in blocks.items()}
    return plain


def difference(first: Json, second: Json, words: Iterable[str]) -> str | None:
    """Name a version in which two settings differ, if that can have changed one of these words.

    Unicode and version 2 of the rules changed only words beyond ASCII, and version 3 only those
    with an underscore at an end.
    """
    listed = cache(lambda: list(words))
    for one, other in zip(tokenizers_in(first), tokenizers_in(second), strict=False):
        for name, ours, theirs in _changes(one.get("libraries", {}), other.get("libraries", {})):
            if name == "PyStemmer" or not all(map(str.isascii, listed())):
                return f"{name} {ours} and {theirs}"
        older, newer = sorted(each.get("rules", 0) for each in (one, other))
        if (older < 2 <= newer and not all(map(str.isascii, listed()))) or (
            older < 3 <= newer and any(word != word.strip("_") for word in listed())
        ):
            return f"versions {older} and {newer} of the word rules"
    return None
