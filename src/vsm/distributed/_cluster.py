"""A corpus whose partitions stay on Dask workers, and the graphs that count it there.

Every task is a pure function of its inputs, so Dask can redo whatever a lost worker held.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from vsm import _labels
from vsm._base.arrays import offsets_of, restored
from vsm._base.types import Array, Floats, Ids, Integers, Label, Sparse, Splitter
from vsm._io.documents import Files
from vsm._labels import Vocabulary, labels_for
from vsm._runtime import parallel, tuning
from vsm._runtime.context import SERIAL, Context
from vsm._sparse import arrays as _sparse
from vsm._sparse.arrays import Block
from vsm.counting import documents as _documents
from vsm.counting.jobs import TermDocument, WordWord
from vsm.counting.windows import WindowCounter
from vsm.matrix.labelled import Matrix
from vsm.matrix.provenance import Provenance
from vsm.text import sources
from vsm.text.choice import Choice
from vsm.text.details import Details
from vsm.text.parts import Part
from vsm.text.reading import read_files, read_texts
from vsm.text.tally import Tally, shard_bounds, total
from vsm.text.tokenizer import record_of

try:
    import dask
except ImportError as error:
    raise ImportError("a cluster needs Dask: pip install 'dask[distributed]'") from error

FAN_IN = 4  # the most partial results that one task adds up
_MAX_SHARDS = 64


class _Partition(NamedTuple):
    """A partition that has been read. The words of its part are sorted by their hashes."""

    part: Part
    hashes: Array
    names: list[str]


class Spread:
    """Documents on a cluster, and the vocabulary of all of them."""

    def __init__(
        self, source: Any, tokenizer: Splitter, choice: Choice, context: Context, client: Any
    ) -> None:
        """Read Files or a bag of texts, and choose the words."""
        self._options = {"scheduler": client} if client else {}
        if isinstance(source, Files):
            n_threads, split = max(sum(client.nthreads().values()), 1), _shared(tokenizer)
            parts = [_task(_read_files, files, split) for files in source.split(n_threads)]
        else:
            # Dask fuses this task with the one that produces the texts, so they stay on one worker.
            read = source.map_partitions(partial(_read_texts, tokenizer=tokenizer)).to_delayed()
            parts = [_task(_checked, part, number) for number, part in enumerate(read)]
        self._parts = self._persist(parts)
        n_shards = min(len(parts), _MAX_SHARDS)
        shared_choice = _shared(choice)
        shards = [
            _tree(_add_tallies, [_task(_shard, part, i, n_shards) for part in self._parts])
            for i in range(n_shards)
        ]
        sizes, shortlists = dask.compute(
            [_task(_sizes, part) for part in self._parts],
            [_task(Choice.shortlist, shared_choice, shard) for shard in shards],
            **self._options,
        )
        n_tokens, n_documents, names = zip(*sizes, strict=True)
        self._firsts = offsets_of(np.array(n_tokens)).tolist()
        self.n_documents, self.names = sum(n_documents), [name for part in names for name in part]
        if not self.n_documents:
            raise ValueError("there are no documents: every partition is empty")

        self.words, pruned = choice.vocabulary(shortlists, context.budget)
        self.context = context.for_vocabulary(*_labels.sizes(self.words))
        self.source = Provenance(from_corpus=True, tokenizer=record_of(tokenizer), pruned=pruned)

    def _persist(self, tasks: list[Any]) -> list[Any]:
        return list(dask.persist(*tasks, **self._options))

    def _fetch(self, blocks: list[Any]) -> Iterator[Block]:
        """Yield computed blocks in order, fetching one at a time from the cluster."""
        with self.context.bar("counting", len(blocks)) as advance:
            while blocks:
                yield Block(*blocks.pop(0).compute(**self._options))
                advance(1)

    def term_document(self, job: TermDocument, names: Iterable[Label] | None) -> Matrix:
        """Count each partition's documents on the worker that holds it."""
        labels = labels_for(names, self.n_documents, "names", "documents")
        words = _shared(self.words)
        blocks = self._persist([_task(_count_documents, part, words) for part in self._parts])
        return job.matrix(self._fetch(blocks), self.words, labels, self.source, self.context)

    def word_word(
        self,
        job: WordWord,
        targets: Iterable[Label] | None = None,
        contexts: Iterable[Label] | None = None,
    ) -> Matrix:
        """Count each partition's windows, and add the results up a block of rows at a time."""
        counter = WindowCounter(job, self.words, targets, contexts)
        cells = counter.most_cells(len(self._parts)) + 1
        rows = parallel.ranges(offsets_of(cells), tuning.BLOCK_CELLS)

        shared = _shared(counter), _shared(rows)
        partials = [
            _task(_count_windows, part, first, *shared)
            for part, first in zip(self._parts, self._firsts, strict=False)
        ]
        totals = _tree(_add_totals, [p[0] for p in partials])
        sums = [_tree(_add_rows, [p[1][i] for p in partials]) for i in range(len(rows))]
        totals, *blocks = self._persist([totals, *(_task(_as_block, part) for part in sums)])
        totals = totals.compute(**self._options)
        return counter.matrix(self._fetch(blocks), totals, self.source, self.context)


