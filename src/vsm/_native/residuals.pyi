from vsm._support.types import Array, Floats, Ids, Integers

def add_excess(
    words: Ids, counts: Array, ends: Integers, lengths: Floats, table: Floats
) -> None: ...
def add_powers(
    words: Ids, counts: Array, ends: Integers, lengths: Floats, table: Floats
) -> None: ...
