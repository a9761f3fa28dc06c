"""The commands that build matrices and vectors: count, merge, weight, svd and embed."""

from inspect import signature
from typing import Any

import vsm
from vsm._base.types import Json
from vsm._io import archive, atomic
from vsm._io import documents as _readers
from vsm.cli import _info, _options, _output
from vsm.cli._options import Arguments, Commands, given, refuse, running
from vsm.decomposition.solvers import SOLVERS
from vsm.embedding.recipe import Recipe
from vsm.matrix import sums as _sums

_COMPONENTS = 300
_WINDOW = ("window", "decay", "direction", "close_gaps", "subsample", "seed")
_SCHEME_OPTIONS = {
    "ppmi": ("alpha", "shift"),
    "pmi": ("alpha",),
    "tfidf": ("formula", "words"),
    "bm25": ("k1", "b", "words"),
}
_EMBEDDING = {
    "dim": "the number of dimensions",
    "window": "the window of the wide contexts",
    "subsample": "in the wide contexts, subsample words above this frequency; 1 keeps all",
    "narrow_window": "the window of the left and right contexts",
    "narrow_weight": "their weight: near 1 favours similarity, near 0 favours relatedness",
    "alpha": "the exponent that smooths context counts",
    "shift": "subtract log2 of this from PMI",
    "emphasis": "how much more frequent words count in the SVD, from 0 to 1",
    "power": "the exponent of the singular values",
    "drop": "leading components to leave out",
    "tol": "the error allowed in a singular value",
    "seed": "the random seed for subsampling and the SVD",
}


def register(commands: Commands) -> None:
    """Add these commands."""
    parser = _options.command(commands, "count", count)
    _options.add_reading(parser, min_count=1)
    parser.add_argument(
        "--matrix",
        choices=["word-word", "term-document"],
        default="word-word",
        help="what to count (default: %(default)s)",
    )
    parser.add_argument(
        "--dtype", help="the type of the counts (default: int64, or float64 if decayed)"
    )
    add = parser.add_argument_group("word-word counts").add_argument
    add("--window", type=int, metavar="N", help="the greatest distance (default: 4)")
    add(
        "--decay",
        choices=["flat", "linear", "harmonic"],
        help="how weight falls with distance (default: flat)",
    )
    add(
        "--direction",
        choices=["both", "left", "right"],
        help="the side that counts (default: both)",
    )
    add("--close-gaps", action="store_true", help="skip left-out words when taking distances")
    add("--subsample", type=float, metavar="T", help="subsample words with a frequency above T")
    add("--seed", type=int, help="the random seed for --subsample (default: 0)")
    _options.add_scale(parser)
    _options.add_output(parser, vsm.Matrix)

    parser = _options.command(commands, "merge", merge)
    parser.set_defaults(saves=vsm.Matrix)
    parser.add_argument("counts", nargs="+", metavar="COUNTS", help="files from vsm count")
    parser.add_argument("--min-count", type=int, metavar="N", help="then leave out rarer words")
    parser.add_argument(
        "-o", "--output", required=True, metavar="OUT", help="may be one of the inputs"
    )
    _options.add_json(parser)

    parser = _options.command(commands, "weight", weight)
    add = parser.add_argument
    add("input", metavar="COUNTS", help="a file from vsm count")
    add("--scheme", choices=list(_SCHEME_OPTIONS), help="default: ppmi, or tfidf for documents")
    add(
        "--alpha",
        type=float,
        help="ppmi, pmi: the exponent that smooths context counts (default: 1)",
    )
    add("--shift", type=float, help="ppmi: subtract log2 of this (default: 1)")
    add("--formula", help="tfidf: textbook (default), sklearn, or a SMART triple such as ltc")
    add("--k1", type=float, help="bm25: how soon a count saturates (default: 1.5)")
    add("--b", type=float, help="bm25: how much a document's length counts (default: 0.75)")
    add("--words", choices=["rows", "columns"], help="where a hand-made matrix has its words")
    _options.add_scale(parser, cluster=False)
    _options.add_output(parser, vsm.Matrix)

    parser = _options.command(commands, "svd", svd)
    add = parser.add_argument
    add("input", metavar="MATRIX", help="a file of weights or counts")
    add("-k", "--dim", type=int, metavar="N", help=f"components (default: {_COMPONENTS})")
    add("--energy", type=float, metavar="X", help="keep the fewest components with this share")
    add("--solver", choices=SOLVERS, help="default: auto")
    add("--tol", type=float, help="the error allowed in a singular value (default: 0.001)")
    add("--seed", type=int, help="the random seed (default: 0)")
    _options.add_scale(parser, cluster=False)
    _options.add_output(parser, vsm.SVD)

    parser = _options.command(commands, "embed", embed)
    _options.add_reading(parser, min_count=5)
    add, defaults = (
        parser.add_argument_group("vectors").add_argument,
        signature(vsm.embed).parameters,
    )
    for name, about in _EMBEDDING.items():
        default = defaults[name].default
        kind, metavar = (int, "N") if isinstance(default, int) else (float, "X")
        flag = f"--{name.replace('_', '-')}"
        add(flag, type=kind, metavar=metavar, help=f"{about} (default: {default:g})")
    _options.add_scale(parser)
    _options.add_output(parser, vsm.Vectors)


