"""The commands that query, evaluate, plot and export saved objects."""

import math
from typing import Any

import vsm
from vsm import evaluation, plotting
from vsm._support.types import Json
from vsm.cli import options as _options
from vsm.cli.arguments import Arguments, command, given, refuse
from vsm.cli.options import spelled
from vsm.text import streams

# ---- The commands that ask about words.

_REASONS = 5


def model(path: str) -> vsm.Vectors:
    """Open a file as vectors."""
    return as_vectors(_options.load(path, vsm.Vectors, vsm.Matrix, vsm.SVD))


def as_vectors(loaded: vsm.Vectors | vsm.Matrix | vsm.SVD) -> vsm.Vectors:
    """Return the vectors of the rows."""
    if isinstance(loaded, vsm.Vectors):
        return loaded
    return loaded.vectors() if isinstance(loaded, vsm.SVD) else vsm.Vectors(loaded)


@command("input word -k --json", vsm.Matrix.top)
def top(arguments: Arguments) -> None:
    """List a word's strongest contexts or documents."""
    matrix = _options.load(arguments.input, vsm.Matrix)
    cells = matrix.top(spelled(arguments.word, matrix.rows, matrix.settings), arguments.k)
    _options.print_rows(
        [{"column": label, "value": value} for label, value in cells], arguments.json
    )


@command("model words --explain -k --json", vsm.Vectors.most_similar)
def similar(arguments: Arguments) -> None:
    """List the nearest words to each word."""
    vectors, records = model(arguments.model), []
    for typed in arguments.words:
        word = spelled(typed, vectors.labels, vectors.settings)
        for other, cosine in vectors.most_similar(word, topn=arguments.k):
            records.append({"query": word, "word": other, "cosine": cosine})
            if arguments.explain:
                records[-1]["shared"] = [c for c, _ in vectors.explain(word, other)[:_REASONS]]
    _options.print_rows(records, arguments.json)


@command("model a b c --method -k --json", vsm.Vectors.analogy, k=10)
def analogy(arguments: Arguments) -> None:
    """Answer: A is to B as C is to what."""
    vectors = model(arguments.model)
    typed = arguments.a, arguments.b, arguments.c
    a, b, c = (spelled(word, vectors.labels, vectors.settings) for word in typed)
    answers = vectors.analogy(a, b, c, arguments.k, method=arguments.method)
    _options.print_rows([{"word": word, "score": score} for word, score in answers], arguments.json)


# ---- The commands that evaluate, plot and export.

_DEFAULT_SIDE = 12


@command(
    "model tests --max-words --method --column -k --depth --split --keep-identical-ids "
    "--encoding --json",
    evaluation.word_pairs,
    evaluation.analogies,
    evaluation.retrieval,
)
def evaluate(arguments: Arguments) -> None:
    """Score vectors on word pairs and analogies, or an index on judged queries."""
    loaded = _options.load(arguments.model, vsm.Vectors, vsm.Matrix, vsm.SVD, vsm.Index)
    score = _retrieval if isinstance(loaded, vsm.Index) else _words
    _options.print_rows(score(loaded, arguments), arguments.json)


def _retrieval(index: Any, arguments: Arguments) -> list[Json]:
    refuse(arguments, "--max-words --method --column", "to an index")
    options, cuts = given(arguments, "-k --depth --split"), {"ndcg": arguments.k}
    options["ignore_identical_ids"] = not arguments.keep_identical_ids
    return [
        _record(folder, f"{measure}@{cuts.get(measure, arguments.depth)}", score)
        for folder in arguments.tests
        for measure, score in evaluation.retrieval(index, folder, **options).items()
    ]


def _words(model: Any, arguments: Arguments) -> list[Json]:
    refuse(arguments, "--keep-identical-ids", "to vectors")
    vectors, records = as_vectors(model), []
    for path in streams.expand(arguments.tests):
        options = given(arguments, "--max-words --encoding")
        if evaluation.is_analogies(path, arguments.encoding):
            score = evaluation.analogies(vectors, path, **options, **given(arguments, "--method"))
            records.append(_record(path, "accuracy", score))
        else:
            score = evaluation.word_pairs(vectors, path, **options, **given(arguments, "--column"))
            records.append(_record(path, "spearman", score))
    return records


def _record(path: str, measure: str, score: evaluation.Score) -> Json:
    value = None if math.isnan(score.value) else score.value
    sizes = {"covered": score.covered, "total": score.total, "coverage": score.coverage}
    return {"test": path, "measure": measure, "value": value, **sizes}


@command("picture file words --columns --dim --output", dim=300)
def plot(arguments: Arguments) -> None:
    """Draw the energy curve, words in two dimensions, or a heat map."""
    unused = {"energy": "--columns", "words": "--columns --dim", "heatmap": "--dim"}
    refuse(arguments, unused[arguments.picture], f"to {arguments.picture}")
    if arguments.picture == "energy":
        if arguments.words:
            raise ValueError("the energy curve takes no words")
        source = _options.load(arguments.file, vsm.SVD, vsm.Matrix)
        if isinstance(source, vsm.Matrix):
            source = vsm.svd(source, arguments.dim)
        ax = plotting.energy(source)
    elif arguments.picture == "words":
        source = _options.load(arguments.file, vsm.Vectors, vsm.SVD, vsm.Matrix)
        source = vsm.Vectors(source) if isinstance(source, vsm.Matrix) else source
        labels = source.rows if isinstance(source, vsm.SVD) else source.labels
        words = [spelled(word, labels, source._settings()) for word in arguments.words]
        ax = plotting.words(source, list(dict.fromkeys(words)) or None)
    else:
        ax = plotting.heatmap(_slice(_options.load(arguments.file, vsm.Matrix), arguments))
    _options.save_picture(ax, arguments.output, dpi=150)


def _slice(matrix: vsm.Matrix, arguments: Arguments) -> vsm.Matrix:
    rows = [spelled(word, matrix.rows, matrix.settings) for word in arguments.words]
    columns = [spelled(label, matrix.columns, matrix.settings) for label in arguments.columns or ()]
    if rows and not columns:
        each = max(1, _DEFAULT_SIDE // len(rows))
        columns = [column for row in rows for column, _ in matrix.top(row, each)]
    return matrix.select(
        dict.fromkeys(rows or matrix.rows[:_DEFAULT_SIDE]),
        dict.fromkeys(columns or matrix.columns[:_DEFAULT_SIDE]),
    )


@command("model --format --output", vsm.Vectors.export)
def export(arguments: Arguments) -> None:
    """Write vectors for another program."""
    model(arguments.model).export(arguments.output, arguments.format)
