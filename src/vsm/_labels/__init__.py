"""The labels of a matrix's rows and columns, and the operations that the stages need on them.

The operations are functions and not methods, because users see the methods of `Labels`.
"""

from vsm._labels.labels import (
    Labels,
    UnknownLabel,
    align_by_label,
    check_distinct,
    concatenated,
    find,
    from_packed,
    is_positional,
    kind,
    labels_for,
    locate,
    look_up,
    packed,
    place,
    sizes,
    sliced,
    take,
    union,
    unlabelled,
)
from vsm._labels.vocabulary import Vocabulary, checked_limits, counts_of, frequent, ranked

__all__ = [
    "Labels",
    "UnknownLabel",
    "Vocabulary",
    "align_by_label",
    "check_distinct",
    "checked_limits",
    "concatenated",
    "counts_of",
    "find",
    "frequent",
    "from_packed",
    "is_positional",
    "kind",
    "labels_for",
    "locate",
    "look_up",
    "packed",
    "place",
    "ranked",
    "sizes",
    "sliced",
    "take",
    "union",
    "unlabelled",
]
