"""The metadata of documents: how text gets a type, and columns of typed values.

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

import datetime
import decimal
import numbers
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from typing import Any

import numpy as np

from vsm._support.arrays import LARGEST_EXACT, frozen, restored
from vsm._support.labels import Labels
from vsm._support.types import Array, Ids

_PLAIN_DIGITS = str.maketrans("０１２３４５６７８９．－−", "0123456789.--")
_NUMBER = re.compile(r"[-+]?(([0-9]{1,99}(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|inf)")
# A leading zero or plus sign marks an id or a phone number. So does a form like 12E3, because
# programs write an exponent with a sign or after a decimal point.
ID = re.compile(r"\+|-?[0０]\d|-?\d+[eE]\d")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")  # such as 1.250, which may mean 1250
_DATE = re.compile(
    r"(?P<year>\d{4})((?:[-/]|\.(?=\d+\.))(?P<month>\d\d?)([-/.](?P<day>\d\d?)"
    r"([T ](?P<hour>\d\d?)(?P<rest>(:\d\d){0,2}(\.\d{1,6})?)\d{0,3}"
    r" ?(Z|UTC|(?P<sign>[+-])(?P<hours>\d\d)(:?(?P<minutes>\d\d))?)?)?)?)?",
    re.ASCII,
)
_BOOLEANS = {"true": True, "false": False}
_MISSING = {"", "-", "--", "–", "—", ".", "?", "na", "n/a", "<na>", "nan", "nat", "null", "none"}
_MISSING |= {"\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#num!"}

_KEYS_AT_ONCE = 1 << 17  # so that grouping holds a few megabytes besides its result
_KINDS = {"O": "strings", "b": "booleans", "M": "dates", "m": "durations"}
_TYPES: dict[str, Any] = {
    "strings": str,
    "booleans": (bool, np.bool_),
    "dates": (datetime.date, np.datetime64),
    "durations": (datetime.timedelta, np.timedelta64),
    "numbers": (numbers.Real, decimal.Decimal),
}


class Text(str):
    """A cell that its file declares to be a string, as JSON and Parquet can."""

    __slots__ = ()


def is_blank(text: str) -> bool:
    """Say whether text stands for a missing value, where it is among numbers or dates."""
    return text.strip().lower() in _MISSING


def parse_number(text: str) -> float | None:
    """Return the integer, float or boolean that text spells, or None."""
    plain = text.strip().lower().translate(_PLAIN_DIGITS)
    if not _NUMBER.fullmatch(plain):
        return _BOOLEANS.get(plain)
    return int(plain) if plain.lstrip("+-").isdecimal() else float(plain)


def parse_date(text: str) -> np.datetime64 | None:
    """Return the year, month, day or time in UTC that text spells with the year first, or None."""
    if not (match := _DATE.fullmatch(text.strip())):
        return None
    iso = "-".join(part.zfill(2) for part in match.group("year", "month", "day") if part)
    try:
        if not match["hour"]:
            return np.datetime64(iso)
        time = np.datetime64(f"{iso}T{match['hour']:0>2}{match['rest']}", "us")
    except ValueError:  # such as a thirteenth month
        return None
    offset = np.timedelta64(60 * int(match["hours"] or 0) + int(match["minutes"] or 0), "m")
    return time - offset if match["sign"] == "+" else time + offset


def typed_column(
    name: str, cells: list[Any], is_text: bool = False, *, decimal_comma: bool = False
) -> Array | list[Any]:
    """Convert a column's cells to numbers or to booleans, if all are such and nothing is lost.

    A cell is None if it is missing, a `str` if its file gives it no type, and otherwise a `Text`,
    number, boolean or date. They may be mixed. With `is_text`, the result is strings.
    `decimal_comma` says that some cells come from a file with `;`, where 1.250 may mean 1250.
    """
    kinds = set(map(type, cells)) - {type(None)}
    if not is_text and not kinds & {str, Text}:
        return cells
    if kinds != {str}:
        cells = [None if cell is None else str(cell) for cell in cells]
    if is_text or Text in kinds:
        return cells
    distinct = set(cells)
    values: dict[str, Any] = {}
    for cell in distinct:
        if cell is not None and not is_blank(cell):
            values[cell] = None if ID.match(cell) else parse_number(cell)
            if values[cell] is None:
                return cells
    is_complete = len(values) == len(distinct)
    if not _is_lossless(list(values.values()), is_complete):
        return cells
    decimals = [cell for cell in values if "." in cell]
    if decimal_comma and decimals and all(map(_THOUSANDS.fullmatch, decimals)):
        raise ValueError(
            f"the column {name!r} holds {min(decimals)!r}, and in a file with ';' that point may "
            "mark decimals or thousands; remove thousands separators, or save it with commas"
        )
    return np.array(list(map(values.get, cells)), None if is_complete else np.float64)


def _is_lossless(values: list[float], is_complete: bool) -> bool:
    """Say whether an array of one type keeps the values of distinct cells exact and apart."""
    kinds = set(map(type, values))
    largest = 2**63 - 1 if is_complete and kinds == {int} else LARGEST_EXACT
    fractions = [value for value in values if value % 1 > 0]
    return (
        (kinds == {bool} or (bool(kinds) and bool not in kinds))
        and all(abs(value) <= largest for value in values if isinstance(value, int))
        and len(set(fractions)) == len(fractions)  # unlike the sections 1.1 and 1.10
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


def column_names(table: Any) -> list[Any]:
    """Return the names in a mapping, a DataFrame or an Arrow table. Anything else has none."""
    if hasattr(type(table), "column_names"):  # An Arrow table's `columns` are its values.
        return list(table.column_names)
    return list(table if isinstance(table, Mapping) else getattr(table, "columns", ()))


def _names(table: Any) -> list[str]:
    """Return the names of the columns of a user's table."""
    if table is None:
        return []
    if not isinstance(table, Mapping) and not hasattr(table, "columns"):
        raise TypeError(
            "metadata must be a DataFrame, or a mapping such as {'year': [1999, 2004]} with one "
            f"value for each document, not {type(table).__name__}"
        )
    names = column_names(table)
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
    items = getattr(values, "to_pylist", getattr(values, "tolist", lambda: list(values)))()
    return frozen(_from_objects(items, what))


