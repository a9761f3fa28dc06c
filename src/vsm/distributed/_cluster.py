"""A corpus whose partitions stay on Dask workers, and the graphs that count it there.

Every task is a pure function of its inputs, so Dask can redo whatever a lost worker held.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from vsm import _core, _labels
from vsm._base.arrays import offsets_of, restored
from vsm._base.types import Array, Floats, Ids, Integers, Label, Sparse, Splitter
from vsm._io import documents as _readers
from vsm._labels import Labels, Vocabulary, labels_for
from vsm._runtime import parallel, tuning
from vsm._runtime.context import SERIAL
from vsm._sparse import arrays as _sparse
from vsm._sparse.arrays import Block
from vsm.counting import documents as _documents
from vsm.counting.jobs import TermDocument, WordWord
from vsm.matrix.labelled import Matrix
from vsm.matrix.provenance import Provenance
from vsm.text import parts as _draft
from vsm.text import sources as _sources
from vsm.text import tally as _tally
from vsm.text.corpus import Plan, drafts_of_files, drafts_of_texts
from vsm.text.tally import Tally
from vsm.text.tokenizer import record_of

try:
    import dask
except ImportError as error:
    raise ImportError("a cluster needs Dask: pip install 'dask[distributed]'") from error

FAN_IN = 4  # the most partial results that one task adds up
_MAX_SHARDS = 64


class _Part(NamedTuple):
    """A partition, read. Its words are in the order of their hashes, which its ids follow."""

    ids: Ids
    offsets: Integers
    words: Tally
    hashes: Array
    names: list[str]


class Spread:
    """Documents on a cluster, with the vocabulary of them all."""

    def __init__(self, source: Any, tokenizer: Splitter, plan: Plan, client: Any) -> None:
        """Read Files or a bag of texts, and choose the words."""
        self.context, self._options = plan.context, {"scheduler": client} if client else {}
        if isinstance(source, _readers.Files):
            n_threads, split = max(sum(client.nthreads().values()), 1), _shared(tokenizer)
            parts = [_task(_read_files, files, split) for files in source.split(n_threads)]
        else:
            # Dask fuses this with what makes the texts, so they never travel between workers.
            read = source.map_partitions(partial(_read_texts, tokenizer=tokenizer)).to_delayed()
            parts = [_task(_checked, part, number) for number, part in enumerate(read)]
        self._parts = self._persist(parts)
        n_shards = min(len(parts), _MAX_SHARDS)
        limits = plan.min_count, plan.max_words, _shared(plan.vocabulary)
        shards = [
            _tree(_add_tallies, [_task(_shard, part, i, n_shards) for part in self._parts])
            for i in range(n_shards)
        ]
        sizes, choices = dask.compute(
            [_task(_sizes, part) for part in self._parts],
            [_task(_choose, shard, *limits) for shard in shards],
            **self._options,
        )
        n_tokens, n_documents, names = zip(*sizes, strict=True)
        self._firsts = offsets_of(np.array(n_tokens)).tolist()
        self.n_documents, self.names = sum(n_documents), [name for part in names for name in part]
        if not self.n_documents:
            raise ValueError("there are no documents: every partition is empty")

        tallies, n_seen, highest = zip(*choices, strict=True)
        chosen, pruned = _tally.total(tallies), False
        if plan.vocabulary is None:
            _tally.check_some_remain(max(highest), plan.min_count)
            self.words = chosen.best(plan.min_count, plan.max_words).vocabulary()
            pruned = len(self.words) < sum(n_seen)
        else:
            counts = np.zeros(len(plan.vocabulary), np.int64)
            counts[_labels.look_up(plan.vocabulary, chosen.words)] = chosen.counts
            self.words = Vocabulary(plan.vocabulary, counts)
        self.context = self.context.for_vocabulary(*_labels.sizes(self.words))
        self.source = Provenance(from_corpus=True, tokenizer=record_of(tokenizer), pruned=pruned)

    def _persist(self, tasks: list[Any]) -> list[Any]:
        return list(dask.persist(*tasks, **self._options))

    def _fetch(self, blocks: list[Any]) -> Iterator[Block]:
        """Yield computed blocks in order. Only one at a time is here."""
        with self.context.bar("counting", len(blocks)) as advance:
            while blocks:
                yield Block(*blocks.pop(0).compute(**self._options))
                advance(1)

    def term_document(self, job: TermDocument, names: Iterable[Label] | None) -> Matrix:
        """Count each partition's documents where it is."""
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
        job.choose(self.words, targets, contexts)
        assert job.rows.counts is not None
        additions = job.rows.counts * 2.0 * len(job.window.weights)
        whole = job.window.flat and additions.max(initial=0) <= tuning.MAX_NARROW
        cells = np.minimum(additions / len(self._parts), len(job.columns)).astype(np.int64) + 1
        rows = parallel.ranges(offsets_of(cells), tuning.BLOCK_CELLS)

        shared = _shared(job), _shared(rows), np.dtype(np.uint32 if whole else np.float64)
        partials = [
            _task(_count_windows, part, first, *shared)
            for part, first in zip(self._parts, self._firsts, strict=False)
        ]
        totals = _tree(_add_totals, [p[0] for p in partials])
        sums = [_tree(_add_rows, [p[1][i] for p in partials]) for i in range(len(rows))]
        totals, *blocks = self._persist([totals, *(_task(_as_block, part) for part in sums)])
        totals = totals.compute(**self._options)
        return job.matrix(self._fetch(blocks), totals, self.source, self.context)


