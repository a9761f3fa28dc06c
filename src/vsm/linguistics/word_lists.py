"""Frequency lists and keywords. docs/formulas.md derives their statistics."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from vsm._native import intern, residuals
from vsm._support import checks, labels, parallel
from vsm._support.arrays import highest
from vsm._support.display import MAX_SHOWN, Rows
from vsm._support.labels import Labels
from vsm._support.parallel import Context
from vsm._support.types import Array, Floats, Ids, Integers, Label
from vsm.counting import count_corpus, count_documents
from vsm.linguistics import significance
from vsm.text import ngrams
from vsm.text.corpus import Corpus, groups_of
from vsm.text.parts import count_ids
from vsm.weighting import association

if TYPE_CHECKING:
    import pandas

# Three documents against three can be split in 20 ways, so no two-sided p-value is below 0.1.
MIN_DOCUMENTS = 4
TOO_FEW = f"too few documents for a p-value: the group and the rest need {MIN_DOCUMENTS} each"


class WordFrequency(NamedTuple):
    """A row of `frequencies`."""

    word: Label
    count: int  # type: ignore[assignment]
    per_million: float
    documents: int
    dispersion: float


class Keyword(NamedTuple):
    """A row of `keywords`."""

    group: Label
    word: Label
    count: int  # type: ignore[assignment]
    log_ratio: float
    log_likelihood: float
    p_value: float
    q_value: float


_ROW_TYPES: dict[Any, Any] = {row._fields: row for row in (WordFrequency, Keyword)}
_FREQUENCY_RECORD = list(zip(WordFrequency._fields, ["i4", "i8", "f8", "i8", "f8"], strict=True))
_KEYWORD_RECORD = list(
    zip(Keyword._fields, ["i4", "i4", "i8", "f8", "f8", "f8", "f8"], strict=True)
)


class WordList(Sequence[Any]):
    """Rows that print as a table. They are kept in an array, and made only when they are read."""

    def __init__(self, records: Array, labels: dict[str, Labels]) -> None:
        """Take a structured array. A field that is in `labels` holds positions in those labels."""
        self._records, self._labels = np.asarray(records), labels
        self.columns: tuple[str, ...] = records.dtype.names or ()

    def to_pandas(self) -> "pandas.DataFrame":
        """Return a DataFrame with the same rows and columns."""
        import pandas

        return pandas.DataFrame({name: self._column(name) for name in self.columns})

    def _column(self, name: str) -> Array:
        values = self._records[name]
        if name not in self._labels:
            return values
        distinct, places = np.unique(values, return_inverse=True)
        return np.array(list(self._labels[name]._take(distinct)), object)[places]

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return WordList(self._records[place], self._labels)
        return next(iter(self[range(len(self))[place] :][:1]))

    def __iter__(self) -> Iterator[Any]:
        for span in parallel.spans(len(self), 4096):
            columns = (self[span]._column(name).tolist() for name in self.columns)
            yield from map(_ROW_TYPES[self.columns], *columns)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WordList | list) and list(self) == list(other)

    def _shown(self) -> Rows[Any]:
        is_untested = "p_value" in self.columns and np.isnan(self._records["p_value"]).any()
        cut = f"the first {MAX_SHOWN} of {len(self):,} rows" * (len(self) > MAX_SHOWN)
        notes = filter(None, [TOO_FEW if is_untested else "", cut])
        return Rows(self[:MAX_SHOWN], self.columns, "; ".join(notes))

    def __repr__(self) -> str:
        return repr(self._shown())

    def _repr_html_(self) -> str:
        return self._shown()._repr_html_()


def _add_documents(
    kernel: Callable[..., None],
    table: Floats,
    tokens: tuple[Ids, Integers],
    lengths: Floats,
    context: Context,
) -> None:
    """Run a kernel of `residuals` over all documents, in order, while other threads count them."""
    blocks = count_documents(*tokens, None, len(table), context)
    for documents, block in zip(blocks.ranges, blocks, strict=True):
        kernel(*block, lengths[documents], table)


def frequencies(
    corpus: Corpus,
    *,
    n: int = 1,
    min_count: int = 1,
    n_jobs: int | None = None,
    progress: bool = False,
) -> WordList:
    """List words or n-grams, commonest first, with how evenly they are spread.

    Parameters
    ----------
    corpus : Corpus
        The documents.
    n : int
        The words in an n-gram, at most 12. An n-gram stays inside a document, and does not span a
        token that is outside the vocabulary.
    min_count : int
        Leave out rarer words or n-grams. The other rows do not change.
    n_jobs, progress
        As in `term_document`.

    Returns
    -------
    sequence of rows
        Each has ``word``, ``count``, ``per_million``, the number of ``documents`` that contain it,
        and ``dispersion``. That is DP = ½ Σ |a document's share of the count − its share of the
        tokens| (Gries, 2008), from 0 for an even spread to nearly 1. It and ``per_million`` go by
        all tokens of the corpus, for any `n`, and also those outside the vocabulary.
        The sequence prints as a table, and has slices and ``to_pandas()``.

    Examples
    --------
    >>> frequencies(vsm.Corpus.from_texts(["to be or not to be", "to do"]), min_count=2)
    word  count  per_million  documents  dispersion
    to        3      375,000          2     0.08333
    be        2      250,000          1        0.25
    """
    corpus, context = checks.instance("corpus", corpus, Corpus), Context.of(n_jobs, progress)
    n = checks.integer("n", n, 1, ngrams.MAX_LENGTH)
    min_count = max(checks.integer("min_count", min_count, 0), 1)
    words: Labels = corpus.vocabulary
    tokens, counts, n_tokens = (corpus.ids, corpus.offsets), corpus.counts, max(len(corpus.ids), 1)
    if n > 1:
        spellings = words._packed or intern.pack(list(map(str, words)))
        terms = ngrams.numbered(*tokens, spellings, ngrams.Form(n, n, True, False), context)
        tokens, counts = (terms.ids, terms.offsets), count_ids(terms.ids, terms.n_terms)

    table = np.zeros((len(counts), 3))
    table[:, 0] = counts / n_tokens
    lengths = np.diff(corpus.offsets).astype(np.float64)
    _add_documents(residuals.add_excess, table, tokens, lengths, context)

    kept = highest(counts, len(counts), min_count)
    words = words._take(kept) if n == 1 else labels.from_packed(terms.spell(kept))
    counts, (rates, documents, excess) = counts[kept], table.take(kept, axis=0).T
    # A word's residuals sum to 0, so the positive ones are half of the sum of their sizes.
    columns = np.arange(len(kept)), counts, 1e6 * rates, documents, excess / counts
    return WordList(np.rec.fromarrays(columns, _FREQUENCY_RECORD), {"word": words})


class Keyness:
    """The sums from which `keywords` compares any one group with the rest."""

    def __init__(self, corpus: Corpus, by: Any, min_count: int, context: Context) -> None:
        codes, groups = groups_of(corpus, by)
        self.counts = count_corpus(corpus, codes, groups, np.dtype(np.int64), context).T
        self.totals = corpus.counts
        self.labels = {"group": groups, "word": labels.storable(corpus.vocabulary)}
        measures = "log-ratio", "log-likelihood"
        self._scores = [association(self.counts, name, **context.options) for name in measures]
        self._kept = labels.frequent(self.totals, max(min_count, 1))

        lengths = np.diff(corpus.offsets).astype(np.float64)
        if self.counts.total < len(corpus.ids):  # As in `association`, unknown tokens do not count.
            lengths -= np.diff(np.searchsorted(np.flatnonzero(corpus.ids < 0), corpus.offsets))
        self._n_documents = np.bincount(codes, lengths > 0)
        self.shares = np.bincount(codes, lengths) / lengths.sum()
        self._shares_of_squares = np.bincount(codes, lengths**2) / np.sum(lengths**2)

        rates = self.totals / lengths.sum()
        squares, cubes = rates**2 * np.sum(lengths**2), rates**3 * np.sum(lengths**3)
        table = np.column_stack([rates, squares, np.zeros(len(rates)), cubes])
        _add_documents(residuals.add_powers, table, (corpus.ids, corpus.offsets), lengths, context)
        self._spread = significance.Spread.of(table[self._kept], lengths)

    def records(self, group: int) -> Array:
        """Return the rows of the group at this position, best first."""
        row, kept, n_inside = slice(group, group + 1), self._kept, self._n_documents[group]
        counts, log_ratios, log_likelihoods = (
            matrix._dense(row, slice(None))[0, kept] for matrix in (self.counts, *self._scores)
        )
        order = np.argsort(-log_likelihoods, kind="stable")
        p_values = q_values = np.full(len(kept), np.nan)
        if min(n_inside, self._n_documents.sum() - n_inside) >= MIN_DOCUMENTS:
            share, share_of_squares = self.shares[group], self._shares_of_squares[group]
            excess = counts - share * self.totals[kept]
            p_values = self._spread.p_values(excess, share, share_of_squares)
            q_values = significance.q_values(p_values)
            # The surest excess comes first, and the surest lack last. G² breaks ties.
            surprise = -np.log(np.maximum(p_values, np.finfo(float).tiny))
            order = order[np.argsort(-(np.sign(excess) * surprise)[order], kind="stable")]
        columns = np.full(len(kept), group), kept, counts, log_ratios, log_likelihoods
        return np.rec.fromarrays([*columns, p_values, q_values], _KEYWORD_RECORD).take(order)


def keywords(
    corpus: Corpus,
    by: str | Iterable[Any],
    *,
    min_count: int = 5,
    n_jobs: int | None = None,
    progress: bool = False,
) -> WordList:
    """List the words that each group of documents uses more, or less, than the rest.

    Parameters
    ----------
    corpus : Corpus
        The documents, which should be independent: whole books, and not their paragraphs.
    by : str or sequence
        A name in ``corpus.metadata``, or one key for each document, as in `term_document`.
    min_count : int
        Leave out the words that are rarer in the whole corpus. They still count in the totals.
    n_jobs, progress
        As in `term_document`.

    Returns
    -------
    sequence of rows
        Each group that has tokens lists every word, from its surest keyword down to the word that
        it most surely avoids. A row has ``group``, ``word``, the ``count`` in the group, and
        ``log_ratio`` and ``log_likelihood`` as in `association`. The two-sided ``p_value`` takes
        the document as the unit of evidence, and ``q_value`` corrects it for the number of words
        (Benjamini and Hochberg, 1995). If the group or the rest has fewer than 4 documents, both
        are NaN, and the order is by log-likelihood.
        The sequence prints as a table, and has slices and ``to_pandas()``.

    Examples
    --------
    >>> corpus = vsm.Corpus.from_texts(["the sea"] * 10 + ["the law"] * 10)
    >>> best = keywords(corpus, ["tales"] * 10 + ["trials"] * 10)[0]
    >>> best.group, best.word, best.count, best.q_value < 0.05
    ('tales', 'sea', 10, True)
    """
    corpus, context = checks.instance("corpus", corpus, Corpus), Context.of(n_jobs, progress)
    keyness = Keyness(corpus, by, checks.integer("min_count", min_count, 0), context)
    groups, one_group = np.flatnonzero(keyness.shares), (_KEYWORD_RECORD, (len(keyness._kept),))
    records = np.fromiter(map(keyness.records, groups.tolist()), one_group, len(groups))
    return WordList(records.reshape(-1), keyness.labels)
