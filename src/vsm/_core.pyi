from vsm._base.types import Array, Floats, Ids, Integers

SPREAD: int
BLANKS: int
SLACK: int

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
