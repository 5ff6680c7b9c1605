"""Plots of capability sets, device support and alignments."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from .. import style

_STATUSES = {
    "required": style.GOOD,
    "unneeded": style.ORANGE,
    "missing": style.BAD,
    "undecided": style.UNKNOWN,
}
_ALIGNMENTS = {"ok": style.GOOD, "overstated": style.ORANGE, "too_small": style.BAD, "missing": style.PURPLE}


def _bars(counts: pd.DataFrame, colours: Mapping[str, str], ax: Axes | None, unit: str, title: str) -> Axes:
    """A stacked bar for each row, from the top down, with a part for each column that has a colour."""
    ax = style.axes(ax, width=10, height=1.5 + 0.26 * len(counts))
    rows, ends = np.arange(len(counts)), np.zeros(len(counts))
    parts = [part for part in colours if part in counts and counts[part].any()]
    bars = []
    for part in parts:
        bars.append(ax.barh(rows, counts[part], left=ends, color=colours[part]))
        ends = ends + counts[part].to_numpy()
    for row, end in zip(rows, ends, strict=True):
        ax.annotate(
            f"{end:,.0f}", (end, row), (3, 0), textcoords="offset points", va="center", fontsize="small"
        )
    ax.set_yticks(rows, [style.label(name) for name in counts.index])
    ax.set(xlabel=unit, xlim=(0, 1.1 * ends.max()), ylim=(len(counts) - 0.4, -0.6))
    ax.set_title(title, loc="left")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    labels = [style.label(part, 60) for part in parts]
    ax.legend(bars, labels, frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _counts(data: pd.DataFrame, rows: str, columns: str, top: int) -> pd.DataFrame:
    """How often each pair occurs, for the commonest rows."""
    counts = data.groupby([rows, columns], observed=True).size().unstack(fill_value=0)
    return counts.loc[counts.sum(axis=1).nlargest(top).index]


def capability_frequency(sets: pd.DataFrame, *, top: int = 25, ax: Axes | None = None) -> Axes:
    """How many modules declare or lack each capability, from `capability_sets`."""
    shown = sets[(sets.kind == "capability") & (sets.declared | (sets.status == "missing"))]
    if shown.empty:
        return style.nothing(ax, "No capabilities")
    title = "Capabilities" if shown.name.nunique() <= top else f"The {top} commonest capabilities"
    return _bars(_counts(shown, "name", "status", top), _STATUSES, ax, "modules", title)


def capability_waste(
    sets: pd.DataFrame, modules: pd.DataFrame | None = None, *, top: int = 20, ax: Axes | None = None
) -> Axes:
    """Unneeded declarations from `capability_sets`, by compiler if `corpus.modules` is given too."""
    waste = sets[sets.status == "unneeded"]
    if waste.empty:
        return style.nothing(ax, "No declaration is unneeded")
    if modules is not None:
        waste = waste[["module", "name"]].merge(modules[["module", "generator"]])
    compiler = waste.generator.astype("str") if "generator" in waste else pd.Series("unneeded", waste.index)
    compiler = compiler.where(compiler.isin(compiler.value_counts().index[: len(style.PALETTE) - 1]), "other")
    colours = dict(zip(compiler.value_counts().index, style.PALETTE, strict=False))
    counts = _counts(waste.assign(compiler=compiler), "name", "compiler", top)
    return _bars(counts, colours, ax, "modules", "Declared for nothing")


def support(table: pd.DataFrame, *, top: int = 15, devices: int = 40, ax: Axes | None = None) -> Axes:
    """A heat map from `support`: how many modules each device rejects, and for lack of what.

    It shows the `top` commonest causes, and at most `devices` devices: those that reject the most.
    """
    failed = table[~table.supported]
    if failed.empty:
        return style.nothing(ax, "Every device accepts every module" if len(table) else "No modules")
    names = table.device.unique()
    total = failed.groupby("device", observed=True).module.nunique().reindex(names, fill_value=0)
    total = total[total.index.isin(total.nlargest(devices).index)]
    counts = _counts(failed, "missing", "device", top).reindex(columns=total.index, fill_value=0)
    cells = np.vstack([total, counts])

    labels = [style.label(name, 40) for name in total.index]
    height = 1.4 + 0.3 * len(cells) + 0.06 * max(map(len, labels))
    ax = style.axes(ax, width=max(7, 5 + (0.16 + 0.07 * len(str(cells.max()))) * len(total)), height=height)
    shades = LinearSegmentedColormap.from_list("rejected", ["#FCE9DA", style.BAD]).with_extremes(bad="white")
    mesh = ax.imshow(np.ma.masked_equal(cells, 0), shades, aspect="auto", vmin=0)
    for (row, column), count in np.ndenumerate(cells):
        ax.text(column, row, str(count or "·"), ha="center", va="center", fontsize="x-small")
    ax.axhline(0.5, color="black", linewidth=0.8)
    ax.set_xticks(
        range(len(total)), labels, rotation=60, ha="right", rotation_mode="anchor", fontsize="small"
    )
    causes = [style.label(name.split(" or ")[0] + " or …" * (" or " in name)) for name in counts.index]
    ax.set_yticks(range(len(cells)), ["Any cause", *causes], fontsize="small")
    ax.set_title(f"Modules rejected, of {table.module.nunique():,}, by what the device lacks", loc="left")
    ax.figure.colorbar(mesh, ax=ax, label="modules", ticks=MaxNLocator(integer=True), fraction=0.03, pad=0.01)
    return ax


def alignments(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Loads and stores through physical pointers by their declared alignment, from `alignments`."""
    if table.empty:
        return style.nothing(ax, "No loads or stores through physical pointers")
    counts = _counts(table.fillna({"declared": -1}), "declared", "status", 20).sort_index()
    counts.index = [
        "none" if size < 0 else f"{size} byte{'s' * (size != 1)}" for size in counts.index.tolist()
    ]
    return _bars(counts, _ALIGNMENTS, ax, "loads and stores", "Declared alignment")
