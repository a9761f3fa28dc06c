"""The definitions in plain Python, against which the kernels are tested and timed.

The formulas are written out again here on purpose. If they were imported, an error in one would
pass the tests.

Documents are lists of ids. A matrix is a dict of dicts, which holds only its nonzero cells.
Arguments mean what they do in `vsm`, and are not checked.
"""

import heapq
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import TypeAlias

from vsm.text import rules

__all__ = [
    "association",
    "bm25",
    "context_ratio",
    "cosine",
    "encode",
    "mean_context",
    "nearest",
    "phrases",
    "placement",
    "pmi",
    "ppmi",
    "product",
    "term_document",
    "tfidf",
    "tokenize",
    "word_word",
]

_Vector: TypeAlias = Mapping[int, float]
_Matrix: TypeAlias = Mapping[int, _Vector]
_Documents: TypeAlias = Sequence[Sequence[int]]
_Dense: TypeAlias = Sequence[float]

_ASCII_WORD = r"[a-zA-Z0-9]+(?:(?:_+|(?<=[a-zA-Z])'(?=[a-zA-Z]))[a-zA-Z0-9]+)*"
_ASCII = {False: re.compile(_ASCII_WORD, re.A), True: re.compile(f"{_ASCII_WORD}|[!-~]", re.A)}

# A token, as a pattern over the kinds of its characters, which `_kind` lists.
_INNER = "(?:(?<=[ahm])['.](?=[ahm])m*)*"
_TOKEN = re.compile(
    f"""
    (?!_)
    (?: [ahd]m* {_INNER} (?=[ahd_]) | _+m* {_INNER} (?=[ahd_k]) | m+ {_INNER} (?=[ahd_kt])
      | km* (?=[k_]) | tm* (?=t) | hm* " (?=h) )*
    (?: hm* ' (?![ahm]) | (?:[ahdm]|_+m)m* {_INNER} | [kt]m* )
    | sm* | (?P<symbol> ['."_p]m* )
    """,
    re.VERBOSE,
)


def tokenize(
    text: str,
    *,
    lowercase: bool = True,
    punctuation: bool = False,
    stop_words: Collection[str] = (),
    stemmer: Callable[[str], str] | None = None,
    language: str | None = None,
    phrases: Collection[tuple[str, ...]] = (),
) -> list[str]:
    """Return the tokens of a text. Stop words and phrases must be given as tokens are written.

    Examples
    --------
    >>> tokenize("Don’t panic in New York!", phrases=[("new", "york")])
    ["don't", 'panic', 'in', 'new_york']
    """
    if phrases:
        found = _unicode_tokens(text, lowercase, language)
        return _joined(found, set(phrases), punctuation, stop_words, stemmer or str)
    if text.isascii() and language is None:
        tokens = _ASCII[punctuation].findall(text.lower() if lowercase else text)
    else:
        found = _unicode_tokens(text, lowercase, language)
        tokens = [token for token, is_symbol in found if punctuation or not is_symbol]
    if stop_words:
        tokens = [token for token in tokens if token not in stop_words]
    return [stem for stem in map(stemmer, tokens) if stem] if stemmer else tokens


def _unicode_tokens(text: str, lowercase: bool, language: str | None) -> list[tuple[str, bool]]:
    """Return each word and each symbol, and whether it is a symbol."""
    visible = [i for i, character in enumerate(text) if _kind(character) != "i"]
    kinds = "".join(_kind(text[i]) for i in visible)
    elisions = rules.ELISIONS.get(language or "", "").split()

    def spelled(start: int, stop: int) -> str:
        return _spelled(text[visible[start] : visible[stop - 1] + 1], lowercase, language)

    def is_elision(start: int, apostrophe: int) -> bool:
        if kinds[apostrophe] != "'" or kinds[start:apostrophe].rstrip("m").endswith("h"):
            return False
        stop = len(kinds) - len(kinds[apostrophe + 1 :].lstrip("ahdm"))
        sides = spelled(start, apostrophe + 1), spelled(apostrophe, stop)
        return any(side.lower() in elisions for side in sides)

    tokens, stop = [], 0
    while match := _TOKEN.search(kinds, stop):
        start, stop = match.span()
        if elisions:
            stop = next((i for i in range(start + 1, stop) if is_elision(start, i)), stop)
        tokens.append((spelled(start, stop), bool(match["symbol"])))
    return tokens


