"""The demo command, which runs every stage on text that is already installed."""

import sys
import time
from collections.abc import Callable
from typing import TypeVar

import vsm
from vsm._runtime.context import Context
from vsm.cli import _docstrings
from vsm.cli._arguments import Arguments, command

_T = TypeVar("_T")

_WORDS = ("matrix", "socket", "error", "gaussian", "largest", "directory")
_PAIR = ("mean", "variance")


@command("")
def demo(arguments: Arguments) -> None:
    """Run every stage on the docstrings of Python, NumPy and SciPy."""
    texts = _timed("parse docstrings", _texts, lambda texts: f"{len(texts):,} texts")
    corpus = _timed("text to ids", lambda: vsm.Corpus.from_texts(texts, min_count=5), repr)
    documents = _timed("term-document counts", lambda: vsm.term_document(corpus), _size)
    _timed("tf-idf", lambda: vsm.tfidf(documents), _size)
    counts = _timed("window counts", lambda: vsm.word_word(corpus, window=4), _size)
    weights = _timed("PPMI", lambda: vsm.ppmi(counts, alpha=0.75), _size)
    _timed("SVD", lambda: vsm.svd(weights, 100), repr)
    vectors = _timed("embed, all in one", lambda: vsm.embed(corpus, 100), repr)

    print("\nNearest words, by cosine")
    for word in filter(vectors.__contains__, _WORDS):
        neighbours = vectors.most_similar(word, topn=5)
        print(f"  {word:10}", ", ".join(f"{other} {cosine:.2f}" for other, cosine in neighbours))

    shares = vsm.Vectors(weights).explain(*_PAIR)
    cosine = sum(share for _, share in shares)
    print(f"\nWhy {_PAIR[0]} is close to {_PAIR[1]}: their PPMI rows have cosine {cosine:.3f}")
    for context, share in shares[:6]:
        print(f"  {share:.3f}  both occur near {context}")
    print(f"  {sum(share for _, share in shares[6:]):.3f}  {len(shares[6:])} other contexts")


def _texts() -> list[str]:
    context = Context.of(1, progress=sys.stderr.isatty())
    per_file = context.map(_docstrings.docstrings, _docstrings.source_files(), "parsing")
    return list(dict.fromkeys(text for texts in per_file for text in texts))


def _timed(title: str, stage: Callable[[], _T], describe: Callable[[_T], str]) -> _T:
    start = time.perf_counter()
    result = stage()
    seconds = time.perf_counter() - start
    print(f"{title:22}{seconds:7.3f} s  {describe(result).strip('<>')}", flush=True)
    return result


def _size(matrix: vsm.Matrix) -> str:
    return f"{matrix.shape[0]:,} × {matrix.shape[1]:,}, {matrix.values.nnz:,} stored"
