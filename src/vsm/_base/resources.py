"""The processors and the memory that this process may use.

In a container these are less than the machine has. Linux enforces the difference with control
groups (cgroups), which the usual calls such as `os.cpu_count` know nothing about.
"""

import math
import os
import re
import sys
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

_PROCESS = Path("/proc/self")


class _Limits(NamedTuple):
    cores: float
    memory: float


def cores() -> int:
    """Return the least of the usable cores, the CPU quota rounded up, and OMP_NUM_THREADS."""
    affinity = getattr(os, "sched_getaffinity", None)
    usable = len(affinity(0)) if affinity else os.cpu_count() or 1
    # The variable may be a list, with a number for each level of nesting. vsm has one level.
    asked = _limit(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0])
    return math.ceil(min(usable, asked, _cgroup_limits().cores))


def memory() -> float:
    """Return the bytes of physical memory, or the container's limit if that is lower."""
    if sys.platform == "win32":
        return math.inf  # Windows does not overcommit, so there an allocation fails at once.
    return min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), _cgroup_limits().memory)


def address_space_is_limited() -> bool:
    """Say whether pages count against a limit before they are written, as under `ulimit -v`."""
    if sys.platform == "win32":
        return False
    import resource

    kinds = resource.RLIMIT_AS, resource.RLIMIT_DATA
    return any(resource.getrlimit(kind)[0] != resource.RLIM_INFINITY for kind in kinds)


def _cgroup_limits() -> _Limits:
    # A container can be resized while it runs, but reading the files takes longer than a search.
    return _limits_during(int(time.monotonic()), _PROCESS)


@lru_cache(maxsize=1)
def _limits_during(second: int, process: Path) -> _Limits:
    """Read the tightest limits. Each group is asked for the files of both cgroup versions."""
    quotas, sizes = [math.inf], [math.inf]
    for group in _groups(process, "cpu"):
        text = _read(group / "cpu.max") or " ".join(
            _read(group / name) for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")
        )
        quota, _, period = text.partition(" ")
        if _limit(period) < math.inf:
            quotas.append(_limit(quota) / _limit(period))
    for group in _groups(process, "memory"):
        sizes += [_limit(_read(group / name)) for name in ("memory.max", "memory.limit_in_bytes")]
        # Version 1 also reports the limit of the ancestors that a container cannot see.
        inherited = re.findall(r"hierarchical_memory_limit (\d+)", _read(group / "memory.stat"))
        sizes += map(_limit, inherited)
    return _Limits(min(quotas), min(sizes))


def _groups(process: Path, controller: str) -> Iterator[Path]:
    """Yield the folders of the process's group and of its ancestors, whose limits bind it too."""
    paths = {
        name: PurePosixPath(path)
        for names, path in re.findall(r"(?m)^\d+:([^:]*):(.*)", _read(process / "cgroup"))
        for name in names.split(",")  # version 2 has one hierarchy, with an empty name
    }
    mounts = r"(?m)^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S* (\S+)"
    for root, folder, kind, options in re.findall(mounts, _read(process / "mountinfo")):
        if kind == "cgroup" and controller not in options.split(","):
            continue
        # A container often mounts only the part of the hierarchy that starts at its own group.
        path, root = paths.get(controller if kind == "cgroup" else ""), _unescaped(root)
        if path and path.is_relative_to(root) and ".." not in (own := path.relative_to(root)).parts:
            yield from (Path(_unescaped(folder), group) for group in (own, *own.parents))


def _unescaped(field: str) -> str:
    """Undo the octal escapes with which mountinfo writes spaces and backslashes."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def _limit(text: str) -> float:
    """Return a positive whole number. Anything else, such as "max" or -1, sets no limit."""
    return (float(text) or math.inf) if text.strip().isdecimal() else math.inf
