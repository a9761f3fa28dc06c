import json
import shlex
from pathlib import Path

import pytest

from vsm.cli import main


class Shell:
    def __init__(self, capsys):
        self._capsys = capsys

    def _run(self, line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return status, *self._capsys.readouterr()

    def __call__(self, line):
        status, out, err = self._run(line)
        assert (status, err) == (0, "")
        return out

    def json(self, line):
        return json.loads(self(f"{line} --json"))

    def refuses(self, line):
        """Return the one line with which a command fails."""
        status, out, err = self._run(line)
        assert status
        assert (out, err.count("\n")) == ("", 1)
        return err


@pytest.fixture
def shell(in_scratch_folder, capsys):
    Path("fruit.txt").write_text(
        "sweet cherry pie\nsweet plum pie\nbig data sets\nbig file sets\n" * 5
    )
    return Shell(capsys)
