"""Plots made with matplotlib: of an SVD, of words, of a matrix, and of what sets groups apart.

Each function draws on `ax`, or else on a new pyplot figure, and returns the Axes.
"""

import os
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from vsm._support import checks, display
from vsm._support import labels as _labels
from vsm._support.types import Floats, Label
from vsm.decomposition.truncated import SVD, svd
from vsm.linguistics.changes import Change
from vsm.matrix import as_matrix
from vsm.vectors.items import unit
from vsm.vectors.labelled import Vectors

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["change", "energy", "heatmap", "keywords", "words"]

_MAX_WORDS = 200
_MAX_SIDE = 100
_MAX_WRITTEN_SIDE = 16  # a heat map up to this size also shows its values as text
_INK, _ACCENT, _FAINT = "#1f5fa8", "#c2410c", "#999999"
_MEASURE_TITLES = {
    "log-likelihood": "log-likelihood (G²)",
    "chi-squared": "chi-squared (χ²)",
    "t-score": "t-score",
    "log-dice": "log-Dice",
    "npmi": "normalised PMI",
    "log-ratio": "log ratio (base 2)",
}


def energy(decomposition: SVD, threshold: float = 0.9, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the share of the energy, Σ s² / Σ A², that the first k components hold.

    A line marks `threshold`, and a point marks the smallest k that reaches it.

    Examples
    --------
    >>> energy(vsm.svd([[3, 0], [0, 4]])).get_xlabel()
    'components'
    """
    shares = checks.instance("decomposition", decomposition, SVD).energy
    threshold, ax = checks.positive("threshold", threshold, 1), _axes(ax, 6.4, 4)
    n = len(shares)
    ax.plot(np.arange(n + 1), [0, *shares], color=_INK, marker="o" if n <= 40 else "")
    ax.axhline(threshold, color=_ACCENT, linestyle="--", linewidth=1)
    k = int(np.searchsorted(shares, threshold - 1e-12)) + 1
    if k <= n:
        ax.plot(k, shares[k - 1], "o", color=_ACCENT)
        title = f"{threshold * 100:g}% of the energy needs {k:,} of these {n:,} components"
    else:
        title = f"{n:,} components hold {shares[-1]:.1%} of the energy"
    ax.set(title=title, xlabel="components", ylabel="cumulative energy", ylim=(0, 1.04))
    ax.set_xlim(left=0)
    ax.locator_params("x", integer=True)
    ax.yaxis.set_major_formatter("{x:.0%}")
    return ax


def words(
    source: Vectors | SVD, words: Iterable[Label] | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw up to 200 words in two dimensions, with labels placed so that they do not overlap.

    For an SVD, the first two columns of U are drawn. Vectors of two dimensions are drawn as they
    are. Wider ones are scaled to length 1 and projected on the chosen words' principal components.

    Examples
    --------
    >>> [text.get_text() for text in words(Vectors([[1, 0], [0, 1]], ["a", "b"])).texts]
    ['a', 'b']
    """
    is_svd = isinstance(source, SVD)
    vectors = source.vectors(0) if isinstance(source, SVD) else source
    labels = checks.instance("source", vectors, Vectors, "; pass Vectors or an SVD").labels
    places = np.arange(len(labels)) if words is None else _labels.locate(labels, words, "words")
    if not 0 < len(places) <= _MAX_WORDS:
        raise ValueError(f"a plot takes 1 to {_MAX_WORDS} words, not {len(places):,}; choose some")
    chosen = list(labels._take(places))
    points, axis = vectors[chosen], "column {} of U" if is_svd else "dimension {}"
    if points.shape[1] > 2 and not is_svd:
        rows = unit(points)
        points, axis = svd(rows - rows.mean(axis=0), 2).vectors().values, "principal component {}"
    points = np.pad(points[:, :2].astype(np.float64), [(0, 0), (0, max(0, 2 - points.shape[1]))])

    side = max(6, len(chosen) ** 0.5)
    ax = _axes(ax, 1.25 * side, side)
    ax.scatter(points[:, 0], points[:, 1], s=16, color=_INK, zorder=3)
    ax.set(xlabel=axis.format(1), ylabel=axis.format(2))
    ax.margins(0.14)
    _label(ax, points, [_text(word) for word in chosen])
    return ax


def _label(ax: "Axes", points: Floats, texts: list[str]) -> None:
    """Put each text at the nearest spot that covers no point and no earlier text."""
    figure: Any = ax.get_figure()
    figure.draw_without_rendering()
    per_point = figure.dpi / 72
    dots, frame = ax.transData.transform(points) / per_point, ax.bbox.get_points() / per_point
    centres, half_sizes = list(dots), [np.array([2.5, 2.5])] * len(dots)
    # The candidate spots lie in twelve directions at eight distances, in points, best first.
    angles = np.radians([0, 180, 90, 270, 45, 135, 315, 225, 22, 158, 338, 202])
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    gaps = np.repeat([4, 9, 16, 24, 34, 46, 60, 80], len(angles))[:, None]
    directions = np.tile(directions, (len(gaps) // len(angles), 1))
    to_edge = directions / np.abs(directions).max(axis=1)[:, None]  # of a square of side 2

    for point, dot, text in zip(points, dots, texts, strict=True):
        style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 10, **_style([text])}
        note = ax.annotate(text, tuple(point), (0, 0), textcoords="offset points", **style)
        note.set_in_layout(False)
        half_size = note.get_window_extent().size / per_point / 2 + 1
        offsets = to_edge * half_size + directions * gaps
        spots = dot + offsets
        overlaps = half_size + np.array(half_sizes) - np.abs(spots[:, None] - np.array(centres))
        covered = np.maximum(overlaps, 0).prod(axis=2).sum(axis=1)
        outside = ((spots - half_size < frame[0]) | (spots + half_size > frame[1])).any(axis=1)
        best = int(np.argmin(covered + 1e4 * outside))
        note.xyann = tuple(offsets[best])
        centres.append(spots[best])
        half_sizes.append(half_size)
        if gaps[best] > 4:  # a distant label gets a line to its point
            end = (dot + directions[best] * gaps[best]) * per_point
            line = np.array([point, ax.transData.inverted().transform(end)])
            ax.plot(*line.T, color=_FAINT, linewidth=0.6, scalex=False, scaley=False)


def heatmap(matrix: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a Matrix of up to 100 × 100 cells, such as one from `Matrix.select`.

    Examples
    --------
    >>> len(heatmap(vsm.Matrix([[1, 0], [2, 5]], ["a", "b"], ["x", "y"])).texts)
    4
    """
    matrix = as_matrix(matrix, "matrix")
    n_rows, n_columns = matrix.shape
    if not 0 < min(matrix.shape) <= max(matrix.shape) <= _MAX_SIDE:
        raise ValueError(
            f"a heat map takes 1 to {_MAX_SIDE} rows and columns, not {n_rows:,} × {n_columns:,}; "
            "select some"
        )
    cells, written = matrix.values.toarray(), max(matrix.shape) <= _MAX_WRITTEN_SIDE
    width, height = (0.75, 0.45) if written else (0.2, 0.2)
    ax = _axes(ax, 2.8 + width * n_columns, 1.8 + height * n_rows)
    peak = float(np.abs(cells).max()) or 1
    unseen = np.zeros(matrix.shape, bool)
    weighting = matrix._provenance.weighting
    # A pair that was never seen has a PMI of −∞ and no association score. Neither is 0.
    absent = {"pmi": "−∞", "association": "–"}.get(weighting["scheme"] if weighting else "", "")
    if absent:
        unseen[:] = True
        unseen[matrix.values.tocoo().coords] = False
    colours, lowest = ("RdBu", -peak) if cells.min() < 0 else ("Blues", 0)
    seen = np.ma.array(cells, mask=unseen)
    image = ax.imshow(seen, colours, aspect="auto", vmin=lowest, vmax=peak)
    ax.figure.colorbar(image, ax=ax)
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    _set_labels(ax.yaxis, range(n_rows), matrix.rows)
    _set_labels(ax.xaxis, range(n_columns), matrix.columns, **slanted)
    if written:
        for (row, column), value in np.ndenumerate(cells):
            colour = "white" if abs(value) > 0.6 * peak else "black" if value else _FAINT
            text = absent if unseen[row, column] else display.number(value.item(), digits=3)
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
    return ax


def change(result: Change, word: Label, k: int = 8, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the k contexts that a word gained most, and the k that it lost.

    Each has its rate in the word's windows in the first group, as a ring, and in the second, as a
    dot. The two stay distinct when printed in grey.

    Examples
    --------
    >>> corpus = vsm.Corpus.from_texts(["grey mouse"] * 20 + ["wireless mouse"] * 20)
    >>> ax = change(vsm.change(corpus, [1950] * 20 + [2000] * 20), "mouse")
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['wireless', 'grey']
    """
    result = checks.instance("result", result, Change, "; make one with vsm.change")
    found = result.explain(word, checks.integer("k", k, 1, _MAX_SIDE // 2))
    if not found.table:
        raise ValueError(f"{found.word!r} has neither gained nor lost a context")
    totals, n_gained = result._counts[:, result._ids[result._place(word)]], len(found.gained)
    rates = 100 * np.array([row[-2:] for row in found.table]) / totals
    places = np.arange(len(rates)) + 0.6 * (np.arange(len(rates)) >= n_gained)

    ax = _axes(ax, 6.4, 1.7 + 0.24 * len(rates))
    ax.hlines(places, *rates.T, color=_FAINT, linewidth=1.2)
    styles: list[dict[str, Any]] = [{"color": _ACCENT, "mfc": "white"}, {"color": _INK}]
    marks = [
        ax.plot(column, places, "o", markeredgewidth=1.4, clip_on=False, zorder=3, **style)[0]
        for column, style in zip(rates.T, styles, strict=True)
    ]
    names = [f"{_text(group)} (n = {n:,})" for group, n in zip(found.groups, totals, strict=True)]
    legend = ax.legend(
        marks, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderpad=0
    )
    for text in legend.get_texts():
        text.set(**_style(names))
    margin = ax.get_yaxis_transform()
    for side, rows in (("gained", places[:n_gained]), ("lost", places[n_gained:])):
        if len(rows):
            ax.text(1.01, rows.mean(), side, rotation=270, va="center", transform=margin)
    if 0 < n_gained < len(places):
        ax.axhline(n_gained - 0.2, color=_FAINT, linewidth=0.6, linestyle=":")
    _set_labels(ax.yaxis, places, [row[1] for row in found.table])
    # On a linear axis, a word such as "the" would squeeze all the others against zero.
    signed_root, signed_square = (lambda x: np.sign(x) * np.abs(x) ** 0.5), (lambda x: x * abs(x))
    ax.set_xscale("function", functions=(signed_root, signed_square))
    steps = np.outer(10.0 ** np.arange(-4, 6), [1, 2, 5]).ravel()
    ticks = [0, *steps[(rates.max() / 50 < steps) & (steps <= 1.1 * rates.max())]]
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set(ylim=(places[-1] + 0.7, -0.7), xlim=(-0.0005 * rates.max(), 1.1 * rates.max()))
    ax.spines[["top", "right"]].set_visible(False)
    name = _text(found.word)
    test = f"score {result.score(word):.1f}, p = {result.p_value(word):.2g}"
    style = _style([name])
    ax.set_xlabel(f"times in the window, per 100 uses of “{name}” (square-root scale)", **style)
    ax.set_title(f"Contexts of “{name}” ({test})", loc="left", pad=26, **style)
    return ax


def keywords(
    scores: Any, rows: Iterable[Label] | None = None, k: int = 10, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw the `k` best words of each row of `association` as bars, under the row's name.

    The rows are groups for keywords, and words for collocates. Only positive scores are drawn.

    Examples
    --------
    >>> counts = vsm.Matrix([[9, 1], [2, 8]], ["tales", "laws"], ["sea", "court"])
    >>> [label.get_text() for label in keywords(vsm.association(counts)).get_yticklabels()]
    ['sea', 'court']
    """
    scores, k = as_matrix(scores, "scores"), checks.integer("k", k, 1)
    provenance = scores._provenance
    scores = scores.T if provenance.words == "rows" else scores
    chosen = scores.rows if rows is None else _labels.Labels(rows, "rows")
    if not 0 < len(chosen) * min(k, scores.shape[1]) <= _MAX_WORDS:
        raise ValueError(
            f"a plot takes 1 to {_MAX_WORDS} words, not {k:,} for each of {len(chosen):,} rows; "
            "choose some rows, or lower k"
        )
    best = [[cell for cell in scores.top(row, k) if cell[1] > 0] for row in chosen]
    gap = 1.6  # the room for a row's name, in bars
    height = sum(len(cells) + gap for cells in best)
    ax, top = _axes(ax, 4.6, 0.7 + 0.19 * height), 0.0
    ticks: dict[float, Label] = {}
    for row, cells in zip(chosen, best, strict=True):
        places, values = top + gap + np.arange(len(cells)), [value for _, value in cells]
        heading: dict[str, Any] = {"va": "center", "weight": "bold", **_style([row])}
        ax.text(0, top + gap - 1, _text(row, 48), **heading)
        bars = ax.barh(places, values, 0.72, color=_INK)
        ax.bar_label(bars, [display.number(v, 3) for v in values], padding=3, fontsize=8)
        ticks |= dict(zip(places, (word for word, _ in cells), strict=True))
        top += gap + len(cells)
    _set_labels(ax.yaxis, ticks, ticks.values(), fontsize=9)
    ax.margins(x=0.12)
    ax.set(xlim=(0, None), ylim=(height - 0.2, 0))
    measure = provenance.measure
    ax.set_xlabel(_MEASURE_TITLES.get(str(measure), "score"))
    ax.tick_params("y", length=0)
    ax.tick_params("x", labelsize=9)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return ax


def _text(label: Label, max_length: int = 24) -> str:
    return display.printable(display.shortened(label, max_length))


def _set_labels(axis: Any, places: Iterable[float], labels: Iterable[Label], **style: Any) -> None:
    texts = list(map(_text, labels))
    axis.set_ticks(list(places), texts, **style, **_style(texts))


def _style(labels: Iterable[Label]) -> dict[str, Any]:
    """Return the properties that show labels as written: in any script, and $x$ as no formula."""
    from matplotlib import font_manager, rcParams

    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    codes = sorted({ord(character) for label in labels for character in _text(label)})
    others = filter(None, (_font_with(code) for code in codes if not usual.get_char_index(code)))
    families = list(dict.fromkeys([*rcParams["font.family"], *others]))
    return {"parse_math": False, "usetex": False, "fontfamily": families}


@cache
def _font_with(code: int) -> str | None:
    """Return the name of an installed font that has this character."""
    from matplotlib.font_manager import fontManager, get_font

    for font in sorted(fontManager.ttflist, key=lambda font: font.name):
        is_regular = (font.style, font.weight) == ("normal", 400) and "Last Resort" not in font.name
        if is_regular and os.path.exists(font.fname) and get_font(font.fname).get_char_index(code):
            return font.name
    return None


def _axes(ax: "Axes | None", width: float, height: float) -> "Axes":
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need matplotlib: pip install matplotlib") from error
    return pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
