"""The classes of the rank_bm25 package, on an inverted index.

rank_bm25 looks each query word up in every document. These classes visit only the documents that
have it. The formulas keep rank_bm25's order of operations, so that scores round in the same way and
the same documents tie. In them, N is the number of documents, df the number that have a word, tf
the word's count in a document, and norm = 1 - b + b × the document's length / avgdl.

Each class takes `corpus`, an iterable of documents, and `tokenizer`, a function from a document to
its tokens. Without one, the documents are sequences of tokens. A token is anything hashable.

Examples
--------
>>> texts = ["cherry pie", "plum pie", "big data"]
>>> model = BM25Okapi(texts, tokenizer=str.split)
>>> model.get_scores(["plum"]).round(3).tolist(), model.get_top_n(["plum"], texts, n=1)
([0.0, 0.511, 0.0], ['plum pie'])
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import InitVar, dataclass
from itertools import count, islice
from typing import Any

import numpy as np
from scipy.special import xlogy  # xlogy(1, x) rounds as math.log(x) does, and np.log(x) may not

from vsm._native import intern
from vsm._support import parallel, sparse
from vsm.counting import count_documents
from vsm.text.scanning import number_tokens, unpack_tokens


@dataclass(eq=False, repr=False)
class _BM25:
    """BM25 itself. Each variant replaces `_idf_of`, `_weight` or both."""

    corpus: InitVar[Iterable[Any]]
    tokenizer: Callable[[Any], Iterable[Any]] | None = None
    k1: float = 1.5
    b: float = 0.75

    def __post_init__(self, corpus: Iterable[Any]) -> None:
        documents = map(self.tokenizer, corpus) if self.tokenizer else corpus
        self._ids, offsets, self._table = number_tokens(documents, others := dict[Any, bytes]())
        self._lengths = np.diff(offsets)
        self.doc_len: list[int] = self._lengths.tolist()
        self.corpus_size, self.avgdl = len(self.doc_len), len(self._ids) / len(self.doc_len)

        if others:  # A dict then decides which words are equal, as "a" and np.str_("a") are.
            words = unpack_tokens(self._table.packed(), others)
            self._word_ids = dict(zip(dict.fromkeys(words), count()))
            self._ids = np.array([self._word_ids[word] for word in words], np.int32)[self._ids]

        # Count each document's words, and transpose the counts to list each word's documents.
        n_words, context = int(self._ids.max(initial=-1)) + 1, parallel.Context.of()
        lines = count_documents(self._ids, offsets, None, n_words, context)
        counts = sparse.join(lines, (n_words, self.corpus_size), "csc", np.uint32, len(self._ids))
        self._postings = sparse.in_layout(counts, "csr", context)
        self._cache: dict[int, Any] = {}  # for a word's id, some settings and its weights for them

        self._idfs = self._idf_of(dfs := np.diff(self._postings.indptr))
        if type(self)._calc_idf is not _BM25._calc_idf:  # Only an override needs these slow dicts.
            self.idf = {}
            self._calc_idf(dict(zip(self._word_ids, dfs.tolist(), strict=True)))

    @parallel.lazy
    def _word_ids(self) -> dict[Any, int]:
        """Each word's id. Queries use the table until something else needs this dict."""
        return dict(zip(intern.unpack(*self._table.packed()), count()))

    @parallel.lazy
    def idf(self) -> dict[Any, float]:
        """Each word's idf, in order of first appearance. Changing it changes the scores."""
        return dict(zip(self._word_ids, self._idfs.tolist(), strict=True))

    @parallel.lazy
    def doc_freqs(self) -> list[dict[Any, int]]:
        """The counts of each document's words. Changing them does not change the scores."""
        tokens = map(list(self._word_ids).__getitem__, self._ids.data)
        return [dict(Counter(islice(tokens, length))) for length in self._lengths]

    def get_scores(self, query: Iterable[Any]) -> np.ndarray:
        """Return a float64 array with each document's sum of weights for the query's tokens."""
        scores, state = np.zeros(len(self._lengths)), vars(self)
        for word in query:
            use_table = type(word) is str and "_word_ids" not in state
            i = self._table.find(word) if use_table else self._word_ids.get(word, -1)
            idf = (self.idf.get(word) or 0) if "idf" in state else self._idfs[i] if i >= 0 else 0
            cells = slice(*self._postings.indptr[i : i + 2]) if i >= 0 else slice(0)
            documents, tf = self._postings.indices[cells], self._postings.data[cells]
            settings = idf, self.k1, self.b, self.avgdl, getattr(self, "delta", None)
            if (cached := self._cache.get(i)) is None or cached[0] != settings:
                norm = 1 - self.b + self.b * self._lengths.take(documents) / self.avgdl
                cached = self._cache[i] = settings, self._weight(idf, tf.astype(float), norm)
            if isinstance(self, BM25Plus):  # The documents that lack the word gain something too.
                scores, before = scores + idf * self.delta, scores[documents]
                scores[documents] = before
            np.add.at(scores, documents, cached[1])
        return scores

    def get_batch_scores(self, query: Iterable[Any], doc_ids: Iterable[int]) -> Any:
        """Return a list of the scores of the documents at these positions."""
        return _BM25.get_scores(self, query)[list(doc_ids)].tolist()

    def get_top_n(self, query: Iterable[Any], documents: Any, n: int = 5) -> list[Any]:
        """Return the n best of `documents`, which has an item for each document of the corpus."""
        assert len(documents) == len(self._lengths), "documents must be as many as the corpus has"
        # Only the same full sort puts tied documents in rank_bm25's order.
        return [documents[i] for i in np.argsort(self.get_scores(query))[::-1][:n]]

    def _calc_idf(self, nd: dict[Any, int]) -> None:
        """Fill `idf` from each word's df. Subclasses of rank_bm25's classes override this."""
        self.idf.update(zip(nd, self._idf_of(np.array([*nd.values()])).tolist(), strict=True))

    def _idf_of(self, df: Any) -> Any:
        return xlogy(1, self.corpus_size + 1) - xlogy(1, df + 0.5)

    def _weight(self, idf: float, tf: Any, norm: Any) -> Any:
        return idf * (tf * (self.k1 + 1) / (tf + self.k1 * norm))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_word_ids": self._word_ids, "_table": None, "_cache": {}}


