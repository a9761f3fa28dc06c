"""The commands that ask about words."""

import vsm
from vsm.cli import _options, _output
from vsm.cli._arguments import Arguments, command
from vsm.cli._options import spelled

_REASONS = 5


def model(path: str) -> vsm.Vectors:
    """Open a file as vectors."""
    return as_vectors(_options.load(path, vsm.Vectors, vsm.Matrix, vsm.SVD))


def as_vectors(loaded: vsm.Vectors | vsm.Matrix | vsm.SVD) -> vsm.Vectors:
    """Return the vectors of the rows."""
    if isinstance(loaded, vsm.Vectors):
        return loaded
    return loaded.vectors() if isinstance(loaded, vsm.SVD) else vsm.Vectors(loaded)


@command("input word -k --json", vsm.Matrix.top)
def top(arguments: Arguments) -> None:
    """List a word's strongest contexts or documents."""
    matrix = _options.load(arguments.input, vsm.Matrix)
    cells = matrix.top(spelled(arguments.word, matrix.rows, matrix.settings), arguments.k)
    _output.rows([{"column": label, "value": value} for label, value in cells], arguments.json)


@command("model words --explain -k --json", vsm.Vectors.most_similar)
def similar(arguments: Arguments) -> None:
    """List the nearest words to each word."""
    vectors, records = model(arguments.model), []
    for typed in arguments.words:
        word = spelled(typed, vectors.labels, vectors.settings)
        for other, cosine in vectors.most_similar(word, topn=arguments.k):
            records.append({"query": word, "word": other, "cosine": cosine})
            if arguments.explain:
                records[-1]["shared"] = [c for c, _ in vectors.explain(word, other)[:_REASONS]]
    _output.rows(records, arguments.json)


@command("model a b c --method -k --json", vsm.Vectors.analogy, k=10)
def analogy(arguments: Arguments) -> None:
    """Answer: A is to B as C is to what."""
    vectors = model(arguments.model)
    typed = arguments.a, arguments.b, arguments.c
    a, b, c = (spelled(word, vectors.labels, vectors.settings) for word in typed)
    answers = vectors.analogy(a, b, c, arguments.k, method=arguments.method)
    _output.rows([{"word": word, "score": score} for word, score in answers], arguments.json)
