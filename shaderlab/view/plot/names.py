"""Plots of name maps."""

import pandas as pd
from matplotlib.axes import Axes

from .. import style

_LABELS = {
    "name": "OpName",
    "builtin": "Built-in",
    "type": "Type",
    "constant": "Constant",
    "too_long": "Too long: a number",
    "number": "No name: a number",
}


def name_origins(names: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """How many ids of a `name_map` each rule named, and how many of those needed a suffix."""
    if names.empty:
        return style.nothing(ax, "No ids")
    every, collided = (
        origins.value_counts().reindex(list(_LABELS), fill_value=0)
        for origins in (names.origin, names.origin[names.collided])
    )
    shown = every.index[every > 0]
    every, collided, labels = every[shown], collided[shown], [_LABELS[origin] for origin in shown]
    ax = style.axes(ax, height=1.2 + 0.35 * len(shown))
    ax.barh(labels, every - collided, color=style.BLUE, label="Name was free")
    ends = ax.barh(
        labels, collided, left=every - collided, color=style.ORANGE, label="Collided: got a suffix"
    )
    ax.bar_label(ends, [f"{count:,} ({count / len(names):.1%})" for count in every], padding=4)
    ax.set(xlabel="Ids", xlim=(0, 1.3 * every.max()))
    ax.set_title("Which rule named each id", loc="left")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.locator_params(axis="x", nbins=5, integer=True)
    ax.invert_yaxis()
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
