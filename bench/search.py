"""Building, searching and opening a BM25 index, against bm25s, bm25q, PISA and tantivy."""

import importlib
import random
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np

import vsm
from bench import cache, corpora
from bench.cache import prepared
from bench.checks import INEXACT, assert_close, digest
from bench.harness import Peer
from bench.machine import THREADS
from bench.process import Work

K, N_QUERIES = 10, 1000
K1 = 1.2  # tantivy does not allow another value.
N_BOOK_QUERIES = 500


def collection(text):
    """Return documents and queries, without the characters that the tokenizers disagree on."""
    documents = [re.sub(r"['_]|[^\0-\x7f]", " ", line) for line in corpora.lines(text)]
    draw, queries = random.Random(0), []
    while len(queries) < N_QUERIES:
        words, size = re.findall(r"\w+", draw.choice(documents).lower()), draw.randint(3, 12)
        if len(words) >= size:
            queries.append(" ".join(draw.sample(words, size)))
    return documents, queries


def queries_of(text, n_words):
    """Return queries of so many words from one document each, or of all that the longest has."""
    documents, draw, queries = prepared(collection, text)[0], random.Random(0), []
    n_words = min(n_words, len(re.findall(r"\w+", max(documents, key=len))))
    while len(queries) < N_BOOK_QUERIES:
        words = re.findall(r"\w+", draw.choice(documents).lower())
        if len(words) >= n_words:
            queries.append(" ".join(draw.sample(words, n_words)))
    return queries


class Ours:
    def __init__(self, documents):
        self.index = vsm.Index.build(documents, k1=K1)

    @staticmethod
    def save(documents, path):
        Ours(documents).index.save(path)

    @classmethod
    def open(cls, path):
        self = cls.__new__(cls)
        self.index = vsm.load(path, mmap=True)
        return self

    def search_one(self, query):
        return self.index.search(query, K)

    def search(self, queries, k=K):
        return self.index.search_many(queries, k)

    def hits(self, found):
        return found


class Bm25s:
    package = "bm25s"

    def __init__(self, documents, **options):
        library = importlib.import_module(self.package)
        self.tokenize = partial(
            library.tokenize, token_pattern=r"\w+", stopwords=None, show_progress=False
        )
        self.index = library.BM25(k1=K1, backend="numba", csc_backend="scipy", **options)
        self.index.index(self.tokenize(documents), show_progress=False)

    def search(self, queries, k=K):
        tokens = self.tokenize(queries, return_ids=False)
        k = min(k, self.index.scores["num_docs"])
        return self.index.retrieve(tokens, k=k, n_threads=THREADS, show_progress=False)

    def hits(self, found):
        return [list(zip(*row, strict=True)) for row in zip(*found, strict=True)]


class Bm25q(Bm25s):
    package = "bm25q"


class QuantizedBm25q(Bm25q):
    def __init__(self, documents):
        super().__init__(documents, quantize="adaptive")

    def hits(self, found):
        return [[(number, None) for number in row] for row in found.documents.tolist()]


class Pisa:
    """MaxScore on quantized impacts, which was the quickest of PISA's settings on the books."""

    package = "pyterrier-pisa"

    def __init__(self, documents):
        from pyterrier_pisa import PisaIndex

        path = cache.entry("indexes", Pisa, digest("\n".join(documents))).with_suffix("")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self.retrievers = str(path), {}
        index = PisaIndex(self.path, "text", stemmer="none", stops="none", overwrite=True)
        index.index({"docno": str(number), "text": text} for number, text in enumerate(documents))

    def search(self, queries, k=K):
        import pandas as pd
        from pyterrier_pisa import PisaIndex

        if k not in self.retrievers:
            index = PisaIndex(self.path, stops="none", threads=THREADS)
            options = {"query_weighted": True, "precompute_impact": True}
            self.retrievers[k] = index.bm25(K1, 0.75, k, query_algorithm="maxscore", **options)
        table = pd.DataFrame({"qid": list(map(str, range(len(queries)))), "query": queries})
        return table["qid"], self.retrievers[k](table)

    def hits(self, found):
        hits = {query: [] for query in found[0]}
        for query, number in zip(found[1]["qid"], found[1]["docno"], strict=True):
            hits[query].append((int(number), None))
        return list(hits.values())


