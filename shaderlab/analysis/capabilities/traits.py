"""Traits: one bit for each thing that a rule can ask about an id or an instruction.

A value has the traits of its type, and a pointer those of what it points to. Types are declared before
they are used, so one pass settles them all, however deep or cyclic they are.
"""

import numpy as np

from ...spirv import op
from ...spirv.jit import kernel

# The rarer come first: a rule is only tried on instructions that have the first trait it asks for.
_bits = (1 << place for place in range(63))


def _new(count: int) -> list[int]:
    return [next(_bits) for _ in range(count)]


UNTYPED, NONUNIFORM, NAMED, CLIP, CULL, POINT_SIZE, HOLDS_POINTER, SMALL_BEHIND_POINTER = _new(8)
(DESCRIPTORS,) = _new(1)  # an array of blocks, images or samplers
# Of the instruction's enumerants.
LAYER, VIEWPORT, LOD, SCAN, DEVICE_SCOPE, FREXP, INTERPOLATE = _new(7)
# Scalars anywhere in the type, except behind a pointer that it holds.
BFLOAT, FLOAT8, INT8, INT16, HALF, INT64, FLOAT64, FLOAT32 = _new(8)
# Images and samplers, or arrays of them.
DIM_1D, RECT, TEXEL_BUFFER, CUBE, SUBPASS, ARRAYED, MULTISAMPLED, STORAGE_IMAGE, NO_FORMAT, HANDLE = _new(10)
# Blocks, or arrays of them.
BLOCK, BUFFER_BLOCK = _new(2)
# The type's outermost shape.
COOPERATIVE, RUNTIME_ARRAY, ARRAY, AGGREGATE, LONG_VECTOR, VECTOR4, VECTOR = _new(7)
# Pointers and their storage classes. Input and Output are both INTERFACE.
POINTER, FORWARD, PHYSICAL, STORAGE_BUFFER, UNIFORM, PUSH_CONSTANT, INTERFACE, WORKGROUP, ELSEWHERE = _new(9)
# What the id is. A LITERAL is a constant that specialization cannot change.
TYPE, CONSTANT, LITERAL, DECLARATION = _new(4)
# Of the module. MIXED: it has entry points of different stages.
VULKAN_MODEL, VERTEX, TESSELLATION, GEOMETRY, OTHER_STAGE, MIXED, SHADER = _new(7)

SMALL = INT8 | INT16 | HALF
SCALARS = SMALL | BFLOAT | FLOAT8 | INT64 | FLOAT64 | FLOAT32
BUILT_INS = CLIP | CULL | POINT_SIZE
DECORATIONS = BUILT_INS | NONUNIFORM | BLOCK | BUFFER_BLOCK
CLASSES = PHYSICAL | STORAGE_BUFFER | UNIFORM | PUSH_CONSTANT | INTERFACE | WORKGROUP | ELSEWHERE
SHAPES = DESCRIPTORS | COOPERATIVE | RUNTIME_ARRAY | ARRAY | AGGREGATE | LONG_VECTOR | VECTOR4 | VECTOR
CONTENTS = SCALARS | HOLDS_POINTER | SMALL_BEHIND_POINTER
STAGES = VERTEX | TESSELLATION | GEOMETRY | OTHER_STAGE
OF_MODULE = STAGES | VULKAN_MODEL | SHADER
NOT_INHERITED = TYPE | NAMED | NONUNIFORM  # by a value from its type