def count(arguments: Arguments) -> None:
    """Count words near words, or words in documents."""
    run = running(arguments)
    options = given(arguments, "dtype", *_WINDOW) | run
    if arguments.matrix == "word-word":
        function = "word_word"
    else:
        refuse(arguments, _WINDOW, "to a term-document matrix")
        function = "term_document"
    if arguments.scheduler:
        save(_on_cluster(function, arguments, options), arguments)
    else:
        save(getattr(vsm, function)(_options.source(arguments, run), **options), arguments)


def _on_cluster(function: str, arguments: Arguments, options: Json) -> Any:
    from vsm import distributed
    from vsm.distributed.counts import connect

    if any(map(archive.is_archive, arguments.files)):
        raise ValueError("--scheduler takes text files, not saved ones")
    files = _readers.Files(arguments.files, **_options.files(arguments))
    options |= given(arguments, "min_count", "max_words")
    options["tokenizer"] = _options.tokenizer(arguments)
    with connect(arguments.scheduler) as client:
        return getattr(distributed, function)(files, client=client, **options)


def merge(arguments: Arguments) -> None:
    """Add counts up, as if all their text had been counted at once."""
    with atomic.locked(arguments.output):  # which may be a running total that others add to
        save(_total(arguments.counts).prune(arguments.min_count or 0), arguments)


def _total(paths: list[str]) -> Any:
    parts = [_options.load(path, vsm.Matrix) for path in paths]
    for path, part in zip(paths, parts, strict=True):
        try:
            _sums.check_addable(parts[0]._provenance, part._provenance)
        except ValueError as error:
            raise ValueError(f"cannot merge {path} with {paths[0]}: {error}") from None
    while len(parts) > 1:  # in pairs, so that no cell is added more than log n times
        parts = [sum(parts[i + 1 : i + 2], parts[i]) for i in range(0, len(parts), 2)]
    return parts[0]


def weight(arguments: Arguments) -> None:
    """Turn counts into weights."""
    counts = _options.load(arguments.input, vsm.Matrix)
    scheme = arguments.scheme or ("tfidf" if "words" in counts.settings else "ppmi")
    wanted = _SCHEME_OPTIONS[scheme]
    others = tuple(
        name for names in _SCHEME_OPTIONS.values() for name in names if name not in wanted
    )
    refuse(arguments, others, f"to {scheme}")
    options = given(arguments, *wanted) | running(arguments)
    if "formula" in options:
        options["scheme"] = options.pop("formula")
    save(getattr(vsm, scheme)(counts, **options), arguments)


def svd(arguments: Arguments) -> None:
    """Find a matrix's largest singular values and their vectors."""
    k = _COMPONENTS if arguments.dim is None and arguments.energy is None else arguments.dim
    options = given(arguments, "energy", "solver", "tol", "seed") | running(arguments)
    save(vsm.svd(_options.load(arguments.input, vsm.Matrix), k, **options), arguments)


def embed(arguments: Arguments) -> None:
    """Make word vectors from text, or from word-word counts."""
    run = running(arguments)
    options = given(arguments, "min_count", *_EMBEDDING) | run
    if arguments.scheduler:
        save(_on_cluster("embed", arguments, options), arguments)
        return
    run["memory"] = Recipe(**given(arguments, "min_count", *_EMBEDDING)).planned(run["memory"])
    source = _options.source(arguments, run, vsm.Matrix)
    if isinstance(source, vsm.Matrix):
        counting = "window", "subsample", "narrow_window", "narrow_weight"
        refuse(arguments, counting, "to counts, whose windows are already counted")
    save(vsm.embed(source, **options), arguments)


def save(result: Any, arguments: Arguments) -> None:
    """Write the output, and say what it holds."""
    result.save(arguments.output)
    _output.fields({"file": arguments.output, **_info.sizes(result)}, arguments.json)
