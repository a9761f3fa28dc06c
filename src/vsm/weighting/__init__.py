"""From counts to weights: tf-idf, BM25, PMI and PPMI."""

from vsm.weighting.documents import bm25, pmi, ppmi, tfidf
from vsm.weighting.statistics import Statistics

__all__ = ["Statistics", "bm25", "pmi", "ppmi", "tfidf"]
