"""Keeps the module names of earlier releases importable.

A pickle names each class by the module that held it at the time, and programs may have imported
from those modules too. Renamed attributes are handled in each class's ``__setstate__``.
"""

import importlib
import sys

# The old name of a module, and the module that now holds its classes.
_MOVED = {
    "vsm._collection": "vsm.search._format1",
    "vsm._rankings": "vsm.search._format1",
    "vsm._sums": "vsm.matrix.sums",
    "vsm.statistics": "vsm.weighting.statistics",
    "vsm.text.vocabulary": "vsm._labels.vocabulary",
}

for _old, _new in _MOVED.items():
    sys.modules[_old] = importlib.import_module(_new)
    _package, _, _name = _old.rpartition(".")
    setattr(sys.modules[_package], _name, sys.modules[_old])
