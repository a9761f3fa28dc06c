"""Document search by BM25, tf-idf, LSA, or a hybrid of LSA and BM25."""

import threading
from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from vsm import _labels
from vsm._base import checks
from vsm._base.arrays import offsets_of, restored
from vsm._base.cache import Cache
from vsm._base.types import Array, Json, Label, Sparse, Splitter
from vsm._io.archive import Reader, Writer
from vsm._labels import Labels, UnknownLabel, labels_for
from vsm._native import intern
from vsm._runtime.context import SERIAL, Context
from vsm._saving import members, stored
from vsm._sparse import arrays as _sparse
from vsm.counting.matrices import term_document
from vsm.matrix.labelled import Matrix
from vsm.matrix.table import Table
from vsm.search import _collection, rankings
from vsm.search._collection import Collection
from vsm.search.rankings import Ranking, Space
from vsm.similarity.items import Found, Request
from vsm.similarity.queries import as_mask
from vsm.text import sources as _sources
from vsm.text.corpus import Corpus, assemble
from vsm.text.reading import read_texts
from vsm.text.scanning import intern_tokens
from vsm.text.tokenizer import record_of, resolve, restore
from vsm.weighting.counts import as_counts

__all__ = ["Index"]

_Hits: TypeAlias = list[tuple[Label, float]]


class _Snapshot:
    """Documents that never change, with the rankings that have been built on them so far."""

    def __init__(self, collection: Collection, options: Json, space: Space | None = None) -> None:
        self.collection: Collection = restored(collection)
        self._space: Space | None = restored(space)
        self._options = options
        self.counts, self.names = collection.counts, collection.counts.columns
        self._rankings = Cache()

    def ranking(self, context: Context, name: str = "") -> Any:
        """Return a ranking, by default the index's own."""
        name = name or self._options["ranking"]
        return self._rankings.get(name, lambda: self._build(name, context))

    def _build(self, name: str, context: Context) -> Ranking:
        if name == "bm25":
            return rankings.Bm25(self.counts, self._options["k1"], self._options["b"], context)
        if name == "tfidf":
            return rankings.TfIdf(self.counts, context)
        if name == "lsa":
            return rankings.Lsa(self.counts, self._options["dim"], self._space, context)
        return rankings.Hybrid(self.ranking(context, "lsa"), self.ranking(context, "bm25"))

    def space(self, context: Context) -> Space | None:
        """Return the SVD, if the ranking has one."""
        if self._options["ranking"] in ("bm25", "tfidf") or not self.counts.values.nnz:
            return None
        return self._space or self.ranking(context, "lsa").space

    def rows(self, queries: list[list[str]]) -> Sparse:
        """Return the counts of the known words, with a row for each query."""
        look_up = partial(_labels.look_up, self.counts.rows)
        counts = [sorted(Counter(look_up(intern.pack(q)).tolist()).items()) for q in queries]
        known = [[cell for cell in row if cell[0] >= 0] for row in counts]
        cells = np.array([cell for row in known for cell in row], np.int64).reshape(-1, 2)
        n_words = len(self.counts.rows)
        indptr, shape = offsets_of(np.array(list(map(len, known)))), (len(known), n_words)
        return _sparse.assemble(cells[:, 1].astype(float), cells[:, 0].copy(), indptr, shape, "csr")

    def search(
        self, queries: Sparse, k: int, mask: Any, own: Array | None, context: Context
    ) -> list[_Hits]:
        """Return each query's hits."""
        request = Request(
            checks.integer("k", k, 0), rankings.ABOVE_ZERO, as_mask(mask, self.names), own
        )
        if not queries.nnz:
            return [[] for _ in range(queries.shape[0])]
        found: Found = self.ranking(context).search(queries, request, context, "searching")
        names = _labels.take(self.names, found.indices)
        hits = list(zip(names, found.scores.tolist(), strict=True))
        return [hits[start:stop] for start, stop in pairwise(found.offsets.tolist())]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Snapshot, (self.collection, self._options, self.space(Context.of()))


