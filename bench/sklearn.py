"""vsm.sklearn against scikit-learn: the same code, with one import changed."""

import importlib
from functools import partial

import numpy as np

from bench import corpora
from bench.harness import Work, measure, race, sketch

CHARACTER_LINES, CALLS = 60_000, 1000
MODULES = {"vsm": "vsm.sklearn", "scikit-learn": "sklearn.feature_extraction.text"}
OPTIONS = {
    "Words": {},
    "Words and bigrams": {"ngram_range": (1, 2)},
    "`char_wb` 3 to 5": {"analyzer": "char_wb", "ngram_range": (3, 5)},
}


def prepare(library, text, options):
    lines = corpora.lines(text, CHARACTER_LINES if "analyzer" in options else None)
    return importlib.import_module(MODULES[library]).TfidfVectorizer(**options), lines


def fitting(library, text, options):
    vectorizer, lines = prepare(library, text, options)

    def summary(weights):
        return *sketch(weights), "\n".join(vectorizer.get_feature_names_out())

    return Work(lambda: vectorizer.fit_transform(lines), summary)


def with_vocabulary(text, options):
    vectorizer, lines = prepare("vsm", text, options)

    def run():
        return vectorizer.fit_transform(lines), vectorizer.vocabulary_

    return Work(run, lambda result: (*sketch(result[0]), "\n".join(result[1])))


def serving(library, text):
    vectorizer, lines = prepare(library, text, {})
    vectorizer.fit(lines)
    texts = [" ".join(line.split()[:12]) for line in corpora.lines(text, CALLS)]
    vectorizer.transform(texts[:1])
    return Work(
        lambda: [vectorizer.transform([text]) for text in texts],
        lambda rows: (np.array([row.data @ row.indices for row in rows]),),
    )


def reducing(module, options, text):
    vectorizer, lines = prepare("vsm", text, {})
    weights = vectorizer.fit_transform(lines)
    reducer = importlib.import_module(module).TruncatedSVD(100, random_state=0, **options)
    return Work(lambda: reducer.fit_transform(weights), lambda _: reducer.singular_values_)


def run(options):
    text, rows = options.text or corpora.standard("all"), []
    for step, settings in OPTIONS.items():
        contenders = {name: partial(fitting, name) for name in MODULES}
        contenders["vsm, then `vocabulary_`"] = with_vocabulary
        rows += race(f"Tf-idf: {step.lower()}", contenders, text, settings)
    contenders = {name: partial(serving, name) for name in MODULES}
    rows += race(f"{CALLS:,} calls of `transform`", contenders, text)

    arpack = measure(reducing, "sklearn.decomposition", {"algorithm": "arpack"}, text)

    def agree(_, values):
        return f"error {np.abs(values / arpack.summary - 1).max():.1e}"

    contenders = {
        "vsm": partial(reducing, "vsm.sklearn", {}),
        "scikit-learn": partial(reducing, "sklearn.decomposition", {}),
        "scikit-learn, ARPACK": arpack,
    }
    yield "sklearn", rows + race("`TruncatedSVD(100)`", contenders, text, agree=agree)
