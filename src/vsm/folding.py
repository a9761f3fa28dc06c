"""Vectors for new or rare words, from a few of their contexts.

`vsm.change` shares the first part, which finds where words occur and sums their contexts.
"""

from collections.abc import Iterable

import numpy as np

from vsm import _core
from vsm._native import contexts
from vsm._support import checks, labels, parallel, tuning
from vsm._support.arrays import check_fits, offsets_of
from vsm._support.labels import Labels
from vsm._support.parallel import Context
from vsm._support.types import Array, Floats, Ids, Integers
from vsm.text.corpus import Corpus
from vsm.text.tokenizer import one_token
from vsm.vectors.items import unit
from vsm.vectors.labelled import Vectors

_COMMON = 1e-3  # In a window, words above this relative frequency count for much less.
_MAX_DOCUMENTS = 2**31 - 1
_MAX_WINDOW = 1000
_MAX_WORDS = 30_000  # The map is fitted on this many of the commonest words,
_MAX_OCCURRENCES = 200  # and on this many occurrences of each. More do not improve it.
_BLOCK = 512  # the words of one task
_PENALTIES = np.logspace(-3, 1, 17)  # in units of the mean eigenvalue


def checked_corpus(corpus: object) -> Corpus:
    """Return a Corpus whose documents the kernels can number."""
    corpus = checks.instance("corpus", corpus, Corpus, "; make one with vsm.Corpus.from_texts")
    checks.integer("the number of documents", len(corpus), most=_MAX_DOCUMENTS)
    return corpus


def checked_window(window: object) -> int:
    """Return the greatest distance between a word and its context."""
    return checks.integer("window", window, 1, _MAX_WINDOW)


def window_weights(frequencies: Array) -> Array:
    """Return the weight in a window of words with these relative frequencies."""
    return np.asarray(np.sqrt(_COMMON / (_COMMON + frequencies)), np.float32)


def contexts_of(
    ids: Ids, offsets: Integers, vectors: Array, weights: Array, window: int
) -> contexts.Contexts:
    """Return the kernel that sums contexts. Ctrl-C can stop it in the middle of a word."""
    # An occurrence adds a vector for each word in its window, and about one for each shuffle.
    additions = vectors.shape[1] * (2 * window + 8 * tuning.SPLIT_BYTES)
    interval = tuning.LONGEST_CALL // max(additions, 1) + 1
    return contexts.Contexts(ids, offsets, vectors, weights, window, parallel.checkpoint, interval)


class Occurrences:
    """The positions of some distinct words, each with its document, listed by a counting sort."""

    def __init__(self, ids: Ids, offsets: Integers, counts: Integers, words: Array) -> None:
        """List the ids in `words`. `counts` has the number of tokens of every id."""
        self.bounds, self._offsets = offsets_of(counts[words]), offsets
        self._positions = np.empty(self.bounds[-1] + _core.SLACK, np.int64)
        cursors = np.full(len(counts) + 1, -1, np.int64)
        cursors[1:][words] = self.bounds[:-1]
        for span in parallel.spans(len(ids)):
            _core.list_positions(ids, span.start, span.stop, cursors, self._positions)

    def of(self, place: int) -> tuple[Integers, Ids]:
        """Return the positions and the documents of the word at this place in `words`."""
        positions = self._positions[self.bounds[place] : self.bounds[place + 1]]
        documents = self._offsets.searchsorted(positions, "right") - 1
        return positions, documents.astype(np.int32)


