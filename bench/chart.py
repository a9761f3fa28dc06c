"""The chart of how many times longer each peer takes."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from bench.harness import cell

TABLES = ["core", "svd", "embedding-time", "sklearn", "search"]


def draw(results: Path, output: Path) -> None:
    files = [results / f"{name}.json" for name in TABLES]
    rows = [row for file in files if file.exists() for row in json.loads(file.read_text())]
    rows = [row for row in rows if not row["Contender"].startswith("vsm")]
    if not rows:
        return
    figure = Figure((9, 0.9 + 0.25 * len(rows)), layout="constrained")
    ax, ratios = figure.add_subplot(), [row["Ratio"] for row in rows]
    colours = ["#1f5fa8" if ratio >= 1 else "#c2410c" for ratio in ratios]
    ax.barh(range(len(rows)), [ratio - 1 for ratio in ratios], 0.7, left=1, color=colours)
    for place, ratio in enumerate(ratios):
        ax.text(max(ratio, 1) * 1.06, place, f"{cell(ratio)}×", va="center", fontsize=8)
    labels = [f"{row['Step']}: {row['Contender']}".replace("`", "") for row in rows]
    ax.set_yticks(range(len(rows)), labels, fontsize=8)
    ax.set(xscale="log", xlabel="the peer's time over vsm's", ylim=(len(rows) - 0.4, -0.6))
    ax.set_xlim(min(1, 0.8 * min(ratios)), 2 * max(ratios))
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.spines[["top", "right"]].set_visible(False)
    output.parent.mkdir(exist_ok=True)
    figure.savefig(output, dpi=110)
