"""Replaces a file in one step, so that a failed or killed write never damages the old one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import BinaryIO

from vsm._base.types import FilePath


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