def _from_objects(items: list[Any], what: str) -> Array:
    types = set(map(type, items))
    if types <= {str, type(None)}:
        return np.array(items, object)
    kinds = {type_: _kind_of_type(type_) for type_ in types}
    kind = "missing"
    for place, item in enumerate(items):
        item_kind = kinds[type(item)]
        if item_kind == "missing" or (item_kind and item != item):  # NaN or NaT
            items[place] = None
        elif item_kind and kind in ("missing", item_kind):
            kind = item_kind
        else:
            raise TypeError(
                f"{what} must hold only strings, only numbers, only booleans or only dates, "
                f"but position {place} holds {item!r:.40}"
            )
    if kind in ("strings", "missing"):
        return np.array([item if item is None else str.__str__(item) for item in items], object)
    if kind in ("dates", "durations"):
        items, dtype = list(map(_in_utc, items)), "M8" if kind == "dates" else "m8"
        if len({getattr(item, "dtype", None) for item in items if item is not None}) == 1:
            return np.array(items, dtype)
        return _joined([np.array([x], object if x is None else dtype) for x in items], what)
    if kind == "booleans":
        return np.array(items, np.float64 if None in items else bool)
    integers = [int(item) for item in items if isinstance(item, int | np.integer)]
    is_whole = len(integers) == len(items)
    _check_exact(integers, 2**63 - 1 if is_whole else LARGEST_EXACT, what)
    return np.array(items, np.int64 if is_whole else np.float64)


def _kind_of_type(type_: type) -> str | None:
    if type_.__name__ in ("NoneType", "NAType"):  # None and pandas.NA
        return "missing"
    return next((kind for kind, types in _TYPES.items() if issubclass(type_, types)), None)


def _in_utc(date: Any) -> Any:
    if getattr(date, "tzinfo", None) is None:
        return date
    return date.astimezone(datetime.timezone.utc).replace(tzinfo=None)


def _check_exact(integers: list[int], limit: int, what: str) -> None:
    if abs(largest := max(integers, key=abs, default=0)) > limit:
        raise ValueError(f"{what} holds {largest}, too large to keep exactly; pass strings")


def kind_of(column: Array) -> str:
    """Return "strings", "numbers", "booleans", "dates" or "durations"."""
    return _KINDS.get(column.dtype.kind, "numbers")


def missing(column: Array) -> Array:
    """Return a mask of the documents that have no value."""
    mask: Array = np.equal(column, np.array(None)) if column.dtype == object else column != column
    return mask


def blank(size: int, dtype: np.dtype[Any]) -> Array:
    """Return a column of missing values that can be joined with a column of this type."""
    return np.array([None], dtype if dtype.kind in "OMm" else np.float64).repeat(size)


def factorize(column: Array) -> tuple[Ids, Array]:
    """Return each document's code, or -1 if it has no value, and the sorted value of each code."""
    values = _distinct(column)
    return _coder(values)(column), values


def _distinct(column: Array) -> Array:
    if column.dtype == object:
        return np.array(sorted(set(column.tolist()) - {None}), object)
    return np.unique(column[~missing(column)])


