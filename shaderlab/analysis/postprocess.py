"""Repairs to a module's declarations, decorations and alignments."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..corpus.corpus import Corpus
from ..spirv import grammar, op
from ..spirv.module import Module
from ..spirv.table import HEADER, MAGIC_BYTES, RESULT_AT, Bytes, Table, decode_one
from . import alignments
from .capabilities import needs, scan, tables, verdicts
from .capabilities.needs import Feature, kind_of, name_of
from .names import friendly_names

ACTIONS = ("add", "remove", "lower")
KINDS = (*needs.KINDS, "decoration", "alignment")
_DECORATE = (op.Decorate, op.DecorateId, op.DecorateString)


class Edit(NamedTuple):
    """Put `words` in the place of `length` words at `at`. The other fields describe that."""

    at: int
    length: int
    words: Sequence[int]
    action: str
    kind: str
    name: str
    detail: str | None = None


def _instruction(opcode: int, *operands: int) -> list[int]:
    return [len(operands) + 1 << 16 | opcode, *operands]


def _switch_targets(module: Module, at: int, types: dict[int, int]) -> list[int]:
    selector, *rest = module.words[at + 1 : at + (module.words[at] >> 16)].tolist()
    kind = module.globals.get(types.get(selector, 0))
    return rest[:: 3 if kind and kind.opcode == op.TypeInt and kind.args[0] > 32 else 2]


def _unreachable_ids(module: Module) -> set[int]:
    """The labels and results of blocks that no path from their function's first block reaches."""
    words, offsets, opcodes = module.words, module.offsets, module.opcodes
    is_label = opcodes == op.Label
    if np.count_nonzero(is_label) < 2:
        return set()
    places = RESULT_AT[opcodes]
    results = words[offsets + places] * (places > 0)
    starts = is_label | (opcodes == op.Function)  # a function's head counts as a block before its first
    blocks = np.r_[0, results[starts]][np.cumsum(starts)]

    def having(opcode: int, operand: int) -> Iterator[tuple[int, int]]:
        own = np.flatnonzero(opcodes == opcode)
        return zip(blocks[own].tolist(), words[offsets[own] + operand].tolist(), strict=True)

    heads = np.flatnonzero(opcodes[starts][:-1] == op.Function)
    pending = [0, *results[opcodes == op.Function].tolist(), *results[starts][heads + 1].tolist()]
    successors = defaultdict(list)
    for block, target in chain(having(op.Branch, 1), *(having(op.BranchConditional, n) for n in (2, 3))):
        successors[block].append(target)
    if len(switches := np.flatnonzero(opcodes == op.Switch)):
        types = dict(
            zip(results[places == 2].tolist(), words[offsets[places == 2] + 1].tolist(), strict=True)
        )
        for index in switches:
            successors[int(blocks[index])] += _switch_targets(module, int(offsets[index]), types)
    dead = set(results[is_label].tolist())
    while pending:
        dead.discard(block := pending.pop())
        pending += successors.pop(block, ())
    return set(results[np.isin(blocks, list(dead))].tolist()) - {0} if dead else dead


def _dead_decorations(module: Module) -> Iterator[Edit]:
    dead = _unreachable_ids(module)
    if not dead:
        return
    names = friendly_names(module)
    for inst in module.all(*_DECORATE, op.GroupDecorate):
        grouped = inst.opcode == op.GroupDecorate
        targets = inst.args[1:] if grouped else inst.args[:1]
        if lost := [f"%{names[id]}" for id in targets if id in dead]:
            kept = [id for id in targets if id not in dead]
            words = _instruction(inst.opcode, inst.args[0], *kept) if kept else []
            name = "OpGroupDecorate" if grouped else grammar.name("Decoration", inst.args[1])
            detail = f"{' '.join(lost)}: unreachable"
            yield Edit(inst.offset, 1 + len(inst.args), words, "remove", "decoration", name, detail)


def _physical_pointers(module: Module) -> Iterator[Edit]:
    holders = {inst.id for inst in module.globals.values() if alignments.is_physical(inst)}
    locals_: set[int] = set()  # the types of variables that hold a physical pointer, or an array of them
    for inst in module.globals.values():
        if inst.opcode in alignments.ARRAYS and inst.args[0] in holders:
            holders.add(inst.id)
        if inst.opcode == op.TypePointer and inst.args[1] in holders:
            locals_.add(inst.id)
    bare = [
        inst.id
        for inst in module.body
        if inst.opcode == op.Variable
        and inst.type in locals_
        and module.decorations(inst.id).keys().isdisjoint(("AliasedPointer", "RestrictPointer"))
    ]
    overstated = [access for access in alignments.accesses(module) if access.status == alignments.OVERSTATED]
    names = friendly_names(module) if bare or overstated else {}
    if bare:
        later = ("OpType", "OpLine", "OpNoLine")  # the annotations end before the first of these
        at = next(
            inst.offset for inst in module.preamble if grammar.name("Op", inst.opcode).startswith(later)
        )
    for id in bare:
        words = _instruction(op.Decorate, id, grammar.values("Decoration")["AliasedPointer"])
        yield Edit(at, 0, words, "add", "decoration", "AliasedPointer", f"%{names.get(id, id)}")
    for inst, operand, declared, implied, *_ in overstated:
        pointer = names.get(inst.args[0], inst.args[0])
        detail = f"{grammar.name('Op', inst.opcode)} %{pointer}: {declared} to {implied}"
        yield Edit(operand, 1, [implied or 0], "lower", "alignment", "Aligned", detail)


