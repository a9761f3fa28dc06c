"""The chart of how many times longer each peer takes, drawn from the published tables."""

import re
from pathlib import Path

from matplotlib.figure import Figure

from bench.harness import cell

TABLES = ["core", "svd", "embedding-time", "sklearn", "search"]


def peers(page: str) -> dict[str, float]:
    """Return the ratio of each peer whose result agrees, under the step's name and its own."""
    found, step = {}, ""
    for table in re.findall(rf"<!-- (?:{'|'.join(TABLES)}) -->\n((?:\|.*\n)*)", page):
        for line in table.splitlines()[2:]:
            title, contender, _, _, ratio = (text.strip() for text in line.split("|")[1:6])
            step = title or step
            if not contender.startswith("vsm") and "not within" not in line:
                found[f"{step}: {contender}".replace("`", "")] = float(ratio[:-1].replace(",", ""))
    return found


def draw(page: Path, output: Path) -> None:
    rows = peers(page.read_text("utf-8"))
    figure = Figure((9, 0.9 + 0.25 * len(rows)), layout="constrained")
    ax, ratios = figure.add_subplot(), list(rows.values())
    colours = ["#1f5fa8" if ratio >= 1 else "#c2410c" for ratio in ratios]
    ax.barh(range(len(rows)), [ratio - 1 for ratio in ratios], 0.7, left=1, color=colours)
    for place, ratio in enumerate(ratios):
        ax.text(max(ratio, 1) * 1.06, place, f"{cell(ratio)}×", va="center", fontsize=8)
    ax.set_yticks(range(len(rows)), list(rows), fontsize=8)
    ax.set(xscale="log", xlabel="the peer's time over vsm's", ylim=(len(rows) - 0.4, -0.6))
    ax.set_xlim(min(1, 0.8 * min(ratios)), 2 * max(ratios))
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(output, dpi=110)
