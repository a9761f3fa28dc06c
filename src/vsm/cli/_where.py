"""Turns the conditions of ``--where`` into the `where` of a search."""

import re
from collections import defaultdict
from typing import Any

import vsm
from vsm._base.types import Array, Json
from vsm._labels import metadata as _metadata
from vsm.cli._options import Parser
from vsm.search.index import documents_of

_CONDITION = re.compile(r"(.+?)(>=|<=|!=|==|=|<|>)(.*)", re.DOTALL)
_BOOLEANS = {"true": True, "false": False}


def add_where(parser: Parser) -> None:
    """Add the option."""
    about = "only documents with NAME=VALUE, 'NAME>=VALUE' or 'NAME<VALUE'; may be repeated"
    parser.add_argument("--where", action="append", metavar="CONDITION", help=about)


def where(conditions: list[str] | None, index: vsm.Index) -> Json | None:
    """Parse conditions. Several values of one column are alternatives, and all else must hold."""
    if not conditions or not len(index):
        return None
    columns = documents_of(index).columns
    found = defaultdict[str, defaultdict[str, list[Any]]](lambda: defaultdict(list))
    for condition in conditions:
        match = _CONDITION.fullmatch(condition)
        if not match or match[2] not in ("=", ">=", "<"):
            raise ValueError(
                f"--where takes NAME=VALUE, NAME>=VALUE or NAME<VALUE, not {condition!r}"
            )
        name, operator, text = (part.strip() for part in match.groups())
        if not columns:
            raise ValueError("this index has no metadata; keep some with vsm index --metadata")
        if not text and operator != "=":
            raise ValueError(f"--where {condition!r} has no value to compare with")
        found[name][operator].append(_value(text, columns[name], condition) if text else None)
    wanted: Json = {}
    for name, values in found.items():
        if "=" in values and len(values) > 1:
            raise ValueError(f"--where gives both values and a range for {name!r}; choose one")
        bounds = max(values[">="], default=None), min(values["<"], default=None)
        wanted[name] = values["="] or slice(*bounds)
    return wanted


def _value(text: str, column: Array, condition: str) -> Any:
    """Convert a value to the type of its column. A search converts dates itself."""
    kind = _metadata.kind_of(column)
    if kind not in ("numbers", "booleans") or _metadata.missing(column).all():
        return text
    try:
        if text.lower() in _BOOLEANS:
            return _BOOLEANS[text.lower()]
        return int(text) if text.removeprefix("-").isdecimal() else float(text)
    except ValueError:
        raise ValueError(f"--where {condition!r}: that column holds {kind}") from None
