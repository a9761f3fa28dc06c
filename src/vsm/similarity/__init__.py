"""Cosines and exact nearest neighbours."""

from vsm.similarity.queries import Neighbours, cosine, nearest

__all__ = ["Neighbours", "cosine", "nearest"]
