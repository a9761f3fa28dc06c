"""The commands that answer a linguist's questions about a corpus."""

import math
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

import numpy as np
import scipy.sparse

import vsm
from vsm import plotting
from vsm._support import archive, checks, metadata
from vsm._support.labels import Labels, locate
from vsm._support.parallel import Context
from vsm._support.types import Label, Splitter
from vsm.cli import options
from vsm.cli.arguments import PRUNING, READING, WRITING, Arguments, command, given, refuse
from vsm.linguistics.phrase_finding import scored
from vsm.linguistics.word_lists import TOO_FEW, Keyness, WordList
from vsm.text import reading
from vsm.text.corpus import assemble, groups_of
from vsm.text.files import Document
from vsm.text.tokenizer import one_token

_COLLOCATING = "--measure --min-count --window --direction"
_COMMON = f"files {READING} --by -k --jobs --json"
_TESTING = "--window --min-count --permutations --seed"
_REASONS = 3  # the gained and the lost contexts that change lists for each word
_FEW_WORDS = 100  # keywords lists rare words too, unless this many others reach its min_count


def _groups_by_path(paths: list[str], arguments: Arguments) -> tuple[vsm.Corpus, list[str]]:
    """Read each file or folder as a group. Return the corpus, and each document's path."""
    run = options.running(arguments)
    documents: list[Document] = []
    keys: list[str] = []
    times_given = Counter(map(os.path.realpath, paths))
    for path in paths:
        if times_given[os.path.realpath(path)] > 1:
            raise ValueError(f"{path} is given twice, and the groups must differ")
        files = options.files(arguments, [path])
        documents += files.documents(Context.of(1, run["progress"]))
        files.check_not_empty(len(documents) - len(keys))
        keys += [path] * (len(documents) - len(keys))
    tokenizer = options.tokenizer(arguments)
    if tokenizer.phrases or all(document.words is None for document in documents):
        return vsm.Corpus.from_texts((d.text for d in documents), tokenizer=tokenizer, **run), keys
    split = vsm.Corpus.from_tokens(reading.annotated(documents, tokenizer), **run)
    return assemble(split.ids, split.offsets, split.vocabulary, None, tokenizer, False), keys


def _group_named(key: str, groups: Labels) -> Label:
    """Return the group that a key names. Numbers and booleans may be written as in the table."""
    if key in groups:
        return key
    value = metadata.parse_number(key)
    equal: list[Label] = [g for g in groups if metadata.parse_number(str(g)) == value]
    if value is not None and len(equal) == 1:
        return equal[0]
    listed = ", ".join(map(repr, groups[:10])) + ", ..." * (len(groups) > 10)
    raise ValueError(f"there is no group {key!r}; the groups are {listed}")


@command(f"files {READING} {PRUNING} --threshold --max-length -k {WRITING}", vsm.phrases, k=20)
def phrases(arguments: Arguments) -> None:
    """List the runs of words that belong together, best first."""
    k = checks.integer("-k", arguments.k, 0)
    # Punctuation is read as tokens, so that no phrase is found across it.
    arguments.punctuation |= not any(map(archive.is_archive, arguments.files))
    context = Context.of(**options.running(arguments))
    corpus: vsm.Corpus = options.source(arguments, context.options)
    found = scored(corpus, arguments.min_count, arguments.threshold, arguments.max_length, context)
    lines = [" ".join(map(str, phrase.words)) for phrase in found]
    if arguments.output:
        with archive.replacing(arguments.output) as file:
            file.write("".join(f"{line}\n" for line in lines).encode(arguments.encoding))
    rows = [(line, *phrase[1:]) for line, phrase in zip(lines[:k], found, strict=False)]
    options.print_table(arguments, options.PHRASE_COLUMNS, rows)


def _scored(counts: vsm.Matrix, arguments: Arguments) -> vsm.Matrix:
    run = options.running(arguments)
    return vsm.association(counts, arguments.measure, min_count=arguments.min_count, **run)


