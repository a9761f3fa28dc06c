"""What is known about each document besides its text, such as its year, author or genre.

Every column has one of these types, whatever it was given as:

| Values     | Array                      | A missing value                    |
|------------|----------------------------|------------------------------------|
| strings    | object, each entry a `str` | None                               |
| numbers    | int64 or float64           | NaN, and the column is float64     |
| booleans   | bool                       | NaN, and the column is 0.0 and 1.0 |
| dates      | datetime64                 | NaT                                |
| durations  | timedelta64                | NaT                                |

A time with a zone is converted to UTC. A column that has no value at all fits any of the types.
"""

import contextlib
import datetime
import decimal
import numbers
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from vsm._base.arrays import LARGEST_EXACT, frozen, restored
from vsm._base.types import Array, Ids
from vsm._labels.labels import Labels

_KINDS = {"O": "strings", "b": "booleans", "M": "dates", "m": "durations"}
_ISO_DATE = re.compile(
    r"(?P<date>\d{4}(-\d\d){0,2})"
    r"((?P<time>[T ][\d:.]+)(Z|(?P<sign>[+-])(?P<hours>\d\d)(:?(?P<minutes>\d\d))?)?)?"
)


class Metadata(Mapping[str, Array]):
    """A read-only mapping from a name to a read-only array with one value for each document."""

    def __init__(self, columns: dict[str, Array], n_documents: int) -> None:
        """Take columns that `as_column` returned. Use `checked` for a user's columns."""
        self._columns: dict[str, Array] = {
            name: restored(column) for name, column in columns.items()
        }
        self._n_documents = n_documents

    def __getitem__(self, name: str) -> Array:
        if name not in self._columns:
            known = ", ".join(map(repr, self)) or "none; pass metadata= with the documents"
            raise KeyError(f"there is no metadata named {name!r}; the documents have {known}")
        return self._columns[name].view()

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return Metadata, (self._columns, self._n_documents)

    def __repr__(self) -> str:
        columns = ", ".join(f"{name!r} ({kind_of(column)})" for name, column in self.items())
        return f"<Metadata: {columns or 'none'}>"


def checked(metadata: Any, n_documents: int | None = None) -> Metadata:
    """Copy a user's mapping, DataFrame or Arrow table. None gives no columns.

    Without `n_documents`, the columns only have to be of one length. That lets a caller refuse bad
    metadata before it reads the documents, and pass the result again once it has counted them.
    """
    if isinstance(metadata, Metadata):
        columns = metadata._columns
    else:
        columns = {name: as_column(metadata[name], _title(name)) for name in _names(metadata)}
    for name, column in columns.items():
        n_documents = len(column) if n_documents is None else n_documents
        if len(column) != n_documents:
            raise ValueError(
                f"{_title(name)} has {len(column):,} values for {n_documents:,} documents"
            )
    return Metadata(columns, n_documents or 0)


def _title(name: str) -> str:
    return f"metadata[{name!r}]"


def _names(metadata: Any) -> list[str]:
    """Return the names of the columns of a user's table."""
    if metadata is None:
        return []
    if isinstance(metadata, Mapping):
        names = list(metadata)
    elif hasattr(type(metadata), "column_names"):  # an Arrow table
        names = metadata.column_names
    elif hasattr(metadata, "columns"):
        names = list(metadata.columns)
    else:
        raise TypeError(
            "metadata must be a DataFrame, or a mapping such as {'year': [1999, 2004]} with one "
            f"value for each document, not {type(metadata).__name__}"
        )
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"the names in metadata must be strings, but one is {name!r}")
    return list(Labels(names, "the names in metadata"))


def as_column(values: Any, what: str) -> Array:
    """Copy a user's values into a read-only array of one of the types that metadata has."""
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise TypeError(
            f"{what} must be a list with one value for each document, not {type(values).__name__}"
        )
    if (ndim := getattr(values, "ndim", 1)) != 1:
        raise ValueError(f"{what} must have one dimension, not {ndim}")
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and not np.ma.isMaskedArray(values):
        if dtype.kind in "bMm":
            return frozen(np.array(values, dtype.newbyteorder("=")))
        if dtype.kind == "f" or np.can_cast(dtype, np.int64):
            return frozen(np.array(values, np.float64 if dtype.kind == "f" else np.int64))
    if hasattr(values, "to_pylist"):  # an Arrow array
        return frozen(_from_objects(values.to_pylist(), what))
    items = getattr(values, "tolist", lambda: list(values))()
    return frozen(_from_objects(items, what))


