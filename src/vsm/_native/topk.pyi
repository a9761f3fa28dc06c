from typing import Any, final

from vsm._support.types import Array, Floats, Integers

NEARLY_ONE: float

@final
class Heaps:
    def __new__(cls, request: Any, batch: slice, cosine: bool) -> Heaps: ...
    def offer_all(self, scores: Floats, first: int) -> Heaps: ...
    def merge(self, other: Heaps) -> Heaps: ...
    def finish(self) -> tuple[Integers, Floats, Integers]: ...

@final
class Queries:
    def __new__(cls, values: Floats, longest: float) -> Queries: ...
    @property
    def unit(self) -> memoryview: ...

def measure(
    rows: Array, queries: Floats, products: Floats, lengths: Floats, level: int
) -> None: ...
def search_estimates(
    items: Array, divisors: Floats, queries: Queries, estimates: Array, first: int, heaps: Heaps
) -> None: ...

@final
class Codes:
    def __new__(cls, n_items: int, centre: Floats) -> Codes: ...
    def encode(self, items: Array, factors: Floats, rows: slice, level: int) -> None: ...
    def search(
        self,
        items: Array,
        divisors: Floats,
        queries: Queries,
        rows: slice,
        heaps: Heaps,
        level: int,
    ) -> None: ...

@final
class SparseSearch:
    def __new__(cls, index: Any, level: int) -> SparseSearch: ...
    def search(self, indptr: Integers, ids: Integers, values: Floats, heaps: Heaps) -> None: ...
