"""Splits text into words, removes stop words, stems the others and joins phrases."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence, Set
from functools import cache
from itertools import chain
from typing import Any

from vsm._native import scan
from vsm._support import checks, tuning
from vsm._support.archive import Reader, Unsuitable, Writer
from vsm._support.parallel import Context, lazy
from vsm._support.types import Array, Ids, Integers, Json, Splitter
from vsm.text import libraries, rules
from vsm.text.libraries import StemTable, chosen_options, snowball
from vsm.text.parts import Part
from vsm.text.phrase_joining import SEPARATOR, Joiner, Trie
from vsm.text.scanning import Finish, Lexicon

_RAW = chr(scan.RAW)  # the scanner puts this before a word that `Rules.spell` has yet to normalise
_SHOWN = 10  # the entries of a list that a warning or a repr spells out

# The closed classes of English: determiners, pronouns, auxiliaries, prepositions, conjunctions,
# some adverbs, and contractions.
_ENGLISH = """
a an the this that these those each every either neither some any no all both such another other
few many much more most several same own

i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
she her hers herself it its itself they them their theirs themselves who whom whose which what

am is are was were be been being have has had having do does did doing
can cannot could may might must shall should will would

about above across after against along among around at before behind below between by down during
for from in into of off on onto out over per since through to toward towards under until up upon
via with within without

and or but nor so yet if unless because as than though although while whereas whether
when where why how

not also again here there then thus now once only just too very however

i'm i've i'd i'll we're we've we'd we'll you're you've you'd you'll he's he'd he'll she's she'd
she'll it's it'll they're they've they'd they'll that's there's here's what's who's let's
isn't aren't wasn't weren't hasn't haven't hadn't don't doesn't didn't
can't couldn't mustn't shan't shouldn't won't wouldn't
"""
ENGLISH_STOP_WORDS = frozenset(_ENGLISH.split())


def _listed_stop_words(words: Iterable[str] | str | None) -> list[str]:
    """Return the argument `stop_words` as a list."""
    if words is None:
        return []
    if isinstance(words, str):
        if words != "english":
            raise ValueError(f"stop_words must be 'english' or a list of words, not {words!r}")
        return list(ENGLISH_STOP_WORDS)
    if not isinstance(words, Iterable):
        raise TypeError(f"stop_words must be a list of words, not {type(words).__name__}")
    return [checks.instance("a stop word", word, str).strip() for word in words]


def _listed_phrases(
    given: Iterable[Sequence[str] | str] | None, split: Callable[[str], list[str]]
) -> Iterator[list[str]]:
    """Yield the words of each phrase. `split` finds the words of a text that has no spaces."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable | None):
        raise TypeError(
            f"phrases must be a list such as [('new', 'york')], not {type(given).__name__}"
        )
    for phrase in () if given is None else given:
        is_ordered = isinstance(phrase, Iterable) and not isinstance(phrase, Set | Mapping)
        parts: list[Any] = [phrase] if isinstance(phrase, str) or not is_ordered else list(phrase)
        if not all(isinstance(part, str) for part in parts):
            raise TypeError(f"a phrase must be a str or a tuple of str, not {phrase!r:.80}")
        words = " ".join(parts).split()
        if len(words) == 1:  # It may be written as its token is.
            words = words[0].replace(SEPARATOR, " ").split()
        if len(words) < 2 and len(split("".join(words))) < 2:
            raise ValueError(
                f"a phrase needs at least two words, and {phrase!r:.80} has fewer; "
                "pass a list such as [('new', 'york')]"
            )
        yield words


def _warn_of_impossible(what: str, entries: Sequence[str], consequence: str) -> None:
    """Warn of the entries of a list that the tokenizer can never give, if there are any."""
    if entries:
        shown = ", ".join(f"{entry!r:.80}" for entry in entries[:_SHOWN])
        more = f" and {len(entries) - _SHOWN:,} more" * (len(entries) > _SHOWN)
        checks.warn(f"the tokenizer never gives these {what}, {consequence}: {shown}{more}")


