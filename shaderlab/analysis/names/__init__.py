"""The friendly name that spirv-dis gives each id."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from ...corpus.corpus import Corpus
from ...spirv.module import Module
from ...spirv.table import Table
from ..contents import opcode_column
from .kernels import COLLIDED, HAS_RAW, Rows, name_rows
from .rules import ORIGINS


def _strings(offsets: np.ndarray, text: np.ndarray | bytes, valid: np.ndarray | None = None) -> pa.Array:
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.LargeStringArray.from_buffers(
        len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text), bitmap
    )


def _raw_names(rows: Rows) -> pa.Array:
    text = rows.raw.tobytes().decode(errors="replace").encode()
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == 0)
    named = rows.flags >= HAS_RAW
    runs = np.diff(np.flatnonzero(named), prepend=-1, append=len(named))
    return _strings(np.repeat(np.r_[0, ends - np.arange(len(ends))], runs), text.replace(b"\0", b""), named)


def name_map(corpus: Corpus) -> pd.DataFrame:
    """One row per id, in order of definition, with the name that spirv-dis gives it.

    `origin` is the rule that named it: name (an OpName), builtin, type, constant, number, or too_long
    (over 256 characters, so numbered). `opcode` defines the id, `raw_name` is its OpName as written, and
    `collided` says that the name was taken and got a suffix.
    """

    def name(run: Table) -> tuple[Rows, pa.Array]:
        rows = name_rows(run)
        return rows, _raw_names(rows)

    # Naming a repeated module again is quicker than copying its rows.
    corpus = replace(corpus, table=corpus.table.take(corpus.slots), slots=np.arange(len(corpus)))
    runs, raw = zip(*corpus.table.map(name), strict=True)
    flags = np.concatenate([rows.flags for rows in runs])
    ids = np.concatenate([rows.ids for rows in runs]).view(np.int32)
    columns = {
        "id": pd.arrays.IntegerArray(ids, np.zeros(len(ids), bool)),
        "name": pd.array(pa.chunked_array([_strings(rows.offsets, rows.text) for rows in runs]), "str"),
        "origin": pd.Categorical.from_codes((flags & COLLIDED - 1).view(np.int8), ORIGINS, validate=False),
        "opcode": opcode_column([rows.opcodes for rows in runs]),
        "raw_name": pd.array(pa.chunked_array(raw), "str"),
        "collided": pd.arrays.BooleanArray(flags & COLLIDED != 0, np.zeros(len(ids), bool)),
    }
    return corpus.frame(np.concatenate([rows.counts for rows in runs]), columns)


def friendly_names(module: Module) -> dict[int, str]:
    """The name of every id that one module defines."""
    rows = name_rows(module.table)
    text = rows.text.tobytes().decode()
    return {
        i: text[a:b] for i, (a, b) in zip(rows.ids.tolist(), pairwise(rows.offsets.tolist()), strict=True)
    }


def lookup(table: Table, modules: np.ndarray, ids: np.ndarray) -> pa.Array:
    """The name of `ids[i]` in the table's module `modules[i]`. An id with no name is its number."""
    order = np.argsort(modules, kind="stable")
    present, counts = np.unique(np.asarray(modules, np.int64), return_counts=True)
    table, ids, ends = table.take(present), np.asarray(ids)[order], np.r_[0, np.cumsum(counts)]

    def name(run: slice) -> pa.Array:
        rows = name_rows(
            table.take(run), (counts[run], ids[ends[run.start] : ends[run.stop]].astype(np.uint32))
        )
        return _strings(rows.offsets, rows.text)

    return pa.concat_arrays(table.map_slices(name)).take(np.argsort(order, kind="stable"))
