"""scikit-learn's text classes on vsm's kernels, and three transformers that it lacks.

Examples
--------
>>> from vsm.sklearn import TfidfVectorizer
>>> TfidfVectorizer().fit_transform(["cherry pie", "plum pie"]).shape
(2, 3)
"""

from vsm.sklearn._decomposition import TruncatedSVD
from vsm.sklearn._embedding import EmbeddingVectorizer
from vsm.sklearn._transformers import Bm25Transformer, PpmiTransformer, TfidfTransformer
from vsm.sklearn._vectorizers import CountVectorizer, TfidfVectorizer

__all__ = [
    "Bm25Transformer",
    "CountVectorizer",
    "EmbeddingVectorizer",
    "PpmiTransformer",
    "TfidfTransformer",
    "TfidfVectorizer",
    "TruncatedSVD",
]
