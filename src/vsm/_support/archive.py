"""The .vsm file: a ZIP64 file of uncompressed .npy arrays and a manifest.

docs/format.md specifies it. This module handles arrays and checksums, but not what they mean.
"""

import io
import json
import math
import mmap
import os
import secrets
import shutil
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from vsm._native import checksums
from vsm._support import checks, parallel
from vsm._support.arrays import ALIGNMENT, aligned_zeros, frozen
from vsm._support.types import Array, FilePath, Json

FORMAT = "vsm"
VERSION = 3
MANIFEST = "manifest.json"

_SIGNATURE = b"PK\x03\x04"
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # signature, then the sizes of the name and the extras
_ZIP64_EXTRA = 20  # the bytes of the extra field that holds a member's 64-bit sizes
_PADDING_EXTRA = struct.Struct("<HH")  # the id and size of the extra field that aligns the data
_PADDING_ID = 0xD935
_STEP = 1 << 24  # large arrays are handled this many bytes at a time, so that Ctrl-C works

# ---- Replacing a file in one step, so that a failed or killed write never damages the old one


def check_target(path: FilePath) -> None:
    """Refuse a path that exists but is not a regular file, since writing would replace it."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"cannot write to {os.fspath(path)}: it is a folder or a device")


def locked(path: FilePath) -> AbstractContextManager[object]:
    """Return a lock on an existing file, for which other processes and threads wait.

    The thread that holds it may take it again. It is kept on a hidden file beside the target,
    because the target itself is about to be replaced. The system frees it if its holder is killed.
    """
    from filelock import FileLock  # it takes long to import

    if not os.path.isfile(path):
        return nullcontext()
    folder, name = os.path.split(os.path.realpath(path))
    return FileLock(os.path.join(folder, f".{name}.lock"), is_singleton=True)


def file_version(file: FilePath | int) -> tuple[int, int, int]:
    """Return a value that changes when a file, given by path or descriptor, is written again."""
    status = os.stat(file)
    return status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Provide a new file that replaces `path` only after it is complete and flushed to disk."""
    check_target(path)
    target = os.path.realpath(path)  # A symbolic link stays, and its target is replaced.
    temporary = os.path.join(os.path.dirname(target), f".vsm-{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        if error.errno and error.filename in (None, temporary):
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            os.unlink(temporary)


# ---- Writing and reading the ZIP file


def is_archive(path: FilePath) -> bool:
    """Say whether a file starts with the ZIP signature. A pipe is not read, to keep its data."""
    is_workbook = os.fspath(path).lower().endswith((".xlsx", ".xlsm", ".xlsb", ".ods"))  # also ZIP
    if is_workbook or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(4) == _SIGNATURE


class Writer:
    """Adds members to an archive. The same object always gives the same bytes."""

    def __init__(self, file: BinaryIO, archive: zipfile.ZipFile) -> None:
        self._file, self._archive = file, archive

    def array(self, name: str, array: Array) -> None:
        """Add an array, little-endian and in C order, with its data aligned."""
        array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        header = io.BytesIO()
        npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(array))
        self._member(f"{name}.npy", header.getvalue(), array.reshape(-1).view(np.uint8).data)

    def _member(self, name: str, header: bytes, data: memoryview) -> None:
        info = zipfile.ZipInfo(name)
        info.create_system, info.external_attr = 3, 0o644 << 16  # Unix, rw-r--r--, on any system
        fixed = _LOCAL_HEADER.size + len(name) + _PADDING_EXTRA.size + _ZIP64_EXTRA + len(header)
        padding = -(self._file.tell() + fixed) % ALIGNMENT
        info.extra = _PADDING_EXTRA.pack(_PADDING_ID, padding) + bytes(padding)
        with self._archive.open(info, "w", force_zip64=True) as member:
            member.write(header)
            for span in parallel.spans(len(data), _STEP):
                member.write(data[span])

    def manifest(self, kind: str, fields: Json) -> None:
        """Add the manifest, which comes last."""
        manifest = {"format": FORMAT, "version": VERSION, "kind": kind, "fields": fields}
        text = json.dumps(manifest, indent=1, allow_nan=False).encode()
        self._member(MANIFEST, b"", memoryview(text))