class Tokenizer:
    """A function from a text to its tokens, which `Corpus` runs in native code.

    A word is a run of Unicode letters, marks and digits, normalised to NFC and with ligatures
    spelled out. An apostrophe or underscore inside a word stays there. Each Han character or
    hiragana is a word, and so is a run of katakana. The manual has the other rules.

    Parameters
    ----------
    lowercase : bool
        Lower-case each word as Python does, except that İ becomes i.
    punctuation : bool
        Make every other visible character a token too.
    stop_words : collection of str, or "english"
        Words to remove, before stemming. They are normalised and lower-cased as the text is.
    stemmer : str or callable
        A Snowball language, or a function from a word to its stem. It runs once per distinct
        word. An empty stem removes the word.
    language : {"azerbaijani", "catalan", "french", "italian", "turkish"}, optional
        Turkish and Azerbaijani lower-case I to ı. The others split off elisions, such as the
        l of l'école. No other language needs a setting.
    phrases : collection of tuples of str, or of str, optional
        Runs of words to join with "_" into one token, such as those that `phrases` finds. The
        leftmost match wins, and then the longest. A match never spans punctuation.

    Examples
    --------
    >>> Tokenizer()("Don’t panic: vitamin C, 我爱猫")
    ["don't", 'panic', 'vitamin', 'c', '我', '爱', '猫']
    >>> Tokenizer(punctuation=True, stop_words=["The"])("The end.")
    ['end', '.']
    >>> Tokenizer(language="french", phrases=["New York"])("L'école de New York")
    ['l', 'école', 'de', 'new_york']
    """

    _libraries: Json | None  # the releases of Unicode and PyStemmer that its words come from
    _keeps_signs = False  # whether signs such as those of C++ and #1 are part of a word
    _all_phrases: str | None = None  # a digest of the phrases, if `for_words` has dropped some
    _stem_table: StemTable | None = None  # only the tokenizer of a Corpus or an Index has one

    def __init__(
        self,
        *,
        lowercase: bool = True,
        punctuation: bool = False,
        stop_words: Iterable[str] | str | None = None,
        stemmer: str | Callable[[str], str] | None = None,
        language: str | None = None,
        phrases: Iterable[Sequence[str] | str] | None = None,
    ) -> None:
        self._version = rules.VERSION
        self._lowercase = checks.flag("lowercase", lowercase)
        self._punctuation = checks.flag("punctuation", punctuation)
        self._language = rules.checked_language(language)
        if isinstance(stemmer, str):
            stemmer = stemmer.lower()
            snowball(stemmer)
        elif stemmer is not None and not callable(stemmer):
            raise TypeError(f"stemmer must be a language or a callable, not {stemmer!r}")
        self._stemmer = stemmer
        self._libraries = libraries.present_versions(self._stemmer)
        listed = map(self._rules.spell, _listed_stop_words(stop_words))
        self._stop_words = frozenset(
            rules.without_apostrophe(word, self._language) for word in listed
        )
        # A stemming function may give stems in any form, so its phrases are kept as they are.
        spell = str if callable(stemmer) else cache(self._rules.spell)
        runs = {" ".join(map(spell, run)) for run in _listed_phrases(phrases, self._words)}
        self._phrases = tuple(tuple(run.split()) for run in sorted(runs))

        if not isinstance(stop_words, str):
            never = [word for word in self._stop_words if word and self._words(word) != [word]]
            _warn_of_impossible("stop words", sorted(never), "so they remove nothing")
        broken = {word for word in self._odd_words() if self._has_punctuation(word)}
        never = [" ".join(run) for run in self._phrases if not broken.isdisjoint(run)]
        _warn_of_impossible("phrases", never, "since no phrase spans punctuation")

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

    @property
    def language(self) -> str | None:
        """The language whose own rules apply."""
        return self._language

    @property
    def phrases(self) -> tuple[tuple[str, ...], ...]:
        """The runs of words that are joined, in sorted order."""
        return self._phrases

    def __call__(self, text: str) -> list[str]:
        """Return the tokens of one text."""
        words = self._split(checks.instance("text", text, str), self._scanner)
        if self._phrases:
            return [token for token, _, _ in self._tokens_of(words)]
        if self._stop_words:
            words = [word for word in words if word not in self._stop_words]
        if self._stemmer is not None:
            stems = self._stems(words)
            words = [stems[word] for word in words if stems[word]]
        return words

    def _tokens_of(self, words: list[str]) -> list[tuple[str, int, int]]:
        """Turn scanned words into tokens, each with the positions of its first and last word."""
        stems = self._stems(word for word in words if word not in self._stop_words)
        stopped = [not stems.get(word) for word in words]
        forms = [stems.get(word) or word for word in words]
        if not self._phrases:
            return [(form, i, i) for i, form in enumerate(forms) if not stopped[i]]
        is_mark = list(map(rules.is_punctuation, words))

        def is_kept(token: str, first: int, last: int) -> bool:
            if first < last:
                return token not in self._stop_words
            return not stopped[first] and (self._punctuation or not is_mark[first])

        return [match for match in self._trie.matches(forms, stopped, is_mark) if is_kept(*match)]

    def _finisher(self, context: Context) -> Finish:
        """Return the function that normalises, filters, stems and joins the scanned words."""
        spell = self._rules.spell
        joiner = self._phrases and Joiner(self._trie, self._reduce, self._punctuation, context)

        def finish(words: Lexicon, ids: Ids, offsets: Integers) -> Part:
            words.respell(lambda raw: [spell(word[1:]) for word in raw], prefix=scan.RAW)
            if joiner:
                return joiner.join(words, ids, offsets)
            self._reduce(words)
            return words.part(ids, offsets)

        return finish

    def _reduce(self, words: Lexicon) -> None:
        """Remove the stop words and stem the others, once for each distinct word."""
        words.remove(self._stop_words)
        if self._stemmer is not None:
            words.respell(self._stem_and_note)
            words.remove([""])

    def _stem_and_note(self, words: list[str]) -> list[str]:
        """Stem the words of a corpus. Unlike those of a query, they enter the table of stems."""
        if self._stem_table is not None:
            self._stem_table.note(words)
        return self._stem(words)

    @lazy
    def _rules(self) -> rules.Rules:
        return rules.Rules(self._version, self._lowercase, self._language, self._keeps_signs)

    @lazy
    def _scanner(self) -> scan.Scanner:
        return self._rules.scanner(self._punctuation or bool(self._phrases))

    @lazy
    def _trie(self) -> Trie:
        """The phrases, spelled as the tokens that they match."""
        split = {word: self._split(word, self._scanner) for word in self._odd_words()}
        runs = [
            run if split.keys().isdisjoint(run) else tuple(chain(*(split.get(w, [w]) for w in run)))
            for run in self._phrases
        ]
        if self._stemmer is not None:
            # A phrase may be given as words or as stems, and stemming a stem can change it again.
            stems = self._stems(set(chain(*runs)) - self._stop_words)
            runs = [tuple(stems.get(word) or word for word in run) for run in runs]
            runs += self._phrases
        return Trie(dict.fromkeys(run for run in runs if len(run) > 1), self._stop_words)

    def _odd_words(self) -> list[str]:
        """Return the words of the phrases that the scanner would not give as they are."""
        words = set(chain.from_iterable(self._phrases))
        return list(words.difference(self._split("\n".join(words), self._rules.scanner(False))))

    def _split(self, text: str, scanner: scan.Scanner) -> list[str]:
        """Return the words that a scanner finds in a text, in their normal form."""
        words = scanner.split(text.encode("utf-8", "surrogatepass"), tuning.VECTOR_LEVEL)
        if text.isascii():
            return words
        return [self._rules.spell(word[1:]) if word[0] == _RAW else word for word in words]

    def _words(self, text: str) -> list[str]:
        """Return the tokens of a text, were there no stop words, stemmer or phrases."""
        return self._split(text, self._rules.scanner(self._punctuation))

    def _has_punctuation(self, word: str) -> bool:
        """Return whether a word of a phrase holds punctuation, and cannot be a stem either."""
        if callable(self._stemmer):
            return False
        word = word.rstrip("'") if self._stemmer else word
        return any(map(rules.is_punctuation, self._split(word, self._scanner)))

    def _stems(self, words: Iterable[str]) -> dict[str, str]:
        distinct = list(dict.fromkeys(words))
        return dict(zip(distinct, self._stem(distinct), strict=True))

    def _stem(self, words: list[str]) -> list[str]:
        if self._stemmer is None:
            return words
        if self._stem_table is not None:
            return self._stem_table.stems(words)
        if isinstance(self._stemmer, str):
            return list(snowball(self._stemmer).stemWords(words))
        stems = list(map(self._stemmer, words))
        for word, stem in zip(words, stems, strict=True):
            if not isinstance(stem, str):
                raise TypeError(f"the stemmer must return a str, but gave {stem!r} for {word!r}")
        return stems

    def _arguments(self) -> Json:
        """Return the arguments that make this tokenizer. The last two appear only if given."""
        optional = {"language": self._language, "phrases": list(map(" ".join, self._phrases))}
        return {
            "lowercase": self._lowercase,
            "punctuation": self._punctuation,
            "stop_words": sorted(self._stop_words),
            "stemmer": self._stemmer,
            **{name: value for name, value in optional.items() if value},
        }

    def _with(self, **attributes: Any) -> "Tokenizer":
        """Return a copy with other attributes, or this tokenizer if it already has them."""
        if all(getattr(self, name) == value for name, value in attributes.items()):
            return self
        changed = type(self).__new__(type(self))
        vars(changed).update(vars(self) | attributes)
        for cached in "_rules", "_scanner", "_trie":
            vars(changed).pop(cached, None)
        return changed

    def _record(self) -> Json:
        """Return the arguments, and whatever else decides the words."""
        extras = {
            "libraries": self._libraries,
            "all_phrases": self._all_phrases,
            "signs": self._keeps_signs,
        }
        present = {name: value for name, value in extras.items() if value}
        return {"rules": self._version, **self._arguments(), **present}

    def __eq__(self, other: object) -> bool:
        """Compare the options and the version of the word rules."""
        is_comparable = isinstance(other, Tokenizer) and self._version == other._version
        return is_comparable and same_options(self, other)

    def __hash__(self) -> int:
        return hash((self._lowercase, self._punctuation, self._stop_words))

    def __repr__(self) -> str:
        arguments, defaults = self._arguments(), Tokenizer()._arguments()
        if self._stop_words == ENGLISH_STOP_WORDS:
            arguments["stop_words"] = "english"
        shown = {name: repr(v) for name, v in arguments.items() if v != defaults.get(name)}
        if len(self._phrases) > _SHOWN:
            shown["phrases"] = f"<{len(self._phrases):,} phrases>"
        return f"Tokenizer({', '.join(f'{name}={value}' for name, value in shown.items())})"


