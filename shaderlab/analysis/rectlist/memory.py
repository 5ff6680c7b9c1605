"""Types, variables and pointers. A value is a Node, or a tuple of values for a composite."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ...spirv import grammar, op
from ...spirv.module import Decorations, Inst, Module
from ..names import friendly_names
from .expressions import Graph, Node, Source, Unknown, text

_CLASS = grammar.values("StorageClass")
_PRIVATE = {_CLASS["Function"], _CLASS["Private"], _CLASS["Output"]}
_READ_ONLY = {_CLASS["Input"], _CLASS["Uniform"], _CLASS["UniformConstant"], _CLASS["PushConstant"]}
SHARED = {"Volatile", "Coherent"}  # another invocation may write between two loads
_KINDS = {op.TypeFloat: "f{}", op.TypeInt: "i{}", op.TypeBool: "b1"}


class Slot(NamedTuple):
    """One scalar of the outputs."""

    output: str
    component: str
    rule: str  # "x", "y", "z" or "w" of the position, "interpolated", "flat" or "ignored"
    pointers: frozenset[tuple[int, ...]]  # the variable and indices of everything that contains it

    @property
    def axis(self) -> bool:
        return self.rule in ("x", "y", "z", "w")

    def __str__(self) -> str:
        return f"{self.output}.{self.component}" if self.component else self.output


@dataclass(slots=True)
class Local:
    """A pointer into the invocation's own memory: a variable, then indices (Nodes, if not constant)."""

    path: tuple[Any, ...]


@dataclass(slots=True)
class Place:
    """A variable from outside, or a part of one. What it holds is run-time data."""

    name: str
    type: Inst
    storage: int
    marks: Decorations  # its own and those of all that contains it
    indices: tuple[Any, ...] = ()
    parts: dict[Any, "Place"] = field(default_factory=dict)
    loaded: dict[object, Any] = field(default_factory=dict)  # by epoch


