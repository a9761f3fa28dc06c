"""Documents laid end to end with blanks between them, and the positions of each word there."""

import numpy as np

from vsm import _core
from vsm._base.arrays import offsets_of
from vsm._base.types import Array, Ids, Integers
from vsm._runtime import tuning
from vsm._runtime.context import Context


class Stream:
    """Token ids, in which every id from `n_words` on is a blank. See `_core.lay_out`.

    Positions are 32 bits wide, so callers keep a stream shorter than 2³².
    """

    def __init__(
        self,
        ids: Ids,
        offsets: Integers,
        n_words: int,
        context: Context,
        spacing: int = 1,
        codes: Ids | None = None,
        body: slice = slice(None),
    ) -> None:
        """Lay documents out. Tokens outside `body` are only neighbours, and are never listed."""
        self._context, (first, last, _) = context, body.indices(len(ids))
        self.ids = np.empty(len(ids) + spacing * len(offsets), np.int32)
        cuts = np.array([0, *range(first, last, max(4 * tuning.GRAIN, 16 * n_words)), last])
        # The blanks before a document go with its first token. The last part takes those left.
        breaks = np.append(np.searchsorted(offsets, cuts), len(offsets))
        cuts = np.append(cuts, len(ids))
        places = (cuts + spacing * breaks).tolist()
        self.parts = list(map(slice, places[:-1], places[1:]))
        self._counts = np.zeros((len(self.parts), n_words + _core.BLANKS), np.int64)

        def lay_out(i: int) -> None:
            starts, stream = offsets[breaks[i] : breaks[i + 1]], self.ids[self.parts[i]]
            _core.lay_out(
                ids, cuts[i], cuts[i + 1], starts, codes, spacing, stream, self._counts[i]
            )

        for i in (0, len(self.parts) - 1):
            lay_out(i)
        context.run(lay_out, range(1, len(self.parts) - 1))

    def index(self, words: Array) -> tuple[Array, Integers]:
        """List the positions of these words, word by word. Return them, and where each starts.

        The counts turn into cursors, so this can be done once.
        """
        parts, cursors = self.parts[1:-1], self._counts[1:-1]
        del self._counts
        starts = offsets_of(cursors.sum(axis=0)[words])
        positions = np.empty(starts[-1] + _core.SLACK, np.uint32)
        positions[starts[-1] :] = 0
        following = starts[:-1]
        for row in cursors:
            current, following = following, following + row[words]
            row[:] = -1
            row[words] = current

        def index(i: int) -> None:
            _core.index_positions(self.ids, parts[i].start, parts[i].stop, cursors[i], positions)

        self._context.run(index, range(len(parts)))
        return positions, starts
