"""The alignment that loads and stores through physical pointers claim, against what their layout allows."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..corpus.corpus import Corpus
from ..spirv import grammar, op
from ..spirv.module import Inst, Module
from ..spirv.table import Table
from .names import lookup

STATUSES = OK, OVERSTATED, TOO_SMALL, MISSING = "ok", "overstated", "too_small", "missing"
POINTERS = (op.TypePointer, op.TypeUntypedPointerKHR)
ARRAYS = (op.TypeArray, op.TypeRuntimeArray)
_PHYSICAL = grammar.values("StorageClass")["PhysicalStorageBuffer"]
_ALIGNED = grammar.values("MemoryAccess")["Aligned"]
_NOTHING = Inst(op.Nop, 0, 0, [], 0)
# Access chains: the place of the base among the operands, and whether an element index follows it.
_CHAINS = {
    **dict.fromkeys((op.AccessChain, op.InBoundsAccessChain, op.CopyObject), (0, False)),
    **dict.fromkeys((op.PtrAccessChain, op.InBoundsPtrAccessChain), (0, True)),
    **dict.fromkeys((op.UntypedAccessChainKHR, op.UntypedInBoundsAccessChainKHR), (1, False)),
    **dict.fromkeys((op.UntypedPtrAccessChainKHR, op.UntypedInBoundsPtrAccessChainKHR), (1, True)),
}


class Access(NamedTuple):
    inst: Inst
    operand: int  # where its alignment is, in words from the start of the module
    declared: int | None
    implied: int | None
    needed: int | None
    status: str


def with_physical_pointers(table: Table) -> list[int]:
    modules, at = table.find(*POINTERS)
    return np.unique(modules[table.words[at + 2] == _PHYSICAL]).tolist()


def is_physical(type_: Inst) -> bool:
    return type_.opcode in POINTERS and type_.args[0] == _PHYSICAL


def _largest_scalars(module: Module) -> dict[int, int]:
    """In bytes, by type."""
    sizes = {inst.args[0]: 8 for inst in module.all(op.TypeForwardPointer)}
    for inst in module.globals.values():
        if inst.opcode in (op.TypeInt, op.TypeFloat):
            sizes[inst.id] = inst.args[0] // 8
        elif inst.opcode in POINTERS:
            sizes[inst.id] = 8
        elif inst.opcode in (op.TypeStruct, op.TypeVector, op.TypeVectorIdEXT, op.TypeMatrix, *ARRAYS):
            parts = inst.args if inst.opcode == op.TypeStruct else inst.args[:1]
            sizes[inst.id] = max((sizes.get(part, 0) for part in parts), default=0)
    return sizes


def _walk(
    module: Module, sizes: dict[int, int], type_id: int, indices: list[int], skew: int, row_major: bool
) -> tuple[int, bool]:
    """OR in the offsets and strides that these indices add, and say if they end in a row-major member."""
    for index in indices:
        outer, constant = module.globals.get(type_id, _NOTHING), module.globals.get(index, _NOTHING)
        value = next(iter(constant.args), 0) if constant.opcode in (op.Constant, op.ConstantNull) else None
        if outer.opcode == op.TypeStruct and value is not None and value < len(outer.args):
            decorations = module.decorations(type_id, value)
            steps = decorations.get("Offset", []) + decorations.get("MatrixStride", [])
            type_id, row_major = outer.args[value], "RowMajor" in decorations
        elif outer.opcode in (*ARRAYS, op.TypeMatrix, op.TypeVector):
            steps = module.decorations(type_id).get("ArrayStride", [])
            # Neighbours in memory are a vector's components, or a row-major matrix's columns.
            if outer.opcode == (op.TypeMatrix if row_major else op.TypeVector):
                steps = [sizes[type_id] * (1 if value is None else value)]
            type_id = outer.args[0]
        else:
            break
        skew = reduce(or_, steps, skew)
    return skew, row_major


def accesses(module: Module) -> Iterator[Access]:
    """Every load and store through a physical pointer."""
    sizes = _largest_scalars(module)
    types = {inst.id: inst.type for inst in module.globals.values()}
    chains: dict[int, tuple[int, bool]] = defaultdict(lambda: (0, False))  # by pointer, what `_walk` found

    def type_of(id: int) -> Inst:
        return module.globals.get(types.get(id, 0), _NOTHING)

    for inst in module.body:
        types[inst.id] = inst.type
        if inst.opcode in _CHAINS and is_physical(type_of(inst.id)):
            place, has_element = _CHAINS[inst.opcode]
            base, *indices = inst.args[place:]
            pointee = inst.args[0] if place else next(iter(type_of(base).args[1:]), 0)
            strides = module.decorations(types.get(base, 0)).get("ArrayStride", []) if has_element else []
            skew, row_major = chains[base]
            chains[inst.id] = _walk(
                module, sizes, pointee, indices[has_element:], reduce(or_, strides, skew), row_major
            )
        elif inst.opcode in (op.Load, op.Store) and is_physical(type_of(inst.args[0])):
            loads = inst.opcode == op.Load
            needed = sizes.get(inst.type if loads else types.get(inst.args[1], 0)) or None
            # Of the bits below Aligned there is only Volatile, which has no operand.
            memory = inst.args[1 if loads else 2 :]
            operand = inst.offset + (5 if loads else 4)
            if len(memory) < 2 or not memory[0] & _ALIGNED:
                yield Access(inst, operand, None, None, needed, MISSING)
                continue
            declared, least = memory[1], needed or 1
            bits = declared | chains[inst.args[0]][0]
            implied = min(declared, max(bits & -bits, least))
            status = TOO_SMALL if declared < least else OVERSTATED if implied < declared else OK
            yield Access(inst, operand, declared, implied, needed, status)


def alignments(corpus: Corpus) -> pd.DataFrame:
    """One row per load or store through a physical pointer. Offsets and alignments are in bytes.

    `declared` is its Aligned operand, `implied` is that lowered to what the access chain's offsets and
    strides allow, and `needed` is the size of the largest scalar that it moves. `status` is ok, overstated
    (implied is below declared), too_small (declared is below needed) or missing (no Aligned operand).
    """
    table = corpus.table
    rows = [(slot, one) for slot in with_physical_pointers(table) for one in accesses(Module(table, slot))]
    slots, found = np.array([slot for slot, _ in rows], np.int64), [one for _, one in rows]
    pointers = lookup(table, slots, np.array([one.inst.args[0] for one in found], np.uint32))
    columns = {
        "offset": pd.array([4 * one.inst.offset for one in found], "Int64"),
        "opcode": pd.Categorical(
            [grammar.name("Op", one.inst.opcode) for one in found], ["OpLoad", "OpStore"]
        ),
        "pointer": pd.array(pointers, "str"),
        **{name: pd.array([getattr(one, name) for one in found], "Int64") for name in Access._fields[2:5]},
        "status": pd.Categorical([one.status for one in found], STATUSES),
    }
    return corpus.frame(np.bincount(slots, minlength=table.modules), columns)
