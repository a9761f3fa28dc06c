"""Documents that have several fields, such as a title and a text, and the fields' weights.

BM25F multiplies each field's counts and length by its weight, and saturates their sums (Robertson,
Zaragoza and Taylor, 2004). Postings hold whole counts, so an index multiplies all of its weights by
one scale that makes them whole. Multiplying k1 by that scale too leaves every BM25 score as it was.
"""

import math
import pickle
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BytesIO
from itertools import repeat, zip_longest
from tempfile import TemporaryFile
from typing import Any, TypeAlias

from vsm._support import checks
from vsm._support.metadata import column_names
from vsm._support.parallel import Context
from vsm._support.types import Json
from vsm.text import reading
from vsm.text.files import Document, Files

# Every field of an index, with its weight. It is empty if the index was built without fields.
Weights: TypeAlias = dict[str, float]

# For a page of HTML or XML. Pages are often looked up by their titles, which a higher weight helps,
# but beyond this one a search by subject gets worse than with no weight.
TITLE_WEIGHT = 10
_MAX_SCALE, _MAX_WEIGHT = 100, 1000
_ENDED = object()


def names_in(source: Any) -> list[str]:
    """Return the fields of a mapping, a DataFrame or an Arrow table. Other sources have none."""
    if isinstance(source, Mapping) and all(isinstance(texts, str) for texts in source.values()):
        return []  # It maps the documents' names to their texts.
    return column_names(source)


def checked_weights(given: Any, names: list[str]) -> Weights:
    """Return the weight of each of these fields."""
    given = {} if given is None else given
    if not isinstance(given, Mapping):
        raise TypeError(f"weights must be a mapping such as {{'title': 3}}, not {given!r:.40}")
    if given and not names:
        raise ValueError(
            "weights need fields: several columns, or {'title': titles, 'text': texts}"
        )
    weights = {checks.instance("a field's name", name, str): 1.0 for name in names}
    for name, weight in given.items():
        checks.choice("a field with a weight", name, names)
        weights[name] = checks.positive(f"the weight of {name!r}", weight, _MAX_WEIGHT)
    scale(weights)
    return weights


def scale(weights: Weights) -> int:
    """Return the smallest whole number whose product with each weight is whole."""
    for factor in range(1, _MAX_SCALE + 1):
        if all(math.isclose(w * factor, round(w * factor)) for w in weights.values()):
            return factor
    raise ValueError(f"an Index cannot hold the weights {weights}; round them to two decimals")


def weighted(source: Any, weights: Weights) -> tuple[Iterator[Any], list[int]]:
    """Return a source's documents, each as a tuple of fields, and those fields' whole weights.

    They come in the order of `weights`. Plain texts are the field "text". If that weighs 1, they
    are returned as they are.
    """
    names, factor = names_in(source), scale(weights)
    if isinstance(source, Mapping) and source.keys() & weights.keys():
        names = list(source)  # One document's bare fields must not pass for named documents.
    if not names:
        texts = reading.iterate(source, "texts", "[text]")
        if weights.get("text", 1) * factor == 1:
            return texts, []
        names, source = ["text"], {"text": texts}
    elif weights:
        given = {checks.choice("a field", name, weights) for name in names}
        names = [name for name in weights if name in given]
    return _rows(source, names), [round(weights.get(name, 1) * factor) for name in names]


def _rows(source: Any, names: list[str]) -> Iterator[tuple[str, ...]]:
    columns = [reading.iterate(source[name], f"the field {name!r}", "[text]") for name in names]
    for position, row in enumerate(zip_longest(*columns, fillvalue=_ENDED)):
        yield tuple(_text(value, name, position) for name, value in zip(names, row, strict=True))


def _text(value: Any, name: str, position: int) -> str:
    if isinstance(value, str):
        return value
    if value is _ENDED:
        raise ValueError(f"the field {name!r} has {position:,} texts, and another has more")
    is_nan = isinstance(value, float) and math.isnan(value)
    if not (value is None or is_nan or type(value).__name__ == "NAType"):  # pandas' NA
        raise TypeError(f"the field {name!r} has {value!r:.40} at position {position}, not a str")
    return ""


@contextmanager
def of_files(files: Files, context: Context) -> Iterator[Json]:
    """Read files, and give their `source`, `names` and `metadata` for `Index.build`.

    The metadata is complete only after the last document, so the texts wait until then. Under a
    memory budget, they wait in a scratch file for each field.
    """
    budget = context.budget
    new_file: Any = partial(TemporaryFile, dir=budget.folder) if budget.limited else BytesIO
    with ExitStack() as stack:
        waiting = [stack.enter_context(new_file()) for _ in files.fields or ["text"]]

        def without_text(document: Document) -> Document:
            for text, file in zip(files.fields_of(document), waiting, strict=True):
                pickle.dump(text, file)
            return document._replace(text="")

        _, names, metadata = reading.gathered(files, map(without_text, files.documents(context)))
        for file in waiting:
            file.seek(0)
        texts = [map(pickle.load, repeat(file, len(names))) for file in waiting]
        source = dict(zip(files.fields, texts, strict=True)) if len(texts) > 1 else texts[0]
        yield {"source": source, "names": names, "metadata": metadata}