def same_options(first: object, second: object) -> bool:
    """Say whether two tokenizers were made with the same arguments, in any release of vsm."""
    if isinstance(first, Tokenizer) and isinstance(second, Tokenizer):
        return first._arguments() == second._arguments()
    return first == second


def token_spans(text: str, tokenizer: Tokenizer) -> list[tuple[str, int, int]]:
    """Return each token of a text, with the start and the stop of what it was made from."""
    scanner = tokenizer._scanner
    spans = scanner.locate(text.encode("utf-8", "surrogatepass"))
    tokens = tokenizer._tokens_of(tokenizer._split(text, scanner))
    return [(token, spans[first][0], spans[last][1]) for token, first, last in tokens]


def joined_words(tokenizer: Splitter | None) -> dict[str, tuple[str, ...]]:
    """Return the words of each token that a tokenizer makes by joining a phrase."""
    if not isinstance(tokenizer, Tokenizer) or not tokenizer.phrases:
        return {}
    return {SEPARATOR.join(phrase): phrase for phrase in tokenizer._trie.phrases}


def resolve(tokenizer: Splitter | None) -> Splitter:
    """Check the tokenizer that is about to read a corpus, and replace None by the default.

    One that was saved records the libraries of that time. The corpus must record the present ones.
    """
    if tokenizer is None:
        return Tokenizer()
    if not callable(tokenizer) or isinstance(tokenizer, type):
        raise TypeError(f"tokenizer must be a Tokenizer(...) or a function, not {tokenizer!r}")
    if type(tokenizer) is not Tokenizer:
        return tokenizer
    versions = libraries.present_versions(tokenizer.stemmer)
    return tokenizer._with(_libraries=versions, _all_phrases=None)


