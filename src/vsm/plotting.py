"""Plots made with matplotlib: of an SVD, of words, of a matrix, and of what sets groups apart.

Each function draws on `ax`, or else on a new pyplot figure, and returns the Axes.
"""

import re
from collections.abc import Iterable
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
# Fonts for the scripts that matplotlib's default lacks, on Linux, macOS and Windows.
_FALLBACK_FONTS = re.compile(
    r"Noto Sans (CJK JP|Thai|Devanagari|Bengali|Tamil)|WenQuanYi Zen Hei|Droid Sans Fallback"
    r"|Arial Unicode MS|Microsoft YaHei|Malgun Gothic|Nirmala UI|Leelawadee UI|STIXGeneral"
)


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
    title = f"{n:,} components hold {shares[-1]:.1%} of the energy"
    if k <= n:
        ax.plot(k, shares[k - 1], "o", color=_ACCENT)
        title = f"{threshold * 100:g}% of the energy needs {k:,} of these {n:,} components"
    ax.set(title=title, xlabel="components", ylabel="cumulative energy")
    ax.locator_params("x", integer=True)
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
    vectors = source.vectors(0) if isinstance(source, SVD) else source
    labels = checks.instance("source", vectors, Vectors, "; pass Vectors or an SVD").labels
    places = np.arange(len(labels)) if words is None else _labels.locate(labels, words, "words")
    if not 0 < len(places) <= _MAX_WORDS:
        raise ValueError(f"a plot takes 1 to {_MAX_WORDS} words, not {len(places):,}; choose some")
    chosen = list(labels._take(places))
    points, axis = vectors[chosen], "column {} of U" if isinstance(source, SVD) else "dimension {}"
    if points.shape[1] > 2 and not isinstance(source, SVD):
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
    centres, half_sizes = list(dots), [np.array([3, 3])] * len(dots)
    # The candidate spots spiral outwards by the golden angle, which spreads them evenly.
    spiral = 3 * np.sqrt(np.arange(1000)) * np.exp(2.39996j * np.arange(1000))
    offsets, style = np.column_stack([spiral.real, spiral.imag]), _style(ha="center", va="center")

    for point, dot, text in zip(points, dots, texts, strict=True):
        note = ax.annotate(text, point, (0, 0), textcoords="offset points", **style)
        note.set_in_layout(False)
        half_size, spots = note.get_window_extent().size / per_point / 2 + 1, dot + offsets
        overlaps = half_size + np.array(half_sizes) - np.abs(spots[:, None] - np.array(centres))
        covered = np.maximum(overlaps, 0).prod(axis=2).sum(axis=1)
        outside = ((spots - half_size < frame[0]) | (spots + half_size > frame[1])).any(axis=1)
        best = np.argmin(covered + 1e4 * outside)
        note.xyann = tuple(offsets[best])
        centres.append(spots[best])
        half_sizes.append(half_size)
        # A line joins the point to its label's edge. The point hides it if the label is close.
        edge = np.clip(dot, spots[best] - half_size, spots[best] + half_size)
        line = np.array([point, ax.transData.inverted().transform(edge * per_point)])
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
    weighting = matrix._provenance.weighting
    # A pair that was never seen has a PMI of −∞ and no association score. Neither is 0.
    absent = {"pmi": "−∞", "association": "–"}.get(weighting["scheme"] if weighting else "", "")
    unseen = np.full(matrix.shape, bool(absent))
    unseen[matrix.values.tocoo().coords] = False
    colours, lowest = ("RdBu", -peak) if cells.min() < 0 else ("Blues", 0)
    seen = np.ma.array(cells, mask=unseen)
    image = ax.imshow(seen, colours, aspect="auto", vmin=lowest, vmax=peak)
    ax.figure.colorbar(image, ax=ax)
    ax.set_yticks(range(n_rows), map(_text, matrix.rows), **_style())
    ax.set_xticks(range(n_columns), map(_text, matrix.columns), **_style(rotation=90))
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
    totals = result._counts[:, result._ids[result._place(word)]]
    rates = 100 * np.array([row[-2:] for row in found.table]) / totals
    places, name = np.arange(len(rates)), _text(found.word)

    ax = _axes(ax, 6.4, 1.7 + 0.24 * len(rates))
    ax.hlines(places, *rates.T, color=_FAINT)
    rings = ax.plot(rates[:, 0], places, "o", color=_ACCENT, markerfacecolor="white", clip_on=False)
    dots = ax.plot(rates[:, 1], places, "o", color=_INK, clip_on=False)
    groups = [f"{_text(group)} (n = {n:,})" for group, n in zip(found.groups, totals, strict=True)]
    for text in ax.legend(rings + dots, groups).get_texts():
        text.set(**_style())
    ax.set_yticks(places, [_text(row[1]) for row in found.table], **_style())
    ax.invert_yaxis()
    # On a linear axis, a word such as "the" would squeeze all the others against zero.
    ax.set_xlim(left=0)
    ax.set_xscale("function", functions=(lambda x: np.sign(x) * np.sqrt(np.abs(x)), np.square))
    test = f"score {result.score(word):.1f}, p = {result.p_value(word):.2g}"
    ax.set_xlabel(f"times in the window, per 100 uses of “{name}” (square-root scale)", **_style())
    ax.set_title(f"Contexts that “{name}” gained and lost ({test})", **_style())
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
    bars: list[tuple[Label, float]] = []
    places: list[int] = []
    ax = _axes(ax, 4.6, 0.7 + 0.19 * len(chosen) * (min(k, scores.shape[1]) + 2))
    for n_above, row in enumerate(chosen):
        top = len(bars) + 2 * n_above  # a name takes the room of two bars
        ax.text(0, top, _text(row, 48), **_style(va="center", weight="bold"))
        best = [(word, score) for word, score in scores.top(row, k) if score > 0]
        places += range(top + 1, top + 1 + len(best))
        bars += best
    ax.barh(places, [score for _, score in bars], color=_INK)
    ax.set_yticks(places, [_text(word) for word, _ in bars], **_style())
    ax.set(xlabel=provenance.measure or "score", ylim=(len(bars) + 2 * len(chosen) - 1, -1))
    return ax


def _text(label: Label, max_length: int = 24) -> str:
    return display.printable(display.shortened(label, max_length))


def _style(**others: Any) -> dict[str, Any]:
    """Return the properties that show a label as written: in its script, and $x$ as no formula."""
    from matplotlib import font_manager, rcParams

    installed = filter(_FALLBACK_FONTS.fullmatch, font_manager.get_font_names())
    families = [*rcParams["font.family"], *sorted(installed)]
    return {"parse_math": False, "usetex": False, "fontfamily": families, **others}


def _axes(ax: "Axes | None", width: float, height: float) -> "Axes":
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need matplotlib: pip install matplotlib") from error
    return pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
