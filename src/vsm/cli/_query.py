"""The commands that ask about words."""

import vsm
from vsm.cli import _options, _output
from vsm.cli._options import Arguments, Commands, Parser, spelled

_REASONS = 5


def register(commands: Commands) -> None:
    """Add these commands."""
    parser = _options.command(commands, "top", top)
    parser.add_argument("matrix", metavar="MATRIX", help="a file of counts or weights")
    parser.add_argument("word", metavar="WORD")
    _add_listing(parser)

    parser = _options.command(commands, "similar", similar)
    parser.add_argument("model", metavar="MODEL", help="a file of vectors, weights or an SVD")
    parser.add_argument("words", nargs="+", metavar="WORD")
    parser.add_argument("--explain", action="store_true", help="of weights: show shared contexts")
    _add_listing(parser)

    parser = _options.command(commands, "analogy", analogy)
    parser.add_argument("model", metavar="MODEL", help="a file of vectors, weights or an SVD")
    for name in "abc":
        parser.add_argument(name, metavar=name.upper())
    parser.add_argument("--method", choices=["additive", "multiplicative"], default="additive")
    _add_listing(parser)


def _add_listing(parser: Parser) -> None:
    parser.add_argument("-k", type=int, default=10, help="how many to list (default: 10)")
    _options.add_json(parser)


def model(path: str) -> vsm.Vectors:
    """Open a file as vectors."""
    return as_vectors(_options.load(path, vsm.Vectors, vsm.Matrix, vsm.SVD))


def as_vectors(loaded: vsm.Vectors | vsm.Matrix | vsm.SVD) -> vsm.Vectors:
    """Return the vectors of the rows."""
    if isinstance(loaded, vsm.Vectors):
        return loaded
    return loaded.vectors() if isinstance(loaded, vsm.SVD) else vsm.Vectors(loaded)


def top(arguments: Arguments) -> None:
    """List a word's strongest contexts or documents."""
    matrix = _options.load(arguments.matrix, vsm.Matrix)
    cells = matrix.top(spelled(arguments.word, matrix.rows, matrix.settings), arguments.k)
    _output.rows([{"column": label, "value": value} for label, value in cells], arguments.json)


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


def analogy(arguments: Arguments) -> None:
    """Answer: A is to B as C is to what."""
    vectors = model(arguments.model)
    typed = arguments.a, arguments.b, arguments.c
    a, b, c = (spelled(word, vectors.labels, vectors.settings) for word in typed)
    answers = vectors.analogy(a, b, c, arguments.k, method=arguments.method)
    _output.rows([{"word": word, "score": score} for word, score in answers], arguments.json)