@contextmanager
def writing(path: FilePath) -> Iterator[Writer]:
    """Write an archive atomically."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        yield Writer(file, archive)


class Unsuitable(ValueError):
    """An intact file cannot be used. `Reader.checking` puts the file's name before the message."""


class Reader:
    """An open archive. The manifest is checked at once, and each array when it is first read."""

    def __init__(self, path: FilePath, mapped: bool) -> None:
        self.path, self.mapped = os.fspath(path), mapped
        with open(path, "rb") as file, self.checking():
            self.file_version: object = file_version(file.fileno())
            if file.read(4) != _SIGNATURE:
                raise Unsuitable("is not a vsm file")
            try:
                entries = {entry.filename: entry for entry in zipfile.ZipFile(file).infolist()}
            except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
                raise Unsuitable(f"is truncated or damaged: {error}") from None
            if MANIFEST not in entries:
                raise Unsuitable(f"is not a vsm file: it has no {MANIFEST}")
            contents = _contents(file, mapped)
            self._members = {name: (_locate(contents, e), e.CRC) for name, e in entries.items()}
            self._verify(MANIFEST)
            manifest = json.loads(self._members.pop(MANIFEST)[0].tobytes())
            if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
                raise Unsuitable("is not a vsm file")
            self.version = checks.integer("its format version", manifest["version"], 1)
            if self.version > VERSION:
                raise Unsuitable(
                    f"has format version {self.version}, from a newer vsm; "
                    f"this one reads up to version {VERSION}, so upgrade it"
                )
            self.kind, self.fields = str(manifest["kind"]), dict(manifest["fields"])
            self._arrays = {
                name.removesuffix(".npy"): _view(data) for name, (data, _) in self._members.items()
            }

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Turn any error that a malformed file causes into a ValueError that names the file."""
        try:
            yield
        except Unsuitable as error:
            raise ValueError(f"{self.path} {error}") from None
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            if str(error).startswith(self.path):
                raise
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{self.path} is damaged: {cause}") from None
        except RecursionError:
            raise ValueError(f"{self.path} is damaged: its manifest nests too deeply") from None

    def shape(self, name: str) -> tuple[int, ...]:
        """Return the shape of an array, without reading it."""
        return tuple(self._arrays[name].shape)

    def array(self, name: str, dtypes: Sequence[str], shape: Sequence[int | None]) -> Array:
        """Return an array, read-only, after checking its type, its shape and its checksum."""
        array = self.unverified(name, dtypes, shape)
        self._verify(f"{name}.npy")
        return array

    def unverified(self, name: str, dtypes: Sequence[str], shape: Sequence[int | None]) -> Array:
        """Return an array without reading its values. In `shape`, None stands for any length."""
        array = np.asarray(self._arrays[name])
        sizes = zip(shape, array.shape, strict=False)
        if array.ndim != len(shape) or any(want not in (None, size) for want, size in sizes):
            raise ValueError(f"{name} has the wrong shape, {array.shape}")
        if array.dtype.name not in dtypes:
            raise ValueError(f"{name} has the wrong type, {array.dtype}")
        # Dask's messages are not aligned, nor is a file that another ZIP tool has repacked.
        return frozen(np.require(array, array.dtype.newbyteorder("="), ["ALIGNED"]))

    def _verify(self, name: str) -> None:
        data, expected = self._members[name]
        checksum = 0
        for span in parallel.spans(len(data), _STEP):
            checksum = zlib.crc32(data[span].data, checksum)
        if checksum != expected:
            raise ValueError(f"the checksum of {name} is wrong, so the file has been altered")


class MemoryWriter(Writer):
    """Collects the arrays of a record, for a pickle."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}

    def array(self, name: str, array: Array) -> None:
        """Add an array, in C order."""
        self.arrays[name] = np.ascontiguousarray(array)


