"""Splits text into words."""

from collections.abc import Callable, Iterable
from typing import Any

from vsm._base import checks
from vsm._base.types import Json, Splitter
from vsm._io.archive import Unsuitable
from vsm._native import scan
from vsm._runtime import tuning
from vsm.text import _stop_words, rules
from vsm.text._lexicon import Lexicon

__all__ = ["Tokenizer"]

_RAW = chr(scan.RAW)


class Tokenizer:
    """A function from a text to its tokens, which `Corpus` runs in native code.

    A word is a run of Unicode letters, marks, digits and underscores, normalised to NFC. An
    apostrophe or a zero-width joiner or non-joiner between two letters stays inside the word.
    Other invisible characters are dropped, and each Han character is a word.

    Parameters
    ----------
    lowercase : bool
        Lower-case each word as Python does, except that İ becomes i.
    punctuation : bool
        Make every other visible character a token too.
    stop_words : collection of str, or "english"
        Words to remove, before stemming. They are normalised and lower-cased as the text is.
    stemmer : str or callable
        A Snowball language, which needs PyStemmer, or a function from a word to its stem. It
        runs once per distinct word. An empty stem removes the word.

    Examples
    --------
    >>> Tokenizer()("Don’t panic: vitamin C, 我爱猫")
    ["don't", 'panic', 'vitamin', 'c', '我', '爱', '猫']
    >>> Tokenizer(punctuation=True, stop_words=["The"])("The end.")
    ['end', '.']
    """

    def __init__(
        self,
        *,
        lowercase: bool = True,
        punctuation: bool = False,
        stop_words: Iterable[str] | str | None = None,
        stemmer: str | Callable[[str], str] | None = None,
    ) -> None:
        self._lowercase = checks.flag("lowercase", lowercase)
        self._punctuation = checks.flag("punctuation", punctuation)
        self._stop_words = frozenset(map(self._spell, _listed(stop_words)))
        if isinstance(stemmer, str):
            stemmer = stemmer.lower()
            _snowball(stemmer)
        elif stemmer is not None and not callable(stemmer):
            raise TypeError(f"stemmer must be a language or a callable, not {stemmer!r}")
        self._stemmer = stemmer

    @property
    def lowercase(self) -> bool:
        """Whether words are lower-cased."""
        return self._lowercase

    @property
    def punctuation(self) -> bool:
        """Whether visible characters outside words are tokens."""
        return self._punctuation

    @property
    def stop_words(self) -> frozenset[str]:
        """The words that are removed."""
        return self._stop_words

    @property
    def stemmer(self) -> str | Callable[[str], str] | None:
        """The Snowball language or the function that stems words."""
        return self._stemmer

    def __call__(self, text: str) -> list[str]:
        """Return the tokens of one text."""
        checks.instance("text", text, str)
        tokens = self._scanner.split(text.encode("utf-8", "surrogatepass"), tuning.VECTOR_LEVEL)
        if not text.isascii():
            tokens = [self._spell(token[1:]) if token[0] == _RAW else token for token in tokens]
        if self._stop_words:
            tokens = [token for token in tokens if token not in self._stop_words]
        if self._stemmer is not None:
            words = list(dict.fromkeys(tokens))
            stems = dict(zip(words, self._stem(words), strict=True))
            tokens = [stems[token] for token in tokens if stems[token]]
        return tokens

    def _rewrite(self, words: Lexicon) -> None:
        """Apply the steps that follow scanning in `__call__`, once for each distinct word."""
        words.respell(lambda raw: [self._spell(word[1:]) for word in raw], prefix=scan.RAW)
        words.remove(self._stop_words)
        if self._stemmer is not None:
            words.respell(self._stem)
            words.remove([""])

    @property
    def _scanner(self) -> scan.Scanner:
        return rules.scanner(self._lowercase, self._punctuation)

    def _spell(self, word: str) -> str:
        return rules.spell(word, self._lowercase)

    def _stem(self, words: list[str]) -> list[str]:
        if not callable(self._stemmer):
            return list(_snowball(str(self._stemmer)).stemWords(words))
        stems = list(map(self._stemmer, words))
        for word, stem in zip(words, stems, strict=True):
            if not isinstance(stem, str):
                raise TypeError(f"the stemmer must return a str, but gave {stem!r} for {word!r}")
        return stems

    def _arguments(self) -> Json:
        return {
            "lowercase": self._lowercase,
            "punctuation": self._punctuation,
            "stop_words": sorted(self._stop_words),
            "stemmer": self._stemmer,
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tokenizer) and self._arguments() == other._arguments()

    def __hash__(self) -> int:
        return hash((self._lowercase, self._punctuation, self._stop_words))

    def __repr__(self) -> str:
        arguments, defaults = self._arguments(), Tokenizer()._arguments()
        changed = {name: value for name, value in arguments.items() if value != defaults[name]}
        if self._stop_words == _stop_words.ENGLISH:
            changed["stop_words"] = "english"
        return f"Tokenizer({', '.join(f'{name}={value!r}' for name, value in changed.items())})"


