"""The commands that describe a file or this installation, and that show vsm at work."""

import ast
import os
import re
import sys
import sysconfig
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import scipy

import vsm
from vsm._support import tuning
from vsm._support.parallel import Context, thread_count
from vsm._support.types import Json
from vsm.cli import options
from vsm.cli.arguments import Arguments, command

_T = TypeVar("_T")

_SKIPPED = {"site-packages", "dist-packages", "test", "tests", "idle_test", "__pycache__"}
_EXAMPLE = re.compile(r"^ *>>>.*(?:\n.*\S.*)*", re.MULTILINE)
_DEMO_WORDS = ("matrix", "socket", "error", "gaussian", "largest", "directory")


@command("file --json")
def info(arguments: Arguments) -> None:
    """Check and describe a file, or with no file, this installation."""
    vector_path = tuning.VECTOR_LEVELS[tuning.VECTOR_LEVEL]
    record: Json = {"vsm": vsm.__version__, "vector path": vector_path}
    if arguments.file is None:
        record |= {"threads": thread_count(None)}
        record |= {"numpy": np.__version__, "scipy": scipy.__version__}
    else:
        loaded = options.load(arguments.file)
        settings = loaded._settings()
        record = {"file": arguments.file, **sizes(loaded), "settings": settings, **record}
    options.print_fields(arguments, record)


def sizes(stored: Any) -> Json:
    """Return the kind and the dimensions of an object."""
    record: Json = {"kind": stored._kind}
    if isinstance(stored, vsm.Corpus):
        record |= {"documents": len(stored), "tokens": len(stored.ids)}
        record |= {"words": len(stored.vocabulary)}
    elif isinstance(stored, vsm.Statistics):
        record |= {"documents": stored.n_documents, "words": len(stored.words)}
    elif isinstance(stored, vsm.Matrix):
        record |= {"rows": stored.shape[0], "columns": stored.shape[1]}
        record |= {"stored": int(stored.values.nnz), "dtype": stored.values.dtype.name}
    elif isinstance(stored, vsm.Index):
        record |= {"documents": len(stored), "words": stored._snapshot.documents.n_words()}
    elif isinstance(stored, vsm.SVD):
        record |= {"rows": len(stored.rows), "columns": len(stored.columns)}
        record |= {"components": len(stored.s), "energy": float(stored.energy[-1])}
    else:
        record |= {"words": len(stored), "dimensions": stored.values.shape[1]}
        record |= {"dtype": stored.values.dtype.name}
    return record


def docstrings(path: Path) -> list[str]:
    """Return a file's docstrings, without their code examples. The file is parsed, never run."""
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [_EXAMPLE.sub("", text) for text in _walk(ast.parse(path.read_bytes()))]
    return []


def _walk(node: ast.Module | ast.ClassDef | ast.FunctionDef) -> Iterator[str]:
    if text := ast.get_docstring(node, clean=False):
        yield text
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef):
            yield from _walk(child)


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
    for word in filter(vectors.__contains__, _DEMO_WORDS):
        neighbours = vectors.most_similar(word, topn=5)
        print(f"  {word:10}", ", ".join(f"{other} {cosine:.2f}" for other, cosine in neighbours))

    shares = vsm.Vectors(weights).explain("mean", "variance")
    cosine = sum(share for _, share in shares)
    print(f"\nWhy mean is close to variance: their PPMI rows have cosine {cosine:.3f}")
    for context, share in shares[:6]:
        print(f"  {share:.3f}  both occur near {context}")
    print(f"  {sum(share for _, share in shares[6:]):.3f}  {len(shares[6:])} other contexts")


def _texts() -> list[str]:
    """Return real text that every installation has: the docstrings of three libraries."""
    files = []
    for root in (sysconfig.get_path("stdlib"), *np.__path__, *scipy.__path__):
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = sorted(set(subfolders) - _SKIPPED)
            files += [Path(folder, name) for name in sorted(names) if name.endswith(".py")]
    per_file = Context.of(1, progress=sys.stderr.isatty()).map(docstrings, files, "parsing")
    return list(dict.fromkeys(text for texts in per_file for text in texts))


def _timed(title: str, stage: Callable[[], _T], describe: Callable[[_T], str]) -> _T:
    start = time.perf_counter()
    result = stage()
    seconds = time.perf_counter() - start
    print(f"{title:22}{seconds:7.3f} s  {describe(result).strip('<>')}", flush=True)
    return result


def _size(matrix: vsm.Matrix) -> str:
    return f"{matrix.shape[0]:,} × {matrix.shape[1]:,}, {matrix.values.nnz:,} stored"
