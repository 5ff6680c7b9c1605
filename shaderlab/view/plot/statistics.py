"""Statistics across targets, in generation order, with each vendor's units kept apart."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from ...spirv.stages import STAGES
from ...stats import schema
from ...stats.averages import in_target_order, labels, like_for_like, means_of, shrinkage
from ...stats.metrics import METRICS, PORTABLE, VENDORS, floats, unit
from .. import style

_NOTHING = "No pipeline to show: none compiled on every target with a real workgroup size."


def averages(
    stats: pd.DataFrame,
    metric: str = "instructions",
    *,
    common: bool = True,
    placeholders: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The mean of a metric per pipeline on each target: `sl.averages` as bars."""
    totals = _totals(stats, metric, [], common, placeholders)
    if not totals.kept.any():
        return style.nothing(ax, _NOTHING)
    means = means_of(totals, ["target"])
    ax, y, colours = _rows(ax, means, metric)
    values = floats(means[metric])
    bars = ax.barh(y, np.nan_to_num(values), color=colours, height=0.75)
    ax.bar_label(bars, ["not reported" if np.isnan(v) else _short(v) for v in values], padding=3, fontsize=8)
    ax.set_xlim(0, 1.15 * (np.nan_to_num(values).max() or 1))
    return _titled(ax, f"Mean {metric} per pipeline", metric, totals, common)


