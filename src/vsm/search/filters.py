"""Finds the documents that `where` allows, and gives new metadata the types of an index.

Text is read as the type of what it is compared with. So "2004" finds the number 2004, and a range
of numbers or dates reads a column of text as such. Two texts are equal only as they are spelled,
which keeps the ids 007 and 7 apart, except that 100 is 100.0 and a date stands for its whole day.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from vsm._support import metadata as _metadata
from vsm._support.labels import Labels
from vsm._support.metadata import Metadata, as_column, kind_of, missing, parse_date, parse_number
from vsm._support.types import Array
from vsm.search.documents import Documents
from vsm.search.segments import Segment

# Text that the alphabet would put in the wrong order: digits without letters, as in 1,5 or $20,
# and dates in any spelling, as in 12/31/2019 9:00 PM, 5. März 2020 or Jan 5.
_FIGURE = re.compile(
    r"\W*\d[\d\W年月日]*$|\d+[-/.]\d+[-/.]\d|(\w+,? )?\d\d?(st|nd|rd|th)?\W+[^\W\d]{3,}\W+\d\d"
    r"|(\w+,? )?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d",
    re.IGNORECASE,
)
_WHOLE = re.compile(r"(-?\d+)(?:\.0+)?")
_NONE, _BLANK, _FIGURES, _WORDS = range(4)  # what a text looks like
_EXAMPLES = {"booleans": "true", "numbers": "1234.5", "dates": "1999-12-31 or 1999-12-31T23:59Z"}


def allowed(documents: Documents, where: Any) -> Array | None:
    """Return a byte for each position, which is 0 if the document may not be a hit."""
    if not isinstance(where, Mapping):
        return None if where is None else _by_name(documents, where).view(np.uint8)
    chosen = np.ones(len(documents), bool)
    for name, wanted in where.items() if len(documents) else ():
        column = _Column(documents, name)
        chosen &= column.within(wanted) if isinstance(wanted, slice) else column.among(wanted)
    return chosen.view(np.uint8)


def _by_name(documents: Documents, where: Any) -> Array:
    is_collection = isinstance(where, Iterable) and not isinstance(where, str | bytes)
    if not is_collection or hasattr(where, "columns"):
        raise TypeError(
            "where must be a mapping such as {'year': 1999}, or a set of names, "
            f"not {type(where).__name__}"
        )
    listed = where.to_pylist() if hasattr(where, "to_pylist") else list(where)
    if listed and isinstance(listed[0], bool | np.bool_):
        raise TypeError("where takes the names of documents, not a truth value for each")
    names = Labels(list(dict.fromkeys(listed)), "the names in where")
    documents.check_kind(names)
    positions, chosen = documents.find(names), np.zeros(len(documents), bool)
    chosen[positions[positions >= 0]] = True
    return chosen


def conformed(metadata: Metadata, columns: Metadata) -> Metadata:
    """Read the metadata of new documents as the types that an index's columns have."""
    new: dict[str, Any] = dict(metadata)
    for name in (name for name in metadata if name in columns and not missing(columns[name]).all()):
        kind, what = kind_of(columns[name]), f"metadata[{name!r}]"
        if kind == "strings" and new[name].dtype.kind == "i":
            new[name] = new[name].astype(str)
        elif kind != "strings" and new[name].dtype == object:
            texts = [None if _metadata.is_blank(text or "") else text for text in new[name]]
            for text in filter(None, texts):  # two digits are a month or a day, and no id
                if kind == "numbers" and len(text) > 2 and _metadata.ID.match(text):
                    raise ValueError(f"{what} holds numbers, and {text!r} would not stay as it is")
            new[name] = [_read_as(text, kind, what) for text in texts]
    return _metadata.checked(new) if new else metadata


def _read_as(value: Any, kind: str, what: str) -> Any:
    """Read text as a number, boolean or date. Other values stay as they are."""
    if not isinstance(value, str) or kind not in _EXAMPLES:
        return value
    result = parse_date(value) if kind == "dates" else parse_number(value)
    if result is None:
        raise ValueError(f"{what} holds {kind} such as {_EXAMPLES[kind]}, not {value!r}")
    return result


