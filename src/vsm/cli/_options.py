"""The options that several commands share, and how they become arguments of the library."""

import argparse
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import vsm
from vsm._base.types import Json
from vsm._io import archive, atomic
from vsm._io import textfiles as _files
from vsm._io.documents import FORMATS
from vsm._runtime.budget import Budget
from vsm.text import languages
from vsm.text.corpus import without_rare_words
from vsm.text.tokenizer import as_token, restore
from vsm.vectors import formats

Parser: TypeAlias = argparse.ArgumentParser
Arguments: TypeAlias = argparse.Namespace
if TYPE_CHECKING:
    Commands: TypeAlias = argparse._SubParsersAction[Any]
else:
    Commands = Any

_INTERPRETER = 50_000_000  # the bytes that Python, NumPy and SciPy take; Dask doubles this
_SINGLE_INPUTS = ("input", "file", "model", "stop_words", "phrases")  # the options that name one


def command(commands: Commands, name: str, run: Callable[[Arguments], None]) -> Parser:
    """Add a command. Its help text is the docstring of its function."""
    about = (run.__doc__ or "").strip()
    summary = about.partition("\n")[0]
    parser: Parser = commands.add_parser(name, help=summary, description=about, allow_abbrev=False)
    parser.set_defaults(run=run)
    return parser


def add_files(parser: Parser) -> Callable[..., object]:
    """Add the options that cut files into documents, and return a function that adds more."""
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders, or - for stdin")
    add = parser.add_argument_group("reading").add_argument
    add("--format", choices=list(FORMATS), help="of the files (default: what each suffix says)")
    add("--include", action="append", metavar="GLOB", help="read only these files of a folder")
    add("--exclude", action="append", metavar="GLOB", help="leave out these files of a folder")
    add(
        "--document",
        choices=["line", "paragraph", "file"],
        help="one document (default: a line, a paragraph of wrapped text, an HTML or XML file)",
    )
    add(
        "--column",
        action="append",
        metavar="NAME",
        help="a table's text field, or a column of CoNLL-U such as lemma; may be repeated",
    )
    add("--name-column", metavar="NAME", help="a table's field that names the documents")
    add("--no-header", action="store_true", help="CSV has no header, so a NAME is a number from 1")
    add("--separator", metavar="CHAR", help="of CSV (default: the one that the header has)")
    add("--unquoted", action="store_true", help="quotation marks in CSV are plain text")
    add("--encoding", help="of the files (default: utf-8)")
    add("--errors", help="for undecodable bytes: strict (default), replace or ignore")
    return add


def add_reading(parser: Parser, min_count: int | None) -> None:
    """Add the options for reading files. With a default `min_count`, add those for pruning."""
    add = add_files(parser)
    add("--keep-case", action="store_true", help="do not lower-case")
    add("--punctuation", action="store_true", help="make punctuation marks tokens")
    add("--stop-words", metavar="FILE", help="'english', or a file of words to remove")
    add("--stemmer", metavar="LANGUAGE", help="stem with Snowball")
    add("--language", help=f"use its word rules: {', '.join(languages.NAMES)}")
    add("--phrases", metavar="FILE", help="join the phrases in this file, one on each line")
    if min_count is None:
        return
    add("--max-words", type=int, metavar="N", help="keep only the N commonest words")
    add(
        "--min-count",
        type=int,
        default=min_count,
        metavar="N",
        help="leave out rarer words (default: %(default)s)",
    )


def add_metadata(parser: argparse._ActionsContainer) -> None:
    """Add the option that keeps columns of a table as the documents' metadata."""
    about = "a table's field to keep with each document; may be repeated"
    parser.add_argument("--metadata", action="append", metavar="NAME", help=about)


def add_output(parser: Parser, kind: type) -> None:
    """Add the options of a command that works for a while and saves an object of this kind."""
    parser.set_defaults(saves=kind)
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help="the file to write")
    add_jobs(parser)
    add_json(parser)


def add_scale(parser: Parser, cluster: bool = True) -> None:
    """Add the options for work that is too large for memory, or for one machine."""
    add = parser.add_argument_group("large corpora").add_argument
    add("--memory", metavar="SIZE", help="the most that the process may take, such as 2GB")
    add("--scratch", metavar="FOLDER", help="for --memory (default: the temporary folder)")
    if cluster:
        add("--scheduler", metavar="ADDRESS", help="do the work on this running Dask cluster")


