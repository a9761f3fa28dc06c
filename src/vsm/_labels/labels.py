"""The labels of an axis: distinct strings or distinct integers, in order."""

import difflib
import numbers
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property
from typing import Any, overload

import numpy as np

from vsm._base.arrays import HoldsArrays
from vsm._base.types import Array, Integers, Label, Packed
from vsm._native import intern as _intern


class Labels(HoldsArrays, Sequence[Any]):
    """A read-only sequence with fast lookup, equal to a list of the same labels.

    Strings are held as packed UTF-8, and become Python objects only when they are asked for.
    """

    _source: range | list[int] | Packed
    _bare = False  # those of a plain array, which has none of its own

    def __init__(self, labels: Iterable[Label], what: str = "labels") -> None:
        if isinstance(labels, Labels):
            self._source = labels._source
            return
        if isinstance(labels, range):
            self._source = labels
            return
        if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
            raise TypeError(f"{what} must be a list, not {type(labels).__name__}")
        labels = labels.to_pylist() if hasattr(labels, "to_pylist") else labels  # Arrow
        items: list[Any] = sorted(labels) if isinstance(labels, Set) else list(labels)
        is_alike = _is_integer if items and _is_integer(items[0]) else _is_string
        for position, item in enumerate(items):
            if not is_alike(item):
                raise TypeError(
                    f"{what} must be all strings or all integers, "
                    f"but position {position} holds {item!r}"
                )
        self._source = list(map(int, items)) if is_alike is _is_integer else _intern.pack(items)
        self._check_distinct(what)

    @classmethod
    def _of(cls, source: range | list[int] | Packed) -> "Labels":
        """Wrap labels that are known to be distinct."""
        labels = Labels.__new__(Labels)
        labels._source = source
        return labels

    @classmethod
    def _none(cls, size: int) -> "Labels":
        """Return what stands in for the labels of a plain array's axis."""
        labels = cls._of(range(size))
        labels._bare = True
        return labels

    def _aligns_with(self, other: "Labels") -> bool:
        """Say whether two axes are matched by label, rather than by position."""
        if self._bare or other._bare:
            return False
        if self._positional and other._positional:
            return hasattr(self, "counts") and hasattr(other, "counts")  # both are token ids
        if self._positional or other._positional:  # a slice by position keeps those as its labels
            return not (self._packed or other._packed) and bool((self._find(other) >= 0).any())
        return True

    def _check_distinct(self, what: str) -> None:
        repeats = np.flatnonzero(self._find(self) != np.arange(len(self)))
        if len(repeats):
            raise ValueError(f"{what} must be distinct, but {self[repeats[0]]!r} is there twice")

    @property
    def _positional(self) -> bool:
        """Whether no labels were given, so that these are mere positions."""
        return isinstance(self._source, range) and self._source == range(len(self))

    @property
    def _packed(self) -> Packed | None:
        return self._source if isinstance(self._source, tuple) else None

    @property
    def _sizes(self) -> tuple[int, int]:
        """How many labels there are, and how many bytes spell them."""
        return len(self), len(self._packed[0]) if self._packed else 0

    @cached_property
    def _items(self) -> Sequence[Any]:
        return _intern.unpack(*self._source) if isinstance(self._source, tuple) else self._source

    @cached_property
    def _table(self) -> _intern.WordTable:
        table = _intern.WordTable(len(self) if self._packed else 0)
        if self._packed:
            table.look_up(*self._packed, add=True)
        return table

    @cached_property
    def _places(self) -> dict[int, int]:
        return {label: place for place, label in enumerate(self._items)}

    def _place(self, label: object) -> int:
        """Return the position of one label, or -1."""
        if isinstance(label, str):
            return self._table.find(label)
        if not isinstance(label, numbers.Integral) or isinstance(label, bool) or self._packed:
            return -1
        if isinstance(self._source, range):
            return self._source.index(int(label)) if int(label) in self._source else -1
        return self._places.get(int(label), -1)

    def _find(self, other: "Labels") -> Integers:
        """Return the position here of each of the other labels, or -1."""
        if other._packed:
            return self._table.look_up(*other._packed).astype(np.int64)
        if self._positional and other._positional:
            places = np.arange(len(other), dtype=np.int64)
            return np.where(places < len(self), places, -1)
        return np.fromiter(map(self._place, other), np.int64, len(other))

    def _locate(self, labels: Iterable[Label], what: str) -> Integers:
        """Return the positions of distinct labels, all of which must be here."""
        wanted = Labels(labels, what)
        places = self._find(wanted)
        if len(places) and places.min() < 0:
            raise UnknownLabel(wanted[int(places.argmin())], self)
        return places

    def _take(self, places: Array) -> "Labels":
        if self._packed:
            return Labels._of(_intern.take(*self._packed, places.astype(np.int32)))
        return Labels._of([self._items[place] for place in places.tolist()])

    def _union(self, other: "Labels") -> "Labels":
        """Return these labels, and then those of the other that are new."""
        if self == other:
            return self
        if len(self) and len(other) and bool(self._packed) != bool(other._packed):
            raise ValueError(
                f"labels such as {self[0]!r} cannot be aligned with labels such as {other[0]!r}"
            )
        return Labels([*self, *other._take(np.flatnonzero(self._find(other) < 0))])

    def index(self, label: Label) -> int:  # type: ignore[override]
        """Return the position of a label, or raise a KeyError that suggests close spellings."""
        place = self._place(label)
        if place < 0:
            raise UnknownLabel(label, self)
        return place

    def __len__(self) -> int:
        return len(self._source[1]) - 1 if isinstance(self._source, tuple) else len(self._source)

    @overload
    def __getitem__(self, place: int | np.integer[Any]) -> Any: ...
    @overload
    def __getitem__(self, place: slice) -> list[Any]: ...
    def __getitem__(self, place: int | np.integer[Any] | slice) -> Any:
        if isinstance(place, slice):
            return list(self._take(np.arange(*place.indices(len(self)))))
        if not isinstance(place, numbers.Integral):
            raise TypeError(f"[] takes a position; for the position of {place!r}, use .index()")
        if not -len(self) <= int(place) < len(self):
            raise IndexError(f"there is no position {place} among {len(self):,} labels")
        place = int(place) % len(self)
        if self._packed:
            text, bounds = self._packed
            return _intern.unpack(text, bounds[place : place + 2])[0]
        return self._items[place]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __contains__(self, label: object) -> bool:
        return self._place(label) >= 0

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Labels | list | tuple | range):
            return NotImplemented
        if len(self) != len(other):
            return False
        if isinstance(other, Labels):
            if self._source is other._source or (self._positional and other._positional):
                return True
            if self._packed and other._packed:
                (text, bounds), (other_text, other_bounds) = self._packed, other._packed
                size = bounds[-1]
                return np.array_equal(bounds, other_bounds) and np.array_equal(
                    text[:size], other_text[:size]
                )
        return list(self) == list(other)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_table"}

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self[:8]))
        rest = f", ... {len(self):,} in all" if len(self) > 8 else ""
        return f"{type(self).__name__}([{shown}{rest}])"


