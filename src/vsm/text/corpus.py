"""Documents as token ids."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from vsm import _core, _labels
from vsm._base.arrays import frozen
from vsm._base.types import FilePath, Ids, Integers, Json, Label, Splitter
from vsm._io import documents as _readers
from vsm._io.archive import Reader, Writer
from vsm._labels import Labels, Vocabulary, labels_for
from vsm._runtime import parallel, tuning
from vsm._runtime.budget import Budget, Size
from vsm._runtime.context import Context
from vsm._saving import members, stored
from vsm.text import parts as _draft
from vsm.text import sources as _sources
from vsm.text._batches import Batches
from vsm.text.parts import Draft
from vsm.text.tokenizer import Tokenizer, record_of, resolve, restore

__all__ = ["Corpus"]

# With no vocabulary, the largest id sets the number of words. One stray id must not cost gigabytes.
_MAX_UNNAMED_WORDS = 1 << 24


class Corpus(stored.Stored):
    """Documents as token ids, with their vocabulary. Make one with a ``from_`` method.

    Document ``d`` is ``ids[offsets[d]:offsets[d + 1]]``. A word outside the vocabulary keeps its
    place, as -1.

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
    _tokenizer: Splitter | None
    _pruned: bool  # whether words were left out for being rare here

    def __init__(self, *arguments: object, **options: object) -> None:
        raise TypeError("use Corpus.from_texts, .from_files, .from_tokens or .from_ids")

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str],
        *,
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
        """Tokenize texts.

        Parameters
        ----------
        texts : iterable of str
            One string per document. It is read once.
        names : sequence of str or of int, optional
            A distinct name for each document.
        tokenizer : Tokenizer or callable, optional
            A function from a text to its tokens; by default ``Tokenizer()``.
        min_count : int
            Leave out of the vocabulary the words seen fewer times than this.
        max_words : int, optional
            Keep only this many of the commonest words.
        vocabulary : Vocabulary or sequence of str, optional
            Use these words and ids. Otherwise words go by falling count, ties by code point.
        memory : str or int, optional
            The most that this call may take, such as "2GB". The ids then go to a scratch file,
            which is mapped. It never changes the result.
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
        plan = Plan(min_count, max_words, vocabulary, Context.of(n_jobs, progress, memory, scratch))
        tokenizer = resolve(tokenizer)
        with plan.context.bar("reading", unit=" texts") as advance:
            documents = _sources.iterate(texts, "texts", "[text]")
            documents = _counted(documents, advance) if progress else documents
            draft = plan.gather(drafts_of_texts(documents, tokenizer, plan.context))
        _check_not_empty(draft, texts, "texts")
        return plan.finish(draft, names, tokenizer)

    @classmethod
    def from_files(
        cls,
        paths: FilePath | Iterable[FilePath],
        *,
        document: str = "line",
        column: str | Sequence[str] | None = None,
        name_column: str | None = None,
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
        """Read and tokenize plain text, CSV, TSV or JSON Lines, compressed or not.

        Parameters
        ----------
        paths : path or sequence of paths
            Files, folders, or "-" for standard input. A folder is read in sorted order, with its
            subfolders and without hidden entries or .vsm files.
        document : {"line", "paragraph", "file"}
            What one document is. A blank line is an empty document, or ends a paragraph. Whole
            files are named by their paths.
        column : str or sequence of str, optional
            The fields of a table that hold the text, in any letter case. Each row is a document.
            By default, a .csv, .tsv, .jsonl, .ndjson or .json file is read by "text".
        name_column : str, optional
            The field that names the documents. Names stay strings.
        separator : str, optional
            Of CSV; by default whichever of comma, semicolon, tab and | the header has.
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
        plan = Plan(min_count, max_words, vocabulary, Context.of(n_jobs, progress, memory, scratch))
        tokenizer = resolve(tokenizer)
        files = _readers.Files(
            paths,
            document=document,
            column=column,
            name_column=name_column,
            separator=separator,
            quoted=quoted,
            encoding=encoding,
            errors=errors,
        )
        if names is not None and name_column is not None:
            raise ValueError("pass names or name_column, not both")
        found: dict[str, None] = {}
        draft = plan.gather(drafts_of_files(files, tokenizer, found, plan.context))
        files.check_not_empty(draft.n_documents)
        if names is None and files.has_names:
            names = Labels(found or files.paths, "the files")
        return plan.finish(draft, names, tokenizer)

    @classmethod
    def from_tokens(
        cls,
        token_lists: Iterable[Iterable[str]],
        *,
        names: Iterable[Label] | None = None,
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
        names, min_count, max_words, vocabulary, memory, scratch, n_jobs, progress
            As in `from_texts`.

        Examples
        --------
        >>> Corpus.from_tokens([["New York", "is", "big"]]).vocabulary
        Vocabulary(['New York', 'big', 'is'])
        """
        plan = Plan(min_count, max_words, vocabulary, Context.of(n_jobs, progress, memory, scratch))
        documents = _sources.iterate(token_lists, "token_lists", "[['a', 'b'], ['c']]")
        advice = "; pass a list for each document, or use Corpus.from_texts"
        with plan.context.bar("reading", unit=" texts") as advance:
            lists = _sources.token_lists(_counted(documents, advance), "token_lists has", advice)
            draft = plan.gather(_draft.intern_tokens(lists, plan.context))
        _check_not_empty(draft, token_lists, "token_lists")
        return plan.finish(draft, names, None)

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
    ) -> "Corpus":
        """Take token ids from elsewhere. They are copied, and never renumbered.

        Parameters
        ----------
        ids : array of int, or a list of them
            One flat array, a 2-D array with a document in each row, or an array per document.
        offsets : array of int, optional
            Where each document of a flat array starts, and then its length.
        vocabulary : Vocabulary or sequence of str, optional
            The word of each id. By default, each id stands for itself.
        pad : int, optional
            An id to remove.
        separator : int, optional
            An id that ends a document, and is removed. If it is `pad` too, a run counts once.
        names : sequence of str or of int, optional
            A distinct name for each document.

        Examples
        --------
        >>> Corpus.from_ids([[1, 2, 0], [2, 0, 0]], pad=0).offsets.tolist()
        [0, 2, 3]
        """
        given = _as_vocabulary(vocabulary)
        flat, bounds = _sources.id_arrays(
            ids, offsets, pad, separator, None if given is None else len(given)
        )
        if len(bounds) < 2:
            raise ValueError("there are no documents: ids is empty")
        if given is None:
            n_words = int(flat.max(initial=-1)) + 1
            if not 0 < n_words <= max(_MAX_UNNAMED_WORDS, len(flat)):
                raise ValueError(
                    f"with no vocabulary, the largest id must be from 0 to "
                    f"{_MAX_UNNAMED_WORDS - 1:,}, not {n_words - 1:,}"
                )
            given = Vocabulary(range(n_words), _count(flat, n_words))
        return assemble(flat, bounds, given, names, None, False)

    def encode(
        self,
        texts: Iterable[str],
        *,
        names: Iterable[Label] | None = None,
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
        options: Json = {"names": names, "n_jobs": n_jobs, "progress": progress}
        if self._tokenizer is None:
            return Corpus.from_tokens(texts, vocabulary=self._vocabulary, **options)
        return Corpus.from_texts(
            texts, tokenizer=self._tokenizer, vocabulary=self._vocabulary, **options
        )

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
        """Where each document starts in `ids`, and then their length: read-only int64."""
        return self._offsets.view()

    @property
    def names(self) -> Labels | None:
        """The documents' names, or None if they have none."""
        return self._names

    @property
    def tokenizer(self) -> Splitter | None:
        """The tokenizer, or None if tokens or ids were given."""
        return self._tokenizer

    @cached_property
    def _word_counts(self) -> Integers:
        """How often each word occurs here. A given vocabulary may have other counts, or none."""
        return _count(self._ids, len(self._vocabulary))

    @cached_property
    def _counted(self) -> Vocabulary:
        return Vocabulary(self._vocabulary, self._word_counts)

    def _settings(self) -> Json:
        return {"tokenizer": record_of(self._tokenizer), "pruned": self._pruned}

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
            "vocabulary": members.write_labels(file, "vocabulary", self._vocabulary),
            "names": members.write_labels(file, "names", self._names),
            **self._settings(),
        }

    def _read(self, file: Reader, fields: Json, tokenizer: Splitter | None) -> stored.Parts:
        (n_tokens,), (n_offsets,) = file.shape("ids"), file.shape("offsets")
        read_ids = file.array("ids", ["int32"], [n_tokens])
        read_offsets = file.array("offsets", ["int64"], [n_offsets])
        words, names = fields["vocabulary"], fields["names"]
        read_words = members.read_labels(file, "vocabulary", words, words["size"])

        def offsets() -> Integers:
            _sources.check_offsets(offsets := read_offsets(), n_tokens)
            return offsets

        def ids() -> Ids:
            _sources.check_ids(ids := read_ids(), self._offsets, len(self._vocabulary))
            return ids

        return {
            "_offsets": offsets,
            "_vocabulary": lambda: _as_vocabulary(read_words()),
            "_ids": ids,
            "_names": members.read_labels(file, "names", names, n_offsets - 1)
            if names
            else lambda: None,
            "_tokenizer": lambda: restore(fields["tokenizer"], tokenizer),
            "_pruned": lambda: bool(fields["pruned"]),
        }


