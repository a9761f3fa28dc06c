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
from vsm._support.labels import Vocabulary
from vsm._version import VERSION as __version__
from vsm.counting import term_document, word_word
from vsm.decomposition.truncated import SVD, svd
from vsm.embedding import embed
from vsm.folding import Folding
from vsm.linguistics.changes import Change, change
from vsm.linguistics.concordances import concordance
from vsm.linguistics.phrase_finding import phrases
from vsm.linguistics.word_lists import frequencies, keywords
from vsm.matrix import Matrix
from vsm.search.index import Index
from vsm.search.snippets import Snippet
from vsm.storage import load
from vsm.storage import unpickle as _unpickle  # noqa: F401  pickles name it here
from vsm.text.corpus import Corpus
from vsm.text.tokenizer import Tokenizer
from vsm.vectors.labelled import Vectors
from vsm.vectors.queries import Neighbours, cosine, nearest
from vsm.weighting import Statistics, association, bm25, pmi, ppmi, tfidf

__all__ = [
    "SVD",
    "Change",
    "Corpus",
    "Folding",
    "Index",
    "Matrix",
    "Neighbours",
    "Snippet",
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
    "frequencies",
    "keywords",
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