def _task(function: Callable[..., Any], *arguments: Any) -> Any:
    key = f"{function.__name__.lstrip('_')}-{uuid.uuid4().hex}"  # as the dashboard shows it
    return dask.delayed(_call, pure=False)(function, *arguments, dask_key_name=key)


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*restored(arguments))  # arrays arrive unaligned inside Dask's messages


def _shared(value: Any) -> Any:
    """Put a value in the graph once, however many tasks take it."""
    return dask.delayed(value, pure=False, traverse=False)


def _tree(add: Callable[..., Any], parts: list[Any]) -> Any:
    while len(parts) > 1:
        parts = [_task(add, *parts[group]) for group in parallel.spans(len(parts), FAN_IN)]
    return parts[0]


# The functions below run on the workers. Each uses one thread, because Dask already runs as many
# tasks as a worker has threads.


def _read_files(files: Files, tokenizer: Splitter) -> _Partition:
    details = Details(files)
    (part,) = read_files(files, tokenizer, details, SERIAL)
    return _Partition(*part.sorted_by_hash(SERIAL), list(details.names() or ()))


def _read_texts(texts: Any, tokenizer: Splitter) -> list[_Partition | TypeError]:
    """Return a list of one item. An error is returned, so that `_checked` can say where it was."""
    try:
        (part,) = read_texts(sources.iterate(texts, "a partition", "[text]"), tokenizer, SERIAL)
    except TypeError as error:
        return [error]
    return [_Partition(*part.sorted_by_hash(SERIAL), [])]


def _checked(read: list[_Partition | TypeError], number: int) -> _Partition:
    if isinstance(read[0], TypeError):
        raise TypeError(f"in partition {number}, {read[0]}") from read[0]
    return read[0]


def _sizes(partition: _Partition) -> tuple[int, int, list[str]]:
    return len(partition.part.ids), len(partition.part.offsets) - 1, partition.names


def _shard(partition: _Partition, number: int, n_shards: int) -> Tally:
    start, stop = shard_bounds(partition.hashes, n_shards)[number : number + 2]
    return partition.part.words.take(np.arange(start, stop))


def _add_tallies(*tallies: Tally) -> Tally:
    return total(tallies)


def _encoded(partition: _Partition, words: Vocabulary) -> tuple[Ids, Integers]:
    """Encode a copy of the ids, because Dask may give the same partition to other tasks."""
    return partition.part._replace(ids=partition.part.ids.copy()).encode(words, SERIAL)


def _count_documents(partition: _Partition, words: Vocabulary) -> tuple[Array, ...]:
    blocks = _documents.count(*_encoded(partition, words), len(words), SERIAL)
    dtype = np.uint32 if len(partition.part.ids) <= tuning.MAX_NARROW else np.int64
    values, indices, indptr = _sparse.concatenate(
        blocks, len(words), dtype, len(partition.part.ids)
    )
    return indices, values, indptr[1:].astype(np.int64)


def _count_windows(
    partition: _Partition, first: int, counter: WindowCounter, rows: list[slice]
) -> tuple[Floats | None, list[Sparse]]:
    counted, totals = counter.count(*_encoded(partition, counter.words), first, SERIAL)
    blocks, dtype = iter(counted), counter.sum_type
    held: list[Block] = []

    def lines(n: int) -> Iterator[Block]:
        """Yield the next n rows."""
        while n:
            head, *rest = (held.pop() if held else next(blocks)).cut(n)
            held.extend(rest)
            n -= len(head.ends)
            yield head

    shapes = [(span.stop - span.start, len(counter.columns)) for span in rows]
    return totals, [
        _sparse.join(lines(n), (n, width), "csr", dtype, n * width) for n, width in shapes
    ]


def _add_totals(*totals: Floats | None) -> Floats | None:
    return None if totals[0] is None else np.sum(np.array(totals), axis=0)


def _add_rows(*parts: Sparse) -> Sparse:
    return sum(parts[1:], parts[0])


def _as_block(rows: Sparse) -> tuple[Array, ...]:
    return tuple(Block.of(rows))
