"""A limit on memory: what may be held, and the scratch files that take the rest.

A scratch file has no name from the start, so the system frees it however the process ends. Once
written it is mapped. Its pages are then the file's, and are given up whenever memory is wanted.
"""

import math
import mmap
import os
import re
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from vsm._base import checks as _checks
from vsm._base.arrays import Growing
from vsm._base.types import Array, FilePath

Size: TypeAlias = str | int | None

_USABLE = 0.85  # the rest is left for what the allocator holds on to
_STEP = 1 << 20  # entries
_SIZE = re.compile(r"\s*(\d{1,18}(?:\.\d*)?|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def parse(memory: str | int) -> int:
    """Return the bytes in a size such as "500MB" or "1.5 GiB"."""
    if not isinstance(memory, str):
        return _checks.integer("memory", memory, 1)
    if not (match := _SIZE.fullmatch(memory)):
        raise ValueError(f"memory must be a size such as '500MB' or '2GB', not {memory!r}")
    power = " kmgt".index((match[2] or " ").lower())
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


class Budget:
    """The `memory` and `scratch` of one call. With no `memory`, all stays in RAM."""

    def __init__(self, memory: Size = None, scratch: FilePath | None = None, held: int = 0) -> None:
        """`held` is the part of `memory` that is taken already."""
        self.limited = memory is not None
        self._size, self._held = math.inf if memory is None else parse(memory), held
        self.usable = _USABLE * (self._size - held)
        if scratch is not None and not os.path.isdir(scratch):
            raise ValueError(f"scratch must be a folder that exists, not {os.fspath(scratch)!r}")
        self._folder = scratch
        # Given the number of words, this refuses a later stage, so that one refusal covers all.
        self.foresee: Callable[[int], None] = lambda n_words: None

    def require(self, size: float, what: str, advice: str = "") -> None:
        """Refuse a job that must hold `size` bytes at once, and say which budget would do."""
        if size > self.usable:
            enough = math.ceil((size / _USABLE + self._held + 1) / 1e6)
            raise ValueError(
                f"memory={self._size / 1e6:g}MB is too small for {what}; "
                f"{enough}MB would do{advice and f', or {advice}'}"
            )

    def growing(self, dtype: DTypeLike, most: float = math.inf) -> "Growing | Spill":
        """Return an array of up to `most` entries, to be written from front to back."""
        return self.spill(dtype) if self.limited else Growing(dtype, most)

    def spill(self, dtype: DTypeLike) -> "Spill":
        """Return an empty scratch file."""
        return Spill(dtype, self._folder)

    def empty(self, size: int, dtype: DTypeLike) -> Array:
        """Return an array to be written in any order."""
        if not self.limited:
            return np.empty(size, dtype)
        # The disk is claimed now. A full one would kill the process at a write to the map.
        spill, zeros = self.spill(dtype), np.zeros(min(size, _STEP), dtype)
        for start in range(0, size, _STEP):
            spill.append(zeros[: size - start])
        return spill.finish()

    def converted(self, array: Array, dtype: DTypeLike, factor: float = 1) -> Array:
        """Return a flat array times a factor, in a type: itself, if neither changes it."""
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
    """Like `Growing`, but in a scratch file."""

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
        """Return the array, mapped. The file lives as long as it does."""
        contents = mmap.mmap(self._file.fileno(), 0) if self.size else bytearray()
        self._close()
        return np.frombuffer(contents, self._dtype)
