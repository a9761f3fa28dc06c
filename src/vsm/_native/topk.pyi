from typing import final

from vsm._base.types import Array, Floats, Integers
from vsm.similarity._postings import Lists

NEARLY_ONE: float

def sort(scores: Floats, found: Integers, sizes: Integers) -> None: ...
def measure(rows: Array, lengths: Floats) -> None: ...
def score_all(query: Floats, items: Array, divisors: Floats, scores: Floats) -> None: ...
def shortlist(
    rough: Array,
    first: int,
    scales: Floats,
    queries: Floats,
    items: Array,
    divisors: Floats,
    cosine: bool,
    threshold: float,
    mask: Array | None,
    own: Integers,
    scores: Floats,
    found: Integers,
    sizes: Integers,
) -> None: ...

@final
class Postings:
    def __new__(cls, lists: Lists, scale: float, level: int) -> Postings: ...
    def search(
        self,
        indptr: Array,
        indices: Array,
        values: Floats,
        query_indptr: Integers,
        query_terms: Integers,
        query_values: Floats,
        cosine: bool,
        threshold: float,
        mask: Array | None,
        own: Integers,
        scores: Floats,
        found: Integers,
        sizes: Integers,
    ) -> None: ...
