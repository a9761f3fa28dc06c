"""The commands that write a file."""

from typing import Any

import vsm
from vsm.cli import _info, _options, _output
from vsm.cli._options import Arguments, Commands, given, refuse, running

_WINDOW = ("window", "decay", "direction", "close_gaps", "subsample", "seed")
_SCHEME_OPTIONS = {
    "ppmi": ("alpha", "shift"),
    "pmi": ("alpha",),
    "tfidf": ("formula", "words"),
    "bm25": ("k1", "b", "words"),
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
    parser.add_argument("--dtype", help="of the counts (default: int64, or float64 if decayed)")
    add = parser.add_argument_group("word-word counts").add_argument
    add("--window", type=int, metavar="N", help="the greatest distance (default: 4)")
    add("--decay", choices=["flat", "linear", "harmonic"], help="with distance (default: flat)")
    add("--direction", choices=["both", "left", "right"], help="of contexts (default: both)")
    add("--close-gaps", action="store_true", help="skip left-out words when taking distances")
    add("--subsample", type=float, metavar="T", help="thin out words with a frequency above T")
    add("--seed", type=int, help="for --subsample (default: 0)")
    _options.add_output(parser)

    parser = _options.command(commands, "weight", weight)
    add = parser.add_argument
    add("counts", metavar="COUNTS", help="a file from vsm count")
    add("--scheme", choices=list(_SCHEME_OPTIONS), help="default: ppmi, or tfidf for documents")
    add("--alpha", type=float, help="ppmi, pmi: the contexts' smoothing (default: 1)")
    add("--shift", type=float, help="ppmi: subtract log2 of this (default: 1)")
    add("--formula", help="tfidf: textbook (default), sklearn, or a SMART triple such as ltc")
    add("--k1", type=float, help="bm25: how soon a count saturates (default: 1.5)")
    add("--b", type=float, help="bm25: how much a document's length counts (default: 0.75)")
    add("--words", choices=["rows", "columns"], help="where a hand-made matrix has its words")
    _options.add_output(parser)

    parser = _options.command(commands, "embed", embed)
    _options.add_reading(parser, min_count=5)
    add = parser.add_argument
    add("--dim", type=int, metavar="N", help="dimensions (default: 300)")
    add("--window", type=int, metavar="N", help="the reach of the wide contexts (default: 10)")
    add("--seed", type=int, help="default: 0")
    _options.add_output(parser)


def count(arguments: Arguments) -> None:
    """Count words near words, or words in documents."""
    _options.check_output(arguments.output, arguments.files)
    options = given(arguments, "dtype", *_WINDOW) | running(arguments)
    if arguments.matrix == "word-word":
        save(vsm.word_word(_options.source(arguments), **options), arguments)
    else:
        refuse(arguments, _WINDOW, "to a term-document matrix")
        save(vsm.term_document(_options.source(arguments), **options), arguments)


def weight(arguments: Arguments) -> None:
    """Turn counts into weights."""
    _options.check_output(arguments.output, [arguments.counts])
    counts = _options.load(arguments.counts, vsm.Matrix)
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


def embed(arguments: Arguments) -> None:
    """Make word vectors from text, or from word-word counts."""
    _options.check_output(arguments.output, arguments.files)
    source = _options.source(arguments, vsm.Matrix)
    if isinstance(source, vsm.Matrix):
        refuse(arguments, ("window",), "to counts, which already have one")
    options = given(arguments, "dim", "window", "min_count", "seed") | running(arguments)
    save(vsm.embed(source, **options), arguments)


def save(result: Any, arguments: Arguments) -> None:
    """Write the output, and say what it holds."""
    result.save(arguments.output)
    _output.fields({"file": arguments.output, **_info.sizes(result)}, arguments.json)
