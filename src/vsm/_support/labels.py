"""The labels of an axis: distinct strings or distinct integers, in order.

Labels are of one of four kinds, which are also the names that a saved file uses:

- "strings" are stored as packed UTF-8, and become Python objects only when they are read.
- "integers" are stored as a Python sequence, as are the next two kinds.
- "positions" are 0, 1, 2 and so on, the default of a Matrix that was given no labels.
- "none" marks an axis of a plain array. It reads like "positions", but is never aligned by label.

Strings are *packed* as one array of all their bytes, and one of the *bounds* between them. A
label's *place* is its position.

A selection of documents keeps the words of the whole, so that ids mean the same in both. The words
that only other documents have are *withheld*: a file or a pickle has a placeholder for each.
"""

import copy
import difflib
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import accumulate, chain, count
from typing import Any, TypeGuard, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from vsm._native import intern
from vsm._support import checks
from vsm._support.arrays import frozen, offsets_of
from vsm._support.parallel import lazy
from vsm._support.types import Array, Floats, Ids, Integers, Label, Packed

_L = TypeVar("_L", bound="Labels")


class Labels(Sequence[Any]):
    """A read-only sequence with fast lookup. It is equal to a list of the same labels."""

    _source: Any  # packed strings, or a sequence of integers
    _withheld: Array | None = None  # True for each label that must not be stored
    _fixed = False  # True if the user chose these words, so that no selection withholds them

    def __init__(self, labels: Iterable[Label], what: str = "labels") -> None:
        if isinstance(labels, Labels | range):
            self._source = labels if isinstance(labels, range) else labels._source
            return
        if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
            raise TypeError(f"{what} must be a list, not {type(labels).__name__}")
        labels = labels.to_pylist() if hasattr(labels, "to_pylist") else labels  # an Arrow array
        items: list[Any] = sorted(labels) if isinstance(labels, Set) else list(labels)
        integers = bool(items) and _is_integer(items[0])
        for position, item in enumerate(items):
            if not (_is_integer(item) if integers else isinstance(item, str)):
                raise TypeError(
                    f"{what} must be all strings or all integers, "
                    f"but position {position} holds {item!r}"
                )
        self._source = list(map(int, items)) if integers else intern.pack(items)
        check_distinct(self, what)

    @lazy
    def _kind(self) -> str:
        """The kind, which follows from the source. Only "none" has to be set."""
        if isinstance(self._source, tuple):
            return "strings"
        return "positions" if self._source == range(len(self._source)) else "integers"

    @property
    def _packed(self) -> Packed | None:
        """The labels as packed strings, or None if they are integers."""
        return self._source if self._kind == "strings" else None

    @property
    def _is_positional(self) -> bool:
        """Whether the axis was given no labels, so that these are only its positions."""
        return self._kind in ("positions", "none")

    @lazy
    def _items(self) -> Sequence[Any]:
        return intern.unpack(*self._source) if self._kind == "strings" else self._source

    @lazy
    def _table(self) -> intern.WordTable:
        table = intern.WordTable(len(self) if self._kind == "strings" else 0)
        if self._kind == "strings":
            table.look_up(*self._source, add=True)
        return table

    @lazy
    def _places(self) -> dict[int, int]:
        return {label: place for place, label in enumerate(self._source)}

    @lazy
    def _with_placeholders(self) -> "Labels":
        spare = (name for i in count() if (name := f"<unused {i}>") not in self)
        marked = zip(self, withheld(self).tolist(), strict=True)
        result = copy.copy(self)
        result._source = intern.pack([next(spare) if hide else word for word, hide in marked])
        result._withheld = None
        return result

    def _take(self, places: Array) -> "Labels":
        """Return the labels at these positions, which must be distinct."""
        if self._kind == "strings":
            text, bounds = self._source
            part = from_packed(intern.take(text, bounds, places.astype(np.int32)))
            part._withheld = None if self._withheld is None else self._withheld[places]
            part._fixed = self._fixed
            return part
        return from_packed([self._source[place] for place in places.tolist()])

    def index(self, label: Label) -> int:  # type: ignore[override]
        """Return the position of a label, or raise a KeyError that suggests close spellings."""
        if (found := place(self, label)) < 0:
            raise UnknownLabel(label, self)
        return found

    def __len__(self) -> int:
        return len(self._source[1]) - 1 if self._kind == "strings" else len(self._source)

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
        if self._kind == "strings":
            text, bounds = self._source
            return intern.unpack(text, bounds[place : place + 2])[0]
        return self._source[place]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __contains__(self, label: object) -> bool:
        return place(self, label) >= 0

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Labels | list | tuple | range):
            return NotImplemented
        if len(self) != len(other):
            return False
        if isinstance(other, Labels):
            if self._source is other._source or (self._is_positional and other._is_positional):
                return True
            if self._kind == other._kind == "strings":
                (text, bounds), (other_text, other_bounds) = self._source, other._source
                same_text = np.array_equal(text[: bounds[-1]], other_text[: bounds[-1]])
                return same_text and np.array_equal(bounds, other_bounds)
        return list(self) == list(other)

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self[:8]))
        rest = f", ... {len(self):,} in all" if len(self) > 8 else ""
        return f"{type(self).__name__}([{shown}{rest}])"


