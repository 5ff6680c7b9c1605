"""What modules contain: their opcodes and specialization constants."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..corpus.corpus import Corpus
from ..spirv import constants, grammar, op
from ..spirv.jit import kernel
from ..spirv.module import Module
from ..spirv.table import Table

_SPECIALIZATION = (
    *(op.EntryPoint, op.ExecutionModeId, op.Name, op.Decorate, op.GroupDecorate, op.Function),
    *(op.TypeBool, op.TypeInt, op.TypeFloat, op.ConstantComposite, op.SpecConstantComposite),
    *(op.SpecConstantTrue, op.SpecConstantFalse, op.SpecConstant, op.SpecConstantOp),
)
_SPEC_TYPES = {
    "spec_id": "Int64",
    "name": "str",
    "type": "category",
    "default": "Float64",
    "sets_workgroup": "boolean",
    "id": "Int32",
    "bits": "UInt64",
}


@kernel
def _recode(opcodes: np.ndarray, code_of: np.ndarray, present: np.ndarray) -> int:
    """Replace each opcode by its rank among those present, and list them."""
    for opcode in opcodes:
        code_of[opcode] = 1
    count = 0
    for opcode in range(len(code_of)):
        if code_of[opcode]:
            code_of[opcode], present[count] = count, opcode
            count += 1
    for i in range(len(opcodes)):
        opcodes[i] = code_of[opcodes[i]]
    return count


def opcode_column(runs: Sequence[np.ndarray]) -> pd.Categorical:
    """Opcodes by name. One that is newer than the grammar is "Op" and its number."""
    codes, present = np.concatenate(runs), np.empty(1 << 16, np.uint16)
    count = _recode(codes, np.zeros(1 << 16, np.uint16), present)
    names = pd.Index([grammar.name("Op", opcode) for opcode in present[:count].tolist()], dtype="str")
    return pd.Categorical.from_codes(
        codes.view(np.int16) if count < 1 << 15 else codes, names, validate=False
    )


@kernel
def _count(table: Table, tally: np.ndarray, rows: np.ndarray, opcodes: np.ndarray, counts: np.ndarray) -> int:
    row = 0
    for m in range(len(table.start)):
        before = row
        for opcode in table.opcodes[table.first[m] : table.first[m] + table.length[m]]:
            if not tally[opcode]:
                opcodes[row] = opcode
                row += 1
            tally[opcode] += 1
        for k in range(before, row):
            counts[k], tally[opcodes[k]] = tally[opcodes[k]], 0
        rows[m] = row - before
    return row


def opcode_counts(corpus: Corpus) -> pd.DataFrame:
    """One row per module and opcode, in order of first use, with its number of instructions."""

    def count(run: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows, most = np.empty(run.modules, np.int64), run.length.sum()
        opcodes, counts = np.empty(most, np.uint16), np.empty(most, np.int64)
        used = _count(run, np.zeros(1 << 16, np.int64), rows, opcodes, counts)
        return rows, opcodes[:used].copy(), counts[:used].copy()

    rows, opcodes, counts = zip(*corpus.table.map(count), strict=True)
    columns = {"opcode": opcode_column(opcodes), "count": pd.array(np.concatenate(counts), "Int64")}
    return corpus.frame(np.concatenate(rows), columns)


def _outline(table: Table) -> Table:
    """The table with only the instructions that bear on specialization, which are few."""
    modules, at = table.find(*_SPECIALIZATION)
    opcodes = table.words[at].astype(np.uint16)
    marks = [grammar.values("Decoration")[name] for name in ("SpecId", "BuiltIn")]
    keep = opcodes != op.Decorate
    keep[~keep] = np.isin(table.words[at[~keep] + 2], marks)
    length = np.bincount(modules[keep], minlength=table.modules)
    offsets = (at - table.start[modules])[keep]
    return table._replace(
        offsets=offsets, opcodes=opcodes[keep], first=np.cumsum(length) - length, length=length
    )


def _specializable(module: Module) -> list[tuple]:
    values = constants.Constants(module)
    sizing = {spec_id for entry in module.entry_points for spec_id in values.workgroup_spec_ids(entry)}
    return [
        (
            c.spec_id,
            c.name,
            str(c.type),
            None if c.default is None else float(c.default),
            c.spec_id in sizing,
            c.id,
            values[c.id],
        )
        for c in sorted(constants.spec_constants(module), key=lambda c: c.spec_id)
    ]


def spec_constants(corpus: Corpus) -> pd.DataFrame:
    """One row per specialization constant, in order of `spec_id`.

    `default` is a number (1 for true), and `bits` its exact pattern. `sets_workgroup` says that the workgroup
    size depends on the constant, through the WorkgroupSize built-in or LocalSizeId.
    """
    counts, rows = np.zeros(corpus.table.modules, np.int64), []
    slots, _ = corpus.table.find(op.SpecConstant, op.SpecConstantTrue, op.SpecConstantFalse)
    slots = np.unique(slots)
    table = _outline(corpus.table.take(slots))
    for index, slot in enumerate(slots.tolist()):
        own = _specializable(Module(table, index))
        counts[slot] = len(own)
        rows += own
    columns = zip(
        _SPEC_TYPES.items(), zip(*rows, strict=True) if rows else [()] * len(_SPEC_TYPES), strict=True
    )
    return corpus.frame(counts, {name: pd.array(list(values), kind) for (name, kind), values in columns})