def for_words(tokenizer: Splitter | None, words: Iterable[str]) -> Splitter | None:
    """Return a tokenizer with only the phrases that are among these words."""
    if type(tokenizer) is not Tokenizer or not tokenizer.phrases:
        return tokenizer
    # Separators are ignored, because the scanner may split a word of a phrase further.
    used = {word.replace(SEPARATOR, "") for word in words}
    stems = tokenizer._stems(set(chain(*tokenizer.phrases)) - tokenizer.stop_words)

    def is_used(run: tuple[str, ...]) -> bool:
        spellings = run, [stems.get(word) or word for word in run]
        return any("".join(parts).replace(SEPARATOR, "") in used for parts in spellings)

    digest = libraries.phrases_digest(record_of(tokenizer) or {})
    return tokenizer._with(_phrases=tuple(filter(is_used, tokenizer.phrases)), _all_phrases=digest)


def with_stem_table(tokenizer: Splitter, context: Context) -> Splitter:
    """Return a tokenizer that notes the words that it stems, so that their stems can be saved.

    The table grows with the number of distinct words, so there is none under a memory budget.
    """
    if type(tokenizer) is not Tokenizer or not isinstance(tokenizer.stemmer, str):
        return tokenizer
    # The new table shares the stems that a file held, but not the words that were read since.
    saved = tokenizer._stem_table.saved if tokenizer._stem_table else None
    table = StemTable(tokenizer.stemmer, saved)
    return tokenizer._with(_stem_table=None if context.budget.limited else table)


