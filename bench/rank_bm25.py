"""`vsm.rank_bm25` against the package that it stands in for."""

import importlib
import random
from functools import partial

import numpy as np

from bench import corpora
from bench.harness import Peer
from bench.process import Work

N_QUERIES = 10  # rank_bm25 takes about a second for each


def prepare(module, text):
    """Return the module's class, the documents, and queries of 3 to 12 tokens of one document."""
    documents, draw = [line.split() for line in corpora.lines(text)], random.Random(0)
    sources = draw.choices([tokens for tokens in documents if len(tokens) >= 12], k=N_QUERIES)
    queries = [draw.sample(tokens, draw.randint(3, 12)) for tokens in sources]
    return importlib.import_module(module).BM25Okapi, documents, queries


def building(module, text):
    okapi, documents, _ = prepare(module, text)
    return Work(lambda: okapi(documents), lambda model: (np.array([*model.idf.values()]),))


def scoring(module, text):
    okapi, documents, queries = prepare(module, text)
    model = okapi(documents)
    return Work(
        lambda: [model.get_scores(query)[::100].copy() for query in queries], tuple, N_QUERIES
    )


def run(runner):
    text, rows = runner.text or corpora.standard("all"), []
    for step, work in ("Lists of tokens to `BM25Okapi`", building), ("`get_scores`", scoring):
        peer = Peer(partial(work, "rank_bm25"), "rank_bm25")
        rows += runner.compare(
            step, {"vsm": partial(work, "vsm.rank_bm25"), "rank_bm25": peer}, text
        )
    yield "rank-bm25", rows
