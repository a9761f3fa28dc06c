"""Real text that every installation has: the docstrings of Python, NumPy and SciPy."""

import ast
import os
import re
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy
import scipy

_SKIPPED = {"site-packages", "dist-packages", "test", "tests", "idle_test", "__pycache__"}
_EXAMPLE = re.compile(r"^ *>>>.*(?:\n.*\S.*)*", re.MULTILINE)


def source_files() -> list[Path]:
    """Return the three libraries' Python files, except their tests."""
    files = []
    for root in (sysconfig.get_path("stdlib"), *numpy.__path__, *scipy.__path__):
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = sorted(set(subfolders) - _SKIPPED)
            files += [Path(folder, name) for name in sorted(names) if name.endswith(".py")]
    return files


def docstrings(path: Path) -> list[str]:
    """Return a file's docstrings, without their code examples. The file is parsed, never run."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, RecursionError):
        return []
    return [_EXAMPLE.sub("", text) for text in _walk(tree)]


def _walk(node: ast.Module | ast.ClassDef | ast.FunctionDef) -> Iterator[str]:
    if text := ast.get_docstring(node, clean=False):
        yield text
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef):
            yield from _walk(child)
