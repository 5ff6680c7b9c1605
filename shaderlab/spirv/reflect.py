"""What an entry point takes from its pipeline: varyings, descriptors, push constants and shared memory.

Constants, `spec_constants` and the workgroup size are in constants.py. On a module that is not valid,
anything here may raise one of MALFORMED.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from . import grammar, op
from .constants import Constants, Scalar, scalar
from .module import Decorations, EntryPoint, Inst, Module

MALFORMED = (LookupError, TypeError, ValueError, AttributeError, RecursionError)
MAX_VARYINGS = 4096  # parts of one interface; devices offer 128 components or so

# VkDescriptorType
SAMPLER, COMBINED, SAMPLED_IMAGE, STORAGE_IMAGE, UNIFORM_TEXELS, STORAGE_TEXELS, UNIFORM, STORAGE = range(8)
INPUT_ATTACHMENT, ACCELERATION_STRUCTURE = 10, 1000150000

_VARIABLES = (op.Variable, op.UntypedVariableKHR)
_ARRAYS = (op.TypeArray, op.TypeRuntimeArray)
# Stages whose variables have an outer array, one element for each vertex or primitive.
_ARRAYED = {"Input": ("tess_control", "tess_evaluation", "geometry"), "Output": ("tess_control", "mesh")}
# Instructions with literals that could be taken for the id of a variable.
_LITERALS = np.zeros(1 << 16, np.bool_)
_LITERALS[[op.CompositeExtract, op.CompositeInsert, op.VectorShuffle, op.Line, op.Switch]] = True


class Varying(NamedTuple):
    """A scalar or vector at a location of a stage's interface."""

    location: int
    component: int
    type: Scalar
    length: int
    patch: bool = False
    blend_source: int = 0


class Descriptor(NamedTuple):
    set: int
    binding: int
    type: int
    length: int | None  # None for an array of unstated length
    used: bool
    attachment: tuple[int, str, bool] | None = None  # index, scalar kind, and whether it is multisampled


