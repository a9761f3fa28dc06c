from typing import Any

from vsm._support.types import Array, Ids, Integers, Packed

def word_keys(text: Array, bounds: Integers, width: int, alternating: bool) -> Ids: ...
def ngram_keys(
    ids: Ids, offsets: Integers, spellings: Packed, form: Any, width: int, alternating: bool
) -> tuple[Ids, Integers]: ...
