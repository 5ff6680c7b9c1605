"""A Comparison as text, Markdown and HTML: the same sentences and tables in each."""

import re
from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from .compare import Comparison

ROWS = 10  # of each list; the Comparison's tables hold the rest
Section = tuple[str, pd.DataFrame | None]


def number(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00")


def percent(value: float) -> str:
    return "from 0" if abs(value) == float("inf") else f"{value:+.2f}%"


def text(comparison: "Comparison") -> str:
    parts = [line if table is None else f"{line}\n{_aligned(table)}" for line, table in _sections(comparison)]
    return "\n\n".join(parts)


def markdown(comparison: "Comparison") -> str:
    """Everything that names a user's shader is code, so that it cannot become a link or a mention."""
    parts = []
    for line, table in _sections(comparison):
        parts.append(re.sub(r"([\\`*_\[\]<>|$~&@#])", r"\\\1", line))
        if table is not None:
            body = _aligned(table)
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
            parts.append(f"{fence}\n{body}\n{fence}")
    return "\n\n".join(parts) + "\n"


def html(comparison: "Comparison") -> str:
    parts = [
        f"<p>{escape(line)}</p>" + ("" if table is None else table.to_html(index=False, border=0))
        for line, table in _sections(comparison)
    ]
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _aligned(table: pd.DataFrame) -> str:
    columns = [[str(name), *table[name]] for name in table.columns]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  " + "  ".join(row).rstrip() for row in zip(*padded, strict=True))


def _sections(comparison: "Comparison") -> Iterator[Section]:
    for line, table in _findings(comparison):
        if table is None:
            yield _plain(line), None
        elif len(table):
            yield _plain(line), table.dropna(axis=1, how="all").astype(object).fillna("").map(_plain)


def _plain(value: object) -> str:
    return "".join(c if c.isprintable() else " " for c in str(value))


def _findings(comparison: "Comparison") -> Iterator[Section]:
    for row in comparison.targets.to_dict("records"):
        sides = [
            " ".join(row[f"{side}_{name}"] for name in ("driver", "driver_version") if row[f"{side}_{name}"])
            + (f" ({row[f'{side}_run']})" if row[f"{side}_run"] else "")
            for side in ("before", "after")
        ]
        line = (
            f"{row['target']}: {' to '.join(side.strip() or 'nothing' for side in sides)}. "
            f"{row['matched']:,} of {row['pipelines']:,} pipelines match; {row['affected']:,} of their "
            f"{row['shaders']:,} shaders are affected. Lost: {row['lost']:,}. Gained: {row['gained']:,}."
        )
        changed = distinct_metrics(comparison.summary[comparison.summary.target == row["target"]])
        changed = changed[changed.changed > 0]
        yield line, pd.DataFrame(map(_totals, changed.to_dict("records"))) if len(changed) else None
    for note in comparison.notes:
        yield f"Note: {note}", None

    hide = ["pipeline_hash", "application", *(["target"] if len(comparison.targets) == 1 else [])]
    spills = comparison.regressions("spills", n=comparison.summary.shaders.sum())
    lists = {"New spills": spills[spills.before == 0], "Lost": comparison.lost, "Gained": comparison.gained}
    if metric := comparison.headline:
        lists[f"Largest regressions in {metric}"] = comparison.regressions(metric, ROWS)
    for title, table in lists.items():
        shown = table.head(ROWS).drop(columns=[*hide, "stages", "metric", "delta", "effect"], errors="ignore")
        formats = {"before": number, "after": number, "percent": percent, "error": lambda error: error[:100]}
        for name in shown.columns.intersection(list(formats)):
            shown[name] = shown[name].map(formats[name], na_action="ignore")
        yield f"{title} (the first {ROWS} of {len(table):,}):" if len(table) > ROWS else f"{title}:", shown


def distinct_metrics(table: pd.DataFrame) -> pd.DataFrame:
    """Without the rows for `registers` on targets where it only repeats `vgprs`."""
    return table[(table.metric != "registers") | ~table.target.isin(table.target[table.metric == "vgprs"])]


def _totals(row: dict) -> dict[str, object]:
    def change(before: float, after: float) -> str:
        relative = percent(100 * (after - before) / before if before else float("inf"))
        return f"{number(before)} -> {number(after)}" + (f" ({relative})" if before != after else "")

    bounds = row["percent_low"], row["percent_high"]
    return {
        "metric": row["metric"] + (" (higher is better)" if row["better"] == "higher" else ""),
        "total": change(row["before"], row["after"]),
        "in affected shaders": change(row["affected_before"], row["affected_after"]),
        "helped": row["helped"] if row["better"] else "",
        "hurt": row["hurt"] if row["better"] else "",
        "mean change, 95%": "" if pd.isna(bounds[0]) else " to ".join(map(percent, bounds)),
        "verdict": row["verdict"],
    }
