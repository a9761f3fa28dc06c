"""A corpus whose partitions stay on Dask workers: reading it, and choosing its words.

Each partition of a Dask bag is read into one part, with a tally of its words. The tallies are added
up in shards, which divide the words by their hashes. `vsm.text.parts` describes these steps.

In this package, a function that is passed to `task` runs on a worker. It uses one thread, because
Dask already runs as many tasks as a worker has threads.
"""

import os
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from vsm import counting
from vsm._support import labels, sparse, tuning
from vsm._support import metadata as _metadata
from vsm._support.arrays import offsets_of
from vsm._support.labels import Labels, Vocabulary, labels_for
from vsm._support.parallel import SERIAL, Context
from vsm._support.sparse import Block, Blocks
from vsm._support.types import Array, Ids, Integers, Json, Splitter
from vsm.counting import term_document_matrix
from vsm.distributed.cluster import Cluster, Task, shared, sum_of, task, tree
from vsm.matrix import Matrix, Provenance
from vsm.text import corpus, reading
from vsm.text.files import Files
from vsm.text.parts import Choice, Part, Tally, shard_bounds, total
from vsm.text.reading import Details, read_files, read_texts
from vsm.text.tokenizer import record_of, resolve

_MAX_SHARDS = 64
_SHARD_WORDS = 1 << 22  # the entries of all partitions' tallies that one shard adds up


class Partition(NamedTuple):
    """A partition that has been read. The words of its part are sorted by their hashes."""

    part: Part
    hashes: Array
    names: list[str]

    def encoded(self, words: Vocabulary, room: Ids) -> tuple[Ids, Integers]:
        """Encode a copy of the ids at the start of `room`. Other tasks may need the original."""
        ids = room[: len(self.part.ids)]
        ids[:] = self.part.ids
        return self.part._replace(ids=ids).encode(words, SERIAL)


