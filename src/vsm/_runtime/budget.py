"""A limit on memory, and the scratch files that hold the arrays which would exceed it.

A scratch file is unlinked as soon as it is created, so the system frees it however the process
ends. When it is complete it is memory-mapped, and the system can then drop its pages at any time.
"""

import math
import mmap
import os
import re
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from vsm._base import checks
from vsm._base.arrays import Growing
from vsm._base.types import Array, FilePath

Size: TypeAlias = str | int | None

_USABLE = 0.85  # the usable share of a budget; the rest covers freed memory the allocator keeps
_STEP = 1 << 20  # entries that are written or converted at a time
_SIZE = re.compile(r"\s*(\d{1,18}(?:\.\d*)?|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def parse(memory: str | int) -> int:
    """Return the bytes in a size such as "500MB" or "1.5 GiB"."""
    if not isinstance(memory, str):
        return checks.integer("memory", memory, 1)
    if not (match := _SIZE.fullmatch(memory)):
        raise ValueError(f"memory must be a size such as '500MB' or '2GB', not {memory!r}")
    power = " kmgt".index((match[2] or " ").lower())
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


@dataclass(frozen=True)
class Budget:
    """The `memory` and `scratch` arguments of one call. Without `memory`, everything is in RAM."""

    size: float = math.inf
    folder: FilePath | None = None
    held: int = 0  # the bytes of `size` that the process has taken before the call
    # Called with the size of the vocabulary as soon as that is known. It refuses a budget that is
    # too small for a later stage, so that the first error names a budget for the whole job.
    check_later_stages: Callable[[int], None] | None = None

    @classmethod
    def of(cls, memory: Size, scratch: FilePath | None = None, held: int = 0) -> "Budget":
        """Check the arguments of a public call."""
        if scratch is not None and not os.path.isdir(scratch):
            raise ValueError(f"scratch must be a folder that exists, not {os.fspath(scratch)!r}")
        return cls(math.inf if memory is None else parse(memory), scratch, held)

    @property
    def limited(self) -> bool:
        """Whether there is a limit."""
        return self.size < math.inf

    @property
    def usable(self) -> float:
        """The bytes that the call may hold at once."""
        return _USABLE * (self.size - self.held)

    def require(self, size: float, what: str, advice: str = "") -> None:
        """Refuse a job that must hold `size` bytes at once, and name a budget that is enough."""
        if size > self.usable:
            enough = math.ceil((size / _USABLE + self.held + 1) / 1e6)
            raise ValueError(
                f"memory={self.size / 1e6:g}MB is too small for {what}; "
                f"{enough}MB would do{advice and f', or {advice}'}"
            )

    def growing(self, dtype: DTypeLike, most: float = math.inf) -> "Growing | Spill":
        """Return an array of up to `most` entries, to be written from front to back."""
        return self.spill(dtype) if self.limited else Growing(dtype, most)

    def spill(self, dtype: DTypeLike) -> "Spill":
        """Return an empty scratch file."""
        return Spill(dtype, self.folder)

    def empty(self, size: int, dtype: DTypeLike) -> Array:
        """Return an array to be written in any order."""
        if not self.limited:
            return np.empty(size, dtype)
        # Writing zeros claims the disk space now. If the disk filled up later, a write to the
        # mapped file would kill the process instead of raising an error.
        spill, zeros = self.spill(dtype), np.zeros(min(size, _STEP), dtype)
        for start in range(0, size, _STEP):
            spill.append(zeros[: size - start])
        return spill.finish()

    def converted(self, array: Array, dtype: DTypeLike, factor: float = 1) -> Array:
        """Return a flat array multiplied by `factor`, as `dtype`. Copy it only if it changes."""
        if array.dtype == dtype and factor == 1:
            return array
        if not self.limited and factor == 1:
            return array.astype(dtype)
        result = self.growing(dtype, len(array))
        for start in range(0, len(array), _STEP):
            part = array[start : start + _STEP]
            result.append(part if factor == 1 else part * np.float64(factor))
        return result.finish()


UNLIMITED = Budget()


class Spill:
    """An array in a scratch file, written from front to back like `Growing`."""

    def __init__(self, dtype: DTypeLike, folder: FilePath | None) -> None:
        self._dtype, self._folder = np.dtype(dtype), folder or tempfile.gettempdir()
        self.size = 0
        with self._naming_the_folder():
            self._file = tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
        self._close = weakref.finalize(self, self._file.close)

    @contextmanager
    def _naming_the_folder(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f"{error.strerror} for scratch files; set scratch to another folder"
            raise type(error)(error.errno, cause, os.fspath(self._folder)) from None

    def append(self, values: Array) -> None:
        """Add values at the end, converted to this array's type."""
        self.size += len(values)
        self[self.size - len(values) : self.size] = values

    def __setitem__(self, span: slice, values: Array) -> None:
        data = np.ascontiguousarray(values, self._dtype).view(np.uint8).data
        with self._naming_the_folder():
            self._file.seek(span.start * self._dtype.itemsize)
            while data:
                data = data[self._file.write(data) :]

    def __getitem__(self, span: slice) -> Array:
        self._file.seek(span.start * self._dtype.itemsize)
        return np.fromfile(self._file, self._dtype, span.stop - span.start)

    def finish(self) -> Array:
        """Return the contents as a memory-mapped array, which keeps the file alive."""
        contents = mmap.mmap(self._file.fileno(), 0) if self.size else bytearray()
        self._close()
        return np.frombuffer(contents, self._dtype)
