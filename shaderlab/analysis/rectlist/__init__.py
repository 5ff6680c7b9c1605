"""Which geometry shaders emit an axis-aligned rectangle, which hardware can draw from three vertices."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any

import pandas as pd

from ...corpus.corpus import Corpus
from ...spirv.module import Module
from .candidate import VERDICTS, Candidate
from .expressions import text
from .rules import ROLES, RULES

__all__ = ["emitted_vertices", "rect_lists"]

_VERDICT_COLUMNS = {
    "verdict": pd.CategoricalDtype(VERDICTS),
    "reason": "str",
    "igc": "boolean",
    "igc_reason": "str",
    "rule": pd.CategoricalDtype(list(RULES)),
    "condition": "str",
    "misses": "Int64",
    "broken": "str",
}
_VERTEX_COLUMNS = {
    "vertex": "Int64",
    "output": "str",
    "component": "str",
    "expression": "str",
    "role": pd.CategoricalDtype(ROLES),
    "strip": "Int64",
}


def rect_lists(corpus: Corpus) -> pd.DataFrame:
    """One row per geometry entry point: whether it emits a rectangle, and why or why not.

    `verdict` is rect, conditional (on the fact in `condition`), no (by `rule`) or unknown. `misses` counts
    the outputs that break a rule, and `broken` names them. `igc` is the answer of Intel's compiler.
    """

    def rows(found: Candidate) -> Iterable[tuple[Any, ...]]:
        broken = dict.fromkeys(fault.output for fault in found.faults)
        countable = found.verdict != "unknown" and "" not in broken
        rule = found.faults[0].rule if found.faults else None
        misses = (len(broken), ", ".join(broken) or None) if countable else (None, None)
        yield found.verdict, found.reason, found.igc, found.igc_reason, rule, found.condition, *misses

    return _table(corpus, _VERDICT_COLUMNS, rows, whole=False)


def emitted_vertices(corpus: Corpus) -> pd.DataFrame:
    """One row per vertex, output and component of each geometry entry point: its expression and role.

    Of several paths through a shader, this is the one that its verdict's reason speaks of.
    """

    def rows(found: Candidate) -> Iterable[tuple[Any, ...]]:
        if found.path:
            outputs, vertices = found.outputs(found.path), found.path.vertices
            limit = min(400, 200_000 // (1 + len(outputs) * len(vertices)))
            for (number, vertex), (n, slot) in product(enumerate(vertices), outputs.items()):
                expression, role = text(vertex.values[n], limit), found.roles.get(n)
                yield number, slot.output, slot.component or None, expression, role, vertex.strip

    return _table(corpus, _VERTEX_COLUMNS, rows, whole=True)


def _table(
    corpus: Corpus,
    columns: Mapping[str, Any],
    rows: Callable[[Candidate], Iterable[tuple[Any, ...]]],
    whole: bool,
) -> pd.DataFrame:
    found: list[tuple[Any, ...]] = []
    counts = [0] * corpus.table.modules
    for slot, entries in enumerate(corpus.entry_points):
        if geometry := [entry for entry in entries if entry.stage == "geometry"]:
            module = Module(corpus.table, slot)
            own = [(entry.name, *row) for entry in geometry for row in rows(Candidate(module, entry, whole))]
            found += own
            counts[slot] = len(own)
    dtypes = {"entry_point": "str", **columns}.items()
    return corpus.frame(
        counts, {name: pd.array([row[n] for row in found], dtype) for n, (name, dtype) in enumerate(dtypes)}
    )
