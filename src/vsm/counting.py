"""From a Corpus to a Matrix of counts: `term_document` and `word_word`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from vsm import _core
from vsm._support import budget as _budget
from vsm._support import checks, labels, parallel, sparse, tuning
from vsm._support import metadata as _metadata
from vsm._support.arrays import HoldsArrays, frozen, offsets_of
from vsm._support.budget import Budget, Size
from vsm._support.labels import Labels, Vocabulary, labels_for
from vsm._support.parallel import Context, PerThread
from vsm._support.sparse import Block, Blocks
from vsm._support.types import Array, FilePath, Floats, Ids, Integers, Label, Sparse
from vsm.matrix import Margin, Matrix, Provenance, Windows, unchecked_matrix
from vsm.text.corpus import Corpus

# ---- The positions of each word, from which windows and n-grams are counted.


def parts_of(n_tokens: int, n_words: int) -> list[slice]:
    """Cut tokens into parts that are much longer than the vocabulary.

    Each part keeps a count for every word, so short parts would waste memory and time.
    """
    return parallel.spans(n_tokens, max(2 * tuning.GRAIN, 10 * n_words))


def list_positions(
    ids: Ids, parts: list[slice], counts: Integers, words: Array, context: Context
) -> tuple[Array, Integers]:
    """Return the positions of these words, one word after another, and where each word's begin.

    counts[p, id + 1] says how often an id occurs in part p, and is overwritten. Positions have
    32 bits, so there must be fewer than 2³² ids.
    """
    columns = words + 1
    starts = offsets_of(counts.sum(axis=0)[columns])
    positions = np.empty(starts[-1] + _core.SLACK, np.uint32)
    positions[starts[-1] :] = 0

    def with_cursors() -> Iterator[tuple[slice, Integers]]:
        """Give each part its own stretch of every word's list, so that threads never collide."""
        cursors = starts[:-1].copy()
        for part, row in zip(parts, counts, strict=True):
            sizes = row[columns]
            row.fill(-1)
            row[columns] = cursors
            cursors += sizes
            yield part, row

    def write(task: tuple[slice, Integers]) -> None:
        part, cursors = task
        _core.list_positions(ids, part.start, part.stop, cursors, positions)

    context.run(write, with_cursors())
    return positions, starts


class Stream:
    """Token ids with a blank, the id `n_words`, before each document and after the last."""

    def __init__(self, ids: Ids, offsets: Integers, n_words: int, context: Context) -> None:
        self._context = context
        self.ids = np.empty(len(ids) + len(offsets), np.int32)
        cuts = [0, *(part.start for part in parts_of(len(ids), n_words)[1:]), len(ids)]
        # A document's blank is in the same part as its first token. The last part takes the rest.
        breaks = [*np.searchsorted(offsets, cuts[:-1]).tolist(), len(offsets)]
        self.parts = [slice(*ends) for ends in pairwise(np.add(cuts, breaks).tolist())]
        self._counts = np.zeros((len(self.parts), n_words + 2), np.int64)

        def lay_out(i: int) -> None:
            starts, stream = offsets[breaks[i] : breaks[i + 1]], self.ids[self.parts[i]]
            _core.lay_out(ids, cuts[i], cuts[i + 1], starts, stream, self._counts[i])

        context.run(lay_out, range(len(self.parts)))

    def index(self, words: Array) -> tuple[Array, Integers]:
        """Return `list_positions` of the stream. This uses up its counts, so it works only once."""
        counts = self._counts
        del self._counts
        return list_positions(self.ids, self.parts, counts, words, self._context)


# ---- The buffers in which a counting kernel sums one row. `vsm._core` describes their use.


class Accumulator(NamedTuple):
    """A cell for the id -1 and for each column, and room to list the columns that a row touches."""

    cells: Array
    touched: Ids


def accumulators(n_columns: int, dtype: type[np.generic]) -> PerThread[Accumulator]:
    """Return an accumulator for each thread."""
    return PerThread(
        lambda: Accumulator(
            np.zeros(n_columns + 1, dtype), np.zeros(n_columns + _core.SLACK, np.int32)
        )
    )


