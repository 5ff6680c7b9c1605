"""Run a geometry entry point on expressions, once for each way through its branches."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from ...spirv import grammar, op
from ...spirv.module import EntryPoint, Inst, Module
from ...spirv.reflect import MALFORMED
from .expressions import Graph, Node, Unknown, text
from .instructions import Values, handler
from .memory import SHARED, Local, Place, index_of
from .reach import Conditions, assume
from .scalars import literal

MAX_PATHS, MAX_STEPS, MAX_INSTRUCTIONS = 256, 200_000, 200_000
_SILENT = {op.Label, op.Line, op.NoLine, op.Nop, op.SelectionMerge, op.LoopMerge, op.Phi}
_GROUPS = {entry.value: entry.group for entry in grammar.entries("Op").values()}
_UNSTABLE = 0x1 | 0x10  # the memory operands Volatile and MakePointerVisible
_OUTPUT, _INVOCATION = grammar.values("StorageClass")["Output"], grammar.values("BuiltIn")["InvocationId"]


class Vertex(NamedTuple):
    values: list[Node]  # one for each slot
    strip: int
    written: frozenset[tuple[Any, ...]]  # the pointers stored to since the last vertex
    site: tuple[int, ...]  # the calls and the instruction that emitted it


class Registers(dict[int, Any]):
    """Values by id. Those of constants and global variables are worked out when first used."""

    def __init__(self, work_out: Callable[[int], Any], known: Any = ()) -> None:
        super().__init__(known)
        self.work_out = work_out

    def __missing__(self, result: int) -> Any:
        self[result] = value = self.work_out(result)
        return value


@dataclass(eq=False)
class Path:
    env: Registers
    memory: Registers  # the content of local variables and outputs
    at: int | None = None  # the next instruction; None at the end
    block: int = 0
    calls: tuple[tuple[int, int], ...] = ()  # for each open call, the instruction after it and its block
    epoch: Node | None = None  # stands for the last change to memory outside
    conditions: Conditions = field(default_factory=dict)
    vertices: tuple[Vertex, ...] = ()
    strip: int = 0
    written: frozenset[tuple[Any, ...]] = frozenset()


class Machine:
    def __init__(self, module: Module, entry: EntryPoint, most_vertices: int) -> None:
        """A path is cut short once it has emitted `most_vertices`."""
        if len(module.opcodes) > MAX_INSTRUCTIONS:
            raise Unknown(f"reached the bound of {MAX_INSTRUCTIONS:,} instructions in a module")
        self.module, self.body, self.most_vertices = module, module.body, most_vertices
        self.graph, self.modes, self.entry = Graph(), module.modes(entry), entry
        self.graph.allow(MAX_STEPS, "evaluation")
        self.globals = Registers(self._global)
        self.values = values = Values(module, self.graph, self.globals.__getitem__)
        self.starts = {i.id: n for n, i in enumerate(self.body) if i.opcode in (op.Label, op.Function)}
        interface = [module.globals[variable] for variable in dict.fromkeys(entry.interface)]
        self.outputs = [variable for variable in interface if variable.args[0] == _OUTPUT]
        self.slots = [slot for i in self.outputs for slot in values.slots(values.place(i), (i.id,))]
        self.paths: list[Path] = []  # those that emit
        self.problem: str | None = None  # why some path was not followed to its end
        self.given: Conditions = {}  # what holds on every path
        self._waiting: deque[Path] = deque()
        self._count = 1
        self._addressed: dict[tuple[Node, int], Place] = {}

    def run(self) -> None:
        """Breadth first, so that a loop without a known end does not hide the other paths."""
        first = Path(Registers(self.globals.__getitem__), Registers(self._initial), conditions=self.given)
        first.at = self.starts[self.entry.function] + 1
        for variable in self.entry.interface:
            if self.module.decorations(variable).get("BuiltIn") == [_INVOCATION]:
                count = self.graph.const("i32", self.modes.get("Invocations", [1])[0])
                number = self.values.load(self.globals[variable], None, False)
                self.given[self.graph.apply("ult", "b1", number, count)] = True
        self._waiting.append(first)
        while self._waiting:
            path = self._waiting.popleft()
            try:
                self._follow(path)
            except Unknown as error:
                self.problem = self.problem or str(error)
                if len(path.vertices) > 4:  # whatever follows, it is no rectangle
                    self.paths.append(path)
            if path not in self._waiting:
                del path.env, path.memory
        del self.globals, self.values  # like the registers, these form cycles, which are slow to collect

    def _follow(self, path: Path) -> None:
        body, env, spend, values = self.body, path.env, self.graph.spend, self.values
        forks = self._count
        inst = body[0]
        try:
            while path.at is not None and forks == self._count:
                inst = body[path.at]
                path.at += 1
                spend(1)
                if inst.opcode not in _SILENT:
                    step = _STEPS.get(inst.opcode)
                    env[inst.id] = step(self, path, inst) if step else handler(inst.opcode)(values, inst, env)
                elif inst.opcode == op.Label:
                    path.block = inst.id
        except MALFORMED as error:
            name = grammar.name("Op", inst.opcode)
            raise Unknown(f"{name} at byte {4 * inst.offset} is malformed or not modelled") from error
        if path.at is not None:
            self._waiting.append(path)
        elif path.vertices:
            self.paths.append(path)

    def _global(self, result: int) -> Any:
        inst = self.module.globals[result]
        if inst.opcode == op.Variable:
            return self.values.pointer(inst)
        return handler(inst.opcode)(self.values, inst, self.globals)

    def _initial(self, variable: int | Inst) -> Any:
        inst = self.module.globals[variable] if isinstance(variable, int) else variable
        if inst.args[1:]:
            return self.globals[inst.args[1]]
        return self.values.undefined(self.module.globals[inst.type].args[1])

    @cached_property
    def _definitions(self) -> dict[int, Inst]:
        return self.module.globals | {inst.id: inst for inst in self.body}

    @cached_property
    def _shares_memory(self) -> bool:
        return any(SHARED.intersection(self.module.decorations(result)) for result in self.module.globals)

    def _pointer(self, path: Path, result: int) -> Local | Place:
        pointer = path.env[result]
        if type(pointer) is not Node:
            return pointer
        inst = self._definitions[result]  # of a buffer's address
        place = self.values.place(inst, f"(*{text(pointer, 8)})")
        return self._addressed.setdefault((pointer, inst.type), place)

    def variable(self, path: Path, inst: Inst) -> Local:
        path.memory[inst.id] = self._initial(inst)
        return Local((inst.id,))

    def chain(self, path: Path, inst: Inst) -> Local | Place:
        pointer, indices = self._pointer(path, inst.args[0]), [index_of(path.env[a]) for a in inst.args[1:]]
        if isinstance(pointer, Local):
            self.graph.spend(len(pointer.path) + len(indices) >> 2)
            return Local((*pointer.path, *indices))
        for index in indices:
            self.graph.spend(1)
            pointer = self.values.part(pointer, index)
        return pointer

    def load(self, path: Path, inst: Inst) -> Any:
        pointer = self._pointer(path, inst.args[0])
        if isinstance(pointer, Local):
            return self.values.extract(path.memory[pointer.path[0]], pointer.path[1:])
        return self.values.load(pointer, path.epoch, bool(inst.args[1:] and inst.args[1] & _UNSTABLE))

    def store(self, path: Path, inst: Inst) -> None:
        if inst.opcode == op.CopyMemory:
            value = self.load(path, inst._replace(args=[inst.args[1], _UNSTABLE if inst.args[2:] else 0]))
        else:
            value = path.env[inst.args[1]]
        pointer = path.env[inst.args[0]]
        if isinstance(pointer, Local):
            variable, *indices = pointer.path
            path.memory[variable] = self.values.insert(path.memory[variable], indices, value)
            if variable in self.module.globals:
                self.graph.spend(len(path.written) >> 5)
                path.written |= {pointer.path}
        else:
            path.epoch = self.graph.source("memory", "?")

    def effect(self, path: Path, inst: Inst) -> Any:
        """Memory may change, and the result, if there is one, equals nothing else."""
        if inst.args and isinstance(path.env.get(inst.args[0]), Local):
            raise TypeError
        path.epoch = self.graph.source("memory", "?")
        name = f"{grammar.name('Op', inst.opcode)[2:]}@{len(self.graph.nodes)}"
        return inst.type and self.values.fill(inst.type, lambda kind: self.graph.source(name, kind))

    def image(self, path: Path, inst: Inst) -> Any:
        entry, graph = grammar.entries("Op")[inst.opcode], self.graph
        mask = sum(kind == "IdRef" for kind in entry.operands)  # where the literal image operands are
        if not inst.type or ("Read" in entry.name and (inst.args[mask:] or self._shares_memory)):
            return self.effect(path, inst)
        operands = [graph.const("i32", a) if n == mask else path.env[a] for n, a in enumerate(inst.args)]
        return self.values.opaque(entry.name[2:], inst.type, [*operands, path.epoch or ()])

    def length(self, path: Path, inst: Inst) -> Node:
        array = self.values.part(path.env[inst.args[0]], inst.args[1])
        return array.loaded.setdefault("length", self.graph.source(f"{array.name}.length()", "i32"))

    def emit(self, path: Path, inst: Inst) -> None:
        if inst.args and path.env[inst.args[0]].value != 0:
            raise Unknown("streams other than 0 are not modelled")
        if inst.opcode in (op.EndPrimitive, op.EndStreamPrimitive):
            path.strip = path.vertices[-1].strip + 1 if path.vertices else 0
            return
        values = self.values.flatten([path.memory[variable.id] for variable in self.outputs])
        if len(values) != len(self.slots):
            raise TypeError
        site = (*(at for at, _ in path.calls), inst.offset)
        path.vertices += (Vertex(values, path.strip, path.written, site),)
        path.written = frozenset()
        if len(path.vertices) == self.most_vertices:
            path.at = None

    def call(self, path: Path, inst: Inst) -> None:
        assert path.at is not None
        if len(path.calls) > 64:
            raise RecursionError
        path.calls += ((path.at, path.block),)
        path.at = self.starts[inst.args[0]] + 1
        self.graph.spend(len(inst.args))
        for argument in inst.args[1:]:
            while self.body[path.at].opcode != op.FunctionParameter:
                self.graph.spend(1)
                path.at += 1
            path.env[self.body[path.at].id] = path.env[argument]
            path.at += 1

    def leave(self, path: Path, inst: Inst) -> None:
        if not path.calls:
            path.at = None
            return
        (path.at, path.block), path.calls = path.calls[-1], path.calls[:-1]
        path.env[self.body[path.at - 1].id] = path.env[inst.args[0]] if inst.args else None

    def jump(self, path: Path, label: int) -> None:
        path.at = at = self.starts[label]
        arriving = {}
        while (phi := self.body[at := at + 1]).opcode in (op.Phi, op.Line, op.NoLine, op.ExtInst):
            self.graph.spend(1 + len(phi.args) // 16)
            if phi.opcode == op.Phi:
                arriving[phi.id] = path.env[phi.args[2 * phi.args[1::2].index(path.block)]]
        path.env.update(arriving)

    def branch(self, path: Path, inst: Inst) -> None:
        selector = path.env[inst.args[0]]
        if inst.opcode == op.BranchConditional:
            cases, default = [(selector, inst.args[1])], inst.args[2]
        else:
            rest, step, default = inst.args[2:], 3 if selector.kind == "i64" else 2, inst.args[1]
            rows = [rest[n : n + step] for n in range(0, len(rest), step)]
            cases = [(self.values.equals(selector, literal(selector.kind, r[:-1])), r[-1]) for r in rows]
        for test, label in cases:
            if test is self.graph.undefined:
                raise Unknown(f"the branch at byte {4 * inst.offset} depends on an undefined value")
            taken = assume(self.graph, path.conditions, test, True)
            skipped = assume(self.graph, path.conditions, test, False)
            if skipped is None:
                return self.jump(path, label)
            if taken is not None:
                self._fork(path, taken, label)
                path.conditions = skipped
        return self.jump(path, default)

    def _fork(self, path: Path, conditions: Conditions, label: int) -> None:
        if self._count == MAX_PATHS:
            raise Unknown(f"reached the bound of {MAX_PATHS} paths")
        self._count += 1
        self.graph.spend((len(path.env) + len(path.memory)) // 32)
        env, memory = (Registers(own.work_out, own) for own in (path.env, path.memory))
        other = replace(path, env=env, memory=memory, conditions=conditions)
        self.jump(other, label)
        self._waiting.append(other)


_BY_GROUP = {"Atomic": Machine.effect, "Barrier": Machine.effect, "Non-Uniform": Machine.effect}
_BY_GROUP |= {"Image": Machine.image}
_STEPS: dict[int, Callable[[Machine, Path, Inst], Any]] = {
    **{opcode: _BY_GROUP[group] for opcode, group in _GROUPS.items() if group in _BY_GROUP},
    **dict.fromkeys((op.ImageTexelPointer, op.ReadClockKHR), Machine.effect),
    **dict.fromkeys((op.AccessChain, op.InBoundsAccessChain), Machine.chain),
    **dict.fromkeys((op.Store, op.CopyMemory), Machine.store),
    **dict.fromkeys(
        (op.EmitVertex, op.EmitStreamVertex, op.EndPrimitive, op.EndStreamPrimitive), Machine.emit
    ),
    **dict.fromkeys((op.Return, op.ReturnValue), Machine.leave),
    **dict.fromkeys((op.BranchConditional, op.Switch), Machine.branch),
    op.Branch: lambda machine, path, inst: machine.jump(path, inst.args[0]),
    op.Variable: Machine.variable,
    op.Load: Machine.load,
    op.ArrayLength: Machine.length,
    op.FunctionCall: Machine.call,
}
