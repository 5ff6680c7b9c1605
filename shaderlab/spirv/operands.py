"""The grammar as arrays, so that a kernel can tell what each word of an instruction is.

Every instruction, enumerant and extended instruction is a row. A row's operands are a run of steps.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from . import grammar

# What a step reads. VALUE and MASK read an enumerant; their _ID forms read the id of a constant that is one.
END, ID, IDS, WORD, STRING, EXTENDED, OPCODE, VALUE, MASK, VALUE_ID, MASK_ID = range(11)
NEWER = 0  # the row of every number that the grammar lacks
OP = grammar.KINDS.index("Op")
SETS = [kind for kind in grammar.KINDS if kind != "Op" and kind not in grammar.CATEGORIES]

_STEPS = {
    "IdRef": ID,
    "IdRef*": IDS,
    "PairIdRefIdRef*": IDS,
    "LiteralInteger": WORD,
    "LiteralFloat": WORD,
    "LiteralString": STRING,
    "LiteralExtInstInteger": EXTENDED,
    "LiteralSpecConstantOpInteger": OPCODE,
}
# Operands that the grammar calls plain ids although they hold an enumerant, by their place after the result.
_CONSTANTS = {
    "OpTraceRayKHR": (1, "IdRayFlags"),
    "OpTraceRayMotionNV": (1, "IdRayFlags"),
    "OpRayQueryInitializeKHR": (2, "IdRayFlags"),
    "OpCooperativeMatrixLoadKHR": (1, "IdCooperativeMatrixLayout"),
    "OpCooperativeMatrixStoreKHR": (2, "IdCooperativeMatrixLayout"),
    "OpImageGatherQCOM": (3, "IdGatherModes"),
}


class Operands(NamedTuple):
    steps: np.ndarray  # per step: what it reads, and the kind's place in grammar.KINDS
    start: np.ndarray  # per row: its first step
    rows: np.ndarray  # by kind and number (for masks, the bit's place): the row
    set_names: np.ndarray  # per extended instruction set: its kind, the length of its name, the name's words


def is_mask(kind: str) -> bool:
    return grammar.CATEGORIES.get(kind) == "BitEnum"


@cache
def rows() -> list[tuple[str, grammar.Entry | None]]:
    """Kind and entry of each row. Row `1 + k` has no entry: it is a value of kind k that is not constant."""
    kinds = [kind for kind in grammar.KINDS if kind != "ComponentType"]  # no operand's kind, and very sparse
    entries = [(kind, entry) for kind in kinds for entry in grammar.entries(kind).values()]
    return [("", None), *((kind, None) for kind in grammar.KINDS), *entries]


@cache
def _step(operand: str) -> tuple[int, int]:
    operand = operand.rstrip("?")
    kind = operand.removeprefix("Id")
    if kind not in grammar.KINDS:
        return _STEPS.get(operand, END), 0
    steps = (VALUE, MASK) if kind == operand else (VALUE_ID, MASK_ID)
    return steps[is_mask(kind)], grammar.KINDS.index(kind)


def _steps(entry: grammar.Entry) -> list[tuple[int, int]]:
    """The steps that read the operands after the result."""
    operands = [operand for operand in entry.operands if not operand.startswith("IdResult")]
    if entry.name in _CONSTANTS:
        place, operand = _CONSTANTS[entry.name]
        operands[place] = operand
    if "LiteralExtInstInteger" in operands:  # one step reads both the set and the number
        operands = ["LiteralExtInstInteger", "IdRef*"]
    return [*map(_step, operands), (END, 0)]


def plain_words(entry: grammar.Entry) -> int:
    """How many words an instruction can have before one of them may be an enumerant."""
    actions = [action for action, _ in _steps(entry)]
    if max(actions) < EXTENDED:
        return 0xFFFF
    results = sum(operand.startswith("IdResult") for operand in entry.operands)
    return 1 + results + next(place for place, action in enumerate(actions) if action >= STRING)


@cache
def operands() -> Operands:
    steps, start = [(END, 0)], np.zeros(len(rows()), np.int32)
    places = {kind: place for place, kind in enumerate(grammar.KINDS)}
    lookup = np.zeros((len(places), 1 + max(e.value for k, e in rows() if e and not is_mask(k))), np.uint16)
    for row, (kind, entry) in enumerate(rows()):
        if entry and (entry.value or not is_mask(kind)):
            lookup[places[kind], entry.value.bit_length() - 1 if is_mask(kind) else entry.value] = row
            start[row] = len(steps)
            steps += _steps(entry)
    names = np.zeros((len(SETS), 16), np.uint32)
    for line, name in zip(names, SETS, strict=True):
        words = np.frombuffer(name.encode() + bytes(4 - len(name) % 4), "<u4")
        line[: 2 + len(words)] = places[name], len(words), *words
    return Operands(np.array(steps, np.uint8), start, lookup, names)
