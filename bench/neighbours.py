"""Nearest neighbours, against three sparse products, gensim and faiss, and duplicates."""

from functools import cache, partial

import numpy as np
import scipy.sparse

import vsm
from bench import corpora
from bench.cache import prepared
from bench.checks import assert_close
from bench.harness import Peer
from bench.machine import THREADS
from bench.process import Work

K, N_ROWS, N_WORDS, N_ASKED = 10, 50_000, 100_000, 2000
N_NAMES, NAME_LENGTH, N_SPELLINGS = 100_000, 40, 80_000
CALLS = 100  # The time of a later call is the mean of this many, after as many that are not timed.


# ---- All pairs of sparse rows


def rows_of(text):
    from vsm.sklearn import TfidfVectorizer

    return TfidfVectorizer(dtype=np.float32).fit_transform(corpora.lines(text, N_ROWS))


def spellings_of(text):
    from vsm.sklearn import TfidfVectorizer

    words = list(vsm.Corpus.from_files(text, document="line", max_words=N_SPELLINGS).vocabulary)
    options = {"analyzer": "char_wb", "ngram_range": (3, 5), "dtype": np.float32}
    return TfidfVectorizer(**options).fit_transform(words)


def pairs_vsm(make_rows, text):
    rows = prepared(make_rows, text)
    return Work(
        lambda: vsm.nearest(rows, rows, K), lambda found: (np.array([s.sum() for _, s in found]),)
    )


def top_products(library):
    """Return a peer's function from two sparse arrays to the K best cells of each product row."""
    if library == "similaripy":
        from similaripy import dot_product

        return partial(dot_product, k=K, verbose=False, format_output="csr", num_threads=THREADS)
    if library == "sp-matmul-rs":
        from sp_matmul_rs import sp_matmul_topn

        # Of its default and chunks of 2,048, 16,384 and 65,536 columns, this is the fastest.
        return partial(sp_matmul_topn, top_n=K, sort=True, n_threads=THREADS, chunk_cols=16_384)
    from sparse_dot_topn import sp_matmul_topn

    return partial(sp_matmul_topn, top_n=K, sort=True, n_threads=THREADS)


def pairs_peer(library, make_rows, text):
    rows, multiply = prepared(make_rows, text), top_products(library)
    return Work(
        lambda: multiply(rows, rows.T.tocsr()),
        lambda found: (scipy.sparse.csr_array(found).sum(axis=1),),
    )


def all_pairs(make_rows):
    libraries = "sp-matmul-rs", "similaripy", "sparse_dot_topn"
    peers = {name: Peer(partial(pairs_peer, name, make_rows), name) for name in libraries}
    return {"vsm": partial(pairs_vsm, make_rows), **peers}


def duplicates(n_lines, text):
    index = vsm.Index.build(corpora.lines(text, n_lines))
    return Work(index.duplicates, lambda pairs: (np.array([cosine for *_, cosine in pairs]),))


# ---- One query among sparse rows


def trigrams_of(text):
    from vsm.sklearn import TfidfVectorizer

    names = [line[:NAME_LENGTH] for line in corpora.lines(text, N_NAMES)]
    options = {"analyzer": "char_wb", "ngram_range": (3, 3), "dtype": np.float32}
    return TfidfVectorizer(**options).fit_transform(names)


def spread(n_items, n):
    """Return n positions, spread evenly over the items."""
    return np.linspace(0, n_items, n, endpoint=False).astype(int).tolist()


def row_finder(library, rows):
    """Return a function from a query to its best scores. Its first call prepares the items."""
    if library == "vsm":
        items = cache(lambda: vsm.Vectors(rows))
        return lambda query: vsm.nearest(query, items(), K)[0][1]
    from sparse_dot_topn import sp_matmul_topn

    # Its threads each take a share of the queries, so for one query it is fastest without them.
    items = cache(lambda: rows.T.tocsr())
    return lambda query: sp_matmul_topn(query, items(), K, sort=True).data


