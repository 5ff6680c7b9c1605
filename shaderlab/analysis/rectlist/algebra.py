"""Expressions as exact polynomials, so that two ways to write one value compare equal.

The variables are atoms: run-time values, and results such as sin(a) that are not sums or products.
"""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from .expressions import Graph, Node
from .scalars import FUNCTIONS, calculate, fit

Polynomial = dict[tuple[int, ...], Any]  # an int or Fraction by the sorted indices of a term's atoms
ONE: Polynomial = {(): 1}
_MAX_PRODUCT = 1024  # terms; past this, factors are kept whole


def add(a: Polynomial, b: Polynomial, sign: int = 1) -> Polynomial:
    total = dict(a)
    for term, factor in b.items():
        if value := total.pop(term, 0) + (factor if sign > 0 else -factor):
            total[term] = value
    return total


def _number(value: Any) -> Polynomial:
    return {(): int(value) if value == int(value) else Fraction(value)} if value else {}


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
                done[node] = done[args[0]] if node in equal else self._expand(node, [done[a] for a in args])
                self.graph.spend(2 + len(args) + len(done[node]) // 4)
            stack.pop()
        return done[root]

    def _atom(self, key: Any, node: Node | None = None) -> Polynomial:
        """Numbered as the first node that has its value, or below 0 if there is no such node."""
        return {(self._atoms.setdefault(key, node.index if node else ~len(self._atoms)),): 1}

    def _expand(self, node: Node, args: list[Polynomial]) -> Polynomial:
        name = node.op
        if not args:
            return (
                _number(node.value) if name == "const" and math.isfinite(node.value) else {(node.index,): 1}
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
            if args[1].keys() == {()}:
                return self._products([args[0], _number(1 / Fraction(args[1][()]))])
            return self._products([args[0], self._atom(("1/", frozenset(args[1].items())))])
        if name in FUNCTIONS and all(arg.keys() <= {()} for arg in args):
            numbers = [fit(a.kind, p.get((), 0)) for a, p in zip(node.args, args, strict=True)]
            if math.isfinite(result := calculate(name, node.kind, node.args[0].kind, numbers)):
                return _number(result)
        self.graph.spend(sum(map(len, args)))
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
            self.graph.spend(len(a) * len(b))
            for left, p in a.items():
                for right, q in b.items():
                    term, value = tuple(sorted(left + right)), p * q
                    if len(term) > 16 or type(value) is not int or not -4096 < value < 4096:
                        size = value.numerator.bit_length() + value.denominator.bit_length()
                        self.graph.spend(2 + len(term) // 8 + (size >> 8) ** 2)
                    if term not in total or (value := value + total.pop(term)):
                        total[term] = value
        return total
