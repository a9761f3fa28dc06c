from collections.abc import Callable, Iterable, Iterator
from typing import Any, final

from vsm._support.types import Array, Ids, Integers, Packed

OTHER: int

def utf8(
    texts: Iterable[Any], limit: int, convert: Callable[[Any], str], special: str
) -> Iterator[bytes]: ...
def join_rows(columns: list[tuple[Array, Integers]], start: int, stop: int) -> bytes: ...
def at_least(text: Array, bounds: Integers, length: int) -> Ids: ...

@final
class Packer:
    def __new__(cls, others: dict[Any, bytes]) -> Packer: ...
    def take(self, documents: Iterator[Iterable[Any]], limit: int) -> tuple[Packed, Integers]: ...
