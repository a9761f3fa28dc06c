"""The commands that index and search documents."""

import pickle
from itertools import pairwise
from tempfile import TemporaryFile
from typing import Any

import numpy as np

import vsm
from vsm._base.types import Json
from vsm._io import documents as _readers
from vsm._runtime.context import Context
from vsm.cli import _build, _options, _output, _where
from vsm.cli._arguments import READING, WRITING, Arguments, command, given
from vsm.cli._options import running
from vsm.text.reading import gathered
from vsm.text.tokenizer import keeping_signs, token_spans

_RANKING = "--ranking --k1 --b --dim"
_FIELDS = ("name", "score", "snippet")
_SNIPPET = 100  # characters
_LEAD = 25  # the characters shown before the first match


@command(
    f"files {READING} --metadata {_RANKING} --no-text --memory --scratch {WRITING}",
    vsm.Index.build,
    saves=vsm.Index,
)
def index(arguments: Arguments) -> None:
    """Index documents for search. A document without a name is named by its file and line."""
    files = _readers.Files(arguments.files, **_options.files(arguments))
    run = running(arguments)
    options = given(arguments, _RANKING) | run
    tokenizer = keeping_signs(_options.tokenizer(arguments), files.has_words)
    options |= {"tokenizer": tokenizer, "store_text": not arguments.no_text}
    documents = files.documents(Context.of(1, run["progress"], run["memory"]))
    if not arguments.memory:
        texts, names, metadata = gathered(files, documents)
        _build.save(vsm.Index.build(texts, names=names, metadata=metadata, **options), arguments)
        return
    # The metadata is complete only after the last document, so the texts wait in a scratch file.
    with TemporaryFile(dir=arguments.scratch) as waiting:

        def without_text(document: _readers.Document) -> _readers.Document:
            pickle.dump(document.text, waiting)
            return document._replace(text="")

        _, names, metadata = gathered(files, map(without_text, documents))
        waiting.seek(0)
        reread = (pickle.load(waiting) for _ in range(len(names)))
        _build.save(vsm.Index.build(reread, names=names, metadata=metadata, **options), arguments)


@command("index query -k --where --json", vsm.Index.search)
def search(arguments: Arguments) -> None:
    """List the documents that best match a query, with its words marked like *this*."""
    index, query = _options.load(arguments.index, vsm.Index), " ".join(arguments.query)
    documents, records = index._snapshot.documents, []
    for name, score in index.search(query, arguments.k, where=_where.where(arguments.where, index)):
        record: Json = {"name": name, "score": score}
        place = documents.index(name)
        values = {title: _plain(column[place]) for title, column in documents.metadata.items()}
        if values and arguments.json:
            record["metadata"] = values
        else:
            record |= {f"metadata.{t}" if t in _FIELDS else t: v for t, v in values.items()}
        if documents.has_texts:
            record["snippet"] = snippet(index.text(name), query, index.tokenizer)
        records.append(record)
    _output.rows(records, arguments.json)


def _plain(value: Any) -> Any:
    """Convert a value of metadata to one that JSON can hold."""
    if value is None or value != value:
        return None
    if isinstance(value, np.datetime64 | np.timedelta64 | str) or np.isinf(value):
        return str(value)
    # A column of whole numbers is stored as floats if it has a missing value.
    return int(value) if isinstance(value, float) and value.is_integer() else value.item()


def snippet(text: str, query: str, tokenizer: vsm.Tokenizer) -> str:
    """Return the stretch of a text that contains the most distinct words of the query."""
    text, wanted = " ".join(text.split()), set(tokenizer(query))
    matches = [match for match in token_spans(text, tokenizer) if match[0] in wanted]

    def words_from(first: int) -> int:
        end = matches[first][1] + _SNIPPET - _LEAD
        return len({word for word, _, stop in matches[first : first + _SNIPPET] if stop <= end})

    start = 0
    if matches and len(text) > _SNIPPET:
        _, first, _ = matches[max(range(len(matches)), key=words_from)]
        start = 0 if first <= _LEAD else text.find(" ", first - _LEAD, first) + 1 or first
    stop = start + _SNIPPET
    if stop < len(text) and (space := text.rfind(" ", stop - _LEAD, stop + 1)) > 0:
        stop = space
    edges = [edge for _, *span in matches if start <= span[0] and span[1] <= stop for edge in span]
    marked = "*".join(text[a:b] for a, b in pairwise([start, *edges, stop]))
    return "… " * (start > 0) + marked + " …" * (stop < len(text))


@command("index --threshold --jobs --json", vsm.Index.duplicates)
def duplicates(arguments: Arguments) -> None:
    """List every pair of documents with a high tf-idf cosine."""
    index = _options.load(arguments.index, vsm.Index)
    pairs = index.duplicates(**given(arguments, "--threshold"), **running(arguments))
    records = [{"first": a, "second": b, "cosine": cosine} for a, b, cosine in pairs]
    _output.rows(records, arguments.json)
