"""The commands that build, search and change an index."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

import vsm
from vsm._support import archive
from vsm._support.parallel import Context
from vsm._support.types import Json, Label
from vsm.cli import build, options
from vsm.cli.arguments import FILES, READING, WRITING, Arguments, command, given, refuse
from vsm.text.reading import gathered

_CONDITION = re.compile(r"(.+?)(>=|<=|!=|==|=|<|>)(.*)", re.DOTALL)
_FORMS = "NAME=VALUE, NAME>=VALUE or NAME<VALUE"
_RANKING = "--ranking --k1 --b --dim"
_FIELDS = ("name", "score", "snippet")


def parse_where(conditions: list[str] | None, index: vsm.Index) -> Json | None:
    """Parse conditions. The values stay text, which a search reads as their column's type."""
    if not conditions or not len(index):
        return None
    if not index._snapshot.documents.columns:
        raise ValueError("this index has no metadata; keep some with vsm index --metadata")
    found: dict[str, dict[str, list[Any]]] = {}
    for condition in conditions:
        match = _CONDITION.fullmatch(condition)
        if not match or match[2] not in ("=", ">=", "<"):
            raise ValueError(f"--where takes {_FORMS}, not {condition!r}")
        name, operator, text = (part.strip() for part in match.groups())
        if not text and operator != "=":
            raise ValueError(f"--where {condition!r} has no value to compare with")
        given = found.setdefault(name, {"=": [], ">=": [], "<": []})
        given[operator].append(text or None)
        bounds = len(given[">="]), len(given["<"])
        if max(bounds) > (0 if given["="] else 1):
            raise ValueError(f"--where takes values or one range for {name!r}; choose one")
    return {
        name: given["="] or slice(*given[">="] or [None], *given["<"] or [None])
        for name, given in found.items()
    }


@command(
    f"files {READING} --metadata --weight {_RANKING} --no-text --memory --scratch {WRITING}",
    vsm.Index.build,
    saves=vsm.Index,
)
def index(arguments: Arguments) -> None:
    """Index documents for search. A document without a name is named by its file and line."""
    settings = options.file_options(arguments) | given(arguments, _RANKING)
    settings |= {
        "tokenizer": options.tokenizer(arguments, for_search=True),
        "weights": dict(map(_parse_weight, arguments.weight or ())),
        "store_text": not arguments.no_text,
    }
    index = vsm.Index.from_files(arguments.files, **settings, **options.running(arguments))
    build.save(index, arguments)


def _parse_weight(text: str) -> tuple[str, float]:
    if not (match := re.fullmatch(r"(.+)=(\d*\.?\d+)", text)):
        raise ValueError(f"--weight takes a field and a number, such as title=3, not {text!r}")
    return match[1], float(match[2])


@command("index query -k --where --json", vsm.Index.search)
def search(arguments: Arguments) -> None:
    """List the documents that best match a query, with its words marked like *this*."""
    index, query = options.load(arguments.index, vsm.Index), " ".join(arguments.query)
    hits = index.search(query, arguments.k, where=parse_where(arguments.where, index))
    documents, names = index._snapshot.documents, [name for name, _ in hits]
    table: dict[str, list[Any]] = {"name": names, "score": [score for _, score in hits]}
    places = [documents.index(name) for name in names]
    kept = {title: [_plain(c[i]) for i in places] for title, c in documents.metadata.items()}
    if kept and arguments.json:
        table["metadata"] = [{title: kept[title][i] for title in kept} for i in range(len(hits))]
    else:
        table |= {f"metadata.{t}" if t in _FIELDS else t: values for t, values in kept.items()}
    if documents.has_texts:
        table["snippet"] = [index.snippet(query, name).marked() for name in names]
    options.print_table(arguments, list(table), list(zip(*table.values(), strict=True)))


def _plain(value: Any) -> Any:
    """Convert a value of metadata to one that JSON can hold."""
    if value is None or value != value:
        return None
    if isinstance(value, np.datetime64 | np.timedelta64 | str) or np.isinf(value):
        return str(value)
    # A column of whole numbers is stored as floats if it has a missing value.
    return int(value) if isinstance(value, float) and value.is_integer() else value.item()


@command("index --threshold --jobs --json", vsm.Index.duplicates)
def duplicates(arguments: Arguments) -> None:
    """List every pair of documents with a high tf-idf cosine."""
    index = options.load(arguments.index, vsm.Index)
    pairs = index.duplicates(**given(arguments, "--threshold"), **options.running(arguments))
    options.print_table(arguments, ["first", "second", "cosine"], pairs)


@contextmanager
def _changing(arguments: Arguments) -> Iterator[vsm.Index]:
    """Open the index, and save it afterwards unless the change has failed. Other writers wait."""
    arguments.output = arguments.output or arguments.index
    with archive.locked(arguments.output):
        index = options.load(arguments.index, vsm.Index, may_be_replaced=True)
        yield index
        if not getattr(arguments, "no_refit", False):
            index.refit(**options.running(arguments))
        build.save(index, arguments)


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
        strings = [name for name in columns if any(isinstance(v, str) for v in columns[name])]
        context = Context.of(1, options.running(arguments)["progress"])
        try:
            files = options.files(arguments)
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
        # The names of columns need not be those of the index, unless its fields differ in weight.
        is_weighted = len(files.fields) > 1 and set(index.weights.values()) - {1}
        source: Any = texts
        if is_weighted or (files.fields and set(files.fields) <= set(index.weights)):
            by_field = zip(*map(files.fields_of, documents), strict=True)
            source = dict(zip(files.fields, by_field, strict=True))
        index.add(source, names, metadata=metadata, replace=replace, refit=not arguments.no_refit)
        if replace:
            former = _named_after(index, files.paths)
            if arguments.document == "sentence":  # A row may now have fewer sentences.
                rows = {str(name).rpartition("#")[0] for name in labels} - {""}
                former += [name for name in index.names if str(name).rpartition("#")[0] in rows]
            stale = [name for name in dict.fromkeys(former) if name not in labels]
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
