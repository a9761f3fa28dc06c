"""The system calls behind vsm._io.atomic on Linux and macOS. vsm._io.windows has the same names."""

import os
import sys
from contextlib import suppress
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

_DESCRIPTORS = "/proc/self/fd"


def open_replaceable(path: str) -> BinaryIO:
    """Open a file for reading, so that it can be replaced while it is open or mapped."""
    return open(path, "rb")


def open_vanishing(name: str) -> BinaryIO | None:
    """Create a file in this name's folder that the system removes when it is closed."""
    if not (hasattr(os, "O_TMPFILE") and os.path.isdir(_DESCRIPTORS)):
        return None
    return open(os.open(os.path.dirname(name), os.O_TMPFILE | os.O_RDWR, 0o666), "r+b")


def link(file: BinaryIO, name: str) -> None:
    """Give a vanishing file a name that lasts."""
    lock(file)
    # Only with src_dir_fd does Python call linkat, which can follow the link in /proc. The value
    # is not used, since the path is absolute.
    os.link(f"{_DESCRIPTORS}/{file.fileno()}", name, src_dir_fd=file.fileno())


def lock(file: BinaryIO) -> None:
    """Protect a file from `remove_unless_locked` until it is closed."""
    with suppress(OSError):  # On a file system without locks, that function fails too.
        fcntl.flock(file, fcntl.LOCK_EX)


def remove_unless_locked(name: str) -> None:
    """Remove a file, or raise OSError if it is locked."""
    descriptor = os.open(name, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        os.unlink(name)
    finally:
        os.close(descriptor)


def replace(file: BinaryIO, name: str, target: str) -> None:
    """Move an open file from its name to the target."""
    os.replace(name, target)
