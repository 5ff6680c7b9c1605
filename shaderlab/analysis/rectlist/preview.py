"""A candidate with numbers for its inputs: what the plot and the explorer show."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...corpus.corpus import Corpus
from .candidate import Candidate
from .expressions import Node, cone, evaluate, free
from .reach import usual
from .rules import RULES


class Quad(NamedTuple):
    points: np.ndarray  # x / w and y / w of each vertex
    strips: list[int]
    inferred: np.ndarray  # where the rectangle of the first three vertices has its four corners
    mismatches: list[tuple[int, str]]  # a vertex, and how it differs from that rectangle


class Preview(Candidate):
    def __init__(self, corpus: Corpus, module: str, entry_point: str | None = None) -> None:
        view = corpus.view(module)
        entries = {entry.name: entry for entry in view.entry_points if entry.stage == "geometry"}
        name = next(iter(entries), None) if entry_point is None else entry_point
        if name not in entries:
            raise ValueError(f"{module} has no geometry entry point {name or ''}; it has {list(entries)}")
        super().__init__(view, entries[name], whole=True)
        self.paths = self.machine.paths if self.path else []
        self.shown = self.outputs(self.path) if self.path else {}
        tests = [test for path in self.paths for test in path.conditions]
        self.nodes = cone(tests + [node for p in self.paths for v in p.vertices for node in v.values])
        self.inputs = {node: usual(node) for node in free(self.nodes)} | self.inputs
        varied = [n for n, slot in self.shown.items() if slot.axis or self.roles.get(n) == "breaks"]
        moved = [v.values[n] for n in varied for v in self.path.vertices] if self.path else []
        groups = ([*self.facts, *self.facts.values()], moved, tests)
        # The inputs that matter: first those of the condition, then those that move or break the quad.
        self.dials = list({n: None for own in groups for n in free(cone(own)) if n.kind != "?"})

    def checklist(self) -> list[tuple[str, str, str]]:
        """For each rule: holds, if (under the condition), fails or undecided; the rule; its first fault."""
        faults = {fault.rule: fault.text for fault in reversed(self.faults)}
        passed = list(RULES) if self.roles else ["topology"] if self.verdict == "no" else []
        states = dict.fromkeys(passed, "holds")
        states |= dict.fromkeys(("corners", "depth") if self.facts and self.roles else (), "if")
        states |= dict.fromkeys(faults, "fails")
        return [(states.get(rule, "undecided"), said, faults.get(rule, "")) for rule, said in RULES.items()]

    def quad(self, changed: Mapping[Node, Any] | None = None) -> Quad:
        """What is emitted for these values, on whichever path they take."""
        values = evaluate(self.nodes, {**self.inputs, **(changed or {})})
        path = next((p for p in self.paths if all(values[t] == own for t, own in p.conditions.items())), None)
        if path is None or len(corners := self.corners(path)) < 4:
            return Quad(np.empty((0, 2)), [], np.empty((0, 2)), [])
        x, y, w = (np.array([values[node] for node in corners[axis]], float) for axis in "xyw")
        triangles = "OutputTriangleStrip" in self.machine.modes
        strips = [vertex.strip if triangles else n for n, vertex in enumerate(path.vertices)]
        with np.errstate(all="ignore"):
            p = np.column_stack([x / w, y / w])
            if len(p) < 3 or not triangles or not np.isfinite(p).all():
                return Quad(p, strips, np.empty((0, 2)), [])
            across = np.column_stack([p[[0, 1, 0, 1], 0], p[[0, 0, 2, 2], 1]])
            down = np.column_stack([p[[0, 0, 2, 2], 0], p[[0, 1, 0, 1], 1]])
            inferred = min(across, down, key=lambda own: np.abs(own[:3] - p[:3]).sum())
            off = ~np.isclose(p[:4], inferred[: len(p)], rtol=1e-6).all(axis=1)
        found = [(int(n), "is not on its corner") for n in np.flatnonzero(off)]
        if len(p) != 4 or strips[-1]:
            odd = (4, "is one too many") if len(p) > 4 else (3, "is missing from the strip")
            return Quad(p, strips, inferred, [*found, odd])
        for n, slot in self.outputs(path).items():
            a = [values[vertex.values[n]] for vertex in path.vertices]
            wanted = {"interpolated": {3: a[1] + a[2] - a[0]}, "x": {}, "y": {}, "ignored": {}}
            for v, value in wanted.get(slot.rule, dict.fromkeys((1, 2, 3), a[0])).items():
                if not math.isclose(a[v], value, rel_tol=1e-6, abs_tol=1e-9):
                    found.append((v, f"has {slot} = {a[v]:.4g}, not {value:.4g}"))
        return Quad(p, strips, inferred, found)