class Folding:
    """Infers a word's vector from a few texts, by the à la carte method (Khodak et al., 2018).

    The average of the vectors around a word is a poor vector for it, because all such averages
    look alike. So a linear map A is fitted that turns the mean context u of each known word into
    its vector v, at length 1:

        A minimises Σ n |A u − v|² + λ |A|²,

    where n is the number of the word's occurrences, up to 200, and λ is chosen by generalised
    cross-validation. A context has three parts: a weighted sum of the vectors in the window, the
    vector of the word on the left, and that of the word on the right.

    Parameters
    ----------
    vectors : Vectors
        Dense vectors from any source.
    corpus : Corpus
        Text that uses the vectors' words, spelled as they are. Its tokenizer also splits the texts
        of `infer`. It need not be the text that the vectors were made from.
    window : int
        The greatest distance between a word and its context, at most 1,000.
    n_jobs : int, optional
        The number of threads; by default, all cores. It never changes the result.
    progress : bool
        Show a progress bar on standard error.

    Examples
    --------
    >>> texts = ["sweet cherry pie", "sweet plum pie", "big data sets", "big file sets"]
    >>> corpus = vsm.Corpus.from_texts(texts)
    >>> vectors = vsm.embed(corpus, min_count=1)
    >>> quince = Folding(vectors, corpus).infer(["Sweet quince pie!"], "quince")
    >>> sorted(word for word, _ in vectors.most_similar(quince, topn=2))
    ['cherry', 'plum']
    """

    def __init__(
        self,
        vectors: Vectors,
        corpus: Corpus,
        *,
        window: int = 5,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self._vectors = checks.instance("vectors", vectors, Vectors)
        corpus, self._window = checked_corpus(corpus), checked_window(window)
        context = Context.of(n_jobs, progress)
        if not isinstance(vectors.values, np.ndarray):
            raise ValueError("Folding needs dense vectors; reduce these with vsm.svd")
        if not corpus.vocabulary._packed:
            raise ValueError(
                "Folding needs words, and this corpus has only ids; give it a vocabulary"
            )
        width = 3 * vectors.values.shape[1]
        shape = 4 * context.threads, width, width
        check_fits("the fit", shape, np.float64, "use fewer dimensions")
        self._tokenizer = corpus.tokenizer
        with parallel.blas_threads(1):
            self._map = self._fit(corpus, context)

    def infer(self, texts: Iterable[str], word: str) -> Array:
        """Return a vector for `word` from its contexts in these texts alone.

        A vector that the word already has is not used. The result is as long as a typical vector,
        and can be passed to `Vectors.most_similar`.

        Parameters
        ----------
        texts : iterable of str
            Texts that use the word; others are ignored. They are lists of tokens if the corpus
            was made from tokens.
        word : str
            A token of these texts, or else a word that is tokenized as they are.

        Examples
        --------
        >>> corpus = vsm.Corpus.from_texts(["sweet cherry pie", "big data sets"])
        >>> Folding(vsm.embed(corpus, 2, min_count=1), corpus).infer(["big x sets"], "x").shape
        (2,)
        """
        word = checks.instance("word", word, str)
        if self._tokenizer is None:
            corpus = Corpus.from_tokens(texts)
        else:
            corpus = Corpus.from_texts(texts, tokenizer=self._tokenizer)
        word = one_token(word, self._tokenizer, corpus.vocabulary)
        if word not in corpus.vocabulary:
            raise ValueError(f"the word {word!r} is in none of the texts")
        words = np.array([corpus.vocabulary.index(word)])
        occurrences = Occurrences(corpus.ids, corpus.offsets, corpus.counts, words)
        table, weights = self._table(corpus.vocabulary)
        contexts = contexts_of(corpus.ids, corpus.offsets, table, weights, self._window)
        mean = np.empty(len(self._map))
        contexts.mean(*occurrences.of(0), mean)
        if not mean.any():
            raise ValueError(f"no word within {self._window} tokens of {word!r} has a vector")
        vector = unit(np.einsum("i,ij->j", mean, self._map)[None])[0] * self._length
        return np.asarray(vector, self._vectors.values.dtype)

    def __repr__(self) -> str:
        dim = self._map.shape[1]
        return f"<Folding: {dim:,} dimensions, window {self._window}, fitted on {self._n:,} words>"

    def _table(self, words: Labels) -> tuple[Array, Array]:
        """Return these words' unit vectors, or zeros if they have none, and their weights."""
        rows, ids = labels.find(self._vectors.labels, words), labels.find(self._words, words)
        table = np.zeros((len(words), self._vectors.values.shape[1]), np.float32)
        known = np.flatnonzero(rows >= 0)
        for part in parallel.spans(len(known), _BLOCK):
            table[known[part]] = unit(self._vectors.values[rows[known[part]]])
        # A word that the corpus lacks counts as its rarest. The map has seen no larger weight.
        frequencies = np.where(ids >= 0, self._frequencies[ids], self._least)
        return table, window_weights(frequencies)

    def _fit(self, corpus: Corpus, context: Context) -> Floats:
        rows = labels.find(self._vectors.labels, corpus.vocabulary)
        shared = np.flatnonzero((rows >= 0) & (corpus.counts > 0))
        if not len(shared):
            raise ValueError(
                f"no word of the corpus has a vector: the corpus has {corpus.vocabulary[:3]}, "
                f"and the vectors have {self._vectors.labels[:3]}"
            )
        # Only these words' frequencies are used, so a pickle holds no others.
        self._words = Labels(corpus.vocabulary._take(shared))
        self._frequencies = corpus.counts[shared] / len(corpus.ids)
        self._least = self._frequencies.min()
        # The shared words are renumbered from the commonest, and all others become -1.
        shared = shared[np.argsort(-corpus.counts[shared], kind="stable")]
        new_ids = np.full(len(rows) + 1, -1, np.int32)
        new_ids[shared] = np.arange(len(shared))
        ids, self._n = new_ids[corpus.ids], min(len(shared), _MAX_WORDS)
        table, weights = self._table(corpus.vocabulary._take(shared))
        contexts = contexts_of(ids, corpus.offsets, table, weights, self._window)
        occurrences = Occurrences(ids, corpus.offsets, corpus.counts[shared], np.arange(self._n))
        sample = self._vectors.values[rows[shared[: self._n : self._n // _BLOCK + 1]]]
        self._length = float(np.median((sample * unit(sample)).sum(axis=1)))

        def products(words: slice) -> tuple[Floats, Floats, float]:
            x, y = np.empty((len(table[words]), 3 * table.shape[1])), table[words].astype(float)
            for i, word in enumerate(range(words.start, words.stop)):
                positions, documents = occurrences.of(word)
                n = min(len(positions), _MAX_OCCURRENCES)
                spread = np.arange(n) * len(positions) // n
                contexts.mean(positions[spread], documents[spread], x[i])
                x[i] *= np.sqrt(n)
                y[i] *= np.sqrt(n)
            return x.T @ x, x.T @ y, float(np.square(y).sum())

        parts = context.map(products, parallel.spans(self._n, _BLOCK), "fitting")
        xx, xy, yy = next(parts)
        for more in parts:
            xx, xy, yy = xx + more[0], xy + more[1], yy + more[2]
        if not xy.any():
            raise ValueError(
                f"no two words with vectors are within {self._window} tokens of each other in a "
                "document, so there is nothing to fit"
            )
        return _ridge(xx, xy, yy, self._n)


def _ridge(xx: Floats, xy: Floats, yy: float, n: int) -> Floats:
    """Solve a ridge regression of n rows from XᵀX, XᵀY and |Y|².

    The penalty minimises the generalised cross-validation error, |Y − Ŷ|² / (n − tr H)², where H
    is the matrix that turns Y into the fitted values Ŷ.
    """
    values, basis = np.linalg.eigh(xx)
    projected = basis.T @ xy
    squares = np.square(projected).sum(axis=1)
    penalised = values + values.mean() * _PENALTIES[:, None]
    residuals = yy - (squares * (2 * penalised - values) / penalised**2).sum(axis=1)
    errors = residuals / (n - (values / penalised).sum(axis=1)) ** 2
    return np.asarray(basis @ (projected / penalised[errors.argmin(), :, None]))
