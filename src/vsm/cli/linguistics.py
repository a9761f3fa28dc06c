"""The commands that answer a linguist's questions about a corpus."""

import os
import warnings
from itertools import groupby, islice
from typing import Any

import numpy as np

import vsm
from vsm import plotting
from vsm._support import archive, checks, display
from vsm._support import labels as _labels
from vsm._support import metadata as _metadata
from vsm._support.display import Rows
from vsm._support.labels import Labels
from vsm._support.parallel import Context
from vsm._support.types import Json, Label, Splitter
from vsm.cli import options as _options
from vsm.cli.arguments import PRUNING, READING, WRITING, Arguments, command, given, refuse
from vsm.cli.options import running, spelled
from vsm.linguistics.changes import ranking
from vsm.linguistics.phrase_finding import scored
from vsm.text import reading
from vsm.text.corpus import assemble, groups_of
from vsm.text.files import Document, Files
from vsm.text.reading import gathered
from vsm.text.tokenizer import one_token

# ---- Reads the groups of documents that a command compares.


def _groups_by_path(
    paths: list[str], arguments: Arguments, run: Json
) -> tuple[vsm.Corpus, list[str]]:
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
    split = vsm.Corpus.from_tokens(reading.annotated(documents, tokenizer), **run)
    return assemble(split.ids, split.offsets, split.vocabulary, None, tokenizer, False), keys


def _group_named(key: str, groups: Labels) -> Label:
    """Return the group that a key names. Numbers and booleans may be written as in the table."""
    if key in groups:
        return key
    value = _metadata.parse_number(key)
    equal: list[Label] = [
        g for g in groups if value is not None and _metadata.parse_number(str(g)) == value
    ]
    if len(equal) == 1:
        return equal[0]
    listed = ", ".join(map(repr, groups[:10])) + ", ..." * (len(groups) > 10)
    raise ValueError(f"there is no group {key!r}; the groups are {listed}")


# ---- The command that finds phrases.


@command(f"files {READING} {PRUNING} --threshold --max-length -k {WRITING}", vsm.phrases, k=20)
def phrases(arguments: Arguments) -> None:
    """List the runs of words that belong together, best first."""
    k = checks.integer("-k", arguments.k, 0)
    # Punctuation is read as tokens, so that no phrase is found across it.
    arguments.punctuation |= not any(map(archive.is_archive, arguments.files))
    context = Context.of(**running(arguments))
    corpus: vsm.Corpus = _options.source(arguments, context.options)
    found = scored(corpus, arguments.min_count, arguments.threshold, arguments.max_length, context)
    lines = [" ".join(map(str, phrase.words)) for phrase in found]
    if arguments.output:
        with archive.replacing(arguments.output) as file:
            file.write("".join(f"{line}\n" for line in lines).encode(arguments.encoding))
    records = [
        dict(zip(_options.PHRASE_COLUMNS, (line, phrase.occurrences, phrase.npmi), strict=True))
        for line, phrase in zip(lines[:k], found, strict=False)
    ]
    _options.print_rows(records, arguments.json)


# ---- The commands that answer questions about a corpus: collocates, keywords and concordance.

_COMMON = f"files {READING} --by -k --jobs --json"


def _scored(counts: vsm.Matrix, arguments: Arguments) -> vsm.Matrix:
    options = {"min_count": arguments.min_count, **running(arguments)}
    return vsm.association(counts, arguments.measure, **options)


def _best(counts: vsm.Matrix, scores: vsm.Matrix, row: Label, arguments: Arguments) -> list[Json]:
    """Return a row's best words, each with its count and the count that chance would give."""
    best, one = scores.top(row, arguments.k), counts.select([row])
    part = one.select(columns=[word for word, _ in best])
    expected = part.column_totals * (one.row_totals[0] / max(one.total, 1))
    cells = zip(best, part.values.toarray()[0].tolist(), expected.tolist(), strict=True)
    return [
        {"word": word, "count": count, "expected": chance, arguments.measure: score}
        for (word, score), count, chance in cells
    ]


@command(
    f"word {_COMMON} --measure --min-count --window --direction",
    vsm.association,
    vsm.word_word,
    k=20,
)
def collocates(arguments: Arguments) -> None:
    """List the words that occur near a word more often than chance would have them."""
    run = running(arguments)
    corpus = _options.source(arguments, run)
    word = one_token(arguments.word, corpus.tokenizer, corpus.vocabulary)
    if not corpus.counts[corpus.vocabulary.index(word)]:  # a word of a fixed vocabulary
        raise ValueError(f"{word!r} does not occur in {arguments.files[0]}")

    def listed(part: vsm.Corpus) -> list[Json]:
        options = given(arguments, "--window --direction") | run
        counts = vsm.word_word(part, targets=[word], **options)
        if not counts.values.nnz:  # Some groups may not use the word.
            return []
        return _best(counts, _scored(counts, arguments), word, arguments)

    if arguments.by is None:
        records = listed(corpus)
    else:
        codes, groups = groups_of(corpus, arguments.by)
        records = [
            {"group": group, **record}
            for code, group in enumerate(groups)
            for record in listed(corpus.select(codes == code))
        ]
    _options.print_rows(records, arguments.json)


