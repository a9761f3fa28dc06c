"""Reading, counting and weighting, against pure Python, NumPy with SciPy, and `vectorizers`."""

from itertools import chain, pairwise

import numpy as np
import scipy.sparse

import vsm
from bench import corpora, floors, machine
from bench.checks import digest, sketch
from bench.harness import Peer, log
from bench.machine import THREADS
from bench.process import Work
from vsm import reference

MIN_COUNT, WINDOW = 5, 5


def read(text, n_jobs=None):
    return vsm.Corpus.from_files(text, min_count=MIN_COUNT, n_jobs=n_jobs)


def read_in_python(text):
    with open(text, encoding="utf-8-sig") as lines:
        return reference.encode([reference.tokenize(line) for line in lines], min_count=MIN_COUNT)


def as_lists(corpus):
    # All tokens of a word share one int object, as they do in the output of `reference.encode`.
    ids = [*range(len(corpus.vocabulary)), -1]
    return [[ids[i] for i in corpus.ids[a:b].tolist()] for a, b in pairwise(corpus.offsets)]


def as_dicts(array):
    keys, (indices, values) = list(range(array.shape[1])), (array.indices, array.data)
    return {
        i: dict(zip([keys[j] for j in indices[a:b].tolist()], values[a:b].tolist(), strict=True))
        for i, (a, b) in enumerate(pairwise(array.indptr))
    }


def sketch_dicts(dicts, shape):
    rows = [dicts.get(i, {}) for i in range(shape[0])]
    values = np.fromiter(chain.from_iterable(row.values() for row in rows), float)
    indices, indptr = np.fromiter(chain.from_iterable(rows), int), np.cumsum([0, *map(len, rows)])
    return sketch(scipy.sparse.csr_array((values, indices, indptr), shape))


def sketch_matrix(matrix):
    return sketch(matrix.values)


# ---- File to token ids


def sketch_ids(words, ids, offsets):
    return digest("\n".join(words)), digest(ids.tobytes()), offsets


def ids_vsm(text):
    return Work(lambda: read(text), lambda c: sketch_ids(c.vocabulary, c.ids, c.offsets))


def ids_python(text):
    def summary(result):
        words, documents = result
        ids = np.fromiter(chain.from_iterable(documents), np.int32)
        return sketch_ids(words, ids, np.cumsum([0, *map(len, documents)]))

    reference.tokenize("é")  # The first call compiles its patterns, which is not timed.
    return Work(lambda: read_in_python(text), summary)


# ---- Window counts


def windows_vsm(text):
    corpus = read(text)
    return Work(lambda: vsm.word_word(corpus, WINDOW), sketch_matrix)


def windows_python(text):
    corpus = read(text)
    documents, shape = as_lists(corpus), (len(corpus.vocabulary),) * 2
    return Work(lambda: reference.word_word(documents, WINDOW), lambda m: sketch_dicts(m, shape))


def windows_numpy(text):
    corpus = read(text)
    ids, shape = corpus.ids, (len(corpus.vocabulary),) * 2

    def run():
        documents = np.repeat(np.arange(len(corpus), dtype=np.int32), np.diff(corpus.offsets))
        known, right = ids >= 0, scipy.sparse.csr_array(shape, dtype=np.int32)
        for d in range(1, WINDOW + 1):
            paired = (documents[:-d] == documents[d:]) & known[:-d] & known[d:]
            cells = ids[:-d][paired], ids[d:][paired]
            right += scipy.sparse.csr_array((np.ones(len(cells[0]), np.int32), cells), shape)
        return (right + right.T).astype(np.int64)

    return Work(run, sketch)


def windows_vectorizers(text):
    from vectorizers import TokenCooccurrenceVectorizer

    corpus = read(text)
    words, n = [*corpus.vocabulary, "<gap>"], len(corpus.vocabulary)
    documents = [[words[i] for i in document] for document in as_lists(corpus)]

    def run(documents=documents):
        # Counting one side and adding the transpose is half the work of counting both sides.
        right = TokenCooccurrenceVectorizer(
            token_dictionary={word: i for i, word in enumerate(words)},
            window_radii=WINDOW,
            window_orientations="after",
            normalize_windows=False,
            validate_data=False,
            n_threads=THREADS,
            coo_initial_memory="2 GiB",
        ).fit_transform(documents)[:n, :n]
        return right + right.T

    run(documents[:200])  # Numba compiles it here, which is not timed.
    return Work(run, sketch)


# ---- Term-document counts and tf-idf


def documents_vsm(text):
    corpus = read(text)
    return Work(lambda: vsm.tfidf(vsm.term_document(corpus)).T, sketch_matrix)


def documents_python(text):
    corpus = read(text)
    documents, shape = as_lists(corpus), (len(corpus), len(corpus.vocabulary))
    return Work(
        lambda: reference.tfidf(reference.term_document(documents)),
        lambda m: sketch_dicts(m, shape),
    )


def documents_numpy(text):
    corpus = read(text)
    shape = len(corpus), len(corpus.vocabulary)

    def run():
        known = np.flatnonzero(corpus.ids >= 0)
        indptr = np.searchsorted(known, corpus.offsets).astype(np.int32)
        counts = scipy.sparse.csr_array((np.ones(len(known)), corpus.ids[known], indptr), shape)
        counts.sum_duplicates()
        idf = np.log10(shape[0] / np.bincount(counts.indices, minlength=shape[1]))
        counts.data = np.log10(counts.data + 1) * idf[counts.indices]
        return counts

    return Work(run, sketch)