def _listed(stop_words: Iterable[str] | str | None) -> list[str]:
    if stop_words is None:
        return []
    if isinstance(stop_words, str):
        if stop_words != "english":
            raise ValueError(f"stop_words must be 'english' or a list of words, not {stop_words!r}")
        return list(_stop_words.ENGLISH)
    if not isinstance(stop_words, Iterable):
        raise TypeError(f"stop_words must be a list of words, not {type(stop_words).__name__}")
    return [checks.instance("a stop word", word, str).strip() for word in stop_words]


def _snowball(language: str) -> Any:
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


def resolve(tokenizer: Splitter | None) -> Splitter:
    """Check a `tokenizer` argument, and replace None by the default."""
    if tokenizer is not None and (not callable(tokenizer) or isinstance(tokenizer, type)):
        raise TypeError(f"tokenizer must be a Tokenizer(...) or a function, not {tokenizer!r}")
    return Tokenizer() if tokenizer is None else tokenizer


def record_of(tokenizer: Splitter | None) -> Json | None:
    """Describe a tokenizer in JSON. A function can only be described by its name."""
    if tokenizer is None:
        return None
    if isinstance(tokenizer, _Absent):
        return tokenizer.record
    if type(tokenizer) is not Tokenizer:
        return {"function": _name(tokenizer)}
    record = {"rules": rules.VERSION, **tokenizer._arguments()}
    if callable(tokenizer.stemmer):
        record["stemmer"] = {"function": _name(tokenizer.stemmer)}
    return record


def restore(record: Json | None, given: Splitter | None) -> Splitter | None:
    """Return the tokenizer of a saved object: the one given to `load`, or the one recorded."""
    if record is None:
        return given
    for part in (record, record.get("stemmer")):
        if isinstance(part, dict) and "function" in part:
            return given or _Absent(str(part["function"]), record)
    if record["rules"] != rules.VERSION:
        raise Unsuitable(f"has tokenizer rules {record['rules']}, from a newer vsm, so upgrade it")
    own = Tokenizer(**{name: record[name] for name in Tokenizer()._arguments()})
    if given not in (None, own):
        raise Unsuitable(f"was read with {own!r:.200}, which new texts need too; pass no tokenizer")
    return own


def as_token(word: str, tokenizer: Splitter | None) -> str:
    """Return a word's token if a Tokenizer gives exactly one, and otherwise the word itself."""
    tokens = tokenizer(word) if isinstance(tokenizer, Tokenizer) else []
    return tokens[0] if len(tokens) == 1 else word


def _name(function: object) -> str:
    return str(getattr(function, "__qualname__", type(function).__qualname__))


class _Absent:
    """Replaces a function that could not be saved. It raises an error if it is given new text."""

    def __init__(self, name: str, record: Json) -> None:
        self.name, self.record = name, record

    def __call__(self, text: str) -> list[str]:
        raise ValueError(
            f"the tokenizer uses the function {self.name}, which a file cannot hold; "
            "pass it again, as in vsm.load(path, tokenizer=...)"
        )