class UnknownLabel(KeyError):
    """A KeyError that suggests close spellings.

    Finding them is slow, so it is put off until the message is read. Code that catches the error
    and goes on does not pay for it.
    """

    def __init__(self, label: object, labels: Labels) -> None:
        self._label, self._labels = label, labels

    @lazy
    def args(self) -> tuple[str]:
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


def _is_integer(label: object) -> TypeGuard[int]:
    return isinstance(label, numbers.Integral) and not isinstance(label, bool)


def from_packed(source: Packed | Sequence[int]) -> Labels:
    """Return labels for packed strings, or for integers, that are known to be distinct."""
    labels = Labels.__new__(Labels)
    labels._source = source
    return labels


def unlabelled(size: int) -> Labels:
    """Return the labels for an axis of a plain array."""
    labels = Labels(range(size))
    labels._kind = "none"
    return labels


def labels_for(labels: Iterable[Label] | None, size: int, what: str, of: str) -> Labels:
    """Check a user's labels for an axis of this size. The default is its positions."""
    if labels is None:
        return Labels(range(size))
    if isinstance(labels, Set):
        raise TypeError(f"{what} must have an order, and a set has none; pass a list")
    if not isinstance(labels, Labels) or labels._kind == "none":
        labels = Labels(labels, what)
    if len(labels) != size:
        raise ValueError(f"{what} has {len(labels):,} labels for {size:,} {of}")
    return labels


def check_distinct(labels: Labels, what: str) -> None:
    """Refuse labels of which one is repeated."""
    repeats = np.flatnonzero(find(labels, labels) != np.arange(len(labels)))
    if len(repeats):
        raise ValueError(f"{what} must be distinct, but {labels[repeats[0]]!r} is there twice")


def withheld(labels: Labels) -> Array:
    """Return True for each label that a file or a pickle must not hold."""
    return np.zeros(len(labels), bool) if labels._withheld is None else labels._withheld


def withholding(labels: _L, unused: Array) -> _L:
    """Return the labels with the unused ones withheld, unless the user chose them."""
    if labels._kind != "strings":
        return labels
    unused = unused & withheld(labels) if labels._fixed else unused
    result = copy.copy(labels)
    result._withheld = unused if unused.any() else None
    return result


def chosen(labels: Iterable[Label]) -> Iterable[Label]:
    """Return labels that a user gives to new values, of which none may be withheld."""
    if isinstance(labels, Labels) and labels._withheld is not None:
        return withholding(labels, np.zeros(len(labels), bool))
    return labels


def storable(labels: Labels) -> Labels:
    """Return the labels with a placeholder, such as "<unused 0>", for each that is withheld."""
    return labels._with_placeholders if labels._withheld is not None else labels


def sizes(labels: Labels) -> tuple[int, int]:
    """Return the number of labels and the bytes of their text, for estimates of memory."""
    return len(labels), len(labels._source[0]) if labels._kind == "strings" else 0


