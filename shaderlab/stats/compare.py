"""Before and after: two drivers, two versions of the shaders, or two targets."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import pandas as pd

from . import render, schema
from .averages import in_target_order, parse_target
from .pairing import NAMES, Pairing, pair
from .summary import SUMMARY, is_worse, percent_change, summarise

_THRESHOLD = re.compile(r"\s*(.+?)\s*>\s*(\d+\.?\d*|\.\d+)\s*(%?)\s*(?:@\s*(.+?)\s*)?")
_COUNTS = {"lost": "pipelines", "gained": "pipelines", "affected": "shaders"}  # and what each is a share of


def compare(
    before: pd.DataFrame,
    after: pd.DataFrame,
    on: str = "pipeline",
    *,
    distinct: bool = True,
    variants: bool = False,
    same_loops: bool = False,
) -> "Comparison":
    """Compare two statistics tables, shader by shader, on each target that they share.

    Tables of one target each are compared whatever the targets. `on` matches pipelines by "pipeline" (their
    name) or "pipeline_hash". A pipeline with several names counts once, unless `distinct` is false.
    `variants` adds the executables that are not primary. `same_loops` leaves out shaders whose loop count
    changed.
    """
    if on not in ("pipeline", "pipeline_hash"):
        raise ValueError(f"on must be 'pipeline' or 'pipeline_hash', not {on!r}")
    old, new = _by_target(before, "before"), _by_target(after, "after")
    if len(old) == len(new) == 1 and old.keys() != new.keys():
        label = f"{next(iter(old))} -> {next(iter(new))}"
        old, new = {label: next(iter(old.values()))}, {label: next(iter(new.values()))}
    elif old.keys().isdisjoint(new):
        raise ValueError(f"no target in common: before has {list(old)}, after {list(new)}. Pick one of each")
    nothing = schema.build(pd.DataFrame())
    sides = {label: (old.get(label, nothing), new.get(label, nothing)) for label in old | new}
    return Comparison(sides, on, distinct, variants, same_loops)


def _by_target(stats: pd.DataFrame, side: str) -> dict[str, pd.DataFrame]:
    table = schema.checked(stats)
    if table.empty:
        raise ValueError(f"the {side} table has no rows")
    series = schema.group_codes(table, schema.SERIES)
    heads = in_target_order(table[schema.SERIES].assign(series=series).take(schema.first_rows(series)))
    label = heads.target.fillna(heads.driver).fillna("unknown target")
    if label.duplicated().any():
        twice = label[label.duplicated()].iloc[0]
        runs = (
            heads[label == twice][["run", "driver", "driver_version"]]
            .head(5)
            .to_csv(header=False, index=False)
        )
        raise ValueError(f"the {side} table holds several runs of {twice}; select one of {runs.splitlines()}")
    return {name: table[series == code] for name, code in zip(label, heads.series, strict=True)}


class Comparison:
    """What `compare` found. Print it, show it in a notebook, or read its tables.

    `targets` has a row per target, `summary` per target and metric, `changes` per changed value of a shader,
    `lost` and `gained` per pipeline or SIMD width on one side only, `affected` per shader that changed at
    all, and `applications` per application and metric. `notes` says what could not be compared.
    """

    def __init__(
        self,
        sides: dict[str, tuple[pd.DataFrame, pd.DataFrame]],
        on: str,
        distinct: bool,
        variants: bool,
        same_loops: bool,
    ) -> None:
        self._pairings: dict[str, Pairing] = {}
        noted: dict[str, list[str]] = {}
        summary, targets = [], []
        for target, (before, after) in sides.items():
            found = self._pairings[target] = pair(before, after, on, distinct, variants)
            shaders = found.shaders
            counted = ~shaders.identity.duplicated().to_numpy()
            shaders["counted"], shaders["affected"] = counted, _affected(found)
            found.measures = [measure for measure in found.measures if measure.unit != "code hash"]
            for note in [*found.notes, *_loops(found, same_loops), *_matches(found, before, after)]:
                noted.setdefault(note, []).append(target)
            affected = shaders.affected.to_numpy() & counted
            summary += [{"target": target} | summarise(each, counted, affected) for each in found.measures]
            row = {"target": target, "pipelines": found.pipelines[0], "matched": found.pipelines[1]}
            row |= {"shaders": counted.sum(), "affected": affected.sum()}
            row |= {"lost": len(found.lost), "gained": len(found.gained)}
            for side, table in (("before", before), ("after", after)):
                row |= {f"{side}_{name}": next(iter(table[name].iloc[:1]), pd.NA) for name in schema.SERIES}
            targets.append(row)
        self.notes = [f"{', '.join(on)}: {note}" if len(sides) > 1 else note for note, on in noted.items()]
        self.targets = pd.DataFrame(targets).convert_dtypes()
        self.summary = pd.DataFrame(summary, columns=list(SUMMARY)).astype(SUMMARY)
        self.lost = _stack({target: found.lost for target, found in self._pairings.items()})
        self.gained = _stack({target: found.gained for target, found in self._pairings.items()})

    @property
    def headline(self) -> str | None:
        """The metric to look at first: instructions where they can be compared, else the first that can."""
        compared = list(self.summary.metric)
        return "instructions" if "instructions" in compared else next(iter(compared), None)

    @cached_property
    def affected(self) -> pd.DataFrame:
        shaders = {target: found.shaders for target, found in self._pairings.items()}
        rows = _stack({target: each[each.counted & each.affected] for target, each in shaders.items()})
        return rows[["target", *NAMES, "before_pipeline", "before_specialization"]]

    @cached_property
    def changes(self) -> pd.DataFrame:
        return self._values(self.summary.query("changed > 0"), only_changed=True)

    def values(self, metric: str) -> pd.DataFrame:
        """The columns of `changes` for one metric, with the shaders that did not change as well."""
        return self._values(self.find(metric), only_changed=False)

    def regressions(self, metric: str | None = None, n: int = 10) -> pd.DataFrame:
        """The largest relative regressions, of one metric or of all. Changes from 0 come first."""
        chosen = self.summary if metric is None else self.find(metric)
        hurt = self._values(chosen.query("hurt > 0"), only_changed=True).query("effect == 'hurt'")
        worst = hurt[["percent", "delta"]].abs().astype(float).nlargest(n, ["percent", "delta"])
        return hurt.loc[worst.index].reset_index(drop=True)

    @cached_property
    def applications(self) -> pd.DataFrame:
        """Totals per application. A pipeline that several share counts once in each."""
        parts = []
        for target, found in self._pairings.items():
            codes, names = pd.factorize(found.shaders.application, use_na_sentinel=False)
            rows = schema.first_rows(schema.joint(codes, found.shaders.identity.to_numpy()))
            for measure in found.measures:
                old, new = measure.before[rows], measure.after[rows]
                sums = {"shaders": ~np.isnan(old), "changed": abs(new - old) > 0, "before": old, "after": new}
                totals = {name: np.bincount(codes[rows], np.nan_to_num(each)) for name, each in sums.items()}
                parts.append(
                    pd.DataFrame({"target": target, "application": names, "metric": measure.name} | totals)
                )
        dtypes = {"target": "string", "application": "string", "metric": "string"}
        dtypes |= {name: SUMMARY[name] for name in ("shaders", "changed", "before", "after")}
        table = pd.concat([pd.DataFrame(columns=list(dtypes)), *parts], ignore_index=True).astype(dtypes)
        return table.assign(percent=pd.array(percent_change(table.before, table.after), dtype="Float64"))

    def find(self, metric: str) -> pd.DataFrame:
        """The rows of `summary` for a common metric or a driver's statistic."""
        rows = self.summary[(self.summary.metric == metric) | (self.summary.statistic == metric)]
        if rows.empty and metric not in schema.METRICS:
            valid = list(dict.fromkeys([*self.summary.metric, *self.summary.statistic]))
            near = "".join(f" Did you mean {name!r}?" for name in get_close_matches(metric, valid, 1))
            raise ValueError(f"{metric!r} was not compared.{near} These were: {', '.join(valid) or 'none'}")
        return rows

    def failures(self, thresholds: Iterable[str]) -> list[str]:
        """A message for each threshold that a target exceeds. One that cannot be measured is an error.

        "instructions>1%": the total got worse by more than 1%. "spills>0": the regressions add up to more
        than 0, whatever others gained. "lost", "gained" and "affected" count; "@gfx1100" picks one target.
        """
        messages = []
        for text in [thresholds] if isinstance(thresholds, str) else thresholds:
            if not (parsed := _THRESHOLD.fullmatch(text)):
                raise ValueError(
                    f"cannot read {text!r}: write instructions>1%, spills>0, lost>0 or spills>0@TARGET"
                )
            name, limit, relative, only = parsed.groups()
            targets = self.targets.set_index("target")
            if only:
                only = only if only in targets.index else str(parse_target(only) or only)
                if only not in targets.index:
                    raise ValueError(f"{text!r}: no such target; the targets are {', '.join(targets.index)}")
            for target in [only] if only else targets.index:
                if name in _COUNTS:
                    count, out_of = (targets.at[target, column] for column in (name, _COUNTS[name]))
                    if not out_of and not count and (name == "affected" or not targets.pipelines.any()):
                        raise ValueError(f"{text!r} cannot be measured on {target}: nothing was compared")
                    value = float(percent_change(out_of, out_of + count)) if relative else count
                    what = f"{count:,} {name}"
                elif targets.at[target, "pipelines"] or not targets.pipelines.any():
                    value, what = self._worsening(text, name, target, bool(relative))
                else:
                    continue  # a new target has nothing to get worse from
                if value > float(limit):
                    messages.append(f"{text.strip()} on {target}: {what}")
        return messages

    def _worsening(self, text: str, metric: str, target: str, relative: bool) -> tuple[float, str]:
        rows = self.find(metric).query("target == @target").dropna(subset="better")
        if rows.empty:
            raise ValueError(
                f"{text!r} cannot be measured on {target}: no shader has a comparable {metric} on both "
                "sides, or it has no better direction. Add @TARGET to check one target"
            )
        row = rows.iloc[0]
        if relative:
            change = (
                f"{render.number(row.before)} -> {render.number(row.after)} ({render.percent(row.percent)})"
            )
            return row.percent if row.better == "lower" else -row.percent, change
        return (
            row.hurt_by,
            f"{row.hurt:,} of {row.shaders:,} shaders got worse, by {render.number(row.hurt_by)} in all",
        )

    def _values(self, chosen: pd.DataFrame, only_changed: bool) -> pd.DataFrame:
        wanted, start = set(zip(chosen.target, chosen.metric, strict=True)), 0
        metrics = pd.Index(self.summary.metric.unique())
        parts = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0), np.zeros(0, int))]
        for target, found in self._pairings.items():
            for measure in (each for each in found.measures if (target, each.name) in wanted):
                delta = measure.after - measure.before
                rows = np.flatnonzero(
                    found.shaders.counted & (abs(delta) > 0 if only_changed else ~np.isnan(delta))
                )
                effect = np.where(
                    delta[rows] == 0, 3, is_worse(measure, delta[rows]) if measure.better else 2
                )
                metric = np.full(len(rows), metrics.get_loc(measure.name))
                parts.append((rows + start, metric, measure.before[rows], measure.after[rows], effect))
            start += len(found.shaders)
        rows, metric, old, new, effect = map(np.concatenate, zip(*parts, strict=True))
        numbers = {"before": old, "after": new, "delta": new - old, "percent": percent_change(old, new)}
        return (
            self._names.take(rows)
            .reset_index(drop=True)
            .assign(
                metric=pd.Categorical.from_codes(metric, metrics),
                **{name: pd.array(values, dtype="Float64", copy=False) for name, values in numbers.items()},
                effect=pd.Categorical.from_codes(effect, ["helped", "hurt", "changed", "unchanged"]),
            )
        )

    @cached_property
    def _names(self) -> pd.DataFrame:
        names = _stack({target: found.shaders[NAMES] for target, found in self._pairings.items()})
        return pd.DataFrame({name: pd.Categorical.from_codes(*pd.factorize(names[name])) for name in names})

    def to_markdown(self) -> str:
        """The findings, to paste into a merge request."""
        return render.markdown(self)

    def __repr__(self) -> str:
        return render.text(self)

    def _repr_html_(self) -> str:
        return render.html(self)


