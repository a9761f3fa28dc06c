"""Counts and word vectors on a Dask cluster. See docs/scale.md."""

from vsm.distributed.counts import embed, term_document, vocabulary, word_word

__all__ = ["embed", "term_document", "vocabulary", "word_word"]
