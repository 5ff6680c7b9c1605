"""What spirv-dis suggests as the name of each instruction's id, as tables for the kernel."""

import math
import re
import struct
from collections.abc import Iterable
from functools import lru_cache
from string import Formatter
from typing import NamedTuple

import numpy as np

from ...spirv import grammar, op

ORIGINS = ("number", "name", "builtin", "type", "constant", "too_long")
NUMBERED, NAMED, BUILT_IN, TYPE, CONSTANT, TOO_LONG = range(len(ORIGINS))

# Rules that an operand selects. They are numbered past every opcode.
UNSIGNED, ENCODED, PLAIN = range(1 << 16, (1 << 16) + 3)

# A field is {what:word}: a step below, or a vocabulary, applied to that word of the instruction.
_STEPS = ("end", "text", "id", "number", "name", "string", "value")
END, TEXT, ID, NUMBER, NAME, STRING, VALUE, VOCABULARY = range(len(_STEPS) + 1)
_PATTERNS = {
    NUMBERED: {PLAIN: "{id:0}"},
    NAMED: {op.Name: "{string:2}"},
    BUILT_IN: {op.Decorate: "{builtin:3}"},
    TYPE: {
        op.TypeVoid: "void",
        op.TypeBool: "bool",
        op.TypeInt: "{signed:2}",
        UNSIGNED: "{unsigned:2}",
        op.TypeFloat: "{float:2}",
        ENCODED: "{encoding:3}",
        op.TypeVector: "v{number:3}{name:2}",
        op.TypeMatrix: "mat{number:3}{name:2}",
        op.TypeArray: "_arr_{name:2}_{name:3}",
        op.TypeRuntimeArray: "_runtimearr_{name:2}",
        op.TypeNodePayloadArrayAMDX: "_payloadarr_{name:2}",
        op.TypePointer: "_ptr_{storage:2}_{name:3}",
        op.TypeUntypedPointerKHR: "_ptr_{storage:2}",
        op.TypeStruct: "_struct_{id:0}",
        op.TypeOpaque: "Opaque_{string:2}",
        op.TypePipe: "Pipe{access:2}",
        op.TypeEvent: "Event",
        op.TypeDeviceEvent: "DeviceEvent",
        op.TypeReserveId: "ReserveId",
        op.TypeQueue: "Queue",
        op.TypePipeStorage: "PipeStorage",
        op.TypeNamedBarrier: "NamedBarrier",
    },
    CONSTANT: {op.ConstantTrue: "true", op.ConstantFalse: "false", op.Constant: "{name:1}_{value:0}"},
}

_BUILT_INS = """
    gl_Position gl_PointSize gl_ClipDistance gl_CullDistance gl_VertexID gl_InstanceID gl_PrimitiveID
    gl_InvocationID gl_Layer gl_ViewportIndex gl_TessLevelOuter gl_TessLevelInner gl_TessCoord
    gl_PatchVertices gl_FragCoord gl_PointCoord gl_FrontFacing gl_SampleID gl_SamplePosition gl_SampleMask
    gl_FragDepth gl_HelperInvocation gl_NumWorkGroups gl_WorkGroupSize gl_WorkGroupID gl_LocalInvocationID
    gl_GlobalInvocationID gl_LocalInvocationIndex gl_VertexIndex gl_InstanceIndex gl_BaseInstance
    WorkDim GlobalSize EnqueuedWorkgroupSize GlobalOffset GlobalLinearId SubgroupSize SubgroupMaxSize
    NumSubgroups NumEnqueuedSubgroups SubgroupId SubgroupLocalInvocationId
    SubgroupEqMaskKHR SubgroupGeMaskKHR SubgroupGtMaskKHR SubgroupLeMaskKHR SubgroupLtMaskKHR
"""
_BUILT_IN_VALUES = {name.lower(): value for name, value in grammar.values("BuiltIn").items()}
_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long"}
_FLOATS = {16: (5, 10), 32: (8, 23), 64: (11, 52)}  # bits of exponent and of fraction
_ENCODINGS = {
    grammar.values("FPEncoding")[encoding]: row
    for encoding, row in {
        "BFloat16KHR": ("bfloat16", 8, 7),
        "Float8E4M3EXT": ("fp8e4m3", 4, 3),
        "Float8E5M2EXT": ("fp8e5m2", 5, 2),
        "Float6E2M3EXT": ("fp6e2m3", 2, 3),
        "Float6E3M2EXT": ("fp6e3m2", 3, 2),
        "Float4E2M1EXT": ("fp4e2m1", 2, 1),
        "Float8UnsignedE8M0EXT": ("fp8e8m0", 8, 0),
        "MXInt8EXT": ("mxint8", 0, 6),
    }.items()
}

