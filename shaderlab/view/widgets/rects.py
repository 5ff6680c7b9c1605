"""The explorer of rect-list candidates."""

import io
from functools import lru_cache
from html import escape
from typing import Any

import ipywidgets as w
from matplotlib.figure import Figure

from ...analysis.rectlist import rect_lists
from ...analysis.rectlist.expressions import Node, text
from ...analysis.rectlist.preview import Preview
from ...analysis.rectlist.scalars import FLOATS, fit
from ...corpus.corpus import Corpus
from ...spirv.tools import ToolMissing
from ..plot.rects import MARKS, NO_SHADERS, ROLE_COLOURS, VERDICT_COLOURS, QuadPanels, summary

MAX_LISTED, MAX_SLIDERS, MAX_ROWS, MAX_VERTICES, MAX_CODE = 2000, 64, 64, 8, 200_000
_CELL = "padding:0 6px;max-width:17em;overflow:hidden;text-overflow:ellipsis;white-space:nowrap"


class RectListExplorer(w.VBox):
    """Pick a geometry shader, see why it is a rectangle or is not, and move its inputs."""

    def __init__(self, corpus: Corpus) -> None:
        super().__init__()
        self.corpus, self.verdicts = corpus, rect_lists(corpus).sort_values("verdict", kind="stable")
        if self.verdicts.empty:
            self.children = [w.HTML(NO_SHADERS)]
            return
        self.preview: Preview | None = None
        self.changed: dict[Node, Any] = {}
        self.sliders: list[w.FloatSlider] = []  # reused from one shader to the next
        self._dials: dict[w.FloatSlider, Node] = {}
        self._code = lru_cache(64)(self._read_code)
        self.verdict = w.Dropdown(description="Verdict", options=["all", *self.verdicts.verdict.unique()])
        self.reason = w.Text(description="Reason", placeholder="contains, such as depth or uv")
        self.shader = w.Select(rows=8, layout={"width": "98%"})
        self.count, self.heading, self.status, self.rules, self.grid, self.code = (w.HTML() for _ in range(6))
        self.picture = w.Image(format="png", layout={"width": "620px", "max_width": "100%"})
        self.inputs = w.VBox(layout={"max_height": "320px", "overflow": "hidden auto"})
        self.reset = w.Button(description="Reset inputs")
        self.tabs = w.Tab([self.grid, self.rules, self.code], titles=["Outputs", "Rules", "Code"])
        self._figure = Figure(figsize=(6.2, 3.3), dpi=100)
        self._panels = QuadPanels(*(self._figure.add_axes((x, 0.08, 0.44, 0.827)) for x in (0.05, 0.54)))
        drawing = [
            w.VBox([self.picture, self.status], layout={"width": "630px"}),
            w.VBox([self.reset, self.inputs]),
        ]
        self.detail = w.VBox([self.heading, w.HBox(drawing, layout={"flex_flow": "row wrap"}), self.tabs])
        self.children = [w.HBox([self.verdict, self.reason, self.count]), self.shader, self.detail]
        self._filter()
        self._select()
        self.verdict.observe(self._filter, "value")
        self.reason.observe(self._filter, "value")
        self.shader.observe(self._select, "value")
        self.tabs.observe(self._show_code, "selected_index")
        self.reset.on_click(self._reset)

    def _filter(self, _: object = None) -> None:
        rows = self.verdicts[self.verdicts.reason.str.contains(self.reason.value, case=False, regex=False)]
        rows = rows if self.verdict.value == "all" else rows[rows.verdict == self.verdict.value]
        listed = rows.head(MAX_LISTED)
        self.count.value = f"&emsp;{len(listed):,} listed of {len(rows):,} that match"
        self.shader.options = [
            (f"{row.verdict} · {row.module} · {row.entry_point}", row.Index) for row in listed.itertuples()
        ]
        if self.shader.value is None and len(listed):
            self.shader.index = 0

    def _select(self, _: object = None) -> None:
        self.detail.layout.display = "none" if self.shader.value is None else None
        if self.shader.value is None:
            return
        row = self.verdicts.loc[self.shader.value]
        self.preview = preview = Preview(self.corpus, row.module, row.entry_point)
        intel = {True: "accepts it", False: "rejects it", None: "is undecided"}[preview.igc]
        verdict = f"<span style='color:{VERDICT_COLOURS[row.verdict]}'>{row.verdict}</span>"
        self.heading.value = (
            f"<b>{escape(row.module)}: {verdict}</b><br>{escape(row.reason)}<br>"
            f"Intel's rule {intel}: {escape(preview.igc_reason)}"
        )
        self.rules.value = "<br>".join(
            f"{MARKS[state]} {rule} <b>{escape(fault)}</b>" for state, rule, fault in preview.checklist()
        )
        self.grid.value = _grid(preview)
        self._show_code()
        self._reset()

    def _reset(self, _: object = None) -> None:
        assert self.preview
        dials, self._dials, self.changed = self.preview.dials[:MAX_SLIDERS], {}, {}
        while len(self.sliders) < len(dials):
            layout = {"width": "420px", "flex": "none"}
            self.sliders.append(w.FloatSlider(layout=layout, style={"description_width": "190px"}))
            self.sliders[-1].observe(self._slide, "value")
        for slider, node in zip(self.sliders, dials, strict=False):
            value, name, real = self.preview.inputs[node], text(node, 4), node.kind in FLOATS
            reach = max(2 if real else 16, 2 * abs(value))
            low, high = (0, 1) if node.kind == "b1" else (-reach, reach)
            with slider.hold_sync(), slider.hold_trait_notifications():
                slider.min, slider.max, slider.step, slider.value = low, high, 0.01 if real else 1, value
                slider.description = slider.tooltip = name.replace("$", "_")  # or MathJax would read it
        self._dials = dict(zip(self.sliders, dials, strict=False))
        self.inputs.children = list(self._dials)
        self._redraw()

    def _slide(self, change: Any) -> None:
        if node := self._dials.get(change.owner):
            self.changed[node] = change.new if node.kind in FLOATS else fit(node.kind, round(change.new))
            self._redraw()

    def _redraw(self) -> None:
        assert self.preview
        quad, png = self.preview.quad(self.changed), io.BytesIO()
        self._panels.show(quad)
        self._figure.savefig(png, format="png", dpi=100, bbox_inches=None, pil_kwargs={"compress_level": 1})
        self.picture.value, self.status.value = png.getvalue(), escape(summary(quad))

    def _read_code(self, module: str) -> str:
        try:
            return (self.corpus.sources.get(module) or self.corpus.disassemble(module))[:MAX_CODE]
        except (ToolMissing, ValueError) as error:
            return str(error)

    def _show_code(self, _: object = None) -> None:
        """Only while its tab is open, since disassembling starts a process."""
        code = self._code(self.verdicts.module[self.shader.value]) if self.tabs.selected_index == 2 else ""
        self.code.value = f"<pre style='max-height:30em;overflow:auto;line-height:1.3'>{escape(code)}</pre>"


def _grid(preview: Preview) -> str:
    """Outputs by vertex. A cell's tooltip has more of its expression."""
    vertices = preview.path.vertices[:MAX_VERTICES] if preview.path else ()
    rows = ["<th>Output</th><th>Role</th>" + "".join(f"<th>Vertex {n}</th>" for n in range(len(vertices)))]
    for n in sorted(sorted(preview.shown, key=lambda n: preview.roles.get(n) != "breaks")[:MAX_ROWS]):
        role = preview.roles.get(n, "")
        look = f"{_CELL};color:black;background:{ROLE_COLOURS.get(role, 'white')}"
        cells = map(
            escape, [str(preview.shown[n]), role, *(text(vertex.values[n], 24) for vertex in vertices)]
        )
        rows.append("".join(f"<td style='{look}' title='{cell}'>{cell}</td>" for cell in cells))
    return f"<table style='line-height:1.6'><tr>{'</tr><tr>'.join(rows)}</tr></table>"
