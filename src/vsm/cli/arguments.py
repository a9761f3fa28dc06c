"""Declares each argument of the commands once. Its type and default come from the library."""

import argparse
from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any, TypeAlias, get_args

import vsm
from vsm._support.types import Json
from vsm.decomposition.solvers import SOLVERS
from vsm.search.index import RANKINGS
from vsm.text import rules
from vsm.text.files import FORMATS
from vsm.vectors.formats import WRITABLE
from vsm.vectors.labelled import ANALOGY_METHODS
from vsm.weighting import MEASURES

Arguments: TypeAlias = argparse.Namespace
Run: TypeAlias = Callable[[Arguments], None]

FILE_OPTIONS = (
    "--format --include --exclude --document --column --name-column --separator --encoding --errors"
)
FILES = f"{FILE_OPTIONS} --no-header --unquoted"
READING = f"{FILES} --keep-case --punctuation --stop-words --stemmer --language --phrases"
PRUNING = "--min-count --max-words"
WRITING = "--output --jobs --json"

# For each command's function: its arguments, the functions that it calls, and its own defaults.
COMMANDS: dict[Run, tuple[str, tuple[Callable[..., Any], ...], Json]] = {}
_RENAMED = {"topn": "k", "scheme": "formula"}  # from a parameter to its option


def _value(about: str, metavar: str | None = None, **settings: Any) -> Json:
    return {"help": about, "metavar": metavar, **settings}


def _switch(about: str) -> Json:
    return {"help": about, "action": "store_true"}


def _repeated(about: str, metavar: str) -> Json:
    return _value(f"{about}; may be repeated", metavar, action="append")


