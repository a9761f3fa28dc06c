"""Replaces a file in one step, so that a failed or killed write leaves the folder as it was.

Where the system allows it, the new contents go to a file that vanishes with the process, and get a
lasting name only when they are complete. Elsewhere they go to a hidden file. If its writer is
killed, the next write to that folder removes it.
"""

import os
import secrets
import shutil
import socket
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import BinaryIO

from vsm._base.types import FilePath

if sys.platform == "win32":
    from vsm._io import windows as _system
else:
    from vsm._io import posix as _system

open_replaceable = _system.open_replaceable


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


def version(file: FilePath | int) -> tuple[int, int, int]:
    """Return a value that changes when a file, given by path or descriptor, is written again."""
    status = os.stat(file)
    return status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Provide a new file that replaces `path` only after it is complete and flushed to disk."""
    target = os.path.realpath(path)
    check_target(path)
    # Locks may not reach other hosts that share the folder, so each host has names of its own.
    host = zlib.crc32(os.fsencode(socket.gethostname()))
    prefix = os.path.join(os.path.dirname(target), f".vsm-{host:08x}-")
    try:
        with _written(target, prefix) as file:
            yield file
    except OSError as error:
        if error.errno and (error.filename is None or str(error.filename).startswith(prefix)):
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        raise


@contextmanager
def _written(target: str, prefix: str) -> Iterator[BinaryIO]:
    try:
        file = _system.open_vanishing(_new_name(prefix))
    except OSError:
        file = None  # If the folder is at fault, opening a hidden file says so.
    if file is None:
        with _hidden(target, prefix) as file:
            yield file
        return
    with file, _removing(_new_name(prefix)) as name:
        with _flushed(file, target):
            yield file
        try:
            _system.link(file, name)
        except OSError:  # Some file systems, such as FAT, have no hard links.
            with _hidden(target, prefix) as copy:
                file.seek(0)
                shutil.copyfileobj(file, copy)
        else:
            _system.replace(file, name, target)


@contextmanager
def _hidden(target: str, prefix: str) -> Iterator[BinaryIO]:
    """Write to a hidden file, which is locked to show that its writer is alive."""
    folder, start = os.path.split(prefix)
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith(start) and name.endswith(".tmp"):
                with suppress(OSError):
                    _system.remove_unless_locked(os.path.join(folder, name))
    while True:
        with _removing(_new_name(prefix)) as name, open(name, "xb") as file:
            _system.lock(file)
            if os.path.exists(name):  # Another write may have removed it before it was locked.
                with _flushed(file, target):
                    yield file
                _system.replace(file, name, target)
                return


@contextmanager
def _flushed(file: BinaryIO, target: str) -> Iterator[None]:
    """Give a file the target's permissions before the block, and flush it to disk afterwards."""
    if sys.platform != "win32":
        with suppress(FileNotFoundError):
            os.fchmod(file.fileno(), stat.S_IMODE(os.stat(target).st_mode))
    yield
    file.flush()
    os.fsync(file.fileno())


def _new_name(prefix: str) -> str:
    return f"{prefix}{secrets.token_hex(8)}.tmp"


@contextmanager
def _removing(name: str) -> Iterator[str]:
    try:
        yield name
    finally:
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(name)
