"""Finds the documents that `where` allows, and gives new metadata the types of an index.

Text is read as the type of what it is compared with. So "2004" finds the number 2004, and a range
of numbers or dates reads a column of text as such. Two texts are equal only as they are spelled,
which keeps the ids 007 and 7 apart, except that a date stands for its whole day, month or year.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from vsm._base.arrays import LARGEST_EXACT
from vsm._base.types import Array, Ids
from vsm._io import cells
from vsm._labels import Labels
from vsm._labels import metadata as _metadata
from vsm._labels.metadata import Metadata, as_column, kind_of, missing
from vsm.search._documents import Documents
from vsm.search._segment import Segment
from vsm.similarity.queries import as_mask

# Text that the alphabet would put in the wrong order: digits without letters, as in 1,5 or $20,
# and dates in any spelling, as in 12/31/2019 9:00 PM, 5. März 2020 or Jan 5.
_FIGURE = re.compile(
    r"\W*\d[\d\W年月日]*$|\d+[-/.]\d+[-/.]\d|(\w+,? )?\d\d?(st|nd|rd|th)?\W+[^\W\d]{3,}\W+\d\d"
    r"|(\w+,? )?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d",
    re.IGNORECASE,
)
_NONE, _BLANK, _FIGURES, _WORDS = range(4)  # what a text looks like
_EXAMPLES = {"numbers": "1234.5", "dates": "1999-12-31 or 1999-12-31T23:59Z"}


def allowed(documents: Documents, where: Any, mask: Any) -> Array | None:
    """Return a byte for each position, which is 0 if the document may not be a hit."""
    given = None if mask is None else as_mask(mask, documents.names)
    if where is None:
        return given
    if not isinstance(where, Mapping):
        chosen = _by_name(documents, where)
    else:
        chosen = np.ones(len(documents), bool)
        for name, wanted in where.items() if len(documents) else ():
            column = _Column(documents, name)
            chosen &= column.within(wanted) if isinstance(wanted, slice) else column.among(wanted)
    return chosen.view(np.uint8) if given is None else given & chosen


def _by_name(documents: Documents, where: Any) -> Array:
    if (
        isinstance(where, str | bytes)
        or not isinstance(where, Iterable)
        or hasattr(where, "columns")
    ):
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
    new = dict(metadata)
    for name, column in metadata.items():
        if name not in columns or missing(columns[name]).all() or missing(column).all():
            continue
        kind, what = kind_of(columns[name]), f"metadata[{name!r}]"
        if kind == "strings" and column.dtype.kind == "i":
            new[name] = column.astype(str)
        elif kind != "strings" and column.dtype == object:
            texts = [None if text is None or cells.is_blank(text) else text for text in column]
            if kind == "numbers" and (
                ids := [t for t in texts if t and len(t) > 2 and cells.ID.match(t)]
            ):
                raise ValueError(f"{what} holds numbers, and {ids[0]!r} would not stay as it is")
            new[name] = [_read_as(text, kind, what) for text in texts]
    return _metadata.checked(new) if new else metadata


def _read_as(value: Any, kind: str, what: str) -> Any:
    """Read text as a number, boolean or date. Other values stay as they are."""
    if not isinstance(value, str) or kind in ("strings", "durations"):
        return value
    result = cells.date(value) if kind == "dates" else cells.number(value)
    if result is None:
        example = _EXAMPLES.get(kind, "true")
        raise ValueError(f"{what}: the column holds {kind} such as {example}, not {value!r}")
    return result


class _Column:
    """One column of the metadata of an index, with a value for each document that remains."""

    def __init__(self, documents: Documents, name: str) -> None:
        self._parts, self._name, self._what = documents.parts, name, f"where[{name!r}]"
        sample, self._size = documents.columns[name], len(documents)
        self._is_blank = missing(sample).all()
        self._sample = np.zeros(0, object) if self._is_blank else sample
        self._kind = kind_of(self._sample)

    def among(self, wanted: Any) -> Array:
        """Return a mask of the documents that have a value, or any of a list of them."""
        if isinstance(wanted, Mapping) or callable(wanted):
            raise TypeError(f"{self._what} must be a value, a list of values or a slice")
        is_one = isinstance(wanted, str | bytes) or not isinstance(wanted, Iterable)
        if is_one or getattr(wanted, "ndim", 1) == 0:
            wanted = [wanted[()] if isinstance(wanted, np.ndarray) else wanted]
        listed = getattr(wanted, "to_pylist", lambda: list(wanted))()
        by_type: dict[Any, list[Any]] = {}  # in one array, a day would become its midnight
        for value in (_read_as(value, self._kind, self._what) for value in listed):
            by_type.setdefault(getattr(value, "dtype", type(value)), []).append(value)
        chosen = np.zeros(self._size, bool)
        for values in (as_column(group, self._what) for group in by_type.values()):
            if (absent := missing(values)).any():
                chosen |= self._missing()
            if absent.all():
                continue
            if values.dtype == object and self._kind == "strings":
                chosen |= self._spelled(values.tolist())
            else:
                chosen |= _equal(self._as_type_of(values), values[~absent])
        return chosen

    def within(self, span: slice) -> Array:
        """Return a mask of the documents from a slice's start up to, and without, its stop."""
        if span.step is not None:
            raise ValueError(f"{self._what} must be a slice without a step, not {span!r}")
        bounds = [bound for bound in (span.start, span.stop) if bound is not None]
        kind = self._order([bound for bound in bounds if isinstance(bound, str)])
        chosen = ~self._missing()
        for bound, compare in ((span.start, np.greater_equal), (span.stop, np.less)):
            if bound is None:
                continue
            value = as_column([_read_as(bound, kind, self._what)], self._what)
            if missing(value)[0]:
                raise ValueError(f"{self._what} has the bound {bound!r}; use None for no bound")
            if value.dtype == object and self._kind == "strings":
                chosen &= self._tested(lambda texts: compare(texts, value))  # noqa: B023
            else:
                with np.errstate(invalid="ignore"):  # NaN among Python's long integers
                    chosen &= compare(*_comparable(self._as_type_of(value), value))
        return chosen

    def _order(self, bounds: list[str]) -> str:
        """Return the kind of value that these bounds of a range are read as."""
        if self._kind != "strings" or self._is_blank or not bounds:
            return self._kind
        if not self._is_figures() and _FIGURES not in _looks(bounds):
            return "strings"
        if None not in map(cells.number, bounds):  # 2020 is a year only among dates
            numbers = self._mapped(_numbers)
            is_date = (numbers != numbers) & ~missing(self._mapped(_dates))
            return "dates" if is_date.any() else "numbers"
        if None not in map(cells.date, bounds):
            return "dates"
        raise ValueError(
            f"{self._what} cannot be ordered by {' and '.join(map(repr, bounds))}; write numbers "
            f"like {_EXAMPLES['numbers']}, and dates like {_EXAMPLES['dates']}"
        )

    def _is_figures(self) -> bool:
        return bool(self._mapped(_looks).max() == _FIGURES)

    def _missing(self) -> Array:
        if self._kind != "strings":
            return missing(self._stored())
        return self._mapped(_looks) <= (_BLANK if self._is_figures() else _NONE)

    def _spelled(self, texts: list[str]) -> Array:
        """Return a mask of the documents that have one of these texts, or a day in one of them."""
        if any(len(text) == 1 and text.isdigit() for text in texts):  # the month 6 among 01 to 12
            texts = [t.zfill(2) for t in texts] if self._mapped(_two_digits).all() else texts
        chosen = self._tested(partial(_found, np.array(texts, object)))
        dates = [date for date in map(cells.date, texts) if date is not None]
        for unit in {date.dtype for date in dates}:
            chosen |= _equal(self._mapped(_days), np.array([d for d in dates if d.dtype == unit]))
        return chosen

    def _as_type_of(self, values: Array) -> Array:
        """Return the column in a type that can be compared with these values."""
        kind, own = (k.replace("booleans", "numbers") for k in (kind_of(values), self._kind))
        if self._is_blank:
            return _metadata.blank(self._size, values.dtype)
        if kind == own:
            return self._stored()
        if own != "strings" or kind == "durations":
            raise TypeError(f"{self._what} has {kind}, but the documents have {self._kind}")
        column = self._mapped(_dates if kind == "dates" else _numbers)
        if (unread := (column != column) & (self._mapped(_looks) > _BLANK)).any():
            raise ValueError(
                f"{self._what} compares {kind}, but a document has "
                f"{self._stored()[unread.argmax()]!r}; write them like {_EXAMPLES[kind]}"
            )
        return column

    def _in(self, segment: Segment) -> Array:
        column = segment.metadata.get(self._name, np.zeros(0))
        if segment.derived.get(("blank", self._name), lambda: missing(column).all()):
            return _metadata.blank(segment.size, self._sample.dtype)
        return column

    def _stored(self) -> Array:
        return np.concatenate([part.kept(self._in(part.segment)) for part in self._parts])

    def _coded(self, segment: Segment) -> tuple[Ids, Array]:
        """Return the codes of a column of text, so that each distinct text is looked at once."""
        key = "codes", self._name
        return segment.derived.get(key, lambda: _metadata.factorize(self._in(segment)))

    def _tested(self, test: Callable[[Array], Array]) -> Array:
        """Return a mask of the documents whose text passes a test, which is given sorted texts."""
        masks = []
        for part in self._parts:
            codes, texts = self._coded(part.segment)
            masks.append(part.kept(np.append(test(texts), False).take(codes)))
        return np.concatenate(masks)

    def _mapped(self, read: Callable[[list[Any]], Array]) -> Array:
        """Return what a function reads in each document's text or None. Segments keep it."""
        pieces = []
        for part in self._parts:
            codes, texts = self._coded(part.segment)
            values = part.segment.derived.get((read, self._name), lambda: read([*texts, None]))  # noqa: B023
            pieces.append(part.kept(values.take(codes)))
        return np.concatenate(pieces)


