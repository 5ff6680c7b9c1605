"""Totals per pipeline and averages per target, over like pipelines."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..gpu.target import Target
from . import schema
from .metrics import DRIVERS, DURATIONS, METRICS, TOTALS, combine, floats, known

_WHERE = ["run", "target", "architecture", "driver", "driver_version"]
_WHAT = ["application", "pipeline", "pipeline_hash", "linked", "specialization", "workgroup_size"]
_SMALL_SHARE = 2 / 3  # a common set below this share of what the best target compiled gets a warning

# The lines of yuzu's log, each with the statistics that feed it.
_REPORT = {
    "Code size:": ("Binary Size", "Code size", "Instruction Count"),
    "Register count:": ("Register Count",),
    "SGPRs:": ("SGPRs", "numUsedSgprs"),
    "VGPRs:": ("VGPRs", "numUsedVgprs"),
    "Branches count:": ("Branches",),
    "Basic blocks:": ("Basic Block Count",),
}


def pipeline_totals(stats: pd.DataFrame, *, distinct: bool = True) -> pd.DataFrame:
    """One row per pipeline, target and run, with each metric totalled over the primary executables.

    Registers and scratch memory are the maximum. A pipeline that did not compile keeps its status and error.
    A pipeline with several names appears under the first, or under each if `distinct` is false.
    """
    totals = totals_by(schema.checked(stats), [] if distinct else ["application", "pipeline"])
    return totals[[*_WHERE, *_WHAT, "placeholder", "status", "error", *METRICS, "spilling"]]


def averages(
    stats: pd.DataFrame,
    by: str | Sequence[str] = "target",
    per: str = "pipeline",
    *,
    common: bool = True,
    placeholders: bool = False,
) -> pd.DataFrame:
    """The mean of each common metric for each group. Runs and drivers are never pooled.

    `per="pipeline"` averages the totals of the distinct pipelines that compiled on every target and run of
    the table (on each by itself if `common` is false), without placeholders unless asked. `pipelines` counts
    those, `left_out` the others that compiled there, and `missing` those that did not. `spilling` is a share.

    `per="executable"` averages every executable, with repeats and variants, as yuzu does.
    """
    if per not in ("pipeline", "executable"):
        raise ValueError(f"per must be 'pipeline' or 'executable', not {per!r}")
    table, by = schema.checked(stats), [by] if isinstance(by, str) else list(by)
    if unknown := [name for name in by if name not in table or name in (*METRICS, "spilling")]:
        raise ValueError(f"cannot group by {unknown}; use any of {schema.TEXT}, or a column of your own")
    if per == "executable":
        grouped = table[table.status == "ok"].groupby(_keys(by), dropna=False, sort=False)
        means = grouped[[*METRICS, "spilling"]].mean().astype("Float64")
        means.insert(0, "executables", grouped.size().astype("Int64"))
        return in_target_order(means.reset_index())
    totals = like_for_like(table, by, common=common, placeholders=placeholders)
    if common and (message := shrinkage(totals, _SMALL_SHARE)):
        warnings.warn(f"{message} Leave it out, or pass common=False.", stacklevel=2)
    return means_of(totals, by)


def average_report(stats: pd.DataFrame) -> str:
    """The block that yuzu logs, by its arithmetic. Several targets or runs each get one, under a heading."""
    table = schema.checked(stats)
    names = [name for name in schema.statistics(table) if name not in DURATIONS]
    table = table[table[names].notna().any(axis=1)]
    series = schema.group_codes(table, schema.SERIES)
    heads = in_target_order(table.iloc[schema.first_rows(series)].assign(series=np.unique(series)))
    parts = dict(iter(table.groupby(series)))
    blocks = [_block(parts[code], driver) for code, driver in zip(heads.series, heads.driver, strict=True)]
    if len(blocks) <= 1:
        return blocks[0] if blocks else _block(table, None)
    return "\n".join(f"{label}\n{block}" for label, block in zip(labels(heads), blocks, strict=True))


def _block(rows: pd.DataFrame, driver: str | None) -> str:
    order = [name for name in known(driver).index if driver in DRIVERS] + list(rows.columns)
    lines = ["Average pipeline statistics", "=" * 42]
    for label, names in _REPORT.items():
        values = np.zeros(len(rows))
        for name in sorted(set(names).intersection(rows.columns), key=order.index):  # the last one wins
            reported = np.trunc(floats(rows[name])) * (rows[name].dtype != "boolean")
            values = np.where(np.isnan(reported), values, reported)
        if values.sum() > 0:
            lines.append(f"{label:16}{values.sum() / len(rows):9.3f}")
    return "\n".join(lines) + "\n"


def totals_by(table: pd.DataFrame, split: Sequence[str]) -> pd.DataFrame:
    """Totals per series, distinct pipeline and value of `split`, with the codes `series` and `identity`."""
    series, identity = schema.group_codes(table, schema.SERIES), schema.identities(table)
    groups = schema.joint(series, identity, *([schema.group_codes(table, split)] if split else []))
    size, ok = int(groups.max(initial=-1)) + 1, (table.status == "ok").to_numpy(bool)
    counted = np.flatnonzero(ok & table.primary.to_numpy(bool))
    position = table.executable_index.to_numpy(np.int64)
    counted = counted[schema.first_rows(schema.joint(groups[counted], position[counted]))]

    candidates = np.concatenate([counted, np.flatnonzero(~ok)])  # a result outranks a failure of its twin
    heads = np.sort(candidates[schema.first_rows(groups[candidates])])
    columns = dict.fromkeys([*_WHERE, *_WHAT, "placeholder", "status", "error", *split])
    totals = table[list(columns)].take(heads).reset_index(drop=True)
    for metric, how in TOTALS.items():
        values = combine(floats(table[metric])[counted], groups[counted], size, how)[groups[heads]]
        totals[metric] = pd.array(values, dtype="Float64").astype(table[metric].dtype)
    return totals.assign(spilling=totals.spills > 0, series=series[heads], identity=identity[heads])


def like_for_like(
    table: pd.DataFrame, by: Sequence[str] = (), *, common: bool = True, placeholders: bool = False
) -> pd.DataFrame:
    """`totals_by`, with `kept` on the rows to average and `missing`, the pipelines that each series lacks."""
    totals = totals_by(table, [name for name in by if name not in _WHERE])
    series, identity = totals.series.to_numpy(), totals.identity.to_numpy()
    ok = (totals.status == "ok").to_numpy(bool)
    compiled = np.flatnonzero(ok)[schema.first_rows(schema.joint(series[ok], identity[ok]))]
    count, pipelines = int(series.max(initial=-1)) + 1, int(identity.max(initial=-1)) + 1
    everywhere = np.bincount(identity[compiled], minlength=pipelines) == count
    eligible = ok & (placeholders | ~totals.placeholder.to_numpy(bool))
    missing = pipelines - np.bincount(series[compiled], minlength=count)
    kept = eligible & (everywhere[identity] | (not common))
    return totals.assign(ok=ok, eligible=eligible, kept=kept, missing=missing[series])


def means_of(totals: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    keys = _keys(by)
    groups, kept = schema.group_codes(totals, keys), totals.kept.to_numpy()
    result = totals[keys].take(schema.first_rows(groups)).reset_index(drop=True)

    def count(mask: np.ndarray) -> pd.Series:
        distinct = schema.first_rows(schema.joint(groups[mask], totals.identity.to_numpy()[mask]))
        return pd.Series(np.bincount(groups[mask][distinct], minlength=len(result)), dtype="Int64")

    result["pipelines"] = count(kept)
    result["left_out"] = count(totals.ok.to_numpy()) - result.pipelines
    result["missing"] = totals.missing.groupby(groups).max().astype("Int64")
    means = totals.loc[kept, [*METRICS, "spilling"]].groupby(groups[kept]).mean()
    result = result.join(means.astype("Float64"))
    if set(keys).difference(_WHERE):  # a failed pipeline has no stage to be listed under
        result = result[result.pipelines + result.left_out > 0]
    return in_target_order(result)


def shrinkage(totals: pd.DataFrame, share: float) -> str:
    """Name the weakest target if the common set is below this share of what the best one compiled."""
    best = totals.identity[totals.eligible].groupby(totals.series).nunique().max()
    kept = totals.identity[totals.kept].nunique()
    if not kept < share * best:
        return ""
    heads = totals.drop_duplicates("series")
    weakest, lacks = labels(heads)[int(heads.missing.argmax())], heads.missing.max()
    return f"Only {kept:,} of {best:,} pipelines compiled on every target; {weakest} lacks {lacks:,}."


def _keys(by: Sequence[str]) -> list[str]:
    pools_targets = "target" not in by and {"architecture", "driver"}.intersection(by)
    return list(dict.fromkeys([*by, *(["driver", "driver_version", "run"] if pools_targets else _WHERE)]))


def parse_target(text: str) -> Target | None:
    try:
        return Target.parse(text)
    except ValueError:
        return None


def in_target_order(table: pd.DataFrame) -> pd.DataFrame:
    """Sorted by vendor and generation, with unknown chips last."""
    column = next((name for name in ("target", "architecture") if name in table), None)
    if column:
        parsed = {text: target for text in table[column].dropna().unique() if (target := parse_target(text))}
        rank = {text: i for i, text in enumerate(sorted(parsed, key=parsed.__getitem__))}
        table = table.iloc[
            np.argsort(floats(schema.per_value(table[column], rank.get, "Int64")), kind="stable")
        ]
    return table.reset_index(drop=True)


def labels(series: pd.DataFrame) -> list[str]:
    """A name for each of these series: its target, and its run where that is needed to tell it apart."""
    name = series.target.fillna(series.driver).fillna("unknown target")
    for column in ("run", "driver", "driver_version"):
        unclear = name.duplicated(keep=False) | (series.target.isna() & (column == "run"))
        name = name.mask(unclear & series[column].notna(), name + " (" + series[column] + ")")
    return name.tolist()
