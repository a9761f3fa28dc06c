"""Helpers for dense arrays: making them read-only, aligning them, growing them, sizing them."""

import math
import mmap
import os
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from vsm._base.types import Array

_A = TypeVar("_A", bound=Array)

ALIGNMENT = 64

# Pages that are never written cost nothing, so a growing array reserves up to this many entries.
_RESERVE = 1 << 27
_SMALL = 1 << 16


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


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros that start on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + ALIGNMENT, np.uint8)
    return room[-room.ctypes.data % ALIGNMENT :][:size].view(dtype).reshape(shape)


def is_mapped(array: Array) -> bool:
    """Say whether an array is backed by a memory-mapped file."""
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    return isinstance(owner, mmap.mmap)


def check_fits(what: str, shape: tuple[int, ...], dtype: DTypeLike, advice: str) -> None:
    """Refuse a dense array that is larger than the machine's memory, before it is made."""
    if not hasattr(os, "sysconf"):
        return  # Windows does not overcommit, so there the allocation itself fails at once.
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if size > memory:
        raise ValueError(
            f"{what} needs {size / 1e9:,.0f} GB for {' × '.join(f'{n:,}' for n in shape)} numbers, "
            f"and this machine has {memory / 1e9:,.0f} GB; {advice}"
        )


class Growing:
    """An array of unknown length that is written from front to back."""

    def __init__(self, dtype: DTypeLike, most: float = _RESERVE, gap: int = 0) -> None:
        """Create an array for up to about `most` entries. It grows if there are more.

        The entries are written after the first `gap` positions, which are left uninitialised.
        """
        self._reserve, self.size = gap + int(min(most, _RESERVE)), gap
        self._array: Array = np.empty(self._reserve if gap else 0, dtype)

    def has_room(self, n: int) -> bool:
        """Say whether n more entries fit without moving the array."""
        return self.size + n <= len(self._array)

    def extend(self, n: int) -> Array:
        """Add n entries and return them, to be filled in before the array moves again."""
        start, end = self.size, self.size + n
        if len(self._array) < end <= self._reserve and start and end > _SMALL:
            # The reserve is allocated only now, so that a small job does not pay for mapping it.
            first, self._array = self._array, np.empty(self._reserve, self._array.dtype)
            self._array[:start] = first[:start]
        elif end > len(self._array):
            self._array.resize(end + end // 4, refcheck=False)
        self.size = end
        return self._array[start:end]

    def append(self, values: Array) -> None:
        """Add values at the end, converted to this array's type."""
        self.extend(len(values))[:] = values

    def finish(self) -> Array:
        """Return the array, and free the room that was not used."""
        self._array.resize(self.size, refcheck=False)
        return self._array
