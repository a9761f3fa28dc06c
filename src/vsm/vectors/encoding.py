"""A vector for any text, from the vectors of words. `Vectors.encode` gives the formula."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse

from vsm._native import intern
from vsm._support import labels, parallel, sparse
from vsm._support.labels import Labels
from vsm._support.parallel import Context, lazy
from vsm._support.types import Array, Floats, Sparse
from vsm.counting import count_documents
from vsm.text.parts import Part, sorted_words
from vsm.vectors.items import in_columns, unit
from vsm.vectors.spelling import Spellings

_COMMON = 3e-4  # A word with this relative frequency has half the weight of a rare one.
_FITTED_WORDS = 20_000  # The mean and the covariance are those of this many of the commonest words,
_PRIOR_WORDS = 100  # and of this many imagined ones in all directions, for a small vocabulary.
_SPELLED_WORDS = 200_000  # An unknown word is compared with this many of the commonest words.
_LEAST_LIKENESS = 0.4  # Most random strings are less like any word, and most misspellings more.
_SHARPNESS = 12  # the power of a spelling's cosine, which lets a close match outweigh the others
_ROWS_AT_ONCE = 1 << 12


class Encoder:
    """What `Vectors.encode` needs to know about some dense vectors of words."""

    def __init__(self, values: Array, words: Labels) -> None:
        self._values, self._words, known = values, words, labels.counts_of(words)
        # Other programs' files list the words by frequency, which then follows Zipf's law.
        counts = 1 / np.arange(1, len(words) + 1) if known is None else np.maximum(known, 1.0)
        self._frequencies: Floats = counts / counts.sum()
        self._commonest = np.argsort(-counts, kind="stable")

        fitted = self._commonest[:_FITTED_WORDS]
        rows, shares = unit(values[fitted]), self._frequencies[fitted]
        shares = shares * _weights(shares)
        prior = _PRIOR_WORDS / (_PRIOR_WORDS + len(fitted))
        shares *= (1 - prior) / shares.sum()
        self._mean = shares @ rows
        rows -= self._mean
        variances, axes = np.linalg.eigh(rows.T * shares @ rows)
        self._whitening = axes / np.sqrt(variances + prior / len(variances)) @ axes.T

    @lazy
    def _spellings(self) -> Spellings:
        words = list(self._words._take(self._commonest[:_SPELLED_WORDS]))
        return Spellings([word.lower() for word in words], [2, 3], Context.of())

    def encode(self, parts: Iterator[Part], context: Context) -> Array:
        """Return a row for each document of a text that has been read in one part."""
        (part,) = parts
        # In alphabetical order, a text's words are added up the same way beside any other texts.
        used, new_ids = sorted_words(part.words.words, part.words.counts > 0)
        words, (ids, offsets) = labels.from_packed(used), part.renumber(new_ids, context)
        blocks = count_documents(ids, offsets, None, len(words), context)
        counts = sparse.join(blocks, (len(offsets) - 1, len(words)), "csr", np.float32, len(ids))

        sources, frequencies = self._sources(words, context)
        vectors = self._filled(lambda rows: self._whitened(sources[rows]), len(words), context)
        vectors *= _weights(frequencies)[:, None]
        return self._filled(lambda rows: unit(counts[rows] @ vectors), counts.shape[0], context)

    def _sources(self, words: Labels, context: Context) -> tuple[Sparse, Floats]:
        """Return how much of each known vector each word takes, and each word's frequency."""
        places = labels.find(self._words, words)
        unknown = np.flatnonzero(places < 0)
        lowered = [word.lower() for word in words._take(unknown)]
        places[unknown] = self._words._table.look_up(*intern.pack(lowered))
        known, still = np.flatnonzero(places >= 0), np.flatnonzero(places[unknown] < 0)
        rows, columns, shares = known, places[known], np.ones(len(known))
        if len(still):
            asked = [lowered[i] for i in still]
            alike = self._spellings.nearest(asked, _LEAST_LIKENESS, context).tocoo()
            others = self._commonest[alike.col]
            likelihoods = alike.data**_SHARPNESS * np.sqrt(self._frequencies[others])
            rows, columns = np.append(rows, unknown[still][alike.row]), np.append(columns, others)
            shares = np.append(shares, likelihoods)
        sources = scipy.sparse.csr_array((shares, (rows, columns)), (len(words), len(self._words)))
        return sources, np.where(places >= 0, self._frequencies[places], 0)

    def _whitened(self, sources: Sparse) -> Array:
        columns = np.unique(sources.indices)
        rows = unit(in_columns(sources, columns) @ unit(self._values[columns]))
        return np.asarray(unit((rows - self._mean) @ self._whitening) * rows.any(axis=1)[:, None])

    def _filled(self, rows_of: Callable[[slice], Array], n_rows: int, context: Context) -> Array:
        out = np.empty((n_rows, self._values.shape[1]), np.float32)
        spans = parallel.spans(n_rows, _ROWS_AT_ONCE)
        context.run(lambda rows: np.copyto(out[rows], rows_of(rows), "same_kind"), spans)
        return out


def _weights(frequencies: Floats) -> Floats:
    """Return the smooth inverse frequency of Arora, Liang and Ma (2017)."""
    return _COMMON / (_COMMON + frequencies)
