"""EmbeddingVectorizer."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from vsm._base.types import Array, Splitter
from vsm._runtime.context import Context
from vsm.counting.matrices import term_document
from vsm.embedding.words import embed
from vsm.matrix.labelled import Matrix
from vsm.similarity import unit as _rows
from vsm.sklearn._host import Estimator
from vsm.text.corpus import Corpus, encoded
from vsm.text.tokenizer import as_recorded
from vsm.weighting.documents import tfidf
from vsm.weighting.statistics import Statistics


class EmbeddingVectorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Fit word vectors on texts with `vsm.embed`, and give one dense float32 row for each text.

    A row is Σ count × (ln((1 + N) / (1 + df)) + 1) × the word's unit vector, scaled to length 1.
    A text with no known word gets zeros.

    Parameters
    ----------
    dim, tokenizer, window, min_count
        As in `vsm.embed`. A small vocabulary gives fewer dimensions.
    random_state : int, RandomState or None
        Sets the seed.

    Attributes
    ----------
    vectors_ : vsm.Vectors
        The words' vectors.
    statistics_ : vsm.Statistics
        N and df.

    Examples
    --------
    >>> texts = ["sweet cherry pie", "sweet plum pie", "big data sets"]
    >>> EmbeddingVectorizer(2, min_count=1).fit_transform(texts).shape
    (3, 2)
    """

    def __init__(
        self,
        dim: int = 300,
        *,
        tokenizer: Splitter | None = None,
        window: int = 10,
        min_count: int = 5,
        random_state: Any = 0,
    ) -> None:
        self.dim, self.tokenizer, self.window = dim, tokenizer, window
        self.min_count, self.random_state = min_count, random_state

    def fit(self, X: Iterable[str], y: Any = None) -> "EmbeddingVectorizer":
        """Learn the word vectors."""
        self._fit(X)
        return self

    def fit_transform(self, X: Iterable[str], y: Any = None) -> Array:
        """Learn the word vectors, and return the rows of the same texts, which are read once."""
        return self._average(self._fit(X))

    def transform(self, X: Iterable[str]) -> Array:
        """Return a row for each text."""
        check_is_fitted(self)
        # An estimator from an old pickle keeps the word rules that it was fitted with.
        tokenizer = as_recorded(self.tokenizer, self.vectors_._provenance.tokenizer)
        corpus = encoded(X, tokenizer, self.vectors_.labels, Context.of())
        return self._average(term_document(corpus, dtype=np.float32))

    def _fit(self, texts: Iterable[str]) -> Matrix:
        least = self.min_count
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        corpus = Corpus.from_texts(texts, tokenizer=self.tokenizer, min_count=least)
        self.vectors_ = embed(corpus, self.dim, window=self.window, min_count=least, seed=seed)
        self._directions = _rows.unit(self.vectors_.values).astype(np.float32)
        self._n_features_out = self._directions.shape[1]
        counts = term_document(corpus, dtype=np.float32)
        self.statistics_ = Statistics.of(counts)
        return counts

    def _average(self, counts: Matrix) -> Array:
        weights = tfidf(counts, "sklearn", statistics=self.statistics_)
        rows: Array = _rows.unit(weights.T.values @ self._directions).astype(np.float32)
        return rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
