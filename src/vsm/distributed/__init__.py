"""The same counts on a Dask cluster. See docs/scale.md.

Each function takes a Dask bag of texts, with the options of `Corpus.from_texts` and of the local
function of the same name, and returns the same result. The work runs on `client`, or else on Dask's
default, which is the newest ``dask.distributed.Client``. `memory`, `scratch` and `n_jobs` apply to
this process, which collects the result.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from vsm import counting as _counting
from vsm._support import checks
from vsm._support.labels import Vocabulary
from vsm.counting import WindowCounter, WordWord, count_type
from vsm.distributed.corpus import ClusterCorpus
from vsm.distributed.windows import count_windows
from vsm.embedding import EmbedRecipe
from vsm.embedding import embed as local_embed
from vsm.matrix import Matrix
from vsm.text.corpus import Corpus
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
    return ClusterCorpus(texts, client, checks.with_defaults(options, Corpus.from_texts)).words


def term_document(texts: Any, *, client: Any = None, **options: Any) -> Matrix:
    """Return `vsm.term_document` of the texts: cell (w, d) is how often w occurs in d.

    Examples
    --------
    >>> import dask.bag
    >>> term_document(dask.bag.from_sequence(["to be", "or not to be"]))["not", 1]
    1
    """
    options = checks.with_defaults(options, Corpus.from_texts, _counting.term_document)
    dtype = count_type(options["dtype"])
    return ClusterCorpus(texts, client, options).term_document(options["by"], dtype)


def word_word(texts: Any, window: int = 4, *, client: Any = None, **options: Any) -> Matrix:
    """Return `vsm.word_word` of the texts: cell (w, c) adds up the times that c is near w.

    With "flat" or "linear" decay, or "harmonic" decay and a window of at most 20, the result equals
    the local one exactly. With other weights, it may differ in the last digits.

    Examples
    --------
    >>> import dask.bag
    >>> word_word(dask.bag.from_sequence(["to be", "or not to be"]), 1)["to", "be"]
    2
    """
    options = checks.with_defaults(options, Corpus.from_texts, _counting.word_word)
    counting = "decay", "direction", "close_gaps", "subsample", "seed", "dtype"
    job = WordWord(window, **{name: options[name] for name in counting})
    corpus = ClusterCorpus(texts, client, options)
    counter = WindowCounter(job, corpus.words, options["targets"], options["contexts"])
    return counter.matrix(*count_windows(corpus, counter), corpus.source, corpus.context)


def embed(texts: Any, dim: int = 300, *, client: Any = None, **options: Any) -> Vectors:
    """Return `vsm.embed` of the texts. The workers count, and this process does the rest.

    Examples
    --------
    >>> import dask.bag
    >>> texts = ["sweet cherry pie", "sweet plum pie", "big data sets", "big file sets"]
    >>> embed(dask.bag.from_sequence(texts), min_count=1).most_similar("cherry")[0][0]
    'plum'
    """
    options = checks.with_defaults(options | {"dim": dim}, Corpus.from_texts, local_embed)
    recipe = EmbedRecipe(options)
    if options["vocabulary"] is not None:  # which cannot be combined with min_count while reading
        options["min_count"] = 1
    corpus = ClusterCorpus(texts, client, options)
    if len(words := corpus.words.prune(recipe.min_count)) < len(corpus.words):
        corpus.words, corpus.source = words, replace(corpus.source, pruned=True)
    return recipe.of_text(
        partial(count_windows, corpus), corpus.words, corpus.source, corpus.context
    )


def connect(address: str) -> Any:
    """Return a client for the scheduler at an address."""
    from distributed import Client

    return Client(address, set_as_default=False)
