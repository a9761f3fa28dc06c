import os
import subprocess
import sys
from pathlib import Path


def test_scikit_learns_own_text_tests_pass_under_the_patch(tmp_path):
    suite = "sklearn.feature_extraction.tests.test_text"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "-p",
        "swap",
        "-p",
        "no:cacheprovider",
    ]
    inherited = filter(None, [os.environ.get("PYTHONPATH")])  # where a checked build may be
    result = subprocess.run(
        [*command, "--pyargs", suite],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *inherited])},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
