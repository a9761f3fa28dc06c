"""The estimators that turn texts into counts or weights, as scikit-learn's do."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise, repeat
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer as TheirCountVectorizer
from sklearn.feature_extraction.text import HashingVectorizer as TheirHashingVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer as TheirTfidfVectorizer

from vsm._native import intern
from vsm._support import labels
from vsm._support.labels import Labels
from vsm._support.parallel import Context, lazy
from vsm._support.types import Array, Ids, Sparse
from vsm.sklearn import host, terms
from vsm.sklearn.transformers import TfidfTransformer, weigh
from vsm.weighting import document_frequencies

# A subclass that replaces one of these may rely on every detail of how scikit-learn calls it.
_FIT_HOOKS = "_count_vocab", "_limit_features", "_sort_features"
_HASHED_DTYPES = np.float64, np.float32, np.int64, np.int32


class CountVectorizer(host.DropIn, TheirCountVectorizer):  # type: ignore[misc]
    """scikit-learn's CountVectorizer, with the same parameters and results, on all cores.

    Cell (d, t) is how often term t occurs in document d. ``vocabulary_`` is a real dict, which is
    built when it is first used.

    Examples
    --------
    >>> vectorizer = CountVectorizer(ngram_range=(1, 2))
    >>> vectorizer.fit_transform(["Cherry pie, pie"]).toarray().tolist()
    [[1, 1, 2, 1]]
    >>> vectorizer.vocabulary_
    {'cherry': 0, 'cherry pie': 1, 'pie': 2, 'pie pie': 3}
    """

    # The learned terms. Once `vocabulary_` exists it takes precedence, because users may change it.
    _terms: Labels

    @lazy
    def vocabulary_(self) -> dict[Any, int]:
        """The column of each term."""
        if "_terms" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute 'vocabulary_'")
        return self._learned()

    def _learned(self) -> dict[Any, int]:
        return dict(zip(self._names(), range(len(self._terms)), strict=True))

    def _names(self) -> list[str]:
        return intern.unpack(*self._terms._packed or intern.pack([]))

    def __getstate__(self) -> dict[str, Any]:
        # Reading `vocabulary_` must not change the pickle, or caches that use its hash would miss.
        state = super().__getstate__()
        if "_terms" in state and "vocabulary_" in state:
            del state["vocabulary_" if state["vocabulary_"] == self._learned() else "_terms"]
        return state

    def fit_transform(self, raw_documents: Iterable[Any], y: Any = None) -> Sparse:
        """Learn the vocabulary, and return the counts, with a row for each document."""
        with self._refitting():
            if self._has_hooks(_FIT_HOOKS):
                return TheirCountVectorizer.fit_transform(self, raw_documents)
            host.check_parameters(super().fit_transform)
            return (self._count if self.fixed_vocabulary_ else self._learn)(raw_documents)

    def transform(self, raw_documents: Iterable[Any]) -> Sparse:
        """Return the counts of the known terms, with a row for each document."""
        if self._has_hooks(_FIT_HOOKS[:1]):
            return TheirCountVectorizer.transform(self, raw_documents)
        return self._count(raw_documents)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the term of each column."""
        if "_terms" not in vars(self) or "vocabulary_" in vars(self):
            return np.asarray(super().get_feature_names_out(input_features))
        return np.array(self._names(), object)

    @contextmanager
    def _refitting(self) -> Iterator[None]:
        """Forget the learned terms, but bring back all that was fitted if the block raises."""
        before = dict(vars(self))
        self.__dict__.pop("_terms", None)
        try:
            yield
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _has_hooks(self, names: tuple[str, ...]) -> bool:
        if name := host.overridden(self, names):
            host.log_python(self, f"its own {name}")
        return name is not None

    def _learn(self, documents: Iterable[Any]) -> Sparse:
        """Learn the vocabulary, and return the counts."""
        counts, spell = terms.learn(terms.read(self, documents), self._count_type())
        if not counts.shape[1]:
            raise ValueError("empty vocabulary; perhaps the documents only contain stop words")
        if self.binary:
            counts.data.fill(1)
        kept = self._kept(counts)
        learned = spell(kept)
        del spell  # It holds every term, kept or not.
        self.__dict__.pop("vocabulary_", None)
        if isinstance(learned, list):
            self.vocabulary_ = dict(zip(learned, range(len(kept)), strict=True))
        else:
            self._terms = labels.from_packed(learned)
        return counts[:, kept] if len(kept) < counts.shape[1] else counts

    def _kept(self, counts: Sparse) -> Array:
        """Return the columns that min_df, max_df and max_features leave."""
        n_documents, width = counts.shape
        low, high = (
            float(x if isinstance(x, Integral) else x * n_documents)
            for x in (self.min_df, self.max_df)
        )
        if high < low:
            raise ValueError("max_df corresponds to < documents than min_df")
        kept = np.arange(width)
        if low > 1 or high < n_documents:
            df = document_frequencies(counts.indices, width, Context.of())
            kept = np.flatnonzero((df >= low) & (df <= high))
        if self.max_features is not None and len(kept) > self.max_features:
            totals = np.asarray(counts.sum(axis=0)).ravel()
            # scikit-learn breaks ties as NumPy's default sort does, so the same sort is used here.
            kept = np.sort(kept[(-totals[kept]).argsort()[: self.max_features]])
        if not len(kept):
            raise ValueError(
                "After pruning, no terms remain. Try a lower min_df or a higher max_df."
            )
        return kept

    def _count(self, documents: Iterable[Any]) -> Sparse:
        """Return the counts of the known terms."""
        if not vars(self).get("vocabulary_", "_terms" in vars(self)):
            # This takes the `vocabulary` parameter, or raises if there is none.
            host.check_parameters(partial(TheirCountVectorizer.transform, self))
        width = len(vars(self).get("vocabulary_") or self._terms)
        counts = terms.count(terms.read(self, documents), self._columns, width, self._count_type())
        if self.binary:
            counts.data.fill(1)
        return counts

    def _columns(self, spellings: terms.Spellings) -> Ids:
        """Return the column of each term, or -1."""
        if "vocabulary_" not in vars(self):
            with suppress(TypeError):  # A term that is not a string needs the dict below.
                packed = intern.pack(spellings) if isinstance(spellings, list) else spellings
                return self._terms._table.look_up(*packed)
        vocabulary = self.vocabulary_
        listed = spellings if isinstance(spellings, list) else intern.unpack(*spellings)
        found = list(map(vocabulary.get, listed, repeat(-1)))
        if found and not -1 <= min(found) <= max(found) < len(vocabulary):
            raise ValueError("vocabulary_ must give its terms the columns 0, 1, 2 and so on")
        return np.array(found, np.int32)

    def _count_type(self) -> Any:
        return np.intc if self.dtype is None else self.dtype


