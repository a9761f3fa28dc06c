"""From a Corpus to a Matrix of counts."""

from vsm.counting.matrices import term_document, word_word

__all__ = ["term_document", "word_word"]
