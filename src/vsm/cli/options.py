"""What the commands share: how they read their input, and print or save their results."""

import codecs
import csv
import json
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import vsm
from vsm._support import archive, display
from vsm._support.budget import Budget
from vsm._support.types import Json
from vsm.cli.arguments import FILE_OPTIONS, READING, Arguments, given, refuse
from vsm.text import languages, streams
from vsm.text.corpus import without_rare_words
from vsm.text.files import Files
from vsm.text.tokenizer import as_token, restore
from vsm.vectors import formats

_INTERPRETER = 50_000_000  # the bytes that Python, NumPy and SciPy take; Dask doubles this
_SINGLE_INPUTS = ("input", "file", "model", "stop_words", "phrases")  # options that name one file
PHRASE_COLUMNS = ("phrase", "count", "npmi")
# Text that a spreadsheet would change. A short whole number looks the same as a number.
_CONVERTED = re.compile(
    r"(?i)[\t\r\n]|\s*[-+=@－＋＝＠]|\s*(true|false|#n/a|#\S+[!?])\s*$|(?!(0|[1-9][0-9]{0,10})$)"
    r"(?=\D*\d)([\W\det]|[ap]m|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*(?![a-z]))+$"
)


def print_table(
    arguments: Arguments, columns: Sequence[str], rows: Sequence[Sequence[Any]], align: str = ""
) -> None:
    """Print a command's result, or write it to --csv. By default, numbers align on the right."""
    if arguments.csv:
        with archive.replacing(arguments.csv) as file:
            # Excel needs the byte-order mark. Quotes keep a ; or a tab from dividing a cell.
            text = codecs.getwriter("utf-8-sig")(file, "backslashreplace")
            writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
            writer.writerows(map(_spreadsheet_cell, row) for row in [columns, *rows])
    elif arguments.json:
        print(json.dumps([dict(zip(columns, row, strict=True)) for row in rows], indent=2))
    elif rows:
        align = align or "".join(">" if isinstance(v, int | float) else "<" for v in rows[0])
        print(display.text_table([columns, *(list(map(_cell, row)) for row in rows)], align))


def print_fields(arguments: Arguments, record: Json) -> None:
    """Print one record, a field on each line."""
    if arguments.json:
        print(json.dumps(record, indent=2))
    elif getattr(arguments, "csv", None):
        print_table(arguments, ["field", "value"], list(_flat(record)))
    else:
        print(display.text_table([(name, _cell(value)) for name, value in _flat(record)], "<<"))


def save_picture(ax: Any, path: str, dpi: int = 300) -> None:
    """Save a plot in the format that the extension names. The default resolution suits print."""
    with archive.replacing(path) as file:
        ax.figure.savefig(file, format=Path(path).suffix[1:] or "png", dpi=dpi)


def _flat(record: Json, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, "" if name == "settings" else f"{prefix}{name}.")
        elif value is not None and value != []:
            yield prefix + name, value


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or abs(value) >= 0.001 else f"{value:.3g}"
    if isinstance(value, list):
        return ", ".join(map(_cell, value[:8])) + f", … {len(value):,} in all" * (len(value) > 8)
    return "-" if value is None else str(value)


def _spreadsheet_cell(value: Any) -> object:
    """Return a number as it is. Put an apostrophe before text that would not stay text."""
    if value is None or (isinstance(value, int | float) and not abs(value) >= 1e15):
        return value if value == value else None  # Longer numbers would lose digits.
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return f"'{text}" if _CONVERTED.match(text) else text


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
    outputs = list(filter(None, map(options.get, ("output", "plot", "csv"))))
    if options.get("csv"):
        refuse(arguments, "--json", "with --csv")
        if arguments.csv == "-" or re.search(r"(?i)\.(xls[xmb]?|ods)$", arguments.csv):
            raise ValueError(f"--csv needs a file name such as table.csv, not {arguments.csv!r}")
        if "k" not in arguments.given:
            refuse(arguments, "--plot", "to all the rows of --csv; set -k")
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise ValueError(f"{outputs[-1]} is given for two outputs; choose another for one")
    for output in outputs if options.get("format") != "projector" else ():  # which fills a folder
        _check_output(output, options.get("saves"), options)


def _check_output(output: str, kind: Any, options: Json) -> None:
    folder = os.path.dirname(output) or "."
    if not os.path.isdir(folder):
        raise ValueError(f"cannot write to {output}: there is no folder {folder}")
    archive.check_target(output)
    if not os.path.exists(output) or not os.path.getsize(output):
        return
    paths = [*(options.get("files") or options.get("tests", ())), *map(options.get, _SINGLE_INPUTS)]
    if any(_reads(path, output) for path in paths if path):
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