class ClusterCorpus:
    """Documents on a cluster, and the vocabulary of all of them."""

    def __init__(self, source: Any, client: Any, options: Json) -> None:
        """Read a bag of texts, or the command line's files, with the options of `from_texts`."""
        context = Context.of(*itemgetter("n_jobs", "progress", "memory", "scratch")(options))
        choice = Choice.of(*itemgetter("min_count", "max_words", "vocabulary")(options))
        tokenizer, metadata = resolve(options["tokenizer"]), _metadata.checked(options["metadata"])
        corpus.check_vocabulary(choice.given, tokenizer)
        self.cluster = cluster = Cluster(client)
        if isinstance(source, Files):
            ranges, shared_tokenizer = source.split(len(cluster.threads())), shared(tokenizer)
            parts = [task(_read_files, files, shared_tokenizer) for files in ranges]
        elif hasattr(source, "columns") or not hasattr(source, "map_partitions"):
            raise TypeError(
                f"texts must be a Dask bag, not {type(source).__name__}; "
                "make one with dask.bag.read_text(paths) or dask.bag.from_sequence(texts)"
            )
        else:
            read = source.map_partitions(partial(_read_texts, tokenizer=tokenizer)).to_delayed()
            parts = [task(_checked, part, number) for number, part in enumerate(read)]
        self.partitions = cluster.persist(parts)
        sizes = cluster.compute([task(_sizes, part) for part in self.partitions])
        self.n_tokens, n_words, n_documents, names = zip(*sizes, strict=True)
        self.firsts = offsets_of(np.array(self.n_tokens)).tolist()  # each partition's first token
        self.n_documents, self._document_ends = sum(n_documents), np.cumsum(n_documents)
        if not self.n_documents:
            raise ValueError("there are no documents: every partition is empty")
        self.metadata = _metadata.checked(metadata, self.n_documents)
        self.names = (
            _names_in(source, [name for part in names for name in part], self.n_documents)
            if isinstance(source, Files)
            else labels_for(options["names"], self.n_documents, "names", "documents")
        )

        n_shards = max(len(cluster.threads()), sum(n_words) // _SHARD_WORDS)
        n_shards, shared_choice = min(n_shards, len(parts), _MAX_SHARDS), shared(choice)
        placed = list(zip(self.partitions, cluster.holders(self.partitions), strict=True))
        shards = [
            tree(_add_tallies, [task(_shard, part, i, n_shards, on=home) for part, home in placed])
            for i in range(n_shards)
        ]
        shortlists = cluster.compute([task(Choice.shortlist, shared_choice, s) for s in shards])
        self.words, pruned = choice.vocabulary(shortlists, context.budget)
        self.context = context.for_vocabulary(*labels.sizes(self.words))
        self.source = Provenance(from_corpus=True, tokenizer=record_of(tokenizer), pruned=pruned)

    def fetched(self, blocks: list[Task], spans: list[slice]) -> Blocks:
        """Return persisted blocks of these lines. Each is released once it has been fetched."""
        held = {span.start: block for span, block in zip(spans, blocks, strict=True)}
        spans = [span for span in spans if span.stop > span.start]  # A partition may be empty.

        def fetch(lines: slice) -> Any:
            return self.cluster.compute([held.pop(lines.start)])[0]

        return Blocks(fetch, spans, self.context, "counting")

    def term_document(self, by: Any, dtype: np.dtype[np.generic]) -> Matrix:
        """Count each partition's documents, or their groups, on the worker that holds it."""
        words = shared(self.words)
        if by is None:
            columns = labels_for(self.names, self.n_documents, "names", "documents")
            blocks = [task(_count, part, words) for part in self.partitions]
            ends = [0, *self._document_ends.tolist()]
        else:
            codes, columns = _metadata.groups(by, self.metadata, self.names)
            placed = zip(self.partitions, np.split(codes, self._document_ends[:-1]), strict=True)
            parts = [task(_count, part, words, groups, len(columns)) for part, groups in placed]
            blocks = [sum_of(parts, len(self.words), np.int64)]
            ends = [0, len(columns)]
        fetched = self.fetched(self.cluster.persist(blocks), list(map(slice, ends, ends[1:])))
        return term_document_matrix(fetched, self.words, columns, dtype, self.source, self.context)


def _names_in(files: Files, found: list[str], n_documents: int) -> Labels | None:
    """Return the names that the workers found, if they were asked for or are all different."""
    if found == list(map(os.path.abspath, files.paths)):  # as the workers were given them
        found = files.paths
    is_asked = files.document == "file" or files.columns.name is not None
    has_names = is_asked or len(set(found)) == n_documents
    return Labels(found, "the documents' names") if has_names else None


def _read_files(files: Files, tokenizer: Splitter) -> Partition:
    details = Details(files)
    (part,) = read_files(files, tokenizer, details, SERIAL)
    return Partition(*part.sorted_by_hash(SERIAL), list(details.names() or ()))


def _read_texts(texts: Any, tokenizer: Splitter) -> list[Partition | TypeError]:
    """Return a list of one item. An error is returned, so that `_checked` can say where it was."""
    try:
        (part,) = read_texts(reading.iterate(texts, "a partition", "[text]"), tokenizer, SERIAL)
    except TypeError as error:
        return [error]
    return [Partition(*part.sorted_by_hash(SERIAL), [])]


def _checked(read: list[Partition | TypeError], number: int) -> Partition:
    if isinstance(read[0], TypeError):
        raise TypeError(f"in partition {number}, {read[0]}") from read[0]
    return read[0]


def _sizes(partition: Partition) -> tuple[int, int, int, list[str]]:
    part = partition.part
    return len(part.ids), len(part.words.counts), len(part.offsets) - 1, partition.names


def _shard(partition: Partition, number: int, n_shards: int) -> Tally:
    """Return the words of a partition that belong to one shard, with their counts."""
    start, stop = shard_bounds(partition.hashes, n_shards)[number : number + 2]
    return partition.part.words.take(np.arange(start, stop))


def _add_tallies(*tallies: Tally) -> Tally:
    return total(tallies)


def _count(
    partition: Partition, words: Vocabulary, groups: Ids | None = None, n_groups: int = 0
) -> Block:
    """Return a line for each document or, given the group of each, for all `n_groups` groups."""
    n_tokens = len(partition.part.ids)
    tokens = partition.encoded(words, np.empty(n_tokens, np.int32))
    blocks = counting.count_documents(*tokens, groups, len(words), SERIAL)
    dtype = np.uint32 if n_tokens <= tuning.MAX_NARROW else np.int64
    values, indices, indptr = sparse.concatenate(blocks, len(words), dtype, n_tokens)
    indptr = np.pad(indptr, (0, max(n_groups + 1 - len(indptr), 0)), "edge")
    return Block(indices, values, indptr[1:].astype(np.int64))
