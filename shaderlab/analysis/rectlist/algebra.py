"""Expressions as exact polynomials, so that two ways to write one value compare equal.

The variables are atoms: run-time values, and results such as sin(a) that are not sums or products.
"""

import math
from collections.abc import Mapping
from decimal import Context, Decimal, Inexact
from typing import Any

from .expressions import Graph, Node
from .scalars import FUNCTIONS, calculate, fit

Polynomial = dict[tuple[int, ...], Decimal]  # coefficients by the sorted indices of a term's atoms
EXACT = Context(prec=400, traps=[Inexact])  # the context to work in: it never rounds
_UNIT = Decimal(1)
ONE: Polynomial = {(): _UNIT}
_MAX_PRODUCT = 1024  # terms; past this, factors are kept whole


def add(a: Polynomial, b: Polynomial, sign: int = 1) -> Polynomial:
    total = dict(a)
    for term, factor in b.items():
        if value := total.pop(term, 0) + (factor if sign > 0 else -factor):
            total[term] = value
    return total


def _weight(a: Polynomial) -> int:
    """The steps that it takes to go through it."""
    return len(a) + sum(map(len, a)) // 8


def _number(value: Any) -> Polynomial:
    return {(): Decimal(value)} if value else {}


class Algebra:
    """Expands nodes, taking each key of `equal` to be its value: a constant or an earlier node."""

    def __init__(self, graph: Graph, equal: Mapping[Node, Node]) -> None:
        self.graph, self.equal = graph, equal
        self.coarse = False  # whether a factor was kept whole, so that equal values may look different
        self._done: dict[Node, Polynomial] = {}
        self._atoms: dict[Any, int] = {}

    def __getitem__(self, root: Node) -> Polynomial:
        done, equal, stack = self._done, self.equal, [root]
        while root not in done:
            node = stack[-1]
            if node not in done:
                args = (equal[node],) if node in equal else node.args
                if missing := [arg for arg in args if arg not in done]:
                    stack += missing
                    continue
                done[node] = done[args[0]] if node in equal else self._bounded(node)
                self.graph.spend(2 + len(args) + sum(_weight(done[arg]) for arg in args) // 2)
            stack.pop()
        return done[root]

    def _atom(self, key: Any, node: Node | None = None) -> Polynomial:
        """Numbered as the first node that has its value, or below 0 if there is no such node."""
        return {(self._atoms.setdefault(key, node.index if node else ~len(self._atoms)),): _UNIT}

    def _bounded(self, node: Node) -> Polynomial:
        try:
            return self._expand(node, [self._done[arg] for arg in node.args])
        except Inexact:
            self.coarse = True
            return {(node.index,): _UNIT}

    def _expand(self, node: Node, args: list[Polynomial]) -> Polynomial:
        name = node.op
        if not args:
            return (
                _number(node.value)
                if name == "const" and math.isfinite(node.value)
                else {(node.index,): _UNIT}
            )
        if name in ("add", "sub"):
            return add(args[0], args[1], 1 if name == "add" else -1)
        if name in ("neg", "not"):
            return add(ONE if name == "not" else {}, args[0], -1)
        if name in ("mul", "dot"):
            return self._products(args)
        if name == "select":
            return self._products([args[0], add(args[1], args[2], -1), ONE, args[2]])
        if name == "div":
            # Like compilers, multiply by a constant's rounded reciprocal.
            number = fit(node.kind, 1 / (float(args[1][()]) or math.nan)) if args[1].keys() == {()} else 0
            inverse = math.isfinite(number) and _number(number)
            return self._products([args[0], inverse or self._atom(("1/", frozenset(args[1].items())))])
        if name in FUNCTIONS and all(arg.keys() <= {()} for arg in args):
            numbers = [fit(a.kind, p.get((), 0)) for a, p in zip(node.args, args, strict=True)]
            if math.isfinite(result := calculate(name, node.kind, node.args[0].kind, numbers)):
                return _number(result)
        return self._atom((name, node.kind, *(frozenset(arg.items()) for arg in args)), node)

    def _products(self, factors: list[Polynomial]) -> Polynomial:
        """The first times the second, plus the third times the fourth, and so on."""
        total: Polynomial = {}
        for a, b in zip(factors[::2], factors[1::2], strict=True):
            if not (a and b):
                continue
            if len(a) * len(b) > _MAX_PRODUCT:
                self.coarse = True
                a, b = (self._atom(frozenset(p.items())) if len(p) > 8 else p for p in (a, b))
            self.graph.spend(_weight(a) * _weight(b))
            for left, p in a.items():
                for right, q in b.items():
                    term, value = tuple(sorted(left + right)), p * q
                    if term not in total or (value := value + total.pop(term)):
                        total[term] = value
        return total
