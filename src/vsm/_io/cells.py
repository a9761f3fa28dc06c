"""Reads text as numbers and dates, for the cells of a file and for the values of a filter."""

import re
from typing import Any

import numpy as np

from vsm._base.arrays import LARGEST_EXACT
from vsm._base.types import Array

_PLAIN_DIGITS = str.maketrans("０１２３４５６７８９．－−", "0123456789.--")
_NUMBER = re.compile(r"[-+]?(([0-9]{1,99}(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|inf)")
# A leading zero or plus sign marks an id or a phone number. So does a form like 12E3, because
# programs write an exponent with a sign or after a decimal point.
ID = re.compile(r"\+|-?[0０]\d|-?\d+[eE]\d")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_DATE = re.compile(
    r"(?P<year>\d{4})((?:[-/]|\.(?=\d+\.))(?P<month>\d\d?)([-/.](?P<day>\d\d?)"
    r"([T ](?P<hour>\d\d?)(?P<rest>(:\d\d){0,2}(\.\d{1,6})?)\d{0,3}"
    r" ?(Z|UTC|(?P<sign>[+-])(?P<hours>\d\d)(:?(?P<minutes>\d\d))?)?)?)?)?",
    re.ASCII,
)
_BOOLEANS = {"true": True, "false": False}
_MISSING = {"", "-", "--", "–", "—", ".", "?", "na", "n/a", "<na>", "nan", "nat", "null", "none"}
_MISSING |= {"\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#num!"}


class Text(str):
    """A cell that its file declares to be a string, as JSON and Parquet can."""

    __slots__ = ()


def is_blank(text: str) -> bool:
    """Say whether text stands for a missing value, where it is among numbers or dates."""
    return text.strip().lower() in _MISSING


def number(text: str) -> float | None:
    """Return the integer, float or boolean that text spells, or None."""
    plain = text.strip().lower().translate(_PLAIN_DIGITS)
    if not _NUMBER.fullmatch(plain):
        return _BOOLEANS.get(plain)
    return int(plain) if plain.lstrip("+-").isdecimal() else float(plain)


def date(text: str) -> np.datetime64 | None:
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


def typed(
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
            values[cell] = None if ID.match(cell) else number(cell)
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
