from collections.abc import Callable
from typing import final

from vsm._base.types import Array, Ids, Integers
from vsm._native.intern import WordTable

WORD: int
LETTER: int
MARK: int
INNER: int
SINGLE: int
SYMBOL: int
INVISIBLE: int
IRREGULAR: int
KNOWN: int
RAW: int
DOCUMENT_END: int

@final
class Scanner:
    def __new__(cls, describe: Callable[[int], int]) -> Scanner: ...
    def split(self, text: bytes, level: int) -> list[str]: ...
    def last_break(self, text: bytes) -> int: ...
    def scan(
        self, chunk: bytes, lines: bool, level: int, table: WordTable, scratch: Array, ids: Ids
    ) -> tuple[int, Integers]: ...

def room_for(size: int) -> int: ...