class Tantivy:
    package = "tantivy"

    def __init__(self, documents, path=None):
        import tantivy

        schema = tantivy.SchemaBuilder()
        schema.add_text_field("text", index_option="freq")
        schema.add_integer_field("id", fast=True)
        self.index = tantivy.Index(schema.build(), path and str(path), reuse=False)
        writer = self.index.writer(THREADS * 256_000_000, THREADS)
        for number, text in enumerate(documents):
            writer.add_document(tantivy.Document(id=number, text=text))
        writer.commit()
        writer.wait_merging_threads()
        self.index.reload()
        self.searcher = self.index.searcher()

    @staticmethod
    def save(documents, path):
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir()
        Tantivy(documents, path)

    @classmethod
    def open(cls, path):
        import tantivy

        self = cls.__new__(cls)
        self.index = tantivy.Index.open(str(path))
        self.searcher = self.index.searcher()
        return self

    def search_one(self, query):
        return self.searcher.search(self.index.parse_query(query, ["text"]), K, count=False).hits

    def search(self, queries):
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(self.search_one, queries))

    def hits(self, found):
        def numbers(hits):
            return self.searcher.fast_field_values("id", [address for _, address in hits])

        return [[(number, None) for number in numbers(hits)] for hits in found]


def collection_for(engine, text):
    """Return the documents and queries. A peer first loads and compiles its code, untimed."""
    documents, queries = prepared(collection, text)
    if engine is not Ours:
        engine(documents[:1000]).search(queries[:10])
    return documents, queries


def indexing(engine, text):
    documents, queries = collection_for(engine, text)
    return Work(lambda: engine(documents), lambda index: index.hits(index.search(queries)))


def built(engine, text):
    return engine(prepared(collection, text)[0])


def searching(engine, text):
    """bm25s takes long to build, so it is built once and then read from the cache."""
    documents, queries = collection_for(engine, text)
    index = prepared(built, engine, text) if engine is Bm25s else engine(documents)
    return Work(lambda: index.search(queries), index.hits)


def searching_at(n_words, k, engine, text):
    """Search for k hits. A peer comes from the cache, and first compiles its code, untimed."""
    queries = prepared(queries_of, text, n_words)
    if engine is Ours:
        index = built(engine, text)
    else:
        index = prepared(built, engine, text)
        # Which code the quantized bm25q compiles depends on all the queries.
        index.search(queries if engine is QuantizedBm25q else queries[:10], k)
    return Work(lambda: index.search(queries, k), index.hits)


def same_hits(ours, theirs):
    """Compare the scores. A peer that rounds gives None for them, so count the shared hits."""
    if theirs[0][0][1] is None:
        pairs = zip(ours, theirs, strict=True)
        same = sum(len(dict(a).keys() & dict(b).keys()) for a, b in pairs) / sum(map(len, ours))
        if same < 0.8:
            raise AssertionError(f"the peer finds only {same:.0%} of vsm's hits")
        return f"finds {same:.0%} of vsm's hits"
    scores = (np.array([s for hits in run for _, s in hits if s > 0]) for run in (ours, theirs))
    return assert_close(*([part] for part in scores), rtol=1e-5)


def same_or_less_exact(ours, theirs):
    remark = same_hits(ours, theirs)
    return remark and f"{remark}; scores {INEXACT}"


def save(engine, text):
    """Save an index in the cache, and return its path."""
    path = cache.entry("indexes", engine, text).with_suffix("")
    path.parent.mkdir(parents=True, exist_ok=True)
    engine.save(prepared(collection, text)[0], path)
    return path


def opening(engine, text):
    """Open a saved index, which is in the system's file cache, and search it once."""
    queries, path = prepared(collection, text)[1], prepared(save, engine, text)
    for file in path.iterdir() if path.is_dir() else [path]:
        file.read_bytes()
    if engine is Tantivy:
        import tantivy  # noqa: F401  loading the library is not timed

    def open_and_search():
        index = engine.open(path)
        index.search_one(queries[0])
        return index

    return Work(open_and_search, lambda index: index.hits(index.search(queries)))


def against(work, *engines):
    """Return vsm and some peers as contenders."""
    names = {QuantizedBm25q: "bm25q, quantized", Pisa: "PISA, quantized"}
    return {"vsm": partial(work, Ours)} | {
        names.get(engine, engine.package): Peer(partial(work, engine), engine.package)
        for engine in engines
    }


def run(runner):
    text = runner.text or corpora.standard("all")
    steps = {
        "Text to a BM25 index": against(indexing, Bm25s, Tantivy),
        "1,000 searches": against(searching, Bm25s, Tantivy),
        "Open an index and search": against(opening, Tantivy),
    }
    rows = []
    for step, contenders in steps.items():
        rows += runner.compare(step, contenders, text, agree=same_hits)
    yield "search", rows

    rows = []
    for n_words, k in product([5, 60], [10, 1000]):
        step = f"{N_BOOK_QUERIES} queries of {n_words} words, k = {k:,}"
        # On long queries, PISA's other idf changes too many hits for the two to be said to agree.
        peers = [Bm25s, Bm25q, QuantizedBm25q, *([Pisa] if n_words == 5 else [])]
        contenders = against(partial(searching_at, n_words, k), *peers)
        if any(runner.wants(f"{step}: {name}") for name in contenders):
            books = runner.text or corpora.standard("books")
            rows += runner.compare(step, contenders, books, agree=same_or_less_exact)
    yield "queries", rows
