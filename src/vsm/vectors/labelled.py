"""Labelled vectors, with queries for similar words and analogies."""

import numbers
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import DTypeLike

from vsm._support import checks, parallel, stored
from vsm._support import labels as _labels
from vsm._support import sparse as _sparse
from vsm._support.archive import Reader, Writer
from vsm._support.arrays import check_fits, frozen, highest
from vsm._support.labels import Labels, labels_for
from vsm._support.parallel import Cache, Context, lazy
from vsm._support.types import Array, FilePath, Floats, Json, Label, Splitter
from vsm.matrix import BY_HAND, Provenance, Table, Traced, as_table, cells, float_type
from vsm.text import reading
from vsm.text.corpus import reporting
from vsm.text.scanning import intern_tokens
from vsm.text.tokenizer import Tokenizer, restore
from vsm.vectors import formats
from vsm.vectors.encoding import Encoder
from vsm.vectors.items import Items, Request, in_columns, unit, used_columns
from vsm.vectors.queries import cosine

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
    _contexts: Labels | None  # the labels of the columns, which dense vectors usually lack

    def __init__(self, values: Any, labels: Iterable[Label] | None = None) -> None:
        table = as_table(values, "values")
        labels = table.rows if labels is None else _labels.chosen(labels)
        self._labels = labels_for(labels, len(table.rows), "labels", "vectors")
        self._provenance = table.provenance
        if table.is_sparse:
            self._values, self._contexts = _sparse.in_layout(table.values, "csr"), table.columns
        else:
            self._values = frozen(np.array(table.values, float_type(table.values), order="C"))
            self._contexts = None if table.columns._is_positional else table.columns

    @property
    def labels(self) -> Labels:
        """The words, in the order of the rows."""
        return self._labels

    @property
    def values(self) -> Any:
        """The vectors as rows, read-only: a NumPy array or a SciPy ``csr_array``."""
        return _sparse.user_view(self._values) if self._is_sparse else self._values.view()

    @property
    def settings(self) -> Json:
        """How these vectors were made. It is empty if they were built from a plain array."""
        return self._settings()

    @property
    def _is_sparse(self) -> bool:
        return not isinstance(self._values, np.ndarray)

    def _as_table(self) -> Table:
        width = self._values.shape[1]
        columns = _labels.unlabelled(width) if self._contexts is None else self._contexts
        return Table(self._values, self._labels, columns, provenance=self._provenance)

    @lazy
    def _built(self) -> Cache:
        """What queries have derived from the vectors. Pickles and copies omit it."""
        return Cache()

    def _searchable(self, by_cosine: bool, context: Context) -> Items:
        """Return the rows as Items, built once for each metric."""
        return self._built.get(by_cosine, lambda: Items(self._values, by_cosine, context))

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._labels)

    def __contains__(self, word: object) -> bool:
        return word in self._labels

    def __getitem__(self, word: Any) -> Array:
        """Return a word's vector as a dense array, or a row for each word of a list."""
        is_list = isinstance(word, list | np.ndarray | Labels)
        rows = self._rows(word if is_list else [word])
        dense: Array = rows.toarray() if self._is_sparse else rows
        return dense if is_list else dense[0]

    def _rows(self, words: Iterable[Label]) -> Any:
        return self._values[[self._labels.index(word) for word in words], :]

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
        return float(cosine(self._rows([a]), self._rows([b]))[0, 0])

    def most_similar(
        self,
        positive: Any,
        negative: Any = None,
        topn: int = 10,
        *,
        restrict_vocab: int | None = None,
    ) -> list[tuple[Label, float]]:
        """Return the words nearest to a query as (word, cosine). Ties go to the earlier word.

        The query is the sum of the positive vectors minus the negative ones, with each word's
        vector at length 1. The words of the query are left out of the result.

        Parameters
        ----------
        positive, negative : word or vector, or a list of them
            A list may also hold pairs (word or vector, weight). As in gensim, the weight replaces
            the factor of 1 or −1, so a pair means the same in either list.
        topn : int
            The most words to return.
        restrict_vocab : int, optional
            Search only this many words from the start, which are usually the most frequent.
            The query may still use any word. As in gensim, 0 searches all words.

        Examples
        --------
        >>> v = Vectors([[1, 0], [0, 1], [4, 3], [3, 4]], ["a", "b", "c", "d"])
        >>> v.most_similar("b", topn=1), v.most_similar("b", topn=1, restrict_vocab=3)
        ([('d', 0.8)], [('c', 0.6)])
        >>> v.most_similar([("a", 3), ("b", 4)], topn=1)
        [('d', 1.0)]
        """
        topn, width = checks.integer("topn", topn, 0), self._values.shape[1]
        stop = _limit("restrict_vocab", restrict_vocab)
        terms = _terms(positive, 1, width) + _terms(negative, -1, width)
        if not terms:
            raise ValueError("positive and negative are both empty; give a word or a vector")
        with np.errstate(over="ignore", invalid="ignore"):
            query = sum(weight * self._direction(term) for term, weight in terms)
        if not np.isfinite(cells(query)).all():
            raise ValueError("the sum of the query overflows; scale its vectors or weights down")
        excluded = {self._labels.index(term) for term, _ in terms if _is_label(term)}
        context, request = Context.of(), Request(topn + len(excluded), stop=stop)
        found = self._searchable(True, context).search(unit(query), request, context)
        return self._labelled(found.indices, found.scores, excluded, topn)

    def analogy(
        self, a: Label, b: Label, c: Label, topn: int = 10, *, method: str = "additive"
    ) -> list[tuple[Label, float]]:
        """Answer "a is to b as c is to x", as (x, score), best first.

        The "additive" score is cos(x, b − a + c), with each word at length 1. The
        "multiplicative" one is p(x, b) p(x, c) / (p(x, a) + 1e-6), with p = (1 + cos) / 2, which
        stops one large cosine from outweighing the others.
        The three words are left out of the result.

        Examples
        --------
        >>> rows = [[1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 1, 1], [1, 1, 0]]
        >>> v = Vectors(rows, ["man", "king", "woman", "queen", "couple"])
        >>> v.analogy("man", "king", "woman")[0][0]
        'queen'
        """
        excluded = {self._labels.index(word) for word in (a, b, c)}
        if checks.choice("method", method, ANALOGY_METHODS) == "additive":
            return self.most_similar([b, c], [a], topn)
        items = self._searchable(True, Context.of())
        scores = multiplicative(*(items.scores(self._direction(w)) for w in (a, b, c)))
        best = highest(scores, checks.integer("topn", topn, 0) + 3, -np.inf)
        return self._labelled(best, scores[best], excluded, topn)

    def doesnt_match(self, words: Iterable[Label]) -> Label:
        """Return the word with the lowest cosine to the mean of the words' unit vectors.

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
        rows = self._rows(listed)
        rows = unit(in_columns(rows, used_columns(rows)))
        return listed[int((rows * rows.sum(axis=0)).sum(axis=1).argmin())]

    def _direction(self, part: Any) -> Any:
        """Return a word's unit vector, or a given vector, as a float64 row laid out as `values`."""
        if _is_label(part):
            return unit(self._rows([part]))
        table = as_table(part, "a query", vector=True)
        if len(table.rows) != 1:
            raise ValueError("a query must be a word or one vector; for many, use vsm.nearest")
        values = table.aligned(self._as_table().columns, "the query")
        if self._is_sparse:
            return scipy.sparse.csr_array(values, dtype=np.float64)
        return np.asarray(values.toarray() if table.is_sparse else values, np.float64)

    def _labelled(
        self, places: Array, scores: Array, excluded: set[int], topn: int
    ) -> list[tuple[Label, float]]:
        """Return the first `topn` results as (word, score), without the query's own words."""
        pairs = zip(self._labels._take(places), places.tolist(), scores.tolist(), strict=True)
        return [(word, score) for word, place, score in pairs if place not in excluded][:topn]

    def explain(self, a: Label, b: Label) -> list[tuple[Label, float]]:
        """Return the contexts that two words share, as (context, share), largest first.

        A context's share is a[c] × b[c] / (|a| |b|), so the shares add up to the cosine. The
        dimensions must have labels, as those of sparse vectors do and those from an SVD do not.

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
        shares = scipy.sparse.csr_array(self._direction(a) * self._direction(b))
        order = np.argsort(-shares.data, kind="stable")
        contexts = self._contexts._take(shares.indices[order])
        return list(zip(contexts, shares.data[order].tolist(), strict=True))

    def encode(
        self, texts: Iterable[str | list[str]], *, n_jobs: int | None = None, progress: bool = False
    ) -> Array:
        """Return a float32 row of length 1 for each text, or zeros if nothing in it is known.

        A text is the sum of its words' vectors, each with the weight a / (a + p), where p is the
        word's relative frequency and a is 0.0003 (Arora, Liang and Ma, 2017). The vectors are first
        centred, whitened and scaled to length 1, so that what all words share counts for little.
        An unknown word takes its vector from the known words that are spelled most like it.
        A text's row does not depend on the other texts.

        Vectors from another program's file have no counts, so p then comes from a word's rank. A
        word is looked up there as it is written, and then in lower case.

        Parameters
        ----------
        texts : iterable of str, or of lists of tokens
            They are split as the vectors' own text was. If a function did that, pass its tokens.
        n_jobs, progress
            As in `Corpus.from_texts`.

        Examples
        --------
        >>> v = Vectors([[1, 0], [0, 1]], ["cherry", "data"])
        >>> v.encode(["Cherry!", "chery", "zebu"]).round(1).tolist()
        [[1.0, -0.0], [1.0, -0.0], [0.0, 0.0]]
        """
        if self._is_sparse or not self._labels._packed or not self._values.size:
            raise ValueError("encode needs dense vectors of words, such as those of vsm.embed")
        context, documents = Context.of(n_jobs, progress), reading.iterate(texts, "texts", "[text]")
        first = list(islice(documents, 1))
        documents = reporting(chain(first, documents), context)
        if first and isinstance(first[0], list | tuple):
            parts = intern_tokens(reading.token_lists(documents, "texts has", ""), context)
        else:
            tokenizer = restore(self._provenance.tokenizer, None) or Tokenizer(lowercase=False)
            if not isinstance(tokenizer, Tokenizer):
                raise ValueError(
                    "a function split these vectors' text, so pass lists of its tokens"
                )
            parts = reading.read_texts(documents, tokenizer, context)
        with parallel.blas_threads(1):
            encoder = self._built.get("encoder", lambda: Encoder(self._values, self._labels))
            return encoder.encode(parts, context)

    def align(self, other: "Vectors") -> "Vectors":
        """Return these vectors rotated onto `other`, so that the two can be compared and plotted.

        With B and A the vectors of the words that both have, here and in `other`, the rotation R
        is the orthogonal matrix that minimises |B R − A|. It is U Vᵀ, where Bᵀ A = U S Vᵀ
        (orthogonal Procrustes). All words are rotated, and their cosines do not change.

        Examples
        --------
        >>> a = Vectors([[1, 0], [0, 1]], ["east", "north"])
        >>> b = Vectors([[-1, 0], [0, 1], [0, -2]], ["north", "east", "west"])
        >>> b.align(a)["west"].tolist()
        [-2.0, 0.0]
        """
        other = checks.instance("other", other, Vectors)
        if self._is_sparse or other._is_sparse:
            raise ValueError(
                "align needs dense vectors; sparse ones are compared by their contexts' labels"
            )
        width, other_width = self._values.shape[1], other._values.shape[1]
        if width != other_width:
            raise ValueError(
                f"vectors of {width:,} dimensions cannot be rotated onto ones of {other_width:,}"
            )
        places = _labels.find(other._labels, self._labels)
        shared = np.flatnonzero(places >= 0)
        if not len(shared):
            raise ValueError(
                f"the two have no label in common: these vectors have {self._labels[:3]}, "
                f"and the others have {other._labels[:3]}"
            )
        if len(shared) < min(width, len(self)):
            raise ValueError(
                f"{len(shared):,} shared labels do not fix a rotation in {width:,} dimensions; "
                "use vectors with more words in common, or with fewer dimensions"
            )
        with parallel.blas_threads(1):
            rotation = _rotation(self._values[shared], other._values[places[shared]])
            rotated = self._values @ rotation.astype(self._values.dtype)
        return dense_vectors(rotated, self._labels, self._provenance)

    def export(self, path: FilePath, format: str = "word2vec") -> None:
        """Write dense vectors for another program.

        Parameters
        ----------
        path : path
            A file, or for "projector" a folder to give to ``tensorboard --logdir``. A file whose
            name ends in .gz, .bz2 or .xz is compressed.
        format : {"word2vec", "word2vec-binary", "glove", "projector"}
            In the first three, ASCII white space ends a label, so a label with any is an error.

        Examples
        --------
        >>> Vectors([[0.5, 2]], ["cherry"]).export("words.txt", "glove")
        >>> Vectors.read("words.txt", "glove")["cherry"].tolist()
        [0.5, 2.0]
        """
        format = checks.choice("format", format, formats.WRITABLE)
        if self._is_sparse:
            raise ValueError(f"{format} holds dense vectors; reduce these with svd, or use save()")
        formats.write(path, format, _labels.storable(self._labels), self._values)

    @classmethod
    def read(
        cls,
        path: FilePath,
        format: str = "word2vec",
        *,
        encoding: str = "utf-8",
        errors: str = "strict",
        limit: int | None = None,
    ) -> "Vectors":
        """Read another program's vectors, as float32.

        Parameters
        ----------
        path : path
            The file.
        format : {"word2vec", "word2vec-binary", "glove"}
            A GloVe file is word2vec text without the first line. Read fastText's .vec files as
            "word2vec".
        encoding, errors : str
            How to decode the words, as in `open`.
        limit : int, optional
            Read only this many vectors from the start of the file, which usually lists the most
            frequent words first. As in gensim, 0 reads all.

        Examples
        --------
        >>> Vectors([[0.5, 2]], ["cherry"]).export("words.bin", "word2vec-binary")
        >>> Vectors.read("words.bin", "word2vec-binary")
        <Vectors: 1 × 2, dense float32>
        """
        format = checks.choice("format", format, formats.READABLE)
        words, values = formats.read(path, format, encoding, errors, _limit("limit", limit))
        return dense_vectors(values, Labels(words), BY_HAND)

    def __repr__(self) -> str:
        kind = "sparse" if self._is_sparse else "dense"
        return f"<Vectors: {len(self):,} × {self._values.shape[1]:,}, {kind} {self._values.dtype}>"

    def _write(self, file: Writer) -> Json:
        sparse = stored.write_sparse(file, "values", self._values) if self._is_sparse else None
        if not self._is_sparse:
            file.array("values", self._values)
        return {
            "values": sparse,
            "labels": stored.write_labels(file, "labels", self._labels),
            "contexts": stored.write_labels(file, "contexts", self._contexts),
            "settings": self._record(),
        }

    def _read(self, file: Reader, fields: Json, tokenizer: Splitter | None) -> None:
        self._provenance = Provenance.from_settings(fields["settings"])
        if fields["values"]:
            self._values = stored.read_sparse(file, "values", fields["values"], "csr")
        else:
            self._values = stored.read_floats(file, "values", [None, None])
        (n_words, width), record = self._values.shape, fields["contexts"]
        self._labels = stored.read_labels(file, "labels", fields["labels"], n_words)
        self._contexts = stored.read_labels(file, "contexts", record, width) if record else None


def dense_vectors(values: Array, labels: Labels, provenance: Provenance) -> Vectors:
    """Make Vectors of a new dense array, without checking or copying it."""
    vectors = Vectors.__new__(Vectors)
    vectors._values, vectors._labels = frozen(values), labels
    vectors._contexts, vectors._provenance = None, provenance
    return vectors


def multiplicative(a: Floats, b: Floats, c: Floats) -> Floats:
    """Return Levy and Goldberg's 3CosMul from the cosines with the three words."""
    return (1 + b) * (1 + c) / 4 / ((1 + a) / 2 + 1e-6)