def counted_words(corpus: Corpus) -> Vocabulary:
    """Return the vocabulary with the counts of this corpus, which a given one may not have."""
    return corpus._counted


def without_rare_words(corpus: Corpus, min_count: int, budget: Budget) -> Corpus:
    """Return the corpus with its rare words outside the vocabulary."""
    words = corpus._counted
    kept = _labels.frequent(corpus._word_counts, min_count)
    if len(kept) == len(words):
        return corpus
    ids, new_ids = budget.growing(np.int32, len(corpus._ids)), _draft.numbering(kept, len(words))
    for span in parallel.spans(len(corpus._ids)):
        part = corpus._ids[span].copy()
        _core.renumber(part, new_ids)
        ids.append(part)
    kept_words = _labels.take(words, kept)
    return assemble(
        ids.finish(), corpus._offsets, kept_words, corpus._names, corpus._tokenizer, True
    )


class Plan:
    """The options that every way of reading shares, checked before any reading starts."""

    def __init__(
        self,
        min_count: int,
        max_words: int | None,
        vocabulary: Iterable[str] | None,
        context: Context,
    ) -> None:
        self.min_count, self.max_words = _labels.checked_limits(min_count, max_words)
        self.vocabulary, self.context = _as_vocabulary(vocabulary), context
        if self.vocabulary is not None:
            if self.min_count > 1 or max_words is not None:
                raise ValueError(
                    "a given vocabulary is never changed, so min_count and max_words do not "
                    "apply; pass vocabulary.prune(...)"
                )
            if not _labels.packed(self.vocabulary):
                raise TypeError("the vocabulary must hold strings; for ids, use Corpus.from_ids")

    def gather(self, drafts: Iterator[Draft]) -> Draft | Batches:
        """Read all the documents."""
        return Batches(drafts, self.context) if self.context.budget.limited else next(drafts)

    def finish(
        self, draft: Draft | Batches, names: Iterable[Label] | None, tokenizer: Splitter | None
    ) -> Corpus:
        """Choose the vocabulary, and give the tokens their final ids."""
        if self.vocabulary is not None:
            tokens = draft.encode(self.vocabulary, self.context)
            return assemble(*tokens, self.vocabulary, names, tokenizer, False)
        vocabulary, pruned = draft.learn(self.min_count, self.max_words)
        tokens = draft.encode(vocabulary, self.context)
        corpus = assemble(*tokens, vocabulary, names, tokenizer, pruned)
        vars(corpus).update(_counted=vocabulary, _word_counts=vocabulary.counts)
        return corpus


