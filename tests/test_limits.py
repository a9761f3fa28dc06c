"""Input at and past the limits of docs/limits.md, and calls that are cut short."""

import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from functools import partial

import numpy as np
import pytest
import scipy.sparse

import vsm
from vsm import _core
from vsm._support import parallel
from vsm._support.parallel import Context
from vsm.folding import Occurrences, contexts_of
from vsm.vectors import items

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
HUGE = scipy.sparse.eye_array(2_000_000, format="csr")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vsm.word_word(vsm.Corpus.from_texts(["a"]), 10**9), "at most 100,000"),
        (lambda: vsm.Corpus.from_ids([2**31 - 100]), "largest id"),
        (lambda: vsm.term_document(vsm.Corpus.from_texts(["a"]), n_jobs=10**6), "at most 1,024"),
        pytest.param(lambda: vsm.cosine(HUGE, HUGE), "this machine has", marks=posix_only),
        pytest.param(lambda: vsm.svd(HUGE), "this machine has", marks=posix_only),
        pytest.param(lambda: vsm.svd(HUGE, 2, solver="lapack"), "dense SVD", marks=posix_only),
        pytest.param(lambda: vsm.nearest(HUGE, k=10**6), "lower k", marks=posix_only),
        pytest.param(lambda: vsm.Matrix(HUGE).to_pandas(), "select a part", marks=posix_only),
    ],
)
def test_past_a_limit_the_refusal_says_which(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_nothing_is_cut_off_a_line_of_100_megabytes(tmp_path):
    (tmp_path / "line.txt").write_bytes(b"long line " * 10_000_000 + b"x" * 5000)
    corpus = vsm.Corpus.from_files(tmp_path / "line.txt")
    assert (len(corpus), corpus.vocabulary) == (1, ["line", "long", "x" * 5000])
    assert vsm.word_word(corpus, 1)["long", "line"] == 2 * 10_000_000 - 1


@posix_only
def test_a_process_killed_while_saving_leaves_the_old_file(tmp_path):
    vsm.Matrix([[1]]).save(tmp_path / "a.vsm")
    code = """
import os, signal, vsm
vsm._support.archive.Writer.manifest = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
vsm.Matrix([[2] * 100_000]).save("a.vsm")
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGKILL
    assert vsm.load(tmp_path / "a.vsm").total == 1


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_leaves_the_remaining_ranges_undone(n_jobs):
    done = []

    def work(task):
        done.append(task)
        time.sleep(0.001)
        if task == 5:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        Context(n_jobs).run(work, range(10_000))
    assert len(done) < 20


@posix_only
def test_ctrl_c_ends_the_wait_for_a_call_that_cannot_be_cut_up():
    release, ended = threading.Event(), threading.Event()

    def call():
        time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait(60)
        ended.set()

    with pytest.raises(KeyboardInterrupt):
        parallel.interruptible(call)
    assert not ended.is_set()
    release.set()


@posix_only
def test_ctrl_c_stops_a_command_with_no_traceback_and_no_output(tmp_path):
    command = [sys.executable, "-m", "vsm", "count", "-", "-o", tmp_path / "a.vsm"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as process:
        process.stdin.write(b"more than a pipe holds\n" * 200_000)  # so it has begun to read
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", 130)
    assert not list(tmp_path.iterdir())


ONE_WORD = vsm.Corpus.from_ids(np.zeros(600_000, np.int32))


@pytest.mark.parametrize(
    ("kernel", "options"),
    [
        ("count_windows", {"direction": "left"}),
        ("count_frequent", {}),
        ("sum_windows", {"targets": [0]}),
    ],
)
def test_one_word_that_fills_the_corpus_is_counted_in_short_calls(
    tune, monkeypatch, kernel, options
):
    tune(LONGEST_CALL=100_000)
    original, calls = getattr(_core, kernel), []
    monkeypatch.setattr(_core, kernel, lambda *given: calls.append(original(*given)))
    counts = vsm.word_word(ONE_WORD, 10, **options)
    one_side = sum(600_000 - distance for distance in range(1, 11))
    assert counts[0, 0] == counts.total == (1 if "direction" in options else 2) * one_side
    assert len(calls) >= one_side / 100_000


@posix_only
def test_ctrl_c_ends_a_task_that_has_begun_at_its_next_piece():
    done = []

    def work(task):
        for piece in parallel.pieces(slice(0, 10_000), 1):
            done.append(piece)
            time.sleep(0.001)
            if (task, piece.start) == (0, 5):
                signal.raise_signal(signal.SIGINT)  # to this thread, so no wait is interrupted

    with pytest.raises(KeyboardInterrupt):
        Context(2).run(work, range(2))
    assert len(done) < 5_000


@pytest.mark.parametrize("n_documents", [1, 500])
@pytest.mark.parametrize("allowed", [0, 60, 110])
def test_ctrl_c_stops_the_contexts_of_one_word_in_either_pass(
    tune, monkeypatch, n_documents, allowed
):
    calls = []

    def checkpoint():
        calls.append(None)
        if len(calls) > allowed:
            raise KeyboardInterrupt

    # With a checkpoint at about every 15th of 1,000 occurrences, the second pass has the 110th.
    tune(LONGEST_CALL=15_000)
    monkeypatch.setattr(parallel, "checkpoint", checkpoint)
    ids, offsets = np.tile(np.int32([0, 1]), 1000), np.arange(0, 2001, 2000 // n_documents)
    found = Occurrences(ids, offsets, np.array([1000, 1000]), np.array([0])).of(0)
    contexts = contexts_of(ids, offsets, np.eye(2, 4, dtype=np.float32), np.float32([1, 1]), 1)
    with pytest.raises(KeyboardInterrupt):
        contexts.ratios(*found, np.zeros((n_documents, 1), np.uint8), np.empty(1))
    assert len(calls) == allowed + 1


@pytest.mark.parametrize(
    "count",
    [
        vsm.term_document,
        partial(vsm.word_word, subsample=1, close_gaps=True),
    ],
)
def test_millions_of_blank_lines_keep_to_the_budget(tmp_path, count):
    (tmp_path / "blank.txt").write_bytes(b"a b" + b"\n" * 8_000_000 + b"b a")
    tracemalloc.start()
    try:
        counts = count(vsm.Corpus.from_files(tmp_path / "blank.txt", memory="50MB"), memory="50MB")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 50e6
    assert counts.values.sum() == 4


@posix_only
@pytest.mark.parametrize("k", [None, 10**6])
def test_a_threshold_that_every_pair_reaches_is_refused(k):
    with pytest.raises(ValueError, match="raise the threshold"):
        vsm.nearest(np.ones((5_000_000, 1)), np.ones((50_000, 1)), k, threshold=0.5)


def test_a_result_is_refused_as_soon_as_the_pairs_found_do_not_fit(monkeypatch):
    asked = []

    def fits_100_000_numbers(what, shape, *_):
        asked.append(np.prod(shape))
        if asked[-1] > 100_000:
            raise ValueError(what)

    monkeypatch.setattr(items, "check_fits", fits_100_000_numbers)
    # One query in ten matches, which a sample's median does not show.
    queries = np.where(np.arange(5000)[:, None] % 10, -1.0, 1.0)
    assert len(vsm.nearest(queries, np.ones((49, 1)), None, threshold=0.5)[10][0]) == 49
    with pytest.raises(ValueError, match="the result"):
        vsm.nearest(queries, np.ones((200, 1)), None, threshold=0.5)
    assert asked[-1] < 4 * 500 * 200  # before all the pairs were found