@cache
def _kind(character: str) -> str:
    """Return a letter for the kind of a character, or a space if it only separates tokens."""
    first = _plain(character)[0]
    category = unicodedata.category(first)

    def among(members: str) -> bool:
        return re.match(f"[{members}]", first) is not None

    kinds = {
        " ": category in ("Zs", "Zl", "Zp", "Cc", "Cs") or among(rules.ZERO_WIDTH_SPACE),
        "i": category == "Cf" or among(rules.VARIATION_SELECTORS + rules.INVISIBLE_MARKS),
        "s": among(rules.HAN) or (category[0] == "L" and among(rules.SINGLE_LETTERS)),
        "k": category != "Cn" and among(rules.KATAKANA),
        "t": category[0] == "L" and among(rules.UNSPACED),
        "h": category[0] == "L" and among(rules.HEBREW),
        "a": category[0] == "L" or among(rules.LETTER_SIGNS),
        "m": category[0] == "M",
        "d": category[0] == "N",
        "_": category == "Pc",
        ".": among(rules.MID_LETTER),
        "'": first == "'",
        '"': first == '"',
    }
    return next((kind for kind, holds in kinds.items() if holds), "p")


@cache
def _plain(character: str) -> str:
    """Return the letters that a ligature or another presentation form stands for."""
    is_form = re.match(f"[{rules.LIGATURES}]", character) or (
        unicodedata.decomposition(character).startswith(rules.PRESENTATION_TAGS)
        and re.match("L|N|Pc", unicodedata.category(character))
    )
    words = unicodedata.normalize("NFKC", character).split()
    if character in rules.APOSTROPHES:
        return "'"
    return words[0] if is_form and len(words) == 1 else character


def _spelled(token: str, lowercase: bool, language: str | None) -> str:
    def between_letters(run: re.Match[str]) -> str:
        sides = run.string[run.start() - 1], run.string[run.end()]
        return run[0] if all(_kind(side) in "ahmt" for side in sides) else ""

    if not token.isascii():
        token = "".join(_plain(c) for c in token if _kind(c) != "i" or c in rules.JOINERS)
        token = re.sub(f"[{rules.JOINERS}]+", between_letters, token)
        token = unicodedata.normalize("NFC", token)
    if not lowercase:
        return token
    token = token.replace("I", "ı") if language in ("turkish", "azerbaijani") else token
    return unicodedata.normalize("NFC", token.replace("İ", "i").lower())


def _joined(
    found: list[tuple[str, bool]],
    phrases: set[tuple[str, ...]],
    punctuation: bool,
    stop_words: Collection[str],
    stemmer: Callable[[str], str],
) -> list[str]:
    """Join the leftmost phrase first, and the longest of those that start there."""
    stems = ["" if word in stop_words else stemmer(word) for word, _ in found]
    tokens, start = [], 0
    while start < len(found):
        token, after = stems[start] if punctuation or not found[start][1] else "", start + 1
        for stop in range(start + 2, len(found) + 1):
            if any(is_symbol for _, is_symbol in found[start:stop]):
                break
            as_written = tuple(stems[i] or found[i][0] for i in range(start, stop))
            closed_up = tuple(filter(None, stems[start:stop]))
            if as_written in phrases:
                token, after = "_".join(as_written), stop
            elif closed_up in phrases and stems[start] and stems[stop - 1]:
                token, after = "_".join(closed_up), stop
        tokens.append("" if after > start + 1 and token in stop_words else token)
        start = after
    return list(filter(None, tokens))


