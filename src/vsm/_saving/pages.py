"""Arrays that are checked page by page, so that a mapped one is only read where it is used.

The ZIP checksum covers a whole array. An array `x` that is read in pieces therefore has another,
`x.checksums`, with the CRC-32 of each of its pages.
"""

import zlib
from collections.abc import Iterable

import numpy as np

from vsm._base.cache import lazy
from vsm._base.types import Array
from vsm._io.archive import Reader, Writer

PAGE = 1 << 14  # bytes


def _checksum(array: Array, page: int) -> int:
    size = PAGE // array.itemsize
    values = array[page * size : (page + 1) * size]
    return zlib.crc32(values.astype(values.dtype.newbyteorder("<"), copy=False).data)


def write_checksums(file: Writer, name: str, array: Array) -> None:
    """Write the checksums of a flat array's pages."""
    checksums = [_checksum(array, page) for page in range(-(-array.nbytes // PAGE))]
    file.array(f"{name}.checksums", np.array(checksums, np.uint32))


class Paged:
    """A flat array in a file. A value may be trusted once one of the methods has covered it."""

    def __init__(self, file: Reader, name: str, dtype: str, size: int | None = None) -> None:
        self._name, self._whole = name, file.array(name, [dtype], [size])
        self.values = file.unchecked(name)
        self._page_size, n_pages = PAGE // self.values.itemsize, -(-self.values.nbytes // PAGE)
        self._read_checksums = file.array(f"{name}.checksums", ["uint32"], [n_pages])
        self._unchecked = bytearray(b"\1") * n_pages

    @lazy
    def _checksums(self) -> Array:
        return self._read_checksums()

    def _check(self, pages: Iterable[int]) -> None:
        for page in pages:
            if self._unchecked[page]:
                if _checksum(self.values, page) != self._checksums[page]:
                    raise ValueError(
                        f"a checksum of {self._name} is wrong, so the file has been altered"
                    )
                self._unchecked[page] = False

    def read(self, start: int, stop: int) -> Array:
        """Return a range of the values."""
        if not 0 <= start <= stop <= len(self.values):
            raise ValueError(f"a range of {self._name} is out of bounds")
        self._check(range(start // self._page_size, -(-stop // self._page_size)))
        return self.values[start:stop]

    def cover(self, places: Array) -> None:
        """Check the values at these positions, which must be in range."""
        if 1 in self._unchecked:
            self._check(np.bincount(places // self._page_size).nonzero()[0].tolist())

    def whole(self) -> Array:
        """Return all the values."""
        self._read_checksums()
        self._whole()
        self._unchecked = bytearray(len(self._unchecked))
        return self.values
