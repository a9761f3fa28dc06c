"""Documents as token ids.

Text is first read into *parts*: runs of documents with provisional ids, each with a *tally* of its
distinct words and their counts. The vocabulary is chosen from the tallies, and the tokens then get
their final ids. `vsm.text.parts` describes these steps.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from vsm import _core
from vsm._native import intern
from vsm._support import labels, parallel, stored
from vsm._support import metadata as _metadata
from vsm._support.archive import Reader, Writer
from vsm._support.arrays import frozen, take_runs
from vsm._support.budget import Budget, Size
from vsm._support.labels import Labels, Vocabulary, labels_for
from vsm._support.metadata import Metadata
from vsm._support.parallel import Context, lazy
from vsm._support.types import Array, FilePath, Ids, Integers, Json, Label, Splitter
from vsm.text import reading
from vsm.text.files import Files
from vsm.text.parts import Choice, Part, ScratchParts, Tally, as_vocabulary, count_ids, inverse
from vsm.text.reading import Details, read_files, read_texts
from vsm.text.scanning import intern_tokens
from vsm.text.tokenizer import (
    Tokenizer,
    for_words,
    joined_words,
    keeping_signs,
    read_tokenizer,
    record_of,
    resolve,
    with_stem_table,
    write_stems,
)

# A vocabulary with counts was made from text. If that was tokenized differently, its first words
# show it, and checking all of them would slow down programs that read text in many small batches.
_WORDS_TO_CHECK = 1000

# Without a vocabulary, the largest id sets the number of words. This limit keeps one stray id from
# allocating gigabytes.
_MAX_UNNAMED_WORDS = 1 << 24


class Corpus(stored.Stored):
    """Documents as token ids, with their vocabulary. Make one with a ``from_`` method.

    Document ``d`` is ``ids[offsets[d]:offsets[d + 1]]``. A token whose word is outside the
    vocabulary keeps its place and has the id -1.

    Examples
    --------
    >>> corpus = Corpus.from_texts(["the cat sat", "the cat"], min_count=2)
    >>> corpus.vocabulary, corpus.ids.tolist(), corpus.offsets.tolist()
    (Vocabulary(['cat', 'the']), [1, 0, -1, 1, 0], [0, 3, 5])
    """

    _kind = "corpus"
    _ids: Ids
    _offsets: Integers
    _vocabulary: Vocabulary
    _names: Labels | None
    _metadata: Metadata
    _tokenizer: Splitter | None
    _pruned: bool  # whether `min_count` or `max_words` left words out of the vocabulary
    _selected = False  # whether its words may come from documents that `select` left out

    def __init__(self, *arguments: object, **options: object) -> None:
        raise TypeError("use Corpus.from_texts, .from_files, .from_tokens or .from_ids")

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str],
        *,
        names: Iterable[Label] | None = None,
        metadata: Any = None,
        tokenizer: Splitter | None = None,
        min_count: int = 1,
        max_words: int | None = None,
        vocabulary: Iterable[str] | None = None,
        memory: Size = None,
        scratch: FilePath | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> "Corpus":
        """Tokenize texts.

        Parameters
        ----------
        texts : iterable of str
            One string per document. It is read once.
        names : sequence of str or of int, optional
            A distinct name for each document.
        metadata : mapping or DataFrame, optional
            For each name, such as "year", one value for each document, in the order of the texts:
            strings, numbers, booleans or dates. None, NaN and NaT are missing values.
        tokenizer : Tokenizer or callable, optional
            A function from a text to its tokens; by default ``Tokenizer()``.
        min_count : int
            Leave out of the vocabulary the words seen fewer times than this.
        max_words : int, optional
            Keep only this many of the commonest words.
        vocabulary : Vocabulary or sequence of str, optional
            Use these words and ids. By default, words are ordered by descending count, and words
            with equal counts by code point.
        memory : str or int, optional
            The most memory that this call may use, such as "2GB". The ids are then kept in a
            memory-mapped scratch file. It never changes the result.
        scratch : path, optional
            The folder for scratch files; by default, the system's temporary one.
        n_jobs : int, optional
            The number of threads; by default, all cores. It never changes the result.
        progress : bool
            Show a progress bar on standard error.

        Examples
        --------
        >>> Corpus.from_texts(["to be, or not to be"])
        <Corpus: 1 document, 6 tokens, 4 words>
        """
        context = Context.of(n_jobs, progress, memory, scratch)
        choice = Choice.of(min_count, max_words, vocabulary)
        tokenizer = with_stem_table(resolve(tokenizer), context)
        metadata = _metadata.checked(metadata)
        parts = _read_documents(texts, tokenizer, context)
        check_vocabulary(choice.given, tokenizer, parts.shards)
        return _encode(parts, choice, names, metadata, tokenizer, context)

    @classmethod
    def from_files(
        cls,
        paths: FilePath | Iterable[FilePath],
        *,
        format: str | None = None,
        include: str | Iterable[str] | None = None,
        exclude: str | Iterable[str] | None = None,
        document: str | None = None,
        column: str | int | Sequence[str | int] | None = None,
        name_column: str | int | None = None,
        metadata: Any = None,
        header: bool = True,
        separator: str | None = None,
        quoted: bool = True,
        encoding: str = "utf-8",
        errors: str = "strict",
        names: Iterable[Label] | None = None,
        tokenizer: Splitter | None = None,
        min_count: int = 1,
        max_words: int | None = None,
        vocabulary: Iterable[str] | None = None,
        memory: Size = None,
        scratch: FilePath | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> "Corpus":
        """Read and tokenize plain text, tables, JSON, HTML, XML or CoNLL-U.

        Parameters
        ----------
        paths : path or sequence of paths
            Files, folders, or "-" for standard input. A folder is read in sorted order, with its
            subfolders and without hidden entries or .vsm files. Text may be compressed.
        format : {"text", "csv", "json", "conllu", "parquet", "xlsx", "html", "xml"}, optional
            How to read every file. By default, each file's suffix decides.
        include, exclude : str or sequence of str, optional
            Glob patterns for the files of a folder, such as "*.html" or "drafts".
        document : {"sentence", "line", "paragraph", "file"}, optional
            What one document is. With "line", a blank line is an empty document. With "paragraph",
            blank lines separate documents. With "file", documents are named by their paths.
            "sentence" needs the extra ``sentences``, and also cuts the texts of a table.
            The default is a line, a paragraph of text that is wrapped at a margin, and a whole
            HTML or XML file.
        column : str or sequence of str, optional
            The fields of a table that hold the text, in any letter case. Each row is a document.
            The default is "text", and "data.text" reaches into nested records.
            In CoNLL-U each sentence is a document, and these columns are joined by "_" to make
            each word's token, as with ``["lemma", "upos"]``. The default there is "form".
        name_column : str, optional
            The field that names the documents. Names stay strings.
        metadata : sequence of str, optional
            The fields to keep as `metadata`. A CSV column becomes numbers or booleans if all of its
            values are such, and an id like 007 stays text. For files without fields, pass a
            mapping or a DataFrame, as in `from_texts`.
        header : bool
            False if a CSV file has no header. Its columns are then given by number, from 1.
        separator : str, optional
            The separator of a CSV file. By default, it is the one among comma, semicolon, tab
            and | that the header contains.
        quoted : bool
            False if quotation marks in CSV are plain text.
        encoding, errors : str
            As in `open`.
        names, tokenizer, min_count, max_words, vocabulary, memory, scratch, n_jobs, progress
            As in `from_texts`.

        Examples
        --------
        >>> import pathlib
        >>> _ = pathlib.Path("plays.txt").write_text("Twelfth Night\\nHenry V\\n")
        >>> Corpus.from_files("plays.txt")
        <Corpus: 2 documents, 4 tokens, 4 words>
        """  # noqa: D301
        context = Context.of(n_jobs, progress, memory, scratch)
        choice = Choice.of(min_count, max_words, vocabulary)
        tokenizer = with_stem_table(resolve(tokenizer), context)
        has_values = isinstance(metadata, Mapping) or hasattr(metadata, "columns")
        given = _metadata.checked(metadata) if has_values else None
        files = Files(
            paths,
            format=format,
            include=include,
            exclude=exclude,
            document=document,
            column=column,
            name_column=name_column,
            metadata=None if has_values else metadata,
            header=header,
            separator=separator,
            quoted=quoted,
            encoding=encoding,
            errors=errors,
        )
        if names is not None and name_column is not None:
            raise ValueError("pass names or name_column, not both")
        details = Details(files)
        parts = _keep(read_files(files, keeping_signs(tokenizer, False), details, context), context)
        tokenizer = keeping_signs(tokenizer, files.has_words)
        files.check_not_empty(len(parts.offsets) - 1)
        check_vocabulary(choice.given, tokenizer, parts.shards)
        names = details.names() if names is None else names
        return _encode(parts, choice, names, given or details.metadata(), tokenizer, context)

    @classmethod
    def from_tokens(
        cls,
        token_lists: Iterable[Iterable[str]],
        *,
        names: Iterable[Label] | None = None,
        metadata: Any = None,
        min_count: int = 1,
        max_words: int | None = None,
        vocabulary: Iterable[str] | None = None,
        memory: Size = None,
        scratch: FilePath | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> "Corpus":
        """Take documents that are already split. Tokens are kept exactly as given.

        Parameters
        ----------
        token_lists : iterable of lists of str
            One list per document. It is read once.
        names, metadata, min_count, max_words, vocabulary, memory, scratch, n_jobs, progress
            As in `from_texts`.

        Examples
        --------
        >>> Corpus.from_tokens([["New York", "is", "big"]]).vocabulary
        Vocabulary(['New York', 'big', 'is'])
        """
        context = Context.of(n_jobs, progress, memory, scratch)
        choice = Choice.of(min_count, max_words, vocabulary)
        metadata = _metadata.checked(metadata)
        parts = _read_documents(token_lists, None, context)
        return _encode(parts, choice, names, metadata, None, context)

    @classmethod
    def from_ids(
        cls,
        ids: Any,
        offsets: Any = None,
        vocabulary: Iterable[Label] | None = None,
        *,
        pad: int | None = None,
        separator: int | None = None,
        names: Iterable[Label] | None = None,
        metadata: Any = None,
    ) -> "Corpus":
        """Take token ids from elsewhere. They are copied, and never renumbered.

        Parameters
        ----------
        ids : array of int, or a list of them
            One flat array, a 2-D array with a document in each row, or an array per document.
        offsets : array of int, optional
            Where each document of a flat array starts, followed by the length of the array.
        vocabulary : Vocabulary or sequence of str, optional
            The word of each id. By default, each id stands for itself.
        pad : int, optional
            An id to remove.
        separator : int, optional
            An id that ends a document, and is removed. If it equals `pad`, several in a row end
            only one document.
        names, metadata
            As in `from_texts`.

        Examples
        --------
        >>> Corpus.from_ids([[1, 2, 0], [2, 0, 0]], pad=0).offsets.tolist()
        [0, 2, 3]
        """
        given = as_vocabulary(vocabulary)
        flat, bounds = reading.id_arrays(
            ids, offsets, pad, separator, None if given is None else len(given)
        )
        if len(bounds) < 2:
            raise ValueError("there are no documents: ids is empty")
        if given is None:
            n_words = int(flat.max(initial=-1)) + 1
            if not 0 < n_words <= (limit := max(_MAX_UNNAMED_WORDS, len(flat))):
                raise ValueError(
                    f"with no vocabulary, the largest id must be from 0 to "
                    f"{limit - 1:,}, not {n_words - 1:,}"
                )
            given = Vocabulary(range(n_words))
        words = _recounted(given, flat, fixed=True)
        return assemble(flat, bounds, words, names, None, False, metadata)

    def encode(
        self,
        texts: Iterable[str],
        *,
        names: Iterable[Label] | None = None,
        metadata: Any = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> "Corpus":
        """Return new texts as a Corpus with this tokenizer and vocabulary.

        A Corpus that was made from tokens takes lists of tokens.

        Examples
        --------
        >>> Corpus.from_texts(["a b"]).encode(["B, c"]).ids.tolist()
        [1, -1]
        """
        context = Context.of(n_jobs, progress)
        tokenizer = None if self._tokenizer is None else resolve(self._tokenizer)
        new = encoded(texts, tokenizer, self._vocabulary, context, names, metadata)
        new._selected = self._selected
        return new

    def select(self, documents: Iterable[bool] | Iterable[Label]) -> "Corpus":
        """Return some of the documents, with their names and metadata.

        Every word keeps its id, and has its count in the selection. A file or a pickle of it, or
        of anything made from it, has a placeholder for each word that only other documents use.
        A vocabulary that was given, and not learned, is stored whole.

        Parameters
        ----------
        documents : sequence of bool, or of names
            True or False for each document, or the names of those to keep, in the order wanted.
            Documents without names are selected by position.

        Examples
        --------
        >>> corpus = Corpus.from_texts(["a b", "a a", "b"], metadata={"year": [1990, 2005, 2020]})
        >>> recent = corpus.select(corpus.metadata["year"] > 2000)
        >>> len(recent), recent.counts.tolist(), corpus.counts.tolist()
        (2, [2, 1], [3, 2])
        """
        places = _selected(documents, self._names or Labels(range(len(self))))
        ids, offsets = take_runs(self._ids, self._offsets, places)
        words = _recounted(self._vocabulary, ids, fixed=self._vocabulary.counts is None)
        names = self._names and self._names._take(places)
        metadata = _metadata.take(self._metadata, places)
        selection = assemble(ids, offsets, words, names, self._tokenizer, self._pruned, metadata)
        selection._selected = True
        return selection

    @property
    def vocabulary(self) -> Vocabulary:
        """The word of each id."""
        return self._vocabulary

    @property
    def ids(self) -> Ids:
        """All documents' token ids, end to end: read-only int32."""
        return self._ids.view()

    @property
    def offsets(self) -> Integers:
        """Where each document starts in `ids`, followed by ``len(ids)``: read-only int64."""
        return self._offsets.view()

    @property
    def names(self) -> Labels | None:
        """The documents' names, or None if they have none."""
        return self._names

    @property
    def metadata(self) -> Mapping[str, Array]:
        """A read-only mapping from each name to an array with one value for each document."""
        return self._metadata

    @property
    def counts(self) -> Integers:
        """How often each word occurs in this corpus, by id: read-only int64."""
        assert self._counted.counts is not None
        return self._counted.counts.view()

    @property
    def tokenizer(self) -> Splitter | None:
        """The tokenizer, or None if tokens or ids were given."""
        return self._tokenizer

    @lazy
    def _counted(self) -> Vocabulary:
        """The vocabulary, with the counts of this corpus's own tokens."""
        # The counts in a file are not trusted, because the kernels size their buffers by them.
        return labels.with_counts(self._vocabulary, count_ids(self._ids, len(self._vocabulary)))

    def _settings(self) -> Json:
        return {"tokenizer": record_of(storable_tokenizer(self)), "pruned": self._pruned}

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __repr__(self) -> str:
        sizes = {"document": len(self), "token": len(self._ids), "word": len(self._vocabulary)}
        parts = (f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in sizes.items())
        return f"<Corpus: {', '.join(parts)}>"

    def _write(self, file: Writer) -> Json:
        file.array("ids", self._ids)
        file.array("offsets", self._offsets)
        return {
            "vocabulary": stored.write_labels(file, "vocabulary", self._vocabulary),
            "names": stored.write_labels(file, "names", self._names),
            "metadata": stored.write_metadata(file, "metadata", self._metadata),
            "stems": write_stems(file, self._tokenizer, self._has_words),
            **self._settings(),
        }

    def _has_words(self, words: list[str]) -> Array:
        """Say of each word whether a saved file lists it in the vocabulary."""
        return labels.storable(self._vocabulary)._table.look_up(*intern.pack(words)) >= 0

    def _read(self, file: Reader, fields: Json, tokenizer: Splitter | None) -> None:
        words, names = fields["vocabulary"], fields["names"]
        vocabulary = as_vocabulary(stored.read_labels(file, "vocabulary", words, words["size"]))
        assert vocabulary is not None
        self._ids = file.array("ids", ["int32"], [None])
        self._offsets = file.array("offsets", ["int64"], [None])
        reading.check_offsets(self._offsets, len(self._ids))
        reading.check_ids(self._ids, self._offsets, len(vocabulary))
        self._vocabulary, self._pruned = vocabulary, bool(fields["pruned"])
        self._names = stored.read_labels(file, "names", names, len(self)) if names else None
        self._metadata = stored.read_metadata(file, "metadata", fields["metadata"], len(self))
        self._tokenizer = read_tokenizer(file, fields, tokenizer)


