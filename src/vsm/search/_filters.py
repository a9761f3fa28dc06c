"""Turns the `where` and `mask` arguments of a search into the documents that may be hits."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from vsm._base.types import Array
from vsm._labels import Labels
from vsm._labels import metadata as _metadata
from vsm.search._documents import Documents
from vsm.search._segment import Segment
from vsm.similarity.queries import as_mask


class _Condition(NamedTuple):
    """One of some values or, if there are none, a range."""

    values: Array | None = None
    allows_missing: bool = False
    start: Any = None
    stop: Any = None

    def holds(self, column: Array) -> Array:
        """Return a mask of the values that meet the condition. None of them is None."""
        if self.values is None:
            mask: Array = column == column  # false for NaN and NaT
            for compare, bound in ((operator.ge, self.start), (operator.lt, self.stop)):
                if bound is not None:
                    mask &= compare(column, bound)
            return mask
        if not len(self.values):
            mask = np.zeros(len(column), bool)
        elif column.dtype == object:  # the distinct strings of a column, in order
            mask = np.zeros(len(column), bool)
            places = column.searchsorted(self.values).clip(max=len(column) - 1)
            mask[places[column[places] == self.values]] = True
        else:
            mask = (
                column == self.values[0] if len(self.values) == 1 else np.isin(column, self.values)
            )
        return mask | (column != column) if self.allows_missing else mask

    def in_unit(self, dtype: np.dtype[Any]) -> "_Condition":
        """Restate a condition on dates or durations in a column's unit, so nothing overflows."""
        if self.values is None:
            start, stop = (_rounded_up(bound, dtype) for bound in (self.start, self.stop))
            return self._replace(start=start, stop=stop)
        values, same = _metadata.in_unit(self.values, dtype)
        return self._replace(values=values[same])


def _rounded_up(bound: Any, dtype: np.dtype[Any]) -> Any:
    """Round a date or duration up to a unit, or clip it to that unit's range."""
    if bound is None:
        return None
    (converted,), (same,) = _metadata.in_unit(np.array([bound]), dtype)
    if same:
        return converted
    if np.can_cast(bound.dtype, dtype):  # the unit is finer, so the bound has overflowed
        return (np.sign(bound.astype(np.int64)) * np.iinfo(np.int64).max).astype(dtype)
    return (converted.astype(np.int64) + 1).astype(dtype)


def allowed(documents: Documents, where: Any, mask: Any) -> Array | None:
    """Return a byte for each position, which is 0 if the document may not be a hit."""
    given = None if mask is None else as_mask(mask, documents.names)
    if where is None:
        return given
    chosen = (
        _by_metadata(documents, where) if isinstance(where, Mapping) else _by_name(documents, where)
    )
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
        raise TypeError("where takes names; pass a truth value for each document as mask=")
    names = Labels(list(dict.fromkeys(listed)), "the names in where")
    documents.check_kind(names)
    positions, chosen = documents.find(names), np.zeros(len(documents), bool)
    chosen[positions[positions >= 0]] = True
    return chosen


def _by_metadata(documents: Documents, where: Mapping[str, Any]) -> Array:
    chosen = np.ones(len(documents), bool)
    for name, wanted in where.items() if len(documents) else ():
        condition = _condition(wanted, documents.columns[name], f"where[{name!r}]")
        for part, first in zip(documents.parts, documents.first_positions, strict=False):
            chosen[first : first + part.size] &= part.kept(_matches(part.segment, name, condition))
    return chosen


def _matches(segment: Segment, name: str, condition: _Condition) -> Array:
    column = segment.metadata.get(name)
    if column is not None and column.dtype != object:
        if not segment.derived.get(("blank", name), lambda: _metadata.missing(column).all()):
            if column.dtype.kind in "Mm":
                condition = condition.in_unit(column.dtype)
            return condition.holds(column)
    elif column is not None:
        # Strings are slow to compare, so each distinct one is tested once.
        codes, values = segment.derived.get(("codes", name), lambda: _metadata.factorize(column))
        if len(values):
            matching = np.append(condition.holds(values), condition.allows_missing)
            (hits,) = matching[:-1].nonzero()
            if len(hits) == 1 and not condition.allows_missing:
                return np.asarray(codes == int(hits[0]))
            return np.asarray(matching.take(codes))
    return np.full(segment.size, condition.allows_missing)


def _condition(wanted: Any, sample: Array, what: str) -> _Condition:
    """Check a user's condition on the column from which `sample` comes."""
    if isinstance(wanted, slice):
        if wanted.step is not None:
            raise ValueError(f"{what} must be a slice without a step, not {wanted!r}")
        start, stop = (_bound(bound, sample, what) for bound in (wanted.start, wanted.stop))
        return _Condition(None, False, start, stop)
    if isinstance(wanted, Mapping) or callable(wanted):
        raise TypeError(
            f"{what} must be a value, a list of values or a slice, not {type(wanted).__name__}"
        )
    if isinstance(wanted, np.ndarray) and not wanted.ndim:
        wanted = wanted[()]
    is_one = isinstance(wanted, str | bytes) or not isinstance(wanted, Iterable)
    listed = [wanted] if is_one else getattr(wanted, "to_pylist", lambda: list(wanted))()
    # None is taken out first, because it would turn the integers beside it into floats.
    values = _values([value for value in listed if value is not None], sample, what)
    absent = _metadata.missing(values)
    return _Condition(values[~absent], len(values) < len(listed) or bool(absent.any()))


def _bound(bound: object, sample: Array, what: str) -> Any:
    if bound is None:
        return None
    values = _values([bound], sample, what)
    if _metadata.missing(values)[0]:
        raise ValueError(f"{what} has the bound {bound!r}; use None for no bound")
    return values[0]


def _values(listed: list[Any], sample: Array, what: str) -> Array:
    """Convert values to the type of a column. A date may be given as text."""
    values = _metadata.as_column(listed, what)
    if _metadata.missing(values).all() or _metadata.missing(sample).all():
        return values
    kind, expected = _metadata.kind_of(values), _metadata.kind_of(sample)
    if (kind, expected) == ("strings", "dates"):
        return _metadata.parsed_dates(values, what)
    if kind != expected and {kind, expected} != {"booleans", "numbers"}:
        raise TypeError(
            f"{what} has {kind} such as {listed[0]!r}, "
            f"but the documents have {expected} such as {sample.tolist()[0]!r}"
        )
    return values
