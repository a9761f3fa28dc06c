"""The commands that query, evaluate, plot and export saved objects."""

import math
from collections.abc import Iterator
from typing import Any

import vsm
from vsm import evaluation, plotting
from vsm.cli import options
from vsm.cli.arguments import Arguments, command, given, refuse
from vsm.evaluation import Score
from vsm.text import streams

_REASONS = 5  # the shared contexts that --explain lists
_DEFAULT_SIDE = 12  # of a heat map, in cells


def model(path: str) -> vsm.Vectors:
    """Open a file as vectors."""
    return as_vectors(options.load(path, vsm.Vectors, vsm.Matrix, vsm.SVD))


def as_vectors(loaded: vsm.Vectors | vsm.Matrix | vsm.SVD) -> vsm.Vectors:
    """Return the vectors of the rows."""
    if isinstance(loaded, vsm.Vectors):
        return loaded
    return loaded.vectors() if isinstance(loaded, vsm.SVD) else vsm.Vectors(loaded)


@command("input word -k --json", vsm.Matrix.top)
def top(arguments: Arguments) -> None:
    """List a word's strongest contexts or documents."""
    matrix = options.load(arguments.input, vsm.Matrix)
    cells = matrix.top(options.spelled(arguments.word, matrix.rows, matrix.settings), arguments.k)
    options.print_table(arguments, ["column", "value"], cells)


@command("model words --explain -k --json", vsm.Vectors.most_similar)
def similar(arguments: Arguments) -> None:
    """List the nearest words to each word."""
    vectors, rows = model(arguments.model), []
    for typed in arguments.words:
        word = options.spelled(typed, vectors.labels, vectors.settings)
        for other, cosine in vectors.most_similar(word, topn=arguments.k):
            rows.append([word, other, cosine])
            if arguments.explain:
                rows[-1].append([shared for shared, _ in vectors.explain(word, other)[:_REASONS]])
    columns = ["query", "word", "cosine"] + ["shared"] * arguments.explain
    options.print_table(arguments, columns, rows)


@command("model a b c --method -k --json", vsm.Vectors.analogy, k=10)
def analogy(arguments: Arguments) -> None:
    """Answer: A is to B as C is to what."""
    vectors = model(arguments.model)
    typed = arguments.a, arguments.b, arguments.c
    a, b, c = (options.spelled(word, vectors.labels, vectors.settings) for word in typed)
    answers = vectors.analogy(a, b, c, arguments.k, method=arguments.method)
    options.print_table(arguments, ["word", "score"], answers)


@command(
    "model tests --max-words --method --column -k --depth --split --keep-identical-ids "
    "--encoding --json",
    evaluation.word_pairs,
    evaluation.analogies,
    evaluation.retrieval,
)
def evaluate(arguments: Arguments) -> None:
    """Score vectors on word pairs and analogies, or an index on judged queries."""
    loaded = options.load(arguments.model, vsm.Vectors, vsm.Matrix, vsm.SVD, vsm.Index)
    scores = _retrieval if isinstance(loaded, vsm.Index) else _words
    rows = [
        (test, measure, None if math.isnan(s.value) else s.value, s.covered, s.total, s.coverage)
        for test, measure, s in scores(loaded, arguments)
    ]
    columns = ["test", "measure", "value", "covered", "total", "coverage"]
    options.print_table(arguments, columns, rows)


def _retrieval(index: Any, arguments: Arguments) -> Iterator[tuple[str, str, Score]]:
    refuse(arguments, "--max-words --method --column", "to an index")
    settings = {"k": arguments.defaults["k"]} | given(arguments, "-k --depth --split")
    settings["ignore_identical_ids"] = not arguments.keep_identical_ids
    for folder in arguments.tests:
        for name, score in evaluation.retrieval(index, folder, **settings).items():
            yield folder, f"{name}@{settings['k'] if name == 'ndcg' else arguments.depth}", score


def _words(model: Any, arguments: Arguments) -> Iterator[tuple[str, str, Score]]:
    refuse(arguments, "--keep-identical-ids", "to vectors")
    vectors = as_vectors(model)
    for path in streams.expand(arguments.tests):
        if evaluation.is_analogies(path, arguments.encoding):
            settings = given(arguments, "--max-words --encoding --method")
            yield path, "accuracy", evaluation.analogies(vectors, path, **settings)
        else:
            settings = given(arguments, "--max-words --encoding --column")
            yield path, "spearman", evaluation.word_pairs(vectors, path, **settings)


@command("picture file words --columns --dim --output", dim=300)
def plot(arguments: Arguments) -> None:
    """Draw the energy curve, words in two dimensions, or a heat map."""
    unused = {"energy": "--columns", "words": "--columns --dim", "heatmap": "--dim"}
    refuse(arguments, unused[arguments.picture], f"to {arguments.picture}")
    if arguments.picture == "energy":
        if arguments.words:
            raise ValueError("the energy curve takes no words")
        source = options.load(arguments.file, vsm.SVD, vsm.Matrix)
        source = vsm.svd(source, arguments.dim) if isinstance(source, vsm.Matrix) else source
        ax = plotting.energy(source)
    elif arguments.picture == "words":
        source = options.load(arguments.file, vsm.Vectors, vsm.SVD, vsm.Matrix)
        source = vsm.Vectors(source) if isinstance(source, vsm.Matrix) else source
        labels = source.rows if isinstance(source, vsm.SVD) else source.labels
        words = [options.spelled(word, labels, source._settings()) for word in arguments.words]
        ax = plotting.words(source, list(dict.fromkeys(words)) or None)
    else:
        ax = plotting.heatmap(_slice(options.load(arguments.file, vsm.Matrix), arguments))
    options.save_picture(ax, arguments.output, dpi=150)


def _slice(matrix: vsm.Matrix, arguments: Arguments) -> vsm.Matrix:
    rows = [options.spelled(word, matrix.rows, matrix.settings) for word in arguments.words]
    columns = [
        options.spelled(label, matrix.columns, matrix.settings) for label in arguments.columns or ()
    ]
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
