from typing import final

from vsm._support.types import Array, Integers, Sparse

NEARLY_ONE: float

@final
class Prefixes:
    def __new__(cls, rows: Sparse, threshold: float) -> Prefixes: ...
    @property
    def costs(self) -> memoryview: ...

@final
class PairSearch:
    def __new__(cls, index: Prefixes) -> PairSearch: ...
    def search(self, rows: Integers) -> list[Array]: ...
