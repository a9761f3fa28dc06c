"""Word vectors, the queries that they answer, and other programs' vector files."""

from vsm.vectors.labelled import Vectors

__all__ = ["Vectors"]