def keeping_signs(tokenizer: Splitter, keeps: bool) -> Splitter:
    """Return a tokenizer that does, or does not, keep signs in words such as C++.

    A CoNLL-U file has such words, so new text that is compared with one must keep them too.
    """
    return tokenizer._with(_keeps_signs=keeps) if type(tokenizer) is Tokenizer else tokenizer


def write_stems(
    file: Writer, tokenizer: Splitter | None, is_used: Callable[[list[str]], Array]
) -> int | None:
    """Write a tokenizer's table of stems and return its size, or None if it has none."""
    table = tokenizer._stem_table if isinstance(tokenizer, Tokenizer) else None
    return None if table is None else table.write(file, is_used)


def read_tokenizer(file: Reader, fields: Json, given: Splitter | None) -> Splitter | None:
    """Return the tokenizer of a saved Corpus or Index, with the stems that the file holds."""
    tokenizer = restore(fields["tokenizer"], given)
    if fields["stems"] is None or not isinstance(tokenizer, Tokenizer):
        return tokenizer
    table = StemTable.read(file, fields["tokenizer"]["stemmer"], fields["stems"])
    return tokenizer._with(_stem_table=table)


def as_recorded(tokenizer: Splitter | None, record: Json | None) -> Splitter:
    """Return a tokenizer with the word rules, and the libraries, that a record names."""
    tokenizer = Tokenizer() if tokenizer is None else tokenizer
    if not isinstance(tokenizer, Tokenizer) or record is None or "function" in record:
        return tokenizer
    version = checks.integer("the version of the rules", record["rules"], 1)
    if version > rules.VERSION:
        raise Unsuitable(f"has tokenizer rules {version}, from a newer vsm, so upgrade it")
    return tokenizer._with(_version=version, _libraries=record.get("libraries"))


