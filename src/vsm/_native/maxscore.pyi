from typing import final

from vsm._native.postings import Postings
from vsm._support.types import Array, Floats, Ids, Integers, Label

@final
class Bounds: ...

@final
class Impacts:
    def __new__(
        cls, postings: Postings, base: float, slope: float, scales: Floats | None = None
    ) -> Impacts: ...
    @property
    def slope(self) -> float: ...
    def bounds(self, word: int) -> Bounds: ...

@final
class SegmentReader:
    def __new__(
        cls,
        impacts: Impacts,
        slope: float,
        words: Ids,
        is_common: Array | None,
        excluded: Array | None,
        first: int,
    ) -> SegmentReader: ...
    def add_scores(self, words: Ids, weights: Floats, scores: Floats) -> None: ...
    def impacts_of(self, counts: Integers, document: int) -> list[float]: ...

@final
class Search:
    def __new__(cls, level: int, sweep_cost: float) -> Search: ...
    def run(
        self,
        readers: list[SegmentReader],
        offsets: Integers,
        words: Ids,
        weights: Floats,
        limits: Floats,
        k: int,
    ) -> tuple[Integers, Floats, Integers]: ...

def add_squares(postings: Postings, first: int, idf: Floats, squares: Floats) -> None: ...
def list_hits(
    names: list[Label], scores: Floats, offsets: Integers
) -> list[list[tuple[Label, float]]]: ...
