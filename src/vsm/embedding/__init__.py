"""Word vectors in one call, vectors for new words, and how words change between groups."""

from vsm.embedding.folding import Folding
from vsm.embedding.shifts import Change, change
from vsm.embedding.words import embed

__all__ = ["Change", "Folding", "change", "embed"]