def add_jobs(parser: Parser) -> None:
    """Add the option for the number of threads."""
    parser.add_argument("--jobs", type=int, metavar="N", help="threads (default: all cores)")


def add_json(parser: Parser) -> None:
    """Add the switch from a table to JSON."""
    parser.add_argument("--json", action="store_true", help="print JSON, not a table")


def given(arguments: Arguments, *names: str) -> Json:
    """Return the options that were given. The library's defaults apply to the others."""
    values = {name: getattr(arguments, name) for name in names}
    return {
        name: value for name, value in values.items() if value is not None and value is not False
    }


def refuse(arguments: Arguments, names: tuple[str, ...], reason: str) -> None:
    """Refuse options that would have no effect."""
    for name in given(arguments, *names):
        raise ValueError(f"--{name.replace('_', '-')} does not apply {reason}")


def running(arguments: Arguments) -> Json:
    """Return `n_jobs` and `progress`, and `memory` if the command has it."""
    options = {"n_jobs": arguments.jobs, "progress": sys.stderr.isatty()}
    if "memory" in arguments:
        held = _INTERPRETER * (2 if getattr(arguments, "scheduler", None) else 1)
        options["memory"] = Budget.of(arguments.memory, arguments.scratch, held)
    return options


def check_output(arguments: Arguments) -> None:
    """Refuse, before any work, an output that cannot be written or would destroy something.

    A command that saves an object replaces only a saved object of the same kind. Other output,
    such as a picture, never replaces a saved object. No output replaces an input, except that
    `vsm merge` and the commands that change an index may write over what they have read.
    """
    options = vars(arguments)
    output, kind = options.get("output") or options.get("plot"), options.get("saves")
    if not output or options.get("format") == "projector":  # which writes into a folder
        return
    folder = os.path.dirname(output) or "."
    if not os.path.isdir(folder):
        raise ValueError(f"cannot write to {output}: there is no folder {folder}")
    atomic.check_target(output)
    if not os.path.exists(output) or not os.path.getsize(output):
        return
    inputs = [*options.get("files", ()), *map(options.get, _SINGLE_INPUTS)]
    if any(_reads(path, output) for path in inputs if path):
        problem = "is also an input"
    elif (found := _kind_in(output)) == (kind and kind._kind):
        return
    else:
        problem = f"holds another kind of object ({found})" if found else "is not a vsm file"
    raise ValueError(f"{output} {problem}, and would be lost; choose another output")


def _reads(path: str, output: str) -> bool:
    """Say whether an input is the existing output, or is a folder that has it among its texts."""
    if os.path.isdir(path):
        is_inside = Path(output).resolve().is_relative_to(Path(path).resolve())
        return is_inside and not archive.is_archive(output)
    with suppress(OSError):  # a missing input is reported when it is read
        status = os.fstat(0) if path == "-" else os.stat(path)
        return os.path.samestat(status, os.stat(output))
    return False


def _kind_in(path: str) -> str | None:
    """Return the kind of object that a file holds, or None if vsm cannot open it."""
    with suppress(ValueError):
        return archive.Reader(path, mapped=True).kind
    return None


_FILES = (
    *("format", "include", "exclude", "document"),
    *("column", "name_column", "separator", "encoding", "errors"),
)
READING = (
    *_FILES,
    *("unquoted", "no_header", "max_words"),
    *("keep_case", "punctuation", "stop_words", "stemmer", "language", "phrases"),
)
PHRASE_COLUMNS = ("phrase", "count", "npmi")


def files(arguments: Arguments) -> Json:
    """Return the options that say how to cut files into documents.

    The metadata is the columns in --metadata and --by, for a command that has those options.
    """
    kept = [*(getattr(arguments, "metadata", None) or ()), getattr(arguments, "by", None)]
    flags = {"quoted": not arguments.unquoted, "header": not arguments.no_header}
    return given(arguments, *_FILES) | flags | {"metadata": list(filter(None, kept))}


