from vsm._support.types import Floats, Ids, Integers

WINDOW: int

def measure(documents: list[Ids], ids: Ids, words: Integers, shares: Floats) -> Floats: ...
