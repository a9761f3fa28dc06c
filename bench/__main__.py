"""python -m bench [SUITE ...]: runs suites, and prints their tables."""

import argparse
import importlib
import re
from pathlib import Path

from bench import harness

SUITES = ["core", "scaling", "svd", "embeddings", "sklearn", "search", "scale"]
DOCS = Path(__file__).parent.parent / "docs"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add(
        "suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}, or all (default: core)"
    )
    add("--text", type=Path, help="UTF-8, one document a line (default: the standard corpora)")
    add("--tests", type=Path, help="a folder of evaluation sets: see docs/benchmarks.md")
    add("--publish", action="store_true", help="put the tables and the chart in docs/")
    options = parser.parse_args()
    suites = SUITES if options.suites == ["all"] else options.suites or ["core"]
    if unknown := set(suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    if options.publish and options.text:
        parser.error("the published figures are those of the standard corpora")

    for suite in suites:
        for name, rows in importlib.import_module(f"bench.{suite}").run(options):
            print(f"\n## {name}\n\n{harness.markdown(rows)}", flush=True)
            if options.publish:
                publish(name, rows)


def publish(name: str, rows: list[dict]) -> None:
    """Replace the table that follows <!-- name --> in the docs, and redraw the chart."""
    from bench import chart

    table = f"<!-- {name} -->\n{harness.markdown(rows)}\n"
    for page in DOCS.glob("*.md"):
        text = page.read_text("utf-8")
        page.write_text(re.sub(rf"<!-- {name} -->\n(\|.*\n)*", lambda _: table, text), "utf-8")
    chart.draw(DOCS / "benchmarks.md", DOCS / "images" / "speed.png")


if __name__ == "__main__":
    main()
