"""Translates a vectorizer's parameters into an `Analysis`.

scikit-learn's analyzer is a partial function with a keyword for each of its steps: decoder,
preprocessor, tokenizer and ngrams. A step is skipped by setting it to None. So the analyzer can be
made to run only the steps that native code cannot do.
"""

import logging
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, filterfalse
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from vsm._base.types import Integers
from vsm._runtime import tuning
from vsm.sklearn import _host
from vsm.text import ngrams, patterns
from vsm.text.analysis import Analysis

_WHOLE_ANALYSIS = (
    "build_analyzer",
    "_word_ngrams",
    "_char_ngrams",
    "_char_wb_ngrams",
    "_white_spaces",
)
_BETWEEN_SPACES = r"\S+"  # matches what str.split returns
_PER_DOCUMENT = 16  # Python's overhead for one document, measured in characters.


class Few(NamedTuple):
    """The terms of documents that are so short that starting the kernels would take longer."""

    terms: list[Any]
    offsets: Integers


class Many(NamedTuple):
    """Documents that are ready for native code, and what that has to do with them."""

    documents: Iterable[Any]
    analysis: Analysis


class _Steps(NamedTuple):
    """The steps that have to run in Python before native code can take over."""

    until: str  # what they give: "texts", "tokens" or "terms", or "documents" if there are none
    cause: str | None = None  # the setting that makes them call the user's code
    keep_lists: bool = False  # whether they leave a list as it is


# The steps that are already done at each stage. The other steps turn its items into terms.
_BEHIND: dict[str, dict[str, None]] = {
    "documents": {},
    "texts": {"decoder": None, "preprocessor": None},
    "tokens": {"decoder": None, "preprocessor": None, "tokenizer": None},
}


def read(vectorizer: Any, documents: Iterable[Any], hashing: bool = False) -> Few | Many:
    """Start to analyze documents. With `hashing`, refuse the input that FeatureHasher refuses."""
    analyze, steps = vectorizer.build_analyzer(), _steps(vectorizer)
    items = _run(vectorizer, analyze, steps, documents)
    head: list[Any] = []
    size, are_split = 0, steps.until in ("tokens", "terms")
    # Python handles lists of tokens so fast that the kernels pay off only on a larger input.
    limit = tuning.FEW_CHARACTERS * (4 if steps.keep_lists else 1)
    for item in items:
        suspect = hashing and are_split and not head and isinstance(item, str)
        if suspect and (steps.until == "terms" or analyze(item, **_BEHIND["tokens"]) is item):
            raise ValueError("Samples can not be a single string; expected a list of terms")
        # Tokens are copied, because a generator may hand out one list again with new contents.
        head.append(list(item) if are_split else item)
        size += _PER_DOCUMENT + (len(head[-1]) if isinstance(head[-1], (str, bytes, list)) else 0)
        if size > limit:
            return _many(vectorizer, analyze, steps, chain(head, items))

    if _host.LOG.isEnabledFor(logging.INFO):
        _many(vectorizer, analyze, steps, iter(()))  # This logs what a larger call would log.
    terms: list[Any] = []
    offsets = [0]
    for item in head:
        terms.extend(item if steps.until == "terms" else analyze(item, **_BEHIND[steps.until]))
        offsets.append(len(terms))
    return Few(terms, np.array(offsets, np.int64))


def _steps(vectorizer: Any) -> _Steps:
    """Find the last step that only Python can do. The token pattern is left to `_many`."""
    analyzer, tokenizer = vectorizer.analyzer, vectorizer.tokenizer
    if name := _host.overridden(vectorizer, _WHOLE_ANALYSIS):
        return _Steps("terms", f"its own {name}")
    name = _host.overridden(vectorizer, ("decode", "build_preprocessor"))
    plain = vectorizer.input == "content" and not name
    if callable(analyzer):
        if _same_code(analyzer, _identity):
            return _Steps("terms", None, plain)
        is_native = plain and _is_split(analyzer)
        return _Steps("documents") if is_native else _Steps("terms", "a callable analyzer")
    shortest, longest = vectorizer.ngram_range
    whole = isinstance(shortest, (int, np.integer)) and isinstance(longest, (int, np.integer))
    if not whole or not 1 <= shortest <= longest <= ngrams.MAX_LENGTH:
        return _Steps("terms", f"ngram_range={vectorizer.ngram_range!r}")

    preprocessor, accents = vectorizer.preprocessor, vectorizer.strip_accents
    cause = name and f"its own {name}"
    if preprocessor is not None and not _same_code(preprocessor, _identity):
        cause = "a callable preprocessor"
    elif preprocessor is None and callable(accents):
        cause = "a callable strip_accents"
    if analyzer == "word" and _host.overridden(vectorizer, ("build_tokenizer",)):
        return _Steps("tokens", "its own build_tokenizer")
    if analyzer == "word" and tokenizer is not None and not _is_split(tokenizer):
        if not _same_code(tokenizer, _identity):
            return _Steps("tokens", "a callable tokenizer")
        unchanged = preprocessor is not None or not (vectorizer.lowercase or accents)
        return _Steps("tokens", cause, plain and unchanged and not cause)
    is_native = plain and preprocessor is None and not accents and analyzer != "char"
    return _Steps("documents" if is_native else "texts", cause)


