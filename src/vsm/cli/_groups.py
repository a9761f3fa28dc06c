"""Reads the groups of documents that a command compares."""

import os

import vsm
from vsm._base.types import Json, Label
from vsm._io import cells
from vsm._io.documents import Document, Files
from vsm._labels import Labels
from vsm._runtime.context import Context
from vsm.cli import _options
from vsm.cli._arguments import Arguments
from vsm.text import sources
from vsm.text.corpus import assemble


def by_path(paths: list[str], arguments: Arguments, run: Json) -> tuple[vsm.Corpus, list[str]]:
    """Read each file or folder as a group. Return the corpus, and each document's path."""
    context, options = Context.of(1, run["progress"]), _options.files(arguments)
    documents: list[Document] = []
    keys: list[str] = []
    seen = set()
    for path in paths:
        if os.path.realpath(path) in seen:
            raise ValueError(f"{path} is given twice, and the groups must differ")
        seen.add(os.path.realpath(path))
        files = Files([path], **options)
        documents += files.documents(context)
        files.check_not_empty(len(documents) - len(keys))
        keys += [path] * (len(documents) - len(keys))
    tokenizer = _options.tokenizer(arguments)
    if tokenizer.phrases or all(document.words is None for document in documents):
        return vsm.Corpus.from_texts((d.text for d in documents), tokenizer=tokenizer, **run), keys
    split = vsm.Corpus.from_tokens(sources.annotated(documents, tokenizer), **run)
    return assemble(split.ids, split.offsets, split.vocabulary, None, tokenizer, False), keys


def named(key: str, groups: Labels) -> Label:
    """Return the group that a key names. Numbers and booleans may be written as in the table."""
    if key in groups:
        return key
    value = cells.number(key)
    equal: list[Label] = [g for g in groups if value is not None and cells.number(str(g)) == value]
    if len(equal) == 1:
        return equal[0]
    listed = ", ".join(map(repr, groups[:10])) + ", ..." * (len(groups) > 10)
    raise ValueError(f"there is no group {key!r}; the groups are {listed}")
