"""CountVectorizer and TfidfVectorizer."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer as TheirCountVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer as TheirTfidfVectorizer

from vsm import _core, _labels
from vsm._base.types import Array, Ids, Packed, Sparse
from vsm._labels import Labels
from vsm._native import intern
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.counting import documents as _documents
from vsm.sklearn import _analysis, _host
from vsm.sklearn._transformers import TfidfTransformer
from vsm.text.ngrams import Terms
from vsm.weighting.counts import document_frequencies

_SHORT_TEXT = 2000  # characters, below which setting up the kernels takes longer than Python does


class CountVectorizer(TheirCountVectorizer):  # type: ignore[misc]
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

    _terms: Labels  # what was learned. Once `vocabulary_` exists that rules: users may change it.

    @cached_property
    def vocabulary_(self) -> dict[Any, int]:
        """The column of each term."""
        packed = _labels.packed(self._terms) if "_terms" in vars(self) else None
        if packed is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute 'vocabulary_'")
        return dict(zip(intern.unpack(*packed), range(len(self._terms)), strict=True))

    def fit_transform(self, raw_documents: Iterable[Any], y: Any = None) -> Sparse:
        """Learn the vocabulary, and return the counts, with a row for each document."""
        _refuse_one_string(raw_documents)
        self.__dict__.pop("_terms", None)
        _host.check_parameters(super().fit_transform)
        if self.fixed_vocabulary_:
            return self._count_known(raw_documents)
        context = _host.context()
        found = _analysis.terms(self, raw_documents, context)
        if not found.n_terms:
            raise ValueError("empty vocabulary; perhaps the documents only contain stop words")
        found = found if _analysis.is_native(self) else _analysis.alphabetical(found)
        counts, spell = self._count(found, found.n_terms, context), found.spell
        del found
        kept = self._kept(counts, context)
        terms = spell(kept)
        del spell
        self.__dict__.pop("vocabulary_", None)
        if isinstance(terms, list):
            self.vocabulary_ = {term: column for column, term in enumerate(terms)}
        else:
            self._terms = _labels.from_packed(terms)
        return counts if len(kept) == counts.shape[1] else counts[:, kept]

    def _kept(self, counts: Sparse, context: Context) -> Array:
        """Return the columns that min_df, max_df and max_features leave."""
        n_documents, n_terms = counts.shape
        low, high = (
            float(x if isinstance(x, Integral) else x * n_documents)
            for x in (self.min_df, self.max_df)
        )
        if high < low:
            raise ValueError("max_df corresponds to < documents than min_df")
        kept = np.arange(n_terms)
        if low > 1 or high < n_documents:
            df = document_frequencies(counts.indices, n_terms, context)
            kept = np.flatnonzero((df >= low) & (df <= high))
        if self.max_features is not None and len(kept) > self.max_features:
            totals = np.asarray(counts.sum(axis=0)).ravel()
            # Ties fall as NumPy's default, unstable sort leaves them. They do in scikit-learn.
            kept = np.sort(kept[(-totals[kept]).argsort()[: self.max_features]])
        if not len(kept):
            raise ValueError(
                "After pruning, no terms remain. Try a lower min_df or a higher max_df."
            )
        return kept

    def transform(self, raw_documents: Iterable[Any]) -> Sparse:
        """Return the counts of the known terms, with a row for each document."""
        _refuse_one_string(raw_documents)
        if "_terms" not in vars(self) and not vars(self).get("vocabulary_"):
            _host.check_parameters(super().transform)  # takes in a given vocabulary, or raises
        return self._count_known(raw_documents)

    def _count_known(self, documents: Iterable[Any]) -> Sparse:
        width = len(vars(self).get("vocabulary_") or self._terms)
        if type(documents) is list and len(documents) == 1:
            (text,) = documents
            if type(text) is str and len(text) < _SHORT_TEXT and self.input == "content":
                return self._count_one(text, width)
        context = _host.context()
        found = _analysis.terms(self, documents, context)
        columns = self._columns(found.spell(np.arange(found.n_terms)))
        if len(columns) and not -1 <= columns.min() <= columns.max() < width:
            raise ValueError("vocabulary_ must give its terms the columns 0, 1, 2 and so on")
        context.run(
            lambda span: _core.renumber(found.ids[span], columns), parallel.spans(len(found.ids))
        )
        return self._count(found, width, context)

    def _columns(self, terms: Packed | list[Any]) -> Ids:
        """Return the column of each term, or -1."""
        if "vocabulary_" not in vars(self):
            packed = intern.pack(terms) if isinstance(terms, list) else terms
            return _labels.look_up(self._terms, packed)
        listed, get = (
            terms if isinstance(terms, list) else intern.unpack(*terms),
            self.vocabulary_.get,
        )
        return np.array([get(term, -1) for term in listed], np.int32)

    def _count_one(self, text: str, width: int) -> Sparse:
        counts = Counter(self._columns(list(self.build_analyzer()(text))).tolist())
        counts.pop(-1, None)
        columns = sorted(counts)
        if columns and not 0 <= columns[0] <= columns[-1] < width:
            raise ValueError("vocabulary_ must give its terms the columns 0, 1, 2 and so on")
        values = np.array([1 if self.binary else counts[column] for column in columns], np.intc)
        indices, indptr = np.array(columns, np.int32), np.array([0, len(columns)], np.int32)
        return _host.one_row(values.astype(self._count_type()), indices, indptr, width)

    def _count(self, found: Terms, width: int, context: Context) -> Sparse:
        words, dtype = found.words_in_documents, self._count_type()
        blocks = _documents.count(found.ids, found.offsets, width, context)
        shape, most = (len(found.offsets) - 1, width), len(found.ids)
        if words is not None:
            terms = _sparse.join(blocks, shape, "csr", np.int32, most)
            rows = parallel.ranges(words.indptr, max(tuning.GRAIN // 8, width // 8))
            blocks = context.map(lambda part: _sparse.Block.of(words[part] @ terms), rows)
            shape, most = (words.shape[0], width), words.shape[0] * width
        counts = _host.csr_class()(_sparse.concatenate(blocks, width, dtype, most), shape)
        if self.binary:
            counts.data.fill(1)
        return counts

    def _count_type(self) -> Any:
        return np.intc if self.dtype is None else self.dtype

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the term of each column."""
        packed = _labels.packed(self._terms) if "_terms" in vars(self) else None
        if packed is None or "vocabulary_" in vars(self):
            return np.asarray(super().get_feature_names_out(input_features))
        return np.array(intern.unpack(*packed), object)


