from typing import Any

from vsm._support.types import Array

PANEL_BYTES: int
RUNS_AHEAD: int

def multiply(
    lines: tuple[Array, Array, int],
    indices: Array,
    values: Array,
    transposed: bool,
    level: int,
    panel: Array,
    out: Array,
) -> None: ...
def multiply_tiles(
    tiles: Array, storage: Any, transposed: bool, level: int, panel: Array, out: Array
) -> None: ...
def cut_lines(starts: Array, stops: Array, indices: Array, bound: int) -> Array: ...
def inner(stack: Array, panel: Array, rows: slice, level: int) -> Array: ...
def update(stack: Array, factor: Array, rows: slice, level: int, panel: Array) -> None: ...
def rotate(stack: Array, factor: Array, rows: slice, level: int) -> None: ...
def asymmetry(indptr: Array, indices: Array, values: Array, first: int) -> int: ...
def fill_tiles(
    indptr: Array,
    indices: Array,
    values: Array,
    factors: Array,
    first: int,
    limits: Array,
    cursors: Array,
    storage: Any,
) -> None: ...
def transpose(
    indptr: Array,
    indices: Array,
    values: Array,
    first: int,
    cursors: Array,
    lines: Array,
    moved: Array,
) -> None: ...