def check_vocabulary(
    vocabulary: Vocabulary | None,
    tokenizer: Splitter | None,
    shards: Callable[[], Iterable[Tally]] = tuple,
) -> None:
    """Refuse an entry that the tokenizer respells or splits, since it would never be counted.

    `shards` returns tallies that together have all the words of the text.
    Stop words, punctuation and placeholders such as <pad> or [CLS] are meant to have no count.
    """
    if vocabulary is None or type(tokenizer) is not Tokenizer or callable(tokenizer.stemmer):
        return
    is_from_text = vocabulary.counts is not None
    entries = list(vocabulary[:_WORDS_TO_CHECK] if is_from_text else vocabulary)
    possible = {*tokenizer._words("\n".join(entries)), *joined_words(tokenizer)}
    misread = {entry: tokenizer._words(entry) for entry in entries if entry not in possible}
    for entry, words in misread.items():
        # A stem need not be a word: it may end in an apostrophe, or not be normalised.
        may_be_stem = (
            tokenizer.stemmer and " " not in entry and ("'" in entry or not entry.isascii())
        )
        # A file that is already split into words may have given one such as "c++".
        may_be_word = is_from_text and tokenizer._rules.spell(entry) == entry
        if words and entry[0] not in "<[" and not may_be_stem and not may_be_word:
            raise _never_counted(entry, tokenizer)
    if tokenizer.stemmer is None or is_from_text:
        return

    # That stemming changes an entry proves nothing, because it changes many stems too. So an entry
    # is refused only if it does not occur, although its stem does and is not an entry.
    stems = tokenizer._stems(entry for entry in entries if entry in possible)
    changed = {word: stem for word, stem in stems.items() if stem not in stems}
    wanted, seen = Vocabulary(sorted({*changed, *changed.values()})), set()
    for shard in shards() if changed else ():
        found = (wanted._table.look_up(*shard.words) >= 0) & (shard.counts > 0)
        seen.update(intern.unpack(*shard.take(found.nonzero()[0]).words))
    for entry, stem in changed.items():
        if entry not in seen and stem in seen:
            raise _never_counted(entry, tokenizer)


