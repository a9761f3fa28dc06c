"""The same counts on a Dask cluster. See docs/scale.md.

Each function takes a Dask bag of texts, with the options of `Corpus.from_texts` and of the local
function, and returns what that returns. The work runs on `client`, or else wherever Dask would
run it, which is on the newest ``dask.distributed.Client``. `memory`, `scratch` and `n_jobs` apply
to this process, which collects the result.
"""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from vsm._base.types import Json, Label
from vsm._io import documents as _readers
from vsm._labels import Labels, Vocabulary, labels_for
from vsm._runtime.context import Context
from vsm.counting import matrices as counting
from vsm.counting.jobs import TermDocument, WordWord
from vsm.distributed._cluster import Spread
from vsm.embedding import words as embedding
from vsm.embedding.recipe import Recipe
from vsm.matrix.labelled import Matrix
from vsm.text.choice import Choice
from vsm.text.corpus import Corpus
from vsm.text.tokenizer import resolve
from vsm.vectors.labelled import Vectors

__all__ = ["embed", "term_document", "vocabulary", "word_word"]


def vocabulary(texts: Any, *, client: Any = None, **options: Any) -> Vocabulary:
    """Return ``Corpus.from_texts(texts, **options).vocabulary``.

    Examples
    --------
    >>> import dask.bag
    >>> vocabulary(dask.bag.from_sequence(["to be", "or not to be"]), min_count=2)
    Vocabulary(['be', 'to'])
    """
    return _spread(texts, client, _with_defaults(options))[0].words


def term_document(texts: Any, *, client: Any = None, **options: Any) -> Matrix:
    """Return `vsm.term_document` of the texts: cell (w, d) is how often w occurs in d.

    Examples
    --------
    >>> import dask.bag
    >>> term_document(dask.bag.from_sequence(["to be", "or not to be"]))["not", 1]
    1
    """
    options = _with_defaults(options, counting.term_document)
    job = TermDocument(options["dtype"])
    spread, names = _spread(texts, client, options)
    return spread.term_document(job, names)


def word_word(texts: Any, window: int = 4, *, client: Any = None, **options: Any) -> Matrix:
    """Return `vsm.word_word` of the texts: cell (w, c) adds up the times that c is near w.

    Named decays and flat counts are exactly the local ones. Sums of other weights, and harmonic
    ones past a window of 20, may differ in their last digits.

    Examples
    --------
    >>> import dask.bag
    >>> word_word(dask.bag.from_sequence(["to be", "or not to be"]), 1)["to", "be"]
    2
    """
    options = _with_defaults(options | {"window": window}, counting.word_word)
    job = _word_word_job(options)
    spread, _ = _spread(texts, client, options)
    return spread.word_word(job, options["targets"], options["contexts"])


def embed(texts: Any, dim: int = 300, *, client: Any = None, **options: Any) -> Vectors:
    """Return `vsm.embed` of the texts. The cluster counts, and this process takes the SVD.

    Examples
    --------
    >>> import dask.bag
    >>> texts = ["sweet cherry pie", "sweet plum pie", "big data sets", "big file sets"]
    >>> embed(dask.bag.from_sequence(texts), min_count=1).most_similar("cherry")[0][0]
    'plum'
    """
    options = _with_defaults(options | {"dim": dim}, embedding.embed)
    recipe = Recipe.of(options)
    is_given = options["vocabulary"] is not None
    spread, _ = _spread(texts, client, options | ({"min_count": 1} if is_given else {}))
    if len(words := spread.words.prune(recipe.min_count)) < len(spread.words):
        spread.words, spread.source = words, replace(spread.source, pruned=True)

    def count(window: int, **given: Any) -> Matrix:
        given = _with_defaults(given | {"window": window}, counting.word_word)
        return spread.word_word(_word_word_job(given))

    return recipe.of_text(count, spread.words, spread.source, spread.context)


def connect(address: str) -> Any:
    """Return a client for the scheduler at an address."""
    from distributed import Client

    return Client(address, set_as_default=False)


def _with_defaults(options: Json, *local: Callable[..., Any]) -> Json:
    """Complete the options with the local functions' own defaults."""
    defaults = {
        name: parameter.default
        for function in (Corpus.from_texts, *local)
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is not parameter.empty
    }
    for name in options.keys() - defaults.keys():
        raise TypeError(f"there is no option {name!r}; choose from {', '.join(defaults)}")
    return defaults | options


def _word_word_job(options: Json) -> WordWord:
    return WordWord(**{name: options[name] for name in inspect.signature(WordWord).parameters})


def _spread(texts: Any, client: Any, options: Json) -> tuple[Spread, Iterable[Label] | None]:
    """Read a bag, or the command line's files, on the cluster. Return the documents' names too."""
    context = Context.of(*(options[name] for name in ("n_jobs", "progress", "memory", "scratch")))
    choice = Choice.of(options["min_count"], options["max_words"], options["vocabulary"])
    tokenizer, names = resolve(options["tokenizer"]), options["names"]
    if isinstance(texts, _readers.Files):
        spread = Spread(texts, tokenizer, choice, context, client)
        names = texts.paths if texts.document == "file" else spread.names
        return spread, Labels(names, "the documents' names") if texts.has_names else None
    if hasattr(texts, "columns") or not hasattr(texts, "map_partitions"):
        raise TypeError(
            f"texts must be a Dask bag, not {type(texts).__name__}; "
            "make one with dask.bag.read_text(paths) or dask.bag.from_sequence(texts)"
        )
    spread = Spread(texts, tokenizer, choice, context, client)
    return spread, labels_for(names, spread.n_documents, "names", "documents")