class Memory:
    def __init__(self, module: Module, graph: Graph, constant: Callable[[int], Any]) -> None:
        self.module, self.graph, self.constant, self.types = module, graph, constant, module.globals
        self._kinds: dict[int, str] = {}

    @cached_property
    def names(self) -> dict[int, str]:
        return friendly_names(self.module)

    def kind(self, type_id: int) -> str:
        """Of a scalar, or of a vector's components."""
        if type_id not in self._kinds:
            inst = self.types[type_id]
            inst = self.types[inst.args[0]] if inst.opcode == op.TypeVector else inst
            if inst.opcode == op.TypeFloat and inst.args[1:]:
                raise Unknown("floats that are not in an IEEE format are not modelled")
            self._kinds[type_id] = _KINDS.get(inst.opcode, "?").format(inst.args and inst.args[0])
        return self._kinds[type_id]

    def members(self, inst: Inst) -> Sequence[int] | None:
        """The types of a composite's parts."""
        if inst.opcode == op.TypeStruct:
            self.graph.spend(len(inst.args))
            return inst.args
        if inst.opcode not in (op.TypeVector, op.TypeMatrix, op.TypeArray):
            return None
        length = self.constant(inst.args[1]).value if inst.opcode == op.TypeArray else inst.args[1]
        if not isinstance(length, int):
            raise Unknown("an array whose length is a specialization constant is not modelled")
        self.graph.spend(length % (1 << 64))
        return [inst.args[0]] * length

    def fill(self, type_id: int, scalar: Callable[[str], Node]) -> Any:
        """A value of this type, with each scalar made from its kind."""
        members = self.members(self.types[type_id])
        return scalar(self.kind(type_id)) if members is None else tuple(self.fill(m, scalar) for m in members)

    def undefined(self, type_id: int) -> Any:
        return self.fill(type_id, lambda _: self.graph.undefined)

    def flatten(self, value: Any) -> list[Node]:
        if type(value) is Node:
            return [value]
        self.graph.spend(len(value))
        return [node for part in value for node in self.flatten(part)]

    def select(self, test: Node, a: Any, b: Any) -> Any:
        if type(a) is tuple:
            self.graph.spend(len(a))
            return tuple(self.select(test, *pair) for pair in zip(a, b, strict=True))
        return a if a is b else self.graph.apply("select", a.kind if a.kind != "?" else b.kind, test, a, b)

    def equals(self, index: Node, n: int) -> Node:
        return self.graph.apply("eq", "b1", index, self.graph.const(index.kind, n))

    def extract(self, value: Any, indices: Sequence[Any]) -> Any:
        for index in indices:
            if type(index) is int:
                value = value[index]
            else:
                parts, value = value, value[-1]
                for n in reversed(range(len(parts) - 1)):
                    value = self.select(self.equals(index, n), parts[n], value)
        return value

    def insert(self, value: Any, indices: Sequence[Any], new: Any) -> Any:
        if not indices:
            return new
        index, rest = indices[0], indices[1:]
        self.graph.spend(len(value) // 16)
        if type(index) is int:
            return (*value[:index], self.insert(value[index], rest, new), *value[index + 1 :])
        return tuple(
            self.select(self.equals(index, n), self.insert(v, rest, new), v) for n, v in enumerate(value)
        )

    def pointer(self, variable: Inst) -> Local | Place:
        return Local((variable.id,)) if variable.args[0] in _PRIVATE else self.place(variable)

    def place(self, variable: Inst, name: str | None = None) -> Place:
        storage, pointee = self.types[variable.type].args
        marks = self.module.decorations(variable.id)
        if name is None:  # the members of a block without a name stand alone
            name = "" if self.module.debug_names.get((variable.id, None)) == "" else self.names[variable.id]
        return Place(name, self.types[pointee], storage, marks)

    def part(self, place: Place, index: int | Node) -> Place:
        if index not in place.parts:
            inst, marks = place.type, place.marks
            if inst.opcode == op.TypeStruct:
                assert isinstance(index, int)
                own = self.module.decorations(inst.id, index)
                marks = marks | self.module.decorations(inst.id) | own
                built_in = own and "BuiltIn" in own and f"gl_{grammar.name('BuiltIn', own['BuiltIn'][0])}"
                member = built_in or self.module.debug_names.get((inst.id, index)) or f"m{index}"
                name, part = f"{place.name}.{member}".lstrip("."), inst.args[index]
            elif inst.opcode == op.TypeVector and isinstance(index, int):
                name, part = f"{place.name}.{'xyzw'[index]}", inst.args[0]
            else:
                shown = index if isinstance(index, int) else text(index, 8)
                name, part = f"{place.name}[{shown}]", inst.args[0]
            indices = (*place.indices[-1:], (inst.opcode, index))
            place.parts[index] = Place(name[-200:], self.types[part], place.storage, marks, indices)
        return place.parts[index]

    def load(self, place: Place, epoch: object, volatile: bool) -> Any:
        """Equal values for loads in one epoch, which ends whenever memory may have changed."""
        members, marks = self.members(place.type), place.marks
        if members is not None:
            value = tuple(self.load(self.part(place, n), epoch, volatile) for n in range(len(members)))
            if place.type.opcode == op.TypeMatrix:
                self.graph.matrices.add(value)
            return value
        if place.storage in _READ_ONLY and "BufferBlock" not in marks:
            epoch = None
        elif volatile or not SHARED.isdisjoint(marks):
            epoch = object()
        if epoch not in place.loaded:
            name = f"{place.name}@{len(place.loaded)}" if place.loaded else place.name
            at = dict(place.indices)
            row, usual = at.get(op.TypeVector), None
            if op.TypeMatrix in at or (row == 3 and "BuiltIn" in marks):
                usual = float(row == at.get(op.TypeMatrix, 3))
            source = Source(name, place.storage == _CLASS["Input"], row, usual)
            place.loaded[epoch] = self.graph.source(source, self.kind(place.type.id))
        return place.loaded[epoch]

    def slots(self, place: Place, path: tuple[int, ...]) -> Iterator[Slot]:
        """The scalars of an output variable, in the order of `flatten`."""
        members, vector = self.members(place.type), place.type.opcode == op.TypeVector
        if members is not None and not vector:
            for n in range(len(members)):
                yield from self.slots(self.part(place, n), (*path, n))
            return
        built_in = grammar.name("BuiltIn", place.marks["BuiltIn"][0]) if "BuiltIn" in place.marks else None
        smooth = self.kind(place.type.id) in ("f16", "f32") and built_in in (None, "ClipDistance")
        rule = "interpolated" if smooth and "Flat" not in place.marks else "flat"
        outer = frozenset(path[: n + 1] for n in range(len(path)))
        self.graph.spend(len(path))
        for n in range(len(members or "x")):
            own = {"Position": "xyzw"[n], "PointSize": "ignored"}.get(built_in or "", rule)
            yield Slot(place.name, "xyzw"[n] if vector else "", own, outer | {(*path, n)})


def index_of(node: Node) -> int | Node:
    if node.op == "const" and node.value < 0:
        raise IndexError
    return node.value if node.op == "const" else node