def _rotation(source: Array, target: Array) -> Floats:
    """Return the orthogonal R that minimises |source R − target|."""
    # Scaling a whole matrix does not change R, and keeps the products from overflowing.
    b, a = (rows.astype(float) / (np.abs(rows).max(initial=0) or 1) for rows in (source, target))
    u, _, vt = np.linalg.svd(b.T @ a)
    return np.asarray(u @ vt)


def _is_label(part: object) -> bool:
    return isinstance(part, str | numbers.Integral)


def _limit(name: str, value: int | None) -> int:
    """Check an optional number of words. None and 0 both mean that there is no limit."""
    return checks.integer(name, 0 if value is None else value, 0, sys.maxsize) or sys.maxsize


def _terms(query: Any, sign: int, width: int) -> list[tuple[Any, float]]:
    """Return the words and vectors of a query, each with its weight."""
    if query is None:
        return []
    if isinstance(query, np.ndarray) and query.dtype.kind in "UO":
        query = query.tolist()
    if not isinstance(query, list | tuple | set | Labels) or any(
        isinstance(part, float | np.floating) for part in query
    ):
        query = [query]  # one word, one vector (a list of floats is one), or one weighted pair
    return [
        (term[0], checks.real("a weight", term[1])) if _is_pair(term, width) else (term, sign)
        for term in (sorted(query) if isinstance(query, set) else query)
    ]


def _is_pair(term: Any, width: int) -> bool:
    """Tell (word or vector, weight) from a vector. In two dimensions, two numbers are a vector."""
    if not isinstance(term, tuple | list) or len(term) != 2:
        return False
    return not isinstance(term[0], numbers.Real) or (_is_label(term[0]) and width != 2)
