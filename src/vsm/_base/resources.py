"""The processors and the memory that this process may use, which a container may limit."""

import math
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

# Where a container finds its memory limit, under versions 2 and 1 of Linux's control groups.
_MEMORY_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def cores() -> int:
    """Return the least of the usable cores, the CPU quota rounded up, and OMP_NUM_THREADS."""
    # The variable may be a list, with a number for each level of nesting. vsm has one level.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    usable = _usable_cores(os.getpid())
    return min(int(asked) or usable, usable) if asked.isdecimal() else usable


@cache
def _usable_cores(process: int) -> int:
    """Count once in each process, since that takes longer than a search."""
    from joblib import cpu_count

    return int(cpu_count())


@cache
def memory() -> float:
    """Return the bytes of physical memory, or the container's limit if that is lower."""
    if sys.platform == "win32":
        return math.inf  # Windows does not overcommit, so there an allocation fails at once.
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for path in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # Without a limit, the file is missing or says "max".
            size = min(size, int(Path(path).read_bytes()))
    return size


def address_space_is_limited() -> bool:
    """Say whether pages count against a limit before they are written, as under `ulimit -v`."""
    if sys.platform == "win32":
        return False
    import resource

    kinds = resource.RLIMIT_AS, resource.RLIMIT_DATA
    return any(resource.getrlimit(kind)[0] != resource.RLIM_INFINITY for kind in kinds)
