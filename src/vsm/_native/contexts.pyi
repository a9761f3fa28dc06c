from collections.abc import Callable
from typing import final

from vsm._support.types import Array

def fingerprint(ids: Array, offsets: Array, out: Array) -> None: ...

@final
class Contexts:
    def __init__(
        self,
        ids: Array,
        offsets: Array,
        vectors: Array,
        weights: Array,
        window: int,
        checkpoint: Callable[[], None],
        interval: int,
    ) -> None: ...
    def mean(self, positions: Array, documents: Array, out: Array) -> None: ...
    def window_mean(self, positions: Array, documents: Array, out: Array) -> float: ...
    def ratios(self, positions: Array, documents: Array, sides: Array, out: Array) -> None: ...