def _from_objects(items: list[Any], what: str) -> Array:
    if set(map(type, items)) <= {str, type(None)}:
        return np.array(items, object)
    kinds = [_kind_of_value(item) for item in items]
    first = next((place for place, kind in enumerate(kinds) if kind != "missing"), 0)
    for place, kind in enumerate(kinds):
        if kind == "other":
            raise TypeError(
                f"{what} must hold strings, numbers, booleans or dates, "
                f"but position {place} holds a {type(items[place]).__name__}"
            )
        if kind not in ("missing", kinds[first]):
            raise TypeError(
                f"{what} must hold values of one type, but position {first} holds "
                f"{items[first]!r} and position {place} holds {items[place]!r}"
            )
    items = [None if kind == "missing" else item for item, kind in zip(items, kinds, strict=True)]
    kind, complete = kinds[first], "missing" not in kinds
    if kind in ("strings", "missing"):
        return np.array([item if item is None else str.__str__(item) for item in items], object)
    if kind == "dates":
        return _times(list(map(_in_utc, items)), "datetime64", what)
    if kind == "durations":
        return _times(items, "timedelta64", what)
    if complete and kind == "booleans":
        return np.array(items, bool)
    integers = [int(item) for item in items if isinstance(item, numbers.Integral)]
    whole = len(integers) == len(items)
    limit = 2**63 - 1 if whole else LARGEST_EXACT
    if abs(largest := max(integers, key=abs, default=0)) > limit:
        raise _too_large(what, largest)
    return np.array(integers, np.int64) if whole else np.array(items, np.float64)


def _too_large(what: str, number: int) -> ValueError:
    return ValueError(f"{what} holds {number}, which is too large to keep exactly; pass strings")


def _times(items: list[Any], kind: str, what: str) -> Array:
    """Return dates or durations in the finest of their units, unless one would overflow it."""
    with contextlib.suppress(OverflowError):  # NumPy reports only some overflows
        times = np.array(items, kind)
        if np.datetime_data(times.dtype)[0] not in ("ns", "ps", "fs", "as"):
            return times
        coarse = np.array(items, f"{kind}[us]")
        if np.array_equal(times.astype(coarse.dtype), coarse, equal_nan=True):
            return times
    # Joining them one by one is slow, but names the value that does not fit.
    return _joined([np.array([item], object if item is None else kind) for item in items], what)


def _kind_of_value(value: object) -> str:
    if isinstance(value, str):
        return "strings"
    if value is None or type(value).__name__ == "NAType":  # pandas.NA
        return "missing"
    for kind, types in (
        ("booleans", (bool, np.bool_)),
        ("dates", (datetime.date, np.datetime64)),
        ("durations", (datetime.timedelta, np.timedelta64)),
        ("numbers", (numbers.Real, decimal.Decimal)),
    ):
        if isinstance(value, types):
            return kind if value == value else "missing"  # NaN and NaT differ from themselves
    return "other"


def _in_utc(date: Any) -> Any:
    if getattr(date, "tzinfo", None) is None:
        return date
    return date.astimezone(datetime.timezone.utc).replace(tzinfo=None)


def parsed_dates(column: Array, what: str) -> Array:
    """Convert a column of strings in the form of ISO 8601 to dates in UTC."""
    dates = [None if text is None else _parsed_date(text, what) for text in column]
    return _times(dates, "datetime64", what)


def _parsed_date(text: str, what: str) -> np.datetime64:
    # NumPy alone would read "20040630" as a year, and would warn about a time zone.
    date = None
    if match := _ISO_DATE.fullmatch(text):
        with contextlib.suppress(ValueError):  # such as a thirteenth month
            date = np.datetime64(match["date"] + (match["time"] or ""))
    if match is None or date is None:
        raise ValueError(
            f"{what} must hold dates such as '1999-12-31' or '1999-12-31T23:59Z', not {text!r}"
        )
    # Only a unit finer than microseconds can overflow, and the date then reads back as another.
    is_fine = len(match["time"] or "") > len("T23:59:59.999999")
    if is_fine and not str(date).startswith(match["date"]):
        raise ValueError(f"{what} holds {text!r}; give its seconds at most six decimals")
    if not match["sign"]:
        return date
    offset = np.timedelta64(60 * int(match["hours"]) + int(match["minutes"] or 0), "m")
    return date - offset if match["sign"] == "+" else date + offset


def in_unit(times: Array, dtype: np.dtype[Any]) -> tuple[Array, Array]:
    """Convert dates or durations to another unit, and return a mask of those that stay the same.

    A coarser unit rounds down. A finer one may overflow: nanoseconds span only the years 1678 to
    2261.
    """
    converted = _converted(times, dtype)
    return converted, (_converted(converted, times.dtype) == times) | missing(times)