def sum_type(largest: float, whole: bool = True) -> type[np.generic]:
    """Return the type in which to take sums up to `largest`. float64 is exact up to 2⁵³."""
    return np.uint32 if whole and largest <= tuning.MAX_NARROW else np.float64


# ---- What counts in one process and on a cluster share.

MAX_WINDOW = 100_000


def term_document_matrix(
    blocks: Blocks,
    words: Vocabulary,
    names: Labels,
    dtype: np.dtype[np.generic],
    source: Provenance,
    context: Context,
) -> Matrix:
    """Build the Matrix from the documents' counts. `source` describes the corpus."""
    blocks = blocks.map(lambda block: _checked(block, dtype))
    shape = len(words), len(names)
    values = sparse.join(blocks, shape, "csc", dtype, n_tokens(words), context.budget)
    provenance = replace(source, counts="term-document", words="rows")
    return unchecked_matrix(values, words, names, provenance, counted_here=True)


class WordWord(HoldsArrays):
    """The options of `word_word`. A `WindowCounter` applies them to a vocabulary."""

    def __init__(
        self,
        window: int,
        decay: str | Sequence[float],
        direction: str = "both",
        close_gaps: bool = False,
        subsample: float | None = None,
        seed: int = 0,
        dtype: DTypeLike | None = None,
    ) -> None:
        window = checks.integer("window", window, 1, MAX_WINDOW)
        self.weights, self.scale = distance_weights(decay, window)
        self.options = Windows(
            window,
            decay if isinstance(decay, str) else self.weights.tolist(),
            checks.choice("direction", direction, ("both", "left", "right")),
            checks.flag("close_gaps", close_gaps),
            None if subsample is None else checks.positive("subsample", subsample),
            checks.seed(seed),
        )
        self.dtype = count_type(dtype, whole=self.options.decay == "flat")
        self.has_whole_weights = not (self.weights % 1).any()
        # The size of the window on the left and on the right.
        self.reach = window * (direction != "right"), window * (direction != "left")

    def provenance(self, source: Provenance) -> Provenance:
        """Return the record of these counts of a corpus."""
        return replace(source, counts="word-word", windows=self.options)

    def finish(self, block: Block) -> Block:
        """Divide a kernel's sums by the scale of the weights, and check that they fit `dtype`."""
        if self.scale != 1:
            block = block._replace(values=block.values[: block.size] / self.scale)
        return _checked(block, self.dtype)


def provenance_of_corpus(corpus: Corpus) -> Provenance:
    """Return what the counts of a corpus record about it: its tokenizer and any pruning."""
    return Provenance(from_corpus=True, **corpus._settings())


def counts_of(words: Vocabulary) -> Integers:
    """Return how often each word occurs in the corpus that is being counted."""
    assert words.counts is not None
    return words.counts


def n_tokens(words: Vocabulary) -> int:
    """Return the sum of the words' counts."""
    return int(counts_of(words).sum())


def distance_weights(decay: str | Sequence[float], window: int) -> tuple[Floats, float]:
    """Return the weight of each distance multiplied by a scale, and that scale.

    Where it can, the scale turns the weights into whole numbers. Their sums are then exact in any
    order, which makes the matrix symmetric to the last bit.
    """
    distances = np.arange(1, window + 1, dtype=np.float64)
    if isinstance(decay, str) or not isinstance(decay, Iterable):
        decay = checks.choice("decay", decay, ("flat", "linear", "harmonic"))
        if decay == "flat":
            return np.ones(window), 1
        if decay == "linear":
            return window + 1 - distances, window
        scale = math.lcm(*range(1, window + 1)) if window <= 20 else 1
        return scale / distances, scale
    weights = [checks.real("a weight in decay", weight, 0, 1e12) for weight in decay]
    if any(0 < weight < 1e-30 for weight in weights):
        raise ValueError("a weight in decay must be 0, or at least 1e-30")
    if len(weights) != window:
        raise ValueError(f"decay has {len(weights)} weights, but window={window} needs {window}")
    return np.array(weights), 1


