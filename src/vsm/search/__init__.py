"""Document search."""

from vsm.search.index import Index, _Snapshot  # noqa: F401  older pickles name it here

__all__ = ["Index"]