# The traits that enumerants give an instruction. "*" is every other enumerant of the kind.
OF_ENUMERANT = {
    "MemoryModel": {"Vulkan": SHADER | VULKAN_MODEL, "OpenCL": 0, "*": SHADER},
    "ExecutionModel": {
        "Vertex": VERTEX,
        "TessellationControl": TESSELLATION,
        "TessellationEvaluation": TESSELLATION,
        "Geometry": GEOMETRY,
        "*": OTHER_STAGE,
    },
    "StorageClass": {
        "PhysicalStorageBuffer": PHYSICAL,
        "StorageBuffer": STORAGE_BUFFER,
        "Uniform": UNIFORM,
        "PushConstant": PUSH_CONSTANT,
        "Input": INTERFACE,
        "Output": INTERFACE,
        "Workgroup": WORKGROUP,
        "*": ELSEWHERE,
    },
    "Dim": {"1D": DIM_1D, "Rect": RECT, "Buffer": TEXEL_BUFFER, "Cube": CUBE, "SubpassData": SUBPASS},
    "ImageFormat": {"Unknown": NO_FORMAT},
    "ImageOperands": {"Bias": LOD, "Lod": LOD},
    "Decoration": {"Block": BLOCK, "BufferBlock": BUFFER_BLOCK, "NonUniform": NONUNIFORM},
    "BuiltIn": {
        "ClipDistance": CLIP,
        "CullDistance": CULL,
        "PointSize": POINT_SIZE,
        "Layer": LAYER,
        "ViewportIndex": VIEWPORT,
    },
    "GroupOperation": {"Reduce": SCAN, "InclusiveScan": SCAN, "ExclusiveScan": SCAN},
    "Scope": {"Device": DEVICE_SCOPE},
    "GLSL.std.450": {
        **dict.fromkeys(("Frexp", "FrexpStruct"), FREXP),
        **dict.fromkeys(("InterpolateAtCentroid", "InterpolateAtSample", "InterpolateAtOffset"), INTERPOLATE),
    },
}


@kernel
def as_part(traits: int) -> int:
    """What a type passes on to a type that contains it or points to it."""
    if not traits & POINTER:
        return traits & ~NOT_INHERITED
    behind = SMALL_BEHIND_POINTER if traits & (SMALL | SMALL_BEHIND_POINTER) and not traits & FORWARD else 0
    return behind | (0 if traits & PHYSICAL else HOLDS_POINTER)


@kernel
def of_type(words: np.ndarray, part: int, members: int, enumerants: int) -> int:
    """The traits of the type that `words` declare, given those of its first operand and of all of them."""
    opcode, width = words[0] & 0xFFFF, words[2] if len(words) > 2 else 0
    if opcode == op.TypeInt:
        return INT8 if width == 8 else INT16 if width == 16 else INT64 if width == 64 else 0
    if opcode == op.TypeFloat:
        if len(words) > 3:  # it has an encoding other than IEEE 754
            return BFLOAT if width == 16 else FLOAT8 if width == 8 else 0
        return HALF if width == 16 else FLOAT32 if width == 32 else FLOAT64 if width == 64 else 0
    if opcode == op.TypeVector:
        return part | VECTOR | (VECTOR4 if words[3] == 4 else LONG_VECTOR if words[3] > 4 else 0)
    if opcode == op.TypeArray or opcode == op.TypeRuntimeArray:
        shape = AGGREGATE | ARRAY | (RUNTIME_ARRAY if opcode == op.TypeRuntimeArray else 0)
        return part & ~SHAPES | shape | (DESCRIPTORS if part & (HANDLE | BLOCK | BUFFER_BLOCK) else 0)
    if opcode == op.TypeStruct:
        return members & CONTENTS | AGGREGATE
    if opcode == op.TypePointer:
        return part | POINTER | enumerants & CLASSES
    if opcode == op.TypeUntypedPointerKHR:
        return UNTYPED | POINTER | enumerants & CLASSES
    if opcode == op.TypeImage:
        flags = (ARRAYED if words[5] else 0) | (MULTISAMPLED if words[6] else 0)
        return part | HANDLE | enumerants & ~OF_MODULE | flags | (STORAGE_IMAGE if words[7] == 2 else 0)
    if opcode == op.TypeSampler or opcode == op.TypeSampledImage:
        return part | HANDLE
    if opcode == op.TypeCooperativeMatrixKHR or opcode == op.TypeCooperativeMatrixNV:
        return part | COOPERATIVE
    return 0 if opcode == op.TypeFunction else part & CONTENTS
