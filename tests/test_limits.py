"""Input at and past the limits of docs/limits.md, and calls that are cut short."""

import signal
import subprocess
import sys
import threading
import time

import pytest
import scipy.sparse

import vsm
from vsm._runtime import parallel as _parallel
from vsm._runtime.context import Context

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
vsm._io.archive.Writer.manifest = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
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
        _parallel.interruptible(call)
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
