"""Find facts about run-time data under which four positions are a rectangle. The rules then prove it.

A fact says that an entry of a matrix (or a sine, which is one) is 0, or that two inputs share z or w.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations, permutations, product

from .algebra import Algebra, Polynomial, add
from .expressions import Graph, Node, text
from .rules import ALL, SIDES, Pairs

Facts = dict[Node, Node]  # each key equals its value
Corners = dict[str, list[Node]]  # x, y, z and w at the four vertices
_ARITHMETIC = {"const", "add", "sub", "mul", "div", "neg", "dot", "select"}


def describe(facts: Facts) -> str:
    groups = defaultdict(list)
    for node in sorted(facts, key=_index):
        groups[facts[node]].append(text(node))
    return " and ".join(" = ".join([*names, text(value)]) for value, names in groups.items())


def proposals(graph: Graph, corners: Corners, under: Callable[[Facts], Algebra]) -> Iterator[Facts]:
    """Sets of facts, likeliest first, each pared down."""
    entries = _entries(graph)
    for assumed in _premises(graph, corners, under({}), entries):
        if not _parallelogram(corners, under(assumed)):
            continue
        for zeros in _zeros(graph, corners, under(assumed), entries):
            facts = assumed | _zero(graph, zeros)
            if _invertible(graph, facts):
                for node in assumed:
                    fewer = {key: value for key, value in facts.items() if key is not node}
                    if any(not any(_gaps(corners, under(fewer), *sides)) for sides in permutations(SIDES)):
                        facts = fewer
                yield facts


def _premises(
    graph: Graph, corners: Corners, algebra: Algebra, entries: Mapping[int, bool]
) -> Iterator[Facts]:
    """To start from: nothing; shared inputs; and, for a division by w, no perspective in x and y."""
    yield {}
    if shared := _shared(graph, corners, algebra):
        yield shared
    rows = {column[3].index for m in graph.matrices if len(m) == 4 == len(m[0]) for column in m[:2]}
    if zeros := sorted(rows.intersection(entries)):
        yield shared | _zero(graph, zeros)


def _zero(graph: Graph, atoms: list[int]) -> Facts:
    return {graph.nodes[n]: graph.const(graph.nodes[n].kind, 0) for n in atoms}


def _index(node: Node) -> int:
    return node.index


def _differences(nodes: list[Node], pairs: Pairs, algebra: Algebra) -> list[Polynomial]:
    return [add(algebra[nodes[a]], algebra[nodes[b]], -1) for a, b in pairs]


def _gaps(corners: Corners, algebra: Algebra, same_x: Pairs, same_y: Pairs) -> list[Polynomial]:
    """What has to be 0."""
    wanted = {"x": same_x, "y": same_y, "z": ALL, "w": ALL}
    return [gap for axis, pairs in wanted.items() for gap in _differences(corners[axis], pairs, algebra)]


def _parallelogram(corners: Corners, algebra: Algebra) -> bool:
    """Only a linear image of a rectangle can be one: no fact excuses a corner that is out of place."""
    return all(a == b for a, b in (_differences(own, SIDES[0], algebra) for own in corners.values()))


def _entries(graph: Graph) -> dict[int, bool]:
    """The atoms that a fact may set to 0, and whether each lies on a diagonal."""
    found = {node.index: False for node in graph.nodes if node.op == "Sin"}
    graph.spend(len(graph.nodes) // 16)
    for matrix in graph.matrices:
        for c, column in enumerate(matrix):
            graph.spend(len(column))
            for r, entry in enumerate(column):
                node = entry.args[0] if entry.op == "neg" else entry
                if node.op not in _ARITHMETIC:
                    found[node.index] = found.get(node.index, False) or (c == r and len(matrix) > 1)
    return found


def _shared(graph: Graph, corners: Corners, algebra: Algebra) -> Facts:
    """Pairs of inputs, both z, both w or both scalars, whose difference makes z or w vary."""
    facts: Facts = {}
    for gap in _gaps(corners, algebra, (), ()):
        factors: dict[Node, Polynomial] = defaultdict(dict)
        graph.spend(sum(map(len, gap)))
        for term, factor in gap.items():
            for n, node in ((n, graph.nodes[atom]) for n, atom in enumerate(term) if atom >= 0):
                if node.op == "source" and node.value.varying and node.value.component in (None, 2, 3):
                    factors[node][term[:n] + term[n + 1 :]] = factor
        for a, b in combinations(sorted(factors, key=_index), 2):
            graph.spend(len(factors[a]))
            if a.value.component == b.value.component and not add(factors[a], factors[b]):
                facts.setdefault(b, a)
    return facts


def _zeros(
    graph: Graph, corners: Corners, algebra: Algebra, entries: Mapping[int, bool]
) -> Iterator[list[int]]:
    """Entries whose being 0 removes every term of the gaps, but leaves a term of the width and height."""

    def needs(polynomials: list[Polynomial]) -> set[frozenset[int]]:
        graph.spend(sum(map(len, polynomials)))
        return {frozenset([a for a in term if a in entries]) for term in set().union(*polynomials)}

    def cost(kept: frozenset[int]) -> tuple[int, list[int]]:
        return sum(not entries[atom] for atom in kept), sorted(kept)

    def closes(gaps: set[frozenset[int]], kept: frozenset[int]) -> bool:
        graph.spend(len(gaps) // 8)
        return not any(map(kept.issuperset, gaps))

    options = []
    for same_x, same_y in permutations(SIDES):
        gaps = needs(_gaps(corners, algebra, same_x, same_y))
        sizes = (needs(_differences(corners[a], s[:1], algebra)) for a, s in (("x", same_y), ("y", same_x)))
        widths, heights = (sorted(own, key=cost)[:8] for own in sizes)
        options += [(width, height, gaps) for width, height in product(widths, heights)]
    for width, height, gaps in sorted(options, key=lambda o: (cost(o[0] | o[1])[0], cost(o[0]))):
        if closes(gaps, kept := width | height):
            atoms = sorted(frozenset().union(*gaps), key=lambda atom: (not entries[atom], atom))
            for atom in atoms:
                if closes(gaps, kept | {atom}):
                    kept |= {atom}
            yield [atom for atom in atoms if atom not in kept]


def _invertible(graph: Graph, facts: Facts) -> bool:
    """Whether every matrix can still have full rank. One that flattens the quad explains nothing."""
    zeros = {node for node, value in facts.items() if value.op == "const"}
    for matrix in graph.matrices:
        lines = matrix if len(matrix) <= len(matrix[0]) else tuple(zip(*matrix, strict=True))
        for places in permutations(range(len(lines[0])), len(lines)):
            graph.spend(len(lines))
            if zeros.isdisjoint(line[n] for line, n in zip(lines, places, strict=True)):
                break
        else:
            return False
    return True
