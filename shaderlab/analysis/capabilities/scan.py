"""One pass over each module that finds the first instruction with each distinct set of needs."""

from typing import NamedTuple

import numpy as np

from ...spirv import op
from ...spirv import operands as o
from ...spirv.jit import kernel, lean_kernel
from ...spirv.table import HEADER, RESULT_AT, Table
from . import traits as t
from .tables import CHAIN, LITERAL, MARK, OF_ROLE, TYPE, Arrays, causes, compiled

_NON_SEMANTIC = tuple(np.frombuffer(b"NonSemantic.", "<u4").tolist())
_IGNORED_SET = -1
u = np.uint64  # an index of this type is not checked for a sign


class _Scratch(NamedTuple):
    """Ids past a module's `id_limit` all share the place at that limit, which stays 0."""

    traits: np.ndarray  # per id
    numbers: np.ndarray  # per id: a constant's value, an import's kind, or a block's built-in members
    seen: np.ndarray  # per group: its finding in this module, or 0
    pending: np.ndarray  # steps to go on with when the current run of them ends
    met: np.ndarray  # the causes in the current instruction


class Findings(NamedTuple):
    """For a table's modules in order: the groups of needs that each has, in order, with the first cause."""

    counts: np.ndarray  # per module
    declarations_end: np.ndarray  # per module: the word after its last OpCapability or OpExtension
    groups: np.ndarray
    causes: np.ndarray
    instructions: np.ndarray  # counted from the start of the module


def scan(table: Table) -> Findings:
    arrays, operands = compiled()[1], o.operands()
    groups = len(causes().needs)

    def run(part: Table) -> tuple[np.ndarray, ...]:
        room = 1 + part.id_limit.max(initial=0)
        scratch = _Scratch(*(np.zeros(size, np.int64) for size in (room, room, groups, 128, 1024)))
        counts, ends = np.zeros(part.modules, np.int64), np.full(part.modules, HEADER)
        found = np.empty(part.modules * groups, np.int64)  # little of it is ever touched
        _scan(part, operands, arrays, RESULT_AT, scratch, counts, ends, found)
        return counts, ends, found[: counts.sum()].copy()

    counts, ends, found = (np.concatenate(column) for column in zip(*table.map(run), strict=True))
    return Findings(counts, ends, arrays.group[found & 0xFFFF], found & 0xFFFF, (found >> 16) - 1)


@kernel
def _imported(name: np.ndarray, set_names: np.ndarray) -> int:
    """The kind of an extended instruction set. An unknown one is given as OP."""
    for line in set_names:
        matched = 0
        while matched < min(line[1], len(name)) and name[matched] == line[2 + matched]:
            matched += 1
        if matched == line[1]:
            return line[0]
    prefixed = len(name) > 3 and (name[0], name[1], name[2]) == _NON_SEMANTIC
    return _IGNORED_SET if prefixed else o.OP


@kernel
def _members(built_ins: int, member: int) -> int:
    """Sixteen bits for each of the three BUILT_INS: one more than the member that it is, or 0."""
    spread = (built_ins & t.CLIP > 0) | (built_ins & t.CULL > 0) << 16 | (built_ins & t.POINT_SIZE > 0) << 32
    return spread * ((member + 1) & 0xFFFF)


@kernel
def _reached(built_ins: int, members: int, index: int) -> int:
    """Which of the built-ins behind a pointer an access chain selects."""
    for built_in in (t.CLIP, t.CULL, t.POINT_SIZE):
        if members & _members(built_in, 0xFFFE) not in (0, _members(built_in, index)):
            built_ins &= ~built_in
    return built_ins