def place(labels: Labels, label: object) -> int:
    """Return the position of one label, or -1."""
    if isinstance(label, str):
        return labels._table.find(str.__str__(label))  # The kernel takes no subclass, as np.str_.
    if labels._kind == "strings" or not _is_integer(label):
        return -1
    if not isinstance(labels._source, range):
        return labels._places.get(int(label), -1)
    return labels._source.index(int(label)) if int(label) in labels._source else -1


def find(labels: Labels, wanted: Labels) -> Integers:
    """Return the position among the labels of each wanted label, or -1."""
    if wanted._kind == "strings":
        return labels._table.look_up(*wanted._source).astype(np.int64)
    if labels._is_positional and wanted._is_positional:
        places = np.arange(len(wanted), dtype=np.int64)
        return np.where(places < len(labels), places, -1)
    return np.fromiter((place(labels, label) for label in wanted), np.int64, len(wanted))


def locate(labels: Labels, wanted: Iterable[Label], what: str) -> Integers:
    """Return the positions of a user's labels, which must be distinct and all be present."""
    wanted = Labels(wanted, what)
    places = find(labels, wanted)
    if len(places) and places.min() < 0:
        raise UnknownLabel(wanted[int(places.argmin())], labels)
    return places


def sliced(labels: Labels, span: slice) -> Labels:
    """Return a range of the labels. Consecutive numbers are not listed one by one."""
    if isinstance(labels._source, range):
        return Labels(labels._source[span])
    return labels._take(np.arange(span.start, span.stop))


def concatenated(parts: Sequence[Labels]) -> Labels:
    """Join labels that are known to be distinct, and to be all strings or all integers."""
    sources = [part._source for part in parts if len(part)]
    if len(sources) <= 1:
        return from_packed(sources[0]) if sources else Labels([])
    if isinstance(sources[0], tuple):
        texts = [text[: bounds[-1]] for text, bounds in sources]
        sizes = np.concatenate([np.diff(bounds) for _, bounds in sources])
        slack = np.zeros(intern.SLACK, np.uint8)
        return from_packed((np.concatenate([*texts, slack]), offsets_of(sizes)))
    whole = range(sources[0][0], sources[0][0] + sum(map(len, sources)))
    starts = accumulate(map(len, sources), initial=0)
    if all(source == whole[start:][: len(source)] for source, start in zip(sources, starts)):  # noqa: B905
        return Labels(whole)
    return from_packed(list(chain.from_iterable(sources)))


def union(first: Labels, second: Labels) -> Labels:
    """Return the first labels, followed by those of the second that are new."""
    if first._withheld is not None or second._withheld is not None:
        both = union(Labels(first), Labels(second))
        unused = np.ones(len(both), bool)
        for part in first, second:
            unused[find(both, part)[~withheld(part)]] = False
        return withholding(both, unused)
    if first == second:
        return first
    if len(first) and len(second) and bool(first._packed) != bool(second._packed):
        raise ValueError(
            f"labels such as {first[0]!r} cannot be aligned with labels such as {second[0]!r}"
        )
    return Labels([*first, *second._take(np.flatnonzero(find(first, second) < 0))])


def align_by_label(first: Labels, second: Labels) -> bool:
    """Say whether two axes are matched by label. If not, they are matched by position."""
    kinds = {first._kind, second._kind}
    if kinds == {"positions"}:
        # Two vocabularies of token ids may differ in length, and the ids are their labels.
        return hasattr(first, "counts") and hasattr(second, "counts")
    if kinds == {"positions", "integers"}:
        # A selection from an axis without labels is labelled with the positions that it kept.
        return bool((find(first, second) >= 0).any())
    return kinds <= {"strings", "integers"}


