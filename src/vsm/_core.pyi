from enum import IntEnum

from vsm._base.types import Array, Floats, Ids, Integers

SPREAD: int
BLANKS: int
SLACK: int

class Frequency(IntEnum):
    NATURAL = 0
    BOOLEAN = 1
    LOG1P = 2
    ONE_PLUS = 3
    SUBLINEAR = 4
    AUGMENTED = 5
    LOG_AVERAGE = 6

def vector_level() -> int: ...
def count_ids(ids: Array, counts: Integers, shift: int) -> None: ...
def renumber(ids: Ids, new_ids: Ids) -> None: ...
def remove_id(ids: Ids, offsets: Integers, unwanted: int) -> None: ...
def count_documents(
    ids: Ids,
    offsets: Integers,
    level: int,
    accumulator: Array,
    touched_buffer: Ids,
    words: Ids,
    counts: Array,
    ends: Integers,
) -> None: ...
def thin(
    ids: Ids,
    chances: Floats | None,
    seed: int,
    first: int,
    close_gaps: bool,
    kept: Ids,
    ends: Integers,
) -> int: ...
def lay_out(
    ids: Ids,
    start: int,
    stop: int,
    breaks: Integers,
    codes: Ids | None,
    spacing: int,
    stream: Ids,
    counts: Integers,
) -> None: ...
def index_positions(
    stream: Ids, start: int, stop: int, cursors: Integers, positions: Array
) -> None: ...
def count_windows(
    stream: Ids,
    positions: Array,
    starts: Integers,
    weights: Floats,
    left: int,
    right: int,
    spacing: int,
    n_columns: int,
    earlier: Integers,
    earlier_columns: Ids,
    earlier_values: Array,
    level: int,
    accumulator: Array,
    touched_buffer: Ids,
    columns: Ids,
    values: Array,
    ends: Integers,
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
    indptr: Array, words: Array, counts: Array, halfway: Floats, idf: Floats, weights: Array
) -> None: ...
def pmi(
    indptr: Array,
    indices: Array,
    counts: Array,
    line_totals: Floats,
    line_logs: Floats,
    index_totals: Floats,
    index_logs: Floats,
    total: float,
    min_count: float,
    positive: bool,
    kept_indices: Array,
    weights: Array,
    ends: Integers,
) -> None: ...
