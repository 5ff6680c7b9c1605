"""What in a corpus deserves a look."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from ..analysis.capabilities import capability_sets
from ..analysis.rectlist import rect_lists
from ..corpus.corpus import Corpus
from ..stats.averages import pipeline_totals

OUTLIER_RANGES = 3  # interquartile ranges above the upper quartile


class Finding(NamedTuple):
    title: str
    summary: str
    table: pd.DataFrame  # empty if there is nothing to see


def _count(number: int, noun: str) -> str:
    return f"{number or 'No':{',' if number else ''}} {noun}{'' if number == 1 else 's'}"


def _listed(names: pd.Series, most: int = 6) -> str:
    distinct = names.dropna().unique().tolist()
    return ", ".join(distinct[:most]) + (
        f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    )


def _worst(rows: pd.DataFrame, by: str, columns: list[str]) -> pd.DataFrame:
    """Each pipeline on the target where `by` is highest, with how many targets list it."""
    key = ["pipeline", "specialization"]
    counted = rows.assign(targets=rows.groupby(key, dropna=False).target.transform("size"))
    worst = counted.sort_values(by, ascending=False, kind="stable").drop_duplicates(key)
    return worst[[*key, "targets", "target", *columns]].rename(columns={"target": "worst on"})


def _statistics(totals: pd.DataFrame) -> Iterator[Finding]:
    compiled = totals[totals.status == "ok"]
    real = compiled[~compiled.placeholder]
    spilling = _worst(real[real.spilling.fillna(False)], "spills", ["spills", "scratch_size", "registers"])
    silent = real.target[real.spilling.isna()]
    summary = (
        f"{_count(len(spilling), 'pipeline')} with spills." if real.spilling.notna().any() else "Unknown."
    )
    if len(silent):
        summary += f" The driver does not say on {_listed(silent)}."
    if unset := compiled.pipeline[compiled.placeholder].nunique():
        summary += f" Left out: {_count(unset, 'pipeline')} at a placeholder workgroup size of 1x1x1."
    yield Finding("Spills", summary, spilling)

    sizes = real.instructions.groupby([real.target, real.run], dropna=False)
    low, median, high = (sizes.transform("quantile", q) for q in (0.25, 0.5, 0.75))
    sized = real.assign(**{"times the median": (real.instructions / median).round(1)})
    far = sized[(real.instructions > high + OUTLIER_RANGES * (high - low)).fillna(False)]
    outliers = _worst(far, "times the median", ["instructions", "times the median"])
    rule = f"{OUTLIER_RANGES} interquartile ranges above the upper quartile of their target"
    summary = f"{_count(len(outliers), 'pipeline')} with instructions more than {rule}."
    yield Finding(
        "Outliers", summary if real.instructions.notna().any() else "No instruction counts.", outliers
    )


def _failures(totals: pd.DataFrame) -> Finding:
    bad = totals[totals.status != "ok"]
    causes = bad.groupby(["status", "error"], dropna=False, as_index=False)
    table = causes.agg(
        pipelines=("pipeline", "nunique"), example=("pipeline", "first"), targets=("target", _listed)
    )
    table = table.sort_values("pipelines", ascending=False).sort_values("status", kind="stable")
    counts = bad.groupby("status").pipeline.nunique()
    summary = ", ".join(f"{_count(n, 'pipeline')} {status}" for status, n in counts.items())
    return Finding(
        "Failures", f"On at least one target: {summary}." if summary else "Every pipeline compiled.", table
    )


def findings(corpus: Corpus, stats: pd.DataFrame | None) -> Iterator[Finding]:
    totals = None if stats is None else pipeline_totals(stats)
    if totals is not None:
        yield from _statistics(totals)

    needs = capability_sets(corpus)
    for status, verb in (
        ("missing", "that use what they do not declare"),
        ("unneeded", "that declare what they do not use"),
    ):
        rows = needs[needs.status == status].astype({"module": "str"})
        table = rows.groupby("name", as_index=False).agg(
            modules=("module", "size"), example=("module", "first"), reason=("reason", "first")
        )
        summary = f"{_count(rows.module.nunique(), 'module')} {verb}."
        yield Finding(
            f"{status.title()} capabilities", summary, table.sort_values("modules", ascending=False)
        )

    verdicts = rect_lists(corpus)
    candidates = verdicts[verdicts.verdict.isin(["rect", "conditional"])].sort_values("verdict")
    summary = f"{_count(len(verdicts), 'geometry shader')}."
    if len(verdicts):
        summary = f"{_count(len(candidates), 'candidate')} among {summary}"
    yield Finding("Rect-list candidates", summary, candidates[["module", "verdict", "reason"]])

    if totals is not None:
        yield _failures(totals)
    if len(corpus.errors):
        yield Finding("Unreadable inputs", f"{_count(len(corpus.errors), 'input')} skipped.", corpus.errors)
