"""Opens what `save` wrote. docs/format.md specifies the file."""

import os
from typing import Any

from vsm._base import checks
from vsm._base.types import FilePath, Splitter
from vsm._io.archive import Reader
from vsm._saving import libraries, stored
from vsm.decomposition.truncated import SVD
from vsm.matrix.labelled import Matrix
from vsm.search.index import Index
from vsm.text.corpus import Corpus
from vsm.text.tokenizer import resolve
from vsm.vectors.labelled import Vectors
from vsm.weighting.statistics import Statistics

__all__ = ["load"]

_KINDS = {kind._kind: kind for kind in (Corpus, Statistics, Matrix, SVD, Vectors, Index)}


def load(path: FilePath, *, mmap: bool = False, tokenizer: Splitter | None = None) -> Any:
    """Open a saved Corpus, Statistics, Matrix, SVD, Vectors or Index. Loading runs no code.

    It warns if the object depends on another release of Unicode or PyStemmer than the present one.

    Parameters
    ----------
    path : path
        A file that ``save`` wrote.
    mmap : bool
        Memory-map the file instead of reading it. The manifest and the sizes are then checked
        immediately, and each array's checksum and bounds before its first use. Without `mmap`,
        everything is checked immediately.
    tokenizer : callable, optional
        The tokenizer, if it was a function or had a function as its stemmer. A file cannot
        store a function.

    Examples
    --------
    >>> vsm.Matrix([[1, 2]], ["a"], ["x", "y"]).save("counts.vsm")
    >>> load("counts.vsm", mmap=True)["a", "y"]
    2
    """
    mmap = checks.flag("mmap", mmap)
    tokenizer = None if tokenizer is None else resolve(tokenizer)
    file = Reader(path, mmap)
    if file.kind not in _KINDS:
        raise ValueError(f"{os.fspath(path)} holds a {file.kind!r}, which needs a newer vsm")
    loaded = stored.open_lazily(_KINDS[file.kind], file, tokenizer)
    if not mmap:
        stored.read_all(loaded)
    with file.checking():
        settings = file.fields.get("settings", file.fields)
        libraries.check(settings, file.path, has_stems=file.fields.get("stems") is not None)
    return loaded