class _Column:
    """One column of the metadata of an index, with a value for each document that remains."""

    def __init__(self, documents: Documents, name: str) -> None:
        self._parts, self._name, self._what = documents.parts, name, f"the column {name!r}"
        sample, self._size = documents.columns[name], len(documents)
        self._kind = "nothing" if missing(sample).all() else kind_of(sample)
        self._dtype = sample.dtype

    def among(self, wanted: Any) -> Array:
        """Return a mask of the documents that have a value, or any of a list of them."""
        if isinstance(wanted, Mapping) or callable(wanted):
            raise TypeError(f"{self._what} takes a value, a list of values or a slice")
        if isinstance(wanted, np.ndarray) and not wanted.ndim:
            wanted = wanted[()]
        is_one = isinstance(wanted, str | bytes) or not isinstance(wanted, Iterable)
        listed = [wanted] if is_one else getattr(wanted, "to_pylist", lambda: wanted)()
        by_type: dict[Any, list[Any]] = {}  # in one array, a day would become its midnight
        for value in (_read_as(value, self._kind, self._what) for value in listed):
            by_type.setdefault(getattr(value, "dtype", type(value)), []).append(value)
        chosen = np.zeros(self._size, bool)
        for values in (as_column(group, self._what) for group in by_type.values()):
            if (absent := missing(values)).any():
                chosen |= self._missing()
            if not absent.all() and self._kind != "nothing":
                chosen |= self._having(values[~absent])
        return chosen

    def within(self, span: slice) -> Array:
        """Return a mask of the documents from a slice's start up to, and without, its stop."""
        if span.step is not None:
            raise ValueError(f"{self._what} takes a slice without a step, not {span!r}")
        kind = self._order([bound for bound in (span.start, span.stop) if isinstance(bound, str)])
        chosen = ~self._missing()
        for bound, compare in ((span.start, np.greater_equal), (span.stop, np.less)):
            if bound is None or self._kind == "nothing":
                continue
            value = as_column([_read_as(bound, kind, self._what)], self._what)
            if missing(value)[0]:
                raise ValueError(f"{self._what} has the bound {bound!r}; use None for no bound")
            if kind_of(value) == self._kind == "strings":
                chosen &= self._mapped(compare, value)
            else:
                chosen &= compare(*self._beside(value))
        return chosen

    def _order(self, bounds: list[str]) -> str:
        """Return the kind of value that these bounds of a range are read as."""
        if self._kind != "strings" or not bounds:
            return self._kind
        if _FIGURES not in _looks(bounds) and self._mapped(_looks).max() != _FIGURES:
            return "strings"
        if None not in map(parse_number, bounds):  # 2020 is a year only among dates
            is_date = missing(self._mapped(_numbers)) & ~missing(self._mapped(_dates))
            return "dates" if is_date.any() else "numbers"
        if None not in map(parse_date, bounds):
            return "dates"
        raise ValueError(
            f"{self._what} cannot be ordered by {bounds}; write numbers like "
            f"{_EXAMPLES['numbers']}, and dates like {_EXAMPLES['dates']}"
        )

    def _missing(self) -> Array:
        if self._kind != "strings":
            return missing(self._stored())
        looks = self._mapped(_looks)
        return looks <= (_BLANK if looks.max() == _FIGURES else _NONE)

    def _having(self, values: Array) -> Array:
        if not kind_of(values) == self._kind == "strings":
            if values.dtype.kind == "M" and np.can_cast(values.dtype, "M8[D]"):
                return np.isin(self._beside(values)[0].astype(values.dtype), values)
            return np.isin(*self._beside(values))
        if any(len(text) == 1 for text in values) and self._mapped(_two_digits).all():
            values = np.array([text.zfill(2) for text in values], object)  # the month 6 is 06
        wholes = [match[1] for match in map(_WHOLE.fullmatch, values) if match]
        spellings = [whole + zeros for whole in wholes for zeros in ("", ".0", ".00")]
        chosen = self._mapped(_found, np.array([*values, *spellings], object))
        dates = [date for date in map(parse_date, values) if date is not None]
        for unit in {date.dtype for date in dates}:
            periods = np.array([date for date in dates if date.dtype == unit])
            chosen |= np.isin(self._mapped(_days).astype(unit), periods)
            if not chosen.any() and unit == "M8[D]" and self._mapped(_looks).max() == _FIGURES:
                self._beside(periods)  # refuses dates in another spelling, such as 12/31/2019
        return chosen

    def _beside(self, values: Array) -> tuple[Array, Array]:
        """Return the column and some values, in types that can be compared."""
        kind = kind_of(values).replace("booleans", "numbers")
        column_kind = self._kind.replace("booleans", "numbers")
        if kind == column_kind:
            column = self._stored()
        elif column_kind == "strings" and kind in _EXAMPLES:
            column = self._mapped(_dates if kind == "dates" else _numbers)
            if (unread := missing(column) & (self._mapped(_looks) > _BLANK)).any():
                raise ValueError(
                    f"{self._what} has {self._stored()[unread.argmax()]!r}, which cannot be "
                    f"compared with {kind}; write its values like {_EXAMPLES[kind]}"
                )
        else:
            raise TypeError(f"{self._what} holds {self._kind}, not {kind}")
        if kind != "numbers" and values.dtype != column.dtype:
            unit = f"{values.dtype.kind}8[us]"  # nanoseconds would overflow
            return column.astype(unit, copy=False), values.astype(unit)
        if values.dtype.kind == column.dtype.kind == "f":
            for value in values[values != values.round()].tolist():
                if float(str(single := np.float32(value))) == value:  # a float32 0.1 means 0.1
                    column[column == float(single)] = value
        return column, values

    def _in(self, segment: Segment) -> Array:
        column = segment.metadata.get(self._name, np.zeros(0))
        is_blank = segment.derived.get(("blank", self._name), lambda: missing(column).all())
        return _metadata.blank(segment.size, self._dtype) if is_blank else column

    def _stored(self) -> Array:
        return np.concatenate([part.kept(self._in(part.segment)) for part in self._parts])

    def _mapped(self, function: Callable[..., Array], wanted: Array | None = None) -> Array:
        """Apply a function to a column of text. Strings are slow, so it sees each of them once.

        With `wanted`, it tests a segment's sorted texts against those. Otherwise it reads them,
        with None for the missing values, and the segment keeps the result.
        """

        def of(segment: Segment) -> Array:
            get, name = segment.derived.get, self._name
            codes, texts = get(("codes", name), lambda: _metadata.factorize(self._in(segment)))
            if wanted is not None:
                return np.append(function(texts, wanted), False).take(codes)
            return get((function, name), lambda: function([*texts, None])).take(codes)

        return np.concatenate([part.kept(of(part.segment)) for part in self._parts])


