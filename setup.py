"""Builds the Cython kernels. Everything else is declared in pyproject.toml."""

import multiprocessing
import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCE = Path("src/vsm")
CHECKED = os.environ.get("VSM_BOUNDS_CHECK") == "1"

# No -march=native and no -ffast-math: a wheel must run anywhere and give the same bits.
# Fusing a * b + c would round differently from one CPU to the next.
FLAGS = ["-ffp-contract=off", *(["-O1", "-g1", "-fno-wrapv"] if CHECKED else ["-O3", "-g0"])]
BUILD = "build/checked" if CHECKED else "build/fast"

extensions = [
    Extension(
        ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts),
        [path.as_posix()],
        include_dirs=[(SOURCE / "_native").as_posix()],
        depends=[header.as_posix() for header in SOURCE.rglob("*.h")],
        extra_compile_args=["/O2"] if sys.platform == "win32" else FLAGS,
    )
    for path in sorted(SOURCE.rglob("*.pyx"))
]

# Cython's support for memoryviews is most of each kernel's C, so it is compiled once and shared.
SHARED = "vsm._native._shared"
extensions.append(Extension(SHARED, [], extra_compile_args=extensions[0].extra_compile_args))
CORES = os.cpu_count() or 1

setup(
    ext_modules=cythonize(
        extensions,
        shared_utility_qualified_name=SHARED,
        # Elsewhere a new process imports this file again, and would start another build.
        nthreads=CORES if multiprocessing.get_start_method() == "fork" else 0,
        build_dir=BUILD,
        include_path=[SOURCE.parent.as_posix()],
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            # No kernel may rely on the GIL. See "Design rules" in docs/architecture.md.
            "freethreading_compatible": True,
        },
    ),
    options={"build": {"build_base": BUILD}, "build_ext": {"parallel": CORES, "force": CHECKED}},
)