def _never_counted(entry: str, tokenizer: Tokenizer) -> ValueError:
    return ValueError(
        f"the vocabulary has {entry!r:.80}, which would never be counted, because the tokenizer "
        f"reads it as {tokenizer(entry)!r:.200}; list the tokens, or change the tokenizer"
    )


def encoded(
    texts: Iterable[str],
    tokenizer: Splitter | None,
    words: Iterable[str],
    context: Context,
    names: Iterable[Label] | None = None,
    metadata: Any = None,
) -> Corpus:
    """Read texts with the words of an existing object, which `check_vocabulary` need not see."""
    choice, metadata = Choice.of(1, None, words), _metadata.checked(metadata)
    parts = _read_documents(texts, tokenizer, context)
    return _encode(parts, choice, names, metadata, tokenizer, context)


def storable_tokenizer(corpus: Corpus) -> Splitter | None:
    """Return the tokenizer without the phrases that only omitted documents may have given it."""
    if not corpus._selected or not getattr(corpus._tokenizer, "phrases", None):
        return corpus._tokenizer
    return for_words(corpus._tokenizer, labels.storable(corpus._vocabulary))


def groups_of(corpus: Corpus, by: Any) -> tuple[Ids, Labels]:
    """Return each document's group and the groups' labels, for a metadata name or a key each."""
    return _metadata.groups(by, corpus._metadata, corpus._names)