def phrases(
    documents: _Documents, *, min_count: int = 5, threshold: float = 0.5, max_length: int = 3
) -> dict[tuple[int, ...], float]:
    """Return each phrase with its NPMI, best first. No phrase contains the id -1.

    Examples
    --------
    >>> phrases([[0, 1, 2], [2, 0, 1]], min_count=2)
    {(0, 1): 1.0}
    """
    n_tokens = sum(map(len, documents))
    counts = Counter(
        tuple(document[start:stop])
        for document in documents
        for start in range(len(document))
        for stop in range(start + 1, min(start + max_length, len(document)) + 1)
    )

    def npmi(a: tuple[int, ...], b: tuple[int, ...]) -> float:
        pmi = math.log(counts[a + b] * n_tokens / (counts[a] * counts[b]))
        return round(pmi / math.log(n_tokens / counts[a + b]), 12)

    scores = {
        run: min(npmi(run[:cut], run[cut:]) for cut in range(1, len(run)))
        for run, count in counts.items()
        if len(run) > 1 and count >= min_count and -1 not in run
    }
    best = sorted(scores, key=lambda run: (-scores[run], -counts[run], run))
    return {run: scores[run] for run in best if scores[run] >= threshold}


def encode(
    token_lists: Sequence[Sequence[str]], *, min_count: int = 1, max_words: int | None = None
) -> tuple[list[str], list[list[int]]]:
    """Return the words, by descending count and then code point, and the documents as ids.

    Examples
    --------
    >>> encode([["b", "a", "c", "b", "a"]], min_count=2)
    (['a', 'b'], [[1, 0, -1, 1, 0]])
    """
    counts = Counter(chain.from_iterable(token_lists))
    frequent = sorted(word for word, count in counts.items() if count >= min_count)
    words = sorted(frequent, key=counts.__getitem__, reverse=True)[:max_words]
    ids = dict.fromkeys(counts, -1) | {word: i for i, word in enumerate(words)}
    return words, [[ids[token] for token in tokens] for tokens in token_lists]


def term_document(documents: Iterable[Sequence[int]]) -> _Matrix:
    """Return counts[document][word].

    Examples
    --------
    >>> term_document([[0, 1, 0, -1]])
    {0: Counter({0: 2, 1: 1})}
    """
    counts = dict(enumerate(map(Counter, documents)))
    for words in counts.values():
        del words[-1]
    return counts


def word_word(
    documents: _Documents,
    window: int = 4,
    *,
    decay: str | Sequence[float] = "flat",
    direction: str = "both",
    targets: Collection[int] | None = None,
    contexts: Collection[int] | None = None,
    close_gaps: bool = False,
    subsample: float | None = None,
    seed: int = 0,
) -> _Matrix:
    """Return counts[word][context].

    Examples
    --------
    >>> word_word([[0, 0, 0]], window=1)
    {0: Counter({0: 4})}
    """
    if subsample is not None:
        documents = _subsampled(documents, subsample, seed)
    if close_gaps:
        documents = [[word for word in document if word >= 0] for document in documents]
    left, right = window * (direction != "right"), window * (direction != "left")
    weights = _weights(decay, window)

    counts: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for document in documents:
        for i, word in enumerate(document):
            before, after = document[max(i - left, 0) : i], document[i + 1 : i + 1 + right]
            if decay == "flat":
                counts[word].update([*before, *after])
                continue
            for side in (reversed(before), after):
                for context, weight in zip(side, weights, strict=False):
                    if weight:
                        counts[word][context] += weight  # type: ignore[assignment]

    for row in counts.values():
        del row[-1]
        if contexts is not None:
            for context in row.keys() - contexts:
                del row[context]
    wanted = counts.keys() - {-1} if targets is None else targets
    return {word: counts[word] for word in wanted if counts[word]}


def _weights(decay: str | Sequence[float], window: int) -> Sequence[float]:
    distances = range(1, window + 1)
    if decay == "linear":
        return [(window - d + 1) / window for d in distances]
    if decay == "harmonic":
        return [1 / d for d in distances]
    return [1] * window if isinstance(decay, str) else decay


