"""A pytest plugin that runs scikit-learn's own tests under `patch`."""

import pytest

import vsm.sklearn
from vsm._support import tuning


def pytest_collection(session):
    vsm.sklearn.patch()


def pytest_collection_modifyitems(items):
    for name in ("CountVectorizer", "HashingVectorizer", "TfidfTransformer", "TfidfVectorizer"):
        assert all(getattr(item.module, name) is getattr(vsm.sklearn, name) for item in items)


def pytest_generate_tests(metafunc):
    """Run each test twice, because their texts are too short to reach the kernels otherwise."""
    metafunc.parametrize("few_characters", [tuning.FEW_CHARACTERS, -1], indirect=True)


@pytest.fixture(autouse=True)
def few_characters(request):
    with tuning.override(FEW_CHARACTERS=request.param):
        yield