@dataclass(eq=False, repr=False)
class BM25Okapi(_BM25):
    """A word weighs idf × tf × (k1 + 1) / (tf + k1 × norm).

    idf = ln((N - df + 0.5) / (df + 0.5)), and `average_idf` is its mean over the words. Where it is
    negative, it is replaced by `epsilon` × `average_idf`, which may be negative too.
    """

    epsilon: float = 0.25

    def _idf_of(self, df: Any) -> Any:
        idf = xlogy(1, self.corpus_size - df + 0.5) - xlogy(1, df + 0.5)
        self.average_idf = float(np.r_[0, idf].cumsum()[-1]) / len(idf)  # `sum` rounds differently
        return np.where(idf < 0, self.epsilon * self.average_idf, idf)


@dataclass(eq=False, repr=False)
class BM25L(_BM25):
    """A word weighs idf × tf × (k1 + 1) × (c + delta) / (k1 + c + delta), with c = tf / norm.

    idf = ln((N + 1) / (df + 0.5)). The factor tf is rank_bm25's own: BM25L usually has none.
    """

    delta: float = 0.5

    def _weight(self, idf: float, tf: Any, norm: Any) -> Any:
        c = tf / norm
        return idf * tf * (self.k1 + 1) * (c + self.delta) / (self.k1 + c + self.delta)


@dataclass(eq=False, repr=False)
class BM25Plus(_BM25):
    """A word weighs idf × (delta + tf × (k1 + 1) / (tf + k1 × norm)), even where tf is 0.

    idf = ln((N + 1) / df).
    """

    delta: float = 1

    def _idf_of(self, df: Any) -> Any:
        return xlogy(1, (self.corpus_size + 1) / df)

    def _weight(self, idf: float, tf: Any, norm: Any) -> Any:
        return idf * (self.delta + tf * (self.k1 + 1) / (tf + self.k1 * norm))
