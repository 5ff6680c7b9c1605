"""From a changed number to the changed machine code."""

import difflib
import re
from html import escape

import ipywidgets as widgets
import pandas as pd

import shaderlab

from ...corpus.corpus import Corpus
from ...stats.compare import Comparison
from ...stats.render import number, percent

_LISTED = 200  # shaders in the list; the search finds the others
_DIFF_LINES = 3000
_COLOURS = {"+": "#0072B233", "-": "#D55E0033", "@": "#99999933"}
_ENCODING = re.compile(
    r"\s*;(?: [0-9a-f]{8})+$", re.MULTILINE
)  # AMD's instruction words, which say nothing new


class ComparisonExplorer(widgets.VBox):
    """Pick a changed shader, worst first, to see its statistics and a diff of its pipeline's disassembly.

    The diff compiles the pipeline again, so it needs `corpus` (and `before_corpus` if the shaders changed) and
    both drivers. `drivers` is a pair of values for `assembly`'s `driver`; by default, the versions compared.
    """

    def __init__(
        self,
        comparison: Comparison,
        corpus: Corpus | None = None,
        *,
        before_corpus: Corpus | None = None,
        drivers: tuple[str | None, str | None] | None = None,
    ) -> None:
        self._comparison, self._drivers = comparison, drivers
        self._corpora = (corpus if before_corpus is None else before_corpus, corpus)
        metrics = list(comparison.summary.query("changed > 0").metric.unique())
        first = comparison.headline if comparison.headline in metrics else next(iter(metrics), None)
        self.metric = widgets.Dropdown(options=metrics, value=first, description="Metric")
        self.search = widgets.Text(
            description="Pipeline", placeholder="part of a name", continuous_update=False
        )
        self.shader = widgets.Select(rows=8, layout={"width": "99%"})
        self.button = widgets.Button(description="Diff the disassembly", layout={"width": "max-content"})
        self.count, self.details, self.diff = widgets.HTML(), widgets.HTML(), widgets.HTML()
        controls = widgets.HBox([self.metric, self.search, self.count])
        super().__init__([controls, self.shader, self.details, self.button, self.diff])
        for plain in (self.details, self.diff):
            plain.add_class("mathjax_ignore")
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
        worst = (rows.percent.abs() * rows.effect.eq("helped").map({True: -1, False: 1})).nlargest(_LISTED)
        self.count.value = f"{len(worst):,} of {len(rows):,} changed shaders, worst first"
        self.shader.options = [(_title(rows.loc[index]), index) for index in worst.index]
        self.shader.index = 0 if len(worst) else None
        self._show()

    def _show(self, _: object = None) -> None:
        self.details.value, self.diff.value, self.button.disabled = "", "", self.shader.value is None
        if self.shader.value is None:
            return
        changes = self._comparison.changes
        row = changes.loc[self.shader.value]
        rows = changes[(changes.pipeline == row.pipeline) & (changes.target == row.target)]
        if pd.notna(row.specialization):
            rows = rows[rows.specialization == row.specialization]
        table = rows.sort_values("executable", kind="stable")[
            ["executable", "metric", "before", "after", "percent", "effect"]
        ]
        formats = {"before": number, "after": number, "percent": percent}
        self.details.value = (
            f'<div class="jp-RenderedHTMLCommon">{table.to_html(index=False, formatters=formats)}</div>'
        )

    def _compile(self, _: object = None) -> None:
        self.diff.value = "Compiling…"
        try:
            lines = list(
                difflib.unified_diff(*map(self._disassembly, (0, 1)), "before", "after", lineterm="")
            )
        except (ValueError, KeyError, RuntimeError, OSError) as error:
            self.diff.value = f"<p>No diff: {escape(str(error))}</p>"
            return
        shown = [
            f'<div style="background: {_COLOURS.get(line[:1], "none")}">{escape(line)}</div>'
            for line in lines[:_DIFF_LINES]
        ]
        rest = f"<p>{len(lines) - _DIFF_LINES:,} more lines: see sl.assembly.</p>" * (
            len(lines) > _DIFF_LINES
        )
        box = f'<pre style="line-height: 1.3; max-height: 36em; overflow: auto">{"".join(shown)}</pre>{rest}'
        self.diff.value = box if lines else "<p>The disassembly is the same on both sides.</p>"

    def _disassembly(self, side: int) -> list[str]:
        row, prefix = self._comparison.changes.loc[self.shader.value], ("before", "after")[side]
        where = self._comparison.targets.set_index("target").loc[row.target]
        corpus, target, version = (
            self._corpora[side],
            where[f"{prefix}_target"],
            where[f"{prefix}_driver_version"],
        )
        if corpus is None:
            raise ValueError("pass the corpus that these statistics came from.")
        if pd.isna(target):
            raise ValueError(f"the {prefix} table does not name its target: use read_stats(..., target=).")
        if pd.isna(version) and not self._drivers:
            raise ValueError(f"the {prefix} table does not name its driver's version: pass drivers=.")
        driver = self._drivers[side] if self._drivers else version
        try:
            texts = shaderlab.assembly(corpus, row.pipeline, target, driver=driver)
        except (ValueError, RuntimeError, OSError) as error:
            raise ValueError(f"the {prefix} side needs driver {driver} for {target}. {error}") from error
        machine = texts[texts.representation.str.contains("assembly", case=False)]
        if machine.empty:
            raise ValueError(f"driver {driver} gives no disassembly for {target}.")
        return "\n".join(
            f"== {name}\n{_ENCODING.sub('', text)}"
            for name, text in zip(machine.executable, machine.text, strict=True)
        ).splitlines()


def _title(row: pd.Series) -> str:
    names = ", ".join(row[["pipeline", "specialization", "executable", "target"]].dropna())
    return f"{row.effect} {percent(row.percent)}: {number(row.before)} → {number(row.after)}  {names}"
