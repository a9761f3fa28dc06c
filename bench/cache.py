"""The folder, outside the repository, that keeps corpora, inputs and measurements between runs."""

import os
import pickle
from collections.abc import Callable
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from bench.process import in_fresh_process


def folder() -> Path:
    return Path(os.environ.get("VSM_BENCH_CACHE") or Path.home() / ".cache" / "vsm-bench")


def entry(kind: str, *key: Any) -> Path:
    """Return the file for a key. In a key, a path stands for the content of its file."""
    return folder() / kind / f"{sha256(repr(_describe(key)).encode()).hexdigest()[:24]}.pickle"


def read(path: Path) -> Any:
    with open(path, "rb") as file:
        return pickle.load(file)


def write(path: Path, value: Any) -> None:
    """Write an entry, so that an interrupted run leaves either all of it or nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.getpid()}")
    unfinished.write_bytes(pickle.dumps(value))
    unfinished.replace(path)


def prepared(make: Callable[..., Any], *arguments: Any) -> Any:
    """Return `make(*arguments)`, which is computed once, so every contender gets the same input.

    It is computed in another process, because doing so here would warm up the caller.
    """
    path = entry("inputs", make, arguments)
    if not path.exists():
        write(path, in_fresh_process(make, *arguments))
    return read(path)


def _describe(value: Any) -> Any:
    """Replace functions by their names and files by a hash, which are the same in every run."""
    if isinstance(value, partial):
        return _describe((value.func, value.args, value.keywords))
    if isinstance(value, dict):
        return _describe(tuple(value.items()))
    if isinstance(value, tuple):
        return tuple(map(_describe, value))
    if isinstance(value, Path):
        status = value.stat()
        return _hash_of(value, status.st_size, status.st_mtime_ns)
    return f"{value.__module__}.{value.__name__}" if callable(value) else value


@cache
def _hash_of(path: Path, size: int, modified: int) -> str:
    """Hash a file. The size and time are arguments so that a changed file is hashed again."""
    return sha256(path.read_bytes()).hexdigest()
