"""Plots of rect-list candidates."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.text import Annotation

from ...analysis.rectlist import rect_lists
from ...analysis.rectlist.preview import Preview, Quad
from ...corpus.corpus import Corpus
from .. import style

VERDICT_COLOURS = {"rect": style.GOOD, "conditional": style.SKY, "no": style.BAD, "unknown": style.UNKNOWN}
ROLE_COLOURS = {"constant": "#DDDDDD", "follows x": "#AAD9F4", "follows y": "#F7F1A0"}
ROLE_COLOURS |= {"follows x and y": "#99D8C7", "breaks": "#EEA877"}
MARKS = {"holds": "✓", "if": "✓ if the condition holds:", "fails": "✗", "undecided": "?"}
NO_SHADERS = "This corpus has no geometry shaders."
_LABELLED, _ROWS = 12, 16  # the most vertices with a number, and components in the static grid


def rect_verdicts(verdicts: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The rows of `rect_lists` by verdict and failed rule, and how many of each Intel's rule accepts."""
    if verdicts.empty:
        return style.nothing(ax, NO_SHADERS)
    counts = verdicts.groupby(["verdict", "rule"], observed=True, dropna=False).igc.agg(["size", "sum"])
    ax = style.axes(ax, height=1.1 + 0.4 * len(counts))
    labels = [verdict if pd.isna(rule) else f"{verdict}: {rule}" for verdict, rule in counts.index]
    bars = ax.barh(labels, counts["size"], color=[VERDICT_COLOURS[verdict] for verdict, _ in counts.index])
    ax.bar_label(bars, fmt="{:,.0f}", padding=3)
    ax.barh(labels, counts["sum"], height=0.25, color="black", label="accepted by Intel's rule")
    ax.invert_yaxis()
    ax.locator_params(axis="x", integer=True)
    ax.set_xlabel("Geometry entry points")
    ax.set_title("Rect-list verdicts", loc="left", pad=12)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    return ax


class QuadPanels:
    """The emitted strip beside the inferred rectangle. The artists are made once, so a redraw is quick."""

    def __init__(self, left: Axes, right: Axes) -> None:
        self.axes = left, right
        for ax, title in zip(self.axes, ("Emitted strip", "Inferred from vertices 0, 1 and 2"), strict=True):
            ax.set(xticks=[], yticks=[])
            ax.set_title(title, fontsize=10, y=1)
        self.strip = PolyCollection([], facecolor=(style.BLUE, 0.25), edgecolor=style.BLUE)
        self.rectangle = PolyCollection([], facecolor=(style.GREEN, 0.25), edgecolor=style.GREEN)
        left.add_collection(self.strip)
        right.add_collection(self.rectangle)
        self.dots = [ax.plot([], [], "o", color=style.BLUE, markersize=4)[0] for ax in self.axes]
        (self.gaps,) = right.plot([], [], ":", color=style.BAD)
        (self.wrong,) = right.plot([], [], "X", color=style.BAD, markersize=11)
        self.numbers: list[Annotation] = []

    def show(self, quad: Quad) -> None:
        points, inferred, strips = quad.points, quad.inferred, quad.strips
        self.strip.set_verts(
            [points[n : n + 3] for n in range(len(points) - 2) if strips[n] == strips[n + 2]]
        )
        self.rectangle.set_verts([inferred[[0, 1, 3, 2]]] if len(inferred) else [])
        both = np.concatenate([points, inferred[len(points) :]])
        wrong = sorted({vertex for vertex, _ in quad.mismatches})
        self.wrong.set_data(*both[wrong].T)
        gaps = [(both[n], inferred[n], (np.nan, np.nan)) for n in wrong if n < 4]
        self.gaps.set_data(*np.reshape(gaps, (-1, 2)).T)
        while self.numbers:
            self.numbers.pop().remove()
        for point in dict.fromkeys(map(tuple, points[:_LABELLED])):
            here = ", ".join(map(str, np.flatnonzero((points[:_LABELLED] == point).all(axis=1))))
            self.numbers.append(self.axes[0].annotate(here, point, (5, 5), textcoords="offset points"))
        seen = np.concatenate([points, inferred])
        seen = seen[(np.abs(seen) < 1e30).all(axis=1)]
        low, high = (seen.min(axis=0), seen.max(axis=0)) if len(seen) else (-np.ones(2), np.ones(2))
        (x, y), reach = (low + high) / 2, 0.65 * (high - low).max() + 1e-6 * (1 + np.abs(low).max())
        for ax, dots in zip(self.axes, self.dots, strict=True):
            dots.set_data(*points.T)
            ax.set(xlim=(x - reach, x + reach), ylim=(y - reach, y + reach))
        self.axes[0].set_xlabel(f"x/w from {low[0]:.3g} to {high[0]:.3g}", fontsize=9)
        self.axes[0].set_ylabel(f"y/w from {low[1]:.3g} to {high[1]:.3g}", fontsize=9)


def summary(quad: Quad) -> str:
    """In words, how the strip differs from the inferred rectangle."""
    if not len(quad.inferred):
        return "These values draw no triangle."
    said = [f"vertex {vertex} {how}" for vertex, how in quad.mismatches]
    if not said and not (quad.inferred[3] - quad.inferred[0]).all():
        return "These values draw nothing: the quad has no area."
    return f"Mismatch: {'; '.join(said[:3])}." if said else "The corners and outputs match the rectangle."


def rect_candidate(
    corpus: Corpus, module: str | None = None, entry_point: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """One shader as the explorer shows it. By default, the one that misses by least, else the best."""
    if module is None:
        verdicts = rect_lists(corpus)
        if verdicts.empty:
            return style.nothing(ax, NO_SHADERS)
        first = (
            verdicts.assign(far=verdicts.misses.ne(1).fillna(True)).sort_values(["far", "verdict"]).iloc[0]
        )
        module, entry_point = first.module, first.entry_point
    preview = Preview(corpus, module, entry_point)
    ax, quad = style.axes(ax, 10, 5.8), preview.quad()
    ax.set_axis_off()
    ax.set_title(f"{style.label(module, 70)}: {preview.verdict}", loc="left", fontweight="bold")
    QuadPanels(*(ax.inset_axes((x, 0.46, 0.27, 0.48), box_aspect=1) for x in (0.02, 0.31))).show(quad)
    lines = [*textwrap.wrap(preview.reason, 95, max_lines=5), textwrap.shorten(summary(quad), 90), ""]
    lines += [f"{MARKS[state]} {rule}" for state, rule, _ in preview.checklist()]
    ax.text(0, 0.4, "\n".join(style.label(line, 100) for line in lines), va="top", fontsize=9)
    rows = sorted(sorted(preview.shown, key=lambda n: preview.roles.get(n) != "breaks")[:_ROWS])
    for place, n in enumerate(rows):
        y, role = 0.94 - 0.055 * place, preview.roles.get(n, "")
        ax.text(0.84, y, style.label(preview.shown[n], 26), ha="right", va="top", fontsize=9)
        box = {"facecolor": ROLE_COLOURS.get(role, "none"), "linewidth": 0, "pad": 2}
        ax.text(0.86, y, role, va="top", fontsize=9, bbox=box)
    return ax
