"""Which vector instructions the kernels use."""

import os

from vsm import _core

LEVELS = ("portable", "avx2", "avx512")


def _choose() -> int:
    ceiling = os.environ.get("VSM_VECTOR") or LEVELS[-1]
    if ceiling not in LEVELS:
        raise ValueError(f"VSM_VECTOR must be one of {', '.join(LEVELS)}, not {ceiling!r}")
    return min(LEVELS.index(ceiling), _core.vector_level())


level = _choose()