class UnknownLabel(KeyError):
    """A KeyError that suggests close spellings. Those take a while, so only if it is read."""

    def __init__(self, label: object, labels: Labels) -> None:
        self._label, self._labels = label, labels

    @cached_property
    def args(self) -> tuple[str]:  # type: ignore[override]
        """The message."""
        label, labels = self._label, self._labels
        message = f"unknown label {label!r}"
        if isinstance(label, str) and labels._packed:
            close = difflib.get_close_matches(label[:100].lower(), labels._items, cutoff=0.7)
            if close:
                message += f"; did you mean {' or '.join(map(repr, close))}?"
        elif len(labels):
            message += f"; the labels are like {labels[0]!r}"
        return (message,)

    def __str__(self) -> str:
        return self.args[0]

    def __repr__(self) -> str:
        return repr(KeyError(*self.args))

    def __reduce__(self) -> tuple[Any, ...]:
        return KeyError, self.args


def labels_for(labels: Iterable[Label] | None, size: int, what: str, of: str) -> Labels:
    """Return the labels of an axis of this size; by default, its positions."""
    if labels is None:
        return Labels(range(size))
    if isinstance(labels, Set):
        raise TypeError(f"{what} must have an order, which a set has not; pass a list")
    result = labels if isinstance(labels, Labels) and not labels._bare else Labels(labels, what)
    if len(result) != size:
        raise ValueError(f"{what} has {len(result):,} labels for {size:,} {of}")
    return result


def _is_integer(label: object) -> bool:
    return isinstance(label, numbers.Integral) and not isinstance(label, bool)


def _is_string(label: object) -> bool:
    return isinstance(label, str)
