"""Which vector instructions the kernels may use on this CPU."""

import os

from vsm import _core

LEVELS = ("portable", "avx2", "avx512")


def best_level() -> int:
    """Return the highest level that the CPU supports and the VSM_VECTOR variable allows."""
    ceiling = os.environ.get("VSM_VECTOR") or LEVELS[-1]
    if ceiling not in LEVELS:
        raise ValueError(f"VSM_VECTOR must be one of {', '.join(LEVELS)}, not {ceiling!r}")
    return min(LEVELS.index(ceiling), _core.vector_level())