_CHANGED_INDEX = _value("the file to write (default: INDEX)", "OUT", short="-o")
# An entry that starts with a command's name takes the place of the general one.
_ARGUMENTS = {
    "files": _value("files, folders, or - for stdin", "FILE", nargs="+"),
    "input": _value("a file of counts or weights", "MATRIX"),
    "model": _value("a file of vectors, weights or an SVD", "MODEL"),
    "index": _value("a file from vsm index", "INDEX"),
    "word": _value("a word", "WORD"),
    # Reading
    "--format": _value("of the files (default: what each suffix says)", choices=list(FORMATS)),
    "--include": _repeated("read only these files of a folder", "GLOB"),
    "--exclude": _repeated("leave out these files of a folder", "GLOB"),
    "--document": _value(
        "one document (default: a line, a paragraph of wrapped text, an HTML or XML file)",
        choices=["sentence", "line", "paragraph", "file"],
    ),
    "--column": _repeated("a table's text field, or a column of CoNLL-U such as lemma", "NAME"),
    "--name-column": _value("a table's field that names the documents", "NAME"),
    "--no-header": _switch("CSV has no header, so a NAME is a number from 1"),
    "--separator": _value("of CSV (default: the one that the header has)", "CHAR"),
    "--unquoted": _switch("quotation marks in CSV are plain text"),
    "--encoding": _value("of the files"),
    "--errors": _value("for undecodable bytes: strict, replace or ignore"),
    "--keep-case": _switch("do not lower-case"),
    "--punctuation": _switch("make punctuation marks tokens"),
    "--stop-words": _value("'english', or a file of words to remove", "FILE"),
    "--stemmer": _value("stem with Snowball", "LANGUAGE"),
    "--language": _value(f"use its word rules: {', '.join(rules.LANGUAGES)}"),
    "index --language": _value("its word rules, stop words and stemmer, such as english"),
    "--phrases": _value("join the phrases in this file, one on each line", "FILE"),
    "--min-count": _value("leave out rarer words"),
    "--max-words": _value("use only the N commonest words"),
    # Running and writing
    "--memory": _value("the most that the process may take, such as 2GB", "SIZE", type=str),
    "--scratch": _value("for --memory (default: the temporary folder)", "FOLDER"),
    "--scheduler": _value("do the work on this running Dask cluster", "ADDRESS"),
    "--jobs": _value("threads (default: all cores)", "N", type=int),
    "--output": _value("the file to write", "OUT", short="-o", required=True),
    "--json": _switch("print JSON, not a table"),
    "--csv": _value("write the table for a spreadsheet: every row, unless -k is given", "OUT"),
    "-k": _value("how many to list", "N", type=int),
    # Counts, weights and vectors
    "--matrix": _value("what to count", choices=["word-word", "term-document"]),
    "--dtype": _value("the type of the counts (default: int64, or float64 if decayed)"),
    "--window": _value("the tokens on each side of a word"),
    "--decay": _value("how weight falls with distance", choices=["flat", "linear", "harmonic"]),
    "--direction": _value("the side that counts", choices=["both", "left", "right"]),
    "--close-gaps": _switch("skip left-out words when taking distances"),
    "--subsample": _value("subsample words above this frequency; 1 keeps all"),
    "--seed": _value("the random seed"),
    "merge counts": _value("files from vsm count", "COUNTS", nargs="+"),
    "weight input": _value("a file from vsm count", "COUNTS"),
    "--scheme": _value(
        "default: ppmi, or tfidf for documents", choices=["ppmi", "pmi", "tfidf", "bm25"]
    ),
    "--alpha": _value("PMI: the exponent that smooths context counts"),
    "--shift": _value("PPMI: subtract log2 of this"),
    "--formula": _value("tfidf: textbook, sklearn, or a SMART triple such as ltc"),
    "--k1": _value("bm25: how soon a count saturates"),
    "--b": _value("bm25: how much a document's length counts"),
    "--words": _value("where a hand-made matrix has its words", choices=["rows", "columns"]),
    "--dim": _value("the number of dimensions"),
    "svd --dim": _value("components (default: 300)", "N", type=int, short="-k"),
    "--energy": _value("keep the fewest components with this share"),
    "--solver": _value("the algorithm", choices=SOLVERS),
    "--tol": _value("the error allowed in a singular value"),
    "--narrow-window": _value("the window of the left and right contexts"),
    "--narrow-weight": _value("their weight: near 1 favours similarity, near 0 relatedness"),
    "--emphasis": _value("how much more frequent words count in the SVD, from 0 to 1"),
    "--power": _value("the exponent of the singular values"),
    "--spelling": _value("how much a word borrows from words spelled like it; 0 for not at all"),
    "embed --window": _value("the tokens on each side (default: 10, falling to 5 on large text)"),
    "--drop": _value("leading components to leave out"),
    # Questions about words
    "similar words": _value("the words to find neighbours of", "WORD", nargs="+"),
    "similar --explain": _switch("of weights: show shared contexts"),
    **{name: _value("a word", name.upper()) for name in "abc"},
    "--method": _value("how an analogy is scored", choices=ANALOGY_METHODS),
    "phrases --threshold": _value("the lowest NPMI"),
    "phrases --output": _value("write all of them to this file, for --phrases", "OUT", short="-o"),
    "--max-length": _value("in words"),
    "--by": _value("a table's field that gives each document's group", "NAME"),
    "--by-name": _value("the part of a file's name that is its group, as in '(.*)___'", "REGEX"),
    "-n": _value("the words in an n-gram"),
    "frequencies --word": _repeated("list only this word or n-gram", "WORD"),
    "keywords --measure": _value("rank by this score, not the p-value", choices=list(MEASURES)),
    "keywords --min-count": _value("leave out words that are rarer in the group"),
    "--measure": _value("the score", choices=list(MEASURES)),
    "collocates --min-count": _value("leave out rarer pairs"),
    "--group": _repeated("list only this group", "KEY"),
    "--plot": _value("also draw the result, as PNG, SVG or PDF", "OUT"),
    "concordance word": _value("a word, or a quoted phrase; * and ? are wildcards", "WORD"),
    "--near": _value("keep the lines that have this word within the window", "WORD"),
    "--sort": _value("order the lines by the words on this side", choices=["left", "right"]),
    "--groups": {"help": "the values of --by to compare", "metavar": ("FROM", "TO"), "nargs": 2},
    "--word": _repeated("score only this word", "WORD"),
    "change --explain": _value("list the contexts that this word gained and lost", "WORD"),
    "change --min-count": _value("leave out words that are rarer in either group"),
    "--permutations": _value("the number of shuffles"),
    # Search
    "--metadata": _repeated("a table's field to keep with each document", "NAME"),
    "--weight": _repeated("of a column, or of a page's title (default: 10) or text", "NAME=X"),
    "--ranking": _value("how documents are scored", choices=RANKINGS),
    "index --dim": _value("lsa, hybrid, best: the number of components"),
    "--no-text": _switch("keep no texts, and so show no snippets"),
    "query": _value("the words to search for", "QUERY", nargs="+"),
    "--where": _repeated("only documents with NAME=VALUE, 'NAME>=VALUE' or 'NAME<VALUE'", "TEST"),
    "duplicates --threshold": _value("the minimum cosine"),
    "--no-metadata": _switch("read none of the index's columns"),
    "--replace": _switch("update documents of the same name, and remove the lines a file has lost"),
    "--no-refit": _switch("lsa, hybrid, best: keep the SVD, which is quicker than a new one"),
    "names": _value("as vsm search shows them", "NAME", nargs="+"),
    **{f"{name} --output": _CHANGED_INDEX for name in ("add", "remove", "refit")},
    # Scores, plots and files
    "evaluate model": _value("a file of vectors, or an index", "MODEL"),
    "tests": _value("word pairs, analogies, or a BEIR folder", "TEST", nargs="+"),
    "evaluate --column": _value("word pairs: the column of scores, if there are several", "NAME"),
    "evaluate -k": _value("an index: the hits that count for nDCG"),
    "--depth": _value("an index: the hits that count for MAP and recall"),
    "--split": _value("an index: the file in qrels"),
    "--keep-identical-ids": _switch("an index: also score a hit that has the query's id"),
    "picture": _value("what to draw", choices=["energy", "words", "heatmap"]),
    "plot file": _value("a matrix or an SVD, or for words also vectors", "FILE"),
    "plot words": _value("the words to draw, or a heat map's rows", "WORD", nargs="*"),
    "--columns": _value("of a heat map (default: the largest cells)", "LABEL", nargs="+"),
    "plot --dim": _value("energy of a matrix: components", "N", type=int),
    "plot --output": _value("a .png, .svg or .pdf file", "OUT", short="-o", required=True),
    "export --format": _value("projector writes a folder", choices=WRITABLE),
    "info file": _value("a file that vsm wrote, or word vectors", "FILE", nargs="?"),
}


