"""Search and nearest neighbours: against bm25s, tantivy, sparse_dot_topn and gensim."""

import random
import re
import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import scipy.sparse

import vsm
from bench import corpora
from bench.harness import THREADS, Work, assert_close, race
from vsm._parallel import Workers
from vsm.text._readers import Files

K, N_QUERIES, N_ROWS, N_WORDS, N_ASKED = 10, 1000, 50_000, 100_000, 2000
K1 = 1.2  # tantivy has no other


def collection(text):
    """Return documents and queries, without the characters that the tokenizers disagree on."""
    documents = [re.sub(r"['_]|[^\0-\x7f]", " ", line) for line in corpora.lines(text)]
    draw, queries = random.Random(0), []
    while len(queries) < N_QUERIES:
        words, size = re.findall(r"\w+", draw.choice(documents).lower()), draw.randint(3, 12)
        if len(words) >= size:
            queries.append(" ".join(draw.sample(words, size)))
    return documents, queries


class Ours:
    def __init__(self, documents):
        self.index = vsm.Index.build(documents, k1=K1)

    def search(self, queries):
        return self.index.search_many(queries, K)

    def hits(self, found):
        return found


class Bm25s:
    def __init__(self, documents):
        import bm25s

        options = {"token_pattern": r"\w+", "stopwords": None, "show_progress": False}
        self.tokenize = partial(bm25s.tokenize, **options)
        self.index = bm25s.BM25(k1=K1, backend="numba", csc_backend="scipy")
        self.index.index(self.tokenize(documents), show_progress=False)

    def search(self, queries):
        tokens = self.tokenize(queries, return_ids=False)
        return self.index.retrieve(tokens, k=K, n_threads=THREADS, show_progress=False)

    def hits(self, found):
        return [list(zip(*row, strict=True)) for row in zip(*found, strict=True)]


class Tantivy:
    def __init__(self, documents):
        import tantivy

        schema = tantivy.SchemaBuilder()
        schema.add_text_field("text", index_option="freq")
        schema.add_integer_field("id", fast=True)
        self.index = tantivy.Index(schema.build())
        writer = self.index.writer(THREADS * 256_000_000, THREADS)
        for number, text in enumerate(documents):
            writer.add_document(tantivy.Document(id=number, text=text))
        writer.commit()
        writer.wait_merging_threads()
        self.index.reload()
        self.searcher = self.index.searcher()

    def search(self, queries):
        def search_one(query):
            return self.searcher.search(
                self.index.parse_query(query, ["text"]), K, count=False
            ).hits

        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(search_one, queries))

    def hits(self, found):
        def numbers(hits):
            return self.searcher.fast_field_values("id", [address for _, address in hits])

        return [[(number, None) for number in numbers(hits)] for hits in found]


def indexing(engine, text):
    documents, queries = collection(text)
    engine(documents[:1000])  # loads and compiles it
    return Work(lambda: engine(documents), lambda index: index.hits(index.search(queries)))


def searching(engine, text):
    documents, queries = collection(text)
    index = engine(documents)
    index.search(queries)
    return Work(lambda: index.search(queries), index.hits)


def same_hits(ours, theirs):
    """Check the scores. tantivy rounds documents' lengths, so of its hits, count the same ones."""
    if theirs[0][0][1] is None:
        pairs = zip(ours, theirs, strict=True)
        same = sum(len(dict(a).keys() & dict(b).keys()) for a, b in pairs) / sum(map(len, ours))
        return f"{same:.0%} of the hits are ours"
    scores = (np.array([s for hits in run for _, s in hits if s > 0]) for run in (ours, theirs))
    return assert_close(*([part] for part in scores), rtol=1e-5)


# ---- All pairs of sparse rows


def rows_of(text):
    from vsm.sklearn import TfidfVectorizer

    return TfidfVectorizer(dtype=np.float32).fit_transform(corpora.lines(text, N_ROWS))


def pairs_vsm(text):
    rows = rows_of(text)
    return Work(
        lambda: vsm.nearest(rows, rows, K), lambda found: (np.array([s.sum() for _, s in found]),)
    )


