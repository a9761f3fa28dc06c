"""Text to vectors by counting: term-document and word-word matrices, tf-idf, PPMI and SVD.

Each stage is a function from one immutable value to the next.

Examples
--------
>>> corpus = vsm.Corpus.from_texts(["a cherry pie", "a plum pie", "the big data"])
>>> weights = vsm.ppmi(vsm.word_word(corpus, window=2))
>>> vsm.Vectors(weights).most_similar("cherry", topn=1)
[('plum', 1.0)]
"""

from vsm import evaluation, plotting
from vsm._labels import Vocabulary
from vsm._version import VERSION as __version__
from vsm.counting.matrices import term_document, word_word
from vsm.decomposition.truncated import SVD, svd
from vsm.embedding.folding import Folding
from vsm.embedding.shifts import Change, change
from vsm.embedding.words import embed
from vsm.matrix.labelled import Matrix
from vsm.search.index import Index
from vsm.similarity.queries import Neighbours, cosine, nearest
from vsm.storage import load
from vsm.storage import unpickle as _unpickle  # noqa: F401  pickles name it here
from vsm.text.corpus import Corpus
from vsm.text.occurrences import concordance
from vsm.text.phrase_finding import phrases
from vsm.text.tokenizer import Tokenizer
from vsm.vectors.labelled import Vectors
from vsm.weighting.contingency import association
from vsm.weighting.documents import bm25, tfidf
from vsm.weighting.mutual_information import pmi, ppmi
from vsm.weighting.statistics import Statistics

__all__ = [
    "SVD",
    "Change",
    "Corpus",
    "Folding",
    "Index",
    "Matrix",
    "Neighbours",
    "Statistics",
    "Tokenizer",
    "Vectors",
    "Vocabulary",
    "__version__",
    "association",
    "bm25",
    "change",
    "concordance",
    "cosine",
    "embed",
    "evaluation",
    "load",
    "nearest",
    "phrases",
    "plotting",
    "pmi",
    "ppmi",
    "svd",
    "term_document",
    "tfidf",
    "word_word",
]
