"""The columns that a call asks of its tables, and how they are found by name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from vsm._base import checks

# A column's name or, in a table without a header, its number from 1.
Column: TypeAlias = str | int
# The line on which a row starts, the row's name, its metadata and its texts.
Row: TypeAlias = tuple[int, str | None, Sequence[Any], Sequence[str]]

DEFAULT_COLUMN = "text"
_MOST_LISTED = 20


class WantedColumns(NamedTuple):
    """The columns of texts, of names and of metadata. With no `text`, a format uses its default."""

    text: tuple[str, ...] = ()
    name: str | None = None
    metadata: tuple[str, ...] = ()

    def or_default(self, text: str = DEFAULT_COLUMN) -> "WantedColumns":
        """Return these columns, with a default if none holds the text."""
        return self if self.text else self._replace(text=(text,))

    @property
    def all(self) -> list[str]:
        """Every column that is read."""
        return [*self.text, *([] if self.name is None else [self.name]), *self.metadata]

    def places(self, where: str, header: Sequence[str]) -> dict[str, int]:
        """Return the position of each column, in time linear in the width of the header."""
        alike = defaultdict(list)
        for i, field in enumerate(header):
            alike[_key(field)].append(i)
        found = {}
        for name in self.all:
            if not (candidates := alike[_key(name)]):
                raise no_column(where, name, header)
            found[name] = candidates[place(where, name, [header[i] for i in candidates])]
        return found


def column_name(column: Column, header: bool) -> str:
    """Check a column that a user asked for. A number becomes a name such as "2"."""
    is_number = isinstance(column, int | np.integer) and not isinstance(column, bool)
    if header and is_number:
        raise ValueError(f"column {column} is a number; give its name, or set header=False")
    if header:
        return checks.instance("a column's name", column, str)
    if not re.fullmatch(r"[1-9][0-9]{0,8}", str(column)):
        raise ValueError(f"with header=False, a column is a number from 1, not {column!r}")
    return str(column)


@lru_cache(1024)
def _key(name: str) -> str:
    return re.sub(r"[\s_-]", " ", name.strip().casefold())


def places(name: str, header: Sequence[str]) -> list[int]:
    """Return the columns with this name. If there are none, ignore case, spaces and dashes."""
    if exact := [i for i, field in enumerate(header) if field == name]:
        return exact
    # A much longer field is a row's text, which is not worth converting or caching.
    key, longest = _key(name), len(name) + 200
    return [i for i, field in enumerate(header) if len(field) < longest and _key(field) == key]


def place(where: str, name: str, header: Sequence[str]) -> int:
    """Return the position of the one column that has this name."""
    found = places(name, header)
    if len(found) > 1:
        raise ValueError(f"{where} has two columns named {name!r}; rename one")
    if not found:
        raise no_column(where, name, header)
    return found[0]


def no_column(where: str, name: str, header: Iterable[str], advice: str = "") -> ValueError:
    """Return the error for a column that is absent, which lists those that are present."""
    listed = ", ".join(f"{field!r:.40}" for field in list(header)[:_MOST_LISTED])
    lead = "set column to one of" if name == DEFAULT_COLUMN and listed else "it has"
    return ValueError(f"{where} has no column {name!r}; {lead} {listed or 'none'}{advice}")


def lookup(record: Mapping[str, Any], name: str, where: str, default: Any) -> Any:
    """Return a field of a record. A name such as "data.text" reaches into nested records."""
    if name in record:
        return record[name]
    if places(name, keys := list(record)):
        return record[keys[place(where, name, keys)]]
    outer, dot, inner = name.partition(".")
    if dot and isinstance(nested := lookup(record, outer, where, None), dict):
        return lookup(nested, inner, where, default)
    return default


class Fields:
    """Looks fields up in records, where any record may lack a field but not all of them."""

    def __init__(self) -> None:
        self._found: set[str] = set()
        self._absent: dict[str, str] = {}  # for a field, the first file with a record that lacks it
        self._others: dict[str, None] = {}  # some fields of those records, for the error message

    def get(self, record: Mapping[str, Any], name: str, path: str, where: str) -> Any:
        """Return a field of a record, or None if it is absent."""
        if (value := lookup(record, name, where, self)) is not self:
            self._found.add(name)
            return value
        self._absent.setdefault(name, path)
        if len(self._others) < _MOST_LISTED:
            self._others |= dict.fromkeys(record)
        return None

    def check(self) -> None:
        """Refuse a field that no record had."""
        for name, path in self._absent.items():
            if name not in self._found:
                raise no_column(path, name, self._others)