def file_options(arguments: Arguments) -> Json:
    """Return the options that say how to cut files into documents.

    The metadata is the columns in --metadata and --by, for a command that has those options.
    """
    kept = [*(getattr(arguments, "metadata", None) or ()), getattr(arguments, "by", None)]
    flags = {"quoted": not arguments.unquoted, "header": not arguments.no_header}
    return given(arguments, FILE_OPTIONS) | flags | {"metadata": list(filter(None, kept))}


def files(arguments: Arguments, paths: list[str] | None = None) -> Files:
    """Return the reader of the command's files, or of some other paths."""
    return Files(paths or arguments.files, **file_options(arguments))


def tokenizer(arguments: Arguments, for_search: bool = False) -> vsm.Tokenizer:
    """Return the tokenizer that the reading options describe.

    For a search, --language also gives the stop words and the stemmer, unless they are given.
    """
    if for_search and arguments.language is not None:
        chosen = languages.tokenizer_options(arguments.language)
        arguments = Arguments(
            **vars(arguments) | chosen | given(arguments, "--stop-words --stemmer")
        )
    stop_words = arguments.stop_words
    if isinstance(stop_words, str) and stop_words != "english":
        if not os.path.exists(stop_words):
            raise ValueError(f"--stop-words takes english or a file, and there is no {stop_words}")
        split = vsm.Tokenizer(lowercase=False, language=arguments.language)
        # A line that has no word is a list of punctuation marks.
        lines = _listed(stop_words).values()
        stop_words = [word for line in lines for word in split(line) or line.split()]
    phrases = None if arguments.phrases is None else _phrases(arguments.phrases, arguments)
    # The file has been split into words, so only its punctuation could be warned of. `main`
    # restores the filters.
    warnings.filterwarnings("ignore", "the tokenizer never gives these stop words")
    rules = {key: vars(arguments)[key] for key in ("punctuation", "stemmer", "language")}
    rules |= {"stop_words": stop_words, "phrases": phrases}
    return vsm.Tokenizer(lowercase=not arguments.keep_case, **rules)


def _listed(path: str) -> dict[int, str]:
    """Return the lines of a list of words by their numbers, without blank lines and comments."""
    try:
        lines = dict(enumerate(streams.Decoder("utf-8").lines(path), 1))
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

    `run` is the result of `running`. Only a command with the options for pruning drops words.
    """
    prunes = "max_words" in arguments
    if len(arguments.files) == 1 and archive.is_archive(arguments.files[0]):
        refuse(arguments, f"{READING} --max-words", "to a saved file, whose text is already read")
        loaded = load(arguments.files[0], vsm.Corpus, *saved)
        if prunes and isinstance(loaded, vsm.Corpus):
            return without_rare_words(loaded, arguments.min_count, run["memory"])
        return loaded
    options = file_options(arguments) | run
    if prunes:
        options |= {"min_count": arguments.min_count, "max_words": arguments.max_words}
    return vsm.Corpus.from_files(arguments.files, tokenizer=tokenizer(arguments), **options)


def load(path: str, *kinds: type, may_be_replaced: bool = False) -> Any:
    """Open a saved object of one of these kinds, or of any. Vectors may be another program's."""
    is_foreign = os.path.isfile(path) and not (path.endswith(".vsm") or archive.is_archive(path))
    if is_foreign and (not kinds or vsm.Vectors in kinds):
        try:
            return vsm.Vectors.read(path, formats.format_of(path))
        except ValueError as error:
            raise ValueError(f"{path} is not a vsm file, nor word vectors: {error}") from None
    # Windows cannot replace a mapped file.
    loaded = vsm.load(path, mmap=not (may_be_replaced and os.name == "nt"))
    if kinds and not isinstance(loaded, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise ValueError(f"{path} holds {type(loaded).__name__}, and this command takes {wanted}")
    return loaded


def spelled(word: str, labels: Any, settings: Json) -> Any:
    """Convert a command-line word to a label: tokenize it as the text was, or parse an integer."""
    if word in labels:
        return word
    if not labels._packed:
        return int(word) if word.removeprefix("-").isdecimal() else word
    if word.lower() in labels and not word.isalnum():  # such as C++, which CoNLL-U keeps whole
        return word.lower()
    return as_token(word, restore(settings.get("tokenizer"), None))