def drafts_of_texts(texts: Iterator[str], tokenizer: Splitter, context: Context) -> Iterator[Draft]:
    if type(tokenizer) is Tokenizer:  # a subclass may split otherwise, so it runs in Python
        drafts = _draft.scan_text(_sources.utf8(texts), tokenizer._scanner, False, context)
        return map(tokenizer._finish, drafts)
    return _draft.intern_tokens(_sources.split(texts, tokenizer), context)


def drafts_of_files(
    files: _readers.Files, tokenizer: Splitter, names: dict[str, None], context: Context
) -> Iterator[Draft]:
    """Read files. The names of a table's rows are put in `names`."""
    if type(tokenizer) is Tokenizer and files.is_plain:
        lines = files.document == "line"
        drafts = _draft.scan_text(files.utf8(context), tokenizer._scanner, lines, context)
        return map(tokenizer._finish, drafts)
    return drafts_of_texts(_readers.named(files.documents(context), names), tokenizer, context)


def assemble(
    ids: Ids,
    offsets: Integers,
    vocabulary: Vocabulary,
    names: Iterable[Label] | None,
    tokenizer: Splitter | None,
    pruned: bool,
) -> Corpus:
    corpus = Corpus.__new__(Corpus)
    corpus._ids, corpus._offsets, corpus._vocabulary = frozen(ids), frozen(offsets), vocabulary
    corpus._names = None if names is None else labels_for(names, len(corpus), "names", "documents")
    corpus._tokenizer, corpus._pruned = tokenizer, pruned
    return corpus


def _as_vocabulary(words: Iterable[Label] | None) -> Vocabulary | None:
    if words is None:
        return None
    vocabulary = words if isinstance(words, Vocabulary) else Vocabulary(words)
    if not 0 < len(vocabulary) <= _sources.MAX_ID:
        raise ValueError(f"a vocabulary must have from 1 to {_sources.MAX_ID:,} words")
    return vocabulary


def _count(ids: Ids, n_words: int) -> Integers:
    counts = np.zeros(n_words + 1, np.int64)
    for span in parallel.spans(len(ids), 256 * tuning.GRAIN):  # for Ctrl-C
        _core.count_ids(ids[span], counts, 1)
    return counts[1:]


def _counted(documents: Iterator[Any], advance: Callable[[int], object]) -> Iterator[Any]:
    for document in documents:
        yield document
        advance(1)


def _check_not_empty(draft: Draft | Batches, source: object, what: str) -> None:
    if not draft.n_documents:
        spent = ", or is a generator that was already read" * isinstance(source, Iterator)
        raise ValueError(f"there are no documents: {what} is empty{spent}")