class Shader:
    """One entry point, with values for its specialization constants as bytes by SpecId."""

    def __init__(self, module: Module, entry: EntryPoint, given: Mapping[int, bytes] | None = None) -> None:
        self.module, self.entry, self.stage = module, entry, entry.stage
        self.constants = Constants(module, given)
        self.modes = module.modes(entry)
        self._sizes: dict[tuple[int, int | None, bool], tuple[int, int]] = {}

    def variables(self, *classes: str) -> list[Inst]:
        """The global variables of these storage classes that this entry point can reach."""
        wanted = [grammar.values("StorageClass")[name] for name in classes]
        found = [inst for inst in self.module.all(*_VARIABLES) if inst.args[0] in wanted]
        lists_all = self.module.version >= 0x10400 and len(self.module.entry_points) > 1
        if lists_all or classes[0] in _ARRAYED:
            listed = set(self.entry.interface)
            return [inst for inst in found if inst.id in listed]
        return found

    @cached_property
    def used(self) -> set[int]:
        """The global variables that a function refers to. A literal can add a false one, never hide one."""
        module = self.module
        functions = module.offsets[len(module.preamble) :].astype(np.int64)
        if not len(functions):
            return set()
        lengths = np.diff(functions, append=len(module.words))
        operands = module.words[functions[0] :][
            ~_LITERALS[module.opcodes[len(module.preamble) :]].repeat(lengths)
        ]
        ids = np.array([inst.id for inst in module.all(*_VARIABLES)], np.uint32)
        return set(operands[np.isin(operands, ids)].tolist())

    def _pointee(self, variable: Inst) -> Inst:
        typed = self.module.globals[variable.type] if variable.opcode == op.Variable else variable
        return self.module.globals[typed.args[1]]

    def length(self, array: Inst) -> int:
        length = self.constants[array.args[1]]
        if not isinstance(length, int):
            raise ValueError(f"the length of array type %{array.id} cannot be worked out")
        return length

    def varyings(self, storage: str, used_only: bool = False) -> list[Varying]:
        """The user-defined "Input" or "Output" interface."""
        types, found = self.module.globals, []
        steps = iter(range(MAX_VARYINGS))

        def walk(inst: Inst, location: int, marks: Decorations) -> int:
            """Add the parts of a type, and return the location after it."""
            if next(steps, None) is None:
                raise ValueError(f"the {storage} interface has more than {MAX_VARYINGS} parts")
            if inst.opcode == op.TypeStruct:
                for n, member in enumerate(inst.args):
                    own = self.module.decorations(inst.id, n)
                    if "BuiltIn" not in own:
                        location = walk(types[member], own.get("Location", [location])[0], marks | own)
            elif inst.opcode in (op.TypeArray, op.TypeMatrix):
                for _ in range(self.length(inst) if inst.opcode == op.TypeArray else inst.args[1]):
                    location = walk(types[inst.args[0]], location, marks)
            else:
                element, length = inst.args if inst.opcode == op.TypeVector else (inst.id, 1)
                kind = scalar(self.module, element) or Scalar("uint", 64)  # the latter is a buffer reference
                component, index = marks.get("Component", [0])[0], marks.get("Index", [0])[0]
                found.append(Varying(location, component, kind, min(length, 4), "Patch" in marks, index))
                location += 2 if kind.width == 64 and length > 2 else 1
            return location

        for variable in self.variables(storage):
            marks, inst = self.module.decorations(variable.id), self._pointee(variable)
            if "BuiltIn" in marks or (used_only and variable.id not in self.used):
                continue
            per_vertex = self.stage in _ARRAYED[storage] or "PerVertexKHR" in marks
            if per_vertex and inst.opcode == op.TypeArray and "Patch" not in marks:
                inst = types[inst.args[0]]
            walk(inst, marks.get("Location", [0])[0], marks)
        return found

    @cached_property
    def built_ins(self) -> set[str]:
        marks = (self.module.decorations(variable.id) for variable in self.variables("Input", "Output"))
        return {grammar.name("BuiltIn", own["BuiltIn"][0]) for own in marks if "BuiltIn" in own}

    @cached_property
    def descriptors(self) -> list[Descriptor]:
        types, found = self.module.globals, []
        for variable in self.variables("UniformConstant", "Uniform", "StorageBuffer"):
            marks, inst = self.module.decorations(variable.id), self._pointee(variable)
            length: int | None = 1
            for _ in range(8):
                if inst.opcode in _ARRAYS:
                    length = length and (length * self.length(inst) if inst.opcode == op.TypeArray else None)
                    inst = types[inst.args[0]]
            kind, attachment = self._descriptor_type(variable, inst), None
            if kind == INPUT_ATTACHMENT:
                texel = scalar(self.module, inst.args[0]) or Scalar("float", 32)
                attachment = marks.get("InputAttachmentIndex", [0])[0], texel.kind, bool(inst.args[4])
            place = marks.get("DescriptorSet", [0])[0], marks.get("Binding", [0])[0]
            found.append(Descriptor(*place, kind, length, variable.id in self.used, attachment))
        return found

    def _descriptor_type(self, variable: Inst, inst: Inst) -> int:
        if inst.opcode == op.TypeStruct:
            storage = grammar.name("StorageClass", variable.args[0]) == "StorageBuffer"
            return STORAGE if storage or "BufferBlock" in self.module.decorations(inst.id) else UNIFORM
        if inst.opcode in (op.TypeImage, op.TypeSampledImage):
            image = inst if inst.opcode == op.TypeImage else self.module.globals[inst.args[0]]
            dim, storage = grammar.name("Dim", image.args[1]), image.args[5] == 2
            if dim in ("Buffer", "SubpassData"):
                return (
                    INPUT_ATTACHMENT
                    if dim == "SubpassData"
                    else STORAGE_TEXELS
                    if storage
                    else UNIFORM_TEXELS
                )
            return COMBINED if image is not inst else STORAGE_IMAGE if storage else SAMPLED_IMAGE
        if inst.opcode not in (op.TypeSampler, op.TypeAccelerationStructureKHR):
            raise ValueError(f"no descriptor type is known for {grammar.name('Op', inst.opcode)}")
        return SAMPLER if inst.opcode == op.TypeSampler else ACCELERATION_STRUCTURE

    def _layout(self, type_id: int, stride: int | None = None, row_major: bool = False) -> tuple[int, int]:
        """A type's size and alignment: by its decorations where it has them, else packed as scalars."""
        if (key := (type_id, stride, row_major)) in self._sizes:
            return self._sizes[key]
        inst = self.module.globals[type_id]
        if inst.opcode == op.TypeStruct:
            size, align = 0, 1
            for n, member in enumerate(inst.args):
                marks = self.module.decorations(type_id, n)
                own, own_align = self._layout(
                    member, marks.get("MatrixStride", [None])[0], "RowMajor" in marks
                )
                offset = marks.get("Offset", [size + -size % own_align])[0]
                size, align = max(size, offset + own), max(align, own_align)
        elif inst.opcode == op.TypeArray:
            own, align = self._layout(inst.args[0], stride, row_major)
            step = self.module.decorations(type_id).get("ArrayStride", [own + -own % align])[0]
            size = max(0, step * (self.length(inst) - 1) + own)
        elif inst.opcode in (op.TypeVector, op.TypeMatrix):
            own, align = self._layout(inst.args[0])
            size = own * inst.args[1]
            if stride and inst.opcode == op.TypeMatrix:
                lines, line = (own // align, inst.args[1] * align) if row_major else (inst.args[1], own)
                size = stride * (lines - 1) + line
        else:
            size = align = max(1, (scalar(self.module, type_id) or Scalar("uint", 64)).width // 8)
        self._sizes[key] = size, align
        return size, align

    @property
    def push_constant_size(self) -> int:
        size = max((self._layout(self._pointee(v).id)[0] for v in self.variables("PushConstant")), default=0)
        return size + -size % 4

    @property
    def shared_memory_size(self) -> int:
        """The fewest bytes that its Workgroup variables can take. Blocks alias each other."""
        pointees = [self._pointee(v).id for v in self.variables("Workgroup") if v.id in self.used]
        sizes = [self._layout(pointee)[0] for pointee in pointees]
        return max(sizes) if any("Block" in self.module.decorations(p) for p in pointees) else sum(sizes)


def _components(varyings: Iterable[Varying]) -> Iterator[tuple[int, Scalar, bool]]:
    for v in varyings:
        step = 2 if v.type.width == 64 else 1
        for n in range(v.length):
            yield 4 * v.location + v.component + n * step, v.type, v.patch


def feeds(producer: Shader, consumer: Shader) -> bool:
    """Whether one stage writes, with the same type, every component that the next one reads."""
    written = set(_components(producer.varyings("Output")))
    return written.issuperset(_components(consumer.varyings("Input", used_only=True)))


def descriptor_types(shaders: Iterable[Shader]) -> dict[tuple[int, int], set[int]]:
    """The types that each set and binding must serve. More than one is a clash."""
    places: dict[tuple[int, int], list[Descriptor]] = {}
    for shader in shaders:
        for descriptor in shader.descriptors:
            places.setdefault((descriptor.set, descriptor.binding), []).append(descriptor)

    def merge(types: set[int]) -> set[int]:  # HLSL puts a texture and its sampler at one binding
        return {COMBINED} if len(types) > 1 and types <= {SAMPLER, COMBINED, SAMPLED_IMAGE} else types

    found = {}
    for place, declared in places.items():
        types = merge({d.type for d in declared})
        found[place] = (
            types if len(types) == 1 else merge({d.type for d in declared if d.used}) or {min(types)}
        )
    return found
