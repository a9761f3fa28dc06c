"""Names for the types that recur in annotations."""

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

# Words as (text, bounds): see vsm._native.intern.
Packed: TypeAlias = tuple[NDArray[np.uint8], Integers]

# A csr_array or csc_array. SciPy's own annotations differ from one release to the next.
Sparse: TypeAlias = Any