def _looks(texts: list[Any]) -> Array:
    def look(text: str) -> int:
        is_figure = cells.number(text) is not None or _FIGURE.match(text.strip())
        return _BLANK if cells.is_blank(text) else _FIGURES if is_figure else _WORDS

    return np.array([_NONE if text is None else look(text) for text in texts], np.int8)


def _two_digits(texts: list[Any]) -> Array:
    return np.array(
        [t is None or cells.is_blank(t) or (len(t) == 2 and t.isdigit()) for t in texts]
    )


def _numbers(texts: list[Any]) -> Array:
    numbers = [np.nan if (n := cells.number(text or "")) is None else n for text in texts]
    is_long = any(isinstance(n, int) and abs(n) > LARGEST_EXACT for n in numbers)
    return np.array(numbers, object if is_long else np.float64)


def _dates(texts: list[Any]) -> Array:
    return np.array([cells.date(text or "") for text in texts], "M8[us]")


def _days(texts: list[Any]) -> Array:
    """Read only dates that have a day, since 1234 and 1234-1 may be two ids."""
    return _dates([text if len(text or "") >= len("2020-1-1") else None for text in texts])


def _found(wanted: Array, texts: Array) -> Array:
    mask, places = np.zeros(len(texts), bool), texts.searchsorted(wanted)
    inside = places < len(texts)
    mask[places[inside][texts[places[inside]] == wanted[inside]]] = True
    return mask


def _equal(column: Array, values: Array) -> Array:
    if values.dtype.kind == "M" and np.can_cast(values.dtype, "M8[D]"):
        column = column.astype(values.dtype)  # each time becomes its day, month or year
    column, values = _comparable(column, values)
    return column == values[0] if len(values) == 1 else np.isin(column, values)


def _comparable(column: Array, values: Array) -> tuple[Array, Array]:
    """Give times one unit, and read the float32 that is written as 0.1 as the value 0.1."""
    if values.dtype.kind in "Mm" and values.dtype != column.dtype:
        unit = f"{values.dtype.kind}8[us]"  # nanoseconds would overflow
        return column.astype(unit, copy=False), values.astype(unit)
    if values.dtype.kind == column.dtype.kind == "f":
        for value in values[values != values.round()].tolist():
            if float(str(short := np.float32(value))) == value:
                column = np.where(column == float(short), value, column)
    return column, values