def count_type(dtype: DTypeLike | None, whole: bool = True) -> np.dtype[np.generic]:
    """Check the `dtype` option of counts, which may or may not be whole numbers."""
    if dtype is None:
        return np.dtype(np.int64 if whole else np.float64)
    name = np.dtype(dtype).name
    if name not in sparse.VALUE_TYPES:
        raise ValueError(f"dtype must be an integer type, float32 or float64, not {name}")
    if not whole and not name.startswith("float"):
        raise ValueError(f"decayed counts are not whole numbers, so dtype cannot be {name}")
    return np.dtype(name)


def _checked(block: Block, dtype: np.dtype[np.generic]) -> Block:
    """Return a block, unless one of its counts is too large for `dtype`."""
    if dtype.kind != "f" and dtype.itemsize < 8:
        largest = int(block.values[: block.size].max(initial=0))
        if largest > np.iinfo(dtype.name).max:
            raise ValueError(f"a count of {largest:,} does not fit in {dtype}; use a wider dtype")
    return block


# ---- Term-document counts.


def count_corpus(
    corpus: Corpus,
    groups: Ids | None,
    columns: Labels,
    dtype: np.dtype[np.generic],
    context: Context,
) -> Matrix:
    """Return the counts of words × documents or, given each document's group, × groups."""
    words, source = corpus._counted, provenance_of_corpus(corpus)
    blocks = count_documents(corpus.ids, corpus.offsets, groups, len(words), context)
    return term_document_matrix(blocks, words, columns, dtype, source, context)


def count_documents(
    ids: Ids, offsets: Integers, groups: Ids | None, n_words: int, context: Context
) -> Blocks:
    """Return a line of word counts for each document or, given each one's group, for each group."""
    dtype = sum_type(len(ids))
    accumulator = accumulators(n_words, dtype)
    token_offsets = offsets
    if groups is not None:
        members, starts, token_offsets = _by_group(offsets, groups, context.budget)

    def count_range(lines: slice) -> Block:
        bounds = parallel.with_end(lines)
        sizes = np.diff(token_offsets[bounds])
        block = Block.empty(np.minimum(sizes, n_words).sum() + _core.SLACK, dtype, len(sizes))
        if groups is None:  # Each document is a group of its own.
            numbers = np.arange(len(sizes) + 1, dtype=np.int64)
            documents = offsets[bounds], numbers, numbers
        else:
            documents = offsets, members, starts[bounds]
        _core.count_documents(ids, *documents, *accumulator.get(), block, tuning.VECTOR_LEVEL)
        return block

    return Blocks(count_range, parallel.ranges(token_offsets), context, "counting")