def spread(
    stats: pd.DataFrame,
    metric: str = "instructions",
    *,
    common: bool = True,
    placeholders: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """How a metric varies over the pipelines of each target: median, middle half and range."""
    totals = _totals(stats, metric, [], common, placeholders)
    if not totals.kept.any():
        return style.nothing(ax, _NOTHING)
    heads = in_target_order(totals.drop_duplicates("series"))
    ranges = totals[totals.kept].groupby("series")[metric].describe().astype(float).reindex(heads.series)
    ax, y, colours = _rows(ax, heads, metric)
    ax.hlines(y, ranges["min"], ranges["max"], color=colours, linewidth=1)
    ax.barh(y, ranges["75%"] - ranges["25%"], left=ranges["25%"], color=colours, height=0.7)
    ax.scatter(ranges["50%"], y, marker="|", color="black", zorder=3)
    for row in y[ranges["50%"].isna()]:
        ax.text(0.01, row, "not reported", va="center", fontsize=8, transform=ax.get_yaxis_transform())
    if ranges["max"].max() > 30 * max(ranges["min"].min(), 1):
        ax.set_xscale("symlog", linthresh=1)
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        ax.set_xlim(0.8 * ranges["min"].min(), 1.3 * ranges["max"].max())
    return _titled(ax, f"Median, middle half and range of {metric} per pipeline", metric, totals, common)


def by_stage(
    stats: pd.DataFrame,
    metric: str = "instructions",
    *,
    common: bool = True,
    placeholders: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The mean of a metric for each stage and target. Stages that a driver merges have their own column."""
    totals = _totals(stats, metric, ["stages"], common, placeholders)
    if not totals.kept.any():
        return style.nothing(ax, _NOTHING)
    means = means_of(totals, ["stages"]).query("pipelines > 0").fillna({"stages": "unknown"})
    series = schema.group_codes(means, schema.SERIES)
    order = {stage: i for i, stage in enumerate(STAGES)}
    stages = sorted(means.stages.unique(), key=lambda s: [order.get(part, 99) for part in s.split("+")[::-1]])
    ax, y, colours = _rows(
        ax, means.take(schema.first_rows(series)), metric, width=max(8, 3.5 + 0.6 * len(stages))
    )
    values = floats(means[metric])
    shares = np.nan_to_num(values / np.maximum(pd.Series(values).groupby(series).transform("max"), 1e-9))
    for row, stage, value, share in zip(series, means.stages, values, shares, strict=True):
        x = stages.index(stage)
        ax.barh(y[row], 0.96, left=x - 0.48, height=0.9, color=colours[row], alpha=0.06 + 0.54 * share)
        ax.text(x, y[row], "n/a" if np.isnan(value) else _short(value), ha="center", va="center", fontsize=8)
    ax.set_xticks(range(len(stages)), map(style.label, stages), rotation=35, ha="right", fontsize=9)
    ax.set_xlim(-0.5, len(stages) - 0.5)
    return _titled(ax, f"Mean {metric} by stage, shaded within each row", metric, totals, common)


def spilling(stats: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """How many distinct pipelines spill registers on each target, and where the driver does not say."""
    totals = like_for_like(schema.checked(stats), common=False)
    if not totals.kept.any():
        return style.nothing(ax, "No pipeline with a real workgroup size compiled.")
    heads = in_target_order(totals.drop_duplicates("series"))
    kept = totals[totals.kept]
    answers = {
        "spills": kept.spilling,
        "does not spill": ~kept.spilling,
        "driver does not say": kept.spilling.isna(),
    }
    counts = pd.DataFrame(answers).groupby(kept.series).sum().reindex(heads.series, fill_value=0).astype(int)
    ax, y, _ = _rows(ax, heads, None)
    for answer, colour in zip(counts, (style.BAD, style.SKY, style.UNKNOWN), strict=True):
        left = counts.cumsum(axis=1)[answer] - counts[answer]
        bars = ax.barh(y, counts[answer], left=left, color=colour, height=0.75, label=answer)
    said = [f"{yes:,} of {yes + no:,}" if yes + no else "unknown" for yes, no, _ in counts.to_numpy()]
    ax.bar_label(bars, said, padding=3, fontsize=8)
    ax.set(xlabel="distinct pipelines that compiled", xlim=(0, 1.2 * counts.sum(axis=1).max()))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_title("Pipelines that spill registers", loc="left", pad=24)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=9, borderaxespad=0)
    return ax


def _totals(
    stats: pd.DataFrame, metric: str, by: list[str], common: bool, placeholders: bool
) -> pd.DataFrame:
    if metric not in METRICS:
        raise ValueError(f"unknown metric {metric!r}; use one of {', '.join(METRICS)}")
    return like_for_like(schema.checked(stats), by, common=common, placeholders=placeholders)


def _rows(
    ax: Axes | None, heads: pd.DataFrame, metric: str | None, width: float = 8
) -> tuple[Axes, np.ndarray, list[str]]:
    """Axes with a row per target, under a heading per vendor and unit. Also each row's y and colour."""
    ticks: list[str] = []
    y, colours, heading = [], [], None
    for row, name in zip(heads[["architecture", "driver"]].to_dict("records"), labels(heads), strict=True):
        vendor, _, generation = (row["architecture"] or VENDORS.get(row["driver"], "Other")).partition(" ")
        counts = unit(row["driver"], metric) if metric and metric not in PORTABLE else None
        if heading != (heading := (vendor, counts)):
            source = f"from {counts}" if metric == "registers" else counts
            ticks.append(f"{vendor}: {source.replace(f'{vendor} ', '')}" if source and counts else vendor)
        y.append(len(ticks))
        ticks.append(f"{generation}  {name}".strip())
        colours.append(style.VENDORS.get(vendor, style.GREY))
    ax = style.axes(ax, width, 1.6 + 0.2 * len(ticks))
    ax.set_yticks(range(len(ticks)), map(style.label, ticks), fontsize=9)
    for position, tick in enumerate(ax.get_yticklabels()):
        if position not in y:
            tick.set_fontweight("bold")
            ax.axhline(position - 0.45, color="#dddddd", linewidth=0.8)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(ticks) - 0.4, -0.6)
    return ax, np.array(y), colours


def _titled(ax: Axes, title: str, metric: str, totals: pd.DataFrame, common: bool) -> Axes:
    counted = totals.identity[totals.kept].nunique()
    every = shrinkage(totals, 1) or f"Over the {counted:,} distinct pipelines that compiled on every target."
    scope = every if common else "Each target over the pipelines that it compiled: the sets can differ."
    ax.set_title(title.replace("_", " "), loc="left", pad=18)
    ax.annotate(
        style.label(scope, 200), (0, 1), (0, 5), "axes fraction", "offset points", fontsize=8, color="#555555"
    )
    label = PORTABLE.get(metric, "32-bit registers per thread" if metric == "registers" else metric)
    units = {unit(driver, metric) for driver in totals.driver.unique()} - {None}
    ax.set_xlabel(label + ("\nUnits differ: compare only under one heading." if len(units) > 1 else ""))
    return ax


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
