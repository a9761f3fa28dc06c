"""The truncated singular value decomposition."""

from vsm.decomposition.truncated import SVD, svd

__all__ = ["SVD", "svd"]