def _best(counts: vsm.Matrix, scores: vsm.Matrix, row: Label, k: int) -> list[tuple[Any, ...]]:
    """Return a row's best words, each with its count, the count by chance, and its score."""
    best, one = scores.top(row, k), counts.select([row])
    part = one.select(columns=[word for word, _ in best])
    expected = part.column_totals * (one.row_totals[0] / max(one.total, 1))
    cells = zip(best, part.values.toarray()[0].tolist(), expected.tolist(), strict=True)
    return [(word, count, chance, score) for (word, score), count, chance in cells]


@command(f"word {_COMMON} {_COLLOCATING}", vsm.association, vsm.word_word, k=20)
def collocates(arguments: Arguments) -> None:
    """List the words that occur near a word more often than chance would have them."""
    run = options.running(arguments)
    corpus = options.source(arguments, run)
    word = one_token(arguments.word, corpus.tokenizer, corpus.vocabulary)
    if not corpus.counts[corpus.vocabulary.index(word)]:  # a word of a fixed vocabulary
        raise ValueError(f"{word!r} does not occur in {arguments.files[0]}")

    def listed(part: vsm.Corpus) -> list[tuple[Any, ...]]:
        window = given(arguments, "--window --direction")
        counts = vsm.word_word(part, targets=[word], **window, **run)
        if not counts.values.nnz:  # Some groups may not use the word.
            return []
        return _best(counts, _scored(counts, arguments), word, arguments.k)

    columns = ["word", "count", "expected", arguments.measure]
    if arguments.by is None:
        options.print_table(arguments, columns, listed(corpus))
    else:
        codes, groups = groups_of(corpus, arguments.by)
        parts = ((group, corpus.select(codes == code)) for code, group in enumerate(groups))
        rows = [(group, *row) for group, part in parts for row in listed(part)]
        options.print_table(arguments, ["group", *columns], rows)


@command(f"files {READING} -n --min-count --word -k --jobs --json", vsm.frequencies, k=20)
def frequencies(arguments: Arguments) -> None:
    """List the commonest words or n-grams, and how evenly they are spread over the documents."""
    run = options.running(arguments)
    corpus = options.source(arguments, run)
    table = vsm.frequencies(corpus, **given(arguments, "-n --min-count"), **run)
    rows = table[: checks.integer("-k", arguments.k, 0)]
    if arguments.word:
        refuse(arguments, "-k", "with --word")
        words, split = table._labels["word"], corpus.tokenizer or str.split
        rows = [table[_place_of(word, words, split, arguments.n)] for word in arguments.word]
    options.print_table(arguments, table.columns, rows)


def _place_of(typed: str, ngrams: Labels, split: Splitter, n: int) -> int:
    """Return the position of an n-gram that the user typed, as it is or else as tokens."""
    if typed in ngrams or not (tokens := list(split(typed))):
        return ngrams.index(typed)
    if (joined := " ".join(tokens)) not in ngrams and len(tokens) != n:
        raise ValueError(f"--word {typed!r} needs -n {len(tokens)}, which is its number of tokens")
    return ngrams.index(joined)


