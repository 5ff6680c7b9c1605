"""The Corpus: named modules over one instruction table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from ..spirv import grammar, op, stages, tools
from ..spirv.module import EntryPoint, Module, entry_point
from ..spirv.table import Table
from .fossilize import Archive
from .grouping import Pipeline, group, to_frame


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Shader modules and the pipelines that they form. Make one with `load`."""

    table: Table  # the distinct modules
    hashes: list[str]  # of each module of the table
    names: list[str]  # unique; equal modules have several
    slots: np.ndarray  # for each name, its module of the table
    errors: pd.DataFrame  # path, error
    sources: Mapping[str, str] = field(default_factory=dict)  # the text of modules compiled on load
    archives: Mapping[str, Archive] = field(default_factory=dict)  # captures, by name
    grouping: pd.DataFrame | None = None  # pipelines that the user gave
    left_out: frozenset[str] = frozenset()  # of a subset, the modules that it dropped

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, which: str | Iterable[str] | Iterable[bool]) -> "Corpus":
        """A subset, by module names or by a mask over the rows of `modules`."""
        chosen = pd.Series([which] if isinstance(which, str) else list(which), dtype=object)
        if (isinstance(which, pd.Series) and which.dtype.kind == "b") or chosen.map(
            pd.api.types.is_bool
        ).any():
            if len(chosen) != len(self):
                raise ValueError(f"the mask has {len(chosen)} values for {len(self)} modules")
            mask = pd.Series(which, dtype="boolean").reindex(range(len(self)))
            rows = np.flatnonzero(mask.fillna(False).to_numpy(bool))
        else:
            rows = np.unique(np.array([self.row(name) for name in chosen], np.int64))
        slots, kept = pd.factorize(self.slots[rows])
        names, hashes = [self.names[row] for row in rows], [self.hashes[slot] for slot in kept]
        left_out = self.left_out.union(self.names).difference(names)
        return replace(
            self, table=self.table.take(kept), hashes=hashes, names=names, slots=slots, left_out=left_out
        )

    def __repr__(self) -> str:
        distinct = f"{len(self.hashes):,} distinct, {4 * int(self.table.size.sum()) / 1e6:.1f} MB"
        return f"<Corpus: {len(self):,} modules ({distinct}), {len(self.errors):,} errors>"

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    def __contains__(self, module: object) -> bool:
        return module in self._rows

    def row(self, module: str) -> int:
        if module not in self._rows:
            near = get_close_matches(str(module), self.names[:5000])
            raise KeyError(
                f"no module {module!r} in this corpus" + (f"; near matches: {near}" if near else "")
            )
        return self._rows[module]

    def slot(self, module: str) -> int:
        return int(self.slots[self.row(module)])

    def view(self, module: str) -> Module:
        return Module(self.table, self.slot(module))

    def spirv(self, module: str) -> bytes:
        """A module's binary, little-endian."""
        return self.table.spirv(self.slot(module)).tobytes()

    def disassemble(self, module: str) -> str:
        """A module as spirv-dis prints it."""
        return tools.disassemble(self.spirv(module), module)

    @cached_property
    def entry_points(self) -> list[list[EntryPoint]]:
        """Of each module of the table."""
        found: list[list[EntryPoint]] = [[] for _ in self.hashes]
        words = self.table.words
        for slot, at in zip(*(column.tolist() for column in self.table.find(op.EntryPoint)), strict=True):
            found[slot].append(entry_point(words[at + 1 : at + (int(words[at]) >> 16)].tolist()))
        return found

    @cached_property
    def _dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(pd.Index(self.names, dtype="str"))

    def frame(self, counts: np.ndarray | list[int], columns: Mapping[str, Any]) -> pd.DataFrame:
        """Turn rows computed once for each module of the table into rows for each name, under `module`.

        Each array holds `counts[0]` rows of the table's first module, then those of the next, and so on.
        """
        counts = np.asarray(counts, np.int64)
        own = counts[self.slots]
        if not np.array_equal(self.slots, np.arange(len(counts))):
            shift = (np.cumsum(counts) - counts)[self.slots] - (np.cumsum(own) - own)
            rows = np.repeat(shift, own) + np.arange(own.sum())
            columns = {name: column.take(rows) for name, column in columns.items()}
        codes = pd.Categorical.from_codes(np.arange(len(self)), dtype=self._dtype, validate=False)
        return pd.DataFrame({"module": codes.repeat(own), **columns}, copy=False)

    @property
    def modules(self) -> pd.DataFrame:
        """One row per module: hash, stages, SPIR-V version, generator, size in bytes, instructions."""
        return self._modules.copy(deep=False)

    @cached_property
    def _modules(self) -> pd.DataFrame:
        table = self.table
        versions, tools = table.words[table.start + 1].tolist(), (table.words[table.start + 2] >> 16).tolist()
        columns = {
            "hash": pd.array(self.hashes, "str"),
            "stages": pd.Categorical(
                [stages.join(e.stage for e in own) or None for own in self.entry_points]
            ),
            "spirv_version": pd.Categorical([f"{word >> 16}.{word >> 8 & 0xFF}" for word in versions]),
            "generator": pd.Categorical([grammar.GENERATORS.get(tool, f"Unknown({tool})") for tool in tools]),
            "size": pd.array(4 * table.size, "Int64"),
            "instructions": pd.array(table.length, "Int64"),
        }
        return self.frame(np.ones(table.modules, np.int64), columns)

    @cached_property
    def groups(self) -> dict[str, Pipeline]:
        """The pipelines by name."""
        return group(self)

    @property
    def pipelines(self) -> pd.DataFrame:
        """One row per stage of a pipeline. `linked` is false where the pipeline lacks a stage."""
        return to_frame(self.groups)

    def _repr_html_(self) -> str:
        parts = [f"<p><b>{escape(repr(self)[1:-1])}</b></p>"]
        parts += [
            table.to_html(max_rows=8, index=False) for table in (self.modules, self.errors) if len(table)
        ]
        return "".join(parts)
