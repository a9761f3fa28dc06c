"""The fuzzer's targets, on their seeds and on every input with which it has found a fault."""

import fuzzing
import pytest

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

FINDINGS = {}  # for a target, a list of bytes


@pytest.mark.parametrize("target", fuzzing.SEEDS, ids=lambda target: target.__name__)
def test_a_target_holds(target):
    assert all(map(target, fuzzing.SEEDS[target]))
    for data in FINDINGS.get(target, []):
        target(data)
