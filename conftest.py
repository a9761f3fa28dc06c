"""Sets the stage for the examples in docstrings."""

import os

import pytest

import vsm

os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(autouse=True)
def _examples_run_in_a_scratch_folder(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace["vsm"] = vsm
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
