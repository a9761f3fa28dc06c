"""Building, searching and opening a BM25 index, against bm25s and tantivy."""

import random
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import vsm
from bench import cache, corpora
from bench.cache import prepared
from bench.checks import assert_close
from bench.harness import Peer
from bench.machine import THREADS
from bench.process import Work

K, N_QUERIES = 10, 1000
K1 = 1.2  # tantivy does not allow another value.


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


def same_hits(ours, theirs):
    """Compare the scores. tantivy's differ, as it rounds lengths, so count the shared hits."""
    if theirs[0][0][1] is None:
        pairs = zip(ours, theirs, strict=True)
        same = sum(len(dict(a).keys() & dict(b).keys()) for a, b in pairs) / sum(map(len, ours))
        if same < 0.8:
            raise AssertionError(f"tantivy finds only {same:.0%} of vsm's hits")
        return f"finds {same:.0%} of vsm's hits"
    scores = (np.array([s for hits in run for _, s in hits if s > 0]) for run in (ours, theirs))
    return assert_close(*([part] for part in scores), rtol=1e-5)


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
    peers = {Bm25s: "bm25s", Tantivy: "tantivy"}
    return {"vsm": partial(work, Ours)} | {
        peers[engine]: Peer(partial(work, engine), peers[engine]) for engine in engines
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
