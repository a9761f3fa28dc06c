"""Prints results as a table or as JSON, and saves plots."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vsm._base import display
from vsm._base.types import Json
from vsm._io import atomic


def rows(records: Sequence[Json], as_json: bool) -> None:
    """Print records that have the same fields."""
    if as_json:
        print(json.dumps(records, indent=2))
    elif records:
        align = "".join(
            ">" if isinstance(value, int | float) else "<" for value in records[0].values()
        )
        cells = [[_cell(value) for value in record.values()] for record in records]
        print(display.text_table([list(records[0]), *cells], align))


def fields(record: Json, as_json: bool) -> None:
    """Print one record, a field on each line."""
    if as_json:
        print(json.dumps(record, indent=2))
    else:
        print(display.text_table([[name, _cell(value)] for name, value in _flat(record)], "<<"))


def picture(ax: Any, path: str, dpi: int = 300) -> None:
    """Save a plot in the format that the extension names. The default resolution suits print."""
    with atomic.replacing(path) as file:
        ax.figure.savefig(file, format=Path(path).suffix[1:] or "png", dpi=dpi)


def _flat(record: Json, prefix: str = "") -> list[tuple[str, object]]:
    pairs: list[tuple[str, object]] = []
    for name, value in record.items():
        if isinstance(value, dict):
            pairs += _flat(value, "" if name == "settings" else f"{prefix}{name}.")
        elif value is not None and value != []:
            pairs.append((prefix + name, value))
    return pairs


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or abs(value) >= 0.001 else f"{value:.3g}"
    if isinstance(value, list):
        return ", ".join(map(_cell, value[:8])) + f", … {len(value):,} in all" * (len(value) > 8)
    return "-" if value is None else str(value)
