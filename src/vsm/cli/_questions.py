"""The commands that answer questions about a corpus: collocates, keywords and concordance."""

import warnings
from itertools import groupby, islice

import vsm
from vsm import plotting
from vsm._base import checks, display
from vsm._base.types import Json, Label, Splitter
from vsm._io.documents import Files
from vsm._labels import metadata as _metadata
from vsm._runtime.context import Context
from vsm.cli import _groups, _options, _output
from vsm.cli._arguments import READING, Arguments, command, given
from vsm.cli._options import running
from vsm.text import sources
from vsm.text.corpus import groups_of
from vsm.text.reading import gathered
from vsm.text.tokenizer import one_token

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
    _output.rows(records, arguments.json)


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
        corpus, by = _groups.by_path(paths, arguments, run)
    counts = vsm.term_document(corpus, by, **run).T
    scores = _scored(counts, arguments)
    wanted = [_groups.named(key, counts.rows) for key in arguments.group or ()]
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
        _output.picture(plotting.keywords(scores, groups, arguments.k), arguments.plot)
    _output.rows(records, arguments.json)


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
        tokenizer = sources.annotated_tokenizer(documents, chosen)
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
        _output.rows(records, arguments.json)
        return
    cells = [[" ".join(str(cell).split()) for cell in record.values()] for record in records]
    print(display.text_table([list(records[0]), *cells], ">^<".rjust(len(cells[0]), "<")))
