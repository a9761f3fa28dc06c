"""The commands that evaluate, plot and export."""

import math

import vsm
from vsm import evaluation, plotting
from vsm._base.types import Json
from vsm._io import textfiles as _files
from vsm.cli import _options, _output, _query
from vsm.cli._options import Arguments, Commands, given, refuse, spelled
from vsm.evaluation import judgements
from vsm.vectors import formats

_DEFAULT_SIDE = 12


def register(commands: Commands) -> None:
    """Add these commands."""
    parser = _options.command(commands, "evaluate", evaluate)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file of vectors, or an index")
    add("tests", nargs="+", metavar="TEST", help="word pairs, analogies, or a BEIR folder")
    add("--max-words", type=int, metavar="N", help="use only the N commonest words")
    add("--method", choices=["additive", "multiplicative"], help="analogies (default: additive)")
    add("--column", metavar="NAME", help="word pairs: the column of scores, if there are several")
    add("-k", type=int, default=10, help="an index: the hits that count for nDCG (default: 10)")
    add("--depth", type=int, default=1000, help="an index: hits for MAP and recall (default: 1000)")
    add("--split", default="test", help="an index: the file in qrels (default: test)")
    add(
        "--keep-identical-ids",
        action="store_true",
        help="an index: also score a hit that has the query's id",
    )
    add("--encoding", default="utf-8", help="the encoding of the tests (default: %(default)s)")
    _options.add_json(parser)

    parser = _options.command(commands, "plot", plot)
    add = parser.add_argument
    add("picture", choices=["energy", "words", "heatmap"])
    add("file", metavar="FILE", help="a matrix or an SVD, or for words also vectors")
    add("words", nargs="*", metavar="WORD", help="the words to draw, or a heat map's rows")
    add("--columns", nargs="+", metavar="LABEL", help="of a heat map (default: the largest cells)")
    add("--dim", type=int, metavar="N", help="energy of a matrix: components (default: 300)")
    add("-o", "--output", required=True, metavar="OUT", help="a .png, .svg or .pdf file")

    parser = _options.command(commands, "export", export)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file of dense vectors")
    add("--format", choices=formats.WRITABLE, default="word2vec", help="default: %(default)s")
    add("-o", "--output", required=True, metavar="OUT", help="a file; for projector, a folder")


def evaluate(arguments: Arguments) -> None:
    """Score vectors on word pairs and analogies, or an index on judged queries."""
    loaded = _options.load(arguments.model, vsm.Vectors, vsm.Matrix, vsm.SVD, vsm.Index)
    is_index = isinstance(loaded, vsm.Index)
    records = (
        _retrieval(loaded, arguments) if is_index else _words(_query.as_vectors(loaded), arguments)
    )
    _output.rows(records, arguments.json)


def _retrieval(index: vsm.Index, arguments: Arguments) -> list[Json]:
    refuse(arguments, ("max_words", "method", "column"), "to an index")
    options, cuts = given(arguments, "k", "depth", "split"), {"ndcg": arguments.k}
    options["ignore_identical_ids"] = not arguments.keep_identical_ids
    return [
        _record(folder, f"{measure}@{cuts.get(measure, arguments.depth)}", score)
        for folder in arguments.tests
        for measure, score in evaluation.retrieval(index, folder, **options).items()
    ]


def _words(vectors: vsm.Vectors, arguments: Arguments) -> list[Json]:
    refuse(arguments, ("keep_identical_ids",), "to vectors")
    records = []
    for path in _files.expand(arguments.tests):
        options = given(arguments, "max_words", "encoding")
        if judgements.is_analogies(path, arguments.encoding):
            score = evaluation.analogies(vectors, path, **options, **given(arguments, "method"))
            records.append(_record(path, "accuracy", score))
        else:
            score = evaluation.word_pairs(vectors, path, **options, **given(arguments, "column"))
            records.append(_record(path, "spearman", score))
    return records


def _record(path: str, measure: str, score: evaluation.Score) -> Json:
    value = None if math.isnan(score.value) else score.value
    sizes = {"covered": score.covered, "total": score.total, "coverage": score.coverage}
    return {"test": path, "measure": measure, "value": value, **sizes}


def plot(arguments: Arguments) -> None:
    """Draw the energy curve, words in two dimensions, or a heat map."""
    unused = {"energy": ("columns",), "words": ("columns", "dim"), "heatmap": ("dim",)}
    refuse(arguments, unused[arguments.picture], f"to {arguments.picture}")
    if arguments.picture == "energy":
        if arguments.words:
            raise ValueError("the energy curve takes no words")
        source = _options.load(arguments.file, vsm.SVD, vsm.Matrix)
        if isinstance(source, vsm.Matrix):
            source = vsm.svd(source, 300 if arguments.dim is None else arguments.dim)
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


def export(arguments: Arguments) -> None:
    """Write vectors for another program."""
    _query.model(arguments.model).export(arguments.output, arguments.format)
