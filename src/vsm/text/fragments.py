"""Fragments of words, by which words that are spelled alike are matched.

A fragment is a few consecutive characters of a word that has a space at each end. So " pie" and
"pie " are the fragments of four characters that "pie" has (McNamee and Mayfield, 2004).
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse
from numpy.lib.stride_tricks import sliding_window_view

from vsm._native import intern
from vsm._support import parallel, sparse
from vsm._support.arrays import offsets_of
from vsm._support.types import Sparse

_LONGEST = 30  # only this many of a word's first characters give fragments
_WORDS_AT_ONCE = 1 << 15


def count_fragments(
    words: Sequence[str], table: intern.WordTable, size: int = 4, add: bool = True
) -> Sparse:
    """Return how often each word has each fragment of this size, as float32 CSR.

    The table numbers the fragments. With `add` it gains the new ones, and otherwise they share one
    more column, the last.
    """
    ids, sizes = [np.zeros(0, np.int32)], [np.zeros(0, np.int64)]
    for span in parallel.spans(len(words), _WORDS_AT_ONCE):
        padded = [f" {word[:_LONGEST]} " for word in words[span]]
        sizes.append(np.maximum(np.fromiter(map(len, padded), np.int64) - size + 1, 1))
        codes = np.array(padded, f"U{_LONGEST + 2}").view(np.uint32).reshape(len(padded), -1)
        windows = sliding_window_view(codes, size, axis=1)
        # The fragments are packed as UTF-32, in which they all have one length.
        text = windows[np.arange(windows.shape[1]) < sizes[-1][:, None]].view(np.uint8).ravel()
        bounds = np.arange(0, len(text) + 1, 4 * size, dtype=np.int64)
        ids.append(table.look_up(np.pad(text, (0, intern.SLACK)), bounds, add=add))
    width = table.size + (not add)
    columns = np.concatenate(ids) % max(width, 1)  # A fragment that the table lacks has the id -1.
    parts = np.ones(len(columns), np.float32), columns, offsets_of(np.concatenate(sizes))
    return sparse.canonical_in_place(scipy.sparse.csr_array(parts, shape=(len(words), width)))