def without_rare_words(corpus: Corpus, min_count: int, budget: Budget) -> Corpus:
    """Return a corpus whose vocabulary has only the words seen at least `min_count` times."""
    words = corpus._counted
    assert words.counts is not None
    kept = labels.frequent(words.counts, min_count)
    if len(kept) == len(words):
        return corpus
    ids, new_ids = budget.growing(np.int32, len(corpus._ids)), inverse(kept, len(words))
    for span in parallel.spans(len(corpus._ids)):
        part = corpus._ids[span].copy()
        _core.renumber(part, new_ids)
        ids.append(part)
    tokens, words = (ids.finish(), corpus._offsets), words._take(kept)
    smaller = assemble(*tokens, words, corpus._names, corpus._tokenizer, True, corpus._metadata)
    smaller._selected = corpus._selected
    return smaller


def _read_documents(
    source: Iterable[Any], tokenizer: Splitter | None, context: Context
) -> Part | ScratchParts:
    """Read texts or, if there is no tokenizer, lists of tokens."""
    name = "token_lists" if tokenizer is None else "texts"
    documents = reading.iterate(source, name, "[text]" if tokenizer else "[['a', 'b'], ['c']]")
    documents = reporting(documents, context)
    if tokenizer is None:
        advice = "; pass a list for each document, or use Corpus.from_texts"
        lists = reading.token_lists(documents, "token_lists has", advice)
        parts = _keep(intern_tokens(lists, context), context)
    else:
        parts = _keep(read_texts(documents, tokenizer, context), context)
    if len(parts.offsets) == 1:
        hint = ", or is a generator that was already read" * isinstance(source, Iterator)
        raise ValueError(f"there are no documents: {name} is empty{hint}")
    return parts


