"""Small stages that complete a pipeline whose real ones are missing.

A stub reads every input and writes a different run-time value to every output. Were it to write
constants or ignore inputs, a driver would optimise away parts of the real shader beside it.
"""

import struct
from collections.abc import Mapping, Sequence

from . import grammar, op, stages
from .constants import Scalar
from .reflect import Varying
from .table import MAGIC

_FLOAT, _INT = Scalar("float", 32), Scalar("int", 32)
_PATCH_VERTICES = 32  # gl_MaxPatchVertices
# By stage: its capability, and the built-in that gives it a run-time number.
_STAGES = {
    "vertex": ("Shader", "VertexIndex"),
    "tess_control": ("Tessellation", "InvocationId"),
    "tess_evaluation": ("Tessellation", "PrimitiveId"),
    "mesh": ("MeshShadingEXT", None),
}
_WIDE = {"float64": ["Float64"], "int64": ["Int64"], "uint64": ["Int64"]}
_WIDE |= {
    f"{kind}16": [f"{kind.lstrip('u').title()}16", "StorageInputOutput16"]
    for kind in ("float", "int", "uint")
}


def _text(text: str) -> tuple[int, ...]:
    padded = text.encode() + b"\0" * (4 - len(text) % 4)
    return struct.unpack(f"<{len(padded) // 4}I", padded)


class _Writer:
    def __init__(self) -> None:
        self.bound = 1
        self.capabilities: dict[str, None] = {}
        self.interface: list[int] = []
        self.decorations: list[int] = []
        self.globals: list[int] = []
        self.code: list[int] = []
        self._declared: dict[tuple[int, ...], int] = {}

    @staticmethod
    def inst(opcode: int, *words: int) -> list[int]:
        return [len(words) + 1 << 16 | opcode, *words]

    def emit(self, section: list[int], opcode: int, type: int, *args: int) -> int:
        """Add an instruction that has a result, and a result type unless `type` is 0."""
        section += self.inst(opcode, *([type] if type else []), self.bound, *args)
        self.bound += 1
        return self.bound - 1

    def declare(self, opcode: int, type: int, *args: int) -> int:
        if (key := (opcode, type, *args)) not in self._declared:
            self._declared[key] = self.emit(self.globals, *key)
        return self._declared[key]

    def type(self, kind: Scalar, length: int = 1) -> int:
        self.capabilities |= dict.fromkeys(_WIDE.get(str(kind), ()))
        if length > 1:
            return self.declare(op.TypeVector, 0, self.type(kind), length)
        if kind.kind == "float":
            return self.declare(op.TypeFloat, 0, kind.width)
        return self.declare(op.TypeInt, 0, kind.width, int(kind.kind == "int"))

    def number(self, value: int, kind: Scalar = _INT) -> int:
        return self.declare(op.Constant, self.type(kind), int.from_bytes(kind.pack(value), "little"))

    def pointer(self, storage: str, type: int) -> int:
        return self.declare(op.TypePointer, 0, grammar.values("StorageClass")[storage], type)

    def variable(self, storage: str, type: int, length: int, marks: Mapping[str, Sequence[int]]) -> int:
        type = self.declare(op.TypeArray, 0, type, self.number(length)) if length else type
        id = self.emit(
            self.globals, op.Variable, self.pointer(storage, type), grammar.values("StorageClass")[storage]
        )
        self.interface.append(id)
        for name, args in marks.items():
            self.decorations += self.inst(op.Decorate, id, grammar.values("Decoration")[name], *args)
        return id

    def convert(self, value: int, source: Scalar, target: Scalar) -> int:
        if source == target:
            return value
        opcodes = {"int": (op.ConvertSToF, op.ConvertFToS), "uint": (op.ConvertUToF, op.ConvertFToU)}
        opcode = (
            opcodes[source.kind][0]
            if source.kind in opcodes
            else opcodes.get(target.kind, (0, op.FConvert))[1]
        )
        return self.emit(self.code, opcode, self.type(target), value)


def _built_in(name: str) -> dict[str, list[int]]:
    return {"BuiltIn": [grammar.values("BuiltIn")[name]]}


