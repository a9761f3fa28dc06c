"""python tools/fuzz.py TARGET [libFuzzer's options]: fuzzes a function of tests/fuzzing.py."""

import os
import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
with atheris.instrument_imports(include=["vsm", "fuzzing"]):
    import fuzzing

target, findings = getattr(fuzzing, sys.argv[1]), f"-artifact_prefix={os.getcwd()}/"
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    Path("seeds").mkdir()
    for number, seed in enumerate(fuzzing.SEEDS[target]):
        Path("seeds", str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], "seeds", findings, *sys.argv[2:]], target)
    atheris.Fuzz()
