"""The same counts on a Dask cluster. See docs/scale.md.

Each function takes a Dask bag of texts, with the options of `Corpus.from_texts` and of the local
function of the same name, and returns the same result. The work runs on `client`, or else on Dask's
default, which is the newest ``dask.distributed.Client``. `memory`, `scratch` and `n_jobs` apply to
this process, which collects the result.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import DTypeLike

from vsm._base.types import FilePath, Label, Splitter
from vsm._io import documents as _readers
from vsm._labels import Labels, Vocabulary, labels_for
from vsm._labels import metadata as _metadata
from vsm._runtime.budget import Size
from vsm._runtime.context import Context
from vsm.counting.jobs import TermDocument, WordWord
from vsm.distributed._corpus import Spread
from vsm.distributed._embedding import OnWorkers
from vsm.distributed._windows import Windows
from vsm.embedding.recipe import Recipe
from vsm.matrix.labelled import Matrix
from vsm.text import fixed_words
from vsm.text.choice import Choice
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
    return _spread(texts, client, **options).words


def term_document(
    texts: Any,
    *,
    by: Any = None,
    dtype: DTypeLike | None = None,
    client: Any = None,
    **options: Any,
) -> Matrix:
    """Return `vsm.term_document` of the texts: cell (w, d) is how often w occurs in d.

    Examples
    --------
    >>> import dask.bag
    >>> term_document(dask.bag.from_sequence(["to be", "or not to be"]))["not", 1]
    1
    """
    job = TermDocument(dtype)
    return _spread(texts, client, **options).term_document(job, by)


def word_word(
    texts: Any,
    window: int = 4,
    *,
    decay: str | Sequence[float] = "flat",
    direction: str = "both",
    targets: Iterable[Label] | None = None,
    contexts: Iterable[Label] | None = None,
    close_gaps: bool = False,
    subsample: float | None = None,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    client: Any = None,
    **options: Any,
) -> Matrix:
    """Return `vsm.word_word` of the texts: cell (w, c) adds up the times that c is near w.

    With "flat" or "linear" decay, or "harmonic" decay and a window of at most 20, the result equals
    the local one exactly. With other weights, it may differ in the last digits.

    Examples
    --------
    >>> import dask.bag
    >>> word_word(dask.bag.from_sequence(["to be", "or not to be"]), 1)["to", "be"]
    2
    """
    job = WordWord(window, decay, direction, close_gaps, subsample, seed, dtype)
    return Windows(_spread(texts, client, **options), job, targets, contexts).collect()


def embed(
    texts: Any,
    dim: int = 300,
    *,
    window: int = 10,
    min_count: int = 5,
    seed: int = 0,
    decay: str | Sequence[float] = "linear",
    subsample: float | None = 1e-4,
    narrow_window: int = 1,
    narrow_weight: float = 1.0,
    alpha: float = 0.75,
    shift: float = 1.0,
    emphasis: float = 0.1,
    power: float = 0.5,
    drop: int = 1,
    tol: float = 0.1,
    client: Any = None,
    **options: Any,
) -> Vectors:
    """Return `vsm.embed` of the texts. The sparse matrices stay on the workers.

    This process holds only dense vectors, about 15 bytes for each word and dimension. The singular
    values agree with the local ones within `tol`.

    Examples
    --------
    >>> import dask.bag
    >>> texts = ["sweet cherry pie", "sweet plum pie", "big data sets", "big file sets"]
    >>> embed(dask.bag.from_sequence(texts), min_count=1).most_similar("cherry")[0][0]
    'plum'
    """
    recipe = Recipe(
        dim,
        window,
        min_count,
        seed,
        decay,
        subsample,
        narrow_window,
        narrow_weight,
        alpha,
        shift,
        emphasis,
        power,
        drop,
        tol,
    )
    # A given vocabulary cannot be combined with `min_count` while reading, so it is pruned after.
    is_given = options.get("vocabulary") is not None
    spread = _spread(texts, client, min_count=1 if is_given else min_count, **options)
    if len(words := spread.words.prune(recipe.min_count)) < len(spread.words):
        spread.words, spread.source = words, replace(spread.source, pruned=True)
    return recipe.of_text(OnWorkers(spread), spread.words, spread.source, spread.context)


def connect(address: str) -> Any:
    """Return a client for the scheduler at an address."""
    from distributed import Client

    return Client(address, set_as_default=False)


def _spread(
    texts: Any,
    client: Any,
    *,
    names: Iterable[Label] | None = None,
    metadata: Any = None,
    tokenizer: Splitter | None = None,
    min_count: int = 1,
    max_words: int | None = None,
    vocabulary: Iterable[str] | None = None,
    memory: Size = None,
    scratch: FilePath | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
    **unknown: Any,
) -> Spread:
    """Read a bag, or the command line's files, on the cluster."""
    for name in unknown:
        raise TypeError(
            f"there is no option {name!r}; "
            "the options are those of Corpus.from_texts and of the local function"
        )
    context = Context.of(n_jobs, progress, memory, scratch)
    choice, tokenizer = Choice.of(min_count, max_words, vocabulary), resolve(tokenizer)
    fixed_words.check(choice.given, tokenizer)
    metadata, is_files = _metadata.checked(metadata), isinstance(texts, _readers.Files)
    if not is_files and (hasattr(texts, "columns") or not hasattr(texts, "map_partitions")):
        raise TypeError(
            f"texts must be a Dask bag, not {type(texts).__name__}; "
            "make one with dask.bag.read_text(paths) or dask.bag.from_sequence(texts)"
        )
    spread = Spread(texts, tokenizer, choice, context, client)
    if is_files:
        found = spread.names_in_files
        if found == list(map(os.path.abspath, texts.paths)):  # as the workers were given them
            found = texts.paths
        is_asked = texts.document == "file" or texts.columns.name is not None
        has_names = is_asked or len(set(found)) == spread.n_documents
        spread.names = Labels(found, "the documents' names") if has_names else None
    else:
        spread.names = labels_for(names, spread.n_documents, "names", "documents")
    spread.metadata = _metadata.checked(metadata, spread.n_documents)
    return spread