def pairs_sparse_dot_topn(text):
    from sparse_dot_topn import sp_matmul_topn

    rows = rows_of(text)
    return Work(
        lambda: sp_matmul_topn(rows, rows.T.tocsr(), K, sort=True, n_threads=THREADS),
        lambda found: (scipy.sparse.csr_array(found).sum(axis=1),),
    )


# ---- Dense rows


def words_of(text):
    vectors = vsm.embed(vsm.Corpus.from_files(text, max_words=N_WORDS), min_count=1)
    return np.array(vectors), np.arange(0, len(vectors), max(1, len(vectors) // N_ASKED))


def words_vsm(text):
    values, asked = words_of(text)
    return Work(
        lambda: vsm.nearest(values[asked], values, K + 1),
        lambda found: (np.array([scores[1:].sum() for _, scores in found]),),
    )


def words_one_by_one(library, text):
    values, asked = words_of(text)
    words = list(map(str, range(len(values))))
    if library == "vsm":
        vectors = vsm.Vectors(values, words)
    else:
        from gensim.models import KeyedVectors

        vectors = KeyedVectors(values.shape[1])
        vectors.add_vectors(words, values)
    vectors.most_similar(words[0])
    return Work(
        lambda: [vectors.most_similar(words[i], topn=K) for i in asked],
        lambda found: (np.array([np.nansum([score for _, score in hits]) for hits in found]),),
    )


# ---- Quality


def ndcg_of_bm25s(folder, documents):
    import bm25s
    import Stemmer

    from vsm import _judgements, evaluation

    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    index, queries = bm25s.BM25(), _judgements.queries(folder, "test")
    index.index(bm25s.tokenize([d.text for d in documents], **options), show_progress=False)
    tokens = bm25s.tokenize([query.text for query in queries], **options)
    found = index.retrieve(tokens, k=K, show_progress=False).documents
    return statistics.mean(
        evaluation._measures(
            [q.grades.get(documents[i].name, 0) for i in hits], q.grades.values(), K, K
        )[0]
        for q, hits in zip(queries, found, strict=True)
    )


def quality(tests):
    tokenizer, columns = vsm.Tokenizer(stop_words="english", stemmer="english"), {}
    for folder in sorted((tests / "retrieval").iterdir()):
        files = Files(folder / "corpus.jsonl", column=["title", "text"], name_column="_id")
        documents = list(files.documents(Workers(1)))
        texts, names = [d.text for d in documents], [d.name for d in documents]
        column = columns[folder.name] = {"bm25s": ndcg_of_bm25s(folder, documents)}
        for ranking in ("tfidf", "bm25", "lsa", "hybrid"):
            index = vsm.Index.build(texts, names=names, tokenizer=tokenizer, ranking=ranking)
            column[f"vsm, {ranking}"] = vsm.evaluation.retrieval(index, folder, depth=K)[
                "ndcg"
            ].value
    means = {model: statistics.mean(c[model] for c in columns.values()) for model in column}
    for model, mean in means.items():
        row = {"Ranking": model} | {name: column[model] for name, column in columns.items()}
        yield row | {"Mean": mean, "Over bm25s": f"{mean / means['bm25s'] - 1:+.1%}"}


def run(options):
    if options.tests:
        yield "retrieval", list(quality(options.tests))
    text, rows = options.text or corpora.standard("all"), []
    for step, work in {"Text to a BM25 index": indexing, "1,000 queries": searching}.items():
        engines = {"vsm": Ours, "bm25s": Bm25s, "tantivy": Tantivy}
        contenders = {name: partial(work, engine) for name, engine in engines.items()}
        rows += race(step, contenders, text, agree=same_hits)
    close = partial(assert_close, rtol=1e-4)
    contenders = {"vsm": pairs_vsm, "sparse_dot_topn": pairs_sparse_dot_topn}
    rows += race("All pairs of 50,000 rows", contenders, text, agree=close)
    contenders = {
        "vsm": words_vsm,
        "gensim": partial(words_one_by_one, "gensim"),
        "vsm, word by word": partial(words_one_by_one, "vsm"),
    }
    yield "search", rows + race("Neighbours of 2,000 words", contenders, text, agree=close)
