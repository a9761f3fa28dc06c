"""The command that compares the contexts of words between two groups of documents."""

import os
from typing import Any

import numpy as np

import vsm
from vsm import _labels
from vsm._base.display import Rows
from vsm._base.types import Json
from vsm.cli import _groups, _options, _output
from vsm.cli._arguments import READING, Arguments, command, given, refuse
from vsm.cli._options import running, spelled
from vsm.embedding.shifts import ranking
from vsm.text.corpus import groups_of

_REASONS = 3
_TESTING = "--window --min-count --permutations --seed"


@command(
    f"files {READING} --by --groups --word --explain --plot {_TESTING} -k --jobs --json",
    vsm.change,
    k=10,
)
def change(arguments: Arguments) -> None:
    """Rank words by how much their contexts differ between two groups.

    The groups are two files or folders, or else the values of a table's field that --by names.
    """
    if arguments.explain is None:
        refuse(arguments, "--plot", "without --explain WORD")
    else:
        refuse(arguments, "--word", "with --explain")
    run = running(arguments)
    corpus, by, first = (_by_field if arguments.by else _by_file)(arguments, run)
    typed = arguments.word if arguments.explain is None else [arguments.explain]
    words = typed and [spelled(word, corpus.vocabulary, {}) for word in typed]
    options = given(arguments, _TESTING)
    result = vsm.change(corpus, by, words=words, **options, **run)
    if first == result.groups[1]:
        result = result.reversed()
    if arguments.explain is None:
        records = _records(ranking(result, len(result) if arguments.word else arguments.k))
        for record in records:
            gained, lost = result.explain(record["word"], _REASONS)
            record |= {"gained": [word for word, _ in gained], "lost": [word for word, _ in lost]}
    else:
        word = result.words[0]
        records = _records(result.explain(word, arguments.k).table)
        if arguments.plot:
            _output.picture(vsm.plotting.change(result, word, arguments.k), arguments.plot)
    _output.rows(records, arguments.json)


def _by_file(arguments: Arguments, run: Json) -> tuple[vsm.Corpus, Any, Any]:
    """Read each of two arguments as a group. Return the corpus, its keys and the first group."""
    refuse(arguments, "--groups", "without --by")
    paths = arguments.files
    if len(paths) != 2 or os.path.realpath(paths[0]) == os.path.realpath(paths[1]):
        raise ValueError(
            "change compares two groups: give two different files or folders, "
            "or name a table's field with --by"
        )
    return *_groups.by_path(paths, arguments, run), paths[0]


def _by_field(arguments: Arguments, run: Json) -> tuple[vsm.Corpus, Any, Any]:
    """Like `_by_file`, for the groups of --by. The first is None unless --groups names it."""
    corpus = _options.source(arguments, run)
    codes, labels = groups_of(corpus, arguments.by)
    if arguments.groups is None:
        if len(labels) > 2:
            raise ValueError(
                f"{arguments.by!r} has {len(labels):,} groups, such as {labels[0]!r} and "
                f"{labels[1]!r}; choose two with --groups FROM TO"
            )
        return corpus, arguments.by, None
    keys = [_groups.named(key, labels) for key in arguments.groups]
    wanted = _labels.locate(labels, keys, "--groups")
    return corpus.select(np.isin(codes, wanted)), arguments.by, labels[wanted[0]]


def _records(rows: Rows[Any]) -> list[Json]:
    return [dict(zip(rows.columns, row, strict=True)) for row in rows]