@command(f"{_COMMON} --by-name --measure --min-count --group --plot", vsm.association, k=20)
def keywords(arguments: Arguments) -> None:
    """List the words that most surely set each group of documents apart from all the others.

    The groups are the values of a table's field that --by names, or the parts of the files' names
    that --by-name matches. Otherwise each FILE is a group, or each file in the one folder that is
    given. Where groups have several files, a document is by default a whole file.
    """
    corpus, by = _grouped(arguments)
    k, min_count = checks.integer("k", arguments.k, 0), math.ceil(arguments.min_count)
    if not given(arguments, "--measure --min-count") and (corpus.counts >= 5).sum() >= _FEW_WORDS:
        min_count = 5
    keyness = Keyness(corpus, by, min_count, Context.of(**options.running(arguments)))
    counts, scores = keyness.counts, _scored(keyness.counts, arguments)
    wanted = [_group_named(key, counts.rows) for key in arguments.group or ()]
    rows: list[tuple[Any, ...]] = []
    for group in dict.fromkeys(wanted or counts.rows):
        if counts.row_totals[counts.rows.index(group)]:
            rows += _keywords_of(group, keyness, scores, k, "measure" in arguments.given)
        elif wanted:
            raise ValueError(f"the group {group!r} is empty")
        else:
            warnings.warn(f"the group {group!r} is empty, so it has no keywords", stacklevel=1)
    if arguments.plot is not None:
        listed = scipy.sparse.dok_array(counts.shape)
        for group, word, _, _, score, *_ in rows:
            listed[counts.rows.index(group), counts.columns.index(word)] = score
        groups = dict.fromkeys(row[0] for row in rows)
        ax = plotting.keywords(vsm.Matrix(listed, counts.rows, counts.columns), list(groups), k)
        ax.set_xlabel(arguments.measure)
        options.save_picture(ax, arguments.plot)
    columns = f"group word count expected {arguments.measure} log_ratio p_value q_value".split()
    if any(row[-1] is None for row in rows):
        columns, rows = [*columns, "note"], [(*row, TOO_FEW * (row[-1] is None)) for row in rows]
    options.print_table(arguments, columns, rows)


def _grouped(arguments: Arguments) -> tuple[vsm.Corpus, Any]:
    """Return the corpus of `keywords`, and its `by`."""
    if arguments.by is not None:
        refuse(arguments, "--by-name", "with --by")
        return options.source(arguments, options.running(arguments)), arguments.by
    files, pattern = options.files(arguments), arguments.by_name
    paths = arguments.files if len(arguments.files) > 1 and pattern is None else files.paths
    if len(paths) < 2:
        raise ValueError(
            f"keywords need at least two groups, and there is only one, {arguments.files[0]}; "
            "give several files or folders, or name a table's field with --by"
        )
    group_of = {path: path if pattern is None else _name_part(pattern, path) for path in paths}
    # The paragraphs of a book are not independent, so a test by paragraph would be too bold.
    if len(set(group_of.values())) < len(files.paths) and files.formats <= {"text"}:
        arguments.given.setdefault("document", "file")
    corpus, keys = _groups_by_path(paths, arguments)
    return corpus, [group_of[path] for path in keys]


def _name_part(pattern: str, path: str) -> str:
    """Return what a pattern's first parentheses match in a file's name, or else the whole match."""
    try:
        match = re.search(pattern, os.path.basename(path))
    except re.error as error:
        raise ValueError(f"--by-name is not a regular expression: {error}") from None
    if not (part := match and match[min(match.re.groups, 1)]):
        raise ValueError(f"--by-name finds no group in the name of {path}; see --exclude")
    return part


def _keywords_of(
    group: Label, keyness: Keyness, scores: vsm.Matrix, k: int, by_score: bool
) -> Iterator[tuple[Any, ...]]:
    """Yield the best k rows of a group, each with the count by chance and the measure's score."""
    place = scores.rows.index(group)
    records = keyness.records(place)
    values = scores._dense(slice(place, place + 1), slice(None))[0, records["word"]]
    listed = np.flatnonzero(np.isfinite(values) & ((records["count"] > 0) | (values < 0)))
    best = (listed[np.argsort(-values[listed], kind="stable")] if by_score else listed)[:k]
    expected = keyness.totals[records["word"][best]] * keyness.shares[place]
    rows = WordList(records[best], keyness.labels)
    for row, chance, score in zip(rows, expected.tolist(), values[best].tolist(), strict=True):
        tests = (None, None) if math.isnan(row.p_value) else (row.p_value, row.q_value)
        yield *row[:3], chance, score, row.log_ratio, *tests