# The text for each value, and the prefix of the number for any other value.
_VOCABULARIES = {
    "builtin": ({_BUILT_IN_VALUES[n.removeprefix("gl_").lower()]: n for n in _BUILT_INS.split()}, ""),
    "encoding": ({value: row[0] for value, row in _ENCODINGS.items()}, ""),
    "signed": (_INTEGERS, "i"),
    "unsigned": ({width: f"u{name}" for width, name in _INTEGERS.items()}, "u"),
    "float": ({16: "half", 32: "float", 64: "double"}, "fp"),
    "storage": ({v: e.name for v, e in grammar.entries("StorageClass").items()}, "StorageClass"),
    "access": ({v: e.name for v, e in grammar.entries("AccessQualifier").items()}, "AccessQualifier"),
}
BUILT_IN_WORDS, ENCODING_WORDS = 0, 1
OTHER = 1 + max(max(words) for words, _ in _VOCABULARIES.values())


class Rules(NamedTuple):
    """Texts are offsets into `text`, where each ends with a NUL. Offset 0 is the empty text."""

    rule: np.ndarray  # by opcode: its row of the next two, or 0, the row of PLAIN
    origin: np.ndarray
    steps: np.ndarray  # rule, step: what to append, and its word or text
    vocabulary: np.ndarray  # vocabulary, value: its text. Under OTHER is the prefix
    text: np.ndarray
    sanitised: np.ndarray  # by byte


def pack(texts: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """Texts in one buffer, each with a NUL after it, and where each starts."""
    text = np.frombuffer(bytearray("\0".join(["", *texts, ""]), "ascii"), np.uint8)
    return text, (text == 0).nonzero()[0][:-1] + 1


def _compile() -> Rules:
    patterns = [(key, origin, p) for origin, own in _PATTERNS.items() for key, p in own.items()]
    texts = [literal for *_, pattern in patterns for literal, *_ in Formatter().parse(pattern)]
    texts += [text for words, prefix in _VOCABULARIES.values() for text in (*words.values(), prefix)]
    text, starts = pack(texts)
    where = dict(zip(texts, starts.tolist(), strict=True))
    rule, steps = np.zeros(PLAIN + 1, np.uint8), np.zeros((len(patterns), 5, 2), np.int64)
    for row, (key, _, pattern) in enumerate(patterns):
        own = []
        for literal, what, word, _ in Formatter().parse(pattern):
            own += [(TEXT, where[literal])] if literal else []
            own += [([*_STEPS, *_VOCABULARIES].index(what), int(word))] if what and word else []
        rule[key], steps[row, : len(own)] = row, own
    vocabulary = np.zeros((len(_VOCABULARIES), OTHER + 1), np.uint16)
    for row, (words, prefix) in enumerate(_VOCABULARIES.values()):
        vocabulary[row, [*words, OTHER]] = [where[text] for text in (*words.values(), prefix)]
    sanitised = np.frombuffer(bytearray(re.sub(rb"\W", b"_", bytes(range(256)))), np.uint8)
    return Rules(rule, np.array([p[1] for p in patterns], np.uint8), steps, vocabulary, text, sanitised)


RULES = _compile()
_SPELLING = str.maketrans("-+.", "n__")


def _hex(negative: int, significand: int, exponent: int) -> str:
    """significand * 2**exponent as a normalised hexadecimal float."""
    fraction, shift = math.frexp(significand)
    digits = (2 * fraction).hex().partition("p")[0].rstrip("0").rstrip(".")
    return f"{'-' * negative}{digits}p{exponent + shift - 1 if significand else 0:+}"


def _float(bits: int, exponent_bits: int, fraction_bits: int) -> str:
    if not exponent_bits:  # MXInt8 is fixed point
        value = (bits & 0x7F) - (bits & 0x80)
        return _hex(value < 0, abs(value), -fraction_bits)
    top, one = (1 << exponent_bits) - 1, 1 << fraction_bits
    exponent, fraction = bits >> fraction_bits & top, bits % one
    if not fraction_bits:  # E8M0 has neither sign nor zero
        return _hex(0, 1, exponent - top // 2)
    if fraction_bits >= 23 and (0 < exponent < top or exponent == fraction == 0):
        code, digits = ("<f", 9) if fraction_bits == 23 else ("<d", 17)
        return f"{struct.unpack_from(code, bits.to_bytes(8, 'little'))[0]:.{digits}g}"
    negative = bits >> exponent_bits + fraction_bits & 1
    return _hex(negative, fraction + one * (exponent > 0), max(exponent, 1) - top // 2 - fraction_bits)


@lru_cache(1 << 14)
def literal(opcode: int, width: int, variant: int, low: int, high: int) -> str:
    """A constant's part of its name. The type's `variant` is its signedness, or its encoding (-1: none)."""
    bits, sign = (low | high << 32, 1 << 63) if width > 32 else (low, 1 << 31)
    layout = _ENCODINGS[variant][1:] if variant in _ENCODINGS else _FLOATS.get(64 if width > 32 else width)
    if opcode == op.TypeInt and width <= 64:
        return str((bits ^ sign) - sign if variant else bits).translate(_SPELLING)
    if opcode == op.TypeFloat and width <= 64 and layout:
        return _float(bits, *layout).translate(_SPELLING)
    return ""
