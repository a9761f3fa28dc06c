"""The command that finds phrases."""

import vsm
from vsm._base import checks
from vsm._io import archive, atomic
from vsm._runtime.context import Context
from vsm.cli import _options, _output
from vsm.cli._options import Arguments, Commands
from vsm.text.phrase_finding import scored


def register(commands: Commands) -> None:
    """Add this command."""
    parser = _options.command(commands, "phrases", phrases)
    _options.add_reading(parser, min_count=5)
    add = parser.add_argument
    add("--threshold", type=float, default=0.5, help="the lowest NPMI (default: %(default)s)")
    add("--max-length", type=int, default=3, metavar="N", help="in words (default: %(default)s)")
    add("-k", type=int, default=20, help="how many to print (default: %(default)s)")
    add("-o", "--output", metavar="OUT", help="write all of them to this file, for --phrases")
    _options.add_jobs(parser)
    _options.add_json(parser)


def phrases(arguments: Arguments) -> None:
    """List the runs of words that belong together, best first."""
    k = checks.integer("-k", arguments.k, 0)
    # Punctuation is read as tokens, so that no phrase is found across it.
    arguments.punctuation |= not any(map(archive.is_archive, arguments.files))
    context = Context.of(**_options.running(arguments))
    corpus: vsm.Corpus = _options.source(arguments, context.options)
    found = scored(corpus, arguments.min_count, arguments.threshold, arguments.max_length, context)
    lines = [" ".join(map(str, phrase.words)) for phrase in found]
    if arguments.output:
        with atomic.replacing(arguments.output) as file:
            file.write("".join(f"{line}\n" for line in lines).encode(arguments.encoding or "utf-8"))
    records = [
        dict(zip(_options.PHRASE_COLUMNS, (line, phrase.occurrences, phrase.npmi), strict=True))
        for line, phrase in zip(lines[:k], found, strict=False)
    ]
    _output.rows(records, arguments.json)
