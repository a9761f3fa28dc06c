"""The system calls behind vsm._io.atomic on Windows. vsm._io.posix has the same names.

Windows does not replace a file that is open or mapped. But if each handle to the file was opened
with FILE_SHARE_DELETE, it can be renamed, and marked for deletion when the last handle closes.
"""

import ctypes
import os
import sys
import time
from contextlib import suppress
from typing import BinaryIO

_GENERIC_READ = 0x80000000
_SHARE_READ_WRITE_DELETE = 7
_OPEN_EXISTING = 3
_RECENT = 60  # seconds

if sys.platform == "win32":
    import msvcrt
    from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID

    _create_file = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
    _create_file.argtypes = LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE
    _create_file.restype = HANDLE

    def open_replaceable(path: str) -> BinaryIO:
        """Open a file for reading, so that it can be replaced while it is open or mapped."""
        return open(path, "rb", opener=_open_shared)

    def _open_shared(path: str, flags: int) -> int:
        handle = _create_file(
            path, _GENERIC_READ, _SHARE_READ_WRITE_DELETE, None, _OPEN_EXISTING, 0, None
        )
        if handle == HANDLE(-1).value:
            error = ctypes.WinError(ctypes.get_last_error())
            error.filename = path
            raise error
        return msvcrt.open_osfhandle(handle, flags)

    def open_vanishing(name: str) -> BinaryIO | None:
        """Create a file of this name that the system removes when it is closed."""
        return open(name, "x+b", opener=lambda path, flags: os.open(path, flags | os.O_TEMPORARY))

    def link(file: BinaryIO, name: str) -> None:
        """Give a vanishing file a name that lasts."""
        os.link(file.name, name)

    def lock(file: BinaryIO) -> None:
        """Do nothing, since Windows does not remove a file that `open` has opened."""

    def remove_unless_locked(name: str) -> None:
        """Remove a file, or raise OSError if it is open."""
        # A recent file may have been closed by `replace`, and be about to move.
        if time.time() - os.path.getmtime(name) > _RECENT:
            os.unlink(name)

    def replace(file: BinaryIO, name: str, target: str) -> None:
        """Close a file and move it from its name to the target, which may be mapped."""
        os.utime(name)
        file.close()
        try:
            os.replace(name, target)
        except PermissionError:
            if not os.access(target, os.W_OK):
                raise
            old = f"{name}.old"
            os.rename(target, old)
            try:
                os.rename(name, target)
            except BaseException:
                os.rename(old, target)
                raise
            with suppress(OSError):  # The new file is in place, so the save has succeeded.
                os.close(os.open(old, os.O_RDONLY | os.O_TEMPORARY))
