"""Document search."""

from vsm.search._format1 import Snapshot as _Snapshot  # noqa: F401  older pickles name it here
from vsm.search.index import Index

__all__ = ["Index"]
