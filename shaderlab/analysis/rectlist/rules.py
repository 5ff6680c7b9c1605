"""The rules for one path, ours and those of Intel's compiler."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from .algebra import Algebra, add
from .machine import Machine, Path

RULES = {
    "topology": "The output is a triangle strip",
    "strip": "It can emit, and emits nothing or one strip of four vertices",
    "corners": "Two x values and two y values, with vertices 0 and 3 on a diagonal",
    "depth": "One z and one w",
    "interpolated": "Each interpolated component has a0 + a3 = a1 + a2",
    "flat": "Flat outputs, layer and viewport agree",
}
ROLES = ("constant", "follows x", "follows y", "follows x and y", "breaks")
Pairs = tuple[tuple[int, int], ...]
SIDES: tuple[Pairs, Pairs] = (((0, 2), (1, 3)), ((0, 1), (2, 3)))  # one shares x, the other y
ALL: Pairs = ((0, 1), (0, 2), (0, 3))
_RULE_OF = {"x": "corners", "y": "corners", "z": "depth", "w": "depth"}


class Fault(NamedTuple):
    rule: str
    output: str
    text: str


class Findings(NamedTuple):
    faults: list[Fault]  # in the order of RULES
    roles: dict[int, str]  # by slot, for a strip of four


def written_slots(machine: Machine, path: Path) -> list[int]:
    """The position, and the other slots that some vertex has a value for."""
    columns = enumerate(
        zip(machine.slots, zip(*(v.values for v in path.vertices), strict=True), strict=False)
    )
    nothing = {machine.graph.undefined}
    return [n for n, (slot, own) in columns if slot.axis or set(own) != nothing]


def strip_fault(machine: Machine, path: Path) -> Fault | None:
    count, allowed = len(path.vertices), machine.modes["OutputVertices"][0]
    lengths = list(Counter(vertex.strip for vertex in path.vertices).values())
    if count > 4:
        return Fault("strip", "", "a path emits more than four vertices")
    if count < 4:
        return Fault("strip", "", f"a path ends after vertex {count - 1}")
    if lengths != [4]:
        return Fault("strip", "", f"the strip is cut between vertices {lengths[0] - 1} and {lengths[0]}")
    if allowed < 4:
        return Fault("strip", "", f"max_vertices is {allowed}, so vertex 3 is lost")
    if sorted(slot.rule for slot in machine.slots if slot.axis) != sorted(_RULE_OF):
        return Fault("corners", "", "there is no position output")
    return None


def check(machine: Machine, path: Path, algebra: Algebra) -> Findings:
    """Judge the outputs of a strip of four."""
    columns = {n: [v.values[n] for v in path.vertices] for n in written_slots(machine, path)}
    machine.graph.spend(4 * len(machine.slots))
    undefined = machine.graph.undefined

    def differing(n: int, pairs: Pairs) -> list[tuple[int, int]]:
        own = columns[n]
        return [(a, b) for a, b in pairs if own[a] is not own[b] and algebra[own[a]] != algebra[own[b]]]

    x, y = (next(n for n in columns if machine.slots[n].rule == axis) for axis in "xy")
    same_x, same_y = min(SIDES, SIDES[::-1], key=lambda s: len(differing(x, s[0]) + differing(y, s[1])))
    faults, roles = [], {}
    for n, own in columns.items():
        slot, complaint = machine.slots[n], ""
        if slot.rule == "ignored":
            continue
        patterns = zip(ROLES, (ALL, same_x, same_y), strict=False)
        role = next((role for role, pairs in patterns if not differing(n, pairs)), "follows x and y")
        if undefined in own:
            complaint = f"is undefined at vertex {own.index(undefined)}"
        elif slot.rule == "interpolated":
            a = [algebra[node] for node in own] if role == "follows x and y" else None
            if a and add(a[0], a[3]) != add(a[1], a[2]):
                complaint = "at vertex 3 does not follow from vertices 0, 1 and 2"
        elif pairs := differing(n, {"x": same_x, "y": same_y}.get(slot.rule, ALL)):
            complaint = "differs between vertices {} and {}".format(*pairs[0])
        elif n in (x, y) and role == "constant":
            complaint = "is the same at vertices 0 to 3"
        roles[n] = "breaks" if complaint else role
        if complaint:
            faults.append(Fault(_RULE_OF.get(slot.rule, slot.rule), slot.output, f"{slot} {complaint}"))
    return Findings(sorted(faults, key=lambda fault: list(RULES).index(fault.rule)), roles)


def igc(machine: Machine, algebra: Callable[[Path], Algebra]) -> tuple[bool | None, str]:
    """Intel's rule, faults included: it looks at neither topology, order, cuts nor early returns."""
    if (allowed := machine.modes["OutputVertices"][0]) != 4:
        return False, f"max_vertices is {allowed}, not 4"
    if any(len(path.vertices) > 4 for path in machine.paths):
        return False, "a path emits more than four vertices"
    if machine.problem:
        return None, machine.problem
    full = [path for path in machine.paths if len(path.vertices) == 4]
    if not full:
        return False, "no path emits four vertices"
    sites = [[vertex.site for vertex in path.vertices] for path in machine.paths]
    begun = {tuple(own[:n]) for own in sites if len(own) == 4 for n in range(5)}
    if not begun.issuperset(map(tuple, sites)):
        return False, "the number of a vertex depends on the path"
    attributes = defaultdict(list)
    for n, slot in enumerate(machine.slots):
        attributes[slot.output, slot.axis].append(n)
    if not any(position for _, position in attributes):
        return False, "there is no position output"
    for (output, position), slots in sorted(attributes.items(), key=lambda item: not item[0][1]):
        machine.graph.spend(4 * len(slots) * len(full))
        if not position and all(len({v.values[n] for v in p.vertices}) == 1 for p in full for n in slots):
            continue
        # Values that meet after a branch are one value. All channels share one map from value to vertices.
        channels = [
            [tuple(frozenset(algebra(p)[p.vertices[v].values[n]].items()) for p in full) for v in range(4)]
            for n in slots
        ]
        users = Counter(value for vertex in zip(*channels, strict=True) for value in set(vertex))
        x, y, z, w = ([set(channel) for channel in channels] + [{()}] * 3)[:4]
        rectangle = len(x) == len(y) == 2 and all(users[value] == 2 for value in x | y)
        if not rectangle and (position or len(x) > 1 or len(y) > 1):
            return False, f"x and y of {output} are not two values each, with each value at two vertices"
        if len(z) > 1 or len(w) > 1:
            return False, f"z or w of {output} varies"
    return True, "each output is constant, or has two x and two y values, each at two vertices"