def _stack(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    stacked = pd.concat(tables, names=["target"]).reset_index(level=0).reset_index(drop=True)
    return stacked.astype({"target": "string"})


def _affected(found: Pairing) -> np.ndarray:
    affected = np.zeros(len(found.shaders), bool)
    for measure in found.measures:
        affected |= abs(measure.after - measure.before) > 0
    return affected


def _loops(found: Pairing, leave_out: bool) -> list[str]:
    loops = next((measure for measure in found.measures if measure.name == "Loops"), None)
    if loops is None or not (changed := abs(loops.after - loops.before) > 0).any():
        return []
    for measure in found.measures if leave_out else []:
        if measure.name not in ("Loops", "spills"):
            measure.before[changed] = measure.after[changed] = np.nan
    effect = "they count only for loops and spills" if leave_out else "unrolling can look like a regression"
    return [f"The loop count changed in {changed[found.shaders.counted].sum():,} of the shaders: {effect}."]


def _matches(found: Pairing, before: pd.DataFrame, after: pd.DataFrame) -> list[str]:
    compiled, matched = found.pipelines
    if before.empty or after.empty:
        return [f"This target is only in the {'after' if before.empty else 'before'} table."]
    if matched > compiled / 2:
        return []
    return [
        f"Few pipelines match: {matched:,} of {compiled:,}. A capture's hashes change with its shaders; "
        "if only the names changed, try on='pipeline_hash'."
    ]
