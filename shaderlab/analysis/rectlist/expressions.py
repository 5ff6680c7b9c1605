"""Scalar expressions as a graph, in which one computation is one node however often it is written."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

from .scalars import FLOATS, FUNCTIONS, calculate, fit

_COMMUTATIVE = {"add", "mul", "eq", "and", "or", "FMin", "FMax"}
_NEUTRAL = {"add": 0, "or": 0, "mul": 1, "and": 1}
_INFIX = {"or": ("||", 1), "and": ("&&", 2), "eq": ("==", 3), "lt": ("<", 3), "ult": ("<", 3)}
_INFIX |= {"add": ("+", 4), "sub": ("-", 4), "mul": ("*", 5), "div": ("/", 5)}


class Unknown(Exception):
    """A bound was reached, or something is not modelled. The message is the reason."""


class Source(NamedTuple):
    """Where a run-time value comes from."""

    name: str
    varying: bool = False  # an input of the stage, and not a uniform
    component: int | None = None  # its place in a vector
    usual: float | None = None  # in an identity matrix, or as a position's w


@dataclass(eq=False, slots=True, repr=False)
class Node:
    op: str  # "const", "source", a key of FUNCTIONS, or a pure operation that is not looked into
    kind: str
    args: tuple["Node", ...]
    value: Any  # the number of a constant, the Source of a source
    index: int  # above those of its arguments


class Graph:
    """Makes nodes, and counts the steps that an analysis takes."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.matrices: set[tuple[tuple[Node, ...], ...]] = set()  # run-time matrices and axes, as columns
        self._known: dict[tuple[Any, ...], Node] = {}
        self.undefined = self.source("undefined", "?")

    def allow(self, steps: int, purpose: str) -> None:
        self._left, self._bound = steps, f"reached the bound of {steps:,} steps of {purpose}"

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise Unknown(self._bound)

    def _new(self, op: str, kind: str, args: tuple[Node, ...], value: Any = None) -> Node:
        self.nodes.append(node := Node(op, kind, args, value, len(self.nodes)))
        return node

    def source(self, source: Source | str, kind: str) -> Node:
        """A run-time value that equals no other."""
        return self._new("source", kind, (), Source(source) if isinstance(source, str) else source)

    def const(self, kind: str, value: Any) -> Node:
        if (kind, value := fit(kind, value)) not in self._known:
            self._known[kind, value] = self._new("const", kind, (), value)
        return self._known[kind, value]

    def apply(self, op: str, kind: str, *args: Node) -> Node:
        self.spend(1 + len(args) // 4)
        if self.undefined in args:  # each use may see another value
            args = tuple(self.source("undefined", kind) if a is self.undefined else a for a in args)
        node = self._known.get((op, kind, args))
        if node is None and op in _COMMUTATIVE:
            node = self._known.get((op, kind, args[::-1]))
        if node is None:
            self.spend(1)
            node = self._known[op, kind, args] = self._simplify(op, kind, args) or self._new(op, kind, args)
        return node

    def _simplify(self, op: str, kind: str, args: tuple[Node, ...]) -> Node | None:
        known = [a.value if a.op == "const" else None for a in args]
        if None not in known and op in FUNCTIONS:
            result = calculate(op, kind, args[0].kind, known)
            return self.const(kind, result) if result == result else None
        if op in ("mul", "and") and 0 in known:
            return args[known.index(0)]
        if op in _NEUTRAL and _NEUTRAL[op] in known:
            return args[1 - known.index(_NEUTRAL[op])]
        if op == "sub" and known[1] == 0:
            return args[0]
        if op in ("not", "neg") and args[0].op == op:
            return args[0].args[0]
        if op == "select" and (known[0] is not None or args[1] is args[2]):
            return args[2 if known[0] == 0 else 1]
        return None

    def dot(self, left: Iterable[Node], right: Iterable[Node]) -> Node:
        """A sum of products as one node, since matrices make so many."""
        pairs = list(zip(left, right, strict=True))
        pairs = [(a, b) for a, b in pairs if a.value != 0 and b.value != 0] or pairs[:1]
        return self.apply("dot" if pairs[1:] else "mul", pairs[0][0].kind, *[n for p in pairs for n in p])


def cone(roots: Iterable[Node]) -> list[Node]:
    """The nodes that it takes to calculate these, arguments first."""
    seen = set(roots)
    stack = list(seen)
    while stack:
        node = stack.pop()
        if node.op in FUNCTIONS:
            for arg in node.args:
                if arg not in seen:
                    seen.add(arg)
                    stack.append(arg)
    return sorted(seen, key=attrgetter("index"))


def free(nodes: Iterable[Node]) -> list[Node]:
    """Those whose value has to be given: sources, and results such as texels."""
    return [node for node in nodes if node.op != "const" and node.op not in FUNCTIONS]


def evaluate(nodes: list[Node], inputs: Mapping[Node, Any]) -> dict[Node, Any]:
    """The value of each node of a cone."""
    values = dict(inputs)
    for node in nodes:
        if node.op in FUNCTIONS:
            values[node] = calculate(node.op, node.kind, node.args[0].kind, [values[a] for a in node.args])
        elif node.op == "const":
            values[node] = node.value
    return values


def text(root: Node, limit: int = 400) -> str:
    """An expression much as GLSL has it. What lies past `limit` nodes is an ellipsis."""
    allowed = iter(range(limit))

    def show(node: Node, outer: int, depth: int) -> str:
        def arg(n: int, binding: int = 0) -> str:
            return show(node.args[n], binding, depth + 1)

        if node.op == "const":
            return f"{node.value:.7g}" if node.kind in FLOATS else str(node.value)
        if node.op == "source":
            return node.value.name
        if next(allowed, None) is None or depth > 40:
            return "…"
        if node.op in _INFIX:
            symbol, binding = _INFIX[node.op]
            own = f"{arg(0, binding)} {symbol} {arg(1, binding + 1)}".replace("+ -", "- ")
        elif node.op == "dot":
            own, binding = (
                " + ".join(f"{arg(n, 5)} * {arg(n + 1, 6)}" for n in range(0, len(node.args), 2)),
                4,
            )
        elif node.op == "select":
            own, binding = f"{arg(0, 1)} ? {arg(1, 1)} : {arg(2)}", 0
        elif node.op in ("neg", "not", "part"):
            return {"neg": "-{}", "not": "!{}", "part": "{}[{}]"}[node.op].format(
                arg(0, 6), node.args[-1].value
            )
        else:
            name = re.sub("^[FSUN](?=[A-Z])", "", node.op)
            shown = [*map(arg, range(len(node.args))[:4]), *["…"][: len(node.args) > 4]]
            return f"{name[0].lower()}{name[1:]}({', '.join(shown)})"
        return f"({own})" if binding < outer else own

    return show(root, 0, 0)
