"""scikit-learn's text classes on vsm's kernels, and three transformers that it lacks.

Every public name of ``sklearn.feature_extraction.text`` is here. Change the import, or call `patch`
to make scikit-learn itself hand out these classes.

Examples
--------
>>> from vsm.sklearn import TfidfVectorizer
>>> TfidfVectorizer().fit_transform(["cherry pie", "plum pie"]).shape
(2, 3)
"""

from sklearn.feature_extraction.text import (
    ENGLISH_STOP_WORDS,
    strip_accents_ascii,
    strip_accents_unicode,
    strip_tags,
)

from vsm.sklearn.switching import patch, to_sklearn, unpatch
from vsm.sklearn.transformers import (
    Bm25Transformer,
    EmbeddingVectorizer,
    PpmiTransformer,
    TfidfTransformer,
    TruncatedSVD,
)
from vsm.sklearn.vectorizers import CountVectorizer, HashingVectorizer, TfidfVectorizer

__all__ = [
    "ENGLISH_STOP_WORDS",
    "Bm25Transformer",
    "CountVectorizer",
    "EmbeddingVectorizer",
    "HashingVectorizer",
    "PpmiTransformer",
    "TfidfTransformer",
    "TfidfVectorizer",
    "TruncatedSVD",
    "patch",
    "strip_accents_ascii",
    "strip_accents_unicode",
    "strip_tags",
    "to_sklearn",
    "unpatch",
]

# A pickle names an estimator by its public path, so that the files here can move.
for _name in __all__:
    if _name.endswith(("Vectorizer", "Transformer", "TruncatedSVD")):
        globals()[_name].__module__ = __name__