def _looks(texts: list[Any]) -> Array:
    def look(text: str) -> int:
        is_figure = _FIGURE.match(text.strip()) or parse_number(text) is not None
        return _BLANK if _metadata.is_blank(text) else _FIGURES if is_figure else _WORDS

    return np.array([_NONE if text is None else look(text) for text in texts], np.int8)


def _two_digits(texts: list[Any]) -> Array:
    return np.array([_metadata.is_blank(t or "") or (len(t) == 2 and t.isdigit()) for t in texts])


def _numbers(texts: list[Any]) -> Array:
    """Read numbers. An integer that a float would round is left unread, and so is refused."""
    numbers = (parse_number(text or "") for text in texts)
    return np.array([n if n is None or float(n) == n else None for n in numbers], np.float64)


def _dates(texts: list[Any]) -> Array:
    return np.array([parse_date(text or "") for text in texts], "M8[us]")


def _days(texts: list[Any]) -> Array:
    """Read only dates that have a day, since 1234 and 1234-1 may be two ids."""
    return _dates([text if len(text or "") >= len("2020-1-1") else None for text in texts])


def _found(texts: Array, wanted: Array) -> Array:
    mask, places = np.zeros(len(texts), bool), texts.searchsorted(wanted)
    mask[places[texts.searchsorted(wanted, "right") > places]] = True
    return mask
