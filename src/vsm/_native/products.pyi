from vsm._base.types import Array

PANEL_BYTES: int

def multiply(
    starts: Array,
    stops: Array,
    indices: Array,
    values: Array,
    transposed: bool,
    level: int,
    panel: Array,
    out: Array,
) -> None: ...
def cut_lines(starts: Array, stops: Array, indices: Array, bound: int) -> Array: ...
def copy_lines(starts: Array, stops: Array, source: Array, size: int) -> Array: ...
def transpose(
    indptr: Array,
    indices: Array,
    values: Array,
    first: int,
    cursors: Array,
    lines: Array,
    moved: Array,
) -> None: ...
