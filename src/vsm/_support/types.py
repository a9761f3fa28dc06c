"""Names for the types that recur in annotations."""

from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Ids: TypeAlias = NDArray[np.int32]
Integers: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Label: TypeAlias = str | int
Json: TypeAlias = dict[str, Any]
FilePath: TypeAlias = str | PathLike[str]

# A Tokenizer, or any other function from a text to its tokens.
Splitter: TypeAlias = Callable[[str], Iterable[str]]

# Strings as one array of UTF-8 and the offsets of each string in it. See vsm._native.intern.
Packed: TypeAlias = tuple[NDArray[np.uint8], Integers]

# Documents as one array of their words' ids, in order, and the offsets of each document in it.
Sequences: TypeAlias = tuple[Ids, Integers]

# A csr_array or csc_array. It is not typed, because SciPy's annotations vary between releases.
Sparse: TypeAlias = Any
