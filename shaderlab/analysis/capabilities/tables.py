"""The grammar's needs and the rules, compiled to arrays for the scan."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ...spirv import grammar, op
from ...spirv import operands as o
from . import needs, rules
from . import traits as t

NEWER = 1  # the group of whatever the grammar lacks; group 0 needs nothing

# What an opcode does to traits, besides giving its result those of its type.
PLAIN, TYPE, CONSTANT, LITERAL, DECLARATION, CHAIN, MARK = range(7)
OF_ROLE = np.array([0, t.TYPE, t.CONSTANT, t.CONSTANT | t.LITERAL, t.DECLARATION, 0, 0])
_ROLES = {
    LITERAL: (op.Constant, op.ConstantNull),
    DECLARATION: (op.Variable, op.UntypedVariableKHR, op.FunctionParameter),
    CHAIN: (op.AccessChain, op.InBoundsAccessChain),
    MARK: (
        *(op.Capability, op.Extension, op.ExtInstImport, op.MemoryModel, op.EntryPoint, op.Name),
        *(op.Decorate, op.MemberDecorate, op.GroupDecorate, op.TypeForwardPointer),
    ),
}


class Causes(NamedTuple):
    """A cause is a row of `operands.rows()` or, after those, a rule. Those of equal needs form a group."""

    text: list[str]  # per cause
    needs: list[tuple[needs.Need, ...]]  # per group


class Arrays(NamedTuple):
    group: np.ndarray  # per cause
    traits: np.ndarray  # per row
    roles: np.ndarray  # per opcode
    simple: np.ndarray  # per opcode: up to this many words, it has no enumerant and no need
    alarms: np.ndarray  # per opcode: its triggers for other operands, for pointers, and likewise for results
    triggers: np.ndarray  # per opcode and subject: no test can pass without one of these traits
    spans: np.ndarray  # per opcode: where its tests begin in `order`
    order: np.ndarray  # tests by opcode, each with all the traits that it asks for
    tests: np.ndarray  # per test: the traits that each subject has, and those that it lacks
    causes: np.ndarray  # per test


@cache
def compiled() -> tuple[Causes, Arrays]:
    rows, opcodes = o.rows(), o.operands().rows.shape[1]
    own = [needs.of_row(*row) for row in rows] + [(rule.need,) for rule in rules.rules()]
    numbers = {(): 0, (needs.Need(()),): NEWER}
    group = np.array([numbers.setdefault(one, len(numbers)) for one in own], np.uint16)
    group[o.NEWER] = NEWER
    text = ["" if k == "Op" else f"{k} {e.name if e else 'that is not constant'}" for k, e in rows]
    text[o.NEWER] = "newer than shaderlab's grammar"
    given = [t.OF_ENUMERANT.get(kind, {}) for kind, _ in rows]
    traits = [of.get(e.name, of.get("*", 0)) if e else 0 for of, (_, e) in zip(given, rows, strict=True)]

    roles = np.zeros(opcodes, np.uint8)
    for entry in grammar.entries("Op").values():
        is_type = entry.name.startswith("OpType")
        roles[entry.value] = TYPE if is_type else CONSTANT * (entry.group == "Constant-Creation")
    for role, members in _ROLES.items():
        roles[list(members)] = role

    ways = [(cause, rule, m) for cause, rule in enumerate(rules.rules(), len(rows)) for m in rule.masks()]
    triggers = np.zeros((opcodes, len(rules.SUBJECTS)), np.int64)
    for _, rule, (has, _) in ways:
        rarest = min(((mask & -mask, subject) for subject, mask in enumerate(has) if mask), default=(-1, -1))
        triggers[rule.opcodes, rarest[1]] |= rarest[0]
    tested = np.array([opcode for _, rule, _ in ways for opcode in rule.opcodes])
    order = np.repeat(np.arange(len(ways)), [len(rule.opcodes) for _, rule, _ in ways])
    order, tests = order[np.argsort(tested, kind="stable")], np.array([masks for _, _, masks in ways])
    spans = np.searchsorted(np.sort(tested), np.arange(opcodes + 1))
    result, first, second, values, derived, context = triggers.T
    pointers = first | second | derived | t.BUILT_INS
    alarms = np.stack([first | second | values, pointers, result | values, result], axis=1)
    alarms[op.Constant, :2] = 0  # its operand is no id
    alarms[:, 2:] |= t.BUILT_INS
    simple = np.zeros(opcodes, np.int64)
    for entry in grammar.entries("Op").values():
        if not entry.capabilities and not entry.extensions and roles[entry.value] not in (TYPE, MARK):
            simple[entry.value] = o.plain_words(entry)
    simple[context & t.OF_MODULE != 0] = 0
    arrays = Arrays(
        group,
        np.array(traits, np.int64),
        roles,
        simple,
        alarms,
        triggers,
        spans,
        np.stack([order, np.bitwise_or.reduce(tests[order, 0], axis=1)], axis=1),
        tests,
        np.array([cause for cause, _, _ in ways]),
    )
    return Causes(text + [rule.name for rule in rules.rules()], list(numbers)), arrays


def causes() -> Causes:
    return compiled()[0]
