"""Word vectors in one call."""

from collections.abc import Iterable

import numpy as np

from vsm import decomposition
from vsm._types import Json
from vsm.counting import word_word
from vsm.matrix import Matrix
from vsm.text.corpus import Corpus
from vsm.text.tokenizer import _Splitter
from vsm.vectors import Vectors
from vsm.weighting import ppmi

__all__ = ["embed"]


def embed(
    source: Iterable[str] | Corpus | Matrix,
    dim: int = 300,
    *,
    tokenizer: _Splitter | None = None,
    window: int = 10,
    min_count: int = 5,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Vectors:
    """Return dense word vectors."""
    run: Json = {"n_jobs": n_jobs, "progress": progress}
    if isinstance(source, Matrix):
        weights = ppmi(source.prune(min_count), alpha=0.75, **run)
    else:
        if not isinstance(source, Corpus):
            source = Corpus.from_texts(source, tokenizer=tokenizer, min_count=min_count, **run)
        corpus = source._prune(min_count)
        o: Json = {"dtype": np.float32, **run}
        counts = {
            "wide": word_word(
                corpus, window, decay="linear", close_gaps=True, subsample=1e-4, seed=seed, **o
            ),
            "left": word_word(corpus, 2, decay="harmonic", direction="left", **o),
            "right": word_word(corpus, 2, decay="harmonic", direction="right", **o),
        }
        weights = Matrix.hstack({name: ppmi(m, alpha=0.75, **run) for name, m in counts.items()})
    return decomposition.svd(weights, dim + 1, seed=seed, **run).vectors(0.5, drop=1)
