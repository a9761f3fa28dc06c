"""The command that finds phrases."""

import vsm
from vsm._base import checks
from vsm._io import archive, atomic
from vsm._runtime.context import Context
from vsm.cli import _options, _output
from vsm.cli._arguments import PRUNING, READING, WRITING, Arguments, command
from vsm.cli._options import running
from vsm.text.phrase_finding import scored


@command(f"files {READING} {PRUNING} --threshold --max-length -k {WRITING}", vsm.phrases, k=20)
def phrases(arguments: Arguments) -> None:
    """List the runs of words that belong together, best first."""
    k = checks.integer("-k", arguments.k, 0)
    # Punctuation is read as tokens, so that no phrase is found across it.
    arguments.punctuation |= not any(map(archive.is_archive, arguments.files))
    context = Context.of(**running(arguments))
    corpus: vsm.Corpus = _options.source(arguments, context.options)
    found = scored(corpus, arguments.min_count, arguments.threshold, arguments.max_length, context)
    lines = [" ".join(map(str, phrase.words)) for phrase in found]
    if arguments.output:
        with atomic.replacing(arguments.output) as file:
            file.write("".join(f"{line}\n" for line in lines).encode(arguments.encoding))
    records = [
        dict(zip(_options.PHRASE_COLUMNS, (line, phrase.occurrences, phrase.npmi), strict=True))
        for line, phrase in zip(lines[:k], found, strict=False)
    ]
    _output.rows(records, arguments.json)