class TfidfVectorizer(CountVectorizer, TheirTfidfVectorizer):  # type: ignore[misc]
    """scikit-learn's TfidfVectorizer, with the same parameters and results, on all cores.

    It is `CountVectorizer` and then `TfidfTransformer`: by default count × (ln((1 + N) / (1 + df))
    + 1), with each document scaled to length 1.

    Examples
    --------
    >>> TfidfVectorizer().fit_transform(["cherry pie", "plum pie"]).toarray().round(2).tolist()
    [[0.81, 0.58, 0.0], [0.0, 0.58, 0.81]]
    """

    _tfidf: TfidfTransformer

    def _new_transformer(self) -> TfidfTransformer:
        names = "norm", "use_idf", "smooth_idf", "sublinear_tf"
        return TfidfTransformer(**{name: getattr(self, name) for name in names})

    @property
    def idf_(self) -> Array:
        """The inverse document frequency of each term."""
        if "_tfidf" not in vars(self):
            raise NotFittedError(f"{type(self).__name__} is not fitted yet. Call 'fit' first.")
        idf: Array = self._tfidf.idf_
        return idf

    @idf_.setter
    def idf_(self, value: Array) -> None:
        transformer = vars(self).get("_tfidf") or self._new_transformer()
        TheirTfidfVectorizer.idf_.fset(self, value)  # which checks it
        self._tfidf, transformer.idf_ = transformer, value

    def _fit_counts(self, raw_documents: Iterable[Any]) -> Sparse:
        counts = super().fit_transform(raw_documents)
        self._tfidf = self._new_transformer()._fit_checked(counts)
        return counts

    def fit(self, raw_documents: Iterable[Any], y: Any = None) -> "TfidfVectorizer":
        """Learn the vocabulary and the idf."""
        self._fit_counts(raw_documents)
        return self

    def fit_transform(self, raw_documents: Iterable[Any], y: Any = None) -> Sparse:
        """Learn the vocabulary and the idf, and return the weights."""
        counts = self._fit_counts(raw_documents)
        return self._tfidf._transform_checked(counts)

    def transform(self, raw_documents: Iterable[Any]) -> Sparse:
        """Return the weights of the known terms, with a row for each document."""
        if not isinstance(vars(self).get("_tfidf"), TfidfTransformer):
            raise NotFittedError("The TF-IDF vectorizer is not fitted")
        return self._tfidf._transform_checked(super().transform(raw_documents))


def _refuse_one_string(documents: object) -> None:
    if isinstance(documents, str):
        raise ValueError("Iterable over raw text documents expected, string object received.")