def _keep(parts: Iterator[Part], context: Context) -> Part | ScratchParts:
    """Read to the end. Keep the one part in memory or, under a budget, all parts on disk."""
    return ScratchParts(parts, context) if context.budget.limited else next(parts)


def _encode(
    parts: Part | ScratchParts,
    choice: Choice,
    names: Iterable[Label] | None,
    metadata: Any,
    tokenizer: Splitter | None,
    context: Context,
) -> Corpus:
    """Choose the vocabulary unless it was given, and give the tokens their final ids."""
    if choice.given is not None:
        ids, offsets = parts.encode(choice.given, context)
        words, pruned = _recounted(choice.given, ids, fixed=True), False
    else:
        words, pruned = choice.vocabulary(map(choice.shortlist, parts.shards()), context.budget)
        ids, offsets = parts.encode(words, context)
    return assemble(ids, offsets, words, names, tokenizer, pruned, metadata)


def _recounted(words: Vocabulary, ids: Ids, fixed: bool) -> Vocabulary:
    """Return the words with their counts in these tokens, and withhold those that do not occur.

    A withheld word is left out of files and pickles. `fixed` says that the user chose the words.
    """
    counts = count_ids(ids, len(words))
    return labels.withholding(labels.with_counts(words, counts, fixed), counts == 0)


