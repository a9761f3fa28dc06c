"""The labels of a matrix's rows and columns."""

from vsm._labels.labels import Labels

__all__ = ["Labels"]
