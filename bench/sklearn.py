"""vsm.sklearn against scikit-learn. Both run the same code, and only the import differs."""

import importlib
from functools import partial

from bench import corpora
from bench.cache import prepared
from bench.checks import digest, singular_value_error, sketch
from bench.harness import Peer
from bench.process import Work

OURS = "vsm.sklearn"
TEXT, DECOMPOSITION = "sklearn.feature_extraction.text", "sklearn.decomposition"


def prepare(module, text):
    return importlib.import_module(module).TfidfVectorizer(), corpora.lines(text)


def fitting(module, text):
    vectorizer, documents = prepare(module, text)

    def summary(weights):
        return *sketch(weights), digest("\n".join(vectorizer.get_feature_names_out()))

    return Work(lambda: vectorizer.fit_transform(documents), summary)


def with_vocabulary(text):
    """Also read `vocabulary_`, a dict that vsm builds only when it is asked for."""
    vectorizer, lines = prepare(OURS, text)

    def run():
        return vectorizer.fit_transform(lines), vectorizer.vocabulary_

    def summary(result):
        weights, columns = result
        return *sketch(weights), digest("\n".join(sorted(columns, key=columns.get)))

    return Work(run, summary)


def tfidf(text):
    vectorizer, lines = prepare(OURS, text)
    return vectorizer.fit_transform(lines)


def reducing(module, text, **options):
    weights = prepared(tfidf, text)
    reducer = importlib.import_module(module).TruncatedSVD(100, random_state=0, **options)
    return Work(lambda: reducer.fit_transform(weights), lambda _: reducer.singular_values_)


def both(work, module=TEXT):
    return {"vsm": partial(work, OURS), "scikit-learn": Peer(partial(work, module), "scikit-learn")}


def run(runner):
    text = runner.text or corpora.standard("all")
    contenders = both(fitting) | {"vsm, then `vocabulary_`": with_vocabulary}
    rows = runner.compare("Tf-idf: words", contenders, text)

    arpack = Peer(partial(reducing, DECOMPOSITION, algorithm="arpack"), "scikit-learn")

    def agree(ours, theirs):
        return singular_value_error(runner.result_of(arpack, text), ours, theirs)

    contenders = both(reducing, DECOMPOSITION) | {"scikit-learn, ARPACK": arpack}
    yield "sklearn", rows + runner.compare("`TruncatedSVD(100)`", contenders, text, agree=agree)
