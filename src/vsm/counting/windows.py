"""Shares window counting out among threads, and supplies the kernels' buffers.

The tokens are first copied into a stream in which every window can be read without a test. Then
the positions of each row's word are listed, and each row is added up from its list.

Tokens that do not fit in memory at once go a segment at a time. The rows of each segment but the
last are set aside, and the last one's are added up on top of them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vsm import _core
from vsm._base.arrays import offsets_of
from vsm._base.types import Array, Floats, Ids, Integers
from vsm._runtime import costs, parallel, tuning
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm._sparse.arrays import Block
from vsm.counting import documents as _documents
from vsm.text.stream import Stream


class Tokens(NamedTuple):
    """Documents of ids from -1 to `n_words` - 1."""

    ids: Ids
    offsets: Integers
    n_words: int


class Window(NamedTuple):
    """Which neighbours count, and how much."""

    weights: Floats  # by distance
    flat: bool
    left: bool
    right: bool


class _Rows(NamedTuple):
    """Several sets of partial rows: in set s, row r has the cells from bounds[s, r] on."""

    bounds: Integers
    columns: Ids
    values: Array


def thinned(
    tokens: Tokens, chances: Floats | None, seed: int, close: bool, first: int, context: Context
) -> Tokens:
    """Turn tokens into gaps by their words' chances, and with `close`, remove all gaps.

    `first` is the position of the first token in the whole corpus.
    """
    if chances is None and not close:
        return tokens
    ids, offsets, n_words = tokens

    def thin(span: slice) -> tuple[Ids, Integers]:
        low, high = np.searchsorted(offsets, [span.start, span.stop], "right")
        kept, ends = np.empty(span.stop - span.start, np.int32), offsets[low:high] - span.start
        size = _core.thin(ids[span], chances, seed, first + span.start, close, kept, ends)
        return kept[:size], ends

    new_ids = context.budget.growing(np.int32, len(ids))
    new_offsets = context.budget.growing(np.int64, len(offsets))
    new_offsets.append(offsets[: np.searchsorted(offsets, 0, "right")])
    for kept, ends in context.map(thin, parallel.spans(len(ids))):
        new_offsets.append(ends + new_ids.size)
        new_ids.append(kept)
    return Tokens(new_ids.finish(), new_offsets.finish(), n_words)


def totals(tokens: Tokens, window: Window, context: Context) -> Floats:
    """Return the row totals and the column totals of the full matrix, without its cells."""

    def sum_part(span: slice) -> Floats:
        sums = np.zeros((2, tokens.n_words))
        starts = tokens.offsets[np.searchsorted(tokens.offsets, span.start, "right") :]
        _core.sum_windows(tokens.ids, span.start, span.stop, starts, window.weights, *sums)
        return sums

    sums = np.zeros((2, tokens.n_words))
    grain = max(8 * tuning.GRAIN // len(window.weights), tokens.n_words)
    for part in context.map(sum_part, parallel.spans(len(tokens.ids), grain)):
        sums += part
    return window.left * sums + window.right * sums[::-1]


class Counter:
    """Counts windows. Inside, ids are codes, in which the contexts come first."""

    def __init__(
        self,
        tokens: Tokens,
        window: Window,
        targets: Integers | None,
        contexts: Integers | None,
        context: Context,
    ) -> None:
        self._tokens, self._context = tokens, context
        spans = parallel.spans(len(tokens.offsets) - 1)
        longest = max(
            (np.diff(tokens.offsets[parallel.with_end(s)]).max() for s in spans), default=0
        )
        self._reach = max(1, min(len(window.weights), int(longest) - 1))
        self._window = window._replace(weights=window.weights[: self._reach])
        self._left, self._right = self._reach * window.left, self._reach * window.right
        self._n_columns = tokens.n_words if contexts is None else len(contexts)

        codes = np.arange(tokens.n_words, dtype=np.int32)
        if contexts is not None:
            codes[np.concatenate([contexts, np.setdiff1d(codes, contexts)])] = codes.copy()
        self._codes = None if contexts is None else codes
        self._rows = codes if targets is None else codes[targets]
        self._occurrences = np.zeros(len(self._rows) + 1, np.int64)  # so far, as running sums
        self._accumulators = _documents.Accumulators(tokens.n_words + _core.BLANKS)

    def count(self, room: float) -> Iterator[Block]:
        """Yield the rows, a range at a time. A segment may take `room` bytes."""
        *segments, last = self._segments(room)
        earlier = _Rows(np.zeros((0, 1), np.int64), np.zeros(0, np.int32), np.zeros(0))
        if (self._window.weights % 1 == 0).all():
            earlier = self._set_aside(segments, earlier)
        else:
            # Sums of fractions depend on their order, so each segment goes on from the one before.
            for segment in segments:
                earlier = self._set_aside([segment], earlier)
        return self._add_up(last, earlier)

    def _segments(self, room: float) -> list[slice]:
        ids, offsets, _ = self._tokens
        n_tokens = max(1, int(min(room / costs.PER_WINDOW_TOKEN, tuning.MAX_SEGMENT)))
        n_documents = max(1, int(min(room / 4 / (4 * self._reach + 16), tuning.MAX_SEGMENT)))
        cuts = [0]
        while len(cuts) < 2 or cuts[-1] < len(ids):
            document = int(np.searchsorted(offsets, cuts[-1], "right")) + n_documents
            cuts.append(min(cuts[-1] + n_tokens, int(offsets[min(document, len(offsets) - 1)])))
        return list(map(slice, cuts[:-1], cuts[1:]))

    def _set_aside(self, segments: list[slice], earlier: _Rows) -> _Rows:
        if not segments:
            return earlier
        additions = (self._left + self._right) * max(part.stop - part.start for part in segments)
        is_narrow = self._window.flat and additions <= tuning.MAX_NARROW
        types = np.int64, np.int32, np.uint32 if is_narrow else np.float64
        bounds, columns, values = map(self._context.budget.growing, types)
        for segment in segments:
            bounds.append(np.array([values.size]))
            _sparse.append(self._add_up(segment, earlier), values, columns, bounds)
        shape = len(segments), len(self._rows) + 1
        return _Rows(bounds.finish().reshape(shape), columns.finish(), values.finish())

    def _stream(self, segment: slice) -> tuple[Stream, int]:
        """Lay out a segment with the neighbours on either side. Return it, and its spacing."""
        ids, offsets, n_words = self._tokens
        low, high = max(segment.start - self._reach, 0), min(segment.stop + self._reach, len(ids))
        inner = offsets[np.searchsorted(offsets, low, "right") : np.searchsorted(offsets, high)]
        starts = np.concatenate([[low], inner, [high]]) - low
        # A whole window of blanks after each document spares a test for each neighbour, unless
        # that would make the stream much longer.
        spacing = self._reach if self._reach * len(inner) <= 2 * (high - low) else 1
        body = slice(segment.start - low, segment.stop - low)
        stream = Stream(ids[low:high], starts, n_words, self._context, spacing, self._codes, body)
        return stream, spacing

    def _add_up(self, segment: slice, earlier: _Rows) -> Iterator[Block]:
        stream, spacing = self._stream(segment)
        positions, starts = stream.index(self._rows)
        self._occurrences += starts
        width = self._left + self._right
        work = width * np.diff(starts)
        for bounds in earlier.bounds:
            work += np.diff(bounds)

        def count_range(rows: slice) -> Block:
            additions = width * int(self._occurrences[rows.stop] - self._occurrences[rows.start])
            sums, touched = self._accumulators.get(additions, self._window.flat)
            room = np.minimum(work[rows], self._n_columns).sum() + _core.SLACK
            block = Block.empty(room, sums.dtype, rows.stop - rows.start)
            lines = parallel.with_end(rows)
            window = self._window.weights, self._left, self._right, spacing, self._n_columns
            before = earlier.bounds[:, lines], earlier.columns, earlier.values
            _core.count_windows(
                stream.ids,
                positions,
                starts[lines],
                *window,
                *before,
                tuning.VECTOR_LEVEL,
                sums,
                touched,
                *block,
            )
            return block

        ranges = parallel.ranges(offsets_of(work), 2 * tuning.GRAIN)
        return self._context.map(count_range, ranges, "counting")
