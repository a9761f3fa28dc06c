"""The cores and memory that this process may use, and helpers for dense arrays."""

import math
import mmap
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from vsm._native import intern
from vsm._support.types import Array

# ---- Cores and memory

# Where a container finds its limits, under versions 2 and 1 of Linux's control groups.
_CGROUP = Path("/sys/fs/cgroup")
_MEMORY_LIMITS = "memory.max", "memory/memory.limit_in_bytes"
_CPU_QUOTAS = ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]


def available_cores() -> int:
    """Return the least of the usable cores, the CPU quota rounded up, and OMP_NUM_THREADS."""
    # The variable may be a list, with a number for each level of nesting. vsm has one level.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return int(min(usable, _cpu_quota(), (asked.isdecimal() and int(asked)) or usable))


@cache
def _cpu_quota() -> float:
    """Return a container's share of the cores. Importing joblib for this would take 0.1 s."""
    for names in _CPU_QUOTAS:
        with suppress(OSError, ValueError):  # Without a quota, a file is missing or says "max".
            quota, period = map(int, " ".join((_CGROUP / n).read_text() for n in names).split())
            return math.ceil(quota / period) if quota > 0 else math.inf
    return math.inf


@cache
def available_memory() -> float:
    """Return the bytes of physical memory, or the container's limit if that is lower."""
    if sys.platform == "win32":
        return math.inf  # Windows does not overcommit, so there an allocation fails at once.
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for name in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # Without a limit, the file is missing or says "max".
            size = min(size, int((_CGROUP / name).read_bytes()))
    return size


def address_space_is_limited() -> bool:
    """Say whether pages count against a limit before they are written, as under `ulimit -v`."""
    if sys.platform == "win32":
        return False
    import resource

    kinds = resource.RLIMIT_AS, resource.RLIMIT_DATA
    return any(resource.getrlimit(kind)[0] != resource.RLIM_INFINITY for kind in kinds)


# ---- Dense arrays

_A = TypeVar("_A", bound=Array)

ALIGNMENT = 64  # the bytes in a cache line
LARGEST_EXACT = 2**53  # float64 holds every integer up to this one

# Pages that are never written take no memory, so a growing array reserves room ahead. It does so
# in two steps, so that a small job takes little address space, and a large one copies little.
_SMALL = 1 << 16  # up to this many entries, nothing is reserved
_MEDIUM = 1 << 20  # the entries that the first step reserves
_RESERVE = 1 << 27  # and the second


def frozen(array: _A) -> _A:
    """Make an array read-only. Kernels trust a checked array, so it must not change afterwards."""
    array.flags.writeable = False
    return array


def restored(value: Any) -> Any:
    """Make the arrays in an unpickled value read-only and aligned again, as kernels need them."""
    if isinstance(value, np.ndarray):
        return frozen(np.require(value, requirements="A"))
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(restored, value))
    if hasattr(value, "indptr"):
        value.data, value.indices, value.indptr = restored(
            (value.data, value.indices, value.indptr)
        )
    return value


class HoldsArrays:
    """An object whose arrays are read-only and aligned, also after pickle or deepcopy."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: restored(value) for name, value in state.items()})


def offsets_of(sizes: Array) -> Array:
    """Return 0 followed by the running sums of the sizes, as int64."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def take_runs(values: Array, offsets: Array, runs: Array) -> tuple[Array, Array]:
    """Return values[offsets[i] : offsets[i + 1]] for some int32 i, joined, with new offsets."""
    data, offsets = intern.take(values.view(np.uint8), offsets, runs, values.itemsize)
    return data[: values.itemsize * offsets[-1]].view(values.dtype), offsets


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros that start on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + ALIGNMENT, np.uint8)
    return room[-room.ctypes.data % ALIGNMENT :][:size].view(dtype).reshape(shape)


def truncated(array: Array, length: int) -> Array:
    """Free all but array[:length] of some `aligned_zeros`. No earlier view may be used again."""
    room: Any = array.base
    start = array.ctypes.data - room.ctypes.data
    room.resize(start + array[:length].nbytes, refcheck=False)
    return np.ndarray((length, *array.shape[1:]), array.dtype, room, start)


def is_mapped(array: Array) -> bool:
    """Say whether an array is backed by a memory-mapped file."""
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    return isinstance(owner, mmap.mmap)


def check_fits(what: str, shape: tuple[int, ...], dtype: DTypeLike, advice: str) -> None:
    """Refuse a dense array that exceeds the machine's or the container's memory."""
    size, memory = math.prod(shape) * np.dtype(dtype).itemsize, available_memory()
    if size > memory:
        raise ValueError(
            f"{what} needs {_readable(size)} for {' × '.join(f'{n:,}' for n in shape)} numbers, "
            f"and this machine has {_readable(memory)} for this process; {advice}"
        )


def _readable(size: float) -> str:
    return f"{size / 1e9:,.0f} GB" if size >= 1e10 else f"{size / 1e6:,.0f} MB"


class Growing:
    """An array of unknown length that is written from front to back."""

    def __init__(self, dtype: DTypeLike, max_size: float = _RESERVE, gap: int = 0) -> None:
        """Create an array for up to about `max_size` entries. It grows if there are more.

        The entries are written after the first `gap` positions, which are left uninitialised.
        """
        self._max_size, self.size = gap + int(min(max_size, _RESERVE)), 0
        self._array: Array = np.empty(0, dtype)
        if gap and not self._reserve(self._max_size):
            self._array = np.empty(gap, dtype)
        self.size = gap

    def has_room(self, n: int) -> bool:
        """Say whether n more entries fit without moving the array."""
        return self.size + n <= len(self._array)

    def extend(self, n: int) -> Array:
        """Add n entries and return them, to be filled in before the array moves again."""
        start, end = self.size, self.size + n
        if end > len(self._array):
            room = min(self._max_size, _MEDIUM) if end <= _MEDIUM else self._max_size
            if not (start and _SMALL < end <= room and self._reserve(room)):
                self._array.resize(end + end // 4, refcheck=False)
        self.size = end
        return self._array[start:end]

    def _reserve(self, room: int) -> bool:
        """Move to an array of this length, unless the process must be sparing with addresses."""
        if not address_space_is_limited():
            with suppress(MemoryError):
                old, self._array = self._array, np.empty(room, self._array.dtype)
                self._array[: self.size] = old[: self.size]
                return True
        self._max_size = 0
        return False

    def append(self, values: Array) -> None:
        """Add values at the end, converted to this array's type."""
        self.extend(len(values))[:] = values

    def finish(self) -> Array:
        """Return the array, and free the room that was not used."""
        self._array.resize(self.size, refcheck=False)
        return self._array


def highest(scores: Array, k: int, least: float = 0) -> Array:
    """Return the positions of the k highest scores that reach `least`, with ties in order."""
    best = np.flatnonzero(scores >= least)
    if 0 < k < len(best):
        best = best[scores[best] >= np.partition(scores[best], -k)[-k]]
    return best[np.argsort(-scores[best], kind="stable")[:k]]
