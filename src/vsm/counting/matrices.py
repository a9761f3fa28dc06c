"""From a Corpus to a Matrix of counts."""

from collections.abc import Iterable, Sequence
from typing import Any

from numpy.typing import DTypeLike

from vsm import _labels
from vsm._base import checks
from vsm._base.types import FilePath, Label
from vsm._labels import labels_for
from vsm._labels import metadata as _metadata
from vsm._runtime.budget import Size
from vsm._runtime.context import Context
from vsm.counting import documents as _documents
from vsm.counting.jobs import WordWord, count_type, provenance_of_corpus, term_document_matrix
from vsm.counting.windows import WindowCounter
from vsm.matrix.labelled import Matrix
from vsm.text.corpus import Corpus

__all__ = ["term_document", "word_word"]

_CORPUS_ADVICE = "; make one with vsm.Corpus.from_texts(texts)"


def term_document(
    corpus: Corpus,
    by: str | Iterable[Any] | None = None,
    *,
    dtype: DTypeLike | None = None,
    memory: Size = None,
    scratch: FilePath | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Matrix:
    """Count each word in each document, or in each group of documents.

    Parameters
    ----------
    corpus : Corpus
        The documents.
    by : str or sequence, optional
        A name in ``corpus.metadata``, or one key for each document. Documents with equal keys are
        summed into one column, and the columns are in the order of the keys. Strings and whole
        numbers label their columns as they are, and other keys are written as strings.
    dtype : NumPy type, optional
        An integer type, float32 or float64; by default int64. A count must fit in it.
    memory, scratch
        As in `Corpus.from_texts`. With `memory`, the result is in a mapped scratch file.
    n_jobs : int, optional
        The number of threads; by default, all cores. It never changes the result.
    progress : bool
        Show a progress bar on standard error.

    Returns
    -------
    Matrix
        Rows are words and columns are documents or groups: cell (w, d) is how often w occurs in d.

    Examples
    --------
    >>> term_document(vsm.Corpus.from_texts(["to be or not to be", "to do"], names=["A", "B"]))
         A  B
    to   2  1
    be   2  0
    do   0  1
    not  1  0
    or   1  0
    [5 × 2, 6 stored]
    >>> term_document(vsm.Corpus.from_texts(["a b", "a", "b b"]), by=[1999, 2020, 1999])
       1999  2020
    b     3     0
    a     1     1
    [2 × 2, 3 stored]
    """
    corpus = checks.instance("corpus", corpus, Corpus, _CORPUS_ADVICE)
    dtype, context = count_type(dtype), Context.of(n_jobs, progress, memory, scratch)
    words = corpus._counted
    context = context.for_vocabulary(*_labels.sizes(words))
    if by is None:
        groups, columns = None, labels_for(corpus.names, len(corpus), "names", "documents")
    else:
        metadata = _metadata.checked(corpus.metadata, len(corpus))
        groups, columns = _metadata.groups(by, metadata, corpus.names, context.budget.empty)
    blocks = _documents.count(corpus.ids, corpus.offsets, groups, len(words), context)
    return term_document_matrix(
        blocks, words, columns, dtype, provenance_of_corpus(corpus), context
    )


def word_word(
    corpus: Corpus,
    window: int = 4,
    *,
    decay: str | Sequence[float] = "flat",
    direction: str = "both",
    targets: Iterable[Label] | None = None,
    contexts: Iterable[Label] | None = None,
    close_gaps: bool = False,
    subsample: float | None = None,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    memory: Size = None,
    scratch: FilePath | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Matrix:
    """Count the words that occur near each word.

    Cell (w, c) is the sum of weight(d) over all pairs of tokens w and c that are d tokens apart
    in one document, for d from 1 to `window`.

    Parameters
    ----------
    corpus : Corpus
        The documents.
    window : int
        The greatest distance, at most 100,000.
    decay : {"flat", "linear", "harmonic"} or sequence of float
        weight(d) is 1, (window − d + 1) / window, 1 / d, or the d-th of the given weights.
    direction : {"both", "left", "right"}
        The side of the word on which contexts count. "both" is "right" plus its transpose.
    targets, contexts : sequence of str, optional
        The words of the rows and of the columns; by default, all. The result keeps the totals
        of the full matrix, so its PPMI values are the same as in the full matrix.
    close_gaps : bool
        Remove unknown and subsampled tokens before distances are taken.
    subsample : float, optional
        A threshold t. A token of a word with relative frequency f is kept with probability
        min(1, √(t / f)).
    seed : int
        Seeds the subsampling. Whether a token is kept depends on this and on its position.
    dtype : NumPy type, optional
        The type of the result: by default int64 for flat counts, and float64 for others. It does
        not lower the precision of the sums. A count that does not fit in it is an error.
    memory, scratch
        As in `Corpus.from_texts`. With `memory`, the result is in a mapped scratch file.
    n_jobs : int, optional
        The number of threads; by default, all cores. It never changes the result.
    progress : bool
        Show a progress bar on standard error.

    Examples
    --------
    >>> word_word(vsm.Corpus.from_texts(["I like tea", "I like cake"]), window=1)
          i  like  cake  tea
    i     0     2     0    0
    like  2     0     1    1
    cake  0     1     0    0
    tea   0     1     0    0
    [4 × 4, 6 stored]
    """
    corpus = checks.instance("corpus", corpus, Corpus, _CORPUS_ADVICE)
    job = WordWord(window, decay, direction, close_gaps, subsample, seed, dtype)
    context = Context.of(n_jobs, progress, memory, scratch)
    return WindowCounter(job, corpus._counted, targets, contexts).count_corpus(corpus, context)
