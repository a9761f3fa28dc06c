"""Describes the processor and the installed software."""

import os
import platform
import re
import shutil
import subprocess
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from bench.cache import folder

THREADS = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()


def processor() -> str:
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = re.search(r"model name\s*: (.*)", info)
    vectors = " with AVX-512" if "avx512f" in info else " with AVX2" if "avx2" in info else ""
    return f"{THREADS} cores of {name[1] if name else platform.machine()}{vectors}"


def rscript() -> str | None:
    """Return the path of R's interpreter, from the cache's folder `r` or else from the PATH."""
    return shutil.which("Rscript", path=folder() / "r" / "bin") or shutil.which("Rscript")


@cache
def version(package: str) -> str | None:
    """Return a package's version, or None if it is not installed. "r-NAME" is a package of R."""
    if not package.startswith("r-"):
        try:
            return metadata.version(package)
        except metadata.PackageNotFoundError:
            return None
    if not rscript():
        return None
    command = [rscript(), "-e", f"cat(format(packageVersion('{package.removeprefix('r-')}')))"]
    return subprocess.run(command, capture_output=True, text=True).stdout or None
