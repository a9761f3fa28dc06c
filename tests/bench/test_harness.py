"""The benchmark measures fresh processes, refuses results that differ, and caches its peers."""

import sys

import numpy as np
import pytest
import scipy.sparse

from bench import cache, checks, core, corpora, floors, process
from bench.harness import Peer, Runner
from bench.process import Measurement


@pytest.fixture(autouse=True)
def _an_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VSM_BENCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text.txt").write_text("the cat sat on the mat\nthe dog sat\n" * 5)
    return tmp_path / "text.txt"


@pytest.fixture
def started(monkeypatch):
    """Replace each process by a made-up measurement: the nth takes n seconds. List them."""
    contenders = []

    def measure(contender, arguments, in_full):
        contenders.append(contender)
        return Measurement(float(len(contenders)), 1.0, 1.0, summary=() if in_full else None)

    monkeypatch.setattr(process, "measure", measure)
    return contenders


def compare_ids(runner, text, package="numpy"):
    return runner.compare(
        "ids", {"vsm": core.ids_vsm, "peer": Peer(core.ids_python, package)}, text
    )


@pytest.mark.skipif(sys.platform == "win32", reason="measuring memory needs Unix")
def test_real_contenders_are_timed_only_if_their_results_agree(text):
    def compare(peer):
        contenders = {"vsm": core.windows_vsm, "peer": Peer(peer)}
        return Runner(processes=1).compare("windows", contenders, text)

    assert [row["Contender"] for row in compare(core.windows_numpy)] == ["vsm", "peer"]
    with pytest.raises(AssertionError, match="Not equal"):
        compare(core.ppmi_numpy)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset the peak")
def test_the_peak_counts_what_the_run_allocates_but_not_its_input():
    found = process.measure(floors.streaming, (200_000_000, 80_000_000), in_full=False)
    assert 75 < found.megabytes < 130


def test_a_row_holds_the_medians_and_the_ratio_of_first_runs(text, started):
    ours, peer = compare_ids(Runner(), text)
    assert (ours["First run"], ours["Processes"]) == (3, 5)
    assert (peer["First run"], peer["Ratio"]) == (8, "2.67×")


def test_one_slow_process_does_not_move_the_figures():
    found = process.combine([Measurement(x, x, x) for x in (90.0, 1.0, 2.0)])
    assert (found.first, found.megabytes, found.processes) == (2, 2, 3)


@pytest.mark.parametrize(
    ("peers", "n_started", "n_reported"), [("complete", 3, 5), ("cached", 0, 2), ("new", 5, 5)]
)
def test_peers_come_from_the_cache_and_vsm_never_does(text, started, peers, n_started, n_reported):
    compare_ids(Runner(processes=2), text)
    started.clear()
    runner = Runner(peers=peers)
    assert compare_ids(runner, text)[1]["Processes"] == n_reported
    assert started == [core.ids_vsm] * 5 + [core.ids_python] * n_started
    assert ("earlier runs" in runner.caption()) == (peers != "new")


def test_a_quick_peer_is_measured_in_every_run(text, started):
    contenders = {"vsm": core.ids_vsm, "peer": Peer(core.ids_python, quick=True)}
    for _ in range(2):
        Runner(peers="cached").compare("ids", contenders, text)
    assert started.count(core.ids_python) == 10


@pytest.mark.parametrize("change", ["input", "version", "processor"])
def test_the_cache_is_not_used_after_a_change(text, started, monkeypatch, change):
    compare_ids(Runner(), text)
    if change == "input":
        text.write_text("another text")
    else:
        monkeypatch.setattr(f"bench.machine.{change}", lambda *_: "another")
    assert compare_ids(Runner(peers="cached"), text)[1]["Result"] == "skipped: not in the cache"


@pytest.mark.parametrize("package", ["absent", "r-absent"])
def test_a_peer_that_is_not_installed_is_skipped_with_a_line(text, started, capsys, package):
    line = f"skipped: {package} is not installed"
    assert compare_ids(Runner(), text, package)[1]["Result"] == line
    assert line in capsys.readouterr().err
    assert core.ids_python not in started


def test_an_input_is_made_once_for_all_contenders():
    assert cache.prepared(np.random.default_rng).random() == (
        cache.prepared(np.random.default_rng).random()
    )


def test_the_books_are_read_from_the_cache_and_never_built():
    with pytest.raises(SystemExit, match=r"books\.txt is missing.*--text"):
        corpora.standard("books")
    cache.folder().mkdir()
    (cache.folder() / "books.txt").write_text("Call me Ishmael.\n")
    assert corpora.lines(corpora.standard("books")) == ["Call me Ishmael."]


def test_a_sketch_notices_a_moved_cell():
    a, b = (checks.sketch(scipy.sparse.csr_array(m)) for m in (np.eye(2), np.eye(2)[::-1]))
    checks.assert_close(a, a)
    with pytest.raises(AssertionError):
        checks.assert_close(a, b)


def test_inexact_singular_values_are_marked_for_a_peer_and_an_error_for_vsm():
    exact, wrong = np.array([2.0, 1.0]), np.array([2.0, 1.01])
    assert checks.singular_value_error(exact, exact, exact) == "error 0.0e+00"
    assert checks.singular_value_error(exact, exact, wrong) == "error 1.0e-02, not within 0.1%"
    for ours in (wrong, np.array([2.0, np.nan])):
        with pytest.raises(AssertionError, match="vsm's singular values"):
            checks.singular_value_error(exact, ours, exact)
