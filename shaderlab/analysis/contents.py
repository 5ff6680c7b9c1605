"""What modules contain: their opcodes and specialization constants."""

import numpy as np
import pandas as pd

from ..corpus.corpus import Corpus
from ..spirv import grammar
from ..spirv.table import Table, kernel


def opcode_column(opcodes: np.ndarray) -> pd.Categorical:
    """Opcodes by name. One that is newer than the grammar is "Op" and its number."""
    seen = np.zeros(1 << 16, np.bool_)
    seen[opcodes] = True
    present = np.flatnonzero(seen)
    codes = np.zeros(1 << 16, np.min_scalar_type(-len(present) - 2))
    codes[present] = np.arange(len(present))
    names = pd.Index([grammar.name("Op", opcode) for opcode in present.tolist()], dtype="str")
    return pd.Categorical.from_codes(codes[opcodes], names, validate=False)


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

    rows, opcodes, counts = map(np.concatenate, zip(*corpus.table.map(count), strict=True))
    return corpus.frame(rows, {"opcode": opcode_column(opcodes), "count": pd.array(counts, "Int64")})
