from vsm._base.types import Array, Ids, Integers, Packed

def number(
    stream: Ids,
    positions: Array,
    starts: Integers,
    n_symbols: int,
    shortest: int,
    longest: int,
    keep_short: bool,
    ids: Ids,
    scratch: Array,
    firsts: Array,
    lengths: Array,
) -> int: ...
def shift(stream: Ids, bases: Ids, ids: Ids) -> None: ...
def spell(
    text: Array, bounds: Integers, stream: Ids, firsts: Array, lengths: Array, spaced: bool
) -> Packed: ...
