"""Small objects of every public class, and what each of them answers.

Run this file with a release of vsm to record that release's saved files, pickles and answers in
tests/fixtures. It only adds what is missing: a recorded fixture is never written again.
"""

import dataclasses
import json
import pickle
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.pipeline import make_pipeline

import vsm
import vsm.sklearn

FIXTURES = Path(__file__).parent / "fixtures"
# The fixtures record the versions of the libraries that made them, and the tests run on others too.
OTHER_LIBRARIES = "ignore:.*was made with (Unicode|PyStemmer)"
TEXTS = ["The cats sat on café mats", "", "Cats and 猫 sat", "A cat"]
MEALS = ["sweet cherry pie", "sweet plum pie pie", "hot plum tea", "big data sets", "big file sets"]


def build():
    """Return objects that have a `save` method."""
    tokenizer = vsm.Tokenizer(stop_words=["the", "a"], stemmer=None)
    corpus = vsm.Corpus.from_texts(
        TEXTS, names=["one", "two", "three", "four"], tokenizer=tokenizer
    )
    documents, words = vsm.term_document(corpus), vsm.word_word(corpus, 2, decay="linear")
    stems = vsm.Corpus.from_texts(TEXTS, tokenizer=vsm.Tokenizer(stemmer="english"))
    decomposition = vsm.svd(vsm.Matrix([[0, 3], [4, 0], [0, 0]], [10, 20, 30]))
    changed = vsm.Index.build(MEALS, ranking="tfidf")
    changed.add(["cats sat"])
    changed.remove([1])
    return {
        "corpus": corpus,
        "statistics": vsm.Statistics.of(documents),
        "term-document": documents,
        "word-word": words,
        "weights": vsm.ppmi(vsm.word_word(stems, 1, dtype="float32"), alpha=0.75),
        "id-corpus": vsm.Corpus.from_ids([[2, 0], [1]], names=[7, 3]),
        "array-svd": vsm.svd([[0, 3], [4, 0]]),
        "slice": words.select(["sat", "cats"]),
        "svd": decomposition,
        "dense-vectors": decomposition.vectors(),
        "sparse-vectors": vsm.Vectors(documents),
        "index": vsm.Index.build(TEXTS, tokenizer=tokenizer, store_text=True),
        "hybrid-index": vsm.Index.build(corpus, ranking="hybrid", dim=2),
        "changed-index": changed,
        "blocks": vsm.Matrix.hstack({"near": vsm.ppmi(words), "in": documents}),
        "bm25": vsm.bm25(documents.T, k1=1.2),
        "pruned-by-hand": vsm.Matrix([[1, 0], [2, 3]]).prune(2),
        "token-counts": vsm.word_word(
            vsm.Corpus.from_tokens([["a", "b", "a"]]), 2, decay=[1, 0.5], direction="left"
        ),
        "function-corpus": vsm.Corpus.from_texts(MEALS, tokenizer=str.split, min_count=2),
    }


def build_others():
    """Return objects that can only be pickled, or whose last digits depend on the machine."""
    ours, corpus = vsm.sklearn, vsm.Corpus.from_texts(MEALS)
    used = vsm.Matrix([[1, 2], [3, 4]], [5, 9], ["x", "y"])
    assert (used.total, used[9, "y"], list(used.columns)) == (10, 4, ["x", "y"])  # fills its caches
    with_dict = ours.CountVectorizer(analyzer="char_wb", ngram_range=(2, 3)).fit(MEALS)
    assert with_dict.vocabulary_
    pipelines = {
        "tfidf-svd": [ours.TfidfVectorizer(ngram_range=(1, 2)), ours.TruncatedSVD(2)],
        "counts-tfidf": [ours.CountVectorizer(), ours.TfidfTransformer(sublinear_tf=True)],
        "counts-bm25": [ours.CountVectorizer(), ours.Bm25Transformer(k1=1.2)],
        "counts-ppmi": [ours.CountVectorizer(), ours.PpmiTransformer(alpha=0.75)],
        "embedding": [ours.EmbeddingVectorizer(3, min_count=1)],
    }
    return {
        "tokenizer": vsm.Tokenizer(punctuation=True, stop_words="english", stemmer="english"),
        "vocabulary": corpus.vocabulary,
        "labels": vsm.Matrix([[1], [2]], range(3, 5)).rows,
        "used-matrix": used,
        "neighbours": vsm.nearest([[1, 0], [9, 1], [0, 1]], k=2),
        "score": vsm.evaluation.Score(0.5, 3, 4, {"part": vsm.evaluation.Score(1.0, 1, 1)}),
        "embedded": vsm.embed(corpus, 3, min_count=1),
        "lsa": vsm.svd(vsm.tfidf(vsm.term_document(corpus)), 2),
        "characters-pipeline": make_pipeline(with_dict),
    } | {f"{name}-pipeline": make_pipeline(*steps).fit(MEALS) for name, steps in pipelines.items()}


