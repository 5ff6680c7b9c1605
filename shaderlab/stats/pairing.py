"""Which executables of two runs are the same shader, and which of their statistics can be subtracted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from . import schema
from .metrics import DRIVERS, DURATIONS, PORTABLE, TOTALS, VENDORS, combine, floats, known, trusted, unit

NAMES = ["application", "pipeline", "specialization", "pipeline_hash", "executable", "stages"]
_FIXED_SGPRS = (108, 128)  # what RADV reports for every shader from GFX10 on, by release
_AT_ANY_WIDTH = ("spills", "Fills", "Max dispatch width", "Workgroup Memory Size")


@dataclass
class Measure:
    """One statistic of the paired shaders. A pair that cannot be compared is NaN on both sides."""

    name: str
    statistic: str  # the driver's own name for it
    unit: str | None
    better: str | None
    before: np.ndarray
    after: np.ndarray


@dataclass
class Pairing:
    shaders: pd.DataFrame  # NAMES, and `identity`: equal for one shader of a pipeline under several names
    measures: list[Measure]
    lost: pd.DataFrame
    gained: pd.DataFrame
    pipelines: tuple[int, int]  # distinct pipelines that compiled before, and those of them that matched
    notes: list[str]


def pair(before: pd.DataFrame, after: pd.DataFrame, on: str, distinct: bool, variants: bool) -> Pairing:
    """Pair the executables of two tables that each hold one run of one target."""
    columns = [*NAMES, "executable_index", "subgroup_size", "primary", "status", "error"]
    rows = pd.concat([before[columns], after[columns]], ignore_index=True)
    late, key = np.arange(len(rows)) >= len(before), _keys(rows, len(before), on)
    drivers = [next(iter(side.driver.iloc[:1].dropna()), None) for side in (before, after)]
    intel = all(VENDORS.get(driver or "") == "Intel" for driver in drivers)

    def on_other_side(codes: np.ndarray, among: np.ndarray) -> np.ndarray:
        seen = np.zeros((2, codes.max(initial=0) + 1), bool)
        seen[late[among].astype(int), codes[among]] = True
        return seen[(~late).astype(int), codes]

    ok = (rows.status == "ok").to_numpy(bool, copy=True)
    ok[ok] = ~pd.Index(schema.joint(key, rows.executable_index.to_numpy(np.int64), late)[ok]).duplicated()
    shared = ok & on_other_side(key, ok)
    stage = pd.factorize(rows.stages.fillna(rows.executable), use_na_sentinel=False)[0]
    name, width = pd.factorize(rows.executable, use_na_sentinel=False)[0], floats(rows.subgroup_size)
    counted, odd_width = shared & rows.primary.to_numpy(bool), np.zeros(len(rows), bool)
    if intel:  # compare the variants that both sides have, and list the other widths as lost or gained
        name, shader = schema.joint(name, np.nan_to_num(width).astype(int)), schema.joint(key, stage)
        odd_width = shared & on_other_side(shader, ok) & ~on_other_side(schema.joint(key, name), ok)
        choice = shared & ~odd_width & ~np.isnan(schema.variant_rank(rows.executable))
        counted &= ~on_other_side(shader, choice)
        counted[choice] = schema.primary(rows.executable[choice], (2 * key + late)[choice])
    extra = shared & ~counted & variants
    extra &= on_other_side(schema.joint(key, name), extra) if variants else False

    # A pipeline whose stages are merged differently on the two sides is compared as a whole.
    whole = np.isin(key, key[counted & ~on_other_side(schema.joint(key, stage), counted)]) & counted
    part = np.where(extra, 2 * name + 2, np.where(whole, 0, 2 * stage + 1))
    used = np.flatnonzero(counted | extra)
    slots = schema.joint(key[used], part[used])
    order = np.argsort(slots, kind="stable")
    old, new = order[~late[used[order]]], order[late[used[order]]]
    sides = [(used[old], slots[old]), (used[new] - len(before), slots[new])]
    size = int(slots.max(initial=-1)) + 1
    heads = np.zeros((2, size), np.int64)
    heads[late[used][::-1].astype(int), slots[::-1]] = used[::-1]

    identity = schema.identities(rows) if distinct else key
    shaders = rows[NAMES].take(heads[1]).reset_index(drop=True)
    shaders.loc[whole[heads[1]], ["executable", "stages"]] = "whole pipeline"
    for column in ("pipeline", "specialization"):
        shaders[f"before_{column}"] = rows[column].array.take(heads[0])
    shaders["identity"] = schema.joint(identity[heads[0]], identity[heads[1]], part[heads[1]])
    measures, notes = _measures((before, after), drivers, sides, size)
    if intel and (unequal := np.nan_to_num(width[heads[0]] - width[heads[1]]) != 0).any():
        notes.append("Shaders with no SIMD width in common are compared on spills alone.")
        for measure in measures:
            if measure.name not in _AT_ANY_WIDTH:
                measure.before[unequal] = measure.after[unequal] = np.nan

    def only_on(side: np.ndarray) -> pd.DataFrame:
        gone = np.flatnonzero(side & ok & (~shared | odd_width))
        gone = gone[schema.first_rows(schema.joint(identity[gone], (name[gone] + 1) * odd_width[gone]))]
        failures = rows[~side & (rows.status != "ok")].set_index(key[~side & (rows.status != "ok")])
        why = failures[~failures.index.duplicated()].reindex(key[gone]).set_index(gone)
        found, narrow = rows.iloc[gone], odd_width[gone]
        reason = why.status.fillna("absent").mask(narrow, "SIMD" + found.subgroup_size.astype("string"))
        executable = found.executable.where(narrow)
        return found[NAMES[:4]].assign(executable=executable, reason=reason, error=why.error)

    pipelines = (len(pd.unique(identity[ok & ~late])), len(pd.unique(identity[shared & ~late])))
    return Pairing(shaders, measures, only_on(~late), only_on(late), pipelines, notes)


def _keys(rows: pd.DataFrame, split: int, on: str) -> np.ndarray:
    """Equal for one pipeline's rows. Specialization and application count only where the name is unclear."""
    if on == "pipeline_hash":
        return schema.identities(rows)
    names = pd.factorize(rows.pipeline, use_na_sentinel=False)[0]
    values = schema.group_codes(rows, ["specialization", "application"]) + 1
    sided = 2 * names + (np.arange(len(rows)) >= split)
    unclear = np.bincount(sided[schema.first_rows(schema.joint(sided, values))]) > 1
    return schema.joint(names, values * np.isin(names, np.flatnonzero(unclear) // 2))


def _measures(
    tables: tuple[pd.DataFrame, pd.DataFrame],
    drivers: list[str | None],
    sides: list[tuple[np.ndarray, np.ndarray]],
    size: int,
) -> tuple[list[Measure], list[str]]:
    """The common metrics whose units agree, and for one driver all its other statistics."""
    measures, notes, unlike = [], [], []
    same, table = drivers[0] == drivers[1], known(drivers[1])
    current = {name: row for name, row in table.to_dict("index").items() if name == row["current_name"]}

    def add(name: str, statistic: str, values: list[np.ndarray], how: str, *meaning: str | None) -> None:
        old, new = (
            side[rows] if len(slots) == size else combine(side[rows], slots, size, how)
            for side, (rows, slots) in zip(values, sides, strict=True)
        )
        unknown = np.isnan(old) | np.isnan(new)
        if name == "sgprs" and drivers[1] == "RADV":
            fixed = np.isin(old, _FIXED_SGPRS) | np.isin(new, _FIXED_SGPRS)
            if (fixed & (old != new)).any():
                notes.append("SGPRs is left out: from GFX10 on it is a constant. See Pre-Sched SGPRs.")
            unknown |= fixed
        if not unknown.all():
            old[unknown] = new[unknown] = np.nan
            measures.append(Measure(name, statistic, meaning[0], meaning[1], old, new))

    copies = set()  # statistics that a common metric repeats unchanged
    for metric, how in TOTALS.items():
        scales = {name: row["scale"] for name, row in current.items() if row["metric"] == metric}
        copy = next(iter(scales)) if same and list(scales.values()) == ["1"] else metric
        copies.add(copy)
        units = {unit(driver, metric) for driver in drivers}
        if same or metric in PORTABLE or (len(units) == 1 and set(drivers) <= set(DRIVERS)):
            add(metric, copy, [floats(side[metric]) for side in tables], how, units.pop(), "lower")
        elif all(side[metric].notna().any() for side in tables):
            unlike.append(metric)
    if unlike:
        notes.append(f"Not compared, because the drivers count in different units: {', '.join(unlike)}.")

    old_names, new_names = (_reported(side, table) if same else {} for side in tables)
    for name in (name for name in new_names if name in old_names and name not in copies):
        meaning = current.get(name, {})
        if meaning.get("unit", "key" if "hash" in name.lower() else "") not in ("key", "device limit"):
            values = [trusted(tables[0], old_names[name]), trusted(tables[1], new_names[name])]
            add(name, name, values, meaning.get("total", "sum"), meaning.get("unit"), meaning.get("better"))
    return measures, notes


def _reported(table: pd.DataFrame, meanings: pd.DataFrame) -> dict[str, str]:
    """The columns with numbers from the driver, by the name that its newest release uses."""
    columns = {name: table[name].array for name in schema.statistics(table) if name not in DURATIONS}
    present = [
        name for name, cells in columns.items() if cells.dtype.kind in "biuf" and not cells.isna().all()
    ]
    renamed = meanings.current_name.to_dict()
    return {renamed.get(name, name): name for name in present}
