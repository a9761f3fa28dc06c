from enum import IntEnum
from typing import TypeAlias

from vsm._support.types import Array, Floats, Ids, Integers

# A NamedTuple of the caller, whose fields the kernel reads by name.
_Buffers: TypeAlias = tuple[Array | float, ...]

SLACK: int

class Frequency(IntEnum):
    NATURAL = 0
    BOOLEAN = 1
    LOG1P = 2
    ONE_PLUS = 3
    SUBLINEAR = 4
    AUGMENTED = 5
    LOG_AVERAGE = 6

class Measure(IntEnum):
    LOG_LIKELIHOOD = 0
    CHI_SQUARED = 1
    T_SCORE = 2
    LOG_DICE = 3
    NPMI = 4
    LOG_RATIO = 5

def vector_level() -> int: ...
def count_ids(ids: Array, counts: Integers, shift: int) -> None: ...
def renumber(ids: Ids, new_ids: Ids) -> None: ...
def remove_id(ids: Ids, offsets: Integers, unwanted: int) -> None: ...
def lay_out(
    ids: Ids,
    start: int,
    stop: int,
    breaks: Integers,
    stream: Ids,
    counts: Integers,
) -> None: ...
def count_documents(
    ids: Ids,
    offsets: Integers,
    members: Integers,
    starts: Integers,
    cells: Array,
    touched: Ids,
    block: _Buffers,
    level: int,
) -> None: ...
def count_windows(
    segment: _Buffers,
    starts: Integers,
    weights: Array,
    reach: tuple[int, int],
    earlier: _Buffers,
    accumulator: _Buffers,
    block: _Buffers,
    level: int,
) -> None: ...
def bitmap_size(n_tokens: int) -> int: ...
def mark_boundaries(offsets: Integers, start: int, stop: int, bitmap: Array) -> int: ...
def list_positions(
    ids: Ids, start: int, stop: int, cursors: Integers, positions: Array
) -> None: ...
def subsample(
    ids: Ids,
    chances: Floats | None,
    seed: int,
    first: int,
    close_gaps: bool,
    kept: Ids,
    ends: Integers,
) -> int: ...
def count_frequent(
    ids: Ids, start: int, stop: int, ends: Integers, weights: Array, table: Array
) -> None: ...
def mirror(
    indptr: Integers, first_row: int, columns: Ids, values: Array, cursors: Integers, write: bool
) -> None: ...
def sum_windows(
    ids: Ids, start: int, stop: int, ends: Integers, weights: Floats, before: Floats, after: Floats
) -> None: ...
def sum_lines(
    indptr: Array, indices: Array, counts: Array, along: Floats, across: Floats | None
) -> None: ...
def tfidf(
    indptr: Array,
    words: Array,
    counts: Array,
    kind: Frequency,
    idf: Floats | None,
    norm: int,
    weights: Array,
) -> None: ...
def bm25(
    indptr: Array, words: Array, counts: Array, half_saturation: Floats, idf: Floats, weights: Array
) -> None: ...
def pmi(
    indptr: Array,
    indices: Array,
    counts: Array,
    totals: _Buffers,
    least: tuple[float, float],
    kept_indices: Array,
    weights: Array,
    ends: Integers,
) -> None: ...
def association(
    indptr: Array,
    indices: Array,
    counts: Array,
    totals: tuple[Floats, Floats, float],
    by_row: bool,
    measure: Measure,
    scores: Array,
    level: int,
) -> None: ...