def _transfer(w: _Writer, stage: str, inputs: list[Varying], outputs: list[Varying], vertices: int) -> None:
    """Sum the inputs, and write multiples of the sum to the outputs."""
    real = w.type(_FLOAT)
    index = w.emit(
        w.code,
        op.Load,
        w.type(_INT),
        w.variable("Input", w.type(_INT), 0, _built_in(_STAGES[stage][1] or "")),
    )
    total, factors = w.convert(index, _INT, _FLOAT), iter(range(2, 1 << 20))

    def places(storage: str, varyings: list[Varying], array: int) -> list[tuple[int, Varying]]:
        found = []
        for v in [Varying(-1, 0, _FLOAT, 4), *varyings]:
            marks = (
                {"Location": [v.location], **({"Component": [v.component]} if v.component else {})}
                if v.location >= 0
                else _built_in("Position")
            )
            type, length = w.type(v.type, v.length), 0 if v.patch else array
            id = w.variable(storage, type, length, marks | ({"Patch": []} if v.patch else {}))
            found.append(
                (w.emit(w.code, op.AccessChain, w.pointer(storage, type), id, index) if length else id, v)
            )
        return found

    def fresh(kind: Scalar) -> int:
        return w.convert(w.emit(w.code, op.FMul, real, total, w.number(next(factors), _FLOAT)), _FLOAT, kind)

    for pointer, v in places("Input", inputs, _PATCH_VERTICES) if stage != "vertex" else ():
        value = w.emit(w.code, op.Load, w.type(v.type, v.length), pointer)
        for n in range(v.length):
            part = w.emit(w.code, op.CompositeExtract, w.type(v.type), value, n) if v.length > 1 else value
            total = w.emit(w.code, op.FAdd, real, total, w.convert(part, v.type, _FLOAT))
    for pointer, v in places("Output", outputs, vertices):
        parts = [fresh(v.type) for _ in range(v.length)]
        value = (
            w.emit(w.code, op.CompositeConstruct, w.type(v.type, v.length), *parts)
            if v.length > 1
            else parts[0]
        )
        w.code += w.inst(op.Store, pointer, value)
    if stage == "vertex":
        value = fresh(_FLOAT)
        w.code += w.inst(op.Store, w.variable("Output", real, 0, _built_in("PointSize")), value)
    for name, length in (("TessLevelOuter", 4), ("TessLevelInner", 2)) if stage == "tess_control" else ():
        parts, array = (
            [fresh(_FLOAT) for _ in range(length)],
            w.declare(op.TypeArray, 0, real, w.number(length)),
        )
        value = w.emit(w.code, op.CompositeConstruct, array, *parts)
        w.code += w.inst(op.Store, w.variable("Output", real, length, _built_in(name) | {"Patch": []}), value)


def stub(
    stage: str, inputs: list[Varying], outputs: list[Varying], modes: Mapping[str, Sequence[int]]
) -> bytes:
    """A vertex, tessellation or mesh module whose entry point is `main`. A mesh stub draws nothing."""
    w = _Writer()
    w.capabilities[_STAGES[stage][0]] = None
    void = w.declare(op.TypeVoid, 0)
    main = w.emit(w.code, op.Function, void, 0, w.declare(op.TypeFunction, 0, void))
    w.emit(w.code, op.Label, 0)
    if stage == "mesh":
        zero = w.number(0, Scalar("uint", 32))
        w.code += w.inst(op.SetMeshOutputsEXT, zero, zero)
    else:
        _transfer(w, stage, inputs, outputs, modes["OutputVertices"][0] if stage == "tess_control" else 0)
    model = next(model for model, name in stages.OF_MODEL.items() if name == stage)
    minor = 4 if stage == "mesh" else 3 if "StorageInputOutput16" in w.capabilities else 0
    words = [MAGIC, 1 << 16 | minor << 8, 0, w.bound, 0]
    for name in w.capabilities:
        words += w.inst(op.Capability, grammar.values("Capability")[name])
    words += w.inst(op.Extension, *_text("SPV_EXT_mesh_shader")) if stage == "mesh" else []
    words += w.inst(op.MemoryModel, 0, grammar.values("MemoryModel")["GLSL450"])
    words += w.inst(
        op.EntryPoint, grammar.values("ExecutionModel")[model], main, *_text("main"), *w.interface
    )
    for name, args in modes.items():
        words += w.inst(op.ExecutionMode, main, grammar.values("ExecutionMode")[name], *args)
    words += [*w.decorations, *w.globals, *w.code, *w.inst(op.Return), *w.inst(op.FunctionEnd)]
    return struct.pack(f"<{len(words)}I", *words)
