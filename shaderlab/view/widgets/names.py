"""The explorer of names."""

import re
from functools import lru_cache
from html import escape
from itertools import islice

import ipywidgets as w

from ...analysis.names import name_map
from ...corpus.corpus import Corpus
from ...spirv.tools import ToolMissing

MAX_LISTED, MAX_LINES, MAX_WIDTH = 500, 3000, 300
USES, WHOLE = "Definition and uses", "Whole module"


class NameExplorer(w.VBox):
    """Search names, and read the disassembly around one."""

    def __init__(self, corpus: Corpus) -> None:
        super().__init__()
        self.names = name_map(corpus)
        self._disassemble = lru_cache(8)(corpus.disassemble)
        typed = {"placeholder": "contains; press Enter", "continuous_update": False}
        self.search, self.module = w.Text(description="Name", **typed), w.Text(description="Module", **typed)
        origins = [
            ("any but number", None),
            *((origin, origin) for origin in self.names.origin.cat.categories),
        ]
        self.origin = w.Dropdown(description="Origin", options=origins)
        self.collided = w.Checkbox(description="Collisions only", indent=False, layout={"width": "10em"})
        self.matches = w.Select(rows=10, layout={"width": "98%"})
        self.view = w.ToggleButtons(options=[USES, WHOLE])
        self.count, self.code = w.HTML(), w.HTML()
        filters = [self.search, self.module, self.origin, self.collided]
        top = w.HBox(filters, layout={"flex_flow": "row wrap"})
        self.children = [top, self.count, self.matches, self.view, self.code]
        for control in filters:
            control.observe(self._filter, "value")
        for control in (self.matches, self.view):
            control.observe(self._show, "value")
        self._filter()

    def _filter(self, _: object = None) -> None:
        names, text = self.names, self.search.value.strip().removeprefix("%")
        if self.origin.value:
            keep = names.origin == self.origin.value
        else:
            keep = (names.origin != "number") | names.collided
        if self.collided.value:
            keep &= names.collided
        if self.module.value:
            keep &= names.module.str.contains(self.module.value, case=False, regex=False)
        if text:
            rows = names.loc[keep, ["name", "raw_name"]]
            found = rows.apply(lambda column: column.str.contains(text, case=False, regex=False))
            keep[keep.to_numpy(bool)] = found.any(axis=1).to_numpy(bool)
        listed = names.iloc[keep.to_numpy(bool).nonzero()[0][:MAX_LISTED]]
        self.count.value = f"{len(listed):,} listed of {keep.sum():,} that match"
        self.matches.options = [
            (f"%{row.name} · {row.opcode} · id {row.id} · {row.module}", row.Index)
            for row in listed.itertuples()
        ]
        self.matches.index = 0 if len(listed) else None

    def _show(self, _: object = None) -> None:
        if self.matches.value is None:
            self.code.value = ""
            return
        module, name = self.names.loc[self.matches.value, ["module", "name"]]
        try:
            text = self._disassemble(module)
        except (ToolMissing, ValueError) as error:
            self.code.value = escape(str(error))
            return
        mention = re.compile(rf"%{name}\b")
        lines = (
            pair
            for pair in enumerate(text.split("\n"), 1)
            if self.view.value == WHOLE or mention.search(pair[1])
        )
        shown = [
            f"{number:>6} " + mention.sub(r"<mark>\g<0></mark>", escape(line[:MAX_WIDTH]))
            for number, line in islice(lines, MAX_LINES)
        ]
        shown += [f"Only the first {MAX_LINES:,} lines are shown."] if next(lines, None) else []
        start = "<pre style='max-height:30em;overflow:auto;line-height:1.3;white-space:pre'>"
        self.code.value = f"<b>{escape(module)}</b>{start}" + "\n".join(shown) + "</pre>"
