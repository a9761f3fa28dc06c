"""Arrays that are checked page by page, so that a mapped one is only read where it is used.

The ZIP checksum covers a whole array. An array `x` that is read in pieces therefore has another,
`x.checksums`, with a checksum of each of its pages.
"""

import numpy as np

from vsm._base.cache import lazy
from vsm._base.types import Array
from vsm._io.archive import Reader, Writer
from vsm._native import checksums
from vsm._runtime import parallel

PAGE = 1 << 14  # bytes
_STEP = 1 << 12  # pages that are summed at a time, so that Ctrl-C works


def _checksums(values: Array) -> Array:
    stored = values.astype(values.dtype.newbyteorder("<"), copy=False).view(np.uint8)
    if len(stored) <= _STEP * PAGE:
        return checksums.of_pages(stored, PAGE)
    spans = parallel.spans(len(stored), _STEP * PAGE)
    return np.concatenate([checksums.of_pages(stored[span], PAGE) for span in spans])


def write_checksums(file: Writer, name: str, array: Array) -> None:
    """Write the checksums of a flat array's pages."""
    file.array(f"{name}.checksums", _checksums(array))


class Paged:
    """A flat array in a file. A value may be trusted once one of the methods has covered it."""

    def __init__(self, file: Reader, name: str, dtype: str, size: int | None = None) -> None:
        self._name, self._whole = name, file.array(name, [dtype], [size])
        self.values = file.unchecked(name)
        self._page_size, n_pages = PAGE // self.values.itemsize, -(-self.values.nbytes // PAGE)
        self._read_expected = file.array(f"{name}.checksums", ["uint64"], [2 * n_pages])
        self._unchecked = bytearray(b"\1") * n_pages

    @lazy
    def _expected(self) -> Array:
        return self._read_expected()

    def _check(self, first: int, stop: int) -> None:
        """Check a range of pages."""
        if (first := self._unchecked.find(1, first, stop)) >= 0:
            found = _checksums(self.values[first * self._page_size : stop * self._page_size])
            if found.tobytes() != self._expected[2 * first : 2 * stop].tobytes():
                raise ValueError(
                    f"a checksum of {self._name} is wrong, so the file has been altered"
                )
            self._unchecked[first:stop] = bytes(stop - first)

    def read(self, start: int, stop: int) -> Array:
        """Return a range of the values."""
        if not 0 <= start <= stop <= len(self.values):
            raise ValueError(f"a range of {self._name} is out of bounds")
        self._check(start // self._page_size, -(-stop // self._page_size))
        return self.values[start:stop]

    def cover(self, places: Array) -> None:
        """Check the values at these positions, which must be in range."""
        if 1 in self._unchecked:
            for page in np.bincount(places // self._page_size).nonzero()[0].tolist():
                self._check(page, page + 1)

    def whole(self) -> Array:
        """Return all the values."""
        self._read_expected()
        self._whole()
        self._unchecked[:] = bytes(len(self._unchecked))
        return self.values
