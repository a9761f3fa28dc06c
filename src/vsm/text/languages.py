"""What a language's name stands for in a search: word rules, stop words and a stemmer."""

import runpy
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from vsm._support import checks
from vsm._support.types import Json
from vsm.text import rules

# Snowball's list for Spanish has these as participles, but they mostly mean "state" and "sense".
_NOUNS = ("estado", "estados", "sentido", "sentidos")


@cache
def _stop_lists() -> Json:
    """Return the lists of bm25s. Importing it would also start Numba and JAX, where they exist."""
    package = find_spec("bm25s")
    if package is None or package.origin is None:
        raise ImportError("a language's stop words come from bm25s: pip install bm25s")
    return runpy.run_path(str(Path(package.origin).with_name("stopwords.py")))


def tokenizer_options(language: str) -> Json:
    """Return the arguments of `Tokenizer` for a language."""
    import Stemmer

    name, stemmers = checks.instance("language", language, str).lower(), Stemmer.algorithms()
    if name not in (known := sorted({*stemmers, *rules.LANGUAGES})):
        raise ValueError(
            f"language must be one of {', '.join(known)}, not {language!r}; "
            "for any other, such as Chinese, Japanese or Thai, leave it out"
        )
    spoken = {"porter": "english", "dutch_porter": "dutch"}.get(name, name)
    listed = _stop_lists().get(f"STOPWORDS_{spoken.upper()}", ())
    return {
        "language": name if name in rules.LANGUAGES else None,
        "stop_words": spoken if spoken == "english" else [w for w in listed if w not in _NOUNS],
        "stemmer": name if name in stemmers else None,
    }
