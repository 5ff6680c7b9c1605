"""What each driver's statistics mean, and the common metrics that follow from them."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

# Each common metric, and how a pipeline's executables combine into its total.
TOTALS = {
    "code_size": "sum",
    "instructions": "sum",
    "registers": "max",
    "sgprs": "max",
    "vgprs": "max",
    "branches": "sum",
    "basic_blocks": "sum",
    "spills": "sum",
    "scratch_size": "max",
    "cycles": "sum",
}
METRICS = tuple(TOTALS)
FRACTIONAL = ("registers", "scratch_size")  # converting to 32 bits or to one thread can leave a fraction
PORTABLE = {"code_size": "bytes", "scratch_size": "bytes per thread"}  # the same unit on every driver
DURATIONS = ("PSO wall duration (ns)", "PSO duration (ns)", "Stage duration (ns)")  # fossilize-replay's own

# Per driver: its vendor, and statistics that no other driver reports.
DRIVERS = {
    "RADV": ("AMD", {"SGPRs", "VGPRs", "Spilled VGPRs", "Subgroups per SIMD"}),
    "AMDVLK": ("AMD", {"numUsedSgprs", "numUsedVgprs"}),
    "RGA": ("AMD", {"USED_VGPRs"}),
    "LLVM": ("AMD", {".vgpr_count"}),
    "NVK": ("NVIDIA", {"SLM size", "SLM Size", "Static cycle count"}),
    "NVIDIA": ("NVIDIA", {"Register Count"}),
    "ANV": ("Intel", {"SENDs", "SEND Count"}),
    "Intel Windows": ("Intel", {"Basic Block Count"}),
    "Turnip": ("Qualcomm", {"NOPs Count", "Max Waves Per Core"}),
    "Honeykrisp": ("Apple", {"FSCIB"}),
}
VENDORS = {driver: vendor for driver, (vendor, _) in DRIVERS.items()}


def metrics() -> pd.DataFrame:
    """Every statistic that shaderlab knows, by driver: its common metric, unit and direction.

    A common metric is the sum of its statistics, each times `scale`. `total` says how the executables of a
    pipeline combine, and `current_name` is what the newest release calls the statistic. The driver "other"
    stands for all that are not listed.
    """
    first = ["driver", "statistic", "metric", "unit", "better", "description"]
    return _table()[[*first, "scale", "total", "current_name"]]


@cache
def _table() -> pd.DataFrame:
    table = pd.read_csv(Path(__file__).with_name("metrics.csv"), dtype="string")
    table["current_name"] = table.statistic
    renamed = table.dropna(subset="formerly").assign(statistic=lambda old: old.formerly)
    return pd.concat([table, renamed]).sort_index(kind="stable").reset_index(drop=True)


@cache
def known(driver: str | None) -> pd.DataFrame:
    """The rows of `metrics()` that apply to a driver, by statistic, in the order that it reports them."""
    table = _table()
    return table[table.driver == (driver if driver in DRIVERS else "other")].set_index("statistic")


def infer_driver(statistics: Iterable[str]) -> str | None:
    names = set(map(str.lower, statistics))
    found = [driver for driver, (_, own) in DRIVERS.items() if names.intersection(map(str.lower, own))]
    return found[0] if len(found) == 1 else None


@cache
def unit(driver: str | None, metric: str) -> str | None:
    """What a common metric counts on a driver. Only values of equal units can be subtracted."""
    if metric in PORTABLE:
        return PORTABLE[metric]
    table = known(driver)
    sources = table[table.metric.isin([metric, "vgprs"] if metric == "registers" else [metric])]
    return sources.unit.iloc[0] if len(sources) else None


def floats(column: pd.Series) -> np.ndarray:
    """A column for arithmetic: NaN where it is unknown."""
    return column.to_numpy(dtype="float64", na_value=np.nan)


def combine(values: np.ndarray, groups: np.ndarray, size: int, how: str) -> np.ndarray:
    """The sum, max or min of each group. One unknown value makes its group's total unknown."""
    ufunc, start = {"sum": (np.add, 0.0), "max": (np.maximum, -np.inf), "min": (np.minimum, np.inf)}[how]
    totals = np.full(size, start)
    with np.errstate(invalid="ignore"):
        ufunc.at(totals, groups, values)
    return np.where(np.bincount(groups, minlength=size) > 0, totals, np.nan)


def derive(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """The common metrics of rows that have `driver`, `subgroup_size` and raw statistics."""
    result = {metric: np.full(len(rows), np.nan) for metric in METRICS}
    width = floats(rows.subgroup_size)
    codes, drivers = pd.factorize(rows.driver, use_na_sentinel=False)
    for code, driver in enumerate(drivers):
        mine = slice(None) if len(drivers) == 1 else codes == code
        sources = known(driver).dropna(subset="metric")
        for name, source in sources[sources.index.isin(rows.columns)].iterrows():
            factor, _, per_subgroup = source.scale.partition("/")
            values = trusted(rows, str(name))[mine] * float(factor)
            if per_subgroup:  # nothing is nothing at any width
                values = np.where(values == 0, 0, values / np.where(width[mine] > 0, width[mine], np.nan))
            so_far = result[source.metric][mine]
            result[source.metric][mine] = np.where(np.isnan(so_far), values, so_far + np.nan_to_num(values))
    result["registers"] = np.where(np.isnan(result["registers"]), result["vgprs"], result["registers"])
    return result


def trusted(rows: pd.DataFrame, name: str) -> np.ndarray:
    """A raw statistic, less what its driver is known to get wrong."""
    values = floats(rows[name])
    if name == "Local Memory Size":
        return values % 2**32
    if name in ("GRF registers", "Max dispatch width"):  # 0 where ANV does not fill them in
        return np.where(values == 0, np.nan, values)
    if name == "Scratch Memory Size" and "SENDs" in rows:  # the releases that say "SENDs" never fill it in
        return np.where((values == 0) & rows["SENDs"].notna(), np.nan, values)
    return values