class Index(stored.Stored):
    """Documents that can be searched, from any number of threads. Make one with `build`.

    Examples
    --------
    >>> index = Index.build(["a battle of wits", "a game of chess"], names=["wits", "chess"])
    >>> [name for name, score in index.search("Battle")]
    ['wits']
    """

    _kind = "index"
    _snapshot: _Snapshot
    _tokenizer: Splitter | None
    _options: Json
    _next_number: int | None  # the name for the next document that is added without one
    # Changes wait here until a search needs them, so that many small ones cost one rebuild.
    _added: list[Collection]
    _new_names: dict[Label, tuple[int, int]]  # each added name's part, and its position there
    _removed: set[tuple[int, int]]
    _lock: threading.RLock

    def __init__(self, *arguments: object, **options: object) -> None:
        raise TypeError("use Index.build(texts)")

    def __new__(cls, *arguments: object, **options: object) -> "Index":  # noqa: D102
        self = super().__new__(cls)
        self._added, self._new_names, self._removed = [], {}, set()
        self._lock = threading.RLock()
        return self

    @classmethod
    def build(
        cls,
        source: Iterable[str] | Corpus,
        *,
        names: Iterable[Label] | None = None,
        tokenizer: Splitter | None = None,
        ranking: str = "bm25",
        store_text: bool = False,
        k1: float = 1.5,
        b: float = 0.75,
        dim: int = 100,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> "Index":
        """Count the words of some documents, and prepare them for searching.

        Parameters
        ----------
        source : iterable of str, or Corpus
            The documents.
        names : sequence of str or of int, optional
            Distinct names; by default those of a Corpus, or the numbers from 0.
        tokenizer : Tokenizer or callable, optional
            It splits both documents and queries. A Corpus that was made from texts has its own.
        ranking : {"bm25", "tfidf", "lsa", "hybrid"}
            "bm25" sums the query words' `vsm.bm25` weights. "tfidf" is the cosine of textbook
            `vsm.tfidf` weights. "lsa" is the cosine of "ltc" weights after an SVD. "hybrid" is
            0.7 × that cosine + 0.3 × the BM25 score divided by the query's best BM25 score.
        store_text : bool
            Keep the texts, so that `text` can return them.
        k1, b : float
            As in `vsm.bm25`.
        dim : int
            The number of components of the SVD.
        n_jobs : int, optional
            The number of threads; by default, all cores. It never changes the result.
        progress : bool
            Show progress bars on standard error.

        Examples
        --------
        >>> Index.build(["cherry pie", "plum pie"], ranking="tfidf").search("cherry")
        [(0, 1.0)]
        """
        self, context = cls.__new__(cls), Context.of(n_jobs, progress)
        self._options = _checked({"ranking": ranking, "k1": k1, "b": b, "dim": dim})
        store_text = checks.flag("store_text", store_text)
        if isinstance(source, Corpus):
            corpus, texts = _searchable(source, tokenizer, store_text), None
            self._tokenizer = tokenizer or corpus.tokenizer
        else:
            source = list(_sources.iterate(source, "texts", "[text]")) if store_text else source
            corpus = Corpus.from_texts(
                source, tokenizer=tokenizer, n_jobs=n_jobs, progress=progress
            )
            self._tokenizer, texts = (
                corpus.tokenizer,
                intern.pack(list(source)) if store_text else None,
            )
        counts = _count(corpus, corpus.names if names is None else names, context)
        self._next_number = len(corpus) if _labels.is_positional(counts.columns) else None
        self._snapshot = _Snapshot(Collection(counts, texts), self._options)
        if counts.values.nnz:
            self._snapshot.ranking(context)
        return self

    def _current(self, context: Context | None = None) -> _Snapshot:
        """Apply the waiting changes, by default on all cores, and return the result."""
        with self._lock:
            if self._added or self._removed:
                context = context or Context.of()
                parts = [self._snapshot.collection, *self._added]
                gone: list[list[int]] = [[] for _ in parts]
                for part, place in self._removed:
                    gone[part].append(place)
                parts = [
                    part.without(places, context) for part, places in zip(parts, gone, strict=True)
                ]
                self._snapshot = _Snapshot(_collection.joined(parts, context), self._options)
                self._added, self._new_names, self._removed = [], {}, set()
            return self._snapshot

    @property
    def names(self) -> Labels:
        """The documents' names, in the order they were added. A `mask` has the same order."""
        return self._current().names

    @property
    def tokenizer(self) -> Splitter | None:
        """The tokenizer, or None if queries are lists of tokens."""
        return self._tokenizer

    @property
    def ranking(self) -> str:
        """The name of the ranking."""
        return str(self._options["ranking"])

    def _settings(self) -> Json:
        return {**self._options, "tokenizer": record_of(self._tokenizer)}

    def text(self, name: Label) -> str:
        """Return a document's text, if the index was built with ``store_text=True``.

        Examples
        --------
        >>> Index.build(["Cherry pie"], store_text=True).text(0)
        'Cherry pie'
        """
        snapshot = self._current()
        return snapshot.collection.text(snapshot.names.index(name))

    def _tokens(self, query: str | list[str]) -> list[str]:
        if isinstance(query, list):
            return query
        if self._tokenizer is None:
            raise TypeError("this Index was made from tokens, so a query must be a list of tokens")
        return next(_sources.split(iter([checks.instance("query", query, str)]), self._tokenizer))

    def search(self, query: str | list[str], k: int = 10, *, mask: Any = None) -> _Hits:
        """Return the `k` best documents as (name, score). In a tie, the earlier comes first.

        Only documents that score above 0 are returned.

        Parameters
        ----------
        query : str, or a list of tokens
            Words that no document has are ignored.
        k : int
            The most documents to return.
        mask : array of bool, optional
            For each of `names`, whether it may be a hit. Scores do not depend on it. A pandas
            Series is aligned by name.

        Examples
        --------
        >>> Index.build(["cherry pie", "plum pie"]).search("pie", mask=[False, True])[0][0]
        1
        """
        return self.search_many([query], k, mask=mask, n_jobs=None)[0]

    def search_many(
        self,
        queries: Iterable[str | list[str]],
        k: int = 10,
        *,
        mask: Any = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> list[_Hits]:
        """Return the result of `search` for each query. The queries are divided among threads.

        Examples
        --------
        >>> index = Index.build(["cherry pie", "plum pie"])
        >>> [len(hits) for hits in index.search_many(["pie", "x"])]
        [2, 0]
        """
        tokens = list(map(self._tokens, _sources.iterate(queries, "queries", "[query]")))
        context = Context.of(n_jobs, progress)
        snapshot = self._current(context)
        return snapshot.search(snapshot.rows(tokens), k, mask, None, context)

    def similar(self, name: Label, k: int = 10, *, mask: Any = None) -> _Hits:
        """Search with a document's own words, and leave that document out.

        Examples
        --------
        >>> Index.build(["cherry pie", "big data", "plum pie"]).similar(0)[0][0]
        2
        """
        snapshot = self._current()
        place = np.array([snapshot.names.index(name)])
        query = _sparse.transposed(_sparse.adopt(snapshot.counts.values[:, place]))
        return snapshot.search(query, k, mask, place, Context.of())[0]

    def explain(self, query: str | list[str], name: Label) -> list[tuple[str, float]]:
        """Return the query's words with their shares of a document's score, largest first.

        The shares add up to the score. Under "lsa" and "hybrid", a word has a share even if the
        document lacks it, and a share may be negative.

        Examples
        --------
        >>> Index.build(["cherry pie", "plum pie"], ranking="tfidf").explain("cherry pie", 0)
        [('cherry', 1.0)]
        """
        snapshot = self._current()
        place, row = snapshot.names.index(name), snapshot.rows([self._tokens(query)])
        shares = snapshot.ranking(Context.of()).shares(row, place) if row.nnz else np.zeros(0)
        order = [i for i in np.argsort(-shares, kind="stable") if shares[i]]
        return [(snapshot.counts.rows[row.indices[i]], float(shares[i])) for i in order]

    def duplicates(
        self, threshold: float = 0.9, *, n_jobs: int | None = None, progress: bool = False
    ) -> list[tuple[Label, Label, float]]:
        """Return every pair whose tf-idf cosine is at least `threshold`, the closest first.

        Each pair comes once, as (earlier name, later name, cosine), whatever the ranking.

        Examples
        --------
        >>> Index.build(["Cherry pie", "big data", "cherry pie!"]).duplicates()
        [(0, 2, 1.0)]
        """
        request = Request(None, checks.positive("threshold", threshold, 1))
        context = Context.of(n_jobs, progress)
        snapshot = self._current(context)
        documents = _sparse.transposed(snapshot.counts.values)
        if not documents.nnz:
            return []
        found: Found = snapshot.ranking(context, "tfidf").search(
            documents, request, context, "comparing"
        )
        earlier = np.repeat(np.arange(len(snapshot.names)), np.diff(found.offsets))
        pairs = np.flatnonzero(earlier < found.indices)
        pairs = pairs[np.argsort(-found.scores[pairs], kind="stable")]
        sides = (_labels.take(snapshot.names, side[pairs]) for side in (earlier, found.indices))
        return list(zip(*sides, found.scores[pairs].tolist(), strict=True))

    def _find(self, name: Label) -> tuple[int, int] | None:
        """Return a document's part and its position there, or None if the index lacks it."""
        found = self._new_names.get(name) or (0, _labels.place(self._snapshot.names, name))
        return None if found[1] < 0 or found in self._removed else found

    def add(self, texts: Iterable[str], names: Iterable[Label] | None = None) -> None:
        """Add documents. Later searches give the same results as an index built from scratch.

        The next search first rebuilds the weights, and for "lsa" and "hybrid" the whole SVD.
        `names` may be left out only if the index has no names, and the documents are then numbered.
        If the index was built from a pruned Corpus, the pruned words stay missing from its
        documents.

        Examples
        --------
        >>> index = Index.build(["cherry pie"])
        >>> index.add(["plum pie"])
        >>> index.search("plum")[0][0]
        1
        """
        listed = list(_sources.iterate(texts, "texts", "[text]"))
        corpus = _with_own_words(listed, self._tokenizer)
        texts_kept = self._snapshot.collection.texts is not None
        part = Collection(
            _count(corpus, names, Context.of()), intern.pack(listed) if texts_kept else None
        )
        with self._lock:
            new = self._name(part.counts.columns if names is not None else None, len(listed))
            if listed:
                counts = _collection.of_table(Table(part.counts.values, part.counts.rows, new))
                self._added.append(part._replace(counts=counts))
                self._new_names.update((name, (len(self._added), i)) for i, name in enumerate(new))

    def _name(self, given: Labels | None, size: int) -> Labels:
        """Check or choose the names of new documents, and advance the next free number."""
        if given is None and self._next_number is None:
            raise ValueError("the documents of this Index have names, so new ones need names too")
        first = self._next_number or 0
        names = Labels(range(first, first + size)) if given is None else given
        existing = next(iter(self._new_names or self._snapshot.names[:1]), None)
        if size and existing is not None and type(existing) is not type(names[0]):
            raise TypeError(f"the names in this Index are like {existing!r}, not like {names[0]!r}")
        for name in names:
            if self._find(name):
                raise ValueError(f"there already is a document named {name!r}")
        if self._next_number is not None and size:
            self._next_number = None if _labels.packed(names) else max(first, max(names) + 1)
        return names

    def remove(self, names: Iterable[Label]) -> None:
        """Remove documents by name.

        The other documents keep their names. An unknown name raises a KeyError, and nothing is
        removed.

        Examples
        --------
        >>> index = Index.build(["cherry pie", "plum pie"])
        >>> index.remove([0])
        >>> index.names
        Labels([1])
        """
        unwanted = Labels(names, "names")
        with self._lock:
            places = [self._find(name) for name in unwanted]
            if None in places:
                raise UnknownLabel(unwanted[places.index(None)], self._current().names)
            self._removed.update(filter(None, places))

    def __len__(self) -> int:
        with self._lock:
            added = sum(part.counts.shape[1] for part in self._added)
            return len(self._snapshot.names) + added - len(self._removed)

    def __contains__(self, name: Label) -> bool:
        with self._lock:
            return self._find(name) is not None

    def __repr__(self) -> str:
        return f"<Index: {len(self):,} documents, {self.ranking}>"

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            self._current()
            kept = ("_snapshot", "_tokenizer", "_options", "_next_number")
            return {name: getattr(self, name) for name in kept}

    def _write(self, file: Writer) -> Json:
        with self._lock:
            snapshot, next_number = self._current(), self._next_number
        texts, space = snapshot.collection.texts, snapshot.space(Context.of())
        if texts is not None:
            members.write_strings(file, "texts", texts)
        if space is not None:
            file.array("space.words", space.words)
            file.array("space.documents", space.documents)
        return {
            "counts": members.write_sparse(file, "counts", snapshot.counts.values),
            **members.write_axes(file, snapshot.counts.rows, snapshot.names),
            **self._settings(),
            "texts": texts is not None,
            "space": space is not None,
            "next_number": next_number,
        }

    def _read(self, file: Reader, fields: Json, tokenizer: Splitter | None) -> stored.Parts:
        values = members.read_sparse(file, "counts", fields["counts"], "csc")
        n_words, size = fields["counts"]["shape"]
        words = members.read_labels(file, "rows", fields["rows"], n_words)
        names = members.read_labels(file, "columns", fields["columns"], size)
        texts = members.read_strings(file, "texts", size) if fields["texts"] else None
        sides = {"space.words": n_words, "space.documents": size} if fields["space"] else {}
        space = [
            members.read_floats(file, name, [n, file.shape("space.words")[-1]])
            for name, n in sides.items()
        ]

        def snapshot() -> _Snapshot:
            table = Table(values(), words(), names())
            if not _labels.packed(table.rows) or table.values.dtype.kind == "f":
                raise ValueError("it holds no counts of words")
            counts = as_counts(_collection.of_table(table), SERIAL)
            collection = Collection(counts, texts() if texts else None)
            return _Snapshot(
                collection, self._options, Space(space[0](), space[1]()) if space else None
            )

        number = fields["next_number"]
        return {
            "_options": lambda: _checked(fields),
            "_snapshot": snapshot,
            "_tokenizer": lambda: restore(fields["tokenizer"], tokenizer),
            "_next_number": lambda: (
                None if number is None else checks.integer("next_number", number)
            ),
        }


def collection_of(index: Index) -> Collection:
    """Return the documents that an index holds now."""
    return index._current().collection


def _checked(options: Json) -> Json:
    return {
        "ranking": checks.choice("ranking", options["ranking"], rankings.NAMES),
        "k1": checks.real("k1", options["k1"], 0, 1e6),
        "b": checks.real("b", options["b"], 0, 1),
        "dim": checks.integer("dim", options["dim"], 1),
    }


def _searchable(corpus: Corpus, tokenizer: Splitter | None, store_text: bool) -> Corpus:
    if store_text:
        raise ValueError("a Corpus no longer has its texts; for store_text, pass the texts")
    if tokenizer is not None and corpus.tokenizer not in (None, resolve(tokenizer)):
        raise ValueError("this Corpus was read with another tokenizer; pass that one, or none")
    if not _labels.packed(corpus.vocabulary):
        raise ValueError("an Index needs words; give Corpus.from_ids a vocabulary")
    return corpus


def _count(corpus: Corpus, names: Iterable[Label] | None, context: Context) -> Matrix:
    """Return counts labelled with these names, as int32 unless a document is too long for that."""
    labels = labels_for(names, len(corpus), "names", "documents")
    dtype = np.int32 if np.diff(corpus.offsets).max(initial=0) < 2**31 else np.int64
    counts = term_document(corpus, dtype=dtype, n_jobs=context.threads, progress=context.progress)
    return _collection.of_table(Table(counts.values, counts.rows, labels))


def _with_own_words(texts: list[Any], tokenizer: Splitter | None) -> Corpus:
    """Read documents to add. Unlike in `Index.build`, there may be no documents or no words."""
    context = Context.of()
    if tokenizer is None:
        lists = _sources.token_lists(iter(texts), "this Index takes tokens, and got", "")
        (part,) = intern_tokens(lists, context)
    else:
        (part,) = read_texts(iter(texts), tokenizer, context)
    words = part.words.vocabulary()
    return assemble(*part.encode(words, context), words, None, None, False)
