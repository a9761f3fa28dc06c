"""Builds Dask graphs, decides where their large inputs go, and runs them.

Every task is a pure function of its inputs, so Dask can redo whatever a lost worker held. For the
same reason a task's place is only a preference, and nothing is scattered from the client, since
scattered data cannot be computed again.
"""

import math
import uuid
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from vsm._support import parallel, sparse
from vsm._support.arrays import restored
from vsm._support.parallel import thread_count
from vsm._support.sparse import Block
from vsm._support.types import Sparse

try:
    import dask
    from dask.base import get_scheduler
except ImportError as error:
    raise ImportError("a cluster needs Dask: pip install 'dask[distributed]'") from error

Task: TypeAlias = Any  # a dask.delayed value, which may already be computed on a worker
Worker: TypeAlias = str | None  # an address, or None to leave the choice to Dask

FAN_IN = 4  # the most partial results that one task adds up
_TYPICAL_MEMORY = 4_000_000_000  # of one thread, if its worker states no limit


class Cluster:
    """A `distributed.Client`, or else the scheduler that Dask uses by default."""

    def __init__(self, client: Any) -> None:
        self._options = {"scheduler": client} if client else {}
        owner = getattr(get_scheduler(**self._options), "__self__", None)
        self._client: Any = owner if hasattr(owner, "who_has") else None

    def threads(self) -> list[Worker]:
        """Return the worker of each thread. Those of one worker are next to each other."""
        if not self._client:
            return [None] * thread_count(None)
        counts = self._client.nthreads()
        return [worker for worker in sorted(counts) for _ in range(counts[worker])] or [None]

    def memory(self) -> float:
        """Return the bytes that each thread can count on."""
        workers = self._client.scheduler_info()["workers"].values() if self._client else []
        limits = [w["memory_limit"] / w["nthreads"] for w in workers if w["memory_limit"]]
        return float(min(limits, default=_TYPICAL_MEMORY))

    def holders(self, persisted: list[Task]) -> list[Worker]:
        """Return a worker that holds each of these finished tasks."""
        if not self._client:
            return [None] * len(persisted)
        held = self._client.who_has(self._client.futures_of(persisted))
        return [min(held.get(each.key) or [None]) for each in persisted]

    def persist(self, tasks: list[Task]) -> list[Task]:
        """Start tasks, whose results stay on the workers for as long as they are referred to."""
        return list(dask.persist(*tasks, **self._options))

    def compute(self, tasks: list[Task]) -> list[Any]:
        """Run tasks, and fetch their results."""
        return [restored(result) for result in dask.compute(*tasks, **self._options)]


def task(function: Callable[..., Any], *arguments: Any, on: Worker = None) -> Task:
    """Return the task of calling a function, on the worker `on` if that is still alive.

    Dask gives many small tasks with a few common inputs to any idle worker, however large those
    inputs are. Naming the worker that holds them prevents that.
    """
    key = f"{function.__name__.lstrip('_')}-{uuid.uuid4().hex}"  # as the dashboard shows it
    with dask.annotate(workers=[on], allow_other_workers=True) if on else nullcontext():
        return dask.delayed(_call, pure=False)(function, *arguments, dask_key_name=key)


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*restored(arguments))  # arrays arrive unaligned inside Dask's messages


def shared(value: Any) -> Task:
    """Put a value in the graph once, however many tasks take it."""
    return dask.delayed(value, pure=False, traverse=False)


def tree(add: Callable[..., Any], parts: list[Task], on: Worker = None) -> Task:
    """Return the task that adds parts up, a few at a time. The last addition runs on `on`."""
    while len(parts) > FAN_IN:
        parts = [task(add, *parts[group]) for group in parallel.spans(len(parts), FAN_IN)]
    return task(add, *parts, on=on)


def groups(
    sizes: Sequence[int], homes: Sequence[Worker], threads: list[Worker], max_size: float
) -> list[tuple[Worker, list[int]]]:
    """Divide items into groups of about equal size, the same number of groups for each thread.

    There are enough groups to keep their mean size below `max_size`. An item joins a group on its
    *home*, the worker that already holds it, unless those groups are full.
    """
    n_rounds = max(math.ceil(sum(sizes) / max_size / len(threads)), 1)
    workers = [worker for worker in threads for _ in range(n_rounds)]
    members: list[list[int]] = [[] for _ in workers]
    loads, mean = np.zeros(len(workers)), sum(sizes) / len(workers)
    for item in sorted(range(len(sizes)), key=lambda item: -sizes[item]):
        has_room = (loads == 0) | (loads + sizes[item] / 2 <= mean)
        places = np.flatnonzero(has_room & [worker == homes[item] for worker in workers])
        place = places[loads[places].argmin()] if len(places) else loads.argmin()
        members[place].append(item)
        loads[place] += sizes[item]
    return [
        (worker, sorted(items)) for worker, items in zip(workers, members, strict=True) if items
    ]


def as_array(block: Block, width: int) -> Sparse:
    """Return a block as a CSR array with this many columns.

    Rows travel as blocks, because Dask knows the size of a tuple of arrays, and avoids moving it.
    """
    shape, indptr = (len(block.ends), width), np.append(0, block.ends)
    return sparse.assemble(block.values, block.indices, indptr, shape, "csr")


def add_arrays(*arrays: Sparse) -> Sparse:
    """Return the sum of dense or sparse arrays."""
    return sum(arrays[1:], arrays[0])


def sum_of(blocks: list[Task], width: int, dtype: DTypeLike, on: Worker = None) -> Task:
    """Return the task that adds up blocks of the same rows, in the type `dtype`."""

    def add_rows(*parts: Block) -> Block:
        return Block.of(add_arrays(*(as_array(p, width).astype(dtype, copy=False) for p in parts)))

    return tree(add_rows, blocks, on)
