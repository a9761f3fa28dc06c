"""Documents laid end to end with blanks between them, and the positions of each word there."""

from typing import NamedTuple

import numpy as np

from vsm import _core, _parallel
from vsm._arrays import offsets_of
from vsm._parallel import Workers
from vsm._types import Array, Floats, Ids, Integers

MAX_NARROW_POSITION = 2**32 - 1


class Sample(NamedTuple):
    """Which tokens stay."""

    chances: Floats | None = None  # of staying, by word
    seed: int = 0
    close_gaps: bool = False


class Stream:
    """Token ids, in which every id from `n_words` on is a blank. See `_core.lay_out`."""

    def __init__(
        self,
        ids: Ids,
        offsets: Integers,
        n_words: int,
        workers: Workers,
        spacing: int = 1,
        codes: Ids | None = None,
        sample: Sample = Sample(),  # noqa: B008
    ) -> None:
        self._workers = workers
        # Where each document starts, unless gaps are closed.
        self.starts = offsets + spacing * np.arange(1, len(offsets) + 1)
        self.ids = np.empty(self.starts[-1], np.int32)
        self.ids[:spacing] = n_words + _core.SPREAD
        documents = _parallel.ranges(self.starts, max(4 * _parallel.GRAIN, 16 * n_words))
        self.parts = [slice(self.starts[part.start], self.starts[part.stop]) for part in documents]
        self._counts = np.zeros((len(documents), n_words + _core.BLANKS), np.int64)

        def lay_out(part: int) -> None:
            bounds, stream = (
                offsets[_parallel.with_end(documents[part])],
                self.ids[self.parts[part]],
            )
            _core.lay_out(ids, bounds, codes, *sample, spacing, stream, self._counts[part])

        workers.run(lay_out, range(len(documents)))

    def index(self, words: Array) -> tuple[Array, Integers]:
        """List the positions of these words, word by word. Return them, and where each starts."""
        counts = self._counts[:, words]
        starts = offsets_of(counts.sum(axis=0))
        narrow = len(self.ids) <= MAX_NARROW_POSITION
        positions = np.empty(starts[-1] + _core.SLACK, np.uint32 if narrow else np.int64)
        positions[starts[-1] :] = 0
        firsts = starts[:-1] + counts.cumsum(axis=0) - counts

        def index(part: int) -> None:
            cursors = np.full(self._counts.shape[1], -1, np.int64)
            cursors[words] = firsts[part]
            span = self.parts[part]
            _core.index_positions(self.ids, span.start, span.stop, cursors, positions)

        self._workers.run(index, range(len(self.parts)))
        return positions, starts
