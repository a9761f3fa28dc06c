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
from vsm._version import VERSION as __version__
from vsm.counting import term_document, word_word
from vsm.decomposition import SVD, svd
from vsm.embedding import embed
from vsm.matrix import Matrix
from vsm.search import Index
from vsm.similarity import Neighbours, cosine, nearest
from vsm.statistics import Statistics
from vsm.storage import load
from vsm.text.corpus import Corpus
from vsm.text.tokenizer import Tokenizer
from vsm.text.vocabulary import Vocabulary
from vsm.vectors import Vectors
from vsm.weighting import bm25, pmi, ppmi, tfidf

__all__ = [
    "SVD",
    "Corpus",
    "Index",
    "Matrix",
    "Neighbours",
    "Statistics",
    "Tokenizer",
    "Vectors",
    "Vocabulary",
    "__version__",
    "bm25",
    "cosine",
    "embed",
    "evaluation",
    "load",
    "nearest",
    "plotting",
    "pmi",
    "ppmi",
    "svd",
    "term_document",
    "tfidf",
    "word_word",
]
