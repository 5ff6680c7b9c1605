"""The arithmetic of a comparison: totals, counts and confidence intervals of one statistic."""

import numpy as np

from .pairing import Measure

_TOTALS = "before after percent affected_before affected_after changed_before changed_after helped_by hurt_by"
SUMMARY = {
    **dict.fromkeys(["target", "metric", "statistic", "unit", "better"], "string"),
    **dict.fromkeys(["shaders", "changed", "helped", "hurt", "from_zero"], "Int64"),
    **dict.fromkeys([*_TOTALS.split(), "delta_low", "delta_high", "percent_low", "percent_high"], "Float64"),
    "verdict": "string",
}


def is_worse(measure: Measure, delta: np.ndarray) -> np.ndarray:
    return delta > 0 if measure.better == "lower" else delta < 0


def percent_change(before: object, after: object) -> np.ndarray:
    """The relative change, which is infinite from 0."""
    old, new = np.asarray(before, float), np.asarray(after, float)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(old == new, 0, 100 * (new - old) / abs(old))


def summarise(measure: Measure, counted: np.ndarray, affected: np.ndarray) -> dict[str, object]:
    valid = counted & ~np.isnan(measure.before)
    changed = valid & (measure.before != measure.after)
    row = {
        "metric": measure.name,
        "statistic": measure.statistic,
        "unit": measure.unit,
        "better": measure.better,
    }
    totals = {"shaders": valid.sum(), "changed": changed.sum()}
    for prefix, mask in (("", valid), ("affected_", valid & affected), ("changed_", changed)):
        rows = np.flatnonzero(mask)
        totals |= {f"{prefix}before": measure.before[rows].sum(), f"{prefix}after": measure.after[rows].sum()}
    old = measure.before[changed]
    delta = measure.after[changed] - old
    totals |= {
        "percent": float(percent_change(totals["before"], totals["after"])),
        "from_zero": (old == 0).sum(),
    }
    if measure.better:
        hurt = is_worse(measure, delta)
        totals |= {"helped": (~hurt).sum(), "helped_by": abs(delta[~hurt]).sum()}
        totals |= {"hurt": hurt.sum(), "hurt_by": abs(delta[hurt]).sum()}
    verdict = "inconclusive" if len(delta) else "unchanged"
    if len(delta) > 3:
        relative = np.where(old == 0, 0, percent_change(old, old + delta))
        bounds = np.array([*_interval(delta), *_interval(relative)])
        totals |= dict(zip(("delta_low", "delta_high", "percent_low", "percent_high"), bounds, strict=True))
        if measure.better and ((bounds > 0).all() or (bounds < 0).all()):
            verdict = "hurt" if is_worse(measure, bounds)[0] else "helped"
    return {**row, **totals, "verdict": verdict}


def _interval(values: np.ndarray) -> tuple[float, float]:
    """Student's 95% interval of the mean."""
    from scipy.special import stdtrit

    half = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return values.mean() - half, values.mean() + half