def _run(vectorizer: Any, analyze: Any, steps: _Steps, documents: Iterable[Any]) -> Iterator[Any]:
    """Return the results of the steps for each document."""
    if steps.until == "documents":
        return iter(documents)
    if steps.until != "terms":
        analyze = partial(analyze, ngrams=None)
    if steps.keep_lists:
        return (item if type(item) is list else analyze(item) for item in documents)
    if steps.until != "texts":
        return map(analyze, documents)

    analyze = partial(analyze, tokenizer=None)
    if steps.cause or vectorizer.preprocessor is not None:
        return map(analyze, documents)
    lowercase = vectorizer.lowercase
    if vectorizer.strip_accents == "unicode":
        analyze = partial(analyze, preprocessor=partial(_without_accents, lowercase=lowercase))
    if vectorizer.input != "content":
        return map(analyze, documents)
    fold = str.lower if lowercase else str  # ASCII needs no decoding and has no accents
    return (
        fold(item) if type(item) is str and item.isascii() else analyze(item) for item in documents
    )


def _many(vectorizer: Any, analyze: Any, steps: _Steps, items: Iterator[Any]) -> Many:
    """Describe the steps that remain, and log the setting that keeps any in Python."""
    analysis, cause = Analysis(), steps.cause
    if callable(vectorizer.analyzer) and steps.until == "documents":
        route = patterns.route(_BETWEEN_SPACES, False)
        analysis = Analysis(route=route, convert=partial(_text, vectorizer.decode))
    elif steps.until != "terms":
        unit, (shortest, longest) = vectorizer.analyzer, map(int, vectorizer.ngram_range)
        stop_words = analyze.keywords.get("stop_words") or ()
        prepare = partial(analyze, **{"tokenizer": None, "ngrams": None, **_BEHIND[steps.until]})
        analysis = Analysis(unit, (shortest, longest), None, stop_words, partial(_text, prepare))
    if steps.until in ("documents", "texts") and vectorizer.analyzer in ("word", "char_wb"):
        splits = vectorizer.analyzer == "char_wb" or vectorizer.tokenizer is not None
        pattern = _BETWEEN_SPACES if splits else vectorizer.token_pattern
        folds = steps.until == "documents" and bool(vectorizer.lowercase)
        route = patterns.route(pattern, folds) if isinstance(pattern, str) else None
        analysis = analysis._replace(route=route)
        if route is None:
            cause = f"token_pattern={pattern!r}"
            items = map(partial(analyze, ngrams=None, **_BEHIND[steps.until]), items)
    if cause:
        _host.log_python(vectorizer, cause)
    return Many(items, analysis)


def _text(prepare: Callable[[Any], Any], document: Any) -> str:
    """Prepare a document that native code cannot read as it is."""
    text = prepare(document)
    if not isinstance(text, str):
        raise TypeError(f"expected string or bytes-like object, got {type(text).__name__!r}")
    return text


def _identity(document: Any) -> Any:
    return document


def _split(text: Any) -> Any:
    return text.split()


def _same_code(function: Any, model: Callable[[Any], Any]) -> bool:
    """Say whether a function compiles to the same instructions as a model that has no constants."""
    if type(function) is not FunctionType:
        return False
    code, wanted = function.__code__, model.__code__
    takes_one_argument = (code.co_argcount, code.co_kwonlyargcount) == (1, 0)
    return takes_one_argument and (code.co_code, code.co_names) == (wanted.co_code, wanted.co_names)


def _is_split(function: Any) -> bool:
    return function is str.split or _same_code(function, _split)


def _without_accents(text: str, lowercase: bool) -> str:
    """Do what strip_accents="unicode" does, without a Python loop over the characters."""
    text = text.lower() if lowercase else text
    if text.isascii():
        return text
    return "".join(filterfalse(unicodedata.combining, unicodedata.normalize("NFKD", text)))
