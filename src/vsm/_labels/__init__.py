"""The labels of a matrix's rows and columns, and the operations that the stages need on them.

The operations are functions and not methods, because users see the methods of `Labels`.
"""

from vsm._labels.labels import (
    Labels,
    UnknownLabel,
    align_by_label,
    check_distinct,
    chosen,
    concatenated,
    find,
    from_packed,
    labels_for,
    locate,
    place,
    sizes,
    sliced,
    storable,
    union,
    unlabelled,
    withheld,
    withholding,
)
from vsm._labels.vocabulary import (
    Vocabulary,
    checked_limits,
    counts_of,
    frequent,
    ranked,
    with_counts,
)

__all__ = [
    "Labels",
    "UnknownLabel",
    "Vocabulary",
    "align_by_label",
    "check_distinct",
    "checked_limits",
    "chosen",
    "concatenated",
    "counts_of",
    "find",
    "frequent",
    "from_packed",
    "labels_for",
    "locate",
    "place",
    "ranked",
    "sizes",
    "sliced",
    "storable",
    "union",
    "unlabelled",
    "with_counts",
    "withheld",
    "withholding",
]
