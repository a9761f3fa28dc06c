"""vsm.sklearn against scikit-learn. Both run the same code, and only the import differs."""

import importlib
from functools import partial

import numpy as np

from bench import corpora
from bench.cache import prepared
from bench.checks import digest, singular_value_error, sketch
from bench.harness import Peer
from bench.process import Work

CHARACTER_LINES, CALLS = 60_000, 1000
OURS = "vsm.sklearn"
TEXT, DECOMPOSITION = "sklearn.feature_extraction.text", "sklearn.decomposition"
NGRAMS = {"words": {}, "words and bigrams": {"ngram_range": (1, 2)}}
CHARACTERS = {"`char_wb` 3 to 5": {"analyzer": "char_wb", "ngram_range": (3, 5)}}
PATTERNS = [
    r"\b\w+\b",
    r"\S+",
    r"[a-zA-Z]{3,}",
    r"\w+(?:[-']\w+)*",
    r"[#@]?\w+|[!?]",
    r"\b[a-z][a-z0-9]+\b",
]


def identity(tokens):
    return tokens


def prepare(module, text, options):
    analyzer = options.get("analyzer")
    lines = corpora.lines(text, CHARACTER_LINES if analyzer == "char_wb" else None)
    documents = [line.lower().split() for line in lines] if analyzer is identity else lines
    return importlib.import_module(module).TfidfVectorizer(**options), documents


def fitting(module, text, options):
    vectorizer, documents = prepare(module, text, options)

    def summary(weights):
        return *sketch(weights), digest("\n".join(vectorizer.get_feature_names_out()))

    return Work(lambda: vectorizer.fit_transform(documents), summary)


def with_vocabulary(text, options):
    """Also read `vocabulary_`, a dict that vsm builds only when it is asked for."""
    vectorizer, lines = prepare(OURS, text, options)

    def run():
        return vectorizer.fit_transform(lines), vectorizer.vocabulary_

    def summary(result):
        weights, columns = result
        return *sketch(weights), digest("\n".join(sorted(columns, key=columns.get)))

    return Work(run, summary)


def hashing(module, text, options):
    vectorizer = importlib.import_module(module).HashingVectorizer(**options)
    lines = corpora.lines(text)
    return Work(lambda: vectorizer.transform(lines), sketch)


def serving(module, text):
    vectorizer, lines = prepare(module, text, {})
    vectorizer.fit(lines)
    texts = [" ".join(line.split()[:12]) for line in corpora.lines(text, CALLS)]
    return Work(
        lambda: [vectorizer.transform([text]) for text in texts],
        lambda rows: (np.array([row.data @ row.indices for row in rows]),),
    )


def tfidf(text):
    vectorizer, lines = prepare(OURS, text, {})
    return vectorizer.fit_transform(lines)


def reducing(module, text, **options):
    weights = prepared(tfidf, text)
    reducer = importlib.import_module(module).TruncatedSVD(100, random_state=0, **options)
    return Work(lambda: reducer.fit_transform(weights), lambda _: reducer.singular_values_)


def both(work, module=TEXT):
    return {"vsm": partial(work, OURS), "scikit-learn": Peer(partial(work, module), "scikit-learn")}


def run(runner):
    text, rows = runner.text or corpora.standard("all"), []
    for title, options in (NGRAMS | CHARACTERS).items():
        contenders = both(fitting)
        if title in NGRAMS:
            contenders["vsm, then `vocabulary_`"] = with_vocabulary
        rows += runner.compare(f"Tf-idf: {title}", contenders, text, options)
    for pattern in PATTERNS:
        step = f"Pattern `{pattern}`"
        rows += runner.compare(step, both(fitting), text, {"token_pattern": pattern})
    rows += runner.compare("Lists of tokens", both(fitting), text, {"analyzer": identity})
    for title, options in NGRAMS.items():
        rows += runner.compare(f"Hashing: {title}", both(hashing), text, options)
    rows += runner.compare(f"{CALLS:,} calls of `transform`", both(serving), text)

    arpack = Peer(partial(reducing, DECOMPOSITION, algorithm="arpack"), "scikit-learn")

    def agree(ours, theirs):
        return singular_value_error(runner.result_of(arpack, text), ours, theirs)

    contenders = both(reducing, DECOMPOSITION) | {"scikit-learn, ARPACK": arpack}
    yield "sklearn", rows + runner.compare("`TruncatedSVD(100)`", contenders, text, agree=agree)