@command(f"word {_COMMON} --near --window --sort", vsm.concordance)
def concordance(arguments: Arguments) -> None:
    """List the occurrences of a word or phrase, with the original text on each side."""
    limit = None if arguments.k is None else checks.integer("k", arguments.k, 0)
    if (path := arguments.files[0]).endswith(".vsm"):
        raise ValueError(f"{path} is a saved file; a concordance reads the text files")
    files = options.files(arguments)
    documents = list(files.documents(Context.of(1, options.running(arguments)["progress"])))
    texts, names, fields = reading.gathered(files, documents)
    tokenizer: Splitter = (chosen := options.tokenizer(arguments))
    if not chosen.phrases and all(document.words is not None for document in documents):
        tokenizer = reading.annotated_tokenizer(documents, chosen)
    settings = given(arguments, "word --near --window --sort")
    settings |= {"tokenizer": tokenizer, "n_jobs": arguments.jobs}
    lines = vsm.concordance(texts, names=names, limit=None if arguments.by else limit, **settings)
    columns, rows = lines.columns, list[Any](lines)
    if arguments.by:
        codes, groups = metadata.groups(arguments.by, metadata.checked(fields), names)
        code_of = dict(zip(names, codes.tolist(), strict=True))
        rows.sort(key=lambda line: code_of[line.name])
        grouped = groupby(rows, lambda line: code_of[line.name])
        rows = [(groups[code], *line) for code, group in grouped for line in islice(group, limit)]
        columns = ("group", *columns)
    if not arguments.json:
        rows = [[" ".join(c.split()) if isinstance(c, str) else c for c in row] for row in rows]
    options.print_table(arguments, columns, rows, ">^<".rjust(len(columns), "<"))


@command(f"{_COMMON} --groups --word --explain --plot {_TESTING}", vsm.change, k=10)
def change(arguments: Arguments) -> None:
    """Rank words by how much their contexts differ between two groups.

    The groups are two files or folders, or else the values of a table's field that --by names.
    If that field has more than two, choose with --groups.
    """
    if arguments.explain is None:
        refuse(arguments, "--plot", "without --explain WORD")
    else:
        refuse(arguments, "--word", "with --explain")
    corpus, by, first = _two_groups(arguments)
    typed = arguments.word if arguments.explain is None else [arguments.explain]
    words = typed and [options.spelled(word, corpus.vocabulary, {}) for word in typed]
    settings = given(arguments, _TESTING) | options.running(arguments)
    result = vsm.change(corpus, by, words=words, **settings)
    if first == result.groups[1]:
        result = result.reversed()
    if arguments.explain is None:
        table = result._ranking(len(result) if arguments.word else arguments.k)
        rows = [(*row, *_gained_and_lost(result, row[0])) for row in table]
        options.print_table(arguments, [*table.columns, "gained", "lost"], rows)
    else:
        word = result.words[0]
        table = result.explain(word, arguments.k).table
        if arguments.plot:
            options.save_picture(plotting.change(result, word, arguments.k), arguments.plot)
        options.print_table(arguments, table.columns, table)


def _gained_and_lost(result: vsm.Change, word: Label) -> list[list[Label]]:
    return [[context for context, _ in side] for side in result.explain(word, _REASONS)]


def _two_groups(arguments: Arguments) -> tuple[vsm.Corpus, Any, Label | None]:
    """Return the corpus, its `by`, and the first group if the user has given an order."""
    if not arguments.by:
        refuse(arguments, "--groups", "without --by")
        if len(set(map(os.path.realpath, arguments.files))) != 2:
            raise ValueError("give two different files or folders, or a table's field with --by")
        return *_groups_by_path(arguments.files, arguments), arguments.files[0]
    corpus = options.source(arguments, options.running(arguments))
    if arguments.groups is None:
        return corpus, arguments.by, None
    codes, groups = groups_of(corpus, arguments.by)
    keys = [_group_named(key, groups) for key in arguments.groups]
    return corpus.select(np.isin(codes, locate(groups, keys, "--groups"))), arguments.by, keys[0]
