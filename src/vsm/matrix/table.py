"""The form in which the stages take a matrix: checked values, their labels and their provenance."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from vsm import _labels
from vsm._base.types import Array
from vsm._labels import Labels
from vsm._sparse import arrays as _sparse
from vsm.matrix.provenance import BY_HAND, Provenance


class Table(NamedTuple):
    """A two-dimensional array of finite numbers. A vector is one row."""

    values: Any  # a NumPy array, perhaps the user's own, or a canonical sparse one
    rows: Labels
    columns: Labels
    is_vector: bool = False
    provenance: Provenance = BY_HAND

    @property
    def is_sparse(self) -> bool:
        """Whether the values are a SciPy array."""
        return not isinstance(self.values, np.ndarray)

    def transposed(self) -> "Table":
        """Swap rows and columns."""
        values = _sparse.transposed(self.values) if self.is_sparse else self.values.T
        return Table(values, self.columns, self.rows, provenance=self.provenance.transposed())

    def aligned(self, columns: Labels, what: str) -> Any:
        """Return the values rearranged to other columns, matched by label if both have labels."""
        n_rows, width = self.values.shape
        if not _labels.align_by_label(self.columns, columns):
            if width != len(columns):
                raise ValueError(f"{what} has {width:,} dimensions, not {len(columns):,}")
            return self.values
        if self.columns == columns:
            return self.values
        places = _labels.find(columns, self.columns)
        if self.is_sparse:
            return _sparse.placed(self.values, np.arange(n_rows), places, (n_rows, len(columns)))
        values = np.zeros((n_rows, len(columns)), self.values.dtype)
        values[:, places[places >= 0]] = self.values[:, places >= 0]
        return values


def as_table(source: Any, what: str, *, vector: bool = False) -> Table:
    """Check a Matrix, Vectors, array or DataFrame. With `vector`, it may have one dimension."""
    if isinstance(source, Table):
        return source
    if hasattr(source, "_as_table"):
        return Table(*source._as_table())
    is_sparse = scipy.sparse.issparse(source)
    try:
        values = source if is_sparse else np.asarray(source)
    except ValueError:
        raise ValueError(f"the rows of {what} must all have the same length") from None
    dtype = _value_type(values, source, what)
    is_vector = values.ndim == 1
    if values.ndim != 2 and not (vector and is_vector):
        raise ValueError(f"{what} must have 2 dimensions, not {values.ndim}")
    if is_vector:
        values = values.reshape(1, values.shape[0])
    values = _sparse.canonical(values, dtype) if is_sparse else np.require(values, dtype, "A")
    axes = [_labels.unlabelled(size) for size in values.shape]
    if hasattr(source, "iloc"):
        for axis, index in zip((1,) if is_vector else (0, 1), source.axes, strict=True):
            if not np.array_equal(index, np.arange(len(index))):
                axes[axis] = Labels(index, f"the labels of {what}")
    table = Table(values, axes[0], axes[1], is_vector)
    check_finite(table, what)
    return table


def _value_type(values: Any, source: object, what: str) -> type[np.number[Any]]:
    if values.dtype.kind not in "biuf":
        found = values.dtype if values.ndim else type(source).__name__
        raise TypeError(f"{what} must be a Matrix, or an array of real numbers, not {found}")
    if values.dtype.kind == "f":
        return np.float32 if values.dtype.itemsize <= 4 else np.float64
    return np.float64 if values.dtype == np.uint64 and _exceeds_int64(values) else np.int64


def _exceeds_int64(values: Any) -> bool:
    cells = values if isinstance(values, np.ndarray) else np.asarray(getattr(values, "data", 0))
    return cells.dtype == np.uint64 and bool(cells.max(initial=0) >= 2**63)


def float_type(values: Any) -> type[np.floating[Any]]:
    """Return the type of results: float32 for float32 values, and float64 for all others."""
    return np.float32 if values.dtype == np.float32 else np.float64


def cells(values: Any) -> Array:
    """Return the stored values of a dense or sparse array."""
    return values if isinstance(values, np.ndarray) else np.asarray(values.data)


def check_finite(table: Table, what: str) -> None:
    """Refuse NaN and infinity, and name the row and column of the first."""
    values = cells(table.values)
    extremes = (values.min(initial=0), values.max(initial=0)) if values.dtype.kind == "f" else 0
    if not np.isfinite(extremes).all():
        raise ValueError(f"{what} must be finite, but {cell(table, np.isfinite(values).argmin())}")


def cell(table: Table, place: int | np.integer[Any]) -> str:
    """Return the row, column and value of a stored cell, for an error message."""
    if table.is_sparse:
        row, column = _sparse.cell_at(table.values, int(place))
    else:
        row, column = divmod(int(place), table.values.shape[1])
    value = cells(table.values).flat[int(place)]
    return f"row {table.rows[row]!r}, column {table.columns[column]!r} holds {value}"
