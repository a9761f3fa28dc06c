"""Word vectors in one call."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse

from vsm._base.types import FilePath, Splitter
from vsm._runtime.budget import Size
from vsm._runtime.context import Context
from vsm.counting.jobs import provenance_of_corpus
from vsm.embedding.recipe import EmbedRecipe
from vsm.embedding.stages import Local
from vsm.matrix.labelled import Matrix
from vsm.text.corpus import Corpus, without_rare_words
from vsm.text.tokenizer import same_options
from vsm.vectors.labelled import Vectors

__all__ = ["embed"]


def embed(
    source: Iterable[str] | Corpus | Matrix,
    dim: int = 300,
    *,
    tokenizer: Splitter | None = None,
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
    memory: Size = None,
    scratch: FilePath | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Vectors:
    """Return dense float32 word vectors: the SVD of three PPMI matrices, side by side.

    One has the wide contexts, which tell what a word is about. Two have the narrow contexts on its
    left and on its right, which tell how it is used. With w the narrow weight,

        A = diag(count ^ emphasis) · [wide | w · left | w · right] ≈ U S Vᵀ,

    and the vectors are the rows of U · S^power, less the first `drop` components.

    Parameters
    ----------
    source : iterable of str, Corpus, Matrix or array
        Texts, or word-word counts. Counts take the place of all three matrices, so `window`,
        `decay`, `subsample`, `narrow_window` and `narrow_weight` are then ignored.
    dim : int
        The number of dimensions. A vocabulary of fewer than `dim` + `drop` words gives fewer.
    tokenizer : Tokenizer or callable, optional
        For texts; by default ``Tokenizer()``.
    window, decay, subsample
        For the wide contexts, as in `word_word` with ``close_gaps=True``. A word seen at most 100
        times is never subsampled. When tokens × `window` is at most 20 million, the counts that
        subsampling gives on average are used, so that the result hardly depends on `seed`.
    min_count : int
        Rarer words get no vector.
    seed : int
        Seeds the subsampling and the SVD's random start.
    narrow_window : int
        The window size of the narrow contexts, whose decay is harmonic.
    narrow_weight : float
        Between 0 and 1, a higher weight favours similarity (cup, mug), and a lower one favours
        relatedness (cup, coffee). 0 leaves the narrow contexts out.
    alpha, shift : float
        As in `ppmi`.
    emphasis : float
        From 0 to 1. Each row is scaled by its word's count to this power, so that the SVD gives
        more weight to frequent words, whose rows are less noisy.
    power, drop
        As in `SVD.vectors`. The first component mostly reflects word frequency.
    tol : float
        As in `svd`. A smaller value does not raise the benchmark scores. A small corpus uses at
        most 0.001.
    memory, scratch, n_jobs, progress
        As in `Corpus.from_texts`. The budget must hold about 15 bytes per word and dimension.

    Examples
    --------
    >>> texts = ["sweet cherry pie", "sweet plum pie", "big data sets", "big file sets"]
    >>> embed(texts, min_count=1).most_similar("cherry")[0][0]
    'plum'
    """
    recipe = EmbedRecipe(locals())
    context = Context.of(n_jobs, progress, memory, scratch)
    if scipy.sparse.issparse(source) or (isinstance(source, np.ndarray) and source.ndim == 2):
        source = Matrix(source)
    is_read = isinstance(source, Corpus | Matrix)
    read_with = getattr(source, "tokenizer", None)
    if is_read and tokenizer is not None and not same_options(tokenizer, read_with):
        raise ValueError(f"tokenizer is for texts, and this {type(source).__name__} is tokenized")
    if isinstance(source, Matrix):
        return recipe.of_counts(source, context)
    if not isinstance(source, Corpus):
        context = replace(context, budget=recipe.planned(context.budget))
        source = Corpus.from_texts(
            source, tokenizer=tokenizer, min_count=min_count, **context.options
        )
    corpus = without_rare_words(source, min_count, context.budget)
    stages = Local(corpus, context)
    return recipe.of_text(stages, corpus._counted, provenance_of_corpus(corpus), context)
