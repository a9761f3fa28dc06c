"""Runs suites of benchmarks and prints their tables. docs/benchmarks.md explains the method."""

import argparse
import importlib
import re
import time
import traceback
from pathlib import Path

import vsm
from bench import cache, harness, machine, tables
from bench.publish import publish

STANDARD = [
    "core",
    "files",
    "phrases",
    "linguistics",
    "svd",
    "embeddings",
    "change",
    "sklearn",
    "search",
    "rank_bm25",
    "neighbours",
    "ranking",
]
SLOW = ["skipgram", "scale"]
GROUPS = {"standard": STANDARD, "all": STANDARD + SLOW}
TINY_BYTES = 100_000  # A text below this size only checks that the benchmarks run.


def parse_options(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add(
        "suites",
        nargs="*",
        default=["core"],
        metavar="SUITE",
        help=f"{', '.join(STANDARD)}, or 'standard' for these; {', '.join(SLOW)}; or 'all'",
    )
    add("--text", type=Path, help="UTF-8, one document a line (default: the standard corpora)")
    add("--tests", type=Path, help="a folder of evaluation sets, for the tables of quality")
    add("--only", default="", metavar="REGEX", help="run the rows whose 'step: contender' matches")
    add(
        "--processes", type=int, help="fresh processes for each row (default: 5; 1 for a tiny text)"
    )
    add(
        "--peers",
        choices=["complete", "cached", "new"],
        default="complete",
        help="add processes to the slow peers' cached results until there are enough (default), "
        "use those results as they are, or replace them",
    )
    add("--publish", action="store_true", help="rewrite the tables in docs/ and the README")
    add("--resume", action="store_true", help="reuse each suite that this same code has finished")
    options = parser.parse_args(arguments)

    options.suites = [suite for name in options.suites for suite in GROUPS.get(name, [name])]
    if unknown := set(options.suites) - set(GROUPS["all"]):
        parser.error(f"there is no suite named {unknown.pop()!r}")
    if options.text and not options.text.is_file():
        parser.error(f"--text: there is no file {options.text}")
    if options.tests and not options.tests.is_dir():
        parser.error(f"--tests: there is no folder {options.tests}")
    if options.publish and (options.text or options.only):
        parser.error("--publish replaces whole tables, so it cannot go with --text or --only")
    try:
        re.compile(options.only)
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    if options.processes is None:
        is_tiny = options.text and options.text.stat().st_size < TINY_BYTES
        options.processes = 1 if is_tiny else harness.PROCESSES
    if options.processes < 1:
        parser.error("--processes must be at least 1")
    return options


def code() -> tuple[Path, ...]:
    """Return the files of vsm and of the benchmarks, on which a suite's results depend."""
    folders = Path(vsm.__file__).parent, Path(__file__).parent
    files = (path for folder in folders for path in sorted(folder.rglob("*")))
    return tuple(path for path in files if path.suffix in (".py", ".so", ".pyd", ".R"))


def run_suite(suite: str, options: argparse.Namespace) -> list[tuple[str, list[dict], str]]:
    """Return the name, the rows and the caption of each of a suite's tables."""
    settings = options.processes, options.only, options.peers
    key = suite, options.text, str(options.tests), settings, code(), machine.processor()
    path = cache.entry("suites", *key)
    if options.resume and path.exists():
        harness.log(f"The suite {suite} has already finished, so its results are reused.")
        return cache.read(path)
    runner = harness.Runner(options.text, options.tests, *settings)
    found = importlib.import_module(f"bench.{suite}").run(runner)
    results = [(name, rows, runner.caption()) for name, rows in found if rows]
    cache.write(path, results)
    return results


def main(arguments: list[str] | None = None) -> None:
    options, failed = parse_options(arguments), []
    for suite in options.suites:
        start = time.perf_counter()
        try:
            results = run_suite(suite, options)
        except Exception:  # A run is long, so one failure should not cost the other suites.
            traceback.print_exc()
            failed.append(suite)
            continue
        for name, rows, _ in results:
            print(f"\n## {name}\n\n{tables.markdown(rows)}", flush=True)
        if options.publish:
            publish(results)
        harness.log(f"The suite {suite} took {time.perf_counter() - start:.0f} s.")
    if failed:
        raise SystemExit(f"These suites failed, and have no results: {', '.join(failed)}")


if __name__ == "__main__":
    main()
