from enum import IntEnum

from vsm._base.types import Array, Floats, Integers

class Frequency(IntEnum):
    NATURAL = 0
    BOOLEAN = 1
    LOG1P = 2
    ONE_PLUS = 3
    SUBLINEAR = 4

def sum_lines(
    indptr: Array, indices: Array, counts: Array, along: Floats, across: Floats | None
) -> None: ...
def tfidf(
    indptr: Array,
    words: Array,
    counts: Array,
    kind: Frequency,
    augmented: bool,
    averaged: bool,
    idf: Floats | None,
    norm: int,
    weights: Array,
) -> None: ...
def bm25(
    indptr: Array, words: Array, counts: Array, halfway: Floats, idf: Floats, weights: Array
) -> None: ...
def pmi(
    indptr: Array,
    indices: Array,
    counts: Array,
    line_totals: Floats,
    line_logs: Floats,
    index_totals: Floats,
    index_logs: Floats,
    total: float,
    min_count: float,
    positive: bool,
    kept_indices: Array,
    weights: Array,
    ends: Integers,
) -> None: ...