def first_row(library, text):
    rows = prepared(trigrams_of, text)
    find, query = row_finder(library, rows), rows[[rows.shape[0] // 2]]
    return Work(lambda: [find(query)], total_scores)


def later_rows(library, text):
    rows = prepared(trigrams_of, text)
    queries = [rows[[i]] for i in spread(rows.shape[0], 2 * CALLS)]
    return later_calls(row_finder(library, rows), queries)


def later_calls(find, queries):
    """Make half of the calls without timing them, and time the other half."""
    for query in queries[::2]:
        find(query)
    return Work(lambda: [find(query) for query in queries[1::2]], total_scores, calls=CALLS)


def total_scores(results):
    return (np.array([np.nansum(scores) for scores in results]),)


# ---- Dense rows


def embedding_of(text):
    return np.array(
        vsm.embed(vsm.Corpus.from_files(text, document="line", max_words=N_WORDS), min_count=1)
    )


def flat_index(values):
    """Return faiss's exact index for the cosine, and the rows scaled to length 1."""
    import faiss

    index, unit = faiss.IndexFlatIP(values.shape[1]), values.copy()
    faiss.normalize_L2(unit)
    index.add(unit)
    return index, unit


def words_vsm(text):
    values = prepared(embedding_of, text)
    asked = spread(len(values), N_ASKED)
    return Work(
        lambda: vsm.nearest(values[asked], values, K + 1),
        lambda found: total_scores(scores[1:] for _, scores in found),
    )


def words_faiss(text):
    values = prepared(embedding_of, text)
    asked = spread(len(values), N_ASKED)
    flat_index(values[:1])  # This loads the library, which is not timed.

    def run():
        index, unit = flat_index(values)
        return index.search(unit[asked], K + 1)

    return Work(run, lambda found: total_scores(found[0][:, 1:]))


def word_finder(library, values):
    """Return a function from a word's position to the scores of its nearest other words."""
    words = list(map(str, range(len(values))))
    if library == "vsm":
        vectors = vsm.Vectors(values, words)
    else:
        from gensim.models import KeyedVectors

        vectors = KeyedVectors(values.shape[1])
        vectors.add_vectors(words, values)
    return lambda i: [score for _, score in vectors.most_similar(words[i], topn=K)]


def first_word(library, text):
    values = prepared(embedding_of, text)
    find = word_finder(library, values)
    return Work(lambda: [find(len(values) // 20)], total_scores)


def later_words(library, text):
    values = prepared(embedding_of, text)
    return later_calls(word_finder(library, values), spread(len(values), 2 * CALLS))


def against(work, *libraries):
    """Return vsm and some peers as contenders, for a `work` that takes the library's name first."""
    peers = {name: Peer(partial(work, name), name, quick=True) for name in libraries}
    return {"vsm": partial(work, "vsm"), **peers}


def run(runner):
    text = runner.text or corpora.standard("all")
    topn, agree = "sparse_dot_topn", partial(assert_close, rtol=1e-4)
    steps = {
        "All pairs of sparse rows": all_pairs(rows_of),
        "All pairs of spellings": all_pairs(spellings_of),
        "One sparse query, the first": against(first_row, topn),
        "One sparse query, a later one": against(later_rows, topn),
        "Neighbours of 2,000 words": {
            "vsm": words_vsm,
            "faiss": Peer(words_faiss, "faiss-cpu", quick=True),
        },
        "`most_similar`, the first call": against(first_word, "gensim"),
        "`most_similar`, a later call": against(later_words, "gensim"),
    }
    rows = [row for step in steps for row in runner.compare(step, steps[step], text, agree=agree)]
    prose = runner.text or corpora.standard("prose")
    for n_lines in (13_000, 130_000):
        step = f"Duplicates among {n_lines:,} lines"
        rows += runner.compare(step, {"vsm": partial(duplicates, n_lines)}, prose)
    yield "neighbours", rows
