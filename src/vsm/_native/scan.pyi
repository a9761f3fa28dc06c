from collections.abc import Callable
from typing import final

from vsm._native.intern import WordTable
from vsm._support.types import Array, Ids, Integers

ALPHABETIC: int
KATAKANA: int
UNSPACED: int
WORD: int
LETTER: int
HEBREW: int
MARK: int
INNER: int
QUOTE: int
SINGLE: int
SYMBOL: int
INVISIBLE: int
IRREGULAR: int
CONNECTOR: int
KNOWN: int
CODE_SHIFT: int
RAW: int
DOCUMENT_END: int

@final
class Scanner:
    def __new__(cls, describe: Callable[[int], int], elisions: str = "") -> Scanner: ...
    def split(self, text: bytes, level: int) -> list[str]: ...
    def locate(self, text: bytes) -> list[tuple[int, int]]: ...
    def last_break(self, text: bytes) -> int: ...
    def scan(
        self, chunk: bytes, lines: bool, level: int, table: WordTable, scratch: Array, ids: Ids
    ) -> tuple[int, Integers]: ...

def room_for(size: int) -> int: ...
