import signal

import pytest
from hypothesis import HealthCheck, settings

from vsm import _core
from vsm._runtime import cpu as _cpu
from vsm._runtime import parallel as _parallel

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=2000)
settings.load_profile("quick")

# A shell starts a background job with SIGINT ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=[1, 2, 7], ids="{} threads".format)
def n_jobs(request, monkeypatch):
    """Each thread count, with ranges so small that a few tokens make several."""
    monkeypatch.setattr(_parallel, "GRAIN", 8)
    return request.param


@pytest.fixture(params=_cpu.LEVELS[: _core.vector_level() + 1])
def every_vector_path(request, monkeypatch):
    monkeypatch.setattr(_cpu, "level", _cpu.LEVELS.index(request.param))


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
