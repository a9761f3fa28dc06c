"""Labelled vectors, and the questions that one asks of them."""

import numbers
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vsm import _labels
from vsm._base import checks
from vsm._base.arrays import check_fits, frozen
from vsm._base.types import Array, FilePath, Floats, Json, Label, Splitter
from vsm._io.archive import Reader, Writer
from vsm._labels import Labels, labels_for
from vsm._runtime.context import Context
from vsm._saving import members, stored
from vsm._sparse import arrays as _sparse
from vsm.matrix import table as _table
from vsm.matrix.provenance import BY_HAND, Provenance, Traced
from vsm.matrix.table import Table
from vsm.similarity import unit as _rows
from vsm.similarity.items import Items, Request
from vsm.similarity.queries import cosine
from vsm.vectors import formats

__all__ = ["Vectors"]

ANALOGY_METHODS = ("additive", "multiplicative")


class Vectors(Traced):
    """A vector for each word, dense or sparse. Similarity is the cosine.

    Parameters
    ----------
    values : Matrix, or a SciPy sparse or NumPy array
        One row for each word. Arrays are copied.
    labels : sequence of str or of int, optional
        The words; by default a Matrix's rows, or positions.

    Examples
    --------
    >>> v = Vectors([[1, 0], [3, 4], [0, 1]], ["east", "north-east", "north"])
    >>> v.most_similar("north")
    [('north-east', 0.8), ('east', 0.0)]
    """

    _kind = "vectors"
    _values: Any
    _labels: Labels
    _contexts: Labels | None  # the columns' labels, of sparse vectors

    def __init__(self, values: Any, labels: Iterable[Label] | None = None) -> None:
        table = _table.as_table(values, "values")
        labels = table.rows if labels is None else labels
        self._labels = labels_for(labels, len(table.rows), "labels", "vectors")
        self._provenance = table.provenance
        if table.is_sparse:
            self._values, self._contexts = _sparse.in_layout(table.values, "csr"), table.columns
        else:
            self._values = frozen(
                np.array(table.values, _table.float_type(table.values), order="C")
            )
            self._contexts = None if _labels.is_positional(table.columns) else table.columns

    @property
    def labels(self) -> Labels:
        """The words, in the order of the rows."""
        return self._labels

    @property
    def values(self) -> Any:
        """The vectors as rows, read-only: a NumPy array or a SciPy ``csr_array``."""
        return _sparse.lent(self._values) if self._is_sparse else self._values.view()

    @property
    def settings(self) -> Json:
        """How these vectors were made. It is empty for ones built by hand."""
        return self._settings()

    @property
    def _is_sparse(self) -> bool:
        return not isinstance(self._values, np.ndarray)

    def _as_table(self) -> Table:
        columns = (
            _labels.unlabelled(self._values.shape[1]) if self._contexts is None else self._contexts
        )
        return Table(self._values, self._labels, columns, provenance=self._provenance)

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._labels)

    def __contains__(self, word: object) -> bool:
        return word in self._labels

    def __getitem__(self, word: Any) -> Array:
        """Return a word's vector as a dense array, or a row for each word of a list."""
        is_list = isinstance(word, list | np.ndarray | Labels)
        rows = self._values[[self._labels.index(w) for w in (word if is_list else [word])], :]
        dense: Array = rows.toarray() if self._is_sparse else rows
        return dense if is_list else dense[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if self._is_sparse:
            check_fits("a dense copy", self._values.shape, self._values.dtype, "use .values")
            return np.asarray(self._values.toarray(), dtype)
        return np.array(self._values, dtype) if copy else np.asarray(self.values, dtype)

    def similarity(self, a: Label, b: Label) -> float:
        """Return the cosine of two words' vectors, a · b / (|a| |b|).

        Examples
        --------
        >>> Vectors([[1, 0], [3, 4]], ["a", "b"]).similarity("a", "b")
        0.6
        """
        return float(cosine(self[a], self[b]))

    def most_similar(
        self, positive: Any, negative: Any = None, topn: int = 10
    ) -> list[tuple[Label, float]]:
        """Return the words nearest to a word or a vector, as (word, cosine), ties by position.

        Parameters
        ----------
        positive, negative : word or vector, or a list of them
            The query is the sum of the positive ones less the negative ones, each word at length
            1. The words themselves are left out of the result.
        topn : int
            How many to return, at most.

        Examples
        --------
        >>> Vectors([[1, 0], [3, 4], [0, 1]], ["a", "b", "c"]).most_similar("a", topn=1)
        [('b', 0.6)]
        """
        topn = checks.integer("topn", topn, 0)
        parts = [(1, part) for part in _terms(positive)] + [(-1, part) for part in _terms(negative)]
        if not parts:
            raise ValueError("positive and negative are both empty; give a word or a vector")
        query = np.sum([sign * self._direction(part) for sign, part in parts], axis=0)
        asked = {self._labels.index(part) for _, part in parts if _is_label(part)}
        found = self._items.search(
            _rows.unit(query[None]), Request(topn + len(asked)), Context.of()
        )
        return self._labelled(found.indices, found.scores, asked, topn)

    def analogy(
        self, a: Label, b: Label, c: Label, topn: int = 10, *, method: str = "additive"
    ) -> list[tuple[Label, float]]:
        """Answer "a is to b as c is to x", as (x, score), best first.

        The "additive" score is cos(x, b − a + c), with each word at length 1. The
        "multiplicative" one is p(x, b) p(x, c) / (p(x, a) + 1e-6), with p = (1 + cos) / 2, which
        keeps one large cosine from deciding alone. The three words are left out.

        Examples
        --------
        >>> rows = [[1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 1, 1], [1, 1, 0]]
        >>> v = Vectors(rows, ["man", "king", "woman", "queen", "couple"])
        >>> v.analogy("man", "king", "woman")[0][0]
        'queen'
        """
        asked = {self._labels.index(word) for word in (a, b, c)}
        if checks.choice("method", method, ANALOGY_METHODS) == "additive":
            return self.most_similar([b, c], [a], topn)
        scores = multiplicative(*(self._items.scores(self._direction(w)) for w in (a, b, c)))
        best = np.argsort(-scores, kind="stable")[: checks.integer("topn", topn, 0) + 3]
        return self._labelled(best, scores[best], asked, topn)

    def doesnt_match(self, words: Iterable[Label]) -> Label:
        """Return the word with the lowest cosine to the mean of all, each at length 1.

        Examples
        --------
        >>> Vectors([[1, 0], [9, 1], [0, 1]], ["tea", "coffee", "brick"]).doesnt_match(
        ...     ["tea", "brick", "coffee"]
        ... )
        'brick'
        """
        if isinstance(words, str):
            raise TypeError("words must be a list of words, not one str")
        listed: list[Label] = sorted(words) if isinstance(words, set) else list(words)
        if not listed:
            raise ValueError("words is empty")
        unit = _rows.unit(self[listed])
        return listed[int((unit * unit.sum(axis=0)).sum(axis=1).argmin())]

    def _direction(self, part: Any) -> Floats:
        if _is_label(part):
            return np.asarray(_rows.unit(self[part][None])[0])
        table = _table.as_table(part, "a query", vector=True)
        if len(table.rows) != 1:
            raise ValueError("a query must be a word or one vector; for many, use vsm.nearest")
        values = table.aligned(self._as_table().columns, "the query")
        return np.asarray((values.toarray() if table.is_sparse else values)[0], np.float64)

    def _labelled(
        self, places: Array, scores: Array, asked: set[int], topn: int
    ) -> list[tuple[Label, float]]:
        kept = np.flatnonzero(~np.isin(places, list(asked)))[:topn]
        return list(
            zip(_labels.take(self._labels, places[kept]), scores[kept].tolist(), strict=True)
        )

    @cached_property
    def _items(self) -> Items:
        return Items.of(self._values, True, Context.of())

    def explain(self, a: Label, b: Label) -> list[tuple[Label, float]]:
        """Return the contexts that two words share, as (context, share), largest first.

        A context's share is a[c] × b[c] / (|a| |b|), so the shares add up to the cosine. The
        vectors must be sparse: the dimensions of dense ones have no names.

        Examples
        --------
        >>> m = vsm.Matrix([[3, 4, 0], [0, 1, 0]], ["cherry", "plum"], ["red", "pie", "data"])
        >>> Vectors(m).explain("cherry", "plum")
        [('pie', 0.8)]
        """
        if self._contexts is None:
            raise ValueError(
                "explain needs sparse vectors, such as PPMI weights, whose dimensions are contexts"
            )
        shares = np.prod(_rows.unit(self[[a, b]]), axis=0)
        shared = np.flatnonzero(shares)
        shared = shared[np.argsort(-shares[shared], kind="stable")]
        return list(zip(_labels.take(self._contexts, shared), shares[shared].tolist(), strict=True))

    def export(self, path: FilePath, format: str = "word2vec") -> None:
        """Write dense vectors for another program.

        Parameters
        ----------
        path : path
            A file, or for "projector" a folder to give to ``tensorboard --logdir``. A file named
            .gz, .bz2 or .xz is compressed.
        format : {"word2vec", "word2vec-binary", "glove", "projector"}
            The first three cannot hold a label with white space, and refuse one.

        Examples
        --------
        >>> Vectors([[0.5, 2]], ["cherry"]).export("words.txt", "glove")
        >>> Vectors.read("words.txt", "glove")["cherry"].tolist()
        [0.5, 2.0]
        """
        format = checks.choice("format", format, formats.WRITABLE)
        if self._is_sparse:
            raise ValueError(f"{format} holds dense vectors; reduce these with svd, or use save()")
        formats.write(path, format, self._labels, self._values)

    @classmethod
    def read(
        cls,
        path: FilePath,
        format: str = "word2vec",
        *,
        encoding: str = "utf-8",
        errors: str = "strict",
    ) -> "Vectors":
        """Read another program's vectors, as float32.

        Parameters
        ----------
        path : path
            The file.
        format : {"word2vec", "word2vec-binary", "glove"}
            GloVe's text is word2vec's without the first line. fastText's .vec is word2vec's.
        encoding, errors : str
            Of the words, as in `open`.

        Examples
        --------
        >>> Vectors([[0.5, 2]], ["cherry"]).export("words.bin", "word2vec-binary")
        >>> Vectors.read("words.bin", "word2vec-binary")
        <Vectors: 1 × 2, dense float32>
        """
        format = checks.choice("format", format, formats.READABLE)
        words, values = formats.read(path, format, encoding, errors)
        return dense_vectors(values, Labels(words), BY_HAND)

    def __repr__(self) -> str:
        kind = "sparse" if self._is_sparse else "dense"
        return f"<Vectors: {len(self):,} × {self._values.shape[1]:,}, {kind} {self._values.dtype}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in super().__getstate__().items() if name != "_items"}

    def _write(self, file: Writer) -> Json:
        if not self._is_sparse:
            file.array("values", self._values)
        return {
            "values": members.write_sparse(file, "values", self._values)
            if self._is_sparse
            else None,
            "labels": members.write_labels(file, "labels", self._labels),
            "contexts": members.write_labels(file, "contexts", self._contexts),
            "settings": self._settings(),
        }

    def _read(self, file: Reader, fields: Json, tokenizer: Splitter | None) -> stored.Parts:
        provenance = Provenance.from_settings(fields["settings"])
        sparse, contexts = fields["values"], fields["contexts"]
        n_words, width = sparse["shape"] if sparse else file.shape("values")
        return {
            "_values": (
                members.read_sparse(file, "values", sparse, "csr")
                if sparse
                else members.read_floats(file, "values", [n_words, width])
            ),
            "_labels": members.read_labels(file, "labels", fields["labels"], n_words),
            "_contexts": (
                members.read_labels(file, "contexts", contexts, width) if contexts else lambda: None
            ),
            "_provenance": lambda: provenance,
        }


def dense_vectors(values: Array, labels: Labels, provenance: Provenance) -> Vectors:
    """Make Vectors of a new dense array, without checking or copying it."""
    vectors = Vectors.__new__(Vectors)
    vectors._values, vectors._labels = frozen(values), labels
    vectors._contexts, vectors._provenance = None, provenance
    return vectors


def multiplicative(a: Floats, b: Floats, c: Floats) -> Floats:
    """Return Levy and Goldberg's 3CosMul from the cosines with the three words."""
    return (1 + b) * (1 + c) / 4 / ((1 + a) / 2 + 1e-6)


def _is_label(part: object) -> bool:
    return isinstance(part, str | numbers.Integral)


def _terms(query: Any) -> list[Any]:
    """Return the words and vectors of a query. A list of floats is one vector."""
    if query is None:
        return []
    if isinstance(query, list | tuple | set | Labels) and not any(
        isinstance(part, float | np.floating) for part in query
    ):
        return sorted(query) if isinstance(query, set) else list(query)
    is_words = isinstance(query, np.ndarray) and query.dtype.kind in "UO"
    return query.tolist() if is_words else [query]