def _subsampled(documents: _Documents, threshold: float, seed: int) -> list[list[int]]:
    counts = Counter(word for document in documents for word in document if word >= 0)
    total = counts.total()
    chances = {word: math.sqrt(threshold * total / count) for word, count in counts.items()}
    draws = _split_mix_64(seed)
    return [[w if next(draws) < chances.get(w, 0) else -1 for w in words] for words in documents]


def _split_mix_64(state: int) -> Iterator[float]:
    """Yield numbers in [0, 1), one for each token of the corpus."""
    while True:
        x = state = (state + 0x9E3779B97F4A7C15) % 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        yield ((x ^ x >> 31) >> 11) / 2**53


_FREQUENCIES: dict[str, Callable[[_Vector], _Vector]] = {
    "textbook": lambda row: {w: math.log10(count + 1) for w, count in row.items()},
    "n": lambda row: row,
    "l": lambda row: {w: 1 + math.log10(count) for w, count in row.items()},
    "b": lambda row: dict.fromkeys(row, 1),
    "a": lambda row: {w: 0.5 + 0.5 * count / max(row.values()) for w, count in row.items()},
    "L": lambda row: {
        w: (1 + math.log10(count)) / (1 + math.log10(sum(row.values()) / len(row)))
        for w, count in row.items()
    },
}
_IDFS: dict[str, Callable[[int, int], float]] = {
    "sklearn": lambda n, df: math.log((1 + n) / (1 + df)) + 1,
    "n": lambda n, df: 1,
    "t": lambda n, df: math.log10(n / df),
    "p": lambda n, df: math.log10(max(1, (n - df) / df)),
}


def tfidf(counts: _Matrix, scheme: str = "textbook") -> _Matrix:
    """Return weights[document][word]. `counts` has a row for every document, also an empty one.

    Examples
    --------
    >>> tfidf({0: {7: 9}, 1: {}}, "btn")[0][7] == math.log10(2)
    True
    """
    named = {"textbook": ("textbook", "t", "n"), "sklearn": ("n", "sklearn", "c")}
    frequency, rarity, length = named.get(scheme, tuple(scheme))
    df = Counter(chain.from_iterable(counts.values()))
    idf = {word: _IDFS[rarity](len(counts), df[word]) for word in df}
    weights = {}
    for document, row in counts.items():
        row = {w: tf * idf[w] for w, tf in _FREQUENCIES[frequency](row).items() if idf[w]}
        weights[document] = _unit(row) if length == "c" else row
    return weights


def bm25(counts: _Matrix, *, k1: float = 1.5, b: float = 0.75) -> _Matrix:
    """Return weights[document][word]. `counts` has a row for every document, also an empty one.

    Examples
    --------
    >>> bm25({0: {7: 1}, 1: {8: 1}}, k1=0)[0][7] == math.log(2)
    True
    """
    df = Counter(chain.from_iterable(counts.values()))
    idf = {word: math.log(1 + (len(counts) - n + 0.5) / (n + 0.5)) for word, n in df.items()}
    lengths = {document: sum(row.values()) for document, row in counts.items()}
    mean = sum(lengths.values()) / len(counts)
    return {
        document: {
            word: idf[word] * count / (count + k1 * (1 - b + b * lengths[document] / mean))
            for word, count in row.items()
        }
        for document, row in counts.items()
    }


def _column_totals(counts: _Matrix) -> _Vector:
    totals: defaultdict[int, float] = defaultdict(float)
    for row in counts.values():
        for context, count in row.items():
            totals[context] += count
    return totals