def build_since_format_2():
    """Return objects that the first release could not make."""
    about = {
        "kind": ["pie", "pie", None, "data", "data"],
        "year": [1999, 2004, 2004, 2010, 2021],
        "sweet": [True, True, False, False, False],
        "day": np.array(["1999-01-02", "NaT", "2004-05-06", "2010-07-08", "2021-09-10"], "M8[D]"),
    }
    tokenizer = vsm.Tokenizer(language="french", stemmer="english", phrases=["plum pie"])
    corpus = vsm.Corpus.from_texts(MEALS, metadata=about)
    best = vsm.Index.build(MEALS, names=list("abcde"), metadata=about, ranking="best")
    best.add(["cats sat on plum pie"], ["b"], metadata={"year": [2022]}, replace=True, refit=False)
    folded = vsm.Index.build(MEALS, ranking="hybrid", dim=2)
    folded.add(["cats sat on plum pie"], refit=False)
    periods = vsm.Corpus.from_texts(["a grey mouse squeaks"] * 20 + ["my new mouse broke"] * 20)
    vectors = vsm.Vectors(vsm.word_word(corpus).values.toarray()[:, :2], corpus.vocabulary)
    return {
        "metadata-corpus": corpus,
        "phrase-corpus": vsm.Corpus.from_texts([*MEALS, "l'école"], tokenizer=tokenizer),
        "keywords": vsm.association(vsm.term_document(corpus, by="year").T),
        "best-index": best,
        "text-index": vsm.Index.build(
            [*MEALS[:4], "plum " * 300], names=list("abcde"), metadata=about, store_text=True
        ),
        "folded-index": folded,
        "empty-index": vsm.Index.build([], metadata={"kind": []}, ranking="tfidf"),
        "change": vsm.change(periods, [1] * 20 + [2] * 20, permutations=20),
        "folding": vsm.Folding(vectors, corpus),
    }


def build_rarer_forms():
    """Return the forms of format 2 that only less common options and results have."""
    ours, stemming = vsm.sklearn, vsm.Tokenizer(stop_words="english", stemmer="english")
    scripts = [*TEXTS, "_plum_ snake_case", "ฉันชอบกินข้าวผัด", "東京でコーヒー"]
    about = {
        "written": ["2020-5-2", "2020-10-01", None, "2019-12-31", "2021-01-01"],
        "size": ["9", "-", "100", "07", "50"],
        "took": np.array([1, 2, 3, 4, 5], "m8[s]"),
        "share": np.array([0.1, 0.2, np.nan, 0.4, 0.5], np.float32),
    }
    corpus = vsm.Corpus.from_texts(MEALS, names=list("abcde"), metadata=about, tokenizer=stemming)
    windows, embedded = vsm.word_word(corpus, 2), vsm.embed(corpus, 3, min_count=1)
    shrunk = vsm.Index.build(MEALS, names=[9, 7, 5, 3, 1], ranking="lsa", dim=2)
    shrunk.remove([7], refit=False)
    periods = vsm.Corpus.from_texts(["a grey mouse squeaks"] * 20 + ["my new mouse broke"] * 20)
    change = vsm.change(periods, ["old"] * 20 + ["new"] * 20, words=["mouse"], permutations=20)
    pipelines = {
        "hashing": [ours.HashingVectorizer(n_features=8), ours.TfidfTransformer()],
        "tokenizer": [ours.TfidfVectorizer(analyzer=stemming)],
        "stemmed-embedding": [ours.EmbeddingVectorizer(3, min_count=1, tokenizer=stemming)],
    }
    return {
        "sub-corpus": corpus.select(["c", "a"]),
        "encoded-corpus": corpus.encode(["plum pies", "cats"]),
        "scripts-corpus": vsm.Corpus.from_texts(scripts),
        "scripts-index": vsm.Index.build(scripts, store_text=True),
        "stemmed-index": vsm.Index.build(
            MEALS, metadata=about, tokenizer=stemming, store_text=True
        ),
        "shrunk-index": shrunk,
        "log-dice": vsm.association(windows, "log-dice"),
        "npmi-slice": vsm.association(vsm.term_document(corpus).T, "npmi").select(["a"]),
        "pmi": vsm.pmi(windows),
        "sum": windows + windows,
        "embedded-folding": vsm.Folding(embedded, corpus),
        "reversed-change": change.reversed(),
        "explanation": change.explain("mouse"),
        "concordance": vsm.concordance(MEALS, "plum"),
        "metadata": corpus.metadata,
    } | {f"{name}-pipeline": make_pipeline(*steps).fit(MEALS) for name, steps in pipelines.items()}


