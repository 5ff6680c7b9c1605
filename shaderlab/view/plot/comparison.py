"""Plots of a Comparison. Without a metric, each shows the comparison's `headline`."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from ...stats.compare import Comparison
from ...stats.metrics import floats
from ...stats.render import number, percent
from .. import style

_COLOURS = {"unchanged": style.GREY, "changed": style.ORANGE, "helped": style.GOOD, "hurt": style.BAD}


def before_after(comparison: Comparison, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A point for each shader, with its old value across and its new value up."""
    metric = metric or comparison.headline or "instructions"
    values = comparison.values(metric)
    if values.empty:
        return style.nothing(ax, f"No shader has {metric} on both sides.")
    ax = style.axes(ax, 5.5, 5.5)
    for effect, colour in _COLOURS.items():
        shaders = values.loc[values.effect == effect, ["before", "after"]].astype(float)
        if len(points := shaders.drop_duplicates()):
            label = f"{effect} ({len(shaders):,})"
            ax.plot(*points.to_numpy().T, ".", color=colour, alpha=0.6, label=label, rasterized=True)
    both = values[["before", "after"]].to_numpy(float)
    limits = (0.8 * both.min() - 0.2, 1.25 * both.max() + 0.2)
    ax.plot(limits, limits, color="black", linewidth=0.5, zorder=0)
    if both.max() > 30 * max(both.min(), 1):
        ax.set(xscale="symlog", yscale="symlog")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    units = comparison.find(metric).unit.dropna().unique()
    unit = style.label(units[0] if len(units) == 1 else "in each target's own unit")
    ax.set(xlim=limits, ylim=limits, xlabel=f"before ({unit})", ylabel=f"after ({unit})")
    ax.set_title(f"{style.label(metric)} of each shader", loc="left")
    ax.legend(frameon=False, loc="upper left")
    return ax


def changes(comparison: Comparison, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A histogram of the relative changes. Those beyond 100%, or from 0, fall in the outermost bar."""
    metric = metric or comparison.headline or "instructions"
    values = comparison.values(metric)
    changed = values[values.effect != "unchanged"]
    if changed.empty:
        return style.nothing(ax, f"{metric} changed in none of the {len(values):,} shaders compared.")
    ax = style.axes(ax, 8, 3.2)
    reach = min(changed.percent.abs().max(), 100)
    for effect, rows in changed.groupby("effect"):
        shares, label = floats(rows.percent).clip(-reach, reach), f"{effect} ({len(rows):,})"
        ax.hist(shares, 50, range=(-reach, reach), color=_COLOURS[str(effect)], label=label)
    beyond = (changed.percent.abs() > reach).sum()
    note = f" (the outermost bars include {beyond:,} beyond 100% or from 0)" if beyond else ""
    ax.set(xlabel=f"change{note}", ylabel="shaders")
    ax.xaxis.set_major_formatter(PercentFormatter())
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_title(f"{style.label(metric)} changed in {len(changed):,} of {len(values):,} shaders", loc="left")
    ax.legend(frameon=False)
    return ax


def regressions(
    comparison: Comparison, metric: str | None = None, n: int = 10, *, ax: Axes | None = None
) -> Axes:
    """The shaders that got worse by the largest share. A change from 0 is hatched, and fills the width."""
    metric = metric or comparison.headline or "instructions"
    worst = comparison.regressions(metric, n)
    if worst.empty:
        return style.nothing(
            ax, f"{metric} got worse in none of the {len(comparison.values(metric)):,} shaders compared."
        )
    ax = style.axes(ax, 9, 1.2 + 0.36 * len(worst))
    shares = abs(floats(worst.percent))
    finite = np.isfinite(shares)
    reach = shares[finite].max() if finite.any() else 100
    hatches = ["" if each else "//" for each in finite]
    bars = ax.barh(worst.index, shares.clip(max=reach), color=style.BAD, hatch=hatches, edgecolor="white")
    rows = worst.to_dict("records")
    amounts = [
        f"{number(row['before'])} → {number(row['after'])} ({percent(row['percent'])})" for row in rows
    ]
    ax.bar_label(bars, amounts, padding=3, fontsize=8)
    details = [
        ", ".join(worst.loc[i, ["executable", "specialization", "target"]].dropna()) for i in worst.index
    ]
    names = [
        f"{style.label(name)}\n{style.label(more, 60)}"
        for name, more in zip(worst.pipeline, details, strict=True)
    ]
    ax.set_yticks(worst.index, names, fontsize=8)
    ax.set(xlim=(0, 1.5 * reach), ylim=(len(worst) - 0.4, -0.6), xlabel="worse by")
    ax.xaxis.set_major_formatter(PercentFormatter())
    ax.set_title(f"Largest regressions in {style.label(metric)}", loc="left")
    return ax