def _declarations(words: list[int], wanted: list[Feature]) -> Iterator[Edit]:
    """Edits that make a module, of which `words` is the beginning, declare exactly `wanted`."""
    declared, kept = set(), set(wanted)
    ends = {"capability": HEADER, "extension": len(words)}
    for at, feature in verdicts.declarations(words):
        declared.add(feature)
        ends[kind_of(feature)] = at + (words[at] >> 16)
        if feature not in kept:
            yield Edit(at, words[at] >> 16, [], "remove", kind_of(feature), name_of(feature))
    for feature in sorted((one for one in wanted if one not in declared), key=kind_of):
        if isinstance(feature, int):
            new = _instruction(op.Capability, feature)
        else:
            text = feature.encode() + bytes(4 - len(feature) % 4)
            new = _instruction(op.Extension, *np.frombuffer(text, "<u4").tolist())
        yield Edit(ends[kind_of(feature)], 0, new, "add", kind_of(feature), name_of(feature))


def _apply(words: np.ndarray, edits: list[Edit]) -> np.ndarray:
    parts, done = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.at, edit.length)):
        parts += [words[done : edit.at], np.array(edit.words, np.uint32)]
        done = edit.at + edit.length
    return np.concatenate([*parts, words[done:]])


def plan(table: Table, trim: bool) -> list[list[Edit]]:
    """The edits to each module of a table."""
    findings = scan.scan(table)
    distinct, which = verdicts.profiles(table, findings)
    profiles = [distinct[place] for place in which.tolist()]
    edits: list[list[Edit]] = [[] for _ in profiles]
    for slot in range(table.modules):
        if tables.NEWER not in profiles[slot].groups:  # an unknown instruction may be a branch
            edits[slot] += _dead_decorations(Module(table, slot))
        if edits[slot]:  # what only those decorations needed is needed no longer
            rest = decode_one(_apply(table.spirv(slot), edits[slot]).tobytes())
            profiles[slot] = verdicts.profiles(rest, scan.scan(rest))[0][0]
    for slot in alignments.with_physical_pointers(table):
        edits[slot] += _physical_pointers(Module(table, slot))
    wanted = {profile: verdicts.corrected(profile, trim) for profile in set(profiles)}
    for slot, profile in enumerate(profiles):
        if tuple(wanted[profile]) != profile.declared:
            beginning = table.spirv(slot)[: findings.declarations_end[slot]].tolist()
            edits[slot][:0] = _declarations(beginning, wanted[profile])
    return edits


def rewrite(spirv: Bytes, trim: bool) -> tuple[bytes, list[Edit]]:
    """A repaired module, in the byte order of the given one, and its edits."""
    table = decode_one(spirv)
    edits = plan(table, trim)[0]
    order = "<u4" if spirv[:4] == MAGIC_BYTES[0] else ">u4"
    return _apply(table.spirv(0), edits).astype(order).tobytes(), edits


def postprocess(spirv: Bytes, trim: bool = False) -> bytes:
    """Repair one module. A module that needs nothing comes back byte for byte.

    Adds missing capabilities and extensions, drops the decorations of unreachable ids, lowers overstated
    alignments, and marks locals that hold physical pointers as aliased. `trim` also removes unneeded
    capabilities and extensions. Raises ValueError for a malformed module.
    """
    if not isinstance(spirv, Bytes):
        raise TypeError(f"postprocess takes bytes, such as corpus.spirv(module), not {type(spirv).__name__}")
    return rewrite(bytes(spirv), trim)[0]


def describe(
    edits: list[Edit], actions: Sequence[str] = ACTIONS
) -> dict[str, pd.api.extensions.ExtensionArray]:
    return {
        "action": pd.Categorical([edit.action for edit in edits], actions),
        "kind": pd.Categorical([edit.kind or None for edit in edits], KINDS),
        "name": pd.array([edit.name or None for edit in edits], "str"),
        "offset": pd.array([4 * edit.at if edit.kind else None for edit in edits], "Int64"),
        "detail": pd.array([edit.detail for edit in edits], "str"),
    }


def postprocess_changes(corpus: Corpus, trim: bool = False) -> pd.DataFrame:
    """One row per edit that `postprocess` would make, with its byte offset in the module as it is."""
    edits = plan(corpus.table, trim)
    return corpus.frame([len(own) for own in edits], describe([edit for own in edits for edit in own]))