def _converted(times: Array, dtype: np.dtype[Any]) -> Array:
    """Convert times. One that overflows becomes NaT, or wraps around with NumPy before 2.5."""
    try:
        return times.astype(dtype)
    except OverflowError:
        if len(times) == 1:
            return np.array(["NaT"], dtype)
        return np.concatenate([_converted(half, dtype) for half in np.array_split(times, 2)])


def kind_of(column: Array) -> str:
    """Return "strings", "numbers", "booleans", "dates" or "durations"."""
    return _KINDS.get(column.dtype.kind, "numbers")


def missing(column: Array) -> Array:
    """Return a mask of the documents that have no value."""
    mask: Array = np.equal(column, np.array(None)) if column.dtype == object else column != column
    return mask


def factorize(column: Array) -> tuple[Ids, Array]:
    """Return each document's code, or -1 if it has no value, and the sorted value of each code."""
    if column.dtype == object:
        items = column.tolist()
        values = sorted(set(items) - {None})
        code_of = {None: -1} | {value: code for code, value in enumerate(values)}
        return np.fromiter(map(code_of.get, items), np.int32, len(items)), np.array(values, object)
    codes, present = np.full(len(column), -1, np.int32), ~missing(column)
    distinct, codes[present] = np.unique(column[present], return_inverse=True)
    return codes, distinct


def take(metadata: Metadata, documents: Array) -> Metadata:
    """Return the metadata of the documents at these positions."""
    return Metadata({name: column[documents] for name, column in metadata.items()}, len(documents))


def concatenate(parts: Sequence[Metadata]) -> Metadata:
    """Join the metadata of consecutive documents. A column that a part lacks is missing there."""
    columns = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        pieces = [
            part[name] if name in part else np.full(part._n_documents, None) for part in parts
        ]
        columns[name] = _joined(pieces, _title(name))
    return Metadata(columns, sum(part._n_documents for part in parts))


def _joined(pieces: list[Array], what: str) -> Array:
    filled = [not missing(piece).all() for piece in pieces]
    typed = [piece for piece, has_values in zip(pieces, filled, strict=True) if has_values]
    if not typed:
        return np.full(sum(map(len, pieces)), None)
    # Booleans with a missing value are already numbers, so those two kinds have to mix.
    kinds = sorted({kind_of(piece) for piece in typed})
    if len(kinds) > 1 and kinds != ["booleans", "numbers"]:
        raise TypeError(f"{what} has {kinds[0]} for some documents and {kinds[1]} for others")
    dtypes = {piece.dtype for piece in typed}
    dtype = np.result_type(*dtypes) if typed[0].dtype.kind in "OMm" else np.dtype(np.float64)
    for piece in typed:
        if dtype.kind in "Mm" and piece.dtype != dtype:
            _, fits = in_unit(piece, dtype)
            if not fits.all():
                raise ValueError(
                    f"{what} holds {piece[fits.argmin()]}, which is out of range for the "
                    f"{dtype} of other values; give those a coarser unit"
                )
    joined = np.concatenate(
        [
            piece if has_values else np.full(len(piece), None).astype(dtype)
            for piece, has_values in zip(pieces, filled, strict=True)
            if len(piece)
        ]
    )
    converted = [piece for piece in typed if piece.dtype.kind == "i" and joined.dtype.kind == "f"]
    for piece in converted:
        if abs(largest := max(int(piece.min()), int(piece.max()), key=abs)) > LARGEST_EXACT:
            raise _too_large(what, largest)
    return joined


def groups(by: Any, metadata: Metadata, names: Labels | None = None) -> tuple[Ids, Labels]:
    """Return the group of each document, and the groups' labels in the order of their keys.

    `by` is a name in the metadata, or one key for each document. Strings and whole numbers label
    their groups as they are, and other keys are written as strings.
    """
    what = _title(by) if isinstance(by, str) else "by"
    keys = metadata[by] if isinstance(by, str) else as_column(by, what)
    if len(keys) != metadata._n_documents:
        raise ValueError(f"by has {len(keys):,} keys for {metadata._n_documents:,} documents")
    codes, values = factorize(keys)
    if len(absent := np.flatnonzero(codes < 0)):
        first = int(absent[0]) if names is None else names[absent[0]]
        others = f" and {len(absent) - 1:,} more" * (len(absent) > 1)
        raise ValueError(
            f"{what} is missing for document {first!r}{others}; "
            "give each document a group, or leave some out with corpus.select"
        )
    if kind_of(values) == "numbers" and np.isfinite(values).all() and not (values % 1).any():
        return codes, Labels(map(int, values))
    if kind_of(values) == "dates":
        has_days = np.datetime_data(values.dtype)[0] not in ("Y", "M")
        return codes, Labels(np.datetime_as_string(values, "auto" if has_days else None).tolist())
    return codes, Labels(map(str, values))