class TfidfVectorizer(CountVectorizer, TheirTfidfVectorizer):  # type: ignore[misc]
    """scikit-learn's TfidfVectorizer, with the same parameters and results, on all cores.

    It is `CountVectorizer` followed by `TfidfTransformer`. By default a weight is
    count × (ln((1 + N) / (1 + df)) + 1), and each document is scaled to length 1.

    Examples
    --------
    >>> TfidfVectorizer().fit_transform(["cherry pie", "plum pie"]).toarray().round(2).tolist()
    [[0.81, 0.58, 0.0], [0.0, 0.58, 0.81]]
    """

    _tfidf: TfidfTransformer

    def _fit_counts(self, raw_documents: Iterable[Any]) -> Sparse:
        with self._refitting():
            counts = super().fit_transform(raw_documents)
            names = "norm", "use_idf", "smooth_idf", "sublinear_tf"
            self._tfidf = TfidfTransformer(**{name: getattr(self, name) for name in names})
            if host.overridden(self, _FIT_HOOKS):  # Their counts have not been checked.
                self._tfidf.fit(counts)
            else:
                self._tfidf._fit_checked(counts)
        return counts

    def fit(self, raw_documents: Iterable[Any], y: Any = None) -> "TfidfVectorizer":
        """Learn the vocabulary and the idf."""
        self._fit_counts(raw_documents)
        return self

    def fit_transform(self, raw_documents: Iterable[Any], y: Any = None) -> Sparse:
        """Learn the vocabulary and the idf, and return the weights."""
        return self._weights(self._fit_counts(raw_documents))

    def transform(self, raw_documents: Iterable[Any]) -> Sparse:
        """Return the weights of the known terms, with a row for each document."""
        if "_tfidf" not in vars(self):
            raise NotFittedError("The TF-IDF vectorizer is not fitted")
        return self._weights(super().transform(raw_documents))

    def _weights(self, counts: Sparse) -> Sparse:
        is_checked = type(self._tfidf) is TfidfTransformer and not host.overridden(self, _FIT_HOOKS)
        if is_checked and self._tfidf._try_to_weigh(counts):
            return counts
        return self._tfidf.transform(counts, copy=False)


class HashingVectorizer(host.DropIn, TheirHashingVectorizer, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """scikit-learn's HashingVectorizer, with the same parameters and results, on all cores.

    With h the signed 32-bit MurmurHash3 of a term's UTF-8, the term adds the sign of h to column
    ``abs(h) % n_features``. By default each row is then scaled to length 1. Nothing is kept between
    calls, so a stream of any length can be transformed batch by batch.

    Examples
    --------
    >>> HashingVectorizer(n_features=4, norm=None).transform(["pie, pie"]).toarray().tolist()
    [[0.0, 0.0, -2.0, 0.0]]
    """

    def transform(self, X: Iterable[Any]) -> Sparse:
        """Return the hashed counts, with a row for each document."""
        if cause := self._unusual_setting():
            host.log_python(self, cause)
            return super().transform(X)
        self._validate_ngram_range()
        found = terms.read(self, X, hashed=True)
        scaled = self.norm is not None and np.dtype(self.dtype).kind != "f"
        dtype, width = np.float64 if scaled else self.dtype, int(self.n_features)
        if isinstance(found, terms.Listed) and set(map(type, found.terms)) != {str}:
            # scikit-learn also hashes bytes, and has its errors for other objects and for no input.
            rows = (found.terms[start:stop] for start, stop in pairwise(found.offsets))
            counts = self._get_hasher().transform(rows).astype(dtype)
        else:
            counts = terms.count_hashed(found, width, dtype, bool(self.alternate_sign))
        if self.binary:
            counts.data.fill(1)
        if self.norm is not None:
            weigh(counts, None, False, self.norm)
        return counts

    def _unusual_setting(self) -> str | None:
        """Name a setting whose result, or error, only scikit-learn's own code can give."""
        if not isinstance(self.n_features, (int, np.integer)) or not 0 < self.n_features < 2**31:
            return f"n_features={self.n_features!r}"
        if np.dtype(self.dtype) not in _HASHED_DTYPES:
            return f"dtype={self.dtype!r}"
        if self.norm not in ("l2", "l1", None):
            return f"norm={self.norm!r}"
        return "its own _get_hasher" if host.overridden(self, ("_get_hasher",)) else None