def _coder(values: Array) -> Callable[[Array], Ids]:
    """Return a function that finds a column's entries among sorted values. Missing ones get -1."""
    if values.dtype != object:
        return lambda x: np.where(missing(x), -1, values.searchsorted(x)).astype(np.int32)
    code_of = {None: -1} | {value: code for code, value in enumerate(values)}
    return lambda x: np.fromiter(map(code_of.get, x.tolist()), np.int32, len(x))


def take(metadata: Metadata, documents: Array) -> Metadata:
    """Return the metadata of the documents at these positions."""
    return Metadata({name: column[documents] for name, column in metadata.items()}, len(documents))


def concatenate(parts: Sequence[Metadata]) -> Metadata:
    """Join the metadata of consecutive documents. A column that a part lacks is missing there."""
    columns = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        pieces = [
            part._columns.get(name, np.broadcast_to(np.array(None), part._n_documents))
            for part in parts
        ]
        columns[name] = _joined(pieces, _title(name))
    return Metadata(columns, sum(part._n_documents for part in parts))


def _joined(pieces: list[Array], what: str) -> Array:
    """Join columns in a type that holds each value exactly. Missing values fit any type."""
    filled = {i: piece for i, piece in enumerate(pieces) if not missing(piece).all()}
    # Booleans with a missing value are already numbers, so those two kinds have to mix.
    kinds = sorted({kind_of(piece) for piece in filled.values()})
    if len(kinds) > 1 and kinds != ["booleans", "numbers"]:
        raise TypeError(f"{what} has {kinds[0]} for some documents and {kinds[1]} for others")
    dtype = np.result_type(*{piece.dtype for piece in filled.values()} or {np.dtype(object)})
    if any(len(piece) for i, piece in enumerate(pieces) if i not in filled):
        dtype = blank(0, dtype).dtype
    for piece in (piece for piece in filled.values() if piece.dtype != dtype):
        _check_fit(piece, dtype, what)
    pieces = [filled[i] if i in filled else blank(len(p), dtype) for i, p in enumerate(pieces)]
    return np.concatenate(pieces, dtype=dtype, casting="unsafe")


def _check_fit(piece: Array, dtype: np.dtype[Any], what: str) -> None:
    if piece.dtype.kind == "i":
        _check_exact([int(piece.min()), int(piece.max())], LARGEST_EXACT, what)
    elif dtype.kind in "Mm" and not np.can_cast(dtype, f"{dtype.kind}8[us]"):
        # Nanoseconds span only the years 1678 to 2261, and NumPy may overflow in silence.
        limit = np.array(2**63 - 1).astype(dtype).astype(f"{dtype.kind}8[us]")
        fits = np.abs(piece.astype(limit.dtype).view(np.int64)) < limit.view(np.int64)
        if not fits.all():
            raise ValueError(
                f"{what} holds {piece[fits.argmin()]}, which is out of range for the {dtype} of "
                "other values; give those a coarser unit"
            )


def groups(
    by: Any, metadata: Metadata, names: Labels | None = None, empty: Callable[..., Array] = np.empty
) -> tuple[Ids, Labels]:
    """Return the group of each document, and the groups' labels in the order of their keys.

    `by` is a name in the metadata, or one key for each document. Strings and whole numbers label
    their groups as they are, and other keys are written as strings. `empty` allocates the result.
    """
    what, keys = (_title(by), metadata[by]) if isinstance(by, str) else ("by", by)
    if isinstance(keys, Mapping) or not hasattr(keys, "__getitem__") or np.isscalar(keys):
        keys = as_column(keys, what)
    if len(keys) != metadata._n_documents:
        raise ValueError(f"by has {len(keys):,} keys for {metadata._n_documents:,} documents")
    spans = [slice(start, start + _KEYS_AT_ONCE) for start in range(0, len(keys), _KEYS_AT_ONCE)]
    values: Array = np.zeros(0)
    codes, keys = empty(len(keys), np.int32), getattr(keys, "iloc", keys)
    typed: Any = np.asarray if isinstance(by, str) else partial(as_column, what=what)
    for span in spans:
        column = typed(keys[span])
        if (absent := missing(column)).any():
            first = span.start + int(absent.argmax())
            raise ValueError(
                f"{what} is missing for document {first if names is None else names[first]!r}; "
                "give each document a group, or leave some out with corpus.select"
            )
        values = _distinct(_joined([values, _distinct(column)], what))
    coder = _coder(values)
    for span in spans:
        codes[span] = coder(typed(keys[span]))
    if kind_of(values) == "numbers" and np.isfinite(values).all() and not (values % 1).any():
        return codes, Labels(map(int, values))
    if kind_of(values) == "dates":
        has_days = np.datetime_data(values.dtype)[0] not in ("Y", "M")
        return codes, Labels(np.datetime_as_string(values, "auto" if has_days else None).tolist())
    return codes, Labels(map(str, values))
