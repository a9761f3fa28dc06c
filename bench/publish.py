"""Puts results in the manual, and derives the README's table and the chart from that page."""

from pathlib import Path

from bench import tables
from bench.checks import INEXACT

ROOT = Path(__file__).parent.parent
COMPARISONS = ["core", "phrases", "svd", "embedding-time", "sklearn", "search", "neighbours"]

# The README's title for a step, the step, and a peer. None means the fastest peer that is exact.
HEADLINES = [
    ("A file to token ids", "File to token ids", None),
    ("Window counts", "Window counts", None),
    ("Finding and joining phrases", "Find and join pairs", None),
    ("SVD, 300 components within 0.1%", "SVD, k = 300", "SciPy's `svds`, ARPACK"),
    ("SVD, 300 components within 0.1%", "SVD, k = 300", None),
    ("8 million tokens to word vectors", "`prose.txt` to word vectors", None),
    ("52 million tokens to word vectors", "`books.txt` to word vectors", None),
    ("`TfidfVectorizer().fit_transform`", "Tf-idf: words", None),
    ("`TruncatedSVD(100).fit_transform`", "`TruncatedSVD(100)`", "scikit-learn"),
    ("Text to a BM25 index", "Text to a BM25 index", None),
    ("1,000 searches", "1,000 searches", None),
    ("`most_similar`, the first call", "`most_similar`, the first call", None),
    ("`most_similar`, a later call", "`most_similar`, a later call", None),
]


def publish(results: list[tuple[str, list[dict], str]], root: Path = ROOT) -> None:
    """Publish a suite's tables, each given as its name, its rows and its caption."""
    for name, rows, caption in results:
        tables.replace(sorted(root.glob("docs/*.md")), name, rows, caption)
    page = root / "docs" / "benchmarks.md"
    rows = [row for name in COMPARISONS for row in tables.read(page, name) if row["Ratio"]]
    tables.replace([root / "README.md"], "headline", headlines(rows))
    draw(rows, root / "docs" / "images" / "speed.png")


def ratio(row: dict) -> float:
    return float(row["Ratio"].rstrip("×").replace(",", ""))


def is_peer(row: dict) -> bool:
    return not row["Contender"].startswith("vsm")


def is_exact(row: dict) -> bool:
    return INEXACT not in row.get("Result", "")


def headlines(rows: list[dict]) -> list[dict]:
    table = []
    for title, step, name in HEADLINES:
        contenders = [row for row in rows if row["Step"] == step]
        peers = [row for row in contenders if is_peer(row) and name in (None, row["Contender"])]
        if peers:
            ours, peer = contenders[0], min(peers, key=lambda row: (not is_exact(row), ratio(row)))
            table.append(
                {
                    "Work": title,
                    "First run, s": ours["First run"],
                    "Warm, s": ours["Warm"],
                    "Against": peer["Contender"],
                    "Times as fast": peer["Ratio"],
                    "Peak MB": ours["Peak MB"],
                    "Peer's MB": peer["Peak MB"],
                }
            )
    return table


def draw(rows: list[dict], output: Path) -> None:
    """Draw a bar for each peer. It is orange, and points left, where the peer is the faster."""
    from matplotlib.figure import Figure

    peers = list(filter(is_peer, rows))
    ratios = list(map(ratio, peers))
    titles = [
        f"{row['Step']}: {row['Contender']}{'' if is_exact(row) else ' (less exact)'}"
        for row in peers
    ]
    figure = Figure((9, 0.9 + 0.22 * len(peers)), layout="constrained")
    ax = figure.add_subplot()
    colours = ["#1f5fa8" if value >= 1 else "#c2410c" for value in ratios]
    ax.barh(range(len(peers)), [value - 1 for value in ratios], 0.7, left=1, color=colours)
    for place, row in enumerate(peers):
        ax.text(max(ratio(row), 1) * 1.06, place, row["Ratio"], va="center", fontsize=8)
    ax.set_yticks(range(len(peers)), [title.replace("`", "") for title in titles], fontsize=8)
    ax.set(xscale="log", xlabel="the peer's first run divided by vsm's")
    ax.set(xlim=(min(1, 0.8 * min(ratios)), 2 * max(ratios)), ylim=(len(peers) - 0.4, -0.6))
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(output, dpi=110)