def tokenizer(arguments: Arguments) -> vsm.Tokenizer:
    """Return the tokenizer that the reading options describe."""
    stop_words = arguments.stop_words
    if stop_words not in (None, "english"):
        if not os.path.exists(stop_words):
            raise ValueError(f"--stop-words takes english or a file, and there is no {stop_words}")
        split = vsm.Tokenizer(lowercase=False, language=arguments.language)
        # A line that has no word is a list of punctuation marks.
        lines = _listed(stop_words).values()
        stop_words = [word for line in lines for word in split(line) or line.split()]
    phrases = None if arguments.phrases is None else _phrases(arguments.phrases, arguments)
    with warnings.catch_warnings():
        # The file has been split into words, so only its punctuation could be warned of.
        warnings.filterwarnings("ignore", "the tokenizer never gives these stop words")
        return vsm.Tokenizer(
            lowercase=not arguments.keep_case,
            punctuation=arguments.punctuation,
            stop_words=stop_words,
            stemmer=arguments.stemmer,
            language=arguments.language,
            phrases=phrases,
        )


def _listed(path: str) -> dict[int, str]:
    """Return the lines of a list of words by their numbers, without blank lines and comments."""
    try:
        lines = dict(enumerate(_files.Decoder("utf-8").lines(path), 1))
    except ValueError:
        raise ValueError(f"{path} is not UTF-8, as a list of words must be; convert it") from None
    # Snowball's lists start a comment with |, also after a word.
    kept = {n: line.partition("|")[0] for n, line in lines.items() if not line.startswith("# ")}
    return {n: line for n, line in kept.items() if line.strip()}


def _phrases(path: str, arguments: Arguments) -> list[str]:
    lines, split = _listed(path), vsm.Tokenizer(language=arguments.language)
    for number, line in lines.items():
        if tuple(line.split()) == PHRASE_COLUMNS:
            raise ValueError(f"{path} is the table that vsm phrases prints; write it with -o")
        if len(split(line.replace("_", " "))) < 2:
            raise ValueError(f"{path}, line {number}: a phrase needs two words, not {line!r:.80}")
    if not lines:
        warnings.warn(f"{path} lists no phrases, so none are joined", stacklevel=1)
    return list(lines.values())


def source(arguments: Arguments, run: Json, *saved: type) -> Any:
    """Return the text files as a Corpus, or else the one saved object that was given.

    `run` is the result of `running`.
    """
    if len(arguments.files) == 1 and archive.is_archive(arguments.files[0]):
        refuse(arguments, READING, "to a saved file, whose text is already read")
        loaded = load(arguments.files[0], vsm.Corpus, *saved)
        if isinstance(loaded, vsm.Corpus):
            return without_rare_words(loaded, arguments.min_count, run["memory"])
        return loaded
    options = files(arguments) | given(arguments, "min_count", "max_words") | run
    return vsm.Corpus.from_files(arguments.files, tokenizer=tokenizer(arguments), **options)


def load(path: str, *kinds: type) -> Any:
    """Open a saved object, which must be of one of these kinds."""
    loaded = load_any(path) if vsm.Vectors in kinds else vsm.load(path, mmap=True)
    if not isinstance(loaded, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise ValueError(f"{path} holds {type(loaded).__name__}, and this command takes {wanted}")
    return loaded


def load_any(path: str) -> Any:
    """Open a file that vsm saved, or another program's word vectors."""
    if path.endswith(".vsm") or not os.path.isfile(path) or archive.is_archive(path):
        return vsm.load(path, mmap=True)
    format = formats.format_of(path)
    try:
        return vsm.Vectors.read(path, format)
    except ValueError as error:
        raise ValueError(
            f"{path} is not a vsm file, and reading it as {format} vectors failed: {error}. "
            "In Python, vsm.Vectors.read(...).save(...) takes options and converts the file"
        ) from None


def spelled(word: str, labels: Any, settings: Json) -> Any:
    """Convert a command-line word to a label: tokenize it as the text was, or parse an integer."""
    if word in labels:
        return word
    if not labels._packed:
        return int(word) if word.removeprefix("-").isdecimal() else word
    if word.lower() in labels and not word.isalnum():  # such as C++, which CoNLL-U keeps whole
        return word.lower()
    return as_token(word, restore(settings.get("tokenizer"), None))
