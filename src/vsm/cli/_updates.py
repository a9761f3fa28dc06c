"""The commands that change a saved index."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import vsm
from vsm._base.types import Label
from vsm._io import atomic
from vsm._io.documents import Files
from vsm._runtime.context import Context
from vsm.cli import _build, _options
from vsm.cli._arguments import FILES, WRITING, Arguments, command, refuse
from vsm.cli._options import running
from vsm.text.reading import gathered


@contextmanager
def _changing(arguments: Arguments) -> Iterator[vsm.Index]:
    """Open the index, and save it afterwards unless the change has failed. Other writers wait."""
    arguments.output = arguments.output or arguments.index
    with atomic.locked(arguments.output):
        index = _options.load(arguments.index, vsm.Index, may_be_replaced=True)
        yield index
        if not getattr(arguments, "no_refit", False):
            index.refit(**running(arguments))
        _build.save(index, arguments)


def _is_numbered(index: vsm.Index) -> bool:
    """Say whether the names are integers, as they may be in an index that was built in Python."""
    return bool(len(index)) and isinstance(index.names[0], int)


def _number(name: Label) -> int:
    if not str(name).removeprefix("-").isdecimal():
        raise ValueError(f"the names in this index are whole numbers, and {name!r} is not one")
    return int(name)


@command(
    f"index files {FILES} --metadata --no-metadata --replace --no-refit {WRITING}", saves=vsm.Index
)
def add(arguments: Arguments) -> None:
    """Add documents to an index, with its tokenizer and by default its columns of metadata."""
    if arguments.no_metadata:
        refuse(arguments, "--metadata", "with --no-metadata")
    with _changing(arguments) as index:
        if index.tokenizer is None:
            raise ValueError(f"{arguments.index} was built from tokens, so it cannot read text")
        columns = index._snapshot.documents.columns
        inherited = [] if arguments.metadata or arguments.no_metadata else list(columns)
        arguments.metadata = arguments.metadata or inherited
        strings = [
            name for name, sample in columns.items() if any(isinstance(v, str) for v in sample)
        ]
        context = Context.of(1, running(arguments)["progress"])
        try:
            files = Files(arguments.files, **_options.files(arguments))
            documents = list(files.documents(context))
            if not documents and arguments.replace and (stale := _named_after(index, files.paths)):
                index.remove(stale, refit=not arguments.no_refit)
                return
            texts, labels, metadata = gathered(files, documents, strings)
        except ValueError as error:
            if not inherited:
                raise
            listed = ", ".join(inherited)
            raise ValueError(f"{error} (without --no-metadata, vsm add reads {listed})") from None
        names: list[Label] | None = list(labels)
        if _is_numbered(index):
            names = list(map(_number, labels)) if arguments.name_column else None
        for name in () if arguments.replace else names or ():
            if name in index:
                raise ValueError(f"there already is a document named {name!r}; see --replace")
        replace = arguments.replace and names is not None
        index.add(texts, names, metadata=metadata, replace=replace, refit=not arguments.no_refit)
        if replace:
            stale = [name for name in _named_after(index, files.paths) if name not in labels]
            index.remove(stale, refit=not arguments.no_refit)


def _named_after(index: vsm.Index, paths: list[str]) -> list[Label]:
    """Return the names that are one of these files, or a line of one, however the path is spelt."""
    files, resolved = set(map(os.path.realpath, paths)), cache(os.path.realpath)
    base_names = set(map(os.path.basename, [*paths, *files]))

    def is_from_files(name: Label) -> bool:
        path = re.sub(r":\d+(#\d+)?$", "", str(name))
        return os.path.basename(path) in base_names and resolved(path) in files

    return [] if _is_numbered(index) else list(filter(is_from_files, index.names))


@command(f"index names --no-refit {WRITING}", saves=vsm.Index)
def remove(arguments: Arguments) -> None:
    """Remove documents from an index. If a name is unknown, none is removed."""
    with _changing(arguments) as index:
        names = map(_number, arguments.names) if _is_numbered(index) else arguments.names
        index.remove(list(dict.fromkeys(names)), refit=not arguments.no_refit)


@command(f"index {WRITING}", saves=vsm.Index)
def refit(arguments: Arguments) -> None:
    """Compute a new SVD for an index that was changed with --no-refit."""
    with _changing(arguments):
        pass  # every change ends with a new SVD, unless it has --no-refit
