"""``python -m vsm.sklearn script.py ARGS`` calls `patch`, and then runs the script."""

import multiprocessing
import os
import sys
from pathlib import Path
from types import ModuleType

from vsm.sklearn.switching import patch

_USAGE = "usage: python -m vsm.sklearn script.py [ARGS ...]"


def main() -> None:
    """Run the script with the arguments, import path and module that Python would give it."""
    script = sys.argv[1] if len(sys.argv) > 1 else ""
    if script in ("-h", "--help"):
        print(f"{_USAGE}\n\nRuns the script with vsm's classes in the place of scikit-learn's.")
        return
    if not os.path.isfile(script):
        print(f"{_USAGE}\nthere is no file {script!r}" if script else _USAGE, file=sys.stderr)
        sys.exit(2)
    del sys.argv[0]
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(script))
    patch()
    multiprocessing.set_forkserver_preload([])  # The server would import the script unpatched.
    # runpy would make `__file__` equal sys.argv[0], and take the module away before exit handlers.
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = path = os.path.join(os.getcwd(), script)
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))


if __name__ == "__main__":
    main()
