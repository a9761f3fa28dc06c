"""Converts the files and pickles of formats 1 and 2. No other module knows their layouts.

Such a pickle names each class by the module that held it then. `register` makes those modules
importable, and has them find today's class by its name. The class gets its ``__setstate__`` from
here, which only these pickles call.
"""

import pkgutil
import sys
from collections import namedtuple
from collections.abc import Callable, Iterable
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from vsm._native import intern
from vsm._native.postings import Postings
from vsm._support import parallel, sparse, stored, tuning
from vsm._support.archive import Reader
from vsm._support.arrays import restored
from vsm._support.labels import Labels, find
from vsm._support.metadata import Metadata
from vsm._support.parallel import SERIAL, Context
from vsm._support.types import Array, Json, Packed, Splitter
from vsm.counting import term_document
from vsm.decomposition.truncated import SVD
from vsm.folding import Folding
from vsm.linguistics.changes import Change, window_counts
from vsm.matrix import Margin, Matrix, Provenance, unchecked_matrix
from vsm.search.building import check_lengths
from vsm.search.documents import COUNTS, Documents
from vsm.search.index import Index, Snapshot
from vsm.search.latent import Fit, Model, as_points
from vsm.search.segments import Arrays, Segment
from vsm.text import libraries
from vsm.text.corpus import Corpus, encoded
from vsm.text.parts import sorted_words
from vsm.text.tokenizer import AbsentFunction, Tokenizer, as_recorded
from vsm.vectors.items import unit
from vsm.vectors.labelled import Vectors
from vsm.vectors.queries import Neighbours
from vsm.weighting import Statistics, as_counts, tfidf

# ---- Files


def read(loaded: Any, file: Reader, tokenizer: Splitter | None) -> None:
    """Set the attributes of a new object from a file of format 1 or 2."""
    old = file.fields
    fields = {"metadata": [], "stems": None, "unseen": None, "bigrams": False, **old, "whole": None}
    if isinstance(loaded, Index) and file.version == 1:
        loaded._read(file, fields | {"segments": [], "space": None}, tokenizer)
        loaded._snapshot = _snapshot(*_read_index(file, old), loaded._options, old["next_number"])
    else:
        loaded._read(file, fields, tokenizer)
    if old.get("whole"):
        axes = {"whole_rows": loaded.rows, "whole_columns": loaded.columns}
        loaded._whole = tuple(_read_margin(file, old["whole"], *axis) for axis in axes.items())


def _read_margin(file: Reader, records: Json, name: str, of_slice: Labels) -> Margin:
    """Read the totals of the matrix that a slice was cut from, which had all its labels."""
    totals = stored.read_totals(file, f"{name}.totals")
    labels = stored.read_labels(file, name, records[name], len(totals))
    if (find(labels, of_slice) < 0).any():
        raise ValueError(f"the totals of {name} do not match the slice")
    return Margin(labels, totals)


def _read_index(file: Reader, fields: Json) -> tuple[Matrix, Packed | None, Any]:
    """Read the counts, the texts and the SVD of an index of format 1."""
    n_words, size = fields["counts"]["shape"]
    values = stored.read_sparse(file, "counts", fields["counts"], "csc")
    words = stored.read_labels(file, "rows", fields["rows"], n_words)
    names = stored.read_labels(file, "columns", fields["columns"], size)
    if not words._packed or values.dtype.kind == "f":
        raise ValueError("it holds no counts of words")
    texts = stored.read_strings(file, "texts", size) if fields["texts"] else None
    space = None
    if fields["space"]:
        u = stored.read_floats(file, "space.words", [n_words, None])
        space = u, stored.read_floats(file, "space.documents", [size, u.shape[1]])
    return as_counts(unchecked_matrix(values, words, names, COUNTS), SERIAL), texts, space


def _snapshot(
    counts: Matrix, texts: Packed | None, space: Any, options: Json, next_number: int | None
) -> Snapshot:
    """Convert an index of format 1. Its SVD is U and the documents' vectors, if it has one."""
    segments = []
    for span in parallel.spans(counts.shape[1], tuning.SEGMENT_DOCUMENTS):
        numbers = np.arange(span.start, span.stop, dtype=np.int32)
        names = counts.columns if len(numbers) == counts.shape[1] else counts.columns._take(numbers)
        part = texts and intern.take(*texts, numbers)
        segments.append(Segment(_postings(counts, span), names, part, Metadata({}, len(numbers))))
    documents, fit = Documents.of(segments, texts is not None), None
    if space and documents.mean_length:
        used = documents.counts()
        model = Model(used.rows, Statistics.of(used).idf, space[0][find(counts.rows, used.rows)])
        fit = Fit(model, as_points(np.array(space[1])))
    return Snapshot.of(documents, options, next_number, fit)


def _postings(counts: Matrix, documents: slice) -> Postings:
    by_word = counts.values[:, documents].tocsr()
    by_word.eliminate_zeros()
    check_lengths(by_word.sum(axis=0, dtype=np.float64))
    words, new_ids = sorted_words(counts.rows._source, np.diff(by_word.indptr) > 0)
    by_word = sparse.canonical_in_place(
        by_word[np.argsort(new_ids)[np.count_nonzero(new_ids < 0) :]]
    )
    return Postings(*Arrays.of(words, by_word, by_word.sum(axis=0, dtype=np.int64)))