class Vocabulary(Labels):
    """A read-only list of distinct words, in which a word's position is its id.

    Parameters
    ----------
    words : sequence of str, or a mapping from each word to its id
        The words, which are never reordered.
    counts : sequence of int, optional
        How often each word occurs.

    Examples
    --------
    >>> vocabulary = Vocabulary(["the", "cat", "sat"], [5, 2, 1])
    >>> vocabulary.index("cat"), vocabulary[2], "dog" in vocabulary
    (1, 'sat', False)
    """

    def __init__(self, words: Iterable[Label], counts: ArrayLike | None = None) -> None:
        if isinstance(words, Mapping):
            if set(words.values()) != set(range(len(words))):
                raise ValueError(
                    "a mapping must give the words the ids 0, 1, 2 and so on; "
                    "for a mapping of counts, pass Vocabulary(list(it), list(it.values()))"
                )
            words = sorted(words, key=words.__getitem__)
        super().__init__(words, "words")
        self._counts = None if counts is None else _checked_counts(counts, len(self))

    @property
    def counts(self) -> Integers | None:
        """How often each word occurs, or None if that was not given."""
        return self._counts

    def one_hot(self, word: Label) -> Floats:
        """Return the vector that is 1 at the word's id and 0 elsewhere.

        Examples
        --------
        >>> Vocabulary(["the", "cat", "sat"]).one_hot("cat")
        array([0., 1., 0.])
        """
        vector = np.zeros(len(self))
        vector[self.index(word)] = 1
        return vector

    def prune(self, min_count: int = 1, *, max_words: int | None = None) -> "Vocabulary":
        """Keep the words seen at least `min_count` times, and of those the `max_words` commonest.

        The words keep their order. When counts are tied at the cut-off, the earlier word is kept.

        Examples
        --------
        >>> Vocabulary(["the", "cat", "sat"], [5, 2, 1]).prune(2)
        Vocabulary(['the', 'cat'])
        """
        min_count, max_words = checked_limits(min_count, max_words)
        if self._counts is None:
            raise ValueError("this Vocabulary has no counts to prune by")
        kept = frequent(self._counts, min_count)
        return self._take(np.sort(kept[np.argsort(-self._counts[kept], kind="stable")[:max_words]]))

    def _take(self, places: Array) -> "Vocabulary":
        counts = None if self._counts is None else self._counts[places]
        return with_counts(super()._take(places), counts)


def with_counts(words: Labels, counts: Integers | None, fixed: bool = False) -> Vocabulary:
    """Return the words with these counts, and withhold the same ones.

    `fixed` says that the user chose these words, so that no later selection withholds them.
    """
    vocabulary = Vocabulary(words, counts)
    vocabulary._withheld, vocabulary._fixed = words._withheld, words._fixed or fixed
    return vocabulary


def counts_of(labels: Labels) -> Integers | None:
    """Return the counts of a Vocabulary, or None for labels that have no counts."""
    return labels.counts if isinstance(labels, Vocabulary) else None


def _checked_counts(counts: ArrayLike, n_words: int) -> Integers:
    array = np.asarray(counts)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"counts must be integers, not {array.dtype}")
    if array.shape != (n_words,):
        raise ValueError(f"counts must have one entry for each of {n_words:,} words")
    array = array.astype(np.int64)
    if n_words and array.min() < 0:
        raise ValueError(f"counts must not be negative, but position {array.argmin()} is")
    return frozen(array)


def checked_limits(min_count: int, max_words: int | None) -> tuple[int, int | None]:
    """Check the two arguments that limit a vocabulary."""
    max_words = None if max_words is None else checks.integer("max_words", max_words, 1)
    return checks.integer("min_count", min_count, 0), max_words


def frequent(counts: Integers, min_count: int) -> Ids:
    """Return the ids of the words that reach `min_count`. Raise an error if there are none."""
    kept = np.flatnonzero(counts >= min_count).astype(np.int32)
    if not len(kept):
        raise ValueError(
            f"min_count={min_count} removes every word; "
            f"the highest count is {counts.max(initial=0):,}"
        )
    return kept


def ranked(words: Packed, counts: Integers, min_count: int) -> Ids:
    """Return the ids of the words that reach `min_count`, by descending count, then code point."""
    kept = frequent(counts, min_count)
    intern.sort(*words, kept)
    # NumPy sorts 16-bit keys by radix, which is many times faster. Few words have larger counts.
    kept = kept[np.argsort(~np.minimum(counts[kept], 0xFFFF).astype(np.uint16), kind="stable")]
    commonest = kept[: np.count_nonzero(counts[kept] >= 0xFFFF)]
    commonest[:] = commonest[np.argsort(-counts[commonest], kind="stable")]
    return kept
