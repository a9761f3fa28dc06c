import signal
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from vsm._support import parallel, tuning

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("sanitized", settings.get_profile("quick"), max_examples=10)
settings.register_profile("brief", settings.get_profile("sanitized"))
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=2000)
settings.load_profile("quick")

# A shell starts a background job with SIGINT ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    """With the brief profile, test only two threads and this CPU's best vector path."""
    if config.getoption("hypothesis_profile") == "brief":
        wanted = {"n_jobs": 2, "every_vector_path": tuning.VECTOR_LEVELS[tuning.best_level()]}

        def is_wanted(item):
            parameters = item.callspec.params if hasattr(item, "callspec") else {}
            return all(parameters.get(name, value) == value for name, value in wanted.items())

        items[:] = filter(is_wanted, items)


@pytest.fixture
def tune():
    """A function that lowers values of `vsm._support.tuning` until the test ends."""
    with ExitStack() as stack:
        yield lambda **values: stack.enter_context(tuning.override(**values))


@pytest.fixture
def pools(monkeypatch):
    """The number of threads of each pool that vsm has started during the test."""
    sizes = []

    class Recording(parallel._Pool):
        def __init__(self, threads):
            sizes.append(threads)
            super().__init__(threads)

    monkeypatch.setattr(parallel, "_Pool", Recording)
    return sizes


@pytest.fixture(params=[1, 2, 7], ids="{} threads".format)
def n_jobs(request, tune):
    """Each thread count, with ranges so small that a few tokens make several."""
    tune(GRAIN=8, LONGEST_CALL=64)
    return request.param


@pytest.fixture(params=tuning.VECTOR_LEVELS[: tuning.best_level() + 1])
def every_vector_path(request, tune):
    tune(VECTOR_LEVEL=tuning.VECTOR_LEVELS.index(request.param))


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