def pmi(counts: _Matrix, *, alpha: float = 1.0, min_count: float = 1) -> _Matrix:
    """Return log2(P(w, c) / (P(w) Pα(c))) for the cells that were seen.

    Examples
    --------
    >>> pmi({0: {0: 1}, 1: {1: 1}})
    {0: {0: 1.0}, 1: {1: 1.0}}
    """
    smoothed = {context: total**alpha for context, total in _column_totals(counts).items()}
    whole, cutoff = sum(smoothed.values()), 0 if min_count <= 1 else min_count
    weights = {}
    for word, row in counts.items():
        total = sum(row.values())
        weights[word] = {
            context: math.log2(count * whole / (total * smoothed[context]))
            for context, count in row.items()
            if count >= cutoff
        }
    return weights


def ppmi(
    counts: _Matrix, *, alpha: float = 1.0, shift: float = 1.0, min_count: float = 1
) -> _Matrix:
    """Return max(PMI − log2(shift), 0).

    Examples
    --------
    >>> ppmi({0: {0: 1}, 1: {1: 1}}, shift=2)
    {0: {}, 1: {}}
    """
    cutoff = math.log2(shift)
    return {
        word: {context: weight - cutoff for context, weight in row.items() if weight > cutoff}
        for word, row in pmi(counts, alpha=alpha, min_count=min_count).items()
    }


def association(
    counts: _Matrix, measure: str = "log-likelihood", *, min_count: float = 1
) -> _Matrix:
    """Return a score from the 2 × 2 table of each cell that was seen.

    Examples
    --------
    >>> association({0: {0: 4}, 1: {1: 4}}, "t-score")
    {0: {0: 1.0}, 1: {1: 1.0}}
    """
    rows = {word: sum(row.values()) for word, row in counts.items()}
    columns = _column_totals(counts)
    total, cutoff = sum(rows.values()), 0 if min_count <= 1 else min_count
    return {
        word: {
            context: _score(measure, count, rows[word], columns[context], total)
            for context, count in row.items()
            if count >= cutoff
        }
        for word, row in counts.items()
    }


def _score(measure: str, count: float, row: float, column: float, total: float) -> float:
    observed = count, row - count, column - count, total - row - column + count
    expected = [r * c / total for r in (row, total - row) for c in (column, total - column)]
    cells, excess = list(zip(observed, expected, strict=True)), count - expected[0]
    if measure == "log-likelihood":
        return math.copysign(2 * sum(o * math.log(o / e) for o, e in cells if o > 0), excess)
    if measure == "chi-squared":
        return math.copysign(sum((o - e) ** 2 / e for o, e in cells if e > 0), excess)
    if measure == "t-score":
        return excess / math.sqrt(count)
    if measure == "log-dice":
        return 14 + math.log2(2 * count / (row + column))
    if measure == "npmi":
        return math.log(count / expected[0]) / -math.log(count / total) if count < total else 1.0
    return math.log2((count / row) / (((column - count) or 0.5) / ((total - row) or 0.5)))


def product(left: _Matrix, right: _Matrix) -> _Matrix:
    """Return the matrix product.

    Examples
    --------
    >>> product({0: {0: 2, 1: 3}}, {0: {5: 10}, 1: {5: 1}})
    {0: {5: 23}}
    """
    result: dict[int, dict[int, float]] = {i: {} for i in left}
    for i, row in left.items():
        for j, weight in row.items():
            for k, value in right[j].items():
                result[i][k] = result[i].get(k, 0) + weight * value
    return result


def _unit(vector: _Vector) -> _Vector:
    length = math.hypot(*vector.values())
    return {key: value / length for key, value in vector.items()} if length else {}


def _dot(a: _Vector, b: _Vector) -> float:
    return math.fsum(value * b[key] for key, value in a.items() if key in b)


def cosine(a: _Vector, b: _Vector) -> float:
    """Return a · b / (|a| |b|), or 0 if either is zero.

    Examples
    --------
    >>> cosine({0: 1}, {0: 3, 1: 4})
    0.6
    """
    return _dot(_unit(a), _unit(b))


