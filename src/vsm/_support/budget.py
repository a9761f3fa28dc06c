"""A limit on memory: the scratch files that keep a call within it, and what each stage needs.

A *scratch file* is a temporary file that holds an array which would exceed the limit. It is
unlinked as soon as it is created, so the system frees it however the process ends. When it is
complete it is memory-mapped, and the system can then drop its pages at any time.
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

from vsm._support import checks
from vsm._support.arrays import Growing
from vsm._support.types import Array, FilePath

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

    def growing(self, dtype: DTypeLike, max_size: float = math.inf) -> "Growing | Spill":
        """Return an array of up to `max_size` entries, to be written from front to back."""
        return self.spill(dtype) if self.limited else Growing(dtype, max_size)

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


# ---- Estimates of the memory that each stage needs, in bytes
#
# Under a memory budget, a stage compares its estimate with the budget before it starts. It then
# uses fewer threads, works in smaller batches, or refuses with the size of a budget that would be
# enough.

# The bytes per token during window counting: 4 for its position, 4 for its column if `contexts` are
# given, and the rest for the word counts that each part of the corpus keeps.
PER_WINDOW_TOKEN = 10

_PER_THREAD = 24_000_000  # the chunks of text or blocks of rows that a thread has in progress
_PER_WORD = 200  # a word's slot in a hash table, and its entries in about a dozen arrays
_PER_WORD_AND_THREAD = 50  # a word's entries in a thread's accumulators and its longest row
_PER_LABEL = 64  # the total of a row or a column, and the values computed from it
_PER_SVD_LINE = 128  # a row's or a column's label, its bounds, and its row of a panel
_PER_TEXT_BYTE = 10  # a row's copies while it is parsed, of which Python may widen some fourfold
_PER_WORD_BYTE = 20  # a word's copies in the scanner, the tables and the vocabulary
_TYPICAL_WORDS = 100_000  # the vocabulary size that an error message assumes before text is read


def require_with_thread(budget: Budget, size: float, what: str, advice: str = "") -> None:
    """Refuse a job that holds `size` bytes, if the budget lacks room for that and one thread."""
    budget.require(size + _PER_THREAD, what, advice)


def reading_cost(n_words: int, n_bytes: int, n_tokens: int = 0, n_documents: int = 0) -> int:
    """Return the peak for reading one part of a corpus, whose distinct words take `n_bytes`."""
    return _PER_WORD * n_words + 6 * n_bytes + 4 * n_tokens + 40 * n_documents


def longest_text(budget: Budget) -> float:
    """Return the bytes of the longest document that may be held whole, such as a table's row."""
    return max(budget.usable - _PER_THREAD, _PER_THREAD / 4) / _PER_TEXT_BYTE


def longest_word(budget: Budget) -> float:
    """Return the bytes of the longest word that may be read."""
    return longest_text(budget) * _PER_TEXT_BYTE / _PER_WORD_BYTE


def largest_page(budget: Budget) -> float:
    """Return the bytes of the largest page of a Parquet file that may be decompressed."""
    return 2 * longest_text(budget)


def too_long(budget: Budget, what: str) -> ValueError:
    """Return the error for a document, a word or a page that is longer than these limits."""
    return ValueError(
        f"memory={budget.size / 1e6:g}MB is too small for {what}, which has to be held whole; "
        f"allow {_PER_WORD_BYTE + 10} times its size, or split it"
    )


def totals_cost(shape: tuple[int, int]) -> int:
    """Return the memory for the row and column totals of a matrix that is being weighted."""
    return _PER_LABEL * sum(shape)


def vocabulary_cost(n_words: int, n_bytes: int) -> int:
    """Return the memory that one thread needs to count with a vocabulary of this size."""
    return _PER_THREAD + (_PER_WORD + _PER_WORD_AND_THREAD) * n_words + 3 * n_bytes


def require_vocabulary(budget: Budget, n_words: int, n_bytes: int) -> None:
    """Refuse a budget that cannot hold a vocabulary. Pass 0 words if it is not known yet."""
    if n_words:
        what = f"a vocabulary of {n_words:,} words"
        budget.require(vocabulary_cost(n_words, n_bytes), what, "raise min_count")
    elif vocabulary_cost(0, 0) > budget.usable:
        what = f"any text, let alone one of {_TYPICAL_WORDS:,} distinct words"
        budget.require(vocabulary_cost(_TYPICAL_WORDS, 10 * _TYPICAL_WORDS), what)


def most_threads(budget: Budget, n_words: int, n_bytes: int) -> float:
    """Return how many threads fit in a third of the memory that is left after a vocabulary."""
    spare = max(budget.usable - vocabulary_cost(n_words, n_bytes), 0)
    return 1 + spare / 3 / _thread_cost(n_words)


def room_for_tokens(budget: Budget, threads: int, n_words: int, n_bytes: int) -> float:
    """Return the memory that is left for tokens beside a vocabulary and the threads."""
    further_threads = (threads - 1) * _thread_cost(n_words)
    spare = budget.usable - vocabulary_cost(n_words, n_bytes) - further_threads
    # The other estimates are peaks that do not all occur at once. Counting a quarter of them as
    # free gives even the smallest accepted budget a useful batch size.
    return spare + (_PER_THREAD + _PER_WORD * n_words) / 4


def krylov_cost(shape: tuple[int, int], basis: int, k: int, n_vectors: int, itemsize: int) -> int:
    """Return the peak of the Krylov solver, whose basis holds `basis` vectors of the shorter side.

    After the basis is freed, the solver holds `n_vectors` vectors of each side.
    """
    iterating, finishing = min(shape) * (basis + k), sum(shape) * n_vectors
    projected = 5 * 8 * basis**2  # the projected matrix, and LAPACK's workspace to diagonalise it
    return itemsize * max(iterating, finishing) + projected + _PER_SVD_LINE * sum(shape)


def dense_svd_cost(shape: tuple[int, int]) -> int:
    """Return the peak of a full SVD in float64: a dense copy, the factors and a workspace."""
    return 8 * (4 * shape[0] * shape[1] + 6 * min(shape) ** 2)


def require_svd(budget: Budget, size: float, shape: tuple[int, int], k: int) -> None:
    """Refuse a budget that cannot hold the `size` bytes of an SVD with k components."""
    require_with_thread(
        budget, size, "{:,} components of a {:,} × {:,} matrix".format(k, *shape), "ask for fewer"
    )


def _thread_cost(n_words: int) -> int:
    """Return the memory that each further thread needs to count with this many words."""
    return _PER_THREAD + _PER_WORD_AND_THREAD * n_words
