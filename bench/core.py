"""Reading, counting and weighting, against pure Python, NumPy with SciPy, and `vectorizers`."""

import subprocess
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import scipy.sparse

import vsm
from bench import cache, corpora, floors, machine
from bench.checks import digest, sketch
from bench.harness import Peer, log
from bench.machine import THREADS
from bench.process import Work
from vsm import reference

MIN_COUNT, WINDOW = 5, 5


def read(text):
    return vsm.Corpus.from_files(text, document="line", min_count=MIN_COUNT)


def read_in_python(text):
    with open(text, encoding="utf-8-sig") as lines:
        return reference.encode([reference.tokenize(line) for line in lines], min_count=MIN_COUNT)


def as_lists(corpus):
    # All tokens of a word share one int object, as they do in the output of `reference.encode`.
    ids = [*range(len(corpus.vocabulary)), -1]
    return [[ids[i] for i in corpus.ids[a:b].tolist()] for a, b in pairwise(corpus.offsets)]


def sketch_dicts(dicts, shape):
    rows = [dicts.get(i, {}) for i in range(shape[0])]
    values = np.fromiter(chain.from_iterable(row.values() for row in rows), float)
    indices, indptr = np.fromiter(chain.from_iterable(rows), int), np.cumsum([0, *map(len, rows)])
    return sketch(scipy.sparse.csr_array((values, indices, indptr), shape))


def sketch_matrix(matrix):
    return sketch(matrix.values)


def start_r(script, data, *arguments):
    """Start R and send it its input. Return the process, and a function that asks it for a line."""
    command = [machine.rscript(), Path(__file__).with_name(script), *arguments]
    r = subprocess.Popen(map(str, command), stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(request):
        r.stdin.write(request)
        r.stdin.flush()
        if not (answer := r.stdout.readline()):
            raise RuntimeError(f"{script} failed")
        return answer

    ask(data)
    return r, ask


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


def windows_text2vec(text, processes):
    corpus = read(text)
    n = len(corpus.vocabulary)
    vector = np.random.default_rng(0).integers(1, 1000, n)  # as in `sketch`
    arrays = vector, np.diff(corpus.offsets), corpus.ids
    data = b"".join(np.append(len(array), array).astype(np.int32).tobytes() for array in arrays)
    r, ask = start_r("core.R", data, WINDOW, processes)

    def summary(_):
        product = np.array(ask(b"*").split(), float)
        return (n, n), product, product

    return Work(lambda: ask(b"."), summary, pid=r.pid, close=r.communicate)


# ---- PPMI


def ppmi_vsm(text):
    counts = vsm.word_word(read(text), WINDOW)
    return Work(lambda: vsm.ppmi(counts), sketch_matrix)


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


# ---- Floors


def floor_rows(runner, text):
    """Yield a floor for each step that was run, from the sizes of its input and its output."""
    corpus = read(text)
    windows = vsm.word_word(corpus, WINDOW).values
    ids = corpus.ids.nbytes + corpus.offsets.nbytes
    cells = windows.data.nbytes + windows.indices.nbytes + windows.indptr.nbytes
    traffic = {"File to token ids": (text.stat().st_size, ids), "Window counts": (ids, cells)}
    accesses = {
        "File to token ids": {floors.hash_slots: len(corpus.ids)},
        "Window counts": {
            floors.occurrences: len(corpus.ids),
            floors.row_counters: int(windows.sum()),
        },
    }
    for step, (read_bytes, written_bytes) in traffic.items():
        if step not in runner.ours:
            continue
        counts = accesses[step]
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
            "Random accesses": sum(counts.values()),
            "Accessing": accessing,
            **floors.beside_vsm(runner, step, streaming + accessing),
        }


def against_text2vec(runner):
    """Return the rows of window counts on the smallest corpus, because text2vec is slow."""
    text, contenders = runner.text or corpora.standard("prose"), {"vsm": windows_vsm}
    for name, processes in ("text2vec", 1), ("text2vec, in parallel", THREADS):
        peer = partial(windows_text2vec, processes=processes)
        contenders[name] = Peer(peer, "r-text2vec", once=True)
    return runner.compare(f"Window counts of `{text.name}`", contenders, text)


def floors_of_books(runner):
    """Return the floors of the books, if they are in the cache. No peer is run on them."""
    books, runner = cache.folder() / "books.txt", replace(runner, ours={})
    if runner.text or not books.exists():
        return []
    runner.compare("File to token ids", {"vsm": ids_vsm}, books)
    runner.compare("Window counts", {"vsm": windows_vsm}, books)
    return list(floor_rows(runner, books))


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
        "PPMI": {"vsm": ppmi_vsm, numpy: Peer(ppmi_numpy, quick=True)},
    }
    yield "core", [row for step in steps for row in runner.compare(step, steps[step], text)]
    if not machine.version("numba"):
        log("The floors are skipped, because numba is not installed.")
    elif runner.ours and runner.wants("floors"):
        yield "floors", list(floor_rows(runner, text))
        yield "books-floors", floors_of_books(runner)
    yield "text2vec", against_text2vec(runner)
