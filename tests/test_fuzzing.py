"""The fuzzer's targets, on their seeds and on every input with which it has found a fault."""

import fuzzing
import pytest

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

FINDINGS = {}


@pytest.mark.parametrize("target", fuzzing.SEEDS, ids=lambda target: target.__name__)
def test_a_target_holds(target):
    for data in [*fuzzing.SEEDS[target], *FINDINGS.get(target, [])]:
        target(data)