def record_of(tokenizer: Splitter | None) -> Json | None:
    """Describe a tokenizer in JSON. A function can only be described by its name."""
    if tokenizer is None:
        return None
    if isinstance(tokenizer, AbsentFunction):
        return tokenizer.record
    if type(tokenizer) is not Tokenizer:
        return {"function": _name(tokenizer)}
    record = tokenizer._record()
    if callable(tokenizer.stemmer):
        record["stemmer"] = {"function": _name(tokenizer.stemmer)}
    return record


def restore(record: Json | None, given: Splitter | None) -> Splitter | None:
    """Return the tokenizer of a saved object: the one given to `load`, or the one recorded."""
    if record is None:
        return given
    function = record if "function" in record else record["stemmer"]
    if isinstance(function, dict):
        name = str(function["function"])
        return as_recorded(given, record) if given else AbsentFunction(name, record)

    # The words of the record are already in their normal form, and were checked when first given.
    options = {name: record[name] for name in ("lowercase", "punctuation", "stemmer")}
    runs = (checks.instance("a phrase", run, str).split() for run in record.get("phrases", ()))
    saved = Tokenizer(**options, language=record.get("language"))._with(
        _stop_words=frozenset(_listed_stop_words(record["stop_words"])),
        _phrases=tuple(map(tuple, runs)),
        _all_phrases=record.get("all_phrases"),
        _keeps_signs="signs" in record,
    )
    given_record = record_of(given)
    if given_record and chosen_options(given_record) != chosen_options(saved._record()):
        raise Unsuitable(
            f"was read with {saved!r:.200}, which new texts need too; pass no tokenizer"
        )
    return as_recorded(saved, record)


def as_token(word: str, tokenizer: Splitter | None) -> str:
    """Return a word's token if a Tokenizer gives exactly one, and otherwise the word itself."""
    tokens = tokenizer(word) if isinstance(tokenizer, Tokenizer) else []
    return tokens[0] if len(tokens) == 1 else word


def one_token(word: str, tokenizer: Splitter | None, words: Container[object]) -> str:
    """Return the token that stands for a word, or say why no single token can.

    One of `words` is taken as it is, because stemming a stem can change it again.
    """
    if word in words or not isinstance(tokenizer, Tokenizer):
        return word
    tokens = tokenizer(word)
    if not tokens:
        raise ValueError(
            f"{word!r} is never counted: the tokenizer gives no token for it, "
            "as for a stop word or a punctuation mark"
        )
    is_split = len(tokens) > 1 or not word.isalnum()
    if is_split and tokenizer.lowercase and word.lower() in words:  # CoNLL-U keeps C++ whole
        return word.lower()
    if len(tokens) == 1:
        return tokens[0]
    raise ValueError(
        f"{word!r} is not one token but {len(tokens)}, {tokens}; give one of them, "
        "or read the text with phrases that join them"
    )


def _name(function: object) -> str:
    return str(getattr(function, "__qualname__", type(function).__qualname__))


class AbsentFunction:
    """Replaces a function that could not be saved. It raises an error if it is given new text."""

    def __init__(self, name: str, record: Json) -> None:
        self.name, self.record = name, record

    def _record(self) -> Json:
        return self.record

    def __call__(self, text: str) -> list[str]:
        """Refuse to split, and say how to supply the function."""
        raise ValueError(
            f"the tokenizer uses the function {self.name}, which a file cannot hold; "
            "pass it again, as in vsm.load(path, tokenizer=...)"
        )
