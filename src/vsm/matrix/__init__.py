"""A sparse matrix with labelled rows and columns."""

from vsm.matrix.labelled import Matrix

__all__ = ["Matrix"]
