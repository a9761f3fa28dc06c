"""Applies a function to the texts of each partition of a Dask bag, where they are produced."""

import io
import uuid
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

from vsm.distributed._cluster import Task

_Read: TypeAlias = Callable[[Iterable[str]], list[Any]]


def map_partitions(read: _Read, bag: Any) -> list[Task]:
    """Return the task of `read` for each partition.

    Dask fuses it with the tasks that produce the texts, so they stay on one worker.
    """
    return list((_from_bytes(read, bag) or bag.map_partitions(read)).to_delayed())


def _from_bytes(read: _Read, bag: Any) -> Any:
    """Return the same as `bag.map_partitions(read)` sooner, or None if this bag allows no shortcut.

    `dask.bag.read_text` with a `blocksize` decodes each block of bytes whole, copies it at four
    bytes a character, and makes a list of its lines. That takes as long as tokenizing them. For
    such a bag, the lines are instead decoded from the same blocks one at a time.
    """
    from dask.bag import Bag
    from dask.bag.core import reify
    from dask.bag.text import decode

    graph, name, tasks = dict(bag.dask), f"read-lines-{uuid.uuid4().hex}", {}
    for number, key in enumerate(bag.__dask_keys__()):
        match _parts(graph.get(key)):
            case [function, str(lines)] if function is reify:
                decoding = _parts(graph.get(lines))
            case _:
                return None
        match decoding:
            case [function, str(block), str(encoding), str(errors), None] if function is decode:
                tasks[name, number] = partial(_read_lines, read, encoding, errors), block
            case _:
                return None
    return Bag(graph | tasks, name, bag.npartitions)


def _parts(call: Any) -> list[Any]:
    """Return a task's function and arguments. Dask has had tasks as tuples, and as objects."""
    if hasattr(call, "func"):
        return [call.func, *(getattr(argument, "key", argument) for argument in call.args)]
    return list(call) if isinstance(call, tuple) else []


def _read_lines(read: _Read, encoding: str, errors: str, block: bytes) -> list[Any]:
    return read(io.TextIOWrapper(io.BytesIO(block), encoding, errors))