def _task(function: Callable[..., Any], *arguments: Any) -> Any:
    key = f"{function.__name__.lstrip('_')}-{uuid.uuid4().hex}"  # as the dashboard shows it
    return dask.delayed(_call, pure=False)(function, *arguments, dask_key_name=key)


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*restored(arguments))  # an array may lie at any byte of the message it came in


def _shared(value: Any) -> Any:
    """Put a value in the graph once, however many tasks take it."""
    return dask.delayed(value, pure=False, traverse=False)


def _tree(add: Callable[..., Any], parts: list[Any]) -> Any:
    while len(parts) > 1:
        parts = [_task(add, *parts[group]) for group in parallel.spans(len(parts), FAN_IN)]
    return parts[0]


# What follows runs on the workers, on one thread each: Dask runs as many tasks as it has threads.


def _read_files(files: _readers.Files, tokenizer: Splitter) -> _Part:
    names: dict[str, None] = {}
    (draft,) = drafts_of_files(files, tokenizer, names, SERIAL)
    return _settled(draft, list(names))


def _read_texts(texts: Any, tokenizer: Splitter) -> list[_Part | TypeError]:
    """Return a partition of one item. An error waits for a task that knows its number."""
    try:
        documents = _sources.iterate(texts, "a partition", "[text]")
        (draft,) = drafts_of_texts(documents, tokenizer, SERIAL)
    except TypeError as error:
        return [error]
    return [_settled(draft, [])]


def _checked(read: list[_Part | TypeError], number: int) -> _Part:
    if isinstance(read[0], TypeError):
        raise TypeError(f"in partition {number}, {read[0]}") from read[0]
    return read[0]


def _settled(draft: _draft.Draft, names: list[str]) -> _Part:
    words = draft.tally()
    order, hashes = words.by_hash()
    tokens = draft.settle(_draft.numbering(order, len(words.counts)), SERIAL)
    return _Part(*tokens, words.take(order), hashes, names)


def _sizes(part: _Part) -> tuple[int, int, list[str]]:
    return len(part.ids), len(part.offsets) - 1, part.names


def _shard(part: _Part, number: int, n_shards: int) -> Tally:
    span = _tally.shard(part.hashes, number, n_shards)
    return part.words.take(np.arange(span.start, span.stop))


def _add_tallies(*tallies: Tally) -> Tally:
    total = _tally.total(tallies)
    return total.take(np.arange(len(total.counts)))


def _choose(
    shard: Tally, min_count: int, max_words: int | None, given: Labels | None
) -> tuple[Tally, int, int]:
    """Return the words of a shard that may be kept, how many it has, and its highest count."""
    if given is None:
        kept = shard.best(min_count, max_words)
    else:
        kept = shard.take(np.flatnonzero(_labels.look_up(given, shard.words) >= 0))
    return kept, len(shard.counts), int(shard.counts.max(initial=0))


def _encoded(part: _Part, words: Vocabulary) -> tuple[Ids, Integers]:
    ids = part.ids.copy()
    _core.renumber(ids, _labels.look_up(words, part.words.words))
    return ids, part.offsets


def _count_documents(part: _Part, words: Vocabulary) -> tuple[Array, ...]:
    blocks = _documents.count(*_encoded(part, words), len(words), SERIAL)
    dtype = np.uint32 if len(part.ids) <= tuning.MAX_NARROW else np.int64
    values, indices, indptr = _sparse.concatenate(blocks, len(words), dtype, len(part.ids))
    return indices, values, indptr[1:].astype(np.int64)


def _count_windows(
    part: _Part, first: int, job: WordWord, rows: list[slice], dtype: Any
) -> tuple[Floats | None, list[Sparse]]:
    blocks, totals = job.count(*_encoded(part, job.words), first, SERIAL)
    held: list[Block] = []

    def lines(n: int) -> Iterator[Block]:
        """Yield the next n rows."""
        while n:
            head, *rest = (held.pop() if held else next(blocks)).cut(n)
            held.extend(rest)
            n -= len(head.ends)
            yield head

    shapes = [(span.stop - span.start, len(job.columns)) for span in rows]
    return totals, [
        _sparse.join(lines(n), (n, width), "csr", dtype, n * width) for n, width in shapes
    ]


def _add_totals(*totals: Floats | None) -> Floats | None:
    return None if totals[0] is None else np.sum(np.array(totals), axis=0)


def _add_rows(*parts: Sparse) -> Sparse:
    return sum(parts[1:], parts[0])


def _as_block(rows: Sparse) -> tuple[Array, ...]:
    return tuple(Block.of(rows))
