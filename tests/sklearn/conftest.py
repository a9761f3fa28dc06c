import pytest


@pytest.fixture(params=["few", "many", "many on threads"])
def every_size(request, tune):
    """Makes a small input take the path of a small one, a larger one, and one of many ranges."""
    if request.param != "few":
        tune(FEW_CHARACTERS=-1)
    if request.param == "many on threads":
        tune(GRAIN=64)