@lean_kernel
def _scan(
    table: Table,
    operands: o.Operands,
    arrays: Arrays,
    result_at: np.ndarray,
    scratch: _Scratch,
    counts: np.ndarray,
    ends: np.ndarray,
    found: np.ndarray,
) -> None:
    """Each finding is the instruction's number, counted from 1 and shifted left by 16 bits, and the cause."""
    steps, start, rows, set_names = operands
    traits, numbers, seen, pending, met = scratch
    group, row_traits, roles, simple, alarms, triggers, spans, order, tests, test_causes = arrays
    no_entry_point, non_semantic = len(start), len(start) + 1  # the first two rules
    total = 0
    for m in range(len(table.start)):
        words = table.words[table.start[m] : table.start[m] + table.size[m]]
        limit, module = table.id_limit[m], 0
        for index, offset in enumerate(table.offsets[table.first[m] : table.first[m] + table.length[m]]):
            at, head = int(np.int64(offset)), int(np.int64(words[offset]))
            opcode, end = head & 0xFFFF, at + (head >> 16)
            if opcode < len(simple) and end - at <= simple[u(opcode)]:
                # Most instructions can set off no rule, and only pass their type's traits to their result.
                # Branches on their shape would be mispredicted, so short ones repeat their last word.
                place, role, alarmed = result_at[u(opcode)], roles[u(opcode)], 0
                p = at + 1 + place
                while True:
                    for k in range(3):
                        own = traits[u(min(words[u(min(p + k, end - 1))], limit))]
                        alarmed |= own & alarms[u(opcode), u(own & t.POINTER != 0)]
                    p += 3
                    if p >= end:
                        break
                new = max(min(words[u(at + place)], limit), limit * (place == 0))
                own = traits[u(min(words[u(at + (place > 0))], limit))] & ~t.NOT_INHERITED * (place == 2)
                own |= traits[u(new)]
                if not alarmed | own & alarms[u(opcode), u(2 + (own & t.POINTER != 0))]:
                    traits[u(new)] = own | OF_ROLE[role]
                    if role == LITERAL:
                        numbers[u(new)] = words[u(at + 3)] if at + 3 < end else 0
                    continue
            row = rows[o.OP, opcode] if opcode < rows.shape[1] else o.NEWER
            opcode = opcode if row else op.Nop
            met[0], n = row, 1  # n counts the causes met

            # Read the operands.
            first = second = values = derived = members = context = ids = depth = 0
            step, p = start[row], at + 1 + result_at[opcode]
            while p < end and depth < 64 and n < 512:
                action, kind = steps[u(step), 0], steps[u(step), 1]
                word = np.int64(words[u(p)])
                if action == o.ID or action == o.IDS:
                    own = traits[u(min(word, limit))]
                    first, second = own if ids == 0 else first, own if ids == 1 else second
                    values |= 0 if own & (t.POINTER | t.TYPE) else own
                    derived |= own if own & (t.POINTER | t.DECLARATION | t.TYPE) == t.POINTER else 0
                    if opcode == op.TypeStruct:
                        members |= t.as_part(own)
                    ids, p, step = ids + 1, p + 1, step + (action == o.ID)
                    continue
                if action == o.END:
                    if depth == 0:
                        break
                    depth -= 1
                    step = pending[depth]
                    continue
                p += 1
                step += action != o.STRING or word >> 24 == 0
                if action == o.WORD or action == o.STRING:
                    continue
                if action == o.EXTENDED:
                    kind, word, p = numbers[min(word, limit)], np.int64(words[min(p, end - 1)]), p + 1
                    if kind == _IGNORED_SET:
                        continue
                    if not 0 <= kind < len(rows) or kind == o.OP:
                        kind, word = o.OP, rows.shape[1]
                elif action == o.OPCODE:
                    kind = o.OP
                elif action == o.VALUE_ID or action == o.MASK_ID:
                    if not traits[min(word, limit)] & t.LITERAL:
                        met[n], n = 1 + kind, n + 1
                        continue
                    word = numbers[word]
                # One enumerant, or one for each bit. Their own operands follow, lowest bit first.
                masked = action == o.MASK or action == o.MASK_ID
                for bit in range(31 if masked and word else -masked, -1, -1):
                    if not masked or word >> bit & 1:
                        value = bit if masked else word
                        inner = rows[kind, value] if 0 <= value < rows.shape[1] else o.NEWER
                        met[n], n = inner, n + 1
                        context |= row_traits[inner]
                        pending[depth], depth, step = step, depth + 1, start[inner]
                        if inner == o.NEWER:
                            p = end

            # Work out the result's traits.
            role, result, target = roles[opcode], 0, min(words[min(at + 1, end - 1)], limit)
            if result_at[opcode]:
                new = words[at + result_at[opcode]]
                result = traits[new] | OF_ROLE[role]
                if result_at[opcode] == 2:
                    result |= traits[target] & ~t.NOT_INHERITED
                    values |= 0 if result & t.POINTER else result
                if role == TYPE:
                    result |= t.of_type(words[at:end], t.as_part(first), members, context)
                    if t.as_part(first) & result & t.BUILT_INS:  # an array of a block, or a pointer to it
                        numbers[new] = numbers[min(words[at + 2 + (opcode == op.TypePointer)], limit)]
                elif role == LITERAL:
                    numbers[new] = words[at + 3] if at + 3 < end else 0
                elif opcode == op.UntypedVariableKHR:
                    result |= t.as_part(first)
                elif role == CHAIN and first & t.BUILT_INS and not result & t.BLOCK:
                    index = words[min(at + 4 + (first & t.ARRAY > 0), end - 1)]
                    base = numbers[min(words[at + 3], limit)]
                    result |= _reached(first & t.BUILT_INS, base, numbers[min(index, limit)])
                if result & t.BUILT_INS and result_at[opcode] == 2 and role != LITERAL:
                    numbers[new] = numbers[target]
                traits[new] = result
            if role == MARK:
                if opcode == op.Decorate:
                    traits[target] |= context & t.DECORATIONS
                elif opcode == op.MemberDecorate:
                    traits[target] |= context & t.BUILT_INS
                    numbers[target] |= _members(context, int(words[at + 2]))
                elif opcode == op.Name:
                    traits[target] |= t.NAMED
                elif opcode == op.GroupDecorate:
                    for word in words[at + 2 : end]:
                        traits[min(word, limit)] |= first & t.DECORATIONS
                elif opcode == op.TypeForwardPointer:
                    traits[target] |= t.TYPE | t.POINTER | t.FORWARD | context & t.CLASSES
                elif opcode == op.ExtInstImport:
                    numbers[target] = _imported(words[at + 2 : end], set_names)
                    met[n], n = non_semantic, n + (numbers[target] == _IGNORED_SET)
                elif opcode == op.Capability or opcode == op.Extension:
                    ends[m] = end
                else:
                    module |= context | (t.MIXED if module & t.STAGES & ~context else 0)
                traits[limit] = numbers[limit] = 0

            # Try the rules.
            subjects = (result, first, second, values, derived, context | module)
            triggered = triggers[opcode, 5] < 0
            for s in range(6):
                triggered |= subjects[s] & triggers[opcode, s] != 0
            if triggered:
                absent = ~(result | first | second | values | derived | context | module)
                for k in range(u(spans[opcode]), u(spans[opcode + 1])):
                    if not order[k, 1] & absent:
                        test, failed = u(order[k, 0]), 0
                        for s in range(6):
                            failed |= tests[test, 0, s] & ~subjects[s] | tests[test, 1, s] & subjects[s]
                        met[n], n = test_causes[test], n + (failed == 0)
            for c in range(n):
                if not seen[group[met[c]]]:
                    seen[group[met[c]]] = index + 1 << 16 | met[c]

        if not module & t.STAGES:
            seen[group[no_entry_point]] = 1 << 16 | no_entry_point
        for g in range(1, len(seen)):
            if seen[g]:
                found[total], seen[g] = seen[g], 0
                total, counts[m] = total + 1, counts[m] + 1
        if limit < 8 * len(words):
            for id in range(u(limit)):
                traits[id] = numbers[id] = 0
        else:  # few ids under a high bound
            for word in words:
                traits[min(word, limit)] = numbers[min(word, limit)] = 0