def command(usage: str, *calls: Callable[..., Any], **defaults: Any) -> Callable[[Run], Run]:
    """Make a function a command, with its docstring as the help.

    `usage` lists the arguments. An option takes its type and its default from the first of `calls`
    that has a parameter of its name. A command that saves an object gives its class as `saves`.
    Any other command with --json prints a table, and so also gets --csv.
    """
    if "saves" not in defaults:
        usage = usage.replace("--json", "--json --csv")

    def register(run: Run) -> Run:
        COMMANDS[run] = usage, (*calls, vsm.Corpus.from_files), defaults
        return run

    return register


def add_command(commands: Any, run: Run) -> None:
    """Add a command to argparse's subparsers. An option that is left out is None or False."""
    usage, calls, defaults = COMMANDS[run]
    name, about = run.__name__, run.__doc__ or ""
    summary = about.partition("\n")[0]
    parser = commands.add_parser(name, help=summary, description=about, allow_abbrev=False)
    reading = parser.add_argument_group("reading") if "files" in usage.split() else parser
    parameters: dict[str, Parameter] = {
        _RENAMED.get(key, key): parameter
        for call in reversed(calls)
        for key, parameter in signature(call).parameters.items()
        if parameter.default is not Parameter.empty
    }
    defaults = dict(defaults)
    for flag in usage.split():
        settings = dict(_ARGUMENTS.get(f"{name} {flag}") or _ARGUMENTS[flag])
        key = _attribute(flag)
        if flag.startswith("-") and "action" not in settings and key in parameters:
            defaults.setdefault(key, parameters[key].default)
            annotation = parameters[key].annotation
            for number, metavar in ((float, "X"), (int, "N")):
                if number in (annotation, *get_args(annotation)) and not settings["metavar"]:
                    settings |= {"type": number, "metavar": metavar}
        if defaults.get(key) is not None:
            settings["help"] += f" (default: {defaults[key]})"
        group = reading if flag in READING.split() else parser
        group.add_argument(*settings.pop("short", "").split(), flag, **settings)
    parser.set_defaults(run=run, defaults=defaults)


def fill_in_defaults(arguments: Arguments) -> None:
    """Note which options the user gave, and set the others to their defaults."""
    values = vars(arguments)
    arguments.given = {key: v for key, v in values.items() if v is not None and v is not False}
    every_row = {"k": 2**31 - 1} if values.get("csv") else {}
    values.update(arguments.defaults | every_row | arguments.given)


def given(arguments: Arguments, flags: str) -> Json:
    """Return those of these options that the user gave, as keyword arguments."""
    keys = map(_attribute, flags.split())
    return {key: arguments.given[key] for key in keys if key in arguments.given}


def refuse(arguments: Arguments, flags: str, reason: str) -> None:
    """Refuse options that would have no effect."""
    for key in given(arguments, flags):
        raise ValueError(f"--{key.replace('_', '-')} does not apply {reason}")


def _attribute(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")
