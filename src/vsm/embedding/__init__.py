"""Word vectors in one call."""

from vsm.embedding.words import embed

__all__ = ["embed"]
