"""The verdict on one geometry entry point, and the evidence for it."""

from contextlib import suppress
from decimal import Inexact, localcontext
from itertools import islice
from typing import Any

from ...spirv.module import EntryPoint, Module
from ...spirv.reflect import MALFORMED
from . import conditions, rules
from .algebra import EXACT, Algebra
from .conditions import Corners, Facts
from .expressions import Node, Unknown, text
from .machine import Machine, Path
from .memory import Slot
from .reach import witness
from .rules import RULES, Fault, Findings

VERDICTS = ("rect", "conditional", "no", "unknown")
MAX_PROOF_STEPS = 400_000
_FACTS = {"const": "the transform keeps the axes apart", "source": "inputs share z or w"}


class Candidate:
    """With `whole`, paths are followed past their fifth vertex, which settles the verdict."""

    def __init__(self, module: Module, entry: EntryPoint, whole: bool = False) -> None:
        self.verdict, self.reason = "unknown", ""
        self.igc: bool | None = None
        self.igc_reason = ""
        self.faults: list[Fault] = []  # of all failing paths, those of `path` first
        self.facts: Facts = {}
        self.path: Path | None = None  # the one that shows the verdict
        self.inputs: dict[Node, Any] = {}  # values that take it
        self.roles: dict[int, str] = {}
        self._algebras: dict[Any, Algebra] = {}
        self._findings: dict[Any, Findings] = {}
        try:
            self.machine = Machine(module, entry, 1024 if whole else 5)
            modes = self.machine.modes
            if whole or "OutputTriangleStrip" in modes or modes["OutputVertices"] == [4]:
                self.machine.run()  # otherwise the modes settle both our verdict and Intel's
            self.machine.graph.allow(MAX_PROOF_STEPS, "proof")
            self.path = next(iter(self.machine.paths), None)
            with localcontext(EXACT):
                self._judge()
        except Unknown as error:
            self.reason = str(error)
        except Inexact:
            self.reason = "reached the bound on the size of an expression"
        except (*MALFORMED, ArithmeticError) as error:
            self.reason = f"the module is malformed ({type(error).__name__})"
        self.igc_reason = self.reason
        with suppress(Unknown, ArithmeticError, *MALFORMED), localcontext(EXACT):
            self.igc, self.igc_reason = rules.igc(self.machine, lambda path: self._algebra(path, {}))

    @property
    def condition(self) -> str | None:
        return conditions.describe(self.facts) if self.facts and self.verdict != "unknown" else None

    def corners(self, path: Path) -> Corners:
        slots = enumerate(self.machine.slots)
        return {s.rule: [v.values[n] for v in path.vertices] for n, s in slots if s.axis}

    def outputs(self, path: Path) -> dict[int, Slot]:
        return {n: self.machine.slots[n] for n in rules.written_slots(self.machine, path)}

    def _equal(self, path: Path, facts: Facts) -> Facts:
        """The facts, and the equalities that hold on a path because it was taken."""
        tests = (test for test, truth in path.conditions.items() if truth and test.op == "eq")
        pairs = (sorted(test.args, key=lambda n: (n.op == "const", -n.index)) for test in tests)
        return {a: b for a, b in pairs if a is not b and a.op != "const"} | facts

    def _algebra(self, path: Path, facts: Facts) -> Algebra:
        if (key := (path, frozenset(facts.items()))) not in self._algebras:
            graph = self.machine.graph
            known = {test: graph.const("b1", truth) for test, truth in path.conditions.items()}
            self._algebras[key] = Algebra(graph, self._equal(path, facts) | known)
        return self._algebras[key]

    def _check(self, path: Path, facts: Facts) -> Findings:
        if (key := (path, frozenset(facts.items()))) not in self._findings:
            fault = rules.strip_fault(self.machine, path)
            own = (
                Findings([fault], {})
                if fault
                else rules.check(self.machine, path, self._algebra(path, facts))
            )
            self._findings[key] = own
        return self._findings[key]

    def _misplaced(self, path: Path, facts: Facts) -> bool:
        return any(f.output and f.rule in ("corners", "depth") for f in self._check(path, facts).faults)

    def _reach(self, path: Path, facts: Facts, visible: bool) -> bool:
        """Show this path, if some values take it with the facts true and, if asked, give the quad an area."""
        graph, goals = self.machine.graph, dict(path.conditions)
        if visible:
            x, y, _, w = map(self.corners(path).__getitem__, "xyzw")
            apart = [(x[0], x[3]), (y[0], y[3]), (w[0], graph.const(w[0].kind, 0))]
            goals |= {graph.apply("apart", "b1", *pair): True for pair in apart}
        inputs = witness(graph, goals, self._equal(path, facts))
        if inputs is not None:
            self.path, self.inputs = path, inputs
        return inputs is not None

    def _assume(self, path: Path) -> None:
        """Add the facts that this path's positions need, if there are any that can hold."""

        def under(more: Facts) -> Algebra:
            return self._algebra(path, self.facts | more)

        for more in islice(conditions.proposals(self.machine.graph, self.corners(path), under), 4):
            if not self._misplaced(path, self.facts | more) and self._reach(path, self.facts | more, True):
                self.facts |= more
                return

    def _judge(self) -> None:
        machine, paths = self.machine, self.machine.paths
        if "OutputTriangleStrip" not in machine.modes:
            shape = "points" if "OutputPoints" in machine.modes else "a line strip"
            return self._reject([Fault("topology", "", f"the output is {shape}, not a triangle strip")])
        if self._refute([path for path in paths if rules.strip_fault(machine, path)]):
            return None
        for path in paths:
            if self._misplaced(path, self.facts):
                self._assume(path)
        failing = [path for path in paths if self._check(path, self.facts).faults]
        if self._refute([path for path in failing if self._check(path, self.facts).roles]):
            return None
        if machine.problem:
            raise Unknown(machine.problem)
        if failing:
            fault = self._check(failing[0], self.facts).faults[0]
            raise Unknown(f"a path that could be neither reached nor ruled out fails: {fault.text}")
        if not paths:
            return self._reject([Fault("strip", "", "no path emits a vertex")])
        if not self.facts and not any(self._reach(path, {}, True) for path in paths[:8]):
            raise Unknown("no input was found that makes it emit a quad with an area")
        return self._accept()

    def _refute(self, failing: list[Path]) -> bool:
        """Say no, if one of these paths can be taken."""
        order = list(RULES)
        failing = sorted(failing, key=lambda path: order.index(self._check(path, self.facts).faults[0].rule))
        for path in failing[:8]:
            faults, roles = self._check(path, self.facts)
            if roles and self._algebra(path, self.facts).coarse:
                raise Unknown(f"reached the bound on the size of an expression, so perhaps {faults[0].text}")
            if self._reach(path, self.facts, False) or self._reach(path, {}, False):
                self.roles = roles
                self._reject(faults + [f for other in failing for f in self._check(other, self.facts).faults])
                return True
        return False

    def _reject(self, faults: list[Fault]) -> None:
        self.verdict, self.faults = "no", list(dict.fromkeys(faults))
        self.reason = f"{faults[0].rule}: {faults[0].text}"
        if self.path and len(self.path.conditions) > len(self.machine.given) and faults[0].rule != "topology":
            test, truth = next(reversed(self.path.conditions.items()))
            if len(said := text(test, 12)) < 80:
                self.reason += f", on a path where {said} is {str(truth).lower()}"

    def _accept(self) -> None:
        assert self.path
        carried = {
            slot.output: None
            for path in self.machine.paths
            for n, slot in self.outputs(path).items()
            if any(slot.pointers.isdisjoint(vertex.written) for vertex in path.vertices[1:])
        }
        self.verdict = "conditional" if self.facts else "rect"
        self.roles = self._check(self.path, self.facts).roles
        kinds = " and ".join(sorted({_FACTS[value.op] for value in self.facts.values()}))
        self.reason = (
            f"a rectangle if {kinds}: {self.condition}" if kinds else "a rectangle whenever it emits"
        )
        if carried:
            self.reason += f"; takes {', '.join(carried)} as unchanged between emits"
