"""One module of a table as Python objects, for work that is not corpus-wide."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from . import grammar, op, stages
from .table import RESULT_AT, Table

_RESULT_AT = RESULT_AT.tolist()
Decorations = dict[str, list[int]]  # arguments by the decoration's name


class Inst(NamedTuple):
    opcode: int
    type: int  # the result type, or 0
    id: int  # the result id, or 0
    args: list[int]  # the words after those
    offset: int  # in words, from the start of the module


class EntryPoint(NamedTuple):
    name: str
    stage: str
    function: int
    interface: list[int]


def string(words: Sequence[int]) -> tuple[str, int]:
    """The literal string that starts these words, and how many words it takes."""
    text = struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0]
    return text.decode(errors="replace"), len(text) // 4 + 1


def entry_point(args: list[int]) -> EntryPoint:
    """Read the operands of an OpEntryPoint."""
    name, used = string(args[2:])
    model = grammar.name("ExecutionModel", args[0])
    return EntryPoint(name, stages.OF_MODEL.get(model, model), args[1], args[2 + used :])


class Module:
    """A lazy view. Only `body` reads past the first function, so reflection costs little."""

    def __init__(self, table: Table, index: int = 0) -> None:
        self.table = table.take(slice(index, index + 1))  # this module alone, for kernels
        self.words = table.spirv(index)
        self.version = int(self.words[1])
        own = slice(table.first[index], table.first[index] + table.length[index])
        self.offsets, self.opcodes = table.offsets[own], table.opcodes[own]
        self._found: dict[tuple[int, ...], list[Inst]] = {}
        functions = np.flatnonzero(self.opcodes == op.Function)
        self._split = int(functions[0]) if len(functions) else len(self.opcodes)

    def _read(self, begin: int, end: int) -> list[Inst]:
        if begin == end:
            return []
        base = int(self.offsets[begin])
        words = self.words[base : self.offsets[end] if end < len(self.offsets) else None].tolist()
        found, new = [], tuple.__new__
        for at in (self.offsets[begin:end] - base).tolist():
            opcode = words[at] & 0xFFFF
            skip = _RESULT_AT[opcode]
            args = words[at + 1 + skip : at + (words[at] >> 16)]
            result_type, result = words[at + 1] if skip == 2 else 0, words[at + skip] if skip else 0
            found.append(new(Inst, (opcode, result_type, result, args, base + at)))
        return found

    @cached_property
    def preamble(self) -> list[Inst]:
        """The instructions before the first function."""
        return self._read(0, self._split)

    @cached_property
    def body(self) -> list[Inst]:
        """The instructions from the first function on."""
        return self._read(self._split, len(self.opcodes))

    @cached_property
    def globals(self) -> dict[int, Inst]:
        """Types, constants, global variables and imports by id, in order."""
        return {inst.id: inst for inst in self.preamble if inst.id}

    def all(self, *opcodes: int) -> list[Inst]:
        """The preamble's instructions with one of these opcodes."""
        if opcodes not in self._found:
            self._found[opcodes] = [inst for inst in self.preamble if inst.opcode in opcodes]
        return self._found[opcodes].copy()

    @cached_property
    def entry_points(self) -> list[EntryPoint]:
        return [entry_point(inst.args) for inst in self.all(op.EntryPoint)]

    def modes(self, entry: EntryPoint) -> dict[str, list[int]]:
        """An entry point's execution modes by name, with their arguments."""
        found = self.all(op.ExecutionMode, op.ExecutionModeId)
        return {
            grammar.name("ExecutionMode", i.args[1]): i.args[2:] for i in found if i.args[0] == entry.function
        }

    @cached_property
    def _decorations(self) -> dict[tuple[int, int | None], Decorations]:
        found: dict[tuple[int, int | None], Decorations] = defaultdict(dict)
        for inst in self.all(op.Decorate, op.DecorateId, op.MemberDecorate):
            target, *rest = inst.args
            member = rest.pop(0) if inst.opcode == op.MemberDecorate else None
            found[target, member][grammar.name("Decoration", rest[0])] = rest[1:]
        for inst in self.all(op.GroupDecorate, op.GroupMemberDecorate):
            group, *rest = inst.args
            members = inst.opcode == op.GroupMemberDecorate
            for key in zip(rest[::2], rest[1::2], strict=False) if members else ((t, None) for t in rest):
                found[key].update(found[group, None])
        return dict(found)

    def decorations(self, target: int, member: int | None = None) -> Decorations:
        return self._decorations.get((target, member), {})

    @cached_property
    def debug_names(self) -> dict[tuple[int, int | None], str]:
        """Unsanitised OpName and OpMemberName strings, by id and member (None for the id itself)."""
        found: dict[tuple[int, int | None], str] = {}
        for inst in self.all(op.Name, op.MemberName):
            member = inst.args[1] if inst.opcode == op.MemberName else None
            found.setdefault((inst.args[0], member), string(inst.args[1 if member is None else 2 :])[0])
        return found
