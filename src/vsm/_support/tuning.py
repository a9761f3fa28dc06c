"""The vector instructions that kernels may use, and the sizes at which work is divided."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from vsm import _core

# ---- Which vector instructions the kernels may use on this CPU

VECTOR_LEVELS = ("portable", "avx2", "avx512")


def best_level() -> int:
    """Return the highest level that the CPU supports and the VSM_VECTOR variable allows."""
    ceiling = os.environ.get("VSM_VECTOR") or VECTOR_LEVELS[-1]
    if ceiling not in VECTOR_LEVELS:
        raise ValueError(f"VSM_VECTOR must be one of {', '.join(VECTOR_LEVELS)}, not {ceiling!r}")
    return min(VECTOR_LEVELS.index(ceiling), _core.vector_level())


# ---- The sizes at which work is divided into ranges, or switches to another algorithm
#
# Code reads them as ``tuning.NAME`` at the time of each call. Tests lower them with `override`, so
# that a small input takes the same paths as a large one. None of them changes a count or a ranking,
# except that SMALL_CORPUS and CORE_DIMENSIONS change which counts `embed` uses.

# The tokens, bytes or nonzeros in one range. That is about a millisecond of work, and its output
# fits in cache. Ranges depend on this and not on the number of threads, so results do not either.
GRAIN = 1 << 19

# The most additions that a kernel makes before Ctrl-C gets its turn, however uneven the input is.
LONGEST_CALL = 1 << 25

# The vector instructions that the kernels use, as a position in VECTOR_LEVELS.
VECTOR_LEVEL = best_level()

# A sparse array with more cells, rows or columns than this gets 64-bit indices.
MAX_INT32 = 2**31 - 1

# Counts that could exceed this are summed in float64 instead of uint32.
MAX_NARROW = 2**32 - 2

# The most tokens that are counted or indexed in one pass. Their positions must fit in 32 bits.
MAX_SEGMENT = 1 << 30

# How many of the most frequent words get their rows from symmetry (see vsm.counting). A
# table of their pairs fits in a 1 MB cache.
FREQUENT_WORDS = 500

# Under a memory budget, the most tokens that are read before they are moved to a scratch file,
# and the most words in one shard of the vocabulary (see vsm.text.parts).
MAX_BATCH = 1 << 26

# In sparse search, a term gets a dense column of bounds if more than one item in this many has it.
COMMON_TERM = 32

# The most documents in one segment of an Index. An entry of its postings has 24 bits for them.
SEGMENT_DOCUMENTS = 2**24 - 1

# A segment with up to this many tokens and documents is merged with whatever is added after it.
SMALL_SEGMENT = 1 << 13

# In an Index, a word gets block bounds if more than one document in COMMON_WORD has it, except in
# a segment of fewer than FEW_DOCUMENTS.
COMMON_WORD = 32
FEW_DOCUMENTS = 256

# A factor on the estimated cost of bounding every document's score, which a search of an Index does
# if that is cheaper than pruning. With 0 it always does, and with infinity never.
SWEEP_COST = 1.0

# A search with up to this many queries scans an 8-bit copy of dense items. One with more uses BLAS.
FEW_QUERIES = 8

# This many searches with few queries score every item, before that copy or an index is built.
PLAIN_SEARCHES = 1

# Up to this many tokens × window, `embed` uses expected counts in place of subsampled ones.
SMALL_CORPUS = 20_000_000

# With fewer dimensions than this, the SVD of `embed` still sees as many words as with this many.
CORE_DIMENSIONS = 300

# The bytes for each document in one batch of `change`'s shuffles, which take a bit each.
SPLIT_BYTES = 32

# The most columns in a tile of the SVD's sparse products. Their part of a panel takes 512 KB. It
# must not be raised, since a tile has 13 bits for a column.
BAND_COLUMNS = 1 << 13

# The restarts after which the Krylov solver gives up.
MAX_RESTARTS = 200

# Up to this many characters or tokens, a scikit-learn vectorizer analyzes its input in Python,
# which is quicker than starting the kernels. For ready-made lists of tokens, the limit is four
# times as high.
FEW_CHARACTERS = 24_000

# On a cluster: the bytes of a file that one task reads, and the cells in one partial block of rows.
PART_BYTES = 1 << 27
BLOCK_CELLS = 1 << 23


@contextmanager
def override(**values: float) -> Iterator[None]:
    """Change some of these values for the whole process until the block ends."""
    before = {name: globals()[name] for name in values}
    globals().update(values)
    try:
        yield
    finally:
        globals().update(before)
