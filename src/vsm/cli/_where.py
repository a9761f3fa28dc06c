"""Turns the conditions of ``--where`` into the `where` of a search."""

import re
from typing import Any

import vsm
from vsm._base.types import Json

_CONDITION = re.compile(r"(.+?)(>=|<=|!=|==|=|<|>)(.*)", re.DOTALL)


def where(conditions: list[str] | None, index: vsm.Index) -> Json | None:
    """Parse conditions. The values stay text, which a search reads as their column's type."""
    if not conditions or not len(index):
        return None
    if not index._snapshot.documents.columns:
        raise ValueError("this index has no metadata; keep some with vsm index --metadata")
    found: dict[str, dict[str, list[Any]]] = {}
    for condition in conditions:
        match = _CONDITION.fullmatch(condition)
        if not match or match[2] not in ("=", ">=", "<"):
            raise ValueError(
                f"--where takes NAME=VALUE, NAME>=VALUE or NAME<VALUE, not {condition!r}"
            )
        name, operator, text = (part.strip() for part in match.groups())
        if not text and operator != "=":
            raise ValueError(f"--where {condition!r} has no value to compare with")
        given = found.setdefault(name, {"=": [], ">=": [], "<": []})
        given[operator].append(text or None)
        bounds = len(given[">="]), len(given["<"])
        if max(bounds) > (0 if given["="] else 1):
            raise ValueError(f"--where takes values or one range for {name!r}; choose one")
    return {
        name: given["="] or slice(*given[">="] or [None], *given["<"] or [None])
        for name, given in found.items()
    }