@command(f"{_COMMON} --measure --min-count --group --plot", vsm.association, k=20)
def keywords(arguments: Arguments) -> None:
    """List the words that set each group of documents apart from all the others.

    The groups are the values of a table's field that --by names. Without it, each FILE is a group,
    or each file in the one folder that is given.
    """
    run, paths = running(arguments), arguments.files
    if arguments.by is not None:
        corpus, by = _options.source(arguments, run), arguments.by
    else:
        paths = paths if len(paths) > 1 else Files(paths, **_options.files(arguments)).paths
        if len(paths) < 2:
            raise ValueError(
                f"keywords need at least two groups, and there is only one, {arguments.files[0]}; "
                "give several files or folders, or name a table's field with --by"
            )
        corpus, by = _groups_by_path(paths, arguments, run)
    counts = vsm.term_document(corpus, by, **run).T
    scores = _scored(counts, arguments)
    wanted = [_group_named(key, counts.rows) for key in arguments.group or ()]
    groups = []
    for group in dict.fromkeys(wanted or counts.rows):
        if counts.row_totals[counts.rows.index(group)]:
            groups.append(group)
        elif wanted:
            raise ValueError(f"the group {group!r} is empty")
        else:
            warnings.warn(f"the group {group!r} is empty, so it has no keywords", stacklevel=1)
    records = [{"group": g, **word} for g in groups for word in _best(counts, scores, g, arguments)]
    if arguments.plot is not None:
        _options.save_picture(plotting.keywords(scores, groups, arguments.k), arguments.plot)
    _options.print_rows(records, arguments.json)


@command(f"word {_COMMON} --near --window", vsm.concordance)
def concordance(arguments: Arguments) -> None:
    """List the occurrences of a word or phrase, with the original text on each side."""
    limit = None if arguments.k is None else checks.integer("k", arguments.k, 0)
    run = running(arguments)
    if arguments.files[0].endswith(".vsm"):
        raise ValueError(
            f"{arguments.files[0]} is a saved file; a concordance reads the text files"
        )
    files = Files(arguments.files, **_options.files(arguments))
    documents = list(files.documents(Context.of(1, run["progress"])))
    texts, names, metadata = gathered(files, documents)
    tokenizer: Splitter = (chosen := _options.tokenizer(arguments))
    if not chosen.phrases and all(document.words is not None for document in documents):
        tokenizer = reading.annotated_tokenizer(documents, chosen)
    options = given(arguments, "word --near --window")
    options |= {"tokenizer": tokenizer, "n_jobs": run["n_jobs"]}
    lines = vsm.concordance(texts, names=names, limit=None if arguments.by else limit, **options)
    records = [line._asdict() for line in lines]
    if arguments.by:
        codes, groups = _metadata.groups(arguments.by, _metadata.checked(metadata), names)
        code_of = dict(zip(names, codes.tolist(), strict=True))
        records.sort(key=lambda record: code_of[record["name"]])
        records = [
            {"group": groups[code], **record}
            for code, group in groupby(records, lambda record: code_of[record["name"]])
            for record in islice(group, limit)
        ]
    if arguments.json or not records:
        _options.print_rows(records, arguments.json)
        return
    cells = [[" ".join(str(cell).split()) for cell in record.values()] for record in records]
    print(display.text_table([list(records[0]), *cells], ">^<".rjust(len(cells[0]), "<")))


# ---- The command that compares the contexts of words between two groups of documents.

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
            _options.save_picture(vsm.plotting.change(result, word, arguments.k), arguments.plot)
    _options.print_rows(records, arguments.json)


def _by_file(arguments: Arguments, run: Json) -> tuple[vsm.Corpus, Any, Any]:
    """Read each of two arguments as a group. Return the corpus, its keys and the first group."""
    refuse(arguments, "--groups", "without --by")
    paths = arguments.files
    if len(paths) != 2 or os.path.realpath(paths[0]) == os.path.realpath(paths[1]):
        raise ValueError(
            "change compares two groups: give two different files or folders, "
            "or name a table's field with --by"
        )
    return *_groups_by_path(paths, arguments, run), paths[0]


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
    keys = [_group_named(key, labels) for key in arguments.groups]
    wanted = _labels.locate(labels, keys, "--groups")
    return corpus.select(np.isin(codes, wanted)), arguments.by, labels[wanted[0]]


def _records(rows: Rows[Any]) -> list[Json]:
    return [dict(zip(rows.columns, row, strict=True)) for row in rows]
