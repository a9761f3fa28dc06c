"""Shares window counting out among threads, and supplies the kernels' buffers.

The tokens are first copied into a stream in which every window can be read without a test.
Then the positions of each row's word are listed, and each row is added up from its list.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vsm import _core, _cpu, _documents, _parallel
from vsm._arrays import frozen
from vsm._labels import Labels
from vsm._parallel import Workers
from vsm._sparse import Block
from vsm._stream import Sample, Stream
from vsm._sums import Margin, Margins
from vsm._types import Floats, Integers
from vsm.text.corpus import Corpus


class Window(NamedTuple):
    """Which neighbours count, and how much."""

    weights: Floats  # by distance, times `scale`
    scale: float
    flat: bool
    left: bool
    right: bool


class Counter:
    """A corpus laid out for counting. Its ids are codes, in which the contexts come first."""

    def __init__(
        self,
        corpus: Corpus,
        window: Window,
        sample: Sample,
        contexts: Integers | None,
        workers: Workers,
    ) -> None:
        ids, offsets, n_words = corpus.ids, corpus.offsets, len(corpus.vocabulary)
        reach = max(1, min(len(window.weights), int(np.diff(offsets).max()) - 1))
        self._window, self._workers = window._replace(weights=window.weights[:reach]), workers
        self._left, self._right = reach * window.left, reach * window.right
        self._n_columns = n_words if contexts is None else len(contexts)
        self.most_cells = min(len(ids) * (self._left + self._right), n_words * self._n_columns)

        self._codes = np.arange(n_words, dtype=np.int32)
        if contexts is not None:
            order = np.concatenate([contexts, np.setdiff1d(self._codes, contexts)])
            self._codes[order] = np.arange(n_words)

        # A whole window of blanks after each document spares a test for each neighbour, unless
        # that would make the stream much longer.
        self._spacing = reach if reach * len(corpus) <= 2 * len(ids) else 1
        codes = None if contexts is None else self._codes
        self._stream = Stream(ids, offsets, n_words, workers, self._spacing, codes, sample)

    def count(self, targets: Integers | None) -> Iterator[Block]:
        """Yield the rows of these words, or of all, a range at a time."""
        positions, starts = self._stream.index(
            self._codes if targets is None else self._codes[targets]
        )
        window, width = self._window, self._left + self._right
        accumulators = _documents.Accumulators(len(self._codes) + _core.BLANKS)

        def count_range(rows: slice) -> Block:
            bounds = starts[_parallel.with_end(rows)]
            sums, touched = accumulators.get(width * int(bounds[-1] - bounds[0]), window.flat)
            room = np.minimum(width * np.diff(bounds), self._n_columns).sum() + _core.SLACK
            block = Block(
                np.empty(room, np.int32),
                np.empty(room, sums.dtype),
                np.empty(len(bounds) - 1, np.int64),
            )
            _core.count_windows(
                self._stream.ids,
                positions,
                bounds,
                window.weights,
                self._left,
                self._right,
                self._spacing,
                self._n_columns,
                _cpu.level,
                sums,
                touched,
                *block,
            )
            if window.scale != 1 and len(block.ends):
                block.values[: block.ends[-1]] /= window.scale
            return block

        ranges = _parallel.ranges(starts, max(1, 2 * _parallel.GRAIN // width))
        return self._workers.map(count_range, ranges, "counting")

    def margins(self, words: Labels) -> Margins:
        """Return the totals of the full matrix, without counting its cells."""
        window = self._window

        def sum_part(span: slice) -> Floats:
            sums = np.zeros((2, len(words)))
            _core.sum_windows(
                self._stream.ids, span.start, span.stop, window.weights, sums[0], sums[1]
            )
            return sums

        sums = np.zeros((2, len(words)))
        for part in self._workers.map(sum_part, self._stream.parts):
            sums += part
        before, after = sums[:, self._codes]

        def margin(sums: Floats) -> Margin:
            return Margin(
                words, frozen(sums.astype(np.int64) if window.flat else sums / window.scale)
            )

        rows = window.left * before + window.right * after
        return margin(rows), margin(window.left * after + window.right * before)
