"""What weighting needs to know about a collection of documents."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vsm import _labels
from vsm._base import checks
from vsm._base.arrays import frozen
from vsm._base.types import Floats, Integers, Json, Splitter
from vsm._io.archive import Reader, Writer
from vsm._labels import Labels
from vsm._runtime.context import Context
from vsm._saving import members, stored
from vsm.matrix import table as _table
from vsm.matrix.sums import Margin
from vsm.weighting import formulas
from vsm.weighting.counts import DocumentCounts


class Statistics(stored.Stored):
    """The document frequencies of a training set, for weighting new texts in the same way.

    Parameters
    ----------
    df : sequence of int, or a mapping from each word to an int
        How many documents contain each word. A sequence is matched to a matrix by position. A
        mapping is matched by label, and a word that it lacks has df 0.
    n_documents : int
        How many documents there are.
    mean_length : float, optional
        Their mean number of tokens.

    Examples
    --------
    >>> Statistics({"battle": 21, "good": 37}, 37).idf.round(3).tolist()
    [0.246, 0.0]
    """

    _kind = "statistics"

    def __init__(self, df: Any, n_documents: int, mean_length: float | None = None) -> None:
        self._n_documents = checks.integer("n_documents", n_documents, 1, 2**53)
        if mean_length is not None:
            mean_length = checks.real("mean_length", mean_length, 0)
        self._mean_length = mean_length
        is_mapping = isinstance(df, Mapping)
        table = _table.as_table(list(df.values()) if is_mapping else df, "df", vector=True)
        if not table.is_vector or table.is_sparse:
            raise ValueError("df must have one number for each word")
        self._words = Labels(list(df), "the words of df") if is_mapping else table.columns
        values = table.values[0]
        wrong = np.flatnonzero((values < 0) | (values > n_documents) | (values % 1 != 0))
        if len(wrong):
            raise ValueError(
                f"df must be whole numbers from 0 to n_documents={n_documents}, "
                f"but is {values[wrong[0]]} for {self._words[wrong[0]]!r}"
            )
        self._df: Integers = frozen(values.astype(np.int64))

    @classmethod
    def of(
        cls, counts: Any, *, words: str | None = None, n_jobs: int | None = None
    ) -> "Statistics":
        """Return the statistics of term-document counts. `words` is as in `tfidf`.

        Examples
        --------
        >>> Statistics.of(vsm.term_document(vsm.Corpus.from_texts(["a b a", "a"]))).df.tolist()
        [2, 1]
        """
        documents = DocumentCounts(counts, words, Context.of(n_jobs))
        if not documents.names:
            raise ValueError("counts has no documents")
        statistics = cls(documents.frequencies(), len(documents.names), documents.mean_length())
        statistics._words = documents.words
        return statistics

    @property
    def words(self) -> Labels:
        """The word of each entry, or its position if none was given."""
        return self._words

    @property
    def df(self) -> Integers:
        """How many documents contain each word."""
        return self._df.view()

    @property
    def n_documents(self) -> int:
        """How many documents there are."""
        return self._n_documents

    @property
    def mean_length(self) -> float | None:
        """The documents' mean number of tokens, if it is known."""
        return self._mean_length

    @property
    def idf(self) -> Floats:
        """log10(N / df) for each word, and 0 for a word that is in no document."""
        return formulas.idf(self._df, self._n_documents)

    def _df_of(self, words: Labels) -> Integers:
        """Return df for the words of a matrix, matched by label if both sides have labels."""
        if _labels.align_by_label(self._words, words):
            return Margin(self._words, self._df).at(words)
        if len(words) != len(self._df):
            raise ValueError(f"statistics has {len(self._df):,} words, and counts {len(words):,}")
        return self._df

    def __repr__(self) -> str:
        return f"<Statistics: {len(self._words):,} words in {self._n_documents:,} documents>"

    def _write(self, file: Writer) -> Json:
        file.array("df", self._df)
        return {
            "words": members.write_labels(file, "words", self._words),
            "n_documents": self._n_documents,
            "mean_length": self._mean_length,
        }

    def _read(self, file: Reader, fields: Json, tokenizer: Splitter | None) -> stored.Parts:
        sizes = Statistics([], fields["n_documents"], fields["mean_length"])
        df = file.array("df", ["int64"], [None])
        return {
            "_n_documents": lambda: sizes._n_documents,
            "_mean_length": lambda: sizes._mean_length,
            "_words": members.read_labels(file, "words", fields["words"], *file.shape("df")),
            "_df": lambda: Statistics(df(), sizes._n_documents)._df,
        }
