"""The commands that build matrices and vectors: count, merge, weight, svd and embed."""

from typing import Any

import vsm
from vsm import matrix
from vsm._support import archive, checks
from vsm._support.types import Json
from vsm.cli import about, options
from vsm.cli.arguments import PRUNING, READING, WRITING, Arguments, command, given, refuse
from vsm.embedding import EmbedRecipe

_COMPONENTS = 300
_SCALE = "--memory --scratch --scheduler"
_WINDOW = "--window --decay --direction --close-gaps --subsample --seed"
_WEIGHTING = "--alpha --shift --formula --k1 --b --words"
_SCHEME_OPTIONS = {
    "ppmi": "--alpha --shift",
    "pmi": "--alpha",
    "tfidf": "--formula --words",
    "bm25": "--k1 --b --words",
}
_SOLVING = "--energy --solver --tol --seed"
_CONTEXTS = "--window --subsample --narrow-window --narrow-weight"
_EMBEDDING = f"--dim {_CONTEXTS} --alpha --shift --emphasis --power --drop --spelling --tol --seed"


@command(
    f"files {READING} {PRUNING} --matrix --dtype {_WINDOW} {_SCALE} {WRITING}",
    vsm.word_word,
    matrix="word-word",
    saves=vsm.Matrix,
)
def count(arguments: Arguments) -> None:
    """Count words near words, or words in documents."""
    run = options.running(arguments)
    settings = given(arguments, f"--dtype {_WINDOW}") | run
    function = arguments.matrix.replace("-", "_")
    if function == "term_document":
        refuse(arguments, _WINDOW, "to a term-document matrix")
    if arguments.scheduler:
        save(_on_cluster(function, arguments, settings), arguments)
    else:
        save(getattr(vsm, function)(options.source(arguments, run), **settings), arguments)


def _on_cluster(function: str, arguments: Arguments, settings: Json) -> Any:
    from vsm import distributed

    if any(map(archive.is_archive, arguments.files)):
        raise ValueError("--scheduler takes text files, not saved ones")
    files = options.files(arguments)
    settings |= given(arguments, PRUNING) | {"tokenizer": options.tokenizer(arguments)}
    with distributed.connect(arguments.scheduler) as client:
        return getattr(distributed, function)(files, client=client, **settings)


@command("counts --min-count --output --json", min_count=0, saves=vsm.Matrix)
def merge(arguments: Arguments) -> None:
    """Add counts up, as if all their text had been counted at once."""
    with archive.locked(arguments.output):  # which may be a running total that others add to
        save(_total(arguments.counts).prune(arguments.min_count), arguments)


def _total(paths: list[str]) -> Any:
    parts = [options.load(path, vsm.Matrix, may_be_replaced=True) for path in paths]
    for path, part in zip(paths, parts, strict=True):
        try:
            matrix.check_addable(parts[0]._provenance, part._provenance)
        except ValueError as error:
            raise ValueError(f"cannot merge {path} with {paths[0]}: {error}") from None
    while len(parts) > 1:  # in pairs, so that no cell is added more than log n times
        parts = [sum(parts[i + 1 : i + 2], parts[i]) for i in range(0, len(parts), 2)]
    return parts[0]


@command(
    f"input --scheme {_WEIGHTING} --memory --scratch {WRITING}",
    vsm.ppmi,
    vsm.tfidf,
    vsm.bm25,
    saves=vsm.Matrix,
)
def weight(arguments: Arguments) -> None:
    """Turn counts into weights."""
    counts = options.load(arguments.input, vsm.Matrix)
    scheme = arguments.scheme or ("tfidf" if "words" in counts.settings else "ppmi")
    others = [flag for flag in _WEIGHTING.split() if flag not in _SCHEME_OPTIONS[scheme].split()]
    refuse(arguments, " ".join(others), f"to {scheme}")
    settings = given(arguments, _WEIGHTING) | options.running(arguments)
    if "formula" in settings:
        settings["scheme"] = settings.pop("formula")
    save(getattr(vsm, scheme)(counts, **settings), arguments)


@command(f"input --dim {_SOLVING} --memory --scratch {WRITING}", vsm.svd, saves=vsm.SVD)
def svd(arguments: Arguments) -> None:
    """Find a matrix's largest singular values and their vectors."""
    k = _COMPONENTS if arguments.dim is None and arguments.energy is None else arguments.dim
    settings = given(arguments, _SOLVING) | options.running(arguments)
    save(vsm.svd(options.load(arguments.input, vsm.Matrix), k, **settings), arguments)


@command(f"files {READING} {PRUNING} {_EMBEDDING} {_SCALE} {WRITING}", vsm.embed, saves=vsm.Vectors)
def embed(arguments: Arguments) -> None:
    """Make word vectors from text, or from word-word counts."""
    run = options.running(arguments)
    settings = given(arguments, f"--min-count {_EMBEDDING}") | run
    if arguments.scheduler:
        save(_on_cluster("embed", arguments, settings), arguments)
        return
    run["memory"] = EmbedRecipe(checks.with_defaults(settings, vsm.embed)).planned(run["memory"])
    source = options.source(arguments, run, vsm.Matrix)
    if isinstance(source, vsm.Matrix):
        refuse(arguments, _CONTEXTS, "to counts, whose windows are already counted")
    save(vsm.embed(source, **settings), arguments)


def save(result: Any, arguments: Arguments) -> None:
    """Write the output, and say what it holds."""
    result.save(arguments.output)
    options.print_fields(arguments, {"file": arguments.output, **about.sizes(result)})