def _by_group(
    offsets: Integers, groups: Ids, budget: Budget
) -> tuple[Integers, Integers, Integers]:
    """Return the documents sorted by group, and the groups' offsets in documents and tokens.

    This is a counting sort, which holds only a span of the documents in memory at a time.
    """
    n_groups = int(groups.max(initial=-1)) + 1
    spans = parallel.spans(len(groups), max(tuning.GRAIN // 4, n_groups, 1))
    counts, sizes = np.zeros((2, n_groups), np.int64)
    for span in spans:
        lengths = np.diff(offsets[parallel.with_end(span)])
        counts += np.bincount(groups[span], minlength=n_groups)
        sizes += np.bincount(groups[span], lengths, n_groups).astype(np.int64)
    members, starts = budget.empty(len(groups), np.int64), offsets_of(counts)
    free = starts[:-1].copy()  # the next place of each group
    for span in spans:
        order = np.argsort(groups[span], kind="stable")
        counts = np.bincount(groups[span], minlength=n_groups)
        shifts = np.repeat(free - offsets_of(counts)[:-1], counts)
        members[np.arange(len(order)) + shifts] = span.start + order
        free += counts
    return members, starts, offsets_of(sizes)


# ---- Subsampling, which drops tokens of frequent words at random before windows are counted.


def subsampled(
    ids: Ids, offsets: Integers, first: int, counts: Integers, options: Windows, context: Context
) -> tuple[Ids, Integers]:
    """Return the ids and the offsets after `options.subsample` and `options.close_gaps`.

    With the threshold t, a token of a word with relative frequency f is kept with probability
    min(1, √(t / f)) (Mikolov et al., 2013). `counts` are the words' counts in the whole corpus,
    and `first` is the position of ids[0] in it.
    """
    threshold, close = options.subsample, options.close_gaps
    if threshold is None and not close:
        return ids, offsets
    chances = None
    if threshold is not None:
        chances = np.minimum(1, np.sqrt(threshold * counts.sum() / np.maximum(counts, 1)))

    def sample(task: tuple[slice, slice]) -> tuple[Ids, Integers]:
        span, documents = task
        kept, ends = np.empty(span.stop - span.start, np.int32), offsets[documents] - span.start
        position = first + span.start
        size = _core.subsample(ids[span], chances, options.seed, position, close, kept, ends)
        return kept[:size], ends

    new_ids = context.budget.growing(np.int32, len(ids))
    new_offsets = context.budget.growing(np.int64, len(offsets))
    new_offsets.append(offsets[: np.searchsorted(offsets, 0, "right")])
    for kept, ends in context.map(sample, _tasks(offsets, len(ids))):
        new_offsets.append(ends + new_ids.size)
        new_ids.append(kept)
    return new_ids.finish(), new_offsets.finish()


def _tasks(offsets: Integers, n_tokens: int) -> Iterator[tuple[slice, slice]]:
    """Yield short spans of tokens, each with a short range of the offsets that end in it."""
    for span in parallel.spans(n_tokens):
        low, high = np.searchsorted(offsets, [span.start, span.stop], "right").tolist()
        start = span.start
        for documents in parallel.pieces(slice(low, high), tuning.GRAIN):
            stop = span.stop if documents.stop == high else int(offsets[documents.stop - 1])
            yield slice(start, stop), documents
            start = stop


# ---- The rows of the most frequent words, from the symmetry of window counts.
#
# Most of the time of counting goes to reading windows at scattered positions, and a few hundred
# words make up over half of all tokens. Their windows need not be read. With the frequent words
# first, the matrix is
#
#     corner  stripeᵀ
#     stripe  rest
#
# The rows of the other words are counted as usual, and contain the stripe. The corner is small
# enough for a dense table in cache, which one pass through the tokens fills.


def count_corner(
    ids: Ids, offsets: Integers, n_frequent: int, weights: Array, context: Context
) -> Block:
    """Return the window counts among the first `n_frequent` words. They must fit in uint32."""

    def count(span: slice) -> Array:
        table = np.zeros((n_frequent + 1, n_frequent + 1), np.uint32)
        for piece in parallel.pieces(span, tuning.LONGEST_CALL // len(weights)):
            ends = offsets[np.searchsorted(offsets, piece.start, "right") :]
            _core.count_frequent(ids, piece.start, piece.stop, ends, weights, table)
        return table[:-1, :-1]

    right = np.asarray(sum(context.map(count, parallel.spans(len(ids)))))
    return Block.of(sparse.CLASSES["csr"](right + right.T))


def join_symmetric(
    corner: Block, rows: Blocks, dtype: np.dtype[np.generic], max_cells: Integers
) -> Sparse:
    """Return the full matrix from its corner and the other words' rows.

    `max_cells` is the most cells that each row of the full matrix can have.
    """
    n_frequent, context = len(corner.ends), rows.context
    # The frequent rows come first, but their size is known only after the others are counted. So
    # the others are written after a gap that is sure to be long enough. The unused start of the gap
    # is never written, and so takes no memory.
    gap, rest = int(max_cells[:n_frequent].sum()), int(max_cells[n_frequent:].sum())
    values, indices, indptr = sparse.concatenate_on_threads(rows, np.int32, dtype, rest, gap)
    bits, parts = values.view(f"u{values.itemsize}"), parallel.ranges(indptr)

    def mirror(cursors: Integers, write: bool) -> None:
        def mirror_part(i: int) -> None:
            bounds, first_row = indptr[parallel.with_end(parts[i])], n_frequent + parts[i].start
            _core.mirror(bounds, first_row, indices, bits, cursors[i], write)

        context.run(mirror_part, range(len(parts)))

    # This is a counting sort. A frequent row gets its corner cells first, then those of each part.
    sizes = np.zeros((1 + len(parts), n_frequent), np.int64)
    sizes[0] = np.diff(corner.ends, prepend=0)
    mirror(sizes[1:], write=False)
    starts = offsets_of(sizes.sum(axis=0))
    starts += gap - starts[-1]
    mirror(starts[:-1] + sizes.cumsum(axis=0)[:-1], write=True)
    places = np.repeat(starts[:-1] + sizes[0] - corner.ends, sizes[0]) + np.arange(corner.size)
    values[places], indices[places] = corner.values, corner.indices

    # SciPy would copy a view of a much longer array. Going through a memoryview hides that array.
    values, indices = (np.asarray(array[starts[0] :].data) for array in (values, indices))
    indptr = np.concatenate([starts[:-1], indptr]) - starts[0]
    return sparse.assemble(values, indices, indptr, (len(max_cells), len(max_cells)), "csr")


# ---- Window counts.
#
# The positions of each word are listed first. Each row is then summed from the windows at its
# word's positions. `vsm._core` explains why that is fast.
#
# If the positions of the whole corpus do not fit in memory, it is counted one *segment* of tokens
# at a time. The rows of the earlier segments are stored, and those of the last one are added to
# them.

_MAX_GAP = 1 << 27  # the most cells of address space that are set aside for the frequent rows


class _TokenSegment(NamedTuple):
    """Consecutive tokens, with a margin of one window on each side."""

    ids: Ids  # the column of each token, or -1 if it has none
    boundaries: Array  # the bitmap of `_core.mark_boundaries`
    positions: Array  # where each row's word occurs, not counting the margins


class _Earlier(NamedTuple):
    """The rows of earlier segments. Row r of segment s begins at the cell bounds[s, r]."""

    bounds: Integers
    columns: Ids
    values: Array


class WindowCounter:
    """Counts windows for one vocabulary."""

    def __init__(
        self,
        job: WordWord,
        words: Vocabulary,
        targets: Iterable[Label] | None = None,
        contexts: Iterable[Label] | None = None,
        grain: int | None = None,
    ) -> None:
        """Prepare to count, about `grain` pairs at a time. `words` has the corpus's counts."""
        self.job, self.words, self._grain = job, words, grain
        self._targets = None if targets is None else labels.locate(words, targets, "targets")
        self._contexts = None if contexts is None else labels.locate(words, contexts, "contexts")
        self.rows = words if self._targets is None else words._take(self._targets)
        self.columns = words if self._contexts is None else words._take(self._contexts)
        self.chosen = (
            (None if targets is None else self.rows),
            (None if contexts is None else self.columns),
        )
        self.is_slice = targets is not None or contexts is not None
        largest = 2 * job.weights.sum() * counts_of(self.rows).max(initial=0)
        self.sum_type = sum_type(max(largest, job.weights.max()), job.has_whole_weights)

    def max_cells(self, n_parts: int = 1) -> Integers:
        """Return the most cells that each row can have, in one of several equal parts."""
        neighbours = counts_of(self.rows) * (sum(self.job.reach) / n_parts)
        return np.asarray(np.minimum(np.ceil(neighbours), len(self.columns)), np.int64)

    def count_tokens(
        self, ids: Ids, offsets: Integers, source: Provenance, context: Context
    ) -> Matrix:
        """Count the tokens whose counts the vocabulary has. `source` describes them."""
        job, n_frequent = self.job, self._n_frequent(len(ids), context)
        if not n_frequent:
            return self.matrix(*self.count(ids, offsets, context), source, context)
        counts, weights = counts_of(self.words), job.weights.astype(np.uint32)
        tokens = subsampled(ids, offsets, 0, counts, job.options, context)
        corner = job.finish(count_corner(*tokens, n_frequent, weights, context))
        rows = self._count_rows(*tokens, np.arange(n_frequent, len(counts)), context)
        values = join_symmetric(corner, rows.map(job.finish), job.dtype, self.max_cells())
        return unchecked_matrix(
            values, self.rows, self.columns, job.provenance(source), counted_here=True
        )

    def count(self, ids: Ids, offsets: Integers, context: Context) -> tuple[Blocks, Floats | None]:
        """Return the rows and, for a slice, the totals of the full matrix, times the scale."""
        context = context.for_vocabulary(*labels.sizes(self.words))
        tokens = subsampled(ids, offsets, 0, counts_of(self.words), self.job.options, context)
        totals = self._totals(*tokens, context) if self.is_slice else None
        words = np.arange(len(self.words)) if self._targets is None else self._targets
        return self._count_rows(*tokens, words, context), totals

    def matrix(
        self, blocks: Blocks, totals: Floats | None, source: Provenance, context: Context
    ) -> Matrix:
        """Build the Matrix from scaled rows and totals. `source` describes the corpus."""
        job, shape = self.job, (len(self.rows), len(self.columns))

        def margin(sums: Floats) -> Margin:
            sums = sums.astype(np.int64) if job.options.decay == "flat" else sums / job.scale
            return Margin(self.words, frozen(sums))

        blocks, max_cells = blocks.map(job.finish), self.max_cells().sum()
        values = sparse.join(blocks, shape, "csr", job.dtype, max_cells, context.budget)
        whole = None if totals is None else (margin(totals[0]), margin(totals[1]))
        provenance = job.provenance(source)
        return unchecked_matrix(
            values, self.rows, self.columns, provenance, whole, counted_here=True
        )

    def _n_frequent(self, n_tokens: int, context: Context) -> int:
        """Return how many of the first rows to get from symmetry: 0 if that cannot save time."""
        job, counts = self.job, counts_of(self.words)
        is_symmetric = all(job.reach) and not self.is_slice
        has_types = self.sum_type is np.uint32 and job.dtype.itemsize >= 4
        if not (is_symmetric and has_types) or context.budget.limited or n_tokens <= tuning.GRAIN:
            return 0
        reserves = self.max_cells()[: tuning.FREQUENT_WORDS].cumsum()
        n_frequent = int(np.searchsorted(reserves, _MAX_GAP, "right"))
        # The extra pass pays if these words are a large share of the tokens. They may not be after
        # subsampling, or in a given vocabulary that is not in the order of frequency.
        is_common = job.options.subsample is None and counts[:n_frequent].sum() > n_tokens / 3
        return n_frequent if is_common else 0

    def _count_rows(self, ids: Ids, offsets: Integers, words: Integers, context: Context) -> Blocks:
        """Return the rows of these words, after counting all segments but the last."""
        job, sizes = self.job, labels.sizes(self.words)
        room = _budget.room_for_tokens(context.budget, context.threads, *sizes)
        length = max(1, int(min(room / _budget.PER_WINDOW_TOKEN, tuning.MAX_SEGMENT)))
        *spans, last = parallel.spans(len(ids), length) or [slice(0, 0)]
        # Whole numbers can be added in any order, so all segments are merged once, at the end.
        # Sums of fractions depend on their order, so each segment continues from the one before.
        groups = [spans] if job.has_whole_weights and spans else [[span] for span in spans]
        earlier = _Earlier(
            np.zeros((0, 1), np.int64), np.zeros(0, np.int32), np.zeros(0, self.sum_type)
        )
        for group in groups:
            bounds, columns = context.budget.growing(np.int64), context.budget.growing(np.int32)
            values = context.budget.growing(self.sum_type)
            for span in group:
                bounds.append(np.array([values.size]))
                rows = self._count_segment(ids, offsets, span, words, earlier, context)
                sparse.append(rows, values, columns, bounds)
                del rows  # Free this segment's positions before those of the next are listed.
            earlier = _Earlier(
                bounds.finish().reshape(len(group), -1), columns.finish(), values.finish()
            )
        return self._count_segment(ids, offsets, last, words, earlier, context)

    def _count_segment(
        self,
        ids: Ids,
        offsets: Integers,
        span: slice,
        words: Integers,
        earlier: _Earlier,
        context: Context,
    ) -> Blocks:
        """Return the earlier rows plus the windows around the tokens in `span`."""
        segment, starts, longest = self._prepare(ids, offsets, span, words, context)
        left, right = (min(side, longest) for side in self.job.reach)
        weights, n_columns = self.job.weights.astype(self.sum_type), len(self.columns)
        accumulator = accumulators(n_columns, self.sum_type)
        additions = (left + right) * np.diff(starts)
        for bounds in earlier.bounds:
            additions += np.diff(bounds)

        def count_range(rows: slice) -> Block:
            room = np.minimum(additions[rows], n_columns).sum() + _core.SLACK
            lines = parallel.with_end(rows)
            before = earlier._replace(bounds=earlier.bounds[:, lines])
            positions = slice(starts[rows.start], starts[rows.stop])
            # Only a very frequent word needs several pieces. Each continues the sums of the last.
            for piece in parallel.pieces(positions, tuning.LONGEST_CALL // max(left + right, 1)):
                block = Block.empty(room, self.sum_type, rows.stop - rows.start)
                bounds = starts[lines].clip(piece.start, piece.stop)
                output = accumulator.get(), block, tuning.VECTOR_LEVEL
                _core.count_windows(segment, bounds, weights, (left, right), before, *output)
                before = _Earlier(np.append(0, block.ends)[None], block.indices, block.values)
            return block

        ranges = parallel.ranges(offsets_of(additions), self._grain)
        return Blocks(count_range, ranges, context, "counting")

    def _prepare(
        self, ids: Ids, offsets: Integers, span: slice, words: Integers, context: Context
    ) -> tuple[_TokenSegment, Integers, int]:
        """Return a segment, where each row's positions begin, and its longest document's length."""
        window, n_words = self.job.options.window, len(self.words)
        low, high = max(span.start - window, 0), min(span.stop + window, len(ids))
        inner = offsets[np.searchsorted(offsets, low, "right") : np.searchsorted(offsets, high)]
        boundaries = np.zeros(_core.bitmap_size(high - low), np.uint8)
        longest = _core.mark_boundaries(inner, low, high, boundaries)

        ids, margin = ids[low:high], span.start - low
        parts = parts_of(span.stop - span.start, n_words)
        parts = [slice(part.start + margin, part.stop + margin) for part in parts]
        counts = np.zeros((len(parts), n_words + 1), np.int64)
        context.run(lambda i: _core.count_ids(ids[parts[i]], counts[i], 1), range(len(parts)))
        positions, starts = list_positions(ids, parts, counts, words, context)

        if self._contexts is not None:
            ids, columns = ids.copy(), np.full(n_words, -1, np.int32)
            columns[self._contexts] = np.arange(len(self._contexts))
            context.run(lambda part: _core.renumber(ids[part], columns), parallel.spans(len(ids)))
        return _TokenSegment(ids, boundaries, positions), starts, longest

    def _totals(self, ids: Ids, offsets: Integers, context: Context) -> Floats:
        """Return the row totals and the column totals of the full matrix, without counting it."""
        weights, n_words = self.job.weights, len(self.words)

        def sum_part(span: slice) -> Floats:
            sums = np.zeros((2, n_words))  # of the neighbours before each word, and after it
            for piece in parallel.pieces(span, tuning.LONGEST_CALL // len(weights)):
                ends = offsets[np.searchsorted(offsets, piece.start, "right") :]
                _core.sum_windows(ids, piece.start, piece.stop, ends, weights, *sums)
            return sums

        spans = parallel.spans(len(ids), max(8 * tuning.GRAIN // len(weights), n_words))
        sums = sum(context.map(sum_part, spans), np.zeros((2, n_words)))
        left, right = map(bool, self.job.reach)
        return left * sums + right * sums[::-1]


# ---- The public functions.

_CORPUS_ADVICE = "; make one with vsm.Corpus.from_texts(texts)"


def term_document(
    corpus: Corpus,
    by: str | Iterable[Any] | None = None,
    *,
    dtype: DTypeLike | None = None,
    memory: Size = None,
    scratch: FilePath | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Matrix:
    """Count each word in each document, or in each group of documents.

    Parameters
    ----------
    corpus : Corpus
        The documents.
    by : str or sequence, optional
        A name in ``corpus.metadata``, or one key for each document. Documents with equal keys are
        summed into one column, and the columns are in the order of the keys. Strings and whole
        numbers label their columns as they are, and other keys are written as strings.
    dtype : NumPy type, optional
        An integer type, float32 or float64; by default int64. A count must fit in it.
    memory, scratch
        As in `Corpus.from_texts`. With `memory`, the result is in a mapped scratch file.
    n_jobs : int, optional
        The number of threads; by default, all cores. It never changes the result.
    progress : bool
        Show a progress bar on standard error.

    Returns
    -------
    Matrix
        Rows are words and columns are documents or groups: cell (w, d) is how often w occurs in d.

    Examples
    --------
    >>> term_document(vsm.Corpus.from_texts(["to be or not to be", "to do"], names=["A", "B"]))
         A  B
    to   2  1
    be   2  0
    do   0  1
    not  1  0
    or   1  0
    [5 × 2, 6 stored]
    >>> term_document(vsm.Corpus.from_texts(["a b", "a", "b b"]), by=[1999, 2020, 1999])
       1999  2020
    b     3     0
    a     1     1
    [2 × 2, 3 stored]
    """
    corpus = checks.instance("corpus", corpus, Corpus, _CORPUS_ADVICE)
    dtype, context = count_type(dtype), Context.of(n_jobs, progress, memory, scratch)
    context = context.for_vocabulary(*labels.sizes(corpus._counted))
    if by is None:
        groups, columns = None, labels_for(corpus.names, len(corpus), "names", "documents")
    else:
        metadata = _metadata.checked(corpus.metadata, len(corpus))
        groups, columns = _metadata.groups(by, metadata, corpus.names, context.budget.empty)
    return count_corpus(corpus, groups, columns, dtype, context)


def word_word(
    corpus: Corpus,
    window: int = 4,
    *,
    decay: str | Sequence[float] = "flat",
    direction: str = "both",
    targets: Iterable[Label] | None = None,
    contexts: Iterable[Label] | None = None,
    close_gaps: bool = False,
    subsample: float | None = None,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    memory: Size = None,
    scratch: FilePath | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Matrix:
    """Count the words that occur near each word.

    Cell (w, c) is the sum of weight(d) over all pairs of tokens w and c that are d tokens apart
    in one document, for d from 1 to `window`.

    Parameters
    ----------
    corpus : Corpus
        The documents.
    window : int
        The greatest distance, at most 100,000.
    decay : {"flat", "linear", "harmonic"} or sequence of float
        weight(d) is 1, (window − d + 1) / window, 1 / d, or the d-th of the given weights.
    direction : {"both", "left", "right"}
        The side of the word on which contexts count. "both" is "right" plus its transpose.
    targets, contexts : sequence of str, optional
        The words of the rows and of the columns; by default, all. The result keeps the totals
        of the full matrix, so its PPMI values are the same as in the full matrix.
    close_gaps : bool
        Remove unknown and subsampled tokens before distances are taken.
    subsample : float, optional
        A threshold t. A token of a word with relative frequency f is kept with probability
        min(1, √(t / f)).
    seed : int
        Seeds the subsampling. Whether a token is kept depends on this and on its position.
    dtype : NumPy type, optional
        The type of the result: by default int64 for flat counts, and float64 for others. It does
        not lower the precision of the sums. A count that does not fit in it is an error.
    memory, scratch
        As in `Corpus.from_texts`. With `memory`, the result is in a mapped scratch file.
    n_jobs : int, optional
        The number of threads; by default, all cores. It never changes the result.
    progress : bool
        Show a progress bar on standard error.

    Examples
    --------
    >>> word_word(vsm.Corpus.from_texts(["I like tea", "I like cake"]), window=1)
          i  like  cake  tea
    i     0     2     0    0
    like  2     0     1    1
    cake  0     1     0    0
    tea   0     1     0    0
    [4 × 4, 6 stored]
    """
    corpus = checks.instance("corpus", corpus, Corpus, _CORPUS_ADVICE)
    job = WordWord(window, decay, direction, close_gaps, subsample, seed, dtype)
    context = Context.of(n_jobs, progress, memory, scratch)
    counter = WindowCounter(job, corpus._counted, targets, contexts)
    return counter.count_tokens(corpus.ids, corpus.offsets, provenance_of_corpus(corpus), context)
