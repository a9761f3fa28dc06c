"""Document search, in an index that can be changed, filtered, saved and opened at once."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from vsm._support import archive, checks, stored
from vsm._support import metadata as _metadata
from vsm._support.archive import Reader, Writer
from vsm._support.budget import UNLIMITED, Budget, Size
from vsm._support.labels import Labels, UnknownLabel, labels_for
from vsm._support.parallel import SERIAL, Context, ProcessLock
from vsm._support.types import Array, FilePath, Integers, Json, Label, Splitter
from vsm.search import building, duplicates, fields, filters, latent, saved
from vsm.search.best import PART_OF_NAME, Best, Typed
from vsm.search.documents import Documents, Hits
from vsm.search.latent import Fit, Hybrid, Latent, Lsa
from vsm.search.lexical import Bm25, Query, TfIdf
from vsm.search.snippets import Snippet, best_passage
from vsm.text import languages, reading
from vsm.text.corpus import Corpus, storable_tokenizer
from vsm.text.files import Files
from vsm.text.fragments import parts_of_names
from vsm.text.tokenizer import (
    Tokenizer,
    keeping_signs,
    read_tokenizer,
    record_of,
    resolve,
    same_options,
    with_stem_table,
    write_stems,
)

LATENT: dict[str, type[Latent]] = {"lsa": Lsa, "hybrid": Hybrid, "best": Best}
RANKINGS = ("bm25", "tfidf", *LATENT)


# The signs that other search engines take for operators, where a tokenizer would just drop them.
_OPERATOR = re.compile(
    r"""
      (?<![^\s(]) (?<!und\s) (?<!oder\s) [-+!] (?=["(]?[^\W\d])  # -jam, but not German "und -ende"
    | (?<=[^\W\d]{2}) \* | (?<!\S) \* (?=[^\W\d])                # terror*, *ism
    | (?<=[a-z]) [*?] (?=[a-z])                                  # wom?n
    | (?<=[a-z]{2}) (?: ~ (?![^\W\d]) | \^ (?=\d) )              # roam~, plum^2
    | (?<!\S) (?:AND|OR|NOT) (?=\s)
    | ^ " (?=[^"]+\s[^"]+"$)                                     # "plum jam"
    """,
    re.VERBOSE,
)
_SENTENCE_ENDS = tuple(".?!。？！")
_MAX_KEYWORDS = 10  # a query with more words is a passage of text


class Snapshot(NamedTuple):
    """The whole state of an Index at one moment. A change makes a new snapshot."""

    documents: Documents
    ranking: Bm25 | TfIdf | Latent
    next_number: int | None  # the name for the next document that is added without one

    @classmethod
    def of(
        cls, documents: Documents, options: Json, next_number: int | None, fit: Fit | None = None
    ) -> "Snapshot":
        """Make a snapshot. A ranking that needs an SVD and is given none computes it on demand."""
        options = options | {"k1": options["k1"] * fields.scale(options.get("weights", {}))}
        if options["ranking"] in LATENT and len(documents) and (fit or documents.mean_length):
            return cls(documents, LATENT[options["ranking"]](documents, fit, options), next_number)
        if options["ranking"] == "tfidf":
            return cls(documents, TfIdf(documents), next_number)
        # This also serves documents without a word to compute an SVD from, which are never hits.
        return cls(documents, Bm25(documents, options["k1"], options["b"]), next_number)

    def search(
        self, queries: Sequence[Query], k: int, where: Any, context: Context | None = None
    ) -> list[Hits]:
        """Return each query's hits.

        A single query comes without a context, because only an SVD would use threads for it.
        """
        context = context or (Context.of() if isinstance(self.ranking, Latent) else SERIAL)
        k = min(checks.integer("k", k, 0), len(self.documents))
        mask = filters.allowed(self.documents, where)
        if not k or not queries:
            return [[] for _ in queries]
        return self.ranking.search(queries, k, mask, context)


class Index(stored.Stored):
    """Documents that can be searched and changed, from any number of threads. See `build`.

    Examples
    --------
    >>> index = Index.build(["a battle of wits", "a game of chess"], names=["wits", "chess"])
    >>> [name for name, score in index.search("Battle")]
    ['wits']
    """

    _kind = "index"
    # A search reads this attribute once and takes no lock. A change builds a new snapshot beside
    # it and then assigns that, so it happens completely or not at all.
    _snapshot: Snapshot
    _tokenizer: Splitter | None
    _has_bigrams = False  # whether scripts without spaces are searched by pairs of characters
    _options: Json
    _writing: ProcessLock
    _budget: Budget  # names the folder for merging segments that are on disk
    _file_versions: dict[str, object]  # of each file when this object last loaded or saved it

    def __init__(self, *arguments: object, **options: object) -> None:
        raise TypeError("use Index.build(texts)")

    def __new__(cls, *arguments: object, **options: object) -> "Index":  # noqa: D102
        self = super().__new__(cls)
        self._writing, self._budget, self._file_versions = ProcessLock(), UNLIMITED, {}
        return self

    @classmethod
    def build(
        cls,
        source: Iterable[str] | Mapping[str, Iterable[str | None]] | Corpus,
        *,
        names: Iterable[Label] | None = None,
        metadata: Any = None,
        language: str | None = None,
        tokenizer: Splitter | None = None,
        weights: Mapping[str, float] | None = None,
        ranking: str = "bm25",
        store_text: bool = False,
        k1: float = 1.5,
        b: float = 0.75,
        dim: int = 100,
        memory: Size = None,
        scratch: FilePath | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> "Index":
        """Count the words of some documents, and prepare them for searching.

        Parameters
        ----------
        source : iterable of str, mapping, DataFrame or Corpus
            The documents, or their fields, as in ``{"title": titles, "text": texts}``, where a
            value may be missing. With an empty list, the index starts empty.
        names : sequence of str or of int, optional
            Distinct names; by default those of a Corpus, or the numbers from 0.
        metadata : mapping or DataFrame, optional
            Columns with one value for each document, on which `where` filters a search; by default
            those of a Corpus.
        language : str, optional
            A Snowball language, such as "english" or "german". It chooses word rules, stop words
            and a stemmer, in place of `tokenizer`.
        tokenizer : Tokenizer or callable, optional
            It splits both documents and queries. A Corpus that was made from texts has its own.
        weights : mapping, optional
            Weights of fields, as in ``{"title": 3}``, up to 1,000 and with up to two decimals.
            Other fields weigh 1. A word's count is Σ weight × its count in the field, and a
            document's length is Σ weight × the field's length (BM25F: Robertson, Zaragoza and
            Taylor, 2004).
        ranking : {"bm25", "tfidf", "lsa", "hybrid", "best"}
            "bm25" sums the query words' `vsm.bm25` weights. "tfidf" is the cosine of textbook
            `vsm.tfidf` weights. "lsa" is the cosine of "ltc" weights after an SVD. "hybrid" is
            0.7 × that cosine + 0.3 × the BM25 score divided by the query's best BM25 score.
            "best" finds the most relevant documents, and forgives misspellings. It takes BM25's
            best 100 for the words and their other spellings, and rescores them with an SVD and
            the places of the words. For that, it keeps the order of each document's words.
        store_text : bool
            Keep the texts, for `text` and `snippet`. Each field starts a new line.
        k1, b : float
            As in `vsm.bm25`.
        dim : int
            The number of components of the SVD. "best" takes twice as many, with weights that
            fall from 1 to 0, but at most one for every five documents.
        memory : str or int, optional
            The most memory that this call may use, such as "2GB", apart from the names and the
            metadata. The index is then kept in memory-mapped scratch files. It never changes the
            result, and is for "bm25" and "tfidf" only.
        scratch : path, optional
            The folder for scratch files; by default, the system's temporary one.
        n_jobs : int, optional
            The number of threads; by default, all cores. It never changes the result.
        progress : bool
            Show progress bars on standard error.

        Examples
        --------
        >>> Index.build(["cherry pie", "plum pie"], ranking="tfidf").search("cherry")
        [(0, 1.0)]
        """
        self, context = cls.__new__(cls), Context.of(n_jobs, progress, memory, scratch)
        field_names = fields.names_in(source)
        if isinstance(source, list) and not source and isinstance(weights, Mapping):
            field_names = [*weights, "text"]
        weights = fields.checked_weights(weights, field_names)
        options = {"ranking": ranking, "k1": k1, "b": b, "dim": dim, "weights": weights}
        self._options = _checked(options)
        tokenizer = _chosen_tokenizer(language, tokenizer)
        self._budget, store_text = context.budget, checks.flag("store_text", store_text)
        if context.budget.limited and ranking in LATENT:
            raise ValueError(
                f"ranking={ranking!r} keeps an SVD in memory, so it takes no memory=; "
                "use 'bm25' or 'tfidf'"
            )
        if isinstance(source, Corpus):
            _check_searchable(source, tokenizer, store_text)
            names = source.names if names is None else names
            metadata = source.metadata if metadata is None else metadata
            self._tokenizer = storable_tokenizer(source) or tokenizer
        else:
            self._tokenizer = with_stem_table(resolve(tokenizer), context)
        self._has_bigrams = type(self._tokenizer) is Tokenizer
        kept = building.Kept(self._has_bigrams, store_text, ranking == "best")
        metadata = _metadata.checked(metadata)
        if isinstance(source, Corpus):
            batches = building.from_corpus(source, kept, context)
        else:
            batches = building.from_texts(source, weights, self._tokenizer, kept, context)
            if not batches and isinstance(source, Iterator):
                raise ValueError(
                    "there are no documents: texts is empty, or is a generator that was already "
                    "read; for an empty Index, pass []"
                )
        size = building.n_documents(batches)
        labels = labels_for(names, size, "names", "documents")
        segments = building.segments(batches, labels, _metadata.checked(metadata, size))
        if size:
            documents = Documents.of(segments, store_text).compacted(context.budget)
        else:
            documents = Documents.empty(metadata, store_text)
        next_number = size if labels._is_positional or not size else None
        self._snapshot = Snapshot.of(documents, self._options, next_number)
        if not context.budget.limited:
            self._snapshot.ranking.prepare(context)
        return self

    @classmethod
    def from_files(cls, paths: FilePath | Iterable[FilePath], **options: Any) -> "Index":
        """Index files or folders, and keep their texts, as the command ``vsm index`` does.

        Several columns of a table are fields. A file of HTML or XML has the fields "title", which
        weighs 10 by default, and "text". A document without a name is named by its file and line.

        Parameters
        ----------
        paths : path, or iterable of paths
            Files and folders.
        **options
            Those of `Corpus.from_files` that say how to read, such as `include`, `column` and
            `metadata`, and those of `build`, such as `language`, `weights` and `ranking`.

        Examples
        --------
        >>> with open("pie.html", "w") as file:
        ...     print("<title>Cherry pie</title><p>Bake for an hour.", file=file)
        >>> Index.from_files("pie.html", language="english").snippet("baking", "pie.html")
        <Snippet: Cherry pie *Bake* for an hour.>
        """
        how_to_read = signature(Files).parameters.keys() & options.keys()
        files = Files(paths, **{name: options.pop(name) for name in how_to_read})
        tokenizer = _chosen_tokenizer(options.pop("language", None), options.get("tokenizer"))
        options["tokenizer"] = keeping_signs(resolve(tokenizer), files.has_words)
        options.setdefault("store_text", True)
        if files.has_titles:
            options["weights"] = {"title": fields.TITLE_WEIGHT, **(options.get("weights") or {})}
        progress, memory = options.get("progress", False), options.get("memory")
        with fields.of_files(
            files, Context.of(1, progress, memory, options.get("scratch"))
        ) as read:
            return cls.build(**(read | options))

    @property
    def names(self) -> Labels:
        """The documents' names, in the order they were added."""
        return self._snapshot.documents.names

    @property
    def metadata(self) -> Mapping[str, Array]:
        """The documents' metadata: for each column, a read-only array in the order of `names`."""
        return self._snapshot.documents.metadata

    @property
    def tokenizer(self) -> Splitter | None:
        """The tokenizer, or None if queries are lists of tokens."""
        return self._tokenizer

    @property
    def ranking(self) -> str:
        """The name of the ranking."""
        return str(self._options["ranking"])

    @property
    def weights(self) -> dict[str, float]:
        """The weight of each field. An index that was built without fields has none."""
        return dict(self._options.get("weights", {}))

    def _settings(self) -> Json:
        return {**self._options, "tokenizer": record_of(self._tokenizer)}

    def text(self, name: Label) -> str:
        """Return a document's text, if the index was built with ``store_text=True``.

        Examples
        --------
        >>> Index.build(["Cherry pie"], store_text=True).text(0)
        'Cherry pie'
        """
        documents = self._snapshot.documents
        i, document = documents.locate(documents.index(name))
        if not documents.has_texts:
            raise ValueError("this Index holds no texts; build it with store_text=True")
        return documents.parts[i].segment.text(document)

    def snippet(self, query: str | list[str], name: Label) -> Snippet:
        """Return about 100 characters of a stored text, where it has most of a query's words.

        The result is a str with the places of the words that match, in whatever form they have.
        Each run of white space becomes one space, and … stands for the rest of the text.

        Examples
        --------
        >>> index = Index.build(["Bake the cherries"], language="english", store_text=True)
        >>> index.snippet("cherry", 0)
        <Snippet: Bake the *cherries*>
        """
        text, terms = self.text(name), self._query(query)
        if isinstance(ranking := self._snapshot.ranking, Best):
            terms = ranking.spellings(terms)
        assert self._tokenizer is not None  # an index of tokens has no texts
        return best_passage(text, terms, self._tokenizer, self._has_bigrams)

    def _query(self, query: str | list[str]) -> Query:
        """Return the count of each of a query's tokens."""
        if isinstance(query, list):
            tokens = query
        elif self._tokenizer is None:
            raise TypeError("this Index was made from tokens, so a query must be a list of tokens")
        elif type(self._tokenizer) is Tokenizer and type(query) is str:
            tokens = self._tokenizer(query)
        else:  # these checks would take longer than the tokenizer above
            texts = iter([checks.instance("query", query, str)])
            tokens = next(reading.split(texts, self._tokenizer))
        if isinstance(query, str):
            _check_no_operator(query, tokens)
        tokens = building.query_terms(tokens) if self._has_bigrams else tokens
        counts: dict[str, float] = dict.fromkeys(tokens, 1)
        counts = counts if len(counts) == len(tokens) else dict(Counter(tokens))
        if self.ranking != "best" or isinstance(query, list):
            return counts
        if parts := parts_of_names(query):
            assert self._tokenizer is not None
            split = self._query(next(reading.split(iter([" ".join(parts)]), self._tokenizer)))
            counts = dict.fromkeys(split, PART_OF_NAME) | counts
        tokenizer = self._tokenizer
        return Typed(counts, query, tokenizer) if type(tokenizer) is Tokenizer else counts

    def search(self, query: str | list[str], k: int = 10, *, where: Any = None) -> Hits:
        """Return the `k` best documents as (name, score). In a tie, the earlier comes first.

        Only documents that score above 0 are returned. A filter changes no score.

        Parameters
        ----------
        query : str, or a list of tokens
            Words that no document has are ignored, except that "best" takes them for the words
            that are spelled most like them. There are no operators, so a query such as
            ``plum -jam`` or ``terror*`` raises a ValueError.
        k : int
            The most documents to return.
        where : mapping, or a set of names, optional
            The documents that may be hits. A mapping has a condition for some columns of the
            metadata, all of which must hold: a value, a list of values, or a slice, which includes
            its start and not its stop. The value None stands for a missing one.
            Text is read as the type of what it is compared with, and a date is a whole day.

        Examples
        --------
        >>> index = Index.build(["cherry pie", "plum pie"], metadata={"year": [1999, 2004]})
        >>> index.search("pie", where={"year": slice(2000, 2010)})[0][0]
        1
        """
        return self._snapshot.search([self._query(query)], k, where)[0]

    def search_many(
        self,
        queries: Iterable[str | list[str]],
        k: int = 10,
        *,
        where: Any = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> list[Hits]:
        """Return the result of `search` for each query. The queries are divided among threads.

        Examples
        --------
        >>> index = Index.build(["cherry pie", "plum pie"])
        >>> [len(hits) for hits in index.search_many(["pie", "x"])]
        [2, 0]
        """
        counted = list(map(self._query, reading.iterate(queries, "queries", "[query]")))
        return self._snapshot.search(counted, k, where, Context.of(n_jobs, progress))

    def similar(self, name: Label, k: int = 10, *, where: Any = None) -> Hits:
        """Search with a document's own words, and leave that document out.

        Examples
        --------
        >>> Index.build(["cherry pie", "big data", "plum pie"]).similar(0)[0][0]
        2
        """
        snapshot = self._snapshot
        i, document = snapshot.documents.locate(snapshot.documents.index(name))
        query = snapshot.documents.parts[i].segment.words_of(document)
        (hits,) = snapshot.search([query], checks.integer("k", k, 0) + 1, where)
        return [hit for hit in hits if hit[0] != name][:k]

    def explain(self, query: str | list[str], name: Label) -> list[tuple[str, float]]:
        """Return the query's words with their shares of a document's score, largest first.

        The shares add up to the score. Under the rankings with an SVD, a word has a share even if
        the document lacks it, and a share may be negative.

        Examples
        --------
        >>> Index.build(["cherry pie", "plum pie"], ranking="tfidf").explain("cherry pie", 0)
        [('cherry', 1.0)]
        """
        snapshot = self._snapshot
        shares = snapshot.ranking.shares(self._query(query), snapshot.documents.index(name))
        return sorted((item for item in shares.items() if item[1]), key=lambda item: -item[1])

    def duplicates(
        self, threshold: float = 0.9, *, n_jobs: int | None = None, progress: bool = False
    ) -> list[tuple[Label, Label, float]]:
        """Return every pair whose tf-idf cosine is at least `threshold`, the closest first.

        Each pair comes once, as (earlier name, later name, cosine), whatever the ranking.
        The idf is log10(max(N, 100) / df), so that the words which a few documents share still
        count. Documents with the same counts have a cosine of 1. Empty ones are never a pair.

        Examples
        --------
        >>> Index.build(["Cherry pie", "big data", "cherry pie!"]).duplicates()
        [(0, 2, 1.0)]
        """
        threshold = checks.positive("threshold", threshold, 1)
        documents, context = self._snapshot.documents, Context.of(n_jobs, progress)
        earlier, later, cosines = duplicates.duplicates(documents, threshold, context)
        names = documents.names_at(earlier), documents.names_at(later)
        return list(zip(*names, cosines.tolist(), strict=True))

    def add(
        self,
        texts: Iterable[str] | Mapping[str, Iterable[str | None]],
        names: Iterable[Label] | None = None,
        *,
        metadata: Any = None,
        replace: bool = False,
        refit: bool = True,
    ) -> None:
        """Add documents. Later searches give the same results as an index built from scratch.

        Other threads see all of the change or none, and a call that fails changes nothing. If the
        index was built from a pruned Corpus, the pruned words stay missing from its documents.

        Parameters
        ----------
        texts : iterable of str, mapping or DataFrame
            The documents, or some of the index's fields. Plain texts are the field "text". An
            index that has no tokenizer takes lists of tokens.
        names : sequence of str or of int, optional
            They may be left out only if the index has no names. The documents are then numbered.
        metadata : mapping or DataFrame, optional
            As in `build`. A column that only some documents have is missing for the others.
        replace : bool
            Remove the documents that already have these names. The new ones come last in `names`,
            and keep the old ones' values in the columns that `metadata` does not have.
        refit : bool
            For the rankings that have an SVD: whether the next search computes a new one. If not,
            the documents are folded into the present one. That is far quicker, but the results
            differ from those of a new index until `refit` is called.

        Examples
        --------
        >>> index = Index.build(["cherry pie"], names=["pie"])
        >>> index.add(["plum pie", "plum jam"], ["pie", "jam"], replace=True)
        >>> index.search("cherry"), len(index)
        ([], 2)
        """
        replace, refit = checks.flag("replace", replace), checks.flag("refit", refit)
        if replace and names is None:
            raise ValueError("replace=True needs the names of the documents to replace")
        metadata, has_texts = _metadata.checked(metadata), self._snapshot.documents.has_texts
        kept = building.Kept(self._has_bigrams, has_texts, self.ranking == "best")
        batches = building.from_texts(texts, self.weights, self._tokenizer, kept, Context.of())
        size = building.n_documents(batches)
        metadata = _metadata.checked(metadata, size)
        given = None if names is None else labels_for(names, size, "names", "documents")
        with self._writing.get():
            documents, _, next_number = self._snapshot
            labels, next_number = _named(given, size, next_number)
            documents.check_kind(labels)
            metadata = filters.conformed(metadata, documents.columns)
            positions = np.zeros(0, np.int64) if given is None else documents.find(labels)
            (known,) = (positions >= 0).nonzero()
            if len(known) and not replace:
                raise ValueError(
                    f"there already is a document named {labels[known[0]]!r}; "
                    "to update it, pass replace=True"
                )
            if len(known):
                former = documents.metadata_at(positions)
                metadata = _metadata.Metadata({**former, **metadata}, size)
            added = Documents.of(building.segments(batches, labels, metadata), has_texts)
            self._change(np.sort(positions[known]), added, next_number, refit)

    def remove(self, names: Iterable[Label], *, refit: bool = True) -> None:
        """Remove documents by name.

        The other documents keep their names. An unknown name raises a KeyError, and nothing is
        removed. `refit` is as in `add`.

        Examples
        --------
        >>> index = Index.build(["cherry pie", "plum pie"])
        >>> index.remove([0])
        >>> index.names
        Labels([1])
        """
        unwanted, refit = Labels(names, "names"), checks.flag("refit", refit)
        with self._writing.get():
            documents, _, next_number = self._snapshot
            positions = documents.find(unwanted)
            if positions.min(initial=0) < 0:
                raise UnknownLabel(unwanted[positions.argmin()], documents.names)
            self._change(np.sort(positions), Documents([], documents.has_texts), next_number, refit)

    def _change(self, removed: Integers, added: Documents, number: int | None, refit: bool) -> None:
        """Remove the documents at sorted positions and add others, while the lock is held."""
        if len(removed) or len(added):
            documents, ranking, _ = self._snapshot
            documents, fit = documents.changed(removed, added, self._budget), None
            if not refit and isinstance(ranking, Latent) and len(documents):
                fit = ranking.folded(removed, added)
            self._snapshot = Snapshot.of(documents, self._options, number, fit)

    def refit(self, *, n_jobs: int | None = None, progress: bool = False) -> None:
        """Compute a new SVD now, so that the results equal those of an index built from scratch.

        Other threads go on searching with the old one meanwhile. "bm25" and "tfidf" have no SVD
        and are always up to date, so for them this does nothing.

        Examples
        --------
        >>> index = Index.build(["cherry pie", "big data"], ranking="lsa")
        >>> index.add(["plum jam"])
        >>> index.refit()
        >>> index.search("plum")[0][0]
        2
        """
        context = Context.of(n_jobs, progress)
        if self.ranking in LATENT:
            with self._writing.get():
                documents, _, next_number = self._snapshot
                snapshot = Snapshot.of(documents, self._options, next_number)
                snapshot.ranking.prepare(context)
                self._snapshot = snapshot

    def save(self, path: FilePath) -> None:
        """Write this index to one file, which `vsm.load` reads.

        If this object has loaded or saved that file before, and another writer has changed it
        since, this raises a ValueError, because the other change would be lost.

        Examples
        --------
        >>> Index.build(["cherry pie", "plum jam"]).save("index.vsm")
        >>> vsm.load("index.vsm")
        <Index: 2 documents, bm25>
        """
        target = os.path.realpath(path)
        with archive.locked(target):
            seen = self._file_versions.get(target)
            if seen and os.path.exists(target) and archive.file_version(target) != seen:
                raise ValueError(
                    f"another program has changed {os.fspath(path)} since this Index was loaded "
                    "or saved; load it again and repeat the change, or save to another file"
                )
            super().save(path)
            self._file_versions[target] = archive.file_version(target)

    def __len__(self) -> int:
        return len(self._snapshot.documents)

    def __contains__(self, name: Label) -> bool:
        return self._snapshot.documents.position(name) >= 0

    def __repr__(self) -> str:
        return f"<Index: {len(self):,} documents, {self.ranking}>"

    def _write(self, file: Writer) -> Json:
        documents, ranking, next_number = self._snapshot
        space = ranking.stored_space() if isinstance(ranking, Latent) else None
        return {
            **saved.write_documents(file, documents, self._budget),
            **self._settings(),
            "space": None if space is None else latent.write_space(file, space),
            "next_number": next_number,
            "bigrams": self._has_bigrams,
            "stems": write_stems(file, self._tokenizer, lambda s: documents.frequencies(s) > 0),
        }

    def _read(self, file: Reader, fields: Json, tokenizer: Splitter | None) -> None:
        if is_file := file.file_version is not None:  # and not a pickle
            self._file_versions[os.path.realpath(file.path)] = file.file_version
        self._has_bigrams = checks.flag("bigrams", fields["bigrams"])
        options, number = _checked(fields), fields["next_number"]
        number = None if number is None else checks.integer("next_number", number)
        documents = saved.read_documents(file, fields)
        fit = latent.read_space(file, fields, len(documents)) if fields["space"] else None
        self._options, self._snapshot = options, Snapshot.of(documents, options, number, fit)
        self._tokenizer = read_tokenizer(file, fields, tokenizer)
        if is_file and not file.mapped and options["ranking"] not in LATENT:
            self._snapshot.ranking.prepare(Context.of())


def _check_no_operator(query: str, tokens: list[str]) -> None:
    """Refuse keywords with an operator, since ignoring it would answer another question."""
    if query.rstrip().endswith(_SENTENCE_ENDS) or len(query.split()) > _MAX_KEYWORDS:
        return
    for sign in _OPERATOR.findall(query):
        is_operator = not query.isupper() if sign.isalpha() else sign not in "".join(tokens)
        if is_operator:
            raise ValueError(
                f"a search has no operators, so it cannot obey the {sign} in {query!r}; "
                "leave that out (in Python, index.tokenizer(query) gives the words alone)"
            )


def _named(given: Labels | None, size: int, next_number: int | None) -> tuple[Labels, int | None]:
    """Return the names of new documents, and the number that will be free after them."""
    if given is None:
        if next_number is None:
            raise ValueError("the documents of this Index have names, so new ones need names too")
        return Labels(range(next_number, next_number + size)), next_number + size
    if next_number is None or given._packed:
        return given, None
    return given, max(next_number, max(given, default=-1) + 1)


def _chosen_tokenizer(language: str | None, tokenizer: Splitter | None) -> Splitter | None:
    if language is not None and tokenizer is not None:
        raise ValueError("language chooses a tokenizer, so pass language or tokenizer, not both")
    return tokenizer if language is None else Tokenizer(**languages.tokenizer_options(language))


def _checked(options: Json) -> Json:
    weights = options.get("weights", {})
    return {
        "ranking": checks.choice("ranking", options["ranking"], RANKINGS),
        "k1": checks.real("k1", options["k1"], 0, 1e6),
        "b": checks.real("b", options["b"], 0, 1),
        "dim": checks.integer("dim", options["dim"], 1),
    } | ({"weights": fields.checked_weights(weights, list(weights))} if weights else {})


def _check_searchable(corpus: Corpus, tokenizer: Splitter | None, store_text: bool) -> None:
    if store_text:
        raise ValueError("a Corpus no longer has its texts; for store_text, pass the texts")
    are_both_given = tokenizer is not None and corpus.tokenizer is not None
    if are_both_given and not same_options(corpus.tokenizer, resolve(tokenizer)):
        raise ValueError(
            "this Corpus was read with another tokenizer; pass that one or none, and no language"
        )
    if not corpus.vocabulary._packed:
        raise ValueError("an Index needs words; give Corpus.from_ids a vocabulary")
