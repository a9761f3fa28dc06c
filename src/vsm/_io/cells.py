"""Gives a column of metadata its type, since the cells of a text file have none."""

import re
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np

from vsm._base.arrays import LARGEST_EXACT
from vsm._base.types import Array

# A leading zero or plus sign marks an id or a phone number. So does a form like 12E3, because
# programs write an exponent with a sign or after a decimal point.
_WHOLE = r"-?(?:0|[1-9][0-9]*)"
_INTEGER = re.compile(_WHOLE)
_FLOAT = re.compile(rf"(?:{_WHOLE}\.[0-9]*|-?\.[0-9]+)(?:[eE][-+]?[0-9]+)?|{_WHOLE}[eE][-+][0-9]+")
_PLAIN_DIGITS = str.maketrans("０１２３４５６７８９．－−", "0123456789.--")
_BOOLEANS = {"true": True, "false": False}
_MISSING = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"}
_MISSING |= {"#div/0!", "#value!", "#ref!", "#num!"}  # a spreadsheet's failed formulas
_GROUPED = re.compile(r"-?[0-9]+(?:,[0-9]+|(?:[,. \xa0\u202f'][0-9]{3})+(?:[,.][0-9]+)?)")


class Text(str):
    """A cell that its file declares to be a string, as JSON and Parquet can."""

    __slots__ = ()


def typed(name: str, cells: list[Any], is_text: bool = False) -> Array | list[Any]:
    """Convert a column's strings to numbers or to booleans, if all of them are one or the other.

    None is a missing value, and cells of other types already have their values. With `is_text`,
    the strings stay as they are.
    """
    kinds = set(map(type, cells))
    strings = {cell for cell in set(cells) if isinstance(cell, str)}
    present = {cell for cell in strings if cell.lower() not in _MISSING}
    complete = len(present) == len(strings) and type(None) not in kinds
    is_text = is_text or Text in kinds
    values = None if is_text or not present else _values(present, complete)
    if values is None:
        if not is_text:
            _warn_of_local_numbers(name, present)
        return [str(cell) if isinstance(cell, Text) else cell for cell in cells]
    if kinds - {str, type(None)}:
        return [values.get(cell) if isinstance(cell, str) else cell for cell in cells]
    return np.array(list(map(values.get, cells)), None if complete else np.float64)


def _warn_of_local_numbers(name: str, cells: Collection[str]) -> None:
    """Warn of a column that is numbers but for commas or spaces, which can be read in two ways."""
    if all(_GROUPED.fullmatch(c) or _INTEGER.fullmatch(c) or _FLOAT.fullmatch(c) for c in cells):
        odd = sorted(c for c in cells if _GROUPED.fullmatch(c) and not _FLOAT.fullmatch(c))
        if odd:
            warnings.warn(
                f"the column {name!r} is kept as text, because of values such as {odd[0]!r}; "
                "for numbers, save it with decimal points and without thousands separators",
                stacklevel=2,
            )


def _values(cells: Collection[str], complete: bool) -> dict[str, Any] | None:
    """Return the value of each cell, or None if the column has to stay text."""
    if all(cell.lower() in _BOOLEANS for cell in cells):
        return {cell: _BOOLEANS[cell.lower()] for cell in cells}
    values: dict[str, Any] = {}
    for cell in cells:
        plain = cell if cell.isascii() else cell.translate(_PLAIN_DIGITS)
        if len(plain) <= 20 and _INTEGER.fullmatch(plain):
            values[cell] = int(plain)
        elif _FLOAT.fullmatch(plain) or plain in ("inf", "-inf", "Inf", "-Inf"):
            values[cell] = float(plain)
        else:
            return None
    integers = [abs(value) for value in values.values() if isinstance(value, int)]
    largest = 2**63 - 1 if complete and len(integers) == len(values) else LARGEST_EXACT
    return values if max(integers, default=0) <= largest else None
