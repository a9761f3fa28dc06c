from vsm._support.types import Array, Ids, Integers

def extend(
    stream: Ids,
    positions: Array,
    starts: Integers,
    usable: Array,
    min_count: int,
    tallies: Array,
    locate: bool,
) -> tuple[Integers, Ids, Integers, Array]: ...
def pair_filter(firsts: Ids, seconds: Ids) -> Array: ...
def join(
    ids: Ids,
    offsets: Integers,
    unfinished: bool,
    nodes: tuple[Ids, Ids, Ids, Array],
    symbols: Ids,
    stopped: Array,
    new_ids: Ids,
) -> int: ...
