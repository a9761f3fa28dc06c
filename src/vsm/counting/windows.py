"""Counts the neighbours of each word.

The positions of each word are listed first. Each row is then summed from the windows at its word's
positions. `vsm._core` explains why that is fast.

If the positions of the whole corpus do not fit in memory, it is counted one *segment* of tokens at
a time. The rows of the earlier segments are stored, and those of the last one are added to them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from vsm import _core, _labels
from vsm._base.arrays import frozen, offsets_of
from vsm._base.types import Array, Floats, Ids, Integers, Label
from vsm._labels import Vocabulary
from vsm._runtime import costs, parallel, tuning
from vsm._runtime.context import Context
from vsm._sparse import arrays as sparse
from vsm._sparse.arrays import Block, Blocks
from vsm.counting import symmetry
from vsm.counting.accumulator import accumulators, sum_type
from vsm.counting.jobs import WordWord, counts_of, provenance_of_corpus
from vsm.counting.subsampling import subsampled
from vsm.matrix.labelled import Matrix, wrap
from vsm.matrix.provenance import Provenance
from vsm.matrix.sums import Margin
from vsm.text import stream
from vsm.text.corpus import Corpus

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
    ) -> None:
        """Prepare to count. `words` must have the counts of the whole corpus."""
        self._job, self.words = job, words
        self._targets = None if targets is None else _labels.locate(words, targets, "targets")
        self._contexts = None if contexts is None else _labels.locate(words, contexts, "contexts")
        self.rows = words if self._targets is None else words._take(self._targets)
        self.columns = words if self._contexts is None else words._take(self._contexts)
        self._is_slice = targets is not None or contexts is not None
        largest = 2 * job.weights.sum() * counts_of(self.rows).max(initial=0)
        self.sum_type = sum_type(max(largest, job.weights.max()), job.has_whole_weights)

    def max_cells(self, n_parts: int = 1) -> Integers:
        """Return the most cells that each row can have, in one of several equal parts."""
        neighbours = counts_of(self.rows) * (sum(self._job.reach) / n_parts)
        return np.asarray(np.minimum(np.ceil(neighbours), len(self.columns)), np.int64)

    def count_corpus(self, corpus: Corpus, context: Context) -> Matrix:
        """Count a whole corpus in this process."""
        return self.count_tokens(corpus.ids, corpus.offsets, provenance_of_corpus(corpus), context)

    def count_tokens(
        self, ids: Ids, offsets: Integers, source: Provenance, context: Context
    ) -> Matrix:
        """Count the tokens whose counts the vocabulary has. `source` describes them."""
        job, n_frequent = self._job, self._n_frequent(len(ids), context)
        if not n_frequent:
            return self.matrix(*self._count(ids, offsets, context), source, context)
        counts, weights = counts_of(self.words), job.weights.astype(np.uint32)
        tokens = subsampled(ids, offsets, 0, counts, job.options, context)
        corner = job.finish(symmetry.count_corner(*tokens, n_frequent, weights, context))
        rows = self._count_rows(*tokens, np.arange(n_frequent, len(counts)), context)
        values = symmetry.join(corner, rows.map(job.finish), job.dtype, self.max_cells())
        return wrap(values, self.rows, self.columns, job.provenance(source), counted_here=True)

    def _count(self, ids: Ids, offsets: Integers, context: Context) -> tuple[Blocks, Floats | None]:
        """Return the rows and, for a slice, the totals of the full matrix, times the scale."""
        context = context.for_vocabulary(*_labels.sizes(self.words))
        tokens = subsampled(ids, offsets, 0, counts_of(self.words), self._job.options, context)
        totals = self._totals(*tokens, context) if self._is_slice else None
        words = np.arange(len(self.words)) if self._targets is None else self._targets
        return self._count_rows(*tokens, words, context), totals

    def matrix(
        self, blocks: Iterable[Block], totals: Floats | None, source: Provenance, context: Context
    ) -> Matrix:
        """Build the Matrix from scaled rows and totals. `source` describes the corpus."""
        job, shape = self._job, (len(self.rows), len(self.columns))

        def margin(sums: Floats) -> Margin:
            sums = sums.astype(np.int64) if job.options.decay == "flat" else sums / job.scale
            return Margin(self.words, frozen(sums))

        blocks, max_cells = sparse.map_blocks(job.finish, blocks), self.max_cells().sum()
        values = sparse.join(blocks, shape, "csr", job.dtype, max_cells, context.budget)
        whole = None if totals is None else (margin(totals[0]), margin(totals[1]))
        provenance = job.provenance(source)
        return wrap(values, self.rows, self.columns, provenance, whole, counted_here=True)

    def _n_frequent(self, n_tokens: int, context: Context) -> int:
        """Return how many of the first rows to get from symmetry: 0 if that cannot save time."""
        job, counts = self._job, counts_of(self.words)
        is_symmetric = all(job.reach) and not self._is_slice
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
        job, sizes = self._job, _labels.sizes(self.words)
        room = costs.room_for_tokens(context.budget, context.threads, *sizes)
        length = max(1, int(min(room / costs.PER_WINDOW_TOKEN, tuning.MAX_SEGMENT)))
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
        left, right = (min(side, longest) for side in self._job.reach)
        weights, n_columns = self._job.weights.astype(self.sum_type), len(self.columns)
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

        ranges = parallel.ranges(offsets_of(additions))
        return Blocks(count_range, ranges, context, "counting")

    def _prepare(
        self, ids: Ids, offsets: Integers, span: slice, words: Integers, context: Context
    ) -> tuple[_TokenSegment, Integers, int]:
        """Return a segment, where each row's positions begin, and its longest document's length."""
        window, n_words = self._job.options.window, len(self.words)
        low, high = max(span.start - window, 0), min(span.stop + window, len(ids))
        inner = offsets[np.searchsorted(offsets, low, "right") : np.searchsorted(offsets, high)]
        boundaries = np.zeros(_core.bitmap_size(high - low), np.uint8)
        longest = _core.mark_boundaries(inner, low, high, boundaries)

        ids, margin = ids[low:high], span.start - low
        parts = stream.parts_of(span.stop - span.start, n_words)
        parts = [slice(part.start + margin, part.stop + margin) for part in parts]
        counts = np.zeros((len(parts), n_words + 1), np.int64)
        context.run(lambda i: _core.count_ids(ids[parts[i]], counts[i], 1), range(len(parts)))
        positions, starts = stream.list_positions(ids, parts, counts, words, context)

        if self._contexts is not None:
            ids, columns = ids.copy(), np.full(n_words, -1, np.int32)
            columns[self._contexts] = np.arange(len(self._contexts))
            context.run(lambda part: _core.renumber(ids[part], columns), parallel.spans(len(ids)))
        return _TokenSegment(ids, boundaries, positions), starts, longest

    def _totals(self, ids: Ids, offsets: Integers, context: Context) -> Floats:
        """Return the row totals and the column totals of the full matrix, without counting it."""
        weights, n_words = self._job.weights, len(self.words)

        def sum_part(span: slice) -> Floats:
            sums = np.zeros((2, n_words))  # of the neighbours before each word, and after it
            for piece in parallel.pieces(span, tuning.LONGEST_CALL // len(weights)):
                ends = offsets[np.searchsorted(offsets, piece.start, "right") :]
                _core.sum_windows(ids, piece.start, piece.stop, ends, weights, *sums)
            return sums

        spans = parallel.spans(len(ids), max(8 * tuning.GRAIN // len(weights), n_words))
        sums = sum(context.map(sum_part, spans), np.zeros((2, n_words)))
        left, right = map(bool, self._job.reach)
        return left * sums + right * sums[::-1]
