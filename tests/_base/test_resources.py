"""Containers are simulated with files that are laid out as Linux lays out its own."""

import os
import sys

import numpy as np
import pytest

import vsm
from vsm._base import resources
from vsm._runtime.context import thread_count

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no cgroups")

V1_UNLIMITED = "9223372036854771712"
V2 = [("/", "cgroup2", "rw,nsdelegate", "v2")]


def v1(root="/"):
    kinds = {"cpuset": "rw,cpuset", "cpu": "rw,cpu,cpuacct", "memory": "rw,memory"}
    return [(root, "cgroup", options, folder) for folder, options in kinds.items()]


def v1_groups(path):
    return f"5:cpuset:/other\n4:memory:{path}\n2:cpu,cpuacct:{path}\n0::/"


def v1_quota(group, quota):
    return {f"{group}/cpu.cfs_quota_us": quota, f"{group}/cpu.cfs_period_us": 100000}


@pytest.fixture
def container(tmp_path, monkeypatch):
    """A function that puts the process into a container, on a machine with 64 cores."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    top = tmp_path / "sys fs"
    monkeypatch.setattr(resources, "_PROCESS", top)

    def enter(groups, mounts, files):
        point = str(top).replace(" ", "\\040")
        table = ["22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw"] + [
            f"36 27 0:32 {root} {point}/{folder} rw,nosuid shared:9 - {kind} cgroup {options}"
            for root, kind, options, folder in mounts
        ]
        for name, text in {"cgroup": groups, "mountinfo": "\n".join(table), **files}.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(f"{text}\n")

    return enter


QUOTAS = {
    "v2": ("0::/", V2, {"v2/cpu.max": "300000 100000"}, 3),
    "v2, no limit": ("0::/", V2, {"v2/cpu.max": "max 100000"}, 64),
    "a fraction is rounded up": ("0::/", V2, {"v2/cpu.max": "75000 50000"}, 2),
    "less than a core": ("0::/", V2, {"v2/cpu.max": "1000 100000"}, 1),
    "more than the machine": ("0::/", V2, {"v2/cpu.max": "9900000 100000"}, 64),
    "v2, an ancestor is tighter": (
        "0::/a/b:1/c",
        V2,
        {"v2/a/cpu.max": "200000 100000", "v2/a/b:1/c/cpu.max": "800000 100000"},
        2,
    ),
    "v2, a sibling does not count": (
        "0::/a/b",
        V2,
        {"v2/a/b/cpu.max": "500000 100000", "v2/a/c/cpu.max": "100000 100000"},
        5,
    ),
    "outside the namespace's root": ("0::/../b", V2, {"v2/cpu.max": "100000 100000"}, 64),
    "v1": (v1_groups("/a"), v1() + V2, v1_quota("cpu/a", 400000) | v1_quota("cpu", -1), 4),
    "v1, no limit": (v1_groups("/"), v1(), v1_quota("cpu", -1), 64),
    "v1, an ancestor is tighter": (
        v1_groups("/a/b"),
        v1(),
        v1_quota("cpu/a", 200000) | v1_quota("cpu/a/b", -1),
        2,
    ),
    "v1, only the container's group is mounted": (
        v1_groups("/docker/1f/job"),
        v1("/docker/1f"),
        v1_quota("cpu", 600000) | v1_quota("cpu/job", 300000),
        3,
    ),
    "v1, another group is mounted": (v1_groups("/a"), v1("/b"), v1_quota("cpu", 100000), 64),
    "v1, another controller": (v1_groups("/"), v1(), v1_quota("cpuset", 100000), 64),
    "no mount": ("0::/", [], {}, 64),
    "no period": ("0::/", V2, {"v2/cpu.max": "100000 0"}, 64),
    "unknown syntax": ("what", V2, {"v2/cpu.max": "?"}, 64),
}


@pytest.mark.parametrize("case", QUOTAS)
def test_the_default_threads_follow_the_cpu_quota(container, case):
    *layout, expected = QUOTAS[case]
    container(*layout)
    assert thread_count(None) == thread_count(-1) == expected
    assert thread_count(-2) == max(expected - 1, 1)
    assert thread_count(70) == 70


def test_without_proc_there_is_no_quota(container):
    assert thread_count(None) == 64


def test_a_resized_container_is_noticed(container, monkeypatch):
    for second, cores in enumerate([2, 5]):
        monkeypatch.setattr(resources.time, "monotonic", lambda second=second: second)
        container("0::/", V2, {"v2/cpu.max": f"{cores}00000 100000"})
        assert thread_count(None) == cores


@pytest.mark.parametrize(
    ("value", "expected"),
    {"3": 3, "4,2": 4, " 2 , 6": 2, "99": 8, "": 8, "0": 8, "-1": 8, "all": 8, "²": 8}.items(),
)
def test_omp_num_threads_lowers_the_default(container, monkeypatch, value, expected):
    container("0::/", V2, {"v2/cpu.max": "800000 100000"})
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert thread_count(None) == expected


@pytest.mark.parametrize("cores", [1, 3])
def test_every_stage_keeps_to_the_quota(container, tune, pools, cores):
    container("0::/", V2, {"v2/cpu.max": f"{cores}00000 100000"})
    tune(GRAIN=64)
    texts = [f"w{i % 50} w{i % 7} w{i % 31} pie" for i in range(200)]
    vectors = vsm.embed(vsm.Corpus.from_texts(texts), dim=4)
    vsm.nearest(vectors, k=2)
    vsm.cosine(vectors, vectors)
    vsm.Index.build(texts).search_many(texts[:20])
    assert max(pools, default=1) == cores


MEMORY = {
    "v2": ("0::/", V2, {"v2/memory.max": 50_000_000}),
    "v2, an ancestor": ("0::/a/b", V2, {"v2/a/memory.max": 50_000_000, "v2/a/b/memory.max": "max"}),
    "v1": (
        v1_groups("/a"),
        v1(),
        {
            "memory/memory.limit_in_bytes": V1_UNLIMITED,
            "memory/a/memory.limit_in_bytes": 50_000_000,
        },
    ),
    "v1, an ancestor that is not mounted": (
        v1_groups("/pod/1f"),
        v1("/pod/1f"),
        {
            "memory/memory.limit_in_bytes": V1_UNLIMITED,
            "memory/memory.stat": "rss 4096\nhierarchical_memory_limit 50000000\ntotal_rss 4096",
        },
    ),
}


@pytest.mark.parametrize("case", MEMORY)
def test_size_checks_follow_the_memory_limit(container, case):
    container(*MEMORY[case])
    rows = np.ones((3000, 2))
    with pytest.raises(ValueError, match=r"needs 72 MB .* has 50 MB for this process"):
        vsm.cosine(rows, rows)
    assert vsm.cosine(rows, rows[:10]).shape == (3000, 10)


def test_without_a_memory_limit_the_machine_sets_it(container):
    container(v1_groups("/"), v1(), {"memory/memory.limit_in_bytes": V1_UNLIMITED})
    assert resources.memory() == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
