"""The commands that evaluate, plot and export."""

import math
from typing import Any

import vsm
from vsm import evaluation, plotting
from vsm._base.types import Json
from vsm._io import textfiles as _files
from vsm.cli import _options, _output, _query
from vsm.cli._arguments import Arguments, command, given, refuse
from vsm.cli._options import spelled
from vsm.evaluation import judgements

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
    _output.rows(score(loaded, arguments), arguments.json)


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
    vectors, records = _query.as_vectors(model), []
    for path in _files.expand(arguments.tests):
        options = given(arguments, "--max-words --encoding")
        if judgements.is_analogies(path, arguments.encoding):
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
    _output.picture(ax, arguments.output, dpi=150)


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
    _query.model(arguments.model).export(arguments.output, arguments.format)
