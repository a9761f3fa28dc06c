import os
import sys

import numpy as np
import pytest

import vsm
from vsm._support import arrays
from vsm._support.parallel import thread_count

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has cgroups")


@pytest.fixture
def container(tmp_path, monkeypatch):
    """A function that gives the process a quota of a machine's 64 cores, and a memory limit."""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(arrays, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(64)))

    def forget():
        arrays._cpu_quota.cache_clear()
        arrays.available_memory.cache_clear()

    def enter(cores=1, memory="max"):
        (tmp_path / "cpu.max").write_text(f"{cores * 100_000 - 50_000} 100000\n")
        (tmp_path / "memory.max").write_text(f"{memory}\n")
        forget()

    forget()
    yield enter
    forget()


@pytest.mark.parametrize(("quota", "expected"), [(250_000, 3), (-1, 64)])
def test_the_first_version_of_cgroups_has_its_quota_in_two_files(
    container, tmp_path, quota, expected
):
    (tmp_path / "cpu").mkdir()
    (tmp_path / "cpu" / "cpu.cfs_quota_us").write_text(f"{quota}\n")
    (tmp_path / "cpu" / "cpu.cfs_period_us").write_text("100000\n")
    assert thread_count(None) == expected


@pytest.mark.parametrize("cores", [1, 3])
def test_the_default_threads_follow_the_usable_cores(container, cores):
    container(cores)
    assert thread_count(None) == thread_count(-1) == cores
    assert thread_count(-2) == max(cores - 1, 1)
    assert thread_count(70) == 70


@pytest.mark.parametrize(
    ("value", "expected"),
    {"3": 3, "4,2": 4, " 2 , 6": 2, "99": 8, "": 8, "0": 8, "-1": 8, "all": 8, "²": 8}.items(),
)
def test_omp_num_threads_lowers_the_default(container, monkeypatch, value, expected):
    container(8)
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert thread_count(None) == expected


@pytest.mark.parametrize("cores", [1, 3])
def test_every_stage_keeps_to_the_usable_cores(container, tune, pools, cores):
    container(cores)
    tune(GRAIN=64)
    texts = [f"w{i % 50} w{i % 7} w{i % 31} pie" for i in range(200)]
    vectors = vsm.embed(vsm.Corpus.from_texts(texts), dim=4)
    vsm.nearest(vectors, k=2)
    vsm.cosine(vectors, vectors)
    vsm.Index.build(texts).search_many(texts[:20])
    assert max(pools, default=1) == cores


def test_size_checks_follow_the_memory_limit(container):
    container(memory=50_000_000)
    rows = np.ones((3000, 2))
    with pytest.raises(ValueError, match=r"needs 72 MB .* has 50 MB for this process"):
        vsm.cosine(rows, rows)
    assert vsm.cosine(rows, rows[:10]).shape == (3000, 10)


@pytest.mark.parametrize("unlimited", ["max", 9223372036854771712])
def test_without_a_memory_limit_the_machine_sets_it(container, unlimited):
    container(memory=unlimited)
    assert arrays.available_memory() == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
