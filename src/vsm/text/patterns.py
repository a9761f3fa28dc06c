r"""Finds the matches of a regular expression with the scanner, where that gives the same tokens.

The route is chosen from the parse tree of the pattern. No matching is implemented here: `re`
itself is asked which characters a class holds.

- A run of one character class with a minimum length, like ``[a-z]{3,}``, needs only the scanner.
- Most other patterns can neither match nor see certain characters, such as the space. To them
  such a character is the same as the end of the text. So the scanner cuts the text into chunks at
  these characters, and `re` searches each distinct chunk once.
- There is no fast route for any other pattern that can match a space, or for one that can match an
  empty string or the start of the text.
"""

import importlib
import re
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from vsm._base.types import Array
from vsm._native import scan

# The standard library's own parser is the only one that is sure to read a pattern as `re` does.
# It is not a public module, so any node that is not listed here sends the pattern to `re`.
_parser, _compiler = map(
    importlib.import_module,
    ("re._parser", "re._compiler") if sys.version_info >= (3, 11) else ("sre_parse", "sre_compile"),
)

_Node: TypeAlias = tuple[Any, Any]  # an operator and its arguments

_CLASSES = {"LITERAL", "NOT_LITERAL", "IN", "ANY"}  # each matches one character
_WRAPPERS = {"MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT", "SUBPATTERN", "ASSERT", "ASSERT_NOT"}
(_WORD,), (_BOUNDARY,), (_NO_BOUNDARY,) = map(_parser.parse, (r"\w", r"\b", r"\B"))

# The only characters whose lower case is not one fixed character. A scanner cannot fold them.
NOT_FOLDED = "Σİ"


class Route(NamedTuple):
    """How to find the matches of one pattern."""

    scanner: scan.Scanner
    lowercase: bool  # whether the scanner folds the case of the text
    restore: Array | None  # a byte map that undoes the scanner's stand-ins, if it has any
    min_length: int  # runs of fewer characters hold no match
    search: Callable[[str], list[str]] | None  # finds a run's matches; None if a run is one match


class _Unsupported(Exception):
    """The pattern has a part whose effect may depend on text outside a chunk."""


@lru_cache(maxsize=16)
def route(pattern: str, lowercase: bool) -> Route | None:
    """Return a route to ``re.findall(pattern, text)``, or None if there is no fast one.

    The pattern has at most one group. With `lowercase`, the route finds the matches in
    ``text.lower()``, provided that the text holds no character of `NOT_FOLDED`.
    """
    tree = _parser.parse(pattern)
    min_length = tree.getwidth()[0]
    try:
        classes = list(_classes(tree, bool(tree.state.flags & re.IGNORECASE)))
    except _Unsupported:
        return None
    if not min_length:
        return None
    branches = [_parser.SubPattern(tree.state, [node]) for node in classes]
    alphabet = _parser.SubPattern(tree.state, [(_parser.BRANCH, (None, branches))])
    holds = _compiler.compile(alphabet).match
    is_run = _is_run(list(tree)) and all(node == classes[0] for node in classes)
    if holds(" ") and not is_run:
        return None  # The chunks would be whole sentences, and few of those occur twice.

    def written(code: int) -> int | None:
        character = chr(code).lower()[0] if lowercase else chr(code)
        return ord(character) if holds(character) else None

    # The scanner reserves the lowest codes. Characters that no run can hold stand in for them.
    in_use = set(map(written, range(128)))
    reserved = [code for code in range(scan.RAW + 1) if code in in_use]
    free = [code for code in range(scan.RAW + 1, 128) if code not in in_use]
    if len(free) < len(reserved):
        return None
    stand_ins = dict(zip(reserved, free, strict=False))
    restore = np.arange(256, dtype=np.uint8)
    restore[list(stand_ins.values())] = reserved

    def describe(code: int) -> int:
        target = written(code)
        return 0 if target is None else scan.WORD | stand_ins.get(target, target) << scan.CODE_SHIFT

    search = None if is_run else re.compile(pattern).findall
    return Route(
        scan.Scanner(describe), lowercase, restore if reserved else None, min_length, search
    )


def _classes(nodes: Any, ignore_case: bool) -> Iterator[_Node]:
    """Yield every class of characters that these nodes can match or look at."""
    for node in nodes:
        name, arguments = str(node[0]), node[1]
        parts = []
        if name in _CLASSES:
            yield node
        elif node in (_BOUNDARY, _NO_BOUNDARY):
            yield _WORD
        elif name == "SUBPATTERN" and any(arguments[1:3]):  # a group with flags of its own
            raise _Unsupported
        elif name in _WRAPPERS:
            parts = [arguments[-1]]
        elif name == "BRANCH":
            parts = arguments[1]
        elif name == "ATOMIC_GROUP":
            parts = [arguments]
        elif name != "GROUPREF" or ignore_case:  # An exact repeat brings no new characters.
            raise _Unsupported
        for part in parts:
            yield from _classes(part, ignore_case)


def _is_run(nodes: list[_Node]) -> bool:
    r"""Say whether nodes that use one class match each whole run of at least a minimum length.

    A ``\b`` counts as a use of ``\w``. At either end of a run of ``\w`` it is always true.
    """
    while nodes and _BOUNDARY in (nodes[0], nodes[-1]):
        nodes = nodes[1:] if nodes[0] == _BOUNDARY else nodes[:-1]
    if len(nodes) == 1 and str(nodes[0][0]) == "SUBPATTERN":
        return _is_run(list(nodes[0][1][-1]))
    unbounded = False
    for operator, arguments in nodes:
        if str(operator) == "MAX_REPEAT" and len(arguments[2]) == 1:
            unbounded |= arguments[1] == _parser.MAXREPEAT
            operator = arguments[2][0][0]
        if str(operator) not in _CLASSES:
            return False
    return unbounded