def assemble(
    ids: Ids,
    offsets: Integers,
    vocabulary: Vocabulary,
    names: Iterable[Label] | None,
    tokenizer: Splitter | None,
    pruned: bool,
    metadata: Any = None,
) -> Corpus:
    """Make a Corpus of arrays that are known to be valid, without copying them.

    The vocabulary's counts must be those of these ids.
    """
    corpus = Corpus.__new__(Corpus)
    corpus._ids, corpus._offsets, corpus._vocabulary = frozen(ids), frozen(offsets), vocabulary
    corpus._names = None if names is None else labels_for(names, len(corpus), "names", "documents")
    corpus._metadata = _metadata.checked(metadata, len(corpus))
    corpus._tokenizer, corpus._pruned, corpus._counted = tokenizer, pruned, vocabulary
    return corpus


def _selected(documents: Any, names: Labels) -> Ids:
    """Return the positions of the documents that a mask or a list of names selects."""
    if isinstance(documents, str | bytes) or not isinstance(documents, Iterable):
        raise TypeError(
            "documents must be a list of names, or True or False for each document, "
            f"not {type(documents).__name__}"
        )
    if not isinstance(documents, Set):
        documents = _metadata.as_column(documents, "documents")
        if len(absent := np.flatnonzero(_metadata.missing(documents))):
            raise ValueError(f"documents has a missing value at position {absent[0]}")
    if isinstance(documents, Set) or documents.dtype != bool:
        places = labels.locate(names, documents, "documents")
    elif len(documents) == len(names):
        places = np.flatnonzero(documents)
    else:
        raise ValueError(f"the mask has {len(documents):,} values for {len(names):,} documents")
    if not len(places):
        raise ValueError("the selection is empty: no document is selected")
    return places.astype(np.int32)


def reporting(documents: Iterator[Any], context: Context) -> Iterator[Any]:
    """Return the documents, counted on a progress bar if one was asked for."""

    def counted() -> Iterator[Any]:
        with context.bar("reading", unit=" texts") as advance:
            for document in documents:
                yield document
                advance(1)

    return counted() if context.progress else documents