# ---- Pickles. Each function takes an object's old attributes, and returns today's.


def _tokenizer(old: Json) -> Json:
    new = {"_version": 1, "_language": None, "_phrases": (), "_libraries": None} | old
    record = {"stemmer": new["_stemmer"], "libraries": new["_libraries"]}
    libraries.check_versions({"tokenizer": record}, "this pickle")
    return new


def _with_provenance(old: Json) -> Json:
    libraries.check_versions(old["_settings"], "this pickle")
    return {"_provenance": Provenance.from_settings(old.pop("_settings"))} | old


def _index(old: Json) -> Json:
    if "_next_number" in old:  # format 1
        (counts, texts), _, space = old["_snapshot"]
        old["_snapshot"] = _snapshot(counts, texts, space, old["_options"], old.pop("_next_number"))
    return {"_has_bigrams": False} | old


def _change(old: Json) -> Json:
    corpus, second, window = map(old.pop, ("_corpus", "_second", "_window"))
    parts = corpus.select(~second), corpus.select(second)
    old["_windows"] = window_counts(parts, old["_words"], window, Context.of())
    old["_statistics"] = {"score": old.pop("_scores"), "p_value": old.pop("_p_values")}
    return old | {"_vocabulary": corpus.vocabulary, "_tokenizer": corpus.tokenizer}


def embedding_rows(vectorizer: Any, texts: Iterable[str]) -> Array:
    """Transform as an EmbeddingVectorizer of format 1 or 2 did, by a tf-idf sum of unit vectors."""
    tokenizer = as_recorded(vectorizer.tokenizer, vectorizer.vectors_._provenance.tokenizer)
    corpus = encoded(texts, tokenizer, vectorizer.vectors_.labels, Context.of())
    counts = term_document(corpus, dtype=np.float32)
    weights = tfidf(counts, "sklearn", statistics=vectorizer.statistics_)
    return np.asarray(unit(weights.T.values @ vectorizer._directions), np.float32)


_CONVERSIONS: dict[type, Callable[[Json], Json]] = {
    Labels: lambda old: {"_kind": "none"} | old if old.pop("_bare", False) else old,
    Tokenizer: _tokenizer,
    Corpus: lambda old: {"_metadata": Metadata({}, len(old["_offsets"]) - 1)} | old,
    Matrix: _with_provenance,
    SVD: _with_provenance,
    Vectors: _with_provenance,
    Index: _index,
    Change: _change,
    Neighbours: lambda old: {"_axes": None} | old,
    Statistics: dict,
    Folding: dict,
}
_CACHES = "_items", "_places", "_word_counts", "_own"


def _set_state(self: object, state: Json) -> None:
    convert = next(_CONVERSIONS[cls] for cls in type(self).__mro__ if cls in _CONVERSIONS)
    old = {name: restored(value) for name, value in state.items() if name not in _CACHES}
    vars(self).update(convert(old))


# The modules that old pickles name, without "vsm.". If such a module still exists and defines the
# name itself, its class must accept the old arguments.
_OLD_MODULES = """
    _base.display _collection _labels _labels.labels _labels.metadata _labels.vocabulary _rankings
    _sums decomposition embedding.folding embedding.shifts evaluation evaluation.scores matrix
    matrix.labelled matrix.sums search search._documents search._segment search._snapshot
    search._space similarity similarity.queries sklearn._decomposition sklearn._embedding
    sklearn._hashing sklearn._transformers sklearn._vectorizers statistics text.occurrences
    text.phrase_finding text.tokenizer text.vocabulary vectors weighting.statistics
    decomposition.truncated search.index text.corpus vectors.labelled
"""

# What stands for the old names that are not those of a public class.
_STAND_INS: dict[str, Any] = {
    "_Absent": AbsentFunction,
    "_Snapshot": namedtuple("_Snapshot", "collection options space"),
    "Collection": namedtuple("Collection", "counts texts"),
    "Points": SimpleNamespace(of=as_points),
    "Space": namedtuple("Space", "words documents"),
    **{cls.__name__: cls for cls in (Documents, Fit, Margin, Model, Segment, Snapshot)},
}


def register(public_classes: Iterable[type]) -> None:
    """Let old pickles find their classes, and set their state."""
    classes = {cls.__name__: cls for cls in public_classes} | _STAND_INS

    def find_class(name: str) -> Any:
        if name.endswith(("Vectorizer", "Transformer", "TruncatedSVD")):
            return pkgutil.resolve_name(f"vsm.sklearn:{name}")  # This imports scikit-learn.
        if name not in classes:
            raise AttributeError(name)
        return classes[name]

    for path in _OLD_MODULES.split():
        module = sys.modules.setdefault(f"vsm.{path}", ModuleType(f"vsm.{path}"))
        vars(module).setdefault("__getattr__", find_class)
    for cls in _CONVERSIONS:
        cls.__setstate__ = _set_state  # type: ignore[attr-defined]
