"""The one look of every plot. It never touches the user's rcParams."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

# Okabe and Ito's palette, which stays distinct under the common forms of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, YELLOW, GREY = "#56B4E9", "#CC79A7", "#F0E442", "#999999"
PALETTE = (BLUE, ORANGE, GREEN, RED, SKY, PURPLE, YELLOW, GREY)
VENDORS = {"AMD": RED, "NVIDIA": GREEN, "Intel": BLUE, "Qualcomm": ORANGE, "Apple": PURPLE}
GOOD, BAD, UNKNOWN = BLUE, RED, GREY


def axes(ax: Axes | None, width: float = 8, height: float = 4) -> Axes:
    """The caller's Axes, or those of a new figure of this size in inches, in the house style."""
    if ax is None:
        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def label(text: object, width: int = 48) -> str:
    """A user's text as a label: printable, shortened from the left, and never read as mathtext."""
    plain = "".join(c if c.isprintable() else " " for c in str(text))
    return (plain if len(plain) <= width else "…" + plain[1 - width :]).replace("$", r"\$")


def nothing(ax: Axes | None, message: str) -> Axes:
    """What a plot shows when it has no data."""
    ax = axes(ax, height=0.6)
    ax.set_axis_off()
    ax.text(0.5, 0.5, label(message, 200), ha="center", va="center", color="#555555", transform=ax.transAxes)
    return ax
