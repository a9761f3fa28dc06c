"""``python -m vsm.sklearn script.py ARGS`` calls `patch`, and then runs the script."""

import os
import runpy
import sys

from vsm.sklearn._switching import patch

_USAGE = "usage: python -m vsm.sklearn script.py [ARGS ...]"


def main() -> None:
    """Run the script with the arguments and the import path that Python would give it."""
    script = sys.argv[1] if len(sys.argv) > 1 else ""
    if script in ("-h", "--help"):
        print(f"{_USAGE}\n\nRuns the script with vsm's classes in the place of scikit-learn's.")
        return
    if not os.path.exists(script):
        print(f"{_USAGE}\nthere is no file {script!r}" if script else _USAGE, file=sys.stderr)
        sys.exit(2)
    del sys.argv[0]
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(script))
    patch()
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