def answers(value):
    """Return what a user can learn from an object, as JSON. Numbers are rounded to five places."""
    if scipy.sparse.issparse(value):
        return [value.format, answers(value.toarray())]
    if isinstance(value, np.ndarray):
        items = value.astype(str) if value.dtype.kind in "Mm" else value
        return [value.dtype.name, answers(items.tolist())]
    if isinstance(value, Mapping):
        return {name: answers(part) for name, part in value.items()}
    if isinstance(value, vsm.Vocabulary):
        return [list(value), answers(value.counts)]
    if isinstance(value, Sequence) and not isinstance(value, str):
        return list(map(answers, value))
    if isinstance(value, float):
        return round(value, 5) if value == value else "NaN"
    if isinstance(value, str | int | None):
        return value
    return answers(_questions(value))


def _questions(value):
    def parts(*names):
        return {name: getattr(value, name) for name in names}

    match value:
        case vsm.Tokenizer():
            return [repr(value), value("The cats’ mats!")]
        case vsm.Corpus():
            split = value.tokenizer if isinstance(value.tokenizer, vsm.Tokenizer) else None
            new = split and value.encode(["cats sat there"]).ids
            own = parts("ids", "offsets", "names", *["metadata"] * bool(value.metadata))
            return [own, split, new, vsm.term_document(value).rows]
        case vsm.Matrix():
            totals = parts("row_totals", "column_totals", "total")
            cells = parts("values", "rows", "columns", "settings")
            return [cells, totals, value.T.settings, value.top(value.rows[0])]
        case vsm.Statistics():
            return parts("words", "df", "idf", "n_documents", "mean_length")
        case vsm.SVD():
            folded = value.project(rows=np.ones(len(value.columns)))
            return [parts("u", "s", "vt", "energy", "rows", "columns"), folded, value.vectors()]
        case vsm.Vectors():
            nearest = [score for _, score in value.most_similar(value.labels[0])]
            return [parts("values", "labels", "settings"), nearest]
        case vsm.Index():
            texts = list(map(value.text, value.names)) if value.ranking == "bm25" else None
            own = parts("names", "tokenizer", "ranking", *["metadata"] * bool(value.metadata))
            hits = value.search("cats sat plum", 9)
            if value.ranking == "best":  # It has float32 sums, which round differently by CPU.
                hits = [(name, round(score, 2)) for name, score in hits]
            return [own, hits, texts]
        case vsm.Change():
            return [value.groups, value.top(), value.p_value("mouse"), value.explain("mouse")]
        case vsm.Folding():
            return value.infer(["sweet apple pie"], "apple").astype(float).round(3)
        case vsm.evaluation.Score():
            return dataclasses.asdict(value)
    names = None if "hashingvectorizer" in value.named_steps else value.get_feature_names_out()
    return [value.transform(["sweet plum tea tea", "big pie"]), names]


if __name__ == "__main__":
    folder = FIXTURES / sys.argv[1]
    (folder / "pickles").mkdir(parents=True, exist_ok=True)
    recorded = folder / "answers.json"
    known = json.loads(recorded.read_text()) if recorded.exists() else {}
    for name, stored in (
        build() | build_others() | build_since_format_2() | build_rarer_forms()
    ).items():
        if hasattr(stored, "save") and not (folder / f"{name}.vsm").exists():
            stored.save(folder / f"{name}.vsm")
        if name not in known:
            (folder / "pickles" / f"{name}.pickle").write_bytes(pickle.dumps(stored, 4))
            known[name] = answers(stored)
    lines = (f"{json.dumps(name)}: {json.dumps(found)}" for name, found in known.items())
    recorded.write_text("{\n" + ",\n".join(lines) + "\n}\n")
