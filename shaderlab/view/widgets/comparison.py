"""From a changed number to the changed machine code."""

import ast
import difflib
import re
from html import escape
from typing import Any

import ipywidgets as widgets
import pandas as pd

from ...corpus.corpus import Corpus
from ...gpu.drivers import Unavailable
from ...stats.collect import assembly
from ...stats.compare import Comparison
from ...stats.render import number, percent

_LISTED = 200  # shaders in the list; the search finds the others
_LINES = 3000  # of a diff
_COLOURS = {"+": "#0072B233", "-": "#D55E0033", "@": "#99999933"}
_ENCODING = re.compile(r" +;(?: [0-9a-f]{8})+$", re.MULTILINE)  # AMD prints each instruction's words too


class ComparisonExplorer(widgets.VBox):
    """Pick a changed shader, worst first, to see its pipeline's statistics and a diff of its disassembly.

    The diff compiles the pipeline again, so it needs `corpus`, `before_corpus` if the shaders changed, and
    both drivers. `drivers` is a pair of values for `assembly`'s `driver`: by default the versions that were
    compared. Other options, such as `robust`, go to `assembly`.
    """

    def __init__(
        self,
        comparison: Comparison,
        corpus: Corpus | None = None,
        *,
        before_corpus: Corpus | None = None,
        drivers: tuple[str | None, str | None] | None = None,
        **options: Any,
    ) -> None:
        self._comparison, self._options = comparison, options
        self._drivers = dict(zip(("before", "after"), drivers, strict=True)) if drivers else {}
        self._corpora = {"before": corpus if before_corpus is None else before_corpus, "after": corpus}
        metrics = list(comparison.summary.query("changed > 0").metric.unique())
        first = comparison.headline if comparison.headline in metrics else next(iter(metrics), None)
        self.metric = widgets.Dropdown(options=metrics, value=first, description="Metric")
        self.search = widgets.Text(description="Pipeline", continuous_update=False)
        self.shader = widgets.Select(rows=8, layout={"width": "99%"})
        self.button = widgets.Button(description="Diff the disassembly", layout={"width": "max-content"})
        self.count, self.details, self.diff = widgets.HTML(), widgets.HTML(), widgets.HTML()
        controls = widgets.HBox([self.metric, self.search, self.count])
        super().__init__([controls, self.shader, self.details, self.button, self.diff])
        self.metric.observe(self._list, "value")
        self.search.observe(self._list, "value")
        self.shader.observe(self._show, "value")
        self.button.on_click(self._compile)
        self._list()

    def _list(self, _: object = None) -> None:
        changes = self._comparison.changes
        rows = changes[changes.metric == self.metric.value]
        if self.search.value:
            rows = rows[rows.pipeline.str.contains(self.search.value, case=False, regex=False)]
        worst = rows.percent.abs().mask(rows.effect == "helped", -rows.percent.abs()).nlargest(_LISTED)
        self.count.value = f"{len(worst):,} of {len(rows):,} changed shaders, worst first"
        self.shader.options = [(_title(row), index) for index, row in rows.loc[worst.index].iterrows()]
        self.shader.index = 0 if len(worst) else None
        self._show()

    def _of_pipeline(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows about the chosen shader's pipeline."""
        row = self._comparison.changes.loc[self.shader.value]
        rows = table[(table.pipeline == row.pipeline) & (table.target == row.target)]
        return rows if pd.isna(row.specialization) else rows[rows.specialization == row.specialization]

    def _show(self, _: object = None) -> None:
        self.details.value, self.diff.value, self.button.disabled = "", "", self.shader.value is None
        if self.shader.value is not None:
            rows = self._of_pipeline(self._comparison.changes).sort_values("executable", kind="stable")
            formats = {"before": number, "after": number, "percent": percent}
            shown = {name: rows[name].map(form) for name, form in formats.items()}
            table = rows[["executable", "metric"]].assign(**shown, effect=rows.effect).to_html(index=False)
            self.details.value = f'<div class="jp-RenderedHTMLCommon" style="line-height: 1">{table}</div>'

    def _compile(self, _: object = None) -> None:
        self.diff.value = "Compiling…"
        try:
            before, after = self._disassembly("before"), self._disassembly("after")
        except (ValueError, KeyError, RuntimeError, OSError) as error:
            self.diff.value = f"No diff: {escape(str(error))}"
            return
        lines = list(difflib.unified_diff(before, after, "before", "after", lineterm=""))
        if len(lines) > _LINES:
            lines[_LINES:] = [f"@@ {len(lines) - _LINES:,} more lines: sl.assembly gives the whole text @@"]
        body = "".join(
            f'<div style="background: {_COLOURS.get(x[0], "none")}">{escape(x)}</div>' for x in lines
        )
        box = f'<pre style="line-height: 1.3; max-height: 36em; overflow: auto">{body}</pre>'
        self.diff.value = box if lines else "The disassembly is the same on both sides."

    def _disassembly(self, side: str) -> list[str]:
        shader = self._of_pipeline(self._comparison.affected).iloc[0]
        pipeline, label = shader[["pipeline", "specialization"]]
        if side == "before":
            pipeline, label = shader[["before_pipeline", "before_specialization"]]
        where = self._comparison.targets.set_index("target").loc[shader.target]
        target, driver = where[f"{side}_target"], self._drivers.get(side, where[f"{side}_driver_version"])
        if (corpus := self._corpora[side]) is None:
            raise ValueError("pass the corpus that these statistics came from.")
        if target is pd.NA:
            raise ValueError(f"the {side} table does not name its target: use read_stats(..., target=).")
        if driver is pd.NA:
            raise ValueError(f"the {side} table does not name its driver's version: pass drivers=.")
        options = self._options if "specialize" in self._options else self._options | _specialize(label)
        try:
            texts = assembly(corpus, pipeline, target, driver, **options)
        except Unavailable as error:
            raise ValueError(f"the {side} side's driver ({driver}) is not installed here. {error}") from error
        machine = texts[texts.representation.str.contains("assembly", case=False)]
        if machine.empty:
            raise ValueError(f"the {side} side's driver gives no disassembly for {target}.")
        return _ENCODING.sub("", "\n".join("== " + machine.executable + "\n" + machine.text)).splitlines()


def _specialize(label: Any) -> dict[str, Any]:
    """The option of `assembly` that stands for a `specialization` such as "0=64, 3=1"."""
    pairs = [] if pd.isna(label) else [pair.split("=") for pair in label.split(", ")]
    values = {int(spec_id): ast.literal_eval(value) for spec_id, value in pairs}
    if len(values) < len(pairs):
        raise ValueError("its modules have different values for one constant: pass specialize=.")
    return {"specialize": values or None}


def _title(row: pd.Series) -> str:
    names = ", ".join(row[["pipeline", "specialization", "executable", "target"]].dropna())
    return f"{row.effect} {percent(row.percent)}: {number(row.before)} → {number(row.after)}  {names}"
