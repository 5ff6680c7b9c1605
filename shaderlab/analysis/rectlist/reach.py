"""Whether a path can be taken, so that no verdict rests on a path or a fact that cannot occur."""

import math
from collections.abc import Mapping
from itertools import islice
from random import Random
from typing import Any

from .expressions import Graph, Node, Source, cone, evaluate, free
from .scalars import BITS, FLOATS, calculate, fit

TRIES = 300
Conditions = dict[Node, bool]  # tests, and how each came out


def assume(graph: Graph, conditions: Conditions | None, test: Node, truth: bool) -> Conditions | None:
    """The conditions with one more, or None if it plainly contradicts them."""
    if conditions is None or test.op == "const" or test in conditions:
        return conditions if (conditions or {}).get(test, test.value) == truth else None
    graph.spend(1 + len(conditions) // 8)
    if test.op == "not":
        return assume(graph, conditions, test.args[0], not truth)
    if test.op == ("and" if truth else "or"):
        return assume(graph, assume(graph, conditions, test.args[0], truth), test.args[1], truth)
    conditions = conditions | {test: truth}
    if (subject := _subject(test)) is None:
        return conditions
    # Comparisons of one value with constants hold together, if anywhere, at or beside a constant.
    recent = islice(reversed(conditions.items()), 16)
    related = [(t, holds) for t, holds in recent if subject in t.args and _subject(t) is subject]
    bounds, kind = [a.value for t, _ in related for a in t.args if a is not subject], subject.kind
    if kind in BITS:
        points = (fit(kind, b + d) for b in (*bounds, 0, 1 << BITS[kind] - 1) for d in (0, 1, -1))
    else:
        points = (math.nextafter(b, to) for b in bounds for to in (b, math.inf, -math.inf))
    for point in points:
        for t, holds in related:
            graph.spend(1)
            if calculate(t.op, "b1", kind, [point if a is subject else a.value for a in t.args]) != holds:
                break
        else:
            return conditions
    return None


def _subject(test: Node) -> Node | None:
    """The value that a test compares with a finite constant."""
    if test.op in ("eq", "lt", "ult") and test.args[0].kind != "b1":
        for subject, other in (test.args, test.args[::-1]):
            if other.op == "const" and math.isfinite(other.value):
                return subject
    return None


def usual(node: Node) -> Any:
    """An ordinary value: matrices are identities, and other values differ from each other."""
    source = node.value or Source("")
    if source.usual is not None:
        return source.usual
    low = 0.65 if source.component in (2, 3) else 0.15  # a box in a vec4 gets some size
    return round(low + 0.35 * (node.index**2 * 0.618034 % 1), 2) if node.kind in FLOATS else 1


def witness(graph: Graph, goals: Mapping[Node, bool], equal: Mapping[Node, Node]) -> dict[Node, Any] | None:
    """Values that give each goal its truth, and each key of `equal` its value. A seeded local search."""
    tests = {graph.apply("apart", "b1", node, value): False for node, value in equal.items()}
    goals = {**goals, **tests}
    nodes = cone(goals)
    inputs = {node: usual(node) for node in free(nodes)}
    tied = sorted((node for node in equal if node in inputs), key=lambda node: node.index)
    best, unmet, random = inputs, list(goals), None
    for _ in range(TRIES):
        graph.spend(len(nodes))
        for node in tied:
            inputs[node] = (
                inputs.get(equal[node], equal[node].value) if not equal[node].args else inputs[node]
            )
        values = evaluate(nodes, inputs)
        missed = [goal for goal, truth in goals.items() if values[goal] != truth]
        if not missed:
            return inputs
        if len(missed) <= len(unmet):
            best, unmet = inputs, missed
        random = random or Random(0)
        inputs = best | _moves(graph, random.choice(unmet), values, random)
    return None


def _moves(graph: Graph, goal: Node, values: Mapping[Node, Any], random: Random) -> dict[Node, Any]:
    """New values for one or all of a goal's inputs: near 0, near a value that it computes, or near a root."""
    nodes = cone([goal])
    inputs, seen = free(nodes), [values[node] for node in nodes if math.isfinite(values[node])] or [0]
    graph.spend(10 * len(nodes))
    way, scale = random.randrange(3), random.choice((0, 0, 0.01, 1, 1, 4, 100))
    moves = {}
    for node in random.sample(inputs, 1) if inputs and (way == 2 or random.random() < 0.5) else inputs:
        value = random.choice(seen) * way if way < 2 else _root(goal, nodes, values, node)
        value += scale * random.uniform(-1, 1)
        moves[node] = value if node.kind in FLOATS else fit(node.kind, round(value))
    return moves


def _root(goal: Node, nodes: list[Node], values: Mapping[Node, Any], node: Node) -> float:
    """By the secant method, a value of one input at which the two sides of a comparison meet."""
    inputs, points = {n: values[n] for n in free(nodes)}, [values[node], values[node] + 1]
    gaps: list[float] = []
    while goal.op in ("eq", "lt", "ult", "apart") and len(gaps) < 8:
        found = evaluate(nodes, inputs | {node: points[len(gaps)]})
        gaps.append(found[goal.args[0]] - found[goal.args[1]])
        if len(gaps) > 1:
            if gaps[-1] == gaps[-2] or not math.isfinite(step := gaps[-1] / (gaps[-1] - gaps[-2])):
                break
            points.append(points[-1] - step * (points[-1] - points[-2]))
    return max(-1e18, min(1e18, points[-1]))
