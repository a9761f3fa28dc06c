"""How well a model agrees with people's judgements of words and of search results."""

from vsm.evaluation.scores import Score, analogies, retrieval, word_pairs

__all__ = ["Score", "analogies", "retrieval", "word_pairs"]