def tfidf_vsm(text):
    counts = vsm.term_document(read(text))
    return Work(lambda: vsm.tfidf(counts).T, sketch_matrix)


def tfidf_python(text):
    array = vsm.term_document(read(text)).T.values
    counts = as_dicts(array)
    return Work(lambda: reference.tfidf(counts), lambda m: sketch_dicts(m, array.shape))


# ---- PPMI


def ppmi_vsm(text):
    counts = vsm.word_word(read(text), WINDOW)
    return Work(lambda: vsm.ppmi(counts), sketch_matrix)


def ppmi_python(text):
    array = vsm.word_word(read(text), WINDOW).values
    counts = as_dicts(array)
    return Work(lambda: reference.ppmi(counts), lambda m: sketch_dicts(m, array.shape))


def ppmi_numpy(text):
    counts = vsm.word_word(read(text), WINDOW).values

    def run():
        rows, columns = counts.sum(axis=1).astype(float), counts.sum(axis=0).astype(float)
        values = np.repeat(rows, np.diff(counts.indptr))
        values *= columns[counts.indices]
        np.divide(counts.data * rows.sum(), values, out=values)
        np.maximum(np.log2(values, out=values), 0, out=values)
        weights = scipy.sparse.csr_array(
            (values, counts.indices.copy(), counts.indptr.copy()), counts.shape
        )
        weights.eliminate_zeros()
        return weights

    return Work(run, sketch)


# ---- All steps together: from a file to the ten words whose PPMI rows are nearest to one word's


def whole_vsm(text):
    def run():
        vectors = vsm.Vectors(vsm.ppmi(vsm.word_word(read(text), WINDOW)))
        return vectors.most_similar(vectors.labels[len(vectors) // 20])

    return Work(run, lambda found: (np.array([score for _, score in found]),))


def whole_python(text):
    def run():
        words, documents = read_in_python(text)
        weights = reference.ppmi(reference.word_word(documents, WINDOW))
        rows, query = [weights.get(i, {}) for i in range(len(words))], len(words) // 20
        return reference.nearest(rows[query], rows, mask=[i != query for i in range(len(words))])

    reference.tokenize("é")
    return Work(run, lambda found: (np.array([score for _, score in found]),))


# ---- Floors


def floor_rows(runner, text):
    """Yield a floor for each step that was run, from the sizes of its input and its output."""

    def size(matrix):
        values = matrix.values
        return values.data.nbytes + values.indices.nbytes + values.indptr.nbytes

    corpus = read(text)
    ids = corpus.ids.nbytes + corpus.offsets.nbytes
    windows, documents = vsm.word_word(corpus, WINDOW), vsm.term_document(corpus)
    traffic = {
        "File to token ids": (text.stat().st_size, ids),
        "Window counts": (ids, size(windows)),
        "Term-document counts and tf-idf": (
            ids + size(documents),
            size(documents) + documents.values.data.nbytes,
        ),
        "tf-idf": (size(documents), documents.values.data.nbytes),
        "PPMI": (size(windows), size(vsm.ppmi(windows))),
    }
    accesses = {
        "File to token ids": {floors.hash_slots: len(corpus.ids)},
        "Window counts": {
            floors.occurrences: len(corpus.ids),
            floors.row_counters: int(windows.values.sum()),
        },
    }
    for step, (read_bytes, written_bytes) in traffic.items():
        if step not in runner.ours:
            continue
        counts = accesses.get(step, {})
        streaming = floors.warm_seconds(runner, floors.streaming, read_bytes, written_bytes)
        accessing = sum(
            n / floors.rate(runner, floors.accessing, pattern, text, MIN_COUNT)
            for pattern, n in counts.items()
        )
        yield {
            "Step": step,
            "Read MB": round(read_bytes / 1e6),
            "Written MB": round(written_bytes / 1e6),
            "Streaming": streaming,
            "Random accesses": sum(counts.values()) or "",
            "Accessing": accessing or "",
            **floors.beside_vsm(runner, step, streaming + accessing),
        }


def run(runner):
    text, python, numpy = runner.text or corpora.standard("all"), "pure Python", "NumPy and SciPy"
    steps = {
        "File to token ids": {"vsm": ids_vsm, python: Peer(ids_python)},
        "Window counts": {
            "vsm": windows_vsm,
            numpy: Peer(windows_numpy),
            "vectorizers": Peer(windows_vectorizers, "vectorizers"),
            python: Peer(windows_python),
        },
        "Term-document counts and tf-idf": {
            "vsm": documents_vsm,
            numpy: Peer(documents_numpy, quick=True),
            python: Peer(documents_python),
        },
        "tf-idf": {"vsm": tfidf_vsm, python: Peer(tfidf_python)},
        "PPMI": {"vsm": ppmi_vsm, numpy: Peer(ppmi_numpy, quick=True), python: Peer(ppmi_python)},
        "File to PPMI neighbours": {"vsm": whole_vsm, python: Peer(whole_python)},
    }
    yield "core", [row for step in steps for row in runner.compare(step, steps[step], text)]
    if not machine.version("numba"):
        log("The floors are skipped, because numba is not installed.")
    elif runner.ours and runner.wants("floors"):
        yield "floors", list(floor_rows(runner, text))