def nearest(
    query: _Vector,
    items: Sequence[_Vector],
    k: int | None = 10,
    *,
    metric: str = "cosine",
    threshold: float = -math.inf,
    mask: Sequence[bool] | None = None,
) -> list[tuple[int, float]]:
    """Return the best (item, score) pairs, ties by position, by scoring every item.

    Examples
    --------
    >>> nearest({0: 1}, [{1: 1}, {0: 2}], k=1)
    [(1, 1.0)]
    """
    score = cosine if metric == "cosine" else _dot
    pairs = [(i, score(query, item)) for i, item in enumerate(items) if mask is None or mask[i]]
    pairs = [pair for pair in pairs if pair[1] >= threshold]
    return heapq.nlargest(len(pairs) if k is None else k, pairs, key=lambda pair: pair[1])


def placement(
    document: Sequence[int], term: int, words: Mapping[int, int], shares: _Vector, window: int = 8
) -> tuple[float, float]:
    """Return how near a term stands to the other words of a query, and how early it first comes.

    Each term t of the query counts as shares[t] of the word words[t]. Nearness is the sum of
    share / distance over the other words' terms within the window. Earliness is
    window / (window + the term's first place).

    Examples
    --------
    >>> placement([7, 7, 1, 7, 2], 1, words={1: 0, 2: 1}, shares={1: 1, 2: 1})
    (0.5, 0.8)
    """
    places = [i for i, token in enumerate(document) if token == term]
    near = math.fsum(
        shares[other] / abs(j - i)
        for i in places
        for j, other in enumerate(document)
        if abs(j - i) <= window and other in words and words[other] != words[term]
    )
    return near, window / (window + places[0]) if places else 0.0


def _document_context(
    document: Sequence[int], word: int, vectors: Sequence[_Dense], weights: _Dense, window: int
) -> list[float]:
    """Return a word's mean context in one document: its window, left word and right word."""
    dim, count = len(vectors[0]), document.count(word)
    context = [0.0] * (3 * dim)
    for i in (i for i, token in enumerate(document) if token == word):
        for j, other in enumerate(document):
            if abs(j - i) <= window and other not in (word, -1):
                near = weights[other] * (window + 1 - abs(j - i)) / window
                for part, factor in enumerate([near, j == i - 1, j == i + 1]):
                    for k, value in enumerate(vectors[other]):
                        context[part * dim + k] += factor * value / count
    return context


def mean_context(
    documents: _Documents, word: int, vectors: Sequence[_Dense], weights: _Dense, window: int
) -> list[float]:
    """Return the mean of a word's contexts. A document with n of its tokens has the weight √n.

    Examples
    --------
    >>> mean_context([[1, 0, 2]], 0, [[9], [1], [2]], [1, 1, 1], window=1)
    [3.0, 1.0, 2.0]
    """
    masses = [math.sqrt(document.count(word)) for document in documents]
    contexts = [_document_context(d, word, vectors, weights, window) for d in documents]
    return [
        math.fsum(mass * value for mass, value in zip(masses, values, strict=True)) / sum(masses)
        for values in zip(*contexts, strict=True)
    ]


def context_ratio(
    documents: _Documents,
    word: int,
    vectors: Sequence[_Dense],
    weights: _Dense,
    window: int,
    sides: Sequence[bool],
) -> float:
    """Return the squared distance of two sides' mean contexts, over its expectation by chance.

    It is NaN if one side lacks the word.

    Examples
    --------
    >>> context_ratio([[0, 1], [0, 2]], 0, [[9], [1], [2]], [1, 1, 1], 1, [False, True])
    2.0
    """
    options, means, expected = (word, vectors, weights, window), [], 0.0
    overall = mean_context(documents, *options)
    for side in (False, True):
        group = [d for d, s in zip(documents, sides, strict=True) if s == side and word in d]
        if not group:
            return math.nan
        means.append(mean_context(group, *options))
        total = sum(math.sqrt(document.count(word)) for document in group)
        for document in group:
            distance = math.dist(_document_context(document, *options), overall)
            expected += document.count(word) * distance**2 / total**2
    return math.dist(*means) ** 2 / expected if expected > 1e-12 else 0.0