class MemoryReader(Reader):
    """Reads the record in a pickle, which has no CRC-32."""

    def __init__(self, fields: Json, arrays: dict[str, Array]) -> None:
        self.path, self.mapped, self.file_version = "this pickle", False, None
        self.version, self.fields, self._arrays = VERSION, fields, arrays

    def _verify(self, name: str) -> None:
        pass


def _contents(file: BinaryIO, mapped: bool) -> Array:
    if mapped:
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    contents = aligned_zeros((size,), np.uint8)
    for span in parallel.spans(size, _STEP):
        file.readinto(contents[span].data)  # type: ignore[attr-defined]
    return frozen(contents)


def _locate(contents: Array, entry: zipfile.ZipInfo) -> Array:
    if entry.compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{entry.filename} is compressed")
    start = entry.header_offset + _LOCAL_HEADER.size
    if entry.header_offset >= 0 and start <= len(contents):
        signature, *sizes = _LOCAL_HEADER.unpack_from(contents.data, entry.header_offset)
        data = contents[start + sum(sizes) :][: entry.file_size]
        if signature == _SIGNATURE and len(data) == entry.file_size:
            return data
    raise ValueError(f"{entry.filename} is not where the directory says")


def _view(data: Array) -> Array:
    """Return the array in a .npy member, without a copy."""
    header = io.BytesIO(data[:4096].tobytes())
    try:
        npy.read_magic(header)
        shape, fortran_order, dtype = npy.read_array_header_1_0(header)
    except Exception:  # NumPy uses Python's parser here, which can raise many kinds of error
        raise ValueError("the header of an array cannot be read") from None
    body = data[header.tell() :]
    if fortran_order or dtype.kind not in "iuf" or math.prod(shape) * dtype.itemsize != len(body):
        raise ValueError("an array does not match its header")
    # body.view() would have the whole file as its base, and SciPy copies such small views.
    return np.frombuffer(body.data, dtype).reshape(shape)


# ---- Checking an array page by page, so that a mapped one is only read where it is used
#
# The ZIP checksum covers a whole array. An array `x` that is read in pieces therefore has another,
# `x.checksums`, with a checksum of each of its pages, as two 64-bit numbers.

PAGE = 1 << 14  # bytes
_PAGES_AT_ONCE = 1 << 12  # pages that are summed at a time, so that Ctrl-C works


def _checksums(values: Array) -> Array:
    stored = values.astype(values.dtype.newbyteorder("<"), copy=False).view(np.uint8)
    if len(stored) <= _PAGES_AT_ONCE * PAGE:
        return checksums.of_pages(stored, PAGE)
    spans = parallel.spans(len(stored), _PAGES_AT_ONCE * PAGE)
    return np.concatenate([checksums.of_pages(stored[span], PAGE) for span in spans])


def write_checksums(file: Writer, name: str, array: Array) -> None:
    """Write the checksums of a flat array's pages."""
    file.array(f"{name}.checksums", _checksums(array))


class Paged:
    """A flat array in a file. A value may be trusted once `read` has returned it."""

    def __init__(self, file: Reader, name: str, dtype: str, size: int | None = None) -> None:
        self._name, self.values = name, file.unverified(name, [dtype], [size])
        self._page_size, n_pages = PAGE // self.values.itemsize, -(-self.values.nbytes // PAGE)
        self._expected = file.array(f"{name}.checksums", ["uint64"], [2 * n_pages])
        self._unchecked = bytearray(b"\1") * n_pages

    def read(self, start: int, stop: int) -> Array:
        """Return a range of the values, after checking the pages that it touches."""
        name, end = self._name, -(-stop // self._page_size)
        if not 0 <= start <= stop <= len(self.values):
            raise ValueError(f"a range of {name} is out of bounds")
        if (first := self._unchecked.find(1, start // self._page_size, end)) >= 0:
            found = _checksums(self.values[first * self._page_size : end * self._page_size])
            if found.tobytes() != self._expected[2 * first : 2 * end].tobytes():
                raise ValueError(f"a checksum of {name} is wrong, so the file has been altered")
            self._unchecked[first:end] = bytes(end - first)
        return self.values[start:stop]
